import time

import numpy as np
import pytest

from harness.gpu import CaseError
from harness.gpu.timing import plausible
from tests.gpu.running import SCALE, VK, X, both, device_with, observe, passes
from tests.layers import WAIT, Fault, fault_env, validation_errors


def benchmark(gpu):
    kernel, y = gpu.compile(SCALE[gpu.api]), gpu.empty(16, np.float32)
    timing = kernel.benchmark(
        gpu.buffer(X),
        y,
        np.float32(2),
        grid=16,
        bytes=128,
        flops=16,
        name="k",
        samples=7,
    )
    np.testing.assert_array_equal(y.read(), 2 * X)
    assert timing.gb_per_second == pytest.approx(128e-9 / timing.seconds)
    assert timing.gflops == pytest.approx(16e-9 / timing.seconds)


@both
def test_a_benchmark_puts_samples_and_rates_in_the_cell(checked, api):
    calls = []
    seen = observe(checked, api, benchmark, before_timing=lambda: calls.append(api))
    assert (seen.outcome, calls) == ("pass", [api]), seen.message
    assert not validation_errors(seen.log)
    time, bandwidth, rate = seen.measurements
    assert [(m.name, m.unit, m.better, len(m.samples)) for m in seen.measurements] == [
        ("k time", "s", "lower", 7),
        ("k bandwidth", "GB/s", "higher", 7),
        ("k rate", "GFLOPS", "higher", 7),
    ]
    assert bandwidth.value * time.value == pytest.approx(128e-9)
    assert rate.value * time.value == pytest.approx(16e-9)


@both
def test_a_run_keeps_how_long_it_waited_on_the_device(api):
    def case(gpu):
        kernel, x, y = gpu.compile(SCALE[api]), gpu.buffer(X), gpu.empty(16, np.float32)
        start = time.monotonic()
        kernel.run(x, y, np.float32(2), grid=16)
        assert 0.05 <= kernel.run_time <= time.monotonic() - start
        np.testing.assert_array_equal(y.read(), 2 * X)

    with device_with(fault_env(Fault(WAIT, "delay", seconds=0.05))) as device:
        passes(device, api, case)


def test_a_device_without_timestamps_is_timed_by_the_wall_and_says_so(strict):
    assert "wall clock, since it has no timer" in passes(strict, VK, benchmark).notes[0]


@pytest.mark.parametrize(
    ("spans", "trusted"),
    [([0.019], True), ([0.0], False), ([0.0002], False), ([0.5], False), ([], False)],
)
def test_a_timer_must_agree_with_the_wall_clock(spans, trusted):
    assert plausible(spans, [0.02]) == trusted


@both
def test_a_batch_runs_in_order_at_its_end(checked, api):
    def case(gpu):
        kernel, x, y = gpu.compile(SCALE[api]), gpu.buffer(X), gpu.empty(16, np.float32)
        with gpu.batch():
            kernel.run(x, y, np.float32(2), grid=16)
            kernel.run(y, x, np.float32(3), grid=16)
            for early in (x.read, y.free, lambda: x.write(X)):
                with pytest.raises(CaseError, match="end of the batch"):
                    early()
        np.testing.assert_array_equal(x.read(), 6 * X)

    passes(checked, api, case)


def test_measurements_are_finite_and_keep_distinct_names(cpu):
    def case(gpu):
        gpu.record("peak", gpu.memory().peak, "bytes")
        gpu.record("peak", np.float32(2), "bytes")
        gpu.note("remark")
        with pytest.raises(CaseError, match="finite"):
            gpu.record("peak", float("nan"), "bytes")

    seen = passes(cpu, VK, case)
    assert [m.name for m in seen.measurements] == ["peak", "peak #2"]
    assert seen.measurements[0].value > 0
    assert seen.notes == ("remark",)
