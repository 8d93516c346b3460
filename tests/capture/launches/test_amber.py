"""A launch written as an AmberScript passes on a healthy driver, and fails on one that is not."""

import re
from dataclasses import replace

import numpy as np
import pytest

from harness.apis.vulkan.launches.script import script
from harness.capture.launches.bench import Bench, declared_by
from harness.capture.launches.expected import expected_values
from harness.capture.launches.model import Launch, Memory
from harness.capture.model import Shader
from harness.gpu.errors import Skipped
from harness.gpu.source import Language, Source, flatten
from harness.gpu.spirv.tools import compile_glsl
from tests.formats.running import assert_passes, run_file, write
from tests.gpu.running import VK, device_with
from tests.layers import miscompile_env

X = np.random.default_rng(0).normal(size=128).astype(np.float32)
SOLID = {"set": 0, "element": 0, "view_type": 2, "width": 4, "height": 4, "depth": 2, "layers": 1}
NEAREST = dict.fromkeys(("mag_filter", "min_filter", "address_u", "address_v", "address_w"), 0)
RGBA32F, RGBA16F = 109, 97


def launch_of(text, inputs, arguments, constants=()):
    source = Source("k.comp", Language.GLSL, f"#version 450\n{text}".encode())
    code = compile_glsl(source, flatten(source), {}, [], None)
    shader = Shader(api=VK, code=code, entry="main", constants=constants)
    memories = tuple(Memory(each.nbytes, ()) for each in inputs)
    launch = Launch(api=VK, shader=shader, grid=(1, 1, 2), memories=memories, arguments=arguments)
    return launch, [each.view(np.uint8) for each in inputs]


def ranges():
    text = """
        #extension GL_EXT_shader_16bit_storage : require
        layout(local_size_x = 32) in;
        layout(constant_id = 3) const float BIAS = 0;
        layout(binding = 0) readonly buffer X { float x[]; };
        layout(binding = 1) writeonly buffer Y { float16_t y[]; };
        layout(push_constant) uniform P { layout(offset = 4) float factor; };
        void main() {
            uint at = gl_LocalInvocationIndex + 32 * gl_WorkGroupID.z;
            y[at] = float16_t(sin(x[at]) * factor + BIAS);
        }"""
    buffers = [
        {"set": 0, "binding": at, "element": 0, "memory": 0, "offset": 256 * at, "size": 256}
        for at in (0, 1)
    ]
    arguments = {"buffers": buffers, "push": np.float32(3).tobytes().hex(), "push_offset": 4}
    return launch_of(text, [X], arguments, ((3, np.float32(0.5).tobytes()),))


def images():
    text = """
        layout(local_size_x = 4, local_size_y = 4) in;
        layout(binding = 0) uniform sampler3D given;
        layout(binding = 1, rgba16f) writeonly uniform image3D made;
        void main() {
            ivec3 at = ivec3(gl_GlobalInvocationID);
            imageStore(made, at, vec4(0, sin(texelFetch(given, at, 0).xyz)));
        }"""
    sampler = {"set": 0, "binding": 0, "element": 0, "border": 0, "normalized": 1, **NEAREST}
    both = [
        {**SOLID, "binding": at, "memory": at, "format": format}
        for at, format in enumerate((RGBA32F, RGBA16F))
    ]
    return launch_of(text, [X, np.zeros(128, np.float16)], {"images": both, "samplers": [sampler]})


@pytest.mark.parametrize("made", [ranges, images])
def test_the_script_tells_a_healthy_driver_from_a_wrong_one(made, cpu, tmp_path):
    launch, inputs = made()
    with Bench(cpu) as bench:
        expected = expected_values(declared_by(launch), inputs, bench.run(launch, inputs))
    path, *_ = [write(tmp_path, *file) for file in script(launch, inputs, expected).items()]
    assert_passes(run_file(cpu, path))
    with device_with(miscompile_env("Sin", "Tanh")) as faulty:
        assert run_file(faulty, path).outcome == "wrong"


def text_of(launch, inputs, cpu):
    with Bench(cpu) as bench:
        expected = expected_values(declared_by(launch), inputs, bench.run(launch, inputs))
    return script(launch, inputs, expected)["launch.amber"].decode()


def test_the_script_enables_what_its_shader_needs_or_says_that_it_cannot(cpu):
    text = """
        #extension GL_EXT_null_initializer : require
        #extension GL_EXT_shader_atomic_float : require
        layout(binding = 0) buffer X { float x[]; };
        shared double zero = {};
        void main() { atomicAdd(x[0], float(zero) + 1); }"""
    whole = {"set": 0, "binding": 0, "element": 0, "memory": 0, "offset": 0, "size": X.nbytes}
    lines = text_of(*launch_of(text, [X], {"buffers": [whole]}), cpu).splitlines()
    assert {
        "DEVICE_FEATURE shaderFloat64",
        "DEVICE_FEATURE ZeroInitializeWorkgroupMemoryFeatures.shaderZeroInitializeWorkgroupMemory",
        "DEVICE_EXTENSION VK_KHR_zero_initialize_workgroup_memory",
        "# The shader also needs shaderBufferFloat32AtomicAdd, which Amber cannot enable.",
    } <= set(lines)


def test_no_denormal_half_is_written_or_expected_exactly(cpu):
    launch, (given, _) = images()
    small = (given.view(np.float32) * np.float32(1e-5)).view(np.uint8)
    text = text_of(launch, [small, np.full(128, 1e-6, np.float16).view(np.uint8)], cpu)
    data = text.partition("R16G16B16A16_SFLOAT")[2].partition("DATA")[2].partition("END")[0]
    assert set(map(float, data.split())) == {0}
    assert min(map(float, re.findall(r"TOLERANCE (\S+)", text))) >= 2.0**-14


def test_what_amber_cannot_say_gives_no_script():
    launch, inputs = ranges()
    with pytest.raises(Skipped, match="writes nothing"):
        script(launch, inputs, [])
    wide = replace(launch, shader=replace(launch.shader, constants=((9, bytes(8)),)))
    with pytest.raises(Skipped, match="32 bits"):
        script(wide, inputs, [])
