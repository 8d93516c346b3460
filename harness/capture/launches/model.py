"""One launch of a program, with its memory. See docs/contributing/capture-format.md."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from harness.capture.model import Numbers, Shader
from harness.gpu.arrays import Array
from harness.results.cell import Api

ZEROS = -1
Content = tuple[tuple[int, int], ...]
"""Offsets and sizes in the capture's data file, to be joined. The offset ZEROS stands for zeros."""


@dataclass(frozen=True)
class Memory:
    """A range of a buffer, or the packed texels of an image. Arguments that overlap share one."""

    size: int
    before: Content
    after: Content = ()
    """Empty where it was not read again, since the launch cannot write it."""


@dataclass(frozen=True, kw_only=True)
class Launch:
    api: Api
    shader: Shader | None
    """None only where it is `unrecorded`."""
    kernel: str = ""
    """Its name, where a shader holds several."""
    number: int = 0
    """Its place among all the launches that the program made, from 1."""
    grid: Numbers = ()
    """What the API counts: invocations on OpenCL, and workgroups elsewhere."""
    local: Numbers = ()
    """The size of a workgroup, where the launch gives it."""
    memories: tuple[Memory, ...] = ()
    arguments: Mapping[str, Any] = field(default_factory=dict)
    """The rest, in the API's own terms and as JSON. It names a memory by its index."""
    unrecorded: str = ""
    """Why it could not be kept. It is then only listed."""
    name: str = ""
    """That of its case."""
    confirmed: bool = False
    """Whether a reference device was seen to give these outputs, steadily."""
    source: str = ""
    """The reference that gave its outputs, where the captured ones differed from those."""
    unchecked: bool = False
    """Whether its outputs are the captured ones, and no reference was seen to agree."""

    @property
    def title(self) -> str:
        """What its framework calls the kernel."""
        # TensorFlow Lite calls every kernel main_function.
        if self.shader and self.kernel in ("", "main", "main_function"):
            return self.shader.title
        return self.kernel or "an unknown kernel"


@dataclass(frozen=True)
class Launches:
    """Those of a capture, in the order in which they ran."""

    kept: tuple[Launch, ...]
    data: Path
    """The file that their contents are in."""
    total: int
    """How many the program made, with the repeats that were not kept."""
    source: str = ""
    """The device whose outputs they hold, as its driver names it."""


@dataclass(frozen=True)
class StandIn:
    """A launch that gives the same outputs as another, on a CPU driver with these variables."""

    launch: Launch
    env: Mapping[str, str]
    failure: str = ""
    """If given, it has one more memory, of zeros. Any write to that means this went wrong."""


@dataclass(frozen=True)
class View:
    """A part of a launch's memory, as the kernel declares it."""

    memory: int
    offset: int
    size: int
    dtype: np.dtype[Any] | None
    """Of what repeats there: a number, or a structure with offsets. None where it is not known."""
    writable: bool
    name: str = ""
    normalized: bool = False
    """Whether the integers stand for fractions, as in an 8-bit image, and so are rounded."""


@dataclass(frozen=True)
class Declared:
    """What a kernel's code says of a launch."""

    views: tuple[View, ...]
    float_bits: int = 32
    """The narrowest float that it may compute in: 16 also for mediump, and 0 for none at all."""
    atomics: bool = False
    packs: bool = True
    """Whether it may keep floats in memory that it declares as integers."""


@dataclass(frozen=True)
class Expected:
    """Values that a launch should write side by side, from an offset in a memory."""

    memory: int
    offset: int
    values: Array
    tolerance: float
    """Absolute."""


class Replayer(Protocol):
    """One shader, built on one device."""

    def run(self, launch: Launch, contents: Sequence[Array]) -> Mapping[int, Array]:
        """Launches once on new memory with these bytes, and frees it.

        Returns the bytes of each memory that the launch may write, by its index.
        Raises Unsupported where the device cannot run it, and Skipped where the harness cannot.
        """
