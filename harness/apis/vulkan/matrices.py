"""The shapes of VK_KHR_cooperative_matrix."""

from collections.abc import Mapping, Sequence

from harness.gpu.context import Context
from harness.gpu.matrices import MatrixShape
from harness.gpu.spirv.constants import dtype_of, evaluate
from harness.gpu.spirv.module import Module, Op, if_malformed
from harness.results.cell import Stage

# VkComponentTypeKHR, in order. Later ones, such as bfloat16, have no numpy type.
_TYPES = (
    *("float16", "float32", "float64"),
    *("int8", "int16", "int32", "int64"),
    *("uint8", "uint16", "uint32", "uint64"),
)
_SUBGROUP_SCOPE = 3
_FIELDS = 9
_USE_A, _USE_B, _USE_SUM = range(3)


def matrix_shapes(context: Context) -> list[MatrixShape]:
    reply = context.request(Stage.LOAD, "matrix_shapes", {"device": context.driver.index})
    shapes = []
    for start in range(0, len(reply["shapes"]), _FIELDS):
        m, n, k, *types, saturating, scope = reply["shapes"][start : start + _FIELDS]
        if scope == _SUBGROUP_SCOPE and max(types) < len(_TYPES):
            a, b, c, result = (_TYPES[number] for number in types)
            shapes.append(MatrixShape(m, n, k, a, b, c, result, bool(saturating)))
    return shapes


@if_malformed()
def missing_matrix(
    module: Module, constants: Mapping[int, bytes], shapes: Sequence[MatrixShape]
) -> str | None:
    """One of the module's matrices that is in none of these shapes. A driver may crash on it."""
    offered = set()
    for shape in shapes:
        for role, height, width, name in (
            (_USE_A, shape.m, shape.k, shape.a),
            (_USE_B, shape.k, shape.n, shape.b),
            (_USE_SUM, shape.m, shape.n, shape.c),
            (_USE_SUM, shape.m, shape.n, shape.result),
        ):
            # It is the product that says whether integers are signed.
            offered.add((role, height, width, name.removeprefix("u")))
    values = evaluate(module, constants)
    for number, *sizes in module.matrices:
        scope, rows, columns, use = (values[each] for each in sizes)
        kind = module.types[number]
        # A float with an encoding, such as bfloat16, is in no shape that is read here.
        encoded = kind.op == Op.FLOAT and len(kind.operands) > 1
        if scope != _SUBGROUP_SCOPE or encoded or None in (rows, columns):
            continue
        name = dtype_of(kind).name.removeprefix("u")
        if (use, rows, columns, name) not in offered:
            return f"{rows}x{columns} {name}"
    return None
