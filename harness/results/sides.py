"""Finds in the store the two sides that a diff compares."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import msgspec

from harness.errors import InputError
from harness.results.cell import VERDICTS, Fact
from harness.results.deletions import read_deletions
from harness.results.diff import Diff, Kind, compare, ordered
from harness.results.expectations import Expectations
from harness.results.history import History, Slice
from harness.results.pairing import hardware
from harness.results.past_timings import PastTimings
from harness.results.rows import Row, read_rows, rows_at, selectable
from harness.results.selector import Selector, Term, listing
from harness.results.standing import cut_off, diff_of_run, load_standing
from harness.results.store import State, Store
from harness.results.timing import THRESHOLD


class NothingToCompare(InputError):
    """Raised where the answer would otherwise be an empty "no regressions"."""


@dataclass(frozen=True)
class Side:
    selector: Selector
    rows: list[Row]
    runs: Sequence[str]


def parse_side(store: Store, text: str) -> Selector:
    """A selector, or a run alone. Runs are resolved; the start of an id may name several."""
    named = any(sign in text for sign in "=<>")
    if named:
        selector = Selector.parse(text)
    else:
        selector = Selector((Term("run", "=", (text,)),))
    terms = []
    for term in selector.terms:
        if term.key == "run" and term.operator in ("=", "!="):
            runs = [run for value in term.values for run in _runs_named(store, value, named)]
            term = replace(term, values=tuple(runs))
        terms.append(term)
    return Selector(tuple(terms))


def _runs_named(store: Store, value: str, named: bool) -> list[str]:
    runs = store.runs_with_cells()
    if value in runs or "*" in value:
        return [value]
    try:
        return [run for run in runs if value and run.startswith(value)] or [store.resolve(value)]
    except InputError as error:
        if named or not runs:
            raise
        with History(store) as history:
            columns = [part.selectable for part in history.slices(runs[-1])]
        keys = [key for column in columns for key, there in column.items() if str(there) == value]
        if keys:
            raise InputError(f"{error} Did you mean {keys[0]}={value}?") from None
        raise InputError(f"{error} For anything else give a key: version={value}") from None


def diff_selected(
    store: Store,
    before: Selector,
    after: Selector,
    expectations: Expectations | None = None,
    *,
    threshold: float = THRESHOLD,
) -> Diff:
    differ = Differ(store, expectations, threshold)
    return differ.between(load_side(store, before), load_side(store, after))


class Differ:
    """Makes the diffs of one store, and reads what several of them need only once."""

    def __init__(
        self,
        store: Store,
        expectations: Expectations | None = None,
        threshold: float = THRESHOLD,
        standing: Diff | None = None,
    ):
        """`standing` is its changes as of the latest run, if they are at hand."""
        self._store, self._expectations, self._threshold = store, expectations, threshold
        self._past, self._standing = PastTimings(store), standing
        self._of_run: dict[str, Diff] = {}

    def between(self, earlier: Side, later: Side) -> Diff:
        store, expectations, last = self._store, self._expectations, later.runs[-1]
        diff = diff_sides(earlier, later, expectations, threshold=self._threshold, past=self._past)
        if len(later.runs) > 1:
            standing = self._standing
            if standing is None or last != store.resolve():
                standing = load_standing(store, expectations, last=last).diff
            return with_losses(diff, later, standing)
        if store.info(last).state == State.TORN:
            diff = replace(diff, doubts=[cut_off(last)])
        # Only a run that looked at the project can tell that a cell it lacks was not deleted.
        if diff.count(Kind.REMOVED) and read_deletions(store, last):
            return with_losses(diff, later, self.of_run(last))
        return diff

    def of_run(self, run: str) -> Diff:
        if run not in self._of_run:
            self._of_run[run] = diff_of_run(self._store, run, self._expectations)
        return self._of_run[run]


def diff_sides(
    earlier: Side,
    later: Side,
    expectations: Expectations | None = None,
    *,
    threshold: float = THRESHOLD,
    past: PastTimings | None = None,
) -> Diff:
    before, after = earlier.selector, later.selector
    _need_common_case(earlier.rows, later.rows, str(before), str(after))
    across = {term.key for term in set(before.terms) ^ set(after.terms)}
    diff = compare(
        earlier.rows, later.rows, across, expectations=expectations, threshold=threshold, past=past
    )
    if not diff.pairings and not diff.unanswered:
        raise NothingToCompare(
            f"{before} and {after} have no case with a verdict on the same API and subject. "
            "To compare across one, name it on both sides, as in: api=opencl api=vulkan"
        )
    return diff


def with_losses(diff: Diff, later: Side, standing: Diff) -> Diff:
    """Adds the standing's lost cells, which an old verdict or `removed` would otherwise hide."""
    lost = {change.cell.key: change for change in standing.of_kind(Kind.LOST)}
    changes = []
    for change in diff.changes:
        if change.kind in (Kind.LOST, Kind.REMOVED):
            change = lost.pop(change.cell.key, change)
        changes.append(change)
    old = (row for row in later.rows if row.key in lost)
    changes += [lost[row.key] for row in old if row.run != lost[row.key].cell.run]
    return replace(diff, changes=ordered(changes))


