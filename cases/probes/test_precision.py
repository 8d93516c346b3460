"""Float range and precision. Tolerances are the looser of what OpenCL and Vulkan allow."""

from pathlib import Path

import numpy as np
import pytest

KERNELS = Path(__file__).parent / "kernels"
TYPES = {"fp32": np.float32, "fp16": np.float16}
EPSILON = {"fp32": 2.0**-23, "fp16": 2.0**-10}

# Vulkan derives tanh from two exponentials, which may each be 3 + 2|x| units off (1 + 2|x| in
# fp16). Up to this bound, past which tanh rounds to 1, that comes to under 64 units, or 32 in fp16.
SATURATED = {"fp32": 10.0, "fp16": 5.0}
TANH_ERROR = {"fp32": 64 * EPSILON["fp32"], "fp16": 32 * EPSILON["fp16"]}
precisions = pytest.mark.parametrize("precision", TYPES)


def evaluate(gpu, precision, expression, x):
    """Gives the 256 inputs as that precision holds them, and the results."""
    if precision == "fp16":
        gpu.require("fp16")
    x = np.resize(x, (64, 4)).astype(TYPES[precision])
    defines = {"HALF": int(precision == "fp16"), "EXPRESSION": expression}
    kernel = gpu.compile(KERNELS / "elementwise", defines=defines)
    out = gpu.empty((64, 4), np.float32)
    kernel.run(gpu.buffer(x.astype(np.float32)), out, grid=64)
    return x.astype(float), out.read()


def tanh_of(argument, precision, form):
    bound = SATURATED[precision]
    clamped = f"clamp({argument}, R(-{bound}), R({bound}))"
    return f"tanh({clamped if form == 'clamped' else argument})"


@pytest.mark.library
@precisions
@pytest.mark.parametrize("form", ["plain", "clamped"])
@pytest.mark.also("gles")
def test_tanh_of_large_values(gpu, form, precision):
    """tanh from -93 to 93. The control clamps its argument, as frameworks have learned to.

    Exposes a tanh that divides two overflowed exponentials and gives NaN. OpenCL forbids that;
    Vulkan's precision rules let it pass, but a model does not survive it.

    https://github.com/pytorch/executorch/issues/22323
    """
    inputs = [*np.linspace(-93, 93, 128), *np.linspace(-4, 4, 128)]
    x, y = evaluate(gpu, precision, tanh_of("x", precision, form), inputs)
    np.testing.assert_allclose(y, np.tanh(x), rtol=0, atol=TANH_ERROR[precision])


@pytest.mark.parametrize("precision", ["fp32", pytest.param("fp16", marks=pytest.mark.library)])
@pytest.mark.parametrize("form", ["plain", pytest.param("clamped", marks=pytest.mark.library)])
@pytest.mark.also("gles")
def test_gelu(gpu, form, precision):
    """GELU by its tanh formula out to 13.24, where tanh is given 93. The control clamps that.

    Exposes the NaN that turned a whole model's output to NaN while its runner reported success.

    https://github.com/pytorch/executorch/issues/22323
    """
    tanh = tanh_of("R(0.7978845608) * (x + R(0.044715) * x * x * x)", precision, form)
    x, y = evaluate(
        gpu, precision, f"R(0.5) * x * (R(1.0) + {tanh})", np.linspace(-13.24, 13.24, 256)
    )

    expected = 0.5 * x * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x**3)))
    # Half of tanh's error, and as much again for the rounding of the nine other operations.
    np.testing.assert_allclose(y / x, expected / x, rtol=0, atol=TANH_ERROR[precision])


@pytest.mark.library
@pytest.mark.also("gles")
def test_adding_a_small_constant(gpu):
    """x + 1e-5 in fp32, as in the denominator of a norm.

    Exposes a compiler that keeps the constant, or does the addition, in half precision.

    https://github.com/tensorflow/tensorflow/issues/67216
    """
    x, y = evaluate(gpu, "fp32", "x + R(0.00001)", [0, *np.geomspace(1e-7, 1, 255)])
    # One addition, which may round towards zero, and the rounding of the constant.
    np.testing.assert_allclose(y, x + 1e-5, rtol=2 * EPSILON["fp32"])


