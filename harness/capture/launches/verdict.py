"""Whether two devices agree on a launch, where one comparison cannot tell."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from harness.capture.launches.compare import Comparison, Grade, Outputs, compare, explained
from harness.capture.launches.elements import nudged
from harness.capture.launches.model import Declared
from harness.gpu.arrays import Array

Run = Callable[[Sequence[Array]], Outputs]
"""Runs the launch on one device, with these inputs."""

RERUNS = 2
_MARGIN = 4


class Kind(StrEnum):
    AGREES = "agrees"
    NO_EFFECT = "no effect"
    """Neither run changed a byte, so a device that did nothing would agree too."""
    UNSTABLE = "unstable"
    DOUBTFUL = "doubtful"
    DIFFERS = "differs"


@dataclass(frozen=True)
class Verdict:
    kind: Kind
    error: float
    message: str = ""


def weigh(
    declared: Declared, inputs: Sequence[Array], found: Comparison, run: Run, own: Outputs
) -> Verdict:
    """Judges a comparison. `own` are the outputs of that side of it which `run` can run again.

    A kernel's rounding is measured: a difference is put down to it if moving the inputs by their
    last bit moves the outputs about as far.
    """
    if not found.wrote:
        return Verdict(Kind.NO_EFFECT, 0.0, "it changes nothing that can be compared")
    if found.grade is Grade.ROUNDING:
        return Verdict(Kind.AGREES, found.error)
    if unsteady := unsteadiness(declared, inputs, run, own):
        cause = ", as the order of its atomics may" if declared.atomics else ""
        message = f"it differs from itself between runs{cause}: {unsteady.worst}"
        return Verdict(Kind.UNSTABLE, found.error, message)
    sensitive = False
    if declared.float_bits:
        noise = compare(declared, inputs, run(nudged(declared, inputs)), own)
        sensitive = explained(found, noise, _MARGIN)
    if found.grade is Grade.DOUBTFUL:
        if sensitive:
            return Verdict(Kind.AGREES, found.error)
        assert found.worst
        cause = "the order of its atomics" if found.worst.reordered else "rounding"
        return Verdict(Kind.DOUBTFUL, found.error, f"{found.worst}. That may be {cause}")
    if sensitive:
        message = f"{found.worst}. But the last bit of its inputs changes its outputs as much"
        return Verdict(Kind.DOUBTFUL, found.error, message)
    return Verdict(Kind.DIFFERS, found.error, str(found.worst))


def unsteadiness(
    declared: Declared, inputs: Sequence[Array], run: Run, own: Outputs
) -> Comparison | None:
    """How a later run differs from `own`, if one does by more than rounding."""
    for _ in range(RERUNS):
        again = compare(declared, inputs, run(inputs), own)
        if again.grade is not Grade.ROUNDING:
            return again
    return None
