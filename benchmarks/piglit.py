"""Debian's piglit files under the harness and under piglit's cl-program-tester: verdicts and CPU.

Both run on Debian's PoCL with its cache off, from piglit's folder. CPU time is user and system time
of every process, start-up included. The harness runs without retries, as the tester has none.
"""

import argparse
import ctypes
import json
import os
import re
import resource
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from tabulate import tabulate

from harness.devices.device import machine_for
from harness.devices.entry import Entry, Kind
from harness.results.cell import Api

TARGET_CPU, TARGET_SAME = 0.55, 0.98
_FOLDERS = ["generated_tests/cl", "tests/cl"]
_PR_SET_CHILD_SUBREAPER = 36
# The outcomes that say what each of piglit's verdicts does. `skipped` is never one of them.
_SAME = {
    "pass": ("pass",),
    "skip": ("unsupported",),
    "fail": ("fail", "wrong"),
    "crash": ("crash",),
    "warn": ("error",),
}


@dataclass(frozen=True)
class Tested:
    file: str
    verdict: str
    cpu: float


def _cpu() -> float:
    """Of all descendants that have ended, orphans too."""
    with suppress(ChildProcessError):
        while True:
            os.wait()
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _tester(root: Path, names: list[str], kept: Path) -> dict[str, Tested]:
    rows = map(json.loads, kept.read_text().splitlines() if kept.exists() else ())
    known = {row["file"]: Tested(row["file"], row["verdict"], row["cpu"]) for row in rows}
    machine = machine_for(Entry("cpu", Kind.SOFTWARE, "system"))
    env = {**os.environ, **machine.driver(Api.OPENCL).env, "POCL_KERNEL_CACHE": "0"}
    for name in [name for name in names if name not in known]:
        before = _cpu()
        command = [root / "bin/cl-program-tester", root / name]
        output = subprocess.run(command, cwd=root, env=env, capture_output=True).stdout
        verdict = re.findall(rb'PIGLIT: \{"result": "(\w+)"', output) or [b"crash"]
        known[name] = Tested(name, verdict[-1].decode(), _cpu() - before)
        with kept.open("a") as file:
            print(json.dumps(asdict(known[name])), file=file)
    machine.transport.close()
    return known


def _harness(root: Path, paths: list[str], folder: Path) -> tuple[list[dict[str, str]], float]:
    inventory, harness = folder / "devices.yaml", [sys.executable, "-m", "harness"]
    inventory.write_text("devices: {cpu: {software: system}}")
    results = ["--results", str(folder / "results")]
    options = ["--inventory", str(inventory), "--retries", "0", "-p", "no:cacheprovider"]
    before = _cpu()
    command = [*harness, "run", *results, *options, *(str(root / path) for path in paths)]
    subprocess.run(command, cwd=root, stdout=subprocess.DEVNULL)
    cpu = _cpu() - before
    # It exits with 1 where cells failed, as some do here.
    command = [*harness, "matrix", *results, "--format", "json"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE).stdout), cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="every 60th file")
    parser.add_argument("--tester-results", type=Path, help="keep them in this file, and reuse it")
    args = parser.parse_args()
    root = next(Path("/usr/lib").glob("*/piglit"), None)
    if root is None:
        raise SystemExit("piglit is not installed: sudo apt-get install piglit")
    names = sorted(str(path.relative_to(root)) for path in root.rglob("*.cl"))
    names = names[::60] if args.quick else names
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    with tempfile.TemporaryDirectory() as folder:
        cells, cpu = _harness(root, names if args.quick else _FOLDERS, Path(folder))
        tested = _tester(root, names, args.tester_results or Path(folder, "tester.jsonl"))
    ours = {str((root / cell["case"]).relative_to(root)): cell for cell in cells}
    different = [
        (Path(name).name, tested[name].verdict, ours[name]["outcome"], ours[name]["message"][:160])
        for name in names
        if ours[name]["outcome"] not in _SAME[tested[name].verdict]
    ]
    if different:
        print(tabulate(different, ["file", "piglit", "harness", "message"]), end="\n\n")
    same, theirs = len(names) - len(different), sum(tested[name].cpu for name in names)
    rows = [
        ("same verdict", f"{same} of {len(names)}", same / len(names), f"at least {TARGET_SAME}"),
        ("passes that piglit denies", sum(row[2] == "pass" for row in different), None, "none"),
        ("CPU seconds", f"{cpu:.0f} against {theirs:.0f}", cpu / theirs, f"at most {TARGET_CPU}"),
    ]
    print(tabulate(rows, ["", "harness against piglit", "ratio", "target"], floatfmt=".3f"))


if __name__ == "__main__":
    main()
