"""A folder of runs. docs/contributing/store-format.md describes the files."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from harness.errors import InputError
from harness.results.cell import Api, Artifact, Cell, Fact, Key
from harness.results.dates import moment_of
from harness.results.lines import parse_object, read_lines
from harness.results.profile import Profile
from harness.results.records import (
    FORMAT,
    SHA256,
    FutureFormat,
    Record,
    cell_from_json,
    profile_from_json,
)
from harness.results.selector import listing
from harness.results.sequence import Place, date_of, in_order, next_entered
from harness.results.series import Series, series_of
from harness.results.writer import ARTIFACTS, CELLS_FILE, PLAN_FILE, RUN_FILE, Writer

SAMPLES = "samples"
_TICKS_PER_SECOND = 16**6
_last_tick = 0


def new_run_id() -> str:
    """Such as 2026-12-25T020000Z-4f2a9c. The suffix is the fraction of the second."""
    global _last_tick
    _last_tick = max(time.time_ns() * _TICKS_PER_SECOND // 10**9, _last_tick + 1)
    second, fraction = divmod(_last_tick, _TICKS_PER_SECOND)
    return f"{datetime.fromtimestamp(second, UTC):%Y-%m-%dT%H%M%SZ}-{fraction:06x}"


def run_id_fault(run: str) -> str | None:
    """Why `run` cannot name a folder of the store, or None where it can."""
    if not run or run != run.strip() or not run.isprintable() or len(run.encode()) > 200:
        return "it must be 1 to 200 bytes of printable text, with no space at either end"
    if "/" in run or "\\" in run or run.startswith("."):
        return "it names a folder, so it may not hold a slash or start with a dot"
    if run.casefold() in (SAMPLES, "latest", "previous"):
        return "that name is reserved"
    return None


class State(StrEnum):
    FINISHED = "finished"
    UNFINISHED = "unfinished"
    """It is going on, or was killed. Its plan says which cells it owes."""
    TORN = "torn"
    """Its files lack records that were written, so even its plan may be short."""


@dataclass(frozen=True)
class RunInfo:
    run: str
    started: str | None = None
    finished: str | None = None
    """None while the run goes on, after it was killed, and for imported cells."""
    commands: tuple[tuple[str, ...], ...] = ()
    """The arguments of the run, then those of each resume."""
    versions: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Each subject's declared versions, oldest first."""
    series: Series = field(default_factory=Series)
    state: State = State.FINISHED
    imported: bool = False
    """Whether it was made elsewhere."""
    date: datetime | None = None
    """When it ran, by the clock of its host. It plays no part in the order of runs made here."""


class _Planned(msgspec.Struct):
    device: str
    cells: list[tuple[str, Api | None, str | None, str | None]]


class _Note(msgspec.Struct):
    """The fields of every kind of record in run.jsonl that `info` reads."""

    record: str = ""
    time: str | None = None
    argv: tuple[str, ...] = ()
    subject: str = ""
    versions: tuple[str, ...] = ()
    series: Series | None = None
    sizes: tuple[int, int] = (0, 0)


T = TypeVar("T")
Memo = dict[str, dict[tuple[str, str], Any]]
"""What was read of each run: by its kind, and then by the run and its stamp."""


