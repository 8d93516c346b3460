import re
from pathlib import Path
from uuid import uuid4

import pytest

from tests.parts import need
from tests.project import Project

INVENTORY = """
devices:
  one: {software: default, tags: [nightly]}
  zwölf: {software: default}
  away: {local: true, gpu: No Such GPU, optional: true}
"""
CASES = """
@pytest.mark.parametrize("size", [1, 2])
def test_sized(gpu, size):
    pass

@pytest.mark.library
def test_deep(opencl):
    pass

def test_ordinary():
    pass
"""


@pytest.fixture
def rack(tmp_path):
    project = Project(tmp_path, INVENTORY)
    project.cases(CASES)
    return project


def listed(project, *arguments):
    output = project.pytest("--collect-only", "-q", *arguments)
    return re.findall(r"^cases/test_it.py::(\S+)$", output, re.MULTILINE)


def test_k_matches_tags_and_probed_facts(rack):
    assert listed(rack, "-k", "nightly and pocl") == [
        "test_sized[one-opencl-1]",
        "test_sized[one-opencl-2]",
    ]
    assert not (rack.root / "results").exists()


def test_k_that_matches_nothing_lists_what_there_is(rack):
    listed(rack, "-k", "pocl")
    output = rack.pytest("-k", "adreno", status=5)
    assert "'adreno' matches no device" in output
    assert re.search(r"one +opencl: .*PoCL.*tags: nightly", output, re.IGNORECASE)
    assert "away is optional and left out" in output


def test_k_asks_a_software_device_that_is_new_only_for_words_that_may_name_its_driver(tmp_path):
    # A device with another `env` is one that has not been seen.
    project = Project(tmp_path, f"devices: {{cpu: {{software: default, env: {{A: {uuid4()}}}}}}}")
    project.cases(CASES)
    assert re.search(r"cpu +not seen yet", project.pytest("-k", "adreno", status=5))
    assert len(listed(project, "-k", "software and sized")) == 4
    assert len(listed(project, "-k", "sized and not (PoCL)")) == 2


def test_where_is_exact_and_lists_the_values_when_it_misses(rack):
    assert len(listed(rack, "--device=one", "--where=api=vulkan")) == 2
    output = rack.pytest("--device=one", "--where=api=vulk", status=4)
    assert "opencl, vulkan" in output


def test_a_download_is_announced_while_the_devices_are_asked(tmp_path):
    project = Project(tmp_path, "devices: {a: {compile_only: adreno750, optional: true}}")
    project.cases(CASES)
    env = {"HARNESS_CACHE": f"{tmp_path}/cache", "HARNESS_DEBIAN_MIRROR": f"copy:{tmp_path}/none"}
    output, _ = project.start("pytest", "--collect-only", env=env).communicate(timeout=120)
    assert "harness: looking for Mesa" in output


def test_an_unknown_device_is_refused(rack):
    assert 'no device "onr". Did you mean "one"?' in rack.pytest("--device=onr", status=4)


def test_a_case_name_or_a_node_id_selects(rack):
    assert listed(rack, "--device=one", "cases/test_it.py::test_sized[2]") == [
        "test_sized[one-opencl-2]",
        "test_sized[one-vulkan-2]",
    ]
    node = "test_sized[one-vulkan-1]"
    assert listed(rack, "--device=one", f"cases/test_it.py::{node}") == [node]
    assert "not found" in rack.pytest("--device=one", "cases/test_it.py::test_sized[3]", status=4)


def test_the_library_waits_for_full(rack):
    assert "test_deep[one-opencl]" not in listed(rack, "--device=one")
    assert "test_deep[one-opencl]" in listed(rack, "--device=one", "--full")


def test_a_case_name_holds_no_device_or_api(rack):
    rack.pytest("--device=zwölf")
    assert sorted((c["device"], c["case"], c["api"]) for c in rack.cells()) == [
        ("zwölf", f"cases/test_it.py::test_sized[{size}]", api)
        for size in (1, 2)
        for api in ("opencl", "vulkan")
    ]


