"""cells.json and cells.csv.

Redacting a whole cell is slow, and most cells of a device differ only in their case, their
times and the device's health. So one of each kind is redacted whole, and the others put their own
fields into it.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Annotated, TextIO

import msgspec

from harness.report import exports
from harness.report.site.public import Public
from harness.results.cell import Cell, Fact
from harness.results.lines import dump, read_lines
from harness.results.records import Record, cell_to_json
from harness.results.rows import Row, never_written, whole
from harness.results.store import Store
from harness.results.writer import CELLS_FILE

_MOST_KINDS = 1000
_ONE_ATTEMPT = msgspec.Raw(b'[{"same":true}]')
_CASE, _DURATION = (exports.CSV_COLUMNS.index(name) for name in ("case", "duration"))

_Exported = tuple[Record, list[str]]
"""A cell's JSON and its line of CSV."""
_Moment = Annotated[str, msgspec.Meta(pattern=r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z\Z")]
"""Such text need not be searched for paths and addresses."""


class _Own(msgspec.Struct):
    """The fields in which cells of one kind differ."""

    case: str
    case_hash: str | None = None
    started: _Moment | None = None
    served: int = 0
    duration: float = 0.0
    times: dict[str, float] = {}
    health: dict[str, Fact] = {}


_decode_own = msgspec.json.Decoder(_Own).decode
_decode_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def write_cells(
    store: Store, rows: Sequence[Row], public: Public, out: TextIO, table: TextIO
) -> None:
    write_line = exports.start_csv(table)

    def records() -> Iterator[Record]:
        for record, line in _Exporter(store, public).every(rows):
            write_line(line)
            yield record

    exports.write_list(records(), out)


class _Exporter:
    def __init__(self, store: Store, public: Public):
        self._store, self._public = store, public
        self._kinds: dict[tuple[str, bytes], _Exported] = {}

    def every(self, rows: Sequence[Row]) -> Iterator[_Exported]:
        """Each must be written before the next is asked for, which may be the same objects."""
        rows = sorted(rows, key=lambda row: (row.run, row.offset))
        for run, own in groupby(rows, key=lambda row: row.run):
            wanted = {row.offset: row for row in own}
            for offset, text in read_lines(self._store.path(run) / CELLS_FILE, bytes):
                if offset in wanted:
                    yield self._written(wanted[offset], text)
        yield from map(self._whole, never_written(self._store, rows))

    def _whole(self, stored: Cell) -> _Exported:
        cell = self._public.cell(stored)
        return cell_to_json(cell), exports.csv_line(cell)

    def _written(self, row: Row, text: bytes) -> _Exported:
        fields = _decode_fields(text)
        # What a measurement is called in public depends on its case.
        if row.packed_measurements or fields.get("attempts") != _ONE_ATTEMPT:
            return self._whole(whole(self._store, row))
        try:
            own = _decode_own(text)
        except msgspec.ValidationError:
            # The full reader takes more forms, and says where a fault is.
            return self._whole(whole(self._store, row))
        for name in _Own.__struct_fields__:
            fields.pop(name, None)
        kind = (row.run, dump(fields))
        if kind not in self._kinds:
            if len(self._kinds) == _MOST_KINDS:
                self._kinds.clear()
            self._kinds[kind] = self._whole(whole(self._store, row))
        record, line = self._kinds[kind]

        hide = self._public.redactor
        observed = {
            "started": own.started and hide.data(own.started),
            "served": own.served,
            "duration": own.duration,
            "times": own.times,
            "health": hide.value(own.health),
        }
        record.update(observed)
        record["attempts"][0].update(observed)
        record["case"] = hide.case(own.case)
        record["case_hash"] = own.case_hash and hide.text(own.case_hash)
        line[_CASE], line[_DURATION] = exports.inert(record["case"]), exports.inert(own.duration)
        return record, line
