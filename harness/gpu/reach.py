"""The Python of a project that a case leads to, read from its source."""

import ast
import dataclasses
import enum
import functools
import hashlib
import importlib.util
import inspect
import os
import re
import textwrap
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from harness.gpu.source import without_comments

_PLAIN = (int, float, complex, bytes, type(None), range, slice, enum.Enum, np.generic, np.dtype)
_KERNEL_TEXT = re.compile(r"kernel\s+void\b|#\s*version\s+\d")
_PACKAGE = Path(__file__).parents[1]
# Python and pytest call these without the case naming them.
_CALLED_UNNAMED = ("__init__", "__post_init__", "__call__", "__enter__", "__exit__", "setup_method")


@dataclasses.dataclass(frozen=True)
class Code:
    """A function or a module, as far as it can change what a case does."""

    text: str
    """Without comments, docstrings or decorators."""
    names: Sequence[str] = ()
    attributes: Sequence[str] = ()
    strings: Sequence[str] = ()
    imports: Sequence[str] = ()
    asserts: Sequence[ast.Assert] = ()
    """With the line numbers of their file."""
    may_raise: bool = True
    """False where the source was read, and has no `assert`, `raise` or relative import."""


class Reach:
    """Follows names from a test to the functions, classes, modules and constants that it uses."""

    def __init__(
        self,
        function: Callable[..., Any],
        fixtures: Sequence[Callable[..., Any]] = (),
        parameters: Mapping[str, Any] | None = None,
        project: Path | None = None,
        cls: type | None = None,
    ) -> None:
        test = inspect.unwrap(function)
        self.home = Path(test.__code__.co_filename).parent
        self.root = self.home
        if project and self.home.is_relative_to(project):
            self.root = project
        self.code: list[tuple[Path, Code]] = []
        self.values: list[str] = []
        self.strings: set[str] = set()
        self.paths: set[Path] = set()
        self.libraries: set[str] = set()
        """The modules outside the project that the things it names come from."""
        self.wrapped = test is not function or bool(test.__closure__)
        """Whether it has a decorator or a closure, which are not followed."""
        self._attributes = set(_CALLED_UNNAMED)
        self._namespaces: list[Any] = []
        self._seen: set[object] = set()

        self._add_function(test)
        for used in (*fixtures, cls):
            self._describe(used)
        self.values.append(self._describe(sorted((parameters or {}).items())))
        self._follow_attributes()

    def _add_function(self, function: Any) -> None:
        if function in self._seen:
            return
        self._seen.add(function)
        code = _read_function(function)
        self._add_code(Path(function.__code__.co_filename), code)
        for name in code.names:
            if name in function.__globals__ and not name.startswith("__"):
                self.values.append(f"{name}={self._describe(function.__globals__[name])}")

    def _add_code(self, path: Path, code: Code) -> None:
        self.code.append((path, code))
        self.strings.update(code.strings)
        self._attributes.update(code.attributes)
        # A module that a function imports for itself may not be loaded yet, so it counts whole.
        for name in code.imports:
            module = _module_file(name)
            if module and module not in self._seen and self._is_own(module):
                self._seen.add(module)
                self._add_code(module, _read_module(module))
            elif not module or not self._is_own(module):
                self.libraries.add(name)

    def _follow_attributes(self) -> None:
        """Of a module, a class or an object, only the attributes that some code names count."""
        done: set[tuple[int, str]] = set()
        while True:
            waiting = [
                (space, name)
                for space in self._namespaces
                for name in sorted(self._attributes.intersection(vars(space)))
                if (id(space), name) not in done
            ]
            if not waiting:
                return
            for space, name in waiting:
                done.add((id(space), name))
                self.values.append(f".{name}={self._describe(vars(space)[name])}")

    def _describe(self, value: Any, within: tuple[int, ...] = ()) -> str:
        """Text that is the same on every machine and in every process."""
        if isinstance(value, _PLAIN):
            return str(value)
        if isinstance(value, str):
            self.strings.add(value)
            return ascii(_meaning(value))
        if isinstance(value, Path):
            self.paths.add(value)
            return "" if os.path.isdir(value) else value.name  # noqa: PTH112
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return f"{value.dtype}{value.shape}{hashlib.sha256(value.tobytes()).hexdigest()}"
        if id(value) in within:
            return "itself"
        within = (*within, id(value))
        if isinstance(value, Mapping):
            value = list(value.items())
        elif isinstance(value, functools.partial):
            value = [value.func, value.args, value.keywords]
        elif dataclasses.is_dataclass(value) and not isinstance(value, type):
            self._follow(type(value))
            value = [getattr(value, part.name, None) for part in dataclasses.fields(value)]
        if isinstance(value, set | frozenset):
            return str(sorted(self._describe(item, within) for item in value))
        if isinstance(value, list | tuple):
            return str([self._describe(item, within) for item in value])
        self._follow(value)
        if inspect.ismodule(value):
            return ""
        return str(getattr(value, "__name__", type(value).__name__))

    def _follow(self, value: Any) -> None:
        if isinstance(value, property):
            value = value.fget
        elif isinstance(value, staticmethod | classmethod) or inspect.ismethod(value):
            value = value.__func__
        if callable(value) and not inspect.isclass(value):
            value = inspect.unwrap(value)
        home = inspect.getmodule(value) or inspect.getmodule(type(value))
        if home and not self._is_own_namespace(home):
            self.libraries.add(home.__name__)
        if inspect.isfunction(value):
            if self._is_own(Path(value.__code__.co_filename)):
                self._add_function(value)
            return
        if inspect.ismodule(value):
            spaces: list[Any] = [value]
        elif inspect.isclass(value):
            spaces = list(value.__mro__)
        else:
            spaces = [value, *type(value).__mro__]
        for space in spaces:
            if id(space) not in self._seen and self._is_own_namespace(space):
                self._seen.add(id(space))
                self._namespaces.append(space)

    def _is_own_namespace(self, space: Any) -> bool:
        if inspect.ismodule(space):
            # A package without an __init__.py has only its folder.
            places = [vars(space).get("__file__"), *vars(space).get("__path__", ())]
            return any(place and self._is_own(Path(place)) for place in places)
        module = inspect.getmodule(space if inspect.isclass(space) else type(space))
        return bool(module and self._is_own_namespace(module) and hasattr(space, "__dict__"))

    def _is_own(self, file: Path) -> bool:
        # Not what is installed, though a virtual environment may lie in the project.
        if not file.is_relative_to(self.root):
            return False
        if file.is_relative_to(_PACKAGE) and not self.home.is_relative_to(_PACKAGE):
            return False
        return "site-packages" not in file.relative_to(self.root).parts


