"""Real llama.cpp, OpenVINO, MediaPipe and ncnn, with faults injected beneath them."""

import shutil
import sys
from ctypes.util import find_library
from dataclasses import replace

import pytest

from harness.subjects.subject import run_workload
from tests.layers.environment import Fault, fault_env
from tests.parts import need, x86_only
from tests.subjects.llama import llama_programs
from tests.subjects.workloads import (
    SMALL_MUL,
    TINY_GGUF,
    example,
    opened,
    run,
    software,
    verdict,
)

pytestmark = pytest.mark.slow


@pytest.fixture
def llama(tmp_path, rack):
    def attempt(env=None, **keys):
        with opened(rack.phones[0].entry(env=env or {})) as phone:
            return run(tmp_path, phone, framework="llama.cpp", **keys)

    shutil.copytree(
        llama_programs(), tmp_path / "v1" / rack.phones[0].props["ro.product.cpu.abilist"]
    )
    return attempt


def test_llama_bench_runs_on_the_virtual_phone_and_checks_no_values(llama):
    seen = llama(model=TINY_GGUF)
    assert seen.outcome == "unverified", seen.message
    assert [(m.name, m.unit, len(m.samples)) for m in seen.measurements] == [
        ("pp64", "tokens/s", 10),
        ("tg16", "tokens/s", 10),
    ]
    assert any("offloaded 2/2 layers" in note for note in seen.notes)
    assert any("saw it use llvmpipe" in note for note in seen.notes)


def test_a_pipeline_that_never_returns_is_a_hang_in_compile(llama):
    env = fault_env(Fault("vkCreateComputePipelines", "hang", nth=3))
    seen = llama(env, model=TINY_GGUF, timeout=30)
    assert verdict(seen) == ("hang", "compile"), seen.message
    assert seen.stages == {"load": "pass", "compile": "hang"}


def test_a_memory_cap_is_a_failure_in_allocation(llama):
    seen = llama(fault_env(memory_cap=64 << 10), model=TINY_GGUF)
    assert verdict(seen) == ("fail", "allocation"), seen.message


def test_layers_left_on_the_cpu_are_a_fallback(llama):
    seen = llama(model=TINY_GGUF, args="-ngl 1")
    assert (seen.outcome, seen.message) == ("fallback", "offloaded 1/2 layers to GPU")


@pytest.mark.parametrize(
    ("operator", "faults", "outcome"),
    [
        ("SQR", [], "pass"),
        ("SQR", [Fault("vkCmdDispatch", "skip")], "wrong"),
        ("POOL_2D", [], "unsupported"),
        ("NO_SUCH_OPERATOR", [], "error"),
    ],
)
def test_operator_tests_count_only_where_they_ran(llama, operator, faults, outcome):
    seen = llama(fault_env(*faults), args=["-o", operator])
    assert seen.outcome == outcome, seen.message


def openvino(env, **changes):
    x86_only("OpenVINO's GPU plugin")
    loaded = example("openvino")
    with software("pocl=7.1", env) as device:
        return run_workload(replace(loaded.workloads[0], **changes), loaded.versions[0], device)


def test_openvino_passes_on_a_device_that_says_it_is_a_gpu():
    seen = openvino(fault_env(as_gpu=True))
    assert (seen.outcome, seen.read_back) == ("pass", True), seen.message


def test_openvino_gives_the_reports_error_and_we_give_advice():
    seen = openvino(fault_env(as_gpu=True, max_allocation=1 << 20))
    assert verdict(seen) == ("fail", "allocation"), seen.message
    assert "Exceeded max size of memory object allocation" in seen.log
    assert any("large_allocations" in note.lower() for note in seen.notes), seen.notes


def test_openvino_without_a_gpu_never_passes():
    assert verdict(openvino({}, model=SMALL_MUL)) == ("fail", "load")
    assert verdict(openvino({}, model=SMALL_MUL, args=("--device", "AUTO"))) == ("fallback", "load")


@pytest.mark.parametrize("index", [0, 1], ids=["0.10.11", "0.10.14"])
def test_mediapipe_runs_its_gpu_delegate(index, strict):
    x86_only("MediaPipe 0.10.11")
    if sys.version_info >= (3, 12 + index):
        pytest.skip("this release of MediaPipe has no wheel for this Python")
    need(find_library("EGL_mesa") and find_library("GLESv2"), "libegl-mesa0 or libgles2")
    loaded = example("mediapipe")
    case, version = loaded.workloads[0], loaded.versions[index]
    with software("system") as device:
        seen = run_workload(case, version, device)
    assert (seen.outcome, seen.read_back) == ("pass", True), seen.message
    assert any("saw it use llvmpipe" in note for note in seen.notes)
    unasked = replace(case, env={"FAULT_AS_GPU": "0"}, args=("--runs", "0"))
    assert verdict(run_workload(unasked, version, strict)) == ("fallback", "load")


@pytest.mark.parametrize(
    ("env", "outcomes"),
    [
        (dict, {"pass"}),
        (lambda: {"VK_DRIVER_FILES": "/none.json"}, {"fallback"}),
        (lambda: fault_env(Fault("vkCreateComputePipelines", -3)), {"fail", "crash"}),
        (lambda: fault_env(Fault("vkCmdDispatch", "skip")), {"wrong"}),
    ],
)
def test_ncnn_runs_as_a_command_with_a_proof(cpu, env, outcomes):
    loaded = example("ncnn")
    # Given VK_ICD_FILENAMES, ncnn opens that driver itself, and so goes round the loader's layers.
    case = replace(loaded.workloads[0], env=env() | {"VK_ICD_FILENAMES": "/none.json"})
    seen = run_workload(case, loaded.versions[0], cpu)
    assert seen.outcome in outcomes, seen.message
    assert seen.outcome != "pass" or any("saw it use llvmpipe" in note for note in seen.notes)
