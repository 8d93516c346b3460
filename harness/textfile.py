"""From a file that someone saved to its text."""

import re
from collections.abc import Iterator

# It tells UTF-8, UTF-16 and UTF-32 apart by the first four bytes, whether they are JSON or not.
from json import detect_encoding
from pathlib import Path

from harness.errors import InputError


def decode(data: bytes) -> str:
    """Never fails, and ends every line in "\\n". Stray bytes in UTF-8 are kept as surrogates."""
    codec = detect_encoding(data)
    text = data.decode(codec, "surrogateescape" if codec.startswith("utf-8") else "replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_limited(path: Path, limit: int) -> bytes:
    """Raises InputError for a file that cannot be read, or that has more than `limit` bytes."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}.", path) from None
    except ValueError:
        raise InputError(f"no file can be named {str(path)[-80:]!r}.") from None
    if len(data) > limit:
        raise InputError(f"is over the limit of {limit >> 20} MiB. Make it smaller.", path)
    return data


def lines_of(text: str) -> Iterator[str]:
    """As `text.split("\\n")`, without the memory that millions of short lines would take."""
    return (match[0] for match in re.finditer("^.*", text, re.MULTILINE))
