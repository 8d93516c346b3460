"""Cells that left the standing: deleted from the project, or succeeded by another."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from harness.results.cell import VERDICTS
from harness.results.order import natural
from harness.results.pairing import hardware
from harness.results.rows import Row
from harness.results.trails import CellKey, Run, Runs, Trail


class Departed:
    """Removes from `trails` the cells that were deleted or succeeded."""

    def __init__(self, runs: Runs, trails: dict[CellKey, Trail]):
        self._runs = runs
        self._newest_first = list(reversed(runs.by_name.values()))
        self._trails: dict[object, list[Trail]] = defaultdict(list)
        self.runs: set[str] = set()
        """Those that show that a cell has left."""

        newest = len(runs.by_name) - 1
        stale = [key for key, trail in trails.items() if self._position(trail[-1]) < newest]
        # Only a run that did not look at the project is searched for a successor.
        blind = {run.name for run in self._newest_first if not run.deletions}
        neighbours: dict[object, list[Row]] = {_group(trails[key][0]): [] for key in stale}
        for trail in trails.values():
            if stale and blind and _group(trail[0]) in neighbours:
                neighbours[_group(trail[0])] += [row for row in trail if row.run in blind]
        for key in stale:
            trail, group = trails[key], _group(trails[key][0])
            run = self._deleted_by(trail) or self._succeeded_in(trail[-1], neighbours[group])
            if run:
                self.runs.add(run.name)
                self._trails[group].append(trails.pop(key))

    def last_records(self) -> Iterator[Row]:
        return (trail[-1] for group in self._trails.values() for trail in group)

    def past_of(self, trail: Trail) -> Trail:
        """Returns the records that a new cell inherits from an old device name or version."""
        first = trail[0]
        group = self._trails.get(_group(first))
        if not group or sum(row.outcome in VERDICTS for row in trail) > 1:
            return []
        rows: Trail = []
        for other in group:
            if self._position(other[-1]) < self._position(first) and _same_device(other[-1], first):
                rows += other
        rows = [row for row in rows if row.version == first.version] or rows
        return sorted(rows, key=lambda row: (self._position(row), natural(row.version)))

    def _position(self, row: Row) -> int:
        return self._runs.by_name[row.run].position

    def _deleted_by(self, trail: Trail) -> Run | None:
        last = trail[-1]
        own = self._runs.by_name[last.run]
        if own.info.imported:
            return None
        line = (last.case, last.api, last.subject, last.version)
        for run in self._newest_first:
            if run is own:
                break
            deleted = run.deletions
            if not deleted or not self._speaks_for(run, deleted.checkout, trail):
                continue
            same_rack = _inventory(own) == _inventory(run)
            if line in deleted.lines or (same_rack and last.device in deleted.devices):
                return run
        return None

    def _speaks_for(self, run: Run, checkout: str, trail: Trail) -> bool:
        """Whether a run can tell that a cell was deleted. One made in another folder cannot."""
        own = [self._runs.by_name[row.run] for row in trail]
        return (
            self._runs.origins[run.origin].selects_all
            or any(one.origin == run.origin for one in own)
            or any(one.deletions and one.deletions.checkout == checkout for one in own)
        )

    def _succeeded_in(self, last: Row, neighbours: Sequence[Row]) -> Run | None:
        """A later run of the series that has the cell under another version or device name."""
        own = self._runs.by_name[last.run]
        for row in neighbours:
            run = self._runs.by_name[row.run]
            if run.origin == own.origin and run.position > own.position and _same_device(row, last):
                return run
        return None


def _inventory(run: Run) -> list[str]:
    """A run says nothing about the devices of another inventory."""
    return [word for word in run.info.series.narrowed if word.startswith("--inventory")]


def _group(row: Row) -> tuple[object, ...]:
    return row.case, row.api, row.subject


def _same_device(one: Row, other: Row) -> bool:
    if one.device == other.device:
        return True
    identity = hardware(one.facts)
    return identity is not None and identity == hardware(other.facts)