class Store:
    def __init__(self, folder: Path | str, damaged: Iterable[str] = (), memo: Memo | None = None):
        """With a `memo`, a command that asks of each run many times reads it once."""
        self.memo = memo
        self.folder = Path(folder)
        self.damaged = tuple(damaged)
        """Runs that cannot be read, and that `runs` leaves out."""

    def remembered(self, kind: str, run: str, read: Callable[[], T], most: int | None = None) -> T:
        """What `read` gives of the run as it is now. The memo keeps it for the last `most` runs."""
        if self.memo is None:
            return read()
        kept, name = self.memo.setdefault(kind, {}), (run, self.stamp(run))
        found: T = kept.pop(name) if name in kept else read()
        kept[name] = found
        if most and len(kept) > most:
            del kept[next(iter(kept))]
        return found

    def recall(self, kind: str, run: str) -> Any:
        """As `remembered`, but None where that would have to read."""
        if self.memo is None:
            return None
        return self.memo.get(kind, {}).get((run, self.stamp(run)))

    def runs(self) -> list[str]:
        """Oldest first. Samples, which lie one folder further down, are not among them."""
        return [run for run in in_order(self.places()) if run not in self.damaged]

    def places(self) -> dict[str, Place]:
        try:
            found = [path for path in self.folder.iterdir() if not run_id_fault(path.name)]
            return {p.name: self._place(p.name) for p in found if (p / RUN_FILE).is_file()}
        except FileNotFoundError:
            return {}
        except OSError as error:
            raise InputError(
                f"is not a folder of results: {error.strerror}.", self.folder
            ) from None

    def _place(self, run: str) -> Place:
        try:
            with (self.folder / run / RUN_FILE).open(encoding="utf-8-sig") as file:
                return msgspec.json.decode(file.readline(), type=Place)
        except (OSError, ValueError):
            # Reading the run reports the damage. Listing the others must still work.
            return Place()

    def runs_with_cells(self) -> list[str]:
        """The runs that hold, or owe, at least one cell."""
        return [run for run in self.runs() if any(self.sizes(run))]

    def resolve(self, name: str | None = None) -> str:
        """The run that a user means by its id, the start or end of it, "latest" or "previous"."""
        runs = self.runs_with_cells() or self.runs()
        if not runs:
            raise InputError(self._why_empty(), self.folder)
        name = name or "latest"
        if name == "latest":
            found = runs[-1:]
        elif name == "previous":
            found = runs[-2:-1]
        else:
            name = Path(name).name or name
            found = [run for run in self.runs() if run == name]
            found = found or [run for run in runs if run.startswith(name) or run.endswith(name)]
        if len(found) == 1:
            return found[0]
        fault = f'"{name}" could be several runs' if found else f'there is no run "{name}"'
        newest = listing(reversed(found or runs), 10)
        raise InputError(f"{fault}. Newest first, there are: {newest}.", self.folder)

    def _why_empty(self) -> str:
        if (self.folder / RUN_FILE).is_file():
            return f"this is one run. Give the folder above it: --results {self.folder.parent}"
        advice = "there are no runs here. Make one with `harness run`, or use --results DIR."
        if Store(self.folder / SAMPLES).runs():
            advice += f" Samples: --results {self.folder / SAMPLES}"
        return advice

    def path(self, run: str) -> Path:
        fault = run_id_fault(run)
        if fault:
            raise InputError(f"{run!r} cannot be a run id: {fault}.")
        return self.folder / run

    def sizes(self, run: str) -> tuple[int, int]:
        """The bytes of cells and of plan."""
        cells, plan = (self.path(run) / name for name in (CELLS_FILE, PLAN_FILE))
        return (
            cells.stat().st_size if cells.is_file() else 0,
            plan.stat().st_size if plan.is_file() else 0,
        )

    def last_written(self, run: str) -> datetime:
        newest = max(path.stat().st_mtime for path in self.path(run).glob("*.jsonl"))
        return datetime.fromtimestamp(newest, UTC)

    def stamp(self, run: str) -> str:
        """Changes whenever the run's files do."""
        paths = (self.path(run) / name for name in (RUN_FILE, CELLS_FILE, PLAN_FILE))
        states = [path.stat() for path in paths if path.is_file()]
        return " ".join(f"{state.st_size}@{state.st_mtime_ns}" for state in states)

    def notes(self, run: str) -> list[Record]:
        """The records of run.jsonl. Refuses a run in a format that this release cannot read."""
        path = self.path(run) / RUN_FILE
        if not path.is_file():
            raise InputError(f'there is no run "{run}".', self.folder)
        records = []
        for _, record in read_lines(path, parse_object):
            if record.get("format", FORMAT) != FORMAT:
                raise InputError(
                    f"run {run} cannot be read: {FutureFormat(record['format'])}", path
                )
            records.append(record)
        return records

    def info(self, run: str) -> RunInfo:
        return self.remembered("info", run, lambda: self._read_info(run))

    def _read_info(self, run: str) -> RunInfo:
        try:
            notes = msgspec.convert(self.notes(run), list[_Note])
        except ValueError as error:
            raise InputError(f"a record is damaged ({error}).", self.path(run) / RUN_FILE) from None
        ends = [note for note in notes if note.record in ("command", "finish")]
        commands = [note for note in notes if note.record == "command"]
        started = min((n.time for n in notes if n.record == "open" and n.time), default=None)
        finished = ends[-1].time if ends and ends[-1].record == "finish" else None
        state = State.UNFINISHED if commands and not finished else State.FINISHED
        series = Series()
        if commands:
            series = commands[0].series or series_of(commands[0].argv)
        place = self._place(run)
        return RunInfo(
            run,
            started=started,
            finished=finished,
            commands=tuple(note.argv for note in commands),
            versions={note.subject: note.versions for note in notes if note.record == "versions"},
            series=series,
            state=State.TORN if self._is_torn(run, notes) else state,
            imported=place.date is not None or not commands,
            date=moment_of(date_of(run, place)),
        )

    def _is_torn(self, run: str, notes: list[_Note]) -> bool:
        cells, plan = self.sizes(run)
        if not notes:
            return bool(cells or plan)
        marks = [note for note in notes if note.record in ("synced", "torn")]
        if marks:
            last = marks[-1]
            return last.record == "torn" or cells < last.sizes[0] or plan < last.sizes[1]
        # The first release recorded no sizes, but it wrote its whole plan before its command.
        ends = [note.record for note in notes if note.record in ("command", "finish")]
        if not ends or ends[-1] == "finish" or not cells:
            return False
        return not plan or not (self.path(run) / PLAN_FILE).read_bytes().endswith(b"\n")

    def profiles(self, run: str) -> dict[tuple[str, Api], Profile]:
        """By device and API."""
        try:
            found = [
                (str(note.get("device")), profile_from_json(note))
                for note in self.notes(run)
                if note.get("record") == "profile"
            ]
        except ValueError as error:
            raise InputError(f"a profile is damaged ({error}).", self.path(run)) from None
        return {(device, profile.api): profile for device, profile in found}

    def cells(self, run: str) -> list[Cell]:
        """The last record of each cell, in the order that the cells were first written."""
        self.notes(run)
        shared: dict[str, Mapping[str, Fact]] = {}

        def parse(line: bytes) -> Cell:
            cell = cell_from_json(parse_object(line) | {"run": run})
            if shared.get(cell.device + str(cell.api)) != cell.facts:
                shared[cell.device + str(cell.api)] = cell.facts
            # A device's facts are in each of its cells; one copy is enough in memory.
            object.__setattr__(cell, "facts", shared[cell.device + str(cell.api)])
            return cell

        path = self.path(run) / CELLS_FILE
        return list({cell.key: cell for _, cell in read_lines(path, parse)}.values())

    def cells_at(self, run: str, offsets: Iterable[int]) -> Iterator[Cell]:
        return (self.cell_in(run, line) for line in self.lines_at(run, offsets))

    def cell_in(self, run: str, line: bytes) -> Cell:
        try:
            return cell_from_json(parse_object(line) | {"run": run})
        except ValueError as error:
            path = self.path(run) / CELLS_FILE
            raise InputError(f"a record cannot be read ({error}).", path) from None

    def lines_at(self, run: str, offsets: Iterable[int]) -> Iterator[bytes]:
        """The records that start at these offsets of the run's cells, as `Row.offset` gives."""
        path = self.path(run) / CELLS_FILE
        try:
            with path.open("rb") as file:
                for offset in offsets:
                    file.seek(offset)
                    yield file.readline()
        except OSError as error:
            raise InputError(f"a record cannot be read ({error}).", path) from None

    def plan(self, run: str) -> list[Key]:
        return self.missing(run, ())

    def planned_cases(self, run: str) -> set[str]:
        return {cell[0] for record in self._planned(run) for cell in record.cells}

    def _planned(self, run: str) -> Iterator[_Planned]:
        parse = msgspec.json.Decoder(_Planned).decode
        return (record for _, record in read_lines(self.path(run) / PLAN_FILE, parse))

    def missing(self, run: str, written: Iterable[tuple[object, ...]] | None = None) -> list[Key]:
        """Planned cells that were never written. Pass the keys of the cells if they are at hand."""
        if written is None:
            written = (cell.key for cell in self.cells(run))
        have = set(written)
        keys = ((record.device, *rest) for record in self._planned(run) for rest in record.cells)
        return list(dict.fromkeys(Key(*key) for key in keys if key not in have))

    def artifact(self, run: str, artifact: Artifact) -> bytes | None:
        """None where the content did not come along, as with cells imported from a file."""
        if not SHA256.fullmatch(artifact.sha256):
            return None
        path = self.path(run) / ARTIFACTS / artifact.sha256
        # Another rack's folder could link to any file of this machine.
        if path.is_symlink() or path.parent.is_symlink() or not path.is_file():
            return None
        return path.read_bytes()

    def writer(self, run: str, date: str | None = None) -> Writer:
        """Reopens the run to add more, or creates it after all the others.

        An imported run gives its `date`, as from `date_in`, and is placed by that instead.
        """
        if (self.path(run) / RUN_FILE).is_file():
            self.notes(run)
            return Writer(self.path(run))
        places = self.places() if self.folder.is_dir() else {}
        return Writer(self.path(run), Place(next_entered(places, new_run_id()), date))
