"""Launches as they are stored."""

import json
from argparse import ArgumentTypeError

import numpy as np
import pytest

from harness.capture.folder import read_capture, write_capture
from harness.capture.launches.data import inputs_of, outputs_of
from harness.capture.launches.folder import read_launches, write_alone
from harness.capture.launches.model import Launch
from harness.capture.model import Capture, Shader
from harness.capture.replay import cases_in
from harness.cli.options import size
from harness.errors import InputError
from harness.results.cell import Api

SHADER = Shader(api=Api.OPENCL, code=b"kernel void k(global int *x) { x[0] = 1; }")
LAUNCH = Launch(api=Api.OPENCL, shader=SHADER, kernel="k", number=7, grid=(8,), name="launch-k-1")
WEIGHTS = np.random.default_rng(0).integers(1, 255, 1 << 18, np.uint8)
INPUTS = [WEIGHTS, np.zeros(1 << 20, np.uint8), WEIGHTS]
OUTPUTS = {1: np.concatenate([np.ones(4, np.uint8), INPUTS[1][4:]])}


@pytest.fixture
def folder(tmp_path):
    write_alone(LAUNCH, INPUTS, OUTPUTS, "a GPU", tmp_path)
    return tmp_path


def test_a_launch_comes_back_and_its_weights_are_stored_once(folder):
    launches = read_launches(folder, read_capture(folder))
    [launch] = launches.kept
    assert (launch.title, launch.number, launch.grid, launches.source) == ("k", 7, (8,), "a GPU")
    assert all(map(np.array_equal, inputs_of(launch, launches.data), INPUTS))
    assert np.array_equal(outputs_of(launch, launches.data)[1], OUTPUTS[1])
    assert launches.data.stat().st_size < 1.1 * WEIGHTS.size


def test_a_capture_without_data_takes_the_old_data_away(folder):
    write_capture(Capture((SHADER,)), folder)
    assert not list(folder.glob("launches.*"))
    assert [case.name for case in cases_in(folder)] == [SHADER.name]


def edit(line, **keys):
    def apply(folder):
        rows = list(map(json.loads, (folder / "launches.jsonl").read_text().splitlines()))
        rows[line] |= keys
        (folder / "launches.jsonl").write_text("\n".join(map(json.dumps, rows)))

    return apply


def zero_the_end(folder):
    data = folder / "launches.bin"
    data.write_bytes(data.read_bytes()[:-20000] + bytes(20000))


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda folder: (folder / "launches.bin").unlink(), "launches.bin: cannot be read"),
        (lambda folder: (folder / "launches.jsonl").unlink(), "launches.jsonl: cannot be read"),
        (lambda folder: (folder / "launches.bin").write_bytes(b"x"), ":2: .*copied in part"),
        (lambda folder: (folder / "launches.jsonl").write_bytes(b""), "launches.jsonl:1: "),
        (zero_the_end, "launches.bin: is not the one that"),
        (edit(0, format=2), "has format 2, and this release reads 1"),
        (edit(1, shader="other"), ':2: the capture has no opencl shader "other"'),
        (edit(1, name="../x"), ":2: .*name"),
        (edit(1, grid=[-1]), ":2: .*grid"),
        (edit(1, memories=[{"size": 9, "before": [[0, 8]]}]), ":2: .*do not add up"),
        (edit(1, memories=[{"size": 1 << 50, "before": [[-1, 1 << 50]]}]), ":2: .*over the limit"),
    ],
)
def test_damage_is_refused_with_its_place(folder, damage, said):
    damage(folder)
    with pytest.raises(InputError, match=said):
        cases_in(folder)


def test_sizes_are_read_as_people_type_them():
    assert list(map(size, ["512", "2G", "2 GiB", "1.5mb"])) == [512, 2 << 30, 2 << 30, 3 << 19]
    for text in ("0", "-1G", "lots", "", "1e9"):
        with pytest.raises(ArgumentTypeError):
            size(text)
