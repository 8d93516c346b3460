"""Walking a model's graph and choosing parts of it, whatever its format."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from harness.models.graph import Graph, Node, Part, Tensors


def without_constants(every: Iterable[Node], inputs: Iterable[str]) -> tuple[Node, ...]:
    """The operators that depend on the model's inputs, each with only such inputs of its own.

    The others unpack weights. Runtimes fold them away, so they count as part of their readers.
    """
    computed = set(inputs)
    nodes = []
    for node in every:
        own = tuple(name for name in node.inputs if name in computed)
        if own:
            computed.update(node.outputs)
            nodes.append(replace(node, inputs=own))
    return tuple(nodes)


def constants_for(
    nodes: Iterable[Node], every: Sequence[Node], given: Collection[str]
) -> list[Node]:
    """The operators that unpack the weights of `nodes`, in order."""
    chosen = {node.index for node in nodes}
    needed: set[str] = set()
    constants = []
    for node in reversed(every):
        if node.index not in chosen:
            if needed.isdisjoint(node.outputs):
                continue
            constants.append(node)
        needed.update(name for name in node.inputs if name not in given)
    return constants[::-1]


def table_rows(nodes: Sequence[Node], lookups: Iterable[tuple[str, int]]) -> dict[str, int]:
    """For each tensor that indexes tables, directly or once reshaped, the smallest of those."""
    rows: dict[str, int] = {}

    def limit(name: str, count: int) -> None:
        rows[name] = min(count, rows.get(name, count))

    for name, count in lookups:
        limit(name, count)
    for node in reversed(nodes):
        keeps_values = node.type.lower() in _KEEP_VALUES
        if keeps_values and node.outputs[0] in rows:
            limit(node.inputs[0], rows[node.outputs[0]])
    return rows


_KEEP_VALUES = {"cast", "expand_dims", "flatten", "identity", "reshape", "squeeze", "unsqueeze"}


def between(graph: Graph, start: int, stop: int, values: Tensors) -> Part:
    """A run of operators. It takes its inputs from `values`, and gives what the rest would read."""
    nodes = graph.nodes[start:stop]
    made = [name for node in nodes for name in node.outputs]
    read_within = {name for node in nodes for name in node.inputs}
    read_later = {name for node in graph.nodes[stop:] for name in node.inputs}
    wanted = read_later.union(graph.outputs)
    outputs = tuple(name for name in made if name in wanted or name not in read_within)
    inputs = {name: values[name] for name in _read_by(nodes) if name not in made}
    return Part(nodes, inputs, outputs)


def opened(graph: Graph, inputs: Tensors) -> Part:
    """The whole model, with every tensor that it computes as an output."""
    made = tuple(name for node in graph.nodes for name in node.outputs)
    return Part(graph.nodes, inputs, made)


def side_by_side(graph: Graph, values: Tensors) -> Part:
    """Every operator on its own, with its inputs from `values`, so that no error is passed on."""
    inputs = {name: values[name] for name in _read_by(graph.nodes)}
    return replace(opened(graph, inputs), suffix=".alone")


def _read_by(nodes: Iterable[Node]) -> list[str]:
    return list(dict.fromkeys(name for node in nodes for name in node.inputs))
