"""Device memory that reads and writes as a numpy array."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import numpy.typing as npt

from harness.gpu.arrays import (
    CHUNK,
    POISON,
    Array,
    Extent,
    bytes_of,
    count,
    counts,
    device_array,
    device_dtype,
    not_read,
    size_text,
)
from harness.gpu.context import Context, Handle
from harness.gpu.errors import AllocationError, CaseError, Unsupported
from harness.results.cell import Stage
from harness.runner.protocol import Record

_FILL = 256 << 20
# NVIDIA's clEnqueueFillBuffer counts patterns in 32 bits: it loses the queue at an offset of 2**31
# of them, and silently cuts a longer size short. So far pieces are filled as sub-buffers.
_FILL_REACH = 1 << 32


@dataclass(frozen=True)
class BufferForm:
    """What a case asked of a new buffer. `flags` and the rest are the API's own numbers."""

    size: int
    mapped: bool
    flags: int
    memory_type: int | None
    properties: Mapping[int, int] | None


class Buffer:
    def __init__(
        self,
        context: Context,
        handle: Handle,
        shape: tuple[int, ...],
        dtype: np.dtype[Any],
        mappable: bool,
        offset: int = 0,
        parent: "Buffer | None" = None,
    ) -> None:
        self.shape, self.dtype = shape, dtype
        self.nbytes = math.prod(shape) * dtype.itemsize
        self.transfer_time = 0.0
        """Seconds that the last read or write took on the device, without the way there."""
        self.handle, self.offset = handle, offset
        """The object that the runner knows, and where in it this buffer starts."""
        self._context, self._mappable, self._parent = context, mappable, parent

    def __repr__(self) -> str:
        return f"Buffer({self.shape}, {self.dtype})"

    def __array__(self, *args: object, **kwargs: object) -> Array:
        raise not_read(self)

    def __eq__(self, other: object) -> bool:
        # `assert out == 2` would be false on every device, and so `wrong` on every device.
        if isinstance(other, int | float | list | np.generic | np.ndarray):
            raise not_read(self)
        return self is other

    __hash__ = object.__hash__

    @property
    def address(self) -> np.uint64:
        """Where it starts on the device, for a shader's `buffer_reference`."""
        context, handle = self._context, self.handle
        with context.trace.lock:
            context.alive(handle)
            handle.address = handle.address or context.backend.buffer_address(context, handle)
        return np.uint64(handle.address + self.offset)

    def read(self, *, mapped: bool = False) -> Array:
        """The content, in the buffer's shape and dtype."""
        array = np.empty(self.shape, self.dtype)
        flat = bytes_of(array)
        self.transfer_time = 0.0
        for piece in _pieces(self.nbytes):
            start, size = piece["offset"], piece["size"]
            data = self._move("read", start, {"size": size}, mapped)["data"]
            flat[start : start + size] = np.frombuffer(data, np.uint8)
        self._context.trace.evidence.read(self.handle.memory, array)
        return array

    def write(self, array: Array, *, offset: int = 0, mapped: bool = False) -> None:
        """Copies an array of the buffer's dtype in, `offset` bytes from the start."""
        array = device_array(array)
        if array.dtype != self.dtype:
            raise CaseError(f"the buffer holds {self.dtype}, but the array {array.dtype}")
        self._within(count(offset, "offset", 0), array.nbytes)
        flat = bytes_of(array)
        self.transfer_time = 0.0
        for start in range(0, array.nbytes, CHUNK):
            self._move("write", offset + start, {"data": flat[start : start + CHUNK].data}, mapped)
        if self._parent is None and array.nbytes == self.nbytes:
            self._context.trace.evidence.overwritten(self.handle)

    def view(
        self, offset: int = 0, shape: Extent | None = None, dtype: npt.DTypeLike | None = None
    ) -> "Buffer":
        """The same memory from `offset` bytes on, by default to the end and in the same dtype."""
        context = self._context
        element = self.dtype if dtype is None else device_dtype(dtype)
        rest = (self.nbytes - count(offset, "offset", 0)) // element.itemsize
        if shape is None:
            shape = max(rest, 1)
        extent = counts(shape, "a buffer's shape")
        size = math.prod(extent) * element.itemsize
        self._within(offset, size)
        alignment = context.limits.buffer_alignment
        if offset % alignment:
            raise CaseError(f"a view starts at a multiple of {alignment} bytes here, not {offset}")
        start = self.offset + offset
        if not context.backend.has_sub_buffers or size == self.nbytes:
            return Buffer(context, self.handle, extent, element, self._mappable, start, self)
        # There is no sub-buffer of a sub-buffer.
        root = self.handle.parent or self.handle
        context.alive(self.handle)
        start += self.handle.fields.get("offset", 0)
        handle = Handle("view", {"buffer": root.id, "offset": start, "size": size}, parent=root)
        context.create(handle)
        return Buffer(context, handle, extent, element, self._mappable, 0, self)

    def poison(self) -> None:
        """Fills it as `empty` does, so that the next kernel cannot pass on an earlier result."""
        self._context.trace.evidence.poisoned(self.handle.memory)
        words = self.nbytes - self.nbytes % 4
        for start in range(0, words, _FILL):
            fields: Record = {"size": min(_FILL, words - start), "pattern": bytes([POISON] * 4)}
            if start < _FILL_REACH:
                self._move("fill", start, fields)
            else:
                piece = self.view(start, fields["size"], np.uint8)
                piece._move("fill", 0, fields)
                piece.free()
        if words < self.nbytes:
            self._move("write", words, {"data": bytes([POISON] * (self.nbytes - words))})

    def free(self) -> None:
        """Frees its views too. Freeing a view leaves the memory alone."""
        if self._parent is None or self.handle is not self._parent.handle:
            self._context.free(self.handle)

    def _within(self, offset: int, size: int) -> None:
        if offset + size > self.nbytes:
            raise CaseError(f"{size} bytes at offset {offset} run past the buffer's {self.nbytes}")

    def _move(self, op: str, offset: int, fields: Record, mapped: bool = False) -> Record:
        context = self._context
        if op == "read" or any(self.handle in launch.uses for launch in context.batch or ()):
            context.outside_batch(f"a {op}")
        if mapped and not self._mappable:
            raise CaseError("only a buffer that was made with mapped=True can be mapped")
        place = {"id": context.alive(self.handle), "offset": self.offset + offset}
        fields = {**place, **fields, "mapped": 1 if mapped else None}
        reply = context.request(context.trace.transfer_stage, op, fields)
        self.transfer_time += reply.get("elapsed", 0) / 1e9
        return reply


