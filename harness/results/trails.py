"""Reads the few records of each cell that its standing rests on, however long the history is."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from harness.results.cell import FAILURES, VERDICTS, Api, Outcome
from harness.results.deletions import Deletions, read_deletions
from harness.results.history import History, Slice, without_damaged
from harness.results.rows import Row, read_rows, rows_at
from harness.results.series import Series
from harness.results.store import RunInfo, Store

CellKey = tuple[str, str, Api | None, str | None, str | None]
"""The fields of a Key, which is slow to make by the hundred thousand."""
Trail = list[Row]
"""Records of one cell, oldest first."""


class Origin(NamedTuple):
    """A series of runs. An imported series is never ours, even if it selected the same."""

    series: Series
    imported: bool
    risky: bool

    @property
    def selects_all(self) -> bool:
        """Whether it runs a whole project on a whole inventory, with the library or without."""
        narrowed = [word for word in self.series.narrowed if not word.startswith("--inventory")]
        return replace(self.series, full=False, narrowed=tuple(narrowed)) == Series()


@dataclass(frozen=True)
class Run:
    info: RunInfo
    position: int
    origin: int
    """The number of its series in `Runs.origins`."""
    epoch: int
    """Runs of one epoch were timed by a clock that was not set back between them."""
    deletions: Deletions | None

    @property
    def name(self) -> str:
        return self.info.run


class Runs:
    """The runs of a store, up to one of them, with the series of each."""

    def __init__(self, store: Store, last: str | None = None):
        self.store = store = without_damaged(store, last)
        self.by_name: dict[str, Run] = {}
        self.origins: list[Origin] = []
        self.by_origin: dict[int, list[Run]] = defaultdict(list)
        epoch, previous = 0, None
        for position, name in enumerate(store.runs_with_cells()):
            info = store.info(name)
            risky = any("--risky" in command for command in info.commands[:1])
            origin = Origin(info.series, info.imported, risky)
            if origin not in self.origins:
                self.origins.append(origin)
            opened = None if info.imported else info.started
            if not opened or not previous or opened < previous:
                epoch += 1
            previous = opened
            deletions = None
            if not info.imported:
                deletions = store.remembered("deleted", name, partial(read_deletions, store, name))
            run = Run(info, position, self.origins.index(origin), epoch, deletions)
            self.by_name[name] = run
            self.by_origin[run.origin].append(run)
            if name == last:
                break

    def latest(self, origin: int) -> Run:
        return self.by_origin[origin][-1]

    def moment(self, row: Row) -> tuple[int, str, int]:
        """Sorts records as they happened. A long run, or a resumed one, can outlast a later one."""
        run = self.by_name[row.run]
        started = row.started or run.info.started or ""
        return run.epoch, started.removesuffix("Z"), run.position


def read_trails(runs: Runs, cases: Collection[str] | None = None) -> dict[CellKey, Trail]:
    """For each cell of `cases`, or of all cases:

    - its record in the latest run of each series, where one that never ran is an `error`;
    - its last two verdicts in each series;
    - back to its last pass or failure, the last record with each other outcome.
    """
    trails: dict[CellKey, Trail] = defaultdict(list)
    store, sieve = runs.store, _Sieve()
    with History(store) as history:
        for run in reversed(runs.by_name.values()):
            scope = None if cases is None else set(history.case_names(run.name, cases))
            if scope is not None and not scope and run is not runs.latest(run.origin):
                continue
            offsets = sieve.wanted(history, run, scope)
            if run is runs.latest(run.origin):
                rows = read_rows(store, run.name, with_missing=True)
            elif offsets:
                rows = rows_at(store, run.name, offsets)
            else:
                continue
            for row in rows:
                if cases is None or row.case in cases:
                    trails[row.device, row.case, row.api, row.subject, row.version].append(row)
    for trail in trails.values():
        trail.reverse()
    return trails


class _Sieve:
    """Takes runs newest first, and picks from the index the records that are still needed."""

    def __init__(self) -> None:
        self._once: dict[object, set[int]] = defaultdict(set)
        self._twice: dict[object, set[int]] = defaultdict(set)
        self._settled: dict[object, set[int]] = defaultdict(set)
        self._had: dict[object, set[int]] = defaultdict(set)
        self._spent: dict[object, Sequence[int]] = {}
        """The cases of the last slice of a kind to give nothing. The next often has the same."""
        self._current: dict[int, set[tuple[str | None, str | None]]] = {}

    def wanted(self, history: History, run: Run, scope: set[int] | None) -> list[int]:
        parts = history.slices(run.name)
        if run.origin not in self._current:
            declared = {(name, one) for name, every in run.info.versions.items() for one in every}
            self._current[run.origin] = declared | {(p.subject, p.version) for p in parts}
        offsets = []
        # All slices of a run are asked before any is noted, so that none shadows another.
        picked = []
        for part in parts:
            numbers, places = history.contents(part)
            column = self._column(part, run)
            settled, twice = self._settled[column], self._twice[run.origin, column]
            kind = (run.origin, column, part.outcome)
            if self._spent.get(kind) == numbers:
                continue
            if twice.issuperset(numbers) and settled.issuperset(numbers):
                self._spent[kind] = numbers
                continue
            cases = set(numbers) if scope is None else scope.intersection(numbers)
            wanted = cases - settled - self._had[column, part.outcome]
            if part.answered:
                wanted |= cases - twice
            if wanted:
                offsets += [at for case, at in zip(numbers, places, strict=True) if case in wanted]
                picked.append((column, part.outcome, wanted))
        for column, outcome, wanted in picked:
            if outcome in VERDICTS:
                self._twice[run.origin, column] |= wanted & self._once[run.origin, column]
        for column, outcome, wanted in picked:
            if outcome in VERDICTS:
                self._once[run.origin, column] |= wanted
            if outcome == Outcome.PASS or outcome in FAILURES:
                self._settled[column] |= wanted
            else:
                self._had[column, outcome] |= wanted
        return offsets

    def _column(self, part: Slice, run: Run) -> Sequence[object]:
        if (part.subject, part.version) in self._current[run.origin]:
            return part.device, part.api, part.subject, part.version
        # A nightly build has a new version every night. The past ones count as a single column.
        return part.device, part.api, part.subject, ()
