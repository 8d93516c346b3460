"""Which extensions a device can use, and which must be enabled for a set of features."""

from dataclasses import dataclass
from functools import lru_cache

from harness.apis.vulkan import features, registry
from harness.apis.vulkan.registry import Structure
from harness.runner.protocol import Record

PROPERTIES_2 = "VK_KHR_get_physical_device_properties2"

GATES = {
    "VK_EXT_descriptor_indexing": "descriptorIndexing",
    "VK_EXT_sampler_filter_minmax": "samplerFilterMinmax",
    "VK_EXT_shader_viewport_index_layer": "shaderOutputViewportIndex shaderOutputLayer",
    "VK_KHR_draw_indirect_count": "drawIndirectCount",
    "VK_KHR_sampler_mirror_clamp_to_edge": "samplerMirrorClampToEdge",
    "VK_KHR_shader_draw_parameters": "shaderDrawParameters",
}
"""Extensions that became optional features of the core. The two must be enabled together."""

_IMPLIED = {
    "variablePointers": "variablePointersStorageBuffer",
    "uniformAndStorageBuffer16BitAccess": "storageBuffer16BitAccess",
    "uniformAndStorageBuffer8BitAccess": "storageBuffer8BitAccess",
    "vulkanMemoryModelDeviceScope": "vulkanMemoryModel",
    "vulkanMemoryModelAvailabilityVisibilityChains": "vulkanMemoryModel",
    "workgroupMemoryExplicitLayoutScalarBlockLayout": "workgroupMemoryExplicitLayout",
    "workgroupMemoryExplicitLayout8BitAccess": "workgroupMemoryExplicitLayout",
    "workgroupMemoryExplicitLayout16BitAccess": "workgroupMemoryExplicitLayout",
    "robustBufferAccess2": "robustBufferAccess",
    "cooperativeMatrixRobustBufferAccess": "cooperativeMatrix",
    "shaderBFloat16DotProduct": "shaderBFloat16Type",
    "shaderBFloat16CooperativeMatrix": "shaderBFloat16Type",
    "shaderSubgroupRotateClustered": "shaderSubgroupRotate",
    "sparseImageInt64Atomics": "shaderImageInt64Atomics",
    "sparseImageFloat32Atomics": "shaderImageFloat32Atomics",
    "sparseImageFloat32AtomicAdd": "shaderImageFloat32AtomicAdd",
    "sparseImageFloat32AtomicMinMax": "shaderImageFloat32AtomicMinMax",
    "multiviewGeometryShader": "multiview",
    "multiviewTessellationShader": "multiview",
}


@dataclass(frozen=True)
class Offer:
    """One device under one instance."""

    version: tuple[int, int]
    advertised: frozenset[str]
    chains: bool
    """Whether extension structures can be asked for at all."""

    def is_core(self, name: str) -> bool:
        """Whether this version, or this extension, is part of the version in use."""
        if name.startswith("VK_VERSION_"):
            return tuple(map(int, name.split("_")[2:])) <= self.version
        known = registry.extensions().get(name)
        if not known or not known.promoted:
            return False
        return known.promoted.startswith("VK_VERSION_") and self.is_core(known.promoted)

    def to_enable(self, name: str) -> frozenset[str] | None:
        """The device extensions that make it usable, or None where it cannot be."""
        if self.is_core(name) or (name == PROPERTIES_2 and self.chains):
            return frozenset()
        return self.with_needs(name)

    def with_needs(self, name: str) -> frozenset[str] | None:
        if name not in self.advertised:
            return None
        known = registry.extensions().get(name)
        alternatives = known.needs if known else ()
        ways = []
        for way in alternatives or [()]:
            parts = [part for part in map(self.to_enable, way) if part is not None]
            if len(parts) == len(way):
                ways.append(frozenset({name}).union(*parts))
        return min(ways, key=len, default=None)

    def providing(self, structure: Structure) -> frozenset[str] | None:
        """The device extensions that this structure needs, or None where the device lacks it."""
        if structure.stype and not self.chains:
            return None
        for name in structure.providers:
            # Not every structure of a promoted extension went into the core with it.
            if name.startswith("VK_VERSION_") and self.is_core(name):
                return frozenset()
            needed = self.with_needs(name)
            if needed:
                return needed
        return None

    def structures(self, table: str) -> list[Structure]:
        """Those that it is valid to chain, without those that a summary before them repeats."""
        chosen = []
        covered: set[str] = set()
        for structure in registry.structures(table).values():
            own = set(registry.names(table)[structure.name].values())
            if structure.stype and not own <= covered and self.providing(structure) is not None:
                chosen.append(structure)
                covered |= own
        return chosen

    def extensions(self, supported: frozenset[str]) -> set[str]:
        """Those that can be enabled, and those whose work the core does on this device."""
        optional = {name: set(gate.split()) for name, gate in GATES.items()}
        for structure in registry.structures("features").values():
            for name in structure.providers:
                own = registry.names("features")[structure.name].values()
                optional.setdefault(name, set(own))
        core = {
            name
            for name in registry.extensions()
            if self.is_core(name) and (name not in optional or optional[name] & supported)
        }
        return core | {name for name in self.advertised if self.with_needs(name)}

    # Every case asks, and most ask for the same. A process has a few offers, and keeps them anyway.
    @lru_cache(maxsize=256)  # noqa: B019
    def open_fields(self, wanted: frozenset[str], present: frozenset[str]) -> Record:
        names = {own for name in wanted if name in present for own in features.own_names(name)}
        # An implementation that is not fully conformant must be told that we know.
        names.add("VK_KHR_portability_subset")
        extensions = {needed for name in names for needed in self.with_needs(name) or ()}
        for extension, gate in GATES.items():
            if extension in names | extensions:
                names.update(gate.split())
        names |= {_IMPLIED[name] for name in names if name in _IMPLIED}
        names &= present
        if names.intersection(features.float_controls()):
            extensions |= self.to_enable("VK_KHR_shader_float_controls") or set()
        chain = []
        for structure in self.structures("features"):
            body = registry.body_with(structure, names)
            if any(body):
                chain.append({"stype": structure.stype, "body": body})
                extensions |= self.providing(structure) or set()
        return {
            "extensions": " ".join(sorted(extensions)),
            "features": registry.body_with(registry.structures("features")["Features"], names),
            "chain": chain,
        }
