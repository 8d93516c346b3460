"""How far a model's outputs are from the CPU's, and what that alone can tell. Pure.

A small error is right and NaN is wrong. No one limit parts the rest: a healthy GPU in half
precision is off by 0.0004 on one model and by 0.2 on another. `search` settles those.
"""

import math
from dataclasses import dataclass

import numpy as np

from harness.models.graph import Tensor, Tensors
from harness.models.tolerance import Tolerance, TopK

WORST_SHARE = 10
"""One element may be off by this many times what the output as a whole may."""
NEAR_ZERO = 1e-4
"""An output that stays under this would look much the same if the GPU had written nothing."""
MEANINGLESS = 0.25
"""An error too large to pass, even where rounding explains it."""

_HUGE = 9e3
_LEAST_SPREAD = 0.1
"""Of an output's values, as a share of their size. With less, its error is much diluted."""


@dataclass(frozen=True)
class Limits:
    """For one precision. docs/contributing/benchmarks.md has the measurements."""

    plainly_right: float
    unexamined: float
    """What passes where the model cannot be taken apart."""
    plainly_wrong: float
    """What is wrong where it cannot."""
    tiny: float
    """Values below this may be flushed to zero."""


FP32 = Limits(plainly_right=3e-4, unexamined=1e-3, plainly_wrong=1e-2, tiny=1e-6)
FP16 = Limits(plainly_right=3e-3, unexamined=2e-2, plainly_wrong=MEANINGLESS, tiny=2.0**-14)


@dataclass(frozen=True)
class Difference:
    """Of one output."""

    name: str
    error: float = 0.0
    """Relative L2 error: |got - wanted| / |wanted|. For indices, the share that differ."""
    worst: float = 0.0
    """The largest error of an element, as a share of its own size or of the output's RMS."""
    at: tuple[int, ...] = ()
    got: float = 0.0
    wanted: float = 0.0
    cosine: float = 1.0
    broken: str | None = None
    """What no tolerance excuses."""
    near_zero: bool = False
    blunt: bool = False
    """Whether it would hide a fault, as indices do, and values that are saturated or all alike."""
    undefined: bool = False
    """Whether the expected values hold NaN, which says nothing of what a GPU should give."""

    @property
    def size(self) -> float:
        """The one figure that limits apply to."""
        return math.inf if self.broken else max(self.error, self.worst / WORST_SHARE)

    @property
    def detail(self) -> str:
        if self.broken:
            return self.broken
        if not self.worst:
            return "error 0"
        return (
            f"error {self.error:.2g}, cosine {self.cosine:.6f}, worst at {list(self.at)}: "
            f"{self.got:.6g} for {self.wanted:.6g}"
        )

    def __str__(self) -> str:
        return f'output "{self.name}" has {self.detail}'


def differences(got: Tensors, wanted: Tensors, limits: Limits) -> list[Difference]:
    """Outputs are paired in order, and named as in `wanted`."""
    if len(got) != len(wanted):
        return [Difference("*", broken=f"{len(got)} tensors, not {len(wanted)}")]
    pairs = zip(got.values(), wanted.items(), strict=True)
    return [difference(name, ours, theirs, limits.tiny) for ours, (name, theirs) in pairs]


