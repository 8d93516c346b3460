"""Print one run, the latest by default.

Exits 1 if it has a regression or a failure that is not expected. Otherwise 3 if a cell is lost,
is an error or never ran, or if nothing was tested. Otherwise 0.

Example:
  harness matrix --format junit > junit.xml
"""

import argparse
import sys
from itertools import chain
from pathlib import Path

from harness.cli.masking import mask_for, masked_markdown
from harness.cli.options import add_format, add_results
from harness.report import exports
from harness.report.markdown import run_markdown
from harness.report.summary import chosen_rows, load_summary
from harness.report.terminal import draw_matrix, screen
from harness.report.text import counted
from harness.results.expectations import project_expectations
from harness.results.rows import never_written, read_rows, wholes
from harness.results.selector import Selector
from harness.results.store import Store


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "run", nargs="?", metavar="RUN", help='its id, the start or end of that, or "previous"'
    )
    parser.add_argument("--where", metavar="SELECTOR", help="only these cells, as in family=Mali")
    parser.add_argument("--brief", action="store_true", help="cut the table short, as a run does")
    parser.add_argument(
        "--expectations",
        type=Path,
        metavar="FILE",
        help="the known failures (default: cases/expectations.yaml)",
    )
    parser.add_argument(
        "--missing", action="store_true", help="in JSON too, list cells that never ran as errors"
    )
    parser.add_argument("--schema", action="store_true", help="print the JSON Schema of cells")
    add_results(parser)
    add_format(parser, "table", "markdown", "json", *exports.WRITERS)


def run(args: argparse.Namespace) -> int:
    if args.schema:
        print(exports.schema_text(), end="")
        return 0
    store = Store(args.results)
    name = store.resolve(args.run)
    where = Selector.parse(args.where) if args.where else None
    expectations = project_expectations(args.expectations)
    summary = load_summary(store, name, expectations, where)
    if args.format == "table":
        print(draw_matrix(summary, *screen(), brief=args.brief))
        return summary.exit_code
    mask = mask_for(store, [name])
    if args.format == "markdown":
        print(masked_markdown(run_markdown(summary), mask))
        return summary.exit_code
    rows = chosen_rows(store, name, read_rows(store, name, with_missing=True), where)
    written = map(mask.cell, wholes(store, rows))
    missing = never_written(store, rows)
    if args.format in exports.WRITERS:
        exports.WRITERS[args.format](chain(written, missing), sys.stdout, expectations)
    else:
        exports.write_json(chain(written, missing if args.missing else ()), sys.stdout)
        if missing:
            fix = "" if args.missing else " Add --missing to list them as errors."
            count = counted(len(missing), "cell")
            print(f"harness: incomplete: {count} never ran.{fix}", file=sys.stderr)
    if summary.diff.exit_code:
        # The cells of the run cannot show one that it lacks, nor what they were before.
        print("harness:", *summary.diff.doubts, f"{summary.totals}.", file=sys.stderr)
    return summary.exit_code
