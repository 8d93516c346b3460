"""Shrinks OpenCL C or GLSL by cuts that cannot make a launch undefined.

What goes is what nothing uses, and updates such as `sum += x;` of floats that steer nothing: no
index, condition, integer or call. A variable never loses its first value, and barriers stay.
"""

import re
from collections.abc import Callable

from harness.capture.reduce import syntax
from harness.gpu.source import without_comments

_NAME = re.compile(r"(?<![\w.])[A-Za-z_]\w*")
_FLOAT = r"(?:(?:float|half|double)\d*|float(?:16|32)_t|(?:f16)?vec[234]|FLT\d*)"
_FLOAT_DECLARED = re.compile(rf"\b{_FLOAT}\s+(\w+)\s*[=;,\[)]")
_OTHER_DECLARED = re.compile(rf"\b(?!{_FLOAT}\b|return\b|else\b)[A-Za-z_]\w*\s+(\w+)\s*[=;,\[)]")
_PURE = (
    rf"{_FLOAT}|f?abs|f?max|f?min|fma|mad|dot|mix|floor|ceil|fract|sign|step|tanh?|sin|cos"
    r"|(?:native_)?(?:exp2?|log2?|r?sqrt)|inversesqrt|pow|get_\w+"
)
_CALL = re.compile(rf"\b(?!(?:{_PURE}|if|for|while)\b)\w+\s*\(")
_ASSIGNMENT = re.compile(
    r"\s*(?P<type>(?:\w+\s+)*)(?P<name>\w+)(?P<part>(?:\.\w+|\[[^=]*\])*)\s*"
    r"(?P<operator>[-+*/]?=)(?P<value>[^=].*)",
    re.DOTALL,
)
_EFFECT = re.compile(r"\+\+|--|(?<![=!<>])=(?!=)|[<>]{2}=|#")
# A loop or a branch with nothing left in it, whose head changes only its own counter.
_EMPTIED = re.compile(
    r"(?:for\s*\(\s*u?int\s+(\w+)\s*=[^;=]*;[^;]*;\s*(?:\+\+\1|\1\s*(?:\+\+|\+=[\w\s]*))\)"
    r"|if\s*\([^=+#-]*\))\s*\{\s*\}"
)
_STORE = re.compile(r"\s*(?:write_image[fh]|imageStore)\s*\(")


def shrink_safely(text: str, still_wrong: Callable[[str, bool], bool]) -> None:
    """Offers smaller texts, each with whether it must compute just what it did before."""
    plain = syntax.without(without_comments(text), [])
    if still_wrong(plain, True):
        text = plain
    while True:
        before = text
        # A declaration or a function that is still used does not compile.
        text = _in_runs(text, syntax.statements(text, 0), lambda new: still_wrong(new, True))
        depth = 1
        while cuts := syntax.statements(text, depth):
            free = _free_floats(text)
            safe = [cut for cut in cuts if _may_go(text, cut[0], free)]
            text = _in_runs(text, safe, lambda new: still_wrong(new, False))
            depth += 1
        if text == before:
            return


def _in_runs(text: str, cuts: list[syntax.Cut], accept: Callable[[str], bool]) -> str:
    """Tries all of them, and then each half of a run that must not go as a whole."""
    gone: list[syntax.Cut] = []
    runs = [cuts] if cuts else []
    while runs:
        run = runs.pop()
        if accept(syntax.without(text, gone + run)):
            gone += run
        elif len(run) > 1:
            runs += [run[: len(run) // 2], run[len(run) // 2 :]]
    return syntax.without(text, gone) if gone else text


def _free_floats(text: str) -> set[str]:
    """The names that are only ever floats, and whose values steer nothing."""
    floats = set(_FLOAT_DECLARED.findall(text)) - set(_OTHER_DECLARED.findall(text))
    for directive in re.findall(r"^[ \t]*#(?:\\\n|.)*", text, re.MULTILINE):
        floats -= set(_NAME.findall(directive))
    flows = []
    for statement in re.split(r"[;{}]", re.sub(r"(?m)^[ \t]*#(?:\\\n|.)*", "", text)):
        floats -= _steering_in(statement)
        assignment = _ASSIGNMENT.fullmatch(statement)
        if assignment:
            flows.append((assignment, set(_NAME.findall(assignment["value"]))))
    arrays = set(re.findall(rf"\b{_FLOAT}(?:\s*\*[\s\w]*?\b|\s+)(\w+)\s*[\[,)]", text))
    while True:
        count = len(floats)
        for assignment, sources in flows:
            if assignment["name"] not in floats and not _is_output(assignment, arrays, text):
                floats -= sources
        if len(floats) == count:
            return floats


def _is_output(assignment: re.Match[str], arrays: set[str], text: str) -> bool:
    """Whether it stores to an array of floats that the kernel never reads back."""
    target = re.search(r"(\w+)\s*\[", assignment["name"] + assignment["part"])
    if target is None or target[1] not in arrays:
        return False
    name = re.escape(target[1])
    stores = re.findall(rf"\b{name}\s*\[[^=;]*\][.\w]*\s*[-+*/]?=(?!=)", text)
    return len(re.findall(rf"\b{name}\b", text)) == len(stores) + 1


def _steering_in(statement: str) -> set[str]:
    """The names in it that may reach more than the value of a float."""
    assignment = _ASSIGNMENT.fullmatch(statement)
    if _STORE.match(statement):
        # All but the last argument, which is the texel.
        return set(_NAME.findall(statement.rpartition(",")[0]))
    if assignment is None:
        declares = re.fullmatch(rf"[\s\w]*\b{_FLOAT}\s+\w+\s*(?:\[\w+\])?\s*", statement)
        return set() if declares else set(_NAME.findall(statement))
    if _CALL.search(statement) or _EFFECT.search(assignment["value"]) or "?" in statement:
        return set(_NAME.findall(assignment["part"] + " " + assignment["value"]))
    # From the first bracket to the last, which may take in more than the indices.
    indices = [re.search(r"(?s)\[.*\]", assignment[key]) for key in ("part", "value")]
    return {name for found in indices if found for name in _NAME.findall(found[0])}


def _may_go(text: str, span: syntax.Span, free: set[str]) -> bool:
    statement = text[span[0] : span[1]]
    if _EMPTIED.fullmatch(statement):
        return not _CALL.search(statement)
    assignment = _ASSIGNMENT.fullmatch(statement.removesuffix(";"))
    if assignment is None or _CALL.search(statement):
        return False
    if _EFFECT.search(assignment["value"]) or _EFFECT.search(assignment["part"]):
        return False
    name = assignment["name"]
    if assignment["type"]:
        used = re.search(rf"\b{name}\b", text[: span[0]] + text[span[1] :])
        return not used and "else" not in assignment["type"]
    from_itself = not assignment["part"] and re.search(rf"\b{name}\b(?![.\[])", assignment["value"])
    return name in free and (assignment["operator"] != "=" or bool(from_itself))
