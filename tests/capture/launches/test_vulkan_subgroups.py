"""Replaying a launch of a GPU whose subgroups and matrices are not the device's."""

import struct
from functools import partial

import numpy as np
import pytest

from harness.apis.vulkan.launches.declared import contents_in
from harness.capture.launches.bench import CannotRun, Reference, build, replay
from harness.capture.launches.model import Launch, Memory
from harness.capture.model import Shader
from harness.capture.replay import compile_shader
from harness.gpu.source import Language, Source, flatten
from harness.gpu.spirv.module import Module
from harness.gpu.spirv.subgroups import without_reconvergence
from harness.gpu.spirv.tools import compile_glsl
from tests.gpu.running import VK, device_with, observe, observe_with, passes
from tests.layers import strict_env

X = np.arange(128, dtype=np.float32)
DOUBLE = "x[gl_LocalInvocationIndex] *= 2;"
UNUSED = "float f(const mediump uint size) { return 1; }"


def shader_of(body, head="", **fields):
    text = f"""#version 450
        #extension GL_KHR_shader_subgroup_arithmetic : enable
        {head}
        layout(local_size_x = 128) in;
        layout(binding = 0) buffer X {{ float x[]; }};
        void main() {{ {body} }}"""
    source = Source("test.comp", Language.GLSL, text.encode())
    code = compile_glsl(source, flatten(source), {}, [], None)
    return Shader(api=VK, code=code, entry="main", **fields)


def launch_of(shader, subgroup_size):
    buffer = {"set": 0, "binding": 0, "element": 0, "memory": 0, "offset": 0, "size": X.nbytes}
    arguments = {"subgroup_size": subgroup_size, "buffers": [buffer]}
    memories = (Memory(X.nbytes, (), ()),)
    return Launch(api=VK, shader=shader, grid=(1, 1, 1), arguments=arguments, memories=memories)


def doubles(shader, gpu):
    """As it did in subgroups of 128."""
    launch = launch_of(shader, 128)
    outputs = replay(build(launch, gpu), launch, [X.view(np.uint8)])
    np.testing.assert_array_equal(outputs[0].view(np.float32), 2 * X)


@pytest.fixture(scope="module")
def reference():
    with device_with({}) as device, Reference(device) as bench:
        yield bench


def in_groups(size, fold):
    """`fold` takes and gives a row for each subgroup."""
    rows = X.reshape(-1, size)
    return np.broadcast_to(fold(rows), rows.shape).reshape(-1)


def on_reference(reference, body, size):
    head = "".join(
        f"#extension GL_KHR_shader_subgroup_{name} : require\n"
        for name in ("vote", "ballot", "shuffle", "shuffle_relative", "clustered")
    )
    head += "float sum(float v) { return subgroupAdd(v); }"
    shader = shader_of(f"uint i = gl_LocalInvocationID.x; float v = x[i]; {body}", head)
    outputs = reference.run(launch_of(shader, size), [X.view(np.uint8)])
    assert set(outputs) == {0}
    return outputs[0].view(np.float32)


@pytest.mark.parametrize("size", [4, 8, 16, 32, 128])
def test_the_cpu_driver_as_a_reference_takes_a_launchs_size_of_subgroup(reference, size):
    got = on_reference(reference, "x[i] = subgroupAdd(v);", size)
    np.testing.assert_array_equal(got, in_groups(size, lambda r: r.sum(1, keepdims=True)))


@pytest.mark.parametrize(
    ("value", "fold"),
    [
        ("subgroupMax(vec2(v, -v)).y", lambda r: -r[:, :1]),
        ("subgroupInclusiveAdd(int(v))", lambda r: r.cumsum(1)),
        ("subgroupClusteredMin(v, 16)", lambda r: r - r % 16),
        ("subgroupShuffleXor(v, 33)", lambda r: r[:, np.arange(64) ^ 33]),
        ("subgroupShuffle(v, 63 - gl_SubgroupInvocationID)", lambda r: r[:, ::-1]),
        ("subgroupBroadcast(v, 40) + subgroupBroadcastFirst(v)", lambda r: 2 * r[:, :1] + 40),
        ("float(subgroupAny(v == 70)) + 2 * float(subgroupAll(v < 99))", lambda _: [[2], [1]]),
        ("float(subgroupElect())", lambda r: r % 64 == 0),
        ("gl_SubgroupSize + gl_NumSubgroups + 100 * gl_SubgroupID", lambda _: [[66], [166]]),
    ],
)
def test_large_subgroups_are_emulated(reference, value, fold):
    got = on_reference(reference, f"v = {value}; subgroupBarrier(); x[i] = v;", 64)
    np.testing.assert_array_equal(got, in_groups(64, fold))


def test_a_subgroups_memory_barrier_waits_as_lockstep_would(reference):
    body = (
        "x[i] = v + gl_SubgroupSize; subgroupMemoryBarrier(); v = x[i ^ 63]; barrier(); x[i] = v;"
    )
    got = on_reference(reference, body, 64)
    np.testing.assert_array_equal(got, in_groups(64, lambda r: r[:, ::-1] + 64))


