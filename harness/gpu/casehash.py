"""A case's hash, which tells an edited case from a regression.

It is read from the source and not from what ran: a case that crashes before its second kernel
must hash as it does when it passes.
"""

import ast
import dataclasses
import enum
import functools
import hashlib
import inspect
import os
import re
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from harness.results.cell import Api

_INCLUDE = re.compile(rb'^\s*#\s*include\s*["<]([^">\n]+)[">]', re.MULTILINE)
_PLAIN = (int, float, complex, bytes, type(None), range, slice, enum.Enum, np.generic, np.dtype)


@dataclasses.dataclass
class _Reach:
    """Everything of its own module that a function leads to."""

    home: Path
    texts: list[str] = dataclasses.field(default_factory=list)
    words: set[str] = dataclasses.field(default_factory=set)
    paths: set[Path] = dataclasses.field(default_factory=set)
    seen: set[int] = dataclasses.field(default_factory=set)

    def add_function(self, function: Any) -> None:
        if id(function) in self.seen:
            return
        self.seen.add(id(function))
        text, names, words = _read(function)
        self.texts.append(text)
        self.words.update(words)
        for name in names:
            if name in function.__globals__ and not name.startswith("__"):
                self.texts.append(f"{name}={self.describe(function.__globals__[name])}")

    def describe(self, value: Any, within: tuple[int, ...] = ()) -> str:
        """Text that is the same on every machine and in every process."""
        if isinstance(value, _PLAIN):
            return str(value)
        if isinstance(value, str):
            self.words.add(value)
            return ascii(value)
        if isinstance(value, Path):
            self.paths.add(value)
            return "" if _is_folder(value) else value.name
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return f"{value.dtype}{value.shape}{hashlib.sha256(value.tobytes()).hexdigest()}"
        if id(value) in within:
            return "itself"
        within = (*within, id(value))
        if isinstance(value, Mapping):
            value = list(value.items())
        elif dataclasses.is_dataclass(value) and not isinstance(value, type):
            value = [getattr(value, part.name, None) for part in dataclasses.fields(value)]
        if isinstance(value, set | frozenset):
            return str(sorted(self.describe(item, within) for item in value))
        if isinstance(value, list | tuple):
            return str([self.describe(item, within) for item in value])
        function = inspect.unwrap(value) if callable(value) else value
        if inspect.isfunction(function) and self.is_own(function):
            self.add_function(function)
        if inspect.ismodule(value):
            return ""
        return str(getattr(value, "__name__", type(value).__name__))

    def is_own(self, function: Any) -> bool:
        # Not what is installed, though a virtual environment may lie in the same folder.
        folder = Path(function.__code__.co_filename).parent
        if not folder.is_relative_to(self.home):
            return False
        return not {"site-packages", "harness"} & set(folder.relative_to(self.home).parts)


@functools.cache
def _read(function: Callable[..., Any]) -> tuple[str, list[str], list[str]]:
    """Its code without comments, docstring or decorators; the names and the strings in it."""
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    except (OSError, SyntaxError, TypeError, IndexError):
        code = function.__code__
        words = [constant for constant in code.co_consts if isinstance(constant, str)]
        return ascii((code.co_code, code.co_names, words)), sorted(code.co_names), words
    if isinstance(tree, ast.FunctionDef):
        tree.decorator_list = []
        tree.body = tree.body[ast.get_docstring(tree) is not None :]
    nodes = list(ast.walk(tree))
    names = sorted({node.id for node in nodes if isinstance(node, ast.Name)})
    constants = [node.value for node in nodes if isinstance(node, ast.Constant)]
    # Python releases differ in the quotes that they choose when they write code back.
    text = re.sub(r"""\\?["']""", "'", ast.unparse(tree))
    return text, names, [constant for constant in constants if isinstance(constant, str)]


def _is_readable(path: Path) -> bool:
    """Any string may be tried as a name, and Path's own test raises for a long or forbidden one."""
    return os.access(path, os.R_OK) and path.is_file()


def _is_folder(path: Path) -> bool:
    return os.access(path, os.F_OK) and path.is_dir()


def _kernels(reach: _Reach, api: Api) -> Iterator[Path]:
    folders = {reach.home, reach.home / "kernels", *filter(_is_folder, reach.paths)}
    names = [word for word in reach.words if 0 < len(word) < 200 and word.isprintable()]
    for path in {*reach.paths, *(folder / name for folder in folders for name in names)}:
        for suffix in api.backend.kernel_suffixes:
            kernel = path if path.suffix == suffix else Path(f"{path}{suffix}")
            if _is_readable(kernel):
                yield kernel


def case_hash(
    function: Callable[..., Any],
    fixtures: Sequence[Callable[..., Any]],
    parameters: Mapping[str, Any],
    api: Api,
    not_its_own: Sequence[Path] = (),
) -> str:
    """Covers the function, its parameters, the code and fixtures of its folder that it uses, and
    the kernels that those name, with includes. Files under `not_its_own` belong to a subject."""
    test = inspect.unwrap(function)
    reach = _Reach(Path(test.__code__.co_filename).parent)
    reach.add_function(test)
    for fixture in fixtures:
        if inspect.isfunction(fixture) and reach.is_own(fixture):
            reach.add_function(fixture)
    reach.texts.append(reach.describe([(name, parameters[name]) for name in sorted(parameters)]))
    foreign = [folder.resolve() for folder in not_its_own]
    contents: dict[Path, bytes] = {}
    waiting = list(_kernels(reach, api))
    while waiting:
        path = Path(os.path.realpath(waiting.pop()))
        if path in contents or not _is_readable(path) or any(map(path.is_relative_to, foreign)):
            continue
        contents[path] = path.read_bytes().replace(b"\r\n", b"\n")
        names = _INCLUDE.findall(contents[path])
        waiting += (path.parent / name.decode(errors="replace") for name in names)
    parts = [*(text.encode(errors="replace") for text in reach.texts), *sorted(contents.values())]
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:16]
