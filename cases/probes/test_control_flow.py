"""Small, ordinary constructs that have crashed a compiler."""

from pathlib import Path

import numpy as np
import pytest

KERNELS = Path(__file__).parent / "kernels"


def check_statements(gpu, statements, x, expected):
    kernel = gpu.compile(KERNELS / "statements", defines={"STATEMENTS": statements})
    out = gpu.empty(64, np.int32)
    kernel.run(gpu.buffer(np.array(x, np.int32)), out, grid=64)
    np.testing.assert_array_equal(out.read(), expected)


@pytest.mark.parametrize("index", ["constant", pytest.param("literal", marks=pytest.mark.library)])
def test_uniform_vector_index(vulkan, index):
    """Index an ivec4 of a uniform buffer by a specialization constant. The control has a literal.

    Exposes a SIGSEGV in vkCreateComputePipelines.

    https://github.com/pytorch/executorch/pull/18512
    """
    defines = {"INDEX": "AXIS" if index == "constant" else 2}
    kernel = vulkan.compile(KERNELS / "uniform_index.comp", defines=defines, constants={"AXIS": 2})
    out = vulkan.empty(64, np.int32)
    kernel.run(vulkan.buffer(np.array([3, 5, 7, 11], np.int32)), out, grid=64)
    np.testing.assert_array_equal(out.read(), np.arange(64) % 7)


@pytest.mark.library
@pytest.mark.parametrize("length", [18, 19, 128])
@pytest.mark.also("gles")
def test_partly_written_private_array(gpu, length):
    """Write part of a private array of vectors, and index it at run time. 18 is the control.

    Exposes a compiler that crashes where such an array no longer fits in registers.

    https://github.com/Vita3K/Vita3K/pull/4141
    """
    x = np.arange(256, dtype=np.float32).reshape(64, 4)
    kernel = gpu.compile(KERNELS / "private_array", defines={"LENGTH": length})
    out = gpu.empty((64, 4), np.float32)
    kernel.run(gpu.buffer(x), out, np.uint32(11), grid=64)
    i = np.arange(64)
    np.testing.assert_array_equal(out.read(), x[(i + i % 11) % 64])


@pytest.mark.library
@pytest.mark.parametrize("form", ["switch", "if"])
@pytest.mark.also("gles")
def test_wide_switch(gpu, form):
    """A switch whose labels span the whole range of int. The control is a chain of ifs.

    Exposes a compiler that sizes a jump table by the labels' range, which Dawn works around.

    https://github.com/google/dawn/blob/0117c2ccd18b23a20f5d31835cfaa070f749e528/src/dawn/native/vulkan/PhysicalDeviceVk.cpp
    """
    labels = [-(2**31) + 1, -70000, -1, 0, 1, 2, 65536, 2**31 - 1]
    if form == "switch":
        arms = " ".join(f"case {label}: y = {n}; break;" for n, label in enumerate(labels))
        statements = f"switch (x) {{ {arms} }}"
    else:
        statements = " else ".join(f"if (x == {label}) y = {n};" for n, label in enumerate(labels))
    x = [*labels, *range(3, 59)]
    check_statements(gpu, statements, x, [*range(8), *[-1] * 56])


@pytest.mark.library
@pytest.mark.also("gles")
def test_integer_min(gpu):
    """Bound a loop by signed minimums and maximums, as the edge of a tile does.

    Exposes an assertion in a compiler's back end on an integer min.

    https://github.com/qualcomm/GenieX/issues/1250
    """
    loop = "for (int i = max(x, -5); i < min(x + 8, 20); i++) y += min(i, 3);"
    x = range(-32, 32)
    expected = [sum(min(i, 3) for i in range(max(n, -5), min(n + 8, 20))) - 1 for n in x]
    check_statements(gpu, loop, x, expected)


@pytest.mark.library
@pytest.mark.parametrize("count", [16, 1024])
@pytest.mark.also("gles")
def test_many_literals(gpu, count):
    """Straight code in which every line has a literal of its own. 16 is the control.

    Exposes a compiler that fails once literals overflow its file of constants.

    https://github.com/godotengine/godot/pull/119639
    """
    literals = np.random.default_rng(9).integers(1 << 20, 1 << 28, count).tolist()
    x = np.arange(64) * 1_000_003
    expected = np.full(64, -1)
    for literal in literals:
        expected = (expected >> 1) + (x ^ literal)
    statements = " ".join(f"y = (y >> 1) + (x ^ {literal});" for literal in literals)
    check_statements(gpu, statements, x, expected)


@pytest.mark.library
@pytest.mark.parametrize("form", ["function", "inline"])
@pytest.mark.also("gles")
def test_image_passed_to_a_function(gpu, form):
    """Read two images through one function. The control reads them in place.

    Exposes a compiler that aborts on an image as a parameter, or confuses the two.

    https://github.com/bevyengine/bevy/issues/23754
    """
    gpu.require("images")
    a, b = np.random.default_rng(10).integers(-99, 100, (2, 8, 8, 4)).astype(np.float32)
    kernel = gpu.compile(KERNELS / "image_argument", defines={"FUNCTION": int(form == "function")})
    out = gpu.empty((8, 8, 4), np.float32)
    kernel.run(gpu.image(a), gpu.image(b), out, grid=(8, 8))
    np.testing.assert_array_equal(out.read(), a - b.transpose(1, 0, 2))
