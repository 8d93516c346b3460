"""Does slow work on one cell of each kind.

Most cells of a device differ only in their case, their times and the device's health, and reading
and redacting one whole takes ten times as long as finding that out.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import Annotated, Generic, TypeVar

import msgspec

from harness.results.cell import Cell, Fact
from harness.results.lines import dump
from harness.results.rows import ONE_ATTEMPT, Row
from harness.results.store import Store

T = TypeVar("T")

# These bound the memory. A longer record holds a log, and is one of its kind.
_MOST_KINDS = _MOST_BYTES = 4000
_Moment = Annotated[str, msgspec.Meta(pattern=r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z\Z")]


class Own(msgspec.Struct):
    """The fields in which cells of one kind differ, as they are stored."""

    case: str
    case_hash: str | None = None
    started: _Moment | None = None
    served: int = 0
    duration: float = 0.0
    times: dict[str, float] = {}
    health: dict[str, Fact] = {}


_decode_own = msgspec.json.Decoder(Own).decode
_decode_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class Alike(Generic[T]):
    def __init__(self, store: Store, work: Callable[[Cell], T]):
        self._store, self._work = store, work
        self._kinds: dict[tuple[str, bytes], T] = {}

    def each(self, rows: Iterable[Row]) -> Iterator[tuple[T, Own | None]]:
        """For each written row. With `Own`, the work may be that of another cell of its kind."""
        for run, of_run in groupby((row for row in rows if row.offset >= 0), lambda row: row.run):
            own = list(of_run)
            yield from map(self._one, own, self._store.lines_at(run, [row.offset for row in own]))

    def _one(self, row: Row, text: bytes) -> tuple[T, Own | None]:
        # What a measurement is called in public depends on its case.
        if row.packed_measurements or len(text) > _MOST_BYTES:
            return self._whole(row, text), None
        fields = _decode_fields(text)
        if fields.get("attempts") != ONE_ATTEMPT:
            return self._whole(row, text), None
        try:
            own = _decode_own(text)
        except msgspec.ValidationError:
            # The full reader takes more forms, and says where a fault is.
            return self._whole(row, text), None
        for name in Own.__struct_fields__:
            fields.pop(name, None)
        kind = (row.run, dump(fields))
        if kind not in self._kinds:
            if len(self._kinds) == _MOST_KINDS:
                self._kinds.clear()
            self._kinds[kind] = self._whole(row, text)
        return self._kinds[kind], own

    def _whole(self, row: Row, text: bytes) -> T:
        return self._work(self._store.cell_in(row.run, text))
