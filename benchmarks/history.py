"""What a diff of two nights, and one case's history, cost in a large store.

The yardstick is Python's `json.loads` over the same two nights' cells, which keeps nothing.
Each figure is the wall time and peak memory of a whole process, start-up included.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.big_store import PARSE, case_name, generate, run_id, scratch_folder
from harness.results.store import Store
from harness.results.writer import CELLS_FILE


def _measure(*arguments: object) -> tuple[float, float]:
    """Seconds and megabytes."""
    start = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    complaint = process.stderr.read() if process.stderr else b""
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if b"Traceback" in complaint or process.returncode not in (0, 1, 3):
        raise SystemExit(f"{command} failed: {complaint.decode(errors='replace')}")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def _tenfold(store: Store, folder: Path) -> None:
    """The same last nights, after nine times as many that are links to the first."""
    runs = store.runs()
    folder.mkdir()
    for night in range(-9 * len(runs), 0):
        (folder / run_id(night)).symlink_to(store.path(runs[0]).resolve())
    for run in runs:
        (folder / run).symlink_to(store.path(run).resolve())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="10 devices, 100 cases, 4 nights")
    parser.add_argument("--store", type=Path, help="keep the store (6 GB) here between runs")
    args = parser.parse_args()
    devices, cases, nights = (10, 100, 4) if args.quick else (100, 2000, 30)
    with scratch_folder() as scratch:
        store = generate(args.store or Path(scratch, "results"), devices, cases, nights)
        longer = Path(scratch, "tenfold")
        _tenfold(store, longer)
        two = store.runs()[-2:]
        print(f"{devices} devices x {cases:,} cases x {nights} nights")
        parse, memory = _measure("-c", PARSE, *(store.path(run) / CELLS_FILE for run in two))
        print(f"{'json.loads of two nights':<44}{parse:7.2f} s {memory:6.0f} MB")

        def report(title: str, folder: Path, *command: str) -> None:
            seconds, memory = _measure("-m", "harness", *command, "--results", folder)
            ratio = f"{seconds / parse:5.2f} x the parse"
            print(f"{title:<44}{seconds:7.2f} s {memory:6.0f} MB {ratio}", flush=True)

        print("Target for the diffs: at most 2 x the parse, and under 1,000 MB")
        report("diff of two named nights", store.folder, "diff", *two)
        report("the same, with ten times the history", longer, "diff", *two)
        report("explain, indexing what is not indexed yet", store.folder, "explain", case_name(7))
        report("explain of one case, from the index", store.folder, "explain", case_name(8))
        report("diff against each cell's latest verdict", store.folder, "diff")
        report("the same, with ten times the history", longer, "diff")
        report("the same, once more", longer, "diff")


if __name__ == "__main__":
    main()
