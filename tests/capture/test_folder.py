"""The captured folder as stored data."""

import json
import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.capture.folder import MANIFEST, check_free, read_capture, write_capture
from harness.capture.model import Allocation, Capture, Shader
from harness.errors import InputError
from harness.results.cell import Api

PIPELINE = Shader(
    api=Api.VULKAN,
    code=b"\x03\x02\x23\x07",
    entry="main",
    sets=2,
    bindings=((1, 0, 7, 1, 32),),
    push_ranges=((0, 8, 32),),
    constants=((3, b"\1\0\0\0"),),
    flags=1,
    stage_flags=2,
    subgroup_size=32,
    robustness=(1, 2, 3, 0),
    features=("shaderInt8",),
    omitted=("immutable samplers",),
)
PROGRAM = Shader(api=Api.OPENCL, code=b"kernel void k() {}\xff", options="-DX=\udcff")
IMAGE = Allocation(64, image=(0x10F1, 0x10B5, 0x10DE, 2, 2, 0, 0))
CAPTURE = Capture(
    (PIPELINE, replace(PIPELINE, bindings=()), replace(PIPELINE, bindings=None), PROGRAM),
    ((Api.OPENCL, (IMAGE,)), (Api.VULKAN, (Allocation(1 << 40, host=True), Allocation(4)))),
    ((Api.OPENCL, IMAGE),),
)


def edited(folder, change):
    write_capture(CAPTURE, folder)
    content = json.loads((folder / MANIFEST).read_text())
    change(content)
    (folder / MANIFEST).write_text(json.dumps(content))
    return folder


def test_a_capture_reads_back_as_it_was(tmp_path):
    write_capture(CAPTURE, tmp_path / "new/folder")
    named = tuple(replace(shader, called=shader.name) for shader in CAPTURE.shaders)
    assert read_capture(tmp_path / "new/folder") == replace(CAPTURE, shaders=named)
    assert len(list((tmp_path / "new/folder").iterdir())) == 3


def test_names_are_stored_data_and_never_change():
    assert (PIPELINE.name, PROGRAM.name) == ("shader-96b1a8f44dc9", "k-fdcc5e7ce391")
    assert replace(PIPELINE, features=()).name == PIPELINE.name


def test_later_keys_and_apis_are_passed_over(tmp_path):
    def change(content):
        content["later"] = content["shaders"][0]["later"] = 1
        content["shaders"].append({"api": "metal"})

    assert len(read_capture(edited(tmp_path, change)).shaders) == 4


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_editor_may_save_it_its_own_way(encoding, tmp_path):
    write_capture(CAPTURE, tmp_path)
    path = tmp_path / MANIFEST
    path.write_text(path.read_text(), encoding, newline="\r\n")
    assert len(read_capture(tmp_path).shaders) == 4


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda c: c.update(format=2), "has format 2, and this release reads 1. Upgrade"),
        (lambda c: c.pop("format"), 'has no "format" number'),
        (lambda c: c.update(shaders=[], peak=[]), "holds no shader and no allocation"),
        (lambda c: c["shaders"][0].update(file="../x.spv"), 'row 1 of "shaders": "file" must be'),
        (lambda c: c["shaders"][0].update(file="gone.spv"), "gone.spv: cannot be read"),
        (lambda c: c["shaders"][0].update(features=1), '"features" must be the place'),
        (lambda c: c["shaders"][1].update(bindings=[[1]]), 'row 2 of "shaders": "bindings"'),
        (lambda c: c["shaders"].append(c["shaders"][0]), "no other shader has"),
        (lambda c: c["peak"][0].update(size=0), '"size" must be a number of bytes'),
    ],
)
def test_a_bad_manifest_is_refused_with_the_place(change, said, tmp_path):
    with pytest.raises(InputError, match=re.escape(said)):
        read_capture(edited(tmp_path, change))


def test_a_manifest_that_is_cut_short_is_refused_with_the_line(tmp_path):
    (tmp_path / MANIFEST).write_text('{"format": 1,\n"shaders": [')
    with pytest.raises(InputError, match=r"json:2: is not JSON"):
        read_capture(tmp_path)


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=5) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=6,
)


@given(st.data())
def test_any_value_anywhere_is_read_or_refused(tmp_path_factory, data):
    def change(content):
        row = data.draw(st.sampled_from([content, content["shaders"][0], content["peak"][0]]))
        row[data.draw(st.sampled_from(sorted(row)))] = data.draw(VALUES)

    folder = edited(tmp_path_factory.mktemp("capture"), change)
    try:
        assert isinstance(read_capture(folder), Capture)
    except InputError as error:
        assert str(folder) in str(error)


def test_only_a_capture_is_ever_written_over_and_only_when_asked(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="is not empty"):
        check_free(tmp_path, replace=True)
    write_capture(CAPTURE, tmp_path)
    with pytest.raises(InputError, match="--replace"):
        check_free(tmp_path)
    check_free(tmp_path, replace=True)
    write_capture(Capture((PROGRAM,)), tmp_path)
    assert {p.name for p in tmp_path.iterdir()} == {"notes.txt", MANIFEST, f"{PROGRAM.name}.cl"}
