"""Creates a captured pipeline again, as its program did."""

import struct

from harness.apis.vulkan.decoder import ROBUSTNESS
from harness.apis.vulkan.driver import DEVICE_LOCAL, HOST_VISIBLE, device_of
from harness.apis.vulkan.matrices import missing_matrix
from harness.capture.model import Allocation, Shader
from harness.gpu.device import Gpu
from harness.gpu.errors import DeviceLost, DriverError, Skipped, Unsupported
from harness.gpu.kernel import Kernel
from harness.gpu.pipeline import Binding, Pipeline, PushRange
from harness.gpu.spirv import tools
from harness.gpu.spirv.module import Module
from harness.gpu.spirv.reflect import reflect

_DISPATCH_BASE, _STATISTICS = 0x10, 0xC0
_VARYING_SUBGROUPS, _FULL_SUBGROUPS = 1, 2
_LAST_PLAIN_DESCRIPTOR = 9
_MATRICES = b"SPV_KHR_cooperative_matrix"


def replay(shader: Shader, gpu: Gpu, remarks: bool) -> None:
    try:
        create_kernel(shader, gpu)
    except (DriverError, DeviceLost):
        if remarks:
            complaint, _ = tools.examine(shader.code)
            if complaint:
                gpu.note(f"spirv-val rejects it: {complaint}")
        raise


def create_kernel(shader: Shader, gpu: Gpu) -> Kernel | None:
    kinds = {row[2] for row in shader.bindings or () if row[2] > _LAST_PLAIN_DESCRIPTOR}
    if kinds:
        raise Skipped(f"{shader.name} has the descriptor type {min(kinds)}, which is not replayed")
    asked = {
        "subgroupSizeControl": shader.stage_flags & _VARYING_SUBGROUPS or shader.subgroup_size,
        "computeFullSubgroups": shader.stage_flags & _FULL_SUBGROUPS,
        "pipelineRobustness": shader.robustness,
        "VK_VERSION_1_1": shader.flags & _DISPATCH_BASE,
    }
    gpu.require(*(feature for feature, needed in asked.items() if needed))
    # Programs enable all that their device offers. Only what the shader declares is required.
    gpu.require(*gpu.features.intersection(shader.features))
    statistics = "pipelineExecutableInfo" in gpu.features.intersection(shader.features)
    program = gpu.program(shader.code, name=shader.title, validate=False)
    if shader.bindings is None and not shader.entry:
        # The program got no further than the module.
        return None
    bindings = push_ranges = None
    if shader.bindings is not None:
        bindings = [
            Binding(group, binding, kind, count, stages)
            for group, binding, kind, count, stages in shader.bindings
        ]
        push_ranges = [PushRange(*row) for row in shader.push_ranges]
    pipeline = Pipeline(
        bindings=bindings,
        push_ranges=push_ranges,
        sets=shader.sets,
        flags=shader.flags if statistics else shader.flags & ~_STATISTICS,
        stage_flags=shader.stage_flags,
        chain=[(ROBUSTNESS, struct.pack("<4I", *shader.robustness))] if shader.robustness else (),
    )
    if shader.stage_flags & _FULL_SUBGROUPS and not shader.subgroup_size:
        _check_full_subgroups(shader, gpu)
    if _MATRICES in shader.code:
        _check_matrices(shader, gpu)
    return program.kernel(
        shader.entry or None,
        constants=dict(shader.constants),
        subgroup_size=shader.subgroup_size or None,
        pipeline=pipeline,
    )


def _check_full_subgroups(shader: Shader, gpu: Gpu) -> None:
    varying = shader.stage_flags & _VARYING_SUBGROUPS
    size = gpu.limits.subgroup_size
    if varying:
        size = max(gpu.limits.subgroup_sizes, default=0)
    width = reflect(Module(shader.code), shader.entry, dict(shader.constants)).local[0]
    if size and width % size:
        raise Unsupported(f"{shader.name} needs full subgroups, and {size} does not divide {width}")


def _check_matrices(shader: Shader, gpu: Gpu) -> None:
    """Programs choose their constants from the shapes that their own device had."""
    missing = missing_matrix(Module(shader.code), dict(shader.constants), gpu.matrix_shapes())
    if missing:
        raise Unsupported(
            f"{shader.title} has cooperative matrices of {missing}, unlike the device"
        )


def replay_allocation(allocation: Allocation, gpu: Gpu) -> None:
    memory_type = None
    if allocation.host:
        memory_type = device_of(gpu.driver).types_with(HOST_VISIBLE, avoided=DEVICE_LOCAL)[0]
    gpu.allocate(allocation.size, memory_type=memory_type)
