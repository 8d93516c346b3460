"""What is kept of a log while it is read."""

import re
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

from harness.results.cell import Outcome, Stage
from harness.triage import advice
from harness.triage.frames import FRAME, PYTHON, stage_of_place, without_arguments
from harness.triage.rule import Clue, Kind
from harness.triage.text import Piece, indent_of, lowered, quote

MOST_VALIDATIONS = 3
_NEAR = 3
"""Lines after a cause in which its details may stand."""
_BLOCK = 12
"""Lines that are read as one block: a backtrace in any format, or a list of devices."""
_STALE = 60
"""Lines after which a backtrace is that of an earlier error, which the program survived."""
_NULL = re.compile(r"null pointer|fault addr (?:0x)?0{0,16}[0-9a-f]{1,3}\b")
_FORGIVES = {
    Kind.PROGRESS: (Kind.COMPLAINT, Kind.HINT),
    Kind.WORKING: (Kind.COMPLAINT, Kind.HINT),
    Kind.FINISHED: (Kind.HINT,),
}
_TROUBLES = (Kind.VAGUE, Kind.HINT)
_UNFINISHED = re.compile(r"(?::|instance of '.{1,200}'|Validation Error)$")


@dataclass
class Seen:
    clue: Clue
    line: int
    words: str
    reached: Stage | None
    """How far the program had got by then."""
    indent: int
    last_line: int
    """The line on which its message ends, so far."""


