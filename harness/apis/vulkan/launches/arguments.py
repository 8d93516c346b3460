"""What a recorded Vulkan launch was given, besides the bytes of its memories."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any

import msgspec

from harness.capture.journal import Entry
from harness.capture.launches.model import Launch
from harness.gpu.errors import CaseError

Count = Annotated[int, msgspec.Meta(ge=0)]
Size = Annotated[int, msgspec.Meta(ge=1)]


# The capture library gives each of these as a row of numbers, in the order of its fields.
class Place(msgspec.Struct, frozen=True):
    set: Count
    binding: Count
    element: Count

    @property
    def place(self) -> tuple[int, int, int]:
        return self.set, self.binding, self.element


class Range(Place, frozen=True):
    memory: Count
    offset: Count
    size: Size
    format: Count = 0
    """The VkFormat of a texel buffer."""


class Texels(Place, frozen=True):
    memory: Count
    view_type: Count
    format: Count
    width: Size
    height: Size
    depth: Size
    layers: Size


class Sampling(Place, frozen=True):
    mag_filter: Count
    min_filter: Count
    address_u: Count
    address_v: Count
    address_w: Count
    border: Count
    normalized: Count


class Addressed(msgspec.Struct, frozen=True):
    """A whole buffer whose device address was in the push constants or in another buffer."""

    address: Count
    memory: Count
    offset: Count
    size: Size


class Arguments(msgspec.Struct, frozen=True):
    push: Annotated[str, msgspec.Meta(pattern=r"\A([0-9a-f]{2})*\Z")] = ""
    push_offset: Count = 0
    subgroup_size: Count = 0
    """What the device gives a pipeline that asks for no size."""
    buffers: tuple[Range, ...] = ()
    images: tuple[Texels, ...] = ()
    samplers: tuple[Sampling, ...] = ()
    addresses: tuple[Addressed, ...] = ()


_TABLES = {"buffers": Range, "images": Texels, "samplers": Sampling, "addresses": Addressed}


def with_arguments(entry: Entry, launch: Launch) -> Launch:
    """Adds what the journal's remark says of them."""
    if launch.unrecorded:
        return launch
    fields = entry.fields
    found = {
        "push": bytes(fields["push"]).hex(),
        "push_offset": fields["push_offset"],
        "subgroup_size": fields["subgroup_size"],
    }
    for name, kind in _TABLES.items():
        found[name] = _rows(fields[name], kind.__struct_fields__)
    return replace(launch, arguments={name: value for name, value in found.items() if value})


def _rows(numbers: Sequence[Any], columns: Sequence[str]) -> list[dict[str, int]]:
    # The journal's numbers are signed, and an address may have its top bit set.
    unsigned = [number % (1 << 64) for number in numbers if isinstance(number, int)]
    starts = range(0, len(unsigned), len(columns))
    return [dict(zip(columns, unsigned[start:], strict=False)) for start in starts]


def arguments_of(launch: Launch) -> Arguments:
    """Raises CaseError where they do not hold together."""
    try:
        arguments = msgspec.convert(launch.arguments, Arguments)
    except msgspec.ValidationError as error:
        raise CaseError(f"the arguments of {launch.title} are damaged: {error}") from None
    ranges: list[Range | Addressed] = [*arguments.buffers, *arguments.addresses]
    ends = [(each.memory, each.offset + each.size) for each in ranges]
    ends += [(each.memory, 1) for each in arguments.images]
    for memory, end in ends:
        if memory >= len(launch.memories) or end > launch.memories[memory].size:
            raise CaseError(f"an argument of {launch.title} lies outside its memory {memory}")
    return arguments
