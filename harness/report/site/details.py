"""What the panel of one cell shows beyond its outcome."""

import re
import shlex
from collections.abc import Sequence

from harness.report.site.alike import Own
from harness.report.site.folder import Discarded, Folder
from harness.report.site.kinds import Json, exact
from harness.report.site.public import Public
from harness.report.site.source_lines import failing_lines, places
from harness.results.cell import Artifact, Cell, Outcome, Stage
from harness.results.rows import Seen
from harness.results.store import Store
from harness.textfile import decode

LOG_LIMIT = 32_000
SOURCE_LIMIT = 1_000_000
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")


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

    def __init__(self, store: Store, folder: Folder | Discarded, public: Public):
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
            entry |= self.circumstances(cell)
        if sources := [one for one in cell.artifacts if one.kind == "source"]:
            entry["sources"] = self._sources(stored.run, cell, sources)
        return entry

    def circumstances(self, cell: Cell | Own) -> Json:
        """The part of an entry in which cells of one kind differ."""
        return {
            "times": {str(stage): round(took, 4) for stage, took in cell.times.items()},
            "health": exact(self._public.redactor.health(cell.health)),
        }

    def _text(self, text: str) -> str:
        return self._public.redactor.text(shortened(_COLOUR.sub("", text)))

    def _sources(self, run: str, cell: Cell, sources: Sequence[Artifact]) -> list[Json]:
        marks = {}
        if cell.stage == Stage.COMPILE and cell.outcome.failed:
            texts = {one.name: self._read(run, one) or "" for one in sources}
            marks = failing_lines(_COLOUR.sub("", cell.build_log or cell.message), texts)
        found = []
        for one in sources:
            if path := self._shard(run, one):
                marked = [(at, self._text(where)) for at, where in marks.get(one.name, ())]
                found.append({"name": self._text(one.name), "path": path, "marked": marked})
        return found

    def _shard(self, run: str, artifact: Artifact) -> str | None:
        if artifact.sha256 not in self.sources:
            path = None
            text = self._read(run, artifact)
            if text is not None:
                lines = self._public.redactor.text(text).rstrip().split("\n")
                numbers = [place and place.line for place in places(text)]
                path = self._folder.shard({"lines": lines, "numbers": numbers})
            self.sources[artifact.sha256] = path
        return self.sources[artifact.sha256]

    def _read(self, run: str, artifact: Artifact) -> str | None:
        data = self._store.artifact(run, artifact)
        if data is None:
            return None
        text = decode(data).encode(errors="replace").decode()
        if len(text) > SOURCE_LIMIT:
            return text[:SOURCE_LIMIT].rpartition("\n")[0] + "\n[the rest is left out]"
        return text
