from pathlib import Path

import numpy as np
import pytest

import harness

pytestmark = pytest.mark.library

KERNELS = Path(__file__).parent / "kernels"

# Best first: a subgroup's rows and columns, and the subgroups down and across a workgroup.
TILINGS = [
    (128, 64, 2, 4),
    (64, 64, 2, 4),
    (64, 64, 2, 2),
    (32, 32, 2, 2),
    (16, 16, 2, 2),
    (32, 32, 1, 1),
    (16, 16, 1, 1),
]
GLSL_TYPES = {"float16": "float16_t", "float32": "float"}


def constants_for(shape, limits, tilings):
    """The first tiling that fits the device, as the kernel's constants. None if none does."""
    depth = max(32, 2 * shape.k)
    # The bytes of sums that an invocation can keep in registers. A GPU with this much shared
    # memory is a desktop's or a server's, and has many.
    registers = 512 if limits.local_memory >= 48 << 10 else 128
    for part_rows, part_columns, down, across in tilings:
        part_rows, part_columns = max(part_rows, shape.m), max(part_columns, shape.n)
        rows, columns = down * part_rows, across * part_columns
        invocations = down * across * limits.subgroup_size
        sums = part_rows * part_columns * np.dtype(shape.result).itemsize
        one_sum = (part_rows, part_columns) == (shape.m, shape.n)
        if (
            (one_sum or sums <= registers * limits.subgroup_size)
            and (rows + columns) * (depth + 8) * 2 <= limits.local_memory
            and invocations <= min(limits.max_workgroup, limits.max_local[0])
            # Every invocation copies whole words of eight halves.
            and min(rows, columns) * depth >= 8 * invocations >= depth
        ):
            constants = {0: invocations, "M": shape.m, "N": shape.n, "K": shape.k}
            constants |= {"SUMS_DOWN": part_rows // shape.m, "SUMS_ACROSS": part_columns // shape.n}
            constants |= {"PARTS_DOWN": down, "PARTS_ACROSS": across}
            return constants | {"SUBGROUP": limits.subgroup_size, "DEPTH": depth}
    return None


@pytest.mark.parametrize("sums", ["float16", "float32"])
def test_cooperative_matmul_throughput(vulkan, measure, sums):
    """Measure an fp16 matmul on the GPU's matrix units, which sets an LLM's prefill, in GFLOPS.

    Sums in fp16 leave registers for larger tiles. The inner dimension is 8192, or 256 on a CPU,
    and the result grows to 8192 x 8192 on a fast GPU.
    """
    limits = vulkan.limits
    # A CPU driver takes many seconds to compile a large tile.
    tilings = TILINGS[-3:] if vulkan.facts.software else TILINGS
    shapes = [
        shape
        for shape in vulkan.matrix_shapes()
        if (shape.a, shape.b, shape.c, shape.result) == ("float16", "float16", sums, sums)
        if shape.k % 8 == shape.n % 8 == 0 and constants_for(shape, limits, tilings)
    ]
    if not shapes:
        raise harness.Unsupported(f"the device has no float16 matrices with {sums} sums that fit")
    shape = max(shapes, key=lambda each: each.m * each.n * each.k)
    constants = constants_for(shape, limits, tilings)
    # A driver may choose a size of its own unless it is given one.
    pinned = limits.subgroup_size if limits.subgroup_size in limits.subgroup_sizes else None
    kernel = vulkan.compile(
        KERNELS / "cooperative_matmul",
        defines={"SUM": GLSL_TYPES[sums], "SUMS_A_WORD": 16 // np.dtype(sums).itemsize},
        constants=constants,
        subgroup_size=pinned,
        target="vulkan1.3",
    )
    rows = constants["PARTS_DOWN"] * constants["SUMS_DOWN"] * shape.m
    columns = constants["PARTS_ACROSS"] * constants["SUMS_ACROSS"] * shape.n
    vulkan.note(f"{shape}, in tiles of {rows} x {columns}")

    # The matrices repeat these rows in a random order, so the host has little to multiply. Sums of
    # such small whole numbers are exact, even in float16.
    k = 256 if vulkan.facts.software else 8192
    random = np.random.default_rng(8)
    a, b = random.integers(-2, 3, (2, 251, k)).astype(np.float16)
    products = (a.astype(np.float32) @ b.astype(np.float32).T).astype(sums)

    def prepare(size):
        across = 1 << (size.bit_length() - 1) // 2
        down = size // across
        of_a, of_b = (random.integers(len(a), size=n) for n in (down * rows, across * columns))
        inputs = [vulkan.buffer(a[of_a]), vulkan.buffer(b[of_b])]
        scalars = np.uint32(len(of_b)), np.uint32(k)
        return inputs, scalars, (across, down), products[np.ix_(of_a, of_b)]

    tile = rows * columns
    rates = {"cooperative matmul throughput": (2 * tile * k, "GFLOPS")}
    measure(vulkan, kernel, prepare, rates, most=8192**2 // tile, held=4 * tile, seconds=0.01)
