"""The OpenGL ES table, frame by frame, on Mesa under the sanitizers."""

import copy
import random

import numpy as np
import pytest

from harness.runner import protocol
from tests.layers import COMPILE, CORRUPTION, LAUNCH, READBACK, WAIT, Fault, fault_env
from tests.runner.native.launch import LOAD_GLES, Started
from tests.runner.native.products import sanitized_runner
from tests.runner.native.test_bad_requests import TRANSFERS, mutate

STORAGE, DYNAMIC_COPY, TEXTURE_2D, TEXTURE_3D = 0x90D2, 0x88EA, 0x0DE1, 0x806F
LOST, LINK_STATUS = 0x0507, 0x8B82
ADD = """#version 310 es
layout(local_size_x = 4) in;
layout(binding = 2) buffer X { uint x[]; };
uniform uint amount;
void main() { x[gl_GlobalInvocationID.x] += amount; }
"""
# Mesa keeps memory until the process ends.
SANITIZERS = {"ASAN_OPTIONS": "allocator_may_return_null=1:detect_leaks=0"}


def opened(env=None):
    wire = Started([sanitized_runner()], SANITIZERS | (env or {}))
    assert wire.ok("load", **LOAD_GLES)["devices"]
    wire.ok("open", device=0)
    wire.ok("buffer", id=1, size=16, usage=DYNAMIC_COPY)
    wire.ok("fill", id=1, offset=0, size=16, pattern=b"\1\0\0\0")
    return wire


@pytest.fixture(scope="module")
def wire():
    with opened() as wire:
        wire.ok("program", id=2, source=ADD.encode())
        yield wire


def launch(kernel=2, **changes):
    buffer = {"object": 1, "target": STORAGE, "binding": 2, "size": 16}
    amount = {"call": "glUniform1uiv", "location": 0, "data": b"\2\0\0\0"}
    parts = {"arguments": [buffer], "uniforms": [amount]}
    return {"kernel": kernel, "groups": [1, 1, 1], **parts, **changes}


def test_repeated_launches_see_each_other_and_are_timed(wire):
    wire.ok("write", id=1, data=bytes(16))
    reply = wire.ok("dispatch", launches=[launch(), launch()], repeat=3, samples=2, timed=1)
    assert len(reply["walls"]) == len(reply["ends"]) == 2
    for mapped in (0, 1):
        data = wire.ok("read", id=1, size=16, mapped=mapped)["data"]
        assert np.frombuffer(data, np.uint32).tolist() == [24] * 4


def test_reflection_is_the_drivers_own(wire):
    wanted = [{"interface": 0x92E6, "properties": [0x9302]}]
    wanted += [{"interface": 0x92E1, "properties": [0x92FA]}]
    reply = wire.ok("program", id=3, source=ADD.encode(), reflect=wanted)
    assert reply["local"] == [4, 1, 1]
    found = [(row["name"], row["values"]) for row in reply["resources"]]
    assert found == [("X", [2]), ("amount", [0x1405])]


def test_a_failed_compile_has_the_drivers_log_and_leaves_no_object(wire):
    reply = wire.ask("program", id=4, source=ADD.replace("+= amount", "+= absent").encode())
    assert (reply["op"], reply["call"]) == ("failed", "glCompileShader")
    assert "absent" in reply["log"]
    assert wire.ask("free", id=4)["op"] == "refused"


@pytest.mark.parametrize(
    ("dtype", "channels", "format", "layout", "type"),
    [
        (np.float16, 2, 0x822F, 0x8227, 0x140B),
        (np.float32, 1, 0x822E, 0x1903, 0x1406),
        (np.int8, 4, 0x8D8E, 0x8D99, 0x1400),
        (np.uint16, 1, 0x8234, 0x8D94, 0x1403),
    ],
)
def test_texels_come_back_as_they_went(wire, dtype, channels, format, layout, type):
    values = [0, 1, -3, 6e-8, 1e-5, 0.333, 100] if np.dtype(dtype).kind == "f" else [0, 1, -3, 127]
    texels = np.resize(np.array(values).astype(dtype), (2, 3, 5, channels))
    how = {"format": format, "layout": layout, "type": type}
    wire.ok("image", id=5, target=TEXTURE_3D, extent=[5, 3, 2], **how)
    box = {"id": 5, "origin": [0, 0, 0], "region": [5, 3, 2]}
    wire.ok("write", data=texels.tobytes(), **box)
    data = wire.ok("read", **box)["data"]
    wire.ok("free", id=5)
    assert data == texels.tobytes()


