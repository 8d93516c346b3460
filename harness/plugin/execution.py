"""Runs an item as a cell: its attempts, their record, and what pytest is told."""

import threading
import time
import warnings
from collections.abc import Generator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Protocol

import pytest

from harness import waits
from harness.gpu import Skipped
from harness.gpu.device_session import DeviceSession, Listener
from harness.gpu.timeouts import Timeouts
from harness.internals import runtestprotocol
from harness.plugin.attempt import ATTEMPT, STOPS, Attempt
from harness.plugin.background import background_errors
from harness.plugin.reports import announce, own_frames
from harness.plugin.settings import Settings
from harness.plugin.targets import Planned, planned
from harness.results.cell import Cell, Observation, Outcome, cell_of
from harness.results.expectations import Verdict, judge
from harness.results.private import Mask, Private


class Sink(Listener, Protocol):
    """Takes what a device's cases give: the store, or the way to it from a worker."""

    def cell(self, cell: Cell) -> None: ...


class Execution:
    """Holds one device at a time, so that two runs cannot each wait for the other's."""

    def __init__(self, settings: Settings, sink: Sink) -> None:
        self.settings = settings
        self._sink = sink
        self._device_session: DeviceSession | None = None
        self._mask = Mask(Private())
        self._attempt: Attempt | None = None
        self._waits = waits.AsNotices(sink.notice)
        waits.LOG.addHandler(self._waits)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(
        self, item: pytest.Item, nextitem: pytest.Item | None
    ) -> bool | None:
        plan = planned(item)
        if plan is None:
            return None
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        started = time.time()
        device_session = self._device_session_for(plan)
        case_hash = plan.hash()
        attempts: list[Observation] = []
        reports: list[list[pytest.TestReport]] = []
        properties = list(item.user_properties)
        while True:
            item.user_properties[:] = properties
            attempt = item.stash[ATTEMPT] = self._attempt = Attempt(device_session, plan)
            with background_errors(attempt.errors):
                reports.append(runtestprotocol(item, log=False, nextitem=nextitem))
                attempt.check_its_checks(reports[-1])
            attempts.append(attempt.finish())
            del item.stash[ATTEMPT]
            facts = dict(device_session.facts(plan.target.api))
            if attempt.workload:
                facts |= device_session.device.app_facts
            facts = {name: value for name, value in facts.items() if value is not None}
            cell = self._mask.cell(cell_of(self.settings.run, plan.key, attempts, facts, case_hash))
            deciding = next((i for i, a in enumerate(attempts) if a.outcome == cell.outcome), 0)
            if cell.outcome.failed and any(hasattr(one, "wasxfail") for one in reports[deciding]):
                cell = replace(cell, marked_xfail=True)
            # Stored before the retry, so that a kill in between cannot lose a failure.
            self._sink.cell(cell)
            verdict = judge(cell, self.settings.expectations)
            if not self._again(attempts, verdict, device_session) or item.session.shouldstop:
                break
        announce(item, cell, verdict, reports[deciding], started)
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        return True

    def _again(
        self, attempts: list[Observation], verdict: Verdict, device_session: DeviceSession
    ) -> bool:
        last, retries = attempts[-1].outcome, self.settings.retries
        errors = sum(attempt.outcome == Outcome.ERROR for attempt in attempts)
        if last == Outcome.ERROR:
            return device_session.troubled and errors <= retries
        return last.failed and verdict != Verdict.KNOWN and len(attempts) - errors <= retries

    def _device_session_for(self, plan: Planned) -> DeviceSession:
        entry = plan.target.entry
        if self._device_session is None or self._device_session.device.entry.name != entry.name:
            self.close()
            if entry.name in self.settings.present:
                entry = replace(entry, optional=False)
            # The recorder masks too, but it does not know the secrets of a worker's host.
            self._mask = Mask(Private.of([entry]))
            self._device_session = DeviceSession(
                entry, self.settings.patience, self.settings.run, self._sink
            )
        return self._device_session

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if planned(item) and item.get_closest_marker("risky") and not self.settings.risky:
            pytest.skip("may reboot a phone; runs with --risky")

    @pytest.hookimpl(wrapper=True, specname="pytest_runtest_setup")
    def pytest_limit_setup(self, item: pytest.Item) -> Generator[None]:
        with self._deadline(item):
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None]:
        with self._deadline(item):
            return (yield)

    def _deadline(self, item: pytest.Item) -> AbstractContextManager[None]:
        # A workload has its own timeout, and a file's commands come to an end.
        if ATTEMPT not in item.stash or not isinstance(item, pytest.Function):
            return nullcontext()
        attempt = item.stash[ATTEMPT]
        usual = Timeouts.of(self.settings.patience.case).whole_case
        return attempt.limited_to(attempt.plan.deadline or usual)

    def pytest_enter_pdb(self) -> None:
        if self._attempt:
            self._attempt.debugging = True

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        if ATTEMPT not in item.stash:
            return (yield)
        attempt = item.stash[ATTEMPT]
        attempt.set_up = attempt.in_body = True
        before = set(threading.enumerate())
        try:
            with self._deadline(item), warnings.catch_warnings():
                # `return np.allclose(...)` checks nothing, and would be green whatever it found.
                warnings.simplefilter("error", pytest.PytestReturnNotNoneWarning)
                yield
        except STOPS as stop:
            # As a skip, so that --pdb does not stop here.
            raise pytest.skip.Exception(str(stop)) from stop
        finally:
            attempt.in_body = False
            attempt.threads = set(threading.enumerate()) - before

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        attempt = item.stash.get(ATTEMPT, None)
        if attempt and call.excinfo:
            attempt.errors.append(_as_ours(call.excinfo.value))
        report = yield
        if attempt and call.excinfo and report.failed and isinstance(item, pytest.Function):
            report.longrepr = own_frames(item, call.excinfo) or report.longrepr
        debugging = item.config.getoption("usepdb", False)
        if attempt and attempt.in_body and report.failed and not debugging:
            # pytest counts a failed subtest at once, before a retry or an expectation has its say.
            item.add_report_section("call", "subtest", report.longreprtext)
            report.outcome, report.wasxfail = "skipped", "counted in its cell"
        return report

    def pytest_sessionfinish(self) -> None:
        waits.LOG.removeHandler(self._waits)
        self.close()

    def close(self) -> None:
        if self._device_session:
            self._device_session.close()
            self._device_session = None


def _as_ours(error: BaseException) -> BaseException:
    if not isinstance(error, pytest.skip.Exception | pytest.xfail.Exception):
        return error
    if isinstance(error.__cause__, STOPS):
        return error.__cause__
    return Skipped(error.msg or "skipped")
