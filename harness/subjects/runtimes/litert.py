"""LiteRT's compiled model, and TensorFlow Lite before it with its GPU delegate."""

import re

from harness.models.graph import Model
from harness.results.cell import Api, Stage
from harness.subjects.frameworks.preset import find
from harness.subjects.runtimes.interface import Placement
from harness.subjects.runtimes.model_runner import LibraryRuntime

_SPLIT = r"(\d+) operations will run on the GPU, and the remaining (\d+)"
_UNSUPPORTED = r"not supported by GPU delegate:\s*\n((?:.*\n)*?).*operations will run on the GPU"
_REPLACED = r"Replacing (\d+) out of (\d+) node\(s\) with delegate \((?:TfLiteGpu|LITERT_)"
"""Only Android's builds print it."""
_BACK_ENDS = {
    Api.OPENCL: ("OpenCL", "LITERT_CL"),
    Api.GLES: ("OpenGL", "LITERT_OPENGL"),
}
"""What the delegate calls each API, and what LiteRT calls that API's delegate."""


class LiteRt(LibraryRuntime):
    name = "litert"
    suffixes = (".tflite",)
    packages = ("ai-edge-litert", "ai-edge-litert-nightly")
    default = "ai-edge-litert==2.4.1"

    def placement(self, log: str, model: Model, api: Api | None) -> Placement:
        return gpu_placement(log, model, api)


def gpu_placement(log: str, model: Model, api: Api | None) -> Placement:
    """TFLite, LiteRT and LiteRT-LM have the GPU delegate, and so its lines, in common."""
    no_gpu = "LiteRT found no GPU" if "harness: done" in log else None
    if api in _BACK_ENDS:
        name, delegate = _BACK_ENDS[api]
        # Android's builds print the second line, and may keep the first for logcat.
        taken = find(rf"Initializ(?:ed|ing) {name}-based API.*", log) or find(
            rf"Replacing [1-9]\d* out of \d+ node\(s\) with delegate \({delegate}\)", log
        )
        placement = delegation(log, model, proof=taken, gpu=None)
        if no_gpu and not (taken or placement.fallback):
            return Placement(fallback=f"{no_gpu} through {name}", stage=Stage.LOAD)
        return placement
    adapter = find(r"Selected adapter: (.+?), arch=", log)
    if not adapter:
        # The adapter is chosen inside the call that compiles.
        return Placement(fallback=no_gpu, stage=Stage.LOAD)
    on_vulkan = find(r"Selected adapter: .*backend=Vulkan.*", log)
    taken = on_vulkan and find(r"Initializing WebGPU-based API from graph", log)
    return delegation(log, model, proof=taken, gpu=adapter)


def delegation(log: str, model: Model, proof: str | None, gpu: str | None) -> Placement:
    """What the GPU delegate says of the operators that it left. Of the others it says nothing."""
    listed = find(_UNSUPPORTED, log) or ""
    cpu_ops = tuple(dict.fromkeys(re.findall(r"^(?:CUSTOM )?(\w+):", listed, re.MULTILINE)))
    if "No operations will run on the GPU" in log:
        fallback = f"the GPU takes none of its operators: {' '.join(listed.split())[:500]}"
        return Placement(gpu=gpu, cpu_ops=cpu_ops, fallback=fallback, stage=Stage.COMPILE)
    split = re.search(_SPLIT, log)
    if split is None:
        for taken, offered in re.findall(_REPLACED, log):
            if taken != offered:
                fewer = f"the GPU delegate took only {taken} of {offered} operators"
                return Placement(proof, gpu, int(taken), int(offered), (), fewer)
        total = len(model.graph.nodes) if model.graph and proof else None
        return Placement(proof, gpu, total, total)
    on_gpu, on_cpu = int(split[1]), int(split[2])
    unnamed = split[0] + " will run on the CPU" if on_cpu and not cpu_ops else None
    return Placement(proof, gpu, on_gpu, on_gpu + on_cpu, cpu_ops, unnamed)
