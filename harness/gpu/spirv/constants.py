"""Specialization constants: packing a case's values, and working out what follows from them."""

import operator
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from harness.gpu.errors import CaseError
from harness.gpu.spirv.module import Declared, Decoration, Module, Op, if_malformed

Value = int | tuple[int | None, ...] | None
"""An integer or a truth value, a vector of them, or None where it cannot be worked out."""


def _quotient(a: int, b: int) -> int:
    """Rounds towards zero, as SPIR-V does and Python's // does not."""
    magnitude = abs(a) // abs(b)
    return magnitude if (a < 0) == (b < 0) else -magnitude


_OPERATIONS: dict[tuple[int, ...], Callable[..., Any]] = {
    (113, 114): operator.pos,  # UConvert, SConvert
    (126,): operator.neg,  # SNegate
    (128,): operator.add,  # IAdd
    (130,): operator.sub,  # ISub
    (132,): operator.mul,  # IMul
    (134, 135): _quotient,  # UDiv, SDiv
    (137, 139): operator.mod,  # UMod, SMod
    (138,): lambda a, b: a - b * _quotient(a, b),  # SRem
    (164, 170): operator.eq,  # LogicalEqual, IEqual
    (165, 171): operator.ne,  # LogicalNotEqual, INotEqual
    (166, 197): operator.or_,  # LogicalOr, BitwiseOr
    (167, 199): operator.and_,  # LogicalAnd, BitwiseAnd
    (168,): operator.not_,  # LogicalNot
    (169,): lambda condition, yes, no: yes if condition else no,  # Select
    (172, 173): operator.gt,  # UGreaterThan, SGreaterThan
    (174, 175): operator.ge,  # UGreaterThanEqual, SGreaterThanEqual
    (176, 177): operator.lt,  # ULessThan, SLessThan
    (178, 179): operator.le,  # ULessThanEqual, SLessThanEqual
    (194, 195): lambda a, b: a >> (b & 63),  # ShiftRightLogical, ShiftRightArithmetic
    (196,): lambda a, b: a << (b & 63),  # ShiftLeftLogical
    (198,): operator.xor,  # BitwiseXor
    (200,): operator.invert,  # Not
}
_BY_OPCODE = {code: function for codes, function in _OPERATIONS.items() for code in codes}
_COMPOSITE_EXTRACT = 81


def dtype_of(kind: Declared) -> np.dtype[Any]:
    """The numpy type of a scalar. A boolean takes 32 bits, and a pointer 64."""
    if kind.op == Op.FLOAT:
        return np.dtype(f"<f{kind.operands[0] // 8}")
    if kind.op == Op.INT:
        bits, signed = kind.operands[:2]
        letter = "i" if signed else "u"
        return np.dtype(f"<{letter}{bits // 8}")
    return np.dtype("<u8" if kind.op == Op.POINTER else "<u4")


def specialization_ids(module: Module) -> dict[int, int]:
    """The `constant_id` of each constant that has one."""
    marks = {result: module.decorations[result] for result in module.constants}
    return {n: mark[Decoration.SPEC_ID] for n, mark in marks.items() if Decoration.SPEC_ID in mark}


@if_malformed()
def pack_constants(module: Module, values: Mapping[Any, object]) -> dict[int, bytes]:
    """Each value in the type that the shader declares, by id. Bytes go as they are."""
    ids = specialization_ids(module)
    by_key: dict[object, int] = {number: result for result, number in ids.items()}
    by_key |= {module.names[result]: result for result in ids if module.names.get(result)}
    packed = {}
    for key, value in values.items():
        if isinstance(key, int) and isinstance(value, bytes) and key not in by_key:
            # Programs set constants that a shader lacks, and Vulkan ignores them.
            packed[key] = value
            continue
        if key not in by_key:
            known = [f"{n} {module.names.get(result, '')}".strip() for result, n in ids.items()]
            has = ", ".join(known) or "none"
            raise CaseError(f"there is no specialization constant {key!r}. The shader has: {has}")
        kind = module.types[module.constants[by_key[key]].type]
        packed[ids[by_key[key]]] = _pack(key, value, kind)
    return packed


def shared_defaults(module: Module) -> dict[int, bytes]:
    """For each id that a named constant shares with another, such as the local size: its default.

    Left unset, each keeps a default of its own, and `local_size_x_id` has 1.
    """
    ids = specialization_ids(module)
    uses = Counter(ids.values())
    defaults = {}
    for result, number in ids.items():
        constant = module.constants[result]
        if uses[number] > 1 and module.names.get(result) and len(constant.operands) == 1:
            defaults[number] = constant.operands[0].to_bytes(4, "little")
    return defaults


def _pack(key: object, value: object, kind: Declared) -> bytes:
    dtype = dtype_of(kind)
    if isinstance(value, bytes):
        if len(value) == dtype.itemsize:
            return value
    elif dtype.kind == "f":
        if isinstance(value, int | float | np.integer | np.floating):
            return np.array(value, dtype).tobytes()
    elif isinstance(value, int | np.integer | np.bool_):
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        if kind.op == Op.BOOL:
            low, high = 0, 1
        if low <= int(value) <= high:
            return np.array(int(value), dtype).tobytes()
    wanted = "bool" if kind.op == Op.BOOL else dtype.name
    raise CaseError(f"the specialization constant {key!r} is {wanted}, and cannot hold {value!r}")


def evaluate(module: Module, packed: Mapping[int, bytes]) -> dict[int, Value]:
    """The value of each constant once these specializations apply."""
    ids = specialization_ids(module)
    values: dict[int, Value] = {}
    for result, constant in module.constants.items():
        given = packed.get(ids.get(result, -1))
        if given is None:
            value = _value(constant, values)
        else:
            value = int.from_bytes(given, "little")
        kind = module.types.get(constant.type)
        if isinstance(value, int) and kind and kind.op == Op.INT:
            span = 1 << min(kind.operands[0], 64)
            value %= span
            if kind.operands[1] and value >= span // 2:
                value -= span
        values[result] = value
    return values


def _value(constant: Declared, values: Mapping[int, Value]) -> Value:
    words = constant.operands
    if constant.op in (Op.CONSTANT, Op.SPEC_CONSTANT):
        return sum(word << 32 * at for at, word in enumerate(words))
    if constant.op in (Op.COMPOSITE, Op.SPEC_COMPOSITE):
        return tuple(part if isinstance(part, int) else None for part in map(values.get, words))
    if constant.op != Op.SPEC_OP:
        return int(constant.op in (Op.TRUE, Op.SPEC_TRUE))
    if words[0] == _COMPOSITE_EXTRACT:
        whole = values.get(words[1])
        if isinstance(whole, tuple) and len(words) == 3:
            return whole[words[2]]
        return None
    operands = [values.get(word) for word in words[1:]]
    if words[0] not in _BY_OPCODE or not all(isinstance(operand, int) for operand in operands):
        return None
    try:
        return int(_BY_OPCODE[words[0]](*operands))
    except ZeroDivisionError:
        return None
