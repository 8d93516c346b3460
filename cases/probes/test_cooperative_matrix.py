"""Cooperative matrices: a subgroup multiplies small tiles on the GPU's matrix units."""

from pathlib import Path

import numpy as np
import pytest

import harness

KERNELS = Path(__file__).parent / "kernels"

pytestmark = pytest.mark.library


@pytest.mark.parametrize("inputs", ["float16", "float32", "int8", "uint8"])
def test_each_matrix_shape(vulkan, inputs):
    """Multiply and add in each advertised shape, with a push constant for the result's layout.

    Exposes drivers that advertise a shape and then fail to create its pipeline:
    https://github.com/Tencent/ncnn/pull/6720, https://github.com/Tencent/ncnn/pull/6972
    """
    # GLSL gives a product the type of what is added to it.
    shapes = [each for each in vulkan.matrix_shapes() if each.a == inputs and each.c == each.result]
    if not shapes:
        raise harness.Unsupported(f"the device has no cooperative matrices of {inputs}")
    limits, random = vulkan.limits, np.random.default_rng(8)
    # A driver may choose a size of its own unless it is given one.
    pinned = limits.subgroup_size if limits.subgroup_size in limits.subgroup_sizes else None

    def small(rows, columns, dtype):
        """Whole numbers whose sums are exact even in float16. The signed types get both signs."""
        least = 0 if dtype.startswith("uint") else -3
        return random.integers(least, 4, (rows, columns)).astype(dtype)

    for shape in shapes:
        with vulkan.step(str(shape)):
            m, n, k = shape.m, shape.n, shape.k
            types = {"A": f"{shape.a}_t", "B": f"{shape.b}_t", "C": f"{shape.c}_t"}
            kernel = vulkan.compile(
                KERNELS / "matrix_product",
                defines=types | {"SATURATING": int(shape.saturating)},
                constants={0: limits.subgroup_size, "M": m, "N": n, "K": k},
                subgroup_size=pinned,
                # From SPIR-V 1.6 on, such a workgroup is one full subgroup.
                target="vulkan1.3",
            )
            a, b, c = small(m, k, shape.a), small(k, n, shape.b), small(m, n, shape.c)
            expected = (a.astype(int) @ b.astype(int) + c.astype(int)).astype(shape.result)
            given = [vulkan.buffer(each) for each in (a, b, c)]
            for by_columns, stored in enumerate([expected, expected.T]):
                result = vulkan.empty(stored.shape, stored.dtype)
                kernel.run(*given, result, np.uint32(by_columns), groups=1)
                np.testing.assert_array_equal(result.read(), stored)
