"""The conformance suite on the runner under ASan and UBSan, with the software drivers."""

import pytest

from harness.gpu.conformance import check_names, run_conformance
from harness.results.cell import Api, Outcome
from tests.runner.native.cases import device_running
from tests.runner.native.products import STRICT_SANITIZERS, sanitized_runner


@pytest.mark.parametrize("api", [Api.OPENCL, Api.VULKAN])
def test_the_sanitizers_find_nothing_in_the_conformance_suite(api):
    with device_running([sanitized_runner()], STRICT_SANITIZERS, "default") as device:
        results = run_conformance(device, api)
    assert [result.name for result in results] == check_names(api)
    left = [result for result in results if result.outcome != Outcome.PASS]
    assert [result for result in left if result.outcome != Outcome.UNSUPPORTED] == []
    assert len(left) <= 2


def test_a_shader_that_lavapipe_compiles_into_calls_of_libm_runs(project):
    case = "builtin/probes/test_precision.py::test_tanh_of_large_values[clamped-fp16]"
    project.harness("run", case, "--where=api=vulkan")
    assert [cell["outcome"] for cell in project.cells()] == ["pass"]
