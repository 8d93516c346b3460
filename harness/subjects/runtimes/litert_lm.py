"""LiteRT-LM, the successor of MediaPipe's LLM engine."""

from harness.models.graph import Model, Precision
from harness.results.cell import Api
from harness.subjects.runtimes.interface import Placement
from harness.subjects.runtimes.litert import gpu_placement
from harness.subjects.runtimes.model_runner import LibraryRuntime
from harness.subjects.version import Source, Version


class LiteRtLm(LibraryRuntime):
    name = "litert-lm"
    suffixes = (".litertlm",)
    packages = ("litert-lm-api", "litert-lm-api-nightly")
    default = "litert-lm-api==0.20.1"
    android_wheels = True
    wheel_apis = (Api.OPENCL, Api.VULKAN)
    # In full precision a language model may need more memory than the phone that it ships to has.
    precisions = (Precision.FP16,)

    def default_apis(self, version: Version) -> tuple[Api, ...]:
        apis = self.apis(version)
        return apis if version.source is Source.PIP else apis[:1]

    def left_out(self, version: Version, api: Api | None, abi: str) -> str | None:
        """Each wheel has one back end, and its C API has no way to ask for another."""
        system, own = ("Linux", Api.VULKAN) if abi.startswith("linux-") else ("Android", Api.OPENCL)
        if version.source is Source.PIP and api is not own:
            return f"the {system} wheel of LiteRT-LM uses {own}"
        return None

    def placement(self, log: str, model: Model, api: Api | None) -> Placement:
        return gpu_placement(log, model, api)
