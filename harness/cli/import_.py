"""Merge results from other racks. It is safe to repeat.

Takes results folders, single runs, and files of cells: a JSON list, or one cell to a line.
If anything is not valid, nothing is imported.

Example:
  harness import rack2/results cells.json
"""

import argparse
from pathlib import Path

from harness.cli.options import add_format, add_results
from harness.report.exports import json_text
from harness.report.text import counted, one_line
from harness.results.merge import merge
from harness.results.selector import listing
from harness.results.store import Store
from harness.waits import progress


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sources", nargs="+", type=Path, metavar="FILE_OR_FOLDER", help='"-" is standard input'
    )
    parser.add_argument("--run", metavar="ID", help="put all the cells into this one run")
    parser.add_argument(
        "--prefix", default="", metavar="TEXT", help="put this before each device's name"
    )
    add_results(parser)
    add_format(parser)


def run(args: argparse.Namespace) -> int:
    store = Store(args.results)
    into = args.run
    if into in ("latest", "previous"):
        into = store.resolve(into)
    with progress("checking and merging the results"):
        merged = merge(store, args.sources, into, args.prefix)
    runs = [run for run in store.runs() if run in merged.runs]
    if args.format == "json":
        print(json_text({**vars(merged), "runs": runs}))
        return 0
    print(
        f"{counted(merged.added, 'cell')} added, {merged.replaced:,} replaced and "
        f"{merged.unchanged:,} here already, in {counted(len(runs), 'run')}: {listing(runs, 5)}"
    )
    for outcome, count in merged.unknown_outcomes.items():
        print(
            f'The outcome "{one_line(outcome)}" of {counted(count, "cell")} is not one that this '
            "release knows. It is kept, and never counts as a pass."
        )
    for api, count in merged.unknown_apis.items():
        print(
            f'The API "{one_line(api)}" of {counted(count, "cell")} is not one that this release '
            "knows. It is kept, and is compared only with cells that spell it the same."
        )
    return 0
