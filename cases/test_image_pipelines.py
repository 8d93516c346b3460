"""Tensors in 3D images, four channels to a texel: (channels / 4, height, width, 4).

Shaped like an ExecuTorch report of vkCreateComputePipelines returning -3 on Android 16. The values
are small whole numbers, so that every sum is exact in half precision too.
"""

from pathlib import Path

import numpy as np
import pytest

KERNELS = Path(__file__).parent / "kernels"
FORMATS = {"float32": "rgba32f", "float16": "rgba16f"}


@pytest.mark.parametrize("dtype", FORMATS)
@pytest.mark.also("gles")
def test_convolution(vulkan, dtype):
    """A 3x3 convolution. Exposes a pipeline over sampled and storage 3D images that fails."""
    random = np.random.default_rng(3)
    x = random.integers(-3, 4, (2, 18, 10, 4)).astype(dtype)
    weights = random.integers(-2, 3, (3, 2, 3, 3, 4, 4)).astype(np.float32)

    kernel = vulkan.compile(
        KERNELS / "conv3x3", defines={"FORMAT": FORMATS[dtype]}, constants={"SLICES": 2}
    )
    out = vulkan.empty_image((3, 16, 8, 4), dtype)
    kernel.run(vulkan.image(x), vulkan.buffer(weights), out, grid=(8, 16, 3))

    windows = np.lib.stride_tricks.sliding_window_view(x, (3, 3), axis=(1, 2))
    np.testing.assert_array_equal(out.read(), np.einsum("syxcij,osijcd->oyxd", windows, weights))


@pytest.mark.parametrize("dtype", FORMATS)
@pytest.mark.also("gles")
def test_concatenation(vulkan, dtype):
    """Three tensors joined on channels. Exposes a pipeline that fails on several 3D samplers."""
    random = np.random.default_rng(4)
    parts = [random.integers(-99, 100, (depth, 8, 16, 4)).astype(dtype) for depth in (1, 3, 2)]

    kernel = vulkan.compile(KERNELS / "concat", defines={"FORMAT": FORMATS[dtype]})
    out = vulkan.empty_image((6, 8, 16, 4), dtype)
    depths = vulkan.buffer(np.array([1, 3, 2, 0], np.int32))
    kernel.run(*map(vulkan.image, parts), depths, out, grid=(16, 8, 6))

    np.testing.assert_array_equal(out.read(), np.concatenate(parts))
