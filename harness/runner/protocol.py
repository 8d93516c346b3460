"""The frames between the host and a runner. protocol.md, beside this file, lists the requests."""

import struct
from collections.abc import Mapping, Sequence
from typing import Any

VERSION = 1
MAGIC = b"\x89HRN"
MAX_FRAME = 64 << 20
MAX_DEPTH = 4
HEADER = struct.Struct("<4sI")
NEEDS_NATIVE = "needs the native runner"
"""In the Python runner's refusal of a request that it does not serve."""

_SIZE = struct.Struct("<I")
_FIELD = struct.Struct("<cI")
_INT = struct.Struct("<q")

Record = dict[str, Any]
"""Values are int, str, bytes, a list of int, or a list of records."""


class ProtocolError(Exception):
    """The bytes are not a frame of this protocol."""


def encode(record: Mapping[str, Any]) -> bytes:
    """One frame. Fields that are None are left out."""
    parts = _parts(record)
    size = sum(map(len, parts))
    if size > MAX_FRAME:
        raise ProtocolError(f"a frame of {size} bytes is over the limit of {MAX_FRAME}")
    return b"".join([HEADER.pack(MAGIC, size), *parts])


def _parts(record: Mapping[str, Any]) -> list[bytes | memoryview]:
    parts: list[bytes | memoryview] = []
    for name, value in record.items():
        if value is not None:
            kind, data = _value(value)
            parts += (bytes([len(name)]) + name.encode() + _FIELD.pack(kind, len(data)), data)
    return parts


def _value(value: Any) -> tuple[bytes, bytes | memoryview]:
    if isinstance(value, str):
        return b"t", value.encode(errors="surrogateescape")
    if isinstance(value, bytes | bytearray | memoryview):
        return b"b", memoryview(value).cast("B") if len(value) else b""
    if not isinstance(value, Sequence):
        return b"i", _word(value)
    if value and isinstance(value[0], Mapping):
        bodies = [b"".join(_parts(item)) for item in value]
        return b"r", b"".join(_SIZE.pack(len(body)) + body for body in bodies)
    return b"n", b"".join(map(_word, value))


def _word(number: Any) -> bytes:
    whole = int(number)
    if not -(1 << 63) <= whole < 1 << 64:
        raise ProtocolError(f"{whole} does not fit in 64 bits")
    return whole.to_bytes(8, "little", signed=whole < 0)


def body_size(header: bytes | bytearray) -> int:
    """The length of the body that follows the header at the start of these bytes."""
    magic, size = HEADER.unpack_from(header)
    if magic != MAGIC:
        raise ProtocolError(f"a frame starts with {magic!r}")
    if size > MAX_FRAME:
        raise ProtocolError(f"a frame of {size} bytes is over the limit of {MAX_FRAME}")
    return int(size)


def decode(body: bytes | bytearray | memoryview, depth: int = 0) -> Record:
    """The record in a frame's body. Raises ProtocolError, and nothing else, on any other bytes."""
    if depth > MAX_DEPTH:
        raise ProtocolError("records are nested too deeply")
    rest = memoryview(body)
    record: Record = {}
    while rest:
        label, rest = _cut(rest[1:], rest[0])
        head, rest = _cut(rest, _FIELD.size)
        kind, size = _FIELD.unpack(head)
        data, rest = _cut(rest, size)
        name = str(label, "ascii", "replace")
        if kind == b"i" and size == _INT.size:
            record[name] = _INT.unpack(data)[0]
        elif kind == b"t":
            record[name] = str(data, "utf-8", "replace")
        elif kind == b"b":
            record[name] = bytes(data)
        elif kind == b"n" and size % _INT.size == 0:
            record[name] = [number for (number,) in _INT.iter_unpack(data)]
        elif kind == b"r":
            record[name] = _records(data, depth + 1)
        else:
            raise ProtocolError(f"field {name!r} has type {kind!r} and {size} bytes")
    return record


def _records(rest: memoryview, depth: int) -> list[Record]:
    records = []
    while rest:
        head, rest = _cut(rest, _SIZE.size)
        body, rest = _cut(rest, _SIZE.unpack(head)[0])
        records.append(decode(body, depth))
    return records


def _cut(data: memoryview, size: int) -> tuple[memoryview, memoryview]:
    if size > len(data):
        raise ProtocolError("a field runs past the end of its record")
    return data[:size], data[size:]
