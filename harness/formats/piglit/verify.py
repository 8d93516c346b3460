"""Whether an output is what a piglit test expects."""

from functools import partial

import numpy as np

from harness.formats.numbers import first_wrong, pieces
from harness.formats.piglit.model import Memory, Tolerance
from harness.gpu.arrays import POISON, Array, bytes_of
from harness.gpu.evidence import unwritten_in


def accepted(got: Array, expected: Array, tolerance: Tolerance) -> Array:
    """Value by value. Infinity and NaN match only themselves, unless any value will do."""
    if expected.dtype.kind != "f":
        unsigned = f"u{expected.dtype.itemsize}"
        distance = (np.maximum(got, expected) - np.minimum(got, expected)).view(unsigned)
        return np.asarray(distance.astype(np.uint64) <= np.uint64(tolerance.amount))
    info = np.finfo(expected.dtype)
    # The format's way to say that a result is undefined.
    if tolerance.ulp and tolerance.amount >= 2 << info.nmant:
        return np.ones(expected.shape, bool)
    with np.errstate(all="ignore"):
        allowed = np.full(expected.shape, float(tolerance.amount))
        if tolerance.ulp:
            allowed *= np.spacing(np.minimum(np.abs(expected), np.nextafter(info.max, -info.max)))
        distance = np.abs(got.astype(np.float64) - expected.astype(np.float64))
        near = np.isfinite(expected) & np.isfinite(got) & (distance <= allowed)
        return np.asarray(near | (got == expected) | (np.isnan(got) & np.isnan(expected)))


def unwritten(output: Memory) -> Array:
    """What an output holds before the kernel runs: poison, or another value where that is right."""
    content = output.data.array()
    for (expected,) in pieces(content):
        filled = np.full(expected.nbytes, POISON, np.uint8)
        poison = filled.view(expected.dtype).reshape(expected.shape)
        opposite = (~expected.view(f"u{expected.dtype.itemsize}")).view(expected.dtype)
        expected[:] = np.where(accepted(poison, expected, output.tolerance), opposite, poison)
    return content


def untouched(output: Memory, content: Array) -> bool:
    """Whether it is still as `unwritten` made it, which a wide tolerance would accept."""
    return np.array_equal(bytes_of(content), bytes_of(unwritten(output)))


def mismatch(output: Memory, content: Array) -> str | None:
    """What is wrong with the bytes that were read back, if anything."""
    data, tolerance = output.data, output.tolerance
    got = content.reshape(-1).view(data.dtype).reshape(-1, data.slots)[:, : data.lanes]
    expected = data.array()[:, : data.lanes]
    wrong = first_wrong(partial(accepted, tolerance=tolerance), got, expected)
    if not wrong:
        return None
    at, how_many = wrong
    within = ""
    if tolerance.amount:
        within = f" within {tolerance.amount}"
        if tolerance.ulp:
            within += " ulp"
    message = f"value {at} is {got.flat[at]!s}, expected {expected.flat[at]!s}{within} ({how_many})"
    if set(got.flat[at].tobytes()) == {POISON} and (fill := unwritten_in(got.copy())):
        return fill.explain(message)
    return message
