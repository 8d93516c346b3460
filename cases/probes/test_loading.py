"""Getting a driver started."""

from pathlib import Path

import numpy as np
import pytest

KERNELS = Path(__file__).parent / "kernels"
WANTED_BY_FRAMEWORKS = (
    *("fp16", "fp64", "int8", "int16", "int64", "storage8", "storage16", "dot_product"),
    *("subgroup_extended_types", "subgroup_size_control", "float_atomics", "cooperative_matrix"),
    *("bufferDeviceAddress", "vulkanMemoryModel", "maintenance4", "robustBufferAccess"),
)


def check_a_kernel_runs(gpu):
    x = np.arange(64, dtype=np.uint32)
    out = gpu.empty(64, np.uint32)
    kernel = gpu.compile(KERNELS / "affine", constants={"FACTOR": 3})
    kernel.run(gpu.buffer(x), out, np.uint32(1), grid=64)
    np.testing.assert_array_equal(out.read(), 3 * x + 1)


@pytest.mark.also("gles")
def test_first_kernel(gpu):
    """Load the driver and run one line of arithmetic: the control for every other case.

    Exposes a library that is hidden, has another name, lacks a symbol or lists no platform.

    https://github.com/tensorflow/tensorflow/issues/56533
    https://github.com/alibaba/MNN/issues/4236
    """
    check_a_kernel_runs(gpu)


@pytest.mark.library
def test_device_with_all_compute_features(vulkan):
    """Create the device with every compute feature that it advertises, as frameworks do.

    Exposes a driver that lists a feature and then refuses it, with -8 from vkCreateDevice.

    https://github.com/Tencent/ncnn/issues/6684
    """
    offered = [name for name in WANTED_BY_FRAMEWORKS if name in vulkan.features]
    vulkan.note(f"enabled {', '.join(offered)}")
    vulkan.require(*offered)
    check_a_kernel_runs(vulkan)
