"""One pass over a log."""

import re
from collections.abc import Iterable, Iterator

from harness.triage.clues import is_ordinary, read
from harness.triage.evidence import Evidence
from harness.triage.processes import Processes
from harness.triage.rule import Clue
from harness.triage.text import Piece, lowered, pieces
from harness.triage.verdict import Finding, guessed, verdict

_Line = tuple[Piece, tuple[Clue, ...]]
_SHORT = 1000
"""Lines that are read in less time than the sieve takes to set up."""


def triage(lines: Iterable[str], *, guess: bool = False) -> Finding:
    """The first cause of failure in a log. Lines may keep their ends.

    `guess` is for a log that someone suspects already. Where the rules give no finding or no stage
    it goes by weaker signs, and the advice says so. It changes no stage that the rules give.
    """
    return triage_text((f"{line}\n" for line in lines), guess=guess)


def triage_text(chunks: Iterable[str], *, guess: bool = False) -> Finding:
    """The same for text that is cut anywhere, so that no line need be held whole."""
    processes: Processes[_Line] = Processes()
    program, everything = Evidence(), Evidence()
    for piece, clues in _lines(chunks, guess):
        for line in processes.release(piece.text, (piece, clues)):
            program.add(*line)
        if not processes.found:
            everything.add(piece, clues)
    evidence = program if processes.found else everything
    found = verdict(evidence)
    return guessed(evidence, found) if guess and not found.stage else found


def _lines(chunks: Iterable[str], guess: bool) -> Iterator[_Line]:
    """Without those that continue a harmless message."""
    open_message = None
    for number, piece in enumerate(pieces(chunks)):
        if open_message and re.search(open_message, lowered(piece.text)):
            open_message = None
            continue
        ordinary = number > _SHORT and is_ordinary(piece)
        clues, open_message = ((), None) if ordinary else read(piece, guess)
        yield piece, clues
