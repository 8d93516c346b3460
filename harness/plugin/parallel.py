"""The controller of a parallel run: a worker per device, replaced when it dies.

xdist's own session needs every worker to collect every test, which grows with the square of the
rack. Here the controller has collected and selected once, as any pytest run does, so it knows
each cell that is owed, whatever becomes of the workers.
"""

import itertools
import os
import queue
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pytest

from harness.internals import node_manager
from harness.plugin.lanes import Lane, startable
from harness.plugin.node import Event, Node
from harness.plugin.recorder import Recorder, say
from harness.plugin.reports import announce
from harness.plugin.targets import planned
from harness.plugin.worker import Assignment, Ticket
from harness.project import name_of
from harness.results.cell import Observation, Outcome, cell_of
from harness.results.expectations import judge

_PROGRESS_EVERY = 15.0
_MAX_IDLE_DEATHS = 3


class Parallel:
    def __init__(self, session: pytest.Session, root: Path, recorder: Recorder) -> None:
        self._session, self._config = session, session.config
        self._root, self._settings, self._recorder = root, recorder.settings, recorder
        self._manager = node_manager(self._config)
        self._events: queue.Queue[Event] = queue.Queue()
        self._waiting: list[Lane] = []
        self._active: dict[Node, Lane] = {}
        self._reports: dict[Node, list[pytest.TestReport]] = {}
        self._closing: list[threading.Thread] = []
        self._names = (f"gw{number}" for number in itertools.count())

    def run(self, lanes: Sequence[Lane], most: int) -> None:
        self._waiting = list(lanes)
        shown = time.monotonic()
        try:
            self._start_some(most)
            while self._active:
                try:
                    node, name, details = self._events.get(timeout=1)
                except queue.Empty:
                    pass
                else:
                    if node in self._active and self._handle(node, name, details):
                        self._start_some(most)
                if self._active and time.monotonic() - shown > _PROGRESS_EVERY:
                    shown = time.monotonic()
                    self._progress(*self._active.values())
        finally:
            for thread in [*self._closing, *(node.close() for node in self._active)]:
                thread.join()
        if self._session.shouldfail:
            raise self._session.Failed(self._session.shouldfail)
        if self._session.shouldstop:
            raise self._session.Interrupted(self._session.shouldstop)

    @property
    def _stopping(self) -> bool:
        return bool(self._session.shouldfail or self._session.shouldstop)

    def _start_some(self, most: int) -> None:
        if self._stopping:
            return
        for lane in list(startable(self._waiting, list(self._active.values()), most)):
            self._waiting.remove(lane)
            lane.running = None
            files = {name_of(path, self._root) for path in {i.path for i in lane.pending.values()}}
            root = os.path.relpath(self._root, self._config.invocation_params.dir)
            settings, tickets = self._recorder.settings, tuple(lane.pending)
            assignment = Assignment(settings, lane.entry, root, frozenset(files), tickets)
            name = next(self._names)
            node = Node(self._manager, name, lane.host, assignment, self._events)
            self._active[node] = lane

    def _handle(self, node: Node, name: str, details: dict[str, Any]) -> bool:
        """Handles one event from a worker. Returns whether the worker has ended."""
        lane = self._active[node]
        match name:
            case "connected":
                try:
                    node.start(details["gateway"])
                except OSError as error:
                    return self._ended(node, str(error))
            case "found":
                self._found(lane, *details["values"])
            case "collectionfinish" if self._stopping:
                node.stop()
            case "collectionfinish":
                node.run_all()
            case "logstart":
                lane.running, lane.since = next(iter(lane.pending)), time.time()
            case "cell":
                lane.last_cell = details["values"][0]
                self._recorder.cell(*details["values"])
            case "profile":
                self._recorder.profile(*details["values"])
            case "notice":
                self._recorder.notice(*details["values"])
            case "testreport":
                self._reports.setdefault(node, []).append(details["rep"])
            case "runtest_protocol_complete":
                self._complete(node, lane)
            case "warning_recorded" if details["when"] == "runtest":
                self._config.hook.pytest_warning_recorded.call_historic(kwargs=details)
            case "workerfinished":
                assert node.controller
                output = node.controller.workeroutput
                self._config.hook.pytest_testnodedown(node=node.controller, error=None)
                if output["exitstatus"] == pytest.ExitCode.INTERRUPTED and not self._stopping:
                    self._stop(f"the worker of {lane.name} was interrupted")
                why = " ".join(output.get("usage_error", ())) or f"exit {int(output['exitstatus'])}"
                return self._ended(node, why)
            case "errordown" | "internal_error":
                why = str(details.get("error") or details.get("formatted_error"))
                return self._ended(node, why.strip().rpartition("\n")[2])
        return False

    def _found(self, lane: Lane, tickets: list[Ticket]) -> None:
        found = set(tickets)
        for ticket in [ticket for ticket in lane.pending if ticket not in found]:
            reason = "its worker did not collect it; is every host's checkout the same?"
            self._give_up(lane, ticket, reason)

    def _complete(self, node: Node, lane: Lane) -> None:
        """Reports are held back until now, so that a worker's death cannot leave half a result."""
        assert lane.running is not None
        item = lane.pending.pop(lane.running)
        lane.running, lane.idle_deaths = None, 0
        reports = self._reports.pop(node, [])
        lane.failed += any(report.failed for report in reports)
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        for report in reports:
            item.ihook.pytest_runtest_logreport(report=report)
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        if self._stopping:
            self._stop()

    def _stop(self, reason: str | None = None) -> None:
        if reason:
            self._session.shouldstop = reason
        for node in self._active:
            node.stop()

    def _ended(self, node: Node, why: str) -> bool:
        lane = self._active.pop(node)
        self._reports.pop(node, None)
        self._closing.append(node.close())
        if lane.pending and not self._stopping:
            self._recorder.notice(f"{lane.name}: its worker died ({why})")
            self._after_death(lane, why)
            if lane.pending:
                self._waiting.insert(0, lane)
        if not lane.pending:
            self._progress(lane)
        if self._stopping:
            self._stop()
        return True

    def _after_death(self, lane: Lane, why: str) -> None:
        """The case in flight gets one more worker, unless it has shown a verdict already."""
        ticket, cell = lane.running, lane.last_cell
        if ticket is None:
            lane.idle_deaths += 1
            if lane.idle_deaths >= _MAX_IDLE_DEATHS:
                for ticket in list(lane.pending):
                    self._give_up(lane, ticket, f"no worker starts for {lane.name}: {why}")
        elif cell and cell.key == ticket and cell.outcome != Outcome.ERROR:
            self._announce(lane, ticket)
        elif ticket in lane.suspects or not self._settings.retries:
            self._give_up(lane, ticket, f"the pytest worker died while it ran ({why})")
        else:
            lane.suspects.add(ticket)

    def _give_up(self, lane: Lane, ticket: Ticket, reason: str) -> None:
        item = lane.pending[ticket]
        plan = planned(item)
        if plan:
            seen = Observation(outcome=Outcome.ERROR, message=reason)
            lane.last_cell = cell_of(self._settings.run, plan.key, [seen], {}, plan.hash())
            self._recorder.cell(lane.last_cell)
            self._announce(lane, ticket)
        else:
            del lane.pending[ticket]
            lane.failed += 1
            report = pytest.TestReport(item.nodeid, item.location, {}, "failed", reason, "call")
            item.ihook.pytest_runtest_logreport(report=report)

    def _announce(self, lane: Lane, ticket: Ticket) -> None:
        assert lane.last_cell
        verdict = judge(lane.last_cell, self._settings.expectations)
        lane.failed += verdict.fails_job
        announce(lane.pending.pop(ticket), lane.last_cell, verdict, [], lane.since)

    def _progress(self, *lanes: Lane) -> None:
        if self._config.get_verbosity() >= 0:
            say(self._config, "  ".join(f"[{lane.progress()}]" for lane in lanes))
