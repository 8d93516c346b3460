"""Words beside a failure that take it back: it did not happen, or the program has another way."""

import re

from harness.results.cell import Outcome, Stage
from harness.triage.rule import Clue, Kind

_NO_CLAIM = (Kind.FRAME, Kind.PROGRESS, Kind.WORKING, Kind.LISTED, Kind.FINISHED, Kind.VALIDATION)
_REACH = 140
_NONE_OF = re.compile(r"\b(?:no|0|zero|without) (?:\w{1,12} )?$")
_COUNTED = re.compile(r"(?:errors|failures|faults|hangs|resets)\b")
_EVENT = re.compile(r"failed|unable|could|can ?not|can't|assert|\d: error")
_UNSET = re.compile(
    r"\w{0,4}(?: count)? ?[:=] ?\[?(?:0|false|no|none|off)\]?(?:[,;)]|\s{0,9}$| \w{1,30}[:=])"
    r"|(?: is)? (?:disabled|enabled|callback|handler|detection)"
)
_ANOTHER_WAY = re.compile(
    r"\b(?:retrying|retry in|will retry|try (?:the )?next|rebuilding|recompiling|not a failure"
    r"|non-?fatal|(?:be|safe to) (?:safely )?ignore|(?:compiling|building) from source)"
    r"|, (?:create|use) [\w ]{1,40} then\b|, (?:recreating|creating (?:a new|another)) "
    r"|[,.;:!-] trying (?!to )(?!(?:the |on )?cpu)"
    r"|fall(?:ing)? ?back to (?:(?!cpu|ref|soft)\w{1,12} ){0,2}"
    r"(?:buffer|pool|heap|memory|image|source|kernel|shader|fp32)"
)
_OPTIONAL = re.compile(
    r"from (?:the )?(?:(?:program|kernel|shader|pipeline|binary|disk) )?(?:cache|precompiled)"
    # Asking about a property or a format that the driver does not know.
    r"|get(?:device|platform)info.{0,80}(?:-30\b|invalid_value)|formatproperties"
)
_SKIPPED = re.compile(r"[,.;:!-] {1,2}(?:skipping|ignoring)\b|will not be available")
_CANDIDATE = re.compile(r"(?<!fine-)\btun(?:er?|ing)\b|\bconfig(?:uration)? #?\d|candidate")
_CPU = re.compile(r"\bcpu\b|xnnpack")


def taken_back(text: str, clue: Clue) -> bool:
    """The text is the clue's line, in lower case."""
    return clue.kind not in _NO_CLAIM and (_denied(text, clue) or _survived(text, clue))


def _denied(text: str, clue: Clue) -> bool:
    """A count of none, or the name of a setting."""
    if _EVENT.search(text, clue.start, clue.end + 2):
        return False
    none_of = _NONE_OF.search(text, max(0, clue.start - 30), clue.start)
    counted = none_of and _COUNTED.search(text, clue.start, clue.end + 4)
    return bool(counted or _UNSET.match(text, clue.end))


def _survived(text: str, clue: Clue) -> bool:
    """If the other way fails too, the program says so again."""
    if clue.outcome is not Outcome.FAIL or _CPU.search(text, clue.end, clue.end + _REACH):
        return False
    rest = text[clue.start : clue.end + _REACH]
    near = text[max(0, clue.start - _REACH) : clue.end + _REACH]
    if _OPTIONAL.search(near):
        return True
    # A program can do without one driver, or one of a tuner's candidates.
    if clue.stage is Stage.LOAD or _CANDIDATE.search(near):
        return bool(_SKIPPED.search(rest) or _ANOTHER_WAY.search(rest))
    # Memory can be had elsewhere. A kernel that failed to build or run is a failure regardless.
    return clue.stage not in (Stage.COMPILE, Stage.EXECUTION) and bool(_ANOTHER_WAY.search(rest))
