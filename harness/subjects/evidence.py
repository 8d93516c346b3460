"""What a workload's run leaves behind, and the terms that it is judged on."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from harness.capture.calls import Calls
from harness.capture.watch import Unwatched
from harness.devices.machine import Death
from harness.results.cell import Api, Outcome
from harness.subjects.frameworks.preset import Reading
from harness.transport import Exit


@dataclass(frozen=True)
class Ending:
    output: Sequence[str]
    """In parts of about a MiB."""
    log: str
    exit: Exit | None
    """None if the deadline came first."""
    death: Death = field(default_factory=Death)
    crashed: bool = False
    """For an app, whose death need not come with a signal."""
    lost: str | None = None
    """How the device went away meanwhile."""
    whole: bool = True
    """False if the middle of the output was more than can be held."""


@dataclass(frozen=True)
class Comparison:
    """The program's outputs against the CPU's or a reference."""

    outcome: Outcome
    """PASS, WRONG, or UNVERIFIED where they could not be compared."""
    message: str
    """What matched, what differs, or why not and what would let them be compared."""


NOT_COMPARED = Comparison(
    Outcome.UNVERIFIED,
    'its values were not checked. Give the workload a "reference" to compare them with, or a '
    '"self_check": a line that the program prints only after checking its own results',
)


@dataclass(frozen=True)
class Evidence:
    ending: Ending
    capture: Calls | Unwatched
    reading: Reading = field(default_factory=Reading)
    comparison: Comparison = NOT_COMPARED
    fails_on_cpu: bool = False
    """Whether the same model was then seen to fail without the GPU."""

    @property
    def calls(self) -> Calls | None:
        return self.capture if isinstance(self.capture, Calls) else None


@dataclass(frozen=True)
class Terms:
    """What the workload and the device ask of a run."""

    timeout: float
    api: Api | None = None
    proof: re.Pattern[str] | None = None
    self_check: re.Pattern[str] | None = None
    preset: bool = False
    """Whether a preset started the program, and so must find its own lines."""
    software: bool = False
    """Whether a CPU driver may do the work."""
    software_only: bool = False
    gpu: str | None = None
    """The name that the probe of `api` found. None for a workload with no `api`."""
    driver_version: str = ""
