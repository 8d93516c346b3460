"""What a run found deleted from the project, so that a reader needs no project to know it."""

from collections import defaultdict

import msgspec

from harness.errors import InputError
from harness.results.cell import Api
from harness.results.history import History, without_damaged
from harness.results.store import State, Store
from harness.results.writer import RUN_FILE, Writer

Line = tuple[str, Api | None, str | None, str | None]
"""A row of the matrix: case, API, subject and version."""

_RECORD = "deleted"


class Deletions(msgspec.Struct, frozen=True):
    """Names that earlier runs in the store have and the project does not."""

    devices: frozenset[str] = frozenset()
    lines: frozenset[Line] = frozenset()
    checkout: str = ""
    """A hash of the project's folder."""


def names_in(store: Store) -> tuple[set[str], set[Line]]:
    """The devices and lines of all the runs that were made here."""
    devices: set[str] = set()
    lines: set[Line] = set()
    with History(store) as history:
        for run in without_damaged(store).runs_with_cells():
            info = store.info(run)
            if info.imported:
                continue
            numbers: dict[tuple[Api | None, str | None, str | None], set[int]] = defaultdict(set)
            for part in history.slices(run):
                devices.add(part.device)
                numbers[part.api, part.subject, part.version].update(history.contents(part)[0])
            names = history.case_names(run)
            lines.update((names[n], *rest) for rest, cases in numbers.items() for n in cases)
            if info.state == State.FINISHED:
                continue
            for key in store.plan(run):
                devices.add(key.device)
                lines.add((key.case, key.api, key.subject, key.version))
    return devices, lines


def write_deletions(writer: Writer, deletions: Deletions) -> None:
    record = {
        "record": _RECORD,
        "devices": sorted(deletions.devices),
        "lines": sorted(deletions.lines, key=str),
        "checkout": deletions.checkout,
    }
    writer.add_records(RUN_FILE, [record])


def read_deletions(store: Store, run: str) -> Deletions | None:
    """None for a run that did not look, such as one that was imported from a file."""
    for note in store.notes(run):
        if note.get("record") == _RECORD:
            try:
                return msgspec.convert(note, Deletions)
            except ValueError as error:
                path = store.path(run) / RUN_FILE
                raise InputError(f"a record is damaged ({error}).", path) from None
    return None
