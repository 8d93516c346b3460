"""What a device reports of itself through one API."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from harness.results.cell import Api, Fact


class Named(Mapping[str, Any]):
    """Lets a dataclass be read by name too: `facts.gpu` and `facts["gpu"]`."""

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]

    def __iter__(self) -> Iterator[str]:
        return iter(vars(self))

    def __len__(self) -> int:
        return len(vars(self))


@dataclass(frozen=True)
class Facts(Named):
    """Always probed, never typed. None where the device does not say."""

    model: str | None = None
    device_id: str | None = None
    context: str | None = None
    soc: str | None = None
    android: str | None = None
    os: str | None = None
    build: str | None = None
    abi: str | None = None
    ram_bytes: int | None = None
    driver_package: str | None = None
    vendor: str | None = None
    family: str | None = None
    gpu: str | None = None
    driver: str | None = None
    compiler: str | None = None
    api_version: str | None = None
    software: bool | None = None
    compile_only: bool | None = None
    """True for Mesa's compiler for a GPU that is not there. None for every other device."""
    app_opencl: bool | None = None
    """On Android, whether OpenCL is among the public libraries, which alone an app may load."""
    manufacturer: str | None = None
    codename: str | None = None
    """Android's `Build.DEVICE`."""
    market_name: str | None = None
    sdk: int | None = None
    gpu_string: str | None = None
    """The API's own words for the GPU, as an app reads them. `driver_string` is the driver's."""
    driver_string: str | None = None


# These spell out `model`, `android`, `gpu` and `driver`. `label` is the inventory's.
_ALIASES = frozenset(
    {"manufacturer", "codename", "market_name", "label", "sdk", "gpu_string", "driver_string"}
)


def without_aliases(facts: Mapping[str, Fact]) -> dict[str, Fact]:
    """Drops labels and other second names, which are no difference between devices."""
    return {name: value for name, value in facts.items() if name not in _ALIASES}


@dataclass(frozen=True)
class Limits(Named):
    """What the driver advertises, under the same names on every API. Sizes are in bytes."""

    max_allocation: int = 0
    max_binding: int = 0
    """The most of one buffer that a kernel can be given."""
    max_uniform: int = 0
    memory: int = 0
    local_memory: int = 0
    buffer_alignment: int = 1
    max_buffers: int = 0
    """Buffers that one kernel can take."""
    max_scalars: int = 0
    """Push constants on Vulkan, all arguments on OpenCL."""
    max_workgroup: int = 0
    max_local: tuple[int, ...] = ()
    max_groups: tuple[int, ...] = ()
    max_image_2d: tuple[int, ...] = ()
    max_image_3d: tuple[int, ...] = ()
    subgroup_size: int | None = None
    subgroup_sizes: tuple[int, ...] = ()
    """Those that a kernel can ask for."""
    compute_units: int | None = None


@dataclass(frozen=True)
class Profile:
    api: Api
    facts: Facts
    features: frozenset[str] = frozenset()
    """Short names, and the API's own extension and feature names."""
    limits: Limits = field(default_factory=Limits)
    raw: Mapping[str, Any] = field(default_factory=dict)
    """Strings, numbers and lists of them, under the API's own names."""
