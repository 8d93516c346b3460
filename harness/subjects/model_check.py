"""A model on a runtime: does it run on the GPU, is it right, how fast, and which operator breaks.

The runs are: the CPU; the GPU under capture, once in each precision; and the GPU again, timed.
Each run on the GPU goes before the judge of workloads, and the worst verdict is the cell's.
"""

import io
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from harness.errors import RackError
from harness.models import values
from harness.models.formats import read_model
from harness.models.graph import Precision, Tensors
from harness.models.inputs import inputs_for
from harness.models.search import Culprit, Search
from harness.results import models as names
from harness.results.cell import Artifact, Measurement, Observation, Outcome, Stage
from harness.subjects.advice import with_advice
from harness.subjects.evidence import Comparison, Terms
from harness.subjects.frameworks.preset import timing
from harness.subjects.job import Job
from harness.subjects.judge import judge
from harness.subjects.model_runs import DeviceBench, ModelRuns, Result
from harness.subjects.model_values import Finding, Outputs, attempt
from harness.subjects.outputs import reference_tensors
from harness.subjects.runtimes.interface import Placement, Runtime
from harness.subjects.version import Source
from harness.subjects.wrong_kernel import by_kernels

_MOST_KEPT = 64 << 20
_MOST_NOTES = 16


def check_model(job: Job, terms: Terms, runtime: Runtime) -> Observation:
    assert job.case.model
    model = read_model(job.case.model)
    inputs = inputs_for(model, job.case.input_files)
    try:
        runs = ModelRuns(job, runtime, model)
    except RackError as error:
        steps = runtime.how_to_get or "Name another release, or a library, with --runtime."
        raise RackError(f"{str(error).rstrip('.')}. {steps}") from None
    with runs.enter():
        return _Check(job, terms, runtime, runs, inputs).observe()


