from pathlib import Path
from statistics import median

import numpy as np
import pytest

pytestmark = pytest.mark.library

KERNELS = Path(__file__).parent / "kernels"


@pytest.mark.also("gles")
def test_launch_latency(gpu):
    """Measure what a launch that does next to nothing costs, in seconds.

    `launch latency` is from the runner submitting one to an idle GPU until it sees it complete.
    `queued launch` is the cost of each among many in one submission, as a model's layers are sent.
    """
    kernel = gpu.compile(KERNELS / "increment")
    words = np.arange(512, dtype=np.uint32)
    src, dst = gpu.buffer(words), gpu.empty(words.shape, words.dtype)

    queued = kernel.benchmark(src, dst, groups=1, record=False).samples
    np.testing.assert_array_equal(dst.read(), words + 1)

    alone = []
    for _ in range(50):
        kernel.run(src, dst, groups=1)
        alone.append(kernel.run_time)
        src, dst = dst, src
    np.testing.assert_array_equal(src.read(), words + len(alone))

    gpu.record("launch latency", median(alone), "s", samples=alone, better="lower")
    gpu.record("queued launch", median(queued), "s", samples=queued, better="lower")


@pytest.mark.also("gles")
def test_compile_time(gpu):
    """Measure how long the driver takes to compile a matmul that it has never seen, in seconds.

    `compile and first launch` adds one tiny launch, where some drivers do most of their compiling.
    On Vulkan both start from SPIR-V.
    """
    random = np.random.default_rng(8)
    a, b = random.integers(-8, 9, (2, 64, 64)).astype(np.float32)
    inputs = gpu.buffer(a), gpu.buffer(b)

    times = {"compile time": [], "compile and first launch": []}
    # Unseeded, and part of the result: not even a cache of optimised code has seen this kernel.
    for bias in np.random.default_rng().integers(1, 1 << 23, 4 if gpu.facts.software else 8):
        kernel = gpu.compile(KERNELS / "matmul", constants={"BIAS": int(bias)})
        c = gpu.empty((64, 64), np.float32)
        kernel.run(*inputs, c, np.uint32(64), np.uint32(64), groups=(1, 1))
        np.testing.assert_array_equal(c.read(), a @ b + bias)
        times["compile time"].append(kernel.compile_time)
        times["compile and first launch"].append(kernel.compile_time + kernel.run_time)

    # The first may also load the compiler, depending on which cases ran before this one.
    for name, (_, *samples) in times.items():
        gpu.record(name, median(samples), "s", samples=samples, better="lower")
