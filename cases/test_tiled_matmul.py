from pathlib import Path

import numpy as np
import pytest

KERNELS = Path(__file__).parent / "kernels"


@pytest.mark.parametrize("tile", [16, 32, 64], ids=["small", "medium", "large"])
@pytest.mark.also("gles")
def test_tiled_matmul(gpu, tile):
    """One matmul kernel, specialized for three tile sizes, on matrices that no tile divides.

    Exposes a compiler that hangs or fails as the tile, and with it shared memory and registers,
    grows. Shaped like a llama.cpp report of a silent hang among its Vulkan pipelines.
    """
    m, n, k = 70, 97, 45
    random = np.random.default_rng(5)
    a = random.integers(-8, 9, (m, k)).astype(np.float32)
    b = random.integers(-8, 9, (k, n)).astype(np.float32)

    kernel = gpu.compile(KERNELS / "tiled_matmul", constants={"TILE": tile})
    c = gpu.empty((m, n), np.float32)
    sizes = np.uint32(m), np.uint32(n), np.uint32(k)
    kernel.run(gpu.buffer(a), gpu.buffer(b), c, *sizes, groups=(-(-n // tile), -(-m // tile)))

    # Small whole numbers: every sum is exact, in any order.
    np.testing.assert_array_equal(c.read(), a @ b)
