"""A workload that is a program: run on the GPU, with its evidence gathered for the judge."""

import re
import time
from dataclasses import replace

from harness.capture.watch import Unwatched
from harness.errors import InputError
from harness.models.graph import Model, Precision, Tensors
from harness.results.cell import Observation, Outcome
from harness.subjects import outputs
from harness.subjects.advice import with_advice
from harness.subjects.evidence import NOT_COMPARED, Comparison, Evidence, Terms
from harness.subjects.execution import Execution
from harness.subjects.frameworks.preset import SAMPLES, Launch, Reading, pooled
from harness.subjects.job import Job
from harness.subjects.judge import judge
from harness.subjects.model_values import Outputs
from harness.subjects.transcript import Transcript
from harness.subjects.workspace import Workspace
from harness.transport import Exit

_SHELL_OPERATOR = re.compile(r"&&?|\|\|?|;|<|2?>>?|2>&1")


def _launch_of(job: Job) -> Launch:
    if job.preset and not job.case.command:
        return job.preset.launch(job.request)
    return Launch((*job.case.command, *job.case.args))


def watch_program(job: Job) -> Evidence:
    """One run, whose values are compared with nothing."""
    launch = _launch_of(job)
    space = Workspace(job, launch.argv)
    with space.enter():
        ending, capture = Execution(job, space, launch.env).watched(launch.argv)
    return Evidence(ending, capture, job.read(ending))


def run_program(job: Job, terms: Terms) -> Observation:
    launch = _launch_of(job)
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
    changed = space.changed_file()
    if changed and not seen.outcome.failed:
        # The next run would be judged by what this one left.
        raise InputError("the program changed this file. Have it write to a new name.", changed)
    operator = next(filter(_SHELL_OPERATOR.fullmatch, launch.argv), None)
    if operator:
        note = f"No shell runs the command, so {operator} was only an argument"
        seen = replace(seen, notes=(*seen.notes, note))
    return with_advice(seen, evidence.ending.output)


class _Run:
    def __init__(self, job: Job, launch: Launch, space: Workspace) -> None:
        self._job, self._launch = job, launch
        words = (*launch.argv, *job.case.env.values())
        self._printed = bool(job.case.reference) and not any("{output}" in word for word in words)
        """Whether the output to compare is what the program prints."""
        self._deadline = time.monotonic() + job.timeout
        self._execution = Execution(job, space, launch.env, self._printed)

    def gather(self) -> Evidence:
        job = self._job
        ending, capture = self._execution.watched(self._launch.argv)
        if ending.lost:
            return Evidence(ending, capture)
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
            if time.monotonic() + self._execution.took > self._deadline:
                break
            ending = self._execution.run(self._launch.argv)
            reading = self._job.read(ending)
            if ending.exit != Exit(code=0) or reading.fallback or not reading.measurements:
                return Evidence(ending, Unwatched("this run was only for timings"), reading)
            more = pooled(taken, reading.measurements)
            if more == taken:
                break
            taken = more
        return replace(first, reading=replace(first.reading, measurements=taken))

    def _compare(self, reading: Reading) -> Comparison:
        case = self._job.case
        if self._launch.layout:
            return self._compare_model()
        reference = case.reference_file
        if reference:
            try:
                found = self._difference(self._execution.take_output(), reference.read_bytes())
            except outputs.NotComparable as reason:
                raise InputError(f"cannot be a reference: {reason}.", reference) from None
            return _comparison(found, reference.name)
        if reading.compared:
            return Comparison(Outcome.PASS, f"Outputs: {reading.compared}")
        if not self._launch.cpu_argv:
            return Comparison(Outcome.UNVERIFIED, self._launch.unchecked or NOT_COMPARED.message)
        try:
            found = self._difference(self._execution.take_output(), self._from_cpu())
        except outputs.NotComparable as reason:
            return _not_compared(str(reason))
        return _comparison(found, "the CPU's")

    def _compare_model(self) -> Comparison:
        """For a benchmark program, which writes a model's outputs as bare values."""
        case, layout = self._job.case, self._launch.layout
        assert case.model
        model = Model(case.model, ())
        got = outputs.bare_tensors(self._execution.take_output() or b"", layout)
        if got is None:
            return Comparison(Outcome.WRONG, "what the program wrote is not the model's outputs")

        def against(wanted: Tensors | None, ours: Tensors | None = got) -> Outputs:
            if wanted is None or ours is None:
                raise outputs.NotComparable("what it writes there is not the model's outputs")
            return Outputs(case, model, Precision.FP16, ours, wanted)

        if case.reference_file:
            return (
                against(outputs.reference_tensors(case.reference_file, got)).judge(None).comparison
            )
        try:
            wanted = outputs.bare_tensors(self._from_cpu(), layout)
            compared = against(wanted)
            comparison = compared.judge(None).comparison
            if comparison.outcome is Outcome.PASS:
                return comparison
            # The program makes up its own inputs, and they may differ from run to run.
            again = against(wanted, outputs.bare_tensors(self._from_cpu(), layout))
        except outputs.NotComparable as reason:
            return _not_compared(str(reason))
        # NaN is wrong on any inputs, unless the CPU gives it too.
        only_on_gpu = compared.error is None and again.error is not None
        if again.error == 0 or only_on_gpu:
            return comparison
        return _not_compared("it changes from run to run")

    def fails_on_cpu(self) -> bool:
        if not self._launch.cpu_argv:
            return False
        status = self._execution.execute(self._launch.cpu_argv, {}, Transcript())
        return bool(status and status.code)

    def _from_cpu(self) -> bytes:
        if self._execution.execute(self._launch.cpu_argv, {}, Transcript()) != Exit(code=0):
            raise outputs.NotComparable("the model does not run there")
        return self._execution.take_output() or b""

    def _difference(self, actual: bytes | None, expected: bytes) -> str | None:
        launch, tolerance = self._launch, self._job.case.tolerances.get("*")
        if not isinstance(tolerance, float):
            tolerance = launch.tolerance
        rule = outputs.Rule(tolerance, launch.least_scale, self._printed)
        # Compared even with no output, so that a bad reference is reported first.
        found = outputs.difference(actual or b"", expected, rule)
        if actual is None:
            return "the program wrote no output"
        return found


def _comparison(difference: str | None, against: str) -> Comparison:
    if difference is None:
        return Comparison(Outcome.PASS, f"Outputs match {against}")
    return Comparison(Outcome.WRONG, f"against {against}, {difference}")


def _not_compared(reason: str) -> Comparison:
    message = f"its outputs were not compared with the CPU's: {reason}"
    return Comparison(Outcome.UNVERIFIED, f'{message}. Give it fixed inputs, or a "reference"')
