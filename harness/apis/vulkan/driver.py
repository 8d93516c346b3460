"""What is known of a Vulkan device beyond its profile, and how to open it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from harness.apis.vulkan.enabling import Offer
from harness.devices.driver import Driver
from harness.runner.protocol import Record

STATISTICS = "pipelineExecutableInfo"
DEVICE_LOCAL = 1
HOST_VISIBLE = 2
HOST_COHERENT = 4
HOST_CACHED = 8
_ORDINARY = DEVICE_LOCAL | HOST_VISIBLE | HOST_COHERENT | HOST_CACHED


@dataclass(frozen=True)
class MemoryType:
    flags: int
    """VkMemoryPropertyFlags."""
    heap: int


@dataclass(frozen=True)
class MemoryHeap:
    size: int
    flags: int


@dataclass(frozen=True)
class FormatFeatures:
    """For each use of a format: VkFormatFeatureFlags, or Flags2 where the device has those."""

    linear: int = 0
    optimal: int = 0
    buffer: int = 0


@dataclass(frozen=True)
class VulkanDevice:
    api_version: tuple[int, int]
    """What may be used: the lower of the instance's and the device's."""
    spirv_version: tuple[int, int]
    """The newest SPIR-V that the API version alone allows. VK_KHR_spirv_1_4 may add to it."""
    queue_family: int
    memory_types: tuple[MemoryType, ...]
    memory_heaps: tuple[MemoryHeap, ...]
    formats: Mapping[int, FormatFeatures]
    """By VkFormat, for every uncompressed format of Vulkan 1.0."""

    def types_with(self, required: int = 0, preferred: int = 0, avoided: int = 0) -> list[int]:
        """Memory types that have the required flags, best first.

        Protected, lazily allocated and vendors' special types are left out.
        """
        usable = [
            (-(kind.flags & preferred).bit_count(), (kind.flags & avoided).bit_count(), index)
            for index, kind in enumerate(self.memory_types)
            if kind.flags & required == required and not kind.flags & ~_ORDINARY
        ]
        return [index for *_, index in sorted(usable)]


@dataclass(frozen=True, kw_only=True)
class VulkanDriver(Driver):
    vulkan: VulkanDevice
    offer: Offer

    def open_fields(self, features: Iterable[str] = ()) -> Record:
        staging = self.vulkan.types_with(HOST_VISIBLE, HOST_COHERENT | HOST_CACHED, DEVICE_LOCAL)
        if not self.executes:
            features = [*features, STATISTICS]
        return {
            "device": self.index,
            "queue_family": self.vulkan.queue_family,
            "staging_types": staging,
            **self.offer.open_fields(frozenset(features), self.profile.features),
        }


def device_of(driver: Driver) -> VulkanDevice:
    assert isinstance(driver, VulkanDriver)
    return driver.vulkan
