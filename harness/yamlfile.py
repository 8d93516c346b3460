"""YAML files that people type. Scalars stay text, and every value knows its line."""

import json
import math
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import yaml

from harness.errors import InputError, did_you_mean, escaped, nearest
from harness.textfile import decode, read_limited

T = TypeVar("T")

MAX_BYTES = 1 << 20
MAX_DEPTH = 32
MAX_VALUES = 200_000
"""Counted with every alias written out, which is what stops an alias bomb."""

_TOO_DEEP = f"is nested more than {MAX_DEPTH} levels deep. Flatten it."
_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NOTHING = ("", "~", "null", "Null", "NULL")
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
"""A base loader leaves every scalar as text."""
_UNTAGGED = {f"tag:yaml.org,2002:{kind}" for kind in ("str", "seq", "map")}
_PLAIN = re.compile(r"[A-Za-z]([ :]?[\w./+-])*", re.ASCII)
_ODD_SPACE = re.compile("[^#'\"]*[\xa0\u202f]")


def quoted(text: str) -> str:
    """A user's text for a message: short, on one line, and inert in a terminal."""
    shown = escaped(text[:80])
    if len(text) > 80:
        shown += "..."
    return f'"{shown}"'


def suggestion(word: str, known: Collection[str]) -> str:
    """A sentence that names the nearest of the known words, or else lists them."""
    return did_you_mean(word, known).lstrip() or f"Use: {', '.join(known)}."


@dataclass(frozen=True, slots=True)
class Node:
    """One value. Accessors raise InputError; their `what` names the value in the message."""

    path: Path
    line: int
    """The line of its key, where it has one."""
    value: "str | tuple[Node, ...] | Mapping[str, Node]"
    name: str = "the file"

    @property
    def is_text(self) -> bool:
        return isinstance(self.value, str)

    @property
    def is_list(self) -> bool:
        return isinstance(self.value, tuple)

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.value, Mapping)

    @property
    def is_empty(self) -> bool:
        return self.value in _NOTHING

    def error(self, message: str) -> InputError:
        return InputError(message, self.path, self.line)

    def text(self, what: str | None = None, *, empty: bool = False) -> str:
        """Exactly as typed. Nothing at all is refused unless `empty` allows it."""
        if not isinstance(self.value, str):
            raise self._mistyped(what, "text", "If it is text, put it in quotes.")
        if not self.value and not empty:
            raise self.error(f"{what or self.name} has no value. Give it one, or remove it.")
        return self.value

    def flag(self, what: str | None = None) -> bool:
        if not isinstance(self.value, str) or self.value.lower() not in _FLAGS:
            raise self._mistyped(what, "true or false")
        return _FLAGS[self.value.lower()]

    def number(self, what: str | None = None) -> float:
        """A finite number."""
        try:
            number = float(self.value) if isinstance(self.value, str) else math.nan
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            raise self._mistyped(what, "a number")
        return number

    def choice(self, known: Collection[str], what: str | None = None) -> str:
        word = self.text(what)
        if word not in known:
            raise self.error(
                f"{what or self.name} cannot be {quoted(word)}. {suggestion(word, known)}"
            )
        return word

    def items(self, what: str | None = None) -> tuple["Node", ...]:
        """The items of a list. A key with nothing under it is an empty one."""
        if self.is_empty:
            return ()
        if not isinstance(self.value, tuple):
            raise self._mistyped(what, "a list", 'Start each item with "- ", or write [a, b].')
        return tuple(replace(item, name=f"an item of {what or self.name}") for item in self.value)

    def texts(self, what: str | None = None) -> tuple[str, ...]:
        """A list of text, where one item may stand without brackets."""
        if self.is_text and not self.is_empty:
            return (self.text(what),)
        return tuple(item.text() for item in self.items(what))

    def mapping(
        self,
        known: Collection[str] | None = None,
        what: str | None = None,
        *,
        required: Collection[str] = (),
        hints: Mapping[str, str] | None = None,
    ) -> dict[str, "Node"]:
        """Keys and values in the file's order. A key with nothing under it is an empty mapping.

        Keys outside `known` are refused. `hints` has the fix for wrong keys that are likely.
        """
        if not isinstance(self.value, Mapping) and not self.is_empty:
            fix = 'Write "key: value", with a space after the colon and no "-" before the key.'
            raise self._mistyped(what, "keys with values", fix)
        pairs = dict(self.value) if isinstance(self.value, Mapping) else {}
        for key, node in pairs.items():
            if known is not None and key not in known:
                fix = _fix_for_key(key, known, hints or {})
                raise node.error(f"{what or self.name} has an unknown key {quoted(key)}. {fix}")
        for key in required:
            if key not in pairs:
                raise self.error(f'{what or self.name} lacks the key "{key}". Add it.')
        return pairs

    def _mistyped(self, what: str | None, wanted: str, fix: str = "") -> InputError:
        if isinstance(self.value, str):
            found = quoted(self.value) if self.value else "nothing"
        elif self.is_list:
            found = "a list"
        else:
            found = "keys with values"
        return self.error(f"{what or self.name} must be {wanted}, not {found}. {fix}".rstrip())


def if_given(keys: Mapping[str, Node], key: str, parse: Callable[[Node], T], default: T) -> T:
    """The parsed value of a key that may be left out."""
    if key not in keys:
        return default
    return parse(keys[key])


def _fix_for_key(key: str, known: Collection[str], hints: Mapping[str, str]) -> str:
    if ":" in key:
        return "Put a space after the colon."
    near = nearest(key, [*known, *hints])
    if near and near[0] in hints:
        return hints[near[0]]
    return suggestion(key, known)


