"""Compute AmberScript.

Collection only asks whether a file is one, so the parser is imported when a case runs.
"""

import re
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from harness.gpu.device import Gpu

_FILE = re.compile(r'\bFILE[ \t]+(?:(?:TEXT|BINARY|PNG)[ \t]+)?(?:"([^"\n]+)"|(\S+))')


def claims(text: str) -> bool:
    """The suffix is enough."""
    return True


def named_files(path: Path, text: str) -> list[Path]:
    return [path.parent / (within_quotes or bare) for within_quotes, bare in _FILE.findall(text)]


def run(path: Path, gpu: "Gpu") -> None:
    from harness.formats.amber.execute import execute
    from harness.formats.amber.parse import parse

    execute(parse(path), gpu)
