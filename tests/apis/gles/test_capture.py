"""Capture of a program on Mesa, with replay, reduce and repro."""

import json

import pytest

from harness.capture.gather import gather
from harness.devices.software import choose
from harness.results.cell import Api
from tests.capture.clients import built, not_passed, recorded, replayed
from tests.layers import COMPILE, LAUNCH, WAIT, Fault, fault_env
from tests.subjects.workloads import run, software, verdict

GOOD = """#version 310 es
layout(local_size_x = 1) in;
layout(std430, binding = 0) buffer X { uint x[]; };
uint twice(uint a) { return 2u * a; }
void main() {
    x[1] = twice(x[2]);
    x[0] = 1u;
}
"""
MARKED = GOOD.replace("= 1u", "= 0xBADu")
BROKEN = GOOD.replace("= 1u", "= absent")


def command(*sources, way="dlsym"):
    return [built("gles"), way, *sources]


@pytest.mark.parametrize("way", ["dlsym", "eglGetProcAddress"])
def test_shaders_and_memory_are_captured_and_replay(tmp_path, cpu, way):
    env = dict(choose("default", Api.GLES).env)
    done, steps = recorded(tmp_path, command(GOOD, MARKED, GOOD, way=way), env)
    assert done.stdout == "ran on GPU\n"
    capture = gather(steps)
    assert [shader.code.decode() for shader in capture.shaders] == [GOOD, MARKED]
    assert [each.size for each in dict(capture.allocations)["gles"]] == [8192, 64 * 32 * 8]
    results = replayed(capture, cpu)
    assert (len(results), not_passed(results)) == (4, {})


def test_the_program_is_still_told_of_the_errors_that_capture_saw(tmp_path):
    env = fault_env(Fault(LAUNCH, 0x0505, match="0xBAD"))
    done, steps = recorded(tmp_path, command(MARKED, GOOD), env)
    assert done.stdout == "told of 0x505\nran on GPU\n"
    assert [(s.call, s.code) for s in steps if s.failed] == [("glDispatchCompute", 0x0505)]


def marked(call, action):
    return fault_env(Fault(call, action, match="0xBAD"))


@pytest.mark.parametrize(
    ("sources", "env", "outcome", "stage", "call"),
    [
        ([GOOD], dict, "unverified", "execution", None),
        ([], dict, "fallback", None, None),
        ([BROKEN, GOOD], dict, "fail", "compile", "glCompileShader"),
        ([GOOD, MARKED], lambda: marked(COMPILE, "abort"), "crash", "compile", "glLinkProgram"),
        ([GOOD, MARKED], lambda: marked(WAIT, "segfault"), "crash", "execution", "glFinish"),
        ([GOOD], lambda: fault_env(memory_cap=8192), "unverified", "execution", None),
    ],
    ids=["launched", "only a context", "refused", "aborted", "segfault", "made do with less"],
)
def test_a_workload_is_judged_by_its_calls(tmp_path, sources, env, outcome, stage, call):
    with software(env=env()) as device:
        seen = run(tmp_path, device, command=command(*sources), api="gles")
    assert (*verdict(seen), seen.call) == (outcome, stage, call), seen.message
    if call:
        (guilty,) = (each for each in seen.artifacts if each.name.endswith(".essl"))
        assert guilty.data.decode() in (BROKEN, MARKED)
    if BROKEN in sources:
        assert "absent" in seen.build_log


def test_captured_failures_are_replayed_reduced_and_reported(project):
    entry = {"software": "default", "env": marked(COMPILE, "abort")}
    project.write("devices.yaml", json.dumps({"devices": {"cpu": entry}}))
    program = command(GOOD, BROKEN, MARKED)
    project.harness("capture", "--out", "cases/app", "--device", "cpu", "--", *program, status=1)
    project.harness("run", "--retries=0", "-k", "shader", status=1)
    cases = {cell["outcome"]: cell["case"] for cell in project.cells()}
    assert set(cases) == {"pass", "fail", "crash"}

    project.harness("repro", cases["fail"], "--device", "cpu", "--out", "report")
    assert BROKEN in [path.read_text() for path in project.root.glob("report/**/*.essl")]

    project.harness("reduce", cases["crash"], "--device", "cpu", "--out", "small")
    (small,) = project.root.glob("small/**/*.essl")
    assert "0xBAD" in small.read_text()
    assert "twice" not in small.read_text()
