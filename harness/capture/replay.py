"""A capture as cases: one for each shader, and two for each API's memory."""

import re
import struct
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from harness.apis.vulkan.driver import DEVICE_LOCAL, HOST_VISIBLE, device_of
from harness.capture.folder import digest_of, read_capture
from harness.capture.model import ROBUSTNESS, Allocation, Capture, Shader, shape_of, texel_of
from harness.capture.needs import lacking
from harness.gpu.errors import CaseError, CompileError, Skipped, Unsupported
from harness.gpu.filecase import FileCase
from harness.gpu.spirv import tools
from harness.results.cell import Api

if TYPE_CHECKING:
    from harness.gpu.device import Gpu

ALL_SHADERS = "all-shaders"
_DISPATCH_BASE, _STATISTICS = 0x10, 0xC0
_VARYING_SUBGROUPS, _FULL_SUBGROUPS = 1, 2
_LAST_PLAIN_DESCRIPTOR = 9
_MISSING_INCLUDE = re.compile(r"file not found|(?:cannot|could not) open (?:source|include)", re.I)


def cases_of(capture: Capture) -> list[FileCase]:
    cases = [
        FileCase(shader.name, shader.api, shader.digest[:16], partial(compile_shader, shader))
        for shader in capture.shaders
    ]
    groups: list[tuple[str, Api, tuple[Allocation, ...]]] = [
        ("largest-allocation", api, (one,)) for api, one in capture.largest
    ]
    groups += [("peak-allocations", api, held) for api, held in capture.allocations]
    return cases + [
        FileCase(name, api, digest_of(held), partial(allocate, held)) for name, api, held in groups
    ]


def version_cases(folder: Path, captured: Sequence[Path]) -> list[FileCase]:
    """The cases of a subject's version, named from its folder. Raises InputError.

    Shaders change their names from one version to the next, so each capture also has a case for
    all of its shaders together. That one pairs across versions.
    """
    return [
        # What was captured is the subject's, so a change in it never makes a case an edited one.
        replace(case, name=(path.relative_to(folder) / case.name).as_posix(), digest="captured")
        for path in captured
        for capture in [read_capture(path)]
        for case in (*cases_of(capture), *_wholes(capture))
    ]


def _wholes(capture: Capture) -> Iterator[FileCase]:
    for api in Api:
        if own := [shader for shader in capture.shaders if shader.api == api]:
            yield FileCase(ALL_SHADERS, api, "", partial(_compile_all, own))


def _compile_all(shaders: Sequence[Shader], gpu: "Gpu") -> None:
    """A failure comes first. Short of one, a shader that was not built keeps it from a pass."""
    unbuilt: list[Exception] = []
    for shader in shaders:
        try:
            with gpu.step(shader.name):
                compile_shader(shader, gpu, remarks=False)
        except (Unsupported, Skipped) as reason:
            unbuilt.append(reason)
    if unbuilt:
        raise type(unbuilt[0])(f"{len(unbuilt)} of {len(shaders)} were not built: {unbuilt[0]}")


def compile_shader(shader: Shader, gpu: "Gpu", remarks: bool = True) -> None:
    """Builds it as the program did, and leaves it alive as the program did."""
    if shader.omitted and remarks:
        gpu.note(f"Replayed without {', '.join(shader.omitted)}")
    if shader.api == Api.OPENCL:
        _build_program(shader, gpu)
    else:
        _create_pipeline(shader, gpu, remarks)


def _build_program(shader: Shader, gpu: "Gpu") -> None:
    name = shader.name + shader.suffix
    source = shader.code.decode(errors="surrogateescape") if shader.suffix == ".cl" else shader.code
    try:
        program = gpu.program(source, options=shader.options, name=name, validate=False)
    except CompileError as error:
        if missing := lacking(shader, error, gpu.features):
            reason = f"the device lacks {', '.join(missing)}, which {shader.name} needs"
            raise Unsupported(reason) from None
        if _MISSING_INCLUDE.search(error.log):
            raise CaseError(f"{name} includes a file that was not captured: {error.log}") from None
        raise
    for kernel in program.kernels:
        program.kernel(kernel)


def _create_pipeline(shader: Shader, gpu: "Gpu", remarks: bool) -> None:
    from harness.gpu.pipeline import Binding, Pipeline, PushRange

    if kinds := {row[2] for row in shader.bindings or () if row[2] > _LAST_PLAIN_DESCRIPTOR}:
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
    program = gpu.program(shader.code, name=shader.name, validate=False)
    if remarks and (complaint := tools.examine(shader.code)[0]):
        gpu.note(f"spirv-val rejects it: {complaint}")
    if shader.bindings is None and not shader.entry:
        # The program got no further than the module.
        return
    pipeline = Pipeline(
        bindings=None
        if shader.bindings is None
        else [
            Binding(group, binding, kind, count, stages)
            for group, binding, kind, count, stages in shader.bindings
        ],
        push_ranges=None
        if shader.bindings is None
        else [PushRange(*r) for r in shader.push_ranges],
        sets=shader.sets,
        flags=shader.flags if statistics else shader.flags & ~_STATISTICS,
        stage_flags=shader.stage_flags,
        chain=[(ROBUSTNESS, struct.pack("<4I", *shader.robustness))] if shader.robustness else (),
    )
    if shader.stage_flags & _FULL_SUBGROUPS and not shader.subgroup_size:
        _check_full_subgroups(shader, gpu)
    program.kernel(
        shader.entry or None,
        constants=dict(shader.constants),
        subgroup_size=shader.subgroup_size or None,
        pipeline=pipeline,
    )


def _check_full_subgroups(shader: Shader, gpu: "Gpu") -> None:
    from harness.gpu.spirv.module import Module
    from harness.gpu.spirv.reflect import reflect

    varying = shader.stage_flags & _VARYING_SUBGROUPS
    size = max(gpu.limits.subgroup_sizes, default=0) if varying else gpu.limits.subgroup_size
    width = reflect(Module(shader.code), shader.entry, dict(shader.constants)).local[0]
    if size and width % size:
        raise Unsupported(f"{shader.name} needs full subgroups, and {size} does not divide {width}")


def allocate(allocations: Sequence[Allocation], gpu: "Gpu") -> None:
    """Holds them all at once. Buffers are written and checked, images written."""
    for number, each in enumerate(allocations, 1):
        with gpu.step(f"allocation {number} of {len(allocations)}"):
            if each.image:
                shape, layered = shape_of(each.image)
                channels, width = texel_of(each.image)
                how = {"layered": layered, "dimensions": len(shape) - layered}
                gpu.empty_image((*shape, channels), f"u{width}", format=each.image[1:3], **how)
            elif each.host and gpu.api == Api.VULKAN:
                kind = device_of(gpu.driver).types_with(HOST_VISIBLE, avoided=DEVICE_LOCAL)[0]
                gpu.allocate(each.size, memory_type=kind)
            else:
                gpu.allocate(each.size)
