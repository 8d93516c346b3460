"""From a piglit file's header to its configuration and tests."""

import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from harness.formats.files import Place, read_text
from harness.formats.piglit.arguments import natural, parse_argument, truth
from harness.formats.piglit.model import Argument, Memory, Null, ProgramTest, Test, Tolerance
from harness.textfile import lines_of
from harness.yamlfile import quoted, suggestion

_LAUNCH_KEYS = (
    "name",
    "kernel_name",
    "expect_test_fail",
    "dimensions",
    "global_size",
    "local_size",
    "global_offset",
)
_PATTERNS = {"platform_regex": "CL_PLATFORM_NAME", "device_regex": "CL_DEVICE_NAME"}
_KEYS = {
    "config": (
        *_LAUNCH_KEYS,
        *_PATTERNS,
        "clc_version_min",
        "clc_version_max",
        "require_platform_extensions",
        "require_device_extensions",
        "need_image_support",
        "build_options",
        "expect_build_fail",
    ),
    "test": (*_LAUNCH_KEYS, "arg_in", "arg_out"),
}
_ELSEWHERE = ("program_source_file", "program_binary_file", "program source", "program binary")
_POSIX_CLASSES = {
    "alnum": "A-Za-z0-9",
    "alpha": "A-Za-z",
    "blank": r" \t",
    "digit": "0-9",
    "lower": "a-z",
    "space": r"\s",
    "upper": "A-Z",
    "xdigit": "0-9A-Fa-f",
}
_TESTING = re.compile(r"(?:^|/\*!)[^\S\n]*(?:\[test\]|arg_out:)", re.MULTILINE)

_Setting = tuple[str, Place]


@dataclass
class _Section:
    kind: str
    place: Place
    settings: dict[str, _Setting] = field(default_factory=dict)
    arguments: list[tuple[str, str, Place]] = field(default_factory=list)

    def get(self, key: str, default: str = "") -> _Setting:
        return self.settings.get(key, (default, self.place))


def parse(path: Path) -> ProgramTest:
    """Raises InputError for a malformed file, and Skipped for one that is beyond us."""
    config, *sections = _sections(path, read_text(path))
    kernel, at = config.get("kernel_name", "NULL")
    named = None if kernel.lower() == "null" else kernel
    must_not_build = truth(*config.get("expect_build_fail", "false"))
    if must_not_build and (sections or named):
        place = sections[0].place if sections else at
        raise place.error("with expect_build_fail there can be no test and no kernel_name.")
    oldest = natural(*config.get("clc_version_min", "10"))
    newest = natural(*config.get("clc_version_max", "0")) or None
    if newest and newest < oldest:
        raise config.get("clc_version_max")[1].error("clc_version_max is below clc_version_min.")
    images = ["images"] if truth(*config.get("need_image_support", "false")) else []
    return ProgramTest(
        place=config.place,
        options=config.get("build_options")[0],
        kernel=named,
        must_not_build=must_not_build,
        versions=(oldest, newest),
        features=(*config.get("require_device_extensions")[0].split(), *images),
        platform_extensions=tuple(config.get("require_platform_extensions")[0].split()),
        patterns={
            fact: _pattern(*config.get(key))
            for key, fact in _PATTERNS.items()
            if key in config.settings
        },
        tests=tuple(_test(each, config, number) for number, each in enumerate(sections, 1)),
    )


def _header(path: Path, text: str) -> tuple[int, str]:
    """Its first line's number, and its text. It is the one comment that has sections."""
    found: list[tuple[int, str]] = []
    for comment in re.finditer(r"/\*!(.*?)(\*/|\Z)", text, re.DOTALL):
        if re.search(r"^[^\S\n]*\[[\w \t]+\]", comment[1], re.MULTILINE):
            place = Place(path, text.count("\n", 0, comment.start()) + 1)
            if not (comment[2] and comment[1].endswith("!")):
                raise place.error('the header that starts here does not end in "!*/".')
            if found:
                raise place.error("there can be only one header. Move these lines to the first.")
            found.append((place.line, comment[1][:-1]))
            start, end = comment.span()
    if not found:
        raise Place(path, 1).error('a piglit test needs [config] between "/*!" and "!*/".')
    # Tests in another comment that starts or ends as a header does were not meant to be left out.
    before = _TESTING.search(text, text.find("/*!"), start)
    after = _TESTING.search(text, end, max(text.rfind("!*/"), end))
    lost = before or after
    if lost:
        place = Place(path, text.count("\n", 0, lost.start()) + 1)
        raise place.error("this is outside the header, so it would not be tested. Move it there.")
    return found[0]


def _lines(path: Path, text: str) -> Iterator[tuple[str, Place]]:
    """Without comments, and joined where they end in a backslash."""
    first, header = _header(path, text)
    parts: list[str] = []
    for number, raw in enumerate(chain(lines_of(header), [""]), first):
        line = raw.partition("#")[0].rstrip()
        parts.append(line.removesuffix("\\"))
        if not line.endswith("\\"):
            joined = "".join(parts).strip()
            if joined:
                yield joined, Place(path, number - len(parts) + 1)
            parts = []


