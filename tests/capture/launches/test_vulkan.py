"""Recording a Vulkan program on lavapipe, under the validation layer, and replaying it."""

from contextlib import closing
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pytest

from harness.capture.journal import read_journal
from harness.capture.launches.cases import check
from harness.capture.launches.data import inputs_of, outputs_of
from harness.capture.launches.gather import launches_of
from harness.devices.device import Device
from harness.devices.entry import Entry, Kind
from harness.gpu.source import Language, Source, flatten
from harness.gpu.spirv.tools import compile_glsl
from tests.capture.clients import built, preloaded, start
from tests.gpu.running import VK, device_with, observe, observe_with, passes
from tests.layers import miscompile_env, validation_env, validation_errors

SHADERS = {
    "scale": """
        layout(local_size_x = 16) in;
        layout(binding = 0) readonly buffer X { float x[]; };
        layout(binding = 1) buffer Y { float y[]; };
        layout(binding = 2) buffer Unused { float unused[]; };
        layout(push_constant) uniform P { float factor; };
        void main() { y[gl_GlobalInvocationID.x] = x[gl_GlobalInvocationID.x] * factor + 1; }""",
    "images": """
        layout(local_size_x = 8, local_size_y = 4) in;
        layout(binding = 0) uniform sampler2DArray layers;
        layout(binding = 1, rgba16f) writeonly uniform image3D solid;
        layout(binding = 2) uniform samplerBuffer texels;
        void main() {
            ivec3 at = ivec3(gl_GlobalInvocationID);
            // One whole turn to the right.
            vec2 place = (at.xy + 0.5) / vec2(8, 4) + vec2(1, 0);
            float sampled = textureLod(layers, vec3(place, at.z), 0).r;
            imageStore(solid, at, vec4(sampled, texelFetch(texels, at.x).r, 0, 1));
        }""",
    "addresses": """
        #extension GL_EXT_buffer_reference : require
        layout(local_size_x = 16) in;
        layout(buffer_reference) buffer Values { float at[]; };
        layout(buffer_reference) buffer Node { Values values; };
        layout(push_constant) uniform P { Node node; };
        void main() { node.values.at[gl_GlobalInvocationID.x] += 500; }""",
}
ROW = 64
ALIAS = 1024


@pytest.fixture(scope="module")
def checked():
    with device_with(validation_env()) as device:
        yield device


@pytest.fixture(scope="module")
def record(tmp_path_factory, cpu):
    """The launches of one way, once the program is seen to give what it gives unwatched."""
    shaders = tmp_path_factory.mktemp("shaders")
    for name, text in SHADERS.items():
        source = Source(f"{name}.comp", Language.GLSL, f"#version 450\n{text}".encode())
        (shaders / name).write_bytes(compile_glsl(source, flatten(source), {}, [], None))
    driver = dict(cpu.machine.driver(VK).env)

    @cache
    def launches_in(way, repeats=8):
        folder = tmp_path_factory.mktemp(way)
        argv = [built("launches_vulkan"), *(shaders / name for name in SHADERS), way]
        data = folder / "data"
        data.touch()
        keeping = {"HARNESS_DATA": str(data), "HARNESS_DATA_REPEATS": str(repeats)}
        done = start(argv, driver | validation_env() | preloaded(folder) | keeping)
        assert done.returncode == 0, done.stderr
        assert not validation_errors(done.stdout + done.stderr)
        assert start(argv, driver).stdout in done.stdout
        return launches_of(read_journal((folder / "journal").read_bytes()), data, True)

    return launches_in


def factor_of(launch):
    return np.frombuffer(bytes.fromhex(launch.arguments["push"]), np.float32)[0]


def floats(launches, launch):
    """What the first buffer held before the launch, and what the second held after it."""
    before, after = inputs_of(launch, launches.data), outputs_of(launch, launches.data)
    x, y = launch.arguments["buffers"]
    return (
        memories[each["memory"]][each["offset"] :][: each["size"]].view(np.float32)
        for memories, each in ((before, x), (after, y))
    )


