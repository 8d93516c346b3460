"""cells.json and cells.csv."""

from collections.abc import Iterator, Sequence
from typing import TextIO

from harness.report import exports
from harness.report.redact import Redactor
from harness.report.site.alike import Alike, Own
from harness.report.site.public import Public
from harness.results.cell import Cell
from harness.results.records import Record, cell_to_json
from harness.results.rows import Row, never_written
from harness.results.store import Store

_CASE, _DURATION = (exports.CSV_COLUMNS.index(name) for name in ("case", "duration"))


def write_cells(
    store: Store, rows: Sequence[Row], public: Public, out: TextIO, table: TextIO
) -> None:
    rows = sorted(rows, key=lambda row: (row.run, row.offset))
    write_line = exports.start_csv(table)

    def exported(stored: Cell) -> tuple[Record, list[str]]:
        cell = public.cell(stored)
        return cell_to_json(cell), exports.csv_line(cell)

    def records() -> Iterator[Record]:
        for (record, line), own in Alike(store, exported).each(rows):
            if own:
                _put(own, record, line, public.redactor)
            write_line(line)
            yield record
        for record, line in map(exported, never_written(store, rows)):
            write_line(line)
            yield record

    exports.write_list(records(), out)


def _put(own: Own, record: Record, line: list[str], hide: Redactor) -> None:
    observed = {
        # It has the form of a time, so it holds no path or address.
        "started": own.started and hide.data(own.started),
        "served": own.served,
        "duration": own.duration,
        "times": own.times,
        "health": hide.health(own.health),
    }
    record.update(observed)
    record["attempts"][0].update(observed)
    record["case"] = hide.case(own.case)
    record["case_hash"] = own.case_hash and hide.text(own.case_hash)
    line[_CASE] = exports.csv_field(record["case"])
    line[_DURATION] = exports.csv_field(own.duration)
