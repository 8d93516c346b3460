"""Runs of the program that runs a model. runtimes/program.md is its contract."""

import contextlib
import re
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from harness.capture.calls import Calls
from harness.capture.watch import Unwatched
from harness.errors import RackError
from harness.models import tensorfile
from harness.models.graph import Model, Part, Precision, Tensors
from harness.models.search import CannotRun
from harness.results.cell import Outcome, Stage
from harness.subjects import logs
from harness.subjects.evidence import Evidence, Terms
from harness.subjects.execution import Execution
from harness.subjects.frameworks.preset import NUMBER, Reading, find
from harness.subjects.job import Job
from harness.subjects.judge import judge
from harness.subjects.runtimes.interface import Placement, Runtime
from harness.subjects.workspace import Workspace
from harness.transport import Exit

SEARCH_SECONDS = 1800
"""After this the search for an operator starts no more runs."""
_MOST_OUTPUT = 1 << 30


@dataclass(frozen=True)
class Result:
    """Of one run."""

    evidence: Evidence
    outputs: Tensors | None
    """None unless it ended well."""
    placement: Placement
    text: str

    def figures(self, word: str) -> list[float]:
        """From the program's line that starts with that word."""
        return [float(each) for each in re.findall(NUMBER, _said(word, self.text) or "")]

    @property
    def trouble(self) -> str:
        ending = self.evidence.ending
        if ending.exit is None:
            return ending.lost or "it ran out of time"
        return logs.cause_of_ending(ending.output, bool(ending.exit.signal)) or "it gave no outputs"


class ModelRuns:
    def __init__(self, job: Job, runtime: Runtime, model: Model) -> None:
        self._job, self._runtime, self.model = job, runtime, model
        self._start = runtime.start(job)
        self._space = Workspace(job, self._start.argv, self._start.files, model.companions)
        self._execution = Execution(job, self._space, self._start.env)
        self._folder = Path()

    @contextlib.contextmanager
    def enter(self) -> Iterator[None]:
        with tempfile.TemporaryDirectory(prefix="harness-") as name, self._space.enter():
            self._folder = Path(name)
            yield

    def on_cpu(self, inputs: Tensors, runs: int = 0, part: Part | None = None) -> Result:
        argv = self._argv(inputs, part, "cpu", Precision.FP32, runs)
        with self._timing(runs):
            ending = self._execution.run(argv)
        return self._result(Evidence(ending, Unwatched("it ran on the CPU")), part)

    def watched(self, inputs: Tensors, precision: Precision, part: Part | None = None) -> Result:
        argv = self._argv(inputs, part, str(self._job.case.api), precision, 0, "--placement")
        return self._result(Evidence(*self._execution.watched(argv)), part)

    def unwatched(
        self, inputs: Tensors, precision: Precision, runs: int = 0, part: Part | None = None
    ) -> Result:
        """Capture and the runtime's log of placement would both add to its timings."""
        argv = self._argv(inputs, part, str(self._job.case.api), precision, runs)
        capture: Calls | Unwatched = Unwatched("this run was only for timings")
        with self._timing(runs):
            # A slow device that got through one inference has not hung in the tenth.
            ending = self._execution.run(argv, more_time=runs * self._execution.took)
        return self._result(Evidence(ending, capture), part)

    def _timing(self, runs: int) -> contextlib.AbstractContextManager[None]:
        """The runs before a timed one have warmed the device, so each waits for itself."""
        return self._job.timing() if runs else contextlib.nullcontext()

    def _argv(
        self,
        inputs: Tensors,
        part: Part | None,
        backend: str,
        precision: Precision,
        runs: int,
        *more: str,
    ) -> list[str]:
        model = "{model}"
        if part and self.model.graph:
            model = self._push(f"part{self.model.path.suffix}", self.model.graph.write(part))
        # A model that cannot be taken apart may have state. Its outputs on the CPU and on the GPU
        # then agree only after equally many inferences.
        if runs and (self.model.graph or self._runtime.clears_state):
            more = ("--stateless", *more)
        return [
            *self._start.argv,
            *("--model", model, "--inputs", self._push("inputs", tensorfile.encode(inputs))),
            *("--outputs", "{output}", "--backend", backend, "--precision", precision),
            *("--runs", str(runs), *more, *self._job.case.args),
        ]

    def _push(self, name: str, data: bytes) -> str:
        # A transport may know a file by its path, size and time, so no path is used twice.
        file = Path(tempfile.mkdtemp(dir=self._folder), name)
        for earlier in self._folder.glob(f"*/{name}"):
            earlier.unlink()
        file.write_bytes(data)
        return self._job.transport.push(file)

    def _result(self, evidence: Evidence, part: Part | None) -> Result:
        ending = evidence.ending
        text = "".join(ending.output)
        if ending.exit == Exit(code=2) and (reason := _said("error", text)):
            raise RackError(reason)
        placement = self._runtime.placement(text, self.model, self._job.case.api)
        stages = re.findall(rf"^harness: stage ({'|'.join(Stage)})$", text, re.MULTILINE)
        finished = find(r"^harness: done\b", text) is not None
        outputs = self._outputs(part) if finished and ending.exit == Exit(code=0) else None
        reading = Reading(
            proof=placement.proof,
            finished=outputs is not None,
            gpu=placement.gpu or _said("gpu", text),
            # What is only partly on the CPU is still compared and timed.
            fallback=None if placement.proof else placement.fallback,
            stage=placement.stage or (Stage(stages[-1]) if stages else None),
        )
        return Result(replace(evidence, reading=reading), outputs, placement, text)

    def _outputs(self, part: Part | None) -> Tensors | None:
        data = self._execution.take_output(_MOST_OUTPUT)
        try:
            outputs = tensorfile.decode(data or b"")
        except ValueError as error:
            raise RackError(f"the outputs that the program wrote are damaged: {error}") from None
        if part and len(outputs) == len(part.outputs):
            return dict(zip(part.outputs, outputs.values(), strict=True))
        if part or not outputs:
            return None
        # A runtime may list them in another order than the model does.
        if set(outputs) == set(self.model.outputs):
            return {name: outputs[name] for name in self.model.outputs}
        return self._runtime.comparable(outputs)


