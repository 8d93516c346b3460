"""Runs the recorded launches of one compute program of OpenGL ES.

Drivers give uniforms and blocks numbers of their own, so a launch names them.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import cast

import numpy as np

from harness.apis.gles import arguments, memory
from harness.apis.gles.declarations import numeric
from harness.apis.gles.program import GlesProgram
from harness.apis.gles.recorded import Binding, Uniform, arguments_of, declared, vendor_of
from harness.apis.gles.signature import UNIFORM, UNIFORM_BLOCK
from harness.capture.launches.model import Launch
from harness.capture.launches.replaying import Freeable, freeing
from harness.capture.model import Shader
from harness.gpu import context
from harness.gpu.arrays import Array, bytes_of
from harness.gpu.buffer import Buffer
from harness.gpu.device import Gpu
from harness.gpu.errors import Skipped, Unsupported
from harness.gpu.image import LINEAR, STORAGE, Image
from harness.gpu.kernel import Geometry
from harness.runner.protocol import Record


class GlesReplayer:
    def __init__(self, shader: Shader, gpu: Gpu) -> None:
        source = shader.code.decode(errors="surrogateescape")
        program = gpu.program(source, name=shader.name + shader.suffix)
        self._gpu, self._program = gpu, cast(GlesProgram, program)
        self._context, self._kernel = program.context, self._program.kernel()
        self._active = {
            (row["interface"], row["name"].removesuffix("[0]")): row
            for row in self._program.reflection["resources"]
        }

    def run(self, launch: Launch, contents: Sequence[Array]) -> Mapping[int, Array]:
        given = arguments_of(launch)
        vendor = vendor_of(self._context.driver.profile.raw.get("GL_VENDOR", ""))
        if given.vendor not in ("", vendor):
            raise Unsupported(
                f"it has a block that is neither std140 nor std430, laid out by {given.vendor}"
            )
        groups = self._kernel.groups(Geometry(None, launch.grid, None, None), checked=True)
        written = sorted({view.memory for view in declared(launch).views if view.writable})
        sampled = [binding for binding in given.bindings if binding.filter]
        with freeing() as made:
            placed: dict[int, Buffer | Image] = {}
            records = []
            for binding in given.bindings:
                if binding.memory not in placed:
                    placed[binding.memory] = self._place(binding, contents[binding.memory])
                    made.append(placed[binding.memory])
                records.append(self._record(binding, placed[binding.memory], sampled, made))
            uniforms = [*self._values(given.uniforms), *self._texture_units(sampled)]
            record = {"groups": groups, "arguments": records, "uniforms": uniforms}
            prepared = context.Launch(
                self._program.handle,
                {"kernel": self._program.handle.id, **record},
                self._program.code,
                uses=tuple(each.handle for each in placed.values()),
                writes=tuple(placed[index].handle for index in written),
                variant=tuple(binding.format for binding in given.bindings),
            )
            self._context.dispatch([prepared])
            return {index: bytes_of(placed[index].read()) for index in written}

    def _place(self, binding: Binding, content: Array) -> Buffer | Image:
        if not binding.extent:
            return self._gpu.buffer(content)
        texel = memory.TEXELS[binding.format]
        width, height, depth = binding.extent
        shape: tuple[int, ...] = (depth, height, width, texel.channels)
        if binding.target == memory.TARGETS[2, False]:
            shape = shape[1:]
        layered = binding.target == memory.TARGETS[2, True]
        array = content.view(texel.dtype).reshape(shape)
        return self._gpu.image(array, normalized=texel.normalized, layered=layered)

    def _record(
        self, binding: Binding, placed: Buffer | Image, sampled: list[Binding], made: list[Freeable]
    ) -> Record:
        record = {"object": placed.handle.id, "binding": binding.binding}
        if isinstance(placed, Buffer):
            return record | self._buffer_fields(binding)
        own = placed.handle.fields
        if (own["format"], own["target"]) != (binding.format, binding.target):
            raise Skipped("it takes one texture for two kinds of texture")
        if not binding.filter:
            if not placed.uses & STORAGE:
                raise Unsupported(f"{binding.name}: the device cannot write a {placed.form}")
            return record
        if binding.filter == memory.FILTERS["linear"] and not placed.uses & LINEAR:
            raise Unsupported(f"{binding.name}: the device cannot filter a {placed.form}")
        addresses = {number: name for name, number in memory.ADDRESSES.items()}
        filters = {number: name for name, number in memory.FILTERS.items()}
        how = {"address": addresses[binding.address], "filter": filters[binding.filter]}
        sampler = self._gpu.sampler(normalized=True, **how)
        made.append(sampler)
        # The program's own unit may be one that this device lacks.
        unit = sampled.index(binding)
        return record | {"binding": unit, "sampled": 1, "sampler": sampler.handle.id}

    def _buffer_fields(self, binding: Binding) -> Record:
        fields = {"target": binding.target, "offset": binding.offset, "size": binding.size}
        uniform = binding.target == arguments.UNIFORM_BUFFER
        if not uniform:
            arguments.check_range(self._context, binding.offset, binding.size, False, binding.name)
            return fields
        # A program may bind far more than the block takes.
        fields["size"] = min(binding.size, self._context.limits.max_uniform)
        arguments.check_range(self._context, binding.offset, fields["size"], True, binding.name)
        row = self._active.get((UNIFORM_BLOCK, binding.name))
        return fields | {"block": row["index"]} if row else fields

    def _values(self, uniforms: Sequence[Uniform]) -> Iterator[Record]:
        for uniform in uniforms:
            yield from self._set(uniform.name, uniform.type, bytes.fromhex(uniform.data))

    def _texture_units(self, sampled: Sequence[Binding]) -> Iterator[Record]:
        for name in dict.fromkeys(binding.name for binding in sampled):
            units = [unit for unit, binding in enumerate(sampled) if binding.name == name]
            yield from self._set(name, "int", np.array(units, np.int32).tobytes())

    def _set(self, name: str, type_name: str, data: bytes) -> Iterator[Record]:
        """Nothing for a uniform that this driver optimised away, or for that part of an array."""
        row, numbers = self._active.get((UNIFORM, name)), numeric(type_name)
        if not numbers:
            raise ValueError(f"{type_name!r} is not the type of a uniform")
        if row:
            location, length = row["values"]
            kept = data[: 4 * numbers.components * length]
            yield {"call": arguments.setter(numbers), "location": location, "data": kept}
