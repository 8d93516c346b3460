"""Amber's data types and image formats, and where their numbers lie in memory."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from harness.formats.files import Place
from harness.formats.numbers import Number, typed
from harness.gpu.arrays import Array
from harness.yamlfile import quoted

MAX_STRUCT_VALUES = 4096

_SCALARS = {
    f"{sign}int{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}
_SCALARS |= {"float16": "float16", "float": "float32", "double": "float64"}
_TYPE = re.compile(r"(?:(\w+)|(?:vec|mat([234])x)([234])<(\w+)>)(\[\])?")
_DEPTH = re.compile(r"(X8_)?(D16|D24|D32|S8)_\w+")

_WHOLE = ("UNORM", "SNORM", "USCALED", "SSCALED", "UINT", "SINT")
_WIDE = ("UINT", "SINT", "SFLOAT")


def _format_names() -> Iterator[str]:
    """Vulkan 1.0's uncompressed colour formats, in the order of their numbers, from 1."""
    yield "R4G4_UNORM_PACK8"
    for bits in ("R4G4B4A4", "B4G4R4A4", "R5G6B5", "B5G6R5", "R5G5B5A1", "B5G5R5A1", "A1R5G5B5"):
        yield f"{bits}_UNORM_PACK16"
    for bits in ("R8", "R8G8", "R8G8B8", "B8G8R8", "R8G8B8A8", "B8G8R8A8"):
        yield from (f"{bits}_{mode}" for mode in (*_WHOLE, "SRGB"))
    yield from (f"A8B8G8R8_{mode}_PACK32" for mode in (*_WHOLE, "SRGB"))
    for bits in ("A2R10G10B10", "A2B10G10R10"):
        yield from (f"{bits}_{mode}_PACK32" for mode in _WHOLE)
    for width, modes in ((16, (*_WHOLE, "SFLOAT")), (32, _WIDE), (64, _WIDE)):
        for count in range(1, 5):
            yield from (f"{_channels(count, width)}_{mode}" for mode in modes)
    yield from ("B10G11R11_UFLOAT_PACK32", "E5B9G9R9_UFLOAT_PACK32")


def _channels(count: int, bits: int) -> str:
    return "".join(f"{channel}{bits}" for channel in "RGBA"[:count])


FORMATS = {name: number for number, name in enumerate(_format_names(), 1)}


