from contextlib import closing, suppress

import numpy as np
import pytest

from harness.devices.device import Device
from harness.devices.entry import Entry, Kind
from harness.gpu import AllocationError, CaseError, CompileError, Gpu, Skipped, Timeouts
from tests.gpu.running import CL, VK, X, both, observe, observe_with, passes, scale
from tests.layers import COMPILE, LAUNCH, WAIT, Fault, fault_env

BROKEN = "kernel void broken(global int *x) {\n  x[0] = nothing;\n}"
FATAL = "kernel void fatal(global int *x) {\n#pragma clang __debug llvm_fatal_error\n}"


def stages(seen):
    return [outcome and str(outcome) for outcome in seen.stages.values()]


@both
def test_a_pass_earns_every_stage_and_keeps_the_runner(cpu, api):
    link = cpu.connect(api).link
    seen = passes(cpu, api, scale)
    assert (seen.stage, stages(seen), seen.read_back) == (None, ["pass"] * 4, True)
    assert cpu.connect(api).link is link


@both
def test_moving_data_earns_neither_compile_nor_execution(cpu, api):
    seen = passes(cpu, api, lambda gpu: gpu.buffer(X).read())
    assert stages(seen) == ["pass", None, "pass", None]


def test_a_failed_build_keeps_its_source_and_log(cpu):
    link = cpu.connect(CL).link
    seen = observe(cpu, CL, lambda gpu: gpu.compile(BROKEN, defines={"A": 1, "B": "x y"}))
    assert (seen.outcome, seen.stage, seen.call) == ("fail", "compile", "clBuildProgram")
    assert stages(seen) == ["pass", "fail", None, None]
    assert (seen.kernel, seen.caught) == ("broken", ())
    assert ":2:10:" in seen.build_log
    assert "CL_BUILD_PROGRAM_FAILURE" in seen.message
    assert seen.artifacts[0].data.endswith(BROKEN.encode())
    assert not link.alive


def test_a_caught_error_is_listed_and_earns_nothing(cpu):
    def case(gpu):
        with pytest.raises(CompileError):
            gpu.compile(BROKEN)

    seen = passes(cpu, CL, case)
    assert "clBuildProgram" in seen.caught[0]
    assert seen.stages["compile"] is None


def test_a_crash_counts_even_if_the_case_swallows_it_and_skips(cpu):
    def case(gpu):
        with suppress(Exception):
            gpu.compile(FATAL)
        pytest.skip("no matter")

    seen = observe(cpu, CL, case)
    assert (seen.outcome, seen.stage, seen.signal) == ("crash", "compile", "SIGABRT")
    assert seen.message.startswith("SIGABRT in clBuildProgram")
    assert seen.kernel == "fatal"


def test_a_first_launch_has_the_compile_deadline_and_a_later_hang_does_not(cpu):
    def case(gpu):
        kernel = gpu.compile("kernel void spin(volatile global int *x) { while (x[0] == 0) {} }")
        kernel.run(gpu.buffer(np.int32([1])), grid=1)
        kernel.run(gpu.buffer(np.int32([0])), grid=1)

    seen = observe(cpu, CL, case, Timeouts(execution=0.5))
    assert (seen.outcome, seen.stage, seen.kernel) == ("hang", "execution", "spin")
    assert "0.5 s" in seen.message


def test_a_slow_first_launch_is_no_hang():
    env = fault_env(Fault(LAUNCH, "delay", seconds=0.5))
    assert observe_with(env, VK, scale, Timeouts(execution=0.1)).outcome == "pass"


