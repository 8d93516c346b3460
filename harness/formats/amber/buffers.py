"""BUFFER, IMAGE, STRUCT and SAMPLER."""

import math
from collections.abc import Iterable
from itertools import islice

import numpy as np

from harness.errors import InputError
from harness.formats.amber.layout import Layout, Member, Struct, layout_of, struct_of
from harness.formats.amber.model import Data, Sampling, Script
from harness.formats.amber.words import Reader, Statement
from harness.formats.files import MAX_BUFFER, read_bytes, read_text
from harness.formats.numbers import Number, floats, pieces, typed
from harness.gpu.arrays import Array

MAX_STRUCTS = 256

_INITIALIZERS = ("DATA", "FILL", "SERIES_FROM", "FILE")
_AXES = ("WIDTH", "HEIGHT", "DEPTH")
_DIMENSIONS = ("DIM_1D", "DIM_2D", "DIM_3D")

_ADDRESSES = {
    "repeat": "repeat",
    "mirrored_repeat": "mirror",
    "clamp_to_edge": "edge",
    "clamp_to_border": "border",
}
_BORDERS = ("transparent_black", "opaque_black", "opaque_white")
_COMPARISONS = "never less equal less_or_equal greater not_equal greater_or_equal always"
# The first of each is its default.
_SAMPLER = {
    "MAG_FILTER": ("nearest", "linear"),
    "MIN_FILTER": ("nearest", "linear"),
    **{f"ADDRESS_MODE_{axis}": tuple(_ADDRESSES) for axis in "UVW"},
    "BORDER_COLOR": tuple(f"{kind}_{name}" for name in _BORDERS for kind in ("float", "int")),
    "COMPARE": ("off", "on"),
    "COMPARE_OP": tuple(_COMPARISONS.split()),
}


def parse_buffer(line: Statement, reader: Reader, script: Script) -> None:
    name = line.new_name("buffer", script.buffers)
    sized_later = line.one_of("DATA_TYPE", "FORMAT") == "FORMAT"
    kind = _type(line, script)
    std140 = line.accept("STD140")
    if not std140:
        line.accept("STD430")
    layout = layout_of(kind, line.place, std140)
    while line.peek() in ("MIP_LEVELS", "SAMPLES"):
        _only_one(line.word("a keyword"), line)
    extent: tuple[int, ...] = ()
    count = None
    if line.peek() == "WIDTH":
        extent = line.after("WIDTH", 1), line.after("HEIGHT", 1)
        count = math.prod(extent)
    elif line.accept("SIZE"):
        count = line.integer("SIZE", most=2**64)
    if sized_later and not line.peek():
        content = np.zeros(0, np.uint8)
    else:
        content = _content(line, reader, script, layout, count, optional=bool(extent))
    _add(line, script, Data(name, layout, content, extent))


def parse_image(line: Statement, reader: Reader, script: Script) -> None:
    name = line.new_name("buffer", script.buffers)
    layout, dimensions, sizes = None, 2, {}
    while line.peek() not in ("", *_INITIALIZERS):
        word = line.one_of("DATA_TYPE", "FORMAT", "MIP_LEVELS", "SAMPLES", *_DIMENSIONS, *_AXES)
        if word in _AXES:
            sizes[word] = line.integer(word, 1)
        elif word in _DIMENSIONS:
            dimensions = _DIMENSIONS.index(word) + 1
        elif word in ("MIP_LEVELS", "SAMPLES"):
            _only_one(word, line)
        else:
            layout = layout_of(_type(line, script), line.place)
    if layout is None:
        raise line.place.error("an IMAGE needs a FORMAT or a DATA_TYPE.")
    extent = tuple(sizes.get(axis, 0) for axis in _AXES[:dimensions])
    if math.prod(extent) != math.prod(sizes.values()):
        axes = " and ".join(_AXES[:dimensions])
        raise line.place.error(f"an image of DIM_{dimensions}D has a {axes}, and no other size.")
    content = _content(line, reader, script, layout, math.prod(extent), optional=True)
    _add(line, script, Data(name, layout, content, extent))


def _add(line: Statement, script: Script, data: Data) -> None:
    count = data.content.size // data.layout.size
    if data.extent and count != math.prod(data.extent):
        raise line.place.error(f"it has {math.prod(data.extent)} texels, and data for {count}.")
    script.buffers[data.name] = data


def _only_one(keyword: str, line: Statement) -> None:
    count = line.integer(keyword, 1)
    if count > 1:
        raise line.place.skip(f"{keyword} {count}")


def _type(line: Statement, script: Script) -> str | Struct:
    name = line.word("a type")
    return script.structs.get(name, name)


