from pathlib import Path

import numpy as np
import pytest

KERNELS = Path(__file__).parent / "kernels"


@pytest.mark.also("gles")
def test_int4_matvec(gpu):
    """Dequantise int4 weights and multiply, as an on-device LLM does for every token.

    Exposes a compiler that fails, or runs out of memory, on the unrolled unpacking. Shaped like
    a MediaPipe report of "Failed to build program executable" on loading an int4 model.
    """
    rows, columns, group = 128, 512, 32
    random = np.random.default_rng(1)
    weights = random.integers(0, 16, (rows, columns), np.uint8)
    scales = random.uniform(0.01, 0.1, (rows, columns // group)).astype(np.float32)
    x = random.uniform(-1, 1, columns).astype(np.float32)
    packed = (weights[:, 0::2] | weights[:, 1::2] << 4).view(np.uint32)

    kernel = gpu.compile(KERNELS / "int4_matvec")
    y = gpu.empty(rows, np.float32)
    kernel.run(
        gpu.buffer(packed), gpu.buffer(scales), gpu.buffer(x), y, np.uint32(columns), grid=rows
    )

    expected = ((weights - 8.0) * scales.repeat(group, axis=1)) @ x
    # Each result sums 512 products below 1 in fp32. One wrong nibble moves it by about 0.03.
    np.testing.assert_allclose(y.read(), expected, rtol=0, atol=5e-4)
