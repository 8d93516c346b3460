"""The requests that make OpenCL's buffers, images and samplers."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from harness.gpu.arrays import size_text
from harness.gpu.buffer import Buffer, BufferForm
from harness.gpu.context import Context, Handle
from harness.gpu.errors import CaseError, Unsupported
from harness.gpu.image import SAMPLED, STORAGE, Form, Format, Image, check_extent, check_limit
from harness.results.cell import Stage
from harness.runner.protocol import Record

READ_WRITE, ALLOC_HOST_PTR = 1, 16
_ACCESS, _KERNEL_READ_AND_WRITE = 7, 1 << 12
_USES = {READ_WRITE: SAMPLED | STORAGE, 4: SAMPLED, 2: STORAGE}
"""By access flag, best first."""

IMAGE_TYPES = {
    (1, False): 0x10F4,
    (2, False): 0x10F1,
    (3, False): 0x10F2,
    (1, True): 0x10F5,
    (2, True): 0x10F3,
}
"""cl_mem_object_type, by dimensions and whether there are layers."""
_IMAGE1D_BUFFER = 0x10F6

# CL_R, CL_RG and CL_RGBA.
_ORDERS = {1: 0x10B0, 2: 0x10B2, 4: 0x10B5}
# cl_channel_type, by dtype and whether it is normalized.
CHANNEL_TYPES = {
    ("float32", False): 0x10DE,
    ("float16", False): 0x10DD,
    ("int32", False): 0x10D9,
    ("uint32", False): 0x10DC,
    ("int16", False): 0x10D8,
    ("uint16", False): 0x10DB,
    ("int8", False): 0x10D7,
    ("uint8", False): 0x10DA,
    ("int16", True): 0x10D1,
    ("uint16", True): 0x10D3,
    ("int8", True): 0x10D0,
    ("uint8", True): 0x10D2,
}
ADDRESSES = {"none": 0x1130, "edge": 0x1131, "border": 0x1132, "repeat": 0x1133, "mirror": 0x1134}
FILTERS = {"nearest": 0x1140, "linear": 0x1141}


def buffer_fields(context: Context, form: BufferForm) -> tuple[Record, bool]:
    bits = 8 * context.trace.link.pointer_size
    if form.size >> bits:
        raise Unsupported(f"a {bits}-bit process cannot ask OpenCL for {size_text(form.size)}")
    fields: Record = {"size": form.size, "flags": form.flags}
    if not form.flags & _ACCESS:
        fields["flags"] |= READ_WRITE
    if form.mapped:
        fields["flags"] |= ALLOC_HOST_PTR
    if form.properties:
        context.require(["CL_VERSION_3_0"], "a buffer with properties")
        fields["properties"] = [number for pair in form.properties.items() for number in pair]
    return fields, form.mapped


def large_buffer_switch(context: Context) -> str | None:
    if "cl_qcom_large_buffer" in context.features:
        return "switch on cl_qcom_large_buffer"
    if context.driver.profile.facts.vendor == "Intel":
        return "pass the flag CL_MEM_ALLOW_UNRESTRICTED_SIZE_INTEL"
    return None


def image_format(
    context: Context, dtype: np.dtype[Any], channels: int, normalized: bool, given: Format | None
) -> Format:
    if given is None:
        return _ORDERS[channels], CHANNEL_TYPES[dtype.name, normalized]
    if not isinstance(given, tuple):
        raise CaseError("on OpenCL, a format is (order, data type)")
    return given


def image_fields(context: Context, form: Form) -> tuple[int, Record]:
    check_extent(context, form)
    check_limit(context, form.layers, "layers", "CL_DEVICE_IMAGE_MAX_ARRAY_SIZE")
    return _most_accessible(context, form, IMAGE_TYPES[form.dimensions, form.layered])


def image_over(
    context: Context, buffer: Buffer, form: Form, row_pitch: int = 0
) -> tuple[int, Handle]:
    row_pitch = row_pitch or form.shape[-2] * form.texel
    fields: Record = {"buffer": buffer.handle.id, "extent": form.extent, "texel": form.texel}
    if form.dimensions == 1:
        limit = "CL_DEVICE_IMAGE_MAX_BUFFER_SIZE"
        check_limit(context, form.shape[0], "texels over a buffer", limit)
        image_type = _IMAGE1D_BUFFER
    else:
        context.require(["cl_khr_image2d_from_buffer"])
        check_extent(context, form)
        pitch = context.driver.profile.raw.get("CL_DEVICE_IMAGE_PITCH_ALIGNMENT") or 1
        if row_pitch // form.texel % pitch:
            raise Unsupported(f"over a buffer, the device needs a width that {pitch} divides")
        image_type, fields["row_pitch"] = IMAGE_TYPES[2, False], row_pitch
    # The image may be no more accessible than its buffer.
    access = (buffer.handle.parent or buffer.handle).fields["flags"] & _ACCESS
    allowed = [flags for flags in _USES if access in (READ_WRITE, flags)]
    uses, described = _most_accessible(context, form, image_type, allowed)
    return uses, Handle("image", fields | described, parent=buffer.handle)


def kind_of(form: Form) -> str:
    """What a kernel must take its texels for."""
    assert isinstance(form.format, tuple)
    for (name, normalized), channel_type in CHANNEL_TYPES.items():
        if channel_type == form.format[1] and not normalized:
            return np.dtype(name).kind
    return "f"


def in_place(image: Image) -> bool:
    """Whether one kernel may both read and write it."""
    return _listed(image.context, image.form, _KERNEL_READ_AND_WRITE, image.handle.fields["type"])


def sampler_fields(context: Context, address: str, filter: str) -> Record:
    return {"address": ADDRESSES[address], "filter": FILTERS[filter]}


def _listed(context: Context, form: Form, flags: int, image_type: int) -> bool:
    asked = {"flags": flags, "type": image_type}
    listed = context.request(Stage.ALLOCATION, "formats", asked).get("formats", [])
    return form.format in set(zip(listed[::2], listed[1::2], strict=False))


def _most_accessible(
    context: Context, form: Form, image_type: int, allowed: Iterable[int] = _USES
) -> tuple[int, Record]:
    assert isinstance(form.format, tuple)
    order, data_type = form.format
    for flags in allowed:
        if _listed(context, form, flags, image_type):
            fields = {"flags": flags, "type": image_type, "order": order, "data_type": data_type}
            return _USES[flags], fields
    return 0, {}
