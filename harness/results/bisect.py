"""The search for the first bad version. It knows nothing of how a version is tried."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from harness.results.cell import Outcome, Stage
from harness.results.rows import Seen

# How often the last good version must pass, and the first bad one fail. One result may be luck.
PASSES, FAILURES = 5, 3
# A failure that shows 5 times in 20 tries is not missed 20 times in a row.
PASSES_IF_FLAKY, FAILURES_IF_FLAKY = 20, 5


class Finding(StrEnum):
    GOOD = "good"
    BAD = "bad"
    FLAKY = "flaky"
    """It failed, and passed on a retry. That is a bad version."""
    SKIP = "skip"
    """The version cannot run, or its result is unverified."""


def finding_of(cells: Iterable[Seen]) -> Finding:
    """Bad if any cell fails; good only if one passes and none is unverified or unanswered."""
    every = list(cells)
    if any((cell.outcome.failed or cell.ever_wrong) and not cell.flaky for cell in every):
        return Finding.BAD
    if any(cell.flaky for cell in every):
        return Finding.FLAKY
    outcomes = set(map(_as_far_as_it_goes, every)) - {Outcome.UNSUPPORTED, Outcome.SKIPPED}
    if outcomes == {Outcome.PASS}:
        return Finding.GOOD
    return Finding.SKIP


def _as_far_as_it_goes(cell: Seen) -> Outcome:
    """On a compile-only device nothing can fail after the compile, so that stage decides."""
    compiled = cell.outcome == Outcome.UNVERIFIED and cell.stages.get(Stage.COMPILE) == Outcome.PASS
    if compiled and cell.facts.get("compile_only"):
        return Outcome.PASS
    return cell.outcome


@dataclass(frozen=True)
class Bisection:
    versions: tuple[str, ...]
    findings: tuple[tuple[str, Finding], ...]
    """In the order that they were tried."""
    last_good: str | None = None
    first_bad: str | None = None
    """The oldest version seen to be bad. It is the culprit only where `certain` holds."""
    passes: int = 0
    """How often `last_good` passed."""
    flaky: bool = False
    """Whether a bad version also passed."""
    rare: bool = False
    """Whether the failure is so rare that the good versions may have passed by luck."""

    @property
    def skipped(self) -> tuple[str, ...]:
        found = dict(self.findings)
        return tuple(version for version in self.versions if found.get(version) == Finding.SKIP)

    @property
    def candidates(self) -> tuple[str, ...]:
        """The versions that can have brought the failure in."""
        if self.first_bad is None:
            return ()
        start = 0
        # Where the failure is rare, a version that passed may still have it.
        if self.last_good is not None and not self.rare:
            start = self.versions.index(self.last_good) + 1
        return self.versions[start : self.versions.index(self.first_bad) + 1]

    @property
    def certain(self) -> bool:
        return self.last_good is not None and len(self.candidates) == 1 and not self.rare

    def describe(self) -> str:
        good, bad, candidates = self.last_good, self.first_bad, ", ".join(self.candidates)
        if bad is None and good is None:
            return "No version passed or failed, so there is no answer."
        if bad is None:
            return f"No bad version: the newest with a verdict, {good}, passed {self.passes} times."
        if good is None and len(self.candidates) == 1:
            return f"No good version: the oldest, {bad}, fails already."
        if good is None:
            return (
                f"The first bad version is one of {candidates}: {bad} fails, and the older ones "
                "could not run or are unverified."
            )
        if self.rare:
            return (
                f"The first bad version is {bad} or an older one: {good} passed {self.passes} "
                "times, but the failure is so rare that this may be luck."
            )
        if not self.certain:
            return (
                f"The first bad version is one of {candidates}: {good} passes and {bad} fails, "
                "but what lies between them could not run or is unverified."
            )
        answer = f"The first bad version is {bad}. The last good is {good}."
        if self.flaky:
            answer += f" The failure is intermittent, so {good} was run {self.passes} times."
        return answer


class _Trials:
    """What each version has shown so far, by its index."""

    def __init__(self, versions: Sequence[str], probe: Callable[[str], Finding]):
        self._versions, self._probe = versions, probe
        self.seen: dict[int, Counter[Finding]] = defaultdict(Counter)

    def run(self, index: int) -> None:
        self.seen[index][self._probe(self._versions[index])] += 1

    def failures(self, index: int) -> int:
        return self.seen[index][Finding.BAD] + self.seen[index][Finding.FLAKY]

    def finding(self, index: int) -> Finding:
        if index not in self.seen:
            self.run(index)
        if self.failures(index):
            return Finding.BAD
        # One try that the rack spoils does not undo several passes.
        tries = self.seen[index]
        if tries[Finding.GOOD] > tries[Finding.SKIP]:
            return Finding.GOOD
        return Finding.SKIP

    def first_that_runs(self, indices: Iterable[int]) -> int | None:
        return next((index for index in indices if self.finding(index) != Finding.SKIP), None)

    @property
    def flaky(self) -> bool:
        return any(
            tries[Finding.FLAKY] or (tries[Finding.BAD] and tries[Finding.GOOD])
            for tries in self.seen.values()
        )


def search(versions: Sequence[str], probe: Callable[[str], Finding]) -> Bisection:
    """`versions` are oldest first. Both ends are checked, and the two at the boundary often."""
    trials = _Trials(versions, probe)
    rare = False
    while not rare:
        # What is known is not tried again, so this goes on from wherever a pass proved false.
        good, bad = _boundary(trials, len(versions))
        passes, failures = PASSES, FAILURES
        if trials.flaky:
            passes, failures = PASSES_IF_FLAKY, FAILURES_IF_FLAKY
        if good is None:
            break
        if trials.seen[good][Finding.GOOD] < passes:
            trials.run(good)
        elif bad is None or trials.failures(bad) >= failures:
            break
        elif trials.seen[bad].total() < PASSES_IF_FLAKY:
            trials.run(bad)
        else:
            rare = True
    last_good, passes_seen = None, 0
    if good is not None:
        last_good, passes_seen = versions[good], trials.seen[good][Finding.GOOD]
    return Bisection(
        tuple(versions),
        tuple((versions[index], trials.finding(index)) for index in trials.seen),
        last_good=last_good,
        first_bad=None if bad is None else versions[bad],
        passes=passes_seen,
        flaky=trials.flaky,
        rare=rare,
    )


def _boundary(trials: _Trials, count: int) -> tuple[int | None, int | None]:
    """The indices of the last good version and of the first bad one."""
    known_bad = [index for index in trials.seen if trials.failures(index)]
    bad = min(known_bad, default=None)
    if bad is None:
        bad = trials.first_that_runs(reversed(range(count)))
    if bad is None or trials.finding(bad) == Finding.GOOD:
        return bad, None
    known = sorted((index for index in trials.seen if index < bad), reverse=True)
    good = trials.first_that_runs([*known, *range(bad)])
    if good is None:
        return None, bad
    if trials.finding(good) == Finding.BAD:
        return None, good
    while True:
        index = trials.first_that_runs(_from_the_middle(good, bad))
        if index is None:
            return good, bad
        if trials.finding(index) == Finding.GOOD:
            good = index
        else:
            bad = index


def _from_the_middle(low: int, high: int) -> list[int]:
    return sorted(range(low + 1, high), key=lambda index: abs(2 * index - low - high))
