"""Bare kernel files in a version's folder, each a compile case."""

import hashlib
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from harness.errors import InputError
from harness.formats import collect
from harness.gpu.filecase import FileCase
from harness.project import CAPTURE, FORMAT_SUFFIXES
from harness.results.cell import Api
from harness.subjects.version import Source, Version, is_there

if TYPE_CHECKING:
    from harness.gpu.device import Gpu

# The kernel is the subject's, so a change in it never makes the case an edited one.
_DIGEST = hashlib.sha256(b"create every kernel in the file").hexdigest()[:16]


def kernel_cases(version: Version) -> list[FileCase]:
    """Each is named by its path inside the version's folder, which pairs it across versions."""
    if version.source is not Source.PATH or not is_there(folder := version.declared[0]):
        return []
    captured = sorted(
        path.parent for path in folder.rglob(CAPTURE) if not _hidden(path.relative_to(folder))
    )
    names = {
        path.relative_to(folder)
        for pattern in version.kernels
        for path in folder.glob(pattern)
        if (_api_of(path) or path.suffix.lower() in FORMAT_SUFFIXES)
        and not path.is_dir()
        and path.parent not in captured
    }
    cases = [_case(folder / name, name) for name in sorted(names) if not _hidden(name)]
    if captured:
        from harness.capture.replay import version_cases

        cases += version_cases(folder, captured)
    return cases


def _case(path: Path, name: Path) -> FileCase:
    """A file with tests of its own must not pass by compiling alone."""
    if tests := collect(path):
        return replace(tests, name=name.as_posix(), digest=_DIGEST)
    api = _api_of(path)
    assert api
    return FileCase(name.as_posix(), api, _DIGEST, partial(_build, path))


def _api_of(path: Path) -> Api | None:
    return next((api for api in Api if path.suffix.lower() in api.backend.case_suffixes), None)


def _hidden(name: Path) -> bool:
    return any(part.startswith((".", "__MACOSX")) for part in name.parts)


def kernel_case(path: Path) -> FileCase | None:
    """A kernel that belongs to no subject. None for a file of another kind."""
    api = _api_of(path)
    if api is None:
        return None
    try:
        path.open("rb").close()
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}.", path) from None
    from harness.gpu.casehash import kernel_hash

    return FileCase(path.name, api, kernel_hash(path), partial(_build, path))


def _build(path: Path, gpu: "Gpu") -> None:
    program = gpu.program(path)
    # A file with no kernel proves nothing, and asking for its only one says so.
    for name in program.kernels or [None]:
        program.kernel(name)
