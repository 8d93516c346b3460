"""Errors that reach users as a message and an exit code, never as a traceback."""

import difflib
from collections.abc import Iterable
from pathlib import Path


class HarnessError(Exception):
    """Says what went wrong and, where there is one, the fix."""

    exit_code = 1


class InputError(HarnessError):
    """A file or an argument that the user gave cannot be used."""

    exit_code = 2

    def __init__(self, message: str, path: Path | str | None = None, line: int | None = None):
        if path and line:
            message = f"{path}:{line}: {message}"
        elif path:
            message = f"{path}: {message}"
        super().__init__(message)


class RackError(HarnessError):
    """A device, or the way to it, is in trouble. Says nothing about the GPU."""

    exit_code = 3


def escaped(text: str) -> str:
    """Spells out the characters that do not print, so that the text is inert in a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def nearest(word: str, known: Iterable[str], most: int = 1) -> list[str]:
    """The known words that `word` may be a slip for, the likeliest first."""
    by_lower = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word[:200].lower(), by_lower, most, cutoff=0.65)
    return [by_lower[name] for name in close]


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence to add to a message, with a space before it. Empty if no known word is near."""
    return "".join(f' Did you mean "{name}"?' for name in nearest(word, known))
