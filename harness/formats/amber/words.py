"""A script as lines of words, and the numbers and names in them."""

import io
import re
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

from harness.formats.files import Place
from harness.formats.numbers import Number
from harness.textfile import lines_of
from harness.yamlfile import quoted, suggestion

_T = TypeVar("_T")

_WORD = re.compile(r'"(?:[^"\\]++|\\.)*+"|#.*|%|[^\s#]*[^\s#%]')
_INTEGER = re.compile(r"-?[0-9]{1,30}|0[xX][0-9a-fA-F]{1,30}")
_REAL = re.compile(r"-?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[+-]?[0-9]+)?|nan|inf)", re.IGNORECASE)
_BLOCK_END = re.compile(r"(?:^|(?<=[;}]))\s*END\s*(?:#.*)?$")


# A long table then shares its numbers, and they are not read over and over.
@lru_cache(maxsize=1 << 16)
def as_number(word: str) -> Number | None:
    if _INTEGER.fullmatch(word):
        return int(word, 16 if "x" in word.lower() else 10)
    if _REAL.fullmatch(word):
        return float(word)
    return None


class Statement:
    """Its words, taken from the left. Whatever is not as asked is an error that names the line."""

    def __init__(self, place: Place, words: Iterator[str]) -> None:
        self.place = place
        self._words = words
        self._next = next(words, "")

    def peek(self) -> str:
        """Empty at the end."""
        return self._next

    def word(self, what: str) -> str:
        if not self._next:
            raise self.place.error(f"the line ends where {what} should follow.")
        word, self._next = self._next, next(self._words, "")
        if word[0] == word[-1] == '"' and len(word) > 1:
            return re.sub(r"\\(.)", r"\1", word[1:-1])
        return word

    def accept(self, keyword: str) -> bool:
        if self._next != keyword:
            return False
        self.word(keyword)
        return True

    def one_of(self, *known: str, skipping: Collection[str] = ()) -> str:
        """`skipping` are words of the format that the harness does not support."""
        word = self.word(" or ".join(known))
        if word in skipping:
            raise self.place.skip(word)
        if word not in known:
            raise self.place.error(f"{quoted(word)} cannot stand here. {suggestion(word, known)}")
        return word

    def declared(self, kind: str, names: Mapping[str, _T]) -> _T:
        name = self.word(f"a {kind}'s name")
        if name not in names:
            hint = suggestion(name, list(names)[:20]) if names else "Declare it first."
            raise self.place.error(f"there is no {kind} {quoted(name)}. {hint}")
        return names[name]

    def new_name(self, kind: str, names: Collection[str]) -> str:
        name = self.word(f"a {kind}'s name")
        if name in names:
            raise self.place.error(f"there is already a {kind} {quoted(name)}.")
        return name

    def has_number(self) -> bool:
        return as_number(self.peek()) is not None

    def number(self, what: str) -> Number:
        word = self.word(what)
        value = as_number(word)
        if value is None:
            raise self.place.error(f"expected {what}, not {quoted(word)}.")
        return value

    def integer(self, what: str, least: int = 0, most: int = 2**32 - 1) -> int:
        value = self.number(what)
        if not isinstance(value, int) or not least <= value <= most:
            raise self.place.error(f"{what} is a whole number from {least} to {most}, not {value}.")
        return value

    def after(self, keyword: str, least: int = 0) -> int:
        """The whole number that follows this keyword."""
        return self.integer(self.one_of(keyword), least)

    def numbers(self) -> list[Number]:
        """To the end of the line, and at least one."""
        values = [self.number("a value")]
        while self._next:
            values.append(self.number("a value"))
        return values

    def end(self) -> None:
        if self._next:
            raise self.place.error(f"did not expect {quoted(self.peek())} here.")


class Reader:
    def __init__(self, path: Path, text: str, first_line: int = 1) -> None:
        self._path = path
        self._lines = enumerate(lines_of(text), first_line)
        self._count = 0

    def __iter__(self) -> Iterator[Statement]:
        """Each must be used up before the next is asked for."""
        for statement in self.rows():
            self._count += 1
            statement.place.check_count(self._count)
            yield statement

    def rows(self) -> Iterator[Statement]:
        """Lines of data, of which there may be any number."""
        for number, line in self._lines:
            if not line:
                continue
            row = Statement(Place(self._path, number), self._split(line))
            if row.peek():
                yield row
                row.end()

    def _split(self, line: str) -> Iterator[str]:
        """Goes on with the next line where the last word is a backslash."""
        while True:
            last = ""
            for match in _WORD.finditer(line):
                word = match[0]
                if not word.startswith("#"):
                    if last:
                        yield last
                    last = word
            if last != "\\":
                yield last
                return
            line = next(self._lines, (0, ""))[1]

    def block(self, opening: Statement) -> Iterator[Statement]:
        """The statements up to END."""
        opening.end()
        for statement in self:
            if statement.accept("END"):
                statement.end()
                return
            yield statement
        raise _unended(opening)

    def words(self, opening: Statement) -> Iterator[Statement]:
        """Yields a statement for as long as it has a word before END, from the opening line on."""
        rest = self.rows()
        statement: Statement | None = opening
        while statement:
            while statement.peek():
                if statement.accept("END"):
                    statement.end()
                    return
                yield statement
            statement = next(rest, None)
        raise _unended(opening)

    def text(self, opening: Statement) -> tuple[Place, str]:
        """The lines up to END as they are, and where they start."""
        opening.end()
        text, first = io.StringIO(), 0
        for number, line in self._lines:
            first = first or number
            end = _BLOCK_END.search(line) if "END" in line else None
            if end:
                text.write(f"{line[: end.start()]}\n")
                return Place(self._path, first), text.getvalue()
            text.write(f"{line}\n")
        raise _unended(opening)


def _unended(opening: Statement) -> Exception:
    return opening.place.error("the block that starts here has no END.")
