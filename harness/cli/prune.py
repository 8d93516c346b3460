"""Delete old runs.

With both limits, a run goes only if neither keeps it. The latest run always stays, as do a run
that is being written, one with a cell's latest verdict or the pass behind a regression, the
samples and any other file in the folder.

Example:
  harness prune --keep 30
"""

import argparse
from datetime import UTC, datetime

from harness.cli.options import add_results, positive
from harness.errors import InputError
from harness.report.text import counted
from harness.results.expectations import project_expectations
from harness.results.prune import delete_runs, old_runs
from harness.results.store import Store
from harness.waits import progress


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--keep", type=positive, metavar="N", help="keep the newest N runs")
    parser.add_argument(
        "--older-than", type=positive, metavar="DAYS", help="keep the runs of the last DAYS days"
    )
    parser.add_argument("--dry-run", action="store_true", help="list the runs; delete nothing")
    add_results(parser)


def run(args: argparse.Namespace) -> int:
    if args.keep is None and args.older_than is None:
        raise InputError("say what to keep, with --keep N or --older-than DAYS.")
    store = Store(args.results)
    old = old_runs(store, args.keep, args.older_than, datetime.now(UTC), project_expectations())
    left = len(store.runs()) - len(old)
    if not args.dry_run:
        with progress(f"deleting {counted(len(old), 'run')}"):
            delete_runs(store, old)
    verb = "Would delete" if args.dry_run else "Deleted"
    summary = f"{verb} {counted(len(old), 'run')}"
    print(*old, f"{summary}, leaving {left:,}.", sep="\n")
    return 0
