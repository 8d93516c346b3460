"""Text from devices and users, made inert and made to fit."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence

from harness.results.cell import Fact
from harness.results.pairing import Differences
from harness.results.rows import Seen
from harness.results.selector import text_of

RED, GREEN, YELLOW, MAGENTA, BOLD, FAINT = "31", "32", "33", "35", "1", "2"

# Control characters, line separators, surrogates and what reverses the direction of text.
_UNSAFE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069"
    "\ud800-\udfff\ufffe\uffff]"
)
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")

COMPILE_ONLY = "Mesa's compiler for that GPU, not the vendor's Android driver; it runs nothing"
_MARKS = (("software", "*", "a software driver, not a GPU"), ("compile_only", "^", COMPILE_ONLY))


def printable(text: str) -> str:
    """Safe in a terminal and in XML. Colours go, other controls are spelt out, lines stay."""
    plain = _COLOURS.sub("", text).replace("\r\n", "\n")
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], plain)


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def _cells(character: str) -> int:
    if unicodedata.combining(character):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1


def width_of(text: str) -> int:
    return len(text) if text.isascii() else sum(map(_cells, text))


def _head(text: str, width: int) -> str:
    used = 0
    for index, character in enumerate(text):
        used += _cells(character)
        if used > width:
            return text[: max(index, 1)]
    return text


def fit(text: str, width: int) -> str:
    """Exactly `width` columns. What is too long loses its middle, since ends tell names apart."""
    text = one_line(text)
    if width_of(text) > width:
        tail = _head(text[::-1], (width - 2) // 2)[::-1]
        text = f"{_head(text, width - 2 - width_of(tail))}..{tail}"
    return text + " " * (width - width_of(text))


def wrap(text: str, width: int, indent: int = 0, hang: int = 0, most: int = 1000) -> list[str]:
    """At most `most` lines, each of at most `width` columns. Later lines hang further in."""
    lines: list[str] = []
    rest = one_line(text[: 4 * width * most])
    while rest:
        margin = indent + hang * bool(lines)
        line = _head(rest, width - margin)
        if line != rest and len(lines) + 1 == most:
            return [*lines, " " * margin + _head(rest, width - margin - 3) + "..."]
        if line != rest and rest[len(line)] != " " and " " in line:
            line = line.rpartition(" ")[0]
        lines.append(" " * margin + line)
        rest = rest[len(line) :].lstrip()
    return lines


def paint(text: str, code: str, colour: bool) -> str:
    if colour and code and text:
        return f"\x1b[{code}m{text}\x1b[0m"
    return text


def counted(number: int, noun: str, plural: str = "") -> str:
    if number != 1:
        noun = plural or f"{noun}s"
    return f"{number:,} {noun}"


def device_label(device: str, facts: Mapping[str, Fact]) -> str:
    """`device_legend` explains the marks."""
    return device + "".join(mark for fact, mark, _ in _MARKS if facts.get(fact) is True)


def device_legend(devices: Sequence[Mapping[str, Fact]]) -> str:
    """A sentence, after a space, for each mark that one of these devices has."""
    return "".join(
        f" {mark} is {meaning}."
        for fact, mark, meaning in _MARKS
        if any(facts.get(fact) is True for facts in devices)
    )


def cases_title(cells: Sequence[Seen]) -> str:
    cases = list(dict.fromkeys(cell.case for cell in cells))
    if len(cases) == 1:
        return cases[0]
    return f"{cases[0]} and {counted(len(cases) - 1, 'other case')}"


def variant(cell: Seen) -> str:
    return " ".join(filter(None, (cell.api, cell.subject, cell.version)))


def places(cells: Sequence[Seen], most: int | None = None) -> str:
    """Such as "s23, pixel6 and 3 more (opencl engine 0.10.14)"."""
    devices: dict[str, dict[str, None]] = {}
    for cell in cells:
        devices.setdefault(variant(cell), {})[device_label(cell.device, cell.facts)] = None
    variants: dict[tuple[str, ...], list[str]] = {}
    for name, labels in devices.items():
        variants.setdefault(tuple(labels), []).append(name)
    parts = []
    for group, names in variants.items():
        text = ", ".join(group[:most])
        if most and len(group) > most:
            text += f" and {len(group) - most:,} more"
        which = ", ".join(filter(None, names))
        if which:
            text += f" ({which})"
        parts.append(text)
    return "; ".join(parts)


def differing(differs: Differences) -> Iterator[str]:
    for name, values in differs.items():
        old, new = ("none" if value is None else text_of(value) for value in values)
        yield f"{name} {old} -> {new}"
