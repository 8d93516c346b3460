"""Reads the journal that the capture library writes. Private: both come from one release.

    journal = ("\\x89HJL", u32 size, record, u32 ~size)*

A record is that of the runner protocol, and has `op`, `pid`, `thread` and `time`. A `call` is
followed, in its thread, by its `return`, and preceded by a `part` for each pipeline of a batch. A
`slot` is overwritten in place, and holds the frequent call that its thread is in. The host's own
`stamp` gives the time. A process writes `start` as the library loads, and `exit` from the thread
that calls exit(). The rest are remarks: `lookup`, `log`, `memory`, `device`, `label`,
`work`, and with data `launch` and `launches`.

A program that goes astray can write over the mapped part, so nothing in a record is taken on trust.
"""

import struct
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from harness.runner import protocol
from harness.runner.protocol import Record

MAGIC = b"\x89HJL"
_LAUNCHED = struct.Struct("<qQQ8q")
_SLOT = struct.Struct(f"<QQ{_LAUNCHED.size}s48s")
_IN_FLIGHT, _POLLING = 1, 2
_REMARKS = ("lookup", "log", "memory", "device", "label", "work", "launch", "launches")
_FIELDS = {
    str: "op",
    int: "pid thread time code made physical device program memory size type flags stage_flags "
    "module layout owner queue kernel number push_offset subgroup_size",
    bytes: "call slot launched source options text name version api features chain stage_chain "
    "extensions spirv symbol entry data why push",
    list: "all types image parts headers bindings sets ranges constants grid local memories "
    "buffers images samplers addresses",
}
_TYPES = {name: kind for kind, names in _FIELDS.items() for name in names.split()}


class _Fields(dict[str, Any]):
    """A field that is not there reads as 0, or as empty."""

    def __missing__(self, name: str) -> Any:
        return _TYPES[name]()


class Launched(NamedTuple):
    """Handles of kernels or pipelines, as a frequent call began."""

    last: int
    """It may be over."""
    running: tuple[int, ...]
    unnamed: bool
    """Whether others may be running too."""

    @classmethod
    def of(cls, data: bytes) -> "Launched":
        last, unnamed, count, *kernels = _unpacked(_LAUNCHED, data)
        return cls(last, tuple(kernels[:count]), bool(unnamed))


def _unpacked(layout: struct.Struct, data: bytes) -> tuple[Any, ...]:
    return layout.unpack_from(data.ljust(layout.size, b"\0"))


@dataclass(eq=False)
class Entry:
    """A driver call, or a remark, whose name is then its `op`."""

    name: str
    process: int
    thread: int
    time: float
    fields: Record
    parts: list[Record] = field(default_factory=list)
    result: Record | None = None
    """None for a call that never returned."""
    polling: bool = False
    """Whether it did return, with "not yet", and was the last thing that its thread did."""


@dataclass(frozen=True)
class Journal:
    entries: tuple[Entry, ...]
    """In the order in which they ended, and then those that did not."""
    whole: bool
    """False if the library could not write something down."""
    end: float
    """When it was collected, on the clock of its entries."""
    started: bool
    """Whether the library loaded into any process, which it does not into a static program."""
    exits: Mapping[int, int]
    """For each process that called exit(), the thread that did."""


def records(data: bytes) -> Iterator[Record]:
    """Passes over a record that a death cut short, also where another process wrote on."""
    at = data.find(MAGIC)
    while 0 <= at <= len(data) - 12:
        (size,) = struct.unpack_from("<I", data, at + 4)
        end = at + 8 + size
        found = _decoded(data[at + 8 : end]) if _closes(data, end, size) else None
        if found:
            yield found
        at = data.find(MAGIC, end + 4 if found else at + 1)


def _closes(data: bytes, end: int, size: int) -> bool:
    return data[end : end + 4] == struct.pack("<I", size ^ 0xFFFFFFFF)


def _decoded(data: bytes) -> Record | None:
    try:
        record = protocol.decode(data)
    except protocol.ProtocolError:
        return None
    sound = all(isinstance(value, _TYPES.get(name, object)) for name, value in record.items())
    return _Fields(record) if sound and {"op", "pid", "thread", "time"} <= record.keys() else None


def read_journal(data: bytes, whole: bool = True) -> Journal:
    ended: list[Entry] = []
    unended: list[Entry] = []
    flying: dict[tuple[int, int], Entry] = {}
    parts: defaultdict[tuple[int, int], list[Record]] = defaultdict(list)
    exits: dict[int, int] = {}
    latest, started = 0.0, False
    for record in records(data):
        op, thread, time = record["op"], (record["pid"], record["thread"]), record["time"] / 1e9
        latest = max(latest, time)
        if op == "part":
            parts[thread].append(record)
        elif op == "call":
            name = text(record["call"])
            flying[thread] = Entry(name, *thread, time, record, parts.pop(thread, []))
        elif op == "return":
            if call := flying.pop(thread, None):
                call.result = record
                ended.append(call)
        elif op == "slot":
            unended += _in_slot(record)
        elif op == "start":
            started = True
        elif op == "exit":
            exits[record["pid"]] = record["thread"]
        elif op in _REMARKS:
            ended.append(Entry(op, *thread, time, record, result={}))
    unended = sorted([*unended, *flying.values()], key=lambda call: call.time)
    return Journal((*ended, *unended), whole, latest, started, exits)


def _in_slot(record: Record) -> Iterator[Entry]:
    state, time, launched, name = _unpacked(_SLOT, record["slot"])
    if state in (_IN_FLIGHT, _POLLING):
        thread, fields = (record["pid"], record["thread"]), _Fields(launched=launched)
        yield Entry(text(name), *thread, time / 1e9, fields, polling=state == _POLLING)


def text(data: bytes) -> str:
    """A C string."""
    return bytes(data).partition(b"\0")[0].decode(errors="replace")
