"""Everything that the rules find in one piece of a log."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, lru_cache
from typing import NamedTuple

from harness.results.cell import Outcome, Stage
from harness.triage import advice
from harness.triage.calls import (
    CALL_SIGNS,
    LATE_ALLOCATION,
    explain_number,
    failed_calls,
    stage_of_call,
)
from harness.triage.frames import FRAME, stage_of_frame
from harness.triage.qualifiers import taken_back
from harness.triage.rule import Clue, Kind
from harness.triage.rules import HARMLESS, RULES
from harness.triage.table import Sieve, Table
from harness.triage.text import Piece, lowered
from harness.triage.weigh import CLEAR, FAILURE_SIGNS, suspect, weigh

_RULES = Table((rule, pattern) for rule in RULES for pattern in rule.patterns)
_HARMLESS = Table((row, pattern) for row in HARMLESS for pattern in row.patterns)
_WEAK = (Kind.HINT, Kind.SIGN)
_OWN = "harness: "
_ONE_MESSAGE = 600
"""In a longer line, words that stand together need not belong together."""
_AROUND = 150
_WORD = re.compile("[a-z]{3}")
_VALIDATION = re.compile(
    r"(?:validation error:? (?:\[ ?)?|(?=vuid-[\w-]{1,150} ?(?:\(error|\])))"
    r"(?P<id>(?:vuid|unassigned|sync)-[\w-]{1,150})"
)
_MISUSE_TEXT = re.compile(r".{0,450}?(?=objects: \d| {20}|$)|.{0,450}")
_WARNING = re.compile(r"validation (?:performance )?(?:warning|information)")


class Reading(NamedTuple):
    clues: tuple[Clue, ...] = ()
    """From left to right."""
    following: str | None = None
    """A pattern for a next line that belongs to a harmless message."""


def is_ordinary(piece: Piece) -> bool:
    """True only where `read` would find nothing. Many times as quick, after a slow start."""
    return not _sieve().may_match(lowered(piece.text))


@cache
def _sieve() -> Sieve:
    signs = [sign.pattern for sign in (*FAILURE_SIGNS, *CALL_SIGNS, FRAME, _VALIDATION)]
    return Sieve([*signs, *(pattern for row in (*RULES, *HARMLESS) for pattern in row.patterns)])


@lru_cache(maxsize=256)
def read(piece: Piece) -> Reading:
    text, following = lowered(piece.text), None
    if text.startswith(_OWN) or not _WORD.search(text):
        return Reading()
    for row, match in list(_HARMLESS.matches(text)):
        text = text[: match.start()] + " " * len(match[0]) + text[match.end() :]
        if not text[match.end() :].strip():
            following = following or row.following
    misuses = list(_misuses(text))
    for misuse in misuses:
        # What a validation message says of limits and calls is no failure of its own.
        end = _MISUSE_TEXT.match(text, misuse.end)
        size = len(end[0]) if end else 0
        text = text[: misuse.end] + " " * size + text[misuse.end + size :]
    cased = piece.text
    untouched = text == lowered(cased)
    if not untouched:
        cased = "".join(" " if kept == " " else was for kept, was in zip(text, cased, strict=True))
    clues = [*_clues(text, cased, piece.start), *misuses]
    found = [clue for clue in clues if not taken_back(text, clue)]
    unknown = None
    if len(found) == len(clues) and len(text) < _ONE_MESSAGE:
        unknown = suspect(cased)
    if unknown:
        # What is left of a harmless message is no hint, and a rule knows better than weights.
        known = not untouched or any(clue.kind is Kind.HINT for clue in clues)
        if not (known and unknown.kind in _WEAK) and not taken_back(text, unknown):
            found.append(unknown)
    found = [clue for clue in found if piece.start <= clue.start < piece.end]
    return Reading(tuple(sorted(found, key=lambda clue: clue.start)), following)


def _clues(text: str, cased: str, start: int) -> Iterator[Clue]:
    for rule, match in _RULES.matches(text):
        clue = Clue(rule.kind, rule.outcome, rule.stage, rule.advice, *match.span())
        if clue.kind is Kind.HINT and clue.outcome is Outcome.FAIL:
            stage = stage_of_call(text)
            if stage:
                clue = replace(clue, stage=stage, advice=advice.BY_STAGE[stage])
        if clue.stage is Stage.EXECUTION and LATE_ALLOCATION.search(text):
            clue = replace(clue, stage=Stage.ALLOCATION, advice=advice.MEMORY)
        yield replace(clue, meaning=explain_number(text[clue.start : clue.end + 40]))
    for clue in failed_calls(text):
        yield _in_context(clue, cased) if clue.kind is Kind.VAGUE else clue
    place = stage_of_frame(text)
    if place:
        yield Clue(Kind.FRAME, Outcome.FAIL, place, "", start, start)


def _in_context(error: Clue, cased: str) -> Clue:
    """An error that any call can return takes its stage from the words around it."""
    stage, amount = weigh(f"{cased[: error.start][-_AROUND:]} error {cased[error.end :][:_AROUND]}")
    if stage and stage is not error.stage and amount >= CLEAR:
        return replace(error, stage=stage, advice=advice.BY_STAGE[stage])
    return error


def _misuses(text: str) -> Iterator[Clue]:
    if "-" in text and not _WARNING.search(text):
        for match in _VALIDATION.finditer(text):
            stage = stage_of_call(text[match.start() : match.end() + 400])
            yield Clue(Kind.VALIDATION, Outcome.FAIL, stage, advice.VALIDATION, *match.span("id"))
