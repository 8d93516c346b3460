"""Whether a device got slower or faster than it was.

Two runs of one machine differ by more than the samples within a run do, so a shift must stand out
from both: from the samples by a rank test, and from the steps between earlier runs.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from harness.results.cell import Measurement

THRESHOLD = 0.10
SIGNIFICANCE = 0.002
RUNS_WEIGHED = 20
_ENOUGH_RUNS = 5
_FEW_SAMPLES = ((5, 1.5), (3, 3.0))
"""With this many samples a side that do not overlap, a ratio this large needs no rank test."""
_SOFTWARE_RATIO, _KNOWN_SOFTWARE_RATIO = 4.0, 2.0
"""A software driver shares its cores with all else on the host, so the host's load moves it."""
_NEVER_NOISE = 5.0
_MOST_EXACT = 400
"""The product of the two counts of samples, up to which the p-value is exact."""


@dataclass(frozen=True, slots=True)
class Shift:
    name: str
    unit: str
    before: float
    after: float
    slower: bool
    p_value: float

    def __str__(self) -> str:
        percent = f"{self.after / self.before - 1:+.0%}"
        return f"{self.name} {self.before:.4g} -> {self.after:.4g} {self.unit} ({percent})"


@dataclass(frozen=True, slots=True)
class Timings:
    shifts: tuple[Shift, ...] = ()
    unjudged: tuple[str, ...] = ()
    """The names of those that moved, but have too few samples or runs to tell that from noise."""


def compare_timings(
    runs: Sequence[Iterable[Measurement]],
    after: Iterable[Measurement],
    threshold: float = THRESHOLD,
    *,
    software: bool = False,
) -> Timings:
    """`after` against the last of `runs`, which are one device's measurements, oldest first."""
    earlier = [{_name(one): _usable(one) for one in run} for run in runs[-RUNS_WEIGHED:]]
    moved, unjudged = [], []
    for one in after:
        old, new = earlier[-1].get(_name(one)), _usable(one)
        if not old or not new or one.better not in ("higher", "lower"):
            continue
        was, now = median(old), median(new)
        history = filter(None, (run.get(_name(one)) for run in earlier))
        levels = [_level(samples, one, software) for samples in history]
        level = _level(new, one, software)
        direction = 1 if now > was else -1
        ratio = min((now / was) ** direction, (level / levels[-1]) ** direction)
        noise = _noise(levels, software)
        if (level / median(levels[-_ENOUGH_RUNS:])) ** direction >= max(noise, _NEVER_NOISE):
            # Far from the usual runs. The last one may have been an outlier on the same side.
            noise = min(noise, _KNOWN_SOFTWARE_RATIO)
        known = len(levels) >= _ENOUGH_RUNS
        if ratio < 1 + threshold or (known and ratio < noise):
            continue
        p_value = mann_whitney(old, new)
        testable = 2 / math.comb(len(old) + len(new), len(new)) < SIGNIFICANCE
        if testable and p_value >= SIGNIFICANCE and not _far_apart(old, new, ratio):
            continue
        enough = testable or known or _far_apart(old, new, ratio)
        if enough and ratio >= noise:
            slower = (now > was) == (one.better == "lower")
            moved.append(Shift(one.name, one.unit, was, now, slower, p_value))
        else:
            unjudged.append(one.name)
    return Timings(tuple(moved), tuple(unjudged))


def _name(measurement: Measurement) -> tuple[str, str, str | None]:
    return measurement.name, measurement.unit, measurement.better


def _usable(measurement: Measurement) -> list[float]:
    samples = measurement.samples or (measurement.value,)
    return [sample for sample in samples if 0 < sample < math.inf]


def _level(samples: Sequence[float], of: Measurement, software: bool) -> float:
    """Returns one figure for a run's samples: their median, or on a software driver the best.

    Load only slows a software driver, so its best sample moves least.
    """
    if not software:
        return median(samples)
    if of.better == "lower":
        return min(samples)
    return max(samples)


def _far_apart(old: Sequence[float], new: Sequence[float], ratio: float) -> bool:
    if min(old) <= max(new) and min(new) <= max(old):
        return False
    count = min(len(old), len(new))
    return any(count >= least and ratio >= needed for least, needed in _FEW_SAMPLES)


def _noise(levels: Sequence[float], software: bool) -> float:
    """Returns the ratio between two runs that is still noise, judging by the earlier runs."""
    steps = sorted(abs(math.log(b) - math.log(a)) for a, b in pairwise(levels))
    known = len(levels) >= _ENOUGH_RUNS
    # The middle step, since a real change among the earlier runs must not hide the next.
    # Six of them are four standard deviations, and few runs tell less well what that is.
    usual = median(steps) * (6 + 12 / len(steps)) if steps else 0.0
    noise = math.exp(min(usual, math.log(_NEVER_NOISE)))
    if len(steps) > 2 * _ENOUGH_RUNS:
        # A device with a fast and a slow state jumps now and then. One real change and its fix
        # are two jumps, so it takes a third.
        noise = max(noise, (1 + THRESHOLD) * math.exp(min(steps[-3], 50)))
    if software and known:
        return max(noise, _KNOWN_SOFTWARE_RATIO)
    if software:
        return max(noise, _SOFTWARE_RATIO)
    return noise


def mann_whitney(left: Sequence[float], right: Sequence[float]) -> float:
    """The two-sided p-value of the Mann-Whitney U test."""
    m, n = len(left), len(right)
    counts = Counter([*left, *right])
    ranks, below = {}, 0
    for value, count in sorted(counts.items()):
        ranks[value] = below + (count + 1) / 2
        below += count
    u = sum(ranks[value] for value in left) - m * (m + 1) / 2
    u = min(u, m * n - u)
    if len(counts) == m + n and m * n <= _MOST_EXACT:
        return min(1.0, 2 * sum(_orderings(m, n)[: int(u) + 1]) / math.comb(m + n, m))
    ties = sum(count**3 - count for count in counts.values())
    variance = m * n / 12 * (m + n + 1 - ties / ((m + n) * (m + n - 1)))
    if variance <= 0:
        return 1.0
    return min(1.0, math.erfc((m * n / 2 - u - 0.5) / math.sqrt(2 * variance)))


def _orderings(m: int, n: int) -> list[int]:
    """How many orderings give each U: the coefficients of the Gaussian binomial."""
    ways = [1] + [0] * (m * n)
    for i in range(1, m + 1):
        for u in range(m * n, n + i - 1, -1):
            ways[u] -= ways[u - n - i]
        for u in range(i, m * n + 1):
            ways[u] += ways[u - i]
    return ways
