"""The state of the rack: each cell's latest verdict, and what has regressed or is lost.

docs/reference/results.md gives the rules.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from harness.results.cell import FAILURES, VERDICTS, Outcome
from harness.results.departed import Departed
from harness.results.diff import Change, Comparison, Diff, Kind
from harness.results.expectations import Expectations, Verdict, judge
from harness.results.history import History
from harness.results.past_timings import PastTimings
from harness.results.regression import Cause, fails
from harness.results.rows import NEVER_RAN, NOT_FOUND, Row, proven_outcome
from harness.results.store import State, Store
from harness.results.timing import THRESHOLD
from harness.results.trails import CellKey, Run, Runs, Trail, read_trails
from harness.results.versions import with_later_versions

TESTED = FAILURES | {Outcome.PASS, Outcome.UNVERIFIED}
NOTHING_TESTED = "No cell was tested: none passed and none failed."
_PRESSING = (Kind.REGRESSION, Kind.LOST)


@dataclass(frozen=True)
class Standing:
    cells: list[Row]
    """Each cell's latest verdict. A lost one is the record that lost it, unless it last failed."""
    diff: Diff
    versions: Mapping[str, tuple[str, ...]]
    """Each subject's versions, as they were last declared."""
    runs: frozenset[str]
    """Deleting one of these runs would take a verdict, a regression or a loss out of view."""
    expectations: Expectations

    @cached_property
    def counts(self) -> Counter[Verdict]:
        """Of the cells. One that no run found is lost, and is not counted as an error too."""
        return Counter(judge(c, self.expectations) for c in self.cells if c.message != NOT_FOUND)


def exit_code(counts: Counter[Verdict], diff: Diff) -> int:
    """The state of a run or of the rack, for every view: 1 is red, 3 is amber and 0 is clean."""
    if counts[Verdict.NEW] or diff.count(Kind.REGRESSION):
        return 1
    unanswered = any(verdict.fails_job for verdict in counts)
    if unanswered or diff.count(Kind.LOST) or diff.doubts:
        return 3
    return 0


def load_standing(
    store: Store,
    expectations: Expectations | None = None,
    *,
    last: str | None = None,
    threshold: float = THRESHOLD,
) -> Standing:
    """With `last`, the runs after that one are left out."""
    runs = Runs(store, last)
    judging = _Judging(runs, expectations or Expectations(), threshold)
    trails = read_trails(runs)
    if len(runs.origins) > 1:
        for trail in trails.values():
            trail.sort(key=runs.moment)
    return judging.standing(trails)


def diff_of_run(store: Store, run: str, expectations: Expectations | None = None) -> Diff:
    """The standing as of one run, cut down to the cells that the run answers for."""
    runs = Runs(store, last=run)
    if run not in runs.by_name:
        return Diff(doubts=[NOTHING_TESTED])
    own = runs.by_name[run]
    cases = None
    if len(runs.origins) > 1:
        with History(store) as history:
            series = runs.by_origin[own.origin]
            cases = {case for one in series for case in history.case_names(one.name).values()}
        cases.update(store.planned_cases(run))
    trails = read_trails(runs, cases)
    judging = _Judging(runs, expectations or Expectations(), THRESHOLD, only=own)
    return judging.standing(trails).diff


def cut_off(run: str) -> str:
    return f"Run {run} was cut off on disk, and may lack cells. Finish it with --resume."


