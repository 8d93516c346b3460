"""A case's buffers, images and numbers as the bindings and uniforms of a launch."""

import re
from collections.abc import Sequence

import numpy as np

from harness.apis.gles.declarations import Kind, Numeric, numeric
from harness.apis.gles.memory import TEXELS, texel_of
from harness.apis.gles.signature import Slot, Value
from harness.gpu.buffer import Buffer
from harness.gpu.context import Context
from harness.gpu.errors import CaseError, Unsupported
from harness.gpu.image import KINDS, LINEAR, SAMPLED, STORAGE, Image
from harness.gpu.kernel import check_elements, untyped
from harness.gpu.sampler import Sampler
from harness.runner.protocol import Record

SHADER_STORAGE_BUFFER, UNIFORM_BUFFER = 0x90D2, 0x8A11

_DTYPES = {"float": "float32", "int": "int32", "uint": "uint32", "bool": "bool"}
_SUFFIXES = {"float": "f", "int": "i", "uint": "ui", "bool": "ui"}
_FORMAT_QUALIFIERS = {texel.qualifier for texel in TEXELS.values()}
_IMAGE_TYPE = re.compile(r"([iu]?)(?:image|sampler)([23])D(Array)?")


def _check_count(slots: Sequence[Slot], given: int, what: str, name: str) -> None:
    if given != len(slots):
        listed = ", ".join(slot.name for slot in slots) or "none"
        raise CaseError(f"{name} takes {len(slots)} {what} ({listed}), but got {given}")


def bind_buffers(
    context: Context, buffers: Sequence[Buffer], slots: Sequence[Slot], name: str, checked: bool
) -> list[Record]:
    _check_count(slots, len(buffers), "buffers", name)
    records = []
    for buffer, slot in zip(buffers, slots, strict=True):
        if checked:
            _check_buffer(context, buffer, slot, f"{slot.name} of {name}")
        if slot.active:
            uniform = slot.declared.kind == Kind.UNIFORM_BLOCK
            record = {"object": buffer.handle.id, "offset": buffer.offset, "size": buffer.nbytes}
            record["target"] = UNIFORM_BUFFER if uniform else SHADER_STORAGE_BUFFER
            records.append({**record, "binding": slot.binding, "block": slot.moved_block})
    return records


def _check_buffer(context: Context, buffer: Buffer, slot: Slot, place: str) -> None:
    size = buffer.nbytes
    uniform = slot.declared.kind == Kind.UNIFORM_BLOCK
    element = numeric(slot.declared.type)
    if element:
        check_elements(buffer, _DTYPES[element.scalar], place)
    # Drivers round a storage block's size up, some to a whole vec4, and never read the padding.
    least = slot.least_bytes if uniform else slot.declared.least_bytes
    if size < least:
        raise CaseError(f"{place} needs at least {least} bytes, but the buffer has {size}")
    check_range(context, buffer.offset, size, uniform, place)


def check_range(context: Context, offset: int, size: int, uniform: bool, place: str) -> None:
    limits = context.limits
    most = limits.max_uniform if uniform else limits.max_binding
    if size > most:
        raise Unsupported(f"{place} got {size} bytes, and the device binds at most {most} there")
    alignment = limits.buffer_alignment
    if uniform:
        alignment = context.driver.profile.raw.get("GL_UNIFORM_BUFFER_OFFSET_ALIGNMENT") or 1
    if offset % alignment:
        raise Unsupported(f"{place}: the device needs offsets that are multiples of {alignment}")


def bind_images(
    given: Sequence[Image | Sampler], slots: Sequence[Slot], name: str, checked: bool
) -> list[Record]:
    """A sampler goes with the image before it."""
    pairs: list[tuple[Image, Sampler | None]] = []
    for each in given:
        if isinstance(each, Image):
            pairs.append((each, None))
        elif pairs and not pairs[-1][1]:
            pairs[-1] = pairs[-1][0], each
        else:
            raise CaseError(f"{name}: on OpenGL ES, a sampler comes right after its image")
    _check_count(slots, len(pairs), "images", name)
    records = []
    for (image, sampler), slot in zip(pairs, slots, strict=True):
        if checked:
            _check_image(image, sampler, slot, f"{slot.name} of {name}")
        if slot.active:
            record = {"object": image.handle.id, "binding": slot.binding}
            record["sampled"] = int(slot.declared.kind == Kind.SAMPLER)
            records.append({**record, "sampler": sampler and sampler.handle.id})
    return records


