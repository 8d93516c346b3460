"""An index of every run, so that a question about the past reads only the cells it needs.

It is a cache in SQLite: runs are indexed when first asked for, and again when they change.
"""

import sqlite3
from array import array
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import msgspec

from harness.errors import InputError
from harness.results.cell import VERDICTS, Api, Fact, Outcome
from harness.results.lines import dump
from harness.results.rows import Row, proven_outcome, read_rows, rows_at
from harness.results.store import Store
from harness.waits import progress

_FILE = "history-2.sqlite"
_SCHEMA = """
CREATE TABLE IF NOT EXISTS names (id INTEGER PRIMARY KEY, name TEXT UNIQUE);
CREATE TABLE IF NOT EXISTS runs (run TEXT PRIMARY KEY, stamp TEXT, columns BLOB);
CREATE TABLE IF NOT EXISTS by_column (
    run TEXT, number INTEGER, cases BLOB, offsets BLOB, PRIMARY KEY (run, number));
CREATE TABLE IF NOT EXISTS by_case (run TEXT, name INTEGER, offsets BLOB, PRIMARY KEY (run, name));
"""


@dataclass(frozen=True, slots=True)
class Slice:
    """The cells of one run that share a device, API, version, facts and outcome."""

    run: str
    number: int
    device: str
    api: Api | None
    subject: str | None
    version: str | None
    facts: Mapping[str, Fact]
    outcome: Outcome
    """As `proven_outcome` gives it."""

    @property
    def answered(self) -> bool:
        """Whether these cells hold verdicts."""
        return self.outcome in VERDICTS

    @property
    def selectable(self) -> dict[str, Fact]:
        names = ("run", "device", "api", "subject", "version")
        return {**self.facts, **{name: getattr(self, name) for name in names}}


