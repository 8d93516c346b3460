"""The folder on the device that a program runs in.

It holds a link to each pushed file, under the name that it has on this machine, so relative paths
in a command need no rewriting. Subfolders are real ones: what the program creates goes when the
folder does, and is not there for the next run to find.
"""

import contextlib
import glob
import os
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath

from harness.errors import InputError, RackError
from harness.subjects import abi, shell
from harness.subjects.job import Job
from harness.subjects.scripts import PACKAGE
from harness.subjects.version import beside, is_there
from harness.subjects.workload import fill

_PROGRAMS = ("", "bin")
_LIBRARIES = ("", "lib", "lib64", "bin")
_COMPANIONS = {".xml": ".bin", ".param": ".bin", ".pte": ".ptd"}
_LINKS_AT_ONCE = 50
_SCRIPT_LENGTH = 16_000
_OWN = ".harness"


class Workspace:
    """A program's folder. Creating one checks the files, and `enter` puts them on the device."""

    def __init__(
        self,
        job: Job,
        argv: Sequence[str],
        files: Mapping[str, Path] | None = None,
        companions: Sequence[Path] = (),
    ) -> None:
        """`files` go into the folder under their keys, and `companions` beside the model.

        Where the program is among `files`, they are all that it needs of the version.
        """
        self._job = job
        self._system = job.device.machine.system()
        self._links: dict[str, Path] = {}
        self._search: list[Path] = []
        self._build: Path | None = None
        self._stamps: dict[Path, int | None] = {}
        self.folder = ""
        """On the device, once entered."""
        if _inner(argv[0]) not in (files or {}):
            self._add_version()
        self._links |= files or {}
        self._model = self._add_model(companions)
        self._add_files(argv)
        self.program, file = self._locate(fill(argv[0], job.values))
        self._loader = (file, abi.loader_of(file, self._system)) if file else None

    @property
    def values(self) -> dict[str, str]:
        """Every placeholder."""
        model = f"{self.folder}/{self._model}" if self._model else ""
        return {**self._job.values, "model": model, "path": self.folder, "output": self.output}

    @property
    def output(self) -> str:
        return f"{self.folder}/{_OWN}/output"

    def preamble(self) -> str:
        """Shell lines after which a program finds its files and libraries, and can be found."""
        programs = [*map(str, self._search), *(_join(self.folder, sub) for sub in _PROGRAMS)]
        libraries = ":".join(_join(self.folder, sub) for sub in _LIBRARIES)
        return (
            f"cd {shlex.quote(self.folder)} || exit 127\n"
            f"export HARNESS_WORKLOAD={shlex.quote(self.folder)}\n"
            f'export PATH={shlex.quote(":".join(programs))}:"$PATH"\n'
            f"export LD_LIBRARY_PATH={shlex.quote(libraries)}"
            '"${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"\n'
        )

    @contextlib.contextmanager
    def enter(self) -> Iterator[None]:
        transport = self._job.transport
        if self._loader and self._loader[1]:
            program, loader = self._loader[0], self._loader[1]
            present, _ = shell.attempt(transport, '[ -e "$1" ]', loader)
            if not present:
                raise InputError(
                    f"starts through {loader}, which this device lacks: it was made for another "
                    f"ABI or system than {self._system.facts.os} on {self._system.facts.abi}.",
                    program,
                )
        self.folder = transport.scratch()
        try:
            shell.run(transport, "prepare a folder", 'mkdir "$1"', f"{self.folder}/{_OWN}")
            self._lay_out()
            yield
        finally:
            self._remove()

    def changed_file(self) -> Path | None:
        """One of this machine's files that the program wrote to, through its link or otherwise."""
        return next((file for file, stamp in self._stamps.items() if _stamp(file) != stamp), None)

    def _add_version(self) -> None:
        version = self._job.version
        if version.source.installed:
            self._search.append(version.path / "bin")
            self._links[PACKAGE] = Path(__file__).with_name("scripts")
            return
        build = abi.build_folder(version, self._system)
        self._build = build or version.path
        if build:
            self._links |= {p.name: p for p in _entries(version.path) if not abi.is_build(p)}
        self._links |= {path.name: path for path in _entries(self._build)}

    def _add_model(self, companions: Sequence[Path]) -> str | None:
        model = self._job.case.model
        if model is None:
            return None
        files = [model]
        if model.suffix in _COMPANIONS:
            files += filter(is_there, [model.with_suffix(_COMPANIONS[model.suffix])])
        first, found, last = model.name.partition("-00001-of-")
        if found:
            shards = _entries(model.parent)
            files += (p for p in shards if p.name.startswith(first) and p.name.endswith(last))
        # llama-bench takes a comma to part two models.
        comma = "," if self._job.case.own_start else "_"
        names = [f"{_OWN}/model/{file.name.replace(',', comma)}" for file in files]
        self._links |= dict(zip(names, files, strict=True))
        self._links |= {f"{_OWN}/model/{p.relative_to(model.parent)}": p for p in companions}
        return names[0]

    def _add_files(self, argv: Sequence[str]) -> None:
        """Those that the workload lists, and those beside subject.yaml that its words name."""
        case = self._job.case
        for typed in case.files:
            name = _inner(typed)
            if name is None or not is_there(case.file.parent / name):
                message = f'"files" lists {typed}, which is not in the folder of {case.file.name}.'
                raise InputError(message, case.file, case.line)
            self._add_beside(name)
        for word in (fill(word, self._job.values) for word in argv):
            for name in filter(None, [_inner(word), _inner(word.partition("=")[2])]):
                if is_there(case.file.parent / name) and (case.file.parent / name).is_file():
                    self._add_beside(name)

    def _add_beside(self, name: str) -> None:
        """The version's own files come first."""
        for link, path in list(self._links.items()):
            # A folder that both have becomes links to its entries, which leaves room for more.
            if name.startswith(f"{link}/") and path.is_dir():
                del self._links[link]
                self._links |= {f"{link}/{entry.name}": entry for entry in _entries(path)}
                self._add_beside(name)
                return
        if not any(f"{name}/".startswith(f"{n}/") or n.startswith(f"{name}/") for n in self._links):
            self._links[name] = self._job.case.file.parent / name

    def _locate(self, word: str) -> tuple[str, Path | None]:
        """The word that starts the program, and its file unless it is the device's own."""
        case, version = self._job.case, self._job.version
        if word.startswith("{path}/"):
            word = word.replace("{path}/", "./", 1)
        runs_our_script = word == "sh" and not case.command
        if word.startswith(("/", "{")) or runs_our_script:
            return word, None
        name = _inner(word)
        if name:
            places = [name] if "/" in word else [_join(sub, name) for sub in _PROGRAMS]
            for place in places:
                file = self._file_at(place)
                if file:
                    return word, file
        else:
            file = beside(case.file, word)
            if is_there(file):
                self._links[f"{_OWN}/{file.name}"] = file
                return f"{_OWN}/{file.name}", file
        if "/" in word or not (case.command or version.source.installed):
            raise InputError(
                f"there is no program {word} for version {version.version}: not in its folder, "
                f"a subfolder for the ABI {self._system.facts.abi}, or beside {case.file.name}.",
                case.file,
                case.line,
            )
        self._refuse_namesake(word)
        return word, None

    def _refuse_namesake(self, word: str) -> None:
        """Refuses a bare program name if the version has such a program somewhere unsearched.

        The device's own program of that name would run, and give every version the same cell.
        """
        case, build = self._job.case, self._build
        if not build or not _inner(word):
            return
        for file in sorted(build.rglob(glob.escape(word))):
            if file.is_file() and os.access(file, os.X_OK):
                raise InputError(
                    f"{word} is not where version {self._job.version.version} is searched. Write "
                    f"./{file.relative_to(build)}, or a whole path for the device's own.",
                    case.file,
                    case.line,
                )

    def _file_at(self, name: str) -> Path | None:
        for link, path in self._links.items():
            if f"{name}/".startswith(f"{link}/"):
                file = path / name[len(link) + 1 :]
                if is_there(file) and not file.is_dir():
                    return file
                return None
        return None

    def _pushed(self) -> Iterator[tuple[str, Path, str]]:
        """A build travels as one piece, so that its programs find their libraries beside them."""
        push = self._job.transport.push
        there = push(self._build) if self._build else None
        for name, path in self._links.items():
            if self._build and path.is_relative_to(self._build) and not _climbs(path, self._build):
                yield name, path, f"{there}/{path.relative_to(self._build)}"
            else:
                yield name, path, push(path)

    def _lay_out(self) -> None:
        # Each group is one `ln`: its last argument, and the files to link there.
        groups: dict[str, list[str]] = defaultdict(list)
        watched = list(filter(None, [self._job.case.reference_file]))
        for name, path, there in self._pushed():
            if not path.is_dir():
                groups[f"./{name}"].append(there)
                watched.append(path)
                continue
            for folder, files in _tree(path):
                inner = folder.relative_to(path)
                groups[f"./{name}/{inner}/"] += (f"{there}/{inner / file.name}" for file in files)
                watched += files
        self._stamps = {file: _stamp(file) for file in watched}
        self._link(groups)

    def _link(self, groups: Mapping[str, Sequence[str]]) -> None:
        commands = []
        for place, targets in groups.items():
            commands.append(["mkdir", "-p", place.rpartition("/")[0]])
            for start in range(0, len(targets), _LINKS_AT_ONCE):
                commands.append(["ln", "-s", *targets[start : start + _LINKS_AT_ONCE], place])
        scripts = [""]
        for line in dict.fromkeys(map(shlex.join, commands)):
            if len(scripts[-1]) > _SCRIPT_LENGTH:
                scripts.append("")
            scripts[-1] += f"{line} || exit\n"
        for script in filter(None, scripts):
            script = f'cd "$1" || exit\n{script}'
            shell.run(self._job.transport, "prepare a folder", script, self.folder)

    def _remove(self) -> None:
        """Removes the folder, and kills stray children, which it finds by their environment."""
        script = (
            'for f in $(grep -lszxF "HARNESS_WORKLOAD=$1" /proc/[0-9]*/environ); do\n'
            "  f=${f#/proc/}; kill -9 ${f%/*}\n"
            'done; rm -rf "$1"'
        )
        with contextlib.suppress(RackError):
            shell.attempt(self._job.transport, script, self.folder, timeout=15)


def _entries(folder: Path) -> Iterable[Path]:
    return sorted(path for path in folder.iterdir() if path.name != _OWN and path.exists())


def _tree(folder: Path) -> Iterator[tuple[Path, list[Path]]]:
    """Each folder with its files. A link to a folder counts as a file, since it may lead back."""
    entries = [entry for entry in _entries(folder) if entry.name != "__pycache__"]
    below = [entry for entry in entries if entry.is_dir() and not entry.is_symlink()]
    yield folder, [entry for entry in entries if entry not in below]
    for each in below:
        yield from _tree(each)


def _stamp(file: Path) -> int | None:
    return file.stat().st_mtime_ns if is_there(file) else None


def _climbs(path: Path, folder: Path) -> bool:
    return ".." in path.relative_to(folder).parts


def _join(folder: str, name: str) -> str:
    return "/".join(filter(None, [folder, name]))


def _inner(word: str) -> str | None:
    """A relative path that stays inside its folder, in its shortest form."""
    path = PurePosixPath(os.path.normpath(word))
    if path.is_absolute() or not path.parts or path.parts[0] in ("..", "~"):
        return None
    return str(path)
