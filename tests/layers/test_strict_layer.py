"""The strict layer catches what it says it does. The conformance tests show what it lets by."""

import ctypes.util
import os
import struct
import subprocess
import sys

import pytest

from harness.devices.software import choose
from harness.results.cell import Api
from tests.layers import strict_env
from tests.parts import need, program
from tests.runner.opened import STORAGE, Loaded, Opened, failure, spirv

DEVICE_PROFILE, DEVICE_VERSION, DEVICE_SVM = 0x102E, 0x102F, 0x1053


def test_opencl_is_embedded_1_2_and_holds_to_its_limits():
    names = [DEVICE_PROFILE, DEVICE_VERSION, DEVICE_SVM]
    with Opened("opencl", strict_env(), device_info=names) as wire:
        profile, version = (item["data"] for item in wire.loaded["devices"][0]["device"])
        assert (profile, version[:11]) == (b"EMBEDDED_PROFILE\0", b"OpenCL 1.2 ")
        assert failure(wire.compile(options="-cl-std=CL2.0"))[1] == -43
        doubles = wire.compile(code="kernel void seven(global double *out) { *out = 7; }")
        assert ":1:" in doubles["log"]
        assert failure(wire.buffer(size=(128 << 20) + 1))[1] == -61
        wire.buffer(size=1024)
        assert failure(wire.ask("view", id=9, buffer=1, offset=128, size=4))[1] == -13
        image = {"type": 0x10F1, "order": 0x10B5, "data_type": 0x10DA, "texel": 4, "flags": 1}
        assert failure(wire.ask("image", id=9, extent=[2049, 1, 1], **image))[1] == -40
        wire.prepare()
        assert failure(wire.launch(**{"global": [256], "local": [256]}))[1] == -54


def test_opencl_refuses_too_much_local_memory():
    code = """kernel void seven(global uint *out) {
        volatile local uint all[4097];
        all[out[1]] = 7;
        *out = all[out[2]];
    }"""
    with Opened("opencl", strict_env(), software="system") as wire:
        if not wire.compile(code=code)["local_memory"]:
            pytest.skip("the layer needs a kernel's local memory, which PoCL 6.0 gives as 0")
        wire.buffer()
        assert failure(wire.launch())[1] == -5


def test_opencl_mappings_are_copies_and_later_functions_are_traps():
    script = """import numpy, pyopencl as cl
context = cl.Context(cl.get_platforms()[0].get_devices())
queue, buffer = cl.CommandQueue(context), cl.Buffer(context, cl.mem_flags.READ_WRITE, 1)
seen = numpy.ones(1, "u1")
cl.enqueue_copy(queue, buffer, seen)
mapped, _ = cl.enqueue_map_buffer(queue, buffer, cl.map_flags.READ, 0, 1, "u1")
mapped[0] = 2
mapped.base.release(queue)
cl.enqueue_copy(queue, seen, buffer)
print(seen[0], flush=True)
cl.SVMAllocation(context, 4, 0, 1)"""
    env = {**os.environ, **choose("default", Api.OPENCL).env, **strict_env()}
    done = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True)
    assert done.stdout == "1\n"
    assert "strict layer: a function that OpenCL 1.2 lacks" in done.stderr


def test_vulkan_is_1_0_with_nothing_optional():
    with Loaded("vulkan", strict_env()) as wire:
        (device,) = wire.loaded["devices"]
        assert wire.loaded["instance_version"] == 1 << 22
        assert struct.unpack_from("<I", device["properties"]) == (1 << 22,)
        assert device["features"] == b"\1" + bytes(219)
        assert failure(wire.open(features=bytes(160) + b"\1" + bytes(59)))[1] == -8
        assert failure(wire.open(extensions="VK_KHR_16bit_storage"))[1] == -7


def oversized_binding(wire):
    wire.compile()
    wire.buffer(size=(128 << 20) + 4)
    wire.launch()


def launching(**fields):
    return lambda wire: (wire.prepare(), wire.launch(**fields))


def compiling(declarations="", statements="", target="vulkan1.0", **fields):
    return lambda wire: wire.compile(code=spirv(declarations, statements, target), **fields)


