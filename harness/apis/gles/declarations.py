"""What a shader declares at file scope.

A driver reports only what it did not optimise away, in an order of its own. A case's arguments
must mean the same on every driver, so their order comes from here.
"""

import ast
import math
import operator
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum

_TOKEN = re.compile(r"\w+|<<|>>|\S")
_NUMERIC = re.compile(r"(float|int|uint|bool)|([iub]?)vec([234])|mat([234])(?:x([234]))?")
_SCALARS = {"": "float", "i": "int", "u": "uint", "b": "bool"}
_STORAGES = ("uniform", "buffer", "shared", "const", "in")
_QUALIFIERS = {"highp", "mediump", "lowp", "precise", "invariant", *_STORAGES}
_QUALIFIERS |= {"readonly", "writeonly", "coherent", "volatile", "restrict"}
_OPERATORS: Mapping[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.floordiv,
    ast.Mod: operator.mod,
    ast.LShift: lambda number, bits: number << bits % 32,
    ast.RShift: operator.rshift,
}


class Kind(Enum):
    STORAGE_BLOCK = "storage block"
    UNIFORM_BLOCK = "uniform block"
    IMAGE = "image"
    SAMPLER = "sampler"
    VALUE = "uniform"


@dataclass(frozen=True)
class Numeric:
    """A scalar, a vector or a matrix."""

    scalar: str
    rows: int = 1
    columns: int = 1

    @property
    def components(self) -> int:
        return self.rows * self.columns


def numeric(type_name: str) -> Numeric | None:
    match = _NUMERIC.fullmatch(type_name)
    if not match:
        return None
    scalar, prefix, length, columns, rows = match.groups()
    if columns:
        return Numeric("float", int(rows or columns), int(columns))
    return Numeric(scalar or _SCALARS[prefix], int(length or 1))


@dataclass(frozen=True)
class Declared:
    kind: Kind
    name: str
    type: str
    """For a block, that of its last member."""
    lengths: tuple[int | None, ...] = ()
    """Of an array. None where it cannot be worked out here."""
    binding: int | None = None
    layout: frozenset[str] = frozenset()
    least_bytes: int = 0
    """Of a block."""
    readonly: bool = False

    @property
    def count(self) -> int:
        return math.prod(length or 1 for length in self.lengths)


@dataclass
class Declarations:
    """Sizes are lower bounds: what cannot be worked out here counts for little or nothing."""

    resources: list[Declared] = field(default_factory=list)
    local: list[int] = field(default_factory=lambda: [1, 1, 1])
    shared_bytes: int = 0
    extensions: list[str] = field(default_factory=list)
    constants: dict[str, int] = field(default_factory=dict)


def declarations(code: str) -> Declarations:
    """Takes what `source.preprocessed` gives. It passes over whatever it does not understand."""
    found = Declarations()
    for statement in _statements(code):
        if len(statement) == 2 and statement[0] == "require":
            found.extensions.append(statement[1])
        else:
            _add(found, statement)
    return found


def _tokens(code: str) -> Iterator[str]:
    """Whatever stands in brackets comes as one token, with its brackets."""
    depth = start = 0
    for match in _TOKEN.finditer(code):
        token = match[0]
        if token in "([{":
            if not depth:
                start = match.start()
            depth += 1
        elif not depth:
            yield token
        elif token in ")]}":
            depth -= 1
            if not depth:
                yield code[start : match.end()]


def _statements(code: str) -> Iterator[list[str]]:
    statement: list[str] = []
    for token in _tokens(code):
        is_body = token[0] == "{" and bool(statement) and statement[-1][0] == "("
        if token == ";":
            yield statement
        if token == ";" or is_body:
            statement = []
        else:
            statement.append(token)


def _split(tokens: Sequence[str]) -> list[list[str]]:
    parts: list[list[str]] = [[]]
    for token in tokens:
        if token == ",":
            parts.append([])
        else:
            parts[-1].append(token)
    return [part for part in parts if part]