class _Judging:
    def __init__(
        self, runs: Runs, expectations: Expectations, threshold: float, only: Run | None = None
    ):
        self._runs, self._expectations, self._only = runs, expectations, only
        self._comparison = Comparison(expectations, threshold, past=PastTimings(runs.store))
        self._origin_of = {name: run.origin for name, run in runs.by_name.items()}
        self._latest_of_series = {
            name: runs.latest(origin).name for name, origin in self._origin_of.items()
        }
        self._main: set[int] = set()
        self._in_use: set[str] = set()

    def standing(self, trails: dict[CellKey, Trail]) -> Standing:
        departed = Departed(self._runs, trails)
        self._in_use.update(departed.runs)
        self._main = self._main_series(trails.values())
        since = self._only or max(map(self._runs.latest, self._main), key=_position, default=None)
        if since is None:
            diff = Diff(doubts=[NOTHING_TESTED])
            return Standing([], diff, {}, frozenset(self._in_use), self._expectations)
        recent = {run.name for run in self._runs.by_name.values() if run.position >= since.position}

        cells, changes = [], []
        succeeded: set[int] = set()
        for trail in trails.values():
            if self._is_steady(trail):
                if not self._only or trail[1].run in recent:
                    cells.append(trail[1])
                continue
            inherited = departed.past_of(trail)
            succeeded.update(map(id, inherited))
            shown, found = self._judge(inherited + trail, len(inherited))
            if shown and (not self._only or shown.run in recent or self._lost_by_only(found)):
                cells.append(shown)
                changes += [c for c in found if c.kind in _PRESSING or c.cell.run in recent]
        for last in departed.last_records():
            if id(last) not in succeeded and self._just_left(last, recent):
                changes.append(Change(Kind.REMOVED, last, None))
        if len(self._runs.by_name) == 1:
            # Nothing is new in the first run of all.
            changes = []

        versions: dict[str, tuple[str, ...]] = {}
        for run in self._runs.by_name.values():
            versions.update(run.info.versions)
        changes = with_later_versions(changes, cells, versions, self._expectations)
        for change in changes:
            if change.kind in _PRESSING:
                self._in_use.update(one.run for one in (change.before, change.after) if one)
            if change.cause == Cause.ADDED:
                # Alone, the latest run would count as the first of all.
                self._in_use.update(list(self._runs.by_name)[-2:])
        self._in_use.update(cell.run for cell in cells)
        diff = replace(self._comparison.diff(changes, cells), doubts=self._doubts(recent, cells))
        return Standing(cells, diff, versions, frozenset(self._in_use), self._expectations)

    def _lost_by_only(self, changes: Sequence[Change]) -> bool:
        assert self._only
        return any(one.kind == Kind.LOST and one.cell.run == self._only.name for one in changes)

    def _doubts(self, recent: set[str], cells: Sequence[Row]) -> list[str]:
        doubts = [
            cut_off(name)
            for name, run in self._runs.by_name.items()
            if name in recent and run.info.state == State.TORN
        ]
        doubts += [
            f"Run {name} is damaged, and is left out. `harness matrix {name}` says how to mend it."
            for name in self._runs.store.damaged
        ]
        if not any(cell.outcome in TESTED for cell in cells):
            doubts.append(NOTHING_TESTED)
        return doubts

    def _main_series(self, trails: Iterable[Trail]) -> set[int]:
        """Returns the series that select the whole project, and the one with the most cells."""
        if len(self._runs.origins) == 1:
            return {0} if any(trails) else set()
        widths: Counter[int] = Counter()
        for trail in trails:
            widths.update({self._origin_of[row.run] for row in trail})
        whole = {origin for origin in widths if self._runs.origins[origin].selects_all}
        widest = max(widths, key=lambda origin: (widths[origin], origin in whole), default=None)
        if widest is None:
            return whole
        return whole | {widest}

    def _judge(self, trail: Trail, inherited: int) -> tuple[Row | None, list[Change]]:
        """The record to show for a cell, and its changes. Its trail may start with others' rows."""
        last = trail[-1]
        if not inherited and self._ran_twice(trail):
            change = self._comparison.change(trail[0], last)
            return last, [change] if change else []
        verdicts = [row for row in trail if row.outcome in VERDICTS]
        lacking = self._latest_that_lacks(trail[inherited:])
        if not verdicts:
            if lacking:
                return None, []
            return last, []
        now = verdicts[-1]
        silent = self._silence(trail, now, lacking)
        if (silent or lacking) and self._expectations.is_gone(now):
            return None, []
        changes = []
        if silent:
            self._in_use.update(row.run for row in trail)
            changes.append(self._comparison.change(now, silent))
        elif lacking and self._just_left(now, {lacking.name}) and not fails(now):
            # A run that did not look at the project cannot tell a deleted case from a lost one.
            return now, [Change(Kind.REMOVED, now, None)]
        # A run by hand that gets no answer must not hide what regressed in the night.
        if not silent or (fails(now) and self._origin_of[silent.run] not in self._main):
            before = self._held_against(verdicts)
            if before:
                changes.append(self._comparison.change(before, now))
            else:
                changes.append(self._comparison.added(now))
        shown = silent or now
        if fails(now) and now.key == last.key:
            # The cell's own failure stays in view until a verdict replaces it.
            shown = now
        return shown, list(filter(None, changes))

    def _is_steady(self, trail: Trail) -> bool:
        """Whether it is two like passes of one series, up to its latest run, as most trails are."""
        if len(trail) != 2 or self._latest_of_series[trail[0].run] != trail[1].run:
            return False
        return self._comparison.steady(trail[0], trail[1])

    def _ran_twice(self, trail: Trail) -> bool:
        """Whether it is two verdicts of one series, up to its latest run."""
        if len(trail) != 2:
            return False
        before, now = trail
        in_step = self._latest_of_series[before.run] == now.run
        return in_step and before.outcome in VERDICTS and now.outcome in VERDICTS

    def _latest_that_lacks(self, trail: Trail) -> Run | None:
        """The newest run that ends one of the cell's series, and came after its last record."""
        position = self._runs.by_name[trail[-1].run].position
        origins = {self._origin_of[row.run] for row in trail}
        later = [run for run in map(self._runs.latest, origins) if run.position > position]
        # What --lf selects depends on the run before it, so it cannot be said to lack a cell.
        later = [run for run in later if "--lf" not in run.info.series.narrowed]
        later = [run for run in later if all(row.run != run.name for row in trail)]
        return max(later, key=_position, default=None)

    def _silence(self, trail: Trail, now: Row, lacking: Run | None) -> Row | None:
        """Returns the record that shows the cell to be lost, or None if it is not lost."""
        last = trail[-1]
        if lacking and lacking.deletions:
            # Only a run that came to its end shows that the cell is not there to be found.
            why = NOT_FOUND if lacking.info.state == State.FINISHED else NEVER_RAN
            return Row(lacking.name, *last.key, Outcome.ERROR, None, why, {}, now.facts)
        if last is now:
            return None
        own = self._main | {self._origin_of[row.run] for row in trail if row.outcome in VERDICTS}
        for row in reversed(trail):
            if row is now:
                break
            origin = self._origin_of[row.run]
            # Only runs with --risky run a risky case. The others skip it, and lose nothing.
            spared = self._runs.origins[self._origin_of[now.run]].risky and (
                row.outcome == Outcome.SKIPPED and not self._runs.origins[origin].risky
            )
            if origin in own and not spared:
                return row
        return None

    def _held_against(self, verdicts: Trail) -> Row | None:
        """The earlier verdict that the last one is compared with."""
        *earlier, now = verdicts
        if not earlier:
            return None
        if not fails(now):
            stopped = self._last_before_it_stopped(earlier, now)
            if stopped and not self._expectations.is_gone(stopped):
                return stopped
        # The cell's home is the main series that ran it last, so that runs by hand in between
        # neither use up a change nor hide it.
        origins = [self._origin_of[row.run] for row in verdicts]
        home = next((one for one in reversed(origins) if one in self._main), origins[-1])
        at_home = [at for at, origin in enumerate(origins) if origin == home]
        # The verdict before the last one at home.
        start = at_home[-2] if len(at_home) > 1 else None
        if not fails(now):
            if start is not None and origins[-1] == home:
                return earlier[start]
            return earlier[-1]
        for row in reversed(earlier[start:]):
            if not fails(row):
                return row
        if start is None:
            return None
        return earlier[start]

    def _last_before_it_stopped(self, earlier: Trail, now: Row) -> Row | None:
        """For a cell that is unsupported or unverified: the better verdict that it last had."""
        outcome = proven_outcome(now)
        if outcome not in (Outcome.UNSUPPORTED, Outcome.UNVERIFIED):
            return None
        for row in reversed(earlier):
            if fails(row):
                return None
            if proven_outcome(row) not in (outcome, Outcome.UNSUPPORTED):
                return row
        return None

    def _just_left(self, last: Row, recent: set[str]) -> bool:
        """Whether a recent run is the first of the cell's series to lack it."""
        series = self._runs.by_origin[self._origin_of[last.run]]
        if last.outcome not in VERDICTS or len(series) < 2:
            return False
        return series[-2].name == last.run and series[-1].name in recent


def _position(run: Run) -> int:
    return run.position
