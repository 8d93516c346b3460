"""The structures and 3-vectors that a kernel's pointers point to, read from its source.

Their members differ in type, and a store may leave anything in their padding.
"""

import re
from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from harness.apis.opencl.signature import DTYPES, NUMBER, QUALIFIERS

_STRUCT = re.compile(r"\b(typedef\s+)?struct\b\s*(\w*)\s*\{([^{}]*)\}\s*(\w*)\s*;")
_MEMBER = re.compile(r"([\w\s]*)\b(\w+)\s*(?:\[\s*([1-9]\d{0,5})\s*\])?\s*")
_MAX_SIZE = 1 << 12


class _Type(NamedTuple):
    dtype: np.dtype[Any]
    alignment: int


class Layouts:
    """A type with an attribute, a union, a pointer or two definitions is left unknown."""

    def __init__(self, code: str) -> None:
        """Takes code whose macros and plain typedefs are written out."""
        self._types: dict[str, _Type | None] = {}
        definitions = []
        for typedef, tag, body, name in _STRUCT.findall(code):
            names = tag and f"struct {tag}", typedef and name
            definitions += [(each, body) for each in names if each]
        times = Counter(name for name, _ in definitions)
        for name, body in definitions:
            if times[name] == 1 and ";" in body:
                self._types[name] = self._structure(body)

    def pointed_to(self, parameter: str) -> np.dtype[Any] | None:
        """None unless the parameter points to a known structure or 3-vector."""
        found = self._named(parameter.partition("*")[0])
        return found.dtype if found and found.dtype.fields else None

    def _named(self, text: str) -> _Type | None:
        words = [word for word in text.split() if word.removeprefix("__") not in QUALIFIERS]
        name = " ".join(words).replace("unsigned ", "u")
        number = NUMBER.fullmatch(name)
        if not number:
            return self._types.get(name)
        scalar, lanes = np.dtype(DTYPES[number[1]]), int(number[2] or 1)
        if lanes == 3:
            size = 4 * scalar.itemsize
            return _Type(_record(["xyz"], [np.dtype((scalar, 3))], [0], size), size)
        return _Type(np.dtype((scalar, (lanes,))), lanes * scalar.itemsize)

    def _structure(self, body: str) -> _Type | None:
        names: list[str] = []
        formats, offsets = [], []
        end, alignment = 0, 1
        for declaration in body.split(";")[:-1]:
            kind = None
            for part in declaration.split(","):
                member = _MEMBER.fullmatch(part)
                kind = member and (kind or self._named(member[1]))
                if not member or not kind or member[2] in names:
                    return None
                count = int(member[3] or 1)
                start = end + -end % kind.alignment
                end = start + count * kind.dtype.itemsize
                if end > _MAX_SIZE:
                    return None
                names.append(member[2])
                formats.append(_repeated(kind.dtype, count))
                offsets.append(start)
                alignment = max(alignment, kind.alignment)
        return _Type(_record(names, formats, offsets, end + -end % alignment), alignment)


def _repeated(dtype: np.dtype[Any], count: int) -> np.dtype[Any]:
    count *= dtype.itemsize // dtype.base.itemsize
    return dtype.base if count == 1 else np.dtype((dtype.base, (count,)))


def _record(
    names: list[str], formats: list[np.dtype[Any]], offsets: list[int], size: int
) -> np.dtype[Any]:
    return np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": size})
