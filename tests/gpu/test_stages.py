"""A device that reaches only some stages. The software drivers stand in for one."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from harness.devices.device import Device
from harness.devices.entry import Entry, Kind
from harness.devices.host import HostMachine
from harness.gpu.judge import within_reach
from harness.results.cell import Observation, Outcome, Stage
from tests.gpu.running import CL, SCALE, X, both, observe, scale

COMPILING = frozenset({Stage.LOAD, Stage.COMPILE})


class CompilingMachine(HostMachine):
    def driver(self, api):
        return replace(super().driver(api), stages=COMPILING)


@pytest.fixture(scope="module")
def compiler():
    with closing(Device(Entry("compiler", Kind.SOFTWARE, "default"))) as device:
        device.machine = CompilingMachine(device.entry)
        yield device


def launch(gpu):
    kernel = gpu.compile(SCALE[gpu.api])
    kernel.run(gpu.buffer(X), gpu.buffer(X), np.float32(2), grid=16)
    gpu.record("latency", kernel.run_time, "s")


def benchmark(gpu):
    gpu.compile(SCALE[gpu.api]).benchmark(gpu.buffer(X), gpu.buffer(X), np.float32(2), grid=16)


@both
@pytest.mark.parametrize("case", [scale, launch, benchmark])
def test_a_case_that_needs_the_gpu_is_unverified_with_compile_judged(compiler, api, case):
    seen = observe(compiler, api, case)
    assert (seen.outcome, seen.measurements, seen.read_back) == ("unverified", (), False), seen
    assert [seen.stages[stage] for stage in Stage] == ["pass", "pass", None, None]


@both
def test_an_allocation_is_not_proved(compiler, api):
    seen = observe(compiler, api, lambda gpu: gpu.allocate(1 << 20))
    assert (seen.outcome, seen.stages[Stage.ALLOCATION]) == ("unverified", None), seen


@both
def test_a_case_that_only_compiles_passes(compiler, api):
    assert observe(compiler, api, lambda gpu: gpu.compile(SCALE[api])).outcome == "pass"


def test_a_kernel_after_a_launch_is_still_judged(compiler):
    def case(gpu):
        launch(gpu)
        gpu.compile("kernel void broken(global int *x) { x[0] = ; }")

    seen = observe(compiler, CL, case)
    assert (seen.outcome, seen.stage, seen.stages[Stage.EXECUTION]) == ("fail", "compile", None)


def test_a_failure_in_a_stage_out_of_reach_is_only_a_note():
    stages = {Stage.LOAD: Outcome.PASS, Stage.ALLOCATION: Outcome.FAIL}
    failed = Observation(outcome=Outcome.FAIL, stage=Stage.ALLOCATION, message="no", stages=stages)
    seen = within_reach(failed, COMPILING)
    assert (seen.outcome, seen.stage, seen.notes) == ("unverified", None, ("fail: no",))
    assert within_reach(failed, frozenset(Stage)) == failed
