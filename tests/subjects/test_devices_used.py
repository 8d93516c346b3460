"""A pass is held against the devices that the program was seen to use."""

import subprocess

import pytest

from harness.devices import software as drivers
from harness.devices.entry import Entry, Kind
from harness.results.cell import Api
from harness.runner.build import build_runner, host_abi
from tests.capture.clients import built, fake_driver, spirv
from tests.parts import program
from tests.runner.native.products import CANARY, driver_env
from tests.subjects.workloads import opened, run, run_script, software, verdict, write

NO_DRIVERS = {"VK_DRIVER_FILES": "/none.json", "OCL_ICD_VENDORS": "/none"}
BUILD = ["buffer", "64", "build", CANARY, "", "kernel", "canary"]
PROOF = ["say", "ran on GPU"]


@pytest.fixture
def gpuless():
    with opened(Entry("local", Kind.LOCAL, env=NO_DRIVERS)) as device:
        yield device


def test_a_silent_program_on_lavapipe_is_a_fallback(tmp_path, strict):
    command = [built("batch"), write(tmp_path / "k.spv", spirv(""))]
    env = drivers.choose("default", Api.VULKAN).env | {"BATCH_STEPS": "s0w0", "BATCH_WORK": "1"}
    seen = run(tmp_path, strict, command=command, api="gles", env=env)
    assert (*verdict(seen), seen.stage_source) == ("fallback", "load", "capture")
    assert "CPU driver llvmpipe" in seen.message


def test_a_silent_program_on_software_gles_passes_only_where_that_is_asked(tmp_path, strict):
    shader = "#version 310 es\nlayout(local_size_x = 1) in;\nvoid main() {}"
    keys = {"command": [built("gles"), "dlsym", shader], "api": "gles"}
    assert verdict(run(tmp_path, strict, **keys, env={"FAULT_AS_GPU": "0"})) == ("fallback", "load")
    with software("system") as device:
        seen = run(tmp_path, device, **keys)
    assert seen.outcome == "unverified"
    assert sum(note.startswith("Capture saw it use llvmpipe") for note in seen.notes) == 1


def test_words_alone_do_not_pass_where_no_api_shows_a_gpu(tmp_path, gpuless):
    seen = run_script(tmp_path, gpuless, command="echo ran on GPU", api="gles")
    assert (seen.outcome, seen.stages) == ("error", {})
    assert "no GPU on any API" in seen.message


@pytest.fixture(scope="module")
def fake():
    build_runner(host_abi())
    env = driver_env(fake_driver()) | {"CLIENT_DRIVER": str(fake_driver())}
    with opened(Entry("fake", Kind.LOCAL, allow_software=True, native=True, env=env)) as device:
        yield device


@pytest.mark.parametrize(
    ("words", "outcome", "said"),
    [
        ([*BUILD, "launch", "finish"], "unverified", "Capture saw it use Harness test driver"),
        (["buffer", "64"], "fallback", "launched no kernel"),
        ([*BUILD, "build", "nonsense", ""], "fail", "clBuildProgram"),
        (["buffer", "4", *BUILD[2:], "launch"], "fail", "clEnqueueNDRangeKernel"),
    ],
)
def test_a_proof_needs_a_kernel_behind_it(tmp_path, fake, words, outcome, said):
    seen = run(tmp_path, fake, command=[built("client"), *words, *PROOF], api="opencl")
    assert seen.outcome == outcome
    assert said in " ".join([seen.message, *seen.notes])


def test_a_command_that_only_builds_keeps_the_stages_that_it_earned(tmp_path, fake):
    seen = run(tmp_path, fake, command=[built("client"), *BUILD, *PROOF], api="opencl")
    assert seen.outcome == "fallback"
    assert seen.stages == dict.fromkeys(("load", "compile", "allocation"), "pass")


@pytest.mark.parametrize(
    ("command", "keys"),
    [
        (["python3", "-c", "open('labels.txt')"], {}),
        ("sleep 30", {"timeout": 1}),
    ],
)
def test_a_program_that_fails_before_any_call_is_an_error(tmp_path, fake, command, keys):
    seen = run(tmp_path, fake, command=command, api="opencl", **keys)
    assert (seen.outcome, "never called a GPU API" in seen.message) == ("error", True)


def test_a_static_program_is_taken_at_its_word(tmp_path, fake):
    main = write(tmp_path / "m.c", 'int puts(const char *); int main(void) { puts("ran on GPU"); }')
    subprocess.run([program("gcc"), "-static", main, "-o", tmp_path / "engine"], check=True)
    seen = run(tmp_path, fake, command="./engine", api="opencl", self_check="ran on GPU")
    assert seen.outcome == "pass"
    assert any("is static" in note for note in seen.notes)


def test_a_program_that_takes_another_driver_is_not_shown_as_this_one(tmp_path, cpu):
    command, env = [built("client"), *BUILD, "launch", *PROOF], {"CLIENT_DRIVER": fake_driver()}
    seen = run(tmp_path, cpu, command=command, api="opencl", env=env)
    assert seen.outcome == "error"
    assert "it ran on Harness test driver" in seen.message
