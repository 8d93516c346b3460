"""What changed between two sets of cells."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from harness.results.cell import VERDICTS, Api, Fact, Outcome
from harness.results.expectations import Expectations
from harness.results.order import natural
from harness.results.pairing import (
    Column,
    Differences,
    Paired,
    Pairer,
    Pairing,
    common_versions,
    differences,
    how_paired,
)
from harness.results.past_timings import PastTimings
from harness.results.regression import (
    Cause,
    edited_between,
    fails,
    fails_unexpectedly,
    is_lost,
    regression,
    unanswered,
    works,
)
from harness.results.rows import PASS, Row, Seen, proven_outcome
from harness.results.statistics import Growth, compare_statistics
from harness.results.timing import THRESHOLD, Shift, compare_timings

RUNS = frozenset({"run"})
_MOST_FIGURES = 4
_UPDATED = (
    *("android", "os", "build", "driver", "driver_package", "compiler", "api_version"),
    "settings",
)


class Kind(StrEnum):
    """The kinds of change, most pressing first."""

    REGRESSION = "regression"
    LOST = "lost"
    FIX = "fix"
    CHANGED = "changed"
    FLAKY = "flaky"
    SLOWER = "slower"
    FASTER = "faster"
    GREW = "grew"
    SHRANK = "shrank"
    EDITED = "edited"
    ADDED = "added"
    REMOVED = "removed"


_RANK = {kind: rank for rank, kind in enumerate(Kind)}


def state(cell: Seen) -> str:
    """Such as "pass", "crash in compile" or "fail in load (flaky)"."""
    staged = cell.stage and cell.outcome != Outcome.PASS
    text = f"{cell.outcome} in {cell.stage}" if staged else str(cell.outcome)
    if cell.ever_wrong and cell.outcome != Outcome.WRONG:
        return f"{text} (flaky, once wrong)"
    return f"{text} (flaky)" if cell.flaky else text


def _side_text(cell: Seen | None, other: Seen | None) -> str:
    if cell is None or (isinstance(cell, Row) and cell.offset < 0):
        return "not run"
    # Otherwise the change would read "pass -> pass".
    unread = proven_outcome(cell) != cell.outcome
    if unread and other and proven_outcome(other) == Outcome.PASS:
        return f"{state(cell)} (nothing read back)"
    return state(cell)


@dataclass(frozen=True, slots=True)
class Change:
    kind: Kind
    before: Seen | None
    after: Seen | None
    paired: Paired | None = None
    differs: Differences = field(default_factory=dict)
    timings: tuple[Shift, ...] = ()
    cause: Cause | None = None
    """Of a regression."""
    growth: tuple[Growth, ...] = ()
    """The shader statistics that moved, worst first."""

    @property
    def cell(self) -> Seen:
        """The later of the two, where there is one."""
        cell = self.after or self.before
        assert cell is not None
        return cell

    @property
    def case(self) -> str:
        return self.cell.case

    @property
    def api(self) -> Api | None:
        return self.cell.api

    @property
    def movement(self) -> str:
        if self.timings or self.growth:
            shown = self.growth[:_MOST_FIGURES]
            if self.kind == Kind.SHRANK:
                shown = self.growth[::-1][:_MOST_FIGURES]
            parts = [str(each) for each in (*self.timings, *shown)]
            if len(self.growth) > len(shown):
                parts.append(f"and {len(self.growth) - len(shown)} more")
            return "; ".join(parts)
        return f"{_side_text(self.before, self.after)} -> {_side_text(self.after, self.before)}"


@dataclass(frozen=True)
class Update:
    """A device whose system or driver is not what it was."""

    device: str
    api: str | None
    differs: Differences


@dataclass(frozen=True)
class Diff:
    changes: Sequence[Change] = ()
    updates: Sequence[Update] = ()
    pairings: Mapping[Paired, int] = field(default_factory=dict)
    """How many pairs of cells were made in each way."""
    unanswered: int = 0
    """Later cells that are errors, whether or not they had a verdict before."""
    judged: int = 0
    """Pairs with a verdict on both sides."""
    still_failing: Sequence[Seen] = ()
    """Later cells that fail and are not expected to, and are no regression since it is not new."""
    doubts: Sequence[str] = ()
    """Why the changes may not be all, such as a run that was cut off on disk."""
    unjudged: Sequence[Seen] = ()
    """Later cells with a timing that moved, and too few samples or runs to say if by chance."""

    def of_kind(self, kind: Kind) -> list[Change]:
        return [change for change in self.changes if change.kind == kind]

    def count(self, kind: Kind) -> int:
        return len(self.of_kind(kind))

    @property
    def unanswered_apart_from_lost(self) -> int:
        """Errors of cells that have no verdict to lose."""
        lost = sum(unanswered(change.cell) for change in self.of_kind(Kind.LOST))
        return max(self.unanswered - lost, 0)

    @property
    def incomplete(self) -> bool:
        """Whether so much is missing that finding no regression proves nothing."""
        return bool(self.count(Kind.LOST) or self.doubts or (self.unanswered and not self.judged))

    @property
    def exit_code(self) -> int:
        if self.count(Kind.REGRESSION):
            return 1
        return 3 if self.incomplete else 0


def _harmless_kind(before: Seen, after: Seen) -> Kind | None:
    """The change between two paired cells that is neither a regression nor a loss, timing apart."""
    if before.outcome not in VERDICTS or after.outcome not in VERDICTS:
        if before.outcome == after.outcome:
            return None
        return Kind.CHANGED
    if edited_between(before, after):
        return Kind.EDITED
    was_flaky, is_flaky = (one.flaky and not one.ever_wrong for one in (before, after))
    if was_flaky and is_flaky:
        return None
    if was_flaky or is_flaky:
        return Kind.CHANGED if fails(after) else Kind.FLAKY
    if works(after) and not works(before):
        return Kind.FIX
    old, new = ((proven_outcome(one), one.stage, one.ever_wrong) for one in (before, after))
    if old == new or (works(before) and works(after) and old[0] == new[0]):
        return None
    return Kind.CHANGED


def _measured_kind(timings: Sequence[Shift], growth: Sequence[Growth]) -> Kind | None:
    if any(shift.slower for shift in timings):
        return Kind.SLOWER
    if growth and growth[0].ratio > 1:
        return Kind.GREW
    if timings:
        return Kind.FASTER
    if growth:
        return Kind.SHRANK
    return None


def updated(before: Mapping[str, Fact], after: Mapping[str, Fact]) -> Differences:
    """The facts that tell of a system or driver update, each with its old and new value."""
    pairs = {name: (before.get(name), after.get(name)) for name in _UPDATED}
    return {
        name: (old, new)
        for name, (old, new) in pairs.items()
        if old is not None and new is not None and str(old) != str(new)
    }


def ordered(changes: Iterable[Change]) -> list[Change]:
    def order(change: Change) -> tuple[object, ...]:
        cell = change.cell
        return (
            _RANK[change.kind],
            -change.growth[0].ratio if change.kind == Kind.GREW else 0,
            cell.case,
            natural(cell.device),
            str(cell.api),
            natural(cell.version),
        )

    return sorted(changes, key=order)


def compare(
    before: Iterable[Seen],
    after: Iterable[Seen],
    across: Collection[str] = RUNS,
    *,
    expectations: Expectations | None = None,
    threshold: float = THRESHOLD,
    past: PastTimings | None = None,
) -> Diff:
    """`across` names what the sides differ in by design, such as "run", "version" or "android"."""
    comparison = Comparison(expectations or Expectations(), threshold, frozenset(across), past)
    earlier, later = comparison.groups(before), comparison.groups(after)
    changes: list[Change] = []
    for name in earlier | later:
        changes += comparison.of_case(earlier.get(name, []), later.get(name, []))
    return comparison.diff(changes, [cell for cells in later.values() for cell in cells])


class Comparison:
    """Judges pairs of cells. Most cases ran on the same columns, so those are paired once."""

    def __init__(
        self,
        expectations: Expectations,
        threshold: float,
        across: frozenset[str] = RUNS,
        past: PastTimings | None = None,
    ):
        self._past = past
        self._unjudged: list[Seen] = []
        self._expectations, self._threshold, self._across = expectations, threshold, across
        # Between nights, a cell without a partner is new or gone. On any other axis the sides
        # seldom have the same devices, and a failure is held against the nearest verdict.
        self._pairer = Pairer(nearest=not RUNS.issuperset(across))
        self._columns: dict[tuple[object, ...], Column] = {}
        self._pairings: dict[tuple[tuple[Column, ...], ...], Pairing] = {}
        self._relations: dict[tuple[Column, Column], tuple[Paired, Differences]] = {}
        self._steady: dict[tuple[object, ...], Paired] = {}
        self._ways: Counter[Paired] = Counter()
        self._updates: dict[tuple[str, str | None], Update] = {}
        self._judged = 0

    def diff(self, changes: Iterable[Change], later: Sequence[Seen]) -> Diff:
        changes = ordered(changes)
        regressed = {change.cell.key for change in changes if change.kind == Kind.REGRESSION}
        later = [cell for cell in later if cell.outcome != PASS or cell.ever_wrong]
        failing = (cell for cell in later if fails_unexpectedly(cell, self._expectations))
        return Diff(
            changes,
            sorted(self._updates.values(), key=lambda u: (natural(u.device), str(u.api))),
            {way: self._ways[way] for way in Paired if self._ways[way]},
            unanswered=sum(map(unanswered, later)),
            judged=self._judged,
            still_failing=[cell for cell in failing if cell.key not in regressed],
            unjudged=self._unjudged,
        )

    def groups(self, cells: Iterable[Seen]) -> dict[tuple[object, ...], list[Seen]]:
        by_api, by_subject = "api" not in self._across, "subject" not in self._across
        groups: dict[tuple[object, ...], list[Seen]] = defaultdict(list)
        for cell in cells:
            groups[cell.case, by_api and cell.api, by_subject and cell.subject].append(cell)
        return groups

    def of_case(self, before: list[Seen], after: list[Seen]) -> Iterator[Change]:
        earlier, later = tuple(map(self._column, before)), tuple(map(self._column, after))
        pairing = self._pairing(earlier, later)
        pairs = list(pairing.pairs)
        for index, nearest in pairing.spare_before:
            if not nearest:
                yield Change(Kind.REMOVED, before[index], None)
            elif fails(before[index]):
                pairs.append(nearest)
        for index, nearest in pairing.spare_after:
            if not nearest:
                yield self.added(after[index])
            elif fails(after[index]) or unanswered(after[index]):
                pairs.append(nearest)
        for pair in pairs:
            relation = self._relation(earlier[pair.before], later[pair.after])
            change = self._change(before[pair.before], after[pair.after], *relation)
            if change:
                yield change

    def added(self, cell: Seen) -> Change:
        cause = regression(None, cell, self._expectations)
        if cause:
            return Change(Kind.REGRESSION, None, cell, cause=cause)
        return Change(Kind.ADDED, None, cell)

    def steady(self, old: Row, new: Row) -> bool:
        """A quick `change` for one cell's two records. It counts them only if it returns True."""
        if new.packed_measurements or not _plain_passes(old, new):
            return False
        name = (new.device, new.api, new.subject, new.version, id(old.facts), id(new.facts))
        paired = self._steady.get(name)
        if paired is None:
            paired = self._steady[name] = self._relation(self._column(old), self._column(new))[0]
        self._ways[paired] += 1
        self._judged += 1
        return True

    def change(self, old: Seen, new: Seen) -> Change | None:
        return self._change(old, new, *self._relation(self._column(old), self._column(new)))

    def _change(self, old: Seen, new: Seen, paired: Paired, differs: Differences) -> Change | None:
        self._ways[paired] += 1
        if old.outcome in VERDICTS and new.outcome in VERDICTS:
            self._judged += 1
        if not _plain_passes(old, new):
            cause = regression(old, new, self._expectations)
            if cause:
                return Change(Kind.REGRESSION, old, new, paired, differs, cause=cause)
            if is_lost(old, new, self._expectations):
                return Change(Kind.LOST, old, new, paired, differs)
            kind = _harmless_kind(old, new)
            if kind:
                return Change(kind, old, new, paired, differs)
        figures = new.measurements
        if not figures or paired == Paired.ANY or not (works(old) and works(new)):
            return None
        # Timings are one device's own, but any two with the same GPU compile for the same thing.
        moved = self._shifts(old, new) if paired == Paired.DEVICE else ()
        growth = compare_statistics(old.measurements, figures)
        kind = _measured_kind(moved, growth)
        if not kind:
            return None
        return Change(kind, old, new, paired, differs, moved, growth=growth)

    def _shifts(self, old: Seen, new: Seen) -> tuple[Shift, ...]:
        before, after = old.measurements, new.measurements
        software = new.facts.get("software") is True
        found = compare_timings([before], after, self._threshold, software=software)
        if self._past and (found.shifts or found.unjudged):
            runs = [*self._past.before(old), before]
            found = compare_timings(runs, after, self._threshold, software=software)
        if found.unjudged:
            self._unjudged.append(new)
        return found.shifts

    def _column(self, cell: Seen) -> Column:
        answered = cell.outcome in VERDICTS
        name = (cell.device, cell.api, cell.subject, cell.version, id(cell.facts), answered)
        column = self._columns.get(name)
        if column is None:
            column = self._columns[name] = Column(*name[:4], cell.facts, answered)
        return column

    def _pairing(self, before: tuple[Column, ...], after: tuple[Column, ...]) -> Pairing:
        sides = (before, after)
        if sides not in self._pairings:
            stayed = common_versions(*sides) if RUNS.issuperset(self._across) else ()
            self._pairings[sides] = self._pairer.pair(*sides, stayed)
        return self._pairings[sides]

    def _relation(self, old: Column, new: Column) -> tuple[Paired, Differences]:
        """How the two are paired and what differs. Notes a device that took an update."""
        columns = (old, new)
        if columns not in self._relations:
            paired, _ = self._relations[columns] = how_paired(*columns), differences(*columns)
            update = updated(old.facts, new.facts)
            if update and paired == Paired.DEVICE and old.api == new.api:
                self._updates[new.device, new.api] = Update(new.device, new.api, update)
        return self._relations[columns]


def _plain_passes(old: Seen, new: Seen) -> bool:
    """Whether both are like passes. Nearly every pair is, and then needs no judging."""
    alike = old.case_hash == new.case_hash and old.read_back == new.read_back
    steady = not (old.flaky or new.flaky or old.ever_wrong or new.ever_wrong)
    return alike and steady and old.outcome == new.outcome == PASS
