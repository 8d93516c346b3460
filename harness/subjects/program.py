"""A workload that is a program: run on the GPU, judged, then compared with what it should give."""

import re
import shlex
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from harness.capture.launch import exports
from harness.devices.machine import Death
from harness.errors import InputError, RackError
from harness.results.cell import Observation, Outcome, Stage
from harness.subjects import outputs, shell
from harness.subjects.frameworks.preset import Launch, Reading
from harness.subjects.job import Ending, Job, Watcher
from harness.subjects.judge import Terms, judge
from harness.subjects.transcript import Transcript
from harness.subjects.workload import fill
from harness.subjects.workspace import Workspace
from harness.transport import Exit
from harness.triage import triage_text

_SHELL_OPERATOR = re.compile(r"&&?|\|\|?|;|<|2?>>?|2>&1")


def run_program(job: Job, terms: Terms, watcher: Watcher | None) -> Observation:
    case, preset = job.case, job.preset
    launch = Launch((*case.command, *case.args))
    if preset and not case.command:
        launch = preset.launch(job.request)
    space = Workspace(job, launch.argv)
    with space.enter():
        run = _Run(job, launch, space)

        def judged(watching: Mapping[str, str]) -> tuple[Ending, Reading, Observation]:
            ending = run.on_gpu(watching)
            reading = job.read(ending)
            return ending, reading, judge(ending, reading, terms)

        ending, reading, seen = judged(
            watcher.environment(job.transport, space.folder) if watcher else {}
        )
        if watcher and not ending.lost and watcher.interfered(seen, job.transport, space.folder):
            ending, reading, seen = judged({})
        if seen.outcome is Outcome.PASS:
            seen = run.compared(seen, reading)
        elif seen.outcome is Outcome.FAIL and triage_text(ending.output).stage is None:
            seen = run.blamed(seen)
        if watcher and not ending.lost:
            seen = watcher.revise(seen, job.transport, space.folder)
    if operator := next(filter(_SHELL_OPERATOR.fullmatch, launch.argv), None):
        seen = _noted(seen, f"No shell runs the command, so {operator} was only an argument")
    return seen


class _Run:
    def __init__(self, job: Job, launch: Launch, space: Workspace) -> None:
        self._job, self._launch, self._space = job, launch, space
        words = (*launch.argv, *job.case.env.values())
        self._printed = bool(job.case.reference) and not any("{output}" in word for word in words)
        """Whether the output to compare is what the program prints."""

    def on_gpu(self, watching: Mapping[str, str]) -> Ending:
        machine = self._job.device.machine
        boot_id = machine.system().boot_id
        transcript = Transcript()
        status, death, lost = None, Death(), None
        try:
            status = self._execute(self._launch.argv, watching, transcript)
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

    def compared(self, seen: Observation, reading: Reading) -> Observation:
        case = self._job.case
        if reference := case.reference_file:
            try:
                found = self._difference(self._take_output(), reference.read_bytes())
            except outputs.NotComparable as reason:
                raise InputError(f"cannot be a reference: {reason}.", reference) from None
            return _checked(seen, found, reference.name)
        if reading.compared:
            return _noted(replace(seen, read_back=True), f"Outputs: {reading.compared}")
        if not self._launch.cpu_argv:
            return _noted(seen, 'Outputs were not compared: the workload has no "reference"')
        try:
            actual, expected = self._take_output(), self._from_cpu()
            found = self._difference(actual, expected)
            if found and self._difference(again := self._from_cpu(), expected):
                found = self._difference(actual, expected, same_inputs=False)
                if not found or self._difference(again, expected, same_inputs=False):
                    raise outputs.NotComparable("it changes from run to run")
        except outputs.NotComparable as reason:
            return _noted(seen, f"Outputs were not compared with the CPU's: {reason}")
        return _checked(seen, found, "the CPU's")

    def blamed(self, seen: Observation) -> Observation:
        """A model that does not run on the CPU either says nothing about the GPU."""
        if not self._launch.cpu_argv:
            return seen
        status = self._execute(self._launch.cpu_argv, {}, Transcript())
        if status is None or not status.code:
            return seen
        message = f"it fails on the CPU too, so check the model and the arguments: {seen.message}"
        return Observation(outcome=Outcome.ERROR, message=message, log=seen.log)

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


def _noted(seen: Observation, note: str) -> Observation:
    return replace(seen, notes=(*seen.notes, note))


def _checked(seen: Observation, difference: str | None, against: str) -> Observation:
    if difference is None:
        return _noted(replace(seen, read_back=True), f"Outputs match {against}")
    return replace(
        seen,
        outcome=Outcome.WRONG,
        stage=Stage.EXECUTION,
        stage_source="check",
        stages={**seen.stages, Stage.EXECUTION: Outcome.WRONG},
        message=f"against {against}, {difference}",
        read_back=True,
        measurements=(),
    )
