"""Models on real runtimes and a real driver, through the command and beneath it."""

import csv
import io
import re
import subprocess

import numpy as np
import pytest

from harness.models.tolerance import TopK
from harness.subjects.runtimes.choose import versions_for
from tests.layers import Fault, fault_env, miscompile_env
from tests.models.checking import LAVAPIPE, check, figures
from tests.models.made import (
    Tflite,
    onnx_chain,
    tflite_chain,
    tflite_quantised,
    weights,
)
from tests.parts import x86_only
from tests.project import Project

slow = pytest.mark.slow
# Importing the converter would send telemetry.
_TO_XML = """
import sys
sys.modules.update(dict.fromkeys(["openvino.tools.ovc", "openvino_telemetry"]))
import openvino
openvino.save_model(openvino.Core().read_model("m.onnx"), "m.xml")
"""


def test_models_under_cases_give_the_table_and_a_report_of_the_guilty_operator(tmp_path):
    x86_only("conda-forge's lavapipe")
    fault = miscompile_env("Sin", "Cos", only_fp16=True)
    project = Project(tmp_path, f"devices:\n  gpu: {{software: {LAVAPIPE}, env: {fault}}}\n")
    (tmp_path / "cases").mkdir()
    tflite_chain(tmp_path / "cases/right.tflite", "TANH", "ABS")
    tflite_chain(tmp_path / "cases/spoilt.tflite", "TANH", "SIN", "ABS")
    project.write("cases/cut.tflite", "TFL")
    said = project.harness("run", "--retries=0", status=1)

    time = r"[\d.,]+ [mu]?s"
    assert re.search(rf"gpu\* +2\.4\.1 +pass +2/2 +\de-4 +{time} +{time} +[\d.e-]+x\n", said), said
    assert re.search(r"gpu\* +2\.4\.1 +wrong +3/3 .* first at node 1, SIN\n", said), said
    assert "cut.tflite: is not a .tflite model" in said
    assert re.search(r"^_+ spoilt.tflite::litert\[.*\] _+$", said, re.M), said
    assert "Passed" not in said
    # No log is printed. The limit leaves room for the progress lines of a first use.
    assert len(said.splitlines()) < 70, said
    assert "Selected adapter" in (tmp_path / re.search(r"^log: (.+)", said, re.M)[1]).read_text()

    cells = project.by_name()
    right, spoilt = cells["cases/right.tflite"], cells["cases/spoilt.tflite"]
    assert (right["subject"], right["read_back"], right["op"]) == ("litert", True, None)
    names = {each["name"] for each in right["measurements"]}
    assert names >= {"init", "inference", "cpu inference", "peak memory", "error"}
    assert (spoilt["op"], "in fp16" in spoilt["message"]) == ("node 1, SIN", True)
    rows = list(csv.DictReader(io.StringIO(project.harness("matrix", "--format=csv", status=1))))
    assert {row["op"] for row in rows if row["inference_ms"]} == {"", "node 1, SIN"}
    assert "| 2.4.1 | pass | 2/2 |" in project.harness("matrix", "--format=markdown", status=1)

    node_id = re.search(r"^WRONG (\S+)", said, re.M)[1]
    project.harness("repro", node_id, "--device=gpu*", "--no-check")
    page = (tmp_path / "repro/README.md").read_text()
    assert (
        "harness run operator.tflite --input=operator-inputs.npz --runtime=ai-edge-litert" in page
    )
    inputs = ((None, "operator-inputs.npz"),)
    assert check(tmp_path / "repro/operator.tflite", fault, inputs=inputs).op == "node 0, SIN"


@slow
def test_a_model_needs_no_project_and_runs_on_each_runtime_named(tmp_path):
    x86_only("conda-forge's lavapipe")
    project = Project(tmp_path, inventory=None)
    tflite_chain(tmp_path / "m.tflite", "TANH")
    np.save(tmp_path / "x.npy", weights(4, 4, 4))
    runtimes = ("--runtime", "ai-edge-litert==2.2.0", "--runtime", "ai-edge-litert==2.4.1")
    project.harness("run", "m.tflite", "--input", "x.npy", "--device=cpu", *runtimes)
    found = {(cell["case"], cell["version"], cell["outcome"]) for cell in project.cells()}
    assert found == {("m.tflite", "2.2.0", "pass"), ("m.tflite", "2.4.1", "pass")}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["m.tflite", "--runtime=ai-edge-litter==2"], 'Did you mean "ai-edge-litert"?'),
        (["m.tflite", "--runtime=onnxruntime"], "cannot be run by onnxruntime"),
        (["m.tflite", "--input=none.npy"], "none.npy: there is no such file"),
        (["m.tflite", "--tolerance=lax"], "must be from 0 to 1"),
        (["m.h5"], "m.h5: is no kind of case or model"),
        (["--runtime=litert"], "--runtime is for a model"),
        (["m.tflite", "--runtime=litert", "--runtime=./onnx"], "runs none of the selected models"),
    ],
)
def test_a_mistake_on_the_command_line_stops_before_anything_runs(project, arguments, words):
    tflite_chain(project.root / "m.tflite", "TANH")
    project.write("m.h5", "")
    project.write("onnx/libonnxruntime.so", "")
    assert words in project.harness("run", *arguments, status=4)


def test_a_model_outside_the_project_is_printed_with_its_path(project, tmp_path_factory):
    model = tflite_chain(tmp_path_factory.mktemp("downloads") / "m.tflite", "TANH")
    name = project.harness("run", "--collect-only", "-q", str(model)).splitlines()[0]
    assert name.startswith(f"{model}::litert[")
    assert project.harness("run", "--collect-only", "-q", name).splitlines()[0] == name


