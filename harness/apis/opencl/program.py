"""Building OpenCL programs and launching their kernels."""

import re
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Any

from harness.apis.opencl.arguments import check_limits, pack
from harness.apis.opencl.features import SHORT
from harness.apis.opencl.needs import lacking
from harness.apis.opencl.signature import Parameter, Signatures
from harness.gpu.context import Context, Handle, Launch
from harness.gpu.errors import CaseError, CompileError, Lacking, Unsupported
from harness.gpu.kernel import Build, Geometry, Kernel, Program, check_divides, padded
from harness.gpu.pipeline import Pipeline
from harness.gpu.source import Flattened, Language, encode, flatten, include_folders
from harness.gpu.spirv import tools
from harness.gpu.trace import Code
from harness.results.cell import Stage
from harness.runner.protocol import Record

_NON_UNIFORM = frozenset({"non_uniform_groups", *SHORT["non_uniform_groups"].split()})
# CL_INVALID_MEM_OBJECT, CL_INVALID_SAMPLER, CL_INVALID_ARG_VALUE and CL_INVALID_ARG_SIZE.
_MISFITS = tuple(("clSetKernelArg", code) for code in (-38, -41, -50, -51))
_NO_INCLUDE = re.compile(r"file not found|(?:cannot|could not) open (?:source|include)", re.I)


def salted(text: str) -> str:
    """Source that no driver's cache has seen.

    PoCL keys its cache on preprocessed source, so a comment will not do. At the end, the addition
    moves no line; and its typedef cannot complete a declaration that the source left open.
    """
    name = f"harness_{secrets.token_hex(8)}"
    return f"{text}\n\ntypedef int {name}_t; void {name}(void); void {name}(void) {{}}\n"


def _check_includes(log: str, flat: Flattened, name: str) -> None:
    """Includes are the host's job, so a build that stopped at one says nothing about the driver."""
    lines = log.splitlines()
    for header, place in flat.missing:
        if any(header in line and re.search("not found|No such|open ", line) for line in lines):
            raise CaseError(f'{place}: cannot find the include "{header}"')
    for line in filter(_NO_INCLUDE.search, lines):
        raise CaseError(
            f"{name} has an include that the host cannot find, or whose macro has several"
            f" definitions: {line[-300:]}"
        )


class OpenclProgram(Program):
    def __init__(self, context: Context, build: Build) -> None:
        super().__init__(context, build)
        source = build.source
        self.signatures = Signatures("", ())
        flat, text = Flattened(), ""
        if build.binary:
            fields, files = {"binary": source.data}, {}
        elif source.language == Language.OPENCL_C:
            given = dict(re.findall(r"(?<!\S)-D\s*(\w+)=?(\S*)", build.options))
            folders = include_folders(build.options.split())
            flat = flatten(source, folders, {**given, **build.macros})
            # As `-D` options, macros would change the options, and could hold no spaces.
            lines = [f"#define {name} {value}\n" for name, value in build.macros.items()]
            if lines:
                lines.append("#line 1\n")
            text = "".join(lines) + flat.text
            self.signatures = Signatures(text, given.items())
            fields = {"source": encode(text if build.cached else salted(text))}
            files = {source.name: encode(text)}
        else:
            fields = {"il": self._intermediate()}
            files = {source.name.removesuffix(".spv") + ".spv": fields["il"]}
        if build.options:
            files["options.txt"] = encode(build.options)
        found = self.signatures.kernels
        name = build.entry or (found[0] if len(found) == 1 else source.name)
        code = Code(name, files, own=build.own)
        self.handle = Handle("program", {**fields, "options": build.options}, Stage.COMPILE, code)
        try:
            reply = context.create(self.handle)
        except CompileError as error:
            _check_includes(error.log, flat, source.name)
            missing = lacking(text, build.options, error, context.features)
            if not missing:
                raise
            reason = f"the device lacks {', '.join(missing)}, which {name} needs"
            raise Lacking(reason, call=error.call, code=error.code, log=error.log) from None
        self.log, self.compile_time = reply.get("log", ""), reply.get("elapsed", 0) / 1e9
        self.kernels = tuple(filter(None, reply.get("kernels", "").split(";")))
        self.code = replace(code, log=self.log)
        context.trace.earn(Stage.COMPILE, code)

    def _intermediate(self) -> bytes:
        source = self.build.source
        spirv = source.data
        if source.language == Language.ASSEMBLY:
            spirv = tools.assemble(source, self.build.target or "spv1.0")
        if self.build.validate:
            complaint = tools.check_opencl(spirv)
            if complaint:
                raise CaseError(f"{source.name} is not valid SPIR-V: {complaint}")
        self.context.require(["spirv"], source.name)
        return spirv

    def kernel(
        self,
        name: str | None = None,
        *,
        constants: Mapping[Any, object] | None = None,
        subgroup_size: int | None = None,
        pipeline: Pipeline | None = None,
    ) -> "OpenclKernel":
        if constants or pipeline:
            raise CaseError("an OpenCL program is already built, so it takes no constants here")
        if subgroup_size not in (None, self.context.limits.subgroup_size):
            raise Unsupported(f"OpenCL cannot ask this device for subgroups of {subgroup_size}")
        # A driver that lists no kernel at all is still asked for the one that the case names.
        declared = name in self.signatures.kernels and not self.kernels
        if not name or not declared:
            name = self.choose(name)
        fields = {"program": self.context.alive(self.handle), "name": name}
        handle = Handle("kernel", fields, Stage.COMPILE, replace(self.code, name=name), self.handle)
        return OpenclKernel(self, name, handle, self.context.create(handle))

    def binary(self) -> bytes:
        fields = {"id": self.context.alive(self.handle)}
        return bytes(self.context.request(Stage.COMPILE, "binary", fields, self.code)["data"])


