"""The page and the folder, from made-up results. No device is used."""

import filecmp
import getpass
import hashlib
import socket
import struct
import subprocess
import tracemalloc

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.capture.folder import files_of, read_capture
from harness.capture.model import Capture, Shader
from harness.capture.reduce.origins import on_disk
from harness.gpu.spirv.tools import examine
from harness.report.redact import Redactor
from harness.repro import contents
from harness.repro.page import shell_word
from harness.repro.private import redacted
from harness.results.cell import Api, Artifact
from harness.results.private import Private
from tests.project import Project
from tests.results.made import NIGHTS, Rack, cell

PHONE = {"model": "SM-S911B", "soc": "SM8550", "ram_bytes": 8 << 30, "os": "Android 14"}
PHONE |= {"android": "14", "gpu": "Adreno 740", "driver": "512.503.0"}
INVENTORY = """
devices:
  s23: {adb: R5CT1234567, adb_server: "rack-seven:5037", env: {API_TOKEN: hunter2}}
  old: {adb: 1A2B3C4D9}
"""
CASE = "cases/test_llm.py::test_prefill[int4]"


@pytest.fixture
def rack(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rack = Rack(tmp_path, capsys)
    rack.project = Project(tmp_path, INVENTORY)
    rack.project.write("cases/test_llm.py", "def test_prefill(opencl): ...\n")
    return rack


def crash(case=CASE, **more):
    return cell("crash in compile", case=case, **{"facts": PHONE, **more})


def kept(name, data, kind="source"):
    return Artifact(name, kind, hashlib.sha256(data).hexdigest(), data)


def repro(rack, *arguments):
    rack.harness("repro", *(arguments or ["prefill"]), "--no-check")
    folder = rack.folder / "repro"
    files = (path for path in folder.rglob("*") if path.is_file())
    return {
        path.relative_to(folder).as_posix(): path.read_bytes().decode("latin1") for path in files
    }


def test_the_page_has_the_device_the_versions_the_log_the_kernel_and_the_command(rack):
    versions = ["0.9", "0.10", "0.11", "0.12"]
    listed = "".join(f"  {v}: {{path: builds/{v}}}\n" for v in versions)
    rack.project.write("cases/subject.yaml", f"name: engine\nversions:\n{listed}")
    rack.project.write("cases/test_llm.py", "def test_prefill(opencl, subject): 'mm.cl'\n")
    for version in versions:
        for name in ("mm.cl", "secret.cl"):
            rack.project.write(f"cases/builds/{version}/{name}", "")
    evidence = {"log": "LLVM ERROR: cannot select", "artifacts": (kept("mm.cl", b"kernel mm"),)}
    rack.night(
        *(cell(case=CASE, facts=PHONE, version=v) for v in versions[:2]),
        *(crash(version=v, **evidence) for v in reversed(versions[2:])),
        cell(case=CASE, device="old", facts=PHONE | {"driver": "512.415.0"}, version="0.11"),
        versions=versions,
    )
    files = repro(rack)
    for wanted in (
        *(
            "SM-S911B",
            "SM8550",
            "8.0 GiB",
            "Android 14",
            "Adreno 740",
            "cannot select",
            "kernel mm",
        ),
        "| engine | 0.10 | 0.11 |",
        "| driver | 512.415.0 | 512.503.0 |",
        f"harness devices --add && harness run '{CASE}' --where api=opencl,version=0.11\n",
    ):
        assert wanted in files["README.md"]
    assert [*yaml.safe_load(files["cases/subject.yaml"])["versions"]] == ["0.10", "0.11"]
    kernels = {name for name in files if name.startswith("cases/") and name.endswith(".cl")}
    assert kernels == {"cases/builds/0.10/mm.cl", "cases/builds/0.11/mm.cl"}


def test_the_last_good_run_is_the_one_before_the_failures_began(rack):
    for outcome in ("crash in compile", "pass", "error", "crash in compile", "crash in compile"):
        rack.night(cell(outcome, case=CASE))
    assert f"| run | {NIGHTS[1]} | {NIGHTS[3]} |" in repro(rack)["README.md"]


def test_nothing_private_is_in_any_file(rack, monkeypatch):
    monkeypatch.setattr(getpass, "getuser", lambda: "marguerite")
    monkeypatch.setattr(socket, "gethostname", lambda: "benchbox")
    told = f"R5CT1234567 rack-seven marguerite benchbox /srv/lab/x.so {rack.folder}/cases"
    rack.project.write("cases/test_llm.py", f"# {told}\ndef test_prefill(opencl): 'k.cl'\n")
    source = f"// {told}\nint f(int a, int b) {{ return a /b/ 2; }}\n"
    rack.project.write("cases/k.cl", source)
    texts = dict.fromkeys(("message", "log", "build_log", "backtrace"), told)
    rack.night(crash(**texts, artifacts=(kept("k.cl", source.encode()),)))
    files = repro(rack)
    for word in (*told.split()[:4], "/srv/lab", str(rack.folder), "hunter2", "1A2B3C4D9"):
        assert not [name for name, text in files.items() if word in name + text], word
    assert "return a /b/ 2;" in files["cases/k.cl"]


def test_paths_leave_spirv_and_it_stays_valid(tmp_path):
    path = Project(tmp_path).write("k.comp", "#version 450\n// /srv/lab/k.comp\nvoid main() {}")
    code = on_disk(str(path), "-g", None, []).shader.code
    hidden = redacted("k.spv", code, Redactor(Private()))
    assert b"/srv/lab" in code
    assert b"/srv/lab" not in hidden
    assert examine(hidden)[0] == ""


def test_a_devices_text_stays_text(rack):
    hostile = "```\n# Heading\n<img src=x> \x1b]0;title\x07"
    rack.night(crash(message=hostile, log=hostile, facts=PHONE | {"soc": "a | [b](c) <i> @you"}))
    page = repro(rack)["README.md"]
    assert page.count("````text\n```\n# Heading") == 2
    assert "\x1b" not in page
    assert r"| SoC | a \| \[b\](c) &lt;i&gt; @&NoBreak;you |" in page


@settings(max_examples=25)
@given(st.text(st.sampled_from("a '\"$`\\!*;\n\t()é#~"), max_size=12))
def test_a_shell_gives_each_word_back_as_it_was(word):
    done = subprocess.run(["bash", "-c", f"printf %s {shell_word(word)}"], capture_output=True)
    assert done.stdout.decode() == word
    assert "\n" not in shell_word(word)


def test_a_case_takes_its_own_modules_and_kernels_and_no_others(rack):
    test = """
    import torch
    from support.shapes import SHAPE
    from . import near
    def test_prefill(opencl, kind):
        opencl.compile(HERE / "kernels" / f"{kind}.cl"), open("weights.bin"), ".env", "devices.yaml"
    """
    rack.project.write("cases/test_llm.py", test)
    rack.project.write("cases/kernels/int4.cl", '#include "../../include/a.h"')
    taken = ["conftest.py", "support/shapes.py", "cases/near.py", "weights.bin", "include/a.h"]
    for name in (*taken, ".env", "cases/kernels/int8.cl", "support/other.py", "extra/table.txt"):
        rack.project.write(name, "")
    rack.night(crash())
    files = repro(rack, "prefill", "--include", "extra")
    ours = {"README.md", "devices.yaml", "pytest.ini", "extra/table.txt"}
    assert files.keys() == {*ours, *taken, "cases/test_llm.py", "cases/kernels/int4.cl"}
    assert files["cases/kernels/int4.cl"] == '#include "../../include/a.h"'
    assert "The case imports torch." in files["README.md"]


def test_a_cell_from_another_rack_is_shown_by_the_kernel_that_it_kept(rack):
    path = rack.project.write("k.comp", "#version 450\nvoid main() {}")
    spirv = kept("../k.spv", on_disk(str(path), "", None, []).shader.code, "spirv")
    said = kept("pipeline.json", b'{"constants": [[0, "07000000"]]}')
    rack.night(crash("theirs/test_x.py::test_prefill", api="vulkan", artifacts=(spirv, said)))
    assert "harness run kernel/gpu-capture.json\n" in repro(rack)["README.md"]
    [shader] = read_capture(rack.folder / "repro/kernel").shaders
    assert shader.constants == ((0, struct.pack("<I", 7)),)


def test_a_workload_is_shown_by_the_shader_that_capture_blamed(rack):
    shader = Shader(api=Api.OPENCL, code=b"kernel void mm() {}", options="-w", called="mm-1")
    files = [kept(name, data) for name, data in files_of(Capture((shader,))).items()]
    rack.night(crash("cases/subject.yaml::prefill", stage_source="capture", artifacts=tuple(files)))
    assert "harness run kernel/gpu-capture.json\n" in repro(rack)["README.md"]
    assert read_capture(rack.folder / "repro/kernel").shaders == (shader,)


def test_files_that_are_there_are_never_written_over(rack):
    rack.night(crash())
    mine = rack.project.write("repro/README.md", "mine")
    assert "is not empty" in rack.harness("repro", "prefill", "--out", "repro", status=2).err
    rack.harness("repro", "prefill", "--out", mine, status=2)
    assert "repro-2/README.md" in rack.harness("repro", "prefill", "--no-check").out
    assert mine.read_text() == "mine"


def test_a_failure_that_is_over_must_be_asked_for_by_its_run(rack):
    rack.night(crash())
    rack.night(cell(case=CASE))
    assert f"--where run={NIGHTS[0]}" in rack.harness("repro", "prefill", status=2).err
    assert "crash in compile" in repro(rack, "prefill", "--where", f"run={NIGHTS[0]}")["README.md"]


@pytest.mark.parametrize("codec", ["utf-8-sig", "utf-16", "utf-32"])
def test_a_serial_leaves_notes_in_any_encoding_and_a_log_with_a_nul(rack, codec):
    (rack.folder / "notes.txt").write_text("seen on R5CT1234567\n", codec)
    rack.night(crash(log="banner\0 on R5CT1234567"))
    files = repro(rack, "prefill", "--include", "notes.txt")
    notes = files["notes.txt"].encode("latin1").decode(codec)
    assert notes.startswith("seen on ")
    assert "R5CT1234567" not in notes + files["log.txt"] + files["README.md"]


def test_a_folder_from_outside_keeps_its_shape_and_a_model_stays_out_of_memory(
    rack, tmp_path_factory, monkeypatch
):
    monkeypatch.setattr(contents, "LARGE", 1 << 10)
    outside = tmp_path_factory.mktemp("outside") / "models"
    for name in "ab":
        (outside / name).mkdir(parents=True)
        (outside / name / "m.bin").write_bytes(name.encode() + bytes(20 << 20))
    rack.night(crash())
    tracemalloc.start()
    rack.harness("repro", "prefill", "--no-check", "--include", str(outside))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 15 << 20
    for name in ("a/m.bin", "b/m.bin"):
        assert filecmp.cmp(outside / name, rack.folder / "repro/outside/models" / name, False)


def test_a_program_that_was_not_added_is_not_tried(rack):
    workload = "{name: job, command: ./run, proof: GPU}"
    subject = f"name: engine\nversions: {{1: {{path: v1}}}}\nworkloads: [{workload}]\n"
    rack.project.write("cases/subject.yaml", subject)
    rack.project.write("devices.yaml", "devices: {s23: {software: default}}")
    rack.night(cell("crash in execution", case="cases/subject.yaml::job", version="1"))
    rack.harness("repro", "job")
    assert "The command was not tried." in (rack.folder / "repro/README.md").read_text()
