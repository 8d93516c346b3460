"""Workloads with a command of their own, on this machine, over adb and over ssh."""

import shutil
import struct
import subprocess
import tracemalloc

import numpy as np
import psutil
import pytest

from harness.transport.log import LOG_LIMIT
from tests.layers import Fault, fault_env
from tests.parts import program
from tests.project import all_gone, wait_for
from tests.rack import Rack
from tests.subjects.workloads import opened, run, run_script, script, software, verdict, write

ODD = """it's "a b" $HOME `id`; {version} * é"""


def test_names_and_arguments_reach_the_program_as_they_are(tmp_path, anywhere):
    script(
        tmp_path / "v1/run it.sh",
        'printf "[%s]" "${1##*/}" "$(cat "$1")" "$2" "$3" "$4" "$WORD" "$(cat data)"\n'
        "echo ran on GPU >&2; touch litter",
    )
    write(tmp_path / "v1/data", "beside")
    write(tmp_path / f"{ODD}.bin", "weights")
    seen = run_script(
        tmp_path,
        anywhere,
        command="'./run it.sh' {model}",
        args=["", "$HOME *", "--v={version}"],
        env={"WORD": "a 'b' $c"},
        model=f"{ODD}.bin",
    )
    assert seen.outcome == "pass", seen.message
    assert f"[{ODD}.bin][weights][][$HOME *][--v=1.0][a 'b' $c][beside]" in seen.log
    assert seen.stages == {"load": "pass", "execution": "pass"}
    assert not list(tmp_path.rglob("litter"))


def test_what_one_run_writes_is_not_there_for_the_next(tmp_path, anywhere):
    write(tmp_path / "v1/data/deep/input", "checked")
    (tmp_path / "v1/data/out").mkdir()
    body = "cat data/out/result; cp data/deep/input data/out/result && echo ran on GPU"
    script(tmp_path / "v1/run", body)
    for _ in range(2):
        seen = run_script(tmp_path, anywhere, command="./run", self_check="checked")
        assert seen.outcome == "unverified", seen.message
    assert not list(tmp_path.rglob("result"))


@pytest.mark.parametrize("file", ["wanted.txt", "v1/state"])
def test_a_program_that_overwrites_its_own_files_does_not_pass(tmp_path, local, file):
    write(tmp_path / "wanted.txt", "7\n")
    write(tmp_path / "v1/state", "7\n")
    script(tmp_path / "v1/run", 'echo 7 | tee "$1"; echo ran on GPU')
    command = f"./run {file.removeprefix('v1/')}"
    seen = run_script(tmp_path, local, command=command, reference="wanted.txt")
    assert seen.outcome == "error"
    assert f"{file}: the program changed this file" in seen.message


@pytest.mark.parametrize("shell", ["sh -c", "/bin/sh -e -c", "env A=1 bash -ec"])
def test_a_models_name_never_becomes_a_shells_code(tmp_path, local, shell):
    command = f"{shell} 'cat {{model}}; echo ran on GPU'"
    write(tmp_path / "plain.bin", "weights")
    write(tmp_path / "a;echo injected.bin", "weights")
    assert "weights" in run_script(tmp_path, local, command=command, model="plain.bin").log
    seen = run_script(tmp_path, local, command=command, model="a;echo injected.bin")
    assert (seen.outcome, seen.log) == ("error", "")
    assert "Pass it as an argument" in seen.message


def test_a_shell_operator_is_an_argument_and_the_cell_says_so(tmp_path, local):
    seen = run_script(tmp_path, local, command="echo ran on GPU && false")
    assert "GPU && false" in seen.log
    assert any("&& was only an argument" in note for note in seen.notes)


