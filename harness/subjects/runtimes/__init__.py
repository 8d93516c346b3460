"""The runtimes that models are checked on. The first to list a suffix is its default."""

from harness.subjects.runtimes.executorch import ExecuTorch
from harness.subjects.runtimes.interface import Runtime
from harness.subjects.runtimes.litert import LiteRt
from harness.subjects.runtimes.litert_lm import LiteRtLm
from harness.subjects.runtimes.llamacpp import LlamaCpp
from harness.subjects.runtimes.onnxruntime import OnnxRuntime
from harness.subjects.runtimes.openvino import OpenVino
from harness.subjects.version import Version
from harness.subjects.workload import Workload

_ALL: tuple[Runtime, ...] = (
    LiteRt(),
    LiteRtLm(),
    OnnxRuntime(),
    OpenVino(),
    LlamaCpp(),
    ExecuTorch(),
)

RUNTIMES = {runtime.name: runtime for runtime in _ALL}


def runtime_for(case: Workload, version: Version) -> Runtime | None:
    """None for a workload that its own command, or its framework's preset, starts."""
    runtime = RUNTIMES.get(case.framework or "")
    if runtime is None or case.model is None or case.own_start:
        return None
    return runtime if runtime.takes(case) and runtime.apis(version) else None
