from pathlib import Path

import numpy as np
import pytest

KERNELS = Path(__file__).parent / "kernels"

SHAPES = [
    # Those that the report found to work.
    ((5, 352, 352, 3), (352, 352, 3)),
    ((2, 1, 1, 3), (1, 3)),
    ((2, 1, 1, 3), (2, 3)),
    ((2, 1, 1, 3), (3, 3)),
    ((2, 2, 2, 1), (2, 1)),
    ((2, 2, 1), (2, 1)),
    ((3, 2), (2,)),
    ((3,), (1, 2, 2, 3)),
    ((2,), (1, 2)),
    ((2, 2), (1, 2)),
    # Those that it found to fail.
    ((1, 2, 2, 3), (3,)),
    ((1, 2, 2, 1), (2, 2, 1)),
    ((2, 2, 1), (1, 2, 2, 1)),
    ((2, 1), (1, 2, 1)),
    ((1, 2, 2, 1), (2, 1)),
    ((1, 2, 1), (2, 1)),
    ((1, 2), (2,)),
]


def bhwc(prefix, shape):
    """The four sizes of a tensor, as the constants that the kernel names."""
    sizes = (1, 1, 1, *shape)[-4:]
    return {f"{prefix}_{axis}": size for axis, size in zip("BHWC", sizes, strict=True)}


@pytest.mark.parametrize(("left", "right"), SHAPES, ids=lambda shape: "x".join(map(str, shape)))
@pytest.mark.also("gles")
def test_broadcast_mul(gpu, left, right):
    """Multiply tensors of different shapes, with the shapes compiled into the kernel.

    Exposes a compiler that fails, or indexes wrongly, once sizes of 1 fold away. The shapes are
    those of a TFLite report of a build failure for MUL with broadcasting.
    """
    random = np.random.default_rng(2)
    a, b = (random.uniform(1, 2, shape).astype(np.float32) for shape in (left, right))
    expected = a * b

    kernel = gpu.compile(KERNELS / "broadcast_mul", constants=bhwc("A", left) | bhwc("B", right))
    out = gpu.empty(expected.shape, np.float32)
    kernel.run(gpu.buffer(a), gpu.buffer(b), out, groups=-(-expected.size // 64))

    # One multiplication, which a device may round towards zero.
    np.testing.assert_allclose(out.read(), expected, rtol=2**-22)
