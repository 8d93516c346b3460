"""Making Vulkan shader modules and pipelines, and launching them."""

import json
import math
import re
import shlex
import struct
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from harness.apis.vulkan import descriptors
from harness.apis.vulkan.buffers import ADDRESSES
from harness.apis.vulkan.driver import STATISTICS
from harness.apis.vulkan.images import for_integers
from harness.apis.vulkan.names import of_label
from harness.apis.vulkan.needs import features_for
from harness.apis.vulkan.push import pack_push
from harness.apis.vulkan.statistics import CAPTURE_STATISTICS, PipelineHandle
from harness.gpu.arrays import count
from harness.gpu.buffer import Buffer
from harness.gpu.context import Context, Handle, Launch
from harness.gpu.errors import CaseError, Unsupported
from harness.gpu.image import Image
from harness.gpu.kernel import (
    Build,
    Geometry,
    Kernel,
    Program,
    check_divides,
    check_local,
    padded,
)
from harness.gpu.pipeline import Bound, Pipeline, Push, PushRange
from harness.gpu.sampler import Sampler
from harness.gpu.source import Language, encode, flatten, include_folders, without_comments
from harness.gpu.spirv import tools
from harness.gpu.spirv.constants import pack_constants, shared_defaults
from harness.gpu.spirv.module import Module
from harness.gpu.spirv.reflect import Binding, Descriptor, Interface, reflect
from harness.gpu.trace import Code
from harness.results.cell import Stage
from harness.runner.protocol import Record
from harness.textfile import decode

PIPELINE = "pipeline.json"
_REQUIRED_SUBGROUP_SIZE = 1000225001
_COMPUTE = 0x20
_GODOT_SECTION = re.compile(r"^[ \t]*#\[(\w+)\]", re.MULTILINE)


class VulkanProgram(Program):
    def __init__(self, context: Context, build: Build) -> None:
        super().__init__(context, build)
        name = build.source.name
        spirv, files = _spirv(build)
        try:
            self.module = Module(spirv)
        except CaseError as error:
            raise CaseError(f"{name}: {error}") from None
        complaint, layouts = "", frozenset[str]()
        # Scalar layout allows every other. spirv-val costs a tenth of a compile.
        if build.validate or "scalarBlockLayout" not in context.required:
            complaint, layouts = tools.examine(spirv)
        if complaint and build.validate:
            raise CaseError(f"{name} is not valid SPIR-V for Vulkan: {complaint}")
        self.needs = set(features_for(self.module, layouts, context.driver, name))
        context.require(self.needs)
        self.kernels = tuple(self.module.entries)
        self.code = Code(name, {**files, f"{name.removesuffix('.spv')}.spv": spirv}, own=build.own)
        fields = {"spirv": spirv if build.cached else self.module.salted()}
        self.handle = Handle("program", fields, Stage.COMPILE, self.code)
        self.compile_time = context.create(self.handle).get("elapsed", 0) / 1e9

    def kernel(
        self,
        name: str | None = None,
        *,
        constants: Mapping[Any, object] | None = None,
        subgroup_size: int | None = None,
        pipeline: Pipeline | None = None,
    ) -> "VulkanKernel":
        packed = pack_constants(self.module, constants or {})
        # A replay, which is not validated, sets just the constants that its program did.
        if self.build.validate:
            packed = shared_defaults(self.module) | packed
        return VulkanKernel(self, self.choose(name), packed, subgroup_size, pipeline or Pipeline())

    def binary(self) -> bytes:
        return self.module.spirv

    def with_local(self, local: tuple[int, ...]) -> "VulkanProgram":
        """Made anew with this local size, if its source leaves that to the host as ncnn's do."""
        source = self.build.source
        if source.language != Language.GLSL:
            return self
        if "local_size_" in without_comments(decode(self.code.files[source.name])):
            return self
        sizes = "local_size_x = {}, local_size_y = {}, local_size_z = {}".format(*local)
        limits = self.context.limits
        check_local(limits, local, limits.max_workgroup, source.name)
        source = replace(source, data=encode(f"{source.text}\nlayout({sizes}) in;\n"))
        program = VulkanProgram(self.context, replace(self.build, source=source))
        program.handle.parent = self.handle
        return program


