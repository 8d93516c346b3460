"""What an AmberScript must enable for a shader. Amber enables only what a script names."""

from collections.abc import Iterator

from harness.apis.vulkan.features import SUBGROUP_OPERATIONS, float_controls
from harness.apis.vulkan.needs import Need, needs_of
from harness.apis.vulkan.registry import structures
from harness.gpu.spirv.module import Module

# Amber's name for a structure of features, its extension, and the features that Amber knows in it.
_GROUPS = (
    ("Float16Int8Features", "VK_KHR_shader_float16_int8", "shaderFloat16 shaderInt8"),
    (
        "Storage16BitFeatures",
        "VK_KHR_16bit_storage",
        "storageBuffer16BitAccess uniformAndStorageBuffer16BitAccess storagePushConstant16",
    ),
    (
        "Storage8BitFeatures",
        "VK_KHR_8bit_storage",
        "storageBuffer8BitAccess uniformAndStorageBuffer8BitAccess storagePushConstant8",
    ),
    (
        "VariablePointerFeatures",
        "VK_KHR_variable_pointers",
        "variablePointers variablePointersStorageBuffer",
    ),
    (
        "VulkanMemoryModelFeatures",
        "VK_KHR_vulkan_memory_model",
        "vulkanMemoryModel vulkanMemoryModelDeviceScope",
    ),
    (
        "ZeroInitializeWorkgroupMemoryFeatures",
        "VK_KHR_zero_initialize_workgroup_memory",
        "shaderZeroInitializeWorkgroupMemory",
    ),
    (
        "ShaderSubgroupExtendedTypesFeatures",
        "VK_KHR_shader_subgroup_extended_types",
        "shaderSubgroupExtendedTypes",
    ),
    (
        "SubgroupSizeControl",
        "VK_EXT_subgroup_size_control",
        "subgroupSizeControl computeFullSubgroups",
    ),
    ("CooperativeMatrixFeaturesKHR", "VK_KHR_cooperative_matrix", "cooperativeMatrix"),
)


def requirements(module: Module, of_pipeline: list[str]) -> list[str]:
    """The script's first lines. `of_pipeline` are features that the module itself does not show."""
    version = "1.3" if module.version > (1, 5) else "1.2"
    needs = [*needs_of(module), *map(Need, of_pipeline)]
    lines = {line for need in needs for line in _lines_for(need.names.split()[0])}
    return [f"# Run it with: amber -d -v {version} launch.amber", *sorted(lines)]


def _lines_for(name: str) -> Iterator[str]:
    if name in SUBGROUP_OPERATIONS or name in float_controls():
        # These are properties, which are not enabled.
        return
    if name.startswith("VK_"):
        yield f"DEVICE_EXTENSION {name}"
        return
    if name in dict(structures("features")["Features"].members):
        yield f"DEVICE_FEATURE {name}"
        return
    for group, extension, features in _GROUPS:
        if name in features.split():
            yield f"DEVICE_EXTENSION {extension}"
            yield f"DEVICE_FEATURE {group}.{name}"
            return
    yield f"# The shader also needs {name}, which Amber cannot enable."
