"""Small models, written operator by operator."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from harness.models.formats.flatbuffer import Vector, build
from harness.models.formats.tflite import IDENTIFIER, OPERATORS, TYPES

ONE = 0x3F800000
"""The bits of the float 1."""
# The type of each operator's options in the schema, and their fields.
_OPTIONS = {
    "CONV_2D": (1, {1: 1, 2: 1}),
    "FULLY_CONNECTED": (8, {}),
    "SOFTMAX": (9, {0: ONE}),
    "ADD": (11, {}),
    "MUL": (21, {}),
    "GATHER": (23, {}),
    "MEAN": (27, {0: 1}),
}


def weights(*shape, scale=1.0):
    return (np.random.RandomState(sum(shape)).uniform(-1, 1, shape) * scale).astype("f4")


def _integers(values):
    return Vector(np.array(values, "<i4").tobytes(), 4)


class Tflite:
    """Tensors go by their index. An array among an operator's inputs is a constant."""

    def __init__(self):
        self.tensors, self.buffers, self.operators = [], [{}], []
        self.codes, self.inputs, self.shapes = {}, [], []

    def tensor(self, shape, dtype="float32", name="", data=None):
        code = next(code for code, each in TYPES.items() if each == dtype)
        fields = {0: _integers(shape), 1: code, 3: Vector(name.encode())}
        if data is not None:
            fields[2] = len(self.buffers)
            self.buffers.append({0: Vector(data)})
        self.tensors.append(fields)
        self.shapes.append(shape)
        return len(self.tensors) - 1

    def input(self, shape, name="x", dtype="float32"):
        self.inputs.append(self.tensor(shape, dtype, name))
        return self.inputs[-1]

    def add(self, kind, *inputs, shape=None, name=""):
        sources = [
            each
            if isinstance(each, int)
            else self.tensor(each.shape, each.dtype.name, "", each.tobytes())
            for each in inputs
        ]
        output = self.tensor(shape or self.shapes[sources[0]], name=name)
        operator = {
            0: self.codes.setdefault(kind, len(self.codes)),
            1: _integers(sources),
            2: _integers([output]),
        }
        if kind in _OPTIONS:
            operator[3], operator[4] = _OPTIONS[kind]
        self.operators.append(operator)
        return output

    def save(self, path, *outputs, signatures=()):
        """Each signature gets a copy of the graph."""
        numbers = [OPERATORS.index(kind) for kind in self.codes]
        codes = [{0: min(number, 127), 3: number} for number in numbers]
        graph = {
            0: self.tensors,
            1: _integers(self.inputs),
            2: _integers(outputs),
            3: self.operators,
        }
        model = {0: 3, 1: codes, 2: [graph] * max(len(signatures), 1), 4: self.buffers}
        if signatures:
            ports = {0: self._named(self.inputs), 1: self._named(outputs)}
            model[7] = [
                ports | {2: Vector(name.encode()), 4: place}
                for place, name in enumerate(signatures)
            ]
        path.write_bytes(build(model, IDENTIFIER))
        return path

    def _named(self, tensors):
        return [{0: self.tensors[each][3], 1: each} for each in tensors]


def tflite_quantised(path):
    """In int8, with a tensor that two operators read."""
    model = Tflite()
    x = model.input((1, 8, 8, 4))
    first = model.add("ADD", x, model.input((1, 8, 8, 4), "other"))
    y = model.add("ADD", model.add("MUL", first, x), first, name="y")
    for tensor, scale in zip(
        model.tensors, (1 / 128, 1 / 128, 1 / 64, 1 / 64, 1 / 32), strict=True
    ):
        tensor[1] = 9
        tensor[4] = {2: Vector(np.float32(scale).tobytes(), 4), 3: Vector(bytes(8), 8)}
    return model.save(path, y)


def tflite_chain(path, *kinds, shape=(1, 4, 4, 4)):
    """Of operators with one input."""
    model = Tflite()
    last = model.input(shape)
    for kind in kinds:
        last = model.add(kind, last, name="y")
    return model.save(path, last)


def tflite_network(path, channels=8):
    """Most of its operators have an instruction that no earlier one has."""
    model = Tflite()
    x = model.input((1, 16, 16, channels))
    kernel = weights(8, 3, 3, channels, scale=0.3)
    x = model.add("CONV_2D", x, kernel, weights(8), shape=(1, 16, 16, 8))
    for kind in ("TANH", "SIN", "ABS", "SQRT"):
        x = model.add(kind, x)
    x = model.add("MAXIMUM", x, weights(8, scale=0.8))
    x = model.add("EXP", x, name="features")
    mean = model.add("MEAN", x, np.int32([1, 2]), shape=(1, 1, 1, 8))
    flat = model.add("RESHAPE", mean, np.int32([1, 8]), shape=(1, 8))
    logits = model.add(
        "FULLY_CONNECTED", flat, weights(64, 8, scale=0.4), weights(64), shape=(1, 64)
    )
    return model.save(path, model.add("SOFTMAX", logits, name="classes"))


def onnx_chain(path, *steps, shape=("batch", 16, 32), dtype="float32", name="x"):
    """A step is an operator's type, or a tuple of that and its constants. None is the tensor."""
    nodes, constants, last = [], [], name
    for index, step in enumerate(steps):
        kind, *operands = (step,) if isinstance(step, str) else step
        inputs = [] if any(each is None for each in operands) else [last]
        for values in operands:
            if values is not None:
                constants.append(numpy_helper.from_array(values, f"c{len(constants)}"))
            inputs.append(last if values is None else constants[-1].name)
        last = "y" if index == len(steps) - 1 else f"t{index}"
        nodes.append(helper.make_node(kind, inputs, [last], f"n{index}"))
    source = helper.make_tensor_value_info(
        name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape
    )
    outputs = [helper.make_empty_tensor_value_info("y")]
    graph = helper.make_graph(nodes, "chain", [source], outputs, constants)
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)
    return path


def onnx_network(path, dtype="float32"):
    """Most of its operators have an instruction that no earlier one has."""
    matrix, row = weights(32, 32, scale=0.3).astype(dtype), weights(32).astype(dtype)
    steps = [("MatMul", matrix), "Sin", "Abs", "Sqrt", ("Div", row + 2), "Exp", "Log", "Cos"]
    return onnx_chain(path, *steps, ("LayerNormalization", row, row), "Softmax", dtype=dtype)
