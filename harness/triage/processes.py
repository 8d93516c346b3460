"""Which lines of a whole logcat are about the program that uses the GPU."""

import re
from collections import deque
from functools import lru_cache
from typing import Generic, TypeVar

from harness.devices.logcat import memory_kills, split_line
from harness.triage.text import SHAPES, lowered, shape_of

Item = TypeVar("Item")

_MOST_PROCESSES = 64
_MOST_HELD = 100
_NAMED = re.compile(r"pid: (\d{1,9}),|Process (\d{1,9}) exited|Killing (\d{1,9}):")
# After a dot it is part of a package's name, which the system's own processes log too.
_COMPUTE = re.compile(
    r"(?<![a-z.])(?:lib)?(?:opencl|webgpu|vk::|vk(?:create|queue|alloc|wait)|vk_error|cl_[a-z]{3}"
    r"|cl(?:build|create|enqueue|finish|get)|(?:tflite)?gpu ?delegate|delegate for gpu|litert"
    r"|ml_drift|mediapipe|executorch|ggml|llama|ncnn|mnn|tnn\b|mace\b|paddle|tvm|armnn|onnxruntime"
    r"|snpe|tensorflowlite_gpu)"
)


class Processes(Generic[Item]):
    """Holds back each process's last lines until it shows that it computes on the GPU."""

    def __init__(self) -> None:
        self._programs: dict[int, None] = {}
        self._held: dict[int, deque[Item]] = {}
        self._dumps: dict[int, int] = {}
        """The process that each writer of a tombstone describes."""
        self._last: int | None = None

    @property
    def found(self) -> bool:
        return bool(self._programs)

    def release(self, text: str, item: Item) -> list[Item]:
        """The items that this line shows to be the program's. A line with no process id is."""
        owner, words = self._owner(text)
        self._last = owner
        if not owner or owner in self._programs:
            return [item]
        held = self._held.pop(owner, None) or deque(maxlen=_MOST_HELD)
        held.append(item)
        if _names_compute(shape_of(lowered(words))):
            _remember(self._programs, owner, None)
            return list(held)
        _remember(self._held, owner, held)
        return []

    def _owner(self, text: str) -> tuple[int | None, str]:
        """The process that the line is about, and the words that may show what it is."""
        line = split_line(text)
        if line.writer is None:
            if text[0].isspace():
                # An indented line continues the one before it.
                return self._last, text
            return None, text
        unpacked = text.replace(".", " ")
        named = _NAMED.match(line.text)
        if named:
            pid = int(named[named.lastindex or 0])
            if line.tag == "DEBUG":
                _remember(self._dumps, line.writer, pid)
            if line.tag in ("DEBUG", "Zygote", "ActivityManager"):
                return pid, unpacked
        if line.tag == "DEBUG":
            return self._dumps.get(line.writer), unpacked
        if line.tag in ("lowmemorykiller", "lmkd"):
            kills = memory_kills(f"lmkd: {line.text}")
            return (kills[0].pid if kills else line.writer), unpacked
        # It lists the libraries that an app may load, and libOpenCL.so among them.
        if line.tag == "nativeloader":
            return line.writer, ""
        if line.tag == "AndroidRuntime":
            return line.writer, unpacked
        return line.writer, text


@lru_cache(maxsize=SHAPES)
def _names_compute(shape: str) -> bool:
    return bool(_COMPUTE.search(shape))


def _remember(recent: dict[int, Item], pid: int, value: Item) -> None:
    recent[pid] = value
    if len(recent) > _MOST_PROCESSES:
        del recent[next(iter(recent))]
