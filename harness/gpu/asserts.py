"""Asserts that cannot fail. pytest warns of some, and only when it first compiles their file."""

import ast

from harness.gpu.reach import Reach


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
