"""Kernels in the styles of ggml, MNN, ncnn and Godot run as they were written."""

import numpy as np
import pytest

from harness.apis.opencl.signature import Signatures, Takes
from harness.gpu.errors import CaseError, CompileError
from harness.gpu.includes import included_names
from harness.gpu.source import load
from harness.results.cell import Api
from tests.gpu.running import CL, VK, glsl, observe, passes

INTS = "layout(binding = 0) buffer B { uint v[]; };"
FILL = glsl(
    """#extension GL_EXT_buffer_reference : require
    layout(buffer_reference) buffer Cells { float at[]; };
    layout(push_constant) uniform P { Cells cells; float value; };""",
    "cells.at[gl_GlobalInvocationID.x] = value;",
)


def test_source_that_needs_a_lacking_extension_is_unsupported_and_can_be_caught(cpu):
    source = """#pragma OPENCL EXTENSION cl_arm_printf_of_tests : enable
    kernel void k(global int *v) { v[0] = arm_dot_of_tests(1); }"""

    def case(gpu):
        with pytest.raises(CompileError):
            gpu.compile(source)
        gpu.compile(source)

    seen = observe(cpu, CL, case)
    assert seen.outcome == "unsupported"
    assert "cl_arm_printf_of_tests" in seen.message


@pytest.mark.parametrize(
    ("macros", "listed", "expected"),
    [
        ("#define TWO int a, int b,", "TWO image2d_t c", "VALUE VALUE IMAGE"),
        ("#define A int a,\n#define B A int b,", "B sampler_t c", "VALUE VALUE SAMPLER"),
        ("#define T(x) int x, int x##2", "int a, T(b), sampler_t c", "VALUE ? ? SAMPLER"),
        ("#define M int b,\n#define M", "int a, M int c, sampler_t d", "VALUE ? ? SAMPLER"),
        ("", "int a,\n#if B\nint b,\n#endif\nint c, global int *d", "VALUE ? BUFFER"),
        ("", "int a, UNKNOWN int c", "? ? ?"),
        ("#define A A, A", "A", "? ?"),
    ],
)
def test_parameters_beside_a_macro_or_a_branch_are_known(macros, listed, expected):
    wanted = [Takes.__members__.get(name) for name in expected.split()]
    signatures = Signatures(f"{macros}\nkernel void k({listed}) {{}}", ())
    assert [parameter.takes for parameter in signatures.of("k", len(wanted))] == wanted


@pytest.mark.parametrize(
    ("body", "kinds"),
    [
        ("read_imagef(p, c) + get_image_width(p)", "f"),
        ("read_imageui(p, c) + read_imagei (p, c)", "iu"),
        ("RI_F(p, c)", "f"),
        ("read_imagef(p, c) + helper(c, p)", ""),
        ("read_imagef(q, c)", ""),
    ],
)
def test_what_an_image_is_read_as(body, kinds):
    signatures = Signatures(f"kernel void k(image2d_t p) {{ {body}; }}", [("RI_F", "read_imageh")])
    assert signatures.of("k", 1)[0].kinds == kinds


def test_floats_read_from_an_integer_image_are_the_cases_fault(cpu):
    def case(gpu):
        kernel = gpu.compile("""kernel void k(image2d_t photo, global float *v) {
            v[0] = read_imagef(photo, (int2)(0, 0)).x; }""")
        white, v = np.full((1, 1, 4), 255, np.uint8), gpu.empty(1, np.float32)
        kernel.run(gpu.image(white, normalized=True), v, grid=1)
        assert v.read()[0] == 1
        with pytest.raises(CaseError, match=r"photo.*floats"):
            kernel.run(gpu.image(white), v, grid=1)

    passes(cpu, CL, case)


def test_an_include_may_be_named_by_a_macro(cpu, tmp_path):
    (tmp_path / "nine.h").write_text("#define UNIT 9")
    (tmp_path / "two.h").write_text("#define UNIT 2")
    body = "#include SETTINGS\nkernel void put(global int *v) { v[0] = UNIT; }"
    source = f'#ifndef SETTINGS\n#define SETTINGS "nine.h"\n#endif\n{body}'
    (tmp_path / "put.cl").write_text(source)
    (tmp_path / "either.cl").write_text(f'#if 1\n#define SETTINGS "two.h"\n#endif\n{source}')

    def case(gpu):
        for defines, unit in (({}, 9), ({"SETTINGS": '"two.h"'}, 2)):
            v = gpu.empty(1, np.int32)
            gpu.compile(tmp_path / "put.cl", defines=defines).run(v, grid=1)
            assert v.read()[0] == unit
        with pytest.raises(CaseError, match="several definitions"):
            gpu.compile(tmp_path / "either.cl")
        with pytest.raises(CaseError, match='cannot find the include "gone'):
            gpu.compile(tmp_path / "put.cl", defines={"SETTINGS": '"gone.h"'})

    passes(cpu, CL, case)
    assert included_names(source) == ["nine.h"]


