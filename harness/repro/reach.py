"""The files that a case leads to, found by reading it. Nothing of it is run."""

import ast
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from harness.apis import Api
from harness.gpu.includes import included_names
from harness.project import INVENTORY, SUBJECT

KERNELS = tuple(dict.fromkeys(suffix for api in Api for suffix in api.backend.kernel_suffixes))
_INCLUDE_FOLDER = re.compile(r"(?:^|\s)-I\s*(\S+)")
_INSTALLED = {"harness", "numpy", "pytest", *sys.stdlib_module_names}
_NEVER = (INVENTORY, SUBJECT, "expectations.yaml")


def plain(path: Path) -> Path:
    """Absolute and without `..`, with links left as they are."""
    return Path(os.path.normpath(path.absolute()))


def _is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 - a kernel's text is too long for Path.is_file


def _is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112


class Reach:
    """`words` are names that the case is known to use, such as its parameters."""

    def __init__(self, root: Path, words: Iterable[str] = ()) -> None:
        self.files: dict[Path, None] = {}
        self.import_roots: dict[Path, None] = {}
        self.packages: set[str] = set()
        """What is imported, and is neither the project's nor installed with the harness."""
        self._root, self._words = root, set(words)
        self._include_folders: set[str] = set()

    def add_test(self, module: Path) -> None:
        """With its conftest.py files, the project's modules that those import, and their data."""
        inside = [folder for folder in module.parents if folder.is_relative_to(self._root)]
        above = inside or [module.parent]
        bases = [*above, self._root, self._root / "src"]
        for path in (module, *(f / name for f in above for name in ("conftest.py", "__init__.py"))):
            self._add_module(path, bases)
        homes = {path.parent for path in self.files}
        self.add_named([*homes, *(home / "kernels" for home in homes), *above])

    def add_named(self, folders: Sequence[Path]) -> None:
        """What the words name in these folders, or in the folders that they name there."""
        words = [w for w in self._words if 0 < len(w) < 200 and w.isprintable() and w[0] != "/"]
        found = set(filter(_is_folder, folders))
        for _ in range(2):
            steps = (plain(at / word) for at in found for word in words if word.strip("./"))
            found |= set(filter(_is_folder, steps))
        for folder in sorted(found):
            for word in words:
                for suffix in ("", *KERNELS):
                    path = plain(folder / f"{word}{suffix}")
                    if not path.name.startswith(".") and path.name not in _NEVER:
                        self.add_kernel(path, sorted(found))

    def add_kernel(self, path: Path, folders: Sequence[Path] = ()) -> None:
        """Any file; of source, the includes too."""
        path = plain(path)
        if path in self.files or not _is_file(path):
            return
        self.files[path] = None
        if path.suffix.lower() not in (*KERNELS, ".amber", ".inc"):
            return
        text = path.read_text(errors="replace")
        self._include_folders.update(_INCLUDE_FOLDER.findall(text))
        named = [at / each for at in (path.parent, self._root) for each in self._include_folders]
        for name in included_names(text):
            places = (at / name for at in (path.parent, *folders, *named))
            header = next(filter(_is_file, places), None)
            if header:
                self.add_kernel(header, [path.parent, *folders])

    def _add_module(self, path: Path, bases: Sequence[Path]) -> None:
        if path in self.files or not _is_file(path):
            return
        self.files[path] = None
        with suppress(SyntaxError, ValueError):
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.Constant) and isinstance(node.value, str):
                    self._words.update([node.value, *included_names(node.value)])
                    self._include_folders.update(_INCLUDE_FOLDER.findall(node.value))
                for level, name in _imports(node):
                    self._add_import(name, [path.parents[level - 1]] if level else bases, bases)

    def _add_import(self, name: str, places: Sequence[Path], bases: Sequence[Path]) -> None:
        parts = name.split(".")
        if places is bases and parts[0] in _INSTALLED:
            return
        for base in places:
            if _is_file(base / f"{parts[0]}.py") or _is_folder(base / parts[0]):
                if places is bases:
                    self.import_roots[base] = None
                for count in range(1, len(parts) + 1):
                    stem = base.joinpath(*parts[:count])
                    self._add_module(Path(f"{stem}.py"), bases)
                    self._add_module(stem / "__init__.py", bases)
                return
        if places is bases:
            self.packages.add(parts[0])


def _imports(node: ast.AST) -> Iterator[tuple[int, str]]:
    """The number of leading dots, and the name of what may be a module."""
    if isinstance(node, ast.Import):
        yield from ((0, alias.name) for alias in node.names)
    elif isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "pytest_plugins":
        names = (each.value for each in ast.walk(node.value) if isinstance(each, ast.Constant))
        yield from ((0, str(name)) for name in names)
    elif isinstance(node, ast.ImportFrom):
        for alias in node.names:
            yield node.level, ".".join(filter(None, (node.module, alias.name)))
