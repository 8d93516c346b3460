"""The few ways a cell can look, and the one-letter codes that stand for them in shards."""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple, TypeVar

from harness.errors import InputError
from harness.results.cell import FAILURES, OUTCOMES, VERDICTS, Cell, Observation, Outcome, Stage
from harness.results.diff import state
from harness.results.expectations import Expectations, judge
from harness.results.rows import Row, Seen, proven_outcome

T = TypeVar("T", bound=Hashable)
Json = dict[str, Any]

NO_CELL = " "
NOT_RUN = "not run"
_LARGEST_EXACT = 2**53
_FIRST_CODE, _LAST_CODE = 35, 0xD7FF
_DRAWN = (Stage.COMPILE, Stage.ALLOCATION, Stage.EXECUTION)
_STAGED_TONES = ("pass", "failed", "unverified")


class Palette(dict[T, int]):
    """Numbers values in the order that they are first looked up."""

    def __missing__(self, value: T) -> int:
        self[value] = len(self)
        return self[value]


def code(number: int) -> str:
    if _FIRST_CODE + number > _LAST_CODE:
        raise InputError(f"a run has more than {number:,} kinds of cell, too many for a site.")
    return chr(_FIRST_CODE + number)


def number(letter: str) -> int:
    """Below 0 for NO_CELL."""
    return ord(letter) - _FIRST_CODE


def tone(outcome: Outcome | None) -> str:
    """The class that an outcome is drawn with. One from a later release is never green."""
    if outcome is None:
        return "unreached"
    if outcome in FAILURES:
        return "failed"
    return str(outcome) if outcome in OUTCOMES else "unknown"


class Look(NamedTuple):
    """All that drawing and judging take from one cell."""

    outcome: Outcome
    stage: Stage | None
    stages: tuple[Outcome | None, ...]
    flaky: bool
    ever_wrong: bool
    missing: bool
    unread: bool
    """Whether it is a stored pass that read nothing back."""
    known: bool
    """Whether it is a failure that is expected."""

    @classmethod
    def of(cls, seen: Seen, *, known: bool = False) -> "Look":
        stages = tuple(map(seen.stages.get, (Stage.LOAD, *_DRAWN)))
        missing = isinstance(seen, Row) and seen.offset < 0
        unread = proven_outcome(seen) != seen.outcome
        flags = (seen.flaky, seen.ever_wrong, missing, unread, known)
        return cls(seen.outcome, seen.stage, stages, *flags)

    @property
    def tone(self) -> str:
        if self.missing:
            return "absent"
        return "failed" if self.ever_wrong else tone(self.outcome)

    @property
    def counted(self) -> str:
        """What it is counted as: its verdict, as in the summary and on the badge."""
        return NOT_RUN if self.missing else judge(self.example(), Expectations()).value

    def example(self) -> Cell:
        """A cell that the judging functions treat like any other of this look."""
        return Cell(
            run="",
            device="",
            case="",
            api=None,
            outcome=self.outcome,
            stage=self.stage,
            stages={Stage.EXECUTION: Outcome.PASS} if self.unread else {},
            read_back=not self.unread,
            flaky=self.flaky,
            marked_xfail=self.known,
            attempts=(Observation(outcome=Outcome.WRONG),) * self.ever_wrong,
        )

    def drawn(self) -> Json:
        outcome, stage = self.outcome, self.stage
        if self.ever_wrong and not outcome.failed:
            outcome, stage = Outcome.WRONG, Stage.EXECUTION
        stages = dict(zip((Stage.LOAD, *_DRAWN), self.stages, strict=True))
        if outcome.failed and stage in stages:
            stages[stage] = outcome
        segments = [(stages[one], tone(stages[one])) for one in _DRAWN]
        tones = {own for _, own in segments}
        # Where the stages do not bear the outcome out, the outcome alone is drawn.
        staged = self.tone in tones and tones <= {self.tone, "pass", "unreached"}
        return {
            "outcome": NOT_RUN if self.missing else outcome,
            "stage": stage,
            "text": NOT_RUN if self.missing else state(self.example()),
            "tone": self.tone,
            "counted": self.counted,
            "flaky": self.flaky,
            "unread": self.unread,
            "verdict": self.outcome in VERDICTS,
            "stages": [(name, found, tone(found)) for name, found in stages.items()],
            "segments": segments if staged and self.tone in _STAGED_TONES else None,
        }


def exact(value: Any) -> Any:
    """With text for each integer that JavaScript would round, such as a limit of 2**64 - 1."""
    if isinstance(value, Mapping):
        return {name: exact(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [exact(item) for item in value]
    if isinstance(value, int) and abs(value) > _LARGEST_EXACT:
        return str(value)
    return value


def row_name(seen: Seen) -> Json:
    return {"case": seen.case, "api": seen.api, "subject": seen.subject, "version": seen.version}
