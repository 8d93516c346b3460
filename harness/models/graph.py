"""A model, as every file format describes it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    import numpy as np

# Collecting a subject's cases imports this, and need not wait for numpy.
Tensor: TypeAlias = "np.ndarray[Any, Any]"
Tensors = Mapping[str, Tensor]
"""By name, in the model's order."""


class Precision(StrEnum):
    FP32 = "fp32"
    FP16 = "fp16"


@dataclass(frozen=True)
class Port:
    """An input of a model."""

    name: str
    dtype: str
    """numpy's name for it."""
    shape: tuple[int | str, ...]
    """Text stands for a size that the caller chooses. Sizes with the same name are equal."""
    rows: int | None = None
    """For an index, such as a token id: the size of the table that it indexes."""


@dataclass(frozen=True)
class Node:
    """An operator. It names the tensors that it reads and writes."""

    index: int
    type: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    quantised: bool = False
    weights: int = 0
    """How many values its largest constant has."""


@dataclass(frozen=True)
class Part:
    """Some of a model's operators, as a model of their own."""

    nodes: tuple[Node, ...]
    inputs: Tensors
    outputs: tuple[str, ...]
    suffix: str = ""
    """Added to the name of each tensor in `outputs`, so that it can be an input too."""


@dataclass(frozen=True)
class Graph:
    """The operators of a format that can be cut into parts."""

    inputs: tuple[str, ...]
    """The tensor behind each of the model's ports."""
    outputs: tuple[str, ...]
    nodes: tuple[Node, ...]
    """In the order that they run."""
    write: Callable[[Part], bytes]


@dataclass(frozen=True)
class Model:
    path: Path
    inputs: tuple[Port, ...]
    graph: Graph | None = None
    coarse: bool = False
    """Whether any of it works on quantised or 16-bit values."""
    companions: tuple[Path, ...] = ()
    """Files that must lie beside it, such as its weights."""
    outputs: tuple[str, ...] = ()
    """Their names, where the format has them."""
    index_nodes: frozenset[tuple[str, str]] = frozenset()
    """The type and name of each operator that works on sizes and indices alone."""
    other_signatures: tuple[str, ...] = ()
    """The names of the entry points besides the one that is described here."""
