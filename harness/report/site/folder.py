"""The folder that a site is written to: changed all at once, and only in our own files."""

import fcntl
import hashlib
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from harness.errors import InputError
from harness.results.lines import dump

MANIFEST = "harness-site.json"
_STAGING = ".harness-site-partial"
_FRONT_PAGE = "index.html"
_OWN_NAME = re.compile(r"(?:assets/|data/)?\w[\w.-]*")
_OPEN, _CLOSE = b"harnessData(", b");\n"


class _Manifest(msgspec.Struct):
    files: list[str]


class Folder:
    """New files wait in a staging folder until `publish`.

    Shards are named by their content, so the old front page works until the new one replaces it.
    """

    def __init__(self, out: Path):
        self._out, self._staging = out, out / _STAGING
        self._old = self._read_manifest()
        self._wanted: set[str] = set()
        self._staged: set[str] = set()

    def path(self, name: str) -> Path:
        """Where to write a file that has a fixed name."""
        self.claim([name])
        self._wanted.add(name)
        self._staged.add(name)
        return self._staging / name

    def claim(self, names: Iterable[str]) -> None:
        """Refuses names that somebody else's files have."""
        for name in names:
            target = self._out / name
            if os.path.lexists(target) and (name not in self._old or target.is_dir()):
                raise InputError(
                    "is in the way, and `harness report` did not write it. "
                    "Move it, or choose another folder with --out.",
                    target,
                )

    def shard(self, value: object) -> str:
        """Returns the address of a script that hands `value` to the page."""
        content = _OPEN + dump(value) + _CLOSE
        name = _shard_name(content)
        if not self.keep([name]):
            self.path(name).write_bytes(content)
        return name

    def keep(self, shards: Iterable[str]) -> bool:
        """Carries shards over from the old site, if every one of them is still whole."""
        names = set(shards) - self._wanted
        try:
            whole = all(
                name in self._old and _shard_name((self._out / name).read_bytes()) == name
                for name in names
            )
        except OSError:
            return False
        if whole:
            self._wanted |= names
        return whole

    def publish(self) -> None:
        # Listed before they are moved: a build killed here must still know its own files.
        self._write_manifest(self._old | self._wanted)
        for name in sorted(self._staged, key=lambda n: (n == _FRONT_PAGE, "data/" not in n)):
            (self._out / name).parent.mkdir(exist_ok=True)
            (self._staging / name).replace(self._out / name)
        for name in self._old - self._wanted:
            if not (self._out / name).is_dir():
                (self._out / name).unlink(missing_ok=True)
        self._write_manifest(self._wanted)

    def _read_manifest(self) -> set[str]:
        path = self._out / MANIFEST
        try:
            names = msgspec.json.decode(path.read_bytes(), type=_Manifest).files
        except FileNotFoundError:
            return set()
        except ValueError:
            raise InputError(
                "is damaged, so the site's files cannot be told from yours. "
                "Delete the old site, or choose another folder with --out.",
                path,
            ) from None
        return {name for name in names if _OWN_NAME.fullmatch(name)}

    def _write_manifest(self, names: set[str]) -> None:
        listing = msgspec.json.format(dump(_Manifest(sorted(names))), indent=1)
        (self._staging / MANIFEST).write_bytes(listing + b"\n")
        (self._staging / MANIFEST).replace(self._out / MANIFEST)


class Discarded:
    """Takes the shards of a run that the site does not hold."""

    def shard(self, value: object) -> str:
        return ""


def _shard_name(content: bytes) -> str:
    return f"data/{hashlib.sha256(content).hexdigest()[:20]}.js"


@contextmanager
def open_folder(out: Path) -> Iterator[Folder]:
    """Waits for any other build of the same folder. What was not published is dropped."""
    for place in (out, out / "assets", out / "data"):
        if os.path.lexists(place) and (not place.is_dir() or (place.is_symlink() and place != out)):
            raise InputError("is not a plain folder. Choose another one with --out.", place)
    created = not out.exists()
    out.mkdir(parents=True, exist_ok=True)
    lock = os.open(out, os.O_RDONLY)
    try:
        with suppress(OSError):  # NFS cannot lock a folder.
            fcntl.flock(lock, fcntl.LOCK_EX)
        shutil.rmtree(out / _STAGING, ignore_errors=True)
        for part in ("", "assets", "data"):
            (out / _STAGING / part).mkdir()
        yield Folder(out)
    finally:
        shutil.rmtree(out / _STAGING, ignore_errors=True)
        if created:
            with suppress(OSError):
                out.rmdir()
        os.close(lock)
