from functools import partial

import pytest

from cases import test_broadcast_mul as mul
from cases import test_image_pipelines as images
from cases import test_int4_matvec as int4
from cases import test_largest_allocation as allocation
from cases import test_tiled_matmul as matmul
from harness.results.cell import Api
from tests.gpu.running import CL, VK, device_with, observe, observe_with, passes
from tests.layers import LAUNCH, READBACK, Fault, fault_env, strict_env, validation_env

ON_BOTH = {
    "int4": int4.test_int4_matvec,
    "mul": partial(mul.test_broadcast_mul, left=(2, 1, 1, 3), right=(3, 3)),
    "matmul": partial(matmul.test_tiled_matmul, tile=64),
}
ON_VULKAN = {
    "convolution": partial(images.test_convolution, dtype="float16"),
    "concatenation": partial(images.test_concatenation, dtype="float32"),
}
CASES = {CL: ON_BOTH, VK: ON_BOTH | ON_VULKAN, Api.GLES: ON_BOTH | ON_VULKAN}


@pytest.mark.parametrize(
    ("api", "layer"),
    [(VK, validation_env), (VK, strict_env), (CL, strict_env), (Api.GLES, strict_env)],
)
def test_the_cases_are_valid_use_of_their_api(api, layer):
    with device_with(layer()) as device:
        for case in CASES[api].values():
            assert passes(device, api, case).read_back


@pytest.mark.slow
@pytest.mark.parametrize("layer", [validation_env, strict_env])
def test_the_largest_allocation_is_valid_and_recorded(layer):
    with device_with(fault_env(max_allocation=8 << 20) | layer()) as device:
        seen = passes(device, VK, allocation.test_largest_allocation)
        advertised = device.connect(VK).driver.profile.limits.max_allocation
    (largest,) = seen.measurements
    assert largest.limit == "max_allocation"
    assert any("capped" in note for note in seen.notes) == (largest.value < advertised)


@pytest.mark.parametrize("api", [VK, Api.GLES, pytest.param(CL, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    "fault",
    [Fault(READBACK, "corrupt"), pytest.param(Fault(LAUNCH, "skip"), marks=pytest.mark.slow)],
)
def test_each_case_notices_wrong_output(api, fault):
    with device_with(fault_env(fault)) as device:
        outcomes = {name: observe(device, api, case).outcome for name, case in CASES[api].items()}
    assert outcomes == dict.fromkeys(CASES[api], "wrong")


@pytest.mark.parametrize("api", list(Api))
def test_a_limit_that_the_driver_does_not_keep_fails_with_advice(api):
    env = fault_env(max_allocation=64 << 20, memory_cap=32 << 20)
    seen = observe_with(env, api, allocation.test_largest_allocation)
    assert (seen.outcome, seen.stage) == ("fail", "allocation")
    assert seen.message.count("64 MiB") == 2
    assert "smaller buffers" in seen.message
