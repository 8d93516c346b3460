"""`key=value[,key=value]`: how people pick cells and devices."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

from harness.errors import InputError, did_you_mean, escaped
from harness.results.order import compare_versions, natural

_KEY = r"[A-Za-z_][\w.-]*"
_OPERATOR = r"!=|>=|<=|==|=|<|>"
_TERM = re.compile(rf"({_KEY})\s*({_OPERATOR})\s*(.*)", re.DOTALL)
# GPU names hold commas, so one ends a term only where another term follows it.
_BETWEEN_TERMS = re.compile(rf",(?=\s*{_KEY}\s*(?:{_OPERATOR}))")
_ACCEPTED_SIGNS = {"<": (-1,), "<=": (-1, 0), ">": (1,), ">=": (0, 1)}
_NAMES = frozenset({"run", "device", "case", "subject", "version"})
_MOST_LISTED = 20
_LONGEST = 10_000


def text_of(value: object) -> str:
    """Returns a fact as people type it, such as "true" for True."""
    if isinstance(value, bool):
        return str(value).lower()
    return str(value)


def _texts_of(value: object) -> list[str]:
    """A fact may be one value, several, as tags are, or None."""
    several = value if isinstance(value, list | tuple | set | frozenset) else (value,)
    return [text_of(one) for one in several if one is not None]


@lru_cache(maxsize=4096)
def _pieces(pattern: str) -> list[str]:
    return pattern.split("*")


def matches_pattern(pattern: str, text: str) -> bool:
    """Only `*` is special: case names are full of brackets."""
    pieces = _pieces(pattern)
    if len(pieces) == 1:
        return pattern == text
    at, end = len(pieces[0]), len(text) - len(pieces[-1])
    if at > end or not text.startswith(pieces[0]) or not text.endswith(pieces[-1]):
        return False
    for piece in pieces[1:-1]:
        found = text.find(piece, at, end)
        if found < 0:
            return False
        at = found + len(piece)
    return True


def listing(values: Iterable[str], most: int = _MOST_LISTED) -> str:
    """The values in the order given, cut short where there are many, and inert in a terminal."""
    every = list(values)
    text = ", ".join(every[:most])
    if len(every) > most:
        text += f" and {len(every) - most:,} more"
    return escaped(text)


@dataclass(frozen=True)
class Term:
    key: str
    operator: str
    values: tuple[str, ...]
    """Alternatives."""

    def accepts(self, found: object) -> bool:
        """Whether a fact meets this term. An unknown one equals nothing, and is in no range."""
        hit = any(self._holds(text, value) for text in _texts_of(found) for value in self.values)
        if self.operator == "!=":
            return not hit
        return hit

    def _holds(self, text: str, value: str) -> bool:
        if self.operator in _ACCEPTED_SIGNS:
            return compare_versions(text, value) in _ACCEPTED_SIGNS[self.operator]
        if self.key in _NAMES:
            return matches_pattern(value, text)
        return matches_pattern(value.casefold(), text.casefold())

    def __str__(self) -> str:
        return f"{self.key}{self.operator}{'|'.join(self.values)}"


@dataclass(frozen=True)
class Selector:
    """Terms that must all hold. Without any, it matches everything."""

    terms: tuple[Term, ...] = ()

    @classmethod
    def parse(cls, text: str) -> Self:
        """Also takes `!=`, `<`, `<=`, `>`, `>=`, `a|b`, `*`, and a key twice to mean either."""
        terms: list[Term] = []
        if len(text) > _LONGEST:
            raise InputError(f"a selector may have {_LONGEST:,} characters at most. Use * in it.")
        for piece in _BETWEEN_TERMS.split(text.strip().strip(",")):
            match = _TERM.fullmatch(piece.strip())
            if not match or not match[3]:
                raise InputError(
                    f'"{text}" is not a selector. Write key=value[,key=value], '
                    "as in family=Mali,android=16."
                )
            key, operator = match[1], match[2].replace("==", "=")
            values = tuple(_unquoted(value.strip()) for value in match[3].split("|"))
            twin = next((t for t in terms if (t.key, t.operator) == (key, "=")), None)
            if twin and operator == "=":
                terms[terms.index(twin)] = Term(key, "=", twin.values + values)
            else:
                terms.append(Term(key, operator, values))
        return cls(tuple(terms))

    @property
    def keys(self) -> frozenset[str]:
        return frozenset(term.key for term in self.terms)

    @property
    def asks_facts(self) -> bool:
        return not self.keys <= _NAMES | {"api"}

    def matches(self, mapping: Mapping[str, object]) -> bool:
        """A list in `mapping`, such as tags, matches where any of its items does."""
        return all(term.accepts(mapping.get(term.key)) for term in self.terms)

    def only(self, *keys: str) -> "Selector":
        return Selector(tuple(term for term in self.terms if term.key in keys))

    def without(self, *keys: str) -> "Selector":
        return Selector(tuple(term for term in self.terms if term.key not in keys))

    def why_nothing(self, mappings: Iterable[Mapping[str, object]]) -> str:
        """Explains why no mapping matches: which term is at fault, and what values there are."""
        left = every = list(mappings)
        keys = sorted({key for one in every for key, value in one.items() if value is not None})
        for index, term in enumerate(self.terms):
            if term.key not in keys:
                hint = did_you_mean(term.key, keys)
                return f'Nothing has a "{term.key}".{hint} The keys are: {listing(keys, 40)}.'
            kept = [one for one in left if term.accepts(one.get(term.key))]
            if not kept:
                among = f" with {Selector(self.terms[:index])}" if index else ""
                values = listing(_values_of(term.key, left)) or "none"
                return f"The values of {term.key}{among} are: {values}."
            left = kept
        return ""

    def __str__(self) -> str:
        return ",".join(map(str, self.terms))


def _unquoted(value: str) -> str:
    if len(value) > 1 and value[0] == value[-1] and value[0] in "\"'":
        return value[1:-1]
    return value


def _values_of(key: str, mappings: Iterable[Mapping[str, object]]) -> list[str]:
    values = {text for mapping in mappings for text in _texts_of(mapping.get(key))}
    return sorted(values, key=natural)
