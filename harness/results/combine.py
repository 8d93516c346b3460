"""Two records of one cell, as an import meets them. No attempt is dropped, and no failure."""

from dataclasses import fields, replace

import msgspec

from harness.results.cell import OUTCOMES, VERDICTS, Cell, Observation
from harness.results.lines import dump, parse_object
from harness.results.records import cell_to_json


def combined(here: Cell, given: Cell) -> Cell:
    """Merges two records of a cell. The worse one decides, and on a tie the imported one.

    Returns `here` itself if nothing is new.
    """
    ours, theirs = _attempts(here), _attempts(given)
    # One may be the other, exported again after a retry or a resume.
    if ours.keys() < theirs.keys() and (given.flaky or _weight(given) >= _weight(here)):
        return given
    if theirs.keys() < ours.keys() and (here.flaky or _weight(here) >= _weight(given)):
        return here
    if _weight(here) and not _weight(given):
        return here
    if ours.keys() == theirs.keys():
        if _weight(given) >= _weight(here):
            return given
        return here
    if _weight(here) > _weight(given):
        return replace(here, attempts=tuple((ours | theirs).values()))
    return replace(given, attempts=tuple((theirs | ours).values()))


def _weight(cell: Cell) -> int:
    """0 for no answer, 1 for no failure, 2 for flaky and 3 for a failure."""
    if cell.ever_wrong or (cell.outcome.failed and not cell.flaky):
        return 3
    if cell.flaky:
        return 2
    if cell.outcome in OUTCOMES - VERDICTS:
        return 0
    return 1


def _attempts(cell: Cell) -> dict[tuple[bytes, int], Observation]:
    """Keys each attempt by its content and by how many like it came before.

    A cell that lists no attempts counts as its own single attempt.
    """
    if not cell.attempts:
        own = Observation(**{part.name: getattr(cell, part.name) for part in fields(Observation)})
        cell = replace(cell, attempts=(own,))
    found: dict[tuple[bytes, int], Observation] = {}
    for attempt, record in zip(cell.attempts, cell_to_json(cell)["attempts"], strict=True):
        content = msgspec.json.encode(parse_object(dump(record)), order="sorted")
        found[content, sum(seen == content for seen, _ in found)] = attempt
    return found
