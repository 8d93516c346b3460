"""Building compute programs of OpenGL ES, and launching them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from harness.apis.gles import arguments, limits, source
from harness.apis.gles.declarations import declarations
from harness.apis.gles.signature import REFLECT, Signature, signature
from harness.gpu.buffer import Buffer
from harness.gpu.context import Context, Handle, Launch
from harness.gpu.errors import CaseError, CompileError, Unsupported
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
from harness.gpu.pipeline import Pipeline
from harness.gpu.sampler import Sampler
from harness.gpu.source import Flattened, encode
from harness.gpu.trace import Code
from harness.results.cell import Stage
from harness.runner.protocol import Record

_LINK_STATUS = 0x8B82


class GlesProgram(Program):
    kernels = ("main",)

    def __init__(self, context: Context, build: Build) -> None:
        super().__init__(context, build)
        name = build.source.name
        flat = Flattened()
        fields: Record
        if build.binary:
            plain, _, binary = build.source.data.partition(b"\0")
            self._plain = plain.decode(errors="replace")
            fields, files = {"binary": binary}, {}
        else:
            text, flat = source.assemble(build, context.features)
            self._plain = source.preprocessed(text, context.features)
            fields = {"source": encode(text if build.cached else source.salted(text))}
            files = {name: encode(text)}
        self.declared = declarations(self._plain)
        if build.validate:
            limits.check_before_build(context, self.declared, name)
        # Mesa leaves the compile for the GPU to the first launch, which a case may never make.
        fields["empty_launch"] = int("Mesa" in context.driver.profile.raw.get("GL_VERSION", ""))
        code = Code(name, files, own=build.own)
        self.handle = Handle("program", {**fields, "reflect": REFLECT}, Stage.COMPILE, code)
        self.reflection = self._create(flat)
        self.log, self.compile_time = self.reflection["log"], self.reflection["elapsed"] / 1e9
        self.code = self.handle.code = replace(code, log=self.log)
        context.trace.earn(Stage.COMPILE, code)

    def _create(self, flat: Flattened) -> Record:
        try:
            return self.context.create(self.handle)
        except CompileError as error:
            for header, place in flat.missing:
                if "include" in error.log.lower():
                    raise CaseError(f'{place}: cannot find the include "{header}"') from None
            if error.code == _LINK_STATUS and self._plain and "local_size_" not in self._plain:
                raise CaseError(
                    f"{self.build.source.name} declares no local size, which OpenGL ES needs to"
                    " link. Add layout(local_size_x = LANES) in; and compile with defines="
                ) from None
            reason = limits.excuse(self.context, self.declared, self.build.source.name)
            if not reason:
                raise
            self.context.trace.faults.pop()
            raise Unsupported(reason) from None

    def kernel(
        self,
        name: str | None = None,
        *,
        constants: Mapping[Any, object] | None = None,
        subgroup_size: int | None = None,
        pipeline: Pipeline | None = None,
    ) -> "GlesKernel":
        self.choose(name)
        if constants or pipeline:
            raise CaseError("an OpenGL ES program is already built, so it takes no constants here")
        if subgroup_size not in (None, self.context.limits.subgroup_size):
            raise Unsupported(f"OpenGL ES cannot ask this device for subgroups of {subgroup_size}")
        self.context.alive(self.handle)
        return GlesKernel(self)

    def binary(self) -> bytes:
        """The driver's binary, behind the text that gives the order of the arguments."""
        if not self.context.driver.profile.raw.get("GL_NUM_PROGRAM_BINARY_FORMATS"):
            raise Unsupported("the device has no format for program binaries")
        fields = {"id": self.context.alive(self.handle)}
        data = self.context.request(Stage.COMPILE, "binary", fields, self.code)["data"]
        return encode(self._plain) + b"\0" + bytes(data)


class GlesKernel(Kernel):
    """The program itself: OpenGL ES has no other object for a kernel."""

    local: tuple[int, ...]

    def __init__(self, program: GlesProgram) -> None:
        super().__init__(program, program.code.name, program.handle, 0)
        self._declared, self._resources = program.declared, program.reflection["resources"]
        self.local = tuple(program.reflection["local"])
        self.max_workgroup = self._context.limits.max_workgroup
        self.local_memory = program.declared.shared_bytes

    @cached_property
    def signature(self) -> Signature:
        """Worked out late, since a kernel that cannot be launched from a case can still compile."""
        return signature(self._declared.resources, self._resources, self.name)

    def binary(self) -> bytes:
        return self.program.binary()

    def free(self) -> None:
        if self.owns_program:
            self.program.free()

    def _launch(self, args: Sequence[object], geometry: Geometry, checked: bool) -> Launch:
        buffers = [each for each in args if isinstance(each, Buffer)]
        images = [each for each in args if isinstance(each, Image | Sampler)]
        numbers = [each for each in args if not isinstance(each, Buffer | Image | Sampler)]
        taken = self.signature
        bound = arguments.bind_buffers(self._context, buffers, taken.blocks, self.name, checked)
        bound += arguments.bind_images(images, taken.images, self.name, checked)
        uniforms = arguments.set_uniforms(numbers, taken.values, self.name)
        for location, units in taken.texture_units:
            data = np.array(units, np.int32).tobytes()
            uniforms.append({"call": "glUniform1iv", "location": location, "data": data})
        record = {"kernel": self.handle.id, "groups": self.groups(geometry, checked)}
        uses = [each.handle for each in buffers] + [each.handle for each in images]
        memories = [each.handle for each in buffers]
        memories += [each.handle for each in images if isinstance(each, Image)]
        slots = zip(memories, (*taken.blocks, *taken.images), strict=True)
        return Launch(
            self.handle,
            {**record, "arguments": bound, "uniforms": uniforms},
            self.program.code,
            tuple(uses),
            tuple(memory for memory, slot in slots if slot.writable),
            # A driver may compile the shader anew for the formats of its images.
            variant=tuple(each.form.format for each in images if isinstance(each, Image)),
        )

    def groups(self, geometry: Geometry, checked: bool) -> tuple[int, ...]:
        if geometry.offset and any(geometry.offset):
            raise CaseError("OpenGL ES has no offset for a launch. Pass it as a uniform")
        if geometry.local and padded(geometry.local) != self.local:
            raise CaseError(
                f"{self.name} fixes its local size at {self.local}, not {geometry.local}."
                " Make it a macro, and compile with defines="
            )
        groups = padded(geometry.groups or ())
        if geometry.grid:
            grid = padded(geometry.grid)
            check_divides(grid, self.local)
            groups = tuple(size // part for size, part in zip(grid, self.local, strict=True))
        limits = self._context.limits
        if checked:
            check_local(limits, self.local, self.max_workgroup, self.name)
            if any(size > most for size, most in zip(groups, limits.max_groups, strict=False)):
                raise Unsupported(
                    f"{self.name} has {groups} workgroups,"
                    f" and the device allows {limits.max_groups}"
                )
        return groups
