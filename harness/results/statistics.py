"""Shader statistics: their totals, and how they differ between two cells. Pure."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

from harness.results.cell import Measurement

INSTRUCTIONS, REGISTERS, SPILLS, OCCUPANCY = "instructions", "registers", "spills", "occupancy"
COMPILE_TIME = "compile time"

LEAST_RATIO = 1.01
"""A compiler gives the same counts each time, so a small change is a real one."""
LEAST_TIME_RATIO, LEAST_SECONDS = 5.0, 0.5
"""A compile is timed once, and perhaps under qemu on one side only."""

Figures = Mapping[str, float]

_TOTALS: dict[str, Callable[[list[float]], float]] = {
    INSTRUCTIONS: sum,
    SPILLS: sum,
    REGISTERS: max,
    OCCUPANCY: min,
    COMPILE_TIME: sum,
}
_HASH = re.compile(r"-[0-9a-f]{12}$")
_NAMELESS = ("shader", "dawn_entry_point")


@dataclass(frozen=True, slots=True)
class Growth:
    kernel: str | None
    """None for the total of the kernels that have no partner."""
    name: str
    before: float
    after: float

    @property
    def ratio(self) -> float:
        """Above 1 where it got worse. Infinite for spills where there were none."""
        good, bad = self.before, self.after
        if self.name == OCCUPANCY:
            # The one statistic of which more is better.
            good, bad = bad, good
        return bad / good if good else math.inf

    def __str__(self) -> str:
        if self.name == COMPILE_TIME:
            figures = f"{self.before:.2f} -> {self.after:.2f} s"
        else:
            figures = f"{self.before:,.0f} -> {self.after:,.0f}"
        if not self.before:
            size = f"NEW {self.name.upper()}"
        elif self.name == COMPILE_TIME:
            size = f"{self.ratio:.0f} TIMES LONGER"
        else:
            size = f"{self.after / self.before - 1:+.0%}"
        return f"{self.kernel or 'other shaders'} {self.name} {figures} ({size})"


def without_hash(shader: str) -> str:
    return _HASH.sub("", shader)


def by_kernel(measurements: Iterable[Measurement]) -> dict[str, dict[str, float]]:
    """Only the figures that mean the same on every driver."""
    kernels: dict[str, dict[str, float]] = defaultdict(dict)
    for one in measurements:
        if one.kernel and one.name in _TOTALS and 0 <= one.value < math.inf:
            kernels[one.kernel][one.name] = one.value
    return dict(kernels)


def total(kernels: Iterable[Figures]) -> Figures:
    """Sums, but the most registers and the lowest occupancy."""
    values = defaultdict(list)
    for figures in kernels:
        for name, value in figures.items():
            values[name].append(value)
    return {name: join(values[name]) for name, join in _TOTALS.items() if name in values}


def with_totals(measurements: tuple[Measurement, ...], whole: bool) -> list[Measurement]:
    """Replaces the statistics of each kernel by their totals over all kernels.

    A cell that is not `whole` lacks some kernels. Its totals would look good, so it has none.
    """
    totals = total(by_kernel(measurements).values()) if whole else {}
    return [one for one in measurements if not one.kernel] + [
        Measurement(name, value, "s" if name == COMPILE_TIME else "")
        for name, value in totals.items()
    ]


def compare_statistics(
    before: Iterable[Measurement], after: Iterable[Measurement]
) -> tuple[Growth, ...]:
    """Every figure that moved, worst first."""
    found = [
        Growth(kernel, name, old[name], new[name])
        for kernel, old, new in _pairs(by_kernel(before), by_kernel(after))
        for name in _TOTALS
        if name in old and name in new and old[name] != new[name]
    ]
    return tuple(sorted(filter(_is_news, found), key=lambda growth: -growth.ratio))


def _is_news(growth: Growth) -> bool:
    if growth.name == COMPILE_TIME:
        return growth.ratio >= LEAST_TIME_RATIO and growth.after - growth.before >= LEAST_SECONDS
    return not 1 / LEAST_RATIO < growth.ratio < LEAST_RATIO


def _pairs(
    before: Mapping[str, Figures], after: Mapping[str, Figures]
) -> Iterator[tuple[str | None, Figures, Figures]]:
    """Pairs kernels by name, then by name without its hash in order of creation, then the rest."""
    old, new = dict(before), dict(after)
    for kernel in after:
        if kernel in old:
            yield kernel, old.pop(kernel), new.pop(kernel)
    for label in dict.fromkeys(map(without_hash, list(new))):
        earlier, later = ([k for k in side if without_hash(k) == label] for side in (old, new))
        if len(earlier) == len(later) and (label not in _NAMELESS or len(later) == 1):
            for was, kernel in zip(earlier, later, strict=True):
                yield kernel, old.pop(was), new.pop(kernel)
    if old:
        yield None, total(old.values()), total(new.values())
    elif SPILLS in total(before.values()):
        # A kernel that was added is news only if it spills.
        yield from ((kernel, {SPILLS: 0.0}, figures) for kernel, figures in new.items())
