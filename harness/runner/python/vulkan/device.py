"""An open Vulkan device: its one command buffer, its memory objects and the copies."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import vulkan as vk

from harness.runner.python import session
from harness.runner.python.channel import channel
from harness.runner.python.request import Failed, Refused, Request
from harness.runner.python.session import Data, Object, Sampler, Session
from harness.runner.python.vulkan.calls import Chain, call, create, ffi

GENERAL = vk.VK_IMAGE_LAYOUT_GENERAL
_COLOUR = vk.VK_IMAGE_ASPECT_COLOR_BIT
_WORK = vk.VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | vk.VK_PIPELINE_STAGE_TRANSFER_BIT
_LATER = _WORK | vk.VK_PIPELINE_STAGE_HOST_BIT
_WRITES = vk.VK_ACCESS_MEMORY_WRITE_BIT
_ANY_ACCESS = _WRITES | vk.VK_ACCESS_MEMORY_READ_BIT
_ALL_ONES = (1 << 64) - 1
"""VK_WHOLE_SIZE, and a timeout that never ends."""
_CUBE = vk.VK_IMAGE_CREATE_CUBE_COMPATIBLE_BIT
# The dimensions and the creation flags of each VkImageViewType, in order.
_VIEW_TYPES = ((1, 0), (2, 0), (3, 0), (2, _CUBE), (1, 0), (2, 0), (2, _CUBE))


@dataclass(frozen=True)
class Memory:
    handle: Any
    size: int
    type: int


@dataclass
class Buffer(session.Buffer):
    memory: Memory


@dataclass
class View(Object):
    buffer: Buffer


@dataclass
class Image(session.Image):
    view: Any
    volume: bool


class Device(Session):
    def __init__(self, physical: Any, request: Request) -> None:
        super().__init__()
        families = call(vk.vkGetPhysicalDeviceQueueFamilyProperties, physical)
        self.has_timestamps = bool(request.choice("queue_family", families).timestampValidBits)
        memory = call(vk.vkGetPhysicalDeviceMemoryProperties, physical)
        self._memory_flags = [
            memory.memoryTypes[index].propertyFlags for index in range(memory.memoryTypeCount)
        ]
        self._staging_types = request.numbers("staging_types")

        features, chain = request.data("features", b""), Chain(request.records("chain"))
        if len(features) not in (0, ffi.sizeof("VkPhysicalDeviceFeatures")):
            raise Refused(f"{len(features)} bytes are no VkPhysicalDeviceFeatures")
        family = request.number("queue_family")
        queue = vk.VkDeviceQueueCreateInfo(queueFamilyIndex=family, pQueuePriorities=[1.0])
        info = vk.VkDeviceCreateInfo(
            pNext=chain.head,
            pQueueCreateInfos=[queue],
            ppEnabledExtensionNames=request.text("extensions", "").split(),
            pEnabledFeatures=features and ffi.from_buffer("VkPhysicalDeviceFeatures*", features),
        )
        with ExitStack() as cleanup:
            self.device = call(vk.vkCreateDevice, physical, info, None)
            cleanup.callback(call, vk.vkDestroyDevice, self.device, None)
            self._queue = call(vk.vkGetDeviceQueue, self.device, family, 0)
            self._fence = create(cleanup, self.device, "Fence")
            self._pool = create(cleanup, self.device, "CommandPool", queueFamilyIndex=family)
            wanted = vk.VkCommandBufferAllocateInfo(commandPool=self._pool, commandBufferCount=1)
            self._commands = call(vk.vkAllocateCommandBuffers, self.device, wanted)[0]
            self.cleanup = cleanup.pop_all()

    @contextmanager
    def recording(self) -> Iterator[Any]:
        call(vk.vkResetCommandPool, self.device, self._pool, 0)
        call(vk.vkBeginCommandBuffer, self._commands, vk.VkCommandBufferBeginInfo())
        yield self._commands
        call(vk.vkEndCommandBuffer, self._commands)

    def work(self, command: Any, *arguments: Any) -> None:
        """Records a command whose writes everything later will see."""
        call(command, self._commands, *arguments)
        barrier = vk.VkMemoryBarrier(srcAccessMask=_WRITES, dstAccessMask=_ANY_ACCESS)
        barriers = 1, [barrier], 0, None, 0, None
        with channel.quiet():
            call(vk.vkCmdPipelineBarrier, self._commands, _WORK, _LATER, 0, *barriers)

    def submit(self) -> None:
        with channel.quiet():
            call(vk.vkResetFences, self.device, 1, [self._fence])
        submission = vk.VkSubmitInfo(pCommandBuffers=[self._commands])
        call(vk.vkQueueSubmit, self._queue, 1, [submission], self._fence)
        while True:
            try:
                call(vk.vkWaitForFences, self.device, 1, [self._fence], True, _ALL_ONES)
                return
            except Failed as error:
                # The deadline is the host's, so a driver that times out is asked again.
                if error.code != vk.VK_TIMEOUT:
                    raise

    def _run(self, command: Any, *arguments: Any) -> None:
        with self.recording():
            self.work(command, *arguments)
        self.submit()

    def buffer(self, request: Request, cleanup: ExitStack) -> Object:
        size, usage = request.size("size"), request.number("usage")
        return self._buffer(cleanup, size, usage, request.numbers("memory_types"))

    def _buffer(self, cleanup: ExitStack, size: int, usage: int, types: list[int]) -> Buffer:
        if not size:
            raise Refused("a Vulkan buffer cannot be empty")
        usage |= vk.VK_BUFFER_USAGE_TRANSFER_SRC_BIT | vk.VK_BUFFER_USAGE_TRANSFER_DST_BIT
        handle = create(cleanup, self.device, "Buffer", size=size, usage=usage)
        needs = call(vk.vkGetBufferMemoryRequirements, self.device, handle)
        # A driver that keeps sizes in 32 bits would go on with a fraction of the buffer.
        if needs.size < size:
            log = "the driver asks for less memory than the buffer's size"
            raise Failed("vkGetBufferMemoryRequirements", 0, log)
        flags = None
        if usage & vk.lib.VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT:
            flags = vk.VkMemoryAllocateFlagsInfo(flags=vk.lib.VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT)
        memory = self._allocate(cleanup, needs, types, flags)
        call(vk.vkBindBufferMemory, self.device, handle, memory.handle, 0)
        return Buffer(handle, size, memory, results={"memory_type": memory.type})

    def _allocate(self, cleanup: ExitStack, needs: Any, types: list[int], flags: Any) -> Memory:
        allowed = [
            n for n in types if n < len(self._memory_flags) and needs.memoryTypeBits >> n & 1
        ]
        if not allowed:
            raise Refused(f"the object allows none of the memory types {types}")
        info = vk.VkMemoryAllocateInfo(
            pNext=flags, allocationSize=needs.size, memoryTypeIndex=allowed[0]
        )
        handle = call(vk.vkAllocateMemory, self.device, info, None)
        if not handle:
            raise Failed("vkAllocateMemory", 0)
        cleanup.callback(call, vk.vkFreeMemory, self.device, handle, None)
        return Memory(handle, needs.size, allowed[0])

    def view(self, request: Request, cleanup: ExitStack) -> Object:
        buffer = self.get(request, "buffer", Buffer)
        offset, size = request.size("offset"), request.size("size")
        buffer.check(offset, size)
        if not size:
            raise Refused("a view cannot be empty")
        fields = {"format": request.number("format"), "offset": offset, "range": size}
        handle = create(cleanup, self.device, "BufferView", buffer=buffer.handle, **fields)
        return View(handle, buffer)

    def image(self, request: Request, cleanup: ExitStack) -> Object:
        dimensions, flags = request.choice("type", _VIEW_TYPES)
        extent, layers = request.triple("extent"), request.number("layers", 1) or 1
        form, usage, volume = request.number("format"), request.number("usage"), dimensions == 3
        if not all(extent) or set(extent[dimensions:]) - {1} or (volume and layers > 1):
            raise Refused(f"no image of this type is {extent} by {layers}")
        handle = create(
            cleanup,
            self.device,
            "Image",
            flags=flags,
            imageType=dimensions - 1,
            format=form,
            extent=extent,
            mipLevels=1,
            arrayLayers=layers,
            samples=1,
            usage=usage | vk.VK_IMAGE_USAGE_TRANSFER_SRC_BIT | vk.VK_IMAGE_USAGE_TRANSFER_DST_BIT,
        )
        needs = call(vk.vkGetImageMemoryRequirements, self.device, handle)
        memory = self._allocate(cleanup, needs, request.numbers("memory_types"), None)
        call(vk.vkBindImageMemory, self.device, handle, memory.handle, 0)
        whole = vk.VkImageSubresourceRange(aspectMask=_COLOUR, levelCount=1, layerCount=layers)
        view = None
        if usage & (vk.VK_IMAGE_USAGE_SAMPLED_BIT | vk.VK_IMAGE_USAGE_STORAGE_BIT):
            fields = {"viewType": request.number("type"), "format": form, "subresourceRange": whole}
            view = create(cleanup, self.device, "ImageView", image=handle, **fields)
        # Equal queue families, here both 0, mean that the image does not change hands.
        to_general = vk.VkImageMemoryBarrier(
            dstAccessMask=_ANY_ACCESS, newLayout=GENERAL, image=handle, subresourceRange=whole
        )
        self._run(vk.vkCmdPipelineBarrier, _WORK, _LATER, 0, 0, None, 0, None, 1, [to_general])
        bounds = extent if volume else [*extent[:2], layers]
        results = {"memory_type": memory.type}
        return Image(handle, bounds, request.number("texel"), view, volume, results=results)

    def sampler(self, request: Request, cleanup: ExitStack) -> Object:
        fields = {f"addressMode{axis}": request.number("address") for axis in "UVW"}
        fields["magFilter"] = fields["minFilter"] = request.number("filter")
        fields["borderColor"] = request.number("border", 0)
        fields["unnormalizedCoordinates"] = not request.number("normalized")
        return Sampler(create(cleanup, self.device, "Sampler", **fields))

    def fill_buffer(self, buffer: session.Buffer, offset: int, size: int, pattern: bytes) -> None:
        word = int.from_bytes(pattern, "little")
        self._run(vk.vkCmdFillBuffer, buffer.handle, offset, size, word)

    def copy_mapped(self, buffer: Buffer, offset: int, data: Data) -> None:
        memory = buffer.memory
        if not self._memory_flags[memory.type] & vk.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT:
            raise Refused(f"memory type {memory.type} cannot be mapped")
        whole = [vk.VkMappedMemoryRange(memory=memory.handle, size=_ALL_ONES)]
        mapped = call(vk.vkMapMemory, self.device, memory.handle, 0, memory.size, 0)
        try:
            # Before a write too: the flush would put stale bytes in the rest of the memory.
            call(vk.vkInvalidateMappedMemoryRanges, self.device, 1, whole)
            if isinstance(data, bytes):
                mapped[offset : offset + len(data)] = data
                call(vk.vkFlushMappedMemoryRanges, self.device, 1, whole)
            else:
                data[:] = mapped[offset : offset + len(data)]
        finally:
            call(vk.vkUnmapMemory, self.device, memory.handle)

    @contextmanager
    def _staged(self, data: Data) -> Iterator[Any]:
        """A buffer that holds `data`, even before a read: the driver's copy may do nothing."""
        with ExitStack() as cleanup:
            staging = self._buffer(cleanup, len(data), 0, self._staging_types)
            self.copy_mapped(staging, 0, bytes(data))
            yield staging.handle
            if isinstance(data, bytearray):
                self.copy_mapped(staging, 0, data)

    def copy_buffer(self, buffer: session.Buffer, offset: int, data: Data) -> None:
        with self._staged(data) as staging:
            if isinstance(data, bytes):
                copy = vk.VkBufferCopy(dstOffset=offset, size=len(data))
                self._run(vk.vkCmdCopyBuffer, staging, buffer.handle, 1, [copy])
            else:
                copy = vk.VkBufferCopy(srcOffset=offset, size=len(data))
                self._run(vk.vkCmdCopyBuffer, buffer.handle, staging, 1, [copy])

    def copy_image(self, image: Image, origin: list[int], region: list[int], data: Data) -> None:
        layers = vk.VkImageSubresourceLayers(aspectMask=_COLOUR, layerCount=1)
        if not image.volume:
            layers.baseArrayLayer, layers.layerCount = origin[2], region[2]
            origin, region = [*origin[:2], 0], [*region[:2], 1]
        copy = vk.VkBufferImageCopy(imageSubresource=layers, imageOffset=origin, imageExtent=region)
        with self._staged(data) as staging:
            if isinstance(data, bytes):
                self._run(vk.vkCmdCopyBufferToImage, staging, image.handle, GENERAL, 1, [copy])
            else:
                self._run(vk.vkCmdCopyImageToBuffer, image.handle, GENERAL, staging, 1, [copy])
