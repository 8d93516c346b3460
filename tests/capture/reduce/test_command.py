"""`harness reduce` on the software drivers, with real failures and with injected ones."""

import json
import signal
import struct

import pytest

from benchmarks.reduce import MARK, PRAGMA, kernel
from harness.capture.folder import read_capture, write_capture
from harness.capture.model import Capture, Shader
from harness.capture.reduce.origins import on_disk
from harness.cli import main
from harness.results.cell import Api
from tests.layers import COMPILE, Fault, fault_env
from tests.project import wait_for
from tests.results.made import Rack, cell

SMALL = """\
float twice(float a) {{ return 2 * a; }}
kernel void k(global uint *x) {{
    x[1] = twice(x[2]);
{}
    x[3] = 4;
}}
"""
MARKED = SMALL.format(f"    x[0] = {MARK};")
WORD = struct.pack("<I", int(MARK, 16))
GLSL = f"""\
#version 450
layout(constant_id = 3) const uint N = 1;
layout(binding = 0) buffer X {{ uint x[]; }};
void main() {{
    x[1] = x[2] * N;
    x[0] = {MARK}u;
}}
"""


def devices(project, **faults):
    entries = {
        name: {"software": "default", "env": fault_env(*each) if each else {}}
        for name, each in faults.items()
    }
    project.write("devices.yaml", json.dumps({"devices": entries}))


def reduce(project, *arguments, status=0):
    output = project.harness("reduce", *arguments, "--format", "json", status=status)
    return json.loads(output.splitlines()[-1])


def test_the_result_fails_on_the_device_and_compiles_elsewhere(project):
    devices(project, good=[], bad=[Fault(COMPILE, -6, match=MARK)])
    path = project.write("k.cl", MARKED)
    result = reduce(project, "k.cl")
    assert (result["device"], result["ending"], result["out"]) == ("bad", "done", "k.reduced.cl")
    assert path.read_text() == MARKED
    assert MARK in (text := (project.root / "k.reduced.cl").read_text())
    assert "twice" not in text
    project.harness("run", "k.reduced.cl", "--retries=0", status=1)
    assert {c["device"]: c["outcome"] for c in project.cells()} == {"good": "pass", "bad": "fail"}


@pytest.mark.slow
def test_a_rejected_case_keeps_its_diagnostic_and_its_options(project):
    source = SMALL.format("#if BROKEN\n    x[0] = missing;\n#endif")
    project.cases(f"def test_it(opencl):\n    opencl.compile({source!r}, options='-DBROKEN=1')\n")
    project.pytest("--retries=0", status=1)
    result = reduce(project, "test_it")
    [shader] = read_capture(project.root / result["out"]).shaders
    assert shader.options == "-DBROKEN=1"
    assert b"twice" not in shader.code
    project.harness("run", result["out"], "--retries=0", status=1)
    assert "undeclared identifier 'missing'" in project.cells()[0]["message"]


@pytest.mark.slow
def test_a_vulkan_case_keeps_its_constants_and_macros(project):
    devices(project, bad=[Fault(COMPILE, -3, match=WORD)])
    source = GLSL.replace(f"{MARK}u", "VALUE")
    how = f"constants={{'N': 7}}, defines={{'VALUE': '{MARK}u'}}"
    project.cases(f"def test_it(vulkan):\n    vulkan.compile({source!r}, {how})\n")
    project.pytest("--retries=0", status=1)
    out = project.root / reduce(project, "test_it")["out"]
    [shader] = read_capture(out).shaders
    assert shader.constants == ((3, struct.pack("<I", 7)),)
    assert WORD in shader.code
    assert "x[2]" not in (out / "source.comp").read_text()


@pytest.mark.slow
def test_an_amber_files_pipeline_is_kept(project):
    devices(project, bad=[Fault(COMPILE, -3, match=WORD)])
    bind = "BIND BUFFER x AS {} DESCRIPTOR_SET 0 BINDING {}\n".format
    project.write(
        "k.amber",
        f"#!amber\nSHADER compute k GLSL\n{GLSL}END\nBUFFER x DATA_TYPE uint32 SIZE 4 FILL 0\n"
        f"PIPELINE compute p\nATTACH k SPECIALIZE 3 AS uint32 9\n{bind('storage', 0)}"
        f"{bind('uniform', 2)}END\nRUN p 1 1 1\n",
    )
    project.harness("run", "k.amber", "--retries=0", status=1)
    [shader] = read_capture(project.root / reduce(project, "k.amber")["out"]).shaders
    assert shader.constants == ((3, struct.pack("<I", 9)),)
    assert shader.bindings == ((0, 0, 7, 1, 32), (0, 2, 6, 1, 32))


def test_a_captured_shader_shrinks_with_spirv_reduce_and_keeps_its_layout(project):
    devices(project, bad=[Fault(COMPILE, -3, match=WORD)])
    code = on_disk(str(project.write("k.comp", GLSL)), "", None, []).shader.code
    layout = {"entry": "main", "sets": 1, "bindings": ((0, 0, 7, 1, 32), (0, 5, 6, 1, 32))}
    shaders = [Shader(api=Api.VULKAN, code=code, called=name, **layout) for name in ("a", "b")]
    write_capture(Capture(tuple(shaders)), project.root / "shaders")
    assert "Name one, as in shaders::a" in project.harness("reduce", "shaders", status=2)
    result = reduce(project, "shaders::b")
    [shader] = read_capture(project.root / "b.reduced").shaders
    assert result["ending"] == "done"
    assert len(shader.code) < len(code) * 0.7
    assert WORD in shader.code
    assert shader.bindings == layout["bindings"]
    assert "OpEntryPoint" in (project.root / "b.reduced/b.spvasm").read_text()


