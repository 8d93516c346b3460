"""A program's output of any length, kept in bounded memory for judging."""

import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import overload

from harness.transport.log import CappedLog

PART = 1 << 20
MOST_READ = 256 << 20
MOST_HELD = 64 << 20
"""Bytes of memory for the middle of an output, which is held compressed."""
_LONGEST_LINE = 2000
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")


@dataclass(frozen=True)
class _Parts(Sequence[str]):
    packed: tuple[bytes, ...]

    def __len__(self) -> int:
        return len(self.packed)

    @overload
    def __getitem__(self, at: int) -> str: ...
    @overload
    def __getitem__(self, at: slice) -> "_Parts": ...
    def __getitem__(self, at: int | slice) -> "str | _Parts":
        if isinstance(at, slice):
            return _Parts(self.packed[at])
        text = zlib.decompress(self.packed[at]).decode(errors="replace")
        return _COLOUR.sub("", text).replace("\r\n", "\n")


class Transcript:
    """Stores output without reading it, so that the program never waits for the judge."""

    def __init__(self) -> None:
        self.whole = True
        """False past either limit. Then only the head and the tail are left."""
        self._packed: list[bytes] = []
        self._latest = b""
        self._tail = bytearray()
        self._read = self._held = 0
        self._log = CappedLog()

    def add(self, data: bytes) -> None:
        self._log.add(data)
        self._tail += data
        while len(self._tail) > 2 * PART:
            end = self._tail.rfind(b"\n", 0, PART) + 1 or PART
            self._keep(bytes(self._tail[:end]))
            del self._tail[:end]

    def put_first(self, text: str) -> None:
        """Whole lines from elsewhere, which are judged with the output and are not in its log."""
        if self._packed:
            self._packed[0] = zlib.compress(text.encode() + zlib.decompress(self._packed[0]), 1)
        else:
            self._tail[:0] = text.encode()

    def parts(self) -> Sequence[str]:
        """Of whole lines where they fit, without colours or carriage returns. Never empty."""
        return _Parts((*self._packed, zlib.compress(self._tail, 1)))

    def take_log(self) -> str:
        """The head and the tail, for the cell."""
        return _COLOUR.sub("", self._log.take())

    def _keep(self, part: bytes) -> None:
        # A flood of the same lines says nothing new.
        if not self.whole or part == self._latest:
            return
        self._latest = part
        self._packed.append(zlib.compress(part, 1))
        self._read += len(part)
        self._held += len(self._packed[-1])
        if self._read > MOST_READ or self._held > MOST_HELD:
            self.whole = False
            del self._packed[1:]


def ends_of(parts: Sequence[str]) -> str:
    """The head and the tail, which is all of an output of up to 3 MiB."""
    if len(parts) <= 2:
        return "".join(parts)
    return parts[0] + parts[-1]


def line_around(text: str, span: Sequence[int]) -> tuple[int, int]:
    """The whole lines that a match touches, within reason."""
    floor, ceiling = max(0, span[0] - _LONGEST_LINE), min(len(text), span[1] + _LONGEST_LINE)
    end = text.find("\n", max(span[0], span[1] - 1), ceiling)
    if end < 0:
        end = ceiling
    start = max(floor, text.rfind("\n", floor, span[0]) + 1)
    return start, end
