"""What goes into a report's folder so that its case can run there."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from harness.capture.folder import MANIFEST, files_of, read_capture
from harness.capture.launches.gather import PREFIX
from harness.capture.model import Capture
from harness.capture.reduce.origins import SUFFIXES
from harness.capture.reduce.output import kernel_files
from harness.capture.reduce.specimen import Specimen
from harness.errors import InputError
from harness.formats import amber, collect
from harness.formats.files import read_text
from harness.project import BUILTIN, MODEL_SUFFIXES, SUBJECT, path_of, subject_file_over
from harness.repro.launch import HOLDS_DATA, Chosen, capture_files, launch_of_cell, script_files
from harness.repro.reach import Reach, plain
from harness.results import models
from harness.results.cell import Cell, Outcome
from harness.results.store import Store
from harness.subjects.subject import load_subject
from harness.subjects.version import Source, Version

MAX_BYTES = 100 << 20
"""Of what is copied unasked."""
LARGE = 16 << 20
"""A binary file of this size, such as a model, is copied without being held in memory."""
_CASE_FILES = (*SUFFIXES, ".py", ".amber", ".yaml", ".json")


@dataclass
class Contents:
    case: str | None = None
    """Its name in the folder. None where nothing there can show the failure."""
    files: dict[str, bytes] = field(default_factory=dict)
    large: dict[str, Path] = field(default_factory=dict)
    options: list[str] = field(default_factory=list)
    """What `harness run` needs beside the case."""
    has_versions: bool = False
    runnable: bool = True
    """False for a program that the user did not add."""
    import_roots: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    script: str | None = None
    """A file that shows the same failure without the harness."""
    warning: str | None = None
    """What the user is told before anything is written."""


def of_kernel(specimen: Specimen) -> Contents:
    """The one compile that failed, as the cell kept it, with nothing around it."""
    if specimen.stands_alone:
        name = f"kernel/{specimen.shader.name}{specimen.suffix}"
        # Under its own name, a piglit test's header would make it a piglit test again.
        if specimen.suffix != ".cl" or b"[config]" not in specimen.code:
            return Contents(name, {name: specimen.code})
    files = {f"kernel/{name}": data for name, data in kernel_files(specimen).items()}
    return Contents(f"kernel/{MANIFEST}", files)


def _of_batch(suspects: Sequence[Specimen]) -> Contents:
    files = files_of(Capture(tuple(each.shader for each in suspects)))
    remark = f"The call that failed built {len(suspects)} shaders. The command builds each alone."
    placed = {f"kernel/{name}": data for name, data in files.items()}
    return Contents(f"kernel/{MANIFEST}", placed, remarks=[remark])


def _of_operator(cell: Cell, kept: dict[str, bytes]) -> Contents:
    """The guilty operator as a model of its own. The rest of the model stays out."""
    runtime = kept.pop(models.OPERATOR_RUNTIME, b"").decode(errors="replace")
    [model] = set(kept) - {models.OPERATOR_INPUTS}
    options = [f"--input={models.OPERATOR_INPUTS}", f"--runtime={runtime or 'LIBRARY'}"]
    remarks = [f"{model} holds the weights of {cell.op}, and its inputs come from the model's."]
    if not runtime:
        remarks.append(
            f"For LIBRARY, give the APK, AAR or folder of {cell.subject} {cell.version}."
        )
    return Contents(model, kept, options=options, runnable=bool(runtime), remarks=remarks)


def _of_launch(chosen: Chosen) -> Contents:
    """The one launch with its data. The rest of the capture stays out."""
    files = {f"launch/{name}": data for name, data in capture_files(chosen).items()}
    contents = Contents(f"launch/{MANIFEST}::{chosen[0].name}", files)
    contents.warning = f"This report {HOLDS_DATA}: all that {chosen[0].title} was given."
    try:
        script = script_files(chosen)
    except InputError as reason:
        contents.remarks.append(f"No script comes with it, since {reason}.")
    else:
        contents.files |= {f"script/{name}": data for name, data in script.items()}
        contents.script = next((f"script/{name}" for name in script), None)
    return contents


def _kept_models(store: Store, cell: Cell) -> dict[str, bytes]:
    """Empty unless the cell kept an operator whole. An imported cell may name any file."""
    known = [models.OPERATOR + suffix for suffix in MODEL_SUFFIXES]
    known += [models.OPERATOR_INPUTS, models.OPERATOR_RUNTIME]
    kept = {}
    for artifact in cell.artifacts:
        if artifact.kind == models.ARTIFACT_KIND and artifact.name in known:
            kept[artifact.name] = store.artifact(cell.run, artifact) or b""
    whole = len(set(kept) - {models.OPERATOR_RUNTIME}) == 2 and models.OPERATOR_INPUTS in kept
    if whole and all(kept.values()):
        return kept
    return {}


def gather(
    store: Store,
    cell: Cell,
    suspects: Sequence[Specimen],
    root: Path,
    versions: Sequence[str],
    include: Sequence[Path],
) -> Contents:
    """`versions` are those of the subject to take along."""
    named = [(plain(top), path) for top in include for path in files_under([top])]
    kept, launch = _kept_models(store, cell), launch_of_cell(cell, root)
    if launch:
        contents = _of_launch(launch)
    elif kept:
        contents = _of_operator(cell, kept)
    else:
        contents = _of_case(cell, suspects, root, versions)
    contents.runnable |= bool(named)
    outside: dict[str, Path] = {}
    for top, path in named:
        if path.is_relative_to(root):
            place = path.relative_to(root).as_posix()
        else:
            place = f"outside/{path.relative_to(top.parent).as_posix()}"
            if outside.setdefault(place, path) != path:
                raise InputError(f"has the name of {outside[place]}. Rename one of them.", path)
        with path.open("rb") as file:
            head = file.read(LARGE)
            if len(head) == LARGE and b"\0" in head:
                contents.files.pop(place, None)
                contents.large[place] = path
            else:
                contents.files[place] = head + file.read()
    return contents


def _of_case(
    cell: Cell, suspects: Sequence[Specimen], root: Path, versions: Sequence[str]
) -> Contents:
    file, _, inner = cell.case.partition("::")
    path = plain(path_of(file, root))
    if file.startswith(f"{BUILTIN}/"):
        return Contents(cell.case)
    is_case_file = path.suffix == ".py" or (path.is_file() and collect(path))
    if suspects and not (is_case_file and path.is_file()):
        if len(suspects) == 1:
            return of_kernel(suspects[0])
        return _of_batch(suspects)
    if path.suffix.lower() in MODEL_SUFFIXES:
        remark = "No operator was singled out. Add the model with --include"
        if cell.outcome is Outcome.WRONG:
            remark += ", or report the launch that `harness locate` finds"
        return Contents(remarks=[f"{remark}."])
    if not path.is_file() or path.suffix.lower() not in _CASE_FILES:
        return Contents(remarks=["The case's file is not here, so no command comes with this."])
    gathering = _Gathering(cell, root)
    if Path(inner).name.startswith(PREFIX) and path.name in (MANIFEST, SUBJECT):
        return Contents(remarks=["The capture no longer has that launch: there is no command."])
    if path.name == MANIFEST:
        return _of_capture(path.parent, inner)
    if path.name == SUBJECT:
        subject = load_subject(path)
        if not any(workload.name == inner for workload in subject.workloads):
            return _of_version(cell, subject.versions, inner, gathering)
        gathering.reach.files[path] = None
        gathering.contents.has_versions = True
        gathering.contents.runnable = False
        gathering.contents.remarks.append(
            f"This is a whole program. Version {cell.version} of {cell.subject} and its model are "
            f"here only if listed under Files; otherwise put them where {SUBJECT} expects them."
        )
    elif path.suffix == ".py":
        gathering.reach.add_test(path)
        subject_file = subject_file_over(path, root)
        if cell.version and subject_file:
            gathering.add_subject(subject_file, versions)
    else:
        named = []
        if path.suffix.lower() == ".amber":
            named = amber.named_files(path, read_text(path))
        for each in (path, *named):
            gathering.reach.add_kernel(each)
    return gathering.finish(path, inner)


def _of_capture(folder: Path, name: str) -> Contents:
    """Only the shader of that name, or only the allocations."""
    capture = read_capture(folder)
    shaders = tuple(shader for shader in capture.shaders if shader.name == name)
    if shaders:
        part = Capture(shaders)
    else:
        part = Capture((), capture.allocations, capture.largest)
    files = {f"captured/{file}": data for file, data in files_of(part).items()}
    return Contents(f"captured/{MANIFEST}::{name}", files)


def _of_version(
    cell: Cell, versions: Sequence[Version], inner: str, gathering: "_Gathering"
) -> Contents:
    """A kernel or a capture in a version's folder, of which the cell kept no kernel."""
    for version in versions:
        path = plain(version.declared[0] / inner)
        if version.version == cell.version and (path.parent / MANIFEST).is_file():
            return _of_capture(path.parent, path.name)
        if version.version == cell.version and path.is_file():
            gathering.reach.add_kernel(path)
            return gathering.finish(path, "")
    return Contents(remarks=[f"Version {cell.version} no longer has {inner}: there is no command."])


