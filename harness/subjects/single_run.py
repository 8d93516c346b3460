"""One run of a workload under capture, whose values are compared with nothing."""

from harness.models.formats import read_model
from harness.models.graph import Precision
from harness.models.inputs import inputs_for
from harness.subjects.evidence import Evidence
from harness.subjects.job import Job
from harness.subjects.model_runs import ModelRuns
from harness.subjects.program import watch_program
from harness.subjects.runtimes import runtime_for


def precisions_of(job: Job) -> tuple[Precision, ...]:
    """Those that it runs in, the usual one first. A program chooses for itself."""
    runtime = runtime_for(job.case, job.version)
    if runtime is None or job.case.fp32:
        return (Precision.FP32,)
    return tuple(runtime.precisions)


def watch_once(job: Job, precision: Precision) -> Evidence:
    runtime = runtime_for(job.case, job.version)
    if runtime is None:
        return watch_program(job)
    assert job.case.model
    model = read_model(job.case.model)
    runs = ModelRuns(job, runtime, model)
    with runs.enter():
        return runs.watched(inputs_for(model, job.case.input_files), precision).evidence
