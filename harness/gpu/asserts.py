"""Cases whose source shows that they cannot fail.

pytest warns of some asserts that are always true, and only when it first compiles their file.
"""

import ast
import re

from harness.gpu.reach import Reach

_CHECK = re.compile("assert|fail|raise|testing|exit|^eval$|^exec$", re.IGNORECASE)
# These compare nothing, except under a name that `_CHECK` matches.
_NO_CHECKS = re.compile(r"pytest$|(builtins|harness|math|pathlib|time|numpy(?!\.testing))\b")


def checks_nothing(reach: Reach) -> bool:
    """False wherever a check could hide, as in a library or a fixture that is not known here."""
    if reach.wrapped or not all(map(_NO_CHECKS.match, reach.libraries)):
        return False
    for _, code in reach.code:
        if code.may_raise or any(map(_CHECK.search, (*code.names, *code.attributes))):
            return False
    return True


def always_true_assert(reach: Reach) -> str | None:
    """Returns the place of the first one in the code that a case uses, and its fix."""
    for path, code in reach.code:
        for statement in code.asserts:
            fix = why_always_true(statement.test)
            if fix:
                return f"{path.name}:{statement.lineno}: this assert is always true. {fix}"
    return None


def why_always_true(test: ast.expr) -> str | None:
    match test:
        case ast.Tuple(elts=[first, *_]) if not isinstance(first, ast.Starred):
            return "Remove the parentheses around the condition and its message"
        case ast.List(elts=[first, *_]) if not isinstance(first, ast.Starred):
            return "Put all(...) around the conditions"
        case (
            ast.GeneratorExp()
            | ast.Call(func=ast.Name(id="map" | "filter" | "zip"))
            | ast.ListComp(elt=ast.Compare(), generators=[ast.comprehension(ifs=[])])
        ):
            return "Put all(...) around the conditions"
        case ast.Attribute(attr="all" | "any"):
            return f"Call the method: .{test.attr}()"
        case ast.Constant(value=value) if value:
            return "Give it a condition, or remove it"
        case ast.JoinedStr() | ast.Lambda():
            return "Give it a condition, or remove it"
        case ast.BoolOp(op=ast.Or(), values=values) if any(map(why_always_true, values)):
            return "One side of its `or` is always true"
    return None
