"""A run or a diff as Markdown that fits a pull request or a job summary."""

import re
from collections.abc import Iterable, Sequence

from harness.report import changes, summary
from harness.report.figures import MODEL_COLUMNS, SPEED_COLUMNS
from harness.report.summary import SHOWN_STAGES, Group, Summary
from harness.report.text import device_label, device_legend, one_line, places
from harness.results.cell import Outcome
from harness.results.diff import Change, Diff, Kind
from harness.results.expectations import Verdict

MOST_BYTES = 60_000
"""A comment on GitHub holds 65,536 characters."""
_MOST_IN_A_FIELD = 300
_MOST_NAMES = 8
_RESERVE = 4_000
"""Room for the headings of sections whose rows no longer fit."""
_FOLDED = (Verdict.KNOWN, Verdict.UNSUPPORTED, Verdict.SKIPPED, Verdict.PASS)
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
# An underscore inside a word means nothing, and case names are full of them.
_MARKUP = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])")
# GitHub finds mentions, issue numbers and addresses after it has undone escapes.
_LINKED = re.compile(r"@(?=\w)|\\#(?=\d)|:(?=//)|\bwww(?=\.)", re.IGNORECASE)


def escape(text: str) -> str:
    """One line that Markdown shows as it is: no markup, HTML, link or mention."""
    line = one_line(text)
    if len(line) > _MOST_IN_A_FIELD:
        line = line[: _MOST_IN_A_FIELD - 3] + "..."
    line = _MARKUP.sub(r"\\\g<0>", line).translate(_ENTITIES)
    return _LINKED.sub(r"\g<0>&NoBreak;", line)


class _Page:
    """Sections in order of importance, each with as many rows as there is still room for."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._room = MOST_BYTES - _RESERVE

    def paragraph(self, text: str) -> None:
        self._add([text, ""])

    def table(
        self,
        title: str,
        head: Sequence[str],
        rows: Iterable[Sequence[str]],
        *,
        folded: bool = False,
    ) -> None:
        opening = f"<details><summary>{title}</summary>" if folded else f"### {title}"
        self._add([opening, "", _row(head), _row(["---"] * len(head))])
        share, hidden = self._room // 2, 0
        for row in rows:
            line = "" if hidden else _row([escape(text) for text in row])
            share -= len(line.encode())
            if share < 0:
                hidden += 1
            else:
                self._add([line])
        self._add([""])
        if hidden:
            self._add([f"Rows left out for size: {hidden:,}.", ""])
        if folded:
            self._add(["</details>", ""])

    def _add(self, lines: list[str]) -> None:
        self._lines += lines
        self._room -= sum(len(line.encode()) + 1 for line in lines)

    def __str__(self) -> str:
        return "\n".join(self._lines).rstrip()


def _row(fields: Sequence[str]) -> str:
    """Not tabulate's, since a page takes rows one at a time until it is full."""
    return f"| {' | '.join(fields)} |"


def _changes(page: _Page, title: str, found: Sequence[Change]) -> None:
    rows = (
        [one.case, one.where(_MOST_NAMES), one.change_text, one.message, one.context]
        for one in changes.entries(found)
    )
    if found:
        page.table(
            f"{title}: {len(found):,}", ["Case", "Where", "Change", "Message", "Notes"], rows
        )


def _updates(page: _Page, diff: Diff) -> None:
    if diff.updates:
        rows = ([text] for text in changes.update_texts(diff.updates, 3))
        page.table("Devices whose system or driver changed", ["Change"], rows)


def _stage_word(outcome: Outcome | None) -> str:
    if outcome and outcome.failed:
        return outcome.upper()
    return outcome or "-"


def _group_row(group: Group) -> list[str]:
    stages = map(_stage_word, group.stages)
    detail = "" if group.state == Outcome.PASS else group.detail
    notes = "; ".join(filter(None, (detail, group.note)))
    return [group.title, places(group.cells, _MOST_NAMES), *stages, notes]


def run_markdown(run: Summary) -> str:
    page = _Page()
    page.paragraph(f"## GPU matrix: {run.totals}")
    legend = device_legend([tally.facts for tally in run.tallies])
    scope = f"Run {escape(run.run)}." if run.run else "Each cell's latest verdict."
    page.paragraph(scope + legend.replace("*", "\\*"))
    for doubt in run.diff.doubts:
        page.paragraph(escape(doubt))
    for kind, (title, _) in changes.PRESSING.items():
        _changes(page, title, run.diff.of_kind(kind))
    stages = [stage.capitalize() for stage in SHOWN_STAGES]

    def groups(folded: bool) -> None:
        for verdict, found in run.groups.items():
            if (verdict in _FOLDED) == folded:
                title = f"{summary.HEADINGS[verdict]}: {run.counts[verdict]:,}"
                head = ["Case", "Where", *stages, "Result"]
                page.table(title, head, map(_group_row, found), folded=folded)

    groups(folded=False)
    for title, columns, lines in (
        ("Models", MODEL_COLUMNS, run.models),
        ("Speed", SPEED_COLUMNS, run.speeds),
    ):
        if lines:
            head = [name[:1].upper() + name[1:] for name in ("case", *columns)]
            page.table(title, head, ([line.title, *line.fields] for line in lines))
    _updates(page, run.diff)
    devices = (
        [
            device_label(tally.device, tally.facts),
            tally.api,
            *(str(tally.facts.get(name) or "-") for name in ("gpu", "driver")),
            *map(tally.score, SHOWN_STAGES),
            summary.counts_text(tally.verdicts),
        ]
        for tally in run.tallies
    )
    head = ["Device", "API", "GPU", "Driver", *stages, "Cells"]
    page.table("Devices (stages show passed/reached)", head, devices)
    groups(folded=True)
    return str(page)


def diff_markdown(diff: Diff, title: str) -> str:
    page = _Page()
    page.paragraph(f"## {escape(title)}")
    page.paragraph(" ".join(map(escape, changes.conclusion(diff))))
    for kind, heading in changes.HEADINGS.items():
        _changes(page, heading, diff.of_kind(kind))
        if kind == Kind.LOST and diff.still_failing:
            heading = f"{changes.STILL_FAILING}: {len(diff.still_failing):,}"
            page.table(heading, ["Case", "Where", "Result"], changes.still_failing(diff))
    _updates(page, diff)
    return str(page)
