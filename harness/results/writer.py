"""Adds to one run. Nothing that was written is ever changed."""

import fcntl
import hashlib
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from harness.atomic import replacing
from harness.errors import InputError
from harness.results.cell import Cell, Key
from harness.results.lines import Appender, whole_lines_size
from harness.results.profile import Profile
from harness.results.records import FORMAT, SHA256, Record, cell_to_stored, profile_to_json
from harness.results.sequence import Place
from harness.results.series import Series

RUN_FILE, CELLS_FILE, PLAN_FILE, ARTIFACTS = "run.jsonl", "cells.jsonl", "plan.jsonl", "artifacts"
_BATCH = 1000


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class Turn:
    """A lock that lets one process at a time run a run's cells. It ends when its holder does."""

    def __init__(self, folder: Path):
        try:
            self._file = (folder / ".lock").open("ab")
        except OSError as error:
            raise unwritable(folder, error) from None

    def take(self) -> bool:
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def close(self) -> None:
        self._file.close()


def unwritable(folder: Path, error: OSError) -> InputError:
    advice = "Choose another folder with --results."
    return InputError(f"results cannot be written here: {error.strerror}. {advice}", folder)


class Writer:
    """Made by `Store.writer`. Threads may share one, and processes may each have their own."""

    def __init__(self, folder: Path, place: Place | None = None):
        self.folder = folder
        self.run = folder.name
        self._files: dict[str, Appender] = {}
        self._lock = threading.Lock()
        with self._writing():
            folder.mkdir(parents=True, exist_ok=True)
        # Every writer states its format, since a later release may add to an earlier one's run.
        opened = {"format": FORMAT, "record": "open", "time": _now()}
        if place:
            opened |= asdict(place)
        self.add_records(RUN_FILE, [opened])

    def add_cell(self, cell: Cell) -> None:
        self.add_cells([cell])

    def add_cells(self, cells: Sequence[Cell]) -> None:
        """Artifacts go first, so that a stored cell never points at a file that is not there."""
        for cell in cells:
            for attempt in (cell, *cell.attempts):
                for artifact in attempt.artifacts:
                    if artifact.data is not None:
                        self.add_artifact(artifact.data, artifact.sha256)
        for start in range(0, len(cells) or 1, _BATCH):
            batch = map(cell_to_stored, cells[start : start + _BATCH])
            self.add_records(CELLS_FILE, [record | {"run": self.run} for record in batch])

    def add_artifact(self, data: bytes, sha256: str) -> None:
        if not SHA256.fullmatch(sha256) or hashlib.sha256(data).hexdigest() != sha256:
            raise ValueError(f"{sha256!r} is not the SHA-256 of this artifact")
        path = self.folder / ARTIFACTS / sha256
        with self._writing():
            if not path.exists():
                with replacing(path) as draft:
                    draft.write_bytes(data)

    def add_profile(self, device: str, profile: Profile) -> None:
        self._note("profile", device=device, **profile_to_json(profile))

    def add_versions(self, subject: str, ordered: Sequence[str]) -> None:
        self._note("versions", subject=subject, versions=list(ordered))

    def add_command(self, argv: Sequence[str], series: Series | None = None) -> None:
        """Without `series`, readers take it from `argv`."""
        self._note("command", argv=list(argv), series=series and asdict(series))

    def add_plan(self, keys: Iterable[Key]) -> None:
        """Cells that the run owes. Plans add up, and a planned cell never written is missing."""
        by_device: dict[str, list[object]] = {}
        for key in keys:
            by_device.setdefault(key.device, []).append(list(key[1:]))
        self.add_records(PLAN_FILE, [{"device": d, "cells": c} for d, c in by_device.items()])

    def finish(self) -> None:
        """Marks that the run came to its own end, and waits until all of it is on disk."""
        self.checkpoint()
        self._note("finish", time=_now())
        self.sync()

    def checkpoint(self) -> None:
        """Records how long the files are on disk, so that a reader can tell if they were cut."""
        self.sync()
        with self._writing():
            paths = (self.folder / name for name in (CELLS_FILE, PLAN_FILE))
            sizes = [whole_lines_size(path) for path in paths]
        self._note("synced", sizes=sizes)
        self.sync()

    def sync(self) -> None:
        with self._writing():
            for file in self._files.values():
                file.sync()

    def close(self) -> None:
        with self._lock:
            while self._files:
                self._files.popitem()[1].close()

    def add_records(self, name: str, records: Sequence[Record]) -> None:
        with self._writing():
            if name not in self._files:
                self._files[name] = Appender(self.folder / name)
            self._files[name].append(records)

    def _note(self, record: str, **fields: object) -> None:
        self.add_records(RUN_FILE, [{"record": record, **fields}])

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except OSError as error:
            raise unwritable(self.folder, error) from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
