"""LiteRT and TensorFlow Lite: benchmark_model in a build."""

import math
from pathlib import Path

from harness.models.formats.tflite import output_types
from harness.results.cell import Api, Stage
from harness.subjects.frameworks.preset import (
    NUMBER,
    Launch,
    Layout,
    Preset,
    Program,
    Reading,
    Request,
    defaults,
    find,
    timing,
)

ADAPTER = r"Selected adapter: (.+?), arch="

_SOME_ON_CPU = (
    r"(?:First )?\d+ operations will run on the GPU, and the remaining [1-9].*"
    r"|No operations will run on the GPU.*"
    r"|Explicitly applied GPU delegate, and the model graph will be partially.*"
    r"|Though GPU delegate is explicitly applied.*"
    r"|Replacing (?P<taken>\d+) out of (?!(?P=taken) )\d+ node\(s\) with delegate "
    r"\((?:TfLiteGpuDelegate|LITERT_CL|LITERT_WEBGPU)\w*\)"
)


def partial_delegation(text: str) -> str | None:
    """What the GPU delegate says of operations that it left to the CPU."""
    split = find(f"({_SOME_ON_CPU})", text)
    if not split:
        return None
    reason = find(r"not supported by GPU delegate:\s*\n(?:.*: )??(\w+: .+)", text)
    return f"{split} {reason}" if reason else split


def output_layout(model: Path) -> Layout:
    """Empty where an output has a type that is not compared, such as strings."""
    layout = []
    for kind, shape in output_types(model):
        if kind is None:
            return ()
        layout.append((kind, math.prod(shape)))
    return layout


def _launch(request: Request) -> Launch:
    program = ("benchmark_model", "--graph={model}", "--output_filepath={output}")
    backend = "gl" if request.api == Api.GLES else "cl"
    gpu = ("--use_gpu=true", f"--gpu_backend={backend}", "--require_full_delegation=true")
    runs = defaults(request.args, {"--num_runs": ["--num_runs=20"]})
    once = ("--num_runs=1", "--min_secs=0", "--warmup_runs=0", "--warmup_min_secs=0")
    inputs = [word for word in request.args if word.startswith(("--input_", "--signature_"))]
    layout = output_layout(request.model) if request.model else ()
    return Launch(
        (*program, *gpu, *runs, *request.args),
        cpu_argv=(*program, *once, *inputs) if layout else (),
        layout=layout,
        repeat=True,
    )


def _read(text: str, request: Request) -> Reading:
    partial = partial_delegation(text) or find(r"Disallowed CPU fallback detected", text)
    whole = find(r"Explicitly applied GPU delegate, and the model graph will be completely.*", text)
    stage = None
    if partial or ("Replacing " in text and not whole):
        stage = Stage.COMPILE
    elif "Running benchmark for at least" in text:
        stage = Stage.EXECUTION
    average = find(rf"Inference \(avg\): ({NUMBER})", text)
    initialization = find(rf"Inference timings in us: Init: ({NUMBER})", text)
    return Reading(
        proof=whole,
        finished=average is not None,
        # An app carries on without the delegate here. Only the benchmark stops.
        fallback=partial or find(r"Failed to apply GPU delegate", text),
        stage=stage,
        measurements=(
            *timing("initialization", [initialization], scale=1e-3),
            *timing("inference", [average], scale=1e-3),
        ),
    )


PRESET = Preset(native=Program((Api.OPENCL, Api.GLES), _launch, _read))
