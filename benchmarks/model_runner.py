"""The model runner's time for an inference, against a bare loop over the runtime's own API.

Both load the same library and run the same inputs on lavapipe, in turns, and the one that goes
first changes each round. Each warms up and then times about a second of inferences. The figure is
the median of the rounds' ratios. The loop is in Python, so the models take some milliseconds.
"""

import argparse
import contextlib
import importlib
import json
import math
import os
import statistics
import tempfile
from pathlib import Path

from benchmarks.models import LAVAPIPE, bare_loop
from harness.devices import software
from harness.models.formats import read_model
from harness.models.inputs import inputs_for
from harness.results.cell import Api
from harness.runner.build import build, host_abi
from harness.runner.products import MODEL_RUNNER
from harness.subjects.libraries import libraries_in
from harness.subjects.runtimes.c_apis import c_api_in
from harness.subjects.runtimes.choose import versions_for

made = importlib.import_module("tests.models.made")
packages = importlib.import_module("tests.subjects.packages")


def through_runner(model: Path, runs: int) -> float:
    """Milliseconds an inference."""
    [(runtime, version)] = versions_for(model, [])
    libraries = libraries_in([version.path])
    c_api = c_api_in(libraries, runtime.name)
    assert c_api is not None
    library = c_api.builds_in(libraries)[0].file
    env = {**os.environ, **software.choose(LAVAPIPE["software"], Api.VULKAN).env}
    env["LD_LIBRARY_PATH"] = f"{library.parent}:{env.get('LD_LIBRARY_PATH', '')}"
    options = ["--backend=vulkan", "--precision=fp16", "--stateless", f"--runs={runs}"]
    start = [build(MODEL_RUNNER, host_abi())], Path.cwd(), c_api.name, library
    done, _ = packages.run_runner(
        *start, model, inputs_for(read_model(model), []), *options, env=env
    )
    done.check_returncode()
    times = done.stderr.partition("harness: inference ")[2].splitlines()[0]
    return statistics.median(map(float, times.split()))


def compare(model: Path, rounds: int) -> None:
    runs = max(10, math.ceil(1000 / through_runner(model, 3)))
    ours, bare = [], []
    for number in range(rounds):
        if number % 2:
            bare.append(bare_loop(model))
        ours.append(through_runner(model, runs))
        if not number % 2:
            bare.append(bare_loop(model))
    ratios = [first / second for first, second in zip(ours, bare, strict=True)]
    print(
        f"{model.name}: {statistics.median(ours):.2f} ms, in a bare loop "
        f"{statistics.median(bare):.2f} ms: {statistics.median(ratios):.3f} (target 0.95 to 1.05). "
        f"Rounds: {min(ratios):.3f} to {max(ratios):.3f}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, help=".tflite or .onnx files to time")
    parser.add_argument("--quick", action="store_true", help="one round")
    args = parser.parse_args()
    models = [path.absolute() for path in args.models]
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("devices.yaml").write_text(json.dumps({"devices": {"gpu": LAVAPIPE}}))
        if not models:
            products = [("MatMul", made.weights(256, 256, scale=0.1)), "Tanh"] * 4
            models = [
                made.tflite_network(Path("net.tflite"), channels=1024),
                made.onnx_chain(Path("net.onnx"), *products, shape=(128, 256)),
            ]
        for model in models:
            compare(model, 1 if args.quick else 7)


if __name__ == "__main__":
    main()
