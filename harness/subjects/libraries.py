"""The shared libraries in an AAR, an APK, an Android wheel or a folder."""

import contextlib
import functools
import hashlib
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from harness.atomic import replacing
from harness.cache import cache_folder
from harness.devices.machine import System
from harness.errors import InputError
from harness.subjects import abi

MAX_BYTES = 1 << 30

_LIBRARY = re.compile(r"lib[\w+.-]+\.so(\.\d+)*", re.ASCII)
# zipfile raises RuntimeError for an encrypted member, and OSError for an offset that is negative.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)
# A bundle has a folder for each of its modules.
_IN_AN_APP = re.compile(r"(?:(?!assets/|res/)[^/]+/)?lib/[^/]+/[^/]+\.so")
_WHEEL_ABI = re.compile(r"-android_\d+_(\w+)\.whl$")


@dataclass(frozen=True)
class Library:
    name: str
    abi: str | None
    """The name of the folder for one ABI that it lies in, if it lies in one."""
    file: Path
    """The library, or the archive that holds it as `member`."""
    member: str | None = None

    def on_disk(self) -> Path:
        """From an archive it is unpacked into the cache, under its own name."""
        if self.member is None:
            return self.file
        status = self.file.stat()
        return _unpacked(self.file, self.member, (status.st_mtime_ns, status.st_size))

    def read(self) -> bytes:
        return self.on_disk().read_bytes()


def libraries_in(places: Sequence[Path]) -> list[Library]:
    """Of every ABI. Raises InputError for a file that is no archive."""
    found: list[Library] = []
    for place in places:
        held = list(_in_folder(place) if place.is_dir() else _in_archive(place))
        if is_app(place):
            held = [each for each in held if _android_loads(each, place)]
        found += held
    return found


def is_app(place: Path) -> bool:
    """Whether it is an APK, packed or not, or an app bundle."""
    if place.is_dir():
        return (place / "classes.dex").is_file()
    with _opened(place) as archive:
        return place.suffix.lower() in (".apk", ".aab") or "classes.dex" in archive.namelist()


def best_abi(libraries: Sequence[Library], system: System) -> Library | None:
    """Of several builds of one library, the one that an app on that device would load."""
    for name in [*abi.folder_names(system), None]:
        for library in libraries:
            if library.abi == name:
                return library
    return None


def with_dependencies(wanted: Sequence[Library], libraries: Sequence[Library]) -> list[Library]:
    """Adds those of the same ABI that they name, whether they link to them or load them later.

    The rest of an app's libraries can be large, and stay behind.
    """
    chosen = {library.name: library for library in wanted}
    others = [library for library in libraries if library.abi == wanted[0].abi]
    unread = list(wanted)
    while unread:
        reader = unread.pop()
        content = reader.read()
        # The file beside the one that needs it comes first, where two have one name.
        for other in sorted(others, key=lambda each: each.file.parent != reader.file.parent):
            if other.name not in chosen and f"{other.name}\0".encode() in content:
                chosen[other.name] = other
                unread.append(other)
    return list(chosen.values())


def _android_loads(library: Library, app: Path) -> bool:
    inside = library.member or library.file.relative_to(app).as_posix()
    return library.abi is not None and _IN_AN_APP.fullmatch(inside) is not None


def _in_folder(folder: Path) -> Iterator[Library]:
    for path in sorted(folder.rglob("lib*.so*")):
        if _LIBRARY.fullmatch(path.name) and path.is_file():
            yield Library(path.name, _abi_among(path.relative_to(folder).parts), path)


def _in_archive(file: Path) -> Iterator[Library]:
    with _opened(file) as archive:
        members = archive.namelist()
    tag = _WHEEL_ABI.search(file.name)
    of_wheel = tag[1].replace("_v", "-v") if tag else None
    for member in members:
        path = PurePosixPath(member)
        # What lies among an app's assets is not what Android loads for it.
        if _LIBRARY.fullmatch(path.name) and path.parts[0] != "assets":
            yield Library(path.name, _abi_among(path.parts) or of_wheel, file, member)


def _abi_among(parts: Sequence[str]) -> str | None:
    return next(filter(abi.names_an_abi, reversed(parts)), None)


@contextlib.contextmanager
def _opened(file: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(file) as archive:
            yield archive
    except _DAMAGE as error:
        message = f"is not a whole AAR, APK or wheel ({error}). Copy or download it again."
        raise InputError(message, file) from None


@functools.cache
def _unpacked(file: Path, member: str, _stamp: tuple[int, int]) -> Path:
    with _opened(file) as archive:
        if archive.getinfo(member).file_size > MAX_BYTES:
            raise InputError(f"holds {member}, which is over {MAX_BYTES >> 30} GiB.", file)
        content = archive.read(member)
    folder = cache_folder("libraries") / hashlib.sha256(content).hexdigest()[:32]
    path = folder / PurePosixPath(member).name
    if not path.exists():
        # Several workers unpack at once, and none may see half a file.
        with replacing(path) as draft:
            draft.write_bytes(content)
    return path
