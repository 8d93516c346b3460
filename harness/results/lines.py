"""Append-only JSON Lines that survive a writer being killed at any byte."""

import fcntl
import json
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from harness.errors import InputError
from harness.results.records import FutureFormat

T = TypeVar("T")
_BLOCK = 1 << 16
_BOM = b"\xef\xbb\xbf"


def _plain(value: object) -> object:
    """numpy scalars and paths find their way into measurements and notes."""
    item = getattr(value, "item", None)
    return item() if callable(item) else str(value)


_ENCODER = msgspec.json.Encoder(enc_hook=_plain)


def dump(record: object) -> bytes:
    """One line of valid JSON, without its end. NaN and infinity become null."""
    try:
        return _ENCODER.encode(record)
    except UnicodeEncodeError:
        # Half a surrogate pair: a file name or a log that was not UTF-8.
        text = json.dumps(record, ensure_ascii=False, default=_plain).encode("utf-8", "replace")
        return _ENCODER.encode(json.loads(text))


def _is_json(line: bytes) -> bool:
    try:
        msgspec.json.decode(line.removeprefix(_BOM))
    except (ValueError, RecursionError):
        return False
    return True


def read_lines(path: Path, parse: Callable[[bytes], T]) -> Iterator[tuple[int, T]]:
    """Each record with its offset. A torn last line is left out; other damage is an error."""
    try:
        with path.open("rb", buffering=1 << 20) as file:
            offset = len(_BOM) if file.read(len(_BOM)) == _BOM else 0
            file.seek(offset)
            for number, line in enumerate(file, 1):
                try:
                    yield offset, parse(line)
                except (ValueError, RecursionError) as error:
                    torn = not line.endswith(b"\n") and not _is_json(line)
                    if torn or (not _is_json(line) and line.strip() and _only_space_left(file)):
                        return
                    if line.strip():
                        raise InputError(_fault(error), path, number) from None
                offset += len(line)
    except FileNotFoundError:
        return
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}.", path) from None


def _fault(error: Exception) -> str:
    if isinstance(error, FutureFormat):
        return str(error)
    return f"this record is damaged ({error}). Mend or delete the line; the others are sound."


def _only_space_left(lines: Iterable[bytes]) -> bool:
    return not any(line.strip() for line in lines)


def parse_object(line: bytes) -> dict[str, Any]:
    record = msgspec.json.decode(line)
    if not isinstance(record, dict):
        raise ValueError("it is not a JSON object")
    return record


def whole_lines_size(path: Path) -> int:
    """The size that a file can never fall below: a torn last line is dropped first."""
    if not path.exists():
        return 0
    appender = Appender(path)
    try:
        appender.append([])
        return path.stat().st_size
    finally:
        appender.close()


class Appender:
    """Adds whole lines to a file, which other processes may be adding to as well."""

    def __init__(self, path: Path):
        self._descriptor = os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o666)
        self._end = 0

    def append(self, records: Iterable[object]) -> None:
        """The records are with the operating system when this returns."""
        data = memoryview(b"".join(dump(record) + b"\n" for record in records))
        fcntl.flock(self._descriptor, fcntl.LOCK_EX)
        try:
            size = os.fstat(self._descriptor).st_size
            if size != self._end:
                self._mend_tail(size)
            while data:
                data = data[os.write(self._descriptor, data) :]
            self._end = os.fstat(self._descriptor).st_size
        finally:
            fcntl.flock(self._descriptor, fcntl.LOCK_UN)

    def _mend_tail(self, size: int) -> None:
        """Drop a torn last line, which was never a record, so that it cannot spoil the next."""
        start, tail = size, b""
        while start and b"\n" not in tail.rstrip():
            step = min(start, max(_BLOCK, len(tail)))
            start -= step
            tail = os.pread(self._descriptor, step, start) + tail
        cut = tail.rstrip().rfind(b"\n") + 1
        if tail.strip() and not _is_json(tail[cut:]):
            os.ftruncate(self._descriptor, start + cut)
        elif tail and not tail.endswith(b"\n"):
            os.write(self._descriptor, b"\n")

    def sync(self) -> None:
        os.fsync(self._descriptor)

    def close(self) -> None:
        os.close(self._descriptor)
