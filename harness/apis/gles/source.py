"""The text that the driver's front end gets, and the same text as its preprocessor leaves it."""

import re
import secrets
import shlex
from collections.abc import Set

from harness.gpu.errors import CaseError, Unsupported
from harness.gpu.kernel import Build
from harness.gpu.source import Flattened, encode, flatten, include_folders, without_comments
from harness.gpu.spirv.tools import run_tool

_VERSION = re.compile(r"#[ \t]*version[ \t]+(\d{3})(?:[ \t]+(\w+))?")
_NAMED_LINE = re.compile(r'^#line (\d+) "(.*)"$', re.MULTILINE)
_INCLUDE_EXTENSION = re.compile(r"^[ \t]*#[ \t]*extension[ \t]+GL_GOOGLE_\w+.*", re.MULTILINE)
_EXTENSION = re.compile(r"^[ \t]*#[ \t]*extension[ \t]+(\w+)[ \t]*:[ \t]*(\w+).*", re.MULTILINE)
_EXTENSION_MACRO = re.compile(r"\bGL_[A-Z]+_[A-Z0-9_]*[a-z]\w*")
_DIRECTIVE = re.compile(r"^[ \t]*#.*", re.MULTILINE)
_NUMBER_MACRO = re.compile(r"^#define (\w+) (\d+)$", re.MULTILINE)
_NEEDS_PREPROCESSOR = re.compile(r"^[ \t]*#[ \t]*(if|define|undef)", re.MULTILINE)


def is_essl(text: str) -> bool:
    """Whether its version is one of OpenGL ES that has compute shaders."""
    version = _VERSION.search(without_comments(text))
    return version is not None and version[2] == "es" and int(version[1]) >= 310


def assemble(build: Build, features: Set[str]) -> tuple[str, Flattened]:
    """The source with its includes and macros written in. Its lines keep their numbers."""
    name = build.source.name
    folders, macros = _options(build.options)
    macros |= build.macros
    flat = flatten(build.source, include_folders(folders), macros)
    # The language numbers its source strings, and has no names for them.
    numbers = {file: number for number, file in enumerate(flat.files, 1)}
    text = _NAMED_LINE.sub(lambda mark: f"#line {mark[1]} {numbers.get(mark[2], 0)}", flat.text)
    text = _INCLUDE_EXTENSION.sub("", text)

    code = without_comments(text)
    version = _VERSION.search(code)
    if not version or not is_essl(version[0]):
        raise CaseError(f'{name}: a compute shader of OpenGL ES starts with "#version 310 es"')
    if int(version[1]) > 310 and "GL_ES_VERSION_3_2" not in features:
        raise Unsupported(f"{name} has {version[0]}, and the device has OpenGL ES 3.1")
    if not macros and _VERSION.match(text):
        return text, flat
    # Strict drivers want the version on the very first line, before even a comment.
    lines = text.split("\n")
    at = code.count("\n", 0, version.start())
    lines[at] = _VERSION.sub("", lines[at])
    defines = [f"#define {macro} {value}" for macro, value in macros.items()]
    return "\n".join([version[0], *defines, "#line 1", *lines]), flat


def _options(options: str) -> tuple[list[str], dict[str, str]]:
    """The driver takes no options, so only those that the host can carry out are allowed."""
    try:
        words = iter(shlex.split(options))
    except ValueError as error:
        raise CaseError(f"cannot split the options {options!r}: {error}") from None
    folders, macros = [], {}
    for word in words:
        if word[:2] not in ("-D", "-I"):
            raise CaseError(f"OpenGL ES has no option {word!r}. Only -D and -I apply")
        argument = word[2:] or next(words, "")
        if word.startswith("-I"):
            folders.append(f"-I{argument}")
        else:
            macro, equals, value = argument.partition("=")
            macros[macro] = value if equals else "1"
    return folders, macros


def salted(text: str) -> str:
    """Source that no driver's cache has seen. At the end, the addition moves no line."""
    return f"{text}\n\nvoid harness_{secrets.token_hex(8)}() {{}}\n"


def preprocessed(text: str, features: Set[str]) -> str:
    """Without directives or comments, as a device with these extensions sees it.

    Each required extension becomes a statement `require NAME;`. Empty where glslang's preprocessor
    rejects the text, which is then for the driver alone to judge.
    """

    def statement(directive: re.Match[str]) -> str:
        # Joined, so that the name is not taken for the extension's macro.
        if directive[2] == "require":
            return f"harness_require_{directive[1]};"
        return ""

    code = _EXTENSION.sub(statement, without_comments(text))
    if _NEEDS_PREPROCESSOR.search(_NUMBER_MACRO.sub("", code)):
        # glslang defines the macros of the extensions that it knows, and not of the device's.
        present = sorted(features & set(_EXTENSION_MACRO.findall(code)))
        code = _EXTENSION_MACRO.sub(r"HARNESS_\g<0>", code)
        arguments = ["--stdin", "-S", "comp", "-E", *(f"-DHARNESS_{name}=1" for name in present)]
        done = run_tool("glslang", arguments, encode(code))
        code = "" if done.returncode else done.stdout.decode(errors="replace")
    else:
        # Most kernels have only a case's constants, and glslang takes a tenth of a second to start.
        numbers = dict(_NUMBER_MACRO.findall(code))
        code = re.sub(r"\w+", lambda word: numbers.get(word[0], word[0]), code)
    return _DIRECTIVE.sub("", code).replace("harness_require_", "require ")
