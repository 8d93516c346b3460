"""The numbers in a launch's memory: where they lie, and of which type they are. Pure."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from harness.capture.launches.model import Declared, View
from harness.gpu.arrays import Array

_SAMPLE = 1 << 16
_FEW = 64


@dataclass(frozen=True)
class Column:
    """Numbers of one type, at even steps in a memory: an array, or one member of its structures."""

    name: str
    dtype: np.dtype[Any]
    offset: int
    shape: tuple[int, int]
    """The structures, and the numbers that lie together in each."""
    stride: int

    def of(self, memory: Array) -> Array:
        """No copy."""
        strides = self.stride, self.dtype.itemsize
        return np.ndarray(self.shape, self.dtype, memory.data, self.offset, strides)

    def bytes_of(self, memory: Array) -> Array:
        shape = self.shape[0], self.shape[1] * self.dtype.itemsize
        return np.ndarray(shape, np.uint8, memory.data, self.offset, (self.stride, 1))


def segments(views: Sequence[View], size: int) -> Iterator[tuple[int, int, list[View]]]:
    """Cuts a memory wherever a view starts or ends. Gives each part, and the views over it."""
    edges = {0, size}
    for view in views:
        edges |= {min(view.offset, size), min(view.offset + view.size, size)}
    for start, end in pairwise(sorted(edges)):
        yield start, end, [v for v in views if v.offset <= start and end <= v.offset + v.size]


def columns(view: View, dtype: np.dtype[Any], start: int, end: int) -> Iterator[Column]:
    """Those of the view, read as `dtype`, that lie wholly between `start` and `end`."""
    stride = dtype.itemsize
    for name, scalar, inner, count in _members(dtype, view.name, 0):
        first, width = view.offset + inner, count * scalar.itemsize
        if first < start:
            first += -(-(start - first) // stride) * stride
        # The last structure may lack its padding, so each member counts for itself.
        rows = (end - first - width) // stride + 1
        if rows > 0:
            yield Column(name, scalar, first, (rows, count), stride)


def _members(
    dtype: np.dtype[Any], name: str, offset: int
) -> Iterator[tuple[str, np.dtype[Any], int, int]]:
    if dtype.fields:
        for member, (inner, at, *_) in dtype.fields.items():
            yield from _members(inner, f"{name}.{member}", offset + at)
        return
    base = dtype.base
    count = dtype.itemsize // max(base.itemsize, 1)
    if base.fields:
        for index in range(count):
            yield from _members(base, f"{name}[{index}]", offset + index * base.itemsize)
    elif base.kind in "fiu" and count:
        yield name, base, offset, count


def float_type_of(words: Array) -> np.dtype[Any] | None:
    """The floats that these unsigned words look like, if any.

    Kernels keep halves in integers, and OpenCL's cast what they are given. The low half of a float
    is noise, whose exponent as a half is spread evenly, and a small integer is a denormal float.
    """
    words = np.ascontiguousarray(words[words != 0][:_SAMPLE])
    if not words.size or words.dtype.itemsize not in (2, 4) or _are_bytes(words):
        return None
    exponents = (words.view(np.uint16) >> 10 & 31).reshape(words.size, -1)
    if all(_are_halves(exponents[:, lane]) for lane in range(exponents.shape[1])):
        return np.dtype(np.float16)
    if words.dtype.itemsize == 4:
        powers = words >> 23 & 255
        # From 1e-12 to 1e9, or the infinity of a mask.
        usual = ((powers > 87) & (powers < 157)) | (words == 0xFF800000)
        if usual.mean() > 0.9:
            return np.dtype(np.float32)
    return None


def _are_bytes(words: Array) -> bool:
    """Pixels can pass for exponents. But a float's first and last bytes have little in common."""
    lanes = words.view(np.uint8).reshape(words.size, -1)
    first, last = (np.bincount(lanes[:, lane], minlength=256) for lane in (0, -1))
    return bool(words.size >= _FEW and np.minimum(first, last).sum() > 0.7 * words.size)


def may_be_few_halves(words: Array) -> bool:
    """Whether these are too few for `float_type_of` to tell, and no small integers."""
    words = words[words != 0]
    return words.dtype.itemsize == 4 and words.size < _FEW and bool((words >> 26 & 31).any())


def _are_halves(exponents: Array) -> bool:
    normal = exponents[exponents > 0]
    return bool(normal.size >= 8 and (normal > 26).mean() < 0.02 and normal.std() < 5)


def float_columns(declared: Declared, index: int, size: int) -> Iterator[Column]:
    """The floats of one memory, where the kernel takes those bytes for nothing else."""
    views = [view for view in declared.views if view.memory == index]
    for start, end, covering in segments(views, size):
        kinds = {view.dtype.base if view.dtype is not None else None for view in covering}
        if len(kinds) == 1 and covering[0].dtype is not None:
            found = columns(covering[0], covering[0].dtype, start, end)
            yield from (column for column in found if column.dtype.kind == "f")


def nudged(declared: Declared, inputs: Sequence[Array]) -> list[Array]:
    """The inputs, with each float moved by about the rounding of the kernel's arithmetic."""
    random = np.random.default_rng(0)
    arithmetic = np.finfo(np.float16 if declared.float_bits == 16 else np.float32).eps
    changed = [each.copy() for each in inputs]
    for index, memory in enumerate(changed):
        for column in float_columns(declared, index, memory.size):
            values = column.of(memory)
            step = max(arithmetic, np.finfo(column.dtype).eps)
            signs = random.integers(-1, 2, values.shape, np.int8)
            with np.errstate(all="ignore"):
                moved = (values * (1 + signs * np.float32(step))).astype(column.dtype)
                # A whole number may be an index or a count, and no rounding made it.
                np.copyto(values, moved, where=np.isfinite(moved) & (values != np.round(values)))
    return changed
