"""Reading model files, cutting them, and making their inputs."""

import random
import re

import numpy as np
import onnx
import pytest
from PIL import Image

from harness.errors import InputError
from harness.models import parts, tensorfile
from harness.models.formats import read_model
from harness.models.formats.flatbuffer import Vector
from harness.models.graph import Model, Port
from harness.models.inputs import inputs_for
from tests.models.made import Tflite, onnx_chain, onnx_network, tflite_network, weights

XML = """<net><layers>
<layer name="x" type="Parameter"><data shape="?,3,2..8" element_type="f32"/></layer>
<layer name="w" type="Const"><data offset="0" size="8"/></layer></layers></net>"""


def openvino_model(path):
    path.write_text(XML)
    path.with_suffix(".bin").write_bytes(bytes(8))
    return path


MAKERS = {"m.tflite": tflite_network, "m.onnx": onnx_network, "m.xml": openvino_model}


@pytest.mark.parametrize("name", MAKERS)
def test_a_file_that_is_cut_short_or_something_else_is_refused(tmp_path, name):
    path = MAKERS[name](tmp_path / name)
    whole = path.read_bytes()
    for data in (b"", b"<html>Not Found</html>", whole[:20], whole[: len(whole) // 2], whole[:-8]):
        path.write_bytes(data)
        with pytest.raises(InputError, match=f"{name}: is not .*, or is cut short"):
            read_model(path)


def test_a_checkout_without_git_lfs_is_told_so(tmp_path):
    (tmp_path / "m.gguf").write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(InputError, match="git lfs pull"):
        read_model(tmp_path / "m.gguf")


@pytest.mark.parametrize("name", MAKERS)
def test_a_damaged_file_is_read_or_refused(tmp_path, name):
    path = MAKERS[name](tmp_path / name)
    whole, chance, refused = path.read_bytes(), random.Random(0), 0
    for _ in range(300):
        data = bytearray(whole)
        for _ in range(chance.choice([1, 4])):
            data[chance.randrange(len(data))] = chance.randrange(256)
        path.write_bytes(data)
        try:
            read_model(path)
        except InputError:
            refused += 1
    assert 0 < refused < 300


def test_weights_in_another_file_must_be_there(tmp_path):
    path = onnx_network(tmp_path / "m.onnx")
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="m.bin")
    for model in (path, openvino_model(tmp_path / "v.xml")):
        assert read_model(model).companions == (model.with_suffix(".bin"),)
        model.with_suffix(".bin").write_bytes(b"x")
        with pytest.raises(InputError, match=r"\.bin, which is missing or cut short"):
            read_model(model)


@pytest.mark.parametrize(("name", "kind"), [("m.tflite", "TANH"), ("m.onnx", "Sin")])
def test_a_part_holds_none_of_the_other_weights(tmp_path, name, kind):
    graph = read_model(MAKERS[name](tmp_path / name)).graph
    part = parts.between(graph, 1, 2, {graph.nodes[1].inputs[0]: np.zeros((1, 4, 8), "f4")})
    (tmp_path / name).write_bytes(graph.write(part))
    assert (tmp_path / name).stat().st_size < 800
    alone = read_model(tmp_path / name)
    assert [node.type for node in alone.graph.nodes] == [kind]
    assert alone.inputs[0].shape == (1, 4, 8)


def test_sums_on_shapes_are_known_without_names_unless_floats_share_their_type(tmp_path):
    two = np.int64([2])
    steps = [("Mul", weights(32)), "Shape", ("Mul", two), ("Add", two)]
    model = onnx.load(onnx_chain(tmp_path / "m.onnx", *steps))
    for node in model.graph.node:
        node.name = ""
    onnx.save(model, tmp_path / "m.onnx")
    assert read_model(tmp_path / "m.onnx").index_nodes == {("Shape", ""), ("Add", "")}


@pytest.mark.parametrize(
    ("saved", "signature", "made"),
    [
        ((1, 1, 1, 3), (-1, -1, -1, 3), (1, 224, 224, 3)),
        ((1, 64, 48, 3), (1, -1, -1, 3), (1, 64, 48, 3)),
        ((1, 1), (-1, -1), (1, 16)),
    ],
)
def test_a_tflite_stand_in_of_1_is_an_open_size(tmp_path, saved, signature, made):
    model = Tflite()
    x = model.input(saved)
    model.tensors[x][7] = Vector(np.int32(signature).tobytes(), 4)
    path = model.save(tmp_path / "m.tflite", model.add("TANH", x))
    assert inputs_for(read_model(path), [])["x"].shape == made


def test_a_picture_of_16_bits_keeps_its_shades(tmp_path):
    Image.fromarray(np.full((4, 4), 1 << 14, np.uint16)).save(tmp_path / "p.png")
    model = Model(tmp_path / "m", (Port("x", "float32", (1, 4, 4, 1)),))
    assert inputs_for(model, [(None, tmp_path / "p.png")])["x"] == pytest.approx(0.25, abs=0.01)


def test_token_ids_stay_within_their_table(tmp_path):
    table = weights(50, 4)
    made = Tflite()
    ids = made.input((1, 300), "ids", "int32")
    flat = made.add("RESHAPE", ids, np.int32([300]), shape=(300,))
    tflite = made.save(tmp_path / "m.tflite", made.add("GATHER", table, flat, shape=(300, 4)))
    steps = ("Identity", ("Gather", table, None))
    chain = onnx_chain(tmp_path / "m.onnx", *steps, shape=(1, 300), dtype="int64", name="ids")
    for path in (tflite, chain):
        tokens = inputs_for(read_model(path), [])["ids"]
        assert (tokens.min(), tokens.max()) == (0, 49)


def model(tmp_path, *ports):
    return Model(tmp_path / "m.onnx", ports)


@pytest.mark.parametrize(
    ("shape", "chosen"),
    [
        (("batch", "sequence_length"), (1, 16)),
        (("N", 3, "height", "width"), (1, 3, 224, 224)),
        (("?", "?", "?", 3), (1, 224, 224, 3)),
        (("?1", "?7"), (1, 7)),
        (("batch", 2, "past_sequence_length", 8), (1, 2, 0, 8)),
        ((), ()),
    ],
)
def test_open_sizes_are_chosen_and_values_are_the_same_each_time(tmp_path, shape, chosen):
    first, second = (inputs_for(model(tmp_path, Port("x", "float32", shape)), []) for _ in "12")
    assert first["x"].shape == chosen
    assert tensorfile.encode(first) == tensorfile.encode(second)
    assert np.array_equal(tensorfile.decode(tensorfile.encode(first))["x"], first["x"])


def test_a_given_input_sets_the_sizes_of_the_others(tmp_path):
    shape = ("batch", "length")
    both = model(tmp_path, Port("attention_mask", "int64", shape), Port("ids", "int64", shape, 99))
    np.savez(tmp_path / "in.npz", ids=[5, 6, 7])
    made = inputs_for(both, [(None, tmp_path / "in.npz")])
    assert {name: each.tolist() for name, each in made.items()} == {
        "attention_mask": [[1, 1, 1]],
        "ids": [[5, 6, 7]],
    }


@pytest.mark.parametrize(
    ("port", "pixel"),
    [
        (Port("x", "float32", (1, 8, 6, 3)), [1, 0, 0.2]),
        (Port("x", "float32", ("N", 3, 8, 6)), [1, 0, 0.2]),
        (Port("x", "uint8", (1, 8, 6, 3)), [255, 0, 51]),
        (Port("x", "int8", (1, 8, 6, 3)), [127, -128, -77]),
    ],
)
def test_a_picture_is_resized_into_the_inputs_layout(tmp_path, port, pixel):
    Image.new("RGBA", (20, 30), (255, 0, 51, 255)).save(tmp_path / "photo.png")
    made = inputs_for(model(tmp_path, port), [(None, tmp_path / "photo.png")])["x"]
    assert (made.dtype, made.size) == (port.dtype, 8 * 6 * 3)
    np.testing.assert_allclose(made[0, 1, 1] if port.shape[3] == 3 else made[0, :, 1, 1], pixel)


@pytest.mark.parametrize(
    ("name", "values", "words"),
    [
        (None, np.zeros((3, 2)), 'is 3 x 2, but the input "ids" is 2 x 3'),
        (None, np.full((2, 3), 0.5), "cannot hold"),
        (None, np.full((2, 3), 10), "a table of 10 rows"),
        (None, np.array(["text"]), "no arrays of numbers"),
        ("idz", np.zeros((2, 3)), 'Did you mean "ids"?'),
    ],
)
def test_an_input_that_does_not_fit_says_why(tmp_path, name, values, words):
    np.save(tmp_path / "in.npy", values)
    with pytest.raises(InputError, match=f"in.npy: .*{re.escape(words)}"):
        inputs_for(model(tmp_path, Port("ids", "int32", (2, 3), 10)), [(name, tmp_path / "in.npy")])
