"""Launches of OpenGL ES, recorded with their data on Mesa and replayed."""

from dataclasses import replace

import numpy as np
import pytest

from harness.apis.gles.recorded import declared
from tests.apis.recorded import after, before, recorded, replayed
from tests.layers import misread_env
from tests.subjects.workloads import software


@pytest.fixture(scope="module")
def launches(cpu, tmp_path_factory):
    scenes = "ranges", "indirect", "textures", "cube"
    return recorded(cpu, tmp_path_factory.mktemp("launches"), "gles_launches.py", *scenes)


def test_ranges_that_overlap_are_one_memory(launches):
    launch = launches.kept[0]
    assert before(launches, launch, 0, "f4") == (np.arange(64, 256) + 0.5).tolist()
    assert before(launches, launch, 1, "f4") == [512.5, 513.5, 514.5, 515.5]
    assert after(launches, launch, 0, "f4")[72] == 2 * 128.5 + 513.5 + 3


def test_an_indirect_launch_has_the_grid_that_the_gpu_wrote(launches):
    launch = launches.kept[2]
    assert launch.grid == (3, 1, 1)
    assert after(launches, launch, 1, "u4") == [12]
    found = declared(launch)
    views = [(view.offset, view.size, view.dtype) for view in found.views if view.name == "Found"]
    assert (views, found.atomics) == ([(0, 4, np.uint32), (4, 64, np.float32)], True)


def test_textures_are_recorded_in_their_own_texels(launches):
    launch = launches.kept[3]
    assert before(launches, launch, 0, "u1") == list(range(0, 256, 17))
    np.testing.assert_allclose(after(launches, launch, 1, "f2")[32:48], np.arange(16) / 15, 1e-3)
    assert after(launches, launch, 2, "u4") == list(range(17, 25))


def test_each_launch_replays_to_the_same_values_or_says_why_not(launches, cpu):
    seen = [replayed(launches, launch, cpu) for launch in launches.kept]
    assert [each.outcome for each in seen] == ["pass"] * 4 + ["skipped"]
    assert "cube" in seen[4].message


def test_a_miscompiled_shader_is_wrong_and_no_other_is(launches):
    with software(env=misread_env("turn[1][0]", "turn[0][1] * 99.0")) as device:
        outcomes = [replayed(launches, launch, device).outcome for launch in launches.kept[:2]]
    assert outcomes == ["wrong", "pass"]


@pytest.mark.parametrize(
    ("body", "dtype"),
    [
        ("y.at[0] = uvec2(packHalf2x16(vec2(1)), packHalf2x16(vec2(2)));", np.float16),
        ("y.at[0].x = packHalf2x16(unpackHalf2x16(y.at[1].x) * 2.0);", np.float16),
        ("y.at[0].x = packHalf2x16(vec2(1)); y.at[0].y = 7u;", None),
    ],
)
def test_a_block_that_is_only_packed_and_unpacked_holds_halves(launches, body, dtype):
    source = f"""#version 310 es
        layout(local_size_x = 1) in;
        layout(std430, binding = 0) buffer Y {{ uvec2 at[]; }} y;
        void main() {{ {body} }}"""
    launch = launches.kept[0]
    block = {"name": "Y", "target": 0, "binding": 0, "memory": 0, "size": 16}
    arguments = {"bindings": [block | {"members": [("uint32", 0)]}]}
    shader = replace(launch.shader, code=source.encode())
    [view] = declared(replace(launch, shader=shader, arguments=arguments)).views
    assert view.dtype == dtype


def test_a_block_that_another_driver_laid_out_is_not_guessed_at(launches, cpu):
    launch = launches.kept[0]
    foreign = replace(launch, arguments={**launch.arguments, "vendor": "Qualcomm"})
    assert replayed(launches, foreign, cpu).outcome == "unsupported"