class _Check:
    def __init__(
        self, job: Job, terms: Terms, runtime: Runtime, runs: ModelRuns, inputs: Tensors
    ) -> None:
        self._case, self._terms, self._runtime, self._runs = job.case, terms, runtime, runs
        self._model, self._inputs, self._job = runs.model, inputs, job
        self._precisions = (Precision.FP32,) if job.case.fp32 else runtime.precisions
        self._repeats = runtime.runs if job.case.runs is None else job.case.runs
        self._cpu = self._run_on_cpu()
        self._wanted = self._cpu.outputs
        """What the first inference should give."""

    def _run_on_cpu(self) -> Result:
        cpu = self._runs.on_cpu(self._inputs, self._repeats)
        if any(np.isnan(tensor).any() for tensor in (cpu.outputs or {}).values()):
            # Negative inputs may have reached a root or a logarithm.
            self._inputs = inputs_for(self._model, self._case.input_files, positive=True)
            cpu = self._runs.on_cpu(self._inputs, self._repeats)
        return cpu

    def observe(self) -> Observation:
        results = {}
        for precision in self._precisions:
            result = results[precision] = self._runs.watched(self._inputs, precision)
            # Nothing has been compared yet, so `unverified` is the best that a run can get.
            seen = judge(result.evidence, replace(self._terms, self_check=None))
            if result.outputs is None or seen.outcome is not Outcome.UNVERIFIED:
                return self._failure(result, precision)
        main = results[self._precisions[0]]
        finding, compared = self._compare(results)
        timed = self._runs.unwatched(self._inputs, self._precisions[0], self._repeats)
        if finding.comparison.outcome is not Outcome.WRONG:
            if timed.outputs is None or timed.evidence.reading.fallback:
                terms = replace(self._terms, self_check=None)
                return self._advised(judge(timed.evidence, terms), timed)
            finding = self._drifted(timed.outputs, main, compared) or finding
        finding = by_kernels(finding, self._job)
        if finding.comparison.outcome is Outcome.PASS and self._model.other_signatures:
            others = ", ".join(self._model.other_signatures)
            message = f"its first signature is right, but these did not run: {others}"
            finding = Finding(Comparison(Outcome.UNVERIFIED, message))

        evidence = replace(main.evidence, comparison=finding.comparison)
        seen = judge(evidence, self._terms)
        on_cpu = self._on_cpu(main.placement)
        if on_cpu and seen.outcome is not Outcome.WRONG:
            reading = replace(evidence.reading, fallback=on_cpu, stage=Stage.COMPILE)
            seen = judge(replace(evidence, reading=reading), self._terms)
            seen = replace(seen, notes=(*seen.notes, finding.comparison.message))
        notes = [*seen.notes, *_notes(main.placement, compared), *finding.notes]
        measurements = tuple(self._measurements(main, timed, compared))
        seen = replace(seen, notes=tuple(notes), measurements=measurements)
        seen = replace(seen, kernel=finding.kernel or seen.kernel)
        return self._blame(seen, finding.culprit)

    def _failure(self, result: Result, precision: Precision) -> Observation:
        evidence = replace(result.evidence, fails_on_cpu=self._cpu.outputs is None)
        seen = self._advised(judge(evidence, replace(self._terms, self_check=None)), result)
        if precision is not self._precisions[0]:
            seen = replace(seen, message=f"in {precision} only: {seen.message}")
        broke = seen.outcome in (Outcome.FAIL, Outcome.CRASH, Outcome.HANG) or seen.call
        search = self._search(precision)
        if not broke or seen.stage is Stage.LOAD or search is None:
            return seen
        found = attempt(search.failure)
        if isinstance(found, Culprit):
            return self._blame(replace(seen, message=f"{found}: {seen.message}"), found)
        why = found or "its parts do not fail"
        return replace(seen, notes=(*seen.notes, f"No operator is named, since {why}"))

    def _advised(self, seen: Observation, result: Result) -> Observation:
        return with_advice(seen, result.evidence.ending.output)

    def _search(self, precision: Precision) -> Search | None:
        graph = self._model.graph
        if graph is None or not graph.nodes or self._cpu.outputs is None:
            return None
        return Search(
            graph, self._inputs, DeviceBench(self._runs, precision, self._terms), precision
        )

    def _compare(
        self, results: dict[Precision, Result]
    ) -> tuple[Finding, dict[Precision, Outputs]]:
        got = {precision: each.outputs or {} for precision, each in results.items()}
        first = got[self._precisions[0]]
        if reference := self._case.reference_file:
            self._wanted = self._runtime.comparable(reference_tensors(reference, first))
        elif why := self._settle_cpu(first):
            message = f'its values were not checked, since {why}. Give it a "reference"'
            return Finding(Comparison(Outcome.UNVERIFIED, message)), {}
        assert self._wanted is not None
        limits = self._runtime.limits(self._model, self._inputs, self._cpu_error)
        compared = {
            precision: Outputs(self._case, self._model, precision, outputs, self._wanted, limits)
            for precision, outputs in got.items()
        }
        findings = []
        # In fp32 a fault stands out most clearly, so the search starts there.
        for precision in sorted(compared, key=lambda each: each is not Precision.FP32):
            findings.append(compared[precision].judge(self._search(precision)))
            if findings[-1].comparison.outcome is Outcome.WRONG:
                return findings[-1], compared
        unverified = (each for each in findings if each.comparison.outcome is not Outcome.PASS)
        return next(unverified, findings[-1]), compared

    def _cpu_error(self, inputs: Tensors) -> float | None:
        if self._case.reference_file or self._wanted is None:
            return None
        outputs = self._runs.on_cpu(inputs).outputs
        return _size(outputs, self._wanted) if outputs else None

    def _settle_cpu(self, got: Tensors) -> str | None:
        """Finds what the CPU's first inference gives, or says why it cannot be known.

        A model with state has moved on from those by the end of the timed run on the CPU.
        """
        last = self._cpu.outputs
        if last is None:
            return f"the model does not run on the CPU: {self._cpu.trouble}"
        if _size(got, last) <= values.FP16.plainly_right:
            return None
        self._wanted = self._runs.on_cpu(self._inputs).outputs
        if self._wanted and _size(self._wanted, last) <= values.FP32.plainly_right:
            return None
        again = self._runs.on_cpu(self._inputs).outputs
        if self._wanted and again and _size(again, self._wanted) <= values.FP32.plainly_right:
            return None
        self._wanted = None
        return "the CPU's outputs change from run to run"

    def _drifted(
        self, last: Tensors, main: Result, compared: dict[Precision, Outputs]
    ) -> Finding | None:
        """Whether the timed run gave other values than the run that was judged."""
        wanted = self._wanted if self._model.graph else self._cpu.outputs
        if not (compared and wanted and main.outputs):
            return None
        late = compared[self._precisions[0]].drift(last, wanted)
        if late is None or _size(last, main.outputs) <= values.FP32.plainly_right:
            return None
        message = f"right at first, but in a later inference {late}"
        return Finding(Comparison(Outcome.WRONG, message))

    def _on_cpu(self, placement: Placement) -> str | None:
        """What stays on the CPU and may not."""
        allowed = {name.lower() for name in self._case.cpu_ops}
        others = [name for name in placement.cpu_ops if name.lower() not in allowed]
        if not others:
            return placement.fallback
        return (
            f"operators ran on the CPU: {', '.join(others)}. To allow that, list them in "
            '--cpu-ops or "cpu_ops"'
        )

    def _measurements(
        self, main: Result, timed: Result, compared: dict[Precision, Outputs]
    ) -> Iterator[Measurement]:
        if timed.outputs is not None:
            yield from timing(names.INIT, timed.figures("init"))
            yield from timing(names.INFERENCE, timed.figures("inference"))
            yield from timed.placement.measurements
            for size in timed.figures("memory"):
                yield Measurement(names.PEAK_MEMORY, size, "bytes")
        # A slower CPU is no regression of the GPU's, so this has no `better`.
        for each in timing(names.CPU_INFERENCE, self._cpu.figures("inference")):
            yield replace(each, better=None)
        for precision, outputs in compared.items():
            if outputs.error is not None:
                main_one = precision is self._precisions[0]
                name = names.ERROR if main_one else f"{precision} {names.ERROR}"
                yield Measurement(name, outputs.error, "")
        placement = main.placement
        if placement.on_gpu is not None and placement.total:
            yield Measurement(names.ON_GPU, placement.on_gpu, "")
            yield Measurement(names.OPERATORS, placement.total, "")

    def _blame(self, seen: Observation, culprit: Culprit | None) -> Observation:
        """Names the operator, and keeps it as a model of its own."""
        if culprit is None or self._model.graph is None:
            return seen
        inputs = io.BytesIO()
        np.savez(inputs, *culprit.part.inputs.values())
        files = {
            f"{names.OPERATOR}{self._model.path.suffix}": self._model.graph.write(culprit.part),
            names.OPERATOR_INPUTS: inputs.getvalue(),
        }
        version = self._job.version
        if version.source is Source.PIP and len(version.locations) == 1:
            files[names.OPERATOR_RUNTIME] = version.locations[0].encode()
        kept = [Artifact.of(name, names.ARTIFACT_KIND, data) for name, data in files.items()]
        if sum(map(len, files.values())) > _MOST_KEPT:
            kept = []
        return replace(seen, op=culprit.name, artifacts=(*seen.artifacts, *kept))


def _size(got: Tensors, wanted: Tensors) -> float:
    return max(each.size for each in values.differences(got, wanted, values.FP16))


def _notes(placement: Placement, compared: dict[Precision, Outputs]) -> Iterator[str]:
    if placement.cpu_ops:
        yield f"On the CPU: {', '.join(placement.cpu_ops)}"
    for precision, outputs in compared.items():
        largest = sorted(outputs.differences, key=lambda each: -each.size)[:_MOST_NOTES]
        yield from (f"In {precision}, {each}" for each in largest)
