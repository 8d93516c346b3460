"""The search, on a chain of operators that numpy computes. test_runtimes.py has real ones."""

import math

import numpy as np
import pytest

from harness.models import values
from harness.models.graph import Graph, Node, Precision
from harness.models.search import Culprit, Innocent, Search

X = {"x": np.linspace(1, 2, 64, dtype="f4")}


def chain(count):
    nodes = tuple(Node(at, "STEP", (f"t{at}",), (f"t{at + 1}",)) for at in range(count))
    return Graph(("t0",), (f"t{count}",), nodes, write=bytes)


class Chain:
    """Each operator reverses its input. `on_device(node, part)` is the GPU's factor for it."""

    def __init__(self, count, on_device=lambda node, part: 1, fails=lambda indices: False):
        self.graph, self._on_device, self._fails, self.runs = chain(count), on_device, fails, 0
        self.search = Search(self.graph, X, self, Precision.FP16)

    def _run(self, part, factor):
        self.runs += 1
        tensors = dict(part.inputs)
        for node in part.nodes:
            result = tensors[node.inputs[0]][::-1] * np.float32(factor(node, part))
            tensors[node.outputs[0] + part.suffix] = result
        return {name: tensors[name + part.suffix] for name in part.outputs}

    def on_cpu(self, part):
        return self._run(part, lambda node, part: 1)

    def on_gpu(self, part):
        return self._run(part, self._on_device)

    def fails(self, part):
        self.runs += 1
        return self._fails({node.index for node in part.nodes})

    def examine(self, whole_factor=1.0):
        whole = self.search._first(len(self.graph.nodes))
        got, wanted = self.on_gpu(whole), self.on_cpu(whole)
        got = {name: tensor * whole_factor for name, tensor in got.items()}
        self.runs = 0
        found = values.differences(got, wanted, values.FP16)
        return self.search.wrong_values(found, list(wanted.values()), values.FP16)


def indices(culprit):
    assert isinstance(culprit, Culprit), culprit
    return [node.index for node in culprit.part.nodes]


@pytest.mark.parametrize("guilty", [0, 41, 499])
def test_the_first_wrong_operator_takes_three_runs(guilty):
    bench = Chain(500, lambda node, part: 1.5 if node.index in (guilty, 499) else 1)
    assert indices(bench.examine()) == [guilty]
    assert bench.runs == 3


def test_rounding_that_adds_up_blames_nobody():
    assert Chain(100, lambda node, part: 1.001).examine() == Innocent(explained=True)


def test_a_fault_smaller_than_the_rounding_of_the_whole_model_is_found():
    assert indices(
        Chain(100, lambda node, part: 1.02 if node.index == 70 else 1.001).examine()
    ) == [70]


def test_an_error_that_no_part_shows_is_not_explained_away():
    assert Chain(100).examine(whole_factor=1.05) == Innocent(explained=False)


def test_rounding_does_not_explain_a_distance_from_a_reference():
    bench = Chain(10, lambda node, part: 1.0001)
    found = values.differences(X, {"x": X["x"] * 1.1}, values.FP16)
    assert bench.search.wrong_values(found, None, values.FP16) == Innocent(explained=False)


def test_a_fault_of_two_fused_operators_is_found_by_halving():
    def factor(node, part):
        # Fusion needs the tensor between them to be no input and no output.
        fused = "t300" not in part.outputs and "t300" not in part.inputs
        return 1.1 if node.index == 300 and fused else 1

    bench = Chain(512, factor)
    assert indices(bench.examine()) == [299, 300]
    assert bench.runs <= math.log2(512) + 7


@pytest.mark.parametrize("count", [1, 2, 37, 1024])
def test_an_operator_that_fails_takes_a_logarithm_of_runs(count):
    for guilty in {0, count // 3, count - 1}:
        bench = Chain(count, fails=lambda there, guilty=guilty: guilty in there)
        assert indices(bench.search.failure()) == [guilty]
        assert bench.runs <= math.ceil(math.log2(count)) + 2


def test_a_failure_that_needs_several_operators_keeps_them():
    culprit = Chain(64, fails=lambda there: {17, 20} <= there).search.failure()
    assert indices(culprit) == [17, 18, 19, 20]
    assert str(culprit).startswith("first at node 20, STEP, but only with")


def test_a_failure_that_does_not_come_again_names_nobody():
    assert Chain(64).search.failure() is None
