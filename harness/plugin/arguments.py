"""Paths and case names on the command line."""

import os
import re
from pathlib import Path

import pytest

from harness.plugin.options import option, project_of
from harness.plugin.targets import planned
from harness.project import BUILTIN, builtin_cases, inventory_in, is_case_file, is_model, path_of

_TESTS = ("test_*.py", "*_test.py")
_MANY = 10
_TAKES_A_GPU = re.compile(rb"def test\w*\([^)]*\b(opencl|vulkan|gpu)\b")


def root_of(config: pytest.Config) -> Path:
    """The folder that case names start from, which must not move with the working folder.

    Without a devices.yaml it is the nearest above the cases that shows a project's top.
    """
    here, inventory = config.invocation_params.dir, option(config, "inventory")
    project = project_of(config)
    if project:
        return project
    if not inventory:
        return here
    named = (os.path.normpath(here / word.partition("::")[0]) for word in config.args)
    start = Path(os.path.commonpath(list(filter(os.path.exists, named)) or [str(here)]))
    files = (Path(os.path.normpath(here / inventory)), config.inipath)
    tops = {file.parent for file in files if file}
    tops.update(folder.parent for folder in (start, *start.parents) if folder.name == "cases")
    if (start / "cases").is_dir():
        return start
    return next((folder for folder in (start, *start.parents) if folder in tops), here)


class Arguments:
    """Rewrites pytest's paths so that a case's name works wherever a node id does."""

    def __init__(self, config: pytest.Config, root: Path) -> None:
        self._here = config.invocation_params.dir
        self._root = root
        self._wanted: dict[tuple[Path, str], list[str]] = {}
        given = list(config.args)
        if option(config, "harness-run") and config.args_source != config.ArgsSource.ARGS:
            given = self._own_cases(config) or [str(builtin_cases())]
        self.gathered: dict[Path, set[Path]] = {}
        """Folders that stand in for the many files of theirs that were named."""
        config.args = self._gather(list(dict.fromkeys(map(self._rewrite, given))))

    def _gather(self, arguments: list[str]) -> list[str]:
        """Replaces many files of one folder by the folder.

        pytest lists a file's whole folder for each file named, so `dir/*.cl` is quadratic.
        """
        paths = {word: Path(os.path.normpath(self._here / word)) for word in arguments}
        folders: dict[Path, set[Path]] = {}
        for path in paths.values():
            if path.suffix != ".py" and path.is_file():
                folders.setdefault(path.parent, set()).add(path)
        named = set(paths.values())
        for folder, files in folders.items():
            # pytest drops an argument that lies within another, so a folder must stand alone.
            below = any(path.is_relative_to(folder) for path in named - files)
            if len(files) >= _MANY and not below and named.isdisjoint(folder.parents):
                self.gathered[folder] = files
        kept = []
        for word, path in paths.items():
            if path in self.gathered.get(path.parent, ()):
                kept.append(str(path.parent))
            else:
                kept.append(word)
        return list(dict.fromkeys(kept))

    def _own_cases(self, config: pytest.Config) -> list[str]:
        root = self._root
        if config.args_source == config.ArgsSource.TESTPATHS and inventory_in(root):
            folders = [self._here / path for path in config.args]
        else:
            folders = [root / "cases"]
        own = [path for path in folders if path.is_file() or _holds_cases(path, "**/")]
        if not own and (_holds_cases(root, "") or any(root.glob("*/subject.yaml"))):
            own = [root]
        return list(map(str, own))

    def _rewrite(self, argument: str) -> str:
        file, colons, name = argument.partition("::")
        if not (self._here / file).exists():
            named = path_of(file.rstrip("/") if file.startswith(BUILTIN) else file, self._root)
            if named.exists():
                file = str(named)
        test, bracket, _ = name.partition("[")
        if bracket:
            self._wanted.setdefault(((self._here / file).resolve(), test), []).append(name)
        return f"{file}{colons}{test}"

    def narrow(self, items: list[pytest.Item]) -> list[pytest.Item]:
        """Where a test was named with parameters, keeps only those, on every device."""
        if not self._wanted:
            return items
        kept = []
        found: set[tuple[tuple[Path, str], str]] = set()
        for item in items:
            node, plan = item.nodeid.partition("::")[2], planned(item)
            test = (item.path.resolve(), node.partition("[")[0])
            names = {node}
            if plan:
                names.add(plan.case.partition("::")[2])
            hits = names.intersection(self._wanted.get(test, ()))
            found.update((test, name) for name in hits)
            if hits or test not in self._wanted:
                kept.append(item)
        for test, wanted in self._wanted.items():
            for name in wanted:
                if (test, name) not in found:
                    hint = ". Give the --runtime of that run too." if is_model(test[0]) else ""
                    raise pytest.UsageError(f"not found: {test[0]}::{name}{hint}")
        return kept


def _holds_cases(folder: Path, depth: str) -> bool:
    named = (p for p in folder.glob(f"{depth}*") if _may_be_a_case(p, bool(depth)))
    files = filter(Path.is_file, named)
    if depth:
        return any(files)
    return any(file.suffix != ".py" or _TAKES_A_GPU.search(file.read_bytes()) for file in files)


def _may_be_a_case(path: Path, among_cases: bool) -> bool:
    return is_case_file(path) or (among_cases and is_model(path)) or any(map(path.match, _TESTS))
