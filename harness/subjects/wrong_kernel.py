"""Which of a workload's kernels gives wrong values."""

import shlex
from contextlib import closing
from dataclasses import replace
from functools import partial

from harness.capture.launches.bench import Bench, Reference, cpu_driver
from harness.capture.launches.locate import RecordedRun, locate, trouble_of
from harness.capture.launches.search import Located
from harness.capture.library import Keeping
from harness.capture.watch import Unwatched
from harness.devices.device import Device
from harness.errors import HarnessError, RackError
from harness.models.graph import Precision
from harness.project import SUBJECT, name_of, project_root
from harness.results.cell import Observation, Outcome
from harness.subjects.evidence import Comparison
from harness.subjects.job import Job
from harness.subjects.logs import cause_of_ending
from harness.subjects.model_values import Finding
from harness.subjects.single_run import precisions_of, watch_once
from harness.subjects.version import Source


def locate_in(job: Job, reference: Device, budget: int | None = None) -> Located:
    """In each of its precisions. Raises RackError or InputError."""
    located = Located()
    with Bench(job.device, job.timeout) as suspect, Reference(reference) as healthy:
        # In fp32 a fault stands out most clearly.
        for precision in sorted(precisions_of(job), key=lambda each: each is not Precision.FP32):
            located.add(locate(partial(_record, job, precision), suspect, healthy, budget))
            if located.guilty:
                break
    return located


def _record(job: Job, precision: Precision, keeping: Keeping) -> RecordedRun:
    evidence = watch_once(replace(job, keeping=keeping), precision)
    if isinstance(evidence.capture, Unwatched):
        raise RackError(f"its launches could not be recorded: {evidence.capture.reason}")
    assert evidence.capture.launches
    ending = evidence.ending
    trouble = trouble_of(ending.exit)
    if trouble and ending.exit:
        cause = cause_of_ending(ending.output, bool(ending.exit.signal))
        trouble += f": {cause[:300].rstrip('.')}" if cause else ""
    return RecordedRun(evidence.capture.launches, trouble)


def by_kernels(finding: Finding, job: Job) -> Finding:
    """Compares the launches of a model that is wrong or in doubt, and has no guilty operator.

    None of the recorded data goes into the finding.
    """
    wrong = finding.comparison.outcome is Outcome.WRONG
    if not (wrong or finding.suspicion) or finding.culprit or not job.case.capture:
        return finding
    try:
        with closing(cpu_driver()) as reference:
            located = locate_in(job, reference)
    except (HarnessError, OSError) as error:
        return replace(finding, notes=(f"No kernel is named, since {error}"[:1000],))
    if located.guilty is None:
        return replace(finding, notes=(f"No kernel is named. {located.tally}",))
    launch = located.guilty.launch
    place = f"{launch.title}, launch {launch.number}"
    return Finding(
        Comparison(Outcome.WRONG, f"{place}: {finding.suspicion or finding.comparison.message}"),
        kernel=launch.title,
        notes=(f"{place}, against the CPU driver: {located.guilty.verdict.message}",),
    )


def with_next_step(seen: Observation, job: Job) -> Observation:
    """Points a `wrong` cell to `harness locate`."""
    if seen.outcome is not Outcome.WRONG or not job.case.capture:
        return seen
    note = f"To get the wrong kernel as a case of its own: {_command(job)}"
    return replace(seen, notes=(*seen.notes, note))


def _command(job: Job) -> str:
    case, version = job.case, job.version
    file = name_of(case.file, project_root())
    if case.file.name == SUBJECT:
        words = [f"{file}::{case.name}", "--version", version.version]
    else:
        prefix = "conda:" if version.source is Source.CONDA else ""
        words = [file, "--runtime", prefix + ",".join(version.locations)]
        for name, path in case.inputs:
            words += ["--input", f"{name}={path}" if name else path]
    return shlex.join(
        ["harness", "locate", *words, "--device", job.device.entry.name, "--out", "wrong-kernel"]
    )
