"""LiteRT-LM, the successor of MediaPipe's LLM engine."""

from typing import TYPE_CHECKING

from harness.models.graph import Model, Precision
from harness.results.cell import Api
from harness.subjects.runtimes import model_runner
from harness.subjects.runtimes.interface import Placement, Runtime, Start
from harness.subjects.runtimes.litert import gpu_placement
from harness.subjects.version import Source, Version

if TYPE_CHECKING:
    from harness.subjects.job import Job


class LiteRtLm(Runtime):
    name = "litert-lm"
    suffixes = (".litertlm",)
    packages = ("litert-lm-api", "litert-lm-api-nightly")
    default = "litert-lm-api==0.20.1"
    android_wheels = True
    # In full precision a language model may need more memory than the phone that it ships to has.
    precisions = (Precision.FP16,)

    def apis(self, version: Version) -> tuple[Api, ...]:
        if version.source is Source.PIP:
            return (Api.OPENCL, Api.VULKAN)
        return model_runner.apis_of(version, self.name)

    def default_apis(self, version: Version) -> tuple[Api, ...]:
        apis = self.apis(version)
        return apis if version.source is Source.PIP else apis[:1]

    def left_out(self, version: Version, api: Api | None, abi: str) -> str | None:
        """Each wheel has one back end, and its C API has no way to ask for another."""
        system, own = ("Linux", Api.VULKAN) if abi.startswith("linux-") else ("Android", Api.OPENCL)
        if version.source is Source.PIP and api is not own:
            return f"the {system} wheel of LiteRT-LM uses {own}"
        return None

    def start(self, job: "Job") -> Start:
        return model_runner.start(job, self.name)

    def placement(self, log: str, model: Model, api: Api | None) -> Placement:
        return gpu_placement(log, model, api)
