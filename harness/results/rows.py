"""Cells without their logs, for work that reads hundreds of thousands of them."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from operator import attrgetter
from typing import Any

import msgspec

from harness.errors import InputError
from harness.results.cell import Api, Cell, Fact, Key, Measurement, Observation, Outcome, Stage
from harness.results.lines import read_lines
from harness.results.private import stored_message
from harness.results.records import FORMAT, FutureFormat, measurements_from_json
from harness.results.store import Store
from harness.results.writer import CELLS_FILE

NEVER_RAN = "planned, but the run ended before this cell"
NOT_FOUND = "still in the project, but the run did not have this cell"
_NULL = msgspec.Raw(b"null")
ONE_ATTEMPT = msgspec.Raw(b'[{"same":true}]')
# A run's changes rest on it and on the two before it.
_RUNS_KEPT = 3
# Reading one record costs as much as looking through this many rows.
_ROWS_PER_READ = 100
PASS = Outcome.PASS
"""For loops over every cell: Python 3.11 is slow to look a member of an enum up."""


class Row(msgspec.Struct, gc=False):
    """The fields of a Cell that judging needs, under the same names."""

    run: str
    device: str
    case: str
    api: Api | None
    subject: str | None
    version: str | None
    outcome: Outcome
    stage: Stage | None
    message: str
    stages: Mapping[Stage, Outcome | None]
    facts: Mapping[str, Fact]
    case_hash: str | None = None
    flaky: bool = False
    ever_wrong: bool = False
    offset: int = -1
    """Where the whole record starts in its file. -1 for a planned cell that was never written."""
    packed_measurements: bytes = b""
    read_back: bool = False
    started: str | None = None
    later_wrong: Observation | None = None
    """The first attempt that was `wrong`, where another decided the cell."""
    marked_xfail: bool = False
    bare: bool = False
    """Whether its record holds no text, file or measurement, and no more than one attempt."""

    @property
    def key(self) -> Key:
        return Key(self.device, self.case, self.api, self.subject, self.version)

    @property
    def measurements(self) -> tuple[Measurement, ...]:
        if not self.packed_measurements:
            return ()
        try:
            return measurements_from_json(msgspec.json.decode(self.packed_measurements) or [])
        except (ValueError, TypeError) as error:
            raise InputError(f"run {self.run}, {self.case}: bad measurements ({error}).") from None


Seen = Cell | Row
"""What the judging functions take."""
key_of = attrgetter(*Key._fields)
"""The fields of a Key, which is slow to make by the hundred thousand."""


def proven_outcome(cell: Seen) -> Outcome:
    """The outcome to compare. A stored pass that executed and read nothing back proves nothing."""
    if not cell.read_back and cell.outcome == PASS == cell.stages.get(Stage.EXECUTION):
        return Outcome.UNVERIFIED
    return cell.outcome


class _Attempt(msgspec.Struct, gc=False):
    outcome: str | None = None
    stage: Stage | None = None
    message: str | None = None


class _Line(msgspec.Struct, gc=False):
    device: str
    case: str
    outcome: Outcome
    api: Api | None = None
    subject: str | None = None
    version: str | None = None
    stage: Stage | None = None
    message: str | None = None
    case_hash: str | None = None
    flaky: bool | None = None
    marked_xfail: bool | None = None
    read_back: bool | None = None
    started: str | None = None
    format: Any = FORMAT
    stages: msgspec.Raw = _NULL
    facts: msgspec.Raw = _NULL
    attempts: msgspec.Raw = _NULL
    measurements: msgspec.Raw = _NULL
    # Of these it matters only whether they are there.
    call: msgspec.Raw = _NULL
    signal: msgspec.Raw = _NULL
    kernel: msgspec.Raw = _NULL
    op: msgspec.Raw = _NULL
    caught: msgspec.Raw = _NULL
    notes: msgspec.Raw = _NULL
    log: msgspec.Raw = _NULL
    build_log: msgspec.Raw = _NULL
    backtrace: msgspec.Raw = _NULL
    artifacts: msgspec.Raw = _NULL


class _Facts(dict[bytes, Mapping[str, Fact]]):
    def __missing__(self, text: bytes) -> Mapping[str, Fact]:
        found = msgspec.json.decode(text, type=dict[str, Any] | None) or {}
        self[text] = {k: v for k, v in found.items() if not isinstance(v, list | dict)}
        return self[text]


class _Stages(dict[bytes, Mapping[Stage, Outcome | None]]):
    def __missing__(self, text: bytes) -> Mapping[Stage, Outcome | None]:
        self[text] = msgspec.json.decode(text, type=dict[Stage, Outcome | None] | None) or {}
        return self[text]


class _Parser:
    """Rows from one parser share their facts, stages and names."""

    def __init__(self, run: str):
        self._run, self._facts, self._stages = run, _Facts(), _Stages()
        self._decode = msgspec.json.Decoder(_Line).decode
        self._attempts = msgspec.json.Decoder(list[_Attempt] | None).decode

    def parse(self, text: bytes) -> Row:
        line = self._decode(text)
        if line.format != FORMAT:
            raise FutureFormat(line.format)
        wrong, once, later_wrong = line.outcome == "wrong", line.attempts == ONE_ATTEMPT, None
        if not once and not wrong and b'"wrong"' in bytes(line.attempts):
            later_wrong = self._first_wrong(line.attempts)
        unmeasured = line.measurements is _NULL
        no_names = line.call is line.signal is line.kernel is line.op is line.artifacts is _NULL
        no_text = line.caught is line.notes is line.log is line.build_log is line.backtrace is _NULL
        return Row(
            self._run,
            sys.intern(line.device),
            sys.intern(line.case),
            line.api,
            line.subject,
            line.version,
            line.outcome,
            line.stage,
            stored_message(line.message) if line.message else "",
            self._stages[bytes(line.stages)],
            self._facts[bytes(line.facts)],
            line.case_hash and sys.intern(line.case_hash),
            line.flaky is True,
            wrong or later_wrong is not None,
            -1,
            b"" if unmeasured else bytes(line.measurements),
            line.read_back is True,
            line.started,
            later_wrong,
            line.marked_xfail is True,
            once and unmeasured and no_names and no_text and not line.message,
        )

    def _first_wrong(self, attempts: msgspec.Raw) -> Observation | None:
        for one in self._attempts(attempts) or ():
            if one.outcome == "wrong":
                message = stored_message(one.message or "")
                return Observation(outcome=Outcome.WRONG, stage=one.stage, message=message)
        return None


def read_rows(store: Store, run: str, *, with_missing: bool = False) -> list[Row]:
    """As `Store.cells`. `with_missing` adds an `error` for each planned cell never written."""
    rows = store.remembered("rows", run, lambda: _written_rows(store, run), _RUNS_KEPT).copy()
    if with_missing:
        rows += store.remembered("missing", run, lambda: _missing_rows(store, run, rows))
    return rows


def _written_rows(store: Store, run: str) -> list[Row]:
    store.notes(run)
    last: dict[tuple[object, ...], Row] = {}
    for offset, row in read_lines(store.path(run) / CELLS_FILE, _Parser(run).parse):
        row.offset = offset
        last[row.device, row.case, row.api, row.subject, row.version] = row
    return list(last.values())


def _missing_rows(store: Store, run: str, written: list[Row]) -> list[Row]:
    missing = store.missing(run, map(key_of, written))
    if not missing:
        return []
    facts = {(row.device, row.api): row.facts for row in written}
    return [
        Row(run, *key, Outcome.ERROR, None, NEVER_RAN, {}, facts.get((key.device, key.api), {}))
        for key in missing
    ]


def rows_at(store: Store, run: str, offsets: Iterable[int]) -> list[Row]:
    at_hand: list[Row] | None = store.recall("rows", run)
    wanted = set(offsets)
    if at_hand is not None and len(wanted) * _ROWS_PER_READ > len(at_hand):
        return sorted((row for row in at_hand if row.offset in wanted), key=attrgetter("offset"))
    parse, rows = _Parser(run).parse, []
    path = store.path(run) / CELLS_FILE
    try:
        with path.open("rb") as file:
            for offset in sorted(wanted):
                file.seek(offset)
                rows.append(parse(file.readline()))
                rows[-1].offset = offset
    except (OSError, ValueError) as error:
        raise InputError(f"a record cannot be read ({error}).", path) from None
    return rows


def whole(store: Store, seen: Seen) -> Cell:
    """The cell that a row stands for, with its logs and attempts."""
    if isinstance(seen, Cell):
        return seen
    if seen.offset >= 0:
        return next(store.cells_at(seen.run, [seen.offset]))
    return Cell(
        run=seen.run,
        **seen.key._asdict(),
        outcome=seen.outcome,
        message=seen.message,
        facts=seen.facts,
    )


def wholes(store: Store, rows: Iterable[Row]) -> Iterator[Cell]:
    """The written cells among the rows, one at a time."""
    written = (row for row in rows if row.offset >= 0)
    for run, own in groupby(written, key=lambda row: row.run):
        yield from store.cells_at(run, [row.offset for row in own])


def never_written(store: Store, rows: Iterable[Row]) -> list[Cell]:
    """The planned cells among the rows, each as an `error`."""
    return [whole(store, row) for row in rows if row.offset < 0]


def selectable(seen: Seen) -> dict[str, Fact]:
    """What a selector can ask of a cell."""
    return {**seen.facts, "run": seen.run, **seen.key._asdict()}
