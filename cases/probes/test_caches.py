"""Program binaries, pipeline caches and the driver's own cache."""

import secrets
from pathlib import Path

import numpy as np
import pytest

from harness.gpu.pipeline import Pipeline

KERNELS = Path(__file__).parent / "kernels"
X = np.arange(64, dtype=np.uint32)
pytestmark = pytest.mark.library


def check(gpu, kernel, factor):
    out = gpu.empty(64, np.uint32)
    kernel.run(gpu.buffer(X), out, np.uint32(1), grid=64)
    np.testing.assert_array_equal(out.read(), np.uint32(factor) * X + 1)


def unseen_factor():
    """No cache has a kernel with it, so the first build is a cold one."""
    return (1 << 20) + secrets.randbelow(1 << 30)


def pipeline(vulkan, factor, cache):
    how = {"constants": {"FACTOR": factor}, "pipeline": Pipeline(cache=cache), "cached": True}
    return vulkan.compile(KERNELS / "affine.comp", **how)


@pytest.mark.also("gles")
def test_program_binary(opencl):
    """Build a program, save its binary, and run that in a new context.

    Exposes a binary that the driver which made it refuses, crashes on or runs wrongly.

    https://github.com/intel/compute-runtime/issues/125
    """
    kernel = opencl.compile(KERNELS / "affine", defines={"FACTOR": 3})
    check(opencl, kernel, 3)
    binary = kernel.binary()
    opencl.record("compile time", kernel.compile_time, "s", better="lower")

    opencl.reopen()
    with opencl.step("from the binary"):
        kernel = opencl.program_from_binary(binary).kernel()
        check(opencl, kernel, 3)
    opencl.record("load time", kernel.compile_time, "s", better="lower")


@pytest.mark.parametrize("origin", ["same_driver", "other_driver"])
def test_pipeline_cache(vulkan, origin):
    """Save a pipeline cache, and create pipelines from it on a new logical device.

    Exposes a crash on the second launch, or a cached pipeline served for other constants.
    `other_driver` alters the cache's UUID on purpose, as an update does: it must be ignored.

    https://github.com/flutter/flutter/issues/172624
    https://github.com/makepad/makepad/pull/480
    """
    factor = unseen_factor()
    kernel = pipeline(vulkan, factor, b"")
    check(vulkan, kernel, factor)
    data = bytearray(kernel.binary())
    assert len(data) >= 32, f"the cache's data is {len(data)} bytes, less than its header"
    if origin == "other_driver":
        data[16] ^= 0xFF

    vulkan.reopen()
    for each in (factor, factor + 1):
        with vulkan.step("from the cache"):
            check(vulkan, pipeline(vulkan, each, bytes(data)), each)


@pytest.mark.also("gles")
def test_driver_cache_tells_builds_apart(gpu):
    """Build the same source with one constant, another, and the first again in a new context.

    Exposes a driver's own cache that leaves build options or constants out of its key.

    https://github.com/intel/compute-runtime/issues/125
    """
    first = unseen_factor()
    for build, factor in enumerate((first, first + 1, first), 1):
        if build == 3:
            gpu.reopen()
        how = {"options": f"-DFACTOR={factor}"}
        if gpu.api == "vulkan":
            how = {"constants": {"FACTOR": factor}}
        with gpu.step(f"build {build}"):
            check(gpu, gpu.compile(KERNELS / "affine", cached=True, **how), factor)
