"""What checking a model costs, and whether its timing is the runtime's own.

Warm check: `harness run MODEL` once the runtime is installed, against the time spent inside the
runs of the runtime that it starts. Timing: `inference` against a bare loop over the runtime's
own API in Python, on the same inputs and driver, once that has run for a while. Search: the runs
that it takes to name one spoilt operator in chains of growing length, with the fault planted
beneath ONNX Runtime.
"""

import argparse
import contextlib
import importlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

from harness.devices.device import Device
from harness.devices.inventory import load_inventory
from harness.models.formats import read_model
from harness.models.inputs import inputs_for
from harness.results.cell import Api, Cell
from harness.results.store import Store
from harness.subjects.runtimes.choose import versions_for

LAVAPIPE = {"software": "mesa-lavapipe=26.2.3"}
_SETUP = {
    ".gguf": """
import ctypes as c
class Params(c.Structure):
    _fields_ = [("words", c.c_uint64 * 256)]
class Batch(c.Structure):
    _fields_ = [("words", c.c_uint64 * 7)]
llama = c.CDLL(f"{prefix}/lib/libllama.so")
def call(name, result, *args):
    function = getattr(llama, f"llama_{name}")
    function.restype = result
    return c.c_void_p(function(*args)) if result is c.c_void_p else function(*args)
call("backend_init", None)
params = call("model_default_params", Params)
loaded = call("model_load_from_file", c.c_void_p, model.encode(), params)
context = call("init_from_model", c.c_void_p, loaded, call("context_default_params", Params))
size = 4 * call("vocab_n_tokens", c.c_int, call("model_get_vocab", c.c_void_p, loaded))
steps = [inputs[0], *inputs[1].reshape(-1, 1)]
batches = [call("batch_get_one", Batch, c.c_void_p(each.ctypes.data), each.size) for each in steps]
def infer():
    call("memory_clear", None, call("get_memory", c.c_void_p, context), False)
    for batch in batches:
        assert call("decode", c.c_int, context, batch) == 0
        c.string_at(call("get_logits_ith", c.c_void_p, context, -1), size)
""",
    ".onnx": """
import onnxruntime
session = onnxruntime.InferenceSession(model, providers=["WebGpuExecutionProvider"])
infer = lambda: session.run(None, dict(zip((each.name for each in session.get_inputs()), inputs)))
""",
    ".tflite": """
from ai_edge_litert.compiled_model import CompiledModel, HardwareAccelerator
compiled = CompiledModel.from_file(model, HardwareAccelerator.GPU)
sources, targets = compiled.create_input_buffers(0), compiled.create_output_buffers(0)
sizes = [int(np.prod(each.get_tensor_details()["shape"])) for each in targets]
def infer():
    for buffer, tensor in zip(sources, inputs):
        buffer.write(tensor)
    compiled.run_by_index(0, sources, targets)
    return [buffer.read(size, np.float32) for buffer, size in zip(targets, sizes)]
""",
}
_LOOP = """
import sys, time, numpy as np
model, prefix, inputs = sys.argv[1], sys.argv[2], list(np.load("inputs.npz").values())
{setup}
infer()
times = []
while len(times) < 10 or sum(times) < 1:
    start = time.perf_counter()
    infer()
    times.append(time.perf_counter() - start)
print("\\n", 1000 * np.median(times))
"""
_TIMED_COMMAND = """
import sys, time
from harness.cli import main
from harness.subjects.execution import Execution
execute = Execution.execute
def timed(*args):
    started = time.perf_counter()
    status = execute(*args)
    print(time.perf_counter() - started, file=runs)
    return status
Execution.execute = timed
with open("runs.txt", "w") as runs:
    main(sys.argv[1:])
"""


def check(model: Path, device: dict[str, Any]) -> tuple[Cell, float, list[float]]:
    """The cell, the seconds of the whole command from Python's start, and those of each run."""
    Path("devices.yaml").write_text(json.dumps({"devices": {"gpu": device}}))
    command = [sys.executable, "-c", _TIMED_COMMAND, "run", str(model), "--retries=0"]
    started = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    took, store = time.perf_counter() - started, Store(Path("results"))
    runs = [float(line) for line in Path("runs.txt").read_text().split()]
    return store.cells(store.resolve())[0], took, runs


