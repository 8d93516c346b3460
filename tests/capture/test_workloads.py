"""What capture makes of a workload's cell."""

import shutil
import struct

import pytest

from harness.capture import library
from harness.capture.folder import read_capture
from harness.devices.entry import Entry, Kind
from harness.runner.build import Product, build_runner, host_abi
from tests.capture.clients import built, fake_driver, not_passed, plugin, replayed, spirv
from tests.layers import Fault, fault_env
from tests.rack import Rack
from tests.runner.native.products import CANARY, driver_env
from tests.subjects.workloads import opened, run, script, software, verdict, write

PROOF = ["say", "ran on GPU"]
RUN = ["kernel", "canary", "launch", "finish"]
GOOD = ["buffer", "64", "build", CANARY, "", *RUN]
TOO_MUCH = str(1 << 50)
MISLEADING = ["say", "ggml_vulkan: Device memory allocation of size 8 failed."]


@pytest.fixture(scope="module")
def device():
    build_runner(host_abi())
    env = driver_env(fake_driver()) | {"CLIENT_DRIVER": str(fake_driver())}
    with opened(Entry("fake", Kind.LOCAL, allow_software=True, native=True, env=env)) as device:
        yield device


@pytest.fixture
def client(tmp_path, device):
    def attempt(*words, **keys):
        keys["self_check"] = "ran on GPU"
        return run(tmp_path, device, command=[built("client"), *words], api="opencl", **keys)

    return attempt


def files(seen):
    return {artifact.name: artifact.data for artifact in seen.artifacts}


def test_the_call_and_the_shader_count_over_what_the_log_claims(client):
    words = (*GOOD, "buffer", "4096", "build", "kernel void bad() {}", "-O9", *MISLEADING, "check")
    assert verdict(client(*words, capture="false")) == ("fail", "allocation")
    seen = client(*words)
    assert (*verdict(seen), seen.stage_source) == ("fail", "compile", "capture")
    assert seen.stages == {"load": "pass", "compile": "fail", "allocation": "pass"}
    assert seen.message.startswith(f"clBuildProgram of {seen.kernel} returned CL_BUILD_PROGRAM_F")
    assert files(seen)[f"{seen.kernel}.cl"] == b"kernel void bad() {}"
    assert files(seen)["options.txt"] == b"-O9"
    assert seen.build_log
    assert any("2 alive, 4160 bytes" in note and "64, 4096" in note for note in seen.notes)


@pytest.mark.parametrize(
    ("word", "outcome", "stage"),
    [
        ("ABORT_IN_COMPILE", "crash", "compile"),
        ("ABORT_IN_LAUNCH", "crash", "execution"),
        ("HANG_IN_LAUNCH", "hang", "execution"),
    ],
)
def test_a_call_that_never_returned_is_blamed(client, word, outcome, stage):
    source = f"{CANARY} // TEST_DRIVER_{word}"
    seen = client(*GOOD, "build", source, "", *RUN, timeout=6 if outcome == "hang" else 300)
    assert verdict(seen) == (outcome, stage), seen.message
    assert seen.message.count("SIGABRT") == (outcome == "crash")
    assert files(seen)[f"{seen.kernel}.cl"] == source.encode()


def test_a_crash_on_a_phone_names_its_shader(tmp_path):
    source = f"{CANARY} // TEST_DRIVER_ABORT_IN_COMPILE"
    env = driver_env(fake_driver()) | {"CLIENT_DRIVER": str(fake_driver())}
    with (
        Rack(tmp_path / "rack", drivers=False) as rack,
        opened(rack.phones[0].entry(env=env)) as phone,
    ):
        seen = run(tmp_path, phone, command=[built("client"), *GOOD, "build", source, ""])
    assert (*verdict(seen), seen.call) == ("crash", "compile", "clBuildProgram")
    assert files(seen)[f"{seen.kernel}.cl"] == source.encode()


def test_a_script_that_hides_its_programs_death_does_not_pass(tmp_path, device):
    script(tmp_path / "v1/run", '("$@"; true) 2>/dev/null; echo ran on GPU')
    words = [*GOOD, "build", f"{CANARY} // TEST_DRIVER_ABORT_IN_LAUNCH", "", *RUN]
    seen = run(tmp_path, device, command=["./run", built("client"), *words], api="opencl")
    assert (*verdict(seen), seen.call) == ("fail", "execution", "clEnqueueNDRangeKernel")


def test_a_failed_allocation_is_blamed_with_its_size(client):
    seen = client(*GOOD, "buffer", TOO_MUCH, "check")
    assert (*verdict(seen), seen.call) == ("fail", "allocation", "clCreateBuffer")
    assert TOO_MUCH in seen.message