class OpenclKernel(Kernel):
    def __init__(self, program: OpenclProgram, name: str, handle: Handle, reply: Record) -> None:
        super().__init__(program, name, handle, reply.get("elapsed", 0))
        self.max_workgroup = reply["max_workgroup"] or self._context.limits.max_workgroup
        self.local_memory = reply["local_memory"]
        self.local = tuple(reply["required_local"]) if any(reply["required_local"]) else None
        self.parameters = program.signatures.of(name, reply["arguments"])

    def binary(self) -> bytes:
        return self.program.binary()

    def _launch(self, args: Sequence[object], geometry: Geometry, checked: bool) -> Launch:
        parameters = self.parameters if checked else (Parameter(),) * len(args)
        if len(args) != len(parameters):
            listed = ", ".join(parameter.text or "?" for parameter in parameters)
            raise CaseError(
                f"{self.name} takes {len(parameters)} arguments ({listed}), but got {len(args)}"
            )
        packed = [
            pack(value, parameter, f"argument {index} of {self.name}")
            for index, (value, parameter) in enumerate(zip(args, parameters, strict=True), 1)
        ]
        arguments = [record for record, _ in packed]
        grid, local = self._sizes(geometry)
        offset = geometry.offset and padded(geometry.offset, len(grid), 0)
        if checked:
            self._check(grid, local, sum(record.get("local", 0) for record in arguments))
            self._check_reach(grid, offset or ())
            check_limits(self._context.driver.profile, args, parameters, self.name)
        record = {"kernel": self.handle.id, "global": grid, "local": local, "offset": offset}
        hidden = any(parameter.takes is None for parameter in parameters)
        handles = [handle for _, handle in packed]
        declared = zip(handles, self.parameters, strict=False)
        assert self.handle.code
        return Launch(
            self.handle,
            {**record, "arguments": arguments},
            self.handle.code,
            uses=tuple(filter(None, handles)),
            writes=tuple(handle for handle, parameter in declared if handle and parameter.writable),
            variant=(local or grid, offset),
            misfits=_MISFITS if checked and hidden else (),
        )

    def _sizes(self, geometry: Geometry) -> tuple[tuple[int, ...], tuple[int, ...] | None]:
        given = geometry.grid or geometry.groups or ()
        local = geometry.local or self.local
        used = [axis + 1 for axis, size in enumerate(local or ()) if size > 1]
        axes = max(len(given), len(geometry.offset or ()), *used, 1)
        given, local = padded(given, axes), local and padded(local, axes)
        if geometry.grid:
            return given, local
        if local is None:
            raise CaseError(f"{self.name} fixes no local size, so groups needs local too")
        return tuple(a * b for a, b in zip(given, local, strict=True)), local

    def _check_reach(self, grid: tuple[int, ...], offset: tuple[int, ...]) -> None:
        most = self._context.limits.max_groups[0]
        if any(sum(axis) > most for axis in zip_longest(grid, offset, fillvalue=0)):
            raise Unsupported(f"{self.name} has ids above {most}, the most of the device's size_t")

    def _check(self, grid: tuple[int, ...], local: tuple[int, ...] | None, dynamic: int) -> None:
        if local:
            if self.local and padded(local) != self.local:
                raise CaseError(f"{self.name} fixes its local size at {self.local}, not {local}")
            if _NON_UNIFORM.isdisjoint(self._context.required):
                check_divides(grid, local)
        self.check_fits(local, dynamic)
