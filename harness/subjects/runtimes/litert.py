"""LiteRT's compiled model."""

import re
from typing import TYPE_CHECKING

from harness.models.graph import Model
from harness.results.cell import Api, Stage
from harness.subjects.frameworks.preset import find
from harness.subjects.runtimes.interface import Placement, Runtime, Start
from harness.subjects.runtimes.script import start_script
from harness.subjects.version import Source, Version

if TYPE_CHECKING:
    from harness.subjects.job import Job

_SPLIT = r"(\d+) operations will run on the GPU, and the remaining (\d+)"
_UNSUPPORTED = r"not supported by GPU delegate:\s*\n((?:.*\n)*?).*operations will run on the GPU"


class LiteRt(Runtime):
    name = "litert"
    suffixes = (".tflite",)
    packages = ("ai-edge-litert", "ai-edge-litert-nightly")
    default = "ai-edge-litert==2.4.1"

    def apis(self, version: Version) -> tuple[Api, ...]:
        return (Api.VULKAN,) if version.source is Source.PIP else ()

    def start(self, job: "Job") -> Start:
        return start_script("litert")

    def placement(self, log: str, model: Model, api: Api | None) -> Placement:
        adapter = find(r"Selected adapter: (.+?), arch=", log)
        if not adapter:
            # The adapter is chosen inside the call that compiles.
            fallback = "LiteRT found no GPU" if "harness: done" in log else None
            return Placement(fallback=fallback, stage=Stage.LOAD)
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
        total = len(model.graph.nodes) if model.graph and proof else None
        return Placement(proof, gpu, total, total)
    on_gpu, on_cpu = int(split[1]), int(split[2])
    fallback = split[0] + " will run on the CPU" if on_cpu and not cpu_ops else None
    return Placement(proof, gpu, on_gpu, on_gpu + on_cpu, cpu_ops, fallback)
