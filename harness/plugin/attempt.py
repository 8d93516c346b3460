"""One attempt at a cell: what its case raised, and the observation that follows from it."""

import threading
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace

import pytest

from harness.gpu import Gpu, Skipped, Unsupported
from harness.gpu.device_session import DeviceSession
from harness.gpu.errors import CaseError, Unverified
from harness.plugin.background import still_running
from harness.plugin.deadline import deadline
from harness.plugin.targets import Planned
from harness.results.cell import Observation, Outcome, Stage

STOPS = (Skipped, Unsupported, Unverified)
"""What ends a case without being a failure."""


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
        error = min(self.errors, key=lambda error: isinstance(error, STOPS), default=None)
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