def test_the_build_for_the_devices_abi_runs_with_its_libraries(tmp_path, anywhere):
    build = tmp_path / "v1" / anywhere.machine.system().facts.abi
    script(tmp_path / "v1/riscv64/engine", "exit 1")
    library = write(tmp_path / "l.c", 'const char *said(void) { return "ran on GPU"; }')
    main = write(tmp_path / "m.c", "int puts(const char *); char *said(void);\n")
    write(main, main.read_text() + "int main(void) { puts(said()); }")
    (build / "lib").mkdir(parents=True)
    cc = program("gcc")
    subprocess.run([cc, "-shared", "-fPIC", library, "-o", build / "lib/libsaid.so"], check=True)
    subprocess.run([cc, main, "-L", build / "lib", "-lsaid", "-o", build / "engine"], check=True)
    assert run_script(tmp_path, anywhere, command="engine").outcome == "pass"

    shutil.rmtree(build / "lib")
    seen = run(tmp_path, anywhere, command="engine")
    assert seen.outcome == "error"
    assert "library is missing: libsaid.so" in seen.message


def test_a_script_beside_the_subject_file_serves_every_version(tmp_path, phone):
    script(tmp_path / "tools/run.sh", 'cat tools/own "$1" "${2#--prompt=}" tools/listed')
    write(tmp_path / "v1/tools/own", "ran")
    write(tmp_path / "in put.txt", " on")
    write(tmp_path / "p.txt", " G")
    write(tmp_path / "tools/listed", "PU")
    command = "tools/run.sh 'in put.txt' --prompt=p.txt"
    seen = run_script(tmp_path, phone, command=command, files="tools/listed")
    assert seen.outcome == "pass", seen.log


@pytest.mark.parametrize(
    ("body", "outcome", "stage", "words"),
    [
        ("true", "fallback", None, "no sign of the GPU"),
        ("echo ran on GPU; exit 3", "fail", None, "exit 3"),
        ("echo ran on GPU; kill -SEGV $$", "crash", None, "SIGSEGV"),
        ("sh -c 'kill -ABRT $$'; exit $?", "crash", None, "SIGABRT"),
        ("echo ran on GPU: llvmpipe", "fallback", "load", "CPU driver llvmpipe"),
        ("echo ran on GPU 0; echo ran on GPU: SwiftShader", "fallback", "load", "SwiftShader"),
        ("echo vkCreateComputePipelines failed -3; echo ran on GPU", "fail", "compile", "vkCreate"),
        ("echo 'x: error while loading shared libraries: libx.so'", "error", None, "libx.so"),
        ("echo ran on GPU: cpu-haswell-AMD EPYC", "fallback", "load", "cpu-haswell"),
        ("no-such-program", "error", None, "no-such-program"),
    ],
)
def test_exit_0_and_a_proof_are_both_needed_and_not_enough(
    tmp_path, strict, body, outcome, stage, words
):
    script(tmp_path / "v1/run", body)
    seen = run_script(tmp_path, strict, command="./run", api="gles")
    assert verdict(seen) == (outcome, stage)
    assert words in seen.message
    assert "pass" not in seen.stages.values()


def test_a_cpu_driver_passes_where_the_device_asks_for_one(tmp_path, cpu):
    script(tmp_path / "v1/run", 'echo "ran on GPU: llvmpipe $VK_DRIVER_FILES"')
    seen = run_script(tmp_path, cpu, command="./run", api="vulkan")
    assert seen.outcome == "pass"
    assert "lvp_icd" in seen.log


@pytest.mark.parametrize(
    ("keys", "optional", "outcome"), [({"api": "vulkan"}, False, "error"), ({}, True, "skipped")]
)
def test_no_proof_passes_on_a_device_with_only_a_cpu_driver(
    tmp_path, rack, keys, optional, outcome
):
    script(tmp_path / "v1/run", "echo ran on GPU")
    with opened(rack.phones[0].entry(allow_software=False, optional=optional)) as device:
        assert run_script(tmp_path, device, command="./run", **keys).outcome == outcome


def test_a_command_with_no_api_does_not_pass_where_every_driver_is_broken(tmp_path):
    script(tmp_path / "v1/run", "echo ran on GPU")
    env = fault_env(Fault("clGetDeviceIDs vkEnumeratePhysicalDevices eglInitialize", "abort"))
    with software(env=env) as cpu:
        assert verdict(run_script(tmp_path, cpu, command="./run")) == ("crash", "load")


