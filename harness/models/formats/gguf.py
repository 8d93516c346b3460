"""GGUF, the format of llama.cpp. Only the header is read, and the graph is not in the file."""

import mmap
import struct
from pathlib import Path

from harness.errors import InputError
from harness.models.graph import Model, Port

PROMPT_TOKENS = 72
"""llama.cpp takes the matrix kernels of a real prompt only for batches of more than 64."""
DECODED_TOKENS = 8

_STRING, _ARRAY = 8, 9
_NUMBERS = dict(enumerate("BbHhIif?")) | {10: "Q", 11: "q", 12: "d"}
"""The codes of `struct`, by GGUF's types."""
_FLOATS = {0, 1}
"""The tensor types F32 and F16."""


def read(path: Path) -> Model:
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            metadata, types = _header(data)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}.", path) from None
    except (ValueError, KeyError, OverflowError, struct.error):
        message = "is not a GGUF model, or is cut short. Download or convert it again."
        raise InputError(message, path) from None
    if metadata.get("split.no"):
        raise InputError("is a later part of a split model. Name its part 00001.", path)
    stated = [value for key, value in metadata.items() if key.endswith(".vocab_size")]
    vocabulary = metadata.get("tokenizer.ggml.tokens") or min(stated, default=0)
    if not 0 < vocabulary < 2**31:
        raise InputError("has no vocabulary, so it is no language model.", path)
    inputs = (
        Port("prompt", "int32", (f"?{PROMPT_TOKENS}",), rows=vocabulary),
        Port("continuation", "int32", (f"?{DECODED_TOKENS}",), rows=vocabulary),
    )
    # The tensors of a split model's other parts are not seen here.
    quantised = not types <= _FLOATS or metadata.get("split.count", 1) > 1
    return Model(path, inputs, coarse=quantised)


def _header(data: mmap.mmap) -> tuple[dict[str, int], set[int]]:
    """The metadata, with only the length of a string or an array, and the tensors' types."""
    if data.read(4) != b"GGUF" or _number(data, "I") < 2:
        raise ValueError
    tensors, entries = _number(data, "Q"), _number(data, "Q")
    metadata = {}
    for _ in range(entries):
        key = data.read(_number(data, "Q")).decode()
        metadata[key] = _value(data, _number(data, "I"))
    last_offset, types = 0, set()
    for _ in range(tensors):
        _value(data, _STRING)
        data.seek(8 * _number(data, "I"), 1)
        types.add(_number(data, "I"))
        last_offset = max(last_offset, _number(data, "Q"))
    # A cut inside the last tensor is left to llama.cpp, which knows the size of every type.
    data.seek(last_offset, 1)
    return metadata, types


def _value(data: mmap.mmap, kind: int) -> int:
    if kind == _STRING:
        length = _number(data, "Q")
        data.seek(length, 1)
        return length
    if kind != _ARRAY:
        return _number(data, _NUMBERS[kind])
    kind, length = _number(data, "I"), _number(data, "Q")
    if kind == _STRING:
        for _ in range(length):
            _value(data, _STRING)
    else:
        data.seek(length * struct.calcsize(_NUMBERS[kind]), 1)
    return length


def _number(data: mmap.mmap, code: str) -> int:
    (value,) = struct.unpack(f"<{code}", data.read(struct.calcsize(code)))
    return value if isinstance(value, int) else 0
