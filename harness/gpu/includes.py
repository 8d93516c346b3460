"""The `#include` directive of OpenCL C and GLSL."""

import re

INCLUDE = re.compile(
    r'^[^\S\n]*#[^\S\n]*include\b[^\S\n]*(?:"(?P<quoted>[^"\n]+)"|<(?P<angled>[^>\n]+)>)?',
    re.MULTILINE,
)
"""Neither group matches where a macro names the file."""

FILE_MACRO = re.compile(
    r'^[^\S\n]*#[^\S\n]*define[^\S\n]+(\w+)[^\S\n]+["<]([^"<>\n]+\.\w+)[">]', re.MULTILINE
)
"""A macro that may be meant for an `#include`, and its file."""


def included_names(text: str) -> list[str]:
    """Also those that it may include through a macro."""
    names = [quoted or angled for quoted, angled in INCLUDE.findall(text) if quoted or angled]
    return names + [name for _, name in FILE_MACRO.findall(text)]