def _spirv(build: Build) -> tuple[bytes, dict[str, bytes]]:
    """The module, and the text that it was made from."""
    source = build.source
    if source.language != Language.GLSL and (build.macros or build.options):
        raise CaseError(f"{source.name} is already SPIR-V, so it takes no defines or options")
    if source.language == Language.SPIRV:
        return source.data, {}
    if source.language == Language.ASSEMBLY:
        return tools.assemble(source, build.target), {source.name: source.data}
    try:
        options = shlex.split(build.options)
    except ValueError as error:
        raise CaseError(f"cannot split the options {build.options!r}: {error}") from None
    flat = flatten(source, include_folders(options), build.macros)
    flat.text = _compute_section(flat.text)
    spirv = tools.compile_glsl(source, flat, build.macros, options, build.target)
    return spirv, {source.name: encode(flat.text)}


def _compute_section(text: str) -> str:
    """What Godot compiles of a file with tags such as `#[compute]`. Lines keep their numbers."""
    before, *parts = _GODOT_SECTION.split(text)
    if "compute" not in parts[::2]:
        return text
    for tag, section in zip(parts[::2], parts[1::2], strict=True):
        before += section if tag == "compute" else "\n" * section.count("\n")
    # Where the engine would put the macros of a variant, which `defines` gives here.
    return before.replace("#VERSION_DEFINES", "")


