"""Finds every example in the manual and in `--help`, so that none has to be listed."""

import contextlib
import io
import re
import shlex
from dataclasses import dataclass
from itertools import groupby

from markdown_it import MarkdownIt

from harness.cli import COMMANDS, parse
from tests.parts import ROOT

PAGES = [
    ROOT / "README.md",
    *sorted((ROOT / "docs").rglob("*.md")),
    *sorted((ROOT / "examples").glob("*/README.md")),
]
TUTORIALS = [str(page.relative_to(ROOT)) for page in PAGES if page.parent.name == "tutorials"]
_OURS = re.compile(r"(?:^|[\s(])(?:harness|pytest)(?:\s|$)")
_PLACEHOLDER = re.compile(r"(?<![\w$-])[A-Z][A-Z_]+(?![\w=])|\s[A-Z](?!\S)|\.\.\.")


@dataclass(frozen=True)
class Example:
    page: str
    text: str
    language: str = ""
    caption: str = ""
    """The paragraph before a block."""


def help_of(command):
    with contextlib.redirect_stdout(io.StringIO()) as text, contextlib.suppress(SystemExit):
        parse([*command.split(), "--help"])
    return text.getvalue()


def _read(page):
    name, caption = str(page.relative_to(ROOT)), ""
    for token in MarkdownIt().enable("table").parse(page.read_text()):
        if token.type in ("fence", "code_block"):
            yield Example(name, token.content, token.info, caption)
        for span in token.children or ():
            if span.type == "code_inline":
                yield Example(name, span.content, "span")
        caption = token.content or caption


def _in_help(command):
    lines = help_of(command).partition("Example:\n")[2].partition("\n\n")[0]
    return Example(f"{command} --help".strip(), lines, "sh")


_EVERY = [example for page in PAGES for example in _read(page)]
SPANS = [example for example in _EVERY if example.language == "span"]
BLOCKS = [example for example in _EVERY if example.language != "span"]


def file_named_by(block):
    """A block is a file to write when the text before it ends with "`NAME`:"."""
    found = re.search(r"`([\w./]+\.\w+)`:$", block.caption)
    return found and found[1]


def kind_of(block):
    """What a block is, by its language and its content. None if nothing here can check it."""
    text, language = block.text, block.language
    if text.startswith("#!amber"):
        return "amber"
    if text.startswith("/*!"):
        return "piglit"
    if re.fullmatch(r"`kernels/[\w.]+`:", block.caption):
        return "kernel"
    if block.page in TUTORIALS and file_named_by(block):
        return "tutorial file"
    if language == "python":
        return "session" if ">>> " in text else "case" if "def test_" in text else "python"
    if language == "yaml":
        keys = set(re.findall(r"^(\w+):", text, re.MULTILINE))
        kinds = {"devices": "devices", "expectations": "expectations"}
        kinds |= dict.fromkeys(("versions", "workloads"), "subject")
        return next((kind for key, kind in kinds.items() if key in keys), None)
    if language == "json":
        return "cells" if '"outcome"' in text else None
    if language in ("sh", "console"):
        return language
    return "output" if language in ("", "text") else None


def blocks(kind):
    return [block for block in BLOCKS if kind_of(block) == kind]


def shell_lines():
    for block in (*blocks("sh"), *map(_in_help, ("", *COMMANDS))):
        for line in block.text.replace("\\\n", " ").splitlines():
            yield Example(block.page, re.sub(r"\s+#.*", "", line).strip())


def commands_in(line):
    """The words of each `harness` and `pytest` command in a line of shell."""
    for inner in re.findall(r"\$\((.*?)\)", line):
        yield from commands_in(inner)
    words = shlex.shlex(line, posix=True, punctuation_chars=True)
    words.whitespace_split = True
    for _, group in groupby(words, lambda word: not word.strip("|&;<>")):
        command = list(group)
        starts = [at for at, word in enumerate(command) if word in ("harness", "pytest")]
        yield from (command[at:] for at in starts[:1])


def _commands():
    """Whole commands, each once, and those that prose only names or gives the shape of."""
    whole, named = {}, {}
    for line in sorted(shell_lines(), key=lambda line: line.page in TUTORIALS):
        if _OURS.search(line.text):
            whole.setdefault(line.text, line)
    for span in SPANS:
        if _OURS.search(span.text):
            bare = re.fullmatch(r"pytest|harness( \w+)?", span.text)
            (named if bare or _PLACEHOLDER.search(span.text) else whole).setdefault(span.text, span)
    return list(whole.values()), list(named.values())


WHOLE, NAMED = _commands()
