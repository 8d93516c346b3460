"""Runs a recorded launch on new buffers and images."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from harness.apis.vulkan.images import VIEW_TYPES, sampler_modes
from harness.apis.vulkan.launches.addresses import PUSH, Move, moved, places_of
from harness.apis.vulkan.launches.arguments import (
    Addressed,
    Arguments,
    Range,
    Sampling,
    Texels,
    arguments_of,
)
from harness.apis.vulkan.launches.declared import contents_in, texel_of
from harness.apis.vulkan.replay import create_kernel
from harness.capture.launches.model import Launch
from harness.capture.model import Shader
from harness.gpu.arrays import Array, bytes_of
from harness.gpu.buffer import Buffer
from harness.gpu.device import Gpu
from harness.gpu.errors import CaseError, DriverError, Skipped, Unsupported
from harness.gpu.image import Image
from harness.gpu.kernel import Kernel
from harness.gpu.pipeline import Bound, Descriptor, Push
from harness.gpu.sampler import Sampler
from harness.gpu.spirv.subgroups import without_reconvergence

_FORMS = {view_type: form for form, view_type in VIEW_TYPES.items()}
_UNIFORM = (Descriptor.UNIFORM_BUFFER, Descriptor.UNIFORM_BUFFER_DYNAMIC)
_VARYING_SUBGROUPS = 1
_ROBUSTNESS_DISABLED = 1


class VulkanReplayer:
    def __init__(self, shader: Shader, gpu: Gpu) -> None:
        self._contents = contents_in(shader)
        # llama.cpp turns bounds checks off for speed, where the device lets it.
        only_off = max(shader.robustness, default=0) <= _ROBUSTNESS_DISABLED
        if only_off and "pipelineRobustness" not in gpu.features:
            shader = replace(shader, robustness=(), called=shader.name)
        self._shader, self._gpu = shader, gpu
        self._kernels: dict[int, Kernel] = {}
        """By the size of subgroup that each asks for."""
        if self._contents.subgroups:
            # It is built at its launch, which says how large they must be.
            return
        try:
            self._kernel(shader.subgroup_size)
        except Unsupported:
            # What it asks of subgroups cannot change its outputs.
            code = without_reconvergence(shader.code)
            self._shader = replace(
                shader, code=code, subgroup_size=0, stage_flags=0, called=shader.name
            )
            self._kernel(0)

    def _kernel(self, subgroup_size: int) -> Kernel:
        if subgroup_size not in self._kernels:
            kernel = create_kernel(replace(self._shader, subgroup_size=subgroup_size), self._gpu)
            if kernel is None:
                raise Skipped(f"{self._shader.title} is a module without a pipeline")
            self._kernels[subgroup_size] = kernel
        return self._kernels[subgroup_size]

    def _subgroup_size(self, arguments: Arguments) -> int:
        """Programs fit their constants to the device's subgroups, so the size must stay."""
        shader, limits, had = self._shader, self._gpu.limits, arguments.subgroup_size
        if shader.subgroup_size or not self._contents.subgroups or had == limits.subgroup_size:
            return shader.subgroup_size
        if had not in limits.subgroup_sizes or shader.stage_flags & _VARYING_SUBGROUPS:
            raise Unsupported(
                f"{shader.title} ran in subgroups of {had or 'an unknown size'}, and its program "
                f"may rely on that. This device's have {limits.subgroup_size}"
            )
        return had

    def run(self, launch: Launch, contents: Sequence[Array]) -> Mapping[int, Array]:
        arguments = arguments_of(launch)
        kernel = self._kernel(self._subgroup_size(arguments))
        run = _Run(self._gpu, self._shader, arguments, contents)
        try:
            return run.outputs(kernel, launch.grid)
        finally:
            # After a crash there is nothing left to free.
            with suppress(DriverError):
                run.free()


