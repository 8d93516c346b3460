"""The compiler's time and memory. All values are whole numbers, so every result is exact."""

from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

KERNELS = Path(__file__).parent / "kernels"
WORDS = np.random.default_rng(1).integers(0, 1 << 32, 64, np.uint32)


@contextmanager
def peak_memory(gpu):
    """Put the first launch inside it too: some drivers do most of their compiling then."""
    before = gpu.memory(restart=True).resident
    yield
    peak = gpu.memory().peak
    gpu.record("peak memory", peak, "bytes")
    gpu.record("memory growth", max(peak - before, 0), "bytes")


@pytest.mark.parametrize(
    "unroll",
    [pytest.param(n, marks=() if n == 64 else pytest.mark.library) for n in (1, 8, 64, 256)],
)
@pytest.mark.also("gles")
def test_unrolled_dequantisation(gpu, unroll):
    """An int4 dot product with its loop unrolled more and more. 1 is the control.

    Exposes a compiler that runs out of memory or time on long straight code.

    https://github.com/mlc-ai/mlc-llm/issues/2650
    https://github.com/google-ai-edge/mediapipe/issues/5406
    """
    random = np.random.default_rng(2)
    weights = random.integers(0, 1 << 16, (512, 64), np.uint32)
    x = random.integers(-8, 9, 512).astype(np.float32)
    steps = " ".join(f"STEP({n})" for n in range(unroll))

    with peak_memory(gpu):
        kernel = gpu.compile(KERNELS / "unrolled", defines={"UNROLL": unroll, "STEPS": steps})
        gpu.record("compile time", kernel.compile_time, "s", better="lower")
        y = gpu.empty((64, 4), np.float32)
        kernel.run(gpu.buffer(weights), gpu.buffer(x), y, np.uint32(512), grid=64)

    unpacked = (weights[..., None] >> np.array([0, 4, 8, 12]) & 15) - 8
    np.testing.assert_array_equal(y.read(), np.einsum("krc,k->rc", unpacked, x))


@pytest.mark.library
@pytest.mark.parametrize("window", [2, 20])
@pytest.mark.also("gles")
def test_pooling_window(gpu, window):
    """Max pooling with the window's size compiled in. 2 is the control.

    Exposes a compiler that unrolls nested loops until the process is killed.

    https://github.com/Tencent/ncnn/issues/1874
    """
    side = window + 7
    x = np.random.default_rng(3).permutation(side * side * 4).reshape(side, side, 4)

    with peak_memory(gpu):
        kernel = gpu.compile(KERNELS / "pool", constants={"WINDOW": window})
        gpu.record("compile time", kernel.compile_time, "s", better="lower")
        out = gpu.empty((8, 8, 4), np.float32)
        kernel.run(gpu.buffer(x.astype(np.float32)), out, grid=(8, 8))

    windows = np.lib.stride_tricks.sliding_window_view(x, (window, window), axis=(0, 1))
    np.testing.assert_array_equal(out.read(), windows.max(axis=(3, 4)))


@pytest.mark.library
@pytest.mark.parametrize("tile", [4, 16])
def test_register_tile(vulkan, tile):
    """A matrix product whose invocations each keep tile x tile sums in registers. 4 is the control.

    Exposes a register allocator that gives up, or takes many times longer, once it has to spill.

    https://github.com/ggml-org/llama.cpp/issues/8437
    """
    random, depth = np.random.default_rng(4), 8
    a = random.integers(-8, 9, (depth, 128, tile)).astype(np.float32)
    b = random.integers(-8, 9, (depth, tile)).astype(np.float32)

    kernel = vulkan.compile(KERNELS / "outer_product.comp", defines={"TILE": tile})
    vulkan.record("compile time", kernel.compile_time, "s", better="lower")
    c = vulkan.empty((128, tile, tile), np.float32)
    kernel.run(vulkan.buffer(a), vulkan.buffer(b), c, np.uint32(depth), grid=128)

    np.testing.assert_array_equal(c.read(), np.einsum("kir,kc->irc", a, b))


@pytest.mark.library
@pytest.mark.parametrize("count", [1, 8, 32])
def test_kernels_in_one_program(opencl, count):
    """Build many kernels as one program, create them all, and run the first and the last.

    Exposes a compiler that returns -6, or crashes, on a program whose kernels it builds singly.

    https://github.com/ggml-org/llama.cpp/pull/26436
    """
    numbers = range(1, count + 1)
    filters = " ".join(f"FILTER({n})" for n in numbers)

    with peak_memory(opencl):
        program = opencl.program(KERNELS / "filters.cl", defines={"FILTERS": filters})
        opencl.record("compile time", program.compile_time, "s", better="lower")
        kernels = {n: program.kernel(f"filter{n}") for n in numbers}
        for n in sorted({1, count}):
            out = opencl.empty(64, np.uint32)
            kernels[n].run(opencl.buffer(WORDS), out, grid=64)
            expected = np.zeros(64, np.uint32)
            for tap in range(8 + n):
                expected = expected * 31 + (np.roll(WORDS, -tap * n) >> tap % 8)
            np.testing.assert_array_equal(out.read(), expected, f"in filter{n}")


@pytest.mark.library
@pytest.mark.deadline(3600)
@pytest.mark.also("gles")
def test_hundreds_of_pipelines(gpu):
    """Keep 300 variants of a kernel alive on one device, then run each.

    Exposes a driver that hangs, or runs out of something, part of the way through the pipelines
    that a framework creates at its start. The failure says which one it was.

    https://github.com/ggml-org/llama.cpp/issues/8437
    https://github.com/pytorch/executorch/issues/11754
    """
    count = 300
    if (gpu.facts.software or gpu.facts.compile_only) and gpu.api == "opencl":
        count = 10
        gpu.note(f"capped at {count} programs: this driver would take minutes over 300")

    with peak_memory(gpu):
        kernels = []
        for number in range(count):
            with gpu.step(f"pipeline {number + 1} of {count}"):
                kernels.append(gpu.compile(KERNELS / "variant", constants={"NUMBER": number}))
        src, out = gpu.buffer(WORDS), gpu.empty((count, 64), np.uint32)
        for number, kernel in enumerate(kernels):
            with gpu.step(f"pipeline {number + 1} of {count}"):
                kernel.run(src, out, grid=64)
    gpu.record("pipelines", count)
    gpu.record("compile time", sum(each.compile_time for each in kernels), "s", better="lower")

    for number, row in enumerate(out.read()):
        expected = np.zeros(64, np.uint32)
        for tap in range(2 + number % 7):
            expected = expected * 31 + np.roll(WORDS, -tap)
        np.testing.assert_array_equal(row, expected + number, f"in pipeline {number + 1}")
