"""Build the static site.

It opens from file:// or any web host, and holds no serial, host name, user name, secret or local
path. It holds kernel source and logs only with --source.

Example:
  harness report --out site
"""

import argparse
import gc
from pathlib import Path

from harness.cli import options
from harness.devices.inventory import load_inventory
from harness.errors import InputError
from harness.project import inventory_in, project_root
from harness.report.redact import private_here
from harness.report.site import Options, build_site
from harness.report.text import counted
from harness.results.expectations import project_expectations
from harness.results.store import Store
from harness.waits import progress


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("site"),
        metavar="DIR",
        help="where it goes (default: site)",
    )
    options.add_results(parser)
    options.add_inventory(parser)
    parser.add_argument("--title", default=Options.title, metavar="TEXT", help="the site's title")
    parser.add_argument(
        "--last",
        type=int,
        default=Options.last,
        metavar="N",
        help=f"hold the newest N runs (default: {Options.last})",
    )
    parser.add_argument(
        "--source",
        action=argparse.BooleanOptionalAction,
        default=False,
        help="publish kernel source and names, logs, and the messages that may quote them",
    )
    parser.add_argument(
        "--hide",
        action="append",
        default=[],
        metavar="WORD",
        help="hide this too, such as another rack's host name (repeatable)",
    )


def run(args: argparse.Namespace) -> int:
    if args.last < 1:
        raise InputError(f"--last {args.last} would leave no run. Give 1 or more.")
    root = project_root()
    inventory = args.inventory or inventory_in(root)
    entries = load_inventory(inventory) if inventory else ()
    chosen = Options(
        title=args.title,
        source=args.source,
        last=args.last,
        private=private_here(entries, args.hide),
        project=root,
        expectations=project_expectations(),
    )
    # At the default of 700, the collector walks a large run's cells over and over.
    gc.set_threshold(100_000)
    with progress(f"building the site in {args.out}"):
        built = build_site(Store(args.results), args.out, chosen)
    if not args.source:
        print("Kernel source, logs and messages are left out. --source puts them in.")
    print(f"The site holds {counted(built.runs, 'run')} ({built.read} new or changed):")
    print(built.page.absolute())
    return 0
