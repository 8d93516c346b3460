"""llama.cpp's pipelines on Mesa's Adreno 750 compiler: `harness run` against a bare loop in C.

The pipelines are those of the tiny example model. They are repeated up to the count, each with an
unused constant of its own, so that no cache knows it. `harness run` is timed whole: start-up,
validation, statistics and the stored results.
"""

import argparse
import itertools
import os
import resource
import struct
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from tabulate import tabulate

from harness.capture.folder import write_capture
from harness.capture.gather import gather
from harness.capture.model import Capture, Shader
from harness.capture.program import Command, record
from harness.capture.steps import steps_of
from harness.devices import conda
from harness.devices.compile_only import CompileOnlyMachine
from harness.devices.entry import Entry, Kind
from harness.errors import HarnessError
from harness.gpu.spirv.module import Module
from harness.results.cell import Api, Outcome
from harness.results.store import Store
from harness.runner.build import Product, build

HERE = Path(__file__).parent
MODEL = HERE.parent / "examples/frameworks/llamacpp/models/tiny.gguf"
GPU, RELEASE, TARGET = "adreno750", "9222", 1.15
ENTRY = Entry(GPU, Kind.COMPILE_ONLY, GPU)


def llama_shaders(machine: CompileOnlyMachine, count: int) -> list[Shader]:
    program = conda.install("llama.cpp", RELEASE).prefix / "bin/llama-bench"
    options = ["-m", str(MODEL), "-ngl", "99", "-p", "64", "-n", "1", "-r", "1", "-t", "1"]
    quiet = ["sh", "-c", 'exec "$@" >/dev/null 2>&1', "sh"]
    command = Command([*quiet, *machine.program_launcher(), str(program), *options])
    recorded = record(command, ENTRY, print)
    # The loop asks for no subgroup size, so neither side does.
    captured = gather(steps_of(recorded.journal)).shaders
    shaders = [replace(shader, subgroup_size=0, stage_flags=0) for shader in captured]
    repeated = itertools.islice(itertools.cycle(shaders), count)
    return [replace(shader, code=Module(shader.code).salted()) for shader in repeated]


def as_arrays(shader: Shader) -> bytes:
    """What the loop reads: each array as Vulkan lays it out, after its size."""
    constants = list(enumerate(shader.constants))
    arrays = [
        shader.code,
        b"".join(struct.pack("<4IQ", *row[1:], 0) for row in shader.bindings or ()),
        b"".join(struct.pack("<3I", stages, at, size) for at, size, stages in shader.push_ranges),
        b"".join(
            struct.pack("<2IQ", number, 8 * at, len(data)) for at, (number, data) in constants
        ),
        b"".join(data.ljust(8, b"\0") for _, data in shader.constants),
    ]
    return b"".join(struct.pack("<I", len(array)) + array for array in arrays)


def timed(argv: list[str], folder: str, env: dict[str, str], data: bytes = b"") -> list[float]:
    """Seconds on the clock, and of processor time."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
    subprocess.run(
        argv, input=data, cwd=folder, env=os.environ | env, stdout=subprocess.DEVNULL, check=True
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return [time.monotonic() - start, cpu]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="20 pipelines")
    parser.add_argument("--count", type=int, default=200)
    args = parser.parse_args()
    machine = CompileOnlyMachine(ENTRY)
    with closing(machine.transport), tempfile.TemporaryDirectory() as folder:
        shaders = llama_shaders(machine, 20 if args.quick else args.count)
        machine.runner()
        loop = build(Product("bare-loop", HERE / "bare_loop"), machine.system().runner_abi)
        env, data = dict(machine.driver(Api.VULKAN).env), b"".join(map(as_arrays, shaders))
        bare = timed([*machine.launcher(), str(loop)], folder, env, data)
        write_capture(Capture(tuple(shaders)), Path(folder, "cases/llama"))
        Path(folder, "devices.yaml").write_text(f"devices:\n  {GPU}: {{compile_only: {GPU}}}\n")
        ours = timed([sys.executable, "-m", "harness", "run", "cases/llama"], folder, {})
        store = Store(Path(folder, "results"))
        outcomes = [cell.outcome for cell in store.cells(store.resolve())]
    if outcomes != [Outcome.PASS] * len(shaders):
        raise SystemExit(f"only {outcomes.count(Outcome.PASS)} of {len(shaders)} pipelines passed")
    rows = [
        [name, f"{theirs:.1f} s", f"{own:.1f} s", f"{own / theirs:.2f}", TARGET]
        for name, theirs, own in zip(("clock", "processor time"), bare, ours, strict=True)
    ]
    print(tabulate(rows, [f"{len(shaders)} pipelines", "bare loop", "harness", "ratio", "target"]))


if __name__ == "__main__":
    try:
        main()
    except HarnessError as error:
        raise SystemExit(str(error)) from None
