"""A runner as a process: what it does with bad bytes, and how it ends."""

import os
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.runner import protocol
from tests.layers import COMPILE, Fault, fault_env
from tests.parts import program
from tests.runner.opened import APIS, Loaded, Opened
from tests.runner.wire import PATIENCE, RUNNERS, Wire

both_runners = pytest.mark.parametrize("runner", RUNNERS)


def frame(body):
    return protocol.HEADER.pack(protocol.MAGIC, len(body)) + body


def nested(depth):
    return {"op": "echo", "in": [nested(depth - 1)]} if depth else {}


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def running(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


MALFORMED = {
    "magic": b"GET / HTTP/1.1\r\n",
    "too long": protocol.HEADER.pack(protocol.MAGIC, protocol.MAX_FRAME + 1),
    "cut name": frame(b"\x09op"),
    "cut value": frame(b"\x02opt\xff\xff\xff\xffecho"),
    "unknown type": frame(b"\x02opx\0\0\0\0"),
    "short number": frame(b"\x02idi\x04\0\0\0\0\0\0\0"),
    "ragged list": frame(b"\x02idn\x09\0\0\0" + bytes(9)),
    "cut record": frame(b"\x02inr\x04\0\0\0\x10\0\0\0"),
    "too deep": protocol.encode(nested(protocol.MAX_DEPTH + 1)),
}


@both_runners
@pytest.mark.parametrize("name", MALFORMED)
def test_a_malformed_frame_is_refused_and_ends_the_runner(runner, name):
    with Wire(runner) as wire:
        wire.send(MALFORMED[name])
        assert wire.reply()["op"] == "refused"
        assert wire.process.wait(PATIENCE) == 2
        assert wire.log() == ""


@both_runners
def test_a_runner_starts_ready_to_be_sacrificed_and_ends_with_its_host(runner):
    with Wire(runner) as wire:
        pid = wire.process.pid
        expected = {"op": "hello", "protocol": protocol.VERSION, "runner": runner, "pid": pid}
        assert wire.hello == expected | {"pointer_size": 8}
        assert Path(f"/proc/{pid}/oom_score_adj").read_text() == "1000\n"
        assert psutil.Process(pid).rlimit(psutil.RLIMIT_CORE)[0] == 0
        assert Path(f"/proc/{pid}/fd/0").readlink() == Path(os.devnull)
        for op in ("", "read", "open", "query", "load"):
            assert wire.ask(op, device=0, api="metal")["op"] == "refused"
        family = psutil.Process(pid).children(recursive=True)
    eventually(lambda: not any(map(running, family)))


@pytest.mark.parametrize("api", APIS)
@both_runners
def test_ill_formed_requests_never_end_a_runner(runner, api):
    ops = st.sampled_from(["fill", "write", "read", "dispatch", "binary", "kernel", "formats"])
    names = "id offset size pattern data mapped origin region launches program kernel flags type"
    numbers = st.sampled_from([0, 1, 2, 4, 16, -1, 1 << 31, 1 << 32, (1 << 63) - 1, -(1 << 63)])
    plain = numbers | st.binary(max_size=5) | st.just("x") | st.lists(numbers, max_size=4)
    keys = st.sampled_from(names.split())
    values = plain | st.lists(st.dictionaries(keys, plain, max_size=2), max_size=2)

    @settings(max_examples=80)
    @given(ops, st.dictionaries(keys, values, max_size=6))
    def answered(op, fields):
        assert wire.ask(op, **{"id": 1, **fields})["op"] in ("ok", "failed", "refused")

    with Opened(api, runner=runner) as wire:
        wire.buffer()
        answered()


@both_runners
@pytest.mark.parametrize(
    ("api", "action", "number"),
    [("opencl", "abort", signal.SIGABRT), ("vulkan", "segfault", signal.SIGSEGV)],
)
def test_a_signal_ends_the_runner_inside_the_call_it_announced(runner, api, action, number):
    env = fault_env(Fault(COMPILE, action, say="last words")) | {"PYTHONFAULTHANDLER": "1"}
    with Opened(api, env, runner) as wire:
        with pytest.raises(EOFError):
            wire.compile()
        assert wire.process.wait(PATIENCE) == -number
        assert wire.calls[-1] in COMPILE.split()
        assert wire.log() == "last words"


@pytest.mark.parametrize(
    ("runner", "end"), [("python", "host goes"), ("native", "host goes"), ("python", "killed")]
)
def test_a_hung_runner_and_its_children_do_not_outlive_the_connection(runner, end, tmp_path):
    (tmp_path / "stuck.c").write_text(
        """#include <signal.h>
        #include <unistd.h>
        __attribute__((constructor)) static void stick(void) {
            sigset_t all;
            sigfillset(&all);
            sigprocmask(SIG_BLOCK, &all, 0);
            if (!fork()) execlp("sleep", "sleep", "600", (char *)0);
            for (;;) pause();
        }"""
    )
    build = [program("cc"), "-shared", "-fPIC", "stuck.c", "-o", "stuck.so"]
    subprocess.run(build, cwd=tmp_path, check=True)
    with Wire(runner) as wire:
        wire.send(protocol.encode({"op": "library", "path": str(tmp_path / "stuck.so")}))
        assert wire.receive() == {"op": "call", "name": "dlopen"}
        process = psutil.Process(wire.process.pid)
        eventually(lambda: any(child.name() == "sleep" for child in process.children()))
        family = [process, *process.children(recursive=True)]
        try:
            wire.process.stdin.close() if end == "host goes" else process.kill()
            with pytest.raises(EOFError):
                wire.receive()
            eventually(lambda: not any(map(running, family)))
        finally:
            for member in filter(running, family):
                member.kill()


@both_runners
def test_a_missing_loader_is_tried_and_no_error(runner, tmp_path):
    absent, broken = tmp_path / "absent.so", tmp_path / "broken.so"
    broken.write_text("not a library")
    for library, present in ((absent, 0), (broken, 1)):
        with Wire(runner, {"HARNESS_VULKAN_LIBRARY": str(library)}) as wire:
            reply = wire.ok("load", api="vulkan")
            (tried,) = reply["tried"]
            assert (reply["devices"], tried["present"], wire.log()) == ([], present, "")
            assert library.name in tried["error"]


@both_runners
@pytest.mark.parametrize(
    ("api", "call", "code"), [("opencl", "clGetDeviceIDs", -6), ("vulkan", "vkCreateInstance", -3)]
)
def test_a_driver_that_will_not_start_is_tried_with_its_call(runner, api, call, code):
    with Loaded(api, fault_env(Fault(call, code)), runner) as wire:
        tried = wire.loaded["tried"][0]
        assert wire.loaded["devices"] == []
        assert (tried["present"], tried["error"], tried["code"]) == (1, call, code)


@pytest.mark.parametrize(("api", "other"), [("opencl", "vulkan"), ("vulkan", "OpenCL")])
def test_the_python_runner_loads_only_the_api_asked_for(api, other):
    with Opened(api) as wire:
        maps = Path(f"/proc/{wire.process.pid}/maps").read_text()
    assert f"lib{other}" not in maps


def test_the_python_runner_names_the_native_one_for_what_it_cannot_do():
    with Opened("opencl") as wire:
        replies = [
            wire.ask("a newer request"),
            wire.ask("buffer", id=1, size=4, flags=1, properties=[0x41A6, 1]),
            wire.open(properties=[0x41A6, 1]),
        ]
    with Wire() as wire:
        replies.append(wire.ask("load", api="gles"))
    # The binding would take the system's loader, and with it another driver than the one named.
    with Wire(env={"HARNESS_VULKAN_LIBRARY": "libm.so.6"}) as wire:
        replies.append(wire.ask("load", api="vulkan"))
    for reply in replies:
        assert "needs the native runner" in reply["message"]