def test_errors_that_it_got_over_are_listed_and_never_blamed(client):
    # The test driver finds no kernel in this spelling of its name.
    tries = ("buffer", TOO_MUCH, "build", "kernel void canary () {}", "", *GOOD)
    seen = client(*tries, *PROOF)
    assert (*verdict(seen), len(seen.caught)) == ("pass", None, 2)
    seen = client(*tries, "exit", "1")
    assert (*verdict(seen), seen.kernel, len(seen.caught)) == ("fail", None, None, 2)


def test_a_library_that_cannot_be_built_changes_no_verdict(client, tmp_path, monkeypatch):
    sources = write(tmp_path / "native/bad.c", "not C").parent
    monkeypatch.setattr(library, "CAPTURE_LIBRARY", Product(library.NAME, sources, shared=True))
    seen = client(*GOOD, *PROOF)
    assert seen.outcome == "pass"
    assert any(note.startswith("Capture was off: ziglang could not") for note in seen.notes)


def test_a_library_that_does_not_load_changes_no_verdict(client, tmp_path, monkeypatch):
    monkeypatch.setattr(library, "build_library", lambda abi: write(tmp_path / "bad.so", "junk"))
    seen = client(*GOOD, *PROOF)
    assert (seen.outcome, "preloaded" in seen.log) == ("pass", False)
    assert any("does not load here" in note for note in seen.notes)


def test_a_program_whose_linker_refuses_the_library_runs_without_it(tmp_path, device):
    refusal = 'echo "CANNOT LINK EXECUTABLE: \\"$LD_PRELOAD\\" is 64-bit instead of 32-bit"; exit 1'
    script(tmp_path / "v1/run", f'[ -z "$LD_PRELOAD" ] || {{ {refusal}; }}; echo ran on GPU')
    assert run(tmp_path, device, command="./run").outcome == "unverified"


def test_a_program_whose_sanitizer_refuses_the_library_runs_without_it(tmp_path, device):
    refusal = "echo '==7==ASan runtime does not come first in initial library list'; exit 1"
    script(tmp_path / "v1/run", f'[ -z "$LD_PRELOAD" ] || {{ {refusal}; }}; echo ran on GPU')
    assert run(tmp_path, device, command="./run").outcome == "unverified"


def test_a_program_with_variables_named_like_our_exports_runs_without_it(tmp_path, device):
    seen = run(tmp_path, device, command=[*plugin("variables"), "ran on GPU"])
    assert seen.outcome == "unverified", seen.message
    assert any(note.startswith("Capture was off") for note in seen.notes)


@pytest.mark.parametrize(
    ("mode", "faults", "expected", "kernel"),
    [
        ("recorded", [], ("pass", None), None),
        ("unsent", [], ("fallback", None), None),
        ("tune", [], ("pass", None), None),
        ("release", [], ("pass", None), None),
        ("ask", [Fault("clGetEventInfo", -5)], ("fail", "execution"), "fill"),
        ("wait", [Fault("clGetEventInfo", -5)], ("fail", "execution"), "fill"),
        ("release", [Fault("clGetEventInfo", -5)], ("fail", "execution"), "fill"),
        ("exit", [], ("fail", "compile"), "last"),
    ],
)
def test_what_no_return_code_shows(tmp_path, cpu, mode, faults, expected, kernel):
    command = [built("unseen", "-l:libOpenCL.so.1"), mode]
    env = fault_env(*faults) if faults else {}
    seen = run(tmp_path, cpu, command=command, api="opencl", env=env, self_check="ran on GPU")
    if "exit 77" in seen.message:
        pytest.skip("this PoCL has no cl_khr_command_buffer")
    assert verdict(seen) == expected, seen.message
    assert (seen.kernel and seen.kernel.partition("-")[0]) == kernel


@pytest.mark.parametrize(
    ("action", "outcome", "words"), [("skip", "crash", "null handle"), (5, "fail", "VK_INCOMPLETE")]
)
def test_a_pipeline_that_fails_with_no_error_code_is_blamed(tmp_path, action, outcome, words):
    command = [built("batch"), write(tmp_path / "k.spv", spirv("x[N] = 1u;"))]
    with software(env=fault_env(Fault("vkCreateComputePipelines", action))) as device:
        seen = run(tmp_path, device, command=command, api="vulkan", env={"BATCH_STEPS": "s0w0"})
    assert verdict(seen) == (outcome, "compile"), seen.message
    assert words in seen.message
    assert f"{seen.kernel}.spv" in files(seen)


@pytest.mark.parametrize(
    ("env", "outcome"),
    [({"BATCH_WORK": 1}, "unverified"), ({}, "fallback"), ({"BATCH_IDLE": 1}, "fallback")],
)
def test_a_pipeline_that_is_bound_and_never_dispatched_is_no_work(tmp_path, cpu, env, outcome):
    command = [built("batch"), write(tmp_path / "k.spv", spirv(""))]
    seen = run(tmp_path, cpu, command=command, api="vulkan", env={"BATCH_STEPS": "s0w0", **env})
    assert seen.outcome == outcome, seen.message


