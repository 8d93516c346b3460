"""Write the bug report for a failing cell: Markdown, and a folder in which one command shows it.

Serials, host names, user names and paths are left out. The command is then tried in a copy of the
folder, and the exit status is 1 if it does not show the failure.

Example:
  harness repro 'test_prefill[int4]' --device s23 --reduced prefill.reduced.cl
"""

import argparse
import sys
from pathlib import Path

from harness.cli.options import add_inventory, add_results
from harness.project import project_root
from harness.report.text import one_line, places
from harness.results.failure import Found, find_failure
from harness.results.store import Store


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("case", metavar="CASE", help="its name, or a part that only it has")
    add("--device", metavar="NAME", help="the device to report on (default: one that fails)")
    add("--where", metavar="SELECTOR", help="choose among its cells, as in version=0.10.14")
    add("--out", type=Path, metavar="DIR", help="a new or empty folder (default: repro)")
    add("--reduced", type=Path, metavar="PATH", help="add what `harness reduce` wrote")
    add(
        "--include",
        type=Path,
        action="append",
        default=[],
        metavar="PATH",
        help="add this file or folder (repeatable)",
    )
    add(
        "--hide",
        action="append",
        default=[],
        metavar="WORD",
        help="hide this word too (repeatable)",
    )
    add("--no-check", action="store_true", help="do not try the report's command")
    add_inventory(parser)
    add_results(parser)


def failing_cell(store: Store, case: str, args: argparse.Namespace) -> Found:
    found = find_failure(store, case, args.device, args.where)
    if found.others:
        choice = f"Taking {places([found.cell])}. --device and --where choose among the others:"
        print(one_line(f"{choice} {places(found.others, 5)}"), file=sys.stderr)
    return found


def run(args: argparse.Namespace) -> int:
    from harness.devices.inventory import chosen_entries, inventory_path
    from harness.repro.write import Request, write_repro

    store = Store(args.results)
    request = Request(
        root=project_root(),
        entries=chosen_entries(args.inventory),
        inventory=inventory_path(args.inventory),
        out=args.out,
        reduced=args.reduced,
        include=args.include,
        hide=args.hide,
        check=not args.no_check,
        warn=lambda text: print(one_line(text), file=sys.stderr, flush=True),
    )
    written = write_repro(store, failing_cell(store, args.case, args), request)
    for line in (*written.remarks, "Read the folder before you send it: it holds your source."):
        print(one_line(line))
    print(one_line(str(written.page)))
    # None means that the command was not tried, which is no failure.
    return 1 if written.shown is False else 0
