"""Brings other racks' results into a store. Everything is checked before anything is written."""

import hashlib
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import msgspec

from harness.errors import InputError
from harness.results.cell import OUTCOMES, Api, Cell, Fact, Key
from harness.results.cellfile import MAX_BYTES, read_cells, too_large
from harness.results.combine import combined
from harness.results.dates import AmbiguousDate, date_in
from harness.results.history import History, Slice, without_damaged
from harness.results.lines import dump, parse_object, read_lines
from harness.results.records import Record, cell_from_json, cell_to_stored
from harness.results.sequence import date_of, in_order, rising
from harness.results.store import State, Store
from harness.results.writer import CELLS_FILE, RUN_FILE
from harness.yamlfile import quoted

_SUFFIXES = (".json", ".jsonl", ".ndjson")
_DEEPEST = 4
_Devices = dict[tuple[str, str, Api | None], Fact]
_TORN: Record = {"record": "torn"}
_APIS = frozenset(Api)


@dataclass
class Merged:
    runs: set[str] = field(default_factory=set)
    added: int = 0
    replaced: int = 0
    """Cells that were here, and have gained attempts or another outcome."""
    unchanged: int = 0
    """Here already, or an error for a cell that has a verdict here."""
    unknown_outcomes: Counter[str] = field(default_factory=Counter)
    unknown_apis: Counter[str] = field(default_factory=Counter)


@dataclass(frozen=True)
class _Part:
    """What one file or folder holds of one run. Folders are read again rather than kept."""

    name: str
    run: str
    cells: Callable[[], Sequence[Cell]]
    origin: tuple[Store, str] | None = None


def merge(
    store: Store, sources: Sequence[Path], run: str | None = None, prefix: str = ""
) -> Merged:
    """`run` gathers all into that run, and `prefix` goes before every device's name."""
    parts = [part for source in sources for part in _parts_of(source, run)]
    dates = _dates(store, parts)
    ours = _own_devices(store)
    phones: dict[str, _Devices] = {}
    for part in parts:
        if part.run not in phones:
            phones[part.run] = {}
            if _is_run(store.path(part.run)):
                for cell in store.cells(part.run):
                    _is_another(phones[part.run], cell.device, cell)
            # The standing knows a device by its name, so another rack's would stand in for ours.
            for date, column in ours:
                if date <= dates[part.run][0]:
                    _is_another(phones[part.run], column.device, column)
        _check(part, phones[part.run], prefix)
    merged = Merged()
    for part in sorted(parts, key=lambda part: dates[part.run]):
        _write(store, part, dates[part.run][0], prefix, merged)
    return merged


def _own_devices(store: Store) -> list[tuple[str, Slice]]:
    """What the runs that were made here ran on, with their dates, newest first."""
    places = store.places()
    if all(place.date is not None for place in places.values()):
        return []
    sound = without_damaged(store)
    own = [run for run in sound.runs_with_cells() if not sound.info(run).imported]
    with History(sound) as history:
        return [
            (date_of(run, places[run]), column)
            for run in reversed(own)
            for column in history.slices(run)
        ]


def _dates(store: Store, parts: Sequence[_Part]) -> dict[str, tuple[str, int]]:
    """The date of each run, and its position among those that its own store dates the same."""
    here = set(store.runs())
    names = here | {part.run for part in parts}
    origins: dict[Path, dict[str, tuple[str, int]]] = {}
    dates: dict[str, tuple[str, int]] = {}
    for part in parts:
        date, position = "", 0
        if part.origin and part.origin[1] == part.run:
            origin = part.origin[0]
            if origin.folder not in origins:
                origins[origin.folder] = _dates_in(origin)
            date, position = origins[origin.folder].get(part.run, ("", 0))
        if not date and part.run not in here:
            try:
                date = date_in(part.run, names)
            except AmbiguousDate as readings:
                raise InputError(
                    f"the run id {quoted(part.run)} could be {readings}, and runs are ordered by "
                    "their date. Write it year first, in the file or with --run YYYY-MM-DD.",
                    part.name,
                ) from None
        dates.setdefault(part.run, (date, position))
    return dates


def _dates_in(origin: Store) -> dict[str, tuple[str, int]]:
    """Another rack's runs keep their order, whatever its clock did."""
    places = origin.places()
    dates = rising((run, date_of(run, places[run])) for run in in_order(places))
    return {run: (date, position) for position, (run, date) in enumerate(dates.items())}


def _is_run(folder: Path) -> bool:
    return (folder / RUN_FILE).is_file()


def _parts_of(source: Path, run: str | None) -> list[_Part]:
    if str(source) == "-":
        return _by_run("standard input", read_cells(sys.stdin.buffer, "standard input", run))
    if source.name in (CELLS_FILE, RUN_FILE) and _is_run(source.parent):
        source = source.parent
    if not source.is_dir():
        return _of_file(source, run)
    parts = list(_of_folder(source.resolve(), run, _DEEPEST))
    if not parts:
        raise InputError("holds no run, and no .json or .jsonl file of cells.", source)
    return parts


