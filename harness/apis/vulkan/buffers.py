"""The requests that make Vulkan's buffers, and the choice of their memory."""

from contextlib import suppress

import numpy as np

from harness.apis.vulkan.driver import DEVICE_LOCAL, HOST_CACHED, HOST_VISIBLE, device_of
from harness.gpu.arrays import count, size_text
from harness.gpu.buffer import BufferForm, advise, new_buffer
from harness.gpu.context import Context, Handle
from harness.gpu.errors import AllocationError, CaseError
from harness.results.cell import Stage
from harness.runner.protocol import Record

USAGE = 0x3F
"""Transfer source and destination; uniform and storage, as texels and as blocks."""

ADDRESSES = "bufferDeviceAddress"
_ADDRESS_USAGE = 0x20000

COUNTED = {
    "maxMemoryAllocationCount": (("buffer", "image"), 1),
    "maxSamplerAllocationCount": (("sampler",), 0),
}
"""Vulkan leaves making more undefined. The runner keeps one allocation for staging."""


def buffer_fields(context: Context, form: BufferForm) -> tuple[Record, bool]:
    device, mappable = device_of(context.driver), form.mapped
    if form.memory_type is not None:
        if count(form.memory_type, "memory_type", 0) >= len(device.memory_types):
            raise CaseError(f"the device has no memory type {form.memory_type}")
        types = [form.memory_type]
        mappable = bool(device.memory_types[form.memory_type].flags & HOST_VISIBLE)
    elif form.mapped:
        types = device.types_with(HOST_VISIBLE, HOST_CACHED)
    else:
        types = device.types_with(preferred=DEVICE_LOCAL, avoided=HOST_VISIBLE)
    anywhere = form.mapped or form.memory_type is not None
    types = _with_room(context, types, form.size, anywhere)
    usage = USAGE | form.flags
    if ADDRESSES in context.required:
        usage |= _ADDRESS_USAGE
    return {"size": form.size, "usage": usage, "memory_types": types}, mappable


def buffer_address(context: Context, handle: Handle) -> int:
    context.require([ADDRESSES], "a buffer's address")
    # Those that were made before the feature was asked for cannot have an address yet.
    buffers = [each.fields for each in context.handles.values() if each.op == "buffer"]
    if not all(fields["usage"] & _ADDRESS_USAGE for fields in buffers):
        for fields in buffers:
            fields["usage"] |= _ADDRESS_USAGE
        context.remake()
    reply = context.request(Stage.ALLOCATION, "address", {"id": context.alive(handle)})
    return int(reply["address"]) % (1 << 64)


def memory_types(context: Context) -> dict[int, int]:
    context.outside_batch("trying memory types")
    device, found = device_of(context.driver), {}
    for index in sorted(device.types_with()):
        # The runner refuses a type that the driver keeps for images.
        with suppress(CaseError):
            new_buffer(context, (1,), np.dtype(np.uint32), memory_type=index).free()
            found[index] = device.memory_types[index].flags
    if not found:
        raise CaseError("no memory type takes a buffer")
    return found


def _with_room(context: Context, types: list[int], size: int, anywhere: bool) -> list[int]:
    """The memory types whose heap could hold it. Vulkan leaves asking for more undefined."""
    if Stage.ALLOCATION not in context.driver.stages:
        # The heaps of a device that only compiles follow the host's RAM, and prove nothing.
        return types
    device = device_of(context.driver)
    heaps = {index: device.memory_heaps[device.memory_types[index].heap].size for index in types}
    largest = max(heaps.values(), default=size) if anywhere else context.limits.memory
    most = min(largest, context.driver.profile.raw.get("maxBufferSize") or size)
    if size > most:
        error = AllocationError(f"Vulkan forbids a buffer of more than {size_text(most)} here")
        advise(context, error, size)
        raise context.trace.add_fault(error)
    return [index for index in types if heaps[index] >= size]
