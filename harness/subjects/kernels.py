"""Bare kernel files in a version's folder, each a compile case.

Collection loads this, so what runs a case is imported only when one runs.
"""

import hashlib
from collections.abc import Mapping
from contextlib import chdir
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from harness.errors import InputError
from harness.formats import collect
from harness.gpu.errors import CaseError
from harness.gpu.filecase import FileCase
from harness.project import CAPTURE, FORMAT_SUFFIXES
from harness.results.cell import Api
from harness.subjects.version import Source, Version, is_there
from harness.yamlfile import Node

if TYPE_CHECKING:
    from harness.gpu.device import Gpu

# The kernel is the subject's, so a change in it never makes the case an edited one.
_DIGEST = hashlib.sha256(b"create every kernel in the file").hexdigest()[:16]
_TRUTHS = {"": True, "true": True, "false": False}


def with_flags(version: Version, keys: Mapping[str, Node]) -> Version:
    """With the `options` and `defines` of its subject.yaml. Raises InputError."""
    options: dict[str, str] = {}
    if "options" in keys and keys["options"].is_mapping:
        by_api = keys["options"].mapping(list(Api))
        options = {api: node.text(empty=True) for api, node in by_api.items()}
    elif "options" in keys:
        options = dict.fromkeys(map(str, Api), keys["options"].text(empty=True))
    # A driver would take a line break, or a no-break space from a web page, for part of an option.
    options = {api: " ".join(text.split()) for api, text in options.items()}
    defines: dict[str, str] = {}
    named = keys["defines"].mapping() if "defines" in keys else {}
    for name, node in named.items():
        # Not at the top, since it brings numpy.
        from harness.gpu.source import macros

        value = node.text(empty=True).strip()
        try:
            defines |= macros({name: _TRUTHS.get(value.lower(), value)})
        except CaseError as error:
            raise node.error(f"{error}. Write it like TILE: 4") from None
    return replace(version, options=tuple(options.items()), defines=tuple(defines.items()))


def kernel_cases(version: Version) -> list[FileCase]:
    """Each is named by its path inside the version's folder, which pairs it across versions."""
    if version.source is not Source.PATH:
        return []
    folder = version.declared[0]
    if not is_there(folder):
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
    cases = [_case(version, name) for name in sorted(names) if not _hidden(name)]
    if captured:
        from harness.capture.replay import version_cases

        cases += version_cases(folder, captured)
    return cases


def _case(version: Version, name: Path) -> FileCase:
    """Returns a file's own tests if it has any, so that it cannot pass by compiling alone."""
    path = version.declared[0] / name
    tests = collect(path)
    if tests:
        return replace(tests, name=name.as_posix(), digest=_DIGEST)
    api = _api_of(path)
    assert api
    options, defines = dict(version.options).get(api, ""), dict(version.defines)
    if path.suffix.lower() == ".spv" or not (options or defines):
        return FileCase(name.as_posix(), api, _DIGEST, partial(_build, path))

    def build(gpu: "Gpu") -> None:
        # So that `-I include` means the folder of that name in each version.
        with chdir(version.declared[0]):
            _build(path, gpu, options, defines)

    digest = hashlib.sha256(ascii((options, sorted(defines.items()))).encode()).hexdigest()[:16]
    return FileCase(name.as_posix(), api, digest, build)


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


def _build(
    path: Path, gpu: "Gpu", options: str = "", defines: Mapping[str, str] | None = None
) -> None:
    program = gpu.program(path, options=options, defines=defines)
    if not program.kernels:
        raise CaseError(f"{path.name} has no kernel")
    program.create_kernels()
