"""Which operator is to blame, or that none is.

Wrong values take two runs to trace, however large the model: one on the GPU with every tensor as
an output, and one on the CPU in which each operator gets the inputs that it had on the GPU. That
run on the GPU also shows how far rounding alone moves this model's outputs. What shows only while
operators are fused, and what fails outright, is found by halving the model.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Protocol

import numpy as np

from harness.models import parts
from harness.models.graph import Graph, Part, Precision, Tensor, Tensors
from harness.models.rounding import Expected
from harness.models.values import Difference, Limits, difference

SPREAD = 4
"""Two healthy runs that round in another order differ in their error by less than this factor."""
_MOST_SUSPECTS = 3
_MOST_FUSED = 16


class CannotRun(Exception):
    """A part that the search needs did not run. Says why."""


class Bench(Protocol):
    """Runs parts of one model. Outputs come under the names in the part."""

    def on_cpu(self, part: Part) -> Tensors: ...

    def on_gpu(self, part: Part) -> Tensors: ...

    def fails(self, part: Part) -> bool:
        """Whether it fails, crashes or hangs on the GPU."""


@dataclass(frozen=True)
class Culprit:
    part: Part
    """The fewest operators that show it, with their inputs. The last of them is to blame."""
    detail: str = ""

    @property
    def name(self) -> str:
        node = self.part.nodes[-1]
        return f"node {node.index}, {node.type}"

    def __str__(self) -> str:
        first = self.part.nodes[0]
        text = f"first at {self.name}"
        if len(self.part.nodes) > 1:
            text += f", but only with the operators from node {first.index}, {first.type}, on"
        return f"{text} ({self.detail})" if self.detail else text


@dataclass(frozen=True)
class Innocent:
    """No operator is wrong when it is given right inputs."""

    explained: bool
    """Whether rounding accounts for the error of the outputs."""
    certain: bool = True
    """False where an operator was wrong within the model, and right on its own."""


class Search:
    def __init__(self, graph: Graph, inputs: Tensors, bench: Bench, precision: Precision) -> None:
        self._graph, self._bench, self._precision = graph, bench, precision
        self._inputs = dict(zip(graph.inputs, inputs.values(), strict=True))

    def failure(self) -> Culprit | None:
        """For a model that fails on the GPU. None if its parts do not."""
        stop = self._shortest(lambda stop: self._bench.fails(self._first(stop)))
        for part in self._ending_at(stop, most=stop):
            if self._bench.fails(part):
                return Culprit(part)
        return None

    def wrong_values(
        self, found: Sequence[Difference], from_cpu: Sequence[Tensor] | None, limits: Limits
    ) -> Culprit | Innocent:
        """`found` is of the model's outputs, and `from_cpu` the CPU's where those are at hand."""
        graph, bench = self._graph, self._bench
        seen = {**self._inputs, **bench.on_gpu(parts.opened(graph, self._inputs))}
        apart = parts.side_by_side(graph, seen)
        expected = Expected(bench.on_cpu, apart, bench.on_cpu(apart), self._precision, found)
        suspects = (at for at, node in enumerate(graph.nodes) if expected.fault([node], seen))
        certain = True
        for place in islice(suspects, _MOST_SUSPECTS):
            part = parts.between(graph, place, place + 1, seen)
            if fault := expected.fault(part.nodes, bench.on_gpu(part)):
                return Culprit(part, fault)
            certain = False

        # Rounding is measured against the CPU. Against a reference it would explain any error.
        wanted = from_cpu or [self._truth.get(name, np.zeros(0)) for name in graph.outputs]
        healthy = [
            difference(name, seen.get(name, tensor), tensor, limits.tiny).size
            for name, tensor in zip(graph.outputs, wanted, strict=True)
        ]
        unexplained = [
            each.size
            for each, size in zip(found, healthy, strict=True)
            if each.broken or each.size > max(limits.plainly_right, SPREAD * size)
        ]
        if certain and not unexplained:
            return Innocent(explained=True)
        drift = {
            name: difference(name, seen[name], tensor, limits.tiny)
            for name, tensor in self._truth.items()
        }
        sizes = {name: each.size for name, each in drift.items()} if certain else {}
        if culprit := self._fused(sizes, limits, found):
            return culprit
        # The error of a small output is a matter of luck, so that of the tensors before it counts.
        telling = [
            each.error
            for name, each in drift.items()
            if seen[name].dtype.kind == "f" and not each.near_zero
        ]
        explained = certain and max(unexplained) <= SPREAD * max(telling, default=0.0)
        return Innocent(explained, certain)

    @cached_property
    def _truth(self) -> Tensors:
        """Every tensor, as the CPU computes it."""
        return {**self._inputs, **self._bench.on_cpu(parts.opened(self._graph, self._inputs))}

    def _fused(
        self, drift: dict[str, float], limits: Limits, found: Sequence[Difference]
    ) -> Culprit | None:
        def goes_wrong(stop: int) -> bool:
            for name, tensor in self._bench.on_gpu(self._first(stop)).items():
                allowed = max(limits.plainly_right, SPREAD * drift.get(name, limits.unexamined))
                if difference(name, tensor, self._truth[name], limits.tiny).size > allowed:
                    return True
            return False

        for part in self._ending_at(self._shortest(goes_wrong), most=_MOST_FUSED):
            expected = Expected(self._bench.on_cpu, part, self._truth, self._precision, found)
            if fault := expected.fault(part.nodes, self._bench.on_gpu(part)):
                return Culprit(part, fault)
        return None

    def _first(self, count: int) -> Part:
        return parts.between(self._graph, 0, count, self._inputs)

    def _shortest(self, is_bad: Callable[[int], bool]) -> int:
        """How many operators it takes. The whole model is known to be bad."""
        return 1 + bisect_left(range(1, len(self._graph.nodes)), True, key=is_bad)

    def _ending_at(self, stop: int, most: int) -> Iterator[Part]:
        """The last operator, the last two, the last four and so on, given right inputs."""
        most = min(most, stop)
        lengths = {min(2**power, most) for power in range(most.bit_length() + 1)}
        for length in sorted(lengths):
            values = self._inputs if length == stop else self._truth
            yield parts.between(self._graph, stop - length, stop, values)
