"""Runs a report's command in a copy of its folder, to see that it shows the failure."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.project import INVENTORY
from harness.results.cell import Cell, Observation, Outcome
from harness.results.failure import Failure
from harness.results.store import Store
from harness.waits import progress


@dataclass(frozen=True)
class Check:
    shown: bool | None
    """None where the device was not asked, or could not answer."""
    text: str
    gave: Outcome | None = None
    """The outcome of a case that ran and did not show the failure."""


def check(
    folder: Path,
    arguments: Sequence[str],
    cell: Cell,
    device: Sequence[str],
    inventory: bytes | None = None,
) -> Check:
    """`device` holds pytest's arguments for a device that the folder cannot name.

    `inventory` replaces the folder's own.
    """
    with tempfile.TemporaryDirectory(prefix="harness-repro-") as name:
        copy = shutil.copytree(folder, Path(name, "repro"))
        if inventory:
            (copy / INVENTORY).write_bytes(inventory)
        with progress("running the report's case, to see that it fails"):
            done = subprocess.run(
                [sys.executable, "-P", "-m", "harness", "run", "-q", *arguments, *device],
                cwd=copy,
                env={
                    key: value for key, value in os.environ.items() if not key.startswith("PYTEST_")
                },
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                errors="replace",
            )
        store = Store(copy / "results")
        cells = [each for run in store.runs() for each in store.cells(run)]
        if not cells:
            lines = [line for line in done.stdout.splitlines() if "error" in line.lower()]
            why = next((line for line in lines if line.startswith("E")), "".join(lines[-1:]))
            return Check(False, f"The command ran no case: {why.replace(f'{copy}/', '')}")
    if any(_shows(cell, seen) for each in cells for seen in (each, *each.attempts)):
        return Check(True, "Run in a copy of this folder, the command showed the same failure.")
    seen = cells[0]
    message = seen.message.replace(f"{copy}/", "")
    if seen.outcome in (Outcome.ERROR, Outcome.SKIPPED) and not seen.stages and device:
        return Check(None, f"The command was not tried, since the device did not answer: {message}")
    gave = f"{seen.outcome}: {message}" if message else seen.outcome
    return Check(False, f"Run in a copy of this folder, the command gave {gave}", seen.outcome)


def second_opinion(
    folder: Path, arguments: Sequence[str], cell: Cell, inventory: bytes, runner: str
) -> str:
    """Whether the failure also shows through `runner`, which `inventory` selects."""
    other = check(folder, arguments, cell, [], inventory)
    if other.shown:
        return "It shows through both the native and the Python runner, so neither is the cause."
    if other.gave is None or not (other.gave.failed or other.gave is Outcome.PASS):
        return f"The {runner} runner could not give a second opinion."
    return (
        f"Through the {runner} runner the case gave {other.gave}, and not this failure. "
        "The cause may be in the harness: `harness doctor` compares the runners."
    )


def _shows(cell: Cell, seen: Observation) -> bool:
    if cell.stage_source in ("capture", "log"):
        # A program may abort on an error that the driver only returned.
        return seen.outcome.failed and seen.stage == cell.stage
    return Failure.of(cell).looks_like(Failure.of(seen))
