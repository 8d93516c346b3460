"""Kernel source as a case names it, made into one text that needs no file on the device."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from os.path import isfile
from pathlib import Path

import numpy as np

from harness.gpu.errors import CaseError
from harness.gpu.includes import FILE_MACRO, INCLUDE
from harness.results.cell import Api
from harness.textfile import decode

MAX_SOURCE = 32 << 20
MAX_INCLUDES = 2000
MAX_INCLUDE_DEPTH = 64
SPIRV_MAGIC = b"\x03\x02\x23\x07"

# Possessive, or a long line would cost a frame of backtracking for each character.
_COMMENT_OR_LITERAL = re.compile(
    r"//(?:[^\n\\]++|\\\n?)*+|/\*.*?(?:\*/|\Z)"
    r"""|"(?:[^"\\\n]++|\\.)*+"|'(?:[^'\\\n]++|\\.)*+'""",
    re.DOTALL,
)
_VERSION = re.compile(r"^[ \t]*#[ \t]*version[ \t]+\d", re.MULTILINE)
_ONCE = re.compile(r"^[ \t]*#[ \t]*pragma[ \t]+once\b", re.MULTILINE)
_BRANCH = re.compile(r"\s*#\s*(else|elif|endif)\b.*(?<!\\)$")
_FILE_NAME = re.compile(r"[\w.\\-]+|(?!/[/*])[^\n{};#()/]*/[^\n{};#()]+")
_MACRO = re.compile(r"[A-Za-z_]\w*(\([\w\s,.]*\))?", re.ASCII)


class Language(Enum):
    OPENCL_C = ".cl"
    GLSL = ".comp"
    ASSEMBLY = ".spvasm"
    SPIRV = ".spv"
    ESSL = ".essl"


_TITLES = {Language.OPENCL_C: "OpenCL C", Language.GLSL: "GLSL", Language.ESSL: "ESSL"}


@dataclass(frozen=True)
class Source:
    name: str
    language: Language
    data: bytes
    path: Path | None = None

    @property
    def text(self) -> str:
        return decode(self.data)


@dataclass
class Flattened:
    """Source with its includes written in, and `#line` directives that keep its line numbers."""

    text: str = ""
    files: dict[str, Path] = field(default_factory=dict)
    """The included files, by the name that logs give them."""
    missing: list[tuple[str, str]] = field(default_factory=list)
    """The name and place of each quoted include that was not found, and so was left as it is."""


def load(source: object, api: Api, name: str | None = None) -> Source:
    """Reads what a case gave to `compile`. Raises CaseError where it is not for this API."""
    languages = api.backend.languages
    native = languages[0]
    if isinstance(source, Path):
        path = source
        if not path.suffix:
            path = path.with_name(path.name + native.value)
        data = _read(path)
        language = next((kind for kind in Language if kind.value == path.suffix), native)
        if data.startswith(SPIRV_MAGIC):
            language = Language.SPIRV
        found = Source(name or path.name, language, data, path)
        if language is not Language.SPIRV:
            _check_whole(found)
    elif isinstance(source, str):
        if _FILE_NAME.fullmatch(source):
            raise CaseError(f'a string is source text. For a file, pass Path("{source}")')
        language = native
        if re.search(r"^[ \t]*OpCapability\s", source, re.MULTILINE):
            language = Language.ASSEMBLY
        elif native is Language.OPENCL_C and _VERSION.search(without_comments(source)):
            language = Language.GLSL
        found = Source(name or f"source{language.value}", language, encode(source))
    elif isinstance(source, bytes | bytearray):
        found = Source(name or "source.spv", Language.SPIRV, bytes(source))
    else:
        kind = type(source).__name__
        raise CaseError(f"a kernel is a Path, source text or SPIR-V bytes, not a {kind}")
    if len(found.data) > MAX_SOURCE:
        raise CaseError(f"{found.name} is over the limit of {MAX_SOURCE >> 20} MiB")
    if found.language not in languages:
        other = _TITLES.get(found.language, "SPIR-V")
        raise CaseError(
            f"{found.name} is {other}, which {api} does not take. Use that API's fixture,"
            f" or a Path without a suffix to get the {native.value} file here"
        )
    return found


def _check_whole(source: Source) -> None:
    """Compilers stop at a NUL, and would pass what follows unread. A dumped file may end in one."""
    before, _, after = source.text.partition("\0")
    if after.replace("\0", "").strip():
        line = before.count("\n") + 1
        raise CaseError(
            f"{source.name}:{line}: a NUL character hides the rest from the compiler."
            " Save the file as UTF-8 text without it"
        )


def encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MAX_SOURCE + 1)
    except OSError as error:
        raise CaseError(f"cannot read the kernel {path}: {error.strerror}") from error


def without_comments(text: str) -> str:
    """The same lines, with comments blanked."""

    def blank(match: re.Match[str]) -> str:
        if not match[0].startswith("/"):
            # A string literal, which may hold what looks like a comment.
            return match[0]
        return " " + "\n" * match[0].count("\n")

    return _COMMENT_OR_LITERAL.sub(blank, text)


