"""The past of each failing cell in the runs that the site does not hold, to date its failure."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from harness.report.redact import Redactor
from harness.report.site.kinds import Look
from harness.report.site.roster import Roster
from harness.results.cell import Outcome
from harness.results.deletions import Line
from harness.results.diff import state
from harness.results.history import History
from harness.results.regression import works
from harness.results.rows import Row, rows_at

Earlier = dict[Line, dict[str, list[tuple[str, Look]]]]
"""By row and device, runs and looks, oldest first, under their public names."""


def earlier_verdicts(
    history: History, runs: Sequence[str], cells: Iterable[Row], roster: Roster, hide: Redactor
) -> Earlier:
    """Back to each cell's last pass, the first and the last verdict of each spell of one state."""

    def today(run: str, device: str) -> str:
        return roster.today(hide.label("run", run), hide.device(device))

    wanted: dict[tuple[object, ...], dict[str, list[Row]]] = defaultdict(dict)
    found: list[tuple[Row, list[Row]]] = []
    for cell in cells:
        if cell.outcome.failed or cell.ever_wrong:
            column = (today(cell.run, cell.device), cell.api, cell.subject, cell.version)
            found.append((cell, wanted[column].setdefault(cell.case, [])))

    for run in reversed(runs):
        if not any(wanted.values()):
            break
        names = history.case_names(run)
        for part in history.slices(run):
            trails = wanted.get((today(run, part.device), part.api, part.subject, part.version))
            if not trails or not part.answered:
                continue
            pairs = zip(*history.contents(part), strict=True)
            offsets = [at for number, at in pairs if names[number] in trails]
            for row in rows_at(history.store, run, offsets) if offsets else ():
                trail = trails[row.case]
                if len(trail) > 1 and state(trail[-2]) == state(trail[-1]) == state(row):
                    trail.pop()
                trail.append(row)
                if works(row) and row.outcome == Outcome.PASS:
                    del trails[row.case]

    earlier: Earlier = defaultdict(dict)
    for cell, trail in found:
        line = (
            hide.case(cell.case),
            cell.api,
            cell.subject and hide.label("subject", cell.subject),
            cell.version and hide.label("version", cell.version),
        )
        told = [(hide.label("run", row.run), Look.of(row)) for row in reversed(trail)]
        earlier[line][today(cell.run, cell.device)] = told
    return earlier
