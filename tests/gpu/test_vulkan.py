import struct
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.gpu import CaseError, Unsupported
from harness.gpu.pipeline import Binding, Bound, Descriptor, Pipeline, Push
from harness.gpu.source import flatten, load
from harness.gpu.spirv.module import Module
from harness.gpu.spirv.reflect import reflect
from harness.gpu.spirv.tools import compile_glsl
from tests.gpu.running import SCALE, VK, X, glsl, observe, observe_with, passes, scale
from tests.layers import validation_errors

equal = np.testing.assert_array_equal

OUT = "layout(binding = 0) buffer O { float o[]; };"
SUBGROUPS = glsl(
    "#extension GL_KHR_shader_subgroup_arithmetic : require\n" + OUT, "o[0] = subgroupAdd(1.0);"
)
SIZED = glsl(
    f"""{OUT} layout(constant_id = 1) const int N = 1; layout(constant_id = 2) const float F = 0;
    layout(constant_id = 3) const bool B = false; shared float s[N * 2];""",
    "s[0] = F; barrier(); o[0] = s[0] + N + gl_WorkGroupSize.x; o[1] = B ? 1 : 0;",
    local="local_size_x_id = 0",
)
ASSEMBLY = """OpCapability Shader
OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %f "other"
OpExecutionMode %f LocalSize 2 3 4
%void = OpTypeVoid
%type = OpTypeFunction %void
%f = OpFunction %void None %type
%start = OpLabel
OpReturn
OpFunctionEnd
"""


def spirv_of(text):
    source = load(text, VK)
    return compile_glsl(source, flatten(source), {}, [], None)


def launch_subgroups(gpu, **how):
    x = gpu.buffer(X)
    gpu.compile(SUBGROUPS, **how).run(x, grid=1)
    x.read()


def test_glsl_gets_the_oldest_target_that_holds_it(checked, strict):
    assert Module(spirv_of(SCALE[VK])).version == (1, 0)
    assert Module(spirv_of(SUBGROUPS)).version == (1, 3)
    passes(checked, VK, launch_subgroups)
    seen = observe(strict, VK, lambda gpu: gpu.compile(SUBGROUPS))
    assert (seen.outcome, seen.stages["compile"]) == ("unsupported", None)
    assert "Vulkan 1.0" in seen.message


def test_what_the_host_rejects_is_an_error_with_file_and_line(cpu, tmp_path):
    header, shader = tmp_path / "é.glsl", tmp_path / "k.comp"
    header.write_text("float f() { return 1.0; }\n")
    shader.write_text(glsl(f'#include "é.glsl"\n{OUT}', "o[0] = f();"))

    def case(gpu):
        out = gpu.empty(1, np.float32)
        gpu.compile(tmp_path / "k").run(out, grid=1)
        assert out.read() == 1
        header.write_text("\nfloat f() { return nothing; }\n")
        with pytest.raises(CaseError, match=r"é\.glsl:2: .*nothing"):
            gpu.compile(shader)
        header.write_text("\n\n\n\n")
        with pytest.raises(CaseError, match=r"k\.comp:5: "):
            gpu.compile(shader)

    passes(cpu, VK, case)


def test_sources_that_are_not_for_vulkan_are_never_sent(cpu, tmp_path):
    good = spirv_of(SCALE[VK])

    def case(gpu):
        for reason, source in {
            "not little-endian SPIR-V": b"#version 450",
            "cut short": good[:28] + struct.pack("<I", 900 << 16),
            "not valid SPIR-V": good[:-4],
            "pass Path": "scale.comp",
            "cannot read": tmp_path / "gone",
            "source.spvasm:9: spirv-as": ASSEMBLY.replace("OpReturn", "OpReturn OpOops"),
        }.items():
            with pytest.raises(CaseError, match=reason):
                gpu.compile(source)

    assert passes(cpu, VK, case).times == {}


def test_assembly_with_another_entry_point(checked):
    def case(gpu):
        kernel = gpu.compile(ASSEMBLY)
        assert (kernel.name, kernel.local, kernel.program.module.version) == (
            "other",
            (2, 3, 4),
            (1, 0),
        )
        kernel.run(groups=1)

    # The shader has no output to read.
    seen = observe(checked, VK, case)
    assert seen.outcome == "unverified", seen.message
    assert not validation_errors(seen.log)


def test_constants_go_by_name_or_id_and_set_sizes(checked):
    def case(gpu):
        kernel, out = (
            gpu.compile(SIZED, constants={0: 4, "N": 10, 2: 0.5, "B": True}),
            gpu.buffer(X),
        )
        assert (kernel.local, kernel.local_memory) == ((4, 1, 1), 80)
        kernel.run(out, grid=4)
        equal(out.read()[:2], [14.5, 1])
        kernel.run(out, grid=2, local=2)
        equal(out.read()[:2], [12.5, 1])
        for reason, constants in {
            "1 N": {"M": 1},
            "hold 1.5": {"N": 1.5},
            "positive": {0: 0},
        }.items():
            with pytest.raises(CaseError, match=reason):
                gpu.compile(SIZED, constants=constants)
        for reason, constants in {"shared memory": {"N": 1 << 20}, "workgroups": {0: 9999}}.items():
            with pytest.raises(Unsupported, match=reason):
                gpu.compile(SIZED, constants=constants)
        with pytest.raises(Unsupported, match="workgroups"):
            kernel.run(out, groups=gpu.limits.max_groups[0] + 1)

    passes(checked, VK, case)


