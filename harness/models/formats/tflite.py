"""LiteRT and TensorFlow Lite models. Field numbers are those of LiteRT's schema.fbs."""

import math
import struct
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from harness.errors import InputError
from harness.models.formats.flatbuffer import Fields, Schema, Table, Vector, build, root_table
from harness.models.graph import Graph, Model, Node, Part, Port
from harness.models.parts import constants_for, table_rows, without_constants

IDENTIFIER = b"TFL3"
OPERATORS = Path(__file__).with_name("tflite_operators.txt").read_text().split()
"""By their codes."""
TYPES = {
    0: "float32", 1: "float16", 2: "int32", 3: "uint8", 4: "int64", 6: "bool", 7: "int16",
    9: "int8", 10: "float64", 12: "uint64", 15: "uint32", 16: "uint16",
}  # fmt: skip

_VERSION, _CODES, _SUBGRAPHS, _BUFFERS, _SIGNATURES = 0, 1, 2, 4, 7
_TENSORS, _INPUTS, _OUTPUTS, _OPERATORS = 0, 1, 2, 3
_SHAPE, _TYPE, _BUFFER, _NAME, _QUANTIZATION, _IS_VARIABLE = range(6)
_SPARSITY, _SHAPE_SIGNATURE, _HAS_RANK, _EXTERNAL_BUFFER = 6, 7, 8, 10
_CODE, _OPTIONS_TYPE, _OPTIONS, _CUSTOM_OPTIONS, _CUSTOM_FORMAT = 0, 3, 4, 5, 6
_INTERMEDIATES, _LARGE_OPTIONS, _OPTIONS_2 = 8, 9, 12

_TENSOR: Schema = {
    _SHAPE: 4,
    _NAME: 1,
    _QUANTIZATION: {0: 4, 1: 4, 2: 4, 3: 8},
    _SHAPE_SIGNATURE: 4,
}
# By their type: ConcatEmbeddings, FullyConnected, Reshape, Squeeze and Bucketize hold vectors.
_OPTION_VECTORS: dict[int, Schema] = {
    3: {1: 4, 2: 4},
    8: {5: 1},
    17: {0: 4},
    30: {0: 4},
    115: {0: 4},
}
_INDEX_WIDTHS = {1: 4, 2: 2, 3: 1}
_NOT_ALONE = {"CALL", "CALL_ONCE", "IF", "WHILE", "VAR_HANDLE", "HASHTABLE"}
"""Operators that reach other subgraphs, or keep state."""
_LOOKUPS = {"GATHER": (0, 1), "EMBEDDING_LOOKUP": (1, 0)}
"""Which input is the table, and which the index."""


def read(path: Path) -> Model:
    with root_table(path, IDENTIFIER, "a .tflite model") as root:
        _check_weights(root)
        subgraph = root.tables(_SUBGRAPHS)[0]
        tensors = subgraph.tables(_TENSORS)
        every = _nodes(root)
        nodes = without_constants(every, _keys(subgraph.integers(_INPUTS)))
        rows = table_rows(nodes, _lookups(every, subgraph))
        names = _signature_names(root)
        ports: list[Port] = []
        for index in subgraph.integers(_INPUTS):
            name = names.get(index) or tensors[index].text(_NAME) or f"input{len(ports)}"
            if any(port.name == name for port in ports):
                name = f"{name}#{len(ports)}"
            if tensors[index].byte(_TYPE) not in TYPES:
                raise InputError(f'its input "{name}" is not numbers, so none can be made.', path)
            dtype, shape = TYPES[tensors[index].byte(_TYPE)], _shape(tensors[index])
            ports.append(Port(name, dtype, shape, rows.get(_key(index))))
        graph = None
        if _can_be_cut(subgraph, every):
            inputs, outputs = _keys(subgraph.integers(_INPUTS)), _keys(subgraph.integers(_OUTPUTS))
            graph = Graph(inputs, outputs, nodes, partial(_write, path))
        half = any(port.dtype == "float16" for port in ports)
        coarse = half or any(node.quantised for node in nodes)
        results = subgraph.integers(_OUTPUTS)
        named = tuple(names.get(index) or tensors[index].text(_NAME) for index in results)
        others = tuple(each.text(2) for each in root.tables(_SIGNATURES) if each.number(4))
        return Model(path, tuple(ports), graph, coarse, outputs=named, other_signatures=others)


def output_types(path: Path) -> list[tuple[str | None, list[int]]]:
    """The type and shape of each output. None for one that is not numbers."""
    with root_table(path, IDENTIFIER, "a .tflite model") as root:
        subgraph = root.tables(_SUBGRAPHS)[0]
        tensors = subgraph.tables(_TENSORS)
        outputs = [tensors[index] for index in subgraph.integers(_OUTPUTS)]
        return [(TYPES.get(each.byte(_TYPE)), each.integers(_SHAPE)) for each in outputs]


