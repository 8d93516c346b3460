"""Which cell of one side is compared with which of the other: like with like."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from harness.results.cell import Fact
from harness.results.order import natural
from harness.results.profile import without_aliases

Differences = Mapping[str, tuple[Fact, Fact]]


class Paired(StrEnum):
    DEVICE = "same device"
    GPU = "same GPU"
    ANY = "any device"


@dataclass(frozen=True, eq=False, slots=True)
class Column:
    """All that pairing knows of a cell."""

    device: str
    api: str | None
    subject: str | None
    version: str | None
    facts: Mapping[str, Fact]
    answered: bool = True
    """Whether the cell holds a verdict. One that does not is paired only with its own device."""


class Pair(NamedTuple):
    before: int
    after: int
    paired: Paired
    differs: Differences


class Pairing(NamedTuple):
    """Positions in the two lists of columns."""

    pairs: list[Pair]
    spare_before: list[tuple[int, Pair | None]]
    spare_after: list[tuple[int, Pair | None]]
    """Left without a partner of their own; each with the nearest verdict of the other side."""


def hardware(facts: Mapping[str, Fact]) -> Hashable | None:
    """Returns a key that identifies a device even after it is renamed.

    The device id is not enough, since one host can hold several GPUs and CPU drivers.
    """
    if not facts.get("device_id"):
        return None
    driver = facts.get("driver") if facts.get("software") else None
    return facts["device_id"], facts.get("context"), facts.get("gpu"), driver


def _name_and_hardware(column: Column) -> Hashable | None:
    if not column.facts.get("device_id"):
        return None
    return column.device, column.facts["device_id"]


_Signature = Callable[[Column], Hashable | None]
_SAME_DEVICE: tuple[_Signature, ...] = (
    _name_and_hardware,
    lambda column: hardware(column.facts),
    lambda column: column.device,
)
_OTHER_DEVICE: tuple[_Signature, ...] = (
    lambda column: column.facts.get("gpu"),
    lambda column: column.facts.get("family"),
    lambda column: True,
)
# Each step is a signature, and whether the version must be the same as well.
_OWN_STEPS = [(signature, exact) for exact in (True, False) for signature in _SAME_DEVICE]
_OTHER_STEPS = [(signature, exact) for signature in _OTHER_DEVICE for exact in (True, False)]


def differences(before: Column, after: Column) -> dict[str, tuple[Fact, Fact]]:
    """Returns every name and fact that differs. Facts that one side lacks are left out."""
    names = ("device", "api", "subject", "version")
    found = {name: (getattr(before, name), getattr(after, name)) for name in names}
    for name, old in without_aliases(before.facts).items():
        new = after.facts.get(name)
        if old is not None and new is not None:
            found.setdefault(name, (old, new))
    return {name: (old, new) for name, (old, new) in found.items() if str(old) != str(new)}


def how_paired(before: Column, after: Column) -> Paired:
    ids = [column.facts.get("device_id") for column in (before, after)]
    if before.device == after.device and (ids[0] == ids[1] or not all(ids)):
        return Paired.DEVICE
    if ids[0] and hardware(before.facts) == hardware(after.facts):
        return Paired.DEVICE
    gpu = before.facts.get("gpu")
    if gpu and gpu == after.facts.get("gpu"):
        return Paired.GPU
    return Paired.ANY


def common_versions(before: Iterable[Column], after: Iterable[Column]) -> set[str]:
    return {one.version for one in before if one.version} & {one.version for one in after}


def _apart(before: Column, after: Column, stayed: Collection[str]) -> bool:
    """Whether a version that both sides have lies between the two.

    Where 1 and 2 give way to 2 and 3, version 3 must not be paired with 1.
    """
    low, high = sorted([natural(before.version), natural(after.version)])
    return any(low < natural(version) < high for version in stayed)


def _comparable(before: Column, after: Column) -> bool:
    """Whether two columns may be paired. A compile-only device never pairs with a phone.

    A device that never answered may be either.
    """
    if not (before.facts.get("device_id") and after.facts.get("device_id")):
        return True
    return bool(before.facts.get("compile_only")) == bool(after.facts.get("compile_only"))


def _order(column: Column) -> tuple[object, ...]:
    return natural(column.device), natural(column.version), str(column.api), str(column.subject)


class Pairer:
    """Pairs the columns of two sides. Swapping the sides gives the same pairs."""

    def __init__(self, *, nearest: bool = True):
        self._wants_nearest = nearest
        self._known: dict[tuple[Column, Column], tuple[Paired, Differences]] = {}

    def pair(
        self, before: Sequence[Column], after: Sequence[Column], stayed: Collection[str] = ()
    ) -> Pairing:
        """Pairs the cells of one case. No pair spans one of the versions that `stayed`."""
        left, right = dict(enumerate(before)), dict(enumerate(after))
        pairs = []
        for signature, exact in _OWN_STEPS + _OTHER_STEPS:
            if not left or not right:
                break
            buckets = _buckets(right, signature, exact)
            for name, ours in _buckets(left, signature, exact).items():
                options = [(i, j) for i in ours for j in buckets.get(name, ())]
                options = [o for o in options if _comparable(before[o[0]], after[o[1]])]
                if stayed and not exact:
                    options = [o for o in options if not _apart(before[o[0]], after[o[1]], stayed)]
                if len(options) > 1:
                    options.sort(key=lambda o: self._distance(before[o[0]], after[o[1]]))
                for i, j in options:
                    if i in left and j in right:
                        pairs.append(Pair(i, j, *self._relation(left.pop(i), right.pop(j))))
        return Pairing(
            pairs,
            [(i, self._nearest(before, after, [i], range(len(after)), 1)) for i in left],
            [(j, self._nearest(before, after, range(len(before)), [j], 0)) for j in right],
        )

    def _nearest(
        self,
        before: Sequence[Column],
        after: Sequence[Column],
        ours: Sequence[int],
        theirs: Sequence[int],
        other_side: int,
    ) -> Pair | None:
        if not self._wants_nearest:
            return None
        sides = (before, after)
        options = [(i, j) for i in ours for j in theirs if _comparable(before[i], after[j])]
        options = [o for o in options if sides[other_side][o[other_side]].answered]
        if not options:
            return None
        i, j = min(options, key=lambda o: self._distance(before[o[0]], after[o[1]]))
        return Pair(i, j, *self._relation(before[i], after[j]))

    def _relation(self, before: Column, after: Column) -> tuple[Paired, Differences]:
        if (before, after) not in self._known:
            self._known[before, after] = how_paired(before, after), differences(before, after)
        return self._known[before, after]

    def _distance(self, before: Column, after: Column) -> tuple[object, ...]:
        paired, differs = self._relation(before, after)
        ends = sorted([_order(before), _order(after)])
        return paired != Paired.DEVICE, paired != Paired.GPU, len(differs), ends


def _buckets(
    columns: Mapping[int, Column], signature: _Signature, exact: bool
) -> dict[Hashable, list[int]]:
    buckets: dict[Hashable, list[int]] = defaultdict(list)
    for index, column in columns.items():
        if not column.answered and signature not in _SAME_DEVICE:
            continue
        name = signature(column)
        if name:
            variant = (column.api, column.subject, column.version) if exact else ()
            buckets[name, variant].append(index)
    return buckets
