"""Whether what a command wrote is what its reference file says, value by value or line by line.

A model's outputs are only read here. `model_values` judges them.
"""

import io
import json
import math
import re
import statistics
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from harness.errors import InputError
from harness.models.graph import Tensor, Tensors
from harness.subjects.frameworks.preset import Layout

MAX_BYTES = 256 << 20
_LEAST_HALF = 2.0**-14

_ARRAYS = (b"\x93NUMPY", b"PK\x03\x04", b"PK\x05\x06")
_NOT_FINITE = re.compile(r"(?:nan|inf|[-+,; \[\]])+", re.IGNORECASE)
_NUMBER = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)")


class NotComparable(Exception):
    """Says why the expected output cannot judge anything."""


@dataclass(frozen=True)
class Rule:
    tolerance: float
    """A share of each value's size, or of its tensor's typical size if that is larger."""
    least_scale: float = 0.0
    amid_other_lines: bool = False
    """Whether the output is all that the program printed."""


def difference(actual: bytes, expected: bytes, rule: Rule) -> str | None:
    """The first way in which they differ, or None."""
    if not expected.strip():
        raise NotComparable("it is empty")
    wanted = _tensors(expected)
    try:
        got = _tensors(actual)
    except NotComparable:
        return "the output is a damaged numpy file"
    if wanted is not None and rule.amid_other_lines:
        raise NotComparable("it holds arrays, and the program writes no {output}")
    known = wanted if wanted is not None else got
    if known is None:
        return _opaque_difference(actual, expected, rule)
    layout = [(tensor.dtype.str, tensor.size) for tensor in known]
    if wanted is None:
        wanted = _split(expected, layout)
    if wanted is None:
        raise NotComparable(f"its {len(expected)} bytes do not fit the model's outputs")
    if not any(np.isfinite(tensor).any() for tensor in wanted):
        raise NotComparable("it holds no finite value")
    if got is None:
        got = _split(actual, layout)
    if got is None:
        return f"the output has {len(actual)} bytes, not {sum(t.nbytes for t in wanted)}"
    if len(got) != len(wanted):
        return f"there are {len(got)} outputs, not {len(wanted)}"
    names, wanted_names = _names(actual), _names(expected)
    if names and set(names) == set(wanted_names):
        got = [got[names.index(name)] for name in wanted_names]
    for index, pair in enumerate(zip(got, wanted, strict=True)):
        found = _tensor_difference(*pair, rule)
        if found:
            return f"output {index}: {found}"
    # A wide tolerance must not excuse a GPU that wrote nothing.
    blank = not any(tensor.any() for tensor in got)
    if blank and any((np.abs(tensor.astype(float)) > _LEAST_HALF).any() for tensor in wanted):
        return "the output is all zeros"
    return None


def reference_tensors(file: Path, like: Tensors) -> Tensors:
    """What a `reference` says a model's outputs should be, under the names in `like`."""
    data = file.read_bytes()
    try:
        tensors = _tensors(data)
    except NotComparable as reason:
        raise InputError(f"cannot be a reference: {reason}.", file) from None
    if tensors is None:
        tensors = _split(data, [(each.dtype.str, each.size) for each in like.values()])
    elif zipfile.is_zipfile(file):
        with np.load(file) as named:
            if set(named) == set(like):
                tensors = [named[name] for name in like]
    if tensors is None or len(tensors) != len(like):
        raise InputError(f"cannot be a reference: the model has {len(like)} other outputs.", file)
    return dict(zip(like, tensors, strict=True))


def bare_tensors(data: bytes, layout: Layout) -> Tensors | None:
    """Named by their places. None where the bytes do not fit."""
    tensors = _split(data, layout)
    if not tensors:
        return None
    return {str(place): each for place, each in enumerate(tensors)}


def _tensors(data: bytes) -> list[Tensor] | None:
    if not data.startswith(_ARRAYS):
        return None
    try:
        loaded = np.load(io.BytesIO(data), allow_pickle=False)
        tensors = [loaded] if isinstance(loaded, np.ndarray) else list(loaded.values())
    except (ValueError, EOFError, OSError, MemoryError, zipfile.BadZipFile) as error:
        raise NotComparable(f"numpy cannot read it: {error}") from None
    if not all(isinstance(t, np.ndarray) and t.dtype.kind in "biuf" for t in tensors):
        raise NotComparable("it holds more than numbers")
    return tensors


def _names(data: bytes) -> list[str]:
    """Those of the arrays in a sound .npz file, in order. Other data has none."""
    if not data.startswith(b"PK\x03\x04"):
        return []
    return list(np.load(io.BytesIO(data)))


def _split(data: bytes, layout: Layout) -> list[Tensor] | None:
    tensors, offset = [], 0
    if sum(np.dtype(kind).itemsize * count for kind, count in layout) != len(data):
        return None
    for kind, count in layout:
        tensors.append(np.frombuffer(data, kind, count, offset))
        offset += tensors[-1].nbytes
    return tensors


