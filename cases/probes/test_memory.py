"""Buffers and memory: advertised against measured. `allocate` writes and checks every word.

The `safe` form of a case stays within a share of free RAM, and its cell says if that capped it.
The `whole` form goes on to what the device advertises, and needs --risky.
"""

from pathlib import Path

import numpy as np
import pytest

import harness

KERNELS = Path(__file__).parent / "kernels"
MIB = 1 << 20
pytestmark = pytest.mark.library
shares = pytest.mark.parametrize("share", ["safe", pytest.param("whole", marks=pytest.mark.risky)])


def memory_of(gpu):
    """OpenGL ES advertises none, and a phone's GPU has the phone's RAM."""
    return gpu.limits.memory or gpu.facts.ram_bytes


def room(gpu, share="safe"):
    """What a case may allocate. A device needs some of its memory for itself."""
    most = memory_of(gpu) * 3 // 4
    if gpu.facts.software:  # More would only test the host's malloc, and slowly.
        most = min(most, (512 if share == "safe" else 3072) * MIB)
    if gpu.pointer_size == 4:  # A driver may map every buffer into the process.
        most = min(most, 2048 * MIB)
    if share == "safe" or gpu.facts.software:
        most = min(most, gpu.safe_bytes())
    return most // MIB * MIB


def capped(gpu, wanted, share="safe"):
    size = min(wanted, room(gpu, share))
    if size < wanted:
        gpu.note(f"capped at {size // MIB} MiB of {wanted // MIB} MiB, to leave the device room")
    return size


def allocate_in_parts(gpu, size):
    """As frameworks do: as few buffers as the limit for one allows."""
    most = gpu.limits.max_allocation
    for start in range(0, size, most):
        gpu.allocate(min(most, size - start))