def load_side(store: Store, selector: Selector, rows: list[Row] | None = None) -> Side:
    """Where a side spans several runs, each of its cells is the latest verdict among them.

    `rows` are those of one run, read with the missing ones, if they are at hand.
    """

    def read(run: str) -> list[Row]:
        if rows and rows[0].run == run:
            held = rows
        else:
            held = read_rows(store, run, with_missing=True)
        if selector.asks_facts:
            return with_last_facts(store, run, held)
        return held

    store.resolve()
    every = store.runs_with_cells()
    runs = [run for run in every if selector.only("run").matches({"run": run})]
    if not runs:
        raise _no_match(selector, [{"run": run} for run in every])
    if len(runs) > 1:
        with History(store) as history:
            return _across_runs(history, runs, selector, read)
    held = read(runs[0])
    chosen = select(held, selector.without("run"))
    if not chosen:
        raise _no_match(selector, map(selectable, held))
    return Side(selector, chosen, runs)


def with_last_facts(store: Store, run: str, rows: list[Row]) -> list[Row]:
    """Cells of a device that never answered get the facts that it last had.

    Otherwise `family=Mali` would select the live Mali phones alone, and find nothing amiss.
    """
    silent = {(r.device, r.api) for r in rows if not r.facts and r.outcome not in VERDICTS}
    if not silent:
        return rows
    facts = {(row.device, row.api): row.facts for row in rows if row.facts}
    runs = store.runs()
    with History(store) as history:
        for earlier in reversed(runs[: runs.index(run)]):
            if silent <= facts.keys():
                break
            facts = {(p.device, p.api): p.facts for p in history.slices(earlier) if p.facts} | facts
    filled = []
    for row in rows:
        if not row.facts and row.outcome not in VERDICTS:
            row = msgspec.structs.replace(row, facts=facts.get((row.device, row.api), row.facts))
        filled.append(row)
    return filled


def select(rows: list[Row], selector: Selector) -> list[Row]:
    """The rows of one run that match. Each case and each column is asked once."""
    if not selector.terms:
        return rows
    of_case, of_column = selector.only("case"), selector.without("case")
    cases = {case for case in {row.case for row in rows} if of_case.matches({"case": case})}
    columns: dict[tuple[object, ...], bool] = {}
    chosen = []
    for row in rows:
        column = (row.device, row.api, row.subject, row.version, id(row.facts))
        if column not in columns:
            columns[column] = of_column.matches(selectable(row))
        if columns[column] and row.case in cases:
            chosen.append(row)
    return chosen


class _Names:
    """Today's name of a device that an older run may have known under another."""

    def __init__(self) -> None:
        self._owners: dict[object, str] = {}
        self._names: dict[str, str] = {}

    def meet(self, columns: Sequence[Slice]) -> None:
        """Takes runs newest first. Two entries of one run are never the same device."""
        here = {column.device for column in columns}
        for column in columns:
            identity = hardware(column.facts)
            if not identity:
                continue
            owner = self._owners.setdefault(identity, column.device)
            if owner in here:
                owner = column.device
            self._names.setdefault(column.device, owner)

    def column(self, part: Slice) -> tuple[object, ...]:
        return self._names.get(part.device, part.device), part.api, part.subject, part.version


def _across_runs(
    history: History, runs: Sequence[str], selector: Selector, read: Callable[[str], list[Row]]
) -> Side:
    of_case, of_column = selector.only("case"), selector.without("case")
    verdicts: list[Row] = []
    silent: list[Row] = []
    seen: dict[tuple[object, ...], set[int]] = defaultdict(set)
    newest, names = None, _Names()
    for run in reversed(runs):
        parts = [part for part in history.slices(run) if of_column.matches(part.selectable)]
        if not parts and run != runs[-1]:
            continue
        if newest is None:
            # Read whole, for its errors and for the cells that it still owes.
            rows = select(read(run), selector)
            silent = [row for row in rows if row.outcome not in VERDICTS]
            verdicts = [row for row in rows if row.outcome in VERDICTS]
            if rows:
                newest = run
        numbered = history.case_names(run).items() if of_case.terms else ()
        unwanted = {number for number, case in numbered if not of_case.matches({"case": case})}
        offsets: list[int] = []
        names.meet(history.slices(run))
        for part in (part for part in parts if part.answered):
            cases, places = history.contents(part)
            new = set(cases).difference(seen[names.column(part)], unwanted)
            seen[names.column(part)] |= new
            if new and run != newest:
                offsets += [at for case, at in zip(cases, places, strict=True) if case in new]
        if offsets:
            verdicts += rows_at(history.store, run, offsets)
    if newest is None:
        there = [part.selectable for run in runs for part in history.slices(run)]
        if any(map(of_column.matches, there)):
            cases_there = {case for run in runs for case in history.case_names(run).values()}
            raise _no_match(of_case, ({"case": case} for case in cases_there))
        raise _no_match(of_column, there)
    if silent:
        answered = {row.key for row in verdicts}
        silent = [row for row in silent if row.key not in answered]
    return Side(selector, verdicts + silent, runs)


def _no_match(selector: Selector, there: Iterable[dict[str, Fact]]) -> NothingToCompare:
    return NothingToCompare(f"no cell matches {selector}. {selector.why_nothing(there)}".strip())


def _need_common_case(before: Sequence[Row], after: Sequence[Row], *names: str) -> None:
    sides = [{row.case for row in rows} for rows in (before, after)]
    if sides[0].isdisjoint(sides[1]):
        held = [listing(sorted(cases), 5) or "none" for cases in sides]
        raise NothingToCompare(
            f"the two sides have no case in common. In {names[0]}: {held[0]}. "
            f"In {names[1]}: {held[1]}."
        )
