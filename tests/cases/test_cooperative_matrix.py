"""The cooperative-matrix probe and benchmark, on a lavapipe that has the extension."""

from contextlib import closing
from functools import partial

import pytest

from cases.probes import test_cooperative_matrix as probe
from cases.speed import test_cooperative_matmul as speed
from cases.speed.conftest import fit_and_measure
from harness.devices.device import Device
from harness.devices.entry import Entry, Kind
from harness.gpu.matrices import MatrixShape
from harness.results.profile import Limits
from tests.gpu.running import CL, VK, observe, observe_with, passes
from tests.layers import READBACK, Fault, fault_env

PROBE = partial(probe.test_each_matrix_shape, inputs="int8")
BENCHMARK = partial(
    speed.test_cooperative_matmul_throughput, measure=fit_and_measure, sums="float16"
)


@pytest.fixture
def lavapipe(cpu):
    if "cooperative_matrix" not in cpu.connect(VK).driver.profile.features:
        pytest.skip("this lavapipe has no cooperative matrices")
    return cpu


def test_both_pass_and_the_benchmark_gives_a_figure(lavapipe):
    passes(lavapipe, VK, partial(PROBE, inputs="float16"))
    (figure,) = passes(lavapipe, VK, partial(BENCHMARK, sums="float32")).measurements
    assert (figure.unit, figure.better) == ("GFLOPS", "higher") and figure.value > 0


@pytest.mark.parametrize(
    ("case", "fault", "expected"),
    [
        (PROBE, Fault("vkCreateComputePipelines", -13), ("fail", "compile")),
        (PROBE, Fault(READBACK, "corrupt"), ("wrong", "execution")),
        (BENCHMARK, Fault(READBACK, "corrupt"), ("wrong", "execution")),
    ],
)
def test_a_fault_turns_the_cell(lavapipe, case, fault, expected):
    seen = observe_with(fault_env(fault), VK, case)
    assert (seen.outcome, seen.stage) == expected, seen.message
    assert not seen.measurements


def test_opencl_and_the_python_runner_list_no_shapes(lavapipe):
    assert observe(lavapipe, CL, PROBE).outcome == "unsupported"
    with closing(Device(Entry("cpu", Kind.SOFTWARE, "default", native=False))) as device:
        seen = observe(device, VK, PROBE)
    assert (seen.outcome, "needs the native runner" in seen.message) == ("unsupported", True)


@pytest.mark.parametrize("memory", [16 << 10, 32 << 10, 48 << 10])
@pytest.mark.parametrize(
    ("size", "subgroup"),
    [((4, 8, 8), 16), ((16, 32, 32), 16), ((64, 64, 16), 64), ((64, 16, 16), 128), ((16,) * 3, 32)],
)
def test_a_tiling_is_found_that_covers_its_tile_within_the_limits(size, subgroup, memory):
    shape = MatrixShape(*size, *["float16"] * 4, saturating=False)
    limits = Limits(
        subgroup_size=subgroup, local_memory=memory, max_workgroup=256, max_local=(256,) * 3
    )
    found = speed.constants_for(shape, limits, speed.TILINGS)
    rows = found["PARTS_DOWN"] * found["SUMS_DOWN"] * shape.m
    columns = found["PARTS_ACROSS"] * found["SUMS_ACROSS"] * shape.n
    at_once, rest = divmod(8 * found[0], found["DEPTH"])
    assert (rest, rows % at_once, columns % at_once, found["DEPTH"] % (2 * shape.k)) == (0, 0, 0, 0)
    assert (rows + columns) * (found["DEPTH"] // 8 + 1) * 16 <= memory