def bare_loop(model: Path) -> float:
    """Milliseconds an inference, on the device of the latest check."""
    [(_, version)] = versions_for(model, [])
    np.savez("inputs.npz", *inputs_for(read_model(model), []).values())
    [entry] = load_inventory(Path("devices.yaml"))
    with contextlib.closing(Device(entry)) as device:
        env = {**os.environ, **device.machine.driver(Api.VULKAN).env}
    packages = [*map(str, version.path.glob("lib/*/site-packages")), env.get("PYTHONPATH", "")]
    env |= {"PYTHONPATH": os.pathsep.join(packages), "GGML_VK_VISIBLE_DEVICES": "0"}
    script = _LOOP.format(setup=_SETUP[model.suffix])
    command = [sys.executable, "-c", script, str(model), str(version.path)]
    said = subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout
    return float(said.split()[-1])


def cost_and_timing(model: Path, device: dict[str, Any], rounds: int) -> None:
    check(model, device)
    ratios, own, ours, bare = [], [], [], []
    for _ in range(rounds):
        cell, took, runs = check(model, device)
        if not cell.measurements:
            sys.exit(f"{model.name}: {cell.outcome}: {cell.message}")
        ratios.append(took / sum(runs))
        own.append(took - sum(runs))
        ours += [each.value for each in cell.measurements if each.name == "inference"]
        bare.append(bare_loop(model))
    print(
        f"{model.name}: {cell.outcome}, {len(runs)} runs of {sum(runs):.1f} s in all. The check "
        f"takes {statistics.median(ratios):.2f} times that (target 1.3), or "
        f"{statistics.median(own):.2f} s more. Inference "
        f"{statistics.median(ours):.3f} ms, in a bare loop {statistics.median(bare):.3f} ms: "
        f"{statistics.median(ours) / statistics.median(bare):.3f} (target 0.95 to 1.05). "
        f"Rounds: {min(ours):.3f} to {max(ours):.3f}, and {min(bare):.3f} to {max(bare):.3f}",
        flush=True,
    )


def sample_models() -> list[Path]:
    """One so small that the harness's own start weighs most, and one with a MobileNet's work."""
    made = importlib.import_module("tests.models.made")
    large = made.Tflite()
    last = large.input((1, 56, 56, 16))
    for _ in range(30):
        kernel, bias = made.weights(16, 3, 3, 16, scale=0.12), made.weights(16)
        last = large.add("TANH", large.add("CONV_2D", last, kernel, bias))
    return [made.tflite_network(Path("tiny.tflite")), large.save(Path("large.tflite"), last)]


def search(counts: list[int]) -> None:
    made, layers = map(importlib.import_module, ("tests.models.made", "tests.layers"))
    faults = {"wrong": ("Sin", "Cos"), "failing": ("Sin", "FMix")}
    for count in counts:
        steps = ["Neg"] * count
        steps[count // 3] = "Sin"
        model = made.onnx_chain(Path(f"chain{count}.onnx"), *steps)
        for kind, fault in faults.items():
            cell, _, runs = check(model, LAVAPIPE | {"env": layers.miscompile_env(*fault)})
            print(f"{count} operators, one {kind}: {len(runs)} runs, {cell.op}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, help="only time these models")
    parser.add_argument("--local", action="store_true", help="this machine's GPU, not lavapipe")
    parser.add_argument("--quick", action="store_true", help="one round, one model, short chains")
    parser.add_argument("--rounds", type=int, default=3, help="of the check and the loop in turn")
    args = parser.parse_args()
    models = [path.absolute() for path in args.models]
    device: dict[str, Any] = {"local": True} if args.local else LAVAPIPE
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for model in models or sample_models()[: 1 if args.quick else None]:
            cost_and_timing(model, device, 1 if args.quick else args.rounds)
        if not models:
            search([8] if args.quick else [8, 64, 512])


if __name__ == "__main__":
    main()
