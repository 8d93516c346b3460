"""A .litertlm file: a language model with its tokenizer, for LiteRT-LM."""

import mmap
import struct
from pathlib import Path

from harness.errors import InputError
from harness.models.formats.flatbuffer import Table
from harness.models.graph import Model

_MAGIC = b"LITERTLM"
_HEADER = 32
"""Where the FlatBuffer that lists the sections begins."""
# The places of fields in its schema.
_SECTIONS, _OBJECTS, _END_OFFSET = 1, 0, 2


def read(path: Path) -> Model:
    """The runner has its own text for it, so it takes no inputs. Nearly all are quantised."""
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            whole = data[: len(_MAGIC)] == _MAGIC and _end_of_sections(data) <= len(data)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}.", path) from None
    except (ValueError, IndexError, struct.error):
        whole = False
    if not whole:
        raise InputError("is not a .litertlm model, or is cut short. Download it again.", path)
    return Model(path, inputs=(), coarse=True)


def _end_of_sections(data: mmap.mmap) -> int:
    root = Table(data, _HEADER + struct.unpack_from("<I", data, _HEADER)[0])
    sections = root.table(_SECTIONS)
    if sections is None:
        raise ValueError("no sections")
    return max(each.number(_END_OFFSET, "Q") for each in sections.tables(_OBJECTS))
