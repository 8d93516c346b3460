"""Long work, which a watchdog may end. Losing the GPU can reboot a phone, so most need --risky."""

import time
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

KERNELS = Path(__file__).parent / "kernels"
FACTOR = 1664525
pytestmark = pytest.mark.library


def start_work(gpu, grid=4096):
    """A kernel of any length, whose result proves that every step was taken."""
    kernel = gpu.compile(KERNELS / "busy")
    state = gpu.buffer(np.array([*range(4096), FACTOR], np.uint32))
    return SimpleNamespace(kernel=kernel, state=state, grid=grid, steps=0)


def run(work, steps, launches=1):
    for _ in range(launches):
        work.kernel.run(work.state, np.uint32(steps), grid=work.grid)
        work.steps += steps


def check(work):
    power = pow(FACTOR, work.steps, (FACTOR - 1) << 32)
    expected = [(power * x + (power - 1) // (FACTOR - 1)) % 2**32 for x in range(work.grid)]
    np.testing.assert_array_equal(work.state.read()[: work.grid], expected)


def grow(gpu, work, seconds, most):
    """Doubles a launch until it takes this long, or has the most steps. Gives steps and time."""
    steps = 256
    run(work, steps)  # The first launch may compile.
    while True:
        with gpu.step(f"a launch of {steps} steps"):
            start = time.monotonic()
            run(work, steps)
            took = time.monotonic() - start
            check(work)
        if took >= seconds or steps >= most:
            return steps, took
        steps *= 2


@pytest.mark.parametrize("count", [32, 33, 1000])
@pytest.mark.also("gles")
def test_short_launches_in_one_submission(gpu, count):
    """Submit a chain of short launches at once, each of which needs the last one's result.

    Exposes a driver that fails on the length of a submission, or lets its launches overlap.

    https://github.com/ggml-org/llama.cpp/issues/8743
    """
    work = start_work(gpu)
    with gpu.batch():
        run(work, 3, count)
    check(work)


@pytest.mark.parametrize("steps", [1000, 100_000])
@pytest.mark.also("gles")
def test_long_loop(gpu, steps):
    """One workgroup loops for a few milliseconds. 1,000 steps are the control.

    Exposes a driver that guards against endless loops by leaving them early, without a word.

    https://github.com/ggml-org/llama.cpp/issues/10406
    """
    work = start_work(gpu, grid=64)
    run(work, steps)
    check(work)


@pytest.mark.risky
@pytest.mark.also("gles")
def test_growing_launch(gpu):
    """Double the length of one launch until it takes two seconds, then run a short one.

    Exposes a watchdog that loses the device or, worse, ends the kernel early and reports success.

    https://github.com/ggml-org/llama.cpp/issues/10406
    https://github.com/ggml-org/llama.cpp/issues/28214
    """
    work = start_work(gpu)
    gpu.record("longest launch", grow(gpu, work, 2.0, most=1 << 31)[1], "s")
    with gpu.step("the short launch afterwards"):
        run(work, 1)
        check(work)


@pytest.mark.risky
@pytest.mark.parametrize("submissions", ["one", "many"])
@pytest.mark.also("gles")
def test_seconds_of_launches(gpu, submissions):
    """About three seconds of short launches in one submission. The control submits each alone.

    Exposes a watchdog that times a whole submission, so that a larger batch loses the device.

    https://github.com/ggml-org/llama.cpp/issues/12139
    https://github.com/ggml-org/llama.cpp/issues/8743
    """
    work = start_work(gpu)
    steps, took = grow(gpu, work, 0.02, most=1 << 15)
    count = min(int(3 / took) + 1, 10_000)
    with gpu.batch() if submissions == "one" else nullcontext():
        run(work, steps, count)
    check(work)
    gpu.record("launches", count)


@pytest.mark.risky
@pytest.mark.deadline(600)
@pytest.mark.also("gles")
def test_soak(gpu):
    """Keep the device busy for a minute (a CPU driver for two seconds), checking as it goes.

    Exposes a device that is lost, or a queue that turns invalid, only under lasting load.

    https://github.com/google-ai-edge/LiteRT-LM/issues/1850
    """
    work = start_work(gpu)
    steps, took = grow(gpu, work, 0.02, most=1 << 15)
    start, seconds = time.monotonic(), 2 if gpu.facts.software else 60
    while (elapsed := time.monotonic() - start) < seconds:
        with gpu.step(f"after {elapsed:.0f} s"):
            with gpu.batch():
                run(work, steps, min(int(0.1 / took) + 1, 1000))
            check(work)
    gpu.record("soak", elapsed, "s")
