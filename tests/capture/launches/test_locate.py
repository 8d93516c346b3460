"""The commands, on a real driver that misreads a word of the kernel."""

import json
import re
import shlex
import shutil
import sys

import pytest

from harness.capture.folder import read_capture
from harness.capture.launches.bench import declared_by
from harness.capture.launches.cases import launch_cases
from harness.capture.launches.model import Launch
from harness.capture.launches.search import SAME_DRIVER
from harness.capture.model import Shader
from harness.cli import main
from harness.results.cell import Api
from tests.capture.clients import SOURCES
from tests.gpu.running import observe
from tests.layers import READBACK, Fault, fault_env, miscompile_env, misread_env
from tests.models.checking import check
from tests.models.made import onnx_chain
from tests.plugin.phones import PhoneProject
from tests.project import Project
from tests.rack import Rack
from tests.subjects.workloads import TINY_GGUF

WRONG_ON_BAD = {"bad": "wrong", "cpu": "pass"}
NETWORK = ["--", sys.executable, SOURCES / "network.py"]


def project_with(folder, env):
    devices = {"cpu": {"software": "default"}, "bad": {"software": "default", "env": env}}
    return Project(folder, json.dumps({"devices": devices}))


def located(project, *arguments, status, device="bad"):
    options = f"--device={device}", "--out=found", "--format=json"
    output = project.harness("locate", *options, *arguments, status=status)
    return json.loads(output.replace(SAME_DRIVER, "").rpartition("done\n")[2])


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    project = project_with(tmp_path_factory.mktemp("locate"), misread_env("sin(", "cos("))
    return project, located(project, *NETWORK, status=1)


def test_the_first_wrong_launch_is_named_and_shows_alone(found):
    project, answer = found
    assert (answer["kernel"], answer["launch"], answer["folder"]) == ("activate", 2, "found")
    assert (answer["agreed"], answer["unchecked"]) == (1, [])
    assert answer["error"] > 0.1
    project.harness("run", "found", "-k", "launch", "--retries=0", status=1)
    cells = {cell["device"]: cell for cell in project.cells()}
    assert (cells["bad"]["outcome"], cells["cpu"]["outcome"]) == ("wrong", "pass")
    assert "activate, launch 2" in cells["bad"]["message"]
    # Only code is kept with a cell, so no site can get at the data.
    assert {artifact["kind"] for artifact in cells["bad"]["artifacts"]} == {"source"}


@pytest.mark.parametrize(
    ("old", "new"), [(r'"memory":\d+', '"memory":-1'), (r'"after":\[.*?\]\]', '"after":[]')]
)
def test_a_damaged_launch_is_not_blamed_on_the_gpu(found, tmp_path, cpu, old, new):
    folder = shutil.copytree(found[0].root / "found", tmp_path / "found")
    rows = folder / "launches.jsonl"
    rows.write_text(re.sub(old, new, rows.read_text()))
    [case] = launch_cases(folder, read_capture(folder))
    seen = observe(cpu, case.api, case.run)
    assert seen.outcome == "error"
    assert "Capture again" in seen.message


@pytest.mark.slow
def test_the_launch_is_reduced_and_reported(found):
    project, _ = found
    output = project.harness("reduce", "found", "--device=bad", "--out=small", "--format=json")
    sizes = json.loads(output.splitlines()[-1])
    assert (sizes["grid_before"], sizes["grid"]) == ([64], [8])
    assert sizes["data"] < sizes["data_before"] / 10
    [source] = (path.read_text() for path in (project.root / "small").glob("*.cl"))
    assert "sin(value)" in source
    assert "dense" not in source
    assert "1.5f" not in source

    project.harness("run", "small", "-k", "launch", "--retries=0", status=1)
    assert {cell["device"]: cell["outcome"] for cell in project.cells()} == WRONG_ON_BAD
    # A report leaves out a device's own variables, so the fault comes from the shell's.
    fault = misread_env("sin(", "cos(")
    said = project.harness("repro", "small/gpu-capture.json::launch-", "--device=bad", env=fault)
    assert said.startswith("This report holds a part of your model and its inputs")
    assert "the command showed the same failure" in said
    assert (project.root / "repro/launch/launches.bin").is_file()

    # A reduced kernel is tried too, and its data is named.
    project.harness("capture", "--data", "--out=other", "--device=cpu", *NETWORK)
    rows = project.root / "other/launches.jsonl"
    rows.write_text(re.sub(r".*launch-activate.*\n", "", rows.read_text()))
    options = "--device=bad", "--reduced=other", "--out=mixed"
    said = project.harness("repro", "small*launch-", *options, env=fault, status=1)
    assert "reduced/launches.bin and launch/launches.bin" in said
    assert "is the reduced kernel. Run in a copy of this folder, the command gave pass" in said


