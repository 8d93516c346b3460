"""Vulkan's shader modules, pipelines and launches."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import vulkan as vk

from harness.runner.protocol import Record
from harness.runner.python.channel import channel
from harness.runner.python.request import Failed, Refused, Request
from harness.runner.python.session import Object, Program, Sampler
from harness.runner.python.vulkan.calls import Chain, call, create, ffi
from harness.runner.python.vulkan.device import GENERAL, Buffer, Device, Image, View

_COMPUTE = vk.VK_SHADER_STAGE_COMPUTE_BIT
_BIND_POINT = vk.VK_PIPELINE_BIND_POINT_COMPUTE
_MAX_SETS = 64
# VkDescriptorType's numbers. A combined image and sampler, 1, is both.
_SAMPLERS, _IMAGES, _VIEWS, _BUFFERS, _DYNAMIC = (0, 1), (1, 2, 3), (4, 5), (6, 7, 8, 9), (8, 9)


@dataclass
class Kernel(Object):
    layout: Any
    set_layouts: list[Any]
    bindings: dict[tuple[int, int], Any]
    """VkDescriptorSetLayoutBindings, by set and binding."""
    push_ranges: list[Any]
    cache: Any


class ComputeDevice(Device):
    def program(self, request: Request, cleanup: ExitStack) -> Object:
        spirv = request.data("spirv")
        if not spirv or len(spirv) % 4:
            raise Refused("SPIR-V is a whole number of 32-bit words")
        module = create(cleanup, self.device, "ShaderModule", codeSize=len(spirv), pCode=spirv)
        return Program(module)

    def kernel(self, request: Request, cleanup: ExitStack) -> Object:
        bindings = {}
        for item in request.records("bindings"):
            bindings[item.number("set"), item.number("binding")] = vk.VkDescriptorSetLayoutBinding(
                binding=item.number("binding"),
                descriptorType=item.number("type"),
                descriptorCount=item.number("count"),
                stageFlags=item.number("stages", 0) or _COMPUTE,
            )
        ranges = [
            vk.VkPushConstantRange(
                item.number("stages", 0) or _COMPUTE, item.number("offset"), item.number("size")
            )
            for item in request.records("push_ranges")
        ]
        count = max([request.number("sets", 0), *(number + 1 for number, _ in bindings)])
        if count > _MAX_SETS:
            raise Refused(f"a kernel has at most {_MAX_SETS} descriptor sets")
        sets = []
        for number in range(count):
            own = [binding for (owner, _), binding in bindings.items() if owner == number]
            sets.append(create(cleanup, self.device, "DescriptorSetLayout", pBindings=own))
        layout = create(
            cleanup, self.device, "PipelineLayout", pSetLayouts=sets, pPushConstantRanges=ranges
        )
        cache = None
        if "cache" in request:
            data = request.data("cache")
            initial = {"initialDataSize": len(data), "pInitialData": ffi.from_buffer(data)}
            cache = create(cleanup, self.device, "PipelineCache", **initial)
        pipeline = self._pipeline(request, layout, cache)
        cleanup.callback(call, vk.vkDestroyPipeline, self.device, pipeline, None)
        return Kernel(pipeline, layout, sets, bindings, ranges, cache)

    def _pipeline(self, request: Request, layout: Any, cache: Any) -> Any:
        entries, values = [], b""
        for item in request.records("constants"):
            values += bytes(-len(values) % 8)
            value = item.data("data")
            entries.append(vk.VkSpecializationMapEntry(item.number("id"), len(values), len(value)))
            values += value
        constants = vk.VkSpecializationInfo(
            pMapEntries=entries, dataSize=len(values), pData=ffi.from_buffer(values)
        )
        chain, stage_chain = Chain(request.records("chain")), Chain(request.records("stage_chain"))
        stage = vk.VkPipelineShaderStageCreateInfo(
            pNext=stage_chain.head,
            flags=request.number("stage_flags", 0),
            stage=_COMPUTE,
            module=self.get(request, "program", Program).handle,
            pName=request.text("name"),
            pSpecializationInfo=constants if entries else None,
        )
        info = vk.VkComputePipelineCreateInfo(
            pNext=chain.head, flags=request.number("flags", 0), stage=stage, layout=layout
        )
        pipeline = call(vk.vkCreateComputePipelines, self.device, cache, 1, [info], None)[0]
        if not pipeline:
            raise Failed("vkCreateComputePipelines", 0)
        return pipeline

    def binary(self, request: Request) -> Record:
        cache = self.get(request, "id", Kernel).cache
        if not cache:
            raise Refused("the kernel was made without a cache")
        # The binding declares this function and has no wrapper for it.
        channel.announce("vkGetPipelineCacheData")
        size = ffi.new("size_t*")
        code = vk.lib.vkGetPipelineCacheData(self.device, cache, size, ffi.NULL)
        data = ffi.new("char[]", size[0])
        code = code or vk.lib.vkGetPipelineCacheData(self.device, cache, size, data)
        if code:
            raise Failed("vkGetPipelineCacheData", code)
        return {"data": ffi.unpack(data, size[0])}

    def prepare(
        self, launches: list[Request], repeat: int, timed: bool, cleanup: ExitStack
    ) -> Callable[[], Record]:
        if timed and not self.has_timestamps:
            raise Refused("this queue has no timestamps")
        steps = [(self._setup(launch, cleanup), launch.triple("groups")) for launch in launches]
        with self.recording() as commands:
            if timed:
                kind = vk.VK_QUERY_TYPE_TIMESTAMP
                clock = create(cleanup, self.device, "QueryPool", queryType=kind, queryCount=2)
                call(vk.vkCmdResetQueryPool, commands, clock, 0, 2)
                call(
                    vk.vkCmdWriteTimestamp, commands, vk.VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT, clock, 0
                )
            for turn in range(repeat):
                with channel.quiet(turn > 0):
                    for setup, groups in steps:
                        for command, *arguments in setup:
                            call(command, commands, *arguments)
                        self.work(vk.vkCmdDispatch, *groups)
            if timed:
                bottom = vk.VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT
                call(vk.vkCmdWriteTimestamp, commands, bottom, clock, 1)

        def submit() -> Record:
            start = time.monotonic_ns()
            self.submit()
            times = {"walls": time.monotonic_ns() - start}
            if timed:
                ticks = ffi.new("uint64_t[2]")
                flags = vk.VK_QUERY_RESULT_64_BIT | vk.VK_QUERY_RESULT_WAIT_BIT
                with channel.quiet():
                    call(vk.vkGetQueryPoolResults, self.device, clock, 0, 2, 16, ticks, 8, flags)
                times |= {"starts": ticks[0], "ends": ticks[1]}
            return times

        return submit

    def _setup(self, launch: Request, cleanup: ExitStack) -> list[tuple[Any, ...]]:
        """The commands that come before vkCmdDispatch, each with its arguments."""
        kernel = self.get(launch, "kernel", Kernel)
        bindings = kernel.bindings.values()
        offsets = launch.numbers("dynamic_offsets", optional=True)
        dynamic = sum(each.descriptorCount for each in bindings if each.descriptorType in _DYNAMIC)
        if len(offsets) != dynamic:
            raise Refused(f"the kernel takes {dynamic} dynamic offsets, not {len(offsets)}")
        setup: list[tuple[Any, ...]] = [(vk.vkCmdBindPipeline, _BIND_POINT, kernel.handle)]
        sets = []
        if bindings:
            count = len(kernel.set_layouts)
            sizes = [(each.descriptorType, each.descriptorCount or 1) for each in bindings]
            pool = create(cleanup, self.device, "DescriptorPool", maxSets=count, pPoolSizes=sizes)
            info = vk.VkDescriptorSetAllocateInfo(
                descriptorPool=pool, pSetLayouts=kernel.set_layouts
            )
            sets = call(vk.vkAllocateDescriptorSets, self.device, info)
            listed = count, sets, dynamic, offsets or None
            setup.append((vk.vkCmdBindDescriptorSets, _BIND_POINT, kernel.layout, 0, *listed))
        for argument in launch.records("arguments"):
            self._bind(kernel, sets, argument)
        if push := launch.data("push", b""):
            offset = launch.number("push_offset", 0)
            place = _push_stages(kernel, offset, len(push)), offset, len(push)
            setup.append((vk.vkCmdPushConstants, kernel.layout, *place, ffi.from_buffer(push)))
        return setup

    def _bind(self, kernel: Kernel, sets: Any, argument: Request) -> None:
        owner, number = argument.number("set"), argument.number("binding")
        kind, element = argument.number("type"), argument.number("element", 0)
        binding = kernel.bindings.get((owner, number))
        if binding is None or binding.descriptorType != kind or element >= binding.descriptorCount:
            raise Refused(f"the kernel has no such descriptor at set {owner}, binding {number}")
        write = vk.VkWriteDescriptorSet(
            dstSet=sets[owner],
            dstBinding=number,
            dstArrayElement=element,
            descriptorType=kind,
            **self._descriptor(kind, argument),
        )
        call(vk.vkUpdateDescriptorSets, self.device, 1, [write], 0, None)

    def _descriptor(self, kind: int, argument: Request) -> dict[str, Any]:
        if kind in _BUFFERS:
            buffer = self.get(argument, "object", Buffer)
            offset, size = argument.size("offset", 0), argument.size("size", 0)
            buffer.check(offset, size or 1)
            span = vk.VkDescriptorBufferInfo(buffer.handle, offset, size or buffer.size - offset)
            return {"pBufferInfo": [span]}
        if kind in _VIEWS:
            view = self.get(argument, "object", View)
            if view.buffer.handle is None:
                raise Refused("the view's buffer has been freed")
            return {"pTexelBufferView": [view.handle]}
        if kind not in _IMAGES + _SAMPLERS:
            raise Refused(f"descriptor type {kind} is not served")
        info = vk.VkDescriptorImageInfo(imageLayout=GENERAL)
        if kind in _SAMPLERS:
            info.sampler = self.get(argument, "sampler", Sampler).handle
        if kind in _IMAGES:
            image = self.get(argument, "object", Image)
            if image.view is None:
                raise Refused("the image is neither sampled nor storage")
            info.imageView = image.view
        return {"pImageInfo": [info]}


def _push_stages(kernel: Kernel, offset: int, size: int) -> int:
    stages, covered = 0, False
    for each in kernel.push_ranges:
        if each.offset < offset + size and offset < each.offset + each.size:
            stages |= each.stageFlags
            covered |= each.offset <= offset and offset + size <= each.offset + each.size
    if offset % 4 or size % 4 or not covered:
        raise Refused(f"{size} bytes at {offset} are not words within the kernel's push constants")
    return stages
