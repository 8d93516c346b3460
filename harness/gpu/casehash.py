"""A case's hash, which tells an edited case from one that a driver broke.

It is read from the source and not from what ran: a case that crashes before its second kernel
must hash as it does when it passes.
"""

import hashlib
import os
from collections.abc import Iterable, Sequence
from os.path import isdir, isfile
from pathlib import Path

from harness.gpu.includes import included_names
from harness.gpu.reach import Reach, kernel_meaning
from harness.results.cell import Api
from harness.textfile import decode

SCHEME = 2
"""Raise it whenever an unedited case would hash differently. See `was_edited`."""

_C_LIKE = (".cl", ".h", ".comp", ".glsl", ".essl")
_HASHED_WHOLE = 64 << 20
_SAMPLE = 1 << 20
_DEPTH = 3
"""How many strings may be joined to name a folder, as in HERE / "data" / "small"."""


def case_hash(reach: Reach, api: Api, not_its_own: Sequence[Path] = ()) -> str:
    """Covers the code and values that a case uses, the files that they name, and their includes.

    Files under `not_its_own` belong to a subject.
    """
    names = _names(reach.strings)
    folders = _folders(reach, names)
    named = {*reach.paths, *(path for folder in folders for path in _inside(folder, names))}
    # A case runs in the project's folder, so "cases/want.txt" names a file too.
    named.update(reach.root / name for name in names if "/" in name)
    files = [file for path in named for file in _files_at(path, api, reach.root)]
    for string in reach.strings:
        files += (folder / name for name in included_names(string) for folder in folders)
    texts = [*(code.text for _, code in reach.code), *reach.values]
    return _hash([*texts, *_digests(files, folders, not_its_own)])


def kernel_hash(path: Path) -> str:
    """Of a kernel file that is a case by itself."""
    return _hash(_digests([path], [path.parent], ()))


def _hash(parts: Iterable[str]) -> str:
    digest = hashlib.sha256("\0".join(parts).encode(errors="replace"))
    return f"{SCHEME}-{digest.hexdigest()[:16]}"


def _names(strings: Iterable[str]) -> set[str]:
    """What may name a file or folder: a string, what follows -I, or "/inc" of f"{HERE}/inc"."""
    names: set[str] = set()
    for string in strings:
        if 0 < len(string) < 200 and string.isprintable():
            words = [
                word.removeprefix("-I") for word in string.split() if "/" in word or "-I" in string
            ]
            for name in (string, *words):
                names.update((name, name.lstrip("/")))
    return {name for name in names if name.strip("/")}


def _folders(reach: Reach, names: set[str]) -> set[Path]:
    """Where the case may look for files: beside its code, and in the folders that it names."""
    found = {reach.home / "kernels", *(path.parent for path, _ in reach.code)}
    found.update(filter(isdir, reach.paths))
    newest = found | {above for above in reach.home.parents if above.is_relative_to(reach.root)}
    for _ in range(_DEPTH):
        inside = (path for folder in newest for path in _inside(folder, names))
        newest = set(filter(isdir, inside)) - found
        found |= newest
    return found


def _inside(folder: Path, names: set[str]) -> list[Path]:
    """The paths that these names may stand for there. Most strings name nothing."""
    try:
        entries = os.listdir(folder)  # noqa: PTH208
    except OSError:
        return []
    starts = {"", ".", "..", *entries, *(entry.rpartition(".")[0] for entry in entries)}
    likely = (name for name in names if name.partition("/")[0] in starts)
    return [Path(os.path.normpath(folder / name)) for name in likely]


def _files_at(path: Path, api: Api, root: Path) -> list[Path]:
    """The kernels of this API that a path stands for, or the project's data file there."""
    own = api.backend.kernel_suffixes
    if path.suffix in own:
        return [path]
    files = [Path(f"{path}{suffix}") for suffix in own]
    other_kernel = any(path.suffix in each.backend.kernel_suffixes for each in Api)
    if not other_kernel and Path(os.path.normpath(path)).is_relative_to(root):
        files.append(path)
    return files


def _digests(files: Iterable[Path], folders: Iterable[Path], foreign: Sequence[Path]) -> list[str]:
    """Of those files that exist, and of all that they include."""
    foreign = [folder.resolve() for folder in foreign]
    digests: dict[Path, str] = {}
    waiting = list(files)
    while waiting:
        path = waiting.pop()
        # Any string may be tried as a name, and Path's own test raises for a long one.
        if not isfile(path) or not os.access(path, os.R_OK):  # noqa: PTH113
            continue
        path = path.resolve()
        if path in digests or any(map(path.is_relative_to, foreign)):
            continue
        digests[path], includes = _read(path)
        waiting += (folder / name for name in includes for folder in (path.parent, *folders))
    return sorted(digests.values())


def _read(path: Path) -> tuple[str, list[str]]:
    """A file's digest, and the names that it includes."""
    size = path.stat().st_size
    with path.open("rb") as file:
        if size <= _HASHED_WHOLE:
            data = file.read()
        else:
            head = file.read(_SAMPLE)
            file.seek(-_SAMPLE, os.SEEK_END)
            data = b"%d" % size + head + file.read()
    includes = []
    if path.suffix.lower() in _C_LIKE:
        text = kernel_meaning(decode(data))
        data, includes = text.encode(errors="surrogateescape"), included_names(text)
    elif b"\0" not in data:
        # Git gives a text file other line ends on another machine.
        data = data.replace(b"\r\n", b"\n")
    return hashlib.sha256(data).hexdigest(), includes