class _Run:
    def __init__(
        self, gpu: Gpu, shader: Shader, arguments: Arguments, inputs: Sequence[Array]
    ) -> None:
        self._gpu, self._shader, self._arguments, self._inputs = gpu, shader, arguments, inputs
        self._contents = contents_in(shader)
        self._places = places_of(self._contents, arguments) if arguments.addresses else []
        self._memories: dict[int, Buffer | Image] = {}
        self._made: list[Buffer | Image | Sampler] = []
        self._moves: list[Move] = []

    def outputs(self, kernel: Kernel, groups: Sequence[int]) -> dict[int, Array]:
        arguments = self._arguments
        self._check_complete()
        push = np.frombuffer(bytes.fromhex(arguments.push), np.uint8)
        if self._contents.addresses:
            push = self._relocate(push)
        bound = self._bound()
        pushed = [Push(push.tobytes(), arguments.push_offset)] if push.size else []
        kernel.run(*bound, *pushed, groups=tuple(groups))
        places: list[Range | Texels] = [*arguments.buffers, *arguments.images]
        written = {each.memory for each in places if self._is_writable(each)}
        if self._contents.addresses:
            written |= {each.memory for each in arguments.addresses}
        back = [Move(move.new, move.old, move.size) for move in self._moves]
        return {
            index: moved(bytes_of(self._memories[index].read()), index, self._places, back)
            for index in sorted(written)
        }

    def free(self) -> None:
        for each in self._made:
            each.free()

    def _check_complete(self) -> None:
        arguments = self._arguments
        given = {
            each.place for each in (*arguments.buffers, *arguments.images, *arguments.samplers)
        }
        for binding in self._contents.bindings.values():
            places = {(binding.set, binding.binding, at) for at in range(binding.count or 1)}
            if binding.used and not places <= given:
                raise Skipped(
                    f"the program left a descriptor of set {binding.set}, binding "
                    f"{binding.binding} empty, which a replay cannot do"
                )

    def _is_writable(self, place: Range | Texels) -> bool:
        binding = self._contents.bindings.get((place.set, place.binding))
        return bool(binding and binding.writable)

    def _relocate(self, push: Array) -> Array:
        """Gives the memories their new addresses, and returns the push constants with theirs."""
        for each in self._arguments.addresses:
            address = int(self._buffer(each.memory).address) + each.offset
            self._moves.append(Move(each.address, address, each.size))
        for index in {place.memory for place in self._places} - {PUSH}:
            data = moved(self._inputs[index], index, self._places, self._moves)
            if not np.array_equal(data, self._inputs[index]):
                self._buffer(index).write(data)
        if not self._moves:
            raise Skipped("it uses device addresses, and none was found among its arguments")
        return moved(push, PUSH, self._places, self._moves)

    def _buffer(self, index: int) -> Buffer:
        if index not in self._memories:
            self._memories[index] = self._new_buffer(self._inputs[index])
        found = self._memories[index]
        assert isinstance(found, Buffer)
        return found

    def _new_buffer(self, data: Array) -> Buffer:
        buffer = self._gpu.buffer(data)
        self._made.append(buffer)
        return buffer

    def _bound(self) -> list[Bound]:
        arguments = self._arguments
        samplers = {each.place: self._sampler(each) for each in arguments.samplers}
        bound = [self._range(each) for each in arguments.buffers]
        for each in arguments.images:
            bound.append(
                Bound(self._image(each), *each.place, sampler=samplers.pop(each.place, None))
            )
        bound += [Bound(sampler, *place) for place, sampler in samplers.items()]
        return bound + self._unused({(each.set, each.binding, each.element) for each in bound})

    def _unused(self, given: set[tuple[int, int, int]]) -> list[Bound]:
        """Placeholders for the descriptors that the shader does not use, which are not recorded.

        Vulkan lets them stay empty. But programs fill them, and lavapipe 22 crashes on empty ones.
        """
        bound = []
        for group, number, kind, count, _ in self._shader.bindings or ():
            places = sorted({(group, number, element) for element in range(count)} - given)
            if places:
                declared = self._contents.bindings.get((group, number))
                resource = self._placeholder(kind, declared.size if declared else 0)
                bound += [Bound(resource, *place) for place in places]
        return bound

    def _placeholder(self, kind: int, least_size: int) -> Buffer | Image | Sampler:
        texel = np.zeros((1, 4), np.float32)
        if kind >= Descriptor.UNIFORM_BUFFER:
            return self._new_buffer(np.zeros(max(least_size, texel.nbytes), np.uint8))
        if kind >= Descriptor.UNIFORM_TEXEL_BUFFER:
            return self._gpu.image_over(self._new_buffer(texel), texel.shape)
        made = self._gpu.sampler() if kind == Descriptor.SAMPLER else self._gpu.image(texel[None])
        self._made.append(made)
        return made

    def _range(self, given: Range) -> Bound:
        offset, alignment = given.offset, self._alignment(given)
        if offset % alignment == 0:
            buffer = self._buffer(given.memory)
        elif self._may_be_written(given):
            raise Unsupported(
                f"its ranges overlap {offset} bytes apart, and the device needs a multiple of "
                f"{alignment}"
            )
        else:
            # Nothing writes to it, so a copy reads alike.
            data = moved(self._inputs[given.memory], given.memory, self._places, self._moves)
            buffer, offset = self._new_buffer(data[offset : offset + given.size]), 0
        if not given.format:
            return Bound(buffer, *given.place, offset=offset, size=given.size)
        dtype, channels, _ = texel_of(given.format)
        shape = given.size // (channels * dtype.itemsize), channels
        view = buffer.view(offset, shape, dtype)
        return Bound(self._gpu.image_over(view, shape, format=given.format), *given.place)

    def _alignment(self, given: Range) -> int:
        raw, binding = self._gpu.raw, self._contents.bindings.get((given.set, given.binding))
        if given.format:
            return max(self._gpu.limits.buffer_alignment, raw["minTexelBufferOffsetAlignment"])
        kind = "Uniform" if binding and binding.type in _UNIFORM else "Storage"
        return int(raw[f"min{kind}BufferOffsetAlignment"])

    def _may_be_written(self, given: Range) -> bool:
        arguments = self._arguments
        written: list[Range | Addressed] = [*filter(self._is_writable, arguments.buffers)]
        written += arguments.addresses
        return any(
            each.memory == given.memory
            and each.offset < given.offset + given.size
            and given.offset < each.offset + each.size
            for each in written
        )

    def _image(self, given: Texels) -> Image:
        if given.memory not in self._memories:
            if given.view_type not in _FORMS:
                raise Skipped("cube images are not replayed")
            dimensions, layered = _FORMS[given.view_type]
            dtype, channels, _ = texel_of(given.format)
            shape = [given.depth, given.height, given.width][-dimensions:]
            if layered:
                shape.insert(0, given.layers)
            try:
                texels = self._inputs[given.memory].view(dtype).reshape(*shape, channels)
            except ValueError:
                raise CaseError(f"memory {given.memory} is not the size of its image") from None
            image = self._gpu.image(texels, layered=layered, format=given.format)
            self._memories[given.memory] = image
            self._made.append(image)
        found = self._memories[given.memory]
        assert isinstance(found, Image)
        return found

    def _sampler(self, given: Sampling) -> Sampler:
        axes = max(
            (_FORMS.get(each.view_type, (3,))[0] for each in self._arguments.images), default=1
        )
        addresses = {*(given.address_u, given.address_v, given.address_w)[:axes]}
        modes = sampler_modes(given.address_u, given.mag_filter)
        if not modes or len(addresses) > 1 or given.mag_filter != given.min_filter:
            raise Skipped("a sampler is replayed only with one core filter and one address mode")
        address, filter = modes
        sampler = self._gpu.sampler(
            normalized=bool(given.normalized), address=address, filter=filter
        )
        self._made.append(sampler)
        return sampler.with_border(given.border) if given.border else sampler
