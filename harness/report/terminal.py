"""The matrix of one run, for a terminal. It reads the same without colour."""

import os
import shutil
import sys
from collections.abc import Iterator, Sequence

from harness.report.changes import PRESSING, change_lines, update_lines
from harness.report.figure_tables import figure_tables
from harness.report.summary import HEADINGS, SHOWN_STAGES, Group, Summary, Tally
from harness.report.text import (
    BOLD,
    FAINT,
    GREEN,
    MAGENTA,
    RED,
    YELLOW,
    counted,
    device_label,
    device_legend,
    fit,
    one_line,
    paint,
    places,
    width_of,
    wrap,
)
from harness.results.cell import Outcome
from harness.results.diff import Kind
from harness.results.expectations import Verdict
from harness.results.rows import NOT_FOUND

_COLOURS = {
    Verdict.NEW: RED,
    Verdict.ERROR: MAGENTA,
    Verdict.UNKNOWN: MAGENTA,
    Verdict.FLAKY: YELLOW,
    Verdict.UNEXPECTED_PASS: YELLOW,
    Verdict.KNOWN: YELLOW,
    Verdict.UNVERIFIED: YELLOW,
    Verdict.PASS: GREEN,
}
_QUIET = (Verdict.UNSUPPORTED, Verdict.SKIPPED, Verdict.PASS)
_STAGE_WIDTHS = (9, 11, 10)
_MOST_GROUPS, _MOST_QUIET_GROUPS, _MOST_DEVICES, _MOST_NAMES = 20, 8, 24, 4


def screen() -> tuple[int, bool]:
    """The width of standard output, and whether it takes colour."""
    colour = sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
    colour = (colour or bool(os.environ.get("FORCE_COLOR"))) and not os.environ.get("NO_COLOR")
    return max(shutil.get_terminal_size().columns, 60), colour


def draw_matrix(summary: Summary, width: int, colour: bool, *, brief: bool) -> str:
    drawing = _Drawing(min(max(width, 60), 110), colour, brief)
    return "\n\n".join("\n".join(block) for block in drawing.blocks(summary) if block)