def test_a_launch_of_no_items_is_no_work(tmp_path, cpu):
    shader = "#version 310 es\nlayout(local_size_x = 1) in;\nvoid main() {}"
    commands = {
        "opencl": [built("client"), *GOOD, *PROOF],
        "gles": [built("gles"), "dlsym", shader],
    }
    env = {"NO_ITEMS": 1, "CLIENT_DRIVER": "libOpenCL.so.1"}
    for api, command in commands.items():
        seen = run(tmp_path, cpu, command=command, api=api, env=env)
        assert (seen.outcome, seen.message) == ("fallback", "exit 0, but it launched no kernel")


@pytest.mark.parametrize(
    ("fault", "steps", "call"),
    [
        (Fault("vkQueueSubmit", -2, nth=1), "s0s1i0", "vkQueueSubmit"),
        (Fault("vkQueueSubmit", -2, nth=2), "s0s1s1i0", None),
        (Fault("vkQueueWaitIdle", -2, nth=1), "s0i0s1i0", "vkQueueWaitIdle"),
        (Fault("vkCmdDispatch", "segfault"), "s0i0", "vkCmdDispatch"),
    ],
    ids=["another is submitted", "it is submitted again", "a wait fails", "a dispatch dies"],
)
def test_only_the_same_pipeline_makes_up_for_a_vulkan_failure(tmp_path, fault, steps, call):
    paths = [write(tmp_path / f"{n}.spv", spirv(f"uint v{n} = N;")) for n in range(2)]
    command = ["sh", "-c", '"$@"; echo ran on GPU', "sh", built("batch"), *paths]
    env = {"BATCH_STEPS": steps, "BATCH_WORK": 1}
    with software(env=fault_env(fault)) as device:
        seen = run(tmp_path, device, command=command, api="vulkan", env=env, self_check="on GPU")
    assert (seen.outcome, seen.call) == ("fail" if call else "pass", call), seen.message


def test_a_failed_batch_names_its_suspects_and_the_replay_names_the_one(tmp_path):
    modules = [spirv(f"x[N] = {0x5EED0000 + n}u;") for n in range(3)]
    paths = [write(tmp_path / f"{n}.spv", module) for n, module in enumerate(modules)]
    env = fault_env(Fault("vkCreateComputePipelines", -3, match=struct.pack("<I", 0x5EED0001)))
    with software(env=env) as device:
        seen = run(tmp_path, device, command=[built("batch"), *paths], api="vulkan")
        assert (*verdict(seen), seen.kernel) == ("fail", "compile", None)
        assert "of one of 3" in seen.message
        for name, data in files(seen).items():
            write(tmp_path / "kept" / name, data)
        capture = read_capture(tmp_path / "kept")
        failures = not_passed(replayed(capture, device))
    guilty = capture.shaders[1]
    assert {name: outcome for name, (outcome, _) in failures.items()} == {guilty.name: "fail"}
    assert (guilty.code, guilty.constants) == (modules[1], ((0, b"\1\0\0\0"),))
    assert (guilty.bindings, guilty.push_ranges) == (((0, 0, 9, 1, 32),), ((0, 16, 32),))
    assert guilty.features == ("robustBufferAccess", "shaderInt8")


@pytest.mark.slow
def test_diff_lists_the_shaders_that_only_the_failing_version_built(project):
    driver = str(fake_driver())
    env = driver_env(driver) | {"CLIENT_DRIVER": driver}
    local = f"{{local: true, runner: native, allow_software: true, env: {env}}}"
    project.write("devices.yaml", f"devices:\n  fake: {local}\n")
    for version, source in (("1", CANARY), ("2", "kernel void fresh() {}")):
        words = f"buffer 64 build '{CANARY}' '' kernel canary launch finish build '{source}' ''"
        words += " check say 'ran on GPU'"
        script(project.root / f"cases/{version}/run", f"exec ./client {words}")
        shutil.copy(built("client"), project.root / f"cases/{version}/client")
    project.write(
        "cases/subject.yaml",
        """
        name: engine
        versions: {1: {path: "1"}, 2: {path: "2"}}
        workloads: [{name: job, command: ./run, proof: GPU, self_check: GPU, api: opencl}]
        """,
    )
    project.harness("run", "--retries=0", status=1)
    said = project.harness("diff", "version=1", "version=2", status=1)
    listed = said.partition("Shaders that only the failing side built")[2]
    assert ("fresh-" in listed, "canary-" in listed) == (True, False)
