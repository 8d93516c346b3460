"""The shape of a rule, and of what it finds."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from harness.results.cell import Outcome, Stage

LOAD, COMPILE, ALLOCATION, EXECUTION = Stage.LOAD, Stage.COMPILE, Stage.ALLOCATION, Stage.EXECUTION

CANNOT = r"(?:fail(?:ed|ure|s)? to|unable to|could ?n[o']t|can ?not|can't|error(?: while| when)?)"
API = r"(?:opencl|vulkan|webgpu|gpu|egl|opengl(?: ?es)?|gles|\bo?cl|\bgl|\bvk)"
OVER = r"(?:exceed(?:s|ed|ing)?|(?:larger|bigger|greater|more) than|too (?:large|big|high|many))"


class Kind(Enum):
    """How much a message says."""

    CAUSE = auto()
    VAGUE = auto()
    """A failure that is usually the consequence of another, or that several stages share."""
    PROBE = auto()
    """A failure unless the log also shows a GPU in use: programs try one back end after another."""
    PARTIAL = auto()
    """Some of the work went to the CPU, and the program carried on."""
    VALIDATION = auto()
    """A misuse of the API, which programs often survive."""
    ERROR = auto()
    """A failed assertion or an exception. Its stage must come from elsewhere."""
    COMPLAINT = auto()
    """An error about the GPU in unknown words. It counts only if the program got no further."""
    HINT = auto()
    """Like a complaint, on less evidence. It counts only where no rule gives a stage."""
    SIGN = auto()
    """Less than a hint. It counts only among a log's last lines, and if they are about our work."""
    ENDING = auto()
    """How the program ended, with no word of why."""
    FRAME = auto()
    """No failure by itself: a line of a backtrace, which gives a stage to one that has none."""
    PROGRESS = auto()
    """No failure by itself: the stage that the program had reached."""
    WORKING = auto()
    """A GPU is in use, so the back ends that could not be found were not needed."""
    LISTED = auto()
    """A GPU is named, so a search that failed just before was for another platform."""
    FINISHED = auto()
    """What a program prints after its work. Some print it after a failure too."""


@dataclass(frozen=True)
class Rule:
    source: str
    """A public report with such a message, as GitHub's owner/name#number."""
    stage: Stage | None
    advice: str
    patterns: Sequence[str]
    """Its wordings, in lower case. Every repeat is bounded, so that no log can make it slow."""
    kind: Kind = Kind.CAUSE
    outcome: Outcome = Outcome.FAIL


@dataclass(frozen=True)
class Harmless:
    """Text that is blanked before any rule looks. The rest of its line still counts."""

    source: str
    patterns: Sequence[str]
    following: str | None = None
    """A pattern for a next line that belongs to the message."""


@dataclass(frozen=True)
class Clue:
    kind: Kind
    outcome: Outcome
    stage: Stage | None
    advice: str
    start: int
    end: int
    meaning: str = ""
    """The name of an error that the log gives only as a number."""