@slow
def test_what_is_partly_on_the_cpu_is_compared_timed_and_passes_only_if_allowed(tmp_path):
    model = tflite_chain(tmp_path / "m.tflite", "TANH", "LOG_SOFTMAX", shape=(1, 16))
    seen = check(model)
    assert (seen.outcome, "LOG_SOFTMAX" in seen.message) == ("fallback", True)
    assert figures(seen).keys() >= {"error", "inference"}
    assert (figures(seen)["operators on GPU"], figures(seen)["operators"]) == (1, 2)
    assert check(model, cpu_ops=("log_softmax",)).outcome == "pass"
    assert check(model, miscompile_env("Tanh", "Cos")).op == "node 0, TANH"
    nothing = tflite_chain(tmp_path / "n.tflite", "LOG_SOFTMAX", shape=(1, 16))
    assert check(nothing, cpu_ops=("LOG_SOFTMAX",)).outcome == "fallback"


@slow
def test_an_operator_that_the_driver_cannot_compile_is_named(tmp_path):
    model = onnx_chain(tmp_path / "m.onnx", "Abs", "Sqrt", "Sin", "Neg", "Exp")
    # FMix needs two more operands, so the driver gets a shader that it cannot compile.
    seen = check(model, miscompile_env("Sin", "FMix"))
    assert (seen.outcome.failed, seen.op) == (True, "node 2, Sin"), seen.message


@slow
def test_values_that_go_wrong_in_one_inference_among_many_are_wrong(tmp_path):
    model = onnx_chain(tmp_path / "m.onnx", "Sin", "Exp")
    # The second operator of the third inference.
    seen = check(model, fault_env(Fault("vkCmdDispatch", "skip", nth=6)), runs=10)
    assert (seen.outcome, "right at first" in seen.message) == ("wrong", True), seen.message


@slow
def test_overflow_in_half_precision_is_wrong_and_says_so(tmp_path):
    made = Tflite()
    large = made.add("MUL", made.input((1, 4, 4, 4)), np.float32([30] * 4))
    seen = check(made.save(tmp_path / "m.tflite", made.add("EXP", large)))
    assert (seen.outcome, seen.op) == ("wrong", "node 1, EXP"), seen.message
    assert "too large for fp16" in seen.message


@slow
def test_outputs_near_zero_ask_for_a_real_input(tmp_path):
    model = onnx_chain(tmp_path / "m.onnx", ("Sub", np.float32([40])), "Sigmoid", shape=(1, 8))
    seen = check(model)
    assert (seen.outcome, "--input" in seen.message) == ("unverified", True), seen.message
    np.save(tmp_path / "x.npy", 40 + weights(8))
    assert check(model, inputs=(("x", "x.npy"),), tolerances={"y": TopK(3)}).outcome == "pass"


@slow
@pytest.mark.parametrize(
    "end", [["ArgMax"], [("Add", np.float32([30])), "Sigmoid"], [("Add", np.float32([1e4]))]]
)
def test_outputs_that_hide_a_miscompile_do_not_pass_it(tmp_path, end):
    model = onnx_chain(tmp_path / "m.onnx", "Sin", *end, shape=(100, 1))
    assert check(model).outcome == "pass"
    seen = check(model, miscompile_env("Sin", "Tanh"))
    assert (seen.outcome, seen.op) == ("wrong", "node 0, Sin"), seen.message


@slow
def test_a_model_does_not_pass_for_signatures_that_never_ran(tmp_path):
    made = Tflite()
    y = made.add("TANH", made.input((1, 4, 4, 4)), name="y")
    assert check(made.save(tmp_path / "a.tflite", y, signatures=["prefill"])).outcome == "pass"
    seen = check(made.save(tmp_path / "b.tflite", y, signatures=["prefill", "decode"]))
    assert (seen.outcome, seen.message.endswith("not run: decode")) == ("unverified", True)


@slow
def test_a_quantised_model_is_right_until_it_is_miscompiled(tmp_path):
    model = tflite_quantised(tmp_path / "m.tflite")
    assert check(model).outcome == "pass"
    assert check(model, miscompile_env("FAdd", "FSub")).op == "node 0, ADD"


@slow
def test_openvino_runs_an_onnx_model_and_its_own_format(tmp_path):
    x86_only("OpenVINO's GPU plugin")
    # PoCL refuses the Intel options that its matrix kernels are built with.
    model = onnx_chain(tmp_path / "m.onnx", "Tanh", "Exp", shape=(1, 4, 4, 4))
    [(_, version)] = versions_for(model, ["openvino"])
    subprocess.run([version.path / "bin/python", "-c", _TO_XML], cwd=tmp_path, check=True)
    for path in (model, tmp_path / "m.xml"):
        seen = check(path, fault_env(as_gpu=True), runtime="openvino", driver="pocl=7.1")
        assert (seen.outcome, seen.read_back) == ("pass", True), seen.message


@slow
def test_a_compile_only_device_has_its_line_in_the_table(tmp_path):
    x86_only("LiteRT on Mesa's Adreno driver")
    project = Project(tmp_path, "devices:\n  adreno: {compile_only: adreno750}\n")
    tflite_chain(tmp_path / "m.tflite", "TANH")
    said = project.harness("run", "m.tflite")
    assert re.search(r"adreno\^ +2\.4\.1 +unverified +- .* compiles\n", said), said
