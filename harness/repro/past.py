"""Where a case last worked, from the stored results."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from harness.results.cell import Outcome
from harness.results.failure import Found
from harness.results.order import natural
from harness.results.rows import Row, Seen


@dataclass(frozen=True)
class Boundary:
    of: str
    last_good: str | None
    first_bad: str


def _passes(row: Seen) -> bool:
    return row.outcome == Outcome.PASS and not row.flaky


def _boundary(of: str, line: Sequence[tuple[str, Row]], bad: str) -> Boundary:
    """`line` is oldest first, and is walked back from `bad` to the nearest pass."""
    end = max((at for at, (name, _) in enumerate(line) if name == bad), default=0)
    for name, row in reversed(line[:end]):
        if _passes(row):
            return Boundary(of, name, bad)
        if row.outcome.failed:
            bad = name
    return Boundary(of, None, bad)


def _own(found: Found) -> list[Row]:
    """This device's verdicts through this API, up to the failing run."""
    cell, runs = found.cell, [row.run for row in found.history]
    known = found.history[: len(runs) - runs[::-1].index(cell.run)]
    return [row for row in known if (row.device, row.api) == (cell.device, cell.api)]


def subject_boundary(found: Found) -> Boundary | None:
    """A pass counts only with the driver that now fails."""
    cell = found.cell
    if not (cell.subject and cell.version):
        return None
    rows = [row for row in _own(found) if row.facts.get("driver") == cell.facts.get("driver")]
    latest = {row.version: row for row in rows if row.subject == cell.subject}
    line = [(version, latest[version]) for version in found.versions if version in latest]
    return _boundary(cell.subject, line, cell.version)


def boundaries(found: Found) -> Iterator[Boundary]:
    """Of the subject, of the driver and Android where an older one passes, and of the runs."""
    cell = found.cell
    subject = subject_boundary(found)
    if subject:
        yield subject
    same = [row for row in found.history if row.key[1:] == cell.key[1:]]
    for fact in ("driver", "android"):
        alike = (row for row in same if row.facts.get("gpu") == cell.facts.get("gpu"))
        rows = [*alike, *(row for row in _own(found) if row.key == cell.key)]
        latest = {str(row.facts[fact]): row for row in rows if row.facts.get(fact)}
        line = [(name, latest[name]) for name in sorted(latest, key=natural)]
        boundary = _boundary(fact, line, str(cell.facts.get(fact)))
        if boundary.last_good:
            yield boundary
    nights = [(row.run, row) for row in _own(found) if row.key == cell.key]
    yield _boundary("run", nights, cell.run)


def elsewhere(found: Found) -> list[Row]:
    """The latest verdict on every other device, through the same API and at the same version."""
    cell = found.cell
    rows = (row for row in found.history if row.key[1:] == cell.key[1:])
    return list({row.device: row for row in rows if row.device != cell.device}.values())