@pytest.mark.parametrize(
    ("fault", "outcome", "stage", "said"),
    [
        (Fault(COMPILE, -3), "fail", "compile", "VK_ERROR_INITIALIZATION_FAILED"),
        (Fault(COMPILE, "skip"), "fail", "compile", "success but no object"),
        (Fault(LAUNCH, "segfault"), "crash", "execution", "SIGSEGV"),
        (Fault(LAUNCH, "skip"), "wrong", "execution", "Arrays are not equal"),
    ],
)
def test_a_vulkan_fault_has_its_stage_and_shader(fault, outcome, stage, said):
    seen = observe_with(fault_env(fault), VK, scale)
    assert (seen.outcome, seen.stage, seen.stages[stage]) == (outcome, stage, outcome)
    assert said in seen.message
    assert [artifact.kind for artifact in seen.artifacts] == ["source", "spirv"]


def test_a_lost_device_is_a_crash_even_if_caught():
    def case(gpu):
        with suppress(Exception):
            scale(gpu)

    seen = observe_with(fault_env(Fault(WAIT, "lose", match="by")), VK, case)
    assert (seen.outcome, seen.stage) == ("crash", "execution")
    assert "VK_ERROR_DEVICE_LOST" in seen.message


def test_a_crash_while_freeing_is_not_lost():
    seen = observe_with(fault_env(Fault("vkFreeMemory", "abort")), VK, lambda gpu: gpu.buffer(X))
    assert (seen.outcome, seen.stage) == ("crash", "allocation")
    assert "while freeing" in seen.message


def test_a_fault_in_the_runners_own_python_is_no_crash(tmp_path):
    bug = "from harness.runner.python.session import Buffer; Buffer.__init__ = None"
    (tmp_path / "sitecustomize.py").write_text(bug)
    entry = Entry("cpu", Kind.SOFTWARE, "default", native=False, env={"PYTHONPATH": str(tmp_path)})
    with closing(Device(entry)) as device:
        seen = observe(device, CL, lambda gpu: gpu.buffer(X))
    assert (seen.outcome, "the runner itself: TypeError" in seen.message) == ("error", True)


def raising(error):
    def case(gpu):
        gpu.buffer(X)
        with gpu.step("part two"):
            raise error

    return case


@pytest.mark.parametrize(
    ("error", "outcome", "stage", "message"),
    [
        (AssertionError("\n1 != 2"), "wrong", "allocation", "part two: 1 != 2"),
        (pytest.fail.Exception("no"), "wrong", "allocation", "part two: no"),
        (pytest.xfail.Exception("known"), "skipped", None, "part two: known"),
        (Skipped("later"), "skipped", None, "part two: later"),
        (AllocationError("mine"), "fail", "allocation", "part two: mine"),
        (KeyError("k"), "error", None, "part two: test_judge.py:LINE: KeyError: 'k'"),
        (SystemExit(0), "error", None, "part two: test_judge.py:LINE: SystemExit: 0"),
    ],
)
def test_what_a_case_raises_decides_its_outcome(cpu, error, outcome, stage, message):
    case = raising(error)
    seen = observe(cpu, VK, case)
    line = str(case.__code__.co_firstlineno + 3)
    assert (seen.outcome, seen.stage) == (outcome, stage)
    assert seen.message == message.replace("LINE", line)


def test_a_lacking_feature_is_unsupported_and_a_misspelt_one_an_error(cpu):
    seen = observe(cpu, VK, lambda gpu: gpu.require("cl_khr_fp16"))
    assert (seen.outcome, stages(seen)) == ("unsupported", ["pass", None, None, None])
    seen = observe(cpu, VK, lambda gpu: gpu.require("fp61"))
    assert seen.outcome == "error"
    assert "fp16" in seen.message


def test_objects_of_a_case_that_has_ended_are_refused(cpu):
    gpu = Gpu(cpu.connect(VK))
    buffer = gpu.buffer(X)
    assert gpu.finish(None) is gpu.finish(None)
    with pytest.raises(CaseError, match="has ended"):
        buffer.read()


def test_one_case_timeout_bounds_every_stage():
    assert set(vars(Timeouts.of(3)).values()) == {3}
    assert Timeouts.of(None) == Timeouts()
