"""The Vulkan instance and what its physical devices report."""

from typing import Any

import vulkan as vk

from harness.runner.protocol import Record
from harness.runner.python.request import Failed, Refused, Request
from harness.runner.python.vulkan.calls import Chain, call, ffi
from harness.runner.python.vulkan.kernels import ComputeDevice

_LIBRARY = "libvulkan.so.1"
_PROPERTIES2 = "VK_KHR_get_physical_device_properties2"
_PATCH = 0xFFF


class Instance:
    def __init__(self) -> None:
        self._devices: list[Any] = []

    def load(self, request: Request) -> Record:
        try:
            self._create()
            self._devices = list(call(vk.vkEnumeratePhysicalDevices, self._instance))
            if not self._devices:
                raise Failed("vkEnumeratePhysicalDevices", 0)
        except Failed as error:
            tried = {"library": _LIBRARY, "present": 1, "error": error.call, "code": error.code}
            return {"library": "", "devices": [], "tried": [tried]}
        devices = [self._describe(device) for device in self._devices]
        results = {"library": _LIBRARY, "devices": devices, "tried": []}
        return results | {"instance_version": self._version}

    def _create(self) -> None:
        newest = call(vk.vkEnumerateInstanceVersion) & ~_PATCH
        self._version = min(newest, vk.VK_MAKE_VERSION(1, 3, 0))
        offered = call(vk.vkEnumerateInstanceExtensionProperties, None)
        self._extensions = [e.extensionName for e in offered if e.extensionName == _PROPERTIES2]
        application = vk.VkApplicationInfo(pApplicationName="harness", apiVersion=self._version)
        info = vk.VkInstanceCreateInfo(
            pApplicationInfo=application, ppEnabledExtensionNames=self._extensions
        )
        self._instance = call(vk.vkCreateInstance, info, None)

    def _describe(self, device: Any) -> Record:
        def raw(what: str) -> bytes:
            answer = ffi.new(f"VkPhysicalDevice{what}*")
            call(getattr(vk, f"vkGetPhysicalDevice{what}"), device, answer)
            return bytes(ffi.buffer(answer))

        extensions = call(vk.vkEnumerateDeviceExtensionProperties, device, None)
        families = call(vk.vkGetPhysicalDeviceQueueFamilyProperties, device)
        return {
            "properties": raw("Properties"),
            "features": raw("Features"),
            "memory": raw("MemoryProperties"),
            "queue_families": bytes(ffi.buffer(families)),
            "extensions": " ".join(extension.extensionName for extension in extensions),
            "chains": self._is_1_1(device) or bool(self._extensions),
        }

    def _is_1_1(self, device: Any) -> bool:
        own = call(vk.vkGetPhysicalDeviceProperties, device).apiVersion
        return bool(min(self._version, own) >= vk.VK_MAKE_VERSION(1, 1, 0))

    def _chaining(self, device: Any, what: str) -> Any:
        """A query that takes a chain. Its core name needs 1.1 of both loader and driver."""
        if self._is_1_1(device):
            return getattr(vk, f"vkGetPhysicalDevice{what}")
        if not self._extensions:
            raise Refused("this device cannot chain structures to a query")
        return vk.vkGetInstanceProcAddr(self._instance, f"vkGetPhysicalDevice{what}KHR")

    def query(self, request: Request) -> Record:
        device, wide = request.choice("device", self._devices), bool(request.number("wide", 0))
        results: Record = {"formats": []}
        for name, what in (("features", "Features2"), ("properties", "Properties2")):
            chain = Chain(request.records(name))
            if chain.head:
                answer = getattr(vk, f"VkPhysicalDevice{what}")(pNext=chain.head)
                call(self._chaining(device, what), device, ffi.addressof(answer))
            results[name] = chain.records()
        for number in request.numbers("formats", optional=True):
            results["formats"] += self._format(device, number, wide)
        results["images"] = [_allows(device, image) for image in request.records("images")]
        return results

    def _format(self, device: Any, number: int, wide: bool) -> list[int]:
        all_bits = vk.VkFormatProperties3()
        if wide:
            answer = vk.VkFormatProperties2(pNext=all_bits)
            call(self._chaining(device, "FormatProperties2"), device, number, ffi.addressof(answer))
            low_bits = answer.formatProperties
        else:
            low_bits = call(vk.vkGetPhysicalDeviceFormatProperties, device, number)
        uses = "linearTilingFeatures", "optimalTilingFeatures", "bufferFeatures"
        return [getattr(low_bits, use) | getattr(all_bits, use) for use in uses]

    def open(self, request: Request) -> ComputeDevice:
        return ComputeDevice(request.choice("device", self._devices), request)


def _allows(device: Any, image: Request) -> bool:
    form, kind = image.number("format"), image.choice("type", range(3))
    how = form, kind, vk.VK_IMAGE_TILING_OPTIMAL, image.number("usage"), 0
    try:
        call(vk.vkGetPhysicalDeviceImageFormatProperties, device, *how)
    except Failed as error:
        if error.code != vk.VK_ERROR_FORMAT_NOT_SUPPORTED:
            raise
        return False
    return True