def kernel_meaning(text: str) -> str:
    """A kernel's source without its comments, blank lines and indentation."""
    lines = (" ".join(line.split()) for line in without_comments(text).splitlines())
    return "\n".join(line for line in lines if line)


def _meaning(string: str) -> str:
    if _KERNEL_TEXT.search(string):
        return kernel_meaning(string)
    return string


def _module_file(name: str) -> Path | None:
    """Where a module lies, found without importing it or its package."""
    package, *inner = name.split(".")
    try:
        spec = importlib.util.find_spec(package)
    except (ImportError, ValueError):
        return None
    if spec is None:
        return None
    if not inner:
        if spec.origin and spec.origin.endswith(".py"):
            return Path(spec.origin)
        return None
    for folder in spec.submodule_search_locations or ():
        place = Path(folder, *inner)
        for file in (place.with_suffix(".py"), place / "__init__.py"):
            if file.is_file():
                return file
    return None


@functools.cache
def _read_function(function: Callable[..., Any]) -> Code:
    try:
        lines, first = inspect.getsourcelines(function)
        tree = ast.parse(_dedented("".join(lines)))
    except (OSError, SyntaxError, TypeError):
        code = function.__code__
        strings = [constant for constant in code.co_consts if isinstance(constant, str)]
        names = sorted(code.co_names)
        return Code(ascii((code.co_code, code.co_names, strings)), names, names, strings)
    return _read(ast.increment_lineno(tree, first - 1))


def _dedented(source: str) -> str:
    """A method's source as Python takes it, even with a kernel in it that starts at the margin."""
    first, _, rest = textwrap.dedent(source).partition("\n")
    if not first[:1].isspace():
        return f"{first}\n{rest}"
    indent = first.removesuffix(first.lstrip())
    return "\n".join(line.removeprefix(indent) for line in source.split("\n"))


@functools.cache
def _read_module(path: Path) -> Code:
    try:
        return _read(ast.parse(path.read_bytes()))
    except (OSError, SyntaxError, ValueError):
        return Code("unreadable")


def _changed(nodes: Sequence[ast.AST]) -> set[str]:
    """The names whose values this code changes, such as a cache's. They depend on what has run."""
    changed = set()
    for node in nodes:
        match node:
            case ast.Global(names=names):
                changed.update(names)
            case ast.Subscript(value=ast.Name(id=name), ctx=ast.Store()):
                changed.add(name)
            case ast.Attribute(value=ast.Name(id=name), attr="append" | "setdefault"):
                changed.add(name)
    return changed


def _may_raise(node: ast.AST) -> bool:
    unfollowed = isinstance(node, ast.ImportFrom) and node.level > 0
    return unfollowed or isinstance(node, ast.Assert | ast.Raise)


def _read(tree: ast.Module) -> Code:
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef):
            node.decorator_list = []
        if isinstance(node, ast.FunctionDef | ast.ClassDef | ast.Module):
            node.body = node.body[ast.get_docstring(node) is not None :]
    nodes = list(ast.walk(tree))
    names = {node.id for node in nodes if isinstance(node, ast.Name)}
    strings, imports = [], []
    for node in nodes:
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            strings.append(node.value)
            node.value = _meaning(node.value)
        elif isinstance(node, ast.Import):
            imports += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            imports += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    return Code(
        # Python releases differ in the quotes that they choose when they write code back.
        text=re.sub(r"""\\?["']""", "'", ast.unparse(tree)),
        names=sorted(names - _changed(nodes)),
        attributes=[node.attr for node in nodes if isinstance(node, ast.Attribute)],
        strings=strings,
        imports=imports,
        asserts=[node for node in nodes if isinstance(node, ast.Assert)],
        may_raise=any(map(_may_raise, nodes)),
    )
