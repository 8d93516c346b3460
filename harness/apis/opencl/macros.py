"""Enough of the preprocessor to find the types of a recorded kernel's parameters.

A library chooses them with `#if` and `typedef`. A condition that cannot be worked out here, as on a
macro that only the device defines, keeps all its branches, and a name with two meanings stays.
"""

import ast
import operator
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from harness.gpu.source import without_comments

_DIRECTIVE = re.compile(r"\s*#\s*(\w+)\s*(.*)")
_NAME = re.compile(r"\b[A-Za-z_]\w*")
_DEFINED = re.compile(r"\bdefined\s*(?:\(\s*(\w+)\s*\)|(\w+))")
_TYPEDEF = re.compile(r"\btypedef\s+([\w\s]+?)\s+(\w+)\s*;")
_DEVICE_MACRO = re.compile(r"cl_|CL_|__|FP_FAST_")
_MAX_NESTING = 8
_MAX_MEANING = 200
_OPERATORS: Mapping[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}

Meanings = dict[str, str | None]
"""By name. None for one that has several, or may have none."""


@dataclass
class _Conditional:
    """Both are None where that is not known."""

    active: bool | None
    taken: bool | None
    """Whether one of its branches so far applied."""


def resolved(text: str, options: str) -> str:
    """The code that applies, with simple macros and typedefs written out."""
    given = re.findall(r"(?<!\S)-D\s*(\w+)(=\S*)?", options)
    macros: Meanings = {name: value[1:] if value else "1" for name, value in given}
    code = "\n".join(_active_lines(without_comments(text).replace("\\\n", ""), macros))
    types: Meanings = {}
    for meaning, name in _TYPEDEF.findall(code):
        if types.setdefault(name, meaning) != meaning:
            # Defined in two ways, of which only the compiler knows the one that applies.
            types[name] = None
    return _expanded(_TYPEDEF.sub("", code), types)


def _active_lines(code: str, macros: Meanings) -> Iterator[str]:
    open_ones: list[_Conditional] = []
    for line in code.splitlines():
        directive = _DIRECTIVE.fullmatch(line)
        word, rest = directive.groups() if directive else ("", "")
        if word in ("if", "ifdef", "ifndef"):
            open_ones.append(_Conditional(active=False, taken=False))
        if word in ("if", "ifdef", "ifndef", "elif", "else") and open_ones:
            _enter_branch(open_ones[-1], _holds(word, rest, macros))
        elif word == "endif" and open_ones:
            open_ones.pop()
        elif any(each.active is False for each in open_ones):
            continue
        elif word in ("define", "undef"):
            yield _define(word, rest, all(each.active for each in open_ones), macros)
        elif not directive:
            yield _expanded(line, macros)


def _enter_branch(conditional: _Conditional, holds: bool | None) -> None:
    if conditional.taken or holds is False:
        conditional.active = False
    elif conditional.taken is None:
        conditional.active = None
    else:
        conditional.active = conditional.taken = holds


def _define(word: str, rest: str, certain: bool, macros: Meanings) -> str:
    """Returns a definition that could not be written out, which has to stay in the code."""
    name, meaning = re.match(r"(\w*)(.*)", rest).groups()  # type: ignore[union-attr]
    if word == "undef" and certain:
        macros.pop(name, None)
        return ""
    if certain and not meaning.startswith("(") and len(meaning) < _MAX_MEANING:
        macros[name] = meaning.strip()
        return ""
    kept = f"#define {name}{_expanded(meaning, macros)}"
    macros[name] = None
    return kept


def _expanded(text: str, meanings: Meanings) -> str:
    def meaning_of(word: re.Match[str]) -> str:
        meaning = meanings.get(word[0])
        return word[0] if meaning is None else meaning

    # Macros that refer to one another could otherwise grow without end.
    longest = 4 * len(text) + 8 * _MAX_MEANING
    for _ in range(_MAX_NESTING):
        longer = _NAME.sub(meaning_of, text)
        if longer == text or len(longer) > longest:
            break
        text = longer
    return text


def _holds(word: str, condition: str, macros: Meanings) -> bool | None:
    def is_known(name: str) -> bool:
        if name in macros:
            return macros[name] is not None
        return not _DEVICE_MACRO.match(name)

    def defined(match: re.Match[str]) -> str:
        name = match[1] or match[2]
        if not is_known(name):
            return "?"
        return str(int(name in macros))

    forms = {"ifdef": f"defined {condition}", "ifndef": f"!defined {condition}", "else": "1"}
    text = _expanded(_DEFINED.sub(defined, forms.get(word, condition)), macros)
    text = _NAME.sub(lambda name: "0" if is_known(name[0]) else "?", text)
    if "~" in text:
        return None
    # Python's `~` binds as tightly as C's `!`.
    python = re.sub(r"!(?!=)", "~", text).replace("&&", " and ").replace("||", " or ")
    try:
        return bool(_value(ast.parse(python.strip(), mode="eval").body))
    except (SyntaxError, ValueError, KeyError, RecursionError, MemoryError):
        return None


def _value(node: ast.expr) -> int:
    match node:
        case ast.Constant(value=int(number)):
            return number
        case ast.UnaryOp(op=ast.Invert()):
            return not _value(node.operand)
        case ast.BoolOp(op=ast.And()):
            return all(map(_value, node.values))
        case ast.BoolOp():
            return any(map(_value, node.values))
        case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
            return _OPERATORS[type(op)](_value(left), _value(right))
    raise ValueError("not a simple condition")
