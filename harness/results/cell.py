"""What one case did on one device: the record that everything else stores, judges or draws."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple, Self

from harness.apis import Api as Api
from harness.enums import OpenEnum

Fact = str | int | float | bool | None


class Stage(OpenEnum):
    LOAD = "load"
    COMPILE = "compile"
    ALLOCATION = "allocation"
    EXECUTION = "execution"


class Outcome(OpenEnum):
    PASS = "pass"
    UNVERIFIED = "unverified"
    FAIL = "fail"
    WRONG = "wrong"
    CRASH = "crash"
    HANG = "hang"
    FALLBACK = "fallback"
    UNSUPPORTED = "unsupported"
    SKIPPED = "skipped"
    ERROR = "error"

    @property
    def failed(self) -> bool:
        """Whether this is a verdict against the driver or the framework."""
        return self in FAILURES


FAILURES = frozenset({Outcome.FAIL, Outcome.WRONG, Outcome.CRASH, Outcome.HANG, Outcome.FALLBACK})
VERDICTS = FAILURES | {Outcome.PASS, Outcome.UNVERIFIED, Outcome.UNSUPPORTED}
"""The outcomes that say something of the device. The rest, unknown ones too, say nothing."""
OUTCOMES = frozenset(Outcome)


@dataclass(frozen=True, slots=True)
class Measurement:
    name: str
    value: float
    unit: str
    samples: tuple[float, ...] = ()
    """In the same unit as `value`, which is their median."""
    better: str | None = None
    """"higher" or "lower" for a timing or a rate, else None."""
    limit: str | None = None
    """The advertised limit that this is the measured counterpart of."""
    kernel: str | None = None
    """The shader that this statistic is of."""
    extra: Mapping[str, Any] = field(default_factory=dict, hash=False, repr=False)


@dataclass(frozen=True, slots=True)
class Artifact:
    """A file kept with a cell. The store holds its content under its hash."""

    name: str
    kind: str
    """"source", "spirv", "log", "journal" or "model"."""
    sha256: str
    data: bytes | None = field(default=None, compare=False, repr=False)
    """The content, on its way to the store. None in a cell that was read back."""
    extra: Mapping[str, Any] = field(default_factory=dict, hash=False, repr=False)

    @classmethod
    def of(cls, name: str, kind: str, data: bytes) -> Self:
        return cls(name, kind, hashlib.sha256(data).hexdigest(), data)


@dataclass(frozen=True, slots=True, kw_only=True)
class Observation:
    """What one attempt showed."""

    outcome: Outcome
    stage: Stage | None = None
    message: str = ""
    stages: Mapping[Stage, Outcome | None] = field(default_factory=dict)
    """None, or no entry, for a stage that was not reached."""
    stage_source: str | None = None
    """Where `stage` came from: "call", "check", "capture" or "log"."""
    call: str | None = None
    signal: str | None = None
    kernel: str | None = None
    op: str | None = None
    """A model's first guilty operator, as in "node 41, SOFTMAX"."""
    read_back: bool = False
    """Whether the case read any output of the device."""
    served: int = 0
    """How many cases the runner had served before this one."""
    started: str | None = None
    duration: float = 0.0
    times: Mapping[Stage, float] = field(default_factory=dict)
    measurements: tuple[Measurement, ...] = ()
    caught: tuple[str, ...] = ()
    """Driver errors that the case caught."""
    notes: tuple[str, ...] = ()
    health: Mapping[str, Fact] = field(default_factory=dict)
    log: str = ""
    build_log: str = ""
    backtrace: str = ""
    artifacts: tuple[Artifact, ...] = ()
    extra: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """Fields that this release does not know, kept so that they can be written out again."""


class Key(NamedTuple):
    """Names a cell within its run."""

    device: str
    case: str
    api: Api | None
    subject: str | None = None
    version: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Cell(Observation):
    """One case on one device, API and subject version, in one run.

    The fields of Observation are those of the attempt that decides the outcome.
    """

    run: str
    device: str
    case: str
    api: Api | None
    subject: str | None = None
    version: str | None = None
    facts: Mapping[str, Fact] = field(default_factory=dict)
    case_hash: str | None = None
    flaky: bool = False
    marked_xfail: bool = False
    """Whether pytest's `xfail` mark expected this failure."""
    attempts: tuple[Observation, ...] = ()

    @property
    def key(self) -> Key:
        return Key(self.device, self.case, self.api, self.subject, self.version)

    @property
    def ever_wrong(self) -> bool:
        return any(seen.outcome == Outcome.WRONG for seen in (self, *self.attempts))


def cell_of(
    run: str,
    key: Key,
    attempts: Sequence[Observation],
    facts: Mapping[str, Fact],
    case_hash: str | None,
) -> Cell:
    """The first attempt that was not an `error` decides.

    The cell is flaky if it both failed and passed. One that crashes and then hangs or is
    `unverified` is not: flaky cells leave the job green, and this one was never seen to work.
    """
    verdicts = [attempt for attempt in attempts if attempt.outcome != Outcome.ERROR]
    deciding = verdicts[0] if verdicts else attempts[0]
    outcomes = {attempt.outcome for attempt in attempts}
    return Cell(
        **{part.name: getattr(deciding, part.name) for part in fields(Observation)},
        **key._asdict(),
        run=run,
        facts=facts,
        case_hash=case_hash,
        flaky=Outcome.PASS in outcomes and not outcomes.isdisjoint(FAILURES),
        attempts=tuple(attempts),
    )


def was_edited(old_hash: str | None, new_hash: str | None) -> bool:
    """Whether two hashes of a case show an edit.

    A hash may start with the scheme that made it, as in "2-9f86". Those of different schemes
    show nothing, so an upgrade does not make every case look edited.
    """
    if not old_hash or not new_hash:
        return False
    same_scheme = old_hash.rpartition("-")[0] == new_hash.rpartition("-")[0]
    return same_scheme and old_hash != new_hash