class _Gathering:
    def __init__(self, cell: Cell, root: Path) -> None:
        parameters = cell.case.partition("[")[2].removesuffix("]")
        kernels = [name for each in cell.artifacts for name in (each.name, Path(each.name).stem)]
        self.reach = Reach(root, [parameters, *parameters.split("-"), *kernels])
        self.contents = Contents()
        self._root = root
        self._subject: tuple[Path, list[Version]] | None = None
        self._moved: dict[Path, str] = {}

    def add_subject(self, file: Path, wanted: Sequence[str]) -> None:
        versions = [each for each in load_subject(file).versions if each.version in wanted]
        self._subject, self.contents.has_versions = (file, versions), True
        for number, version in enumerate(versions, 1):
            if version.source is Source.PATH:
                folder = plain(version.declared[0])
                if not folder.is_relative_to(self._root):
                    self._moved[folder] = f"versions/{number}"
                self.reach.add_named([folder, *(p for p in folder.rglob("*") if p.is_dir())])
            elif version.source is Source.APK:
                self.contents.remarks.append(f"The APK of {version.version} is not included.")

    def finish(self, case_file: Path, inner: str) -> Contents:
        contents, size, paths = self.contents, 0, []
        for path in self.reach.files:
            if size + path.stat().st_size > MAX_BYTES:
                contents.remarks.append(f"{path.name} is left out: the limit is 100 MiB in all.")
            else:
                size += path.stat().st_size
                paths.append(path)
        outside = [path.parent for path in paths if not self._placed(path)]
        if outside:
            self._moved[Path(os.path.commonpath(outside))] = "outside"
        contents.files |= {self._place(path): path.read_bytes() for path in paths}
        contents.case = "::".join(filter(None, (self._place(case_file), inner)))
        contents.import_roots = [self._place(folder) for folder in self.reach.import_roots]
        if self.reach.packages:
            contents.remarks.append(f"The case imports {', '.join(sorted(self.reach.packages))}.")
        if self._subject:
            self._write_subject(*self._subject)
        return contents

    def _write_subject(self, file: Path, versions: Sequence[Version]) -> None:
        home, listed = os.path.dirname(self._place(file)), {}  # noqa: PTH120
        for version in versions:
            places: object = list(version.locations)
            if version.source is Source.PATH:
                folder = self._place(plain(version.declared[0]))
                # A version's folder must be there, even if the case takes nothing from it.
                self.contents.files[os.path.normpath(f"{folder}/.keep")] = b""
                places = os.path.relpath(folder, home or ".")
            listed[version.version] = {version.source.value: places}
        subject = {"name": versions[0].name if versions else "subject", "versions": listed}
        self.contents.files[self._place(file)] = yaml.safe_dump(subject, sort_keys=False).encode()

    def _placed(self, path: Path) -> str | None:
        for folder, name in ((self._root, ""), *self._moved.items()):
            if path.is_relative_to(folder):
                return (name / path.relative_to(folder)).as_posix()
        return None

    def _place(self, path: Path) -> str:
        return self._placed(path) or f"outside/{path.name}"


def files_under(named: Iterable[Path]) -> list[Path]:
    """Hidden files are taken only where they are named."""
    found = []
    for path in map(plain, named):
        if not path.exists():
            raise InputError("there is no such file or folder.", path)
        if not path.is_dir():
            found.append(path)
            continue
        for each in sorted(path.rglob("*")):
            hidden = re.search(r"(^|/)(\.|__pycache__)", str(each.relative_to(path)))
            if each.is_file() and not hidden:
                found.append(each)
    return found
