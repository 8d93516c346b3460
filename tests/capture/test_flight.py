"""Which kernels a failed wait is laid to."""

import pytest

from harness.capture.gather import gather
from harness.devices import software as drivers
from harness.results.cell import Api
from tests.capture.clients import built, recorded, spirv
from tests.layers import Fault, fault_env
from tests.runner.native.products import CANARY
from tests.subjects.workloads import run, software, write


def launch(name, mark=""):
    return ["build", f"{CANARY} // {mark}", name, "kernel", "canary", "launch"]


A, B, C = launch("-DA"), launch("-DB"), launch("-DC")


def failed_wait(folder, words):
    failing = [*launch("-DF", "TEST_DRIVER_FAIL_IN_LAUNCH"), "wait", str(words.count("launch") % 8)]
    _, steps = recorded(folder, [built("client"), "buffer", "64", *words, *failing])
    [failed] = [step for step in steps if step.failed]
    assert failed.call == "clWaitForEvents"
    return failed


@pytest.mark.parametrize(
    ("words", "running"),
    [
        ([*A, "finish"], "F"),
        ([*A, *B, "wait", "1"], "F"),
        ([*A, *B], "ABF"),
        ([*A, *B, "wait", "0"], "ABF"),
        ([*A, "queue", *B, "finish"], "AF"),
    ],
)
def test_an_opencl_kernel_is_a_suspect_until_a_wait_has_covered_it(tmp_path, words, running):
    failed = failed_wait(tmp_path, words)
    assert "".join(sorted(shader.options[2:] for shader in failed.blamed)) == running
    assert not failed.unnamed


def test_more_kernels_than_are_named_are_said_to_be_more(tmp_path):
    words = [word for n in range(10) for word in launch(f"-D{n}")]
    failed = failed_wait(tmp_path, words)
    assert (len(failed.blamed), failed.unnamed) == (8, True)


@pytest.fixture(scope="module")
def modules(tmp_path_factory):
    folder = tmp_path_factory.mktemp("modules")
    return [write(folder / f"{n}.spv", spirv(f"x[N] = {n}u;")) for n in range(3)]


@pytest.mark.parametrize(
    ("script", "running"),
    [
        ("s0i0", [0]),
        ("s2w2s1i0", [1]),
        ("s0s1w1s2i0", [2]),
        ("s0s1w0s2i0", [0, 1, 2]),
    ],
)
def test_a_pipeline_is_a_suspect_from_its_submission_to_the_last_fence(
    tmp_path, modules, script, running
):
    env = drivers.choose("default", Api.VULKAN).env | fault_env(Fault("vkQueueWaitIdle", -4))
    _, steps = recorded(tmp_path, [built("batch"), *modules], env | {"BATCH_STEPS": script})
    failed = next(step for step in steps if step.failed)
    assert [gather(steps).shaders.index(shader) for shader in failed.blamed] == running


def test_the_cell_of_a_lost_device_lists_every_suspect_and_names_none(tmp_path, modules):
    with software(env=fault_env(Fault("vkQueueWaitIdle", -4))) as device:
        command, env = [built("batch"), *modules], {"BATCH_STEPS": "s0s1w0s2i0"}
        seen = run(tmp_path, device, command=command, api="vulkan", env=env)
    assert (seen.outcome, seen.stage, seen.kernel) == ("crash", "execution", None)
    assert seen.message.startswith("vkQueueWaitIdle of one of 3 (")
    assert sum(artifact.kind == "spirv" for artifact in seen.artifacts) == 3
