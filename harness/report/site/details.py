"""What the panel of one cell shows beyond its outcome."""

import re
import shlex
from collections.abc import Sequence
from pathlib import PurePosixPath

from harness.report.site.folder import Folder
from harness.report.site.kinds import Json
from harness.report.site.public import Public
from harness.results.cell import Artifact, Cell, Outcome, Stage
from harness.results.rows import Seen
from harness.results.store import Store
from harness.textfile import decode

LOG_LIMIT = 32_000
SOURCE_LIMIT = 1_000_000
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_ERROR = re.compile(r"(?<![\w-])(?:error|fatal)\b", re.IGNORECASE)
_NOT_ERROR = re.compile(r"(?:^|: )(?:warning|note):", re.IGNORECASE)
# clang and glslang write FILE:LINE:, NVIDIA and Mali also FILE(LINE), AMD's EDG "FILE", line LINE.
_PLACE = re.compile(
    r"""(?<![^\s:"()])([^\s:"()]+)(?::(\d{1,7})[: ]|\((\d{1,7})[,)]|", line (\d{1,7}))"""
)
_NOT_KERNEL = re.compile(r".*\.(?:h|hpp|inc|glslh|py|cc|cpp|ptx|txt)|<built-in>|<command")


def failing_lines(log: str, names: Sequence[str]) -> list[list[int]]:
    """For each source, the lines that a build log has errors for.

    Drivers compile under a name of their own, which can only mean the last kernel.
    """
    found: list[set[int]] = [set() for _ in names]
    files = [PurePosixPath(name).name for name in names]
    kernels = [at for at, file in enumerate(files) if not _NOT_KERNEL.fullmatch(file)]
    for line in log.splitlines() if names else ():
        if _ERROR.search(line) and not _NOT_ERROR.search(line) and (at := _PLACE.search(line)):
            file, row = PurePosixPath(at[1]).name, int(at[2] or at[3] or at[4])
            if file in files:
                found[len(files) - 1 - files[::-1].index(file)].add(row)
            elif kernels and not _NOT_KERNEL.fullmatch(file):
                found[kernels[-1]].add(row)
    return [sorted(lines) for lines in found]


def shortened(log: str) -> str:
    """The start and the end, cut between words so that no private name is left in halves."""
    if len(log) <= LOG_LIMIT:
        return log
    head = log[: LOG_LIMIT // 2].rpartition("\n")[0] or log[: LOG_LIMIT // 2].rpartition(" ")[0]
    tail = log[-LOG_LIMIT // 2 :].partition("\n")[2] or log[-LOG_LIMIT // 2 :].partition(" ")[2]
    return f"{head}\n[{len(log) - len(head) - len(tail):,} characters left out]\n{tail}"


def rerun_command(seen: Seen) -> str:
    """Without the device, which `device_option` adds."""
    terms = [f"{key}={value}" for key in ("api", "version") if (value := getattr(seen, key))]
    case = f"./{seen.case}" if seen.case.startswith("-") else seen.case
    return shlex.join(["harness", "run", case, *(["--where", ",".join(terms)] if terms else [])])


def device_option(device: str) -> str:
    return shlex.join([f"--device={device}"] if device.startswith("-") else ["--device", device])


class Details:
    """Makes the entries of one matrix. Each kernel's source becomes a shard of its own."""

    def __init__(self, store: Store, folder: Folder, public: Public):
        self._store, self._folder, self._public = store, folder, public
        self.sources: dict[str, str | None] = {}

    def entry(self, stored: Cell) -> Json:
        """Takes a cell as it is stored. Clean passes of one case mostly get equal entries."""
        cell = self._public.allowed(stored)
        entry: Json = {
            name: self._text(text)
            for name in ("message", "call", "signal", "kernel", "log", "build_log", "backtrace")
            if (text := getattr(cell, name))
        }
        for name, texts in (("caught", cell.caught), ("notes", cell.notes)):
            if texts:
                entry[name] = [self._text(text) for text in texts]
        if len(cell.attempts) > 1:
            entry["attempts"] = [
                self._text(
                    f"{count}. {one.outcome}"
                    + (f" in {one.stage}" if one.stage else "")
                    + (f": {one.message}" if one.message else "")
                )
                for count, one in enumerate(cell.attempts, 1)
            ]
        if cell.outcome != Outcome.PASS or cell.measurements:
            entry["times"] = {str(stage): round(took, 4) for stage, took in cell.times.items()}
            entry["health"] = self._public.redactor.facts(cell.health)
        if sources := [one for one in cell.artifacts if one.kind == "source"]:
            blamed = cell.stage == Stage.COMPILE and cell.outcome.failed
            log = _COLOUR.sub("", cell.build_log or cell.message) if blamed else ""
            marks = failing_lines(log, [one.name for one in sources])
            entry["sources"] = [
                {"name": self._text(one.name), "path": path, "marked": marked}
                for one, marked in zip(sources, marks, strict=True)
                if (path := self._source(stored.run, one))
            ]
        return entry

    def _text(self, text: str) -> str:
        return self._public.redactor.text(shortened(_COLOUR.sub("", text)))

    def _source(self, run: str, artifact: Artifact) -> str | None:
        if artifact.sha256 not in self.sources:
            path = None
            if (data := self._store.artifact(run, artifact)) is not None:
                text = decode(data).encode(errors="replace").decode()
                if len(text) > SOURCE_LIMIT:
                    text = text[:SOURCE_LIMIT].rpartition("\n")[0] + "\n[the rest is left out]"
                lines = self._public.redactor.text(text).rstrip().split("\n")
                path = self._folder.shard({"lines": lines})
            self.sources[artifact.sha256] = path
        return self.sources[artifact.sha256]
