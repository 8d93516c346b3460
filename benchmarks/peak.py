"""The speed cases' bandwidth and fp32 figures, beside clpeak's on the same device.

Rounds alternate between the two. Ours come from `harness run`, as a user gets them; clpeak's are
those of its best vector width. On a CPU driver the ratio is noisy, and has no target.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from itertools import takewhile
from pathlib import Path
from statistics import median

from tabulate import tabulate

from harness.devices.device import Device
from harness.devices.entry import Entry, Kind
from harness.devices.inventory import find_inventory
from harness.errors import HarnessError
from harness.results.cell import Api, Outcome
from harness.results.profile import Profile
from harness.results.store import Store

ROOT = Path(__file__).parent.parent
CASES = ("test_bandwidth.py::test_buffer_bandwidth", "test_arithmetic.py::test_float_throughput")
FIGURES = {
    "buffer bandwidth": ("GB/s", "Global memory bandwidth"),
    "fp32 throughput": ("GFLOPS", "Single-precision compute"),
}
"""Our measurements, each with its unit and clpeak's heading."""
TARGET = 0.98
AGREEMENT = 0.02
PEER = "clpeak"
MOST_PLACES = 16

Figures = dict[tuple[str, str], float]
"""By measurement and by API, or PEER."""


def best_of_clpeak(output: str) -> Figures:
    figures = {}
    for figure, (_, heading) in FIGURES.items():
        widths = re.search(rf"{heading}.*((?:\n +float\d* *: [\d.]+)+)", output)
        if not widths:
            raise SystemExit(f"clpeak gave no {figure}:\n{output}")
        figures[figure, PEER] = max(map(float, re.findall(r": ([\d.]+)", widths[1])))
    return figures


def find_in_clpeak(profile: Profile, env: dict[str, str]) -> list[str]:
    """The options that pick this device. clpeak cannot list them, so each is started to see."""
    wanted = [str(profile.raw[key]).strip() for key in ("CL_DEVICE_NAME", "CL_DRIVER_VERSION")]
    for platform in range(MOST_PLACES):
        for device in range(MOST_PLACES):
            options = ["-p", str(platform), "-d", str(device)]
            heading = _heading(options, env)
            if all(word in heading for word in wanted):
                return options
            if "Device:" not in heading:
                break
    raise SystemExit("clpeak does not find {} with driver {}".format(*wanted))


def _heading(options: list[str], env: dict[str, str]) -> str:
    with subprocess.Popen([PEER, *options], env=env, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        heading = "".join(takewhile(lambda line: "Compute units" not in line, process.stdout))
        process.kill()
    return heading


def _clpeak(options: list[str], env: dict[str, str]) -> Figures:
    command = [PEER, *options, "--global-bandwidth", "--compute-sp"]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    return best_of_clpeak(done.stdout + done.stderr)


def _ours(entry: Entry, inventory: Path | None) -> Figures:
    with tempfile.TemporaryDirectory() as results:
        command = [sys.executable, "-m", "harness", "run", "-q", "-k", "not fp16"]
        command += [f"cases/speed/{case}" for case in CASES]
        command += ["--device", entry.name, "--results", results]
        command += ["--inventory", str(inventory.resolve())] if inventory else []
        done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(f"the cases did not pass:\n{done.stdout}{done.stderr}")
        store = Store(Path(results))
        cells = [cell for run in store.runs() for cell in store.cells(run)]
    passed = (cell for cell in cells if cell.outcome == Outcome.PASS)
    return {(m.name, str(cell.api)): m.value for cell in passed for m in cell.measurements}


def report(rounds: list[Figures], judged: bool) -> bool:
    """Prints the table, and returns whether every target is met."""
    values = defaultdict(list)
    for figures in rounds:
        for key, value in figures.items():
            values[key].append(value)
    rows, met = [], True
    for figure, (unit, _) in FIGURES.items():
        for who in (PEER, *Api):
            if not (each := values[figure, who]):
                continue
            ratio = median(each) / median(values[figure, PEER])
            spread = (max(each) - min(each)) / median(each)
            row = [figure, who, f"{median(each):,.1f} {unit}", f"{ratio:.1%}"]
            row.append(f"{spread:.2%}" if len(each) > 1 else "")
            if judged and isinstance(who, Api):
                good = ratio >= TARGET and spread <= AGREEMENT
                row.append(f"{TARGET:.0%}, within {AGREEMENT:.0%}: {'met' if good else 'MISSED'}")
                met &= good
            rows.append(row)
    print(tabulate(rows, ["", "", "median", "of clpeak", "range of rounds", "target"]))
    return met


def _compare(entry: Entry, inventory: Path | None, count: int) -> bool:
    if entry.kind not in (Kind.LOCAL, Kind.SOFTWARE):
        raise SystemExit(f'clpeak runs on this machine, and "{entry.name}" is reached from it')
    device = Device(entry)
    try:
        profile = device.connect(Api.OPENCL).driver.profile
        device.discard(Api.OPENCL)
        env = {**os.environ, **device.machine.driver(Api.OPENCL).env}
        options = find_in_clpeak(profile, env)
        rounds = [_clpeak(options, env) | _ours(entry, inventory) for _ in range(count)]
    finally:
        device.close()
    print(f"{profile.raw['CL_DEVICE_NAME']}, driver {profile.facts.driver}, rounds: {count}")
    return report(rounds, judged=not profile.facts.software)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", help="its name in the inventory (cpu)")
    parser.add_argument("--inventory", type=Path, help="another devices.yaml")
    parser.add_argument("--rounds", type=int, default=3, choices=range(1, 100), metavar="N")
    parser.add_argument("--quick", action="store_true", help="one round")
    args = parser.parse_args()
    if not shutil.which(PEER):
        raise SystemExit("clpeak is not installed. Debian has it: apt-get install clpeak")
    try:
        entries = {entry.name: entry for entry in find_inventory(args.inventory, ROOT)}
        if args.device not in entries:
            raise SystemExit(f'there is no device "{args.device}". There are: {", ".join(entries)}')
        return not _compare(entries[args.device], args.inventory, 1 if args.quick else args.rounds)
    except HarnessError as error:
        raise SystemExit(str(error)) from None


if __name__ == "__main__":
    sys.exit(main())
