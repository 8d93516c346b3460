"""The requests that make the buffers, textures and samplers of OpenGL ES."""

from collections.abc import Set
from dataclasses import dataclass
from typing import Any

import numpy as np

from harness.gpu.arrays import size_text
from harness.gpu.buffer import BufferForm
from harness.gpu.context import Context
from harness.gpu.errors import CaseError, Unsupported
from harness.gpu.image import (
    CHANNELS,
    LINEAR,
    SAMPLED,
    STORAGE,
    Form,
    Format,
    check_extent,
    check_limit,
)
from harness.runner.protocol import Record

DYNAMIC_COPY, _DYNAMIC_READ = 0x88EA, 0x88E9
RGBA8 = 0x8058
TARGETS = {(2, False): 0x0DE1, (3, False): 0x806F, (2, True): 0x8C1A}
"""The texture's target, by dimensions and whether there are layers."""

# By dtype and whether it is normalized: the end of the format's name in a shader, the type of a
# channel, and the sized formats of 1, 2 and 4 channels. Signed normalized formats are left out,
# as Mesa's glReadPixels clamps their negative values to 0.
_ROWS = {
    ("float32", False): ("32f", 0x1406, (0x822E, 0x8230, 0x8814)),
    ("float16", False): ("16f", 0x140B, (0x822D, 0x822F, 0x881A)),
    ("int32", False): ("32i", 0x1404, (0x8235, 0x823B, 0x8D82)),
    ("uint32", False): ("32ui", 0x1405, (0x8236, 0x823C, 0x8D70)),
    ("int16", False): ("16i", 0x1402, (0x8233, 0x8239, 0x8D88)),
    ("uint16", False): ("16ui", 0x1403, (0x8234, 0x823A, 0x8D76)),
    ("int8", False): ("8i", 0x1400, (0x8231, 0x8237, 0x8D8E)),
    ("uint8", False): ("8ui", 0x1401, (0x8232, 0x8238, 0x8D7C)),
    ("uint16", True): ("16", 0x1403, (0x822A, 0x822C, 0x805B)),
    ("uint8", True): ("8", 0x1401, (0x8229, 0x822B, 0x8058)),
}
# GL_RED, GL_RG and GL_RGBA, and the same for integers.
_LAYOUTS, _INTEGER_LAYOUTS = (0x1903, 0x8227, 0x1908), (0x8D94, 0x8228, 0x8D99)

ADDRESSES = {"repeat": 0x2901, "mirror": 0x8370, "edge": 0x812F, "none": 0x812F, "border": 0x812D}
FILTERS = {"nearest": 0x2600, "linear": 0x2601}
_BORDERS = {"GL_ES_VERSION_3_2", "GL_EXT_texture_border_clamp", "GL_OES_texture_border_clamp"}


@dataclass(frozen=True)
class Texel:
    """A sized format."""

    dtype: str
    channels: int
    normalized: bool
    qualifier: str
    """Its name in a shader, such as "rgba16f"."""
    type: int

    @property
    def kind(self) -> str:
        """What a shader reads it as: "f", "i" or "u"."""
        return "f" if self.normalized else np.dtype(self.dtype).kind

    @property
    def nbytes(self) -> int:
        return self.channels * np.dtype(self.dtype).itemsize

    @property
    def layout(self) -> int:
        layouts = _LAYOUTS if self.kind == "f" else _INTEGER_LAYOUTS
        return layouts[CHANNELS.index(self.channels)]


TEXELS = {
    sized: Texel(dtype, channels, normalized, "rgba"[:channels] + ending, channel_type)
    for (dtype, normalized), (ending, channel_type, formats) in _ROWS.items()
    for channels, sized in zip(CHANNELS, formats, strict=True)
}


def buffer_fields(context: Context, form: BufferForm) -> tuple[Record, bool]:
    """`flags` is the usage hint."""
    if form.memory_type is not None:
        raise Unsupported("OpenGL ES has no memory types")
    bits = 8 * context.trace.link.pointer_size
    if form.size >> (bits - 1):
        raise Unsupported(f"a {bits}-bit process cannot ask OpenGL ES for {size_text(form.size)}")
    usage = _DYNAMIC_READ if form.mapped else DYNAMIC_COPY
    return {"size": form.size, "usage": form.flags or usage}, form.mapped


def image_format(
    context: Context, dtype: np.dtype[Any], channels: int, normalized: bool, given: Format | None
) -> Format:
    if given is None:
        if (dtype.name, normalized) not in _ROWS:
            raise Unsupported("OpenGL ES has no sure way to read back a signed normalized image")
        return _ROWS[dtype.name, normalized][2][CHANNELS.index(channels)]
    texel = TEXELS.get(given) if isinstance(given, int) else None
    if not texel or (texel.dtype, texel.channels) != (dtype.name, channels):
        raise CaseError(f"on OpenGL ES, a format is a sized one of {channels} x {dtype}")
    return given


def texel_of(form: Form) -> Texel:
    assert isinstance(form.format, int)
    return TEXELS[form.format]


def image_fields(context: Context, form: Form) -> tuple[int, Record]:
    if form.dimensions == 1:
        raise Unsupported("OpenGL ES has no one-dimensional images")
    check_extent(context, form)
    check_limit(context, form.layers, "layers", "GL_MAX_ARRAY_TEXTURE_LAYERS")
    texel = texel_of(form)
    target = TARGETS[form.dimensions, form.layered]
    fields = {"target": target, "format": form.format, "layout": texel.layout, "type": texel.type}
    return _uses(texel, context.features), fields


def _uses(texel: Texel, features: Set[str]) -> int:
    if not _can_be_read_back(texel, features):
        return 0
    uses = SAMPLED
    wide_norm = texel.normalized and texel.dtype == "uint16"
    in_core = not wide_norm and (texel.channels == 4 or texel.qualifier.startswith("r32"))
    if in_core or "GL_NV_image_formats" in features:
        uses |= STORAGE
    filterable = texel.dtype != "float32" or "GL_OES_texture_float_linear" in features
    if texel.kind == "f" and filterable:
        uses |= LINEAR
    return uses


def _can_be_read_back(texel: Texel, features: Set[str]) -> bool:
    """That goes through a framebuffer, so the device must be able to render to the format."""
    if texel.dtype.startswith("float"):
        return "GL_ES_VERSION_3_2" in features or "GL_EXT_color_buffer_float" in features
    if texel.normalized and texel.dtype == "uint16":
        return "GL_EXT_texture_norm16" in features
    return True


def sampler_fields(context: Context, address: str, filter: str) -> Record:
    if address == "border" and _BORDERS.isdisjoint(context.features):
        raise Unsupported("the device lacks GL_EXT_texture_border_clamp, which a border needs")
    return {"address": ADDRESSES[address], "filter": FILTERS[filter]}