@pytest.mark.parametrize(
    ("source", "geometry", "expected"),
    [
        pytest.param(
            glsl(
                f"""#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
                layout(constant_id = 0) const uint STEP = 4; {INTS}""",
                "v[0] = uint(uint64_t(v[0]) + STEP);",
            ),
            {"groups": 1},
            [4, 0, 0, 0],
            id="a widened constant",
        ),
        pytest.param(
            glsl(
                f"layout(constant_id = 0) const uint LANES = 2; {INTS}",
                "v[gl_WorkGroupID.x * LANES + gl_LocalInvocationID.x] = 1;",
                "local_size_x_id = 0",
            ),
            {"groups": 2},
            [1, 1, 1, 1],
            id="a constant that is the local size too",
        ),
        pytest.param(
            '#[versions]\nfast = "#define FAST";\n#[compute]\n'
            + glsl(f"#VERSION_DEFINES\n{INTS}", "v[0] = __LINE__;"),
            {"groups": 1},
            [8, 0, 0, 0],
            id="section tags",
        ),
        pytest.param(
            f"#version 450\n{INTS}\n"
            "void main() { v[gl_GlobalInvocationID.x] = gl_LocalInvocationID.x; }",
            {"grid": 4, "local": 2},
            [0, 1, 0, 1],
            id="no local size",
        ),
    ],
)
def test_glsl_runs_as_written(checked, source, geometry, expected):
    def case(gpu):
        v = gpu.buffer(np.zeros(4, np.uint32))
        gpu.compile(source).run(v, **geometry)
        np.testing.assert_array_equal(v.read(), expected)

    passes(checked, VK, case)


def test_essl_without_a_local_size_is_not_the_drivers_fault(cpu):
    seen = observe(cpu, Api.GLES, lambda gpu: gpu.compile("#version 310 es\nvoid main() {}"))
    assert seen.outcome == "error"
    assert "no local size" in seen.message


def test_an_array_of_two_axes_is_a_1d_image(checked):
    def case(gpu):
        source = glsl(
            f"{INTS} layout(binding = 1) uniform usampler1D curve;",
            "v[0] = texelFetch(curve, 2, 0).x;",
        )
        v, table = gpu.empty(1, np.uint32), np.arange(16, dtype=np.uint32).reshape(4, 4)
        gpu.compile(source).run(v, gpu.image(table), groups=1)
        assert v.read()[0] == 8

    passes(checked, VK, case)


def test_a_shader_writes_through_the_address_of_a_buffer_or_a_view(checked):
    def case(gpu):
        early = gpu.buffer(np.ones(128, np.float32))
        kernel = gpu.compile(FILL)
        kernel.run(early.view(256).address, np.float32(7), groups=64)
        late = gpu.empty(4, np.float32)
        kernel.run(late.address, np.float32(3), groups=4)
        np.testing.assert_array_equal(early.read(), [1] * 64 + [7] * 64)
        np.testing.assert_array_equal(late.read(), 3)

    passes(checked, VK, case)


def test_a_buffer_whose_address_is_held_never_moves(cpu):
    def case(gpu):
        assert gpu.empty(4, np.float32).address
        gpu.require("int16")
        gpu.empty(4, np.float32)

    seen = observe(cpu, VK, case)
    assert seen.outcome == "error"
    assert "before taking an address" in seen.message
    assert observe(cpu, CL, case).outcome == "unsupported"


@pytest.mark.parametrize("api", Api)
def test_code_after_a_nul_is_not_passed_unread(api, tmp_path):
    path = tmp_path / f"dumped{api.backend.languages[0].value}"
    path.write_bytes(b"// one\n// two\0\n")
    assert load(path, api).text.startswith("// one")
    path.write_bytes(b"// one\n// two\0\nbroken(")
    with pytest.raises(CaseError, match=":2: a NUL"):
        load(path, api)