class _Drawing:
    def __init__(self, width: int, colour: bool, brief: bool):
        self.width, self.colour, self.brief = width, colour, brief
        self.left = width - sum(_STAGE_WIDTHS) - len(_STAGE_WIDTHS)

    def blocks(self, summary: Summary) -> Iterator[list[str]]:
        for verdict, groups in summary.groups.items():
            if not self.brief or verdict != Verdict.PASS or len(groups) <= _MOST_QUIET_GROUPS:
                yield list(self.section(verdict, groups, summary.counts[verdict]))
        yield from figure_tables(summary, self.width, self.colour, self.brief)
        yield list(self.devices(summary.tallies))
        most = _MOST_QUIET_GROUPS if self.brief else None
        for kind, (title, code) in PRESSING.items():
            changes = summary.diff.of_kind(kind)
            if changes:
                heading = self.paint(f"{title}: {len(changes):,} (see: harness diff)", code)
                yield [heading, *change_lines(changes, self.width, most, messages=False)]
        yield update_lines(summary.diff.updates, self.width, most)
        yield [line for text in self.closing(summary) for line in wrap(text, self.width, hang=2)]

    def closing(self, summary: Summary) -> Iterator[str]:
        diff = summary.diff
        yield from diff.doubts
        kinds = {Kind.FIX: "fixed", Kind.SLOWER: "slower", Kind.FASTER: "faster"}
        kinds[Kind.GREW] = "with shaders that grew"
        found = [f"{diff.count(k):,} {word}" for k, word in kinds.items() if diff.count(k)]
        if found:
            yield f"Since the last run: {', '.join(found)}. See: harness diff"
        if any(change.cell.message == NOT_FOUND for change in diff.of_kind(Kind.LOST)):
            yield "Where a cell is meant to be gone, say so with: harness accept"
        yield f"Run {summary.run}: {summary.totals}."
        if summary.missing:
            yield "To run the rest, repeat the command with --resume."

    def paint(self, text: str, code: str) -> str:
        return paint(text, code, self.colour)

    def section(self, verdict: Verdict, groups: Sequence[Group], cells: int) -> Iterator[str]:
        *above, title = wrap(f"{HEADINGS[verdict]}: {cells:,}", self.width)
        staged = any(any(group.stages) for group in groups)
        names = " ".join(fit(s, w) for s, w in zip(SHOWN_STAGES, _STAGE_WIDTHS, strict=True))
        code = _COLOURS.get(verdict, BOLD)
        yield from (self.paint(line, code) for line in above)
        if staged and len(title) > self.left:
            yield self.paint(title, code)
            title = ""
        heading = self.paint(title, code)
        if staged:
            heading += f"{' ' * (self.left - len(title))} {names}"
        yield heading
        most = _MOST_QUIET_GROUPS if verdict in _QUIET else _MOST_GROUPS
        shown = groups[:most] if self.brief else groups
        last = None
        for group in shown:
            if group.title != last:
                yield from (self.paint(x, BOLD) for x in wrap(group.title, self.width, 2, 2))
            last = group.title
            yield from self.group(verdict, group, staged)
        hidden = sum(len(group.cells) for group in groups[len(shown) :])
        if hidden:
            yield f"  and {counted(hidden, 'more cell')}; see: harness matrix"

    def group(self, verdict: Verdict, group: Group, staged: bool) -> Iterator[str]:
        most = _MOST_NAMES if self.brief or verdict in _QUIET else None
        where = places(group.cells, most)
        room = self.left if staged else self.width
        lines = 3 if self.brief else 1000
        first, *rest = wrap(where, room, 4, 2, lines) or [""]
        if staged:
            words = map(self.stage_word, group.stages, _STAGE_WIDTHS)
            first += " " * (self.left - width_of(first)) + " " + " ".join(words).rstrip()
        yield from (first, *rest)
        if verdict != Verdict.PASS:
            yield from wrap(group.detail, self.width, 6, most=3 if self.brief else 8)
            yield from wrap(group.note, self.width, 6, most=3)

    def stage_word(self, outcome: Outcome | None, width: int) -> str:
        if outcome and outcome.failed:
            word, code = outcome.upper(), RED
        elif outcome == Outcome.PASS:
            word, code = "pass", GREEN
        elif outcome == Outcome.UNVERIFIED:
            word, code = "unverified", YELLOW
        elif outcome == Outcome.UNSUPPORTED:
            word, code = "n/a", FAINT
        else:
            word, code = outcome or "-", FAINT
        word = fit(word, width).rstrip()
        return self.paint(word, code) + " " * (width - width_of(word))

    def devices(self, tallies: Sequence[Tally]) -> Iterator[str]:
        shown = tallies[:_MOST_DEVICES] if self.brief else tallies
        if not shown:
            return
        head = ["device", "api", "GPU", *SHOWN_STAGES, "cells"]
        rows = [[one_line(text) for text in _device_row(tally)] for tally in shown]
        # Not tabulate, which cannot narrow a table to the terminal by dropping a column.
        widths = [max(width_of(row[i]) for row in (head, *rows)) for i in range(len(head))]
        widths[1] = min(widths[1], 10)
        room = self.width - widths[1] - sum(widths[3:]) - len(head) + 1
        if room < min(widths[0], 20) + 8:
            room, widths[2] = room + 1, 0
        widths[0] = max(min(widths[0], room - min(widths[2], 8)), 6)
        widths[2] = max(min(widths[2], room - widths[0]), 0)
        gap = "  " if sum(widths) + 2 * (len(head) - 1) <= self.width else " "
        codes = [BOLD, *(_COLOURS.get(tally.worst, "") for tally in shown)]
        for row, code in zip((head, *rows), codes, strict=True):
            line = gap.join(fit(text, w) for text, w in zip(row, widths, strict=True) if w)
            yield self.paint(line.rstrip(), code)
        rest = tallies[len(shown) :]
        if rest:
            troubled = sum(tally.worst not in _QUIET for tally in rest)
            more = f"and {len(rest):,} more, {troubled or 'none'} with trouble; see: harness matrix"
            yield from wrap(more, self.width)
        legend = "Stages show passed/reached." + device_legend([tally.facts for tally in tallies])
        yield from (self.paint(line, FAINT) for line in wrap(legend, self.width))


def _device_row(tally: Tally) -> list[str]:
    worst = tally.worst
    if worst in _QUIET and tally.verdicts[Verdict.PASS]:
        worst = Verdict.PASS
    words = {Verdict.NEW: "FAILED", Verdict.KNOWN: "known", Verdict.UNKNOWN: "unknown"}
    words[Verdict.UNEXPECTED_PASS] = "now pass"
    return [
        device_label(tally.device, tally.facts),
        tally.api,
        str(tally.facts.get("gpu") or "-"),
        *map(tally.score, SHOWN_STAGES),
        f"{tally.verdicts[worst]} {words.get(worst, worst)}",
    ]
