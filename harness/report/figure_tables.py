"""The tables of `figures`, drawn for a terminal."""

from collections.abc import Iterator, Sequence

from harness.report.figures import MODEL_COLUMNS, SPEED_COLUMNS, Line
from harness.report.summary import Summary
from harness.report.text import (
    BOLD,
    GREEN,
    RED,
    YELLOW,
    counted,
    fit,
    one_line,
    paint,
    width_of,
    wrap,
)
from harness.results.cell import Outcome

_MOST_LINES = 60
_WIDEST = 24
_INDENT = 4


def figure_tables(summary: Summary, width: int, colour: bool, brief: bool) -> Iterator[list[str]]:
    tables = (("Models", MODEL_COLUMNS, summary.models), ("Speed", SPEED_COLUMNS, summary.speeds))
    for title, columns, lines in tables:
        shown = lines[:_MOST_LINES] if brief else lines
        if shown:
            block = [paint(title, BOLD, colour), *_table(columns, shown, width, colour)]
            hidden = len(lines) - len(shown)
            if hidden:
                block.append(f"  and {counted(hidden, 'more cell')}; see: harness matrix")
            yield block


def _table(
    columns: Sequence[str], lines: Sequence[Line], width: int, colour: bool
) -> Iterator[str]:
    rows = [columns, *(line.fields for line in lines)]
    # The last column is free text. It goes on a line of its own where it does not fit.
    widths = [
        min(max(width_of(one_line(row[at])) for row in rows), _WIDEST)
        for at in range(len(columns) - 1)
    ]
    gap = "  " if _INDENT + sum(widths) + 2 * len(widths) <= width else " "
    excess = _INDENT + sum(widths) + len(gap) * (len(widths) - 1) - width
    if excess > 0:
        widths[0] = max(widths[0] - excess, len(columns[0]))

    def drawn(fields: Sequence[str]) -> list[str]:
        start = " " * _INDENT + gap.join(map(fit, fields, widths))
        whole = f"{start}{gap}{one_line(fields[-1])}".rstrip()
        if width_of(whole) <= width:
            return [whole]
        return [start.rstrip(), *wrap(fields[-1], width, _INDENT + 2)]

    yield from drawn(columns)
    title = None
    for line in lines:
        if line.title != title:
            title = line.title
            yield from (paint(text, BOLD, colour) for text in wrap(title, width, 2, 2))
        yield from (paint(text, _colour_of(line), colour) for text in drawn(line.fields))


def _colour_of(line: Line) -> str:
    if line.cell.outcome.failed:
        return RED
    if line.cell.outcome == Outcome.PASS and not line.cell.flaky:
        return GREEN
    return YELLOW
