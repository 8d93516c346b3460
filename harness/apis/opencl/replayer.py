"""Runs the recorded launches of one OpenCL program."""

from collections.abc import Mapping, Sequence

import numpy as np

from harness.apis.opencl import memory
from harness.apis.opencl.decoder import shape_of, texel_of
from harness.apis.opencl.recorded import Argument, Texels, arguments_of, declared
from harness.apis.opencl.replay import built
from harness.capture.launches.model import Launch
from harness.capture.launches.replaying import Freeable, freeing
from harness.capture.model import Shader
from harness.gpu.arrays import Array, bytes_of
from harness.gpu.buffer import Buffer
from harness.gpu.context import Context
from harness.gpu.device import Gpu
from harness.gpu.errors import Skipped, Unsupported
from harness.gpu.image import Form, Image, form_of, new_image
from harness.gpu.kernel import Kernel, LocalMemory, padded
from harness.results.cell import Stage

_READ_ONLY = 4


class OpenclReplayer:
    def __init__(self, shader: Shader, gpu: Gpu) -> None:
        if shader.omitted:
            raise Skipped(f"its program cannot be built without {', '.join(shader.omitted)}")
        self._gpu, self._program = gpu, built(shader, gpu)
        self._kernels: dict[str, Kernel] = {}

    def run(self, launch: Launch, contents: Sequence[Array]) -> Mapping[int, Array]:
        given, context = arguments_of(launch), self._program.context
        if launch.kernel not in self._kernels:
            self._kernels[launch.kernel] = self._program.kernel(launch.kernel)
        kernel = self._kernels[launch.kernel]
        if given.subgroup:
            self._check_subgroups(kernel, launch, given.subgroup)
        if any(size % part for size, part in zip(launch.grid, launch.local, strict=False)):
            context.require(["non_uniform_groups"], launch.kernel)
        written = {view.memory for view in declared(launch).views if view.writable}
        with freeing() as made:
            placed = _Placed(self._gpu, context, given.arguments, contents, written, made)
            values = [placed.value_of(argument) for argument in given.arguments]
            sizes = {"local": launch.local or None, "offset": given.offset or None}
            context.dispatch([kernel.launch(*values, grid=launch.grid, **sizes)])  # type: ignore[arg-type]
            return {index: placed.read(index) for index in sorted(written)}

    def _check_subgroups(self, kernel: Kernel, launch: Launch, wanted: int) -> None:
        """A kernel that counts on one size gives other values with another, and rightly so."""
        context, size = self._program.context, 0
        if wanted > 0 and "CL_VERSION_2_1" in context.features:
            fields = {"id": kernel.handle.id, "local": padded(launch.local)}
            size = context.request(Stage.COMPILE, "subgroup", fields, kernel.handle.code)["size"]
        if wanted < 0:
            raise Skipped("it uses subgroups, and the driver did not tell their size")
        if size != wanted:
            here = f"has {size}" if size else "does not tell its own"
            raise Unsupported(f"{launch.kernel} ran in subgroups of {wanted}; this device {here}")