VIOLATIONS = {
    "not SPIR-V 1.0": compiling(target="vulkan1.1"),
    "capability 10": compiling("", "first = uint(double(first) / 3.0lf);"),
    "workgroup is too large": compiling(
        "layout(local_size_x_id = 0, local_size_y = 2) in;",
        constants=[{"id": 0, "data": struct.pack("<I", 65)}],
    ),
    "shared memory": compiling("shared vec4 all[1025];", "all[first].x = 1;"),
    "too much shared": compiling("shared vec3 all[1025];", "all[first].x = 1;"),
    "no such image": lambda wire: wire.ask(
        "image", id=1, type=0, extent=[1, 1, 1], format=20, texel=2, usage=4, memory_types=[0]
    ),
    "push constants": compiling(push_ranges=[{"offset": 0, "size": 132}]),
    "descriptor sets": compiling(sets=5),
    "descriptors of one type": compiling(bindings=[STORAGE | {"count": 5}]),
    "offset is not aligned": launching(arguments=[STORAGE | {"object": 1, "offset": 4}]),
    "too many workgroups": launching(groups=[65536, 1, 1]),
    "range is too long": oversized_binding,
    "image is too large": lambda wire: wire.ask(
        "image", id=1, type=2, extent=[1, 1, 257], format=41, texel=4, usage=11, memory_types=[0]
    ),
}


@pytest.mark.parametrize("words", VIOLATIONS)
def test_vulkan_past_a_limit_aborts(words):
    with Opened("vulkan", strict_env()) as wire, pytest.raises(EOFError, match=words):
        VIOLATIONS[words](wire)


# A runner cannot be made to misuse memory, so this program does. It exits with the byte it read.
CARELESS = """
#include <string.h>
#include <vulkan/vulkan.h>
#define SLIP(name) !strcmp(argv[1], name)
int main(int argc, char **argv) {
    VkInstance instance; VkPhysicalDevice physical; VkDevice device; VkDeviceMemory memory;
    uint32_t count = 1; float priority = 1; unsigned char *data;
    vkCreateInstance(&(VkInstanceCreateInfo){VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO}, 0, &instance);
    vkEnumeratePhysicalDevices(instance, &count, &physical);
    VkDeviceQueueCreateInfo queue = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, .queueCount = 1,
                                     .pQueuePriorities = &priority};
    vkCreateDevice(physical, &(VkDeviceCreateInfo){VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                   .queueCreateInfoCount = 1, .pQueueCreateInfos = &queue}, 0, &device);
    vkAllocateMemory(device, &(VkMemoryAllocateInfo){VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, 0,
                     1024, SLIP("private") ? 0 : 1}, 0, &memory);
    vkMapMemory(device, memory, 0, VK_WHOLE_SIZE, 0, (void **)&data);
    VkMappedMemoryRange range = {VK_STRUCTURE_TYPE_MAPPED_MEMORY_RANGE, 0, memory, 0,
                                 SLIP("atom") ? 64 : 256};
    *data = 1;
    vkFlushMappedMemoryRanges(device, 1, &range);
    *data = 2;
    if (!(SLIP("flush"))) vkFlushMappedMemoryRanges(device, 1, &range);
    *data = 3;
    if (!(SLIP("invalidate"))) vkInvalidateMappedMemoryRanges(device, 1, &range);
    return *data;
}"""


def test_vulkan_memory_is_not_coherent(tmp_path):
    need(ctypes.util.find_library("vulkan"), "libvulkan1")
    env = {**os.environ, **choose("default", Api.VULKAN).env, **strict_env()}
    careless = tmp_path / "careless"
    build = [program("cc"), "-x", "c", "-", "-lvulkan", "-o", careless]
    subprocess.run(build, input=CARELESS, text=True, check=True)

    def run(slip):
        return subprocess.run(
            [careless, slip], env=env, capture_output=True, text=True, timeout=180
        )

    assert [run(slip).returncode for slip in ("none", "flush", "invalidate")] == [2, 1, 3]
    assert "not whole atoms" in run("atom").stderr
    assert "device-local memory was mapped" in run("private").stderr