def _content(
    line: Statement,
    reader: Reader,
    script: Script,
    layout: Layout,
    count: int | None,
    optional: bool,
) -> Array:
    how = ""
    if line.peek() or not optional:
        how = line.one_of(*_INITIALIZERS)
    if how == "DATA":
        values = (each.number("a value or END") for each in reader.words(line))
        return _packed(values, line, script, layout)
    if how == "FILE":
        return _from_file(line, script, layout)
    if count is None:
        raise line.place.error(f"{how} needs a SIZE before it.")
    script.reserve(count * layout.size, line.place)
    if how == "FILL":
        return np.tile(layout.pack([line.number("a value")] * len(layout.slots), line.place), count)
    content = np.zeros(count * layout.size, np.uint8)
    if how == "SERIES_FROM":
        _write_series(line, layout, content)
    return content


def _packed(values: Iterable[Number], line: Statement, script: Script, layout: Layout) -> Array:
    """Reads no further than the first value that is over the limit."""
    fitting = MAX_BUFFER // layout.size * len(layout.slots)
    taken = list(islice(values, fitting + 1))
    script.reserve(layout.bytes_for(len(taken)), line.place)
    return layout.pack(taken, line.place)


def _write_series(line: Statement, layout: Layout, content: Array) -> None:
    if len(layout.slots) > 1:
        raise line.place.error("SERIES_FROM fills only a buffer of single numbers.")
    (column,) = layout.columns(content)
    start = line.number("the first value")
    step = line.number(line.one_of("INC_BY"))
    real = column.dtype.kind == "f"
    first, increment = typed([start, step], np.dtype(float) if real else column.dtype, line.place)
    # Added up one by one, in double precision or wrapping round, as Amber does.
    for (part,) in pieces(column):
        series = np.full(part.size + 1, increment)
        series[0] = first
        with np.errstate(over="ignore", invalid="ignore"):
            np.cumsum(series, dtype=series.dtype, out=series)
        # The one extra value is the first of the next piece.
        values, first = series[:-1], series[-1]
        part[:] = floats(values, column.dtype) if real else values


def _from_file(line: Statement, script: Script, layout: Layout) -> Array:
    """The file decides the size, whatever SIZE says."""
    if line.peek() not in ("TEXT", "BINARY"):
        raise line.place.skip("FILE PNG")
    binary = line.word("a keyword") == "BINARY"
    path = line.place.path.parent / line.word("a file's name")
    try:
        if not binary:
            rows = Reader(path, read_text(path)).rows()
            return _packed((value for row in rows for value in row.numbers()), line, script, layout)
        content = np.frombuffer(read_bytes(path), np.uint8)
    except InputError as error:
        raise line.place.error(str(error)) from None
    if content.size % layout.size:
        raise line.place.error(f"{path.name} does not hold whole elements of {layout.size} bytes.")
    script.reserve(content.size, line.place)
    return content


def parse_struct(line: Statement, reader: Reader, script: Script) -> None:
    name = line.new_name("STRUCT", script.structs)
    if len(script.structs) == MAX_STRUCTS:
        raise line.place.error(f"a script can have at most {MAX_STRUCTS} STRUCTs.")
    stride = line.after("STRIDE", 1) if line.peek() else None
    members: dict[str, Member] = {}
    for each in reader.block(line):
        kind, member = _type(each, script), each.new_name("member", members)
        given = {}
        while each.peek():
            word = each.one_of("OFFSET", "MATRIX_STRIDE", skipping=["ARRAY_STRIDE"])
            given[word] = each.integer(word)
        members[member] = Member(kind, each.place, given.get("OFFSET"), given.get("MATRIX_STRIDE"))
    script.structs[name] = struct_of(list(members.values()), stride, line.place)


def parse_sampler(line: Statement, reader: Reader, script: Script) -> None:
    name = line.new_name("sampler", script.samplers)
    chosen = {keyword: values[0] for keyword, values in _SAMPLER.items()}
    normalized = True
    while line.peek():
        word = line.one_of(
            *_SAMPLER, "MIN_LOD", "MAX_LOD", "NORMALIZED_COORDS", "UNNORMALIZED_COORDS"
        )
        if word in _SAMPLER:
            chosen[word] = line.one_of(*_SAMPLER[word], skipping=["mirrored_clamp_to_edge"])
        elif word.endswith("LOD"):
            # With one level and one filter, the level of detail changes nothing.
            line.number(word)
        else:
            normalized = word == "NORMALIZED_COORDS"
    addresses = tuple(_ADDRESSES[chosen[f"ADDRESS_MODE_{axis}"]] for axis in "UVW")
    if chosen["COMPARE"] == "on":
        raise line.place.skip("COMPARE on")
    if chosen["MAG_FILTER"] != chosen["MIN_FILTER"]:
        raise line.place.skip("a MAG_FILTER that differs from the MIN_FILTER")
    if "border" in addresses and chosen["BORDER_COLOR"] != _SAMPLER["BORDER_COLOR"][0]:
        raise line.place.skip(f"BORDER_COLOR {chosen['BORDER_COLOR']}")
    script.samplers[name] = Sampling(normalized, chosen["MAG_FILTER"], addresses)
