"""Find the facts that separate the cells where a case fails from those where it passes.

It weighs each device's latest verdict, and those from before the device took an update.

Example:
  harness explain 'prefill[int4]' --where api=vulkan
"""

import argparse

from harness.cli.options import add_format, add_results
from harness.report.explanation import draw_explanation, explanation_to_json
from harness.report.exports import json_text
from harness.report.terminal import screen
from harness.results.allowlist import allow_lists, tracks_of
from harness.results.explain import explain
from harness.results.history import History
from harness.results.lookup import case_history, declared_versions, known_devices
from harness.results.selector import Selector
from harness.results.sides import parse_side
from harness.results.store import Store


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("case", metavar="CASE", help="its name, or a part that only it has")
    parser.add_argument("--where", metavar="SELECTOR", help="only these cells, as in run=latest")
    add_results(parser)
    add_format(parser)


def run(args: argparse.Namespace) -> int:
    store = Store(args.results)
    store.resolve()
    where = parse_side(store, args.where) if args.where else Selector()
    with History(store) as history:
        cells = case_history(history, args.case, where)
        lists = allow_lists(tracks_of(cells), declared_versions(store))
        found = explain(cells, known_devices(history), lists)
    if args.format == "json":
        print(json_text(explanation_to_json(cells[0].case, found)))
    else:
        print(draw_explanation(cells[0].case, found, screen()[0]))
    return 0
