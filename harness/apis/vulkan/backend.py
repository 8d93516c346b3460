"""Vulkan, as the rest of the harness sees it."""

from harness.apis.interface import Backend
from harness.apis.vulkan import (
    buffers,
    codes,
    conformance,
    describe,
    features,
    images,
    registry,
    replay,
    software,
    specimens,
    statistics,
)
from harness.apis.vulkan.decoder import VulkanDecoder
from harness.apis.vulkan.launches.declared import declared
from harness.apis.vulkan.launches.replayer import VulkanReplayer
from harness.apis.vulkan.launches.script import script
from harness.apis.vulkan.launches.stand_in import stand_in
from harness.apis.vulkan.matrices import matrix_shapes
from harness.apis.vulkan.program import VulkanProgram
from harness.gpu.context import Context
from harness.gpu.kernel import Build, Program
from harness.gpu.source import Language
from harness.gpu.spirv import tools


class Vulkan(Backend):
    title = "Vulkan"

    error_names = codes.NAMES
    device_lost = frozenset({-4})
    out_of_memory = frozenset({-1, -2})

    loader = describe.LOADER
    identity_keys = ("deviceName", "deviceType", "driverVersion")
    # A driver names itself only in the answer to `query`.
    lists_driver_version = False
    strings = staticmethod(describe.strings)
    describe = staticmethod(describe.describe)

    software_driver = staticmethod(software.software_driver)

    extension_pattern = r"VK_[A-Z]+_\w+"
    feature_names = staticmethod(features.known)
    feature_alias = staticmethod(registry.member_name)

    languages = (Language.GLSL, Language.ASSEMBLY, Language.SPIRV)
    case_suffixes = (".comp", ".spv")
    kernel_suffixes = (".comp", ".spv", ".spvasm", ".glsl", ".h")

    statistics = staticmethod(statistics.statistics)

    counted_objects = buffers.COUNTED
    buffer_fields = staticmethod(buffers.buffer_fields)
    buffer_address = staticmethod(buffers.buffer_address)
    memory_types = staticmethod(buffers.memory_types)
    matrix_shapes = staticmethod(matrix_shapes)

    image_format = staticmethod(images.image_format)
    image_fields = staticmethod(images.image_fields)
    image_over = staticmethod(images.image_over)
    sampler_fields = staticmethod(images.sampler_fields)

    kernels = conformance.KERNELS
    trial = conformance.VulkanTrial

    decoder = VulkanDecoder
    replay_allocation = staticmethod(replay.replay_allocation)
    replay = staticmethod(replay.replay)
    declared = staticmethod(declared)
    replayer = staticmethod(VulkanReplayer)
    script = staticmethod(script)
    stand_in = staticmethod(stand_in)
    specimen_of_file = staticmethod(specimens.specimen_of_file)
    specimens_of_cell = staticmethod(specimens.specimens_of_cell)

    def program(self, context: Context, build: Build) -> Program:
        return VulkanProgram(context, build)

    def shader_suffix(self, code: bytes) -> str:
        return ".spv"

    def spirv_complaint(self, spirv: bytes) -> str:
        return tools.examine(spirv)[0]


BACKEND = Vulkan()
