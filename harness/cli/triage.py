"""Read a log and say what failed, at which stage, and what to try.

It takes a program's output, logcat, a tombstone or a whole bug report. It exits with 1 when it
finds a failure, and with 0 when it recognises none.

Example:
  adb logcat -d | harness triage -
"""

import argparse
import dataclasses
import json
import sys
from pathlib import Path

from tabulate import tabulate

from harness.cli.options import add_format
from harness.errors import InputError
from harness.report.terminal import screen
from harness.report.text import wrap
from harness.triage import Finding, triage_text
from harness.triage.text import decode

_LABEL = 9


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("log", metavar="LOG", help="a text file, or - for standard input")
    add_format(parser)


def run(args: argparse.Namespace) -> int:
    finding = _read(args.log)
    if args.format == "json":
        print(json.dumps(dataclasses.asdict(finding), indent=2))
    elif finding.outcome:
        width = screen()[0] - _LABEL
        rows = [
            (label, "\n".join(wrap(value or "the log does not say", width)))
            for label, value in dataclasses.asdict(finding).items()
        ]
        print(tabulate(rows, tablefmt="plain", disable_numparse=True))
    else:
        print("No failure recognised. That does not prove that the GPU did the work.")
    return 1 if finding.outcome else 0


def _read(name: str) -> Finding:
    if name != "-":
        with Path(name).open("rb") as stream:
            return triage_text(decode(stream, name))
    if sys.stdin is None:
        raise InputError("standard input is closed. Pipe a log in, or name its file.")
    return triage_text(decode(sys.stdin.buffer, "standard input"))
