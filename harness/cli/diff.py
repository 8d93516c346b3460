"""Compare two runs, versions, Android releases or drivers.

Each side is a run, or a selector over run, device, api, subject, version, case or any fact.
With no sides, each cell's latest verdict is held against the one before it in its series.
Exits 1 on a regression, else 3 if a cell is lost, else 0. With no sides, it exits 1 for as long
as a cell fails and is not expected to, and 3 for any cell without an answer.

Example:
  harness diff version=0.10.11 version=0.10.14
"""

import argparse
import math
import sys
from pathlib import Path

from harness.cli.masking import mask_for, masked_markdown
from harness.cli.options import add_format, add_results
from harness.errors import InputError
from harness.report.changes import changes_to_json, draw_diff, shader_lines
from harness.report.exports import write_list
from harness.report.markdown import diff_markdown
from harness.report.terminal import screen
from harness.report.text import counted
from harness.results.diff import Diff, Kind
from harness.results.expectations import project_expectations
from harness.results.regression import Cause
from harness.results.sides import NothingToCompare, diff_selected, parse_side
from harness.results.standing import exit_code, load_standing
from harness.results.store import Store
from harness.results.timing import THRESHOLD
from harness.waits import progress


def _percent(text: str) -> float:
    try:
        percent = float(text.removesuffix("%"))
    except ValueError:
        percent = math.nan
    if not 0 <= percent < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is not a percentage, such as 10")
    return percent / 100


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("before", nargs="?", metavar="BEFORE", help="such as android=15")
    parser.add_argument("after", nargs="?", metavar="AFTER", help="such as android=16")
    parser.add_argument(
        "--threshold",
        type=_percent,
        default=THRESHOLD,
        metavar="PERCENT",
        help=f"the least change of a timing that counts (default: {THRESHOLD * 100:g})",
    )
    parser.add_argument("--fail-on-slower", action="store_true", help="exit 1 on a slower cell too")
    parser.add_argument(
        "--fail-on-new-failure",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="exit 1 on every new failure (the default), or only where the cell passed before",
    )
    parser.add_argument(
        "--expectations",
        type=Path,
        metavar="FILE",
        help="the known failures (default: cases/expectations.yaml)",
    )
    parser.add_argument("--all", action="store_true", help="print long lists in the table whole")
    add_results(parser)
    add_format(parser, "table", "markdown", "json")


def _compared(store: Store, args: argparse.Namespace) -> tuple[Diff, str, int]:
    """The changes, their title and the exit code."""
    expectations = project_expectations(args.expectations)
    if args.before is None:
        latest = store.resolve()
        if len(store.runs_with_cells()) < 2:
            raise NothingToCompare(
                f"no run comes before {latest}, so there is nothing to compare it with. Run "
                "again, or compare within it, as in: harness diff version=A version=B",
                store.folder,
            )
        title = f"Each cell's latest verdict, up to run {latest}, against the one before"
        standing = load_standing(store, expectations, threshold=args.threshold)
        return standing.diff, title, exit_code(standing.counts, standing.diff)
    before = parse_side(store, args.before)
    if args.after is None and before.keys != {"run"}:
        raise InputError("give two sides or none, as in: harness diff android=15 android=16")
    after = parse_side(store, "latest" if args.after is None else args.after)
    diff = diff_selected(store, before, after, expectations, threshold=args.threshold)
    return diff, f"{before} -> {after}", diff.exit_code


def _runs_of(diff: Diff) -> set[str]:
    return {cell.run for one in diff.changes for cell in (one.before, one.after) if cell}


def run(args: argparse.Namespace) -> int:
    store = Store(args.results)
    with progress("comparing the runs"):
        diff, title, code = _compared(store, args)
    if args.format == "json":
        write_list(changes_to_json(store, diff, mask_for(store, _runs_of(diff))), sys.stdout)
        if diff.unanswered:
            print(f"harness: no answer for {counted(diff.unanswered, 'cell')}.", file=sys.stderr)
        if diff.still_failing:
            count = counted(len(diff.still_failing), "cell")
            print(f"harness: {count} still failing.", file=sys.stderr)
        for doubt in diff.doubts:
            print(f"harness: {doubt}", file=sys.stderr)
    elif args.format == "markdown":
        print(masked_markdown(diff_markdown(diff, title), mask_for(store, _runs_of(diff))))
    else:
        print(draw_diff(diff, title, *screen(), every=args.all))
        most = None if args.all else 20
        for line in shader_lines(store, diff, screen()[0], most):
            print(line)
    if args.fail_on_slower and diff.count(Kind.SLOWER):
        return 1
    passed_before = any(c.cause in (Cause.AFTER_PASS, Cause.UNSUPPORTED) for c in diff.changes)
    if not args.fail_on_new_failure and not passed_before:
        return 3 if diff.incomplete else 0
    return code
