"""What recording data and `harness locate` cost, with ONNX Runtime on lavapipe.

Every run starts cold: a new process, and no cache of shaders. Times are of the processor, over all
processes, since they drift less than the clock. A healthy driver is the worst case for `locate`,
which then compares every launch. `benchmarks.capture` measures capture without data more finely.
"""

import argparse
import json
import re
import resource
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from urllib.request import urlretrieve

from tabulate import tabulate

from harness.cache import cache_folder
from harness.capture.calls import Calls
from harness.capture.launches.bench import cpu_driver
from harness.capture.library import Keeping
from harness.models.graph import Precision
from harness.plugin.models import model_workloads
from harness.subjects.run import job_for
from harness.subjects.single_run import watch_once

ROOT = Path(__file__).parent.parent
MINILM = "https://huggingface.co/Xenova/all-MiniLM-L6-v2/resolve/main/onnx/model.onnx"
LAYERS = 4
_LOCATE = """
import resource, sys
from harness.cli import main
main(sys.argv[1:])
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10, file=sys.stderr)
"""
_STACK = """
import sys
from pathlib import Path
from tests.models.made import onnx_chain, weights
layers = [("MatMul", weights(1024, 1024, scale=0.05 + n / 1e4)) for n in range(int(sys.argv[2]))]
onnx_chain(Path(sys.argv[1]), *layers, shape=(1, 4, 1024))
"""


def processor_time(work: Callable[[], object]) -> float:
    def used() -> float:
        usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        return sum(each.ru_utime + each.ru_stime for each in usages)

    start = used()
    work()
    return used() - start


def run_once(model: Path, capture: bool = False, data: Path | None = None) -> int:
    """The program's peak memory. With `data`, its launches go there."""
    [(case, version)] = model_workloads(model, [], [], Path.cwd())
    with closing(cpu_driver()) as device:
        job = job_for(replace(case, capture=capture), version, device, None)
        assert not isinstance(job, str), job
        keeping = Keeping(data) if data else None
        evidence = watch_once(replace(job, keeping=keeping), Precision.FP32)
    peak = re.search(r"^harness: memory (\d+)", "".join(evidence.ending.output), re.MULTILINE)
    watched = isinstance(evidence.capture, Calls)
    if not peak or watched != capture or (data and not data.stat().st_size):
        raise SystemExit(f"the model did not run, or nothing was recorded:\n{evidence.ending.log}")
    return int(peak[1])


def locate(model: Path, folder: Path) -> int:
    """The harness's own peak memory."""
    (folder / "devices.yaml").write_text("devices:\n  cpu: {software: default}\n")
    arguments = ["locate", str(model), "--device=cpu", "--out=found", "--format=json"]
    command = [sys.executable, "-c", _LOCATE, *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if not done.stdout or json.loads(done.stdout) is not None:
        raise SystemExit(f"not every launch agrees:\n{done.stdout}{done.stderr}")
    return int(done.stderr.split()[-1])


def costs(model: Path, folder: Path, rounds: int) -> str:
    data = folder / "data"
    works = {
        "one run": (partial(run_once, model), ""),
        "captured": (partial(run_once, model, True), "1.05"),
        "captured with data": (partial(run_once, model, True, data), "3"),
        "locate": (partial(locate, model, folder), "10"),
    }
    # This fetches the runtime and builds the library.
    run_once(model, True, data)
    times = [[processor_time(work) for work, _ in works.values()] for _ in range(rounds)]
    rows = []
    for column, (name, (_, target)) in enumerate(works.items()):
        seconds = statistics.median(each[column] for each in times)
        ratios = sorted(each[column] / each[0] for each in times)
        runs, spread = statistics.median(ratios), f"{ratios[0]:.2f} to {ratios[-1]:.2f}"
        rows.append([name, f"{seconds:.1f} s", f"{runs:.2f} runs", spread, target])
    size, kept = model.stat().st_size, data.stat().st_size
    rows.append(["its data", f"{kept / 1e6:.0f} MB", f"{kept / size:.2f} models", "", "2"])
    return tabulate(rows, [model.name, "", "", "range", "target"], disable_numparse=True)


def memory(folder: Path) -> str:
    rows = []
    for layers in (LAYERS, 10 * LAYERS):
        model = folder / f"stack{layers}.onnx"
        subprocess.run([sys.executable, "-c", _STACK, model, str(layers)], cwd=ROOT, check=True)
        added = run_once(model, True, folder / "data") - run_once(model)
        sizes = model.stat().st_size, added, locate(model, folder)
        rows.append([f"{size / 1e6:.0f} MB" for size in sizes])
    return tabulate(rows, ["model", "added to the program's peak", "peak of locate"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one round, and no larger model")
    parser.add_argument("--model", type=Path, help="an ONNX file (default: MiniLM, downloaded)")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    model = args.model or cache_folder("tests") / "all-MiniLM-L6-v2.onnx"
    if not args.model and not model.exists():
        Path(urlretrieve(MINILM, model.with_suffix(".part"))[0]).replace(model)
    with tempfile.TemporaryDirectory(prefix="harness-") as name:
        print(costs(model.absolute(), Path(name), 1 if args.quick else args.rounds), flush=True)
        if not args.quick:
            print(f"\n{memory(Path(name))}")


if __name__ == "__main__":
    main()
