"""A case's requests to its runner, and all that its cell will say about them."""

import os
import re
import threading
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from harness.devices.link import ConnectionLost, DriverFailed, Link, Refused, RunnerLost
from harness.errors import HarnessError, RackError
from harness.gpu.errors import (
    AllocationError,
    CaseError,
    CompileError,
    DeviceLost,
    DriverError,
    ExecutionError,
    LoadError,
    Unsupported,
)
from harness.gpu.evidence import Evidence
from harness.gpu.timeouts import Timeouts
from harness.results.cell import Api, Artifact, Measurement, Outcome, Stage
from harness.runner.protocol import NEEDS_NATIVE, Record

MAX_LISTED = 200
"""Caught errors and notes that one cell keeps."""

_ERRORS = {kind.stage: kind for kind in (LoadError, CompileError, AllocationError, ExecutionError)}
# The file in which PoCL or AMD's compiler keeps the source, under a new name each time.
_DRIVERS_COPY = re.compile(r"/\S*/(?:tempfile[_-][\w-]+\.cl|input/CompileSource)(?=:\d)")


@dataclass(frozen=True)
class Code:
    """The kernel or program that a request is about."""

    name: str
    files: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    log: str = ""
    own: bool = False
    """Whether it is the harness's, so that it neither earns a stage nor counts against a driver."""

    def artifacts(self) -> tuple[Artifact, ...]:
        artifacts = []
        for name, data in self.files.items():
            kind = "spirv" if name.endswith(".spv") else "source"
            artifacts.append(Artifact.of(name, kind, data))
        return tuple(artifacts)


@dataclass(frozen=True)
class Fault:
    """A request that went wrong, and the exception that the case got for it."""

    error: Exception
    outcome: Outcome
    stage: Stage
    call: str | None = None
    signal: str | None = None
    backtrace: str = ""
    code: Code | None = None
    step: str | None = None


class _PerThread(threading.local):
    step: str | None = None


class Trace:
    def __init__(self, link: Link, api: Api, timeouts: Timeouts) -> None:
        self.link, self.api, self.timeouts = link, api, timeouts
        self.lock = threading.RLock()
        """Held for each request, and for work that takes several, since threads share a runner."""
        self._process = os.getpid()
        self.asked = False
        """Whether the case has made a request, or looked at what the device reports."""
        self.in_flight = False
        self.stopped: HarnessError | None = None
        """Why the case may make no more requests, though the device is sound."""
        self.passed = {Stage.LOAD}
        self.last_stage = Stage.LOAD
        """The last one that the case got through."""
        self.times: dict[Stage, float] = {}
        self.faults: list[Fault] = []
        self.fatal: Fault | None = None
        """What ended the runner or the device. It counts whatever the case does next."""
        self.launched: list[Code] = []
        """The kernels of the case that ran, the latest last."""
        self.evidence = Evidence()
        self.measurements: list[Measurement] = []
        self.notes: list[str] = []
        self._thread = _PerThread()
        self.failed_step: tuple[BaseException, str] | None = None
        self.finished = False
        self._recorded: Counter[str] = Counter()

    @property
    def step(self) -> str | None:
        return self._thread.step

    @step.setter
    def step(self, name: str | None) -> None:
        self._thread.step = name

    def request(
        self,
        stage: Stage,
        op: str,
        fields: Mapping[str, Any],
        code: Code | None = None,
        timeout: float | None = None,
    ) -> Record:
        """Raises that stage's DriverError, DeviceLost, RackError or CaseError."""
        if os.getpid() != self._process:
            raise CaseError("a forked process cannot use the case's device. Use a thread")
        with self.lock:
            if self.fatal:
                raise self.fatal.error
            if self.stopped:
                raise self.stopped
            if self.finished:
                raise CaseError("this belongs to a case that has ended. Make it anew in each case")
            self.asked = True
            return self._exchange(stage, op, fields, code, timeout)

    def _exchange(
        self,
        stage: Stage,
        op: str,
        fields: Mapping[str, Any],
        code: Code | None,
        timeout: float | None,
    ) -> Record:
        start = time.monotonic()
        try:
            self.in_flight = True
            return self.link.request(op, timeout or self.timeouts.at(stage), **fields)
        except Refused as refusal:
            if NEEDS_NATIVE in str(refusal):
                raise Unsupported(str(refusal)) from None
            raise CaseError(str(refusal)) from None
        except DriverFailed as failed:
            raise self._failed(failed, stage, code) from None
        except RunnerLost as lost:
            error = DeviceLost(_naming(str(lost), code))
            seen = lost.call, lost.signal, lost.backtrace
            self.fatal = Fault(error, lost.outcome, stage, *seen, code, self.step)
            raise error from None
        except RackError as trouble:
            call = trouble.call if isinstance(trouble, ConnectionLost) else None
            self.fatal = Fault(trouble, Outcome.ERROR, stage, call, code=code, step=self.step)
            raise
        except BaseException as cause:
            # Such as pytest-timeout's Failed, which must not be taken for a failed check.
            stopped = HarnessError(f"{op} was interrupted by {type(cause).__name__}: {cause}")
            self.fatal = Fault(stopped, Outcome.ERROR, stage, code=code, step=self.step)
            raise
        finally:
            self.in_flight = False
            self.times[stage] = self.times.get(stage, 0.0) + time.monotonic() - start

    def _failed(self, failed: DriverFailed, stage: Stage, code: Code | None) -> Exception:
        backend = self.api.backend
        result = backend.error_name(failed.code) if failed.code else "success but no object"
        message = _naming(f"{failed.call} returned {result}", code)
        if failed.code in backend.device_lost:
            lost = DeviceLost(message)
            self.fatal = Fault(lost, Outcome.CRASH, stage, failed.call, code=code, step=self.step)
            return lost
        errors = [line.strip() for line in failed.log.splitlines() if "error" in line.lower()]
        if errors:
            own = next(iter(code.files), code.name) if code else "source"
            message += f": {_DRIVERS_COPY.sub(lambda _: own, errors[0][:1000])[:300]}"
        error = _ERRORS[stage](message, call=failed.call, code=failed.code, log=failed.log)
        return self.add_fault(error, code)

    def add_fault(self, error: DriverError, code: Code | None = None) -> DriverError:
        del self.faults[MAX_LISTED - 1 :]
        fault = Fault(error, Outcome.FAIL, error.stage, error.call, code=code, step=self.step)
        self.faults.append(fault)
        return error

    def earn(self, stage: Stage, code: Code | None = None) -> None:
        """The driver did that stage's work for the case."""
        if code and code.own:
            return
        self.passed.add(stage)
        self.last_stage = stage
        if code and stage == Stage.EXECUTION:
            self.launched = [*(old for old in self.launched[-3:] if old is not code), code]

    @property
    def transfer_stage(self) -> Stage:
        """Until a kernel has run, trouble in moving data is trouble with the memory."""
        if Stage.EXECUTION in self.passed:
            return Stage.EXECUTION
        return Stage.ALLOCATION

    def record(self, measurement: Measurement) -> None:
        """Runs are compared by a measurement's name, so a repeated name gets a number."""
        with self.lock:
            self._recorded[measurement.name] += 1
            turn = self._recorded[measurement.name]
        if turn > 1:
            measurement = replace(measurement, name=f"{measurement.name} #{turn}")
        self.measurements.append(measurement)

    def note(self, text: str) -> None:
        if text not in self.notes and len(self.notes) < MAX_LISTED:
            self.notes.append(text)


def _naming(message: str, code: Code | None) -> str:
    return f"{message} ({code.name})" if code else message
