"""What `harness diff` says of the timings of a project that does not change.

Three copy kernels are timed on the default software driver, with 20, 20 and 5 samples, and `diff`
runs after each run. Then each run in turn is replaced by one with every sample ten times as long.
Keep the machine busy with other work meanwhile.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from harness.results.cell import Measurement
from harness.results.store import Store
from harness.results.timing import compare_timings

CASES = """
import numpy as np
import pytest

COPY = "kernel void k(global int *x, global int *y) { y[get_global_id(0)] = x[get_global_id(0)]; }"

@pytest.mark.parametrize(("n", "samples"), [(1 << 10, 20), (1 << 16, 20), (1 << 20, 5)])
def test_copy(opencl, n, samples):
    x, y = opencl.buffer(np.ones(n, np.int32)), opencl.empty(n, np.int32)
    opencl.compile(COPY).benchmark(x, y, grid=n, samples=samples)
    assert (y.read() == 1).all()
"""


def harness(folder: Path, *arguments: str) -> str:
    command = [sys.executable, "-m", "harness", *arguments]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="3 runs, not 20")
    runs = 3 if parser.parse_args().quick else 20
    reported = []
    timings: dict[str, list[Measurement]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "devices.yaml").write_text("devices:\n  cpu: {software: default}\n")
        (folder / "test_copy.py").write_text(CASES)
        for number in range(runs):
            harness(folder, "run")
            if number:
                changes = json.loads(harness(folder, "diff", "--format=json"))
                reported += [change["movement"] for change in changes]
        store = Store(folder / "results")
        for run in store.runs():
            for cell in store.cells(run):
                timings[cell.case] += cell.measurements

    steps, found = [], 0
    for series in timings.values():
        steps += [max(a.value / b.value, b.value / a.value) for a, b in pairwise(series)]
        for number, one in enumerate(series[1:], 1):
            slow = replace(one, samples=tuple(10 * sample for sample in one.samples))
            earlier = [[other] for other in series[:number]]
            found += bool(compare_timings(earlier, [slow], software=True).shifts)
    print(f"{runs} runs, load {os.getloadavg()[0]:.1f}; the largest step is {max(steps):.1f} times")
    print(f"reported with nothing changed: {len(reported)} of {len(steps)}", *reported, sep="\n  ")
    print(f"a tenfold slowdown is found in {found} of {len(steps)}")


if __name__ == "__main__":
    main()
