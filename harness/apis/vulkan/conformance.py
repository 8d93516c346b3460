"""Checks of what only Vulkan has."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness.apis.vulkan.buffers import USAGE
from harness.apis.vulkan.driver import DEVICE_LOCAL, HOST_VISIBLE, device_of
from harness.apis.vulkan.images import VIEW_TYPES
from harness.gpu import source
from harness.gpu.conformance import shared
from harness.gpu.conformance.trial import Trial, after_affine, holds, noise, same, words
from harness.gpu.errors import Unsupported
from harness.gpu.spirv.tools import compile_glsl
from harness.runner.protocol import Record

KERNELS = Path(__file__).with_name("kernels")

_SAMPLER, _COMBINED, _SAMPLED, _STORAGE_IMAGE, _TEXELS, _STORAGE_TEXELS = range(6)
_UNIFORM, _STORAGE, _DYNAMIC_UNIFORM = range(6, 9)
_RGBA8_UINT, _R32_UINT = 41, 98
_IMAGE_USAGE = 0xF
_NEAREST, _CLAMP_TO_EDGE = 0, 2
_STORAGE_IMAGE_FEATURE = 2
_DRIVER_PROPERTIES, _DRIVER_PROPERTIES_SIZE = 1000196000, 520
# The specification allows no device to ask for more.
_ALIGNMENT = 256


def _bindings(arguments: list[Record]) -> list[Record]:
    """The layout that these arguments fill, where the elements of an array come in order."""
    last = {(item["set"], item["binding"]): item for item in arguments}
    return [
        {"set": owner, "binding": number, "type": item["type"], "count": item.get("element", 0) + 1}
        for (owner, number), item in last.items()
    ]


def formats_are_queried(trial: Trial) -> None:
    found = trial.ask("query", device=trial.driver.index, formats=[0, _RGBA8_UINT])["formats"]
    same("the undefined format's features", found[:3], [0, 0, 0])
    holds("a required format can be stored to", found[4] & _STORAGE_IMAGE_FEATURE)
    trial.refuses("device 999", "query", device=999)


def extension_structures_are_queried(trial: Trial) -> None:
    if device_of(trial.driver).api_version < (1, 2):
        trial.require("VK_KHR_driver_properties")
    wanted = [{"stype": _DRIVER_PROPERTIES, "size": _DRIVER_PROPERTIES_SIZE}]
    (found,) = trial.ask("query", device=trial.driver.index, properties=wanted)["properties"]
    same("the structure", (found["stype"], len(found["body"])), tuple(wanted[0].values()))
    holds("the driver has an id and a name", found["body"][0] and found["body"][4])


def errors_name_their_call(trial: Trial) -> None:
    fields = trial.driver.open_fields() | {"extensions": "VK_HARNESS_absent"}
    trial.fails("vkCreateDevice", "open", **fields)
    trial.refuses("a buffer with no device", "buffer", id=1, **trial.buffer_fields(4))
    trial.open()


def the_first_allowed_memory_type_is_taken(trial: Trial) -> None:
    fields = trial.buffer_fields(64, mappable=True)
    taken = trial.ask("buffer", id=1, **fields)["memory_type"]
    holds("the type is one of those offered", taken in fields["memory_types"])
    types = [31, taken, *fields["memory_types"]]
    reply = trial.ask("buffer", id=2, **(fields | {"memory_types": types}))
    same("the memory type", reply["memory_type"], taken)
    trial.refuses("no memory type", "buffer", id=3, **(fields | {"memory_types": []}))
    trial.ask("buffer", id=3, **fields)


def private_memory_is_not_mapped(trial: Trial) -> None:
    device = device_of(trial.driver)
    private = set(device.types_with()) - set(device.types_with(HOST_VISIBLE))
    types = [*sorted(private), *device.types_with()]
    reply = trial.ask("buffer", id=1, **(trial.buffer_fields(64) | {"memory_types": types}))
    if reply["memory_type"] not in private:
        raise Unsupported("all memory for buffers can be mapped")
    trial.refuses("a mapping of private memory", "read", id=1, size=4, mapped=1)


def every_kind_of_buffer_arrives(trial: Trial) -> None:
    given = trial.buffer(b"".join(words([1 << part] * (_ALIGNMENT // 4)) for part in range(6)))
    out, stored = trial.buffer(words([9] * 128)), trial.buffer(bytes(16))
    texels = trial.make("view", buffer=given, offset=2 * _ALIGNMENT, size=16, format=_R32_UINT)
    stores = trial.make("view", buffer=stored, offset=0, size=16, format=_R32_UINT)
    small = {"object": given, "size": 16}
    arguments: list[Record] = [
        {"set": 0, "binding": 0, "type": _STORAGE, "object": out, "offset": _ALIGNMENT},
        {"set": 0, "binding": 3, "type": _UNIFORM, **small},
        {"set": 0, "binding": 4, "type": _DYNAMIC_UNIFORM, **small},
        {"set": 2, "binding": 0, "type": _TEXELS, "object": texels},
        {"set": 2, "binding": 1, "type": _STORAGE_TEXELS, "object": stores},
        {"set": 2, "binding": 2, "type": _STORAGE, **small, "offset": 3 * _ALIGNMENT},
        {"set": 2, "binding": 2, "type": _STORAGE, **small, "offset": 5 * _ALIGNMENT, "element": 1},
    ]
    kernel = trial.kernel(
        "arguments",
        sets=3,
        bindings=_bindings(arguments),
        push_ranges=[{"offset": 16, "size": 4}],
        constants=[{"id": 7, "data": words([500])}, {"id": 0, "data": words([2])}],
    )
    launch = {
        "kernel": kernel,
        "groups": [1, 1, 1],
        "arguments": arguments,
        "push": words([600]),
        "push_offset": 16,
        "dynamic_offsets": [_ALIGNMENT],
    }
    trial.ask("dispatch", launches=[launch])
    trial.holds_bytes(out, words([9] * 64 + [1, 2, 4, 8, 32, 64, 500, 600, 9]))
    trial.holds_bytes(stored, words([70, 71, 0, 0]))
    trial.refuses("no dynamic offset", "dispatch", launches=[launch | {"dynamic_offsets": []}])
    trial.ask("free", id=stored)
    trial.refuses("a view of a freed buffer", "dispatch", launches=[launch])


def a_kernel_reads_what_another_wrote(trial: Trial) -> None:
    given, out = trial.buffer(words([2] * 4096)), trial.buffer(bytes(4 * 4096))
    arguments = [
        {"set": 0, "binding": binding, "type": _STORAGE, "object": buffer}
        for binding, buffer in enumerate((given, out))
    ]
    kernel = trial.kernel("copy", bindings=_bindings(arguments))
    copy = {"kernel": kernel, "groups": [4096, 1, 1], "arguments": arguments}
    write = trial.affine_launch(trial.affine(), given, 3, [4096])
    trial.ask("dispatch", launches=[write, copy, write])
    trial.holds_bytes(out, after_affine(2, 4096, [3]))


def launches_that_do_not_fit_are_refused(trial: Trial) -> None:
    buffer = trial.buffer(words([1] * 4))
    launch = trial.affine_launch(trial.affine(), buffer, 3, [4])
    (argument,) = launch["arguments"]
    changes: list[Record] = [{"groups": [1, 1]}, {"push": bytes(8)}, {"push_offset": 4}]
    for change in ({"set": 1}, {"binding": 1}, {"element": 1}, {"type": _UNIFORM}, {"size": 20}):
        changes.append({"arguments": [argument | change]})
    for change in changes:
        trial.refuses(f"a launch with {change}", "dispatch", launches=[launch | change])
    trial.refuses("SPIR-V of odd length", "program", id=500, spirv=bytes(21))
    trial.holds_bytes(buffer, words([1] * 4))


def kernels_sample_and_write_images(trial: Trial) -> None:
    texels, volume = noise(16), noise(32)
    flat, deep = trial.image("2d", [4, 1, 1], texels), trial.image("3d", [4, 1, 2], volume)
    out = trial.image("array", [4, 1, 2], bytes(32))
    modes = {"address": _CLAMP_TO_EDGE, "filter": _NEAREST}
    by_texel, by_fraction = (trial.make("sampler", normalized=n, **modes) for n in (0, 1))
    arguments: list[Record] = [
        {"set": 0, "binding": 0, "type": _COMBINED, "object": flat, "sampler": by_texel},
        {"set": 0, "binding": 1, "type": _SAMPLED, "object": deep},
        {"set": 0, "binding": 2, "type": _SAMPLER, "sampler": by_fraction},
        {"set": 0, "binding": 3, "type": _STORAGE_IMAGE, "object": out},
    ]
    kernel = trial.kernel("shift", bindings=_bindings(arguments))
    trial.ask(
        "dispatch", launches=[{"kernel": kernel, "groups": [4, 1, 1], "arguments": arguments}]
    )
    same("the image", trial.texels(out, [4, 1, 2]), texels[4:] + texels[12:] + volume[16:])


def pipeline_caches_come_back(trial: Trial) -> None:
    trial.refuses("the cache of a kernel that has none", "binary", id=trial.affine())
    cache = trial.ask("binary", id=trial.affine(cache=b""))["data"]
    same("the cache's header", cache[:8], words([32, 1]))
    buffer = trial.buffer(words([2] * 4))
    trial.ask("dispatch", launches=[trial.affine_launch(trial.affine(cache=cache), buffer, 5, [4])])
    trial.holds_bytes(buffer, after_affine(2, 4, [5]))


class VulkanTrial(Trial):
    checks = (
        *shared.CHECKS,
        formats_are_queried,
        extension_structures_are_queried,
        errors_name_their_call,
        the_first_allowed_memory_type_is_taken,
        private_memory_is_not_mapped,
        every_kind_of_buffer_arrives,
        a_kernel_reads_what_another_wrote,
        launches_that_do_not_fit_are_refused,
        kernels_sample_and_write_images,
        pipeline_caches_come_back,
    )

    def buffer_fields(self, size: int, mappable: bool = False) -> Record:
        types = device_of(self.driver).types_with(HOST_VISIBLE if mappable else 0, DEVICE_LOCAL)
        return {"size": size, "usage": USAGE, "memory_types": types}

    def image_fields(self, kind: str) -> Record:
        return {
            "type": VIEW_TYPES[3 if kind == "3d" else 2, kind == "array"],
            "format": _RGBA8_UINT,
            "usage": _IMAGE_USAGE,
            "memory_types": device_of(self.driver).types_with(preferred=DEVICE_LOCAL),
        }

    def kernel(self, name: str, **fields: Any) -> int:
        found = source.load(KERNELS / name, self.api)
        spirv = compile_glsl(found, source.flatten(found), {}, [], "vulkan1.0")
        return self.make("kernel", program=self.make("program", spirv=spirv), name="main", **fields)

    def affine(self, **fields: Any) -> int:
        fields["bindings"] = [{"set": 0, "binding": 0, "type": _STORAGE, "count": 1}]
        return self.kernel("affine", push_ranges=[{"offset": 0, "size": 4}], **fields)

    def affine_launch(self, kernel: int, buffer: int, factor: int, grid: Sequence[int]) -> Record:
        binding = {"set": 0, "binding": 0, "type": _STORAGE, "object": buffer}
        groups = [*grid, 1, 1][:3]
        return {"kernel": kernel, "groups": groups, "push": words([factor]), "arguments": [binding]}