def test_invocations_that_come_together_again_are_in_step(reference):
    body = "for (int n = 0; n < 2; n++) { for (uint k = 0; k < i % 3; k++) v += 0; v = sum(v); }"
    got = on_reference(reference, f"{body} x[i] = v;", 64)
    np.testing.assert_array_equal(got, in_groups(64, lambda r: 64 * r.sum(1, keepdims=True)))


@pytest.mark.parametrize(
    ("body", "why"),
    [
        ("if (i % 2 == 0) x[i] = subgroupAdd(v);", "keep in step"),
        ("if (i >= 64) return; x[i] = subgroupAdd(v);", "keep in step"),
        ("for (uint n = 0; n <= i / 96; n++) v = subgroupAdd(v); x[i] = v;", "keep in step"),
        ("if (i > 0 && subgroupElect()) x[i] = 0;", "keep in step"),
        # lavapipe's own subgroups of 8 reach the same instruction in turn.
        ("for (int k = 0; k < 2; k++) if (i / 8 % 2 == k) x[i] = subgroupAdd(v);", "keep in step"),
        ("if (i % 32 < 16) x[i] = sum(v); else x[i] = sum(-v);", "keep in step"),
        ("x[i] = subgroupBallot(v > 3).y;", "Ballot, which is not emulated"),
        ("x[i] = gl_SubgroupLtMask.y;", "ran in subgroups of 64"),
    ],
)
def test_an_emulation_that_would_not_be_exact_gives_no_outputs(reference, body, why):
    with pytest.raises(CannotRun, match=why):
        on_reference(reference, body, 64)


@pytest.mark.parametrize(
    ("body", "head", "subgroups", "bits"),
    [
        ("x[0] = sin(x[1]); barrier();", "", False, 32),
        ("x[0] = subgroupAdd(x[1]);", "", True, 32),
        ("x[0] = x[1]; subgroupBarrier();", "", True, 32),
        ("x[0] = f(gl_SubgroupSize);", UNUSED, False, 32),
        ("x[0] = f(gl_SubgroupSize);", UNUSED.replace("1", "size"), True, 32),
        ("x[gl_SubgroupInvocationID + 1] = x[0];", "", True, 32),
        ("mediump float y = x[1]; x[gl_SubgroupInvocationID] = y * y;", "", True, 16),
    ],
)
def test_what_a_shader_depends_on_is_read_from_its_code(body, head, subgroups, bits):
    found = contents_in(shader_of(body, head))
    assert (found.subgroups, found.float_bits) == (subgroups, bits)


@pytest.mark.parametrize(
    ("value", "packs"),
    [
        ("uint(int(x[1]))", False),
        ("floatBitsToUint(x[1])", True),
        ("packHalf2x16(vec2(x[1]))", True),
    ],
)
def test_floats_in_integers_are_told_from_conversions(value, packs):
    assert contents_in(shader_of(f"x[0] = {value};")).packs is packs


@pytest.mark.parametrize("fields", [{}, {"subgroup_size": 128, "stage_flags": 2}])
def test_a_size_is_kept_only_where_the_shader_can_tell(cpu, fields):
    passes(cpu, VK, partial(doubles, shader_of(DOUBLE, **fields)))
    summing = shader_of("x[gl_LocalInvocationIndex] *= subgroupAdd(1.0 / 64);", **fields)
    seen = observe(cpu, VK, partial(doubles, summing))
    assert seen.outcome == "unsupported"
    assert "128" in seen.message


@pytest.mark.parametrize(("checks", "outcome"), [(1, "pass"), (2, "unsupported")])
def test_bounds_checks_that_were_only_turned_off_need_no_feature(checks, outcome):
    shader = shader_of(DOUBLE, robustness=(checks, checks, 0, 0))
    assert observe_with(strict_env(), VK, partial(doubles, shader)).outcome == outcome


def test_reconvergence_is_taken_out_and_nothing_else():
    plain = shader_of(DOUBLE).code
    extension = struct.pack("<I32s", 9 << 16 | 10, b"SPV_KHR_maximal_reconvergence")
    mode = struct.pack("<3I", 3 << 16 | 16, Module(plain).entries["main"], 6023)
    assert without_reconvergence(plain[:28] + extension + mode + plain[28:]) == plain


@pytest.mark.parametrize(("rows", "outcome"), [(8, "pass"), (24, "unsupported")])
def test_a_matrix_is_built_only_in_a_shape_that_the_device_has(cpu, rows, outcome):
    head = """
        #extension GL_KHR_cooperative_matrix : require
        #extension GL_KHR_memory_scope_semantics : require
        layout(constant_id = 0) const uint ROWS = 16;"""
    body = """
        coopmat<float, gl_ScopeSubgroup, ROWS, 8, gl_MatrixUseAccumulator> sum;
        coopMatLoad(sum, x, 0, 8, gl_CooperativeMatrixLayoutRowMajor);
        coopMatStore(sum + sum, x, 0, 8, gl_CooperativeMatrixLayoutRowMajor);"""
    shader = shader_of(body, head, constants=((0, struct.pack("<I", rows)),))
    seen = observe(cpu, VK, partial(compile_shader, shader))
    if "lacks" in seen.message:
        pytest.skip(seen.message)
    assert seen.outcome == outcome, seen.message
