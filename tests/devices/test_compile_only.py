"""Mesa's real compilers for mobile GPUs. All but one native Adreno is slow."""

import json
import re
from contextlib import closing

import numpy as np
import pytest

from harness.devices.compile_only import STAGES
from harness.devices.device import Device
from harness.devices.entry import Entry, Kind
from harness.devices.inventory import load_inventory
from harness.devices.mobile_gpus import GPUS
from harness.errors import InputError, RackError
from harness.gpu.canary import canary
from harness.gpu.errors import AllocationError
from harness.gpu.judge import within_reach
from harness.results.cell import Api, Observation, Outcome, Stage
from harness.results.pairing import Column, Pairer
from harness.subjects.kernels import kernel_case
from tests.gpu.running import SCALE, VK, X, glsl, observe
from tests.parts import ROOT
from tests.project import Project

ADRENO = "devices:\n  phone: {compile_only: adreno750}\n"
OUTER_PRODUCT = ROOT / "cases/probes/kernels/outer_product.comp"


def compiler(name, **how):
    return closing(Device(Entry("compiler", Kind.COMPILE_ONLY, name, **how)))


@pytest.fixture(scope="module")
def adreno():
    # Makes the back end print each shader that it compiles.
    with compiler("adreno750", env={"IR3_SHADER_DEBUG": "cs"}) as device:
        yield device


def launch(gpu):
    kernel = gpu.compile(SCALE[VK])
    kernel.run(gpu.buffer(X), gpu.buffer(X), np.float32(2), grid=16)
    gpu.record("latency", kernel.run_time, "s")


def benchmark(gpu):
    gpu.compile(SCALE[VK]).benchmark(gpu.buffer(X), gpu.buffer(X), np.float32(2), grid=16)


def allocate(gpu):
    gpu.allocate(3 << 30)
    gpu.compile(SCALE[VK])


def exhaust(gpu):
    gpu.compile(SCALE[VK])
    with pytest.raises(AllocationError):
        gpu.allocate(1 << 40)


@pytest.mark.parametrize(
    ("api", "case"),
    [*((api, canary) for api in Api), *((VK, f) for f in (launch, benchmark, allocate, exhaust))],
)
def test_a_case_that_needs_the_gpu_is_unverified_with_compile_judged(adreno, api, case):
    seen = observe(adreno, api, case)
    assert (seen.outcome, seen.read_back) == ("unverified", False), seen
    assert [seen.stages[stage] for stage in Stage] == ["pass", "pass", None, None]
    assert {"latency", "time"}.isdisjoint(each.name for each in seen.measurements)


@pytest.mark.parametrize("api", Api)
def test_a_compile_passes_once_the_back_end_has_run(adreno, api):
    adreno.connect(api).link.take_log()
    seen = observe(adreno, api, lambda gpu: gpu.compile(api.backend.kernels / "canary"))
    assert seen.outcome == "pass", seen
    assert "max_waves" in seen.log + adreno.connect(api).link.take_log()


SIZED = "kernel __attribute__((reqd_work_group_size(%d, 1, 1))) void k(global int *x) { *x = 1; }"
TILED = """kernel void k(global int *x) {
    local int tile[%d];
    tile[get_local_id(0)] = x[1];
    barrier(CLK_LOCAL_MEM_FENCE);
    x[0] = tile[x[2]];
}"""


@pytest.mark.parametrize("source", [SIZED, TILED], ids=["workgroup", "local memory"])
@pytest.mark.parametrize(("size", "outcome"), [(64, "pass"), (16384, "unsupported")])
def test_an_opencl_file_is_held_to_the_limits(adreno, tmp_path, source, size, outcome):
    path = tmp_path / "k.cl"
    path.write_text(source % size)
    assert observe(adreno, Api.OPENCL, kernel_case(path).run).outcome == outcome


def test_a_kernel_after_a_launch_is_still_judged(adreno):
    def case(gpu):
        canary_kernel = gpu.compile(Api.OPENCL.backend.kernels / "canary")
        canary_kernel.run(gpu.empty(16, np.uint32), grid=16)
        gpu.compile("kernel void broken(global int *x) { x[0] = ; }")

    seen = observe(adreno, Api.OPENCL, case)
    assert (seen.outcome, seen.stage, seen.stages[Stage.EXECUTION]) == ("fail", "compile", None)


def test_a_failure_in_a_stage_out_of_reach_is_only_a_note():
    stages = {Stage.LOAD: Outcome.PASS, Stage.ALLOCATION: Outcome.FAIL}
    failed = Observation(outcome=Outcome.FAIL, stage=Stage.ALLOCATION, message="no", stages=stages)
    seen = within_reach(failed, STAGES)
    assert (seen.outcome, seen.stage, seen.notes) == ("unverified", None, ("fail: no",))
    assert within_reach(failed, frozenset(Stage)) == failed


