"""Ruling out the rack before a failure is held against a GPU, for cases and workloads alike."""

from dataclasses import dataclass, replace

from harness.devices.fitness import MIN_STORAGE
from harness.results.cell import Observation, Outcome

# People and supervisors send these, and drivers do not. SIGKILL is not among them, since it is
# also how a system ends a driver that took too much memory.
_FROM_OUTSIDE = ("SIGTERM", "SIGINT", "SIGHUP")


@dataclass(frozen=True)
class RackState:
    """What was found out about the rack after an attempt failed."""

    paused: float = 0.0
    """Seconds for which the host stood still during the attempt."""
    free_storage: int | None = None


def rack_fault(seen: Observation, rack: RackState) -> str | None:
    """Returns what in the rack can explain this failure, or None if it stands."""
    if seen.outcome == Outcome.CRASH and seen.signal in _FROM_OUTSIDE:
        return f"something outside sent {seen.signal}"
    if rack.free_storage is not None and rack.free_storage < MIN_STORAGE:
        return f"the device's disk is full ({rack.free_storage >> 20} MiB free)"
    # A pause uses up deadlines, and a suspend loses the GPU. Neither changes a value.
    lost_gpu = seen.outcome == Outcome.CRASH and not seen.signal
    if rack.paused and (seen.outcome == Outcome.HANG or lost_gpu):
        return f"the host was paused for {rack.paused:.0f} s"
    return None


def as_rack_error(seen: Observation, cause: str) -> Observation:
    """The same attempt, with no verdict against the GPU in it."""
    stages = dict(seen.stages)
    for stage, outcome in seen.stages.items():
        if outcome and outcome.failed:
            stages[stage] = Outcome.ERROR
    message = f"{cause}, so this says nothing about the GPU: {seen.message}"
    return replace(seen, outcome=Outcome.ERROR, message=message, stages=stages)