class DeviceBench:
    """Runs the parts of a model for `Search`."""

    def __init__(self, runs: ModelRuns, precision: Precision, terms: Terms) -> None:
        self._runs, self._precision, self._terms = runs, precision, terms
        self._deadline = time.monotonic() + SEARCH_SECONDS

    def on_cpu(self, part: Part) -> Tensors:
        self._check_time()
        return _outputs_of(self._runs.on_cpu(part.inputs, part=part), "CPU")

    def on_gpu(self, part: Part) -> Tensors:
        self._check_time()
        result = self._runs.watched(part.inputs, self._precision, part)
        # Right values from the CPU would clear the GPU of anything.
        graph = self._runs.model.graph
        whole = graph is not None and len(part.nodes) == len(graph.nodes)
        if whole and result.outputs and not result.placement.proof:
            raise CannotRun("once taken apart, the model stayed on the CPU")
        return _outputs_of(result, "GPU")

    def fails(self, part: Part) -> bool:
        self._check_time()
        result = self._runs.watched(part.inputs, self._precision, part)
        if result.evidence.ending.lost:
            raise CannotRun(result.evidence.ending.lost)
        seen = judge(result.evidence, self._terms)
        return seen.outcome in (Outcome.FAIL, Outcome.CRASH, Outcome.HANG) or bool(seen.call)

    def _check_time(self) -> None:
        if time.monotonic() > self._deadline:
            raise CannotRun(f"the search took over {SEARCH_SECONDS} s")


def _outputs_of(result: Result, where: str) -> Tensors:
    if result.outputs is None:
        raise CannotRun(f"a part of the model does not run on the {where}: {result.trouble}")
    return result.outputs


def _said(word: str, text: str) -> str | None:
    return find(rf"^harness: {word} (.+)", text)
