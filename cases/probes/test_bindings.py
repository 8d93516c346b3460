"""How much can be given to one kernel: advertised against measured."""

from pathlib import Path

import numpy as np
import pytest

import harness

KERNELS = Path(__file__).parent / "kernels"
pytestmark = pytest.mark.library


def within(gpu, advertised, cap, what):
    if advertised > cap:
        gpu.note(f"capped at {cap} {what}; the device advertises {advertised}")
    return min(advertised, cap)


@pytest.mark.parametrize("count", [4, 8, 16, "all"])
@pytest.mark.also("gles")
def test_buffer_count(gpu, count):
    """Bind more and more buffers to one kernel. Every device has 4, which is the control.

    Exposes a device with too few for a fused kernel (`unsupported`), or one that confuses them.

    https://github.com/ArthurBrussee/brush/issues/120
    """
    measured = count == "all"
    if measured:
        count = within(gpu, gpu.limits.max_buffers, 64, "buffers")
    if count > gpu.limits.max_buffers:
        raise harness.Unsupported(f"the device gives a kernel {gpu.limits.max_buffers} buffers")
    rows = np.random.default_rng(13).integers(0, 1 << 32, (count - 1, 64), np.uint32)

    inputs = " ".join(f"INPUT({n})" for n in range(1, count))
    kernel = gpu.compile(KERNELS / "many_buffers", defines={"INPUTS": inputs, "COUNT": count})
    out = gpu.empty(64, np.uint32)
    kernel.run(out, *map(gpu.buffer, rows), grid=64)

    expected = np.zeros(64, np.uint32)
    for row in rows:
        expected = expected * 31 + row
    np.testing.assert_array_equal(out.read(), expected)
    if measured:
        gpu.record("buffers", count, limit="max_buffers")


@pytest.mark.parametrize("size", ["1KiB", "all"])
@pytest.mark.also("gles")
def test_uniform_array(gpu, size):
    """Read every element of a uniform or constant array as large as the device allows.

    Exposes a compiler that fails on a large one, as on a convolution's weights, or reads zeros
    past what fits in its constant registers. 1 KiB is the control.

    https://github.com/tensorflow/tensorflow/issues/30313
    """
    nbytes = within(gpu, gpu.limits.max_uniform, 1 << 20, "bytes") if size == "all" else 1024
    length = nbytes // 1024 * 64
    table = np.random.default_rng(14).integers(0, 1 << 32, (length, 4), np.uint32)

    kernel = gpu.compile(KERNELS / "uniform_array", defines={"LENGTH": length})
    out = gpu.empty(table.shape, np.uint32)
    kernel.run(gpu.buffer(table), out, grid=length)

    np.testing.assert_array_equal(out.read(), table[::-1])
    if size == "all":
        gpu.record("uniform array", table.nbytes, "bytes", limit="max_uniform")


def test_all_push_constants(vulkan):
    """Fill all the push constants that the device advertises, and index them at run time.

    Exposes push constants that read as zeros or stale values.

    https://github.com/pytorch/executorch/issues/17299
    """
    length = within(vulkan, vulkan.limits.max_scalars, 4096, "bytes") // 4
    kernel = vulkan.compile(KERNELS / "push_constants.comp", defines={"LENGTH": length})
    out = vulkan.empty((length, 64), np.uint32)
    for words in np.random.default_rng(15).integers(0, 1 << 30, (2, length), np.uint32):
        kernel.run(out, words.tobytes(), groups=length)
        np.testing.assert_array_equal(out.read(), words[:, None] + np.arange(64))
    vulkan.record("push constants", 4 * length, "bytes", limit="max_scalars")


@pytest.mark.parametrize("size", ["1KiB", "all"])
def test_plain_uniforms(gles, size):
    """Fill an array of uniforms outside any block, as large as the device advertises.

    Exposes a program that does not link once a convolution's weights are its uniforms, or reads
    zeros past what fits in its constant registers. 1 KiB is the control.

    https://github.com/tensorflow/tensorflow/issues/30313
    """
    nbytes = within(gles, gles.limits.max_scalars, 16384, "bytes") if size == "all" else 1024
    # A driver may count a shader's literals and built-in values as uniforms too.
    length = min(nbytes // 16, gles.raw["GL_MAX_UNIFORM_LOCATIONS"]) - 8
    kernel = gles.compile(KERNELS / "plain_uniforms.essl", defines={"LENGTH": length})
    out = gles.empty((length, 4), np.float32)
    for weights in np.random.default_rng(21).normal(size=(2, length, 4)).astype(np.float32):
        kernel.run(out, weights, groups=length)
        np.testing.assert_array_equal(out.read(), weights[::-1])
    if size == "all":
        gles.record("plain uniforms", 16 * length, "bytes", limit="max_scalars")


@pytest.mark.parametrize("count", [4, 8])
def test_image_count(gles, count):
    """Copy several textures to as many images in one kernel. Every device has 4, the control.

    Exposes a device with too few image units for a fused kernel (`unsupported`), as it may have
    too few buffers, or one that confuses them.

    https://github.com/ArthurBrussee/brush/issues/120
    """
    if count > gles.raw["GL_MAX_COMPUTE_IMAGE_UNIFORMS"]:
        raise harness.Unsupported(f"the device gives a kernel fewer than {count} images")
    x = np.random.default_rng(22).normal(size=(count, 8, 8, 4)).astype(np.float32)

    defines = {"COUNT": count, "OUTPUTS": " ".join(f"OUTPUT({n})" for n in range(count))}
    kernel = gles.compile(KERNELS / "many_images.essl", defines=defines)
    outputs = [gles.empty_image((8, 8, 4), np.float32) for _ in range(count)]
    kernel.run(*outputs, *map(gles.image, x), grid=(8, 8))

    np.testing.assert_array_equal([image.read() for image in outputs], x)
