"""An xdist worker's side: it collects one device's cells and sends back what they show."""

import os
import pickle
import signal
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from harness.devices.entry import Entry
from harness.plugin.targets import planned
from harness.project import name_of
from harness.results.cell import Cell, Key
from harness.results.profile import Profile

if TYPE_CHECKING:
    from harness.plugin.settings import Settings

STOP = "stop"
_GONE = "gone"
_GRACE = 3.0

Ticket = Key | tuple[str, str]
"""Names an item alike in every process: a cell's key, or an ordinary test's file and name."""


def ticket_of(item: pytest.Item, root: Path) -> Ticket:
    plan = planned(item)
    if plan:
        return plan.key
    return name_of(item.path, root), item.nodeid.partition("::")[2]


@dataclass(frozen=True)
class Assignment:
    settings: "Settings"
    entry: Entry | None
    """None for the worker that runs the ordinary tests."""
    root: str
    """The project's folder, relative to the working one."""
    files: frozenset[str]
    tickets: tuple[Ticket, ...]


class Worker:
    """The Sink of a worker's cells, and its watch on the controller."""

    def __init__(self, config: pytest.Config) -> None:
        handed = config.workerinput["harness"]  # type: ignore[attr-defined]
        self.assignment: Assignment = pickle.loads(handed["assignment"])
        self.root = Path(os.path.normpath(config.invocation_params.dir / self.assignment.root))
        self._channel = handed["channel"]
        self._session: pytest.Session | None = None
        self._finished = False
        # The controller has selected already, and it alone counts failures and writes reports.
        chosen = config.option
        chosen.keyword = chosen.markexpr = ""
        chosen.deselect, chosen.maxfail = None, 0
        # xdist would add a test's group to its name.
        chosen.loadgroup = False
        chosen.continue_on_collection_errors = True
        self._channel.setcallback(self._hear, endmarker=_GONE)

    def cell(self, cell: Cell) -> None:
        self._send("cell", cell)

    def profile(self, device: str, profile: Profile) -> None:
        self._send("profile", device, profile)

    def notice(self, text: str) -> None:
        self._send("notice", text)

    def _send(self, *message: Any) -> None:
        self._channel.send(pickle.dumps(message))

    def _hear(self, message: str) -> None:
        if message == STOP and self._session:
            self._session.shouldstop = "the run is stopping"
        elif message == _GONE and not self._finished:
            # The controller died. Leave tidily if the case lets us, and at any rate soon.
            timer = threading.Timer(_GRACE, os._exit, [1])
            timer.daemon = True
            timer.start()
            os.kill(os.getpid(), signal.SIGINT)

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._session = session
        for name in ("lfplugin", "lfplugin-collwrapper", "nfplugin", "stepwiseplugin"):
            if session.config.pluginmanager.has_plugin(name):
                session.config.pluginmanager.unregister(name=name)

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        needed = name_of(collection_path, self.root) in self.assignment.files
        if needed or collection_path.is_dir():
            # Not False, which would overrule the other plugins.
            return None
        return True

    def take(self, items: list[pytest.Item]) -> list[pytest.Item]:
        """The assigned items in the assigned order. The controller is told which were found."""
        found = {ticket_of(item, self.root): item for item in items}
        tickets = [ticket for ticket in self.assignment.tickets if ticket in found]
        self._send("found", tickets)
        return [found[ticket] for ticket in tickets]

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        self._finished = True
