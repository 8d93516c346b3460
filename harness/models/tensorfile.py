"""The file in which tensors travel to and from the program that runs a model.

For each tensor there is one line, `TYPE SHAPE BYTES NAME`, and then that many bytes of values,
little-endian and in row order. TYPE is numpy's name for it. SHAPE reads `1x224x224x3`, or `-` for
a scalar.
"""

import io

import numpy as np

from harness.models.graph import Tensor, Tensors


def encode(tensors: Tensors) -> bytes:
    pieces = []
    for name, tensor in tensors.items():
        shape = "x".join(map(str, tensor.shape)) or "-"
        line = f"{tensor.dtype.name} {shape} {tensor.nbytes} {name}".replace("\n", " ")
        pieces += [f"{line}\n".encode(), tensor.tobytes()]
    return b"".join(pieces)


def decode(data: bytes) -> dict[str, Tensor]:
    """Raises ValueError for a damaged file."""
    tensors: dict[str, Tensor] = {}
    file = io.BytesIO(data)
    while line := file.readline():
        dtype, shape, size, name = line.decode(errors="replace").removesuffix("\n").split(" ", 3)
        sizes = [] if shape == "-" else [int(each) for each in shape.split("x")]
        try:
            values = np.frombuffer(file.read(int(size)), dtype)
        except (TypeError, OverflowError, SyntaxError) as error:
            raise ValueError(error) from None
        if values.dtype.kind not in "biuf":
            raise ValueError(f"{dtype} values cannot be compared")
        # TFLite lets tensors share a name, or have none.
        if not name or name in tensors:
            name = f"{name}#{len(tensors)}"
        tensors[name] = values.reshape(sizes)
    return tensors
