"""Images: advertised against measured, half precision, layers and images over buffers."""

from pathlib import Path

import numpy as np
import pytest

KERNELS = Path(__file__).parent / "kernels"

# An image's type and the arguments that read texel (x, y, z): in OpenCL C, then in GLSL.
KINDS = {
    "buffer": (("image1d_buffer_t", "x"), ("samplerBuffer", "int(x)")),
    "2d": (("image2d_t", "NEAREST, (int2)(x, y)"), ("sampler2D", "ivec2(x, y), 0")),
    "3d": (("image3d_t", "NEAREST, (int4)(x, y, z, 0)"), ("sampler3D", "ivec3(x, y, z), 0")),
    "array": (
        ("image2d_array_t", "NEAREST, (int4)(x, y, z, 0)"),
        ("sampler2DArray", "ivec3(x, y, z), 0"),
    ),
}
MOST_LAYERS = {
    "opencl": "CL_DEVICE_IMAGE_MAX_ARRAY_SIZE",
    "vulkan": "maxImageArrayLayers",
    "gles": "GL_MAX_ARRAY_TEXTURE_LAYERS",
}


def texels(*extent):
    """No two values are alike."""
    return np.arange(1, 4 * np.prod(extent) + 1, dtype=np.float32).reshape(*extent, 4)


def reader(gpu, kind):
    """A function that checks every texel of an image, as a kernel reads it."""
    gpu.require("images3d" if kind == "3d" else "images")
    image_type, place = KINDS[kind][gpu.api != "opencl"]
    kernel = gpu.compile(KERNELS / "copy_texels", defines={"IMAGE": image_type, "PLACE": place})

    def check(image, expected):
        out = gpu.empty(expected.shape, np.float32)
        kernel.run(image, out, grid=expected.shape[-2::-1])
        np.testing.assert_array_equal(out.read(), expected)

    return check


def longest_extents(gpu, kind):
    """Each axis at its limit in turn, with the others at 2. A launch has 65,535 groups an axis."""
    limits = gpu.limits.max_image_2d if kind == "2d" else gpu.limits.max_image_3d
    for axis, (name, limit) in enumerate(zip(("width", "height", "depth"), limits, strict=False)):
        if limit > 65535:
            gpu.note(f"the {name} is capped at 65535; the device advertises {limit}")
        size = min(limit, 65535)
        yield name, size, [size if other == axis else 2 for other in range(len(limits))][::-1]


@pytest.mark.parametrize("kind", ["2d", pytest.param("3d", marks=pytest.mark.library)])
@pytest.mark.also("gles")
def test_reading_the_longest_images(gpu, kind):
    """Read every texel of images that are as wide, as tall and as deep as the device advertises.

    Exposes a limit that cannot be allocated, and far texels that read as zeros.

    https://github.com/PaddlePaddle/Paddle-Lite/issues/7770
    https://github.com/google-ai-edge/mediapipe/issues/5131
    """
    check = reader(gpu, kind)
    for name, size, extent in longest_extents(gpu, kind):
        with gpu.step(f"{name} {size}"):
            check(gpu.image(texels(*extent)), texels(*extent))
        gpu.record(f"image {name}", size, "texels", limit=f"max_image_{kind}")


@pytest.mark.library
@pytest.mark.parametrize("kind", ["2d", "3d"])
@pytest.mark.also("gles")
def test_writing_the_longest_images(gpu, kind):
    """Write every texel of the same images from a kernel.

    Exposes far texels that are never written, and 3D writes that are advertised but do not build.

    https://github.com/pytorch/executorch/issues/17299
    https://github.com/tensorflow/tensorflow/issues/60936
    """
    gpu.require("images", "image3d_writes" if kind == "3d" else "images")
    kernel = gpu.compile(KERNELS / "fill_texels", defines={"VOLUME": int(kind == "3d")})
    for name, size, extent in longest_extents(gpu, kind):
        with gpu.step(f"{name} {size}"):
            image = gpu.empty_image((*extent, 4), np.float32)
            kernel.run(image, grid=extent[::-1])
            expected = np.zeros(image.shape)
            expected[..., : len(extent)] = np.stack(np.indices(extent)[::-1], axis=-1)
            np.testing.assert_array_equal(image.read(), expected)


