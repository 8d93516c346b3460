"""Runs an item as a cell: its attempts, their record, and what pytest is told."""

import logging
import threading
import time
import warnings
from collections.abc import Generator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Protocol

import pytest

from harness import waits
from harness.gpu import Gpu, Skipped, Unsupported
from harness.gpu.device_session import DeviceSession, Listener
from harness.gpu.errors import CaseError, Unverified
from harness.gpu.timeouts import Timeouts
from harness.internals import runtestprotocol
from harness.plugin.background import background_errors, still_running
from harness.plugin.deadline import deadline
from harness.plugin.reports import announce, own_frames
from harness.plugin.settings import Settings
from harness.plugin.targets import Planned, planned
from harness.results.cell import Cell, Observation, Outcome, Stage, cell_of
from harness.results.expectations import Verdict, judge
from harness.results.private import Mask, Private

_STOPS = (Skipped, Unsupported, Unverified)
"""What ends a case without being a failure."""


class Sink(Listener, Protocol):
    """Takes what a device's cases give: the store, or the way to it from a worker."""

    def cell(self, cell: Cell) -> None: ...


class _AsNotices(logging.Handler):
    """Shows log records as notices, since pytest captures standard error."""

    def __init__(self, listener: Listener) -> None:
        super().__init__()
        self._listener = listener

    def emit(self, record: logging.LogRecord) -> None:
        self._listener.notice(record.getMessage())


@dataclass
class Attempt:
    device_session: DeviceSession
    plan: Planned
    seen: Observation | None = None
    """Set where the attempt was decided without a Gpu."""
    workload: bool = False
    errors: list[BaseException] = field(default_factory=list)
    set_up: bool = False
    """Whether its fixtures were all made, so that the case itself began."""
    in_body: bool = False
    threads: set[threading.Thread] = field(default_factory=set)
    """Those that the case's body started and left behind."""
    debugging: bool = False
    _gpu: Gpu | None = None

    @property
    def waiting(self) -> bool:
        return self.device_session.waiting or self.debugging

    @property
    def in_driver(self) -> bool:
        return self._gpu is not None and self._gpu.in_driver

    def limited_to(self, seconds: float) -> AbstractContextManager[None]:
        """Ends the case as an `error` after that long, whatever it catches."""

        def expire() -> None:
            error = CaseError(
                f"the case did not end within {seconds:g} s. If it needs longer,"
                " mark it with @pytest.mark.deadline(SECONDS)"
            )
            self.errors.append(error)
            if self._gpu:
                self._gpu.stop(error)

        return deadline(seconds, self, expire)

    def gpu(self) -> Gpu:
        """Returns the case's Gpu, or stops the case if the device cannot take it."""
        assert self.plan.target.api
        begun = self.device_session.begin(self.plan.target.api)
        if isinstance(begun, Observation):
            self.seen = begun
            pytest.skip(begun.message)
        self._gpu = begun
        return begun

    def check_its_checks(self, reports: list[pytest.TestReport]) -> None:
        """Adds an error where a case raised nothing, yet its pass cannot be trusted."""
        if self.errors:
            return
        for report in reports:
            if report.failed:
                # Another plugin failed it without an exception, as a strict xfail does.
                self.errors.append(CaseError(f"pytest failed it: {report.longreprtext}"))
        thread = still_running(self.threads)
        if thread:
            self.errors.append(Unverified(f"it left {thread.name} running. Join that thread"))
        mistake = self.plan.mistake()
        if mistake:
            self.errors.append(CaseError(mistake))

    def finish(self) -> Observation:
        # A failure anywhere, in a subtest, a thread or a teardown too, outweighs a skip.
        error = min(self.errors, key=lambda error: isinstance(error, _STOPS), default=None)
        if self._gpu:
            seen = self._gpu.finish(error)
            if not self.set_up and (seen.outcome, seen.stage) == (Outcome.WRONG, Stage.LOAD):
                seen = _of_fixture(seen)
            elif seen.outcome == Outcome.PASS and seen.read_back and self.plan.checks_nothing():
                seen = _unchecked(seen)
        elif self.seen:
            seen = self.seen
        elif isinstance(error, Skipped):
            return Observation(outcome=Outcome.SKIPPED, message=error.reason)
        elif error:
            return Observation(outcome=Outcome.ERROR, message=f"{type(error).__name__}: {error}")
        else:
            return Observation(outcome=Outcome.ERROR, message="the case did not run")
        return self.device_session.end(self.plan.target.api, seen, self.workload)


def _unchecked(seen: Observation) -> Observation:
    return replace(
        seen,
        outcome=Outcome.UNVERIFIED,
        message="the case read its output and checks nothing. Compare it with expected values",
        stage=Stage.EXECUTION,
        stage_source="check",
        stages={**seen.stages, Stage.EXECUTION: Outcome.UNVERIFIED},
    )


def _of_fixture(seen: Observation) -> Observation:
    """A fixture's check failed before the driver had been given any work."""
    return replace(
        seen,
        outcome=Outcome.ERROR,
        message=f"in a fixture: {seen.message}",
        stage=None,
        stage_source=None,
        stages={**seen.stages, Stage.LOAD: Outcome.PASS},
    )


ATTEMPT = pytest.StashKey[Attempt]()


class Execution:
    """Holds one device at a time, so that two runs cannot each wait for the other's."""

    def __init__(self, settings: Settings, sink: Sink) -> None:
        self.settings = settings
        self._sink = sink
        self._device_session: DeviceSession | None = None
        self._mask = Mask(Private())
        self._attempt: Attempt | None = None
        self._waits = _AsNotices(sink)
        waits.LOG.addHandler(self._waits)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(
        self, item: pytest.Item, nextitem: pytest.Item | None
    ) -> bool | None:
        plan = planned(item)
        if plan is None:
            return None
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        started, device_session, case_hash = (
            time.time(),
            self._device_session_for(plan),
            plan.hash(),
        )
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
        except _STOPS as stop:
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
    if isinstance(error.__cause__, _STOPS):
        return error.__cause__
    return Skipped(error.msg or "skipped")
