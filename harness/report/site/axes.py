"""Diffs between Android releases and between versions of a subject, judged ahead of time."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

from harness.report.site.folder import Folder
from harness.report.site.kinds import Json, Look, Palette, row_name
from harness.report.site.public import Public
from harness.results.diff import Change, Diff
from harness.results.expectations import Expectations
from harness.results.history import History
from harness.results.order import natural, version_order
from harness.results.rows import Row, Seen
from harness.results.selector import Selector, Term
from harness.results.sides import NothingToCompare, Side, diff_sides, load_side, with_losses
from harness.results.store import Store

MOST_VALUES = 12
"""The newest values of an axis that are offered. Every two of them are compared."""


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


@dataclass(frozen=True)
class AxisWriter:
    store: Store
    runs: Sequence[str]
    latest: list[Row]
    """The rows of the newest run, as stored."""
    standing: Diff
    expectations: Expectations | None
    folder: Folder
    public: Public
    looks: Palette[Look]

    def write(self) -> list[Json]:
        axes = [axis for axis in find_axes(self.store, self.runs) if len(axis.values) > 1]
        return [self._axis(axis) for axis in axes]

    def _axis(self, axis: Axis) -> Json:
        hide = self.public.redactor
        values = axis.values[-MOST_VALUES:]
        sides = [self._side(axis.selector(value)) for value in values]
        shown = Axis(
            axis.key,
            axis.subject and hide.label("subject", axis.subject),
            [hide.label(axis.key, value) for value in values],
        )
        pairs = {}
        for old, new in combinations(range(len(values)), 2):
            try:
                diff = diff_sides(sides[old], sides[new], self.expectations)
                diff = with_losses(diff, sides[new], self.standing)
                found = self._changes(self.public.diff(diff))
            except NothingToCompare:
                found = {"changes": None}
            selectors = (str(shown.selector(shown.values[at])) for at in (old, new))
            found["command"] = shlex.join(["harness", "diff", *selectors])
            pairs[f"{old} {new}"] = self.folder.shard(found)
        return {
            "key": axis.key,
            "subject": shown.subject,
            "values": shown.values,
            "left_out": len(axis.values) - len(values),
            "pairs": pairs,
        }

    def _side(self, selector: Selector) -> Side:
        on_site = Selector((*selector.terms, Term("run", "=", tuple(self.runs))))
        return load_side(self.store, on_site, rows=self.latest)

    def _changes(self, diff: Diff) -> Json:
        """Rows, places and lists of differing facts repeat, and each is written once."""
        rows: Palette[tuple[object, ...]] = Palette()
        places: Palette[tuple[str, str, bool, bool]] = Palette()
        contexts: Palette[tuple[object, ...]] = Palette()

        def end(seen: Seen | None) -> object:
            return seen and (
                rows[tuple(row_name(seen).values())],
                places[
                    seen.run,
                    seen.device,
                    seen.facts.get("software") is True,
                    seen.facts.get("compile_only") is True,
                ],
                self.looks[Look.of(seen)],
            )

        changes = [
            (one.kind, end(one.before), end(one.after), contexts[_context(one)])
            for one in diff.changes
        ]
        pairings: Mapping[str, int] = {str(way): count for way, count in diff.pairings.items()}
        return {
            "changes": changes,
            "rows": list(rows),
            "places": list(places),
            "contexts": list(contexts),
            "pairings": pairings,
            "unanswered": diff.unanswered,
        }


def _context(change: Change) -> tuple[object, ...]:
    shifts = tuple((name, *pair) for name, pair in change.differs.items())
    return change.paired, shifts, "; ".join(map(str, change.timings))