@pytest.mark.parametrize(("end", "outcome"), [("wait", "hang"), ("echo ran on GPU", "pass")])
def test_children_end_with_the_workload(tmp_path, local, end, outcome):
    pids = tmp_path / "pids"
    script(
        tmp_path / "v1/run",
        f"sleep 600 & echo $! >{pids}; setsid sleep 600 & echo $! >>{pids}; pwd; {end}",
    )
    seen = run_script(tmp_path, local, command="./run", timeout=3 if end == "wait" else 100)
    assert seen.outcome == outcome
    alive = filter(psutil.pid_exists, map(int, pids.read_text().split()))
    children = [psutil.Process(pid) for pid in alive]
    wait_for(lambda: all_gone(children))
    assert not (tmp_path / seen.log.splitlines()[0]).exists()


def test_a_phone_is_left_as_it_was(tmp_path, rack):
    member = rack.phones[0]
    script(tmp_path / "v1/run", "setsid sleep 601 & sleep 602 & echo ran on GPU")
    with opened(member.entry()) as device:
        assert run_script(tmp_path, device, command="./run").outcome == "pass"
        wait_for(lambda: not any("sleep 60" in str(command) for command in member.processes()))
        assert list((member.root / "data/local/tmp/gpu-harness/tmp").iterdir()) == []


def test_a_crash_on_a_phone_has_its_signal(tmp_path, phone):
    script(tmp_path / "v1/run", "kill -ABRT $$")
    seen = run_script(tmp_path, phone, command="./run")
    assert (seen.outcome, seen.signal) == ("crash", "SIGABRT")


@pytest.mark.slow
def test_a_model_travels_once_and_is_never_held_in_memory(tmp_path, rack, phone):
    script(tmp_path / "v1/run", 'echo "ran on GPU $(stat -L -c %i:%s:%Z "$1")"')
    with (tmp_path / "m.bin").open("wb") as model:
        model.truncate(80 << 20)
    tracemalloc.start()
    first = run_script(tmp_path, phone, command="./run {model}", model="m.bin")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 30 << 20
    assert f":{80 << 20}:" in first.log
    with opened(rack.phones[0].entry()) as again:
        assert run_script(tmp_path, again, command="./run {model}", model="m.bin").log == first.log


@pytest.mark.slow
def test_a_full_disk_and_a_lost_phone_are_errors(tmp_path):
    script(tmp_path / "v1/run", "echo ran on GPU; echo kernel_panic >/virtual/reboot; sleep 100")
    write(tmp_path / "big.bin", bytes(30 << 20))
    with Rack(tmp_path / "rack", drivers=False) as rack, opened(rack.phones[0].entry()) as phone:
        rack.phones[0].limit_storage(24 << 20)
        seen = run_script(tmp_path, phone, command="./run {model}", model="big.bin", api="gles")
        assert (seen.outcome, seen.log) == ("error", "")
        assert "big.bin needs" in seen.message
        seen = run_script(tmp_path, phone, command="./run", api="gles")
        assert (seen.outcome, seen.stages) == ("error", {})


def elf(machine, loader=b""):
    header = struct.pack("<5s13xH12xQ14xHH6x", b"\x7fELF\2", machine, 64, 56, 1)
    return header + struct.pack("<I4xQ40x", 3, 120) + loader + b"\0"


@pytest.mark.parametrize(
    ("name", "content", "mode", "words"),
    [
        ("v1/other", "", 0o755, "there is no program ./run for version 1.0"),
        ("v1/riscv64/run", "", 0o755, "has builds for riscv64"),
        ("v1/run", elf(243), 0o755, "is built for riscv64"),
        ("v1/run", "#!/bin/sh\n", 0o644, "chmod +x"),
        ("v1/run", "#!/bin/sh\r\n", 0o755, "Windows line ends"),
        ("v1/run", "#!/no/such/shell\n", 0o755, "/no/such/shell, which this device lacks"),
        ("v1/run", b"MZ\0\0", 0o755, "not a program for Linux"),
    ],
)
def test_a_program_that_cannot_start_is_named_before_the_run(
    tmp_path, local, name, content, mode, words
):
    write(tmp_path / name, content).chmod(mode)
    seen = run_script(tmp_path, local, command="./run")
    assert (seen.outcome, seen.log) == ("error", "")
    assert words in seen.message