@pytest.mark.slow
def test_a_wrong_models_cell_leads_to_a_report_with_an_amber_script(tmp_path):
    fault = miscompile_env("Sin", "Cos")
    project = project_with(tmp_path, fault)
    onnx_chain(tmp_path / "net.onnx", "Abs", "Sin", "Exp")
    project.harness("run", "net.onnx", "--device=bad", "--retries=0", status=1)
    [cell] = project.cells()
    [note] = (note for note in cell["notes"] if "harness locate" in note)
    _, *command = shlex.split(note.partition(": ")[2])
    assert ", launch 2: " in project.harness(*command, status=1).splitlines()[0]

    project.harness("reduce", "wrong-kernel", "--device=bad", "--out=small")
    project.harness("run", "small", "-k", "launch", "--retries=0", status=1)
    assert {cell["device"]: cell["outcome"] for cell in project.cells()} == WRONG_ON_BAD
    said = project.harness("repro", "small/gpu-capture.json::launch-", "--device=bad", env=fault)
    assert said.count("the command showed the same failure") == 2
    project.harness("run", "repro/script/launch.amber", "--device=cpu")


@pytest.mark.slow
def test_a_model_with_no_guilty_operator_has_its_kernel_named():
    seen = check(TINY_GGUF, miscompile_env("Sin", "Cos"))
    assert (seen.outcome, seen.op) == ("wrong", None)
    assert seen.kernel.startswith("rope"), seen.notes


@pytest.mark.slow
def test_a_launch_that_differs_from_itself_is_reported_as_that(found, tmp_path):
    once = Fault(READBACK, "corrupt", match="activate", once=tmp_path / "hit")
    project = project_with(tmp_path, fault_env(once))
    shutil.copytree(found[0].root / "found", tmp_path / "found")
    project.harness("run", "found", "-k", "launch", "--device=bad", "--retries=0", status=1)
    [cell] = project.cells()
    assert "differs from itself between runs" in cell["message"]


@pytest.mark.slow
def test_on_a_phone_the_storage_is_checked_and_the_kernel_named(tmp_path):
    with Rack(tmp_path / "rack") as rack:
        [phone] = rack.phones
        project = PhoneProject(tmp_path / "project", rack)
        entry = phone.described() | {"env": misread_env("sin(", "cos(")}
        project.write("devices.yaml", json.dumps({"devices": {"bad": entry}}))
        options = "--device=bad", "--out=found", "--data-budget=900000T"
        assert "MiB of free storage" in project.harness("locate", *options, *NETWORK, status=3)
        assert located(project, *NETWORK, status=1)["kernel"] == "activate"
        assert phone.leftovers() == []


@pytest.mark.slow
def test_a_fault_that_only_the_last_layer_shows_is_found(tmp_path):
    project = project_with(tmp_path, misread_env("1e9f", "1e3f"))
    answer = located(project, *NETWORK, status=1)
    assert (answer["kernel"], answer["launch"]) == ("activate", 8)


@pytest.mark.slow
def test_null_needs_every_launch_of_a_whole_run(tmp_path):
    project = project_with(tmp_path, {})
    assert located(project, *NETWORK, status=0) is None
    assert not (tmp_path / "found").exists()
    # Both are the default CPU driver, so their agreeing says little.
    assert "is the same driver" in project.harness("locate", "--device=bad", "--out=x", *NETWORK)
    for arguments, reason in (
        ([*NETWORK, "7"], "the program exited with 7"),
        (["--data-budget=20K", *NETWORK], "budget was used up"),
        (["--", "/bin/echo", "done"], "capture saw no launch"),
    ):
        answer = located(project, *arguments, status=3)
        assert answer["kernel"] is None
        assert reason in answer["unchecked"][0]["reason"]


@pytest.mark.slow
def test_a_reference_that_cannot_run_a_launch_clears_nothing(tmp_path):
    project = project_with(tmp_path, misread_env("sin(", "sun("))
    answer = located(project, "--reference=bad", *NETWORK, status=3, device="cpu")
    assert answer["agreed"] == 0
    assert all(
        "bad cannot run it" in each["reason"] for each in answer["unchecked"] if each["launch"]
    )


