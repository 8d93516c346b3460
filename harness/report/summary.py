"""One run or the standing, judged and counted: what the terminal and Markdown both draw."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from harness.errors import InputError
from harness.report.figures import Line, figure_lines
from harness.report.text import cases_title, counted
from harness.results.cell import FAILURES, Fact, Key, Outcome, Stage
from harness.results.diff import Diff, Kind, state
from harness.results.expectations import Expectations, Verdict, expectation_for, judge
from harness.results.order import natural
from harness.results.profile import Facts
from harness.results.rows import NEVER_RAN, Row, Seen, key_of, read_rows, selectable
from harness.results.selector import Selector
from harness.results.sides import select, with_last_facts
from harness.results.standing import diff_of_run, exit_code
from harness.results.store import Store

SHOWN_STAGES = (Stage.COMPILE, Stage.ALLOCATION, Stage.EXECUTION)
HEADINGS = {
    Verdict.NEW: "Failed",
    Verdict.ERROR: "Errors (rack, harness or case; not GPU verdicts)",
    Verdict.UNKNOWN: "Outcomes that this release does not know",
    Verdict.FLAKY: "Flaky",
    Verdict.UNEXPECTED_PASS: "Unexpected passes",
    Verdict.KNOWN: "Known failures",
    Verdict.UNVERIFIED: "Unverified (no failure seen, and no proof)",
    Verdict.UNSUPPORTED: "Unsupported",
    Verdict.SKIPPED: "Skipped",
    Verdict.PASS: "Passed",
}
_NOUNS = {
    Verdict.NEW: ("failed", "failed"),
    Verdict.ERROR: ("error", "errors"),
    Verdict.UNKNOWN: ("unknown outcome", "unknown outcomes"),
    Verdict.UNEXPECTED_PASS: ("unexpected pass", "unexpected passes"),
    Verdict.KNOWN: ("known failure", "known failures"),
    Verdict.PASS: ("passed", "passed"),
}
_MOST_CASES_APART = 3


@dataclass
class Group:
    """Cells that came out alike: one case on many devices, or many cases with one excuse."""

    stages: tuple[Outcome | None, ...]
    state: str
    message: str
    note: str
    cells: list[Seen] = field(default_factory=list)

    @property
    def title(self) -> str:
        return cases_title(self.cells)

    @property
    def detail(self) -> str:
        return f"{self.state}: {self.message}" if self.message else self.state


@dataclass
class Tally:
    """One device through one API."""

    device: str
    api: str
    facts: Mapping[str, Fact] = field(default_factory=dict)
    verdicts: Counter[Verdict] = field(default_factory=Counter)
    passed: Counter[Stage] = field(default_factory=Counter)
    reached: Counter[Stage] = field(default_factory=Counter)

    @property
    def worst(self) -> Verdict:
        return next(verdict for verdict in Verdict if self.verdicts[verdict])

    def add(self, verdict: Verdict, stages: Sequence[Outcome | None], count: int) -> None:
        self.verdicts[verdict] += count
        for stage, outcome in zip(SHOWN_STAGES, stages, strict=True):
            if outcome in (Outcome.PASS, Outcome.UNVERIFIED, *FAILURES):
                self.reached[stage] += count
                self.passed[stage] += count * (outcome == Outcome.PASS)

    def score(self, stage: Stage) -> str:
        return f"{self.passed[stage]}/{self.reached[stage]}" if self.reached[stage] else "-"


@dataclass(frozen=True)
class Summary:
    run: str | None
    """None for the standing."""
    counts: Counter[Verdict]
    groups: Mapping[Verdict, Sequence[Group]]
    tallies: Sequence[Tally]
    """Worst first."""
    missing: int
    """Planned cells that were never written. They count as errors."""
    diff: Diff
    models: Sequence[Line] = ()
    speeds: Sequence[Line] = ()
    """Passes that have a line in one of these two tables are in no group."""

    @property
    def totals(self) -> str:
        sentences = [counts_text(self.counts)]
        if self.missing:
            sentences.append(f"Incomplete: {counted(self.missing, 'cell')} never ran")
        regressions, lost = self.diff.count(Kind.REGRESSION), self.diff.count(Kind.LOST)
        if regressions:
            sentences.append(counted(regressions, "regression"))
        if lost:
            sentences.append(f"{counted(lost, 'cell')} lost")
        return ". ".join(sentences)

    @property
    def exit_code(self) -> int:
        return exit_code(self.counts, self.diff)


def counts_text(counts: Counter[Verdict]) -> str:
    parts = [counted(counts[v], *_NOUNS.get(v, (v, v))) for v in Verdict if counts[v]]
    return ", ".join(parts) or "no cells"


def stage_outcomes(cell: Seen) -> tuple[Outcome | None, ...]:
    """Imported cells may name only the stage that failed."""
    stages = dict(cell.stages)
    if cell.stage and cell.outcome.failed:
        stages[cell.stage] = cell.outcome
    return tuple(map(stages.get, SHOWN_STAGES))


def _note(cell: Seen, verdict: Verdict, expectations: Expectations) -> str:
    if verdict not in (Verdict.NEW, Verdict.KNOWN, Verdict.FLAKY, Verdict.UNEXPECTED_PASS):
        return ""
    entry = expectation_for(cell, expectations)
    if not entry:
        return ""
    if verdict in (Verdict.KNOWN, Verdict.FLAKY):
        return f"known: {entry.reason}"
    expected = " or ".join(sorted(entry.outcomes))
    if entry.stage:
        expected += f" in {entry.stage}"
    if entry.message:
        expected += f' saying "{entry.message}"'
    if entry.like:
        expected += f' like "{entry.like}"'
    return f"{entry.place} expects {expected}: {entry.reason}"


def summarise(
    run: str | None,
    cells: Iterable[Seen],
    diff: Diff,
    expectations: Expectations | None = None,
) -> Summary:
    expectations = expectations or Expectations()
    every = list(cells)
    devices = sorted({cell.device for cell in every}, key=natural)
    place = {device: at for at, device in enumerate(devices)}
    every.sort(key=lambda cell: (cell.case, place[cell.device], str(cell.api)))
    groups: dict[Verdict, dict[tuple[object, ...], Group]] = defaultdict(dict)
    tallies: dict[tuple[str, str], Tally] = {}
    models, speeds = figure_lines(every)
    tabled = {line.cell.key for line in (*models, *speeds)}
    looks: dict[tuple[object, ...], tuple[tuple[Outcome | None, ...], str]] = {}
    scores: Counter[tuple[tuple[str, str], Verdict, tuple[Outcome | None, ...]]] = Counter()
    for cell in every:
        # Rows share their stages, and have few looks between them.
        look = (id(cell.stages), cell.outcome, cell.stage, cell.flaky, cell.ever_wrong)
        if look not in looks:
            looks[look] = stage_outcomes(cell), state(cell)
        stages, text = looks[look]
        verdict = judge(cell, expectations)
        column = (cell.device, cell.api or "-")
        tally = tallies.get(column) or tallies.setdefault(column, Tally(*column))
        if not tally.facts.get("gpu"):
            tally.facts = cell.facts
        scores[column, verdict, stages] += 1
        if verdict != Verdict.PASS:
            alike = (stages, text, cell.message, _note(cell, verdict, expectations))
        elif key_of(cell) in tabled:
            continue
        else:
            alike = (stages, text, "", "")
        name = (cell.case, alike)
        group = groups[verdict].get(name) or groups[verdict].setdefault(name, Group(*alike))
        group.cells.append(cell)
    for (column, verdict, stages), count in scores.items():
        tallies[column].add(verdict, stages, count)
    rank = list(Verdict).index
    return Summary(
        run,
        sum((tally.verdicts for tally in tallies.values()), Counter()),
        {v: _folded(v, list(groups[v].values())) for v in Verdict if v in groups},
        sorted(tallies.values(), key=lambda t: (rank(t.worst), natural(t.device), t.api)),
        sum(cell.message == NEVER_RAN for cell in every),
        diff,
        models,
        speeds,
    )


def _folded(verdict: Verdict, groups: list[Group]) -> list[Group]:
    """A dead phone, or one without an API, is one line and not one for each case."""
    if verdict not in (Verdict.ERROR, Verdict.UNVERIFIED, Verdict.UNSUPPORTED, Verdict.SKIPPED):
        return groups
    alike: dict[tuple[object, ...], list[Group]] = defaultdict(list)
    for group in groups:
        alike[group.stages, group.state, group.message].append(group)
    folded = []
    for first, *rest in alike.values():
        if len(rest) >= _MOST_CASES_APART:
            first.cells += [cell for group in rest for cell in group.cells]
            rest = []
        folded += [first, *rest]
    return folded


def load_summary(
    store: Store, run: str, expectations: Expectations | None = None, where: Selector | None = None
) -> Summary:
    rows = chosen_rows(store, run, read_rows(store, run, with_missing=True), where)
    diff = diff_of_run(store, run, expectations)
    if where:
        keys = {row.key for row in rows}
        changes = [
            change
            for change in diff.changes
            if change.cell.key in keys or where.matches(selectable(change.cell))
        ]
        diff = replace(diff, changes=changes)
    return summarise(run, rows, diff, expectations)


def chosen_rows(store: Store, run: str, rows: list[Row], where: Selector | None) -> list[Row]:
    if not where:
        return rows
    if where.asks_facts:
        rows = with_last_facts(store, run, rows)
    # Every cell is unequal to a key that nothing has, so `famly!=Mali` would select them all.
    unknown = where.without(*Facts(), "run", *Key._fields)
    if unknown.terms:
        unknown = unknown.without(*{name for row in rows for name in row.facts})
    chosen = select(rows, where)
    if chosen and not unknown.terms:
        return chosen
    at_fault = unknown if unknown.terms else where
    raise InputError(f"no cell matches {where}. {at_fault.why_nothing(map(selectable, rows))}")
