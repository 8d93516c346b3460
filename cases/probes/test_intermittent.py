"""Corruption that comes and goes. Every run is checked, and the cell says how many were wrong."""

from pathlib import Path

import numpy as np
import pytest

KERNELS = Path(__file__).parent / "kernels"
RUNS = 60
pytestmark = pytest.mark.library


def check_every_run(gpu, is_right):
    wrong = [run for run in range(1, RUNS + 1) if not is_right(run)]
    gpu.record("wrong runs", len(wrong))
    assert not wrong, f"{len(wrong)} of {RUNS} runs gave wrong values, first run {wrong[0]}"


@pytest.mark.parametrize("local", [(8, 8), (4, 16), (64, 1)], ids=["8x8", "4x16", "64x1"])
@pytest.mark.also("gles")
def test_repeated_gemm(gpu, local):
    """Run a GEMM with no barrier or shared memory 60 times. Workgroups of 64x1 are the control.

    Exposes wrong values in about one run of eight, with some shapes of workgroup only.

    https://github.com/pytorch/executorch/pull/22328
    """
    random = np.random.default_rng(19)
    # Small whole numbers: every sum is exact, in any order.
    a, b = (random.integers(-8, 9, shape).astype(np.float32) for shape in ((128, 96), (96, 256)))
    expected = a @ b
    # OpenGL ES takes the local size from the source alone.
    kernel = gpu.compile(KERNELS / "plain_gemm", defines={"WIDTH": local[0], "HEIGHT": local[1]})
    inputs, c = (gpu.buffer(a), gpu.buffer(b)), gpu.empty(expected.shape, np.float32)

    def is_right(run):
        c.poison()
        kernel.run(*inputs, c, np.uint32(96), grid=(64, 32), local=local)
        return np.array_equal(c.read(), expected)

    check_every_run(gpu, is_right)


@pytest.mark.parametrize("transfer", ["mapped", "copied"])
@pytest.mark.also("gles")
def test_repeated_round_trip(gpu, transfer):
    """Write new data, run a kernel and read, 60 times, through mappings. Copies are the control.

    Exposes a mapping that fails, or that holds an earlier run's data.

    https://github.com/google-ai-edge/LiteRT-LM/issues/2611
    """
    random, mapped, words = np.random.default_rng(20), transfer == "mapped", 257 * 64
    kernel = gpu.compile(KERNELS / "affine", constants={"FACTOR": 3})
    src, dst = (gpu.empty(words, np.uint32, mapped=mapped) for _ in range(2))

    def is_right(run):
        x = random.integers(0, 1 << 32, words, np.uint32)
        src.write(x, mapped=mapped)
        kernel.run(src, dst, np.uint32(run), grid=words)
        return np.array_equal(dst.read(mapped=mapped), 3 * x + run)

    check_every_run(gpu, is_right)