@pytest.mark.library
@precisions
@pytest.mark.parametrize("function", ["clamp", "min_max"])
@pytest.mark.also("gles")
def test_nan_stays_in_its_lane(gpu, function, precision):
    """Clamp vectors that have a NaN in one lane. That lane's result is undefined, and unchecked.

    Exposes a NaN that changes the other lanes, which Dawn works around.

    https://github.com/google/dawn/blob/0117c2ccd18b23a20f5d31835cfaa070f749e528/src/dawn/native/vulkan/PhysicalDeviceVk.cpp
    """
    inputs = np.random.default_rng(17).integers(-9, 10, (64, 4)).astype(float)
    inputs[np.arange(64), np.arange(1, 65) % 4] = np.nan
    # OpenCL defines min and max only for finite values.
    least, most = ("fmin", "fmax") if gpu.api == "opencl" else ("min", "max")
    expressions = {"clamp": "clamp(x, R(0.0), R(6.0))"}
    expressions["min_max"] = f"{least}({most}(x, R(0.0)), R(6.0))"
    x, y = evaluate(gpu, precision, expressions[function], inputs)
    np.testing.assert_array_equal(y[~np.isnan(x)], x[~np.isnan(x)].clip(0, 6))


@pytest.mark.library
@pytest.mark.parametrize("total", TYPES)
def test_long_sum_of_halves(gpu, total):
    """Sum 2,000 fp16 values, in fp16 while that is exact and in fp32 far beyond fp16's range.

    Exposes fp16 sums that are wrong, and an fp32 total that the compiler narrowed to fp16.

    https://github.com/tensorflow/tensorflow/issues/52794
    https://github.com/ggml-org/llama.cpp/issues/26921
    """
    gpu.require("fp16")
    # Every partial sum is a whole number that the total's type holds, so any order is exact.
    x = np.random.default_rng(18).integers(0, 2 if total == "fp16" else 2048, (2000, 64))
    half = "half" if gpu.api == "opencl" else "float16_t"
    kernel = gpu.compile(
        KERNELS / "long_sum", defines={"TOTAL": half if total == "fp16" else "float"}
    )
    out = gpu.empty(64, np.float32)
    kernel.run(gpu.buffer(x.astype(np.float32)), out, np.uint32(len(x)), grid=64)
    np.testing.assert_array_equal(out.read(), x.sum(axis=0))


@pytest.mark.library
@pytest.mark.parametrize("packed", ["unorm", "snorm", "half"])
@pytest.mark.also("gles")
def test_packing(gpu, packed):
    """Unpack and repack every byte as a normalised value, and every normal half as a float.

    Exposes pack and unpack functions that are wrong, which Dawn works around.

    https://github.com/google/dawn/blob/0117c2ccd18b23a20f5d31835cfaa070f749e528/src/dawn/native/vulkan/PhysicalDeviceVk.cpp
    """
    if packed == "half":
        bits = np.arange(0x400, 0x7C00, dtype=np.uint16)
        x = np.concatenate([bits, bits | 0x8000]).view(np.float16).reshape(-1, 2)
        expected = np.tile(x, 2).astype(float)
    elif packed == "unorm":
        x = np.arange(256, dtype=np.uint8).reshape(64, 4)
        expected = x / 255
    else:
        x = np.arange(-128, 128).clip(-127).astype(np.int8).reshape(64, 4)
        expected = x / 127

    kernel = gpu.compile(KERNELS / "packing", defines={packed.upper(): 1})
    unpacked, repacked = gpu.empty(expected.shape, np.float32), gpu.empty(x.shape, x.dtype)
    kernel.run(gpu.buffer(x), unpacked, repacked, grid=len(x))

    # A division, which may be 3 units off. OpenGL ES may unpack in half precision.
    error = 3 * EPSILON["fp16"] if gpu.api == "gles" and packed != "half" else 4 * EPSILON["fp32"]
    np.testing.assert_allclose(unpacked.read(), expected, rtol=error)
    np.testing.assert_array_equal(repacked.read(), x[:, ::-1])