class VulkanKernel(Kernel):
    local: tuple[int, ...]

    def __init__(
        self,
        program: VulkanProgram,
        entry: str,
        constants: Mapping[int, bytes],
        subgroup_size: int | None,
        pipeline: Pipeline,
    ) -> None:
        context = program.context
        # A captured shader's name holds its entry point's, and a hash that tells it from others.
        says_more = not of_label(entry) or program.code.name.startswith(f"{entry}-")
        name = program.code.name if says_more else entry
        self.interface = interface = reflect(program.module, entry, constants)
        self.local, self.local_memory = interface.local, interface.shared
        self.max_workgroup = context.limits.max_workgroup
        self._layout = _layout(interface, pipeline, name)
        whole = [PushRange(0, interface.push_size)] if interface.push_size else []
        self._ranges = whole if pipeline.push_ranges is None else pipeline.push_ranges
        sets = max([pipeline.sets or 0, *(group + 1 for group, _ in self._layout)])
        self._check(context, sets, name)
        stage_chain = list(pipeline.stage_chain)
        if subgroup_size is not None:
            stage_chain.append(_subgroups_of(context, subgroup_size, self.local))
        fields = {
            "program": context.alive(program.handle),
            "name": entry,
            "sets": sets,
            "bindings": [
                {"set": b.set, "binding": b.binding, "type": b.type, "count": b.count}
                | {"stages": b.stages}
                for b in self._layout.values()
            ],
            "push_ranges": [vars(each) for each in self._ranges],
            "constants": [{"id": number, "data": data} for number, data in constants.items()],
            "flags": pipeline.flags,
            "stage_flags": pipeline.stage_flags,
            "chain": [{"stype": stype, "body": body} for stype, body in pipeline.chain],
            "stage_chain": [{"stype": stype, "body": body} for stype, body in stage_chain],
            "cache": pipeline.cache,
        }
        said = _beyond_the_module(program, fields, pipeline, subgroup_size)
        code = replace(program.code, name=name, files={**program.code.files, **said})
        if not context.driver.executes and STATISTICS in context.features:
            # Mesa compiles alike with this flag, so one compile serves.
            fields["flags"] = pipeline.flags | CAPTURE_STATISTICS
        handle = PipelineHandle("kernel", fields, Stage.COMPILE, code, program.handle)
        reply = context.create(handle)
        handle.cpu_time = reply.get("cpu", 0) / 1e9
        super().__init__(program, name, handle, reply.get("elapsed", 0))
        self._made = program, entry, constants, subgroup_size, pipeline
        self._resized: dict[tuple[int, ...], VulkanKernel] = {}
        self._sampler: Sampler | None = None

    def _check(self, context: Context, sets: int, name: str) -> None:
        limits = context.limits
        check_local(limits, self.local, limits.max_workgroup, name)
        pushed = max((each.offset + each.size for each in self._ranges), default=0)
        for needed, most, what in (
            (self.local_memory, limits.local_memory, "shared memory"),
            (pushed, limits.max_scalars, "push constants"),
        ):
            if needed > most:
                raise Unsupported(f"{name} needs {needed} bytes of {what}; the device has {most}")
        descriptors.check_layout(context, list(self._layout.values()), sets, name)

    def binary(self) -> bytes:
        if self.handle.fields["cache"] is None:
            raise CaseError('only a kernel made with Pipeline(cache=b"") has a cache to read')
        fields = {"id": self._context.alive(self.handle)}
        return bytes(
            self._context.request(Stage.COMPILE, "binary", fields, self.handle.code)["data"]
        )

    def _launch(self, args: Sequence[object], geometry: Geometry, checked: bool) -> Launch:
        if geometry.local and padded(geometry.local) != self.local:
            return self._with_local(padded(geometry.local))._launch(args, geometry, checked)
        groups = self._groups(geometry, checked)
        bound, values = self._arguments(args)
        arguments = [
            descriptors.describe(
                self._context, each, self._layout[each.set, each.binding], self.name, checked
            )
            for each in bound
        ]
        record: Record = {"kernel": self.handle.id, "groups": groups, "arguments": arguments}
        offsets = {(each.set, each.binding, each.element): each.dynamic_offset for each in bound}
        record["dynamic_offsets"] = [
            offsets.get((*place, element), 0)
            for place, binding in self._layout.items()
            for element in range(binding.count if binding.type in descriptors.DYNAMIC else 0)
        ]
        push = self._within_ranges(pack_push(values, self.interface, self.name))
        if push:
            record |= {"push": push.data, "push_offset": push.offset}
        uses = [part.handle for each in bound for part in (each.resource, each.sampler) if part]
        writable = (each for each in bound if self._layout[each.set, each.binding].writable)
        writes = [each.resource.handle for each in writable]
        # Through a reference, a shader can reach any buffer whose address the case has taken.
        reached = []
        if ADDRESSES in self._made[0].needs:
            reached = [each for each in list(self._context.handles.values()) if each.address]
        assert self.handle.code
        return Launch(self.handle, record, self.handle.code, (*uses, *reached), (*writes, *reached))

    def _arguments(self, args: Sequence[object]) -> tuple[list[Bound], list[object]]:
        flat: list[object] = []
        for arg in args:
            if isinstance(arg, list):
                flat += arg
            else:
                flat.append(arg)
        bound = [arg for arg in flat if isinstance(arg, Bound)]
        resources = [arg for arg in flat if isinstance(arg, Buffer | Image | Sampler)]
        values = [arg for arg in flat if not isinstance(arg, Bound | Buffer | Image | Sampler)]
        if bound and resources:
            raise CaseError(f"{self.name}: either all resources name their binding, or none")
        if not bound and (resources or any(each.used for each in self.interface.bindings)):
            arrays = any(isinstance(value, np.ndarray) and value.ndim for value in values)
            hint = ". An array goes on the device with buffer()" if arrays else ""
            bound = descriptors.in_order(resources, list(self._layout.values()), self.name, hint)
        descriptors.check_complete(bound, self._layout, self.interface.bindings, self.name)
        return _with_borders([self._with_sampler(each) for each in bound], self._layout), values

    def _with_sampler(self, bound: Bound) -> Bound:
        combined = self._layout[bound.set, bound.binding].type == Descriptor.COMBINED_IMAGE_SAMPLER
        if bound.sampler or not combined:
            return bound
        self._sampler = self._sampler or Sampler(self._context, True, "edge", "nearest")
        return replace(bound, sampler=self._sampler)

    def _within_ranges(self, push: Push | None) -> Push | None:
        """Vulkan refuses bytes outside the layout's ranges, and no shader could read them."""
        if push is None or not push.data:
            return None
        if not self._ranges:
            raise CaseError(f"{self.name} has no push constants")
        start = max(push.offset, min(each.offset for each in self._ranges))
        end = max(each.offset + each.size for each in self._ranges)
        data = push.data[start - push.offset : max(end - push.offset, 0)]
        if not data:
            return None
        # Vulkan takes whole words.
        return Push(data + bytes(-len(data) % 4), start)

    def _groups(self, geometry: Geometry, checked: bool) -> tuple[int, ...]:
        if any(geometry.offset or ()):
            raise CaseError("Vulkan has no global offset. Pass it as a push constant")
        groups = padded(geometry.grid or geometry.groups or ())
        if geometry.grid:
            check_divides(groups, self.local)
            groups = tuple(size // part for size, part in zip(groups, self.local, strict=True))
        most = self._context.limits.max_groups
        if checked and any(size > limit for size, limit in zip(groups, most, strict=False)):
            raise Unsupported(f"{self.name} runs {groups} workgroups; the device allows {most}")
        return groups

    def _with_local(self, local: tuple[int, ...]) -> "VulkanKernel":
        """The same kernel, specialized for another local size."""
        if local not in self._resized:
            program, entry, constants = self._made[:3]
            axes = zip(self.interface.local_ids, local, strict=True)
            sizes = {number: struct.pack("<I", size) for number, size in axes if number is not None}
            constants = {**constants, **sizes}
            program = program.with_local(local)
            if reflect(program.module, entry, constants).local != local:
                raise CaseError(f"{self.name} fixes its local size at {self.local}, not {local}")
            self._resized[local] = VulkanKernel(program, entry, constants, *self._made[3:])
        return self._resized[local]


def _with_borders(bound: list[Bound], layout: Mapping[tuple[int, int], Binding]) -> list[Bound]:
    """Samplers whose border has the type of the images that they are used with."""

    def integers(each: Bound) -> bool:
        image = layout[each.set, each.binding].image
        return image is not None and image.kind != "f"

    apart = [one for one in bound if layout[one.set, one.binding].type == Descriptor.SAMPLED_IMAGE]
    fitted = []
    for each in bound:
        if each.sampler and integers(each):
            each = replace(each, sampler=for_integers(each.sampler))
        elif isinstance(each.resource, Sampler) and apart and all(map(integers, apart)):
            each = replace(each, resource=for_integers(each.resource))
        fitted.append(each)
    return fitted


def _beyond_the_module(
    program: VulkanProgram, fields: Record, pipeline: Pipeline, subgroup_size: int | None
) -> dict[str, bytes]:
    """A file for the cell, where the SPIR-V alone would not give the same pipeline again."""
    record: Record = {
        "entry": fields["name"] if program.kernels[1:] else "",
        "defines": dict(program.build.macros),
        "constants": [[each["id"], each["data"].hex()] for each in fields["constants"]],
        "features": sorted(program.context.required - program.needs),
        "subgroup_size": subgroup_size,
    }
    if pipeline != Pipeline():
        bindings = ([*each.values()] for each in fields["bindings"])
        ranges = ([*each.values()] for each in fields["push_ranges"])
        record |= {key: fields[key] for key in ("sets", "flags", "stage_flags")}
        for key, rows in (("bindings", bindings), ("push_ranges", ranges)):
            record[key] = [[*row, _COMPUTE if stages is None else stages] for *row, stages in rows]
        structures = (*pipeline.chain, *pipeline.stage_chain)
        record["chain"] = [[stype, body.hex()] for stype, body in structures]
    record = {key: value for key, value in record.items() if value}
    if not record:
        return {}
    return {PIPELINE: json.dumps(record).encode()}


def _layout(interface: Interface, pipeline: Pipeline, name: str) -> dict[tuple[int, int], Binding]:
    """By set and binding, in that order: the pipeline's types with the shader's needs."""
    declared = {(each.set, each.binding): each for each in interface.bindings}
    if pipeline.bindings is None:
        if any(each.count == 0 for each in interface.bindings):
            raise CaseError(f"{name} has an array of resources without a length. Give it one")
        return declared
    layout = {}
    for given in sorted(pipeline.bindings, key=lambda each: (each.set, each.binding)):
        known = declared.get((given.set, given.binding), replace(given, writable=False))
        layout[given.set, given.binding] = replace(
            known, type=given.type, count=given.count, stages=given.stages
        )
    for place, each in declared.items():
        if each.used and place not in layout:
            raise CaseError(f"{name} uses set {place[0]}, binding {place[1]}; the layout lacks it")
    return layout


def _subgroups_of(context: Context, size: int, local: Sequence[int]) -> tuple[int, bytes]:
    context.require(["subgroup_size_control"])
    sizes = context.limits.subgroup_sizes
    if count(size, "subgroup_size") not in sizes:
        raise Unsupported(f"the device has subgroups of {sizes}, not of {size}")
    most = context.driver.profile.raw.get("maxComputeWorkgroupSubgroups")
    if most and math.prod(local) > most * size:
        raise Unsupported(f"the device allows a workgroup {most} subgroups, too few of size {size}")
    return _REQUIRED_SUBGROUP_SIZE, struct.pack("<I", size)