@dataclass(frozen=True)
class Layout:
    """One element of a buffer."""

    slots: tuple[tuple[int, np.dtype[Any]], ...]
    """The offset and type of each of its numbers."""
    size: int
    alignment: int
    format: str | None = None
    """The Vulkan format that has the same bytes."""

    def columns(self, content: Array) -> list[Array]:
        """For each slot, a view of that number in every element of these bytes."""
        count = content.size // self.size
        return [
            np.ndarray(count, dtype, content, offset if count else 0, self.size)
            for offset, dtype in self.slots
        ]

    def bytes_for(self, values: int) -> int:
        return -(-values // len(self.slots)) * self.size

    def pack(self, values: Sequence[Number], place: Place) -> Array:
        nbytes = self.bytes_for(len(values))
        place.check_size(nbytes)
        content = np.zeros(nbytes, np.uint8)
        for at, column in enumerate(self.columns(content)):
            own = values[at :: len(self.slots)]
            column[: len(own)] = typed(own, column.dtype, place)
        return content


@dataclass(frozen=True)
class Member:
    type: "str | Struct"
    place: Place
    offset: int | None = None
    matrix_stride: int | None = None


@dataclass(frozen=True)
class Struct:
    std140: Layout
    std430: Layout


def layout_of(kind: str | Struct, place: Place, std140: bool = False) -> Layout:
    if isinstance(kind, Struct):
        return kind.std140 if std140 else kind.std430
    if kind in FORMATS:
        return _texel(kind)
    if _DEPTH.fullmatch(kind):
        raise place.skip(f"the format {kind}")
    match = _TYPE.fullmatch(kind)
    if not match or (match[1] or match[4]) not in _SCALARS:
        raise place.error(
            f"there is no type {quoted(kind)}. Types look like int32, float, vec4<float>,"
            " mat2x2<double> and R8G8B8A8_UNORM."
        )
    dtype = np.dtype(_SCALARS[match[1] or match[4]])
    columns, rows = int(match[2] or 1), int(match[3] or 1)
    # Amber pads to four numbers, which is std140's 16 bytes only for 32-bit ones.
    padded = rows == 3 or (std140 and (columns > 1 or bool(match[5])))
    layout = _grid(dtype, columns, rows, (4 if padded else rows) * dtype.itemsize)
    if columns > 1 or padded:
        return layout
    mode = {"i": "SINT", "u": "UINT", "f": "SFLOAT"}[dtype.kind]
    return replace(layout, format=f"{_channels(rows, 8 * dtype.itemsize)}_{mode}")


def _grid(dtype: np.dtype[Any], columns: int, rows: int, stride: int) -> Layout:
    offsets = (at * stride + row * dtype.itemsize for at in range(columns) for row in range(rows))
    return Layout(tuple((offset, dtype) for offset in offsets), columns * stride, stride)


def _texel(name: str) -> Layout:
    bits, mode, *packed = name.split("_")
    widths = [int(width) for width in re.findall(r"\d+", packed[0] if packed else bits)]
    if packed or mode.startswith("U") or mode == "SRGB":
        kind = "u"
    elif mode == "SFLOAT":
        kind = "f"
    else:
        kind = "i"
    dtype, rows = np.dtype(f"{kind}{widths[0] // 8}"), len(widths)
    if rows == 3:
        # Amber gives three channels the room of four, which no Vulkan format does.
        return _grid(dtype, 1, rows, 4 * dtype.itemsize)
    return replace(_grid(dtype, 1, rows, rows * dtype.itemsize), format=name)


def struct_of(members: Sequence[Member], stride: int | None, place: Place) -> Struct:
    if not members:
        raise place.error("a STRUCT needs a member.")
    return Struct(*(_struct(members, stride, place, std140) for std140 in (True, False)))


def _struct(members: Sequence[Member], stride: int | None, place: Place, std140: bool) -> Layout:
    slots: list[tuple[int, np.dtype[Any]]] = []
    end = 0
    alignment = 16 if std140 else 1
    for member in members:
        part = _member(member, std140)
        start = member.offset
        if start is None:
            start = _round_up(end, part.alignment)
        # The two layouts are made at once, so an offset need only clear the numbers before it.
        if not std140 and slots and start < slots[-1][0] + slots[-1][1].itemsize:
            raise member.place.error(f"OFFSET {start} lies within the member before.")
        slots += [(start + offset, dtype) for offset, dtype in part.slots]
        if len(slots) > MAX_STRUCT_VALUES:
            raise place.error(f"a STRUCT can hold at most {MAX_STRUCT_VALUES} numbers.")
        # A scalar may lie in the room that a vector of three leaves.
        vector = isinstance(member.type, str) and member.type.startswith("vec")
        if vector:
            end = slots[-1][0] + slots[-1][1].itemsize
        else:
            end = start + part.size
        alignment = max(alignment, part.alignment)
    used = max(offset + dtype.itemsize for offset, dtype in slots)
    if stride is not None and stride < used and not std140:
        raise place.error(f"STRIDE {stride} is less than the {used} bytes of the members.")
    if stride is None:
        size = _round_up(max(end, used), alignment)
    else:
        size = max(stride, used)
    return Layout(tuple(slots), size, alignment)


def _member(member: Member, std140: bool) -> Layout:
    if isinstance(member.type, str) and member.type.endswith("[]"):
        raise member.place.skip("an array in a STRUCT")
    layout = layout_of(member.type, member.place, std140)
    if member.matrix_stride is None:
        return layout
    if not isinstance(member.type, str) or not member.type.startswith("mat"):
        raise member.place.error("only a matrix has a MATRIX_STRIDE.")
    columns, dtype = layout.size // layout.alignment, layout.slots[0][1]
    rows = len(layout.slots) // columns
    if member.matrix_stride < rows * dtype.itemsize:
        raise member.place.error(f"a column does not fit in MATRIX_STRIDE {member.matrix_stride}.")
    return replace(_grid(dtype, columns, rows, member.matrix_stride), alignment=layout.alignment)


def _round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple
