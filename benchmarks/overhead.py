"""What the harness adds to small OpenCL kernels, beside a bare pyopencl loop and piglit.

All three compile, run and check the same distinct kernels on the default PoCL with its cache off.
Start-up is left out of the first two by timing from the end of a warm-up kernel to the end of the
last; piglit starts a process per test by design. Rounds alternate, and the best of each counts.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tabulate import tabulate

from harness.devices.device import machine_for
from harness.devices.entry import Entry, Kind
from harness.results.cell import Api

TARGET = 1.15
SOURCE = "kernel void k(global int *x) { x[get_global_id(0)] = x[get_global_id(0)] * %d + 1; }"
SHARED = f"""
import os, time
import numpy as np
SOURCE, COUNT = {SOURCE!r}, int(os.environ["KERNELS"])
X = np.arange(64, dtype=np.int32)
def stamp(n):
    if n in (0, COUNT):
        with open("stamps", "a") as file:
            print(time.monotonic(), file=file)
"""
BARE = """
import pyopencl as cl
platform = cl.get_platforms()[0]
context = cl.Context(platform.get_devices()[:1])
queue = cl.CommandQueue(context)
for n in range(COUNT + 1):
    kernel = cl.Program(context, SOURCE % (n + 2)).build().k
    buffer = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=X)
    kernel(queue, X.shape, None, buffer)
    out = np.empty_like(X)
    cl.enqueue_copy(queue, out, buffer)
    np.testing.assert_array_equal(out, X * (n + 2) + 1)
    stamp(n)
"""
CASES = """
import pytest
@pytest.mark.parametrize("n", range(COUNT + 1))
def test_small(opencl, n):
    kernel = opencl.compile(SOURCE % (n + 2))
    buffer = opencl.buffer(X)
    kernel.run(buffer, grid=X.size)
    np.testing.assert_array_equal(buffer.read(), X * (n + 2) + 1)
    stamp(n)
"""
PIGLIT = """/*!
[config]
kernel_name: k
[test]
global_size: 64 0 0
arg_in: 0 buffer int[64] {before}
arg_out: 0 buffer int[64] {after}
!*/
"""


def _stamped(folder: Path, command: list[str], env: dict[str, str]) -> float:
    (folder / "stamps").unlink(missing_ok=True)
    subprocess.run(command, cwd=folder, env=env, check=True, stdout=subprocess.DEVNULL)
    first, last = map(float, (folder / "stamps").read_text().split())
    return last - first


def _piglit(folder: Path, count: int, env: dict[str, str]) -> float | None:
    tester = next(Path("/usr/lib").glob("*/piglit/bin/cl-program-tester"), None)
    if tester is None:
        return None
    started = time.monotonic()
    for factor in range(3, count + 3):
        before = " ".join(str(x) for x in range(64))
        after = " ".join(str(x * factor + 1) for x in range(64))
        (folder / "t.cl").write_text(PIGLIT.format(before=before, after=after) + SOURCE % factor)
        output = subprocess.run([tester, folder / "t.cl"], env=env, capture_output=True).stdout
        if output.count(b"# Running on") != 1 or not output.rstrip().endswith(b'"pass" }'):
            raise SystemExit(f"piglit did not pass on the one driver:\n{output.decode()}")
    return time.monotonic() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="5 kernels, one round")
    count, rounds = (5, 1) if parser.parse_args().quick else (50, 2)
    machine = machine_for(Entry("cpu", Kind.SOFTWARE, "default"))
    env = {**os.environ, "KERNELS": str(count)}
    peers = {**env, **machine.driver(Api.OPENCL).env, "PYOPENCL_NO_CACHE": "1"}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "devices.yaml").write_text("devices: {cpu: {software: default}}")
        (folder / "bare.py").write_text(SHARED + BARE)
        (folder / "test_small.py").write_text(SHARED + CASES)
        ours, bare = [], []
        for _ in range(rounds):
            bare.append(_stamped(folder, [sys.executable, "bare.py"], peers))
            ours.append(_stamped(folder, [sys.executable, "-m", "pytest", "-q"], env))
        piglit = _piglit(folder, count, peers)
    times = {"bare pyopencl": min(bare), "harness": min(ours), "piglit": piglit}
    rows = [
        (n, t / count * 1000, t / min(bare)) if t else (n, None, None) for n, t in times.items()
    ]
    print(tabulate(rows, ["", "ms a kernel", "ratio"], floatfmt=".2f", missingval="not installed"))
    print(f"target: harness at most {TARGET} times the bare loop, over {count} kernels")
    machine.transport.close()


if __name__ == "__main__":
    main()
