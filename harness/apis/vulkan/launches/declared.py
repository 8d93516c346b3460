"""The types of a recorded launch's memories, by its SPIR-V and its images' formats."""

from functools import lru_cache

import numpy as np

from harness.apis.vulkan.images import channels_of
from harness.apis.vulkan.launches.arguments import Place, Range, arguments_of
from harness.capture.launches.model import Declared, Launch, View
from harness.capture.model import Shader
from harness.gpu.errors import Skipped
from harness.gpu.spirv.contents import Contents, contents_of
from harness.gpu.spirv.module import Module


@lru_cache(maxsize=16)
def contents_in(shader: Shader) -> Contents:
    return contents_of(Module(shader.code), shader.entry, dict(shader.constants))


def declared(launch: Launch) -> Declared:
    assert launch.shader
    contents, arguments = contents_in(launch.shader), arguments_of(launch)
    views: list[View] = []
    for buffer in arguments.buffers:
        if buffer.format:
            where = buffer.memory, buffer.offset, buffer.size
            views.append(_texels(contents, buffer, buffer.format, *where))
        else:
            views += _members(contents, buffer)
    for image in arguments.images:
        size = launch.memories[image.memory].size
        views.append(_texels(contents, image, image.format, image.memory, 0, size))
    for reached in arguments.addresses:
        where = reached.memory, reached.offset, reached.size
        name = f"the buffer at {reached.address:#x}"
        views += [View(*where, dtype, True, name) for dtype in contents.stored_by_address]
    return Declared(tuple(views), contents.float_bits, contents.atomics, contents.packs)


def texel_of(vulkan_format: int) -> tuple[np.dtype[np.generic], int, bool]:
    """The type of a channel, their number, and whether they are normalized."""
    found = channels_of(vulkan_format)
    if found is None:
        raise Skipped(f"images of the VkFormat {vulkan_format} are not replayed")
    return found


def _texels(
    contents: Contents, place: Place, vulkan_format: int, memory: int, offset: int, size: int
) -> View:
    dtype, _, normalized = texel_of(vulkan_format)
    binding = contents.bindings.get((place.set, place.binding))
    writable = bool(binding and binding.writable)
    name = _name(place, binding.name if binding else "")
    return View(memory, offset, size, dtype, writable, name, normalized)


def _members(contents: Contents, buffer: Range) -> list[View]:
    views = []
    for member in contents.members.get((buffer.set, buffer.binding), ()):
        size = buffer.size - member.offset
        if member.size:
            size = min(size, member.size)
        if size > 0:
            start, name = buffer.offset + member.offset, _name(buffer, member.name)
            views.append(View(buffer.memory, start, size, member.dtype, member.stored, name))
    return views


def _name(place: Place, own: str) -> str:
    number = f"binding {place.binding}"
    if place.set:
        number = f"set {place.set}, {number}"
    return f"{number} ({own})" if own else number
