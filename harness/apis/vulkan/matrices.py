"""The shapes of VK_KHR_cooperative_matrix."""

from harness.gpu.context import Context
from harness.gpu.matrices import MatrixShape
from harness.results.cell import Stage

# VkComponentTypeKHR, in order. Later ones, such as bfloat16, have no numpy type.
_TYPES = (
    *("float16", "float32", "float64"),
    *("int8", "int16", "int32", "int64"),
    *("uint8", "uint16", "uint32", "uint64"),
)
_SUBGROUP_SCOPE = 3
_FIELDS = 9


def matrix_shapes(context: Context) -> list[MatrixShape]:
    reply = context.request(Stage.LOAD, "matrix_shapes", {"device": context.driver.index})
    shapes = []
    for start in range(0, len(reply["shapes"]), _FIELDS):
        m, n, k, *types, saturating, scope = reply["shapes"][start : start + _FIELDS]
        if scope == _SUBGROUP_SCOPE and max(types) < len(_TYPES):
            a, b, c, result = (_TYPES[number] for number in types)
            shapes.append(MatrixShape(m, n, k, a, b, c, result, bool(saturating)))
    return shapes
