"""Print the phones on which an app may use the GPU for a case or a model.

There is a rule for each combination of phone, system and driver that ran it. `allow` needs passes
and nothing else, any failure is `deny`, and the rest is `unknown`.

Example:
  harness allowlist hand.tflite --version 2.4.1 --format json > allowlist.json
"""

import argparse
import math
import sys
from collections.abc import Sequence

from harness.cli.masking import mask_for
from harness.cli.options import add_format, add_results
from harness.errors import InputError
from harness.report.allowlist import NO_RULE, allow_list_to_json, draw_allow_list, write_rules_csv
from harness.report.exports import json_text
from harness.report.terminal import screen
from harness.results.allowlist import AllowList, allow_lists, tracks_of
from harness.results.history import History
from harness.results.lookup import declared_versions, find_case
from harness.results.order import natural_parts
from harness.results.selector import listing
from harness.results.store import Store


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("case", metavar="CASE", help="its name, or a part that only it has")
    parser.add_argument("--version", metavar="V", help="the version to judge (default: newest)")
    parser.add_argument("--subject", metavar="NAME", help="the runtime, if several ran the case")
    parser.add_argument(
        "--runs", type=int, metavar="N", help="weigh each device's last N verdicts (default: all)"
    )
    parser.add_argument(
        "--min-speedup",
        type=float,
        metavar="X",
        help="allow a model only where the GPU is X times as fast as the phone's CPU",
    )
    add_results(parser)
    add_format(parser, "table", "json", "csv")


def run(args: argparse.Namespace) -> int:
    if args.runs is not None and args.runs < 1:
        raise InputError(f"--runs {args.runs} would leave no evidence. Give 1 or more.")
    if args.min_speedup is not None and not 0 < args.min_speedup < math.inf:
        raise InputError(f"--min-speedup {args.min_speedup:g} is no speed. Give one such as 1.2.")
    store = Store(args.results)
    store.resolve()
    runs = store.runs_with_cells()
    with History(store) as history:
        names = {name for run in runs for name in history.case_names(run).values()}
        case = find_case(args.case, names)
        cells = history.of_case(case, runs)
    lists = allow_lists(tracks_of(cells, args.runs), declared_versions(store), args.min_speedup)
    found = _chosen(case, lists, args.subject, args.version)
    if args.format == "table":
        print(draw_allow_list(case, found, screen()[0]))
        return 0

    if not found.rules:
        print(NO_RULE, file=sys.stderr)
    dates = {run: store.info(run).date for run in runs}
    record = allow_list_to_json(case, found, dates)
    mask = mask_for(store, {cell.run for cell in cells})
    for rule in record["rules"]:
        rule["match"] = mask.value(rule["match"])
    if args.format == "json":
        print(json_text(record))
    else:
        write_rules_csv(record["rules"], sys.stdout)
    return 0


def _chosen(
    case: str, lists: Sequence[AllowList], subject: str | None, version: str | None
) -> AllowList:
    titles = (" ".join(filter(None, (one.subject, one.version))) for one in lists)
    there = listing(filter(None, titles))
    there = f"It ran on: {there}." if there else "It has no subject, and so no versions."
    if subject is not None:
        lists = [one for one in lists if one.subject == subject]
        if not lists:
            raise InputError(f'{case} never ran on the subject "{subject}". {there}')
    if version is not None:
        # "v2.4.1" is 2.4.1, unless both ran.
        alike = [one for one in lists if natural_parts(one.version or "") == natural_parts(version)]
        lists = [one for one in lists if one.version == version] or alike
        if not lists:
            raise InputError(f'{case} never ran on the version "{version}". {there}')
    if len({one.subject for one in lists}) > 1:
        raise InputError(f"{case} ran on several subjects. Choose one with --subject. {there}")
    return lists[-1]
