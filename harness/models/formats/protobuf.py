"""Leaves one field out of an encoded message, so that a model's weights need not be read."""

from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

_VARINT, _DELIMITED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}


def read_without(path: Path, field: Sequence[int]) -> bytes:
    """`field` has the field's number, after those of the messages around it.

    Raises OSError, or ValueError where the file is no message.
    """
    with path.open("rb") as file:
        return _without(file, 0, path.stat().st_size, field)


def _without(file: BinaryIO, at: int, end: int, field: Sequence[int]) -> bytes:
    kept = bytearray()
    while at < end:
        start = at
        key, body = _varint(file, at, end)
        number, kind = divmod(key, 8)
        if kind == _VARINT:
            _, at = _varint(file, body, end)
        elif kind == _DELIMITED:
            size, body = _varint(file, body, end)
            at = body + size
        elif kind in _FIXED_SIZES:
            at = body + _FIXED_SIZES[kind]
        else:
            raise ValueError(f"a field has the wire type {kind}")
        if at > end:
            raise ValueError("a field is cut short")
        if number != field[0] or kind != _DELIMITED:
            file.seek(start)
            kept += file.read(at - start)
        elif field[1:]:
            inner = _without(file, body, at, field[1:])
            kept += _encoded(key) + _encoded(len(inner)) + inner
    return bytes(kept)


def _varint(file: BinaryIO, at: int, end: int) -> tuple[int, int]:
    """The number, and where it ends."""
    file.seek(at)
    value = 0
    for index, byte in enumerate(file.read(min(10, end - at))):
        value |= (byte & 127) << 7 * index
        if byte < 128:
            return value, at + index + 1
    raise ValueError("a number is cut short")


def _encoded(value: int) -> bytes:
    if value < 128:
        return bytes([value])
    return bytes([value & 127 | 128]) + _encoded(value >> 7)