@pytest.mark.parametrize("part", ["half", pytest.param("whole", marks=pytest.mark.risky)])
@pytest.mark.also("gles")
def test_one_allocation(gpu, part):
    """Allocate half of the largest buffer that the device advertises, or all of it.

    Exposes a limit that the driver does not keep. Half is the control for `whole` and for
    `test_largest_allocation`.

    https://github.com/mlc-ai/mlc-llm/issues/1382
    https://github.com/ggml-org/llama.cpp/pull/14403
    """
    limit = gpu.limits.max_allocation
    size = capped(gpu, limit // 2) if part == "half" else capped(gpu, limit, "whole")
    gpu.allocate(size)
    gpu.record("allocation", size, "bytes", limit="max_allocation" if part == "whole" else None)


def just_over_the_limit(gpu, share):
    size = gpu.limits.max_allocation + MIB
    if gpu.api == "vulkan" and size > min(gpu.limits.memory, gpu.raw.get("maxBufferSize", size)):
        raise harness.Unsupported("Vulkan forbids even asking this device for more than its limit")
    if size > gpu.safe_bytes() and (share == "safe" or gpu.facts.software):
        pytest.skip(f"{size // MIB} MiB is more than a safe share of free RAM")
    return size


@shares
@pytest.mark.also("gles")
def test_allocation_over_the_limit(gpu, share):
    """Ask for 1 MiB more than the limit, on purpose. A refusal passes; so does memory that works.

    Exposes a driver that reports success and then crashes, or loses part of the buffer.

    https://github.com/KhronosGroup/OpenCL-Docs/issues/584
    https://github.com/openvinotoolkit/openvino/pull/34894
    """
    size = just_over_the_limit(gpu, share)
    try:
        gpu.allocate(size)
    except harness.AllocationError:
        gpu.note(f"{size // MIB} MiB was refused")
        gpu.allocate(MIB)  # The device must still work.
    else:
        gpu.note(f"{size // MIB} MiB, which is over the limit, was granted and holds its data")
        gpu.record("allocation", size, "bytes", limit="max_allocation")


@shares
def test_large_allocation_switch(opencl, share):
    """Go over the limit with the vendor's switch for that: Intel's flag or Qualcomm's property.

    Exposes a switch that is offered but refused, or whose buffer wraps at the old limit.

    https://github.com/openvinotoolkit/openvino/pull/34894
    https://github.com/ggml-org/llama.cpp/pull/20997
    """
    if "cl_qcom_large_buffer" in opencl.features:
        switch = {"properties": {0x41A6: 1}}  # CL_LARGE_BUFFER_QCOM
    elif opencl.facts.vendor == "Intel" and not opencl.facts.software:
        switch = {"flags": 1 << 23}  # CL_MEM_ALLOW_UNRESTRICTED_SIZE_INTEL
    else:
        raise harness.Unsupported("the device offers no switch for large allocations")
    if opencl.limits.max_allocation + MIB > opencl.limits.memory * 3 // 4:
        raise harness.Unsupported("the limit already covers most of the device's memory")
    size = just_over_the_limit(opencl, share)
    opencl.allocate(size, **switch)
    opencl.record("allocation", size, "bytes", limit="max_allocation")


@pytest.mark.also("gles")
def test_binding_range(gpu):
    """Bind the longest range that the device advertises, and write its first, middle and last page.

    Exposes addresses that wrap, or are dropped, inside a range that can be allocated.

    https://github.com/apache/tvm/pull/14640
    """
    size = capped(gpu, min(gpu.limits.max_binding, gpu.limits.max_allocation) // 4096 * 4096)
    pages = np.array([0, size // 8192, size // 4096 - 1], np.uint32)

    kernel, memory = gpu.compile(KERNELS / "far_words"), gpu.allocate(size)
    kernel.run(memory, gpu.buffer(pages), grid=3 * 1024)

    for page in pages.tolist():
        found = memory.view(page * 4096, 1024, np.uint32).read()
        np.testing.assert_array_equal(found, page + np.arange(1024), f"at byte {page * 4096}")
    gpu.record("binding range", size, "bytes", limit="max_binding")


@shares
@pytest.mark.also("gles")
def test_total_memory(gpu, share):
    """Allocate 256 MiB at a time, up to three quarters of the advertised memory.

    Exposes a device that runs out, or has the process killed, well short of what it advertises.
    The measurement is how far it got.

    https://github.com/mlc-ai/mlc-llm/issues/112
    https://github.com/google-ai-edge/mediapipe/issues/967
    https://github.com/tensorflow/tensorflow/issues/26297
    """
    total, step = capped(gpu, memory_of(gpu) * 3 // 4 // MIB * MIB, share), 256 * MIB
    held = 0
    try:
        while held < total:
            size = min(step, gpu.limits.max_allocation, total - held)
            with gpu.step(f"with {held // MIB} MiB held"):
                gpu.allocate(size)
            held += size
    finally:
        gpu.record("total allocation", held, "bytes", limit="memory" if gpu.limits.memory else None)


@shares
def test_weights_and_then_cache(gpu, share):
    """Allocate 1.6 GB for a model's weights, and then 1.16 GB for its cache.

    Exposes a device that takes the first and fails on the second, though it advertises both.

    https://github.com/ggml-org/llama.cpp/issues/8437
    """
    sizes = {"weights": 1_618_452_480, "cache": 1_157_627_904}
    wanted = sum(sizes.values())
    if wanted > gpu.limits.memory:
        raise harness.Unsupported(f"the device advertises only {gpu.limits.memory // MIB} MiB")
    allowed = capped(gpu, wanted, share)
    for name, size in sizes.items():
        with gpu.step(f"the {name}"):
            allocate_in_parts(gpu, size * allowed // wanted // 4 * 4)
    gpu.record("total allocation", allowed, "bytes")


def test_each_memory_type(vulkan):
    """Run a kernel on a buffer in every ordinary memory type, mapped where the type allows.

    Exposes a listed type that cannot be allocated, or whose mapping is stale. The notes list the
    types, since frameworks print the lack of a cached one as "out of memory".

    https://github.com/ggml-org/llama.cpp/issues/5319
    """
    kernel = vulkan.compile(KERNELS / "affine.comp", constants={"FACTOR": 3})
    x = np.arange(4096, dtype=np.uint32)
    names = {1: "device local", 2: "host visible", 4: "coherent", 8: "cached"}
    for index, flags in vulkan.memory_types().items():
        kind = ", ".join(name for bit, name in names.items() if flags & bit) or "no flags"
        vulkan.note(f"type {index}: {kind}")
        with vulkan.step(f"memory type {index} ({kind})"):
            src, dst = (vulkan.empty(4096, np.uint32, memory_type=index) for _ in range(2))
            src.write(x, mapped=bool(flags & 2))
            kernel.run(src, dst, np.uint32(index), grid=4096)
            np.testing.assert_array_equal(dst.read(mapped=bool(flags & 2)), 3 * x + index)


@pytest.mark.also("gles")
def test_views_at_the_least_alignment(gpu):
    """Read and write parts of one buffer that start at odd multiples of the stated alignment.

    Exposes an offset that is refused or rounded, as when bits are taken for bytes.

    https://github.com/ggml-org/llama.cpp/pull/12197
    """
    words = max(gpu.limits.buffer_alignment // 4, 1)
    first, second = words, 129 * words
    x = np.arange(second + 128, dtype=np.uint32)

    kernel, whole = gpu.compile(KERNELS / "affine", constants={"FACTOR": 3}), gpu.buffer(x)
    kernel.run(whole.view(4 * first, 64), whole.view(4 * second, 64), np.uint32(1), grid=64)

    x[second : second + 64] = 3 * x[first : first + 64] + 1
    np.testing.assert_array_equal(whole.read(), x)
