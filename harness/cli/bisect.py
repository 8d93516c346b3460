"""Run one case over a subject's versions, or a software driver's, and name the first bad one.

Versions that cannot run or are unverified are stepped over. The last good one is run several
times, since a failure may be intermittent. Other arguments go to pytest, such as --device, --where
and --case-timeout. Exits 1 if a version is bad, 0 if none is, and 3 if none gave a verdict.

Example:
  harness bisect cases/engine/test_llm.py::test_prefill --device s23
  harness bisect cases/test_image.py::test_read_image --software pocl=3.1,5.0,6.0,7.1
"""

import argparse
import json
import sys

from harness.cli.options import add_format, add_inventory
from harness.errors import RackError
from harness.waits import progress


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("case", metavar="CASE", help="as the matrix names it")
    parser.add_argument(
        "--software",
        metavar="DRIVER[=V,V...]",
        help="bisect pocl or mesa-lavapipe, over these versions or all",
    )
    parser.add_argument("--good", metavar="VERSION", help="the oldest version to try")
    parser.add_argument("--bad", metavar="VERSION", help="the newest version to try")
    add_inventory(parser)
    add_format(parser)
    parser.set_defaults(passed_on=[])


def run(args: argparse.Namespace) -> int:
    from harness.devices.inventory import find_inventory
    from harness.plugin.trials import Trials, driver_axis
    from harness.project import project_root
    from harness.report.text import one_line
    from harness.results.bisect import Finding, finding_of, search

    named = [f"--inventory={args.inventory}"] if args.inventory else []
    trials = Trials(args.case, [*named, *args.passed_on])
    if args.software:
        axis = driver_axis(args.software)
    else:
        axis = trials.axis(find_inventory(args.inventory, project_root()))

    def probe(version: str) -> Finding:
        with progress(one_line(f"trying {axis.name} {version}")):
            cells = trials.run(axis, version)
        finding = finding_of(cells)
        line = f"{axis.name} {version} {finding}"
        telling = [cell for cell in cells if cell.outcome.failed or finding == Finding.SKIP]
        if telling:
            cell = telling[0]
            line += f": {cell.outcome}"
            if cell.stage:
                line += f" in {cell.stage}"
            line += f" on {cell.device}, {cell.message[:160]}"
        stream = sys.stderr if args.format == "json" else sys.stdout
        print(one_line(line), file=stream, flush=True)
        return finding

    found = search(axis.between(args.good, args.bad), probe)
    if args.format == "json":
        names = ("first_bad", "last_good", "certain", "candidates", "skipped")
        print(json.dumps({"of": axis.name} | {name: getattr(found, name) for name in names}))
    else:
        print(found.describe())
    if found.first_bad:
        return 1
    if found.last_good:
        return 0
    # No version gave an answer.
    return RackError.exit_code