def test_the_devices_program_does_not_stand_in_for_one_deep_in_the_version(tmp_path, local):
    script(tmp_path / "v1/build/bin/echo", "exit 1")
    seen = run_script(tmp_path, local, command="echo ran on GPU")
    assert seen.outcome == "error"
    assert "Write ./build/bin/echo" in seen.message


def test_an_android_program_is_refused_on_linux(tmp_path, local):
    machine = {"x86_64": 62, "aarch64": 183}[local.machine.system().facts.abi]
    write(tmp_path / "v1/run", elf(machine, b"/system/bin/linker64")).chmod(0o755)
    assert (
        "linker64, which this device lacks" in run_script(tmp_path, local, command="./run").message
    )


@pytest.mark.parametrize(
    "keys",
    [
        {"model": "gone.bin"},
        {"model": "gone/*.bin"},
        {"reference": "gone.txt"},
        {"files": "gone"},
        {"version": {"path": "gone"}},
        pytest.param({"version": {"pip": ["--no-index", "gone"]}}, marks=pytest.mark.slow),
    ],
)
def test_a_missing_file_is_an_error_that_names_it(tmp_path, local, keys):
    script(tmp_path / "run", "echo ran on GPU")
    seen = run_script(tmp_path, local, command="./run", **keys)
    assert (seen.outcome, seen.log) == ("error", "")
    assert "gone" in seen.message


def test_a_pip_version_is_skipped_on_a_phone(tmp_path, phone):
    assert run_script(tmp_path, phone, {"pip": "numpy"}, command="python").outcome == "skipped"


@pytest.mark.parametrize(
    ("middle", "outcome"), [("", "pass"), ("clBuildProgram failed with -11", "fail")]
)
def test_the_middle_of_a_long_output_is_judged_but_not_kept(tmp_path, local, middle, outcome):
    flood = f"yes {'.' * 500} | head -c 5000000"
    body = f"echo first; {flood}; echo; echo ran on GPU; echo '{middle}'; {flood}; echo last"
    script(tmp_path / "v1/run", body)
    seen = run_script(tmp_path, local, command="./run")
    assert seen.outcome == outcome
    assert len(seen.log) < LOG_LIMIT + 100
    assert seen.log.startswith("first")
    assert seen.log.endswith("last\n")


@pytest.mark.slow
def test_a_program_that_prints_for_ever_meets_its_deadline(tmp_path, local):
    assert run_script(tmp_path, local, command=f"yes {'.' * 500}", timeout=0.5).outcome == "hang"


@pytest.mark.parametrize(("value", "outcome"), [("2.0001", "pass"), ("2.1", "wrong")])
def test_printed_output_is_compared_with_a_reference(tmp_path, phone, value, outcome):
    script(tmp_path / "v1/run", f"echo ran on GPU; echo a 1; echo noise >&2; echo b {value}")
    write(tmp_path / "m.bin", "")
    write(tmp_path / "m.txt", "\ufeffa 1\r\nb 2.0\r\n")
    seen = run_script(tmp_path, phone, command="./run", model="m.bin", reference="{stem}.txt")
    assert (seen.outcome, seen.read_back) == (outcome, True)


@pytest.mark.parametrize(("body", "outcome"), [('cp got "$1"', "pass"), ("true", "wrong")])
def test_an_output_file_is_compared_with_a_reference(tmp_path, phone, body, outcome):
    script(tmp_path / "v1/run", f"echo ran on GPU; {body}")
    write(tmp_path / "v1/got", np.arange(4, dtype="f4").tobytes())
    np.save(tmp_path / "want.npy", np.arange(4, dtype="f4"))
    assert (
        run_script(tmp_path, phone, command="./run {output}", reference="want.npy").outcome
        == outcome
    )
