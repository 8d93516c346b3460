"""What the site of a large store costs to build, to add a night to, and to open.

The yardstick is Python's `json.loads` over the same runs' cells, which keeps nothing. Each figure
is the CPU time of a whole process. The first build has no site, no cache and no index to start
from. The first view is every file that Chromium asks for until the front page is drawn,
uncompressed.
"""

import argparse
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote, urlparse

from playwright.sync_api import sync_playwright

from benchmarks.big_store import PARSE, case_name, generate, scratch_folder
from harness.results.writer import CELLS_FILE

_REPORT = ("report", "--source", "--out", "site")


def _measure(title: str, scratch: Path, *arguments: object) -> float:
    """Returns the CPU seconds, and leaves its line open."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        cwd=scratch,
        env=os.environ | {"HARNESS_CACHE": str(scratch / "cache")},
        stdout=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"{title} exited with {process.returncode}")
    cpu, wall = usage.ru_utime + usage.ru_stime, time.perf_counter() - start
    memory = usage.ru_maxrss * 1024 / 1e6
    print(f"{title:<24}{cpu:7.1f} s CPU {wall:7.1f} s wall {memory:5.0f} MB", end="")
    return cpu


def _add(runs: Sequence[Path], scratch: Path) -> float:
    """Puts the runs into the results. Returns the CPU seconds of parsing them."""
    for run in runs:
        (scratch / "results" / run.name).symlink_to(run)
    title = f"json.loads of {len(runs)}"
    cpu = _measure(title, scratch, "-c", PARSE, *(run / CELLS_FILE for run in runs))
    print(flush=True)
    return cpu


def _against(parse: float, target: int, title: str, scratch: Path, *command: str) -> None:
    cpu = _measure(title, scratch, "-m", "harness", *command)
    print(f" {cpu / parse:5.2f} x the parse (target at full size: {target})", flush=True)


def _open(site: Path) -> None:
    if not (chromium := shutil.which("chromium")):
        raise SystemExit("The first view needs chromium on PATH.")
    asked: list[str] = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.on("request", lambda request: asked.append(request.url))
        page.goto((site / "index.html").as_uri() + "#fold=none")
        page.wait_for_selector("[role=gridcell]")
        seconds = page.evaluate("performance.now()") / 1000
        drawn = page.locator("[role=row]").count()
        rows = int(page.get_attribute("[role=grid]", "aria-rowcount") or 0)
    size = sum(Path(unquote(urlparse(url).path)).stat().st_size for url in asked)
    print(f"First view: {size / 1e6:.2f} MB (target: under 2 MB), drawn in {seconds:.1f} s")
    print(f"Rows in the page: {drawn} of {rows:,}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="10 devices, 100 cases, 4 nights")
    parser.add_argument("--store", type=Path, help="keep the store (6 GB) here between runs")
    args = parser.parse_args()
    devices, cases, nights = (10, 100, 4) if args.quick else (100, 2000, 30)
    print(f"{devices} devices x {cases:,} cases x {nights} nights", flush=True)
    with scratch_folder() as name:
        scratch = Path(name)
        store = generate(args.store or scratch / "store", devices, cases, nights + 1)
        runs = [store.path(run).resolve() for run in store.runs()]
        (scratch / "results").mkdir()
        parse = _add(runs[:nights], scratch)
        _against(parse, 2, "First index, by explain", scratch, "explain", case_name(7))
        shutil.rmtree(scratch / "results" / ".index")
        _against(parse, 2, "Full build", scratch, *_REPORT)
        _against(_add([runs[nights]], scratch), 3, "One more night", scratch, *_REPORT)
        disk = sum(path.stat().st_size for path in (scratch / "site").rglob("*"))
        print(f"On disk: {disk / 1e6:.0f} MB (target: under 1,000 MB)")
        _open(scratch / "site")


if __name__ == "__main__":
    main()
