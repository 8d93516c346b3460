"""A workload that is a program: run on the GPU, with its evidence gathered for the judge."""

import re
import shlex
import signal
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from harness.capture.calls import Calls
from harness.capture.launch import exports
from harness.capture.watch import Unwatched, Watch
from harness.devices.machine import Death
from harness.errors import InputError, RackError
from harness.results.cell import Observation, Outcome
from harness.subjects import outputs, shell
from harness.subjects.advice import with_advice
from harness.subjects.evidence import NOT_COMPARED, Comparison, Ending, Evidence, Terms
from harness.subjects.frameworks.preset import SAMPLES, Launch, Reading, pooled
from harness.subjects.job import Job
from harness.subjects.judge import judge
from harness.subjects.transcript import Transcript
from harness.subjects.workload import fill
from harness.subjects.workspace import Workspace
from harness.transport import Exit

_SHELL_OPERATOR = re.compile(r"&&?|\|\|?|;|<|2?>>?|2>&1")


def run_program(job: Job, terms: Terms) -> Observation:
    case, preset = job.case, job.preset
    launch = Launch((*case.command, *case.args))
    if preset and not case.command:
        launch = preset.launch(job.request)
    space = Workspace(job, launch.argv)
    with space.enter():
        run = _Run(job, launch, space)
        evidence = run.gather()
        seen = judge(evidence, terms)
        if seen.outcome is Outcome.FAIL and not seen.call and run.fails_on_cpu():
            seen = judge(replace(evidence, fails_on_cpu=True), terms)
        elif launch.repeat and seen.measurements:
            evidence = run.with_more_samples(evidence)
            seen = judge(evidence, terms)
    if operator := next(filter(_SHELL_OPERATOR.fullmatch, launch.argv), None):
        note = f"No shell runs the command, so {operator} was only an argument"
        seen = replace(seen, notes=(*seen.notes, note))
    return with_advice(seen, evidence.ending.output)