@pytest.mark.slow
def test_where_the_reference_dies_too_the_rest_of_the_kernel_must_compile(project):
    project.write("k.cl", kernel(PRAGMA))
    result = reduce(project, "k.cl")
    text = (project.root / "k.reduced.cl").read_text()
    assert result["bytes"] <= 400
    assert result["tries"] <= 1500
    assert result["validity"].endswith(PRAGMA)
    project.harness("run", project.write("rest.cl", text.replace(PRAGMA, "")))


@pytest.mark.slow
def test_another_failure_is_not_taken_for_this_one(project):
    # Without the second mark the first one still crashes the compiler, but by another signal.
    faults = [Fault(COMPILE, "abort", match="0xfeed"), Fault(COMPILE, "segfault", match=MARK)]
    devices(project, bad=faults)
    project.write("k.cl", SMALL.format(f"    x[0] = {MARK};\n    x[4] = 0xfeed;"))
    assert "SIGABRT" in reduce(project, "k.cl")["failure"]
    assert "0xfeed" in (project.root / "k.reduced.cl").read_text()


@pytest.mark.slow
def test_a_hang_is_reduced_though_no_kernel_has_ever_passed(project):
    devices(project, bad=[Fault(COMPILE, "hang", match=WORD)])
    project.write("k.comp", GLSL)
    result = reduce(project, "k.comp", "--case-timeout", 5, "--constant", "N=2")
    assert result["failure"].startswith("hang in compile")
    assert result["bytes"] < result["bytes_before"] * 0.7


@pytest.mark.slow
def test_the_best_result_is_kept_on_ctrl_c(project):
    devices(project, bad=[Fault(COMPILE, -6, match=MARK)])
    text = kernel(f"flags[0] = {MARK};", 100)
    project.write("k.cl", text)
    out = project.root / "k.reduced.cl"
    process = project.start("harness", "reduce", "k.cl")
    try:
        wait_for(lambda: out.exists() and 0 < out.stat().st_size < len(text), 600)
        process.send_signal(signal.SIGINT)
        output, _ = process.communicate(timeout=120)
    finally:
        process.kill()
    assert process.returncode == 130, output
    assert f"to {out.stat().st_size:,} bytes" in output
    assert MARK in out.read_text()


def test_a_spent_budget_leaves_what_there_is(project):
    devices(project, bad=[Fault(COMPILE, -6, match=MARK)])
    project.write("k.cl", MARKED)
    project.write("k.reduced.cl", "mine")
    result = reduce(project, "k.cl", "--budget", 0.001)
    assert (result["ending"], result["out"]) == ("budget", "k.reduced-2.cl")
    assert (project.root / "k.reduced-2.cl").read_text() == MARKED
    assert (project.root / "k.reduced.cl").read_text() == "mine"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("faults", "source", "said"),
    [
        ([], MARKED, "it compiles"),
        ([Fault(COMPILE, -6)], MARKED, "even a trivial kernel"),
        ([Fault(COMPILE, -6, match=MARK)], MARKED + "oops", "--reference DEVICE"),
    ],
)
def test_what_cannot_be_reduced_soundly_is_refused(project, faults, source, said):
    devices(project, bad=faults)
    project.write("k.cl", source)
    assert said in project.harness("reduce", "k.cl", status=2)
    assert not list(project.root.glob("*reduced*"))


@pytest.mark.slow
def test_a_flaky_failure_is_refused(project):
    devices(project, bad=[Fault(COMPILE, -6, match=MARK, once=project.root / "hit")])
    project.write("k.cl", MARKED)
    assert "flaky" in project.harness("reduce", "k.cl", status=2)


def test_a_failure_in_execution_is_refused_with_the_reason(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rack = Rack(tmp_path, capsys)
    rack.night(cell("crash in execution"))
    assert "only a failure to compile" in rack.harness("reduce", "test_a", status=2).err


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["k.cl", "--out", "k.cl"], "already there"),
        (["k.cl", "--out", "."], "already there"),
        (["k.cl", "--out", "small.spv"], "is a .cl file"),
        (["k.cl", "--device", "cpu", "--reference", "cpu"], "its own reference"),
        (["k.cl", "--device", "gpu"], "no device"),
        (["gone.cl"], "no such file"),
        (["junk.spv"], "not little-endian SPIR-V"),
        (["k.comp", "--constant", "N"], "ID=VALUE"),
    ],
)
def test_bad_input_is_refused_before_any_device_is_used(
    project, monkeypatch, capsys, arguments, said
):
    for name, text in {"k.cl": MARKED, "k.comp": GLSL, "junk.spv": "junk"}.items():
        project.write(name, text)
    monkeypatch.chdir(project.root)
    assert main(["reduce", *arguments]) == 2
    assert said in capsys.readouterr().err
    assert (project.root / "k.cl").read_text() == MARKED
