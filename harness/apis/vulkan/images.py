"""The requests that make Vulkan's images and samplers."""

from itertools import compress
from typing import Any

import numpy as np

from harness.apis.vulkan.driver import DEVICE_LOCAL, FormatFeatures, device_of
from harness.gpu.buffer import Buffer
from harness.gpu.context import Context, Handle
from harness.gpu.errors import CaseError, Unsupported
from harness.gpu.image import CHANNELS, SAMPLED, STORAGE, Form, Format, check_extent, check_limit
from harness.gpu.sampler import Sampler
from harness.gpu.spirv.reflect import READ_WITHOUT_FORMAT, WRITE_WITHOUT_FORMAT
from harness.results.cell import Stage
from harness.runner.protocol import Record

VIEW_TYPES = {(1, False): 0, (2, False): 1, (3, False): 2, (1, True): 4, (2, True): 5}
"""VkImageViewType, by dimensions and whether there are layers."""

# By dtype and whether it is normalized: for 1, 2 and 4 channels the VkFormat, then SPIR-V's format.
_FORMATS = {
    ("float32", False): ((100, 103, 109), (3, 6, 1)),
    ("float16", False): ((76, 83, 97), (9, 7, 2)),
    ("int32", False): ((99, 102, 108), (24, 25, 21)),
    ("uint32", False): ((98, 101, 107), (33, 35, 30)),
    ("int16", False): ((75, 82, 96), (28, 26, 22)),
    ("uint16", False): ((74, 81, 95), (38, 36, 31)),
    ("int8", False): ((14, 21, 42), (29, 27, 23)),
    ("uint8", False): ((13, 20, 41), (39, 37, 32)),
    ("int16", True): ((71, 78, 92), (19, 17, 16)),
    ("uint16", True): ((70, 77, 91), (14, 12, 10)),
    ("int8", True): ((10, 17, 38), (20, 18, 5)),
    ("uint8", True): ((9, 16, 37), (15, 13, 4)),
}
_IN_SHADERS = {
    vulkan: (spirv, "f" if normalized else np.dtype(name).kind)
    for (name, normalized), (vulkans, spirvs) in _FORMATS.items()
    for vulkan, spirv in zip(vulkans, spirvs, strict=True)
}
_WITHOUT_FORMAT = {
    "shaderStorageImageReadWithoutFormat": READ_WITHOUT_FORMAT,
    "shaderStorageImageWriteWithoutFormat": WRITE_WITHOUT_FORMAT,
}
_TRANSFER_USAGE, _SAMPLED_USAGE, _STORAGE_USAGE = 3, 4, 8

# With "none", coordinates are promised to be inside the image, so any mode will do.
_ADDRESSES = {"repeat": 0, "mirror": 1, "edge": 2, "none": 2, "border": 3}
_FILTERS = {"nearest": 0, "linear": 1}
_INT_TRANSPARENT_BLACK = 1


def image_format(
    context: Context, dtype: np.dtype[Any], channels: int, normalized: bool, given: Format | None
) -> Format:
    if given is None:
        return _FORMATS[dtype.name, normalized][0][CHANNELS.index(channels)]
    if isinstance(given, tuple):
        raise CaseError("on Vulkan, a format is a VkFormat")
    return given


def in_shaders(vulkan_format: int) -> tuple[int, str] | None:
    """SPIR-V's number for a VkFormat and the kind of number that it reads as, where known."""
    return _IN_SHADERS.get(vulkan_format)


def channels_of(vulkan_format: int) -> tuple[np.dtype[Any], int, bool] | None:
    """The type of a channel, their number and whether they are normalized, where known."""
    for (name, normalized), (formats, _) in _FORMATS.items():
        if vulkan_format in formats:
            return np.dtype(name), CHANNELS[formats.index(vulkan_format)], normalized
    return None


def image_fields(context: Context, form: Form) -> tuple[int, Record]:
    if form.dimensions == 1:
        check_limit(context, form.extent[0], "texels in a row", "maxImageDimension1D")
    else:
        check_extent(context, form)
    check_limit(context, form.layers, "layers", "maxImageArrayLayers")
    uses = _uses(context, form)
    return uses, {
        "type": VIEW_TYPES[form.dimensions, form.layered],
        "format": form.format,
        "usage": _usage(uses),
        "memory_types": device_of(context.driver).types_with(preferred=DEVICE_LOCAL),
    }


def image_over(context: Context, buffer: Buffer, form: Form) -> tuple[int, Handle]:
    if form.dimensions > 1:
        raise Unsupported("Vulkan has only one-dimensional images over a buffer")
    check_limit(context, form.shape[0], "texels over a buffer", "maxTexelBufferElements")
    alignment = context.driver.profile.raw.get("minTexelBufferOffsetAlignment") or 1
    if buffer.offset % alignment:
        raise Unsupported(f"over a buffer, the device needs an offset that {alignment} divides")
    found, both = _features(context, form).buffer, SAMPLED | STORAGE
    # The bits for uniform and storage texel buffers lie three above those for images. The
    # buffer was made for both uses, and a view has to have the format's support for each.
    uses = both | _without_format(context, found) if found >> 3 & both == both else 0
    span = {"buffer": buffer.handle.id, "offset": buffer.offset, "size": form.nbytes}
    return uses, Handle("view", {**span, "format": form.format}, parent=buffer.handle)


def sampler_fields(context: Context, address: str, filter: str) -> Record:
    return {"address": _ADDRESSES[address], "filter": _FILTERS[filter]}


def sampler_modes(address: int, filter: int) -> tuple[str, str] | None:
    """The names of Vulkan's modes, where both have one."""
    addresses = [name for name, number in _ADDRESSES.items() if number == address]
    filters = [name for name, number in _FILTERS.items() if number == filter]
    return (addresses[0], filters[0]) if addresses and filters else None


def for_integers(sampler: Sampler) -> Sampler:
    """A border of floats is undefined on an image of integers."""
    if (
        sampler.handle.fields["address"] != _ADDRESSES["border"]
        or "border" in sampler.handle.fields
    ):
        return sampler
    return sampler.with_border(_INT_TRANSPARENT_BLACK)


def _features(context: Context, form: Form) -> FormatFeatures:
    assert isinstance(form.format, int)
    return device_of(context.driver).formats.get(form.format, FormatFeatures())


def _without_format(context: Context, found: int) -> int:
    """A device allows these for every format by a feature, or else format by format."""
    bits = _WITHOUT_FORMAT.items()
    return sum(bit for feature, bit in bits if feature in context.features or found & bit)


def _usage(uses: int) -> int:
    usage = _TRANSFER_USAGE
    if uses & SAMPLED:
        usage |= _SAMPLED_USAGE
    if uses & STORAGE:
        usage |= _STORAGE_USAGE
    return usage


def _uses(context: Context, form: Form) -> int:
    """A format's features do not promise that every type of image has them."""
    found = _features(context, form).optimal
    found |= _without_format(context, found)
    ways = dict.fromkeys([found, found & ~STORAGE, found & ~SAMPLED])
    useful = [uses for uses in ways if uses & (SAMPLED | STORAGE)]
    image = {"format": form.format, "type": form.dimensions - 1}
    asked = {"images": [{**image, "usage": _usage(uses)} for uses in useful]}
    reply = context.request(Stage.ALLOCATION, "query", {"device": context.driver.index, **asked})
    return next(compress(useful, reply["images"]), 0)