def _sections(path: Path, text: str) -> list[_Section]:
    sections: list[_Section] = []
    for count, (line, place) in enumerate(_lines(path, text), 1):
        place.check_count(count)
        if line[0] == "[" and line[-1] == "]":
            kind = line[1:-1].strip()
            wanted = "test" if sections else "config"
            if kind in _ELSEWHERE:
                raise place.skip(f"[{kind}]")
            if kind != wanted:
                raise place.error(f"expected [{wanted}] here, not {quoted(line)}.")
            sections.append(_Section(kind, place))
            continue
        key, colon, value = (part.strip() for part in line.partition(":"))
        if not colon or not sections:
            wanted = '"key: value"' if sections else "[config]"
            raise place.error(f"expected {wanted} here, not {quoted(line)}.")
        section = sections[-1]
        if key in _ELSEWHERE:
            raise place.skip(key)
        known = _KEYS[section.kind]
        if key not in known:
            raise place.error(f"[{section.kind}] has no {quoted(key)}. {suggestion(key, known)}")
        if not value:
            raise place.error(f"{key} has no value.")
        if key in ("arg_in", "arg_out"):
            section.arguments.append((key, value, place))
        else:
            section.settings[key] = value, place
    if not sections:
        raise Place(path, 1).error("the header has no [config].")
    return sections


def _pattern(posix: str, place: Place) -> str:
    pattern = re.sub(r"\[:(\w+):\]", lambda match: _POSIX_CLASSES.get(match[1], "("), posix)
    try:
        with warnings.catch_warnings(action="error"):
            re.compile(pattern)
    except (re.error, Warning, ValueError, OverflowError, RecursionError) as error:
        raise place.error(f"{quoted(posix)} is not a regular expression: {error}.") from None
    return pattern


def _test(own: _Section, config: _Section, number: int) -> Test:
    section = _Section(own.kind, own.place, config.settings | own.settings)
    kernel, _ = section.get("kernel_name", "NULL")
    if kernel.lower() == "null":
        raise own.place.error("this test has no kernel_name, and [config] has none either.")
    word, at = section.get("dimensions", "1")
    dimensions = natural(word, at, 1)
    if dimensions > 3:
        raise at.error("there are at most 3 dimensions.")
    # The format's notes give NULL as the default local size, but its tester uses 1.
    grid = _sizes(*section.get("global_size", "1 1 1"), dimensions, 1)
    local = _sizes(*section.get("local_size", "1 1 1"), dimensions, 1)
    if grid is None:
        raise section.get("global_size")[1].error("global_size cannot be NULL.")
    inputs, outputs = _arguments(own)
    must_differ = truth(*section.get("expect_test_fail", "false"))
    if must_differ and not outputs:
        raise own.place.error("with expect_test_fail a test needs an arg_out that can differ.")
    return Test(
        own.place,
        own.get("name", f"test {number}")[0],
        kernel,
        grid,
        local,
        _sizes(*section.get("global_offset", "NULL"), dimensions, 0),
        must_differ,
        inputs,
        outputs,
    )


def _sizes(text: str, place: Place, dimensions: int, least: int) -> tuple[int, ...] | None:
    if text.lower() == "null":
        return None
    words = text.split(maxsplit=3)
    if not dimensions <= len(words) <= 3:
        raise place.error(f"expected three sizes, not {quoted(text)}.")
    # The size of an axis that is not used may be 0.
    sizes = [natural(word, place, least * (axis < dimensions)) for axis, word in enumerate(words)]
    return tuple(sizes[:dimensions])


def _arguments(section: _Section) -> tuple[dict[int, Argument], dict[int, Memory]]:
    inputs: dict[int, Argument] = {}
    outputs: dict[int, Memory] = {}
    total = 0
    for key, text, place in section.arguments:
        index, argument = parse_argument(text, place)
        given_so_far = inputs if key == "arg_in" else outputs
        if index in given_so_far:
            raise place.error(f"this test already has an {key} {index}.")
        if isinstance(argument, Memory):
            place.check_size(argument.data.nbytes, total)
            total += argument.data.nbytes
        if key == "arg_in":
            if isinstance(argument, Memory) and argument.tolerance != Tolerance():
                raise place.error("only an arg_out has a tolerance.")
            inputs[index] = argument
        elif isinstance(argument, Memory) and argument.data.pattern is not None:
            room = argument.data.count * argument.data.lanes
            if argument.data.pattern.size > room:
                raise place.error(f"only {room} of the values after repeat would be checked.")
            outputs[index] = argument
        else:
            raise place.error("an arg_out is a buffer or an image, with the values to expect.")
    for index, output in outputs.items():
        given = inputs.get(index)
        if isinstance(given, Null):
            raise output.place.error(f"argument {index} is NULL, so there is nothing to check.")
        if given and not (isinstance(given, Memory) and _alike(given, output)):
            raise output.place.error(f"arg_in {index} and arg_out {index} differ in kind or size.")
    return inputs, outputs


def _alike(one: Memory, other: Memory) -> bool:
    return (one.texels, one.data.nbytes) == (other.texels, other.data.nbytes)
