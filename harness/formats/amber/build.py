"""A script's shaders and pipelines on a device."""

import re
from dataclasses import replace
from functools import cache

from harness.apis.vulkan.program import VulkanProgram
from harness.formats.amber.model import Compute, Script, Shader
from harness.gpu.device import Gpu
from harness.gpu.errors import CaseError, Unsupported
from harness.gpu.kernel import Kernel
from harness.gpu.pipeline import Binding, Descriptor, Pipeline, PushRange
from harness.gpu.source import Flattened, Language
from harness.gpu.spirv import tools
from harness.gpu.spirv.reflect import Interface, reflect

_VARYING_SIZE, _FULL_SUBGROUPS = 1, 2
_STATIC = {
    Descriptor.UNIFORM_BUFFER_DYNAMIC: Descriptor.UNIFORM_BUFFER,
    Descriptor.STORAGE_BUFFER_DYNAMIC: Descriptor.STORAGE_BUFFER,
}


def build(script: Script, gpu: Gpu) -> dict[Compute, Kernel]:
    """Every pipeline, run or not, as Amber does."""
    for name, place in script.features.items():
        with gpu.step(str(place)):
            gpu.require(name)
    default = "spv1.4" if "VK_KHR_spirv_1_4" in script.features else None

    @cache
    def program_of(shader: Shader, passes: tuple[str, ...]) -> VulkanProgram:
        spirv = _spirv(shader, shader.target or default, passes)
        with gpu.step(str(shader.place)):
            program = gpu.program(spirv, name=shader.source.name)
        assert isinstance(program, VulkanProgram)
        if shader.source.language != Language.SPIRV:
            text = {shader.source.name + shader.source.language.value: shader.source.data}
            program.code = replace(program.code, files={**text, **program.code.files})
        return program

    kernels = {}
    for pipeline in script.pipelines.values():
        assert pipeline.shader
        program = program_of(pipeline.shader, pipeline.passes)
        with gpu.step(str(pipeline.place)):
            kernels[pipeline] = _kernel(pipeline, program, gpu)
    return kernels


def _spirv(shader: Shader, target: str | None, passes: tuple[str, ...]) -> bytes:
    source, spirv = shader.source, shader.source.data
    try:
        if source.language == Language.GLSL:
            spirv = tools.compile_glsl(source, Flattened(source.text), {}, (), target)
        elif source.language == Language.ASSEMBLY:
            spirv = tools.assemble(source, target)
    except CaseError as error:
        located = re.match(rf"{re.escape(source.name)}:(\d+): (.*)", str(error), re.DOTALL)
        if located is None:
            raise shader.place.error(str(error)) from None
        place = replace(shader.start, line=shader.start.line + int(located[1]) - 1)
        raise place.error(located[2]) from None
    if not passes:
        return spirv
    done = tools.run_tool("spirv-opt", [*passes, "-o", "-", "-"], spirv)
    if done.returncode:
        raise shader.place.error(f"spirv-opt: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout


def _kernel(pipeline: Compute, program: VulkanProgram, gpu: Gpu) -> Kernel:
    entry = program.choose(pipeline.entry)
    interface = reflect(program.module, entry, pipeline.constants)
    _check_types(pipeline, interface)
    push_ranges = None
    if pipeline.push and pipeline.push.content.size:
        whole_words = -(-pipeline.push.content.size // 4) * 4
        push_ranges = [PushRange(0, max(whole_words, interface.push_size))]
    stage_flags = 0
    if pipeline.varying_subgroups:
        stage_flags |= _VARYING_SIZE
    if pipeline.full_subgroups:
        stage_flags |= _FULL_SUBGROUPS
    size = _subgroup_size(pipeline, interface, gpu)
    spelled_out = Pipeline(
        bindings=[Binding(*at, bind.type, len(bind.items)) for at, bind in pipeline.binds.items()],
        push_ranges=push_ranges,
        stage_flags=stage_flags,
    )
    return program.kernel(
        entry, constants=pipeline.constants, subgroup_size=size, pipeline=spelled_out
    )


def _check_types(pipeline: Compute, interface: Interface) -> None:
    """A driver may do anything with a layout that does not fit the shader."""
    for wanted in interface.bindings:
        bind = pipeline.binds.get((wanted.set, wanted.binding))
        if bind is None or not wanted.used:
            continue
        serves = {_STATIC.get(bind.type, bind.type)}
        if bind.type == Descriptor.COMBINED_IMAGE_SAMPLER:
            serves |= {Descriptor.SAMPLER, Descriptor.SAMPLED_IMAGE}
        if wanted.type not in serves or wanted.count > len(bind.items):
            kind = Descriptor(wanted.type).name.lower().replace("_", " ")
            raise CaseError(
                f"line {bind.place.line} does not fit the shader, which takes"
                f" {wanted.count or 'some'} of {kind} there"
            )


def _subgroup_size(pipeline: Compute, interface: Interface, gpu: Gpu) -> int | None:
    asked = pipeline.subgroup_size
    if asked or pipeline.varying_subgroups:
        gpu.require("subgroup_size_control")
    ends = {"MIN": gpu.raw.get("minSubgroupSize"), "MAX": gpu.raw.get("maxSubgroupSize")}
    size: int | None = ends[asked] if isinstance(asked, str) else asked
    if pipeline.full_subgroups:
        gpu.require("computeFullSubgroups")
        usual = ends["MAX"] if pipeline.varying_subgroups else gpu.limits.subgroup_size
        width = size or usual or 1
        if interface.local[0] % width:
            raise Unsupported(f"a local size of {interface.local} cannot fill subgroups of {width}")
    return size
