"""A kernel's parameters, read from its source.

Asking the driver needs `-cl-kernel-arg-info`, which would change the compile under test. Whatever a
macro, a typedef or an `#if` may hide is left unknown, so that a valid launch is never refused.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Enum
from itertools import takewhile

from harness.gpu.source import without_comments

_MAX_LIST = 100_000
_MAX_NESTING = 4
_DEFINE = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)(.*)", re.MULTILINE)
_ACCESS = re.compile(r"(?:read|write)_image(f|h|i|ui)")
_KINDS = {"f": "f", "h": "f", "i": "i", "ui": "u"}
_ATTRIBUTE = re.compile(r"__attribute__\s*\(")
_KERNEL = re.compile(r"\b(?:(?:__)?kernel\s+void|void\s+(?:__)?kernel)\s+(\w+)\s*\(")
NUMBER = re.compile(r"(u?(?:char|short|int|long)|half|float|double)(2|3|4|8|16)?")
_IMAGE = re.compile(r"image([123])d(_array|_buffer)?_t")
QUALIFIERS = {"const", "volatile", "restrict", "private", "global", "constant", "local", "signed"}
QUALIFIERS |= {"read_only", "write_only", "read_write"}
DTYPES = {"char": "int8", "short": "int16", "int": "int32", "long": "int64"}
DTYPES |= {f"u{name}": f"u{dtype}" for name, dtype in DTYPES.items()}
DTYPES |= {"half": "float16", "float": "float32", "double": "float64"}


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
    writable: bool = True
    kinds: str = ""
    """What the kernel takes an image's texels for, among numpy's "f", "i" and "u", if known."""


class Signatures:
    def __init__(self, text: str, macros: Iterable[tuple[str, str]]) -> None:
        code = _without_attributes(without_comments(text).replace("\\\n", ""))
        self._macros: dict[str, set[str]] = {}
        """Every definition of each. That of a macro with parameters starts with them."""
        for name, definition in [*macros, *_DEFINE.findall(code)]:
            self._macros.setdefault(name, set()).add(definition.strip())
        self._lists: dict[str, set[str]] = {}
        self._bodies: dict[str, str] = {}
        # Each is read only up to the next, so that lists that never close are not read again.
        _, *parts = _KERNEL.split(_DEFINE.sub("", code))
        for name, rest in zip(parts[::2], parts[1::2], strict=True):
            end = _closing(rest, 0)
            self._lists.setdefault(name, set()).add(" ".join(rest[:end].split()))
            self._bodies[name] = self._bodies.get(name, "") + rest[end:]

    @property
    def kernels(self) -> list[str]:
        return [name for name in self._lists if name not in self._macros]

    def of(self, kernel: str, count: int) -> tuple[Parameter, ...]:
        """`count` is the driver's number of parameters."""
        lists = self._lists.get(kernel, set())
        if len(lists) != 1 or kernel in self._macros:
            return (Parameter(),) * count
        (listed,) = lists
        listed = self._written_out(listed)
        first, last = list(_split(listed)), []
        if len(first) != count or "#" in listed:
            # Those on either side of the doubtful ones still have their places.
            last = list(takewhile(self._is_one, reversed(first)))[::-1]
            first = list(takewhile(self._is_one, first))
        between = count - len(first) - len(last)
        if between < 0 or (last and last == first):
            return (Parameter(),) * count
        parameters = map(self._parameter, [*first, *[""] * between, *last])
        return tuple(self._with_kinds(each, self._bodies[kernel]) for each in parameters)

    def _written_out(self, listed: str) -> str:
        """Expands the macros that stand for parameters, where they have only one definition."""
        for _ in range(_MAX_NESTING):
            for word in self._macros.keys() & set(re.findall(r"\w+", listed)):
                definition, *others = self._macros[word]
                pieces = re.split(rf"\b{word}\b", listed)
                short = len(pieces) * len(definition) < _MAX_LIST
                if "," in definition and "(" not in definition and not others and short:
                    listed = definition.join(pieces)
        return listed

    def _is_one(self, part: str) -> bool:
        """Whether this is one parameter, whichever branches and definitions apply."""
        named = self._macros.keys() & set(re.findall(r"\w+", part))
        meanings = " ".join(each for name in named for each in self._macros[name])
        nested = self._macros.keys() & set(re.findall(r"\w+", meanings))
        return not nested and not re.search("[#(,]", part + meanings)

    def _with_kinds(self, parameter: Parameter, body: str) -> Parameter:
        if parameter.takes != Takes.IMAGE:
            return parameter
        name = re.findall(r"\w+", parameter.text)[-1]
        kinds = set()
        for called in re.findall(rf"\b(?:(\w+)\s*\(\s*)?{name}\b", body):
            for function in self._macros.get(called, {called}):
                access = _ACCESS.fullmatch(function)
                if access:
                    kinds.add(_KINDS[access[1]])
                elif not function.startswith("get_image_"):
                    # It is handed on, to code that may read it in any way.
                    return parameter
        return replace(parameter, kinds="".join(sorted(kinds)))

    def _parameter(self, text: str) -> Parameter:
        raw = re.findall(r"\w+", re.sub(r"\[.*", "", text))
        words = [word.removeprefix("__") for word in raw]
        hidden = not self._macros.keys().isdisjoint(raw)
        named = [word for word in words if word not in QUALIFIERS][:-1]
        base = " ".join(named).replace("unsigned ", "u").replace("unsigned", "uint")
        number = None if hidden else NUMBER.fullmatch(base)
        dtype, lanes = None, 1
        if number:
            dtype, lanes = DTYPES[number[1]], int(number[2] or 1)
        if "(" in text:
            return Parameter(text)
        if "*" in text or "[" in text:
            spaces = {word.removeprefix("__") for word in raw if word not in self._macros}
            if "local" in spaces:
                return Parameter(text, Takes.LOCAL)
            if "constant" in spaces:
                return Parameter(text, Takes.BUFFER, dtype, qualifier="constant", writable=False)
            # After the star, `const` is said of the pointer and not of what it points to.
            const = "const" in spaces and re.search(r"\bconst\b", re.split(r"[*[]", text)[0])
            takes = Takes.BUFFER if "global" in spaces else None
            return Parameter(text, takes, dtype, writable=not const)
        if hidden:
            return Parameter(text)
        image = _IMAGE.fullmatch(base)
        if image:
            access = next((w for w in words if w in ("write_only", "read_write")), "read_only")
            shape = int(image[1]), image[2] or ""
            writable = access != "read_only"
            return Parameter(text, Takes.IMAGE, image=shape, qualifier=access, writable=writable)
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
