"""The library on other processors and on real bionic, inside the runner on the test driver."""

import re

import pytest

from harness.capture.gather import gather
from harness.capture.journal import read_journal
from harness.capture.library import build_library
from harness.capture.usage import usage_of
from harness.runner.build import ABIS, build_runner, host_abi
from tests.capture.clients import preloaded, steps_in
from tests.parts import program
from tests.runner.native import test_abis as runner
from tests.runner.native.cases import complete_cases
from tests.runner.native.products import driver_env, driver_for

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("abi", runner.ANDROID)
def test_android_builds_need_only_bionic(abi):
    text = runner.readelf("--segments", "--dynamic", build_library(abi))
    assert set(re.findall(r"Shared library: \[(.*)\]", text)) == {"libc.so", "libdl.so"}
    assert not re.search(r"TEXTREL|^\s*TLS ", text, re.MULTILINE)


def check_capture(qemu, abi, folder):
    env = preloaded(folder, abi)
    guest = ["-E", f"LD_PRELOAD={env.pop('LD_PRELOAD')}", build_runner(abi)]
    complete_cases(
        [*qemu, *guest], env | driver_env(driver_for(abi)), 4 if abi == "armeabi-v7a" else 8
    )
    steps = steps_in(folder)
    capture = gather(steps)
    names = [(shader.api, shader.name.rpartition("-")[0]) for shader in capture.shaders]
    assert names == [("opencl", "canary"), ("opencl", "scale"), ("vulkan", "shader")]
    assert capture.shaders[2].bindings == ((0, 0, 7, 1, 32),)
    assert dict(capture.largest)["opencl"].size == 400_000
    assert all(step.code == 0 for step in steps)
    waits = [step for step in steps if step.call == "vkWaitForFences" and step.shaders]
    assert waits[0].shaders == capture.shaders[2:]
    worked = usage_of(read_journal((folder / "journal").read_bytes())).worked
    name = "Harness test driver (not a GPU)"
    expected = [("opencl", name, 2), ("vulkan", name, 4), ("gles", "softpipe test driver", 0)]
    assert [(w.api, w.name, w.kind) for w in worked] == expected


@pytest.mark.parametrize("abi", ["linux-aarch64", "linux-riscv64"])
def test_it_captures_on_other_processors(abi, tmp_path):
    if abi == host_abi():
        pytest.skip("every other test runs this one")
    assert abi in ABIS
    check_capture(runner.linux_command(abi)[:-1], abi, tmp_path)


@pytest.mark.parametrize(("system", "abi"), list(runner.android_systems()))
def test_it_captures_on_real_bionic(system, abi, tmp_path):
    (tmp_path / "system").symlink_to(system)
    # 32-bit bionic aborts under a process id above 65535.
    low_pid = [program("unshare"), "--user", "--map-root-user", "--pid", "--kill-child"]
    qemu = [program(f"qemu-{runner.processor(abi)}"), "-L", tmp_path]
    check_capture([*low_pid, *qemu] if abi == "armeabi-v7a" else qemu, abi, tmp_path)
