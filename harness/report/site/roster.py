"""Which device is which, and what was last known of it, over every run of the store.

It reads the index alone, so the runs that the site does not hold count as well.
"""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import permutations

from harness.report.redact import Redactor
from harness.results.cell import Api, Fact
from harness.results.diff import updated
from harness.results.history import History
from harness.results.order import natural
from harness.results.pairing import Differences, hardware
from harness.results.series import Series

FactsByApi = dict[Api | None, Mapping[str, Fact]]


@dataclass
class Known:
    """One device under all of its names."""

    facts: FactsByApi = field(default_factory=dict)
    """The newest."""
    answered: str | None = None
    """The last run in which it gave its facts."""
    updates: list[tuple[str, Api | None, Differences]] = field(default_factory=list)
    """Each with the run that first saw it."""


class Roster:
    """Takes and gives public names and facts."""

    def __init__(self, history: History, runs: Sequence[str], hide: Redactor):
        parts = {run: history.slices(run) for run in runs}
        # A serial that a device's name gives away may stand in the logs of any run.
        every = (part for own in parts.values() for part in own)
        for part in sorted(every, key=lambda part: not part.facts):
            hide.meet(part.device, part.facts)

        self.series: dict[str, Series] = {}
        told: dict[str, dict[str, FactsByApi]] = {}
        identities: dict[str, dict[str, set[Hashable]]] = {}
        self._last_facts: dict[str, dict[str, FactsByApi]] = {}
        last_facts: dict[str, FactsByApi] = {}
        last_identity: dict[str, set[Hashable]] = {}
        for stored, own in parts.items():
            run = hide.label("run", stored)
            names = sorted({part.device for part in own}, key=natural)
            told[run] = {hide.device(name): {} for name in names}
            seen: dict[str, set[Hashable]] = defaultdict(set)
            for part in sorted(own, key=lambda part: _in_app(part.facts)):
                name = hide.device(part.device)
                facts = {key: fact for key, fact in part.facts.items() if fact is not None}
                if not facts:
                    continue
                seen[name] |= {hardware(facts)} - {None}
                before = last_facts.get(name, {})
                # An app may get another driver than the shell, which is no change of the device.
                if _in_app(facts) and part.api in before and not _in_app(before[part.api]):
                    continue
                told[run][name][part.api] = hide.facts(facts)
                last_facts[name] = before | told[run][name]
            last_identity |= seen
            identities[run] = {name: last_identity.get(name, set()) for name in told[run]}
            self.series[run] = history.store.info(stored).series
            self._last_facts[run] = dict(last_facts)

        renames = _renames(identities)
        self._today: dict[str, dict[str, str]] = {}
        self.known: dict[str, Known] = defaultdict(Known)
        today: dict[str, str] = {}
        for run in told:
            today = self._today[run] = today | renames[run]
            for name, by_api in told[run].items():
                self._learn(self.known[today[name]], run, by_api)

    def today(self, run: str, name: str) -> str:
        """The newest name of the device that had this one in that run."""
        return self._today[run].get(name, name)

    def last_facts(self, run: str, name: str) -> FactsByApi:
        """What the device had last said of itself by the end of that run."""
        return self._last_facts[run].get(name, {})

    @staticmethod
    def _learn(known: Known, run: str, by_api: FactsByApi) -> None:
        for api, facts in by_api.items():
            before = known.facts.get(api, {})
            moved = updated(before, facts)
            if moved and _in_app(before) == _in_app(facts):
                known.updates.append((run, api, moved))
            known.facts[api] = facts
            known.answered = run


def _in_app(facts: Mapping[str, Fact]) -> bool:
    return facts.get("context") == "app"


def _renames(identities: Mapping[str, Mapping[str, set[Hashable]]]) -> dict[str, dict[str, str]]:
    """For each run, the newest name of each of its devices."""
    # Two entries of one run are never the same device, though they may share their hardware.
    distinct = {
        (one, other)
        for here in identities.values()
        for one, other in permutations(here, 2)
        if here[one] & here[other]
    }
    owners: dict[Hashable, list[str]] = defaultdict(list)
    renames: dict[str, dict[str, str]] = {}
    for run, here in reversed(list(identities.items())):
        later = {name: [one for own in here[name] for one in owners[own]] for name in here}
        found = {name: name for name in here if name in later[name]}
        for name in (name for name in here if name not in found):
            free = [o for o in later[name] if o not in found.values() and (name, o) not in distinct]
            if free:
                found[name] = min(free)
        for name in here:
            if name not in found:
                found[name] = f"{name} (earlier)" if name in found.values() else name
            for identity in here[name]:
                if found[name] not in owners[identity]:
                    owners[identity].append(found[name])
        renames[run] = found
    return renames
