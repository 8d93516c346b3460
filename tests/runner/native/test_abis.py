"""Every build, as a file and at work. HARNESS_ANDROID_SYSTEM names Android `system` folders.

Such a folder holds bin/linker64 and lib64/ (or bin/linker and lib/), as `adb pull` gives them.
Several are joined by colons.
"""

import json
import os
import platform
import re
import shutil
import signal
import struct
import subprocess
from pathlib import Path

import pytest

from harness.runner import protocol
from harness.runner.build import ABIS, build_runner, host_abi
from tests.parts import need, program, x86_only
from tests.runner.native.cases import complete_cases
from tests.runner.native.launch import Started
from tests.runner.native.products import CANARY, driver_env, driver_for

ANDROID = {"arm64-v8a": "aarch64", "armeabi-v7a": "arm", "x86_64": "x86_64"}
MACHINES = {"aarch64": 183, "arm": 40, "x86_64": 62, "riscv64": 243}


def processor(abi):
    return ANDROID.get(abi) or abi.removeprefix("linux-")


def machine_of(path):
    return struct.unpack_from("<H", path.read_bytes(), 18)[0]


def readelf(*arguments):
    return subprocess.check_output([program("readelf"), "--wide", *arguments], text=True)


@pytest.mark.parametrize("abi", ABIS)
def test_each_build_is_for_its_processor(abi):
    assert machine_of(build_runner(abi)) == MACHINES[processor(abi)]


@pytest.mark.parametrize("abi", ANDROID)
@pytest.mark.parametrize("product", [build_runner, driver_for])
def test_android_builds_load_on_16_kb_pages_and_need_only_bionic(abi, product):
    text = readelf("--segments", "--dynamic", product(abi))
    loads = [line.split() for line in text.splitlines() if line.strip().startswith("LOAD")]
    assert loads
    for _, offset, address, *_, alignment in loads:
        assert int(alignment, 16) >= 16384
        assert (int(address, 16) - int(offset, 16)) % 16384 == 0
    for line in re.findall(r"GNU_RELRO.*", text):
        _, _, address, _, _, size, *_ = line.split()
        assert (int(address, 16) + int(size, 16)) % 16384 == 0
    assert set(re.findall(r"Shared library: \[(.*)\]", text)) <= {"libc.so", "libdl.so"}
    assert "DYN" in text
    assert not re.search(r"TEXTREL|^\s*TLS ", text, re.MULTILINE)


@pytest.mark.parametrize("abi", [abi for abi in ABIS if abi not in ANDROID])
def test_linux_builds_ask_for_no_newer_glibc_than_old_boards_have(abi):
    versions = re.findall(r"GLIBC_2\.(\d+)", readelf("--version-info", build_runner(abi)))
    assert max(map(int, versions)) <= (27 if "riscv" in abi else 17)


def linux_command(abi):
    if abi == host_abi():
        return [build_runner(abi)]
    if abi == "linux-x86_64":
        x86_only("a library to run linux-x86_64 with")
    root = Path(f"/usr/{processor(abi)}-linux-gnu")
    need(root.exists(), f"the cross libc in {root}")
    return [program(f"qemu-{processor(abi)}"), "-L", root, build_runner(abi)]


def check_build(argv, abi):
    env = driver_env(driver_for(abi))
    pointer_size = 4 if abi == "armeabi-v7a" else 8

    probe = subprocess.run([*argv, "--probe"], env=os.environ | env, capture_output=True)
    facts = json.loads(probe.stdout)
    assert facts["abi"] == abi
    assert "test driver" in facts["opencl"]["devices"][0]["CL_DEVICE_NAME"]
    assert "test driver" in facts["vulkan"]["devices"][0]["deviceName"]
    assert "test driver" in facts["gles"]["devices"][0]["GL_RENDERER"]

    names = f"libabsent.so:{__file__}:{driver_for(abi)}"
    with Started(argv, {"HARNESS_OPENCL_LIBRARY": names}) as wire:
        loaded = wire.ok("load", api="opencl", platform_info=[], device_info=[])
        assert [tried["present"] for tried in loaded["tried"]] == [0, 1]
        wire.ok("open", device=0)
        huge = wire.ask("buffer", id=1, size=(1 << 32) + 64, flags=1)
        assert huge["op"] == ("refused" if pointer_size == 4 else "failed")
        wire.process.stdin.write(hanging_compile())
        while wire.receive().get("name") != "clBuildProgram":
            pass
    assert wire.process.returncode == 0

    complete_cases(argv, env, pointer_size)


def hanging_compile():
    return protocol.encode({"op": "program", "id": 1, "source": b"TEST_DRIVER_HANG_IN_COMPILE"})


@pytest.mark.parametrize("abi", [abi for abi in ABIS if abi not in ANDROID])
def test_linux_builds_complete_a_case(abi):
    check_build(linux_command(abi), abi)


def android_systems():
    """Without any there is one parameter, which skips its test and says why."""
    named = list(filter(None, os.environ.get("HARNESS_ANDROID_SYSTEM", "").split(os.pathsep)))
    if not named:
        reason = "NOT RUN on real bionic: HARNESS_ANDROID_SYSTEM names no Android system folder"
        own = next((abi for abi, name in ANDROID.items() if name == platform.machine()), "x86_64")
        yield pytest.param(None, own, id="no-android", marks=pytest.mark.skip(reason=reason))
    for folder in map(Path, named):
        machines = {machine_of(linker) for linker in folder.glob("bin/linker*")}
        abis = [abi for abi, name in ANDROID.items() if MACHINES[name] in machines]
        assert abis, f"{folder} has no bin/linker or bin/linker64 of a known ABI"
        for abi in abis:
            yield pytest.param(folder.absolute(), abi, id=f"{folder.parent.name}-{abi}")


@pytest.mark.parametrize(("system", "abi"), list(android_systems()))
def test_android_builds_complete_a_case_on_real_bionic(system, abi, tmp_path):
    (tmp_path / "system").symlink_to(system)
    # 32-bit bionic aborts under a process id above 65535.
    low_pid = [program("unshare"), "--user", "--map-root-user", "--pid", "--kill-child"]
    qemu = [program(f"qemu-{processor(abi)}"), "-L", tmp_path, build_runner(abi)]
    check_build([*low_pid, *qemu] if abi == "armeabi-v7a" else qemu, abi)


def own_android_systems():
    own = platform.machine()
    return [system for system in android_systems() if ANDROID[system.values[1]] == own]


@pytest.mark.parametrize(("system", "abi"), own_android_systems())
def test_an_abort_on_real_bionic_goes_through_its_crash_handler(system, abi, tmp_path):
    """qemu-user turns an abort into exit 1, so this runs on the processor itself."""
    for folder in ("system", "proc", "dev"):
        (tmp_path / folder).mkdir()
    for path in (build_runner(abi), driver_for(abi)):
        shutil.copy(path, tmp_path)
    mounts = 'mount --rbind "$1" system && mount --rbind /proc proc && mount --rbind /dev dev'
    script = f'cd "$0" && {mounts} && exec "$2" . /harness-runner'
    confined = [program("unshare"), "--user", "--map-root-user", "--mount", "sh", "-c", script]
    argv = [*confined, tmp_path, system, program("chroot")]
    with Started(argv, driver_env("/libtestdriver.so")) as wire:
        launch = wire.prepare_canary(f"{CANARY} // TEST_DRIVER_ABORT_IN_LAUNCH")
        with pytest.raises(EOFError, match="Fatal signal 6"):
            wire.ask("dispatch", launches=[launch])
    assert wire.process.returncode == -signal.SIGABRT
