"""One pass over a log."""

import re
from collections.abc import Iterable, Iterator

from harness.triage.clues import is_ordinary, read
from harness.triage.evidence import Evidence
from harness.triage.frames import is_quoted_source
from harness.triage.processes import Processes
from harness.triage.rule import Clue
from harness.triage.text import Piece, lowered, pieces
from harness.triage.verdict import Finding, guessed, verdict

_Line = tuple[Piece, tuple[Clue, ...]]
_SHORT = 1000
"""Lines that are read in less time than the sieve takes to set up."""


def triage(lines: Iterable[str]) -> Finding:
    """The first cause of failure in a log. Lines may keep their ends."""
    return triage_text(f"{line}\n" for line in lines)


def triage_text(chunks: Iterable[str]) -> Finding:
    """The same for text that is cut anywhere, so that no line need be held whole."""
    processes: Processes[_Line] = Processes()
    program, everything = Evidence(), Evidence()
    for piece, clues in _lines(chunks):
        for line in processes.release(piece.text, (piece, clues)):
            program.add(*line)
        if not processes.found:
            everything.add(piece, clues)
    evidence = program if processes.found else everything
    found = verdict(evidence)
    return found if found.stage else guessed(evidence, found)


def _lines(chunks: Iterable[str]) -> Iterator[_Line]:
    """Each line with its clues, but for those that are no message of their own."""
    open_message, previous = None, ""
    for number, piece in enumerate(pieces(chunks)):
        quoted = is_quoted_source(previous, piece.text)
        previous = piece.text
        if open_message and re.search(open_message, lowered(piece.text)):
            open_message = None
            continue
        if quoted or (number > _SHORT and is_ordinary(piece)):
            open_message = None
            yield piece, ()
        else:
            clues, open_message = read(piece)
            yield piece, clues
