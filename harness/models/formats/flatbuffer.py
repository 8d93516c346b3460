"""Just enough FlatBuffers to ask a model what it holds, and to copy some of it to a new file."""

import mmap
import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness.errors import InputError

_MAX_ITEMS = 1 << 20


@dataclass(frozen=True)
class Vector:
    """Numbers of `width` bytes each, or a string."""

    data: bytes
    width: int = 1


Fields = dict[int, "int | Vector | Fields | list[Fields]"]
"""A table that is to be written."""

Schema = Mapping[int, "int | Schema | list[Schema]"]
"""The fields of a table that are not scalars: a vector's width, a table, or a list of one table."""


@dataclass(frozen=True)
class Table:
    """Fields go by their place in the schema. One that is absent reads as zero or empty."""

    data: mmap.mmap
    start: int

    def byte(self, field: int) -> int:
        place = self._place(field)
        return self._read("B", place) if place else 0

    def number(self, field: int, kind: str = "i") -> int:
        """`kind` is a code of `struct`."""
        place = self._place(field)
        return self._read(kind, place) if place else 0

    def has(self, field: int) -> bool:
        return bool(self._place(field))

    def size(self, field: int) -> int:
        """Of a vector of bytes."""
        return len(self._vector(field, 1))

    def table(self, field: int) -> "Table | None":
        place = self._place(field)
        return Table(self.data, place + self._read("I", place)) if place else None

    def copy(self, schema: Schema, count: int | None = None) -> Fields:
        """Its first `count` fields, or all of them."""
        if count is None:
            count = self._read("H", self.start - self._read("i", self.start)) // 2 - 2
        fields: Fields = {}
        for field in filter(self.has, range(count)):
            kind, place = schema.get(field), self._place(field)
            if kind is None:
                # The scalar is in the low bytes. Whatever follows it is never read.
                fields[field] = int.from_bytes(self.data[place : place + 8], "little")
            elif isinstance(kind, int):
                places = self._vector(field, kind)
                fields[field] = Vector(self.data[places.start : places.stop], kind)
            elif isinstance(kind, list):
                fields[field] = [each.copy(kind[0]) for each in self.tables(field)]
            else:
                fields[field] = Table(self.data, place + self._read("I", place)).copy(kind)
        return fields

    def text(self, field: int) -> str:
        places = self._vector(field, 1)
        return self.data[places.start : places.stop].decode(errors="replace")

    def integers(self, field: int) -> list[int]:
        return [self._read("i", place) for place in self._vector(field, 4)]

    def tables(self, field: int) -> list["Table"]:
        return [Table(self.data, at + self._read("I", at)) for at in self._vector(field, 4)]

    def _read(self, kind: str, place: int) -> int:
        if place < 0:
            raise IndexError(place)
        return int(struct.unpack_from(f"<{kind}", self.data, place)[0])

    def _place(self, field: int) -> int:
        offsets = self.start - self._read("i", self.start)
        entry = 4 + 2 * field
        offset = self._read("H", offsets + entry) if entry < self._read("H", offsets) else 0
        return self.start + offset if offset else 0

    def _vector(self, field: int, width: int) -> range:
        if not (place := self._place(field)):
            return range(0)
        place += self._read("I", place)
        count = self._read("I", place)
        if (width > 1 and count > _MAX_ITEMS) or place + 4 + count * width > len(self.data):
            raise IndexError(count)
        return range(place + 4, place + 4 + count * width, width)


@contextmanager
def root_table(path: Path, identifier: bytes, kind: str) -> Iterator[Table]:
    """Raises InputError for a file of another kind, and for damage met inside the block."""
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            if not data[4:8].startswith(identifier):
                raise ValueError(path)
            yield Table(data, struct.unpack_from("<I", data)[0])
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}.", path) from None
    except (ValueError, IndexError, struct.error):
        raise InputError(f"is not {kind}, or is cut short. Export it again.", path) from None


def build(root: Fields, identifier: bytes) -> bytes:
    """A whole file. Offsets only point forwards, so each table comes before what it holds."""
    out = bytearray(4) + identifier
    struct.pack_into("<I", out, 0, _add_table(out, root))
    return bytes(out)


def _add_table(out: bytearray, fields: Fields) -> int:
    # Every field gets a slot of 8 bytes. A reader takes from it the width that it expects.
    slots = {field: 8 + 8 * order for order, field in enumerate(fields)}
    offsets = [slots.get(field, 0) for field in range(max(fields, default=-1) + 1)]
    _pad(out, 2)
    vtable = len(out)
    out += struct.pack(f"<{len(offsets) + 2}H", 4 + 2 * len(offsets), 8 + 8 * len(slots), *offsets)
    _pad(out, 8)
    start = len(out)
    out += struct.pack("<i", start - vtable) + bytes(4 + 8 * len(slots))
    for field, value in fields.items():
        slot = start + slots[field]
        if isinstance(value, int):
            struct.pack_into("<Q", out, slot, value)
        elif isinstance(value, dict):
            struct.pack_into("<I", out, slot, _add_table(out, value) - slot)
        else:
            struct.pack_into("<I", out, slot, _add_vector(out, value) - slot)
    return start


def _add_vector(out: bytearray, vector: Vector | list[Fields]) -> int:
    # Runtimes use weights in place, and want them on a boundary of 16 bytes.
    out += bytes(-(len(out) + 4) % 16)
    start = len(out)
    if isinstance(vector, Vector):
        # The zero ends a string.
        out += struct.pack("<I", len(vector.data) // vector.width) + vector.data + b"\0"
        return start
    out += struct.pack("<I", len(vector)) + bytes(4 * len(vector))
    for index, table in enumerate(vector):
        slot = start + 4 + 4 * index
        struct.pack_into("<I", out, slot, _add_table(out, table) - slot)
    return start


def _pad(out: bytearray, boundary: int) -> None:
    out += bytes(-len(out) % boundary)
