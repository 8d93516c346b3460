"""The `#include` directive of OpenCL C and GLSL."""

import re

INCLUDE = re.compile(
    r'^[^\S\n]*#[^\S\n]*include\b[^\S\n]*(?:"(?P<quoted>[^"\n]+)"|<(?P<angled>[^>\n]+)>)?',
    re.MULTILINE,
)
"""Neither group matches where a macro names the file."""


def included_names(text: str) -> list[str]:
    return [quoted or angled for quoted, angled in INCLUDE.findall(text) if quoted or angled]