def test_hangs_never_quarantine_it_and_every_view_says_what_it_is(tmp_path):
    project = Project(tmp_path, ADRENO)
    project.cases(f"""
        @pytest.mark.parametrize("turn", range(7))
        def test_frozen(vulkan, turn):
            vulkan.compile(pathlib.Path("{OUTER_PRODUCT}"), defines={{"TILE": 48}})

        def test_after(vulkan):
            assert vulkan.allocate(16).transfer_time > 0
    """)
    output = project.pytest("-k", "adreno", "--case-timeout=1", "--retries=0", status=1)
    outcomes = {name: cell["outcome"] for name, cell in project.by_name().items()}
    assert outcomes == {f"test_frozen[{n}]": "hang" for n in range(7)} | {
        "test_after": "unverified"
    }
    assert "7 failed, 1 unverified" in output.splitlines()[-1]
    for view in (output, project.harness("matrix", "--format=markdown", status=1)):
        assert "^ is Mesa's compiler for that GPU, not the vendor's" in " ".join(view.split())


def test_without_a_network_an_optional_one_is_left_out_with_a_notice(tmp_path):
    project = Project(tmp_path, ADRENO.replace("}", ", optional: true}"))
    project.cases("def test_it(vulkan): pass\ndef test_plain(): pass")
    env = {"HARNESS_CACHE": f"{tmp_path}/cache", "HARNESS_DEBIAN_MIRROR": f"copy:{tmp_path}/none"}
    output = " ".join(project.pytest(env=env).split())
    assert "phone is optional and left out: cannot install Mesa" in output


def test_it_is_never_paired_with_a_phone():
    def column(name, **facts):
        return Column(name, "vulkan", None, None, {"gpu": "Adreno 750", "device_id": name} | facts)

    pairing = Pairer().pair([column("phone")], [column("mesa", compile_only=True)])
    assert pairing == ([], [(0, None)], [(0, None)])
    assert Pairer().pair([column("a", compile_only=True)], [column("b", compile_only=True)]).pairs


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ("compile_only: adreno751", 'Did you mean "adreno750"'),
        ("compile_only: adreno750, mesa: latest", '"mesa" must be a version'),
        ("compile_only: adreno750, runner: python", "only use the native runner"),
        ("compile_only: adreno750, gpu: mali", 'Remove "gpu"'),
        ("software: default, mesa: 25.0", 'Remove "mesa"'),
    ],
)
def test_a_wrong_entry_is_refused(tmp_path, keys, complaint):
    with pytest.raises(InputError, match=complaint):
        load_inventory(Project(tmp_path, f"devices:\n  a: {{{keys}}}").root / "devices.yaml")


def test_a_name_may_be_written_as_it_is_printed(tmp_path):
    project = Project(tmp_path, "devices:\n  a: {compile_only: Mali G610, mesa: 25.0}")
    [entry] = load_inventory(project.root / "devices.yaml")
    assert (entry.address, entry.mesa) == ("mali-g610", "25.0")


@pytest.mark.slow
@pytest.mark.parametrize("name", GPUS)
def test_each_gpu_is_itself_and_compiles_on_each_of_its_apis(name):
    with compiler(name) as device:
        for api in GPUS[name].apis:
            seen = observe(device, api, canary)
            assert (seen.outcome, seen.stages[Stage.COMPILE]) == ("unverified", "pass"), (api, seen)
            facts = device.connect(api).driver.profile.facts
            assert facts.compile_only
            assert name == "rdna2" or re.fullmatch(GPUS[name].title + r"\w?", facts.gpu), facts.gpu


@pytest.mark.slow
def test_mali_takes_a_second_set_of_features():
    def case(gpu):
        gpu.compile(SCALE[VK])
        gpu.require("fp16")
        gpu.compile(SCALE[VK])

    with compiler("mali-g610") as device:
        assert observe(device, VK, case).outcome == "pass"


@pytest.mark.slow
def test_powervr_has_its_own_limits():
    wide = glsl("", "", "local_size_x = 256")
    with compiler("powervr-bxe-2-32") as device:
        assert observe(device, VK, lambda gpu: gpu.compile(wide)).outcome == "unsupported"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["adreno830", "powervr-ge8300"])
def test_a_mesa_that_is_too_old_for_the_gpu_says_so(name):
    with compiler(name, mesa="25.0") as device, pytest.raises(RackError, match="a later version"):
        device.connect(VK)


@pytest.mark.slow
def test_the_listing_and_the_doctor(tmp_path):
    project = Project(tmp_path, ADRENO)
    listed = json.loads(project.harness("devices", "--compile-only", "--format=json"))
    assert [gpu["name"] for gpu in listed["gpus"]] == list(GPUS)
    assert any(version.startswith("25.0.") for version in listed["mesa"])
    assert project.harness("doctor").count(" a trivial kernel compiled") == len(Api)
