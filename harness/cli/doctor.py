"""Check this machine and each device end to end, and say what is missing and the fix.

Exits with 1 if a driver or a runner failed a check, else 3 if something is missing or does not
answer. An optional device that is absent is only a notice.

Example:
  harness doctor --device s23 --bundle
"""

import argparse
import dataclasses
import json
import shutil
import sys
from pathlib import Path

from harness.cli.options import add_format, add_inventory
from harness.doctor.finding import Finding, exit_code
from harness.errors import RackError


def configure(parser: argparse.ArgumentParser) -> None:
    add_inventory(parser)
    parser.add_argument(
        "--device",
        action="append",
        default=[],
        metavar="NAME",
        help="check only this device (repeatable)",
    )
    parser.add_argument(
        "--bundle",
        type=Path,
        nargs="?",
        const=Path("harness-doctor.zip"),
        metavar="FILE",
        help="pack the findings for a bug report (default: harness-doctor.zip)",
    )
    add_format(parser)


def run(args: argparse.Namespace) -> int:
    try:
        from harness.devices.inventory import chosen_entries
        from harness.doctor.rounds import findings_text, make_rounds
    except ImportError as error:
        fix = "Install the harness again with pip; `pip check` lists what it lacks."
        raise RackError(f"a Python package is missing or broken ({error}). {fix}") from error

    def show(findings: list[Finding]) -> None:
        if args.format == "table":
            print(findings_text(findings, shutil.get_terminal_size((100, 24)).columns), flush=True)

    findings = make_rounds(chosen_entries(args.inventory, args.device), args.bundle, show)
    if args.format == "json":
        print(json.dumps([dataclasses.asdict(finding) for finding in findings], indent=1))
    if args.bundle:
        print(f"Wrote {args.bundle}. Read it before you share it.", file=sys.stderr)
    return exit_code(findings)
