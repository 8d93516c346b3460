"""From the places that a build log names to the lines of the text that the driver was given.

That text has its includes and macros written in, and `#line` directives say where each part is
from. A log therefore counts lines as the directives do, not as they lie.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import PurePosixPath
from typing import NamedTuple

_MOST_ERRORS = 100
_DIRECTIVE = re.compile(r'\s*#\s*line\s+(\d{1,7})(?:\s+"(.*)"|\s+(\d{1,7}))?\s*$')
_ERROR = re.compile(r"(?<![\w-])(?:error|fatal)\b", re.IGNORECASE)
_NOT_ERROR = re.compile(r"(?:^|: )(?:warning|note):", re.IGNORECASE)
# clang and glslang write FILE:LINE:, Mesa FILE:LINE(COLUMN), NVIDIA and Mali also FILE(LINE), and
# AMD's EDG "FILE", line LINE. In GLSL the file is a number, and the shader's own is 0.
_PLACE = re.compile(
    r"""(?<![^\s:"()])([^\s:"()]+)(?::(\d{1,7})[: (]|\((\d{1,7})[,)]|", line (\d{1,7}))"""
)
_QUOTED = re.compile(r"""[`'"](\w+)['"(]""")
_NOT_KERNEL = re.compile(r".*\.(?:h|hpp|inc|glslh|py|cc|cpp|ptx|txt)|<built-in>|<command")


class Place(NamedTuple):
    file: str | None
    """None before any directive names one. The driver then uses a name of its own."""
    line: int


class Mark(NamedTuple):
    at: int
    """The position in the text's lines, from 0."""
    where: str
    """Such as "line 7" or "common.h:3"."""


def places(text: str) -> list[Place | None]:
    """Each line's place as a compiler counts it. A directive has none."""
    found: list[Place | None] = []
    file, number = None, 1
    for line in text.split("\n"):
        directive = _DIRECTIVE.match(line)
        if not directive:
            found.append(Place(file, number))
            number += 1
            continue
        found.append(None)
        number = int(directive[1])
        file = directive[2] or directive[3] or file
        if file == "0":
            file = None
    return found


def failing_lines(log: str, sources: Mapping[str, str]) -> dict[str, list[Mark]]:
    """For each source, by its name, the lines that a build log has errors for."""
    laid_out = {name: places(text) for name, text in sources.items()}
    marks: dict[str, set[Mark]] = {name: set() for name in sources}
    for file, number, said in set(islice(_errors(log), _MOST_ERRORS)):
        name, files = _meant(file, laid_out)
        if name is None:
            continue
        # The last of each file, since the macros and guards that the harness writes in come before
        # a line of the same number.
        found = {
            place: at for at, place in enumerate(laid_out[name]) if place and place.line == number
        }
        if file == "0" and len(found) > 1:
            # Mesa says 0 for many errors in an include too. Only a name that it quotes can tell.
            lines, quoted = sources[name].split("\n"), set(_QUOTED.findall(said))
            fitting = [one for one in found if quoted & set(re.findall(r"\w+", lines[found[one]]))]
            meant = fitting if len(fitting) == 1 else []
        else:
            meant = [place for place in found if place.file in files]
        if meant:
            place = max(meant, key=found.__getitem__)
            marks[name].add(Mark(found[place], _where(place, name)))
    return {name: sorted(found) for name, found in marks.items()}


def _errors(log: str) -> Iterator[tuple[str, int, str]]:
    """The file, the line's number and the whole message."""
    for line in log.splitlines():
        if not _ERROR.search(line) or _NOT_ERROR.search(line):
            continue
        if place := _PLACE.search(line):
            yield place[1], int(place[2] or place[3] or place[4]), line


def _meant(
    file: str, sources: Mapping[str, Sequence[Place | None]]
) -> tuple[str | None, list[str | None]]:
    """The source that a log means by `file`, and what its directives call that file."""
    for exact in (True, False):
        for name in reversed(list(sources)):
            if _same_file(file, name, exact):
                return name, [None, name]
            included = {place.file for place in sources[name] if place and place.file}
            headers = [one for one in included if _same_file(file, one, exact)]
            if len(headers) == 1:
                return name, [headers[0]]
    # Drivers compile under a name of their own, which can only mean the last kernel.
    kernels = [name for name in sources if not _NOT_KERNEL.fullmatch(PurePosixPath(name).name)]
    if not kernels or _NOT_KERNEL.fullmatch(PurePosixPath(file).name):
        return None, []
    return kernels[-1], [None]


def _same_file(one: str, other: str, exact: bool) -> bool:
    if exact:
        return one == other
    return PurePosixPath(one).name == PurePosixPath(other).name


def _where(place: Place, source: str) -> str:
    if place.file in (None, source):
        return f"line {place.line}"
    if str(place.file).isdigit():
        return f"line {place.line} of include {place.file}"
    return f"{place.file}:{place.line}"
