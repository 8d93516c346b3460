"""Record failures as known and lost cells as gone, so that they no longer fail the job.

It takes each cell's latest verdict, or those of the run that is named. Entries are added to
cases/expectations.yaml, and what is there stays as it is.
An error is never accepted: it says nothing about the GPU.

Example:
  harness accept --where family=Mali --reason "driver bug, reported to Arm"
"""

import argparse
import os
from pathlib import Path

from harness.cli.options import add_results
from harness.project import project_root
from harness.report.summary import chosen_rows
from harness.report.text import counted, one_line
from harness.results.accept import Addition, entries_for, extended, gone_entries, save
from harness.results.diff import Change, Kind
from harness.results.expectations import DEFAULT_PATH, Verdict, judge, project_expectations
from harness.results.regression import Cause, unanswered
from harness.results.rows import NOT_FOUND, Seen, read_rows, selectable, whole
from harness.results.selector import Selector
from harness.results.standing import diff_of_run, load_standing
from harness.results.store import Store


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", nargs="?", metavar="RUN", help="default: each cell's latest verdict")
    parser.add_argument("--reason", metavar="TEXT", help="why (default: the run and the message)")
    parser.add_argument("--where", metavar="SELECTOR", help="only these cells, as in case=*conv*")
    parser.add_argument(
        "--expectations", type=Path, metavar="FILE", help=f"default: {DEFAULT_PATH}"
    )
    parser.add_argument("--dry-run", action="store_true", help="print the entries; write nothing")
    add_results(parser)


def _last_verdict(change: Change) -> Seen | None:
    """For a change that can be accepted as gone, the verdict that went."""
    if change.cause == Cause.UNSUPPORTED:
        return change.before
    is_error = unanswered(change.cell) and change.cell.message != NOT_FOUND
    if change.kind == Kind.LOST and not is_error:
        return change.before
    return None


def run(args: argparse.Namespace) -> int:
    store = Store(args.results)
    name = store.resolve(args.run)
    path = args.expectations or project_root() / DEFAULT_PATH
    known = project_expectations(path if path.exists() else Path(os.devnull))
    if args.run:
        every, diff = read_rows(store, name), diff_of_run(store, name, known)
    else:
        standing = load_standing(store, known)
        every, diff = standing.cells, standing.diff
    where = Selector.parse(args.where) if args.where else Selector()
    gone = []
    for change in diff.changes:
        last = _last_verdict(change)
        if last and where.matches(selectable(change.cell)):
            gone.append(last)
    # A failing cell that went is gone. It needs no entry for its failure as well.
    went = {cell.key for cell in gone}
    rows = chosen_rows(store, name, every, where if args.where else None)
    verdicts = [(judge(row, known), row) for row in rows if row.key not in went]
    failures = [whole(store, row) for verdict, row in verdicts if verdict == Verdict.NEW]
    reason = (args.reason or "").strip()
    failed, lost = entries_for(failures, every, reason), gone_entries(gone, reason)
    if args.dry_run:
        print(failed.text + lost.text, end="")
        return 0
    if failures or gone:
        save(path, extended(path, Addition(failed.text + lost.text, failed.count + lost.count)))
    else:
        print("There is no failure or lost cell to accept.")
    if failures:
        entries = counted(failed.count, "entry", "entries")
        print(f"Accepted {counted(len(failures), 'failure')} as {entries} in {path}.")
    if gone:
        print(f"Accepted {counted(len(gone), 'cell')} as gone in {path}.")
    errors = sum(verdict in (Verdict.ERROR, Verdict.UNKNOWN) for verdict, _ in verdicts)
    if errors:
        print(f"Not accepted: {counted(errors, 'cell')} with an error or an unknown outcome.")
    passing = (row for verdict, row in verdicts if verdict == Verdict.UNEXPECTED_PASS)
    for entry in dict.fromkeys(entry for row in passing for entry in known.about(row)):
        print(one_line(f"{entry.place}: {entry.case} passed. Remove or narrow this entry."))
    return 0
