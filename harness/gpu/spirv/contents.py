"""What a module keeps in its buffers, which of that it writes, and how exactly it computes."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from harness.gpu.spirv.module import Declared, Decoration, Module, Op, if_malformed
from harness.gpu.spirv.reflect import Binding, Pushed, Reflection
from harness.gpu.spirv.subgroups import MATRICES, depends_on_subgroups

_UNIFORM, _PUSH_CONSTANT, _STORAGE_BUFFER, _BY_ADDRESS = 2, 9, 12, 5349
_ADDRESSES = 5347
_RELAXED_PRECISION = 0
_MAX_LEAVES = 1024

_EXT_INST, _LOAD, _STORE, _QUANTIZE = 12, 61, 62, 116
_BITCAST = 124
_PACKING = range(54, 59)
_PACK_HALVES = 58
# Access chains and OpCopyObject. Their third word is the pointer that they start from.
_DERIVING = {65, 66, 67, 70, 83}
# Loads, also atomic ones and those of cooperative matrices, and OpArrayLength.
_READING = {_LOAD, 68, 227, 4457, 5359, 5367}
# OpLine, and instructions on values alone. Their literals could pass for pointers.
_WITHOUT_POINTERS = {8, 79, 81, 82}
# With the index of each one's pointer.
_ATOMICS = {228: 0} | dict.fromkeys([*range(229, 243), 5614, 5615, 6035], 2)
_STORING = {_STORE: 0, 63: 0, 4458: 0, 5360: 0, 5368: 0} | _ATOMICS
# These give a value that was there before, unrounded.
_MOVING = {1, 55, 57, _LOAD, 77, 79, 80, 81, 82, 83, 124, 169, 245, 400}


@dataclass(frozen=True)
class Member:
    """One member of a block, under one declaration of its binding."""

    name: str
    offset: int
    size: int
    """0 for an array that runs to the end of the buffer."""
    dtype: np.dtype[Any]
    """Of what repeats in it."""
    stored: bool
    """Whether the code may write through this declaration."""


@dataclass(frozen=True)
class Contents:
    bindings: Mapping[tuple[int, int], Binding]
    members: Mapping[tuple[int, int], Sequence[Member]]
    """By set and binding."""
    pushed: Sequence[Member]
    addresses: bool
    """Whether it can reach memory by a device address."""
    stored_by_address: Sequence[np.dtype[Any]]
    loads_addresses: bool
    """Whether it takes further addresses from such memory."""
    float_bits: int
    """The narrowest float that it computes in, or 0."""
    atomics: bool
    subgroups: bool
    packs: bool
    """Whether it puts the bits of floats into integers."""


@if_malformed()
def contents_of(module: Module, entry: str, constants: Mapping[int, bytes]) -> Contents:
    reflection = Reflection(module, entry, constants)
    used, stored = module.used_by(reflection.function), _stored_variables(module)
    members: defaultdict[tuple[int, int], list[Member]] = defaultdict(list)
    pushed: list[Member] = []
    for result, variable in module.variables.items():
        storage, pointee = variable.operands[0], module.types[variable.type].operands[1]
        if result not in used:
            continue
        if storage == _PUSH_CONSTANT:
            pushed += _members(reflection, pointee, False)
        elif storage in (_UNIFORM, _STORAGE_BUFFER):
            marks = module.decorations[result]
            place = marks.get(Decoration.SET, 0), marks[Decoration.BINDING]
            writes = result in stored and reflection.writable(result, pointee)
            members[place] += _members(reflection, pointee, writes)
    written, loads_addresses = _by_address(reflection)
    return Contents(
        bindings={(each.set, each.binding): each for each in reflection.interface().bindings},
        members=dict(members),
        pushed=pushed,
        addresses=_ADDRESSES in module.capabilities and _has_address_type(module),
        stored_by_address=written,
        loads_addresses=loads_addresses,
        float_bits=_float_bits(module),
        atomics=any(op in _ATOMICS for op, _ in module.code),
        subgroups=depends_on_subgroups(module),
        packs=_packs(module),
    )


def _stored_variables(module: Module) -> set[int]:
    """Those that are used in any way but a plain read, so that an unknown store counts too."""
    roots = {variable: variable for variable in module.variables}
    stored = set()
    for op, words in module.code:
        if op in _DERIVING:
            if words[2] in roots:
                roots[words[1]] = roots[words[2]]
        elif op not in _READING and op not in _WITHOUT_POINTERS:
            operands = words[:2] if op == _STORE else words
            stored |= {roots[word] for word in operands if word in roots}
    return stored


def _members(reflection: Reflection, block: int, stored: bool) -> Iterator[Member]:
    module = reflection.module
    if module.types[block].op != Op.STRUCT:
        # An array of descriptors.
        block = module.types[block].operands[0]
    for index, part in enumerate(module.types[block].operands):
        marks = module.decorations[block, index]
        name = module.names.get((block, index), "")
        dtype = _repeating(reflection, part, marks)
        yield Member(name, marks[Decoration.OFFSET], reflection.size(part, marks), dtype, stored)


def _repeating(reflection: Reflection, type_id: int, marks: Mapping[int, int]) -> np.dtype[Any]:
    """A number where all in the type are alike, or else the structure of one element."""
    module, stride = reflection.module, 0
    while module.types[type_id].op in (Op.ARRAY, Op.RUNTIME_ARRAY):
        stride = module.decorations[type_id][Decoration.ARRAY_STRIDE]
        type_id = module.types[type_id].operands[0]
    leaves: list[Pushed] = list(islice(reflection.leaves(type_id, 0, "", marks), _MAX_LEAVES))
    if len({leaf.dtype for leaf in leaves}) == 1:
        return leaves[0].dtype
    return np.dtype(
        {
            "names": _distinct([leaf.name for leaf in leaves]),
            "formats": [leaf.dtype for leaf in leaves],
            "offsets": [leaf.offset for leaf in leaves],
            "itemsize": stride or reflection.size(type_id, marks),
        }
    )


def _distinct(names: list[str]) -> list[str]:
    if len(set(names)) == len(names) and all(names):
        return names
    return [str(index) for index in range(len(names))]


def _is_address(module: Module, type_id: int) -> bool:
    kind = module.types.get(type_id)
    return bool(kind and kind.op == Op.POINTER and kind.operands[0] == _BY_ADDRESS)


def _has_address_type(module: Module) -> bool:
    return any(words and _is_address(module, words[0]) for _, words in module.code)


def _by_address(reflection: Reflection) -> tuple[list[np.dtype[Any]], bool]:
    """The numbers that are stored through an address, and whether one may be loaded so."""
    module = reflection.module
    pointees = {
        words[1]: module.types[words[0]].operands[1]
        for _, words in module.code
        if len(words) > 1 and _is_address(module, words[0])
    }

    def numbers(pointer: int) -> list[np.dtype[Any]]:
        if pointer not in pointees:
            return []
        leaves = reflection.leaves(pointees[pointer], 0, "", {})
        return [leaf.dtype for leaf in islice(leaves, _MAX_LEAVES)]

    stored: list[np.dtype[Any]] = []
    loads_addresses = False
    for op, words in module.code:
        if op in _STORING:
            stored += numbers(words[_STORING[op]])
        elif op == _LOAD:
            loads_addresses |= np.dtype(np.uint64) in numbers(words[2])
    return list(dict.fromkeys(stored)), loads_addresses


def _integers(module: Module) -> set[int]:
    """The values and variables that hold nothing else."""
    types: set[int] = set()
    for result, kind in module.types.items():
        if kind.op == Op.INT or (kind.op in (Op.VECTOR, Op.POINTER) and _part_of(kind) in types):
            types.add(result)
    found = {result for result, variable in module.variables.items() if variable.type in types}
    return found | {words[1] for _, words in module.code if words[1:] and words[0] in types}


def _packs(module: Module) -> bool:
    integers = _integers(module) | set(module.constants)
    return any(
        (op == _BITCAST and words[1] in integers and words[2] not in integers)
        or (op == _EXT_INST and words[3] in _PACKING)
        for op, words in module.code
    )


def _part_of(kind: Declared) -> int:
    """A vector's component, or what a pointer points to."""
    return kind.operands[1] if kind.op == Op.POINTER else kind.operands[0]


def _float_bits(module: Module) -> int:
    widths: dict[int, int] = {}
    for result, kind in module.types.items():
        if kind.op == Op.FLOAT:
            widths[result] = kind.operands[0]
        elif kind.op in (Op.VECTOR, Op.MATRIX) and kind.operands[0] in widths:
            widths[result] = widths[kind.operands[0]]
    if not widths:
        return 0
    narrow = {result for result, width in widths.items() if width <= 16}
    if narrow and module.capabilities & MATRICES:
        return 16
    # The subgroup's size and ids are always `mediump`, which says nothing of floats.
    relaxed = {place for place, marks in module.decorations.items() if _RELAXED_PRECISION in marks}
    if relaxed and relaxed - _integers(module):
        return 16
    for op, words in module.code:
        rounds = words and words[0] in narrow and op not in _MOVING
        if rounds or op == _QUANTIZE or (op == _EXT_INST and words[3] == _PACK_HALVES):
            return 16
    return 32
