"""A cell's measurements in earlier runs, which show how much its device varies."""

from collections import defaultdict

from harness.results.cell import Key, Measurement
from harness.results.history import History
from harness.results.regression import edited_between, works
from harness.results.rows import Row, Seen
from harness.results.store import Store
from harness.results.timing import RUNS_WEIGHED


class PastTimings:
    """Reads a case's past when it is first asked for, which is only once a timing has moved."""

    def __init__(self, store: Store):
        self._store = store
        self._rows: dict[tuple[str, str], dict[Key, list[Row]]] = {}

    def before(self, cell: Seen) -> list[tuple[Measurement, ...]]:
        """Oldest first, and without the cell's own."""
        if (cell.run, cell.case) not in self._rows:
            self._rows[cell.run, cell.case] = self._read(cell.run, cell.case)
        rows = self._rows[cell.run, cell.case][cell.key]
        return [row.measurements for row in rows if not edited_between(row, cell)]

    def _read(self, run: str, case: str) -> dict[Key, list[Row]]:
        runs = self._store.runs()
        found: dict[Key, list[Row]] = defaultdict(list)
        with History(self._store) as history:
            # Twice as many, since some are short runs by hand.
            for row in history.of_case(case, runs[: runs.index(run)][-2 * RUNS_WEIGHED :]):
                if works(row) and row.packed_measurements:
                    found[row.key].append(row)
        return found
