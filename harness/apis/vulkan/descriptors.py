"""A case's buffers, images and samplers as descriptors, and the limits that those are under."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from harness.apis.vulkan.images import in_shaders
from harness.gpu.buffer import Buffer
from harness.gpu.context import Context
from harness.gpu.errors import CaseError, Unsupported
from harness.gpu.image import KINDS, LINEAR, SAMPLED, STORAGE, Image
from harness.gpu.kernel import check_elements
from harness.gpu.pipeline import Bound
from harness.gpu.sampler import Sampler
from harness.gpu.spirv.reflect import Binding
from harness.gpu.spirv.reflect import Descriptor as D
from harness.runner.protocol import Record

Resource = Buffer | Image | Sampler

DYNAMIC = (D.UNIFORM_BUFFER_DYNAMIC, D.STORAGE_BUFFER_DYNAMIC)
_UNIFORM = (D.UNIFORM_BUFFER, D.UNIFORM_BUFFER_DYNAMIC)
_STORAGE = (D.STORAGE_BUFFER, D.STORAGE_BUFFER_DYNAMIC)
_TEXELS = (D.UNIFORM_TEXEL_BUFFER, D.STORAGE_TEXEL_BUFFER)
_WRITTEN = (D.STORAGE_IMAGE, D.STORAGE_TEXEL_BUFFER)
# Each has a limit for one stage, and another for a whole pipeline layout.
_CLASSES = {
    "StorageBuffers": _STORAGE,
    "UniformBuffers": _UNIFORM,
    "StorageImages": _WRITTEN,
    "Samplers": (D.SAMPLER, D.COMBINED_IMAGE_SAMPLER),
    "SampledImages": (D.COMBINED_IMAGE_SAMPLER, D.SAMPLED_IMAGE, _TEXELS[0]),
}
_COUNTED = {
    **{f"maxPerStageDescriptor{name}": types for name, types in _CLASSES.items()},
    **{f"maxDescriptorSet{name}": types for name, types in _CLASSES.items()},
    "maxPerStageResources": tuple(D)[1:],
    "maxDescriptorSetUniformBuffersDynamic": DYNAMIC[:1],
    "maxDescriptorSetStorageBuffersDynamic": DYNAMIC[1:],
}


def check_layout(context: Context, layout: Sequence[Binding], sets: int, name: str) -> None:
    raw = context.driver.profile.raw
    wanted = {
        limit: sum(binding.count for binding in layout if binding.type in types)
        for limit, types in _COUNTED.items()
    }
    for limit, number in {**wanted, "maxBoundDescriptorSets": sets}.items():
        if number > raw.get(limit, number):
            raise Unsupported(f"{name} needs {number} where the device's {limit} is {raw[limit]}")


def in_order(
    resources: Sequence[Resource], layout: Sequence[Binding], name: str, hint: str
) -> list[Bound]:
    """Each resource takes the next binding. A sampler after a sampled image goes with it."""
    slots = [(binding, element) for binding in layout for element in range(binding.count)]
    spare = sum(isinstance(resource, Sampler) for resource in resources)
    spare -= sum(binding.type == D.SAMPLER for binding, _ in slots)
    waiting, bound = list(resources), []
    for binding, element in slots:
        if not waiting:
            break
        placed = Bound(waiting.pop(0), binding.set, binding.binding, element)
        combined = binding.type == D.COMBINED_IMAGE_SAMPLER
        if combined and spare > 0 and waiting and isinstance(waiting[0], Sampler):
            placed = replace(placed, sampler=waiting[0])
            del waiting[0]
            spare -= 1
        bound.append(placed)
    if waiting or len(bound) < len(slots):
        listed = ", ".join(binding.name or f"binding {binding.binding}" for binding in layout)
        raise CaseError(
            f"{name} takes {len(slots)} buffers and images ({listed or 'none'}),"
            f" but got {len(resources)}{hint}"
        )
    return bound


def check_complete(
    bound: Sequence[Bound],
    layout: Mapping[tuple[int, int], Binding],
    declared: Sequence[Binding],
    name: str,
) -> None:
    given = {(each.set, each.binding, each.element) for each in bound}
    for group, number, element in given:
        if (group, number) not in layout or not 0 <= element < layout[group, number].count:
            raise CaseError(f"{name} has no set {group}, binding {number}, element {element}")
    for binding in declared:
        places = {(binding.set, binding.binding, element) for element in range(binding.count)}
        if binding.used and not places <= given:
            raise CaseError(f"{name}: nothing is bound to all of {_place(binding)}")


def describe(
    context: Context, bound: Bound, binding: Binding, name: str, checked: bool = True
) -> Record:
    """The descriptor as a launch has it. `binding` has the layout's type and the shader's needs."""
    place, resource = f"{_place(binding)} of {name}", bound.resource
    if binding.type in (*_UNIFORM, *_STORAGE):
        fits = isinstance(resource, Buffer)
    elif binding.type == D.SAMPLER:
        fits = isinstance(resource, Sampler)
    else:
        fits = isinstance(resource, Image)
    if not fits:
        kind = D(binding.type).name.lower().replace("_", " ")
        raise CaseError(f"{place} is a {kind}, but got {resource!r}")
    record = {"set": bound.set, "binding": bound.binding, "element": bound.element}
    record["type"] = binding.type
    if isinstance(resource, Sampler):
        return {**record, "sampler": resource.handle.id}
    record["object"] = resource.handle.id
    if isinstance(resource, Image):
        _check_image(resource, bound.sampler, binding, place, checked)
        return {**record, "sampler": bound.sampler and bound.sampler.handle.id}
    assert isinstance(resource, Buffer)
    start = bound.offset + bound.dynamic_offset
    size = resource.nbytes - start if bound.size is None else bound.size
    if min(bound.offset, bound.dynamic_offset, size - 1) < 0 or start + size > resource.nbytes:
        raise CaseError(f"{place}: {size} bytes at offset {start} are not within {resource!r}")
    if checked:
        _check_buffer(context, bound, size, binding, place)
        check_elements(resource, binding.element, place)
    return {**record, "offset": resource.offset + bound.offset, "size": size}


def _place(binding: Binding) -> str:
    place = f"binding {binding.binding}"
    if binding.set:
        place = f"set {binding.set}, {place}"
    if binding.name:
        place += f" ({binding.name})"
    return place


def _check_buffer(context: Context, bound: Bound, size: int, binding: Binding, place: str) -> None:
    limits = context.limits
    if size < binding.size and "robustBufferAccess" not in context.required:
        raise CaseError(f"{place} needs at least {binding.size} bytes, but the buffer has {size}")
    if binding.type in _UNIFORM:
        most, limit = limits.max_uniform, "minUniformBufferOffsetAlignment"
    else:
        most, limit = limits.max_binding, "minStorageBufferOffsetAlignment"
    if size > most:
        raise Unsupported(f"{place} got {size} bytes, and the device binds at most {most} there")
    alignment = context.driver.profile.raw.get(limit, limits.buffer_alignment)
    start = bound.offset
    if isinstance(bound.resource, Buffer):
        start += bound.resource.offset
    if start % alignment or bound.dynamic_offset % alignment:
        raise Unsupported(f"{place}: the device needs offsets that are multiples of {alignment}")


def _check_image(
    image: Image, sampler: Sampler | None, binding: Binding, place: str, checked: bool
) -> None:
    form, wanted = image.form, binding.image if binding.used else None
    if (image.handle.parent is not None) != (binding.type in _TEXELS):
        raise CaseError(f"{place}: a texel buffer, and nothing else, takes an image over a buffer")
    if not checked:
        return
    if wanted and (wanted.dimensions, wanted.layered) != (form.dimensions, form.layered):
        shape = f"{wanted.dimensions}D"
        if wanted.layered:
            shape = f"layered {shape}"
        raise CaseError(f"{place} is a {shape} image, but got a {form}")
    known = isinstance(form.format, int) and in_shaders(form.format)
    if wanted and known:
        spirv_format, kind = known
        if wanted.kind != kind:
            raise CaseError(f"{place} reads {KINDS[wanted.kind]}, but got a {form}")
        if wanted.format not in (0, spirv_format):
            raise CaseError(f"{place} has a format qualifier that does not match a {form}")
    uses = STORAGE if binding.type in _WRITTEN else SAMPLED
    if sampler and sampler.linear:
        uses |= LINEAR
    if uses & ~image.uses:
        verb = "write" if uses == STORAGE else "sample, in this way,"
        raise Unsupported(f"{place}: the device cannot {verb} a {form}")
    if wanted and wanted.without_format & ~image.uses:
        raise Unsupported(f"{place}: for a {form}, the device needs a format qualifier")
    if sampler and not sampler.normalized and (form.dimensions > 2 or form.layered):
        raise CaseError(f"{place}: Vulkan samples a {form} only with normalized=True")