@pytest.mark.slow
@pytest.mark.parametrize("reference", [[], ["--reference=cpu"]])
def test_a_capture_from_a_wrong_device_takes_a_references_outputs(tmp_path, reference):
    project = project_with(tmp_path, misread_env("sin(", "cos("))
    options = "--data", "--out=taken", "--device=bad", *reference
    said = project.harness("capture", *options, *NETWORK)
    assert "kept 4 of 8 launches" in said
    assert "other values for 2 of the launches, first for activate" in said
    project.harness("run", "taken", "-k", "launch", "--retries=0", status=1)
    wrong = [cell for cell in project.cells() if cell["outcome"] != "pass"]
    assert [(cell["device"], "activate" in cell["message"]) for cell in wrong] == [
        ("bad", True)
    ] * 2
    output = project.harness("locate", "taken", "--device=bad", "--out=found", status=1)
    assert output.startswith("activate, launch 2: ")


@pytest.mark.slow
def test_a_gpu_does_not_pass_against_its_own_unchecked_outputs(tmp_path):
    project = project_with(tmp_path, misread_env("sin(", "sun("))
    options = "--data", "--out=taken", "--device=cpu", "--reference=bad"
    assert "no reference checked 4 of" in project.harness("capture", *options, *NETWORK)
    said = project.harness("capture", *options, "--replace", "--reference=cpu", *NETWORK, status=2)
    assert "cannot be its own reference" in said
    project.harness("run", "taken", "-k", "launch", "--device=cpu")
    assert {cell["outcome"] for cell in project.cells()} == {"unverified"}


@pytest.mark.slow
def test_a_reference_that_gives_only_nan_checks_nothing(tmp_path):
    project = project_with(tmp_path, misread_env("fmin(", "NAN * fmin("))
    options = "--data", "--out=taken", "--device=cpu", "--reference=bad"
    assert "no reference checked 2 of" in project.harness("capture", *options, *NETWORK)
    rows = tmp_path / "taken/launches.jsonl"
    rows.write_text(re.sub(r'"source":"[^"]*"', '"source":""', rows.read_text()))
    project.harness("run", "taken", "-k", "launch and activate", "--device=cpu")
    assert {cell["outcome"] for cell in project.cells()} == {"unverified"}


@pytest.mark.slow
def test_launches_that_a_capture_did_not_keep_are_not_known_to_agree(tmp_path):
    project = project_with(tmp_path, misread_env("1e9f", "1e3f"))
    project.harness("capture", "--data", "--out=taken", "--device=cpu", *NETWORK)
    answer = located(project, "taken", status=3)
    assert answer["agreed"] == 4
    assert answer["unchecked"][0]["reason"].endswith("not compared: 4")


@pytest.mark.parametrize(
    ("body", "packs"),
    [
        ("y[i] = 0x3f000000 + (int)(x[i] * x[i]);", False),
        ("y[i] = as_uint(x[i]);", True),
        ("((global float *) y)[i] = x[i];", True),
        ("global float *f = y; f[i] = x[i];", True),
    ],
)
def test_only_a_kernel_that_reinterprets_may_keep_floats_in_integers(body, packs):
    code = f"kernel void k(global float *x, global uint *y) {{ int i = 0; {body} }}"
    shader = Shader(api=Api.OPENCL, code=code.encode())
    assert declared_by(Launch(api=Api.OPENCL, shader=shader, kernel="k")).packs is packs


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["nothing", "--device=cpu"], "is no model, workload, captured folder or program"),
        (["gone.tflite", "--device=cpu"], "there is no such model"),
        (["--device=cpu", "--reference=cpu", "--", "/bin/true"], "cannot be its own reference"),
        (["--device=cpu", "--runtime=x", "--", "/bin/true"], "--runtime is not for a program"),
        (["--device=cpu", "--data-budget=900000T", "--", "/bin/true"], "MiB of free storage"),
    ],
)
def test_what_cannot_be_searched_is_refused(tmp_path, monkeypatch, capsys, arguments, said):
    monkeypatch.chdir(Project(tmp_path).root)
    assert main(["locate", "--out=found", *arguments]) in (2, 3)
    assert said in capsys.readouterr().err
