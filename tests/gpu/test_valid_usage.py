"""What the specifications forbid never reaches a driver, where it would pass for a driver's fault.

The strict layer refuses each of these, or aborts, so without the host's check the cell is `fail`
or `crash`.
"""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from harness import AllocationError, ExecutionError
from harness.apis.opencl import describe as opencl
from harness.devices.device import Device
from harness.devices.entry import Entry, Kind
from harness.devices.machine import ApiAbsent
from harness.gpu import Gpu
from harness.gpu.errors import Unsupported
from harness.gpu.spirv.reflect import READ_WITHOUT_FORMAT
from tests.gpu.running import CL, VK, X, device_with, glsl, observe, observe_with, passes, scale
from tests.layers import Fault, fault_env, strict_env
from tests.runner.wire import RUNNERS

OUT = "layout(binding = 1) buffer O { uint o[]; };"


@pytest.fixture(scope="module")
def uneven():
    with device_with(strict_env("uneven", "few-objects")) as device:
        yield device


@pytest.mark.parametrize("runner", RUNNERS)
def test_an_old_driver_under_a_new_loader_is_asked_through_the_extension(runner):
    env = strict_env("new-loader")
    entry = Entry("cpu", Kind.SOFTWARE, "default", native=runner == "native", env=env)
    with closing(Device(entry)) as device:
        driver = device.connect(VK).driver
        assert (driver.vulkan.api_version, driver.profile.raw["driverName"]) == ((1, 0), "llvmpipe")
        passes(device, VK, scale)


def test_an_image_gets_only_the_uses_that_its_type_has(strict):
    volume = np.arange(16, dtype=np.uint8).reshape(2, 2, 2, 2)

    def case(gpu):
        image, out = gpu.image(volume), gpu.empty(1, np.uint32)
        sampled = f"layout(binding = 0) uniform usampler3D i; {OUT}"
        gpu.compile(glsl(sampled, "o[0] = texelFetch(i, ivec3(1), 0).y;")).run(image, out, grid=1)
        assert out.read() == 15
        stored = "layout(binding = 0, rg8ui) uniform uimage3D i;"
        with pytest.raises(Unsupported, match="cannot write"):
            gpu.compile(glsl(stored, "imageStore(i, ivec3(0), uvec4(1));")).run(image, grid=1)
        with pytest.raises(Unsupported, match="has no 1D image"):
            gpu.image(volume[0, 0], dimensions=1)

    passes(strict, VK, case)


def test_a_border_has_the_type_of_each_image_that_it_is_used_with(strict):
    def case(gpu):
        border = gpu.sampler(address="border")
        for prefix, dtype in (("u", np.uint32), ("", np.float32), ("i", np.int8)):
            declared = f"layout(binding = 0) uniform {prefix}sampler2D i; {OUT}"
            body = "for (int x = 0; x < 2; x++) o[x] = uint(textureLod(i, vec2(x, 0) + .5, 0).x);"
            image, out = gpu.image(np.full((1, 1, 4), 5, dtype)), gpu.empty(2, np.uint32)
            gpu.compile(glsl(declared, body)).run(image, border, out, grid=1)
            assert out.read().tolist() == [5, 0]

    passes(strict, VK, case)


def two_uniforms(gpu):
    blocks = "".join(f"layout(binding = {n}) uniform U{n} {{ uint u{n}; }};" for n in (0, 2))
    gpu.compile(glsl(blocks + OUT, "o[0] = u0 + u2;"))


VULKAN_LIMITS = {
    "maxMemoryAllocationCount": lambda gpu: [gpu.buffer(X) for _ in range(8)],
    "maxSamplerAllocationCount": lambda gpu: [gpu.sampler() for _ in range(5)],
    "maxDescriptorSetUniformBuffers": two_uniforms,
    "maxImageDimension1D of 2048": lambda gpu: gpu.empty_image((2049, 4), np.float32, dimensions=1),
    "offset that 256": lambda gpu: gpu.image_over(gpu.empty(64, np.float32).view(64), (4, 4)),
    "16400 bytes of shared": lambda gpu: gpu.compile(glsl("shared vec3 s[1025];", "s[0].x = 1;")),
}


@pytest.mark.parametrize("words", VULKAN_LIMITS)
def test_past_a_limit_of_vulkan_a_case_is_unsupported(uneven, words):
    seen = observe(uneven, VK, VULKAN_LIMITS[words])
    assert (seen.outcome, words in seen.message) == ("unsupported", True), seen


def test_the_last_allocation_and_sampler_can_be_had_and_freed_ones_do_not_count(uneven):
    def case(gpu):
        for _ in range(2):
            made = [*(gpu.buffer(X) for _ in range(7)), *(gpu.sampler() for _ in range(4))]
            for each in made:
                each.free()

    passes(uneven, VK, case)


def test_more_than_a_heap_is_refused_with_advice_and_is_not_asked_for(tmp_path):
    def case(gpu):
        for mapped in (False, True):
            with pytest.raises(AllocationError, match=r"Vulkan forbids.*Split it"):
                gpu.empty(gpu.limits.memory + 1, np.uint8, mapped=mapped)

    seen = observe_with(strict_env() | fault_env(log=tmp_path / "calls"), VK, case)
    assert seen.outcome == "pass", seen
    assert "vkCreateBuffer" not in (tmp_path / "calls").read_text()


