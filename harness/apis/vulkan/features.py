"""Vulkan's names for features."""

from collections.abc import Set
from functools import cache

from harness.apis.vulkan import registry

SUBGROUP_OPERATIONS = tuple(
    f"VK_SUBGROUP_FEATURE_{name}_BIT"
    for name in "BASIC VOTE ARITHMETIC BALLOT SHUFFLE SHUFFLE_RELATIVE CLUSTERED QUAD".split()  # noqa: SIM905
)
"""In the order of their bits."""

_ALWAYS = "VK_VERSION_1_0"

SHORT = {
    "fp16": "shaderFloat16",
    "fp64": "shaderFloat64",
    "bf16": "shaderBFloat16Type",
    "int8": "shaderInt8",
    "int16": "shaderInt16",
    "int64": "shaderInt64",
    "storage8": "storageBuffer8BitAccess",
    "storage16": "storageBuffer16BitAccess",
    "images": _ALWAYS,
    "images3d": _ALWAYS,
    "image3d_writes": _ALWAYS,
    "subgroups": "VK_SUBGROUP_FEATURE_BASIC_BIT",
    "subgroup_vote": "VK_SUBGROUP_FEATURE_VOTE_BIT",
    "subgroup_arithmetic": "VK_SUBGROUP_FEATURE_ARITHMETIC_BIT",
    "subgroup_ballot": "VK_SUBGROUP_FEATURE_BALLOT_BIT",
    "subgroup_shuffle": "VK_SUBGROUP_FEATURE_SHUFFLE_BIT",
    "subgroup_shuffle_relative": "VK_SUBGROUP_FEATURE_SHUFFLE_RELATIVE_BIT",
    "subgroup_clustered": "VK_SUBGROUP_FEATURE_CLUSTERED_BIT",
    "subgroup_quad": "VK_SUBGROUP_FEATURE_QUAD_BIT",
    "subgroup_extended_types": "shaderSubgroupExtendedTypes",
    "subgroup_size_control": "subgroupSizeControl",
    "timestamps": _ALWAYS,
    "dot_product": "shaderIntegerDotProduct",
    "int64_atomics": "shaderInt64 shaderBufferInt64Atomics",
    "float_atomics": "shaderBufferFloat32Atomics shaderBufferFloat32AtomicAdd",
    "cooperative_matrix": "cooperativeMatrix",
    "spirv": _ALWAYS,
}
"""All of the names are needed."""


@cache
def float_controls() -> frozenset[str]:
    """Properties that a shader relies on as it does on features."""
    members = registry.structures("properties")["FloatControlsProperties"].members
    return frozenset(name for name, code in members if code == "?")


def known() -> frozenset[str]:
    return float_controls().union(
        *(names.split() for names in SHORT.values()),
        *(names.values() for names in registry.names("features").values()),
        registry.extensions(),
        (f"VK_VERSION_1_{minor}" for minor in range(5)),
    )


def own_names(name: str) -> list[str]:
    return SHORT.get(name, name).split()


def short_names(own: Set[str]) -> set[str]:
    """The short names that a device with these features has earned."""
    return {name for name, all_of in SHORT.items() if set(all_of.split()) <= own}
