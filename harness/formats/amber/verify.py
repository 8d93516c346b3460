"""Whether a buffer's bytes are what an EXPECT says. Each function gives what is wrong, or None."""

import math
import operator
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from harness.formats.amber.model import ExpectBuffers, ExpectPixels, ExpectValues, Tolerance
from harness.formats.files import Place
from harness.formats.numbers import Number, first_wrong, floats, pieces, typed
from harness.gpu.arrays import Array

_EXACT = Tolerance(1e-6, percent=True)
_TEXEL = Tolerance(0.002)
_ORDERS = {"LT": operator.lt, "LE": operator.le, "GT": operator.gt, "GE": operator.ge}


def _close(got: Number, expected: Number, tolerance: Tolerance) -> bool:
    """Infinity and NaN match only themselves."""
    if not (math.isfinite(got) and math.isfinite(expected)):
        return got == expected or (math.isnan(got) and math.isnan(expected))
    scale = abs(expected) / 100 if tolerance.percent else 1
    return abs(got - expected) <= tolerance.amount * scale


def _holds(got: Number, expected: Number, comparator: str, tolerance: Tolerance | None) -> bool:
    if comparator in _ORDERS:
        return bool(_ORDERS[comparator](got, expected))
    exact = _EXACT if isinstance(got, float) else Tolerance(0)
    return _close(got, expected, tolerance or exact) == (comparator == "EQ")


def _for_component(tolerances: Sequence[Tolerance], component: int) -> Tolerance | None:
    """The first tolerance also applies to the components that have none of their own."""
    if not tolerances:
        return None
    if component < len(tolerances):
        return tolerances[component]
    return tolerances[0]


def _expected(values: Sequence[Number], dtype: np.dtype[Any], place: Place) -> Iterator[Any]:
    """-1 may stand for all bits set, but a number that needs more bits is not cut to fit."""
    half = 1 << (8 * dtype.itemsize - 1)
    for value, cast in zip(values, typed(values, dtype, place), strict=True):
        if dtype.kind == "f" or -half <= value < 2 * half:
            yield cast
        else:
            yield np.array(int(value), object)


def check_values(expect: ExpectValues, content: Array) -> str | None:
    layout, place, offset = expect.layout, expect.place, expect.offset
    end = offset + layout.bytes_for(len(expect.values))
    if offset % layout.size:
        raise place.error(f"the offset counts bytes, and an element has {layout.size} of them.")
    if end > content.size:
        raise place.error(f"the values run to byte {end}, and the buffer has {content.size}.")
    width = len(layout.slots)
    first, wrong = None, 0
    for slot, column in enumerate(layout.columns(content[offset:end])):
        # Amber holds a half against the number as it is written, not against the nearest half.
        dtype = np.dtype(np.float32) if column.dtype == np.float16 else column.dtype
        wanted = _expected(expect.values[slot::width], dtype, place)
        tolerance = _for_component(expect.tolerances, slot)
        for at, (got, expected) in enumerate(zip(column, wanted, strict=False)):
            if not _holds(got.item(), expected.item(), expect.comparator, tolerance):
                wrong += 1
                byte = offset + at * layout.size + layout.slots[slot][0]
                if first is None or byte < first[0]:
                    first = byte, got, expected, tolerance
    if first is None:
        return None
    byte, got, expected, tolerance = first
    within = ""
    if tolerance:
        within = f" within {tolerance.amount}"
        if tolerance.percent:
            within += "%"
    return (
        f"at byte {byte} is {got!s}, expected {expect.comparator} {expected!s}{within}"
        f" ({wrong} of {len(expect.values)} values are wrong)"
    )


def check_pixels(expect: ExpectPixels, content: Array) -> str | None:
    data, (x, y), (width, height) = expect.data, expect.corner, expect.size
    expect.check_rectangle()
    assert data.layout.format
    bits, mode = data.layout.format.split("_")
    row = (*data.extent, 1)[0]
    for channel, column in zip(
        re.findall("[RGBA]", bits), data.layout.columns(content), strict=True
    ):
        component = "RGBA".index(channel)
        if component >= len(expect.colour):
            continue
        stored = column.reshape(-1, row)[y : y + height, x : x + width]
        scale = partial(_scaled, mode=mode, channel=channel)
        tolerance = _for_component(expect.tolerances, component) or _TEXEL
        wrong = first_wrong(partial(_near, expect.colour[component], tolerance, scale), stored)
        if wrong:
            down, across = divmod(wrong[0], width)
            got = scale(stored[down, across:][:1])[0]
            return (
                f"at {x + across}, {y + down} has {channel} {255 * got:g},"
                f" expected {expect.colour[component]} ({wrong[1]})"
            )
    return None


def _near(
    level: int, tolerance: Tolerance, scale: Callable[[Array], Array], stored: Array
) -> Array:
    with np.errstate(all="ignore"):
        got, expected = scale(stored), float(np.float32(level) / np.float32(255))
        allowed = tolerance.amount * (np.abs(got) / 100 if tolerance.percent else 1.0)
        return np.asarray(np.isfinite(got) & (np.abs(got - expected) <= allowed))


def _scaled(stored: Array, mode: str, channel: str) -> Array:
    values = stored.astype(np.float64)
    if mode in ("UNORM", "SNORM", "SRGB"):
        values /= np.iinfo(stored.dtype).max
    if mode == "SRGB" and channel != "A":
        return np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)
    return values


def check_buffers(expect: ExpectBuffers, content: Array, other: Array) -> str | None:
    layout, name = expect.data.layout, expect.other.name
    if content.size != other.size:
        raise expect.place.error("a later COPY gives one of these another size.")
    if expect.comparator == "EQ_BUFFER":
        wrong = first_wrong(np.equal, content, other)
        if wrong is None:
            return None
        at = wrong[0]
        how_many = wrong[1].replace("values", "bytes")
        return f"at byte {at} is {content[at]:#04x}, and {name} has {other[at]:#04x} ({how_many})"
    pairs = list(zip(layout.columns(content), layout.columns(other), strict=True))
    if expect.comparator == "RMSE_BUFFER":
        squares = sum(_squares(*piece) for pair in pairs for piece in pieces(*pair))
        count = len(pairs) * pairs[0][0].size
        measure, distance = "root mean square error", math.sqrt(squares / count)
    else:
        measure, distance = "earth mover's distance", max(_moved(a, b) for a, b in pairs)
    if distance <= floats(np.array(float(expect.tolerance)), np.dtype(np.float32)):
        return None
    return f"has a {measure} of {distance:g} from {name}, and {expect.tolerance:g} is allowed"


def _squares(one: Array, other: Array) -> float:
    with np.errstate(all="ignore"):
        if one.dtype.kind == "f":
            return float(np.square(one.astype(float) - other.astype(float)).sum())
        # Subtracted first: a double cannot tell large 64-bit neighbours apart.
        apart = (np.maximum(one, other) - np.minimum(one, other)).view(f"u{one.dtype.itemsize}")
        return float(np.square(apart.astype(float)).sum())


def _moved(one: Array, other: Array) -> float:
    count = partial(np.bincount, minlength=256)
    surplus = sum(count(ours) - count(theirs) for ours, theirs in pieces(one, other))
    return float(np.abs(np.cumsum(surplus)).mean() / one.size)
