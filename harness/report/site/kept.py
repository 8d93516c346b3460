"""What the last build of a site knew of each run, so that only new runs need reading.

It holds private names, so it lives in the cache and not in the site.
"""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

import msgspec

from harness.cache import cache_folder
from harness.report.site.night import Night
from harness.report.site.public import Names
from harness.results.lines import dump


class Kept(msgspec.Struct):
    stamp: str
    names: Names
    redaction: str
    night: Night


class KeptNews(msgspec.Struct):
    """Kept apart from the run's own shards, since it also rests on the runs before it."""

    stamp: str
    shards: list[str]


Record = TypeVar("Record", Kept, KeptNews)


def digest(value: object) -> str:
    return hashlib.sha256(dump(value)).hexdigest()


@cache
def builder_digest() -> str:
    """Shards of another release may be laid out, judged or redacted differently."""
    report = Path(__file__).parent.parent
    files = [*report.rglob("*.py"), *report.parent.glob("results/*.py")]
    return digest([path.read_bytes() for path in sorted(files)])


class Keeper:
    """A cache that cannot be read or written costs time, and nothing else."""

    def __init__(self, results: Path, out: Path):
        self._name = digest([str(results.resolve()), str(out.resolve())])[:20]

    def recall(self, run: str, kind: type[Record]) -> Record | None:
        try:
            return msgspec.json.decode(self._path(run, kind).read_bytes(), type=kind)
        except (OSError, ValueError):
            return None

    def remember(self, run: str, kept: Record) -> None:
        with suppress(OSError):
            self._path(run, type(kept)).write_bytes(dump(kept))

    def forget_all_but(self, runs: Iterable[str]) -> None:
        with suppress(OSError):
            wanted = {self._path(run, kind) for run in runs for kind in (Kept, KeptNews)}
            for path in set(self._folder().iterdir()) - wanted:
                path.unlink()

    def _folder(self) -> Path:
        return cache_folder(f"sites/{self._name}")

    def _path(self, run: str, kind: type) -> Path:
        return self._folder() / f"{digest([run, kind.__name__])[:20]}.json"