def _check_image(image: Image, sampler: Sampler | None, slot: Slot, place: str) -> None:
    form, declared, texel = image.form, slot.declared, texel_of(image.form)
    wanted = _IMAGE_TYPE.fullmatch(declared.type)
    if not wanted or (int(wanted[2]), bool(wanted[3])) != (form.dimensions, form.layered):
        raise CaseError(f"{place} is a {declared.type}, but got a {form}")
    kind = wanted[1] or "f"
    if kind != texel.kind:
        raise CaseError(f"{place} reads {KINDS[kind]}, but got a {form}")
    if declared.kind == Kind.IMAGE:
        if sampler:
            raise CaseError(f"{place} is a {declared.type}, which takes no sampler")
        if declared.layout & _FORMAT_QUALIFIERS - {texel.qualifier}:
            raise CaseError(f"{place} has a format qualifier that does not match a {form}")
        if not image.uses & STORAGE:
            raise Unsupported(f"{place}: the device cannot write a {form}")
    elif sampler and not sampler.normalized:
        raise CaseError(f"{place}: OpenGL ES samples only with normalized=True. Or use texelFetch")
    elif (SAMPLED | (LINEAR if sampler and sampler.linear else 0)) & ~image.uses:
        raise Unsupported(f"{place}: the device cannot sample, in this way, a {form}")


def set_uniforms(given: Sequence[object], values: Sequence[Value], name: str) -> list[Record]:
    """Numbers fill the uniforms in order. An array counts as its numbers, in its own order."""
    owners = [value for value in values for _ in range(_size(value))]
    numbers: list[np.generic] = []
    for each in given:
        if not isinstance(each, np.generic | np.ndarray):
            if len(numbers) >= len(owners):
                raise untyped(each, name, None)
            owner = owners[len(numbers)]
            place = f"the uniform {owner.declared.name} of {name}"
            raise untyped(each, place, _DTYPES[owner.type.scalar])
        if each.size > max(len(owners), 1):
            raise CaseError(f"{name} got an array. Put it on the device with buffer()")
        numbers += list(np.asarray(each).flat)
    if len(numbers) != len(owners):
        listed = ", ".join(f"{each.declared.type} {each.declared.name}" for each in values[:32])
        raise CaseError(
            f"{name} takes {len(owners)} numbers for its uniforms ({listed or 'none'}),"
            f" but got {len(numbers)}"
        )
    records, start = [], 0
    for value in values:
        data = b"".join(_word(each, value, name) for each in numbers[start : start + _size(value)])
        start += _size(value)
        if value.location is not None:
            # A driver may drop the end of an array that the shader never reads.
            kept = data[: 4 * value.type.components * value.active_count]
            records.append({"call": setter(value.type), "location": value.location, "data": kept})
    return records


def _size(value: Value) -> int:
    return value.type.components * value.declared.count


def _word(number: np.generic, value: Value, name: str) -> bytes:
    scalar = value.type.scalar
    if scalar == "bool" and number.dtype.kind == "b":
        number = number.astype(np.uint32)
    kinds = "f" if scalar == "float" else "iu"
    if number.dtype.kind not in kinds or number.dtype.itemsize != 4:
        raise CaseError(
            f"the uniform {value.declared.name} of {name} is {value.declared.type}, not"
            f" {number.dtype}. Pass np.{_DTYPES[scalar]}(...)"
        )
    return number.tobytes()


def setter(type: Numeric) -> str:
    if type.columns == 1:
        return f"glUniform{type.rows}{_SUFFIXES[type.scalar]}v"
    if type.columns == type.rows:
        return f"glUniformMatrix{type.columns}fv"
    return f"glUniformMatrix{type.columns}x{type.rows}fv"
