"""The recorded launch that a name or a cell stands for, and its part of a report."""

import tempfile
from pathlib import Path

from harness.capture.folder import DATA, MANIFEST, read_capture
from harness.capture.launches.bench import declared_by
from harness.capture.launches.data import inputs_of, outputs_of
from harness.capture.launches.expected import expected_values
from harness.capture.launches.folder import read_launches, write_alone
from harness.capture.launches.gather import PREFIX
from harness.capture.launches.model import Launch, Launches
from harness.errors import InputError
from harness.gpu.errors import CaseError, Skipped, Unsupported
from harness.project import SUBJECT, path_of
from harness.results.cell import Cell
from harness.results.lookup import find_case
from harness.subjects.subject import load_subject

Chosen = tuple[Launch, Launches]
"""A launch, and those that it is stored with."""

HOLDS_DATA = "holds a part of your model and its inputs"


def launch_on_disk(typed: str) -> Chosen | None:
    """FOLDER::NAME, or a folder with one launch. None for anything else."""
    file, name = typed, ""
    if not Path(typed).exists():
        file, _, name = typed.partition("::")
    folder = Path(file)
    if folder.name == MANIFEST:
        folder = folder.parent
    if not (folder / DATA).is_file() or (name and not name.startswith(PREFIX)):
        return None
    launches = read_launches(folder, read_capture(folder))
    assert launches
    by_name = {launch.name: launch for launch in launches.kept}
    if name:
        return by_name[find_case(name, by_name)], launches
    if len(by_name) == 1:
        return launches.kept[0], launches
    return None


def launch_of_cell(cell: Cell, root: Path) -> Chosen | None:
    """None for any other cell, and where the capture no longer has that launch."""
    file, _, inner = cell.case.partition("::")
    path, name = path_of(file, root), Path(inner).name
    if not name.startswith(PREFIX) or path.name not in (MANIFEST, SUBJECT) or not path.is_file():
        return None
    folders = [path.parent]
    if path.name == SUBJECT:
        versions = (each for each in load_subject(path).versions if each.version == cell.version)
        folders = [(version.declared[0] / inner).parent for version in versions]
    for folder in filter(Path.is_dir, folders):
        launches = read_launches(folder, read_capture(folder))
        if not launches:
            continue
        for launch in launches.kept:
            if launch.name == name and not launch.unrecorded:
                return launch, launches
    return None


def capture_files(chosen: Chosen) -> dict[str, bytes]:
    """A capture of that launch, without the rest of the model."""
    launch, launches = chosen
    inputs, outputs = inputs_of(launch, launches.data), outputs_of(launch, launches.data)
    with tempfile.TemporaryDirectory(prefix="harness-") as name:
        write_alone(launch, inputs, outputs, launches.source, Path(name))
        return {path.name: path.read_bytes() for path in Path(name).iterdir()}


def script_files(chosen: Chosen) -> dict[str, bytes]:
    """The launch in the form that its API's vendors take, if there is one. The script is first.

    Raises InputError with the reason where this launch cannot be written so.
    """
    launch, launches = chosen
    inputs, outputs = inputs_of(launch, launches.data), outputs_of(launch, launches.data)
    try:
        expected = expected_values(declared_by(launch), inputs, outputs)
        return launch.api.backend.script(launch, inputs, expected)
    except (Skipped, Unsupported, CaseError) as reason:
        raise InputError(str(reason)) from None