def test_a_bad_inventory_is_one_message(project):
    project.write("devices.yaml", "devices:\n  s23:\n    serail: R5\n")
    project.cases(CASES)
    output = project.pytest(status=4)
    assert output.count('devices.yaml:3: device "s23" has an unknown key "serail"') == 1
    assert "Traceback" not in output


def test_a_missing_api_is_unsupported_and_a_missing_gpu_is_an_error(project):
    need(Path("/etc/OpenCL/vendors/rusticl.icd").exists(), "mesa-opencl-icd")
    project.write(
        "devices.yaml",
        """
        devices:
          rusticl: {software: rusticl}
          none: {local: true, gpu: No Such GPU}
        """,
    )
    project.cases("def test_nothing(gpu): pass")
    project.pytest("-n0", status=1)
    assert {(c["device"], c["api"]): c["outcome"] for c in project.cells()} == {
        ("rusticl", "opencl"): "pass",
        ("rusticl", "vulkan"): "unsupported",
        ("none", "opencl"): "error",
        ("none", "vulkan"): "error",
    }


def test_an_unrelated_project_is_left_alone(tmp_path):
    project = Project(tmp_path, inventory=None)
    project.write("conftest.py", 'def pytest_addoption(parser): parser.addoption("--device")')
    project.write(
        "test_theirs.py",
        """
        import sys, pytest

        @pytest.fixture
        def gpu(request):
            return request.config.getoption("--device")

        def test_own_fixture_and_option(gpu):
            assert gpu == "cuda:0"
            assert not {"numpy", "yaml", "adbutils", "harness.results"} & set(sys.modules)
        """,
    )
    output = project.pytest("--device", "cuda:0")
    assert "1 passed" in output
    assert "matrix" not in output
    assert not (tmp_path / "results").exists()


def test_subject_versions_become_cells(project):
    project.write(
        "cases/engine/subject.yaml",
        "name: engine\nversions:\n  0.10.9: {path: old}\n  0.10.14: {path: new}\n",
    )
    project.write("cases/engine/old/k.cl", "kernel void k(global int *o) { o[0] = 1; }")
    project.write("cases/engine/new/k.cl", "kernel void k(global int *o) { o[0] = ; }")
    project.cases(
        "def test_own(opencl, subject): opencl.compile(subject.path / 'k.cl')",
        "cases/engine/test_engine.py",
    )
    project.pytest("--retries=0", status=1)
    cells = project.cells()
    assert {(c["case"], c["subject"], c["version"], c["outcome"]) for c in cells} == {
        (f"cases/engine/{case}", "engine", version, outcome)
        for case in ("subject.yaml::k.cl", "test_engine.py::test_own")
        for version, outcome in [("0.10.9", "pass"), ("0.10.14", "fail")]
    }
    assert len({cell["case_hash"] for cell in cells}) == 2
    assert "2 passed" in project.pytest("-k", "0.10.9")


def test_two_cases_of_one_name_are_refused(project):
    project.cases(
        """
        @pytest.mark.parametrize("right", ["y-z", "z"])
        @pytest.mark.parametrize("left", ["x", "x-y"])
        def test_pair(opencl, left, right):
            assert left != "x"
        """
    )
    assert "two cases are named cases/test_it.py::test_pair[x-y-z]" in project.pytest(status=4)


def test_a_missing_build_costs_only_its_own_workloads(project):
    project.write(
        "cases/engine/subject.yaml",
        """
        name: engine
        versions: {1: {path: there}, 2: {path: gone}}
        workloads: [{name: w, command: ./run, proof: GPU}]
        """,
    )
    project.write("cases/engine/there/k.cl", "kernel void k() {}")
    assert "3 tests collected" in project.pytest("--collect-only", "-q")