def _tensor_difference(got: Tensor, wanted: Tensor, rule: Rule) -> str | None:
    if got.size != wanted.size:
        return f"{got.size} values, not {wanted.size}"
    got, wanted = got.ravel(), wanted.ravel()
    differs = got != wanted
    # Narrow integers are quantised values. Wide ones are indices and counts.
    if wanted.dtype.kind == "f" or (wanted.dtype.kind in "iu" and wanted.dtype.itemsize <= 2):
        differs &= ~_close(got.astype(float), wanted.astype(float), rule)
    if not differs.any():
        return None
    first = int(differs.argmax())
    return (
        f"{np.count_nonzero(differs)} of {wanted.size} values differ, first at index {first}: "
        f"{got[first]:g}, not {wanted[first]:g}"
    )


def _close(got: Tensor, wanted: Tensor, rule: Rule) -> Tensor:
    finite = np.isfinite(wanted)
    # The mean would let one huge value, such as a mask's -1e9, excuse all the others.
    sizes = np.abs(wanted[finite & (wanted != 0)])
    typical = float(np.median(sizes)) if sizes.size else 0.0
    allowed = rule.tolerance * np.maximum(np.abs(wanted), max(typical, rule.least_scale))
    with np.errstate(all="ignore"):
        near = finite & (np.abs(got - wanted) <= allowed)
    return np.asarray(near | (np.isnan(got) & np.isnan(wanted)))


def _opaque_difference(actual: bytes, expected: bytes, rule: Rule) -> str | None:
    wanted = _lines(expected)
    if wanted is None:
        if actual == expected:
            return None
        if len(actual) != len(expected):
            return f"the output has {len(actual)} bytes, not {len(expected)}"
        differs = np.frombuffer(actual, "u1") != np.frombuffer(expected, "u1")
        return f"the output differs first at byte {differs.argmax()}"
    if not wanted:
        raise NotComparable("it is empty")
    if all(_NOT_FINITE.fullmatch(line) for line in wanted):
        raise NotComparable("it holds no finite value")
    got = _words(actual.decode(errors="replace"))
    starts = range(len(got)) if rule.amid_other_lines else [0]
    start = max(starts, key=lambda start: _alike(got, start, wanted, rule), default=0)
    alike = _alike(got, start, wanted, rule)
    if alike == len(wanted):
        if len(got) > alike and not rule.amid_other_lines:
            return f"the output has {len(got)} lines, not {alike}"
        return None
    message = f"the output lacks the line {wanted[alike][:200]!r}"
    if start + alike < len(got) and (alike or not rule.amid_other_lines):
        message += f"; in its place is {got[start + alike][:200]!r}"
    return message


def _lines(data: bytes) -> list[str] | None:
    """None for a file that is not text."""
    codec = json.detect_encoding(data)
    # Without a byte order mark, an array of small numbers would pass for UTF-16.
    if codec.endswith(("-le", "-be")):
        return None
    try:
        text = data.decode(codec)
    except UnicodeDecodeError:
        return None
    has_control_characters = re.search(r"[\0-\x08\x0e-\x1a]", text)
    if has_control_characters:
        return None
    return _words(text)


def _words(text: str) -> list[str]:
    return [" ".join(line.split()) for line in text.splitlines() if line.strip()]


def _alike(got: Sequence[str], start: int, wanted: Sequence[str], rule: Rule) -> int:
    """How many of the wanted lines stand in the output from `start` on."""
    for count, line in enumerate(wanted):
        if start + count >= len(got) or not _same_line(got[start + count], line, rule):
            return count
    return len(wanted)


def _same_line(got: str, wanted: str, rule: Rule) -> bool:
    if got == wanted:
        return True
    ours, theirs = _NUMBER.split(got), _NUMBER.split(wanted)
    if ours[::2] != theirs[::2]:
        return False
    # The 3e999 of a checksum is no number, and as infinity it would excuse the whole line.
    if not all(math.isfinite(float(number)) for number in theirs[1::2]):
        return False
    sizes = [abs(float(number)) for number in theirs[1::2] if not _whole(number) and float(number)]
    floor = rule.tolerance * statistics.median_low(sizes or [0.0])

    def same_number(one: str, other: str) -> bool:
        if _whole(one) and _whole(other):
            # Counts and indices have no rounding to excuse.
            return one.lstrip("+") == other.lstrip("+")
        return math.isclose(float(one), float(other), rel_tol=rule.tolerance, abs_tol=floor)

    return all(same_number(*pair) for pair in zip(ours[1::2], theirs[1::2], strict=True))


def _whole(number: str) -> bool:
    return number.lstrip("+-").isdecimal()