@pytest.mark.library
@pytest.mark.parametrize("layers", [1, 2, "all"])
@pytest.mark.also("gles")
def test_image_array(gpu, layers):
    """Read an array of one layer, and of as many as the device advertises. 2 is the control.

    Exposes an array of one layer that reads as zeros, which TFLite works around.

    https://github.com/google-ai-edge/LiteRT/blob/f67457790c9c2ab67347d6fe53270e8d3df20868/tflite/delegates/gpu/cl/environment.cc
    """
    check = reader(gpu, "array")
    if layers == "all":
        layers = min(gpu.raw[MOST_LAYERS[gpu.api]], 65535)
    check(gpu.image(texels(layers, 2, 4), layered=True), texels(layers, 2, 4))
    gpu.record("layers", layers)


def check_image_over_a_buffer(gpu, kind, extent, start, alignment):
    check, x = reader(gpu, kind), texels(*extent)
    skipped = 0 if start == "whole" else max(alignment, gpu.limits.buffer_alignment, 256)
    buffer = gpu.buffer(np.concatenate([np.full(skipped // 4, -1, np.float32), x.ravel()]))
    check(gpu.image_over(buffer.view(skipped), x.shape), x)


@pytest.mark.library
@pytest.mark.parametrize("start", ["whole", "part"])
def test_texel_buffer(gpu, start):
    """Read a buffer, or a part of one, as a row of texels. The whole buffer is the control.

    Exposes an image that ignores the part's offset or reads as zeros, which ncnn works around.

    https://github.com/Tencent/ncnn/blob/a4d2ea1d4422c9e849f166fd7a4aefb52f942f6a/src/gpu.cpp
    """
    check_image_over_a_buffer(gpu, "buffer", (1024,), start, 0)


@pytest.mark.library
@pytest.mark.parametrize("start", ["whole", "part"])
def test_2d_image_over_a_buffer(opencl, start):
    """Read a buffer, or a sub-buffer, as a 2D image. The whole buffer is the control.

    Exposes an image over a sub-buffer that ignores its offset, which TFLite works around.

    https://github.com/google-ai-edge/LiteRT/blob/f67457790c9c2ab67347d6fe53270e8d3df20868/tflite/delegates/gpu/cl/environment.cc
    """
    opencl.require("image_from_buffer")
    # Both alignments count texels.
    width = max(opencl.raw.get("CL_DEVICE_IMAGE_PITCH_ALIGNMENT", 0), 256)
    alignment = 16 * opencl.raw.get("CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT", 0)
    check_image_over_a_buffer(opencl, "2d", (4, width), start, alignment)


@pytest.mark.parametrize("arithmetic", ["fp16", pytest.param("fp32", marks=pytest.mark.library)])
@pytest.mark.also("gles")
def test_half4_image_broadcast(gpu, arithmetic):
    """Multiply half4 images with a broadcast batch and a zero border, as TFLite's kernels do.

    Exposes read_imageh or fp16 arithmetic that does not build or is wrong. The control computes
    in fp32 on the same images.

    https://github.com/tensorflow/tensorflow/issues/66712
    """
    gpu.require("images", "fp16" if arithmetic == "fp16" else "images")
    random = np.random.default_rng(16)
    # Whole numbers whose products stay below 2048, so that they are exact in fp16.
    a, b = (random.integers(-45, 46, shape).astype(np.float16) for shape in ((8, 24, 4), (7, 8, 4)))

    kernel = gpu.compile(KERNELS / "half_mul", defines={"HALF": int(arithmetic == "fp16")})
    out = gpu.empty_image(a.shape, np.float16)
    # The OpenCL kernel declares its own sampler, and OpenGL ES has only normalized ones.
    normalized = gpu.api == "gles"
    border = [] if gpu.api == "opencl" else [gpu.sampler(address="border", normalized=normalized)]
    kernel.run(gpu.image(a), gpu.image(b), *border, out, np.int32(3), grid=(24, 8))

    padded = np.pad(b, ((0, 1), (0, 0), (0, 0)))
    np.testing.assert_array_equal(out.read(), a * padded.repeat(3, axis=1))
