"""Whether what a module computes can depend on the size of the device's subgroups."""

import struct

from harness.gpu.spirv.module import Decoration, Module, Op, Words, instructions, text_of

MATRICES = {5357, 6022}
"""The capabilities for cooperative matrices."""

_OPERATIONS = {
    *range(333, 367),  # The core's.
    *(4421, 4422, *range(4428, 4433), 5110, 5111),  # Khronos's extensions.
    *(*range(261, 272), *range(5000, 5008), 5296, *range(5571, 5579)),  # Vendors'.
}
# The sizes, numbers and ids, and the masks.
_BUILT_INS = {36, 37, 38, 40, 41, *range(4416, 4421)}
_PARAMETER, _FUNCTION_END, _CALL, _LOAD, _BARRIER = 55, 56, 57, 61, 224
_SUBGROUP_SCOPE = 3
# The words of an instruction that can be values, where it also has literals that could pass for
# one. These are OpExtInst, OpStore, and those that shuffle, extract and insert.
_VALUES = {12: slice(4, None), 62: slice(2), 79: slice(4), 81: slice(3), 82: slice(4)}
_RECONVERGENCE, _RECONVERGENCE_MODE = "SPV_KHR_maximal_reconvergence", 6023


def depends_on_subgroups(module: Module) -> bool:
    """WebGPU's compiler hands a function the subgroup's size whether or not that uses it."""
    if module.capabilities & MATRICES or any(op in _OPERATIONS for op, _ in module.code):
        return True
    # A scope that is no plain constant may be anything.
    scopes = (module.constants.get(words[0]) for op, words in module.code if op == _BARRIER)
    if any(
        not scope or scope.op != Op.CONSTANT or scope.operands == (_SUBGROUP_SCOPE,)
        for scope in scopes
    ):
        return True
    known = {
        variable
        for variable in module.variables
        if module.decorations[variable].get(Decoration.BUILT_IN) in _BUILT_INS
    }
    parameters = _parameters(module)
    count = 0
    while count < len(known):
        count = len(known)
        for op, words in module.code:
            if op == _LOAD and words[2] in known:
                known.add(words[1])
            elif op == _CALL:
                pairs = zip(words[3:], parameters[words[2]], strict=True)
                known |= {parameter for argument, parameter in pairs if argument in known}
    passing = (_PARAMETER, _CALL, _LOAD)
    return any(
        op not in passing and not known.isdisjoint(words[_VALUES.get(op, slice(None))])
        for op, words in module.code
    )


def without_reconvergence(spirv: bytes) -> bytes:
    """WebGPU asks for it wherever the device has it, but only subgroups can tell."""
    kept, start = [], 0
    for at, op, words in instructions(struct.unpack(f"<{len(spirv) // 4}I", spirv)):
        is_extension = op == Op.EXTENSION and text_of(words) == _RECONVERGENCE
        is_mode = op == Op.EXECUTION_MODE and words[1:] == (_RECONVERGENCE_MODE,)
        if is_extension or is_mode:
            kept.append(spirv[start : 4 * at])
            start = 4 * (at + 1 + len(words))
    return b"".join(kept) + spirv[start:]


def _parameters(module: Module) -> dict[int, Words]:
    lists: list[Words] = [()]
    for op, words in module.code:
        if op == _PARAMETER:
            lists[-1] += (words[1],)
        elif op == _FUNCTION_END:
            lists.append(())
    return dict(zip(module.functions, lists, strict=False))
