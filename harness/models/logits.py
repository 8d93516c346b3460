"""What a language model's logits are judged by. See docs/contributing/benchmarks.md."""

import math
from dataclasses import replace

import numpy as np

from harness.models.graph import Tensor, Tensors
from harness.models.values import FP16, Limits

FLOAT_WEIGHTS = replace(FP16, unexamined=0.03, plainly_wrong=0.06)
_MOST_QUANTISED = 0.1
_SHIFT = 100
_MARGIN = 2


def shifted(inputs: Tensors) -> Tensors:
    """The same text at later positions. With rotary embeddings only the rounding changes."""
    positions = np.arange(inputs["prompt"].size, dtype=np.int32) + _SHIFT
    return {**inputs, "positions": positions}


def limits_for_quantised(rounding: float | None) -> Limits:
    """`rounding` is how far the CPU's logits move when the text is shifted.

    llama.cpp's CPU rounds activations to 8 bits for quantised weights, so most of a healthy GPU's
    error is the CPU's own. How much that is depends on the model.
    """
    limit = _MOST_QUANTISED
    # Nothing moves in a model that takes no account of positions.
    if rounding:
        # The GPU's rounding and the CPU's are independent.
        limit = min(math.hypot(FLOAT_WEIGHTS.unexamined, _MARGIN * rounding), limit)
    return replace(FP16, unexamined=limit, plainly_wrong=2 * limit)


def centred(logits: Tensor) -> Tensor:
    """Softmax ignores an offset that a row shares, and a large one would hide any error."""
    rows: Tensor = logits - np.median(logits, axis=-1, keepdims=True)
    return rows