def uniform(call, size):
    return {"launches": [launch(uniforms=[{"call": call, "location": 0, "data": bytes(size)}])]}


IMAGE = {"id": 6, "target": TEXTURE_2D, "format": 0x8814, "layout": 0x1908, "type": 0x1406}


@pytest.mark.parametrize(
    ("op", "fields"),
    [
        ("dispatch", uniform("glUniformMatrix4fv", 60)),
        ("dispatch", uniform("glFinish", 4)),
        ("dispatch", {"launches": [launch(kernel=1)]}),
        ("read", {"id": 1, "offset": 8, "size": 12}),
        ("image", {**IMAGE, "extent": [1, 1, 2]}),
        ("image", {**IMAGE, "extent": [1, 1, 1], "type": 0x8363}),
        ("program", {"id": 6, "binary": b"ab"}),
    ],
)
def test_a_request_that_would_overrun_memory_is_refused(wire, op, fields):
    assert wire.ask(op, **fields)["op"] == "refused"


def test_a_gl_error_fails_its_own_request_and_no_other(wire):
    reply = wire.ask("dispatch", launches=[launch(groups=[1 << 31, 1, 1])])
    assert (reply["call"], reply["code"]) == ("glDispatchCompute", 0x0501)
    wire.ok("dispatch", launches=[launch()])


def test_faults_beneath_the_runner_strike_the_kernels_that_match():
    faults = [
        Fault(COMPILE, LINK_STATUS, match="refused"),
        Fault(LAUNCH, "skip", match="skipped"),
        Fault(READBACK, "corrupt", match="garbled"),
        Fault(WAIT, "lose", match="fatal"),
    ]
    with opened(fault_env(*faults, memory_cap=1 << 20)) as wire:
        assert wire.ask("buffer", id=2, size=2 << 20, usage=DYNAMIC_COPY)["code"] == 0x0505
        assert wire.ask("program", id=2, source=f"{ADD}// refused".encode())["code"] == LINK_STATUS
        for number, marker in enumerate(["skipped", "garbled", "fatal"], 2):
            wire.ok("program", id=number, source=f"{ADD}// {marker}".encode())
        for number, word in ((2, b"\1\0\0\0"), (3, CORRUPTION)):
            wire.ok("dispatch", launches=[launch(number)])
            assert wire.ok("read", id=1, size=4)["data"] == word
        reply = wire.ask("dispatch", launches=[launch(4)])
        assert (reply["call"], reply["code"]) == ("glFinish", LOST)


def test_every_changed_request_gets_one_answer():
    bindings = [*launch()["arguments"], {"object": 6, "binding": 0, "sampled": 1}]
    reflect = [{"interface": 0x92E1, "properties": [0x92FA]}]
    script = [
        {"op": "reset"},
        {"op": "buffer", "id": 1, "size": 256, "usage": DYNAMIC_COPY},
        {"op": "program", "id": 2, "source": ADD.encode(), "reflect": reflect},
        {"op": "image", **IMAGE, "extent": [2, 2, 1], "format": 0x822E, "layout": 0x1903},
        *TRANSFERS,
        {"op": "read", "id": 6, "origin": [0, 0, 0], "region": [2, 2, 1]},
        {"op": "binary", "id": 2},
        {"op": "dispatch", "launches": [launch(arguments=bindings)] * 2, "repeat": 2, "timed": 1},
    ]
    rng, answers = random.Random(1), set()
    with opened(fault_env(memory_cap=1 << 20)) as wire:
        for _ in range(100):
            for request in copy.deepcopy(script):
                if rng.random() < 0.2:
                    mutate(request, rng)
                wire.send(protocol.encode(request))
                answers.add((str(request["op"]), wire.reply()["op"]))
    assert wire.process.returncode == 0
    assert {answer for _, answer in answers} == {"ok", "failed", "refused"}
    assert {("dispatch", "ok"), ("dispatch", "refused")} <= answers
