"""A Vulkan device's raw structures, turned into features and limits."""

import struct
from typing import Any

from harness.apis.vulkan import features, registry
from harness.apis.vulkan.driver import (
    DEVICE_LOCAL,
    FormatFeatures,
    MemoryHeap,
    MemoryType,
    VulkanDevice,
    VulkanDriver,
)
from harness.apis.vulkan.enabling import PROPERTIES_2, Offer
from harness.devices.absence import Loader, json_library
from harness.devices.driver import Driver, LoadFailed
from harness.devices.link import Link
from harness.results.cell import Api
from harness.results.profile import Facts, Limits, Profile
from harness.runner.protocol import Record

_NEWEST = (1, 3)
_SPIRV = {(1, 0): (1, 0), (1, 1): (1, 3), (1, 2): (1, 5), (1, 3): (1, 6)}
_FORMATS = range(1, 131)
_GRAPHICS_QUEUE, _COMPUTE_QUEUE = 1, 2
_COMPUTE_STAGE = 0x20
_MAX_TYPES, _MAX_HEAPS = 32, 16


LOADER = Loader(
    manifests="*.json",
    places="${VK_DRIVER_FILES:-${VK_ICD_FILENAMES:-/etc/vulkan/icd.d:/usr/share/vulkan/icd.d:"
    "/usr/local/share/vulkan/icd.d:/usr/local/etc/vulkan/icd.d}}",
    library=json_library,
    listing_call="vkEnumeratePhysicalDevices",
    no_device={"vkCreateInstance": -9, "vkEnumeratePhysicalDevices": -3},
)


def strings(device: Record, pointer_size: int) -> dict[str, Any]:
    """What `load` alone tells of a device: its properties and limits of Vulkan 1.0."""
    return registry.structures("properties")["Properties"].unpack(
        device["properties"], pointer_size
    )


def describe(link: Link, loaded: Record, index: int, timeout: float) -> Driver:
    """Costs one `query`. The facts hold the API version alone."""
    device = loaded["devices"][index]
    raw = strings(device, link.pointer_size)
    version = max((1, 0), min(_split(raw["apiVersion"])[:2], _instance(loaded), _NEWEST))
    offer = Offer(version, frozenset(device["extensions"].split()), bool(device["chains"]))
    asked = {table: offer.structures(table) for table in ("features", "properties")}
    chains = {
        table: [{"stype": s.stype, "size": s.size(link.pointer_size)} for s in structures]
        for table, structures in asked.items()
    }
    wide = offer.to_enable("VK_KHR_format_feature_flags2") is not None and offer.chains
    formats = {"formats": list(_FORMATS), "wide": int(wide)}
    answer = link.request("query", timeout, device=index, **formats, **chains)
    bodies = {row["stype"]: row["body"] for table in asked for row in answer.get(table, ())}
    for structure in asked["properties"]:
        values = structure.unpack(bodies[structure.stype], link.pointer_size)
        spelled = registry.names("properties")[structure.name]
        raw |= {spelled[name]: value for name, value in values.items()}
    # Vulkan 1.2's summary renames these.
    for name in ("supportedStages", "supportedOperations", "quadOperationsInAllStages"):
        renamed = f"subgroup{name[0].upper()}{name[1:]}"
        if renamed in raw or name in raw:
            raw[name] = raw[renamed] = raw.get(name, raw.get(renamed))
    raw = {name: value for name, value in raw.items() if not name.endswith(("UUID", "LUID"))}
    raw["extensions"] = sorted(offer.advertised)

    supported = registry.features_in(0, device["features"]).union(
        *(registry.features_in(s.stype, bodies[s.stype]) for s in asked["features"])
    )
    family, timer_bits = _queue(device, raw)
    vulkan = _device(device, family, version, answer["formats"])
    present = _present(offer, supported, raw, timer_bits)
    facts = Facts(api_version=".".join(map(str, _split(raw["apiVersion"]))))
    profile = Profile(Api.VULKAN, facts, present, _limits(raw, vulkan, present), raw)
    period = raw["timestampPeriod"]
    return VulkanDriver(profile, index, timer_bits, period, vulkan=vulkan, offer=offer)


def _split(version: int) -> tuple[int, int, int]:
    return version >> 22 & 0x7F, version >> 12 & 0x3FF, version & 0xFFF


def _instance(loaded: Record) -> tuple[int, int]:
    return _split(loaded["instance_version"])[:2]


