"""What a process logged and why it died, from the text of logcat or the kernel's log. Pure."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from harness.devices.machine import Death

MAX_FRAMES = 64
MAX_MESSAGE = 2000

_PID = r"(?P<pid>\d{1,10})"
_DATE = r"(?:\d{4}-)?\d\d-\d\d \d\d:\d\d:\d\d\.\d+"
_FORMATS = [
    re.compile(pattern)
    for pattern in (
        # threadtime, with a date or seconds since the epoch
        rf"\s*(?:{_DATE}|\d+\.\d+)\s+{_PID}\s+\d+ [VDIWEFA] (?P<tag>[^:]*):(?: |$)",
        # brief and time
        rf"(?:{_DATE} )?[VDIWEFA]/(?P<tag>[^(:]*)\(\s*{_PID}\):(?: |$)",
        # Android Studio, old and new
        rf"(?:{_DATE} {_PID}-\d+/\S+ )?[VDIWEFA]/(?P<tag>[^:(]*):(?: |$)",
        rf"{_DATE}\s+{_PID}-\d+\s+(?P<tag>\S+)\s+\S+\s+[VDIWEFA](?:  |$)",
        # pasted without its first columns
        r"(?P<pid>)[VDIWEFA] (?P<tag>[\w.-]+) *:(?: |$)",
    )
]
_WITH_USER = re.compile(rf"(?P<time>{_DATE})(?: +\w+)? (?P<rest> *{_PID} +\d+ [VDIWEFA] .*)")
_START = "*** *** ***"
_PROCESS = re.compile(
    rf"^pid: {_PID},(?: ppid: \d+,)? tid: \d+, name: .{{0,64}}?>>> (.{{0,4096}}) <<<", re.M
)
_SIGNAL = re.compile(r"^signal \d+ \((\w+)\)", re.M)
_CAUSE = re.compile(r"^Cause: (.*)", re.M)
_ABORT = re.compile(r"^Abort message: '(.*?)(?:'[ \t]*$|(?=^backtrace:)|\Z)", re.M | re.S)
_FRAME = re.compile(r"\s*#\d+ pc [0-9a-f]+ ")
_KILLS = [
    re.compile(pattern)
    for pattern in (
        r"(?:lowmemorykiller|lmkd)[^']{0,20}: +(?:Kill|Killing|Reclaim) '(?P<name>[^']{0,255})' "
        rf"\({_PID}\)",
        rf"(?:[Oo]ut of memory: Kill(?:ed)?|Killed) process {_PID} \((?P<name>[^)]{{0,255}})\)",
    )
]


@dataclass(frozen=True)
class Line:
    text: str
    tag: str | None = None
    writer: int | None = None
    """The process that logged it. For a tombstone that is not the one that crashed."""


@dataclass(frozen=True)
class Tombstone:
    pid: int | None
    name: str | None
    signal: str | None
    message: str
    """The abort message, or else the cause that the system gives."""
    frames: tuple[str, ...]
    """Those of the thread that crashed, innermost first."""


@dataclass(frozen=True)
class MemoryKill:
    pid: int
    name: str
    line: str


def split_line(line: str) -> Line:
    """A line in any of logcat's usual formats, or in none."""
    for pattern in _FORMATS:
        match = pattern.match(line)
        if match:
            writer = int(match["pid"]) if match["pid"] else None
            return Line(line[match.end() :], match["tag"].strip(), writer)
    return Line(line)


def lines_of(log: str, pid: int, newest: int) -> str:
    """The lines of a process, and of those that started between it and the process `newest`.

    `log` holds one user's lines, as `-v threadtime -v uid` prints them. logcat does not say whose
    child a process is, but while a run holds the phone, that user's new processes are the run's.
    """
    kept = []
    for match in filter(None, map(_WITH_USER.match, log.splitlines())):
        writer, line = int(match["pid"]), f"{match['time']} {match['rest']}"
        if pid <= newest:
            in_between = pid <= writer <= newest
        else:
            # The pids have wrapped round to the low numbers.
            in_between = writer >= pid or writer <= newest
        # adbd is that user too, and logs the command lines that it is given.
        if in_between and split_line(line).tag != "adbd":
            kept.append(f"{line}\n")
    return "".join(kept)


def tombstones(log: str) -> list[Tombstone]:
    """Each native crash, in order. Pasted logs are often cut, so any field may be missing."""
    found = (_tombstone(block) for block in _blocks(log))
    return [stone for stone in found if stone.signal or stone.message or stone.frames]


def memory_kills(log: str) -> list[MemoryKill]:
    """What Android's low-memory killer, or the kernel's, has killed."""
    kills = []
    for line in log.splitlines():
        for pattern in _KILLS:
            match = pattern.search(line)
            if match:
                said = line[match.start() :].strip()
                kills.append(MemoryKill(int(match["pid"]), match["name"], said))
    return kills


def death_of(pid: int, log: str) -> Death | None:
    """What the log says of that process alone: the deaths of its neighbours prove nothing.

    Only an app's death can be lmkd's doing.
    """
    for stone in reversed(tombstones(log)):
        if stone.pid == pid:
            return Death(stone.message, "\n".join(stone.frames))
    for kill in reversed(memory_kills(log)):
        if kill.pid == pid:
            return Death(f"killed for lack of memory ({kill.line[:MAX_MESSAGE]})")
    return None


def _blocks(log: str) -> Iterator[list[str]]:
    """Crashes at the same moment interleave, but each has a writer of its own."""
    blocks: list[list[str]] = []
    current: dict[int | None, list[str]] = {}
    for line in map(split_line, log.splitlines()):
        if line.tag not in (None, "DEBUG"):
            continue
        if line.text.startswith(_START) or line.writer not in current:
            current[line.writer] = []
            blocks.append(current[line.writer])
        current[line.writer].append(line.text)
    return iter(blocks)


def _tombstone(lines: list[str]) -> Tombstone:
    text = "\n".join(lines)
    process, signal = _PROCESS.search(text), _SIGNAL.search(text)
    message = _ABORT.search(text) or _CAUSE.search(text)
    frames: list[str] = []
    for line in filter(_FRAME.match, lines):
        # The stacks of other threads, and of where memory was freed, start again from zero.
        if len(frames) == MAX_FRAMES or (frames and line.lstrip().startswith("#00 ")):
            break
        frames.append(line.strip())
    pid, name = None, None
    if process:
        pid, name = int(process[1]), process[2]
    return Tombstone(
        pid,
        name,
        signal[1] if signal else None,
        message[1].strip()[:MAX_MESSAGE] if message else "",
        tuple(frames),
    )
