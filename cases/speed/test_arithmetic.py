from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.library

KERNELS = Path(__file__).parent / "kernels"
LOCAL = 128
SEEDS = 251
STEPS = 16
"""How often the kernels write a step out in one round of their loop, to hide the loop's cost."""


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.also("gles")
def test_float_throughput(gpu, measure, precision):
    """Measure multiply-adds in registers, in GFLOPS. Each counts as two operations.

    Every invocation turns eight independent pairs of numbers, by factors that the compiler does
    not know. They stay small whole numbers, so the result is exact in either precision.
    """
    if precision == "fp16":
        gpu.require("fp16")
    rounds, a, b = 128, np.float32(1), np.float32(-1)
    seeds = np.random.default_rng(4).integers(-99, 100, (SEEDS, 2, 8)).astype(np.float32)
    x, y = seeds[:, 0], seeds[:, 1]
    for _ in range(rounds * STEPS):
        x = a * y + x
        y = b * x + y
    results = (x * y).sum(axis=1)

    def prepare(size):
        return [gpu.buffer(seeds)], (a, b), size, np.resize(results, size * LOCAL)

    defines = {"SEEDS": SEEDS, "ROUNDS": rounds, "HALF": precision == "fp16"}
    kernel = gpu.compile(KERNELS / "multiply_add", defines=defines)
    rates = {f"{precision} throughput": (LOCAL * rounds * STEPS * seeds[0].size * 2, "GFLOPS")}
    measure(gpu, kernel, prepare, rates, most=32768, held=LOCAL * 4, seconds=0.01)


@pytest.mark.parametrize("form", ["unpacked", "instruction"])
@pytest.mark.also("gles")
def test_int8_throughput(gpu, measure, form):
    """Measure dot products of four signed bytes, added to 32 bits, in GOPS. Each counts as eight.

    `unpacked` is the plain arithmetic that any device runs, and `instruction` the API's integer
    dot product. Each sum is the next one's input, so no step can be left out.
    """
    if form == "instruction":
        gpu.require("dot_product")
    rounds = 32 if form == "instruction" else 8
    a, b = np.array([[37, -101, 64, -5], [-77, 19, 127, -128]], np.int8)
    seeds = np.random.default_rng(5).integers(0, 1 << 32, (SEEDS, 2, 4), np.uint32)
    x, y = seeds[:, 0].copy(), seeds[:, 1].copy()
    for _ in range(rounds * STEPS):
        x += dot(y, a)
        y += dot(x, b)
    results = (x ^ y).sum(axis=1, dtype=np.uint32)

    def prepare(size):
        scalars = a.view(np.uint32)[0], b.view(np.uint32)[0], np.uint32(rounds)
        return [gpu.buffer(seeds)], scalars, size, np.resize(results, size * LOCAL)

    # OpenCL C 3.0 compilers declare the built-in only when asked for that version.
    newer = form == "instruction" and gpu.api == "opencl"
    kernel = gpu.compile(
        KERNELS / "int8_dot",
        defines={"SEEDS": SEEDS, "INSTRUCTION": form == "instruction"},
        options="-cl-std=CL3.0" if newer and "CL_VERSION_3_0" in gpu.features else "",
    )
    rates = {"int8 throughput": (LOCAL * rounds * STEPS * seeds[0].size * 8, "GOPS")}
    measure(gpu, kernel, prepare, rates, most=32768, held=LOCAL * 4, seconds=0.01)


def dot(words, weights):
    return (words[..., None].view(np.int8) @ weights.astype(np.int32)).view(np.uint32)
