"""What a language model's logits are judged by. See docs/contributing/benchmarks.md."""

from dataclasses import replace

import numpy as np

from harness.models.graph import Tensor
from harness.models.values import FP16

FLOAT_WEIGHTS = replace(FP16, unexamined=0.03, plainly_wrong=0.06)
QUANTISED_WEIGHTS = replace(FP16, unexamined=0.1, plainly_wrong=0.2)
"""llama.cpp's CPU rounds activations to 8 bits for these, so most of the error is its own."""


def centred(logits: Tensor) -> Tensor:
    """Softmax ignores an offset that a row shares, and a large one would hide any error."""
    rows: Tensor = logits - np.median(logits, axis=-1, keepdims=True)
    return rows
