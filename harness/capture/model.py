"""What a capture holds: the shaders that a program built, and the memory that it took."""

import hashlib
import re
from dataclasses import dataclass, field
from functools import cached_property

from harness.results.cell import Api

Numbers = tuple[int, ...]


@dataclass(frozen=True, kw_only=True)
class Shader:
    """A program or a compute pipeline, as the capture format stores it."""

    api: Api
    code: bytes
    """Source text or SPIR-V."""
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
    label: str = field(default="", compare=False)
    """What its framework calls it, where the code has no kernel's name. A word of ASCII."""

    @property
    def suffix(self) -> str:
        return self.api.backend.shader_suffix(self.code)

    @cached_property
    def digest(self) -> str:
        layout = self.sets, self.bindings, self.push_ranges, self.constants
        how = self.flags, self.stage_flags, self.subgroup_size, self.robustness
        described = ascii((str(self.api), self.options, self.entry, layout, how))
        return hashlib.sha256(described.encode() + self.code).hexdigest()

    @cached_property
    def kernels(self) -> tuple[str, ...]:
        """The kernels that its source defines, where the language names them."""
        return self.api.backend.kernels_in(self.code)

    @cached_property
    def name(self) -> str:
        """That of its case. The hash is the same wherever the same shader is captured."""
        if self.called:
            return self.called
        if self.label and not self.kernels:
            return f"{self.label}-{self.digest[:12]}"
        label = self.kernels[0] if self.kernels else self.entry
        if label == "main" or not re.fullmatch(r"\w+", label, re.ASCII):
            label = "shader"
        return f"{label[:48]}-{self.digest[:12]}"

    @property
    def title(self) -> str:
        """For messages. It has the label also where the case was stored before that was known."""
        stem, _, digits = self.name.rpartition("-")
        if self.label and stem in ("shader", self.entry):
            return f"{self.label}-{digits}"
        return self.name


@dataclass(frozen=True)
class Allocation:
    size: int
    host: bool = False
    """Vulkan: from memory that is not the device's own."""
    image: Numbers = ()
    """OpenCL: type, channel order, channel type, width, height, depth and layers."""


@dataclass(frozen=True)
class Capture:
    shaders: tuple[Shader, ...] = ()
    """Each once, in the order in which they were first built."""
    allocations: tuple[tuple[Api, tuple[Allocation, ...]], ...] = ()
    """By API, those that were alive together when the program held the most."""
    largest: tuple[tuple[Api, Allocation], ...] = ()