def _key(index: int) -> str:
    """Names need not be unique, so a tensor goes by its index."""
    return f"t{index}"


def _keys(indices: Iterable[int]) -> tuple[str, ...]:
    # An optional input that is left out is -1.
    return tuple(_key(index) for index in indices if index >= 0)


def _check_weights(root: Table) -> None:
    """Weights may lie last, so a file can be cut short and keep its whole graph."""
    for buffer in root.tables(_BUFFERS):
        if buffer.size(0) == 0 and buffer.number(1, "Q") + buffer.number(2, "Q") > len(root.data):
            raise IndexError


def _shape(tensor: Table) -> tuple[int | str, ...]:
    """An open size has a stand-in. The converter's is 1, which would test next to nothing."""
    shape, signature = tensor.integers(_SHAPE), tensor.integers(_SHAPE_SIGNATURE)
    if len(signature) != len(shape):
        return tuple(shape)
    sizes: list[int | str] = []
    for size, given in zip(shape, signature, strict=True):
        if given >= 0:
            sizes.append(size)
        else:
            sizes.append(f"?{size}" if size > 1 else "?")
    return tuple(sizes)


def _signature_names(root: Table) -> dict[int, str]:
    for signature in root.tables(_SIGNATURES):
        if signature.number(4) == 0:
            entries = (*signature.tables(1), *signature.tables(0))
            return {entry.number(1): entry.text(0) for entry in entries}
    return {}


def _nodes(root: Table) -> list[Node]:
    """Every operator of the first subgraph, with constants among its inputs."""
    types = [_operator_type(code) for code in root.tables(_CODES)]
    subgraph = root.tables(_SUBGRAPHS)[0]
    tensors = subgraph.tables(_TENSORS)
    nodes = []
    for index, operator in enumerate(subgraph.tables(_OPERATORS)):
        inputs, outputs = operator.integers(_INPUTS), operator.integers(_OUTPUTS)
        quantised = any(_is_quantised(tensors[each]) for each in (*inputs, *outputs) if each >= 0)
        # The first input is what is computed on, and the second its weights.
        weights = math.prod(tensors[inputs[1]].integers(_SHAPE)) if inputs[1:] else 0
        kind = types[operator.number(_CODE)]
        nodes.append(Node(index, kind, _keys(inputs), _keys(outputs), quantised, weights))
    return nodes


def _operator_type(code: Table) -> str:
    # Codes above 127 outgrew the first field.
    number = max(code.byte(0), code.number(3))
    name = OPERATORS[number] if number < len(OPERATORS) else f"OPERATOR_{number}"
    return code.text(1) if name == "CUSTOM" else name


def _is_quantised(tensor: Table) -> bool:
    quantization = tensor.table(_QUANTIZATION)
    return quantization is not None and bool(quantization.integers(2))


def _lookups(every: Iterable[Node], subgraph: Table) -> list[tuple[str, int]]:
    tensors, operators = subgraph.tables(_TENSORS), subgraph.tables(_OPERATORS)
    found = []
    for node in every:
        if node.type in _LOOKUPS:
            operator = operators[node.index]
            table, index = (operator.integers(_INPUTS)[at] for at in _LOOKUPS[node.type])
            options = operator.table(_OPTIONS)
            axis = options.number(0) if options and node.type == "GATHER" else 0
            if shape := tensors[table].integers(_SHAPE):
                found.append((_key(index), shape[axis]))
    return found


def _can_be_cut(subgraph: Table, every: Iterable[Node]) -> bool:
    if any(node.type in _NOT_ALONE for node in every):
        return False
    for operator in subgraph.tables(_OPERATORS):
        if operator.integers(_INTERMEDIATES) or operator.has(_OPTIONS_2):
            return False
        if operator.number(_LARGE_OPTIONS, "Q"):
            return False
    for tensor in subgraph.tables(_TENSORS):
        quantization = tensor.table(_QUANTIZATION)
        in_blocks = quantization is not None and quantization.has(5)
        if in_blocks or tensor.byte(_IS_VARIABLE) or tensor.number(_EXTERNAL_BUFFER):
            return False
    return True


def _write(path: Path, part: Part) -> bytes:
    with root_table(path, IDENTIFIER, "a .tflite model") as root:
        return _Copy(root, part).file()


