"""The diffs of the Compare page. Each is made by the code behind `harness diff`."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations

from harness.report.site.folder import Folder
from harness.report.site.kinds import Json, Look, Palette, row_name
from harness.report.site.public import Public
from harness.results.diff import Change, Diff
from harness.results.history import History
from harness.results.order import natural, version_order
from harness.results.rows import Row, Seen
from harness.results.selector import Selector, Term
from harness.results.sides import Differ, NothingToCompare, Side, load_side
from harness.results.store import Store

MOST_VALUES = 12
"""The newest values of an axis that are offered. Every two of them are compared."""

# A diff for every two runs would cost runs squared times cells.
MOST_RUN_PAIRS = 200
MOST_PAIRED_CELLS = 300_000


@dataclass(frozen=True)
class Axis:
    key: str
    subject: str | None
    values: Sequence[str]
    """Oldest first."""

    def selector(self, value: str) -> Selector:
        within = (Term("subject", "=", (self.subject,)),) if self.subject else ()
        return Selector((*within, Term(self.key, "=", (value,))))


def find_axes(store: Store, runs: Sequence[str]) -> Iterator[Axis]:
    releases: set[str] = set()
    versions: dict[str | None, set[str]] = defaultdict(set)
    declared: dict[str | None, Sequence[str]] = {}
    with History(store) as history:
        for run in runs:
            for subject, ordered in store.info(run).versions.items():
                if len(ordered) > 1:
                    declared[subject] = ordered
            for part in history.slices(run):
                if part.facts.get("android") not in (None, ""):
                    releases.add(str(part.facts["android"]))
                if part.version:
                    versions[part.subject].add(part.version)
    for owner in sorted(versions, key=natural):
        yield Axis("version", owner, version_order(versions[owner], declared.get(owner, ())))
    yield Axis("android", None, sorted(releases, key=natural))


def run_pairs(runs: int, cells: int) -> list[tuple[int, int]]:
    """The positions of the runs that are compared, where the largest run has so many cells."""

    def need(pair: tuple[int, int]) -> tuple[bool, bool, int, int]:
        # The latest run against its last week and whole weeks before that, then against the rest.
        old, new = pair
        gap = new - old
        odd = gap > 7 and gap % 7 != 0
        return new != runs - 1, odd, gap, -new

    most = min(MOST_RUN_PAIRS, max(1, MOST_PAIRED_CELLS // max(cells, 1)))
    return sorted(combinations(range(runs), 2), key=need)[:most]


@dataclass(frozen=True)
class Comparisons:
    store: Store
    runs: Sequence[str]
    latest: list[Row]
    """The rows of the newest run, as stored."""
    differ: Differ
    folder: Folder
    public: Public

    def write(self, cells: int) -> list[Json]:
        """`cells` is the size of the largest run."""
        axes = [axis for axis in find_axes(self.store, self.runs) if len(axis.values) > 1]
        of_runs = [self._of_runs(cells)] if len(self.runs) > 1 else []
        return of_runs + [self._of_values(axis) for axis in axes]

    def _of_runs(self, cells: int) -> Json:
        axis = Axis("run", None, self.runs)
        shown = self._shown(axis)
        pairs = {}
        for old, new in run_pairs(len(self.runs), cells):
            sides = [self._side(axis, at) for at in (old, new)]
            pairs[f"{old} {new}"] = self._shard(sides[0], sides[1])
        return _listing(shown, pairs, left_out=0)

    def _of_values(self, whole: Axis) -> Json:
        axis = Axis(whole.key, whole.subject, whole.values[-MOST_VALUES:])
        shown = self._shown(axis)
        sides = [self._side(axis, at) for at in range(len(axis.values))]
        pairs = {
            f"{old} {new}": self._shard(sides[old], sides[new])
            for old, new in combinations(range(len(sides)), 2)
        }
        return _listing(shown, pairs, left_out=len(whole.values) - len(axis.values))

    def _shown(self, axis: Axis) -> Axis:
        hide = self.public.redactor
        subject = axis.subject and hide.label("subject", axis.subject)
        return Axis(axis.key, subject, [hide.label(axis.key, value) for value in axis.values])

    def _side(self, axis: Axis, at: int) -> Side | None:
        """None where it has no cell, as in a run that broke before it had planned any."""
        try:
            return load_side(self.store, axis.selector(axis.values[at]), rows=self.latest)
        except NothingToCompare:
            return None

    def _shard(self, earlier: Side | None, later: Side | None) -> str:
        diff = Diff()
        if earlier is not None and later is not None:
            with suppress(NothingToCompare):
                diff = self.differ.between(earlier, later)
        return self.folder.shard(diff_to_json(self.public.diff(diff)))


def _listing(axis: Axis, pairs: dict[str, str], left_out: int) -> Json:
    return {
        "key": axis.key,
        "subject": axis.subject,
        "values": axis.values,
        "arguments": [shlex.quote(str(axis.selector(value))) for value in axis.values],
        "left_out": left_out,
        "pairs": pairs,
    }


def diff_to_json(diff: Diff) -> Json:
    """Takes a redacted diff. Rows, places, looks and contexts repeat, and each is written once."""
    rows: Palette[tuple[object, ...]] = Palette()
    places: Palette[tuple[str, str, bool, bool]] = Palette()
    looks: Palette[Look] = Palette()
    contexts: Palette[tuple[object, ...]] = Palette()

    def end(seen: Seen | None) -> tuple[int, int, int] | None:
        if seen is None:
            return None
        software = seen.facts.get("software") is True
        compile_only = seen.facts.get("compile_only") is True
        place = (seen.run, seen.device, software, compile_only)
        return rows[tuple(row_name(seen).values())], places[place], looks[Look.of(seen)]

    changes = [
        (one.kind, end(one.before), end(one.after), contexts[_context(one)]) for one in diff.changes
    ]
    return {
        "changes": changes,
        "rows": list(rows),
        "places": list(places),
        "kinds": [look.drawn() for look in looks],
        "contexts": list(contexts),
        "pairings": {str(way): count for way, count in diff.pairings.items()},
        "unanswered": diff.unanswered,
        "doubts": diff.doubts,
    }


def _context(change: Change) -> tuple[object, ...]:
    shifts = tuple((name, *pair) for name, pair in change.differs.items())
    measured = change.timings or change.growth
    return change.paired, shifts, change.movement if measured else change.cause
