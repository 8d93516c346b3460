"""Runs a program with its data recorded, until a launch is guilty or all have been compared."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from harness.capture.launches.bench import Bench
from harness.capture.launches.model import Launches
from harness.capture.launches.search import Located, Unchecked, search
from harness.capture.library import REPEATS, Keeping
from harness.devices.link import signal_name
from harness.transport import Exit

_MOST_REPEATS = 1000


@dataclass(frozen=True)
class RecordedRun:
    launches: Launches
    trouble: str = ""
    """Why the program may have made fewer launches than it should."""


Record = Callable[[Keeping], RecordedRun]
"""Runs the program once on the suspect."""


def trouble_of(status: Exit | None) -> str:
    """None is for a program that was stopped."""
    if status is None:
        return "the program was stopped before its end"
    if status.signal:
        return f"the program died of {signal_name(status)}"
    return f"the program exited with {status.code}" if status.code else ""


def locate(record: Record, suspect: Bench, reference: Bench, budget: int | None) -> Located:
    """Most faults show in a kernel's first launches, and keeping every launch can take far longer.

    So all are kept only in a second run, since the last layer may overflow where the first did not.
    """
    for repeats in (REPEATS, _MOST_REPEATS):
        with tempfile.TemporaryDirectory(prefix="harness-") as folder:
            recording = record(Keeping(Path(folder, "data"), budget, repeats))
            launches = recording.launches
            located = search(launches, suspect, reference, own=True)
        if located.guilty:
            return located
        if launches.total == len(launches.kept) or not located.agreed:
            break
    if recording.trouble:
        gap = f"{recording.trouble}. `harness run` or `harness capture` names the call that failed"
        located.unchecked.append(Unchecked(None, gap))
    elif not launches.kept:
        gap = "capture saw no launch: the program did not use the GPU"
        located.unchecked.append(Unchecked(None, gap))
    return located
