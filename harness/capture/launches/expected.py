"""A launch's outputs as values with tolerances, for a tool that has no comparison like ours."""

from collections.abc import Iterator, Sequence

import numpy as np

from harness.capture.launches.compare import Outputs, allowances
from harness.capture.launches.elements import Column, columns, float_type_of
from harness.capture.launches.model import Declared, Expected
from harness.gpu.arrays import Array

_RUN = 16


def expected_values(
    declared: Declared, inputs: Sequence[Array], outputs: Outputs
) -> Iterator[Expected]:
    """Short runs of what was written, each with the error that is plainly no rounding."""
    taken: set[tuple[int, int]] = set()
    for view in declared.views:
        place = view.memory, view.offset
        if not view.writable or view.memory not in outputs or place in taken:
            continue
        taken.add(place)
        before, after = inputs[view.memory], outputs[view.memory]
        end = min(view.offset + view.size, after.size)
        dtype = np.dtype(np.uint32) if view.dtype is None else view.dtype
        for column in columns(view, dtype, view.offset, end):
            yield from _runs(declared, view.memory, column, before, after)


def _runs(
    declared: Declared, memory: int, column: Column, before: Array, after: Array
) -> Iterator[Expected]:
    words = np.dtype(f"u{column.dtype.itemsize}")
    written = column.of(after).view(words)
    changed = written != column.of(before).view(words)
    dtype = column.dtype
    if declared.float_bits and dtype.kind != "f":
        dtype = float_type_of(written[changed]) or dtype
    rows, places = np.nonzero(changed)
    starts = column.offset + rows * column.stride + places * words.itemsize
    offsets = (starts[:, None] + np.arange(0, words.itemsize, dtype.itemsize)).reshape(-1)
    values = written[changed].view(dtype)
    finite = np.isfinite(values)
    offsets, values = offsets[finite], values[finite]
    allowed = allowances(declared, values)
    breaks = np.flatnonzero(np.diff(offsets) != dtype.itemsize) + 1
    for first, last in zip([0, *breaks], [*breaks, values.size], strict=True):
        for start in range(first, last, _RUN):
            run = slice(start, min(start + _RUN, last))
            yield Expected(memory, int(offsets[start]), values[run], float(allowed[run].max()))
