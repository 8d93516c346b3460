"""A file or a folder on the host, named by its content and read as a stream."""

import functools
import hashlib
import os
import stat
import tarfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from harness.errors import RackError
from harness.transport.sums import Sums, sums_of

_CHUNK = (1 << 20) - 512
"""With a header it fits one of adb's messages."""
_SETTLED = 2.0
"""Seconds after which a file's times can be trusted to show its next change."""


@dataclass(frozen=True)
class Item:
    path: Path
    name: str
    """Its path on the device, under the parcel's folder."""
    mode: int
    size: int = 0
    version: tuple[int, ...] | None = None
    """What changes when the file does. None for a folder, and empty while times cannot tell."""

    @property
    def is_file(self) -> bool:
        return self.version is not None


@dataclass(frozen=True)
class Parcel:
    items: tuple[Item, ...]
    """The source itself, then all that it holds."""
    tool: "Parcel | None" = None
    """The program that takes it in and checks it on the device, in place of the device's own."""

    @property
    def name(self) -> str:
        return self.items[0].name

    @property
    def is_file(self) -> bool:
        return self.items[0].is_file

    @functools.cached_property
    def size(self) -> int:
        return sum(item.size for item in self.items)

    @functools.cached_property
    def sums(self) -> dict[Item, Sums]:
        """The checksums of each file."""
        return {item: read_sums(item, bool(self.tool)) for item in self.items if item.is_file}

    @functools.cached_property
    def digest(self) -> str:
        listing = "".join(
            f"{item.name}\0{item.mode}\0{item.is_file and self.sums[item].identity}\0"
            for item in self.items
        )
        return hashlib.sha256(os.fsencode(listing)).hexdigest()[:20]

    def stream(self) -> Iterator[bytes]:
        """A file's bytes, or a folder's as a tar archive."""
        if self.is_file:
            yield from _chunks(self.items[0])
            return
        for item in self.items:
            header = tarfile.TarInfo(item.name)
            header.type = tarfile.REGTYPE if item.is_file else tarfile.DIRTYPE
            header.mode, header.size = item.mode, item.size
            yield header.tobuf(tarfile.GNU_FORMAT)
            if item.size:
                yield from _chunks(item)
                yield bytes(-item.size % tarfile.BLOCKSIZE)
        yield bytes(2 * tarfile.BLOCKSIZE)


def pack(source: Path) -> Parcel:
    """Links are followed, since what they point at may not be on the device."""
    name = Path(os.path.normpath(source.absolute())).name or "root"
    try:
        return Parcel(tuple(_items(source, PurePosixPath(name), frozenset())))
    except OSError as error:
        raise RackError(f"cannot read {error.filename or source}: {error.strerror}") from error


def _items(path: Path, name: PurePosixPath, above: frozenset[tuple[int, int]]) -> Iterator[Item]:
    info = path.stat()
    identity = (info.st_dev, info.st_ino)
    if stat.S_ISREG(info.st_mode):
        mode = 0o755 if info.st_mode & 0o111 else 0o644
        settled = time.time() - info.st_ctime > _SETTLED
        version = (*identity, info.st_size, info.st_mtime_ns, info.st_ctime_ns)
        yield Item(path, str(name), mode, info.st_size, version if settled else ())
    elif not stat.S_ISDIR(info.st_mode):
        raise RackError(f"cannot push {path}: it is neither a file nor a folder")
    elif identity in above:
        raise RackError(f"cannot push {path}: it links to a folder that holds it")
    else:
        yield Item(path, str(name), 0o755)
        for child in sorted(path.iterdir()):
            yield from _items(child, name / child.name, above | {identity})


def read_sums(item: Item, for_tool: bool) -> Sums:
    try:
        if item.version:
            return _known_sums(item, for_tool)
        return sums_of(item.path, for_tool)
    except OSError as error:
        raise RackError(f"cannot read {item.path}: {error.strerror}") from error


@functools.lru_cache(maxsize=1 << 14)
def _known_sums(item: Item, for_tool: bool) -> Sums:
    return sums_of(item.path, for_tool)


def _chunks(item: Item) -> Iterator[bytes]:
    try:
        with item.path.open("rb") as file:
            left = item.size
            while left:
                chunk = file.read(min(left, _CHUNK))
                if not chunk:
                    raise RackError(f"{item.path} changed while it was being pushed")
                left -= len(chunk)
                yield chunk
    except OSError as error:
        raise RackError(f"cannot read {item.path}: {error.strerror}") from error
