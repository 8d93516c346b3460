"""Real LiteRT wheels on real software drivers."""

from pathlib import Path

import pytest

from tests.layers.environment import READBACK, Fault, fault_env
from tests.parts import need, x86_only
from tests.project import Project
from tests.subjects.workloads import (
    EXAMPLES,
    SMALL_MUL,
    run,
    software,
    verdict,
    write,
)

WHEEL = {"pip": "ai-edge-litert==2.4.1"}
LAVAPIPE = "mesa-lavapipe=26.2.3"


@pytest.fixture(autouse=True)
def pinned_lavapipe():
    x86_only("conda-forge's lavapipe")


@pytest.mark.slow
def test_two_releases_on_two_mesas_make_one_matrix(tmp_path):
    need(list(Path("/usr/share/vulkan/icd.d").glob("lvp*")), "mesa-vulkan-drivers")
    inventory = (EXAMPLES / "litert/devices.yaml").read_text()
    project = Project(tmp_path, inventory)
    # Whether the run fails depends on how old this system's Mesa is.
    arguments = (EXAMPLES / "litert", "-k", SMALL_MUL.stem, "--retries=0")
    said, _ = project.start("harness", "run", *arguments).communicate(timeout=1800)
    cells = {(cell["device"], cell["version"]): cell for cell in project.cells()}
    assert len(cells) == 4, said
    for version in ("2.2.0", "2.4.1"):
        new, old = cells["lavapipe-26", version], cells["older-mesa", version]
        assert (new["outcome"], new["read_back"]) == ("pass", True), new["message"]
        assert set(new["stages"].values()) == {"pass"}
        assert "inference" in {measurement["name"] for measurement in new["measurements"]}
        assert "NPU accelerator could not be loaded" in new["log"]
        if "Mesa 22." in old["facts"]["driver"]:
            assert (old["outcome"], old["stage"]) == ("fail", "load")
            assert "No adapters found" in old["message"]
        else:
            assert old["outcome"] == "pass", old["message"]


@pytest.mark.parametrize("release", [pytest.param("2.2.0", marks=pytest.mark.slow), "2.4.1"])
def test_nothing_passes_with_the_gpu_taken_away(tmp_path, release):
    gone = {"VK_DRIVER_FILES": "/none.json", "VK_ICD_FILENAMES": "/none.json"}
    keys = {"version": {"pip": f"ai-edge-litert=={release}"}, "framework": "litert"}
    with software(LAVAPIPE) as device:
        seen = run(tmp_path, device, model=SMALL_MUL, env=gone, **keys)
        assert verdict(seen) == ("fail", "load"), seen.message
    with software(LAVAPIPE, gone) as device:
        assert run(tmp_path, device, model=SMALL_MUL, **keys).outcome != "pass"


@pytest.mark.slow
def test_an_operator_that_the_gpu_lacks_is_a_fallback(tmp_path):
    model = EXAMPLES / "litert/partly_on_cpu.tflite"
    with software(LAVAPIPE) as device:
        seen = run(tmp_path, device, WHEEL, framework="litert", model=model)
    assert verdict(seen) == ("fallback", "compile")
    assert "LOG_SOFTMAX" in seen.message


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "outcomes"),
    [
        (Fault("vkCmdDispatch", "skip"), {"wrong"}),
        (Fault(READBACK, "corrupt"), {"wrong"}),
        (Fault("vkCreateComputePipelines", -3), {"fail", "crash"}),
        (Fault("vkCreateComputePipelines", "segfault"), {"crash"}),
    ],
)
def test_a_broken_driver_never_passes(tmp_path, fault, outcomes):
    with software(LAVAPIPE, fault_env(fault)) as device:
        seen = run(tmp_path, device, WHEEL, framework="litert", model=SMALL_MUL)
    assert seen.outcome in outcomes, seen.message


def test_a_file_that_is_no_model_is_an_error_before_the_run(tmp_path, cpu):
    write(tmp_path / "m.tflite", "<html>Not Found</html>")
    seen = run(tmp_path, cpu, WHEEL, framework="litert", model="m.tflite")
    assert (seen.outcome, seen.log) == ("error", "")
    assert "m.tflite: is not a .tflite model" in seen.message
