"""What a new user waits for and stores: the install, and the first result on each kind of device.

Every step starts from nothing: a new virtual environment, no pip cache and an empty HARNESS_CACHE.
Sizes are disk blocks, with each hard-linked file counted once.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parent.parent
TARGET_MB = 300


def megabytes(folder: Path) -> float:
    files = [path.lstat() for path in folder.rglob("*")]
    return sum({file.st_ino: file.st_blocks for file in files}.values()) * 512 / 1e6


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def step(title: str, command: list[str | Path], folder: Path, cache: Path, grows: Path) -> None:
    """Runs the command in `folder`, and prints its times and what it added to `grows`."""
    env = os.environ | {"HARNESS_CACHE": str(cache), "PIP_NO_CACHE_DIR": "1"}
    size, cpu, started = megabytes(grows), children_cpu(), time.perf_counter()
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    seconds = time.perf_counter() - started
    if done.returncode:
        raise SystemExit(f"{title} failed:\n{done.stdout}{done.stderr}")
    print(
        f"{title:<36}{seconds:7.1f} s {children_cpu() - cpu:7.1f} s CPU "
        f"{megabytes(grows) - size:7.1f} MB",
        flush=True,
    )


def first_results(programs: Path, folder: Path) -> None:
    subprocess.run([programs / "harness", "init"], cwd=folder, check=True, capture_output=True)
    selections = {"an Adreno's compiler": "-kadreno", "the CPU drivers": "--device=cpu"}
    for number, (device, selection) in enumerate(selections.items()):
        cache = folder.parent / f"cache{number}"
        command: list[str | Path] = [programs / "pytest", selection]
        step(f"first result on {device}", command, folder, cache, cache)
        step("  and again", command, folder, cache, cache)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "package",
        nargs="?",
        help="a wheel, a source package or a git URL; by default this checkout's wheel is built",
    )
    parser.add_argument("--quick", action="store_true", help="stop before any driver")
    args = parser.parse_args()
    # Not in /tmp, which Debian 13 keeps in memory.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        folder = Path(name)
        environment, dist, project = folder / "env", folder / "dist", folder / "project"
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        programs, cache = environment / "bin", folder / "cache"
        package = args.package
        if package is None:
            build: list[str | Path] = [programs / "pip", "wheel", "--no-deps", "-w", dist, ROOT]
            step("building the wheel", build, folder, folder / "build-cache", dist)
            package = next(dist.glob("*.whl"))
        step("pip install", [programs / "pip", "install", package], Path.cwd(), cache, environment)
        print(f"  with pip itself: {megabytes(environment):.0f} MB (target: under {TARGET_MB})")
        runner: list[str | Path] = [programs / "harness", "runner", "arm64-v8a"]
        step(
            "the runner for a phone", runner, folder, folder / "cache-phone", folder / "cache-phone"
        )
        if not args.quick:
            project.mkdir()
            first_results(programs, project)


if __name__ == "__main__":
    main()
