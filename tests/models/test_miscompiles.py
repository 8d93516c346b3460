"""Instructions swapped or dropped beneath real runtimes. With -s it prints the table."""

import pytest

from tests.layers import miscompile_env
from tests.models.checking import check, figures
from tests.models.made import onnx_network, tflite_network

pytestmark = pytest.mark.slow

MODELS = {
    "litert": lambda folder: tflite_network(folder / "net.tflite"),
    "onnx": lambda folder: onnx_network(folder / "net.onnx"),
    "onnx-fp16": lambda folder: onnx_network(folder / "net.onnx", "float16"),
}
FP16 = {"only_fp16": True}
# The operator is the first in the model whose shader needs that instruction.
PLANTED = [
    ("litert", "FAdd", "FSub", {}, "CONV_2D"),
    ("litert", "Tanh", "Sin", {}, "TANH"),
    ("litert", "Sin", "Cos", {}, "SIN"),
    ("litert", "FAbs", "Ceil", {}, "ABS"),
    ("litert", "NMax", "NMin", {}, "MAXIMUM"),
    ("litert", "Exp", "Exp2", {}, "EXP"),
    ("litert", "ControlBarrier", None, {}, "MEAN"),
    ("litert", "Tanh", "Sin", FP16, "TANH"),
    ("litert", "Sqrt", "InverseSqrt", FP16, "SQRT"),
    ("litert", "Sin", "Tanh", FP16, "SIN"),
    ("litert", "Exp", "Cos", FP16, "EXP"),
    ("onnx", "ControlBarrier", None, {}, "MatMul"),
    ("onnx", "Sin", "Tanh", {}, "Sin"),
    ("onnx", "FAbs", "Ceil", {}, "Abs"),
    ("onnx", "FDiv", "FMul", {}, "Div"),
    ("onnx", "Log", "Log2", {}, "Log"),
    ("onnx", "Store", None, {"nth": -1, "beside": "Cos"}, "Cos"),
    ("onnx", "InverseSqrt", "Sqrt", {}, "LayerNormalization"),
    ("onnx", "Sqrt", "InverseSqrt", {}, "Sqrt"),
    ("onnx-fp16", "Exp", "Exp2", FP16, "Exp"),
    ("onnx-fp16", "Cos", "Sin", FP16, "Cos"),
]


@pytest.mark.parametrize(("model", "old", "new", "where", "guilty"), PLANTED)
def test_a_miscompile_is_wrong_at_its_operator(tmp_path, model, old, new, where, guilty):
    seen = check(MODELS[model](tmp_path), miscompile_env(old, new, **where))
    error = figures(seen).get("error")
    print(f"\n| {model} | {old} to {new} {where} | {error} | {seen.outcome} | {seen.op} |")
    assert seen.outcome == "wrong", seen.message
    assert seen.op.endswith(f", {guilty}"), seen.message