class Evidence:
    """The first clue of each kind, and so no more memory for a long log than for a short one."""

    def __init__(self) -> None:
        self.first: dict[Kind, Seen] = {}
        self.endings: dict[Outcome, Seen] = {}
        self.validations: dict[str, None] = {}
        self.before: deque[str] = deque(maxlen=_NEAR + 1)
        self.after: list[str] = []
        """The lines on either side of the first sign of a failure."""
        self.fatal_search: Seen | None = None
        """A back end that was not found just before the program gave up."""
        self.last: deque[tuple[str, Seen | None]] = deque(maxlen=_BLOCK)
        """The lines since the program last got further, each with its sign of a failure."""
        self.null_pointer = False
        """Whether it died of one."""
        self._line = 0
        self._troubled = False
        """Whether a sign of a failure stands."""
        self._settled = 0
        """The line after which one with no clue has no bearing on those before it."""
        self._reached: Stage | None = None
        self._search: Seen | None = None
        """The last search that failed, while no GPU has been found since."""

    @property
    def death(self) -> Seen | None:
        return self.first.get(Kind.ERROR) or self.endings.get(Outcome.CRASH)

    def add(self, piece: Piece, clues: Sequence[Clue]) -> None:
        self._line += 1
        self.last.append((piece.text, None))
        if not clues and self._line > self._settled:
            self._surround(piece.text)
            return
        for seen in (*self.first.values(), *self.endings.values()):
            if self._continues(seen, piece):
                seen.words += f" {quote(piece.text, piece.start, piece.start)}".rstrip()
                seen.last_line = self._line
        self._trace(piece)
        self._surround(piece.text)
        for clue in clues:
            self._forgive(clue)
            self._keep(piece, clue)
            self._refine(piece, clue)
        self._troubled = any(kind in self.first for kind in _TROUBLES) or bool(self.death)
        if self._is_near(self.death, _NEAR) and _NULL.search(lowered(piece.text)):
            self.null_pointer = True
        if clues:
            self._settled = self._line + _BLOCK
        frame = self.first.get(Kind.FRAME)
        if frame and not self.death:
            self._settled = max(self._settled, frame.line + _STALE + 1)
        stops = any(clue.kind in (Kind.ERROR, Kind.ENDING) for clue in clues)
        if stops and self._is_near(self._search, _NEAR):
            self.fatal_search = self.fatal_search or self._search

    def _continues(self, seen: Seen, piece: Piece) -> bool:
        """A message goes on where it broke off, and in the lines that are indented under it."""
        if self._line - seen.line > _NEAR or self._line != seen.last_line + 1:
            return False
        if _UNFINISHED.search(seen.words):
            return True
        under = indent_of(piece.text) > seen.indent and not FRAME.search(lowered(piece.text))
        return under and seen.clue.kind in (Kind.CAUSE, Kind.VAGUE)

    def _keep(self, piece: Piece, clue: Clue) -> None:
        if clue.kind is Kind.PROGRESS:
            self._reached = clue.stage
        elif clue.kind is Kind.SIGN:
            self.last[-1] = (piece.text, self._see(piece, clue))
        elif clue.kind not in self.first or self._betters(piece, clue):
            self.first[clue.kind] = self._see(piece, clue)
        gave_up = clue.kind is Kind.CAUSE and clue.outcome is Outcome.FALLBACK
        aborted = clue.kind is Kind.ERROR and clue.outcome is Outcome.CRASH
        if (clue.kind is Kind.ENDING or gave_up or aborted) and clue.outcome not in self.endings:
            self.endings[clue.outcome] = self._see(piece, clue)
        if clue.kind is Kind.VALIDATION and len(self.validations) <= MOST_VALIDATIONS:
            self.validations[piece.text[clue.start : clue.end]] = None
        if clue.kind is Kind.PROBE:
            self._search = self._see(piece, clue)

    def _betters(self, piece: Piece, clue: Clue) -> bool:
        if clue.kind is Kind.FRAME:
            return not self.death and bool(PYTHON.search(lowered(piece.text)))
        return clue.kind is Kind.HINT and bool(clue.stage) and not self.first[clue.kind].clue.stage

    def _trace(self, piece: Piece) -> None:
        death, frame = self.death, self.first.get(Kind.FRAME)
        if frame and not death and not self._is_near(frame, _STALE):
            del self.first[Kind.FRAME]
        if frame or not self._is_near(death, _BLOCK):
            return
        stage = stage_of_place(without_arguments(lowered(piece.text)))
        if stage:
            clue = Clue(Kind.FRAME, Outcome.FAIL, stage, "", piece.start, piece.start)
            self.first[Kind.FRAME] = self._see(piece, clue)

    def _surround(self, text: str) -> None:
        if not self._troubled:
            self.before.append(text)
            self.after.clear()
        elif len(self.after) < _BLOCK or (
            # A tombstone's registers come between its signal and its frames.
            len(self.after) < 2 * _BLOCK
            and self._is_near(self.death, _STALE)
            and FRAME.search(lowered(text))
        ):
            self.after.append(text)

    def _forgive(self, clue: Clue) -> None:
        """A program that got further had no need of what it complained about."""
        if clue.kind is Kind.LISTED and self._is_near(self._search, _BLOCK):
            for kind in (Kind.PROBE, Kind.COMPLAINT, Kind.HINT):
                seen = self.first.get(kind)
                if seen and seen.clue.stage is Stage.LOAD:
                    del self.first[kind]
        if clue.kind in (Kind.WORKING, Kind.LISTED):
            self._search = None
        while clue.kind in (*_FORGIVES, Kind.LISTED) and len(self.last) > 1:
            self.last.popleft()
        for kind in _FORGIVES.get(clue.kind, ()):
            seen = self.first.get(kind)
            if not seen or seen.line == self._line or seen.clue.outcome is Outcome.WRONG:
                continue
            # A program may build its other kernels after one has failed.
            if {clue.stage, seen.clue.stage} != {Stage.COMPILE}:
                del self.first[kind]

    def _is_near(self, seen: Seen | None, lines: int) -> bool:
        return seen is not None and self._line - seen.line <= lines

    def _see(self, piece: Piece, clue: Clue) -> Seen:
        words = quote(piece.text, clue.start, clue.end)
        return Seen(clue, self._line, words, self._reached, indent_of(piece.text), self._line)

    def _refine(self, piece: Piece, detail: Clue) -> None:
        """A message such as "the build failed" is often followed by the reason."""
        seen = self.first.get(Kind.CAUSE)
        if not seen or not self._is_near(seen, _NEAR):
            return
        if detail.kind not in (Kind.CAUSE, Kind.VAGUE):
            return
        clue, better = seen.clue, detail.advice
        # The reason that a message itself gives may lie in another stage than its call.
        own_reason = seen.line < self._line == seen.last_line
        if clue.stage is Stage.COMPILE and better == advice.MEMORY:
            better = advice.COMPILER_MEMORY
        elif detail.kind is Kind.VAGUE or not (own_reason or detail.stage is clue.stage):
            return
        general = clue.advice in advice.BY_STAGE.values() or better.startswith(clue.advice)
        if general and better != clue.advice:
            words = seen.words
            if piece.text[detail.start : detail.end].strip() not in words:
                words = f"{words} {quote(piece.text, detail.start, detail.end)}"
            clue = replace(clue, advice=better, meaning=clue.meaning or detail.meaning)
            if clue.outcome is Outcome.FAIL:
                clue = replace(clue, outcome=detail.outcome)
            seen.clue, seen.words = clue, words
