"""What a SPIR-V module needs of a device, after the Vulkan specification's SPIR-V appendix."""

from collections.abc import Iterator
from dataclasses import dataclass

from harness.apis.vulkan.driver import device_of
from harness.apis.vulkan.features import SUBGROUP_OPERATIONS
from harness.apis.vulkan.registry import extensions
from harness.devices.driver import Driver
from harness.gpu.errors import Unsupported
from harness.gpu.spirv.module import Module, Op, if_malformed
from harness.gpu.spirv.reflect import LOCAL_SIZE_ID, WORKGROUP

# By capability: the features that allow it, any one of which will do.
_CAPABILITIES = {
    9: "shaderFloat16 VK_AMD_gpu_shader_half_float",
    10: "shaderFloat64",
    11: "shaderInt64",
    12: "shaderBufferInt64Atomics shaderSharedInt64Atomics shaderImageInt64Atomics",
    22: "shaderInt16",
    25: "shaderImageGatherExtended",
    27: "shaderStorageImageMultisample",
    28: "shaderUniformBufferArrayDynamicIndexing",
    29: "shaderSampledImageArrayDynamicIndexing",
    30: "shaderStorageBufferArrayDynamicIndexing",
    31: "shaderStorageImageArrayDynamicIndexing",
    34: "imageCubeArray",
    39: "shaderInt8",
    41: "shaderResourceResidency",
    42: "shaderResourceMinLod",
    45: "imageCubeArray",
    48: "shaderStorageImageMultisample",
    4165: "shaderCoreBuiltins",
    4212: "shaderFloat8",
    4213: "shaderFloat8CooperativeMatrix",
    4423: "VK_EXT_shader_subgroup_ballot",
    4428: "workgroupMemoryExplicitLayout",
    4429: "workgroupMemoryExplicitLayout8BitAccess",
    4430: "workgroupMemoryExplicitLayout16BitAccess",
    4431: "VK_EXT_shader_subgroup_vote",
    4433: "storageBuffer16BitAccess",
    4434: "uniformAndStorageBuffer16BitAccess",
    4435: "storagePushConstant16",
    4436: "storageInputOutput16",
    4441: "variablePointersStorageBuffer",
    4442: "variablePointers",
    4448: "storageBuffer8BitAccess",
    4449: "uniformAndStorageBuffer8BitAccess",
    4450: "storagePushConstant8",
    4473: "shaderUntypedPointers",
    4484: "textureSampleWeighted",
    4485: "textureBoxFilter",
    4486: "textureBlockMatch",
    4498: "textureBlockMatch2",
    5016: "shaderImageInt64Atomics",
    5055: "shaderSubgroupClock shaderDeviceClock",
    5087: "shaderQuadControl",
    5116: "shaderBFloat16Type",
    5117: "shaderBFloat16DotProduct",
    5118: "shaderBFloat16CooperativeMatrix",
    5282: "imageFootprint",
    5288: "computeDerivativeGroupQuads",
    5302: "runtimeDescriptorArray",
    5304: "shaderUniformTexelBufferArrayDynamicIndexing",
    5305: "shaderStorageTexelBufferArrayDynamicIndexing",
    5306: "shaderUniformBufferArrayNonUniformIndexing",
    5307: "shaderSampledImageArrayNonUniformIndexing",
    5308: "shaderStorageBufferArrayNonUniformIndexing",
    5309: "shaderStorageImageArrayNonUniformIndexing",
    5311: "shaderUniformTexelBufferArrayNonUniformIndexing",
    5312: "shaderStorageTexelBufferArrayNonUniformIndexing",
    5345: "vulkanMemoryModel",
    5346: "vulkanMemoryModelDeviceScope",
    5347: "bufferDeviceAddress",
    5350: "computeDerivativeGroupLinear",
    5357: "cooperativeMatrixNV",
    5373: "shaderSMBuiltins",
    5394: "cooperativeVector",
    5404: "shaderFloat16VectorAtomics",
    5414: "shaderRawAccessChains",
    5425: "longVector",
    5426: "shader64BitIndexing",
    5430: "cooperativeMatrixReductions",
    5431: "cooperativeMatrixConversions",
    5432: "cooperativeMatrixPerElementOperations",
    5433: "cooperativeMatrixTensorAddressing",
    5434: "cooperativeMatrixBlockLoads",
    5435: "cooperativeVectorTraining",
    5584: "shaderIntegerFunctions2",
    5612: "shaderBufferFloat32AtomicMinMax shaderSharedFloat32AtomicMinMax"
    " shaderImageFloat32AtomicMinMax",
    5613: "shaderBufferFloat64AtomicMinMax shaderSharedFloat64AtomicMinMax",
    5616: "shaderBufferFloat16AtomicMinMax shaderSharedFloat16AtomicMinMax",
    5629: "shaderExpectAssume",
    6016: "shaderIntegerDotProduct",
    6017: "shaderIntegerDotProduct",
    6018: "shaderIntegerDotProduct",
    6019: "shaderIntegerDotProduct",
    6022: "cooperativeMatrix",
    6024: "shaderReplicatedComposites",
    6026: "shaderSubgroupRotate",
    6029: "shaderFloatControls2",
    6030: "shaderFmaFloat16 shaderFmaFloat32 shaderFmaFloat64",
    6033: "shaderBufferFloat32AtomicAdd shaderSharedFloat32AtomicAdd shaderImageFloat32AtomicAdd",
    6034: "shaderBufferFloat64AtomicAdd shaderSharedFloat64AtomicAdd",
    6095: "shaderBufferFloat16AtomicAdd shaderSharedFloat16AtomicAdd",
}
# With VK_KHR_format_feature_flags2 or Vulkan 1.3, these are allowed format by format instead.
_WITHOUT_FORMAT = {
    55: "shaderStorageImageReadWithoutFormat",
    56: "shaderStorageImageWriteWithoutFormat",
}
_CAPABILITIES |= dict(enumerate(SUBGROUP_OPERATIONS[:8], 61))
_SUBGROUP_OPCODES = range(333, 367)
# By execution mode: the property, less the width that the mode names.
_FLOAT_CONTROLS = {
    4459: "shaderDenormPreserveFloat",
    4460: "shaderDenormFlushToZeroFloat",
    4461: "shaderSignedZeroInfNanPreserveFloat",
    4462: "shaderRoundingModeRTEFloat",
    4463: "shaderRoundingModeRTZFloat",
}
_MODES = {
    LOCAL_SIZE_ID: "maintenance4",
    4421: "shaderSubgroupUniformControlFlow",
    6023: "shaderMaximalReconvergence",
}
_ATOMIC_STORE, _READ_CLOCK, _DEVICE_SCOPE = 228, 5056, 1
# By opcode: how the feature's name ends.
_ATOMICS = dict.fromkeys(range(227, 243), "Atomics")
_ATOMICS |= {5614: "AtomicMinMax", 5615: "AtomicMinMax", 6035: "AtomicAdd"}
_ATOMIC_PLACES = {WORKGROUP: "Shared", 11: "Image"}

