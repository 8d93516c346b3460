"""Just enough FlatBuffers to ask a model what it holds, without loading its weights."""

import mmap
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness.errors import InputError

_MAX_ITEMS = 1 << 20


@dataclass(frozen=True)
class Table:
    """Fields go by their place in the schema. One that is absent reads as zero or empty."""

    data: mmap.mmap
    start: int

    def byte(self, field: int) -> int:
        place = self._place(field)
        return self._read("B", place) if place else 0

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
        if count > _MAX_ITEMS or place + 4 + count * width > len(self.data):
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
