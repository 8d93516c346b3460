"""A kernel's parameters, read from its source.

Asking the driver needs `-cl-kernel-arg-info`, which would change the compile under test. Whatever a
macro or a typedef may hide is left unknown, so that a valid launch is never refused.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from enum import Enum

from harness.gpu.source import without_comments

_ATTRIBUTE = re.compile(r"__attribute__\s*\(")
_KERNEL = re.compile(r"\b(?:(?:__)?kernel\s+void|void\s+(?:__)?kernel)\s+(\w+)\s*\(")
_NUMBER = re.compile(r"(u?(?:char|short|int|long)|half|float|double)(2|3|4|8|16)?")
_IMAGE = re.compile(r"image([123])d(_array|_buffer)?_t")
_QUALIFIERS = {"const", "volatile", "restrict", "private", "global", "constant", "local", "signed"}
_QUALIFIERS |= {"read_only", "write_only", "read_write"}
_DTYPES = {"char": "int8", "short": "int16", "int": "int32", "long": "int64"}
_DTYPES |= {f"u{name}": f"u{dtype}" for name, dtype in _DTYPES.items()}
_DTYPES |= {"half": "float16", "float": "float32", "double": "float64"}


class Takes(Enum):
    BUFFER = "a buffer"
    LOCAL = "local_memory(nbytes)"
    IMAGE = "an image"
    SAMPLER = "a sampler"
    VALUE = "a numpy scalar"


@dataclass(frozen=True)
class Parameter:
    text: str = ""
    takes: Takes | None = None
    dtype: str | None = None
    lanes: int = 1
    image: tuple[int, str] | None = None
    """Its dimensions, and "_array", "_buffer" or nothing."""
    qualifier: str = ""
    """An image's access, or "constant" for a pointer into that address space."""


class Signatures:
    def __init__(self, text: str, macros: Collection[str]) -> None:
        code = _without_attributes(without_comments(text).replace("\\\n", ""))
        self._macros = {*macros, *re.findall(r"#\s*define\s+(\w+)", code)}
        code = re.sub(r"^[ \t]*#[ \t]*define\b.*", "", code, flags=re.MULTILINE)
        self._lists: dict[str, set[str]] = {}
        # Each is read only up to the next, so that lists that never close are not read again.
        _, *parts = _KERNEL.split(code)
        for name, rest in zip(parts[::2], parts[1::2], strict=True):
            listed = rest[: _closing(rest, 0)]
            self._lists.setdefault(name, set()).add(" ".join(listed.split()))

    @property
    def kernels(self) -> list[str]:
        return [name for name in self._lists if name not in self._macros]

    def of(self, kernel: str, count: int) -> tuple[Parameter, ...]:
        """`count` is the driver's number of parameters."""
        lists = self._lists.get(kernel, set())
        if len(lists) == 1 and kernel not in self._macros:
            (listed,) = lists
            parts = list(_split(listed))
            if len(parts) == count and "#" not in listed:
                return tuple(map(self._parameter, parts))
        return (Parameter(),) * count

    def _parameter(self, text: str) -> Parameter:
        raw = re.findall(r"\w+", re.sub(r"\[.*", "", text))
        words = [word.removeprefix("__") for word in raw]
        hidden = not self._macros.isdisjoint(raw)
        named = [word for word in words if word not in _QUALIFIERS][:-1]
        base = " ".join(named).replace("unsigned ", "u").replace("unsigned", "uint")
        number = None if hidden else _NUMBER.fullmatch(base)
        dtype, lanes = (_DTYPES[number[1]], int(number[2] or 1)) if number else (None, 1)
        if "(" in text:
            return Parameter(text)
        if "*" in text or "[" in text:
            spaces = {word.removeprefix("__") for word in raw if word not in self._macros}
            if "local" in spaces:
                return Parameter(text, Takes.LOCAL)
            if "constant" in spaces:
                return Parameter(text, Takes.BUFFER, dtype, qualifier="constant")
            return Parameter(text, Takes.BUFFER if "global" in spaces else None, dtype)
        if hidden:
            return Parameter(text)
        if image := _IMAGE.fullmatch(base):
            access = next((w for w in words if w in ("write_only", "read_write")), "read_only")
            shape = int(image[1]), image[2] or ""
            return Parameter(text, Takes.IMAGE, image=shape, qualifier=access)
        if base == "sampler_t":
            return Parameter(text, Takes.SAMPLER)
        by_value = number or base.startswith(("struct ", "union ", "enum "))
        return Parameter(text, Takes.VALUE if by_value else None, dtype, lanes)


def _closing(code: str, start: int) -> int:
    """Where the parenthesis that opened just before `start` closes."""
    depth = 1
    for match in re.compile(r"[(){};]").finditer(code, start):
        depth += {"(": 1, ")": -1}.get(match[0], -depth)
        if depth == 0:
            return match.start()
    return len(code)


def _without_attributes(code: str) -> str:
    kept: list[str] = []
    at = 0
    while match := _ATTRIBUTE.search(code, at):
        end = _closing(code, match.end())
        # One that makes a vector of a type leaves a word that no rule here recognises.
        kept += (
            code[at : match.start()],
            " vector " if "vector" in code[match.end() : end] else " ",
        )
        at = end + 1
    return "".join(kept) + code[at:]


def _split(listed: str) -> Iterator[str]:
    depth = start = 0
    for at, character in enumerate(listed):
        depth += (character in "([") - (character in ")]")
        if character == "," and depth == 0:
            yield listed[start:at].strip()
            start = at + 1
    if listed not in ("", "void"):
        yield listed[start:].strip()