class _Placed:
    """A launch's memories on the device. Each is made when an argument first needs it."""

    def __init__(
        self,
        gpu: Gpu,
        context: Context,
        arguments: Sequence[Argument],
        contents: Sequence[Array],
        written: set[int],
        made: list[Freeable],
    ) -> None:
        self._gpu, self._context, self._made = gpu, context, made
        self._arguments, self._contents, self._written = arguments, contents, written
        self._buffers: dict[int, Buffer] = {}
        self._images: dict[Argument, Image] = {}

    def value_of(self, argument: Argument) -> object:
        if argument.value is not None:
            return bytes.fromhex(argument.value)
        if argument.local is not None:
            return LocalMemory(argument.local)
        if argument.sampler:
            return self._sampler(*argument.sampler)
        if argument.memory is None:
            return None
        if not argument.image:
            return self._range(argument)
        if argument.image.row_pitch and not self._stands_alone(argument):
            return self._image_over_buffer(argument, argument.image)
        if argument not in self._images:
            self._images[argument] = self._image(argument, argument.image)
        return self._images[argument]

    def read(self, index: int) -> Array:
        for argument, image in self._images.items():
            if argument.memory == index:
                content = self._contents[index].copy()
                rows = _rows(content, argument)
                rows[:] = bytes_of(image.read()).reshape(rows.shape)
                return content
        return self._buffers[index].read()

    def _sampler(self, normalized: int, address: int, filter: int) -> object:
        addresses = {number: name for name, number in memory.ADDRESSES.items()}
        filters = {number: name for name, number in memory.FILTERS.items()}
        how = {"address": addresses[address], "filter": filters[filter]}
        self._made.append(self._gpu.sampler(normalized=bool(normalized), **how))
        return self._made[-1]

    def _sharing(self, argument: Argument) -> list[Argument]:
        return [each for each in self._arguments if each.memory == argument.memory]

    def _range(self, argument: Argument) -> Buffer:
        index, alignment = argument.memory, self._context.limits.buffer_alignment
        assert index is not None
        if argument.offset % alignment:
            raise Unsupported(
                f"two of its buffers overlap at an offset of {argument.offset}, and the device"
                f" needs a multiple of {alignment}"
            )
        if index not in self._buffers:
            content, most = self._contents[index], self._context.limits.max_allocation
            if content.nbytes > most:
                raise Unsupported(
                    f"it has a buffer of {content.nbytes} bytes, and the device allows {most}"
                )
            read_only = all(each.read_only for each in self._sharing(argument))
            self._buffers[index] = self._gpu.buffer(content, flags=_READ_ONLY * read_only)
            self._made.append(self._buffers[index])
        return self._buffers[index].view(argument.offset, argument.size)

    def _stands_alone(self, argument: Argument) -> bool:
        """Whether a plain image must, and can, stand in for a 2D one over a buffer.

        Phones have those, and the drivers that they are held against mostly do not.
        """
        assert argument.image
        if argument.image.type != memory.IMAGE_TYPES[2, False]:
            return False
        if argument.memory in self._written and set(self._sharing(argument)) != {argument}:
            return False
        pitch = argument.image.row_pitch // argument.image.texel
        alignment = self._context.driver.profile.raw.get("CL_DEVICE_IMAGE_PITCH_ALIGNMENT") or 1
        return "cl_khr_image2d_from_buffer" not in self._context.features or pitch % alignment > 0

    def _form(self, texels: Texels) -> Form:
        shape, layered = shape_of(texels[:7])
        channels, width = texel_of(texels[:7])
        if channels * width != texels.texel:
            channels, width = texels.texel, 1
        dtype, format = np.dtype(f"u{width}"), (texels.order, texels.data_type)
        return form_of(self._context, (*shape, channels), dtype, layered=layered, format=format)

    def _image(self, argument: Argument, texels: Texels) -> Image:
        assert argument.memory is not None
        image = new_image(self._context, self._form(texels))
        self._made.append(image)
        rows = np.ascontiguousarray(_rows(self._contents[argument.memory], argument))
        image.write(rows.view(image.dtype).reshape(image.shape))
        return image

    def _image_over_buffer(self, argument: Argument, texels: Texels) -> Image:
        form, context = self._form(texels), self._context
        uses, handle = memory.image_over(context, self._range(argument), form, texels.row_pitch)
        if not uses:
            raise Unsupported(f"the device has no {form} over a buffer")
        context.create(handle)
        return Image(context, handle, form, uses)


def _rows(content: Array, argument: Argument) -> Array:
    """The rows of an image in its memory, without the gaps between them. No copy."""
    texels = argument.image
    assert texels
    row = texels.width * texels.texel
    count = texels.height * texels.depth * (texels.layers or 1)
    strides = texels.row_pitch or row, 1
    return np.ndarray((count, row), np.uint8, content.data, argument.offset, strides)