def macros(defines: Mapping[str, object] | None) -> dict[str, str]:
    """Names and replacement texts. True and None are 1, as with a bare `-D`."""
    texts = {}
    for name, value in (defines or {}).items():
        if not isinstance(name, str) or not _MACRO.fullmatch(name):
            raise CaseError(f"{name!r} cannot be the name of a macro")
        if value is None:
            texts[name] = "1"
        elif isinstance(value, bool | np.bool_):
            texts[name] = str(int(value))
        else:
            texts[name] = str(value)
        if "\n" in texts[name]:
            raise CaseError(f"the value of the macro {name} has more than one line")
    return texts


def include_folders(options: Sequence[str]) -> list[Path]:
    """The folders that `-I` names among a compiler's options."""
    following = [*options[1:], ""]
    pairs = zip(options, following, strict=False)
    return [Path((word[2:] or after).strip('"')) for word, after in pairs if word.startswith("-I")]


def flatten(
    source: Source, folders: Sequence[Path] = (), macros: Mapping[str, str] | None = None
) -> Flattened:
    """Writes in each include that lies beside its includer, beside the source or in a folder."""
    text = source.text
    if "include" not in text:
        return Flattened(text)
    chain: tuple[Path, ...] = ()
    if source.path:
        folders = [source.path.parent, *folders]
        chain = (source.path.resolve(),)
    inliner = _Inliner(list(folders), macros or {})
    inliner.expand(text, source.name, chain)
    inliner.result.text = "\n".join(inliner.lines)
    return inliner.result


class _Inliner:
    def __init__(self, folders: Sequence[Path], macros: Mapping[str, str]) -> None:
        self.result = Flattened()
        self.lines: list[str] = []
        self._folders = folders
        self._given = {name: value.strip('"<>\\') for name, value in macros.items()}
        self._defined: dict[str, set[str]] = {}
        self._size = self._count = 0

    def expand(self, text: str, name: str, chain: tuple[Path, ...]) -> None:
        self._size += len(text)
        self._count += 1
        if self._size > MAX_SOURCE or self._count > MAX_INCLUDES or len(chain) > MAX_INCLUDE_DEPTH:
            raise CaseError(
                f"{name}: the includes come to more than {MAX_SOURCE >> 20} MiB,"
                f" {MAX_INCLUDES} files or {MAX_INCLUDE_DEPTH} levels"
            )
        shifted = False
        pairs = zip(text.split("\n"), without_comments(text).split("\n"), strict=True)
        for number, (line, code) in enumerate(pairs, 1):
            # A comment that runs on from this line would swallow the directives written here.
            runs_on = line.rfind("/*") > line.rfind("*/")
            defined = FILE_MACRO.match(code)
            if defined:
                self._defined.setdefault(defined[1], set()).add(defined[2])
            match = INCLUDE.match(code)
            if match and self._include(match, name, number, chain):
                shifted = True
                if runs_on:
                    self.lines += [_mark(number, name), "/*"]
                else:
                    self.lines.append(_mark(number + 1, name))
                continue
            if _ONCE.match(code) and not runs_on:
                self.lines.append("")
            else:
                self.lines.append(line)
            # The `#line` after an include is skipped with the branch that it stands in.
            if shifted and not runs_on and _BRANCH.match(code):
                self.lines.append(_mark(number + 1, name))

    def _named_by(self, macro: str) -> str | None:
        """None where only the compiler can tell which of several definitions applies."""
        if self._given.get(macro):
            return self._given[macro]
        names = self._defined.get(macro, set())
        if len(names) == 1:
            return next(iter(names))
        return None

    def _include(self, match: re.Match[str], name: str, line: int, chain: tuple[Path, ...]) -> bool:
        rest = match.string[match.end() :].strip()
        if rest:
            # `#include NAME`, where NAME is a macro.
            wanted = self._named_by(rest)
        else:
            wanted = match["quoted"] or match["angled"]
        if not wanted:
            return False
        folders = [*(path.parent for path in chain[-1:]), *self._folders]
        # Path.is_file raises for a name that is too long.
        path = next(((at / wanted).resolve() for at in folders if isfile(at / wanted)), None)  # noqa: PTH113
        if path is None:
            if not match["angled"]:
                self.result.missing.append((wanted, f"{name}:{line}"))
            return False
        if path in chain:
            return True
        files = self.result.files
        if files.setdefault(wanted, path) != path:
            wanted = f"{path.parent.name}/{wanted}"
            files[wanted] = path
        text = decode(_read(path))
        once = _ONCE.search(without_comments(text))
        if once:
            # `#pragma once` means nothing in one flat text, so a guard stands in for it.
            guard = f"HARNESS_ONCE_{list(files.values()).index(path)}"
            self.lines += (f"#ifndef {guard}", f"#define {guard}")
        self.lines.append(_mark(1, wanted))
        self.expand(text, wanted, (*chain, path))
        if once:
            self.lines.append("#endif")
        return True


def _mark(line: int, name: str) -> str:
    plain = re.sub(r'["\\\n]', "_", name)
    return f'#line {line} "{plain}"'
