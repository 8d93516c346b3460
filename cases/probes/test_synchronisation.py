"""Atomics and barriers. A race need not show on the first run, so each case repeats."""

from pathlib import Path

import numpy as np
import pytest

KERNELS = Path(__file__).parent / "kernels"
RUNS = 20


def check_counter(gpu, driver_zeroes):
    kernel = gpu.compile(KERNELS / "counter", defines={"DRIVER_ZEROES": int(driver_zeroes)})
    seen = gpu.empty(64 * 16, np.uint32)
    for run in range(1, RUNS + 1):
        kernel.run(seen, groups=64)
        np.testing.assert_array_equal(seen.read(), 16, f"in run {run} of {RUNS}")
        seen.poison()


@pytest.mark.also("gles")
def test_shared_counter(gpu):
    """Sixteen invocations add to a shared counter that one of them cleared, and all read it.

    Exposes additions that are lost, or a barrier that does not wait for them.

    https://github.com/google/amber/pull/1055
    """
    check_counter(gpu, driver_zeroes=False)


@pytest.mark.library
def test_shared_counter_zeroed_by_the_driver(vulkan):
    """The same counter, cleared by the driver. `test_shared_counter` is the control.

    Exposes zeroing that is missing, or that races with the shader and leaves 1 for 16.

    https://github.com/gfx-rs/wgpu/issues/8643
    """
    vulkan.require("shaderZeroInitializeWorkgroupMemory")
    check_counter(vulkan, driver_zeroes=True)


@pytest.mark.library
@pytest.mark.also("gles")
def test_global_tickets(gpu):
    """Invocations of many workgroups each draw a number from one counter in a buffer.

    Exposes an atomic addition that hands out a number twice.

    https://github.com/google/amber/pull/1055
    """
    kernel, counter = gpu.compile(KERNELS / "tickets"), gpu.buffer(np.zeros(1, np.uint32))
    drawn = gpu.empty(4096, np.uint32)
    for run in range(RUNS):
        kernel.run(counter, drawn, grid=4096)
        expected = np.arange(4096) + run * 4096
        np.testing.assert_array_equal(np.sort(drawn.read()), expected, f"in run {run + 1}")


@pytest.mark.library
@pytest.mark.also("gles")
def test_barriers_in_a_loop(gpu):
    """A prefix sum in shared memory, with a divergent branch between two barriers in a loop.

    Exposes a barrier that the compiler moved or dropped.

    https://github.com/gfx-rs/wgpu/issues/8643
    """
    random = np.random.default_rng(12)
    kernel, out = gpu.compile(KERNELS / "scan"), gpu.empty((32, 64), np.uint32)
    for run in range(1, RUNS + 1):
        x = random.integers(0, 1 << 20, (32, 64), np.uint32)
        kernel.run(gpu.buffer(x), out, groups=32)
        np.testing.assert_array_equal(out.read(), x.cumsum(axis=1), f"in run {run} of {RUNS}")