class _Run:
    def __init__(self, job: Job, launch: Launch, space: Workspace) -> None:
        self._job, self._launch, self._space = job, launch, space
        words = (*launch.argv, *job.case.env.values())
        self._printed = bool(job.case.reference) and not any("{output}" in word for word in words)
        """Whether the output to compare is what the program prints."""
        self._deadline = time.monotonic() + job.timeout
        self._took = 0.0
        """Seconds that the latest run on the GPU took."""

    def gather(self) -> Evidence:
        job = self._job
        capture: Calls | Unwatched = Unwatched('the workload says "capture: false"')
        if job.case.capture:
            watch = Watch(job.transport, self._space.folder, job.device.machine.system().runner_abi)
            ending = self._on_gpu(watch.environment)
            if ending.lost:
                return Evidence(ending, Unwatched(ending.lost))
            segfaults = (Exit(signal=signal.SIGSEGV), Exit(code=128 + signal.SIGSEGV))
            capture = watch.collect(ending.log, segfaulted=ending.exit in segfaults)
        if not job.case.capture or (isinstance(capture, Unwatched) and capture.interfered):
            ending = self._on_gpu({})
        reading = job.read(ending)
        if ending.exit != Exit(code=0) or reading.fallback:
            return Evidence(ending, capture, reading)
        return Evidence(ending, capture, reading, self._compare(reading))

    def with_more_samples(self, first: Evidence) -> Evidence:
        """Runs it again until its timings have enough samples, or its time is used up.

        If a later run fails, the evidence is that run's.
        """
        taken = first.reading.measurements
        while max(len(each.samples) for each in taken) < SAMPLES:
            if time.monotonic() + self._took > self._deadline:
                break
            ending = self._on_gpu({})
            reading = self._job.read(ending)
            if ending.exit != Exit(code=0) or reading.fallback or not reading.measurements:
                return Evidence(ending, Unwatched("this run was only for timings"), reading)
            more = pooled(taken, reading.measurements)
            if more == taken:
                break
            taken = more
        return replace(first, reading=replace(first.reading, measurements=taken))

    def _on_gpu(self, watching: Mapping[str, str]) -> Ending:
        machine = self._job.device.machine
        boot_id = machine.system().boot_id
        transcript = Transcript()
        status, death, lost = None, Death(), None
        try:
            started = time.monotonic()
            status = self._execute(self._launch.argv, watching, transcript)
            self._took = time.monotonic() - started
            if self._printed:
                transcript.add(self._take_output() or b"")
            if status != Exit(code=0) and machine.boot_id() != boot_id:
                lost = "the device restarted"
            elif status and status.signal and (pid := self._pid()):
                death = machine.examine(pid)
        except RackError as error:
            lost = str(error)
        if death.cause:
            transcript.add(f"\n{death.cause}\n{death.backtrace}\n".encode())
        log = transcript.take_log()
        return Ending(transcript.parts(), log, status, death, lost=lost, whole=transcript.whole)

    def _compare(self, reading: Reading) -> Comparison:
        case = self._job.case
        if reference := case.reference_file:
            try:
                found = self._difference(self._take_output(), reference.read_bytes())
            except outputs.NotComparable as reason:
                raise InputError(f"cannot be a reference: {reason}.", reference) from None
            return _comparison(found, reference.name)
        if reading.compared:
            return Comparison(Outcome.PASS, f"Outputs: {reading.compared}")
        if not self._launch.cpu_argv:
            return Comparison(Outcome.UNVERIFIED, self._launch.unchecked or NOT_COMPARED.message)
        try:
            actual, expected = self._take_output(), self._from_cpu()
            found = self._difference(actual, expected)
            if found and self._difference(again := self._from_cpu(), expected):
                found = self._difference(actual, expected, same_inputs=False)
                if not found or self._difference(again, expected, same_inputs=False):
                    raise outputs.NotComparable("it changes from run to run")
        except outputs.NotComparable as reason:
            message = (
                f"its outputs were not compared with the CPU's: {reason}. Give it fixed inputs, "
                'or a "reference"'
            )
            return Comparison(Outcome.UNVERIFIED, message)
        return _comparison(found, "the CPU's")

    def fails_on_cpu(self) -> bool:
        if not self._launch.cpu_argv:
            return False
        status = self._execute(self._launch.cpu_argv, {}, Transcript())
        return bool(status and status.code)

    def _execute(
        self, argv: Sequence[str], more: Mapping[str, str], transcript: Transcript
    ) -> Exit | None:
        job, space = self._job, self._space
        own = {name: fill(text, space.values) for name, text in job.case.env.items()}
        output = shlex.quote(space.output)
        redirect = f">{output}" if self._printed else ""
        script = (
            f"{exports(own)}{space.preamble()}{exports(more)}"
            f'echo $$ >{output}.pid\nexec "$@" {redirect}'
        )
        words = [fill(word, space.values) for word in (space.program, *argv[1:])]
        process = shell.start(job.transport, script, *words, env={**self._launch.env, **job.env})
        try:
            return shell.follow(process, time.monotonic() + job.timeout, transcript.add)
        finally:
            process.close()

    def _pid(self) -> int | None:
        _, text = shell.attempt(self._job.transport, 'cat "$1.pid"', self._space.output)
        return int(text) if text.isdecimal() else None

    def _from_cpu(self) -> bytes:
        shell.run(self._job.transport, "remove a file", 'rm -f "$1"', self._space.output)
        if self._execute(self._launch.cpu_argv, {}, Transcript()) != Exit(code=0):
            raise outputs.NotComparable("the model does not run there")
        return self._take_output() or b""

    def _take_output(self) -> bytes | None:
        """None where the program wrote none."""
        transport, path = self._job.transport, self._space.output
        written, size = shell.attempt(transport, 'wc -c <"$1"', path)
        if not written:
            return None
        if int(size.split()[-1]) > outputs.MAX_BYTES:
            raise RackError(
                f"the output is over the {outputs.MAX_BYTES >> 20} MiB that is compared"
            )
        with tempfile.TemporaryDirectory(prefix="harness-") as folder:
            transport.pull(path, Path(folder, "output"))
            return Path(folder, "output").read_bytes()

    def _difference(
        self, actual: bytes | None, expected: bytes, same_inputs: bool = True
    ) -> str | None:
        launch, tolerance = self._launch, self._job.case.tolerance
        tolerance = launch.tolerance if tolerance is None else tolerance
        rule = outputs.Rule(
            tolerance, launch.least_scale, launch.layout, self._printed, same_inputs
        )
        found = outputs.difference(actual or b"", expected, rule)
        return "the program wrote no output" if actual is None else found


def _comparison(difference: str | None, against: str) -> Comparison:
    if difference is None:
        return Comparison(Outcome.PASS, f"Outputs match {against}")
    return Comparison(Outcome.WRONG, f"against {against}, {difference}")