# SPIR-V extensions whose Vulkan extension has another name, or is part of a Vulkan version.
# Any other is allowed by the Vulkan extension of the same name, with or without "shader_".
_EXTENSIONS: dict[str, tuple[str, tuple[int, int] | None]] = {
    "SPV_KHR_16bit_storage": ("VK_KHR_16bit_storage", (1, 1)),
    "SPV_KHR_device_group": ("VK_KHR_device_group", (1, 1)),
    "SPV_KHR_storage_buffer_storage_class": ("VK_KHR_storage_buffer_storage_class", (1, 1)),
    "SPV_KHR_variable_pointers": ("VK_KHR_variable_pointers", (1, 1)),
    "SPV_EXT_descriptor_indexing": ("VK_EXT_descriptor_indexing", (1, 2)),
    "SPV_KHR_8bit_storage": ("VK_KHR_8bit_storage", (1, 2)),
    "SPV_KHR_float_controls": ("VK_KHR_shader_float_controls", (1, 2)),
    "SPV_KHR_physical_storage_buffer": ("VK_KHR_buffer_device_address", (1, 2)),
    "SPV_EXT_physical_storage_buffer": ("VK_EXT_buffer_device_address", (1, 2)),
    "SPV_KHR_vulkan_memory_model": ("VK_KHR_vulkan_memory_model", (1, 2)),
    "SPV_KHR_integer_dot_product": ("VK_KHR_shader_integer_dot_product", (1, 3)),
    "SPV_KHR_non_semantic_info": ("VK_KHR_shader_non_semantic_info", (1, 3)),
    "SPV_KHR_terminate_invocation": ("VK_KHR_shader_terminate_invocation", (1, 3)),
    "SPV_EXT_shader_atomic_float16_add": ("VK_EXT_shader_atomic_float2", None),
    "SPV_EXT_shader_atomic_float_add": ("VK_EXT_shader_atomic_float", None),
    "SPV_EXT_shader_atomic_float_min_max": ("VK_EXT_shader_atomic_float2", None),
    "SPV_EXT_shader_image_int64": ("VK_EXT_shader_image_atomic_int64", None),
    "SPV_KHR_shader_ballot": ("VK_EXT_shader_subgroup_ballot", None),
    "SPV_KHR_subgroup_vote": ("VK_EXT_shader_subgroup_vote", None),
    "SPV_NV_shader_atomic_fp16_vector": ("VK_NV_shader_atomic_float16_vector", None),
    "SPV_NV_tensor_addressing": ("VK_NV_cooperative_matrix2", None),
}