def difference(
    name: str, got: Tensor, wanted: Tensor, tiny: float, least_scale: float = 0.0
) -> Difference:
    """Values under `tiny` are all alike. Errors are measured against at least `least_scale`."""
    if got.size != wanted.size:
        return Difference(name, broken=f"{got.size} values, not {wanted.size}")
    if not wanted.size:
        return Difference(name, near_zero=True)
    ours, theirs = got.astype(float).ravel(), wanted.astype(float).ravel()
    finite = np.isfinite(theirs)
    spoilt = (finite & ~np.isfinite(ours)) | (np.isinf(theirs) & (ours != theirs))
    if spoilt.any():
        first = int(spoilt.argmax())
        broken = (
            f"{ours[first]:g} for {theirs[first]:.6g} at {list(_place(first, wanted))} "
            f"({spoilt.sum()} of {wanted.size} values are like that)"
        )
        return Difference(name, broken=broken)
    undefined = bool(np.isnan(theirs).any())
    ours, theirs = np.where(finite, ours, 0), np.where(finite, theirs, 0)
    near_zero = bool(np.abs(theirs).max() < NEAR_ZERO)
    if wanted.dtype.kind == "f":
        error, shares = _float_errors(ours, theirs, tiny, max(tiny, least_scale))
    elif wanted.dtype.itemsize <= 2 and np.abs(theirs).max() > 1:
        error, shares = _quantised_errors(ours, theirs)
        # Zero is stored as the lowest value where no value is negative, as in probabilities.
        near_zero = bool(theirs.max() == np.iinfo(wanted.dtype).min)
    else:
        # Indices, counts and flags: any other value is wholly another one.
        shares = (got.ravel() != wanted.ravel()) * float(WORST_SHARE)
        error = np.count_nonzero(shares) / shares.size
    worst = int(shares.argmax())
    norms = float(np.linalg.norm(ours) * np.linalg.norm(theirs))
    return Difference(
        name,
        error=error,
        worst=float(shares[worst]),
        at=_place(worst, wanted),
        got=float(ours[worst]),
        wanted=float(theirs[worst]),
        cosine=float(ours @ theirs) / norms if norms else 0.0,
        near_zero=near_zero,
        blunt=wanted.dtype.kind != "f" or bool(theirs.std() < _LEAST_SPREAD * rms(theirs)),
        undefined=undefined,
    )


def _float_errors(
    got: Tensor, wanted: Tensor, tiny: float, least_scale: float
) -> tuple[float, Tensor]:
    sizes, gaps = np.abs(wanted), np.abs(got - wanted)
    gaps[(sizes < tiny) & (np.abs(got) < tiny)] = 0
    # A mask's -1e9 would excuse any error beside it, so such values count only for themselves.
    masked = sizes >= max(_HUGE, 0.99 * sizes.max())
    others = sizes[~masked]
    scale = max(rms(others), least_scale)
    shares = gaps / np.maximum(sizes, scale)
    return rms(np.where(masked, shares, gaps / scale)), shares


def _quantised_errors(got: Tensor, wanted: Tensor) -> tuple[float, Tensor]:
    """Rounding to the other neighbour is no error. The zero point is no part of a value's size."""
    gaps = np.maximum(np.abs(got - wanted) - 1, 0)
    sizes = np.abs(wanted - np.median(wanted))
    scale = max(rms(sizes), 32.0)
    return rms(gaps) / scale, gaps / np.maximum(sizes, scale)


def rms(values: Tensor) -> float:
    return math.sqrt(float(np.mean(np.square(values, dtype=float)))) if values.size else 0.0


def _place(index: int, tensor: Tensor) -> tuple[int, ...]:
    return tuple(int(each) for each in np.unravel_index(index, tensor.shape))


def beyond(tolerance: Tolerance, found: Difference, got: Tensor, wanted: Tensor) -> str | None:
    """How an output breaks the user's own tolerance, if it does."""
    if found.broken:
        return str(found)
    if isinstance(tolerance, TopK):
        return _other_classes(found.name, got, wanted, tolerance.k)
    if not got.any() and not found.near_zero:
        return f'output "{found.name}" is all zeros'
    return f"{found}. The tolerance is {tolerance:g}" if found.size > tolerance else None


def _other_classes(name: str, got: Tensor, wanted: Tensor, k: int) -> str | None:
    classes = next((size for size in reversed(wanted.shape) if size > 1), 1)
    if k >= classes:
        raise ValueError(f'top-{k} would pass anything: the output "{name}" has {classes} classes')
    rows = (each.astype(float).reshape(-1, classes) for each in (got, wanted))
    for ours, theirs in zip(*rows, strict=True):
        # Every class that the GPU ties for a place counts, or a constant output could pass.
        chosen = np.flatnonzero(ours >= np.sort(ours)[-k])
        last = np.sort(theirs)[-k]
        if (theirs[chosen] < last - abs(last) * 1e-3).any():
            top, expected = (np.argsort(-row, kind="stable")[:k].tolist() for row in (ours, theirs))
            tied = f" ({len(chosen)} classes tie)" if len(chosen) > k else ""
            return f'output "{name}": the top {k} are {top}{tied}, not {expected}'
    return None
