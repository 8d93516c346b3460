"""ONNX models."""

import math
from functools import partial
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError
from onnx import TensorProto, external_data_helper, helper

from harness.errors import InputError
from harness.models.formats.protobuf import read_without
from harness.models.graph import Graph, Model, Node, Part, Port
from harness.models.parts import constants_for, table_rows, without_constants

_COARSE_TYPES = {TensorProto.FLOAT16, TensorProto.BFLOAT16}
_INDEX_TYPES = {TensorProto.INT32, TensorProto.INT64, TensorProto.BOOL}
_QUANTISED = ("Quant", "QLinear", "Integer", "NBits")
"""Parts of the names of operators."""
_NO_TENSORS = ("Sequence", "Optional", "ZipMap")
_DAMAGED = "is not an ONNX model, or is cut short. Export it again."
_MAX_CUT_BYTES = 1 << 30
_RAW_WEIGHTS = (7, 5, 9)
"""The numbers of ModelProto.graph, its initializer, and that one's raw_data."""


def read(path: Path) -> Model:
    try:
        return _read(path)
    except (TypeError, ValueError, IndexError):
        # Protobuf reads many a damaged file, and hands on names that are not text.
        raise InputError(_DAMAGED, path) from None


def _read(path: Path) -> Model:
    graph = _load(path, weights=False).graph
    weights = {tensor.name: tensor for tensor in graph.initializer}
    inputs = [each for each in graph.input if each.name not in weights]
    names = tuple(each.name for each in inputs)
    nodes = without_constants(_nodes(graph), names)
    lookups = [
        (node.input[1], weights[node.input[0]].dims[_axis(node)])
        for node in graph.node
        if node.op_type == "Gather" and len(node.input) == 2 and node.input[0] in weights
    ]
    rows = table_rows(nodes, lookups)
    ports = tuple(_port(each, rows.get(each.name), path) for each in inputs)
    companions = _weight_files(graph, path)
    size = sum(file.stat().st_size for file in (path, *companions))
    outputs = tuple(each.name for each in graph.output)
    cuts = None
    if size < _MAX_CUT_BYTES and all(map(_stands_alone, graph.node)):
        cuts = Graph(names, outputs, nodes, partial(_write, path))
    coarse = _has_halves(graph) or any(node.quantised for node in nodes)
    return Model(path, ports, cuts, coarse, companions, outputs, _index_nodes(graph))


def _load(path: Path, weights: bool) -> onnx.ModelProto:
    try:
        if weights:
            model = onnx.load(path, format="protobuf")
        else:
            model = onnx.load_from_string(read_without(path, _RAW_WEIGHTS))
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}.", path) from None
    except DecodeError:
        model = onnx.ModelProto()
    # The operator sets follow the graph, so a file that lacks them was cut short.
    if not model.graph.output or not model.opset_import:
        raise InputError(_DAMAGED, path)
    return model


def _weight_files(graph: onnx.GraphProto, path: Path) -> tuple[Path, ...]:
    files: dict[Path, None] = {}
    for tensor in filter(external_data_helper.uses_external_data, graph.initializer):
        info = external_data_helper.ExternalDataInfo(tensor)
        file = path.parent / info.location
        if Path(info.location).is_absolute() or ".." in Path(info.location).parts:
            raise InputError(f"keeps its weights outside its folder, in {info.location}.", path)
        if not file.is_file() or file.stat().st_size < (info.offset or 0) + (info.length or 0):
            message = f"keeps its weights in {info.location}, which is missing or cut short."
            raise InputError(message, path)
        files[file] = None
    return tuple(files)


def _axis(node: onnx.NodeProto) -> int:
    return next((int(each.i) for each in node.attribute if each.name == "axis"), 0)


def _has_halves(graph: onnx.GraphProto) -> bool:
    types = {tensor.data_type for tensor in graph.initializer}
    types.update(each.type.tensor_type.elem_type for each in (*graph.input, *graph.output))
    types.update(each.i for node in graph.node for each in node.attribute if each.name == "to")
    return not types.isdisjoint(_COARSE_TYPES)


def _index_nodes(graph: onnx.GraphProto) -> frozenset[tuple[str, str]]:
    indices = {each.name for each in graph.initializer if each.data_type in _INDEX_TYPES}
    indices.update(e.name for e in graph.input if e.type.tensor_type.elem_type in _INDEX_TYPES)
    chosen, others = set(), set()
    for node in graph.node:
        if node.op_type in ("Shape", "Size") or indices.issuperset(filter(None, node.input)):
            chosen.add((node.op_type, node.name))
            # A Cast or a Constant says what it makes, and that may be floats.
            made = [each.t.data_type for each in node.attribute if each.HasField("t")]
            made += [each.i for each in node.attribute if each.name == "to"]
            if _INDEX_TYPES.issuperset(made):
                indices.update(node.output)
        else:
            others.add((node.op_type, node.name))
    # Operators need no names, so two of one type may not be told apart.
    return frozenset(chosen - others)


def _nodes(graph: onnx.GraphProto) -> list[Node]:
    sizes = {tensor.name: math.prod(tensor.dims) for tensor in graph.initializer}
    return [
        Node(
            index,
            node.op_type,
            # An optional tensor that is left out has no name.
            tuple(filter(None, node.input)),
            tuple(filter(None, node.output)),
            quantised=any(word in node.op_type for word in _QUANTISED),
            weights=max((sizes.get(name, 0) for name in node.input), default=0),
        )
        for index, node in enumerate(graph.node)
    ]


def _stands_alone(node: onnx.NodeProto) -> bool:
    """The branches of an If or a Loop read tensors that the operator does not list."""
    branches = any(each.HasField("g") or each.graphs for each in node.attribute)
    return not branches and not any(word in node.op_type for word in _NO_TENSORS)


def _port(value: onnx.ValueInfoProto, rows: int | None, path: Path) -> Port:
    kind = value.type.tensor_type
    known = kind.elem_type in helper.get_all_tensor_dtypes()
    dtype = helper.tensor_dtype_to_np_dtype(kind.elem_type) if known else None
    if dtype is None or dtype.kind not in "biuf":
        raise InputError(f'its input "{value.name}" is not numbers, so none can be made.', path)
    shape: list[int | str] = []
    for size in kind.shape.dim:
        fixed = size.HasField("dim_value") and size.dim_value >= 0
        shape.append(size.dim_value if fixed else size.dim_param or "?")
    return Port(value.name, dtype.name, tuple(shape), rows)


def _write(path: Path, part: Part) -> bytes:
    model = _load(path, weights=True)
    old = model.graph
    nodes = [old.node[each.index] for each in constants_for(part.nodes, _nodes(old), part.inputs)]
    for each in part.nodes:
        node = old.node[each.index]
        node.output[:] = [name and name + part.suffix for name in node.output]
        nodes.append(node)
    read = {name for node in nodes for name in node.input}
    inputs = [
        helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(tensor.dtype), tensor.shape
        )
        for name, tensor in part.inputs.items()
    ]
    outputs = [helper.make_empty_tensor_value_info(name + part.suffix) for name in part.outputs]
    weights = [tensor for tensor in old.initializer if tensor.name in read]
    new = helper.make_model(
        helper.make_graph(nodes, "part", inputs, outputs, weights),
        opset_imports=model.opset_import,
        functions=model.functions,
        # Before version 4 every weight had to be listed among the inputs too.
        ir_version=max(model.ir_version, 4),
    )
    return bytes(new.SerializeToString())
