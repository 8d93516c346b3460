"""What a case has read back, and whether that shows that its kernels did anything."""

import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

import numpy as np

from harness.gpu.arrays import POISON, Array, bytes_of

UNREAD = 0x7D
"""What a runner fills memory with before the driver is asked to copy into it."""
_MARKED = 64 << 10
"""How much of a read is sure to be filled with it."""

_NUMBER = re.compile(r"\d+\.?\d*(?:e[+-]?\d+)?")
_NUMPY_COUNT = re.compile(r"Mismatched elements: (\d+) / \d+ \S+")


@dataclass(frozen=True)
class Unwritten:
    """The elements of one read that still held the fill pattern."""

    count: int
    size: int
    first: int
    value: float | None
    """The pattern as a number, where it is large enough to be recognised in a message."""

    def explain(self, message: str) -> str:
        """A failed check's message, with the cause in place of the pattern's value."""
        subject = "1 element was" if self.count == 1 else f"{self.count} elements were"
        cause = f"{subject} never written (of {self.size}, the first at index {self.first})"
        reworded = _NUMBER.sub(self._reword, message)
        counted = _NUMPY_COUNT.search(message)
        if counted and (reworded != message or int(counted[1]) == self.count):
            # What numpy prints after the count is the pattern, and differences from it.
            return f"{cause}: {message[: counted.end()]}"
        if reworded != message or self.count == self.size:
            return f"{cause}: {reworded}"
        # They may be padding that no kernel was meant to write.
        return f"{message}; {cause}"

    def _reword(self, number: re.Match[str]) -> str:
        if self.value and abs(float(number[0]) / self.value - 1) < 1e-3:
            return "unwritten"
        return number[0]


def unwritten_in(array: Array) -> Unwritten | None:
    """Finds elements that still hold the fill pattern. None if chance would explain them."""
    width = array.dtype.itemsize
    if width in (1, 2, 4, 8):
        filled = bytes_of(array).view(f"u{width}") == int.from_bytes(bytes([POISON] * width))
    else:
        filled = (bytes_of(array).reshape(-1, width) == POISON).all(axis=1)
    count = int(np.count_nonzero(filled))
    if count * 256**width <= 8 * array.size:
        return None
    first = int(np.argmax(filled))
    value = None
    # Only a number of several bytes stands out enough to be recognised in a message.
    if array.dtype.kind in "iuf" and width > 1:
        value = float(array.flat[first])
    return Unwritten(count, array.size, first, value)


class Evidence:
    """Tracks what a case launched and read back.

    A `memory` is a whole buffer or image, whichever view of it was used.
    """

    def __init__(self) -> None:
        self.read_back = False
        """Whether the case read values from memory that one of its kernels could write."""
        self._read_only_fill = False
        self._launched_on: set[Hashable] = set()
        self._poisoned: set[Hashable] = set()
        self._unwritten: dict[Hashable, Unwritten] = {}

    def launched(self, memories: Iterable[Hashable]) -> None:
        self._launched_on.update(memories)

    def poisoned(self, memory: Hashable) -> None:
        self._poisoned.add(memory)

    def overwritten(self, memory: Hashable) -> None:
        """The host replaced all of it, so it holds no kernel's result."""
        self._launched_on.discard(memory)
        self._poisoned.discard(memory)

    def read(self, memory: Hashable, array: Array) -> None:
        if memory not in self._launched_on:
            return
        self._unwritten.pop(memory, None)
        unwritten = unwritten_in(array) if memory in self._poisoned else None
        if unwritten:
            self._unwritten[memory] = unwritten
        if (unwritten and unwritten.count == array.size) or _never_copied(array):
            self._read_only_fill = True
        else:
            self.read_back = True

    @property
    def unwritten(self) -> Unwritten | None:
        """Of the latest read that had any."""
        return next(reversed(self._unwritten.values()), None)

    @property
    def lack(self) -> str:
        """Why launches without `read_back` prove nothing, and what would verify them."""
        if self._read_only_fill:
            return (
                "all that the case read back was the fill pattern, which no kernel wrote."
                " Compare the output with expected values"
            )
        return (
            "kernels ran, but the case read none of their output."
            " Call .read() after the launch on memory that they can write, and check the values"
        )


def _never_copied(array: Array) -> bool:
    data = bytes_of(array)[:_MARKED]
    # A byte or two may well be 125 by right.
    return bool(data.size >= 4 and data[0] == UNREAD and (data == UNREAD).all())