def _pieces(nbytes: int) -> Iterator[Record]:
    for start in range(0, nbytes, CHUNK):
        yield {"offset": start, "size": min(CHUNK, nbytes - start)}


def new_buffer(
    context: Context,
    shape: tuple[int, ...],
    dtype: np.dtype[Any],
    mapped: bool = False,
    flags: int = 0,
    memory_type: int | None = None,
    properties: Mapping[int, int] | None = None,
) -> Buffer:
    """Creates a buffer whose content is undefined."""
    size = math.prod(shape) * dtype.itemsize
    if not size:
        raise CaseError("no API allows a buffer of 0 bytes")
    if properties and not context.backend.has_properties:
        raise Unsupported(f"on {context.backend.title}, a buffer has no properties")
    form = BufferForm(size, mapped, flags, memory_type, properties)
    fields, mappable = context.backend.buffer_fields(context, form)
    handle = Handle("buffer", fields, pieces=partial(_pieces, size))
    try:
        context.create(handle)
    except AllocationError as error:
        advise(context, error, size)
        raise
    _spare_the_host(context, handle, size)
    context.trace.earn(Stage.ALLOCATION)
    return Buffer(context, handle, shape, dtype, mappable)


def _spare_the_host(context: Context, handle: Handle, size: int) -> None:
    """Refuses a buffer larger than the host's free memory.

    A CPU driver hands out memory that is not there, and touching it would kill the machine.
    """
    if size <= _FILL or not context.driver.profile.facts.software:
        return
    available = context.memory().available
    if 0 < available < size:
        context.free(handle)
        error = AllocationError(f"the driver gave out more than the {size_text(available)} free")
        advise(context, error, size)
        raise context.trace.add_fault(error)


def advise(context: Context, error: AllocationError, size: int) -> None:
    """Adds the size asked, the device's limit and what to do to the error's message."""
    limits = context.limits
    text = f"{error}: asked for {size_text(size)}"
    text += f", and the device's limit for one allocation is {size_text(limits.max_allocation)}. "
    if size > limits.max_allocation > 0:
        parts = -(-size // limits.max_allocation)
        text += f"Split it over {parts} or more buffers, or use a smaller or quantised model"
        switch = context.backend.large_buffer_switch(context)
        if switch:
            text += f", or {switch}"
    else:
        held = sum(h.fields["size"] for h in list(context.handles.values()) if h.op == "buffer")
        text += f"The case holds {size_text(held)}"
        if limits.memory:
            text += f" of the {size_text(limits.memory)} advertised"
        text += ". Free other buffers or programs, or split it into smaller buffers"
    error.args = (text,)
