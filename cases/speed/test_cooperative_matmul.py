from pathlib import Path

import numpy as np
import pytest

import harness

pytestmark = pytest.mark.library

KERNELS = Path(__file__).parent / "kernels"

# Best first: a subgroup's rows and columns, the subgroups down and across a workgroup, the stretch
# of k in shared memory, and how many stretches it holds. The first suits a server's GPU.
TILINGS = [
    (64, 64, 2, 2, 32, 2),
    (32, 32, 2, 2, 32, 1),
    (16, 16, 2, 2, 32, 1),
    (32, 32, 1, 1, 32, 1),
    (16, 16, 1, 1, 32, 1),
]
MOST_SUMS = 128
"""For each invocation. More would not stay in registers."""


def constants_for(shape, limits, tilings):
    """The first tiling that fits the device, as the kernel's constants. None if none does."""
    for part_rows, part_columns, down, across, depth, stages in tilings:
        part_rows, part_columns = max(part_rows, shape.m), max(part_columns, shape.n)
        rows, columns, depth = down * part_rows, across * part_columns, max(depth, shape.k)
        invocations = down * across * limits.subgroup_size
        if (
            part_rows * part_columns <= MOST_SUMS * limits.subgroup_size
            and stages * (rows + columns) * (depth + 8) * 2 <= limits.local_memory
            and invocations <= min(limits.max_workgroup, limits.max_local[0])
            # Every invocation copies whole words of eight halves.
            and min(rows, columns) * depth >= 8 * invocations >= depth
        ):
            constants = {0: invocations, "M": shape.m, "N": shape.n, "K": shape.k}
            constants |= {"SUMS_DOWN": part_rows // shape.m, "SUMS_ACROSS": part_columns // shape.n}
            constants |= {"PARTS_DOWN": down, "PARTS_ACROSS": across, "DEPTH": depth}
            return constants | {"SUBGROUP": limits.subgroup_size, "STAGES": stages}
    return None


def test_cooperative_matmul_throughput(vulkan, measure):
    """Measure an fp16 matmul on the GPU's matrix units, which sets an LLM's prefill, in GFLOPS.

    Sums are fp32 where the device offers that. The inner dimension is 4096, or 256 on a CPU, and
    the result grows to 4096 x 4096 on a fast GPU.
    """
    limits = vulkan.limits
    # A CPU driver takes many seconds to compile a large tile.
    tilings = TILINGS[-3:] if vulkan.facts.software else TILINGS
    shapes = [
        shape
        for shape in vulkan.matrix_shapes()
        if shape.a == shape.b == "float16" and shape.c == shape.result and shape.k % 8 == 0
        if constants_for(shape, limits, tilings)
    ]
    if not shapes:
        raise harness.Unsupported("the device has no cooperative matrices of float16 that fit")
    shape = max(shapes, key=lambda each: (each.result == "float32", each.m * each.n * each.k))
    constants = constants_for(shape, limits, tilings)
    # A driver may choose a size of its own unless it is given one.
    pinned = limits.subgroup_size if limits.subgroup_size in limits.subgroup_sizes else None
    kernel = vulkan.compile(
        KERNELS / "cooperative_matmul",
        defines={"SUM": {"float16": "float16_t", "float32": "float"}[shape.result]},
        constants=constants,
        subgroup_size=pinned,
        target="vulkan1.3",
    )
    rows = constants["PARTS_DOWN"] * constants["SUMS_DOWN"] * shape.m
    columns = constants["PARTS_ACROSS"] * constants["SUMS_ACROSS"] * shape.n
    vulkan.note(f"{shape}, in tiles of {rows} x {columns}")

    # The matrices repeat these rows in a random order, so the host has little to multiply. Sums of
    # such small whole numbers are exact, even in float16.
    k = 256 if vulkan.facts.software else 4096
    random = np.random.default_rng(8)
    a, b = random.integers(-2, 3, (2, 251, k)).astype(np.float16)
    products = (a.astype(np.float32) @ b.astype(np.float32).T).astype(shape.result)

    def prepare(size):
        across = 1 << (size.bit_length() - 1) // 2
        down = size // across
        of_a, of_b = (random.integers(len(a), size=n) for n in (down * rows, across * columns))
        inputs = [vulkan.buffer(a[of_a]), vulkan.buffer(b[of_b])]
        scalars = np.uint32(len(of_b)), np.uint32(k)
        return inputs, scalars, (across, down), products[np.ix_(of_a, of_b)]

    tile = rows * columns
    rates = {"cooperative matmul throughput": (2 * tile * k, "GFLOPS")}
    measure(vulkan, kernel, prepare, rates, most=4096**2 // tile, held=8 * tile, seconds=0.01)
