"""What the site of a large store costs to build, to add a night to, and to open.

A build is a whole `harness report` process; the first has no site and no cache to start from.
The first view is every file that Chromium asks for until the front page is drawn, uncompressed.
"""

import argparse
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import unquote, urlparse

from playwright.sync_api import sync_playwright

from benchmarks.big_store import generate, scratch_folder, write_night


def _build(title: str, scratch: Path) -> float:
    """Returns the CPU seconds."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "harness", "report", "--source", "--out", "site"],
        cwd=scratch,
        env=os.environ | {"HARNESS_CACHE": str(scratch / "cache")},
        stdout=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"harness report exited with {process.returncode}")
    cpu = usage.ru_utime + usage.ru_stime
    disk = sum(path.stat().st_size for path in (scratch / "site").rglob("*"))
    print(
        f"{title:<16}{cpu:7.1f} s CPU {time.perf_counter() - start:7.1f} s wall "
        f"{usage.ru_maxrss * 1024 / 1e6:5.0f} MB of memory {disk / 1e6:5.0f} MB on disk "
        "(target: under 1,000 MB)",
        flush=True,
    )
    return cpu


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
        store = generate(args.store or scratch / "store", devices, cases, nights)
        (scratch / "results").mkdir()
        for run in store.runs()[:nights]:
            (scratch / "results" / run).symlink_to(store.path(run).resolve())
        full = _build("Full build", scratch)
        _open(scratch / "site")
        write_night(scratch / "results", nights, devices, cases)
        added = _build("One more night", scratch)
        print(f"One more night: {added / full:.2f} of a full build (target at full size: 0.20)")


if __name__ == "__main__":
    main()
