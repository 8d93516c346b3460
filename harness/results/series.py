"""What a run selected. Runs with the same selection form a series."""

import posixpath
import shlex
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields

from harness.project import INVENTORY

# Options of pytest, xdist and the harness whose value may be a word of its own, and is no path.
_VALUED = frozenset(
    """-k -m -p -n -o -c -r -W --where --device --inventory --results --case-timeout --retries
    --lock-timeout --reconnect-timeout --cool-timeout --deselect --ignore --ignore-glob --tb
    --rootdir --maxfail --junitxml --junit-xml --durations --color --capture --basetemp --tx
    --dist --numprocesses --confcutdir --import-mode --override-ini --log-level --log-file
    --log-cli-level --show-capture --timeout""".split()  # noqa: SIM905
)
NARROWING = ("--deselect", "--ignore", "--ignore-glob")


@dataclass(frozen=True)
class Series:
    paths: tuple[str, ...] = ()
    """From the project's top, as in a case's name. Empty for the whole project."""
    keyword: str = ""
    markers: str = ""
    where: tuple[str, ...] = ()
    devices: tuple[str, ...] = ()
    full: bool = False
    narrowed: tuple[str, ...] = ()
    """The other ways to leave cells out, such as --lf, --ignore=slow and --inventory=b.yaml."""

    def __post_init__(self) -> None:
        # Two spellings of one selection must be equal.
        object.__setattr__(self, "paths", _plain_paths(self.paths))
        for name in ("keyword", "markers"):
            object.__setattr__(self, name, " ".join(getattr(self, name).split()))
        for name in ("where", "devices", "narrowed"):
            object.__setattr__(self, name, tuple(sorted(set(getattr(self, name)))))

    def __str__(self) -> str:
        """The arguments that select this series."""
        words = list(self.paths)
        if self.keyword:
            words += ["-k", self.keyword]
        if self.markers:
            words += ["-m", self.markers]
        words += [f"--where={selector}" for selector in self.where]
        words += [f"--device={device}" for device in self.devices]
        if self.full:
            words.append("--full")
        return shlex.join([*words, *self.narrowed])

    def agrees_with(self, typed: "Series") -> bool:
        """Whether this has every part of the selection that `typed` has."""
        names = [part.name for part in fields(self) if getattr(typed, part.name)]
        return all(getattr(self, name) == getattr(typed, name) for name in names)


def _plain_paths(paths: Iterable[str]) -> tuple[str, ...]:
    plain = set()
    for path in paths:
        file, colons, test = path.partition("::")
        plain.add(posixpath.normpath(file) + colons + test)
    if plain == {"."}:
        return ()
    return tuple(sorted(plain))


def series_of(argv: Sequence[str]) -> Series:
    """The series of a run that stored only its command line."""
    given: dict[str, list[str]] = defaultdict(list)
    paths = []
    words = iter(argv)
    for word in words:
        if word in _VALUED:
            given[word].append(next(words, ""))
        elif word.startswith("--"):
            name, _, value = word.partition("=")
            given[name].append(value)
        elif word.startswith("-"):
            # Short options may be run together, as in -xk mali or -kmali.
            rest = word[1:].lstrip("xqvsl")
            if f"-{rest[:1]}" in _VALUED:
                given[f"-{rest[0]}"].append(rest[1:].removeprefix("=") or next(words, ""))
        else:
            paths.append(word)
    narrowed = [f"{name}={value}" for name in NARROWING for value in given[name]]
    if given["--lf"] or given["--last-failed"]:
        narrowed.append("--lf")
    inventories = (posixpath.normpath(file) for file in given["--inventory"][-1:])
    narrowed += [f"--inventory={file}" for file in inventories if file != INVENTORY]
    return Series(
        paths=tuple(paths),
        keyword="".join(given["-k"][-1:]),
        markers="".join(given["-m"][-1:]),
        where=tuple(given["--where"]),
        devices=tuple(given["--device"]),
        full=bool(given["--full"]),
        narrowed=tuple(narrowed),
    )
