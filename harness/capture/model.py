"""What a capture holds: the shaders that a program built, and the memory that it took."""

import hashlib
import math
import re
from dataclasses import dataclass
from functools import cached_property

from harness.gpu.opencl.signature import Signatures
from harness.gpu.source import SPIRV_MAGIC
from harness.results.cell import Api

Numbers = tuple[int, ...]

ROBUSTNESS = 1000068000
"""The sType of VkPipelineRobustnessCreateInfo."""

# By cl_channel_order and by cl_channel_type. Any other is taken for four channels of one byte.
_CHANNELS = {0x10B0: 1, 0x10B1: 1, 0x10B2: 2, 0x10B3: 2, 0x10B8: 1, 0x10B9: 1, 0x10BD: 1}
_WIDTHS = dict.fromkeys((0x10D1, 0x10D3, 0x10D8, 0x10DB, 0x10DD), 2)
_WIDTHS |= dict.fromkeys((0x10D9, 0x10DC, 0x10DE), 4)


@dataclass(frozen=True, kw_only=True)
class Shader:
    """An OpenCL program or a Vulkan compute pipeline."""

    api: Api
    code: bytes
    """OpenCL C or SPIR-V."""
    options: str = ""
    entry: str = ""
    sets: int = 0
    bindings: tuple[Numbers, ...] | None = None
    """Set, binding, descriptor type, count and stages. None leaves the layout to the shader."""
    push_ranges: tuple[Numbers, ...] = ()
    """Offset, size and stages."""
    constants: tuple[tuple[int, bytes], ...] = ()
    flags: int = 0
    stage_flags: int = 0
    subgroup_size: int = 0
    robustness: Numbers = ()
    """The members of VkPipelineRobustnessCreateInfo."""
    features: tuple[str, ...] = ()
    """The features and extensions that the program had enabled. No part of its identity."""
    omitted: tuple[str, ...] = ()
    """What the program also asked for, and a replay does not."""
    called: str = ""
    """The name that it was stored under, which an edit to its file does not change."""

    @property
    def suffix(self) -> str:
        return ".spv" if self.api == Api.VULKAN or self.code.startswith(SPIRV_MAGIC) else ".cl"

    @cached_property
    def digest(self) -> str:
        layout = self.sets, self.bindings, self.push_ranges, self.constants
        how = self.flags, self.stage_flags, self.subgroup_size, self.robustness
        described = ascii((str(self.api), self.options, self.entry, layout, how))
        return hashlib.sha256(described.encode() + self.code).hexdigest()

    @cached_property
    def kernels(self) -> tuple[str, ...]:
        """The kernels that OpenCL C defines. Empty for SPIR-V."""
        if self.suffix != ".cl":
            return ()
        return tuple(Signatures(self.code.decode(errors="replace"), ()).kernels)

    @cached_property
    def name(self) -> str:
        """The same wherever and whenever the same shader is captured."""
        if self.called:
            return self.called
        label = self.kernels[0] if self.kernels else self.entry
        if label == "main" or not re.fullmatch(r"\w+", label, re.ASCII):
            label = "shader"
        return f"{label[:48]}-{self.digest[:12]}"


@dataclass(frozen=True)
class Allocation:
    size: int
    host: bool = False
    """Vulkan: from memory that is not the device's own."""
    image: Numbers = ()
    """OpenCL: type, channel order, channel type, width, height, depth and layers."""


def texel_of(image: Numbers) -> tuple[int, int]:
    """Its channels, and the bytes of each."""
    return _CHANNELS.get(image[1], 4), _WIDTHS.get(image[2], 1)


def shape_of(image: Numbers) -> tuple[Numbers, bool]:
    """Its array's shape without the channels, and whether the first axis is layers."""
    kind, _, _, width, height, depth, layers = image
    shapes = {
        0x10F1: (height, width),
        0x10F2: (depth, height, width),
        0x10F3: (layers, height, width),
        0x10F5: (layers, width),
    }
    return shapes.get(kind, (width,)), kind in (0x10F3, 0x10F5)


def image_allocation(image: Numbers) -> Allocation:
    """A driver ignores the sizes that a type of image lacks, so programs leave anything there."""
    kind, order, channel, width, height, depth, layers = (n % (1 << 32) for n in image)
    height *= kind in (0x10F1, 0x10F2, 0x10F3)
    depth *= kind == 0x10F2
    layers *= kind in (0x10F3, 0x10F5)
    image = kind, order, channel, width, height, depth, layers
    size = math.prod(shape_of(image)[0]) * math.prod(texel_of(image))
    return Allocation(min(size, (1 << 64) - 1), image=image)


@dataclass(frozen=True)
class Capture:
    shaders: tuple[Shader, ...] = ()
    """Each once, in the order in which they were first built."""
    allocations: tuple[tuple[Api, tuple[Allocation, ...]], ...] = ()
    """By API, those that were alive together when the program held the most."""
    largest: tuple[tuple[Api, Allocation], ...] = ()
