"""A workload that is an Android app: installed, started, and judged from logcat."""

import contextlib
import re
import secrets
import time
from collections.abc import Callable
from dataclasses import replace

from harness.devices.logcat import death_of
from harness.devices.machine import Death
from harness.errors import RackError
from harness.results.cell import Observation, Outcome
from harness.subjects import apk, shell
from harness.subjects.applog import AppLog
from harness.subjects.frameworks.preset import find
from harness.subjects.job import Ending, Job
from harness.subjects.judge import Terms, judge
from harness.subjects.transcript import PART, Transcript, ends_of, line_around
from harness.subjects.workload import fill
from harness.transport import Exit, Process
from harness.triage import triage_text

SETTLE = 2.0
"""Seconds of logcat that are read after the end, for a tombstone or a crash right after it."""
_GLANCE = 0.2
_LOGCAT = "exec logcat -b main -b system -b crash -v threadtime -T 1"


def run_app(job: Job, terms: Terms) -> Observation:
    case, transport = job.case, job.transport
    packages = apk.install(transport, job.version.files(), str(case.component).partition("/")[0])
    with contextlib.ExitStack() as stack:
        values = job.values
        if case.model:
            place = apk.readable_model(transport, case.model, case.model_at)
            values["model"] = stack.enter_context(place)
        _stop(job, packages)
        stack.callback(_stop, job, packages)
        ending = _Session(job, packages).run([fill(word, values) for word in case.args])
    seen = judge(ending, job.read(ending), terms)
    if seen.outcome is Outcome.PASS:
        note = "Outputs were not compared: only the app sees them"
        seen = replace(seen, notes=(*seen.notes, note))
    return seen


def _stop(job: Job, packages: list[str]) -> None:
    with contextlib.suppress(RackError):
        shell.attempt(job.transport, 'for name; do am force-stop "$name"; done', *packages)


class _Session:
    def __init__(self, job: Job, packages: list[str]) -> None:
        self._job = job
        self._marker = secrets.token_hex(8)
        self._app = AppLog(packages, self._marker)
        self._transcript = Transcript()
        self._report = Transcript()
        self._messages = ""
        self._proved = False

    def run(self, args: list[str]) -> Ending:
        machine = self._job.device.machine
        boot_id, status, lost = machine.system().boot_id, None, None
        try:
            with contextlib.closing(shell.start(self._job.transport, _LOGCAT)) as logcat:
                self._await_marker(logcat)
                status = self._watch(logcat, args)
            if machine.boot_id() != boot_id:
                lost = "the device restarted"
        except RackError as error:
            lost = str(error)
        app, transcript = self._app, self._transcript
        for part in self._report.parts():
            transcript.add(part.encode())
        output = transcript.parts()
        # An app that catches its error stays on the screen for ever, which is no hang.
        if status is None and triage_text(output).outcome not in (None, Outcome.HANG):
            status = Exit(code=1)
        if app.crashed:
            status = Exit(signal=app.signal) if app.signal else Exit(code=1)
        death = (death_of(app.pid, ends_of(output)) if app.pid else None) or Death()
        whole = transcript.whole and self._report.whole
        return Ending(output, transcript.take_log(), status, death, app.crashed, lost, whole)

    def _await_marker(self, logcat: Process) -> None:
        """Sent again until it shows, since logcat may start reading only after the first."""
        deadline = time.monotonic() + shell.TIMEOUT
        while not self._app.begun:
            if time.monotonic() > deadline:
                raise RackError("logcat shows nothing. Turn logging on in the developer options.")
            shell.run(self._job.transport, "write to logcat", 'log -t harness "$1"', self._marker)
            self._read(logcat, 1.0, lambda: self._app.begun)

    def _watch(self, logcat: Process, args: list[str]) -> Exit | None:
        case, app = self._job.case, self._app
        verb = ("start", "-S") if case.activity else ("instrument", "-w", "-r")
        target = ("-n", case.activity) if case.activity else (str(case.instrumentation),)
        deadline, status = time.monotonic() + self._job.timeout, None
        am = shell.start(self._job.transport, 'exec am "$@"', *verb, *args, *target)
        with contextlib.closing(am):
            while time.monotonic() < deadline:
                self._read(logcat, _GLANCE)
                status = status or shell.follow(am, time.monotonic() + _GLANCE, self._report.add)
                if status and (refusal := _refusal(self._report.parts()[0])):
                    raise RackError(f"cannot start {case.component}: {refusal}")
                over = (self._proved or app.gone) if case.activity else status
                if over or app.crashed:
                    break
            else:
                return None
        self._read(logcat, SETTLE)
        if case.instrumentation and not app.crashed:
            return self._test_result()
        return Exit(code=0 if self._proved else 1)

    def _test_result(self) -> Exit:
        """`am instrument` exits 0 whatever happened. A status of 0 is a test that passed."""
        report = "".join(self._report.parts())
        codes = set(re.findall(r"^INSTRUMENTATION_STATUS_CODE: (-?\d+)", report, re.MULTILINE))
        if "shortMsg=Process crashed" in report:
            self._app.crashed = True
        elif "INSTRUMENTATION_CODE: -1" in report and codes.isdisjoint({"-1", "-2"}):
            if "0" not in codes and (codes or "OK (0 tests)" in report):
                raise RackError(f"{self._job.case.component} ran no test to its end")
            return Exit(code=0)
        elif said := find(r"^INSTRUMENTATION_STATUS: stack=(.+)", report):
            self._report.add(f"{said}\n".encode())
        return Exit(code=1)

    def _read(self, logcat: Process, seconds: float, enough: Callable[[], bool] = bool) -> None:
        deadline = time.monotonic() + seconds
        with contextlib.suppress(TimeoutError):
            while time.monotonic() < deadline and not enough():
                if not (data := logcat.receive(deadline)):
                    raise RackError("logcat ended while the app was running")
                about, own = self._app.take(data)
                self._transcript.add(about)
                self._seek_proof(own.decode())

    def _seek_proof(self, messages: str) -> None:
        proof = self._job.case.proof
        if proof is None or self._proved or not messages:
            return
        self._messages = self._messages[-PART:] + messages
        if match := proof.search(self._messages):
            self._proved = True
            # Without logcat's columns, as a proof that starts with ^ needs it.
            start, end = line_around(self._messages, match.span())
            self._report.add(f"\n{self._messages[start:end]}\n".encode())


def _refusal(report: str) -> str | None:
    return find(r"^(?:Error: |INSTRUMENTATION_FAILED: |java\.lang\.Security)\S.*", report)
