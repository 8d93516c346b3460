"""Moves the device addresses in a launch's data to where its buffers now lie. Pure."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from harness.apis.vulkan.launches.arguments import Arguments
from harness.gpu.arrays import Array
from harness.gpu.spirv.contents import Contents, Member

PUSH = -1
"""Stands for the push constants among the indices of memories."""


@dataclass(frozen=True)
class Move:
    old: int
    new: int
    size: int


@dataclass(frozen=True)
class Words:
    """Places that may hold an address: `count` of them in a memory, `stride` bytes apart."""

    memory: int
    offset: int
    stride: int
    count: int
    declared: bool
    """Whether they are declared with 64 bits, and not as two halves."""


def places_of(contents: Contents, arguments: Arguments) -> list[Words]:
    """Two small integers can look like an address. So halves count only where nothing else does."""
    places: list[Words] = []
    pushed = len(arguments.push) // 2
    for member in contents.pushed:
        places += _in_member(member, PUSH, -arguments.push_offset, pushed)
    for buffer in arguments.buffers:
        for member in contents.members.get((buffer.set, buffer.binding), ()):
            places += _in_member(member, buffer.memory, buffer.offset, buffer.offset + buffer.size)
    if any(place.declared for place in places):
        places = [place for place in places if place.declared]
    if contents.loads_addresses:
        places += [
            Words(each.memory, each.offset, 8, each.size // 8, True) for each in arguments.addresses
        ]
    return [place for place in places if place.count > 0 and place.offset >= 0]


def _in_member(member: Member, memory: int, base: int, end: int) -> list[Words]:
    start = base + member.offset
    if member.size:
        # The upper half of an address may be the next member.
        end = min(end, start + max(member.size, 8))
    fields = [(member.dtype, 0)]
    if member.dtype.fields:
        fields = [(field[0], field[1]) for field in member.dtype.fields.values()]
    stride, places = member.dtype.itemsize, []
    for dtype, offset in fields:
        if dtype.kind in "iu" and dtype.itemsize >= 4:
            count = (end - start - offset - 8) // stride + 1
            places.append(Words(memory, start + offset, stride, count, dtype.itemsize == 8))
    return places


def moved(data: Array, memory: int, places: Sequence[Words], moves: Sequence[Move]) -> Array:
    """The bytes of one memory, with each address that lies in an old range put in the new one."""
    own = [place for place in places if place.memory == memory]
    if not own:
        return data
    result = data.copy()
    for place in own:
        old, new = (
            np.ndarray((place.count,), "<u8", each, place.offset, (place.stride,))
            for each in (np.ascontiguousarray(data), result)
        )
        for move in moves:
            # An address below the range wraps around to a large number.
            offsets = old - np.uint64(move.old)
            inside = offsets < np.uint64(move.size)
            new[inside] = offsets[inside] + np.uint64(move.new)
    return result