@pytest.mark.parametrize("by_format", [False, True])
def test_without_the_feature_an_image_of_no_stated_format_needs_that_formats_word(cpu, by_format):
    connection = cpu.connect(VK)
    driver = connection.driver
    features = driver.profile.features - {"shaderStorageImageReadWithoutFormat"}
    bits = (
        driver.vulkan.formats[98].optimal & ~READ_WITHOUT_FORMAT | READ_WITHOUT_FORMAT * by_format
    )
    formats = {98: replace(driver.vulkan.formats[98], optimal=bits)}
    driver = replace(
        driver,
        profile=replace(driver.profile, features=features),
        vulkan=replace(driver.vulkan, formats=formats),
    )

    def case(gpu):
        declared = "#extension GL_EXT_shader_image_load_formatted : require\n"
        declared += f"layout(binding = 0) readonly uniform uimage2D i; {OUT}"
        image, out = gpu.image(np.full((1, 1, 1), 9, np.uint32)), gpu.empty(1, np.uint32)
        gpu.compile(glsl(declared, "o[0] = imageLoad(i, ivec2(0)).x;")).launch(image, out, grid=1)

    seen = Gpu(replace(connection, driver=driver)).attempt(case)
    assert seen.outcome == ("pass" if by_format else "unsupported"), seen
    assert by_format or "format qualifier" in seen.message


LIMITED = """
kernel void constants(constant int *a, constant int *b, constant int *c, constant int *d,
                      constant int *e) {}
kernel void table(constant int *a) {}
kernel void outputs(write_only image2d_t a, write_only image2d_t b) {}
kernel void inputs(image2d_t a, image2d_t b, image2d_t c, image2d_t d, image2d_t e, image2d_t f,
                   image2d_t g, image2d_t h, image2d_t i) {}
"""


def test_past_a_limit_of_opencl_a_launch_is_unsupported_and_unchecked_it_is_refused(strict):
    def case(gpu):
        program = gpu.program(LIMITED)
        small, image = gpu.empty(256, np.int32), gpu.empty_image((1, 1, 4), np.float32)
        for words, name, args, how in [
            ("CONSTANT_ARGS", "constants", [small] * 5, {}),
            ("CONSTANT_BUFFER_SIZE", "table", [gpu.empty(257, np.int32)], {}),
            ("WRITE_IMAGE_ARGS", "outputs", [image] * 2, {}),
            ("READ_IMAGE_ARGS", "inputs", [image] * 9, {}),
            ("size_t", "table", [small], {"offset": (1 << 32) - 1}),
        ]:
            kernel = program.kernel(name)
            with pytest.raises(Unsupported, match=words):
                kernel.run(*args, grid=1, **how)
            with pytest.raises(ExecutionError):
                kernel.run(*args, grid=1, checked=False, **how)
        program.kernel("table").launch(small, grid=1, offset=(1 << 32) - 2)

    passes(strict, CL, case)


@pytest.mark.slow
def test_an_image_over_a_read_only_buffer_is_read_only(strict):
    def case(gpu):
        image = gpu.image_over(gpu.buffer(X, flags=4), (4, 4))
        with pytest.raises(Unsupported, match="cannot write"):
            gpu.compile("kernel void k(write_only image1d_buffer_t i) {}").run(image, grid=1)

    passes(strict, CL, case)


@pytest.mark.slow
def test_a_format_must_be_listed_for_reading_and_writing_in_one_kernel():
    def case(gpu):
        kernel = gpu.compile("kernel void k(read_write image2d_t i) {}", options="-cl-std=CL3.0")
        kernel.launch(gpu.empty_image((1, 1, 4), np.float32), grid=1)
        with pytest.raises(Unsupported, match="in one kernel"):
            kernel.launch(gpu.empty_image((1, 1, 4), np.float32), grid=1)

    # A list takes two calls, and each image two lists.
    seen = observe_with(fault_env(Fault("clGetSupportedImageFormats", "skip", nth=7)), CL, case)
    assert seen.outcome == "pass", seen


@pytest.mark.parametrize(
    ("trait", "words"), [("opencl-1.1", "need 1.2"), ("no-compiler", "no com")]
)
def test_an_opencl_that_can_run_no_case_is_absent(trait, words):
    with device_with(strict_env(trait)) as device, pytest.raises(ApiAbsent, match=words):
        device.connect(CL)


@pytest.mark.parametrize(("version", "has"), [("1.2", False), ("2.0", True), ("3.0", False)])
def test_opencl_2_has_without_listing_what_3_made_optional(version, has):
    raw = {"CL_DEVICE_VERSION": f"OpenCL {version} Adreno(TM) 640", "CL_DEVICE_IMAGE_SUPPORT": 1}
    features = opencl.describe(raw, 0, 8).profile.features
    for name in ("generic_address_space", "work_group_collective_functions", "read_write_images"):
        assert (f"__opencl_c_{name}" in features) == has


def test_a_32_bit_runner_keeps_within_its_address_space(cpu, monkeypatch):
    gpu = Gpu(cpu.connect(VK))
    memory = replace(gpu.memory(), available=12 << 30)
    monkeypatch.setattr(gpu, "memory", lambda: memory)
    assert gpu.safe_bytes() == 3 << 30
    gpu.pointer_size = 4
    assert gpu.safe_bytes() == 1 << 30