class History:
    def __init__(self, store: Store):
        self.store = store
        self._path = store.folder / ".index" / _FILE
        self._database = self._connect()
        self._fresh: set[str] = set()

    def slices(self, run: str) -> list[Slice]:
        return self.store.remembered("slices", run, lambda: self._read_slices(run))

    def _read_slices(self, run: str) -> list[Slice]:
        [(columns,)] = self._ask(run, "SELECT columns FROM runs WHERE run = ?")
        described = enumerate(msgspec.json.decode(columns))
        return [
            Slice(run, number, device, api and Api(api), subject, version, facts, Outcome(outcome))
            for number, (device, api, subject, version, facts, outcome) in described
        ]

    def contents(self, part: Slice) -> tuple[Sequence[int], Sequence[int]]:
        """The numbers of its cases, which `case_names` spells out, and the offsets of its cells."""
        query = "SELECT cases, offsets FROM by_column WHERE run = ? AND number = ?"
        [(cases, offsets)] = self._ask(part.run, query, part.number)
        return array("q", cases), array("q", offsets)

    def case_names(self, run: str, among: Collection[str] | None = None) -> dict[int, str]:
        query = "SELECT id, names.name FROM by_case JOIN names ON id = by_case.name WHERE run = ?"
        if among is None:
            return dict(self._ask(run, query))
        query += " AND names.name IN (SELECT value FROM json_each(?))"
        return dict(self._ask(run, query, dump(list(among)).decode()))

    def of_case(self, case: str, runs: Sequence[str] | None = None) -> list[Row]:
        """Every cell of one case, oldest run first."""
        query = (
            "SELECT offsets FROM by_case JOIN names ON id = by_case.name "
            "WHERE run = ? AND names.name = ?"
        )
        if runs is None:
            runs = self.store.runs()
        return [
            row
            for run in runs
            for (offsets,) in self._ask(run, query, case)
            for row in rows_at(self.store, run, array("q", offsets))
        ]

    def _ask(self, run: str, query: str, *values: object) -> list[Any]:
        try:
            self._refresh(run)
            return self._database.execute(query, (run, *values)).fetchall()
        except sqlite3.DatabaseError as error:
            self._database.close()
            self._database = self._in_memory(error)
            self._fresh.clear()
        self._refresh(run)
        return self._database.execute(query, (run, *values)).fetchall()

    def _refresh(self, run: str) -> None:
        if run in self._fresh:
            return
        stamp = self.store.stamp(run)
        known = self._database.execute("SELECT stamp FROM runs WHERE run = ?", (run,)).fetchone()
        if known != (stamp,):
            # All its files are read, so that a run in the index is known to be sound.
            self.store.info(run)
            self.store.profiles(run)
            with progress(f"indexing {run}, which is done once"):
                rows = read_rows(self.store, run, with_missing=True)
                with self._database:
                    self._index(run, stamp, [row for row in rows if row.offset >= 0])
        self._fresh.add(run)

    def _index(self, run: str, stamp: str, rows: list[Row]) -> None:
        columns: dict[tuple[object, ...], list[Row]] = defaultdict(list)
        cases: dict[str, array[int]] = defaultdict(lambda: array("q"))
        for row in rows:
            column = (row.device, row.api, row.subject, row.version, id(row.facts))
            columns[*column, proven_outcome(row)].append(row)
            cases[row.case].append(row.offset)
        self._forget([run])
        many = self._database.executemany
        many("INSERT OR IGNORE INTO names (name) VALUES (?)", zip(cases))
        ids = dict(self._database.execute("SELECT name, id FROM names"))
        described = [[*name[:4], cells[0].facts, name[5]] for name, cells in columns.items()]
        many("INSERT INTO runs VALUES (?, ?, ?)", [(run, stamp, dump(described))])
        many("INSERT INTO by_case VALUES (?, ?, ?)", [(run, ids[c], cases[c]) for c in cases])
        many(
            "INSERT INTO by_column VALUES (?, ?, ?, ?)",
            (
                (run, n, array("q", [ids[c.case] for c in cs]), array("q", [c.offset for c in cs]))
                for n, cs in enumerate(columns.values())
            ),
        )

    def _forget(self, runs: Sequence[str]) -> None:
        for table in ("runs", "by_column", "by_case"):
            self._database.executemany(f"DELETE FROM {table} WHERE run = ?", zip(runs))

    def drop(self, runs: Sequence[str]) -> None:
        """Frees the room of runs that were deleted."""
        with suppress(sqlite3.DatabaseError), self._database:
            self._forget(runs)

    def _connect(self) -> sqlite3.Connection:
        try:
            if not self._path.exists():
                self._path.parent.mkdir(exist_ok=True)
                self._path.with_name(".gitignore").write_text("*\n")
            return _opened(self._path)
        except (OSError, sqlite3.DatabaseError) as error:
            return self._in_memory(error)

    def _in_memory(self, error: Exception) -> sqlite3.Connection:
        """For an index that is read-only, full or damaged: a cache is no reason to fail."""
        if type(error) is sqlite3.DatabaseError:
            # It is damaged. The next command builds it afresh.
            with suppress(OSError):
                self._path.unlink()
        return _opened(":memory:")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._database.close()


def without_damaged(store: Store, last: str | None = None) -> Store:
    """Leaves out the damaged runs before `last`, by default the latest.

    One bad line in an old run must not keep tonight's results from being judged.
    """
    runs = store.runs_with_cells()
    damaged = list(store.damaged)
    end = runs.index(last) if last in runs else -1
    with History(store) as history:
        for run in runs[:end]:
            try:
                history.slices(run)
            except InputError:
                damaged.append(run)
    return Store(store.folder, damaged, store.memo)


def _opened(place: Path | str) -> sqlite3.Connection:
    database = sqlite3.connect(place, timeout=60)
    try:
        database.executescript(_SCHEMA)
    except sqlite3.DatabaseError:
        database.close()
        raise
    return database