def _of_folder(folder: Path, run: str | None, depth: int) -> Iterator[_Part]:
    if _is_run(folder):
        origin = Store(folder.parent)
        cells = partial(origin.cells, folder.name)
        yield _Part(str(folder), run or folder.name, cells, (origin, folder.name))
        return
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.name == "samples":
            continue
        if path.is_dir() and depth:
            yield from _of_folder(path, run, depth - 1)
        elif path.suffix.lower() in _SUFFIXES and path.is_file():
            yield from _of_file(path, run)


def _of_file(path: Path, run: str | None) -> list[_Part]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise too_large(str(path))
        with path.open("rb") as file:
            return _by_run(str(path), read_cells(file, str(path), run))
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}.", path) from None


def _by_run(name: str, cells: Sequence[Cell]) -> list[_Part]:
    runs: dict[str, list[Cell]] = defaultdict(list)
    for cell in cells:
        runs[cell.run].append(cell)
    return [_Part(name, run, held.copy) for run, held in runs.items()]


def _is_another(known: _Devices, device: str, cell: Cell | Slice) -> bool:
    """Whether `known` has other hardware under this name. It learns from the cell as it goes."""
    # One host may reach another GPU through each API.
    for fact, api in (("device_id", None), ("model", None), ("gpu", cell.api)):
        found = cell.facts.get(fact)
        if not found:
            continue
        if known.setdefault((device, fact, api), found) != found:
            return True
    return False


def _check(part: _Part, phones: _Devices, prefix: str) -> None:
    for cell in part.cells():
        if _is_another(phones, prefix + cell.device, cell):
            raise InputError(
                f"as of run {part.run}, another device is named {quoted(prefix + cell.device)}. "
                "Keep the two apart, as with: --prefix rack2-",
                part.name,
            )
    if part.origin:
        origin, run = part.origin
        origin.info(run)
        origin.profiles(run)
        origin.plan(run)


def _digest(cell: Cell) -> bytes:
    record = parse_object(dump(cell_to_stored(cell) | {"run": ""}))
    return hashlib.sha256(msgspec.json.encode(record, order="sorted")).digest()


def _new_cells(store: Store, part: _Part, prefix: str, merged: Merged) -> list[Cell]:
    # Records that were superseded count too: an old export must not undo what came after it.
    ever: set[bytes] = set()
    latest: dict[Key, Cell] = {}
    path = store.path(part.run) / CELLS_FILE
    for _, cell in read_lines(path, lambda line: cell_from_json(parse_object(line) | {"run": ""})):
        ever.add(_digest(cell))
        latest[cell.key] = cell
    new: dict[Key, Cell] = {}
    for given in part.cells():
        cell = given
        if prefix:
            cell = replace(given, device=prefix + given.device)
        if cell.outcome not in OUTCOMES:
            merged.unknown_outcomes[cell.outcome] += 1
        if cell.api and cell.api not in _APIS:
            merged.unknown_apis[cell.api] += 1
        here = latest.get(cell.key)
        if here:
            if _digest(cell) not in ever:
                cell = combined(here, cell)
            if cell is here or _digest(cell) in ever:
                merged.unchanged += 1
                continue
            merged.replaced += 1
        else:
            merged.added += 1
        latest[cell.key] = new[cell.key] = cell
    return list(new.values())


def _write(store: Store, part: _Part, date: str, prefix: str, merged: Merged) -> None:
    merged.runs.add(part.run)
    cells = _new_cells(store, part, prefix, merged)
    notes: list[Record] = []
    plan: list[Key] = []
    artifacts: dict[str, Callable[[], bytes | None]] = {}
    if part.origin:
        origin, run = part.origin
        here = []
        if _is_run(store.path(part.run)):
            here = store.notes(part.run)
        for note in origin.notes(run):
            if "device" in note:
                note["device"] = f"{prefix}{note['device']}"
            # Sizes are those of the other store's files.
            if note not in here and note.get("record") != "synced":
                notes.append(note)
        if origin.info(run).state == State.TORN and _TORN not in here:
            notes.append(_TORN)
        planned = set(store.plan(part.run))
        plan = [key._replace(device=prefix + key.device) for key in origin.plan(run)]
        plan = [key for key in plan if key not in planned]
        named = {
            a for cell in part.cells() for one in (cell, *cell.attempts) for a in one.artifacts
        }
        lacking = (one for one in named if store.artifact(part.run, one) is None)
        artifacts = {one.sha256: partial(origin.artifact, run, one) for one in lacking}
    if not (cells or notes or plan or any(read() is not None for read in artifacts.values())):
        return
    with store.writer(part.run, date) as writer:
        for sha256, read in artifacts.items():
            data = read()
            if data is not None and hashlib.sha256(data).hexdigest() == sha256:
                writer.add_artifact(data, sha256)
        writer.add_plan(plan)
        writer.add_cells(cells)
        writer.add_records(RUN_FILE, notes)
        writer.sync()
