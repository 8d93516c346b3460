"""From a log's bytes to pieces of bounded size, however it was saved or pasted."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator
from typing import BinaryIO, NamedTuple

from harness.devices.logcat import split_line
from harness.errors import InputError

CHUNK = 1 << 16
WINDOW = 2000
MARGIN = 500
QUOTE = 400
SHAPES = 1024
"""How many shapes of lines are remembered."""

_NOT_TEXT = {
    b"\x1f\x8b": "gzip",
    b"PK\x03\x04": "zip",
    b"\xfd7zXZ": "xz",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"\x7fELF": "ELF",
    b"\x89PNG": "PNG",
    b"\xff\xd8\xff": "JPEG",
    b"%PDF": "PDF",
    b"GGUF": "GGUF",
}
_NOISE = re.compile(r"(?:\x1b|\\x1b|\\033|\\u001b|\^\[|\ufffd|␛)\[[0-9;?]{0,40}[A-Za-z]|[\0\ufeff]")
_FOLDERS = re.compile(r"(?<![\w.=~-])(?:[\w.=~-]{0,100}[/\\]){1,30}")
_DATA_FILE = re.compile(r"(?<![\w.-])[\w.-]{1,100}\.(?:bin|txt|json|dat|cfg|tflite|gguf|onnx)\b")
_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_ASCII_LOWER = {code: code + 32 for code in range(ord("A"), ord("Z") + 1)} | {0xA0: 0x20}


class Piece(NamedTuple):
    """A line, or a window on a long one. What starts in a margin belongs to a neighbour."""

    text: str
    start: int
    end: int


def decode(stream: BinaryIO, name: str) -> Iterator[str]:
    """Chunks of text. Bytes that do not decode are replaced, since logs are cut anywhere."""
    data = stream.read(CHUNK)
    for magic, kind in _NOT_TEXT.items():
        if data.startswith(magic):
            raise InputError(f"this is not text ({kind}). Give the log itself, unpacked.", name)
    decoder = codecs.getincrementaldecoder(json.detect_encoding(data))(errors="replace")
    while data:
        yield decoder.decode(data)
        data = stream.read(CHUNK)
    yield decoder.decode(b"", final=True)


def pieces(chunks: Iterable[str]) -> Iterator[Piece]:
    """Each line that is not empty. Chunks may end anywhere."""
    rest, start = "", 0
    for whole in chunks:
        for offset in range(0, len(whole), CHUNK):
            text = _NOISE.sub("", rest + whole[offset : offset + CHUNK])
            lines = text.replace("\r", "\n").split("\n")
            for number, line in enumerate(lines, 1):
                rest = line
                while len(rest) > start + WINDOW + MARGIN:
                    end = start + WINDOW
                    yield Piece(rest[: end + MARGIN], start, end)
                    rest, start = rest[end - MARGIN :], MARGIN
                if number < len(lines):
                    if rest:
                        yield Piece(rest, start, len(rest))
                    rest, start = "", 0
    if rest:
        yield Piece(rest, start, len(rest))


def lowered(text: str) -> str:
    """With every character where it was, which `str.lower` promises only for ASCII."""
    return text.lower() if text.isascii() else text.translate(_ASCII_LOWER)


def indent_of(text: str) -> int:
    """How far a line's message is indented, after logcat's columns if it has them."""
    message = split_line(text).text
    return len(message) - len(message.lstrip())


def shape_of(text: str) -> str:
    """With 0 for every digit, so that a message reads the same each time it is printed."""
    return text.encode(errors="replace").translate(_ZEROS).decode()


def without_paths(text: str) -> str:
    """Where a program was built, and what its data is called, say nothing of what it was doing."""
    return _DATA_FILE.sub("", _FOLDERS.sub("", text))


def quote(text: str, start: int, end: int) -> str:
    """The line without logcat's columns or, of a long one, the part around a match."""
    first = min(len(text) - len(split_line(text).text), start)
    last = len(text)
    if last - first > QUOTE:
        if start - first > QUOTE // 4:
            first = text.rfind(" ", start - QUOTE // 10, start) + 1 or start
        if last - first > QUOTE:
            last = max(end, text.rfind(" ", first, first + QUOTE))
    words = " ".join(text[first:last].split())
    return f"{words} ..." if last < len(text) else words
