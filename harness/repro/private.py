"""Takes private values out of files that must still compile and run afterwards."""

import json
import re
import struct
from pathlib import PurePath

from harness.gpu.source import SPIRV_MAGIC
from harness.report.redact import Redactor
from harness.repro.reach import KERNELS
from harness.results.private import telling
from harness.textfile import decode

_UP = "\u2135/"
_STRING = r'"(?P<a>(?:\\.|[^"\\\n])*)"'
_C = rf"//(?P<b>[^\n]*)|/\*(?P<c>.*?)\*/|{_STRING}"
_PYTHON = (
    r'"""(?P<b>.*?)"""' + r"|'''(?P<c>.*?)'''|\#(?P<d>[^\n]*)|'(?P<e>(?:\\.|[^'\\\n])*)'|" + _STRING
)
_PROSE = {
    **dict.fromkeys((*KERNELS, ".inc"), _C),
    ".amber": rf"{_C}|\#(?P<d>[^\n]*)",
    ".py": _PYTHON,
}
"""Where code holds free text. Elsewhere `a /b/ c` is a division, and a user's name a variable."""
# OpSourceContinued, OpSource, OpString and OpModuleProcessed, with the words before their text.
_DEBUG_TEXT = {2: 1, 3: 4, 7: 2, 330: 1}


def redacted(name: str, data: bytes, redactor: Redactor) -> bytes:
    """Other binary files stay as they are."""
    if data.startswith(SPIRV_MAGIC):
        return _spirv(data, redactor)
    codec = json.detect_encoding(data)
    try:
        text = data.decode(codec, "surrogateescape")
    except UnicodeDecodeError:
        return data
    # Without a byte order mark, an array of small numbers would pass for UTF-16.
    if "\0" in text or codec.endswith(("-le", "-be")):
        return data

    def hide(match: re.Match[str]) -> str:
        start, end = (at - match.start() for at in match.span(match.lastgroup or 0))
        # A relative path such as ../../include/a.h leads to another file of the folder.
        hidden = redactor.text(match[0][start:end].replace("../", _UP)).replace(_UP, "../")
        return match[0][:start] + hidden + match[0][end:]

    pattern = _PROSE.get(PurePath(name).suffix.lower(), ".+")
    return re.sub(pattern, hide, text, flags=re.DOTALL).encode(codec, "surrogateescape")


def _spirv(spirv: bytes, redactor: Redactor) -> bytes:
    pieces, at = [spirv[:20]], 20
    while at + 4 <= len(spirv):
        op, count = struct.unpack_from("<HH", spirv, at)
        if not count:
            break
        instruction, at = spirv[at : at + 4 * count], at + 4 * count
        start = 4 * _DEBUG_TEXT.get(op, count)
        text = instruction[start:].partition(b"\0")[0]
        # The first opcodes, OpSourceContinued and OpSource, hold the shader's own text.
        suffix = ".comp" if op <= 3 else ""
        hidden = text and redacted(suffix, text, redactor)
        if hidden != text:
            room = 4 * 0xFFFF - start - 1
            body = instruction[4:start] + hidden[:room] + bytes(4 - len(hidden[:room]) % 4)
            instruction = struct.pack("<HH", op, 1 + len(body) // 4) + body
        pieces.append(instruction)
    return b"".join([*pieces, spirv[at:]])


def still_private(data: bytes, redactor: Redactor) -> bool:
    """Whether a known private value is left, as in a variable's name or a binary file."""
    private = redactor.private
    names = telling([*private.hosts, *private.users])
    known = [*private.serials, *private.secrets, *private.words, *names]
    if not json.detect_encoding(data).startswith("utf-8"):
        data += decode(data).encode()
    words = (re.escape(word.encode()) for word in known if len(word) > 3)
    return any(re.search(rb"(?<![a-z0-9])%b(?![a-z0-9])" % w, data, re.IGNORECASE) for w in words)
