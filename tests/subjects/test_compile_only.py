"""Shader statistics, and workloads, on Mesa's real Adreno compiler."""

import json
import re
import shutil
from contextlib import closing
from dataclasses import replace

import pytest

from harness.capture.model import Shader
from harness.devices import software
from harness.devices.device import Device
from harness.devices.entry import Entry, Kind
from harness.errors import RackError
from harness.gpu import Gpu
from harness.results.cell import Api, Observation, Outcome, Stage
from harness.runner.build import build_runner, host_abi
from harness.subjects.compile_only import verdict
from tests.capture.clients import built, recorded, spirv
from tests.layers import Fault, fault_env
from tests.parts import need
from tests.project import Project

ADRENO = Entry("adreno", Kind.COMPILE_ONLY, "adreno750")
LAYERS_ON = {"VK_LOADER_LAYERS_DISABLE": ""}
SMALL = "x[0] = x[1] + 1;"
# Indexed by data, the array cannot stay in registers.
SPILLING = "uint a[999]; for (uint i = 0; i < 999; i++) a[i] = x[i]; x[0] = a[x[1]];"
POISONED = "uint poison = x[0]; x[1] = poison;"


@pytest.fixture(scope="module", autouse=True)
def _mesa():
    with closing(Device(ADRENO)) as device:
        try:
            device.machine.root()
        except RackError as error:
            need(False, f"Debian's Mesa ({error})")


def attempt(as_gpu, *faults):
    """With `as_gpu`, the device is taken for one that runs kernels."""
    env = fault_env(*faults) | LAYERS_ON if faults else {}
    with closing(Device(replace(ADRENO, env=env))) as device:
        connection = device.connect(Api.VULKAN)
        if as_gpu:
            driver = replace(connection.driver, stages=frozenset(Stage))
            connection = replace(connection, driver=driver)
        gpu = Gpu(connection)
        for name, body in (("small", SMALL), ("spilling", SPILLING)):
            gpu.compile(spirv(body), name=name)
        return gpu.finish()


def test_one_compile_and_two_give_the_same_statistics():
    once, twice = (
        {(each.kernel, each.name): each.value for each in attempt(as_gpu).measurements}
        for as_gpu in (False, True)
    )
    for figures in (once, twice):
        assert figures.pop(("small", "compile time")) > 0
        assert figures.pop(("spilling", "compile time")) > 0
    assert once == twice
    assert 0 < once["small", "instructions"] < once["spilling", "instructions"]
    assert once["small", "spills"] == 0 < once["spilling", "spills"]
    assert min(once["small", name] for name in ("registers", "occupancy", "Code size")) > 0


@pytest.mark.parametrize("action", ["segfault", -3])
def test_a_driver_that_fails_when_asked_for_statistics_keeps_its_pass(action):
    seen = attempt(True, Fault("vkCreateComputePipelines", action, nth=4))
    assert (seen.outcome, seen.measurements) == (Outcome.PASS, ())
    assert "Shader statistics are missing" in seen.notes[0]


@pytest.mark.parametrize(
    ("outcomes", "gaps", "outcome", "stage"),
    [
        ("pass pass", [], "unverified", "pass"),
        ("pass", ["1 could not be captured"], "unverified", None),
        ("pass unsupported", [], "unsupported", None),
        ("unsupported error pass", [], "error", None),
        ("skipped pass", [], "skipped", None),
        ("unsupported error hang fail", [], "hang", "hang"),
    ],
)
def test_the_compile_stage_passes_only_if_every_shader_did(outcomes, gaps, outcome, stage):
    builds = [
        (
            Shader(api=Api.VULKAN, code=word.encode()),
            Observation(outcome=Outcome(word), stages={Stage.COMPILE: Outcome(word)}),
        )
        for word in outcomes.split()
    ]
    seen = verdict(builds, gaps)
    assert (seen.outcome, seen.stages.get(Stage.COMPILE)) == (outcome, stage)


def test_capture_hides_the_named_extensions_and_no_others(tmp_path):
    def listed(hidden):
        env = {**software.choose("default", Api.VULKAN).env, "HARNESS_HIDE": hidden}
        done, _ = recorded(tmp_path, [build_runner(host_abi()), "--probe"], env)
        return set(re.findall(r"VK_\w+", done.stdout))

    # Its name is also the start of another's.
    assert listed("") - listed(" VK_KHR_external_memory ") == {"VK_KHR_external_memory"}


@pytest.fixture
def engine(tmp_path):
    """After a run of three versions. The second spills, and the third crashes the compiler."""
    env = fault_env(Fault("vkCreateComputePipelines", "segfault", match="poison")) | LAYERS_ON
    inventory = f"devices:\n  adreno: {{compile_only: adreno750, env: {json.dumps(env)}}}\n"
    project = Project(tmp_path, inventory)
    for version, second in {"1": spirv(SMALL), "2": spirv(SPILLING), "3": spirv(POISONED)}.items():
        folder = tmp_path / "cases" / version
        folder.mkdir(parents=True)
        shutil.copy(built("batch"), folder / "batch")
        (folder / "a.bin").write_bytes(spirv("x[0] = 1;"))
        (folder / "b.bin").write_bytes(second)
    project.write(
        "cases/subject.yaml",
        """
        name: engine
        versions: {1: {path: "1"}, 2: {path: "2"}, 3: {path: "3"}}
        workloads:
          - {name: direct, command: ./batch a.bin b.bin, api: vulkan, proof: ran on GPU}
          - {name: captured, command: ./batch a.bin b.bin, proof: ran on GPU}
          - {name: broken, command: "false", api: vulkan, proof: ran on GPU}
        """,
    )
    project.harness("run", "--retries=0", status=1)
    return project


def test_a_programs_shaders_are_compiled_and_compared(engine):
    cells = {(c["case"].partition("::")[2], c["version"]): c for c in engine.cells()}
    for name, note in (("direct", "against this driver"), ("captured", "on the CPU driver")):
        good, bad = cells[name, "1"], cells[name, "3"]
        assert good["outcome"] == "unverified"
        assert list(good["stages"].values()) == ["pass", "pass", None, None]
        assert note in good["notes"][0]
        assert (bad["outcome"], bad["stage"], bad["signal"]) == ("crash", "compile", "SIGSEGV")
        assert f"({bad['kernel']}); 1 of 2 shaders failed" in bad["message"]
    assert cells["broken", "1"]["outcome"] == "error"
    assert "NEW SPILLS" in engine.harness("diff", "version=1", "version=2")


@pytest.mark.slow
def test_a_programs_shader_is_bisected_reduced_and_reported(engine, tmp_path):
    poisoned = spirv(POISONED)
    assert "The first bad version is 3." in engine.harness("bisect", "direct", status=1)
    engine.harness("reduce", "direct", "--out", "small")
    [reduced] = tmp_path.glob("small/*.spv")
    assert reduced.stat().st_size < len(poisoned)
    # The report leaves out the paths that load the fault, so its own check finds no failure.
    engine.harness("repro", "direct", "--out", "bug", status=1)
    assert [path.read_bytes() for path in tmp_path.glob("bug/**/*.spv")] == [poisoned]
