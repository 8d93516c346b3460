"""RUN, COPY, EXPECT and REPEAT."""

import numpy as np

from harness.formats.amber.model import (
    Command,
    Copy,
    Data,
    ExpectBuffers,
    ExpectPixels,
    ExpectValues,
    Repeat,
    Run,
    Script,
    Tolerance,
)
from harness.formats.amber.words import Reader, Statement

COMMANDS = ("RUN", "COPY", "EXPECT")
CLEARS = ("CLEAR", "CLEAR_COLOR", "CLEAR_DEPTH", "CLEAR_STENCIL")
MAX_REPEATED = 100_000
"""Commands that all of a script's REPEATs may come to."""


def parse_command(keyword: str, line: Statement, script: Script) -> Command:
    if keyword == "RUN":
        line.accept("TIMED_EXECUTION")
        return Run(line.place, line.declared("pipeline", script.pipelines), parse_groups(line))
    if keyword == "COPY":
        return _copy(line, script)
    return _expect(line, script)


def parse_repeat(line: Statement, reader: Reader, script: Script) -> None:
    count = line.integer("REPEAT", 1, MAX_REPEATED)
    commands = tuple(
        parse_command(each.one_of(*COMMANDS, skipping=CLEARS), each, script)
        for each in reader.block(line)
    )
    script.repeated += count * max(len(commands), 1)
    if script.repeated > MAX_REPEATED:
        raise line.place.error(
            f"the REPEATs come to more than the limit of {MAX_REPEATED} commands."
        )
    script.commands.append(Repeat(line.place, count, commands))


def parse_groups(line: Statement) -> tuple[int, ...]:
    groups = tuple(line.integer(f"the workgroups along {axis}") for axis in "xyz")
    if 0 in groups:
        raise line.place.skip("a run of no workgroups")
    return groups


def parse_tolerances(line: Statement) -> tuple[Tolerance, ...]:
    found: list[Tolerance] = []
    while not found or (line.has_number() and len(found) < 4):
        amount = line.number("a tolerance")
        # Not `amount < 0`, which would let NaN through.
        if not amount >= 0:
            raise line.place.error(f"a tolerance cannot be {amount}.")
        found.append(Tolerance(amount, line.accept("%")))
    return tuple(found)


def _copy(line: Statement, script: Script) -> Copy:
    source = line.declared("buffer", script.buffers)
    line.one_of("TO")
    target = line.declared("buffer", script.buffers)
    if source is target or source.layout.size != target.layout.size:
        raise line.place.error("COPY takes two different buffers of the same type.")
    # The target takes the source's size, as a FORMAT buffer has none of its own.
    if target.content.size != source.content.size:
        script.reserve(source.content.size, line.place)
        # Commands before this one still see the values that it was declared with.
        content = np.zeros_like(source.content)
        content[: target.content.size] = target.content[: content.size]
        target.content, target.extent = content, ()
    target.extent = source.extent or target.extent
    return Copy(line.place, source, target)


def _expect(line: Statement, script: Script) -> Command:
    data = line.declared("buffer", script.buffers)
    how = line.one_of("IDX", "EQ_BUFFER", "RMSE_BUFFER", "EQ_HISTOGRAM_EMD_BUFFER")
    if how != "IDX":
        return _buffers(line, data, line.declared("buffer", script.buffers), how)
    offset = line.integer("IDX")
    if line.has_number():
        return _pixels(line, data, (offset, line.integer("a row")))
    if line.accept("TOLERANCE"):
        tolerances = parse_tolerances(line)
        comparator = line.one_of("EQ")
    else:
        tolerances = ()
        comparator = line.one_of("EQ", "NE", "LT", "LE", "GT", "GE")
    values = tuple(line.numbers())
    return ExpectValues(line.place, data, data.layout, offset, comparator, values, tolerances)


def _buffers(line: Statement, data: Data, other: Data, how: str) -> ExpectBuffers:
    shapes = [(each.layout.slots, each.layout.size, each.content.size) for each in (data, other)]
    if shapes[0] != shapes[1] or not data.content.size:
        raise line.place.error(f"{how} takes two buffers of one type and size, which is not 0.")
    tolerance = 0.0
    if how != "EQ_BUFFER":
        tolerance = line.number(line.one_of("TOLERANCE"))
    four_bytes = [dtype for _, dtype in data.layout.slots] == [np.uint8] * 4
    if how == "EQ_HISTOGRAM_EMD_BUFFER" and not four_bytes:
        raise line.place.error(f"{how} takes buffers with four 8-bit channels.")
    return ExpectBuffers(line.place, data, other, how, tolerance)


def _pixels(line: Statement, data: Data, corner: tuple[int, int]) -> ExpectPixels:
    size = line.after("SIZE", 1), line.integer("a height", 1)
    channels = line.one_of("EQ_RGB", "EQ_RGBA").removeprefix("EQ_")
    colour = tuple(line.integer(f"the value of {channel}", most=255) for channel in channels)
    tolerances = parse_tolerances(line) if line.accept("TOLERANCE") else ()
    name = data.layout.format
    if name is None or "PACK" in name or "SCALED" in name:
        raise line.place.skip(f"EQ_{channels} on {name or 'a type that is no image format'}")
    # Amber passes over these, which would leave an expected value unchecked.
    for channel, value in zip(channels, colour, strict=True):
        lacking = 255 if channel == "A" else 0
        if channel not in name.partition("_")[0] and value != lacking:
            raise line.place.error(
                f"{name} has no {channel}, which so reads as {lacking} and never as {value}."
            )
    expect = ExpectPixels(line.place, data, corner, size, colour, tolerances)
    expect.check_rectangle()
    return expect
