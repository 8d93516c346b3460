"""Where the GPU delegate put a model, from lines as Android's builds word them in their source."""

from pathlib import Path

import pytest

from harness.models.graph import Model
from harness.results.cell import Api
from harness.subjects.runtimes.litert import gpu_placement


def replacing(taken, delegate):
    return f"VERBOSE: Replacing {taken} out of 5 node(s) with delegate ({delegate}) node\n"


OPENCL, GLES = "INFO: Initialized OpenCL-based API.\n", "INFO: Initialized OpenGL-based API.\n"


@pytest.mark.parametrize(
    ("log", "api", "proved", "on_cpu"),
    [
        (replacing(5, "TfLiteGpuDelegateV2") + OPENCL, Api.OPENCL, True, False),
        (replacing(5, "TfLiteGpuDelegateV2") + GLES, Api.GLES, True, False),
        (replacing(5, "TfLiteGpuDelegateV2") + GLES, Api.OPENCL, False, True),
        (replacing(5, "LITERT_CL"), Api.OPENCL, True, False),
        (replacing(3, "LITERT_CL"), Api.OPENCL, True, True),
        (replacing(5, "LITERT_OPENGL"), Api.OPENCL, False, True),
        (replacing(5, "TfLiteXNNPackDelegate"), Api.OPENCL, False, True),
    ],
)
def test_only_the_whole_model_on_the_cells_api_is_clean(log, api, proved, on_cpu):
    placement = gpu_placement(f"{log}harness: done\n", Model(Path("m.tflite"), ()), api)
    assert (bool(placement.proof), bool(placement.fallback)) == (proved, on_cpu)