def _queue(device: Record, raw: dict[str, Any]) -> tuple[int, int]:
    """The family to use, and how many bits of its timestamps count."""
    queues = list(struct.iter_unpack("<6I", device["queue_families"]))
    computing = [
        i for i, (flags, count, *_) in enumerate(queues) if flags & _COMPUTE_QUEUE and count
    ]
    if not computing:
        call = "vkGetPhysicalDeviceQueueFamilyProperties"
        raise LoadFailed(f"{raw['deviceName']} has no queue for compute work", call)
    # Best is one with timestamps, then the universal one, which drivers test most.
    family = min(computing, key=lambda i: (not queues[i][2], not queues[i][0] & _GRAPHICS_QUEUE))
    timer_bits = queues[family][2]
    if raw["timestampPeriod"] > 0:
        return family, timer_bits
    return family, 0


def _device(
    device: Record, family: int, version: tuple[int, int], formats: list[int]
) -> VulkanDevice:
    type_count, *rest = struct.unpack_from(
        f"<I{2 * _MAX_TYPES}II{'QI4x' * _MAX_HEAPS}", device["memory"]
    )
    types, heap_count, heaps = rest[: 2 * _MAX_TYPES], rest[2 * _MAX_TYPES], rest[-2 * _MAX_HEAPS :]
    return VulkanDevice(
        api_version=version,
        spirv_version=_SPIRV[version],
        queue_family=family,
        memory_types=tuple(map(MemoryType, types[::2], types[1::2]))[:type_count],
        memory_heaps=tuple(map(MemoryHeap, heaps[::2], heaps[1::2]))[:heap_count],
        formats={
            number: FormatFeatures(*formats[3 * place : 3 * place + 3])
            for place, number in enumerate(_FORMATS)
        },
    )


def _present(
    offer: Offer, supported: frozenset[str], raw: dict[str, Any], timer_bits: int
) -> frozenset[str]:
    own = {*supported, *offer.extensions(supported)}
    own |= {f"VK_VERSION_1_{minor}" for minor in range(offer.version[1] + 1)}
    own |= {name for name in features.float_controls() if raw.get(name)}
    if offer.chains:
        own.add(PROPERTIES_2)
    if raw.get("supportedStages", 0) & _COMPUTE_STAGE:
        operations = enumerate(features.SUBGROUP_OPERATIONS)
        own |= {name for bit, name in operations if raw["supportedOperations"] >> bit & 1}
    short = features.short_names(own)
    if not raw.get("requiredSubgroupSizeStages", 0) & _COMPUTE_STAGE:
        short.discard("subgroup_size_control")
    if not timer_bits:
        short.discard("timestamps")
    return frozenset(own | short)


def _limits(raw: dict[str, Any], vulkan: VulkanDevice, present: frozenset[str]) -> Limits:
    heaps = [heap.size for heap in vulkan.memory_heaps if heap.flags & DEVICE_LOCAL]
    memory = max(heaps or [heap.size for heap in vulkan.memory_heaps], default=0)
    caps = (raw.get("maxMemoryAllocationSize"), raw.get("maxBufferSize"), memory)
    sizes = range(0)
    if "subgroup_size_control" in present:
        sizes = range(raw.get("minSubgroupSize", 1), raw.get("maxSubgroupSize", 0) + 1)
    return Limits(
        max_allocation=min(filter(None, caps), default=0),
        max_binding=raw["maxStorageBufferRange"],
        max_uniform=raw["maxUniformBufferRange"],
        memory=memory,
        local_memory=raw["maxComputeSharedMemorySize"],
        buffer_alignment=max(1, raw["minStorageBufferOffsetAlignment"]),
        max_buffers=min(
            raw["maxPerStageDescriptorStorageBuffers"], raw["maxDescriptorSetStorageBuffers"]
        ),
        max_scalars=raw["maxPushConstantsSize"],
        max_workgroup=raw["maxComputeWorkGroupInvocations"],
        max_local=tuple(raw["maxComputeWorkGroupSize"]),
        max_groups=tuple(raw["maxComputeWorkGroupCount"]),
        max_image_2d=(raw["maxImageDimension2D"],) * 2,
        max_image_3d=(raw["maxImageDimension3D"],) * 3,
        subgroup_size=raw.get("subgroupSize") or None,
        subgroup_sizes=tuple(1 << power for power in range(11) if 1 << power in sizes),
        compute_units=raw.get("shaderSMCount") or raw.get("shaderCoreCount"),
    )
