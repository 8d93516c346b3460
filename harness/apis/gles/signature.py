"""What a kernel takes: the source's declarations, joined with the driver's reflection."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from harness.apis.gles.declarations import Declared, Kind, Numeric, numeric
from harness.gpu.errors import CaseError
from harness.runner.protocol import Record

UNIFORM, UNIFORM_BLOCK, STORAGE_BLOCK = 0x92E1, 0x92E2, 0x92E6
_BUFFER_BINDING, _BUFFER_DATA_SIZE, _ARRAY_SIZE, _LOCATION = 0x9302, 0x9303, 0x92FB, 0x930E
_INTERFACES = {Kind.STORAGE_BLOCK: STORAGE_BLOCK, Kind.UNIFORM_BLOCK: UNIFORM_BLOCK}

REFLECT = [
    {"interface": STORAGE_BLOCK, "properties": [_BUFFER_BINDING, _BUFFER_DATA_SIZE]},
    {"interface": UNIFORM_BLOCK, "properties": [_BUFFER_BINDING, _BUFFER_DATA_SIZE]},
    {"interface": UNIFORM, "properties": [_LOCATION, _ARRAY_SIZE]},
]
"""What the `program` request asks the driver about each resource."""


@dataclass(frozen=True)
class Slot:
    """The place of one buffer or image."""

    declared: Declared
    name: str
    binding: int
    active: bool
    """Whether the driver kept it. If not, its argument is taken and goes nowhere."""
    least_bytes: int = 0
    moved_block: int | None = None
    """The index of a uniform block whose binding was chosen here, as the source names none."""
    writable: bool = False


@dataclass(frozen=True)
class Value:
    """A uniform that holds numbers."""

    declared: Declared
    type: Numeric
    location: int | None
    """None where the driver optimised it away."""
    active_count: int


@dataclass(frozen=True)
class Signature:
    blocks: tuple[Slot, ...]
    images: tuple[Slot, ...]
    values: tuple[Value, ...]
    texture_units: tuple[tuple[int, tuple[int, ...]], ...]
    """The location and units of each sampler whose source names no binding."""


def signature(declared: Sequence[Declared], resources: Sequence[Record], name: str) -> Signature:
    """Slots are in the order of their bindings, and values in that of their declarations."""
    active = _active(declared, resources, name)
    slots: list[Slot] = []
    values, texture_units = [], []
    for each in declared:
        if each.kind == Kind.VALUE:
            values.append(_value(each, active.get((UNIFORM, each.name)), name))
            continue
        first = _first_binding(each, declared, slots)
        if each.kind in _INTERFACES:
            slots += _block_slots(each, first, active)
            continue
        row = active.get((UNIFORM, each.name))
        if row and "binding" in each.layout:
            first = row["value"]
        elif row and each.kind == Kind.SAMPLER:
            units = range(first, first + row["values"][1])
            texture_units.append((row["values"][0], tuple(units)))
        slots += [Slot(each, each.name, first + at, bool(row)) for at in range(each.count)]
    slots = _without_aliases(sorted(slots, key=lambda slot: slot.binding))
    return Signature(
        tuple(slot for slot in slots if slot.declared.kind in _INTERFACES),
        tuple(slot for slot in slots if slot.declared.kind not in _INTERFACES),
        tuple(values),
        tuple(texture_units),
    )


def _active(
    declared: Sequence[Declared], resources: Sequence[Record], name: str
) -> dict[tuple[int, str], Record]:
    """By interface and name. The first element of an array goes by the array's name."""
    known = {(_INTERFACES.get(each.kind, UNIFORM), each.name) for each in declared}
    active = {}
    for row in resources:
        # Members of uniform blocks are listed too, with no location.
        if row["interface"] == UNIFORM and row["values"][0] < 0:
            continue
        if (row["interface"], re.split(r"[\[.]", row["name"])[0]) not in known:
            raise CaseError(f"{name}: cannot find where {row['name']} is declared, to order it")
        active[row["interface"], row["name"].removesuffix("[0]")] = row
    return active


def _first_binding(each: Declared, declared: Sequence[Declared], earlier: Sequence[Slot]) -> int:
    if each.binding is not None:
        return each.binding
    if each.kind in (Kind.STORAGE_BLOCK, Kind.IMAGE):
        # OpenGL ES cannot move these from their default.
        return 0
    alike = [other for other in declared if other.kind == each.kind]
    ends = [other.binding + other.count for other in alike if other.binding is not None]
    ends += [slot.binding + 1 for slot in earlier if slot.declared.kind == each.kind]
    return max(ends, default=0)


def _block_slots(each: Declared, first: int, active: dict[tuple[int, str], Record]) -> list[Slot]:
    slots = []
    for at in range(each.count):
        name = f"{each.name}[{at}]" if at else each.name
        row = active.get((_INTERFACES[each.kind], name))
        if not row:
            slots.append(Slot(each, name, first + at, active=False))
        elif each.kind == Kind.UNIFORM_BLOCK and "binding" not in each.layout:
            slots.append(Slot(each, name, first + at, True, row["values"][1], row["index"]))
        else:
            slots.append(Slot(each, name, row["values"][0], True, row["values"][1]))
    return slots


def _without_aliases(slots: Sequence[Slot]) -> list[Slot]:
    """Declarations at one binding are views of one buffer or image, and take one argument."""
    kept: dict[tuple[Kind, int], Slot] = {}
    for slot in slots:
        place = slot.declared.kind, slot.binding
        first = kept.get(place, slot)
        stores = slot.declared.kind in (Kind.STORAGE_BLOCK, Kind.IMAGE)
        writable = first.writable or (slot.active and stores and not slot.declared.readonly)
        kept[place] = replace(first if first.active else slot, writable=writable)
    return list(kept.values())


def _value(each: Declared, row: Record | None, name: str) -> Value:
    known = numeric(each.type)
    if not known or len(each.lengths) > 1 or None in each.lengths:
        raise CaseError(
            f"{name}: the uniform {each.name} is not a number, a vector, a matrix or an array of"
            " these with a plain length. Put it in a uniform block"
        )
    if not row:
        return Value(each, known, None, 0)
    return Value(each, known, *row["values"])
