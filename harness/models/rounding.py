"""How far off a healthy GPU may be in one operator, or a few, when given right inputs."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from harness.models.graph import Node, Part, Precision, Tensor, Tensors
from harness.models.values import FP16, FP32, MEANINGLESS, Difference, difference, rms

_LARGEST_HALF = 65504
_SUMS = re.compile("conv|connected|matmul|gemm|mean|sum|pool|softmax|norm|attention|lstm|gru")
_SENSITIVITY_FACTOR = 10
_MOST_FOR_SENSITIVITY = 0.1


class Expected:
    """What the CPU makes of a part."""

    def __init__(
        self,
        on_cpu: Callable[[Part], Tensors],
        part: Part,
        outputs: Tensors,
        precision: Precision,
        of_model: Sequence[Difference],
    ) -> None:
        self._on_cpu, self._part, self._outputs, self._precision = on_cpu, part, outputs, precision
        # A mask's -1e9 becomes -inf in half precision, which is harmless if the model's outputs
        # are near enough all the same.
        self._overflow_matters = any(
            each.broken or (each.error > MEANINGLESS and not each.near_zero) for each in of_model
        )

    def fault(self, nodes: Sequence[Node], got: Tensors) -> str | None:
        """How the outputs of these operators are off by more than rounding, if they are."""
        for name in (name for node in nodes for name in node.outputs if name in got):
            wanted = self._outputs[name]
            half = self._is_half(wanted)
            found = self._difference(nodes, got[name], wanted)
            allowed = sum(self._rounding(node, wanted, half) for node in nodes)
            if found.size <= allowed:
                continue
            if found.broken and half and (np.abs(wanted.astype(float)) > _LARGEST_HALF).any():
                return f"{found.detail}; its values are too large for fp16"
            if found.size > allowed + _MOST_FOR_SENSITIVITY:
                return found.detail
            sensitivity = self._difference(nodes, self._shaken[name], wanted).size
            if found.size > allowed + _SENSITIVITY_FACTOR * sensitivity:
                return found.detail
        return None

    @cached_property
    def _shaken(self) -> Tensors:
        """The outputs when each input is off by one rounding.

        Where large terms cancel, these move far, and so do the outputs of a healthy GPU.
        """
        random = np.random.RandomState(0)
        inputs = dict(self._part.inputs)
        for name, tensor in inputs.items():
            if tensor.dtype.kind == "f":
                step = 2.0**-11 if self._is_half(tensor) else 2.0**-18
                factors = 1 + random.uniform(-step, step, tensor.shape)
                inputs[name] = np.asarray(tensor * factors, tensor.dtype)
        return self._on_cpu(replace(self._part, inputs=inputs))

    def _is_half(self, tensor: Tensor) -> bool:
        return self._precision is Precision.FP16 or tensor.dtype == np.float16

    def _difference(self, nodes: Sequence[Node], got: Tensor, wanted: Tensor) -> Difference:
        half = self._is_half(wanted)
        tiny = FP16.tiny if half else FP32.tiny
        if half and not self._overflow_matters and got.shape == wanted.shape:
            got = np.where(np.abs(wanted.astype(float)) > _LARGEST_HALF, wanted, got)
        # Values that are flushed to zero would weigh much in an output that is nearly zero.
        least_scale = 100 * tiny
        if wanted.size < 16 and any(map(_sums, nodes)):
            # A few sums may all come out small by chance, while their terms round as ever.
            least_scale = min(rms(np.nan_to_num(self._source(nodes[0]))), 1.0)
        return difference("", got, wanted, tiny, least_scale)

    def _rounding(self, node: Node, output: Tensor, half: bool) -> float:
        if node.quantised:
            return 5e-2
        if not half:
            return 5e-4
        if not _sums(node):
            return 5e-3
        # A sum that is kept in half precision loses more the longer it is.
        source = self._source(node)
        channels = min([output.size, *output.shape[-1:], *output.shape[1:2]])
        terms = max(node.weights / max(channels, 1), source.size / max(output.size, 1))
        return 5e-3 + 3e-4 * math.sqrt(max(terms, *source.shape[-1:], 1))

    def _source(self, node: Node) -> Tensor:
        name = node.inputs[0]
        return self._part.inputs[name] if name in self._part.inputs else self._outputs[name]


def _sums(node: Node) -> bool:
    return _SUMS.search(node.type.lower()) is not None
