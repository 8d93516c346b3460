"""Which of a case's stored cells still say something of it, for `harness explain`."""

from collections.abc import Mapping, Sequence

from harness.results.cell import VERDICTS, Fact, Outcome, was_edited
from harness.results.profile import without_aliases
from harness.results.regression import fails
from harness.results.rows import Seen


def _unedited(cells: Sequence[Seen]) -> list[Seen]:
    """Returns the cells that ran the case as it is now, whichever scheme hashed it."""
    current: dict[object, list[str]] = {}
    edited: set[object] = set()
    for cell in reversed(cells):
        hashes = current.setdefault(cell.api, [])
        if any(was_edited(cell.case_hash, newer) for newer in hashes):
            edited.add(cell.api)
        elif cell.case_hash and cell.case_hash not in hashes and cell.api not in edited:
            hashes.append(cell.case_hash)
    return [cell for cell in cells if cell.case_hash in (None, *current[cell.api])]


class Evidence:
    """The latest verdict of each device in each state it has been in, on the case as it is now."""

    def __init__(self, cells: Sequence[Seen]):
        self._age = {run: age for age, run in enumerate(dict.fromkeys(c.run for c in cells))}
        self._latest: dict[tuple[object, ...], list[Seen]] = {}
        self._turns: dict[tuple[object, ...], tuple[Seen, Seen]] = {}
        """The last pass and the first failure, of a device whose facts were the same in both."""
        verdicts = [cell for cell in cells if cell.outcome in VERDICTS]
        current = _unedited(verdicts)
        # Older runs recorded no settings. Taking the next known ones claims no change.
        settings = {c.device: c.facts["settings"] for c in current[::-1] if "settings" in c.facts}
        passed: dict[tuple[object, ...], Seen] = {}
        for cell in current:
            state = _state(cell, settings.get(cell.device))
            # Two entries of one run may share a GPU, as with the two runners. Both count.
            earlier = self._latest.get(state, ())
            beside = [other for other in earlier if other.run == cell.run and other.key != cell.key]
            self._latest[state] = [*beside, cell]
            if passes(cell):
                passed[state] = cell
                self._turns.pop(state, None)
            elif fails(cell) and state in passed and passed[state].run != cell.run:
                self._turns.setdefault(state, (passed[state], cell))

    @property
    def latest(self) -> list[Seen]:
        return [cell for cells in self._latest.values() for cell in cells]

    @property
    def turns(self) -> list[tuple[Seen, Seen]]:
        return [turn for state, turn in self._turns.items() if fails(self._latest[state][-1])]

    def outdated(self) -> list[Seen]:
        """Returns the passes that predate a failure which no change of facts explains."""
        if not self.turns:
            return []
        broke = min(self._age[failure.run] for _, failure in self.turns)
        return [cell for cell in self.latest if passes(cell) and self._age[cell.run] < broke]

    def unconfirmed(self) -> list[Seen]:
        """Passes from before the first failure, of devices that have given no verdict since."""
        failures = [cell for cell in self.latest if fails(cell)]
        failures += [failure for _, failure in self.turns]
        first = min((self._age[cell.run] for cell in failures), default=0)
        since = {_device(cell) for cell in self.latest if self._age[cell.run] >= first}
        return [cell for cell in self.latest if passes(cell) and _device(cell) not in since]


def passes(cell: Seen) -> bool:
    return cell.outcome == Outcome.PASS and not cell.flaky and not fails(cell)


def _device(cell: Seen) -> Fact:
    return cell.facts.get("device_id") or cell.device


def _state(cell: Seen, settings: Fact) -> tuple[object, ...]:
    facts = {
        "settings": settings,
        **without_aliases(cell.facts),
        "ram_bytes": gibibytes(cell.facts),
    }
    known = frozenset(item for item in facts.items() if item[1] is not None)
    return _device(cell), cell.api, cell.subject, cell.version, known


def gibibytes(facts: Mapping[str, Fact]) -> int | None:
    """RAM to the nearest GiB, since the kernel reserves a little more or less at each boot."""
    ram = facts.get("ram_bytes")
    if not isinstance(ram, int):
        return None
    return (ram + 2**29) // 2**30