def _unqualified(statement: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """The layout qualifiers with their values, and the statement from its type on."""
    layout, rest = {}, list(statement)
    while rest and (rest[0] in _QUALIFIERS or rest[0] == "layout"):
        if rest.pop(0) == "layout" and rest:
            for name, *value in _split(list(_tokens(rest.pop(0)[1:-1]))):
                layout[name] = "".join(value[1:])
    return layout, rest


def _lengths(tokens: Sequence[str], constants: Mapping[str, int]) -> tuple[int | None, ...]:
    return tuple(evaluate(token[1:-1], constants) for token in tokens if token[0] == "[")


def _variables(words: Sequence[str], constants: Mapping[str, int]) -> Iterator[Declared]:
    """Those of `float[2] a, b[3]`."""
    rest, of_type = list(words[1:]), []
    while rest and rest[0][0] == "[":
        of_type.append(rest.pop(0))
    for name, *after in _split(rest):
        lengths = _lengths([*after, *of_type], constants)
        yield Declared(_kind_of(words[0]), name, words[0], lengths)


def _kind_of(type_name: str) -> Kind:
    if re.match(r"[iu]?image(\dD|Cube|Buffer)", type_name):
        return Kind.IMAGE
    if re.match(r"[iu]?sampler(\dD|Cube|Buffer|External)", type_name):
        return Kind.SAMPLER
    return Kind.VALUE


def components(variable: Declared) -> int:
    known = numeric(variable.type)
    return known.components * variable.count if known else 0


def _add(found: Declarations, statement: Sequence[str]) -> None:
    layout, words = _unqualified(statement)
    storage = next((word for word in statement if word in _STORAGES), None)
    constants = found.constants
    if storage == "in":
        for axis, letter in enumerate("xyz"):
            size = evaluate(layout.get(f"local_size_{letter}", "1"), constants)
            if size:
                found.local[axis] = constants[f"gl_WorkGroupSize_{letter}"] = size
    elif storage == "const":
        for name, *value in _split(words[1:]):
            number = evaluate("".join(value[1:]), constants)
            if number is not None:
                constants[name] = number
    elif storage == "shared" and words:
        found.shared_bytes += 4 * sum(map(components, _variables(words, constants)))
    elif storage and len(words) > 1:
        for each in _resources(storage, layout, words, constants):
            found.resources.append(replace(each, readonly=each.readonly or "readonly" in statement))


def _resources(
    storage: str, layout: Mapping[str, str], words: Sequence[str], constants: Mapping[str, int]
) -> Iterator[Declared]:
    binding = evaluate(layout.get("binding", ""), constants)
    if words[1][0] != "{":
        for each in _variables(words, constants):
            yield Declared(
                each.kind, each.name, each.type, each.lengths, binding, frozenset(layout)
            )
        return
    members: list[Declared] = []
    statements = list(_statements(words[1][1:-1]))
    for member in statements:
        _, member_words = _unqualified(member)
        if member_words:
            members += _variables(member_words, constants)
    yield Declared(
        Kind.STORAGE_BLOCK if storage == "buffer" else Kind.UNIFORM_BLOCK,
        words[0],
        members[-1].type if members else "",
        _lengths(words[2:], constants),
        binding,
        frozenset(layout),
        4 * sum(map(components, members)),
        readonly=all("readonly" in member for member in statements),
    )


def evaluate(expression: str, constants: Mapping[str, int]) -> int | None:
    """The value of integer arithmetic on literals and constants, or None for anything else."""
    python = re.sub(r"\b(0[xX][0-9A-Fa-f]+|\d+)[uU]\b", r"\1", expression)
    python = re.sub(r"\bu?int\s*\(", "(", python)
    python = re.sub(r"(?<=gl_WorkGroupSize)\s*\.\s*", "_", python)
    try:
        return _value(ast.parse(" ".join(python.split()), mode="eval").body, constants)
    except (SyntaxError, ValueError, KeyError, ZeroDivisionError, RecursionError, MemoryError):
        return None


def _value(node: ast.expr, constants: Mapping[str, int]) -> int:
    if isinstance(node, ast.Constant) and isinstance(node.value, int):
        return node.value
    if isinstance(node, ast.Name):
        return constants[node.id]
    if isinstance(node, ast.BinOp):
        left, right = _value(node.left, constants), _value(node.right, constants)
        value = _OPERATORS[type(node.op)](left, right)
        if 0 <= value < 1 << 32:
            return value
    raise ValueError("not a size")
