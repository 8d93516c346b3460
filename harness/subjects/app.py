"""A workload that is an Android app: installed, started, and judged from logcat."""

import contextlib
import re
import secrets
import time
from collections.abc import Callable
from dataclasses import replace

from harness.capture.watch import Unwatched
from harness.devices.logcat import death_of
from harness.devices.machine import Death
from harness.errors import RackError
from harness.results.cell import Measurement, Observation, Outcome
from harness.subjects import apk, logs, shell
from harness.subjects.advice import with_advice
from harness.subjects.app_driver import driver_facts, driver_loads
from harness.subjects.app_output import AppOutput
from harness.subjects.applog import AppLog
from harness.subjects.evidence import Comparison, Ending, Evidence, Terms
from harness.subjects.frameworks.preset import NUMBER, find, timing
from harness.subjects.job import Job
from harness.subjects.judge import judge
from harness.subjects.transcript import PART, Transcript, ends_of
from harness.subjects.workload import fill
from harness.transport import Exit, Process

SETTLE = 2.0
"""Seconds of logcat that are read after the end, for a tombstone or a crash right after it."""
_GLANCE = 0.2
_MOST_SAMPLES = 10_000
_UNCHECKED = Comparison(
    Outcome.UNVERIFIED,
    'only the app sees its values. Give the workload a "reference" for what the app writes to '
    '{output}, or a "self_check": a line that it logs only after checking its own results',
)
_LOGCAT = "exec logcat -b main -b system -b crash -v threadtime -T 1"


def run_app(job: Job, terms: Terms) -> Observation:
    case, transport = job.case, job.transport
    job.device.app_facts = {"context": "app"}
    packages = apk.install(transport, job.version.files(), str(case.component).partition("/")[0])
    # An instrumentation runs in the process of the app that it tests, which is listed last.
    output, session = AppOutput(job, packages[-1]), _Session(job, packages)
    comparison = _UNCHECKED
    with contextlib.ExitStack() as stack:
        values = job.values | {"output": output.path}
        if case.model:
            place = apk.readable_model(transport, case.model, case.model_at)
            values["model"] = stack.enter_context(place)
        _stop(job, packages)
        stack.callback(_stop, job, packages)
        if case.reference_file:
            output.remove()
        updatable = job.device.machine.system().facts.driver_package is not None
        loads = driver_loads(transport) if updatable else ""
        ending = session.run([fill(word, values) for word in case.args])
        if updatable:
            later = "" if ending.lost else driver_loads(transport)
            job.device.app_facts |= driver_facts(loads, later, packages)
    reading = job.read(ending)
    if case.reference_file and ending.exit == Exit(code=0) and not ending.lost:
        comparison = output.compare(case.reference_file)
        output.remove()
    if case.timings:
        reading = replace(reading, measurements=session.measurements())
    # An app that catches its error stays on the screen for ever, which is no hang.
    if ending.exit is None and (reading.fallback or logs.logged_error(ending.output, case.api)):
        ending = replace(ending, exit=Exit(code=1))
    evidence = Evidence(ending, Unwatched("it cannot see into an app"), reading, comparison)
    seen = with_advice(judge(evidence, terms), ending.output)
    timed = {each.name for each in reading.measurements}
    untimed = [f'The app logged no time for "{name}"' for name in case.timings if name not in timed]
    return replace(seen, notes=(*seen.notes, *untimed))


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
        self._awaited = {line for line in (job.case.proof, job.case.self_check) if line}
        self._samples: dict[str, list[str]] = {name: [] for name in job.case.timings}

    def measurements(self) -> tuple[Measurement, ...]:
        return tuple(each for pair in self._samples.items() for each in timing(*pair))

    @property
    def _proved(self) -> bool:
        return self._job.case.proof not in self._awaited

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
        if app.crashed:
            status = Exit(signal=app.signal) if app.signal else Exit(code=1)
        death = Death()
        if app.pid:
            death = death_of(app.pid, ends_of(output)) or death
        whole = transcript.whole and self._report.whole
        return Ending(output, transcript.take_log(), status, death, app.crashed, lost, whole)

    def _await_marker(self, logcat: Process) -> None:
        """Logs a marker until it shows, since logcat may start reading only after the first."""
        deadline = time.monotonic() + shell.TIMEOUT
        while not self._app.begun:
            if time.monotonic() > deadline:
                raise RackError("logcat shows nothing. Turn logging on in the developer options.")
            shell.run(self._job.transport, "write to logcat", 'log -t harness "$1"', self._marker)
            self._read(logcat, 1.0, lambda: self._app.begun)

    def _watch(self, logcat: Process, args: list[str]) -> Exit | None:
        case, app = self._job.case, self._app
        if case.activity:
            command = ["start", "-S", *args, "-n", case.activity]
        else:
            command = ["instrument", "-w", "-r", *args, str(case.instrumentation)]
        deadline, status = time.monotonic() + self._job.timeout, None
        am = shell.start(self._job.transport, 'exec am "$@"', *command)
        with contextlib.closing(am):
            while time.monotonic() < deadline:
                self._read(logcat, _GLANCE)
                status = status or shell.follow(am, time.monotonic() + _GLANCE, self._report.add)
                refusal = status and _refusal(self._report.parts()[0])
                if refusal:
                    raise RackError(f"cannot start {case.component}: {refusal}")
                if case.activity:
                    # `am start` returns at once, so only the app's own lines tell its end.
                    over = not self._awaited or app.gone
                else:
                    over = status is not None
                if over or app.crashed:
                    break
            else:
                if not (case.activity and self._proved):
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
        else:
            said = find(r"^INSTRUMENTATION_STATUS: stack=(.+)", report)
            if said:
                self._report.add(f"{said}\n".encode())
        return Exit(code=1)

    def _read(self, logcat: Process, seconds: float, enough: Callable[[], bool] = bool) -> None:
        deadline = time.monotonic() + seconds
        with contextlib.suppress(TimeoutError):
            while time.monotonic() < deadline and not enough():
                data = logcat.receive(deadline)
                if not data:
                    raise RackError("logcat ended while the app was running")
                about, own = self._app.take(data)
                self._transcript.add(about)
                self._seek_lines(own.decode())
                self._note_times(own.decode())

    def _note_times(self, messages: str) -> None:
        for name, pattern in self._job.case.timings.items():
            times = [each for each in pattern.findall(messages) if re.fullmatch(NUMBER, each)]
            self._samples[name] = [*self._samples[name], *times][:_MOST_SAMPLES]

    def _seek_lines(self, messages: str) -> None:
        if not self._awaited or not messages:
            return
        self._messages = self._messages[-PART:] + messages
        for pattern in list(self._awaited):
            line = next(logs.lines_matching(pattern, [self._messages]), None)
            if line is not None:
                self._awaited.remove(pattern)
                # Without logcat's columns, as a pattern that starts with ^ needs it.
                self._report.add(f"\n{line}\n".encode())


def _refusal(report: str) -> str | None:
    return find(r"^(?:Error: |INSTRUMENTATION_FAILED: |java\.lang\.Security)\S.*", report)
