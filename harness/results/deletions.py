"""What a run found deleted from the project, so that a reader needs no project to know it."""

import msgspec

from harness.errors import InputError
from harness.results.cell import Api
from harness.results.store import Store
from harness.results.writer import RUN_FILE, Writer

Line = tuple[str, Api | None, str | None, str | None]
"""A row of the matrix: case, API, subject and version."""

_RECORD = "deleted"


class Deletions(msgspec.Struct, frozen=True):
    """Names that earlier runs in the store have and the project does not."""

    inventory: str = ""
    """The file that the run read its devices from. It says nothing about those of another."""
    devices: frozenset[str] = frozenset()
    lines: frozenset[Line] = frozenset()


def write_deletions(writer: Writer, deletions: Deletions) -> None:
    record = {
        "record": _RECORD,
        "inventory": deletions.inventory,
        "devices": sorted(deletions.devices),
        "lines": sorted(deletions.lines, key=str),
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
