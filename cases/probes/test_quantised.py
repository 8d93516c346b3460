"""Quantised weights. Scales are few bits wide and inputs whole, so every result is exact."""

from pathlib import Path

import numpy as np
import pytest

KERNELS = Path(__file__).parent / "kernels"


@pytest.mark.parametrize("fields", ["narrow", pytest.param("words", marks=pytest.mark.library)])
@pytest.mark.also("gles")
def test_block_dequantisation(gpu, fields):
    """Unpack q4_k-shaped structures of fp16 and byte fields. The control reads 32-bit words.

    Exposes a compiler that crashes on 8- and 16-bit storage around a branch, or misplaces fields.

    https://github.com/ggml-org/llama.cpp/issues/5186
    https://github.com/ggml-org/llama.cpp/issues/12421
    """
    if fields == "narrow":
        gpu.require("storage8", "storage16")
    random = np.random.default_rng(5)
    scales = (random.integers(1, 64, (16, 2)) / 64).astype(np.float16)
    scale, minimum = random.integers(0, 64, (2, 16, 8), np.uint8)
    weights = random.integers(0, 16, (16, 8, 32), np.uint8)
    fields_of_a_block = [
        scales.view(np.uint8),
        scale[:, :4] | scale[:, 4:] >> 4 << 6,
        minimum[:, :4] | minimum[:, 4:] >> 4 << 6,
        scale[:, 4:] & 15 | minimum[:, 4:] << 4,
        (weights[:, 0::2] | weights[:, 1::2] << 4).reshape(16, 128),
    ]

    kernel = gpu.compile(KERNELS / "blocks", defines={"NARROW": int(fields == "narrow")})
    out = gpu.empty((16, 8, 32), np.float32)
    kernel.run(gpu.buffer(np.hstack(fields_of_a_block)), out, grid=16 * 8)

    step, offset = (scales.T.astype(float)[..., None] * [scale, minimum])[..., None]
    np.testing.assert_array_equal(out.read(), step * weights - offset)


@pytest.mark.parametrize(
    "warp",
    [pytest.param(n, marks=pytest.mark.library if n > 1 else ()) for n in (1, 4, 16, 32, 64, 128)],
)
@pytest.mark.also("gles")
def test_matmul_tiled_for_a_subgroup_size(gpu, warp):
    """An int4 matmul laid out for each subgroup size, on partial tiles and 1 to 9 columns.

    Exposes a compiler that hangs as size 1 multiplies each invocation's sums, and wrong values on
    the narrow matrices of token generation. Barriers make every layout valid on any device.

    https://github.com/ggml-org/llama.cpp/issues/8437
    https://github.com/ggml-org/llama.cpp/issues/25734
    """
    m, k = 37, 64
    random = np.random.default_rng(6)
    weights = random.integers(0, 16, (m, k), np.uint8)
    x = random.integers(-8, 9, (21, k)).astype(np.float32)

    size = 2 * warp if warp < 32 else warp
    kernel = gpu.compile(KERNELS / "warp_matmul", constants={"WARP": warp, "SIZE": size})
    inputs = gpu.buffer((weights[:, 0::2] | weights[:, 1::2] << 4).view(np.uint32)), gpu.buffer(x)
    for n in (*range(1, 10), 21):
        y = gpu.empty((m, n), np.float32)
        kernel.run(*inputs, y, *np.uint32([m, n, k // 8, 8]), groups=(-(-m // 16), -(-n // 16)))
        np.testing.assert_array_equal(y.read(), (weights - 8.0) @ x[:n].T, f"with {n} columns")
