"""The search for the shortest rule over facts that picks out the failing cells."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations

from harness.results.cell import Fact
from harness.results.order import natural
from harness.results.selector import listing, text_of

# Among rules that fit equally well: software that changes under a device, before the device.
_LIKELIEST = (
    "version", "android", "family", "gpu", "driver", "compiler", "driver_package", "api",
    "context", "ram_bytes", "vendor", "soc", "abi", "api_version", "os", "build", "model",
    "settings",
)  # fmt: skip
_ORDERED = ("version", "android", "driver", "compiler", "api_version", "ram_bytes")
_RESTATED = {"vendor": "family", "os": "android"}
_PER_FAMILY = ("driver", "compiler")
# A rule costs one for each value that it names, so that naming every failing model never wins.
_RANGE_COST, _PAIR_COST, _MISTAKE_COST, _UNKNOWN_COST = 1.25, 1.5, 1.6, 0.5
_MOST = 6


@dataclass(frozen=True, eq=False)
class Sample:
    device: str
    facts: Mapping[str, Fact]
    """Those that are known, with the API, subject and version."""
    failed: bool


def size_text(size: float) -> str:
    return f"{size / 2**30:.1f} GiB"


@dataclass(frozen=True)
class Suspect:
    facts: tuple[str, ...]
    """One fact, or a pair."""
    combinations: tuple[tuple[Fact, ...], ...]
    """The values with which the case fails, each with one item for each fact."""
    explained: int
    failing: int
    exceptions: int
    """Passing cells that have these values too."""
    bound: str = ""
    """">=" or "<=", where the values lie wholly to one side of those that pass."""
    cost: float = 0.0
    covered: frozenset[Sample] = field(default=frozenset(), repr=False)
    passed_before: int = 0
    """Failing cells that once passed with these very values."""

    @property
    def fact(self) -> str:
        return "+".join(self.facts)

    @property
    def values(self) -> list[Fact] | list[list[Fact]]:
        if len(self.facts) == 1:
            return [one[0] for one in self.combinations]
        return [list(one) for one in self.combinations]

    @property
    def exact(self) -> bool:
        return self.explained == self.failing and not self.exceptions

    @property
    def condition(self) -> str:
        def shown(fact: str, value: Fact) -> str:
            if fact == "ram_bytes" and isinstance(value, int | float):
                return size_text(float(value))
            return text_of(value)

        if self.bound:
            return f"{self.fact}{self.bound}{shown(self.fact, self._edge)}"
        if len(self.facts) == 1:
            listed = listing([shown(self.fact, one[0]) for one in self.combinations], 5)
            return f"{self.fact}={listed}"
        conditions = []
        for values in self.combinations:
            pairs = zip(self.facts, values, strict=True)
            conditions.append(" with ".join(f"{fact}={shown(fact, one)}" for fact, one in pairs))
        return listing(conditions, 3)

    @property
    def text(self) -> str:
        if self.passed_before:
            passing = f"though {self.passed_before} passed before"
            if self.exceptions:
                passing += f" and {self.exceptions} pass now"
        elif self.exceptions:
            passing = f"and {self.exceptions} passing"
        else:
            passing = "no passing one"
        return f"{self.condition}: {self.explained} of {self.failing} failing cells, {passing}"

    @property
    def _edge(self) -> Fact:
        """The failing value that lies nearest to the passing ones."""
        if self.bound == ">=":
            return self.combinations[0][0]
        return self.combinations[-1][0]

    def fits_like(self, other: "Suspect") -> bool:
        return self.covered == other.covered and abs(self.cost - other.cost) <= _RANGE_COST - 1

    def covers(self, facts: Mapping[str, Fact]) -> bool | None:
        """Whether the rule says that a device fails. None where it lacks one of the facts."""
        values = [facts.get(name) for name in self.facts]
        if None in values:
            return None
        if self.bound:
            value, edge = natural(text_of(values[0])), natural(text_of(self._edge))
            if self.bound == ">=":
                return value >= edge
            return value <= edge
        return any(
            list(map(text_of, one)) == list(map(text_of, values)) for one in self.combinations
        )


def find_suspects(samples: Sequence[Sample]) -> list[Suspect]:
    """Best first. A pair is listed only where it does better than each of its facts alone."""
    if len({sample.failed for sample in samples}) < 2:
        return []
    texts = [{name: text_of(value) for name, value in one.facts.items()} for one in samples]
    names = sorted({name for one in texts for name in one}, key=_likelihood)
    columns = {name: [one.get(name) for one in texts] for name in names}
    names = [name for name in names if len(set(columns[name]) - {None}) > 1]
    names = [name for name in names if not _restates(columns, name)]
    singles = {}
    for name in names:
        single = _rule(samples, columns, (name,))
        if single:
            singles[name] = single
    found = [*singles.values(), *_pairs(samples, columns, names, singles)]
    found.sort(key=lambda rule: (rule.cost, [_likelihood(name) for name in rule.facts]))
    return found[:_MOST]


def _restates(columns: Mapping[str, Sequence[str | None]], name: str) -> bool:
    """Whether the fact only repeats another, dividing the devices in the same way."""
    original = columns.get(_RESTATED.get(name, ""))
    if original is None:
        return False
    pairs = set(zip(original, columns[name], strict=True))
    return len(pairs) == len(set(original)) == len(set(columns[name]))


def _likelihood(name: str) -> tuple[int, str]:
    if name in _LIKELIEST:
        return _LIKELIEST.index(name), name
    return len(_LIKELIEST) - 2, name


def _pairs(
    samples: Sequence[Sample],
    columns: Mapping[str, Sequence[str | None]],
    names: Sequence[str],
    singles: Mapping[str, Suspect],
) -> Iterator[Suspect]:
    for pair in combinations(names, 2):
        rule = _rule(samples, columns, pair)
        if rule and all(rule.cost < singles[name].cost for name in pair if name in singles):
            yield rule


def _rule(
    samples: Sequence[Sample], columns: Mapping[str, Sequence[str | None]], facts: tuple[str, ...]
) -> Suspect | None:
    """Returns a rule of the values under which most cells fail, if it covers most failures."""
    values = list(zip(*(columns[name] for name in facts), strict=True))
    counts = Counter(zip(values, (sample.failed for sample in samples), strict=True))
    bad = {
        v for v, failed in counts if failed and None not in v and counts[v, True] > counts[v, False]
    }
    failing = sum(sample.failed for sample in samples)
    explained = sum(counts[value, True] for value in bad)
    exceptions = sum(counts[value, False] for value in bad)
    passing = [value for value, failed in counts if not failed and value not in bad]
    known = [value for value in passing if None not in value]
    if not known or 2 * explained < failing:
        return None
    unknown = sum(counts[value, False] for value in passing if None in value)
    covered = {sample: value for sample, value in zip(samples, values, strict=True) if value in bad}
    typed = {value: tuple(s.facts[name] for name in facts) for s, value in covered.items()}
    bound = _bound(samples, facts, bad, known)
    is_pair = len(facts) > 1
    if bound:
        size = _RANGE_COST
    elif is_pair:
        size = len(bad) * _PAIR_COST
    else:
        size = len(bad)
    # Every phone has its own amount of RAM, so only "too little" is an explanation.
    if "ram_bytes" in facts and not bound and (is_pair or _sides(bad, known) != "<="):
        return None
    mistakes = failing - explained + exceptions
    return Suspect(
        facts,
        tuple(typed[value] for value in sorted(bad, key=lambda v: list(map(natural, v)))),
        explained,
        failing,
        exceptions,
        bound,
        size + _MISTAKE_COST * mistakes + _UNKNOWN_COST * unknown / (len(samples) - failing),
        frozenset(covered),
    )


_Values = tuple[str | None, ...]


def _sides(bad: set[_Values], good: Sequence[_Values]) -> str:
    """Returns ">=" if all failing values lie above the passing ones, "<=" if below, else ""."""
    failing = [natural(value[0]) for value in bad]
    passing = [natural(value[0]) for value in good]
    if min(failing) > max(passing):
        return ">="
    if max(failing) < min(passing):
        return "<="
    return ""


def _bound(
    samples: Sequence[Sample], facts: tuple[str, ...], bad: set[_Values], good: Sequence[_Values]
) -> str:
    if len(bad) < 2 or len(facts) > 1 or facts[0] not in _ORDERED:
        return ""
    if facts[0] in _PER_FAMILY and len({sample.facts.get("family") for sample in samples}) > 1:
        return ""
    side = _sides(bad, good)
    if facts[0] == "ram_bytes" and side == ">=":
        # Too much RAM explains no failure.
        return ""
    return side
