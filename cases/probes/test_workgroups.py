"""Workgroup sizes and shared memory: advertised against measured."""

from pathlib import Path

import numpy as np
import pytest

import harness

KERNELS = Path(__file__).parent / "kernels"


def check_shared_memory(gpu, nbytes=None):
    """With no size, takes all that there is. Gives the size."""
    limit = gpu.limits.local_memory
    if gpu.api == "opencl":
        kernel = gpu.compile(KERNELS / "shared_memory")
        # The driver may keep some for itself, and align what follows to the widest type.
        nbytes = nbytes or (limit - kernel.local_memory) // 128 * 128
        arguments = gpu.local_memory(nbytes), np.uint32(nbytes // 4)
    else:
        nbytes, arguments = nbytes or limit, ()
        kernel = gpu.compile(KERNELS / "shared_memory", constants={"WORDS": nbytes // 4})
    sums = gpu.empty((3, 64), np.uint32)
    kernel.run(sums, *arguments, groups=3, local=64)

    i = np.arange(nbytes // 4, dtype=np.uint32)
    expected = np.zeros((3, 64), np.uint32)
    for group, row in enumerate(expected):
        np.add.at(row, i % 64, ((i + 1) * np.uint32(2654435761) + group)[::-1] * (2 * i + 1))
    np.testing.assert_array_equal(sums.read(), expected)
    return nbytes


@pytest.mark.library
@pytest.mark.parametrize("kib", [16, 32])
@pytest.mark.also("gles")
def test_shared_memory(gpu, kib):
    """Fill and check the amounts of shared memory that frameworks take for granted.

    Exposes a device that has less (`unsupported`), or claims that much and fails.

    https://github.com/ggml-org/llama.cpp/issues/9801
    https://github.com/gpuweb/gpuweb/issues/2832
    """
    check_shared_memory(gpu, kib << 10)


@pytest.mark.also("gles")
def test_all_shared_memory(gpu):
    """Fill and check all the shared memory that the device advertises.

    Exposes a limit that the compiler does not keep, and words that alias.

    https://github.com/ggml-org/llama.cpp/issues/22690
    """
    gpu.record("shared memory", check_shared_memory(gpu), "bytes", limit="local_memory")


@pytest.mark.library
@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.parametrize("values", [1, 32], ids=["light", "heavy"])
@pytest.mark.also("gles")
def test_workgroup_sizes(gpu, values, precision):
    """Run a kernel with few or many live registers at 64, 256 and its largest workgroup size.

    Exposes a size within the driver's own limit for that kernel that fails or gives garbage.
    OpenCL may lower the limit for a kernel, which the measurement shows; the others may not.

    https://github.com/tensorflow/tensorflow/issues/61373
    https://github.com/opencv/opencv/issues/13108
    https://github.com/tensorflow/tensorflow/issues/25759
    """
    if precision == "fp16":
        gpu.require("fp16")
    defines = {"VALUES": values, "HALF": int(precision == "fp16")}
    kernel = gpu.compile(KERNELS / "registers", defines=defines | {"WIDTH": 1, "HEIGHT": 1})
    most = kernel.max_workgroup
    # Sums stay whole and below 2048, so they are exact in fp16.
    x = np.random.default_rng(11).integers(-50, 51, (most + values, 4)).astype(np.float32)
    src = gpu.buffer(x)

    for size in sorted({min(64, most), min(256, most), most}):
        width = min(size, gpu.limits.max_local[0])
        local, size = (width, size // width), size // width * width
        with gpu.step(f"workgroups of {size}"):
            if gpu.api == "gles":  # It takes the local size from the source alone.
                sized = defines | {"WIDTH": local[0], "HEIGHT": local[1]}
                kernel = gpu.compile(KERNELS / "registers", defines=sized)
            out = gpu.empty((size, 4), np.float32)
            kernel.run(src, out, groups=1, local=local)
            other = x[size - 1 - np.arange(size) % min(size, 64), :1]
            expected = sum(np.maximum(x[i : i + size], other) for i in range(values))
            np.testing.assert_array_equal(out.read(), expected)
    gpu.record("largest workgroup", size, limit="max_workgroup")


@pytest.mark.library
def test_workgroup_over_the_limit_is_refused(opencl):
    """Launch twice the device's largest workgroup, on purpose, and then a valid one.

    Exposes a driver that returns garbage or crashes where it should return -54, on which
    frameworks' tuners rely, and a queue that is broken afterwards.

    https://github.com/mlc-ai/mlc-llm/issues/1844
    """
    size = 2 * opencl.limits.max_workgroup
    kernel, out = opencl.compile(KERNELS / "positions.cl"), opencl.empty((size, 2), np.uint32)
    with pytest.raises(harness.ExecutionError):
        kernel.run(out, grid=size, local=size, checked=False)

    kernel.run(out, grid=size)
    np.testing.assert_array_equal(out.read()[:, 0], np.arange(size))


@pytest.mark.library
@pytest.mark.parametrize("local", [None, 16], ids=["chosen", "ragged"])
def test_grid_of_prime_size(opencl, local):
    """Run 1009 invocations, with the local size left to the driver or with a ragged last group.

    Exposes invocations that are dropped, or that run past the end of the grid.

    https://github.com/ARM-software/ComputeLibrary/issues/141
    """
    options = ""
    if local:
        opencl.require("non_uniform_groups")
        options = "-cl-arm-non-uniform-work-group-size"
        if "CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT" in opencl.features:
            options = "-cl-std=CL3.0" if "CL_VERSION_3_0" in opencl.features else "-cl-std=CL2.0"
    out = opencl.buffer(np.full((2048, 2), 7777, np.uint32))
    opencl.compile(KERNELS / "positions.cl", options=options).run(out, grid=1009, local=local)

    ids, sizes = out.read().T
    np.testing.assert_array_equal(ids, [*range(1009), *[7777] * 1039])
    if local:
        np.testing.assert_array_equal(sizes[:1009], [16] * 1008 + [1])


@pytest.mark.library
@pytest.mark.also("gles")
def test_many_workgroups(gpu):
    """Launch 65,535 workgroups along each axis in turn, the least that Vulkan guarantees.

    Exposes workgroups that never run, or whose ids wrap, in a launch over a large tensor.

    https://github.com/pytorch/executorch/issues/17299
    """
    count = 65535
    if min(gpu.limits.max_groups) < count:
        raise harness.Unsupported(f"the device allows only {gpu.limits.max_groups} workgroups")
    kernel = gpu.compile(KERNELS / "group_ids")
    for groups in ((count, 1, 1), (1, count, 1), (1, 1, count)):
        with gpu.step(f"{groups} workgroups"):
            out = gpu.empty(count, np.uint32)
            kernel.run(out, groups=groups)
            np.testing.assert_array_equal(out.read(), np.arange(count))
