"""ONNX Runtime, through its WebGPU provider."""

import re

from harness.models.graph import Model, Precision
from harness.results.cell import Api, Stage
from harness.subjects.runtimes.interface import Placement
from harness.subjects.runtimes.model_runner import LibraryRuntime

_CPU = "CPUExecutionProvider"
_LINE = re.compile(r"VerifyEachNodeIsAssignedToAnEp\] +(.*)")
_PROVIDER = re.compile(r"placed on \[(\w+)\]\. Number of nodes: (\d+)")
_NODE = re.compile(r"(\w+) \((.*)\)")


class OnnxRuntime(LibraryRuntime):
    name = "onnxruntime"
    suffixes = (".onnx",)
    packages = ("onnxruntime-webgpu",)
    default = "onnxruntime-webgpu==1.27.0"
    # It computes in the types that the model names.
    precisions = (Precision.FP32,)

    def placement(self, log: str, model: Model, api: Api | None) -> Placement:
        on_gpu, on_cpu = 0, 0
        cpu_ops: dict[str, None] = {}
        provider = proof = None
        for line in _LINE.findall(log):
            heading, node = _PROVIDER.search(line), _NODE.match(line)
            if heading:
                provider = heading[1]
                if provider == _CPU:
                    on_cpu += int(heading[2])
                else:
                    on_gpu += int(heading[2])
                    proof = heading[0]
            elif node and node[1].startswith("Memcpy"):
                on_gpu -= 1
            elif node and provider == _CPU and not _by_design(node[1], node[2], model, log):
                cpu_ops[node[1]] = None
        if provider and not proof:
            fallback = "ONNX Runtime placed every operator on the CPU"
            return Placement(fallback=fallback, stage=Stage.COMPILE)
        return Placement(proof, on_gpu=on_gpu, total=on_gpu + on_cpu, cpu_ops=tuple(cpu_ops))


def _by_design(kind: str, name: str, model: Model, log: str) -> bool:
    """Sums on sizes and indices stay on the CPU, where they are quicker."""
    if name and f"CPU execution for node: {name} " in log:
        return True
    return (kind, name) in model.index_nodes or kind in ("Shape", "Size")
