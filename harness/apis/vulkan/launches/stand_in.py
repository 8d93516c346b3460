"""A launch as the CPU driver can run it, where its GPU had other subgroups."""

import math
from dataclasses import replace
from functools import lru_cache

import msgspec

from harness.apis.vulkan.launches.arguments import Range, arguments_of
from harness.apis.vulkan.launches.declared import contents_in
from harness.apis.vulkan.software import with_subgroups_of
from harness.capture.launches.model import Launch, Memory, StandIn
from harness.capture.model import Shader
from harness.gpu.errors import Unsupported
from harness.gpu.pipeline import Descriptor
from harness.gpu.spirv.emulated_subgroups import with_emulated_subgroups
from harness.gpu.spirv.module import Module
from harness.gpu.spirv.reflect import reflect
from harness.gpu.spirv.subgroups import MATRICES, without_reconvergence

_COMPUTE_STAGE = 0x20
_FLAG_BYTES = 4


def stand_in(launch: Launch) -> StandIn | None:
    """Raises Unsupported."""
    shader, arguments = launch.shader, arguments_of(launch)
    assert shader
    size = shader.subgroup_size or arguments.subgroup_size
    if not size or not contents_in(shader).subgroups:
        return None
    if env := with_subgroups_of(size):
        return StandIn(launch, env)
    if Module(shader.code).capabilities & MATRICES:
        raise Unsupported(f"its cooperative matrices need subgroups of {size}")
    flag = Range(_free_set(shader), 0, 0, len(launch.memories), 0, _FLAG_BYTES)
    changed = msgspec.structs.replace(
        arguments, buffers=(*arguments.buffers, flag), subgroup_size=size
    )
    emulated = replace(
        launch,
        shader=_emulated(shader, size),
        arguments=msgspec.to_builtins(changed),
        memories=(*launch.memories, Memory(_FLAG_BYTES, ())),
    )
    return StandIn(
        emulated, {}, f"its subgroups of {size} are emulated only where they keep in step"
    )


def _free_set(shader: Shader) -> int:
    return max([shader.sets, *(group + 1 for group, _ in contents_in(shader).bindings)])


@lru_cache(maxsize=64)
def _emulated(shader: Shader, size: int) -> Shader:
    local = reflect(Module(shader.code), shader.entry, dict(shader.constants)).local
    group, bindings = _free_set(shader), shader.bindings
    code = with_emulated_subgroups(
        without_reconvergence(shader.code), size, math.prod(local), group
    )
    if bindings is not None:
        bindings = (*bindings, (group, 0, int(Descriptor.STORAGE_BUFFER), 1, _COMPUTE_STAGE))
    return replace(
        shader,
        code=code,
        sets=group + 1,
        bindings=bindings,
        subgroup_size=0,
        stage_flags=0,
        called=shader.name,
    )
