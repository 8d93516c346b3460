"""Tries hundreds of patterns on a line in one pass.

A pattern is compiled and run only on text that holds one of its fixed parts.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from itertools import groupby
from typing import Generic, TypeVar

from harness.triage.text import SHAPES, shape_of

Row = TypeVar("Row")

_TOKEN = re.compile(
    r"(?P<atom>\\.|\[(?:\\.|[^\]\\]){1,200}\]|\((?:\?(?:<?[=!]|:|P<\w{1,20}>))?|.)"
    r"(?P<repeat>(?:\?|\{[\d,]{1,12}\})\??)?"
)
_Tokens = Iterator[re.Match[str]]


class Table(Generic[Row]):
    def __init__(self, rows: Iterable[tuple[Row, str]]) -> None:
        """Each row with one of its patterns."""
        self._rows = list(rows)
        users: dict[str, set[int]] = {}
        for index, (_, pattern) in enumerate(self._rows):
            for part in fixed_parts(pattern):
                users.setdefault(part, set()).add(index)
        self._parts = re.compile(f"(?=({_longest_of(sorted(users))}))")
        # Only the longest part at each place is found, and it stands for its beginnings too.
        self._users = {
            part: {index for end in range(len(part) + 1) for index in users.get(part[:end], ())}
            for part in users
        }

    def matches(self, text: str) -> Iterator[tuple[Row, re.Match[str]]]:
        """In the order of the rows."""
        parts = set(self._parts.findall(text))
        for index in sorted({index for part in parts for index in self._users[part]}):
            row, pattern = self._rows[index]
            for match in _compiled(pattern).finditer(text):
                yield row, match


class Sieve:
    """Says cheaply that no pattern matches, since most lines repeat others but for their digits."""

    def __init__(self, patterns: Iterable[str]) -> None:
        table = Table((None, _TOKEN.sub(_for_zeros, pattern)) for pattern in patterns)
        self._fits = lru_cache(SHAPES)(lambda shape: any(table.matches(shape)))

    def may_match(self, text: str) -> bool:
        return self._fits(shape_of(text))


def _for_zeros(token: re.Match[str]) -> str:
    """Matches what the token matched, and more, once every digit of a text has become 0."""
    atom, repeat = token["atom"], token["repeat"] or ""
    if atom in ("(?!", "(?<!"):
        return "(?=|"
    if atom[0] == "[" and re.search("[0-9]", atom):
        return f"(?:0|{atom}){repeat}"
    return f"0{repeat}" if atom.isdigit() else token[0]


def fixed_parts(pattern: str) -> set[str]:
    """Texts of which every match holds at least one."""
    return _group(_TOKEN.finditer(pattern))[0]


def _group(tokens: _Tokens) -> tuple[set[str], bool]:
    """Reads to the closing bracket. Gives the fixed parts, and whether the group is needed."""
    parts: set[str] = set()
    choices, run = [{""}], ""
    for token in tokens:
        atom, needed = token["atom"], not (token["repeat"] or "").startswith(("?", "{0"))
        if atom[0] == "(":
            inner, needed = _group(tokens)
            if needed and not atom.endswith(("=", "!")):
                choices.append(inner)
        elif atom in "|)":
            parts |= _best(choices)
            choices = [{""}]
            if atom == ")":
                return parts, needed
        elif needed and re.fullmatch(r"[^.^$]|\\\W", atom):
            run += atom[-1]
            choices.append({run})
            if not token["repeat"]:
                continue
        run = ""
    return parts | _best(choices), True


def _best(choices: list[set[str]]) -> set[str]:
    return max(choices, key=lambda parts: min(len(part.strip()) for part in parts))


def _longest_of(words: list[str]) -> str:
    """A pattern for sorted words that branches letter by letter, so that it never backs up far."""
    branches = [
        re.escape(letter) + _longest_of([word[1:] for word in group]) if letter else ""
        for letter, group in groupby(words, key=lambda word: word[:1])
    ]
    if len(branches) == 1:
        return branches[0]
    return f"(?:{'|'.join(reversed(branches))})"


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern)