def test_scalars_fill_padded_push_constants_and_buffers_fill_sparse_sets(checked):
    declared = """layout(set = 2, binding = 1) buffer O { float o[]; };
        layout(set = 0, binding = 7) uniform U { float u; } us[2];
        layout(push_constant) uniform P { int a; vec3 v; layout(row_major) mat2 m; };"""
    source = glsl(declared, "o[0] = a; o[1] = v.z; o[2] = m[1][0]; o[3] = us[1].u;")

    def case(gpu):
        out, uniforms = gpu.empty(4, np.float32), [gpu.buffer(X[8:]), gpu.buffer(X[9:])]
        gpu.compile(source).run(uniforms, out, np.int32(-1), X[1:4], X[4:8], grid=1)
        equal(out.read(), [-1, 3, 6, 9])

    passes(checked, VK, case)


def test_arguments_that_cannot_fit_are_refused_with_the_reason(cpu):
    def case(gpu):
        kernel, x, by = gpu.compile(SCALE[VK]), gpu.buffer(X), np.float32(1)
        for reason, args in {
            r"takes 2 buffers and images \(X, Y\)": (x, by),
            r"takes 1 push constants \(float32 by\)": (x, x),
            r"np.float32\(2\)": (x, x, 2),
            "not float64": (x, x, np.float64(1)),
            r"with buffer\(\)": (x, x, X),
            "is a storage buffer": (x, gpu.image(X.reshape(2, 2, 4)), by),
            "the buffer float64": (gpu.buffer(np.zeros(16)), x, by),
        }.items():
            with pytest.raises(CaseError, match=reason):
                kernel.run(*args, grid=16)
        with pytest.raises(CaseError, match="does not divide"):
            kernel.run(x, x, by, grid=12)
        with pytest.raises(CaseError, match="fixes its local size"):
            kernel.run(x, x, by, grid=16, local=4)

    passes(cpu, VK, case)


def test_a_pipeline_can_be_spelled_out(checked):
    def case(gpu):
        step = max(gpu.limits.buffer_alignment, 64)
        values = np.arange(step, dtype=np.float32)
        layout = [Binding(0, 1, Descriptor.STORAGE_BUFFER)]
        # Debian 12's lavapipe reads a descriptor that the shader does not use, and crashes.
        if "Mesa 22." not in gpu.facts.driver:
            layout.append(Binding(1, 0, Descriptor.SAMPLER))
        layout.append(Binding(0, 0, Descriptor.STORAGE_BUFFER_DYNAMIC))
        kernel = gpu.compile(SCALE[VK], pipeline=Pipeline(layout, cache=b""))
        out = gpu.empty(8, np.float32)
        x = Bound(gpu.buffer(values), offset=step, dynamic_offset=step, size=32)
        kernel.run(Bound(out, binding=1), x, Push(struct.pack("<ff", 2, 9)), groups=1)
        equal(out.read(), 2 * values[step // 2 :][:8])
        assert len(kernel.binary()) >= 32
        with pytest.raises(CaseError, match="nothing is bound"):
            kernel.run(x, np.float32(1), groups=1)

    passes(checked, VK, case)


def test_a_shader_enables_what_it_declares_and_live_objects_survive_that(checked):
    wide = glsl(
        "#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require\n"
        "#extension GL_EXT_scalar_block_layout : require\n"
        "layout(binding = 0, scalar) buffer O { vec3 o[]; };",
        "o[1].x = float(int64_t(o[1].y) << 33);",
    )
    link = checked.connect(VK).link

    def case(gpu):
        x, image, earlier = gpu.buffer(X), gpu.image(X.reshape(2, 2, 4)), gpu.compile(SCALE[VK])
        assert not any(link.opened["features"])
        gpu.compile(wide).run(x, grid=1)
        assert sum(link.opened["features"]) == 1
        earlier.run(x, x, np.float32(2), grid=8)
        equal(x.read()[2:5], [4, 2.0**36, 8])
        equal(image.read().ravel(), X)

    passes(checked, VK, case)
    passes(checked, VK, scale)
    assert not any(link.opened["features"])
    assert not link.opened["chain"]


def test_a_subgroup_size_can_be_asked_for_where_the_device_offers_it(checked):
    def case(gpu):
        for size in gpu.limits.subgroup_sizes:
            launch_subgroups(gpu, subgroup_size=size)
        with pytest.raises(Unsupported):
            gpu.compile(SUBGROUPS, subgroup_size=3)

    passes(checked, VK, case)


def test_a_second_compile_is_new_to_the_driver_and_finds_no_cache(tmp_path):
    sent = []

    def case(gpu):
        for _ in range(2):
            kernel = gpu.compile(SCALE[VK])
            y = gpu.empty(16, np.float32)
            kernel.run(gpu.buffer(X), y, np.float32(1), grid=16)
            np.testing.assert_array_equal(y.read(), X)
            sent.append(kernel.program.handle.fields["spirv"])

    def cached(name, **env):
        folder = tmp_path / name
        assert (
            observe_with({"MESA_SHADER_CACHE_DIR": str(folder), **env}, VK, case).outcome == "pass"
        )
        return [path for path in folder.rglob("*") if path.is_file()]

    assert cached("control", MESA_SHADER_CACHE_DISABLE="false")
    assert not cached("default")
    assert len(set(sent)) == 4


@given(st.lists(st.tuples(st.integers(0, 400), st.integers(0, 70) | st.integers(0, 2**32 - 1))))
def test_damaged_spirv_is_read_or_refused_and_nothing_else(changes):
    good = spirv_of(SIZED)
    words = np.frombuffer(good, np.uint32).copy()
    for at, word in changes:
        words[at % words.size] = word
    with suppress(CaseError):
        module = Module(words.tobytes())
        assert len(module.salted()) > len(good)
        for entry in module.entries:
            assert len(reflect(module, entry, {}).local) == 3
