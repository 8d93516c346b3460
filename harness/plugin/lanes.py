"""How a run's items are dealt to workers: a lane for each device, and the hosts they run on."""

import itertools
import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from harness.devices.entry import Entry
from harness.plugin.targets import planned
from harness.plugin.worker import Ticket, ticket_of
from harness.results.cell import Cell

HERE = "popen"


@dataclass(eq=False)
class Lane:
    entry: Entry | None
    """None for the ordinary tests."""
    host: str
    """An xdist `--tx` specification."""
    pending: dict[Ticket, pytest.Item] = field(default_factory=dict)
    total: int = 0
    failed: int = 0
    running: Ticket | None = None
    since: float = field(default_factory=time.time)
    last_cell: Cell | None = None
    suspects: set[Ticket] = field(default_factory=set)
    """Items under which a worker died."""
    idle_deaths: int = 0

    @property
    def name(self) -> str:
        return self.entry.name if self.entry else "other tests"

    @property
    def shares_cores(self) -> bool:
        return self.entry is not None and self.entry.kind.on_cpu

    def progress(self) -> str:
        text = f"{self.name} {self.total - len(self.pending)}/{self.total}"
        if self.failed:
            text += f", {self.failed} failed"
        return text


def make_lanes(items: Sequence[pytest.Item], root: Path, specs: Sequence[str]) -> list[Lane]:
    """A device with `host:` goes to the `--tx` of that id. The others take the hosts in turn."""
    ids = {part[3:]: spec for spec in specs for part in spec.split("//") if part.startswith("id=")}
    turns = itertools.cycle(specs or [HERE])

    def new_lane(entry: Entry | None) -> Lane:
        if not entry or not entry.host:
            return Lane(entry, next(turns))
        if entry.host not in ids:
            raise pytest.UsageError(
                f'device "{entry.name}" is on host "{entry.host}". Say how to reach that with '
                f"--tx id={entry.host}//ssh=HOST//python=PYTHON//chdir=CHECKOUT."
            )
        return Lane(entry, ids[entry.host])

    lanes: dict[str | None, Lane] = {}
    for item in items:
        plan = planned(item)
        # Ordinary tests share one lane, which has no device.
        entry, name = None, None
        if plan:
            entry, name = plan.target.entry, plan.target.entry.name
        if name not in lanes:
            lanes[name] = new_lane(entry)
        lanes[name].pending[ticket_of(item, root)] = item
    for lane in lanes.values():
        lane.total = len(lane.pending)
    return list(lanes.values())


def startable(waiting: Sequence[Lane], active: Sequence[Lane], most: int) -> Iterator[Lane]:
    """The lanes that may start now. A host runs no more software devices than we have cores."""
    busy = list(active)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    for lane in waiting:
        rivals = sum(other.shares_cores and other.host == lane.host for other in busy)
        if len(busy) < most and not (lane.shares_cores and rivals >= (cores or 1)):
            busy.append(lane)
            yield lane