def scalar(text: str) -> str:
    """For writing: on one line, and quoted unless every YAML reader takes it as this very text."""
    if _PLAIN.fullmatch(text) and text.lower() not in (*_FLAGS, "null"):
        return text
    text = text.replace("\0", "*")
    readable = text.isprintable()
    return yaml.dump(text, default_style='"', allow_unicode=readable, width=MAX_BYTES).strip()


def read_yaml(path: Path) -> Node:
    """The file's one document. An empty file reads as an empty list or mapping."""
    return parse_yaml(read_text(path), path)


def read_text(path: Path) -> str:
    """The text of a YAML file, for those that edit it."""
    data = read_limited(path, MAX_BYTES)
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = decode(data[: error.start]).count("\n") + 1
        raise InputError("is not UTF-8 text. Save it as UTF-8.", path, line) from None


def parse_yaml(text: str, path: Path) -> Node:
    """As `read_yaml`, for text that is, or is about to be, the content of `path`."""
    try:
        _check_depth(text, path)
        documents = list(yaml.compose_all(text, _LOADER))
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text, path) from None
    except yaml.reader.ReaderError as error:
        control = chr(error.character)
        message = f"holds the control character {quoted(control)}. Save it as plain UTF-8 text."
        raise InputError(message, path, text.partition(control)[0].count("\n") + 1) from None
    roots = map(_Expander(path).node, documents)
    filled = [root for root in roots if not root.is_empty]
    if len(filled) > 1:
        raise filled[1].error('a second document starts here. Remove the "---" above.')
    return filled[0] if filled else Node(path, 1, "")


def _check_depth(text: str, path: Path) -> None:
    """libyaml's composer recurses in C, where a deep file would crash the process."""
    depth = 0
    for event in yaml.parse(text, _LOADER):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH and event.start_mark:
            raise InputError(_TOO_DEEP, path, event.start_mark.line + 1)


def _syntax_error(error: yaml.MarkedYAMLError, text: str, path: Path) -> InputError:
    lines = text.splitlines() or [""]
    # An open quote or bracket, or a key without its colon, is noticed only further down.
    unclosed = re.search("quoted|flow|simple key", error.context or "")
    mark = error.problem_mark
    if unclosed and error.context_mark:
        mark = error.context_mark
    index = min(mark.line if mark else 0, len(lines) - 1)
    if "nesting depth" in (error.problem or ""):
        return InputError(_TOO_DEEP, path, index + 1)
    pasted = [number for number, line in enumerate(lines[: index + 1]) if _ODD_SPACE.match(line)]
    if "alias" in (error.problem or ""):
        fix = 'Define the &anchor above it, or put text that starts with "*" in quotes.'
    elif "anchor" in (error.context or ""):
        fix = "Give each &anchor a name of its own."
    elif re.match(r" *\t", lines[index]):
        fix = "Indent with spaces, not tabs."
    elif lines[index].startswith("```"):
        fix = "Remove the ``` lines, which belong to Markdown."
    elif pasted:
        index, fix = pasted[0], "This line holds a no-break space. Type an ordinary one."
    elif "escape" in (error.problem or "") or "hexdecimal" in (error.problem or ""):
        fix = "Put text that holds a backslash in single quotes."
    elif unclosed and unclosed[0] != "simple key":
        fix = "Close the quote or bracket, and put text that holds one of ,:{}[] in quotes."
    else:
        fix = 'Check the indentation and the ": " after each key; put unusual text in quotes.'
    return InputError(f"is not valid YAML: {error.problem}. {fix}", path, index + 1)


@dataclass
class _Expander:
    """Makes our nodes from PyYAML's, with each alias written out."""

    path: Path
    values: int = 0

    def node(self, composed: yaml.Node, depth: int = 0) -> Node:
        node = Node(self.path, composed.start_mark.line + 1, "")
        # Long text counts as several values.
        self.values += 1 + len(composed.value) // 64
        if depth > MAX_DEPTH:
            raise node.error(_TOO_DEEP)
        if self.values > MAX_VALUES:
            fault = f"holds more than {MAX_VALUES:,} values once its aliases are written out."
            raise node.error(f"{fault} Use fewer.")
        if composed.tag not in _UNTAGGED:
            fix = 'Put text that starts with "!" in quotes.'
            raise node.error(f"the tag {quoted(composed.tag)} has no use here. {fix}")
        child = partial(self.node, depth=depth + 1)
        if isinstance(composed, yaml.SequenceNode):
            return replace(node, value=tuple(map(child, composed.value)))
        if isinstance(composed, yaml.MappingNode):
            return replace(node, value=_pairs((child(k), child(v)) for k, v in composed.value))
        if "\0" in composed.value:
            raise node.error("text cannot hold a NUL character. Remove it.")
        return replace(node, value=composed.value)


def _pairs(pairs: Iterator[tuple[Node, Node]]) -> dict[str, Node]:
    own: dict[str, Node] = {}
    merged: dict[str, Node] = {}
    for key, value in pairs:
        if not isinstance(key.value, str):
            raise key.error('a key must be text. Put text that starts with "{" in quotes.')
        if key.value == "<<":
            sources = value.items() if value.is_list else [value]
            for source in sources:
                for name, node in source.mapping(what='what "<<" merges').items():
                    merged.setdefault(name, node)
        elif key.value in own:
            raise key.error(
                f"duplicate {quoted(key.value)}: it is on line {own[key.value].line} already. "
                "Rename or remove one."
            )
        else:
            own[key.value] = replace(value, line=key.line, name=quoted(key.value))
    return merged | own
