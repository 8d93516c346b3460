"""MediaPipe: a vision task in a wheel. Its LLM engine runs in an app, or as litert_lm_main."""

import re
from dataclasses import replace

from harness.results.cell import Api, Stage
from harness.subjects.frameworks import litert_lm
from harness.subjects.frameworks.litert import partial_delegation
from harness.subjects.frameworks.preset import (
    NUMBER,
    Launch,
    Preset,
    Program,
    Reading,
    Request,
    find,
    timing,
)
from harness.subjects.scripts import script_command


def _launch(request: Request) -> Launch:
    model = ("--model={model}",) if request.model else ()
    argv = (*script_command("mediapipe"), *model, "--output={output}", *request.args)
    # Its results are confidences, and the GPU resamples the picture in its own way.
    return Launch(
        argv,
        env={"EGL_PLATFORM": "surfaceless"},
        cpu_argv=(*argv, "--cpu"),
        tolerance=0.1,
        least_scale=1.0,
    )


def _read(text: str, request: Request) -> Reading:
    stages = re.findall(rf"^harness: stage ({'|'.join(Stage)})$", text, re.MULTILINE)
    inferences = find(r"^harness: inference (.+)", text) or ""
    reading = Reading(
        finished=find(r"^harness: done\b", text) is not None,
        stage=Stage(stages[-1]) if stages else None,
        measurements=(
            *timing("initialization", [find(rf"^harness: init ({NUMBER})", text)]),
            *timing("inference", re.findall(NUMBER, inferences)),
        ),
    )
    renderer = find(r"GL version: .*, renderer: (.+)", text)
    on_cpu = partial_delegation(text) or find(r"Created TensorFlow Lite XNNPACK delegate.*", text)
    if on_cpu:
        return replace(reading, gpu=renderer, fallback=on_cpu, stage=Stage.COMPILE)
    delegate = find(r"Created TensorFlow Lite delegate for GPU", text)
    if reading.stage and not renderer:
        # Without a renderer it never had a GL context, however far the script got.
        reading = replace(reading, stage=Stage.LOAD)
    return replace(reading, gpu=renderer, proof=renderer and delegate)


PRESET = Preset(
    native=litert_lm.PRESET.native,
    wheel=Program((Api.GLES,), _launch, _read, needs_model=False),
)
