"""LiteRT-LM, the successor of MediaPipe's LLM engine: litert_lm_main."""

import re

from harness.results.cell import Api, Stage
from harness.subjects.frameworks.litert import ADAPTER, partial_delegation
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

_BACKENDS = {
    Api.OPENCL: ("OpenCL", "LITERT_CL"),
    Api.VULKAN: ("WebGPU", "LITERT_WEBGPU"),
    Api.GLES: ("OpenGL", "LITERT_OPENGL"),
}


def _launch(request: Request) -> Launch:
    # Later releases always measure, and --undefok has them ignore the flag that they lack.
    measure = ("--undefok=benchmark", "--benchmark")
    return Launch(
        ("litert_lm_main", "--backend=gpu", "--model_path={model}", *measure, *request.args),
        repeat=True,
    )


def _read(text: str, request: Request) -> Reading:
    backend, delegate = _BACKENDS[request.api or Api.OPENCL]
    decode = re.findall(rf"Decode Speed: ({NUMBER})", text)
    partial = partial_delegation(text)
    initialized = find(rf"Initializ(?:ed|ing) {backend}-based API.*", text)
    delegated = find(rf"Replacing \d+ out of .* delegate \({delegate}\)", text)
    return Reading(
        proof=initialized or delegated,
        finished=any(float(speed) > 0 for speed in decode),
        gpu=find(ADAPTER, text),
        fallback=partial,
        stage=Stage.COMPILE if partial else None,
        measurements=(
            *timing("prefill", re.findall(rf"Prefill Speed: ({NUMBER})", text), "tokens/s"),
            *timing("decode", decode, "tokens/s"),
        ),
    )


PRESET = Preset(native=Program((Api.OPENCL, Api.VULKAN), _launch, _read))
