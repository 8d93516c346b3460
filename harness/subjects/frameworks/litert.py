"""LiteRT and TensorFlow Lite: benchmark_model in a build, CompiledModel in a wheel."""

import math
from dataclasses import replace
from pathlib import Path

from harness.models.formats.flatbuffer import root_table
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
from harness.subjects.frameworks.wheel import launch_script, read_script

ADAPTER = r"Selected adapter: (.+?), arch="

_TYPES = {0: "<f4", 1: "<f2", 2: "<i4", 3: "u1", 4: "<i8", 6: "?", 7: "<i2", 9: "i1", 10: "<f8"}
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
    if not (split := find(f"({_SOME_ON_CPU})", text)):
        return None
    reason = find(r"not supported by GPU delegate:\s*\n(?:.*: )??(\w+: .+)", text)
    return f"{split} {reason}" if reason else split


def output_layout(model: Path) -> Layout:
    """Empty where an output has a type that is not compared, such as strings."""
    with root_table(model, b"TFL3", "a .tflite model") as root:
        graph = root.tables(2)[0]
        tensors = graph.tables(0)
        outputs = [(tensors[i].byte(1), tensors[i].integers(0)) for i in graph.integers(2)]
    if any(kind not in _TYPES for kind, _ in outputs):
        return ()
    return [(_TYPES[kind], math.prod(shape)) for kind, shape in outputs]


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
        tolerance=0.02,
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


def _launch_wheel(request: Request) -> Launch:
    if request.model:
        output_layout(request.model)
    return launch_script("litert", request)


def _read_wheel(text: str, request: Request) -> Reading:
    reading = read_script(text)
    adapter = find(ADAPTER, text)
    if partial := partial_delegation(text):
        return replace(reading, gpu=adapter, fallback=partial, stage=Stage.COMPILE)
    on_vulkan = find(r"Selected adapter: .*backend=Vulkan.*", text)
    # The adapter is chosen inside the call that compiles.
    stage = Stage.LOAD if reading.stage and not adapter else reading.stage
    return replace(reading, gpu=adapter, proof=reading.proof and on_vulkan, stage=stage)


PRESET = Preset(
    native=Program((Api.OPENCL, Api.GLES), _launch, _read),
    wheel=Program((Api.VULKAN,), _launch_wheel, _read_wheel),
)