@dataclass(frozen=True)
class Need:
    names: str
    """Features or extensions, any one of which will do."""
    since: tuple[int, int] | None = None
    """The Vulkan version that does as well."""


@if_malformed()
def features_for(module: Module, layouts: frozenset[str], driver: Driver, name: str) -> set[str]:
    """What to enable for the module. Raises Unsupported where the device lacks something."""
    device = device_of(driver)
    version, features = device.api_version, driver.profile.features
    needs = [*needs_of(module), *map(Need, layouts)]
    if module.version > device.spirv_version:
        if module.version != (1, 4) or "VK_KHR_spirv_1_4" not in features or version < (1, 1):
            versions = (*module.version, *version)
            raise Unsupported(
                name + " is SPIR-V {}.{}, too new for the device's Vulkan {}.{}".format(*versions)
            )
        needs.append(Need("VK_KHR_spirv_1_4"))
    enabled: set[str] = set()
    missing = set()
    for need in needs:
        present = features.intersection(need.names.split())
        core = need.since is not None and version >= need.since
        if not present and not core:
            missing.add(" or ".join(need.names.split()))
        enabled |= {each for each in present if not (core and each.startswith("VK_"))}
    if missing:
        raise Unsupported(f"the device lacks {', '.join(sorted(missing))}, which {name} needs")
    return enabled


def needs_of(module: Module) -> Iterator[Need]:
    for capability in module.capabilities:
        if capability in _CAPABILITIES:
            yield Need(_CAPABILITIES[capability])
        elif capability in _WITHOUT_FORMAT:
            yield Need(f"{_WITHOUT_FORMAT[capability]} VK_KHR_format_feature_flags2", (1, 3))
    for extension in module.extensions:
        vendor, _, rest = extension.removeprefix("SPV_").partition("_")
        namesakes = [f"VK_{vendor}_{rest}", f"VK_{vendor}_shader_{rest}"]
        named = next((name for name in namesakes if name in extensions()), " ".join(namesakes))
        yield Need(*_EXTENSIONS.get(extension, (named, None)))
    yield from (Need(_MODES[mode[1]]) for mode in module.modes if mode[1] in _MODES)
    yield from map(Need, set(_atomics(module)))
    for op, words in module.code:
        if op == _READ_CLOCK and words[2:] and words[2] in module.constants:
            on_device = module.constants[words[2]].operands == (_DEVICE_SCOPE,)
            yield Need("shaderDeviceClock" if on_device else "shaderSubgroupClock")
    for _, mode, *widths in module.modes:
        if mode in _FLOAT_CONTROLS and widths:
            yield Need(f"{_FLOAT_CONTROLS[mode]}{widths[0]}")
    variables = [variable.operands for variable in module.variables.values()]
    if any(operands[0] == WORKGROUP and len(operands) > 1 for operands in variables):
        yield Need("shaderZeroInitializeWorkgroupMemory")
    results = {words[0] for op, words in module.code if op in _SUBGROUP_OPCODES and words}
    if any(_extended(module, result) for result in results):
        yield Need("shaderSubgroupExtendedTypes")


def _atomics(module: Module) -> Iterator[str]:
    """One capability serves buffers, shared memory and images, which each have a feature."""
    types = {result: variable.type for result, variable in module.variables.items()}
    for op, words in module.code:
        if len(words) > 1 and words[0] in module.types:
            types[words[1]] = words[0]
        if op not in _ATOMICS or len(words) < 4:
            continue
        operand = 0 if op == _ATOMIC_STORE else 2
        pointer = module.types.get(types.get(words[operand], 0))
        if not pointer or pointer.op != Op.POINTER or len(pointer.operands) != 2:
            continue
        place = _ATOMIC_PLACES.get(pointer.operands[0], "Buffer")
        number = module.types.get(pointer.operands[1])
        if number and number.op == Op.FLOAT and number.operands:
            yield f"shader{place}Float{number.operands[0]}{_ATOMICS[op]}"
        elif number and number.op == Op.INT and number.operands[:1] == (64,):
            yield f"shader{place}Int64Atomics"


def _extended(module: Module, type_id: int) -> bool:
    kind = module.types.get(type_id)
    if kind and kind.op == Op.VECTOR:
        kind = module.types.get(kind.operands[0])
    if kind is None or kind.op not in (Op.INT, Op.FLOAT):
        return False
    return kind.operands[0] < 32 or (kind.op == Op.INT and kind.operands[0] > 32)