class _Copy:
    """A new model that holds only what a part needs, so that it can go into a bug report."""

    def __init__(self, root: Table, part: Part) -> None:
        self._root, self._part = root, part
        subgraph = root.tables(_SUBGRAPHS)[0]
        self._old_tensors = subgraph.tables(_TENSORS)
        self._old_operators = subgraph.tables(_OPERATORS)
        self._old_buffers = root.tables(_BUFFERS)
        self._places: dict[str, int] = {}
        self._tensors: list[Fields] = []
        # Buffer 0 is the empty one.
        self._buffers: list[Fields] = [{}]
        self._codes: dict[int | str, int] = {}
        """By their index in the old model, or by name for the operators that are added."""

    def file(self) -> bytes:
        part = self._part
        inputs = [self._tensor(int(key[1:])) for key in part.inputs]
        constants = constants_for(part.nodes, _nodes(self._root), part.inputs)
        operators = [self._operator(node, "") for node in constants]
        operators += [self._operator(node, part.suffix) for node in part.nodes]
        read = {name for node in part.nodes for name in node.inputs}
        outputs = []
        for key in part.outputs:
            place = self._places[key + part.suffix]
            if key + part.suffix in read:
                place = self._copy_of(int(key[1:]), operators)
            outputs.append(place)
        subgraph: Fields = {
            _TENSORS: self._tensors,
            _INPUTS: _integers(inputs),
            _OUTPUTS: _integers(outputs),
            _OPERATORS: operators,
        }
        model: Fields = {
            _VERSION: self._root.number(_VERSION),
            _CODES: list(map(self._code, self._codes)),
            _SUBGRAPHS: [subgraph],
            _BUFFERS: self._buffers,
        }
        return build(model, IDENTIFIER)

    def _code(self, key: int | str) -> Fields:
        if isinstance(key, int):
            return self._root.tables(_CODES)[key].copy({1: 1}, count=4)
        # Version 2 of each takes signed values too.
        return {0: OPERATORS.index(key), 2: 1 if key == "NEG" else 2, 3: OPERATORS.index(key)}

    def _operator(self, node: Node, suffix: str) -> Fields:
        old = self._old_operators[node.index]
        options = _OPTION_VECTORS.get(old.byte(_OPTIONS_TYPE), {})
        schema: Schema = {_INPUTS: 4, _OUTPUTS: 4, _OPTIONS: options, _CUSTOM_OPTIONS: 1}
        return old.copy(schema, count=_CUSTOM_FORMAT + 1) | {
            _CODE: self._codes.setdefault(old.number(_CODE), len(self._codes)),
            _INPUTS: _integers(self._tensor(each) for each in old.integers(_INPUTS)),
            _OUTPUTS: _integers(self._tensor(each, suffix) for each in old.integers(_OUTPUTS)),
        }

    def _copy_of(self, index: int, operators: list[Fields]) -> int:
        """Adds operators that copy a tensor, and returns the copy.

        LiteRT's GPU back end may never write an output that an operator also reads. It drops
        plain copies, so this one is made by negating twice.
        """
        old, place = self._old_tensors[index], self._tensor(index)
        kind = TYPES.get(old.byte(_TYPE))
        if kind == "float32":
            steps = ["NEG", "NEG"]
        elif kind in ("int8", "uint8") and _is_quantised(old):
            steps = ["DEQUANTIZE", "NEG", "NEG", "QUANTIZE"]
        else:
            return place
        for count, step in enumerate(steps, 1):
            source, place = place, self._tensor(index, f".copy{count}")
            if count < len(steps):
                # What is left is a tensor of floats.
                self._tensors[place].pop(_TYPE, None)
                self._tensors[place].pop(_QUANTIZATION, None)
            code = self._codes.setdefault(step, len(self._codes))
            inputs, outputs = _integers([source]), _integers([place])
            operators.append({_CODE: code, _INPUTS: inputs, _OUTPUTS: outputs})
        return place

    def _tensor(self, index: int, suffix: str = "") -> int:
        """Its index in the new model."""
        if index < 0:
            return index
        key = _key(index) + suffix
        if key not in self._places:
            old = self._old_tensors[index]
            fields = old.copy({**_TENSOR, _SPARSITY: {}}, count=_HAS_RANK + 1)
            fields[_NAME] = Vector(key.encode())
            fields[_BUFFER] = self._buffer(old.number(_BUFFER))
            if sparsity := old.table(_SPARSITY):
                fields[_SPARSITY] = _sparsity(sparsity)
            if key in self._part.inputs:
                fields[_SHAPE] = _integers(self._part.inputs[key].shape)
            self._places[key] = len(self._tensors)
            self._tensors.append(fields)
        return self._places[key]

    def _buffer(self, index: int) -> int:
        if index >= len(self._old_buffers):
            return 0
        old = self._old_buffers[index]
        start, size = old.number(1, "Q"), old.number(2, "Q")
        if size:
            self._buffers.append({0: Vector(old.data[start : start + size])})
        elif old.size(0):
            self._buffers.append(old.copy({0: 1}, count=1))
        else:
            return 0
        return len(self._buffers) - 1


def _sparsity(old: Table) -> Fields:
    dimensions = []
    for each in old.tables(2):
        segments, indices = (_INDEX_WIDTHS.get(each.byte(field), 1) for field in (2, 4))
        dimensions.append(each.copy({3: {0: segments}, 5: {0: indices}}))
    return old.copy({0: 4, 1: 4}, count=2) | {2: dimensions}


def _integers(values: Iterable[int]) -> Vector:
    return Vector(b"".join(struct.pack("<i", value) for value in values), 4)
