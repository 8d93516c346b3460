"""The few things that are read from any workload's output. Pure."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from harness.capture.steps import api_of
from harness.results.cell import Api
from harness.subjects.frameworks.preset import find
from harness.subjects.transcript import line_around

_OVERLAP = 1 << 14
_CODES = {
    name: (api, code) for api in Api for code, name in api.backend.error_names.items() if code < 0
}
_ERROR_CODE = re.compile(
    r"(?P<name>(?:CL|VK_ERROR)_[A-Z_]+)"
    # Vulkan-Hpp: "vk::Queue::submit: ErrorDeviceLost"
    r"|vk::[\w:]+ (?P<camel>Error\w+)"
    # TensorFlow Lite: "Failed to clEnqueueNDRangeKernel - Out of resources"
    r"|Failed to [^\n]{0,200}? - (?P<words>[A-Z][a-z ]+[a-z])"
    # "clFinish failed (-5)", "vkQueueSubmit(queue, ...) returned -4"
    r"|(?P<prefix>cl|vk)(?<!\w..)[A-Z]\w+(?=[^\n]{0,300}?"
    r"(?i:fail|return|err|code|result|status)[A-Za-z_ :=(]{0,24}"
    r"(?<![A-Za-z])(?P<number>-\d{1,10})\b)"
)
# What a program hears from an API that has no driver here, as it looks for one that has.
_NO_DRIVER = {(Api.OPENCL, -1), (Api.OPENCL, -1001), (Api.VULKAN, -9)}
_SETUP_TROUBLE = (
    (r"[Ee]rror (?:while )?loading shared librar(?:ies:|y) (.+)", "a library is missing"),
    (r"CANNOT LINK EXECUTABLE.*?: (.+)", "a library is missing or does not fit"),
    (r"(?:^|: )(\S+: version `\w+_[\d.]+' not found.*)", "a library is too old"),
    (r"^(?:ModuleNotFound|Import)Error: (.+)", "Python lacks a module or a library"),
    (r"^(.*(?:Exec format error|not executable: \d+-bit ELF).*)", "a program has the wrong ABI"),
    (r"^\S+: error: ((?:unrecognized )?argument.+)", "the arguments do not fit"),
)
# In order of how surely such a line says why a program ended.
_CAUSES = (
    re.compile(r"^[\w.]*(?:Error|Exception)(?::|$)|what\(\):|uncaught exception|panicked at"),
    re.compile(r"^(?!INFO|WARN|VERBOSE).*\b(?i:error|fail|fatal|abort|assert|cannot)"),
)


@dataclass(frozen=True)
class LoggedError:
    api: Api
    code: int
    line: str


def lines_matching(pattern: re.Pattern[str], output: Sequence[str]) -> Iterator[str]:
    overlap = ""
    for part in output:
        text = overlap + part
        for match in pattern.finditer(text):
            yield text[slice(*line_around(text, match.span()))].strip()
        # A pattern may take several lines.
        overlap = text[-_OVERLAP:].partition("\n")[2]


def logged_error(output: Sequence[str], api: Api | None) -> LoggedError | None:
    """The first of a driver's error codes in the output, whatever words stand beside it."""
    for text in output:
        for match in _ERROR_CODE.finditer(text):
            error = _code_of(match)
            if error and (error not in _NO_DRIVER or error[0] == api):
                return LoggedError(*error, text[slice(*line_around(text, match.span()))].strip())
    return None


def _code_of(match: re.Match[str]) -> tuple[Api, int] | None:
    if match["number"]:
        api = api_of(match["prefix"])
        return (api, int(match["number"])) if api else None
    if match["camel"]:
        return _CODES.get("VK" + re.sub("([A-Z])", r"_\1", match["camel"]).upper())
    if match["words"]:
        return _CODES.get("CL_" + match["words"].replace(" ", "_").upper())
    return _CODES.get(match["name"])


def setup_trouble(output: Sequence[str]) -> str | None:
    """Only the last lines count: a program that went on past such a message had no need of it."""
    last = "\n".join(_last_lines(output, 10))
    for pattern, meaning in _SETUP_TROUBLE:
        said = find(pattern, last)
        if said:
            return f"{meaning}: {said}"
    return None


def cause_of_ending(output: Sequence[str], signalled: bool) -> str | None:
    """The line that best says why a program failed. Its last is often only cleaning up."""
    lines = _last_lines(output, 40)[::-1]
    for pattern in _CAUSES:
        for line in lines:
            if pattern.search(line):
                return line
    # A signal cuts a program off anywhere, so its last line explains nothing.
    if signalled or not lines:
        return None
    return lines[0]


def _last_lines(output: Sequence[str], count: int) -> list[str]:
    lines = output[-1][-20_000:].splitlines()
    return [line.strip()[:500] for line in lines if line.strip()][-count:]
