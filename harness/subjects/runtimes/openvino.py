"""OpenVINO's Python API."""

from typing import TYPE_CHECKING

from harness.models.graph import Model
from harness.results.cell import Api
from harness.subjects.frameworks.openvino import with_placement
from harness.subjects.frameworks.preset import Reading
from harness.subjects.runtimes.interface import Placement, Runtime, Start
from harness.subjects.scripts import script_command
from harness.subjects.version import Source, Version

if TYPE_CHECKING:
    from harness.subjects.job import Job


class OpenVino(Runtime):
    name = "openvino"
    suffixes = (".xml", ".onnx", ".tflite")
    packages = ("openvino",)
    default = "openvino==2026.5.1"

    def apis(self, version: Version) -> tuple[Api, ...]:
        return (Api.OPENCL,) if version.source is Source.PIP else ()

    def start(self, job: "Job") -> Start:
        return Start((*script_command("openvino"), f"--gpu={job.request.gpu_name or ''}"))

    def placement(self, log: str, model: Model, api: Api | None) -> Placement:
        reading = with_placement(log, Reading())
        # It fuses operators and does not say how, so they are counted as the model has them.
        total = len(model.graph.nodes) if model.graph and reading.proof else None
        return Placement(
            reading.proof, on_gpu=total, total=total, fallback=reading.fallback, stage=reading.stage
        )
