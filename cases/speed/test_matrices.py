from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.library

KERNELS = Path(__file__).parent / "kernels"


@pytest.mark.also("gles")
def test_matmul_throughput(gpu, measure):
    """Measure an fp32 matmul with tiles in shared memory, in GFLOPS.

    The inner dimension is 1024, and the result grows to 4096 x 4096 on a fast GPU. One kernel
    serves every device, so the figure is that of portable code and not of a vendor's library.
    """
    tile, k = 64, 1024
    random = np.random.default_rng(6)

    def prepare(size):
        across = 1 << size.bit_length() // 2
        m, n = size // across * tile, across * tile
        # Small whole numbers: every sum is exact, in any order.
        a = random.integers(-8, 9, (m, k), np.int8).astype(np.float32)
        b = random.integers(-8, 9, (k, n), np.int8).astype(np.float32)
        scalars = np.uint32(n), np.uint32(k)
        return [gpu.buffer(a), gpu.buffer(b)], scalars, (across, size // across), a @ b

    kernel = gpu.compile(KERNELS / "matmul", constants={"BIAS": 0})
    rates = {"matmul throughput": (2 * tile * tile * k, "GFLOPS")}
    measure(gpu, kernel, prepare, rates, most=4096, held=2 * tile * tile * 4, seconds=0.01)


@pytest.mark.also("gles")
def test_int4_matvec_throughput(gpu, measure):
    """Measure an int4 matrix times a vector, which sets an on-device LLM's tokens a second.

    Gives the weights and scales read in GB/s, and two operations a weight in GFLOPS. Rows have
    4096 weights, and the matrix grows to 640 MiB on a fast GPU, so that no cache holds it.
    """
    rows, columns, group = 16, 4096, 32
    random = np.random.default_rng(7)
    # The matrix repeats these rows in a random order. Scales are sixteenths, so sums are exact.
    weights = random.integers(0, 16, (251, columns), np.uint8)
    scales = random.integers(1, 17, (len(weights), columns // group)).astype(np.float32) / 16
    x = random.integers(-8, 9, columns).astype(np.float32)
    packed = (weights[:, 0::2] | weights[:, 1::2] << 4).view(np.uint32)
    y = ((weights.astype(np.float32) - 8) * scales.repeat(group, axis=1)) @ x

    def prepare(size):
        chosen = random.integers(len(weights), size=size * rows)
        inputs = [gpu.buffer(array) for array in (packed[chosen], scales[chosen], x)]
        return inputs, [], size, y[chosen]

    kernel = gpu.compile(KERNELS / "int4_rows")
    read = rows * (packed[0].nbytes + scales[0].nbytes)
    rates = {
        "int4 mat-vec bandwidth": (read, "GB/s"),
        "int4 mat-vec throughput": (2 * rows * columns, "GFLOPS"),
    }
    measure(gpu, kernel, prepare, rates, most=16384, held=read, seconds=0.004)
