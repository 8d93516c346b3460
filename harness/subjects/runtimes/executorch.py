"""ExecuTorch, through the executor_runner of a build with the Vulkan backend."""

from pathlib import Path
from typing import TYPE_CHECKING

from harness.models.formats.pte import VULKAN, read_method
from harness.models.graph import Model, Precision
from harness.results.cell import Api, Stage
from harness.subjects.runtimes.interface import Placement, Runtime, Start
from harness.subjects.version import Source, Version
from harness.subjects.workload import Workload

if TYPE_CHECKING:
    from harness.subjects.job import Job

_SCRIPT = Path(__file__).with_suffix(".sh")
_TAKES_FILES = b"Base name of output file"
"""The help for --output_file. Before 1.0 the runner could only feed ones and print."""


def runners_in(folder: Path) -> list[Path]:
    return sorted(file for file in folder.rglob("executor_runner") if file.is_file())


class ExecuTorch(Runtime):
    name = "executorch"
    suffixes = (".pte",)
    how_to_get = (
        "Its wheels cannot run Vulkan. Build ExecuTorch 1.0 or later with "
        "-DEXECUTORCH_BUILD_VULKAN=ON -DEXECUTORCH_BUILD_EXECUTOR_RUNNER=ON "
        "-DEXECUTORCH_ENABLE_LOGGING=ON, and give --runtime the folder of its executor_runner."
    )
    # It computes in the types that export chose.
    precisions = (Precision.FP32,)

    def apis(self, version: Version) -> tuple[Api, ...]:
        if version.source is not Source.PATH:
            return ()
        runners = runners_in(version.declared[0])
        usable = runners and all(_TAKES_FILES in file.read_bytes() for file in runners)
        return (Api.VULKAN,) if usable else ()

    def takes(self, case: Workload) -> bool:
        """A reference that is text holds what the runner printed for inputs of ones."""
        own_method = any("method_name" in word for word in case.args)
        reference = case.reference_file
        return not own_method and (reference is None or reference.suffix in (".npy", ".npz"))

    def start(self, job: "Job") -> Start:
        assert job.case.model
        outputs = [
            f"{place} {port.dtype} {'x'.join(map(str, port.shape)) or '-'}"
            for place, port in read_method(job.case.model).outputs.items()
        ]
        env = {"ETVK_DEVICE_INDEX": str(job.request.gpu_index or 0)}
        return Start(("sh", _SCRIPT.name, *outputs), env, {_SCRIPT.name: _SCRIPT})

    def placement(self, log: str, model: Model, api: Api | None) -> Placement:
        """The log never names the GPU, and nothing falls back while it runs."""
        method = read_method(model.path)
        if not method.uses_vulkan:
            fallback = "the model was not exported for Vulkan"
            return Placement(fallback=fallback, stage=Stage.COMPILE)
        return Placement(
            proof=f"{model.path.name} is delegated to {VULKAN}",
            on_gpu=method.on_gpu,
            total=method.on_gpu + len(method.on_cpu),
            cpu_ops=method.on_cpu,
        )
