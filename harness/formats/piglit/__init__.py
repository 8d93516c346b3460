"""piglit's program tests: OpenCL C with its tests in a comment.

Collection only asks whether a file is one, so the parser is imported when a case runs.
"""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from harness.gpu.includes import INCLUDE

if TYPE_CHECKING:
    from harness.gpu.device import Gpu

# Not `/*!`, which Doxygen uses too, and which a header with a slip in it may lack.
_HEADER = re.compile(
    r"^[^\S\n]*+(?:/\*![^\S\n]*+)?\[[ \t]*+(?:config|test)[ \t]*+\][^\S\n]*+(?:#|!?\*/|$)"
    r"|^[ \t]*+arg_out[ \t]*+:[ \t]*+\d|\barg_out\W++\d++\s++(?:buffer|image)\b",
    re.MULTILINE,
)


def claims(text: str) -> bool:
    return _HEADER.search(text) is not None


def named_files(path: Path, text: str) -> list[Path]:
    return [path.parent / quoted for quoted, _ in INCLUDE.findall(text) if quoted]


def run(path: Path, gpu: "Gpu") -> None:
    from harness.formats.piglit.execute import execute
    from harness.formats.piglit.parse import parse

    execute(parse(path), gpu)
