"""Images. An image's array is ([depth or layers,] [height,] width, channels)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from harness.gpu.arrays import CHUNK, POISON, Array, bytes_of, device_array, not_read
from harness.gpu.buffer import Buffer
from harness.gpu.context import Context, Handle
from harness.gpu.errors import CaseError, Unsupported
from harness.results.cell import Stage
from harness.runner.protocol import Record

SAMPLED, STORAGE, LINEAR = 0x1, 0x2, 0x1000
"""What can be done with an image, as in VkFormatFeatureFlags2."""

CHANNELS = (1, 2, 4)
KINDS = {"f": "floats", "i": "signed integers", "u": "unsigned integers"}
"""What a kernel can take texels for."""
_NORMALIZED = ("int16", "uint16", "int8", "uint8")
_PLAIN = ("float32", "float16", "int32", "uint32", *_NORMALIZED)

Format = int | tuple[int, int]
"""The API's own: a VkFormat, or OpenCL's channel order and type."""


@dataclass(frozen=True)
class Form:
    """Everything about an image but its content."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    format: Format
    layered: bool = False

    @property
    def dimensions(self) -> int:
        return len(self.shape) - 1 - self.layered

    @property
    def texel(self) -> int:
        return self.shape[-1] * self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def layers(self) -> int:
        """0 if it is not layered."""
        return self.shape[0] if self.layered else 0

    @property
    def extent(self) -> tuple[int, ...]:
        """Width, height and depth."""
        return (*self.shape[self.layered : -1][::-1], 1, 1)[:3]

    def __str__(self) -> str:
        kind = f"{'layered ' * self.layered}{self.dimensions}D"
        return f"{kind} image of {self.shape[-1]} x {self.dtype}"


class Image:
    def __init__(self, context: Context, handle: Handle, form: Form, uses: int) -> None:
        self.shape, self.dtype = form.shape, form.dtype
        self.handle, self.form, self.uses = handle, form, uses
        self.context = context

    def __repr__(self) -> str:
        return f"Image({self.shape}, {self.dtype})"

    def __array__(self, *args: object, **kwargs: object) -> Array:
        raise not_read(self)

    def read(self) -> Array:
        """The content, in the image's shape and dtype."""
        array = np.empty(self.shape, self.dtype)
        flat, at = bytes_of(array), 0
        for piece in _pieces(self.context, self.form):
            data = self._move("read", piece)["data"]
            flat[at : at + len(data)] = np.frombuffer(data, np.uint8)
            at += len(data)
        self.context.trace.evidence.read(self.handle, array)
        return array

    def write(self, array: Array) -> None:
        array = device_array(array)
        if (array.shape, array.dtype) != (self.shape, self.dtype):
            raise CaseError(f"an array of {array.shape} {array.dtype} does not fit {self}")
        flat, at = bytes_of(array), 0
        for piece in _pieces(self.context, self.form):
            size = math.prod(piece["region"]) * self.form.texel
            self._move("write", {**piece, "data": flat[at : at + size].data})
            at += size
        self.context.trace.evidence.overwritten(self.handle)

    def poison(self) -> None:
        self.context.trace.evidence.poisoned(self.handle)
        for piece in _pieces(self.context, self.form):
            size = math.prod(piece["region"]) * self.form.texel
            self._move("write", {**piece, "data": bytes([POISON]) * size})

    def free(self) -> None:
        self.context.free(self.handle)

    def _move(self, op: str, fields: Record) -> Record:
        context = self.context
        if self.handle.parent:
            raise CaseError("an image over a buffer is read and written through that buffer")
        if op == "read" or any(self.handle in launch.uses for launch in context.batch or ()):
            context.outside_batch(f"a {op}")
        fields = {"id": context.alive(self.handle), **fields}
        return context.request(context.trace.transfer_stage, op, fields)


def _pieces(context: Context, form: Form) -> Iterator[Record]:
    """Whole slices where they fit in a request, else rows of one, in the array's order."""
    width, height, depth = (*form.shape[-2::-1], 1, 1)[:3]
    if form.layered and form.dimensions == 1 and not context.backend.rows_are_layers:
        height, depth = 1, height
    rows = min(height, max(1, CHUNK // (width * form.texel)))
    slices = max(1, CHUNK // (width * form.texel * height))
    for z in range(0, depth, slices):
        for y in range(0, height, rows):
            region = [width, min(rows, height - y), min(slices, depth - z)]
            yield {"origin": [0, y, z], "region": region}


def form_of(
    context: Context,
    shape: tuple[int, ...],
    dtype: np.dtype[Any],
    normalized: bool = False,
    layered: bool = False,
    dimensions: int | None = None,
    format: Format | None = None,
) -> Form:
    found = len(shape) - 1 - layered
    if not 1 <= found <= 3 - layered or dimensions not in (None, found) or 0 in shape:
        raise CaseError(
            f"{shape} is not the shape of such an image: that is (width, channels),"
            " with height, depth or layers in front. For one channel, pass array[..., None]"
        )
    context.require(["images"])
    if format is None:
        _check_texel(dtype, shape[-1], normalized)
    format = context.backend.image_format(context, dtype, shape[-1], normalized, format)
    return Form(shape, dtype, format, layered)


def _check_texel(dtype: np.dtype[Any], channels: int, normalized: bool) -> None:
    if channels not in CHANNELS:
        raise CaseError(
            f"an image's last axis is its channels, 1, 2 or 4 of them, but here it is {channels}."
            " For one channel, pass array[..., None]"
        )
    held = _NORMALIZED if normalized else _PLAIN
    if dtype.name not in held:
        kind = "a normalized image" if normalized else "an image"
        raise CaseError(f"{kind} cannot hold {dtype}. It holds {', '.join(held)}")


def new_image(context: Context, form: Form) -> Image:
    """Creates an image of undefined content. Kernels can write it if the device allows."""
    uses, own = context.backend.image_fields(context, form)
    fields = {"extent": form.extent, "texel": form.texel, "layers": form.layers or None, **own}
    handle = Handle("image", fields, pieces=partial(_pieces, context, form))
    return _create(context, handle, form, uses)


def image_over(context: Context, buffer: Buffer, form: Form) -> Image:
    """An image that shares a buffer's memory."""
    if form.nbytes > buffer.nbytes:
        raise CaseError(f"the image needs {form.nbytes} bytes, but the buffer has {buffer.nbytes}")
    context.alive(buffer.handle)
    uses, handle = context.backend.image_over(context, buffer, form)
    return _create(context, handle, form, uses)


def _create(context: Context, handle: Handle, form: Form, uses: int) -> Image:
    if not uses & (SAMPLED | STORAGE):
        raise Unsupported(f"the device has no {form}")
    context.create(handle)
    context.trace.earn(Stage.ALLOCATION)
    return Image(context, handle, form, uses)


def check_extent(context: Context, form: Form) -> None:
    limits = context.limits
    most = limits.max_image_3d if form.dimensions == 3 else limits.max_image_2d
    extent, most = form.extent[: form.dimensions], most[: form.dimensions]
    if any(size > limit for size, limit in zip(extent, most, strict=False)):
        raise Unsupported(f"a {form} is {extent} in size, and the device's limit is {most}")


def check_limit(context: Context, wanted: int, what: str, name: str) -> None:
    """`name` is that of a limit in `raw`."""
    limit = context.driver.profile.raw.get(name, wanted)
    if wanted > limit:
        raise Unsupported(f"{wanted} {what} are more than the device's {name} of {limit}")