def test_each_dispatch_has_what_the_commands_and_the_host_before_it_left(record):
    launches = record("chain")
    assert [factor_of(each) for each in launches.kept] == [2, 3, 2, 3]
    row = np.arange(ROW, dtype=np.float32)
    for first, second in (launches.kept[:2], launches.kept[2:]):
        between = row * 2 + 1
        np.testing.assert_array_equal([*floats(launches, first)], [row, between])
        between[: ROW // 2] = 0
        np.testing.assert_array_equal([*floats(launches, second)], [between, between * 3 + 1])
        row[-1] = -5
    assert [bool(memory.after) for memory in launches.kept[0].memories] == [False, True]


def test_launches_past_the_first_few_of_a_shape_run_and_are_counted(record):
    launches = record("chain", repeats=1)
    assert (len(launches.kept), launches.total) == (1, 4)


def test_templates_copies_secondaries_and_pushed_descriptors_are_followed(record):
    launches = record("updates")
    assert [factor_of(each) for each in launches.kept] == [1, 2, 3, 4]
    row = np.arange(ROW, 2 * ROW, dtype=np.float32)
    for launch in launches.kept:
        following = row * factor_of(launch) + 1
        np.testing.assert_array_equal([*floats(launches, launch)], [row, following])
        row = following


def test_an_indirect_grid_is_read_as_it_runs_and_an_empty_one_is_no_launch(record):
    assert [launch.grid for launch in record("indirect").kept] == [(3, 1, 1)]


def test_ranges_that_overlap_through_two_buffers_share_a_memory(record):
    launches = record("overlap")
    (launch,) = launches.kept
    (before,) = inputs_of(launch, launches.data)
    end = ALIAS + (6 << 20) // 4
    np.testing.assert_array_equal(before.view(np.float32), np.arange(ROW, end))
    x, y = floats(launches, launch)
    np.testing.assert_array_equal(y, [*(x[:ROW] * 2 + 1), *range(ALIAS + ROW, end)])
    # What the launch left alone is stored once.
    assert launches.data.stat().st_size < 1.05 * before.size


def test_images_are_kept_as_their_views_show_them(record):
    launches = record("images")
    (launch,) = launches.kept
    sampled, stored = launch.arguments["images"]
    layers = inputs_of(launch, launches.data)[sampled["memory"]].view(np.float32)
    np.testing.assert_array_equal(layers, ALIAS + np.arange(32, 96))
    solid = outputs_of(launch, launches.data)[stored["memory"]].view(np.float16).reshape(-1, 4)
    np.testing.assert_array_equal(solid[:, 0], layers)
    np.testing.assert_array_equal(solid[:8, 1], ALIAS + ROW + np.arange(8))


def test_buffers_are_reached_through_addresses_in_push_constants_and_in_buffers(record):
    launches = record("addresses")
    (launch,) = launches.kept
    _, values = launch.arguments["addresses"]
    after = outputs_of(launch, launches.data)[values["memory"]].view(np.float32)
    np.testing.assert_array_equal(after[ROW:], ALIAS + ROW + np.arange(ROW) + 500)


def test_a_command_that_is_not_followed_runs_and_its_neighbours_are_listed(record):
    why = "its command buffer also has vkCmdBeginConditionalRenderingEXT"
    assert [launch.unrecorded for launch in record("conditional").kept] == [why, why]


def test_a_wait_before_its_signal_is_listed_and_does_not_deadlock(record):
    first, second = record("semaphores").kept
    assert "semaphore" in first.unrecorded
    assert second.memories
    assert not second.unrecorded


@pytest.mark.parametrize("way", ["chain", "updates", "indirect", "overlap", "images", "addresses"])
def test_a_replay_gives_the_recorded_outputs(way, record, checked):
    launches = record(way)
    passes(checked, VK, partial(check, launches.kept[-1], launches))


def test_descriptors_that_the_shader_does_not_use_are_filled_for_a_replay(record, checked):
    launches = record("chain")
    launch = launches.kept[0]
    # One of every type, as ExecuTorch's no_op has a sampled image that it never reads.
    spare = [(1, kind, kind, 2, 32) for kind in range(10)]
    shader = replace(launch.shader, sets=2, bindings=(*launch.shader.bindings, *spare))
    case = partial(check, replace(launch, shader=shader), launches)
    passes(checked, VK, case)
    # Debian 12's lavapipe reads them all.
    with closing(Device(Entry("system", Kind.SOFTWARE, "system"))) as system:
        passes(system, VK, case)


@pytest.mark.parametrize("way", ["chain", "addresses"])
def test_a_miscompile_makes_a_replay_wrong(way, record):
    launches = record(way)
    case = partial(check, launches.kept[0], launches)
    assert observe_with(miscompile_env("FAdd", "FSub"), VK, case).outcome == "wrong"


def test_a_listed_launch_is_never_a_pass(record, cpu):
    launches = record("conditional")
    assert observe(cpu, VK, partial(check, launches.kept[0], launches)).outcome == "skipped"
