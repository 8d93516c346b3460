"""llama.cpp, through its library. native/llama.c makes the calls."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING

from harness.models.graph import Model, Precision, Tensors
from harness.results.cell import Api, Measurement, Stage
from harness.runner.build import build
from harness.runner.products import MODEL_RUNNER
from harness.subjects.frameworks.llamacpp import environment
from harness.subjects.frameworks.preset import find, timing
from harness.subjects.runtimes import model_runner
from harness.subjects.runtimes.interface import CpuError, Placement, Runtime, Start
from harness.subjects.version import Source, Version
from harness.subjects.workload import Workload

if TYPE_CHECKING:
    from harness.models.values import Limits
    from harness.subjects.job import Job

_NEW_ENOUGH = b"llama_flash_attn_type_name"
"""A function that came in September 2025, when every layer began to go to the GPU by default."""
_SPLIT = re.compile(r"^harness: split #(\d+): (\S+) # \d+ inputs(.*)", re.MULTILINE)
_GPU = re.compile(r"Vulkan|OpenCL")
_FULL_NAMES = {"FLASH_ATTN": "FLASH_ATTN_EXT"}
"""The log cuts a name to ten letters."""


class LlamaCpp(Runtime):
    name = "llama.cpp"
    suffixes = (".gguf",)
    conda_package = "llama.cpp"
    default = "conda:llama.cpp=9222"
    how_to_get = (
        "Build llama.cpp for the device with -DBUILD_SHARED_LIBS=ON and -DGGML_VULKAN=ON or "
        "-DGGML_OPENCL=ON, and give --runtime the folder of its libllama.so."
    )
    # It chooses a precision for each operator.
    precisions = (Precision.FP16,)
    clears_state = True

    def apis(self, version: Version) -> tuple[Api, ...]:
        if version.source is Source.CONDA:
            return (Api.VULKAN,)
        if version.source is Source.PIP:
            return ()
        libraries = model_runner.libraries_of(version)
        builds = [each for each in libraries if each.name.startswith("libllama.so")]
        usable = builds and all(_NEW_ENOUGH in each.read() for each in builds)
        if not usable and not version.source.archived:
            return ()
        names = {each.name for each in libraries}
        if "libggml-opencl.so" in names and "libggml-vulkan.so" not in names:
            return (Api.OPENCL, Api.VULKAN)
        return (Api.VULKAN, Api.OPENCL)

    def takes(self, case: Workload) -> bool:
        """A workload's `args` are those of llama-bench."""
        return not case.args

    def start(self, job: "Job") -> Start:
        if job.version.source is Source.CONDA:
            # It stays in its environment, where it finds MKL.
            library = str(job.version.path / "lib/libllama.so")
            runner = build(MODEL_RUNNER, job.device.machine.system().runner_abi)
            argv = ("./harness-model", "--runtime", "llama", "--library", library)
            start = Start(argv, files={"harness-model": runner})
        else:
            start = model_runner.start(job, self.name)
        return replace(start, env=environment(job.request))

    def placement(self, log: str, model: Model, api: Api | None) -> Placement:
        on_gpu, on_cpu = 0, []
        for number, backend, names in _SPLIT.findall(log):
            operators = [_FULL_NAMES.get(name, name) for name in names.split()]
            if _GPU.search(backend):
                on_gpu += len(operators)
            else:
                # The embeddings are looked up on the CPU by design, before anything else.
                on_cpu += [name for name in operators if (number, name) != ("0", "GET_ROWS")]
        if "harness: done" in log and "harness: gpu " not in log:
            return Placement(fallback=f"llama.cpp found no {api} device", stage=Stage.LOAD)
        if on_cpu and not on_gpu:
            return Placement(fallback="every operator stayed on the CPU", stage=Stage.COMPILE)
        return Placement(
            proof=f"{on_gpu} operators ran on the GPU" if on_gpu else None,
            on_gpu=on_gpu,
            total=on_gpu + len(on_cpu),
            cpu_ops=tuple(dict.fromkeys(on_cpu)),
            measurements=_rates(log),
        )

    # The imports wait, so that collecting cases need not load numpy.
    def comparable(self, outputs: Tensors) -> Tensors:
        from harness.models.logits import centred

        return {name: centred(logits) for name, logits in outputs.items()}

    def limits(self, model: Model, inputs: Tensors, on_cpu: CpuError) -> "Limits":
        from harness.models.logits import FLOAT_WEIGHTS, limits_for_quantised, shifted

        if not model.coarse:
            return FLOAT_WEIGHTS
        return limits_for_quantised(on_cpu(shifted(inputs)))


def _rates(log: str) -> tuple[Measurement, ...]:
    every = re.findall(r"^harness: tokens/s (\S+) (\S+)", log, re.MULTILINE)
    # Those before the timed inferences compile the kernels and warm the GPU up.
    times = (find(r"^harness: inference (.+)", log) or "").split()
    timed = every[len(every) - len(times) :]
    return (
        *timing("prefill", (rate for rate, _ in timed), "tokens/s"),
        *timing("decode", (rate for _, rate in timed), "tokens/s"),
    )
