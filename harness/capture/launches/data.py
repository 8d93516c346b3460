"""The file that holds the memory of a capture's launches."""

import hashlib
import io
from pathlib import Path

import numpy as np

from harness.capture.launches.model import ZEROS, Content, Launch
from harness.errors import InputError
from harness.gpu.arrays import Array

_PIECE = 16 << 10


def inputs_of(launch: Launch, data: Path) -> list[Array]:
    """The bytes of each memory, as the launch found them."""
    with data.open("rb") as file:
        return [_read(file, memory.before, memory.size) for memory in launch.memories]


def outputs_of(launch: Launch, data: Path) -> dict[int, Array]:
    """The bytes of each memory that the launch changed, by its index."""
    with data.open("rb") as file:
        return {
            index: _read(file, memory.after, memory.size)
            for index, memory in enumerate(launch.memories)
            if memory.after and memory.after != memory.before
        }


def _read(file: io.BufferedReader, content: Content, size: int) -> Array:
    array, at = np.zeros(size, np.uint8), 0
    for offset, length in content:
        if offset != ZEROS:
            file.seek(offset)
            if file.readinto(array[at : at + length].data) != length:
                raise InputError("is cut short. Copy all of it, or capture again.", file.name)
        at += length
    return array


class Writer:
    """Appends to a data file. Zeros, and pieces that it has written before, take no room."""

    def __init__(self, data: Path) -> None:
        self._data = data
        self._offsets: dict[bytes, int] = {}
        data.touch()

    def add(self, array: Array) -> Content:
        pieces: list[tuple[int, int]] = []
        with self._data.open("ab") as file:
            for start in range(0, array.size, _PIECE):
                piece = array[start : start + _PIECE]
                offset = self._offset_of(piece, file)
                if pieces and _continues(pieces[-1], offset):
                    pieces[-1] = (pieces[-1][0], pieces[-1][1] + piece.size)
                else:
                    pieces.append((offset, piece.size))
        return tuple(pieces)

    def _offset_of(self, piece: Array, file: io.BufferedWriter) -> int:
        if not piece.any():
            return ZEROS
        key = hashlib.sha256(piece.data).digest()
        if key not in self._offsets:
            self._offsets[key] = file.tell()
            file.write(piece.data)
        return self._offsets[key]


def _continues(last: tuple[int, int], offset: int) -> bool:
    start, length = last
    return offset == ZEROS if start == ZEROS else offset == start + length
