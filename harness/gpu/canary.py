"""The least that a working GPU can do. It tells a bad case from a wedged device."""

import numpy as np

from harness.gpu.device import Gpu


def canary(gpu: Gpu) -> None:
    numbers = np.arange(16, dtype=np.uint32)
    buffer = gpu.buffer(numbers)
    gpu.compile(gpu.api.backend.kernels / "canary").run(buffer, grid=numbers.size)
    np.testing.assert_array_equal(buffer.read(), numbers + 1)
