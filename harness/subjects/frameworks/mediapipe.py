"""MediaPipe: a vision task in a wheel. Its LLM engine runs in an app, or as litert_lm_main."""

from dataclasses import replace

from harness.results.cell import Api, Stage
from harness.subjects.frameworks import litert_lm
from harness.subjects.frameworks.litert import partial_delegation
from harness.subjects.frameworks.preset import Launch, Preset, Program, Reading, Request, find
from harness.subjects.frameworks.wheel import launch_script, read_script


def _launch(request: Request) -> Launch:
    # Its results are confidences, and the GPU resamples the picture in its own way.
    launch = replace(launch_script("mediapipe", request), tolerance=0.1, least_scale=1.0)
    return replace(launch, env={"EGL_PLATFORM": "surfaceless"})


def _read(text: str, request: Request) -> Reading:
    reading = read_script(text)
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
