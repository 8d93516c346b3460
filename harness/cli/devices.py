"""List the inventory's devices, with the facts, features and limits of each API.

With --add, first append the attached phones that the inventory lacks; the table then lists only
phones. That exits with 3 if a phone or an adb server did not answer.

Example:
  harness devices --add
"""

import argparse
import json
import shutil
import sys

from harness.cli.options import add_format, add_inventory
from harness.errors import RackError
from harness.waits import progress


def configure(parser: argparse.ArgumentParser) -> None:
    add_inventory(parser)
    parser.add_argument("--add", action="store_true", help="append the attached phones")
    parser.add_argument(
        "--adb-server",
        action="append",
        default=[],
        metavar="HOST:PORT",
        help="add the phones of this server too (repeatable; implies --add)",
    )
    parser.add_argument(
        "--compile-only",
        action="store_true",
        help="list the GPUs and Mesa versions that a device can compile for without hardware",
    )
    add_format(parser)


def run(args: argparse.Namespace) -> int:
    from harness.devices.describe import describe_all
    from harness.devices.entry import Kind
    from harness.devices.inventory import chosen_entries, inventory_path
    from harness.doctor.listing import device_table

    if args.compile_only:
        return _list_compile_only(args.format)
    status = 0
    adding = args.add or args.adb_server
    if adding:
        status = _add(args)
        if not inventory_path(args.inventory).exists():
            args.inventory = None
    entries = chosen_entries(args.inventory)
    if adding and args.format != "json":
        # Asking the other devices would download their drivers, which are hundreds of megabytes.
        entries = tuple(entry for entry in entries if entry.kind is Kind.ADB)
        if not entries:
            return status
    with progress("asking each device for its facts"):
        descriptions = describe_all(entries)
    if args.format == "json":
        print(json.dumps([description.as_json() for description in descriptions], indent=1))
    else:
        print(device_table(descriptions, shutil.get_terminal_size((100, 24)).columns))
    return status


def _list_compile_only(format: str) -> int:
    from harness.devices import mesa
    from harness.devices.mobile_gpus import GPUS
    from harness.doctor.listing import compile_only_table
    from harness.results.order import natural

    versions = set(mesa.cached_versions())
    try:
        with progress("asking Debian's archive for its versions of Mesa"):
            versions.update(mesa.available_versions())
    except RackError as error:
        print(f"Only installed versions are listed: {error}", file=sys.stderr)
    newest_first = sorted(versions, key=natural, reverse=True)
    if format == "json":
        gpus = [
            {"name": name, "gpu": gpu.title, "driver": gpu.driver.name, "apis": gpu.apis}
            for name, gpu in GPUS.items()
        ]
        print(json.dumps({"gpus": gpus, "mesa": newest_first}, indent=1))
    else:
        print(compile_only_table(newest_first))
    return 0


def _add(args: argparse.Namespace) -> int:
    from harness.devices.enrol import find_phones
    from harness.devices.inventory import inventory_path
    from harness.devices.inventory_edit import append_phones, entries_so_far
    from harness.report.text import one_line

    path = inventory_path(args.inventory)
    found = find_phones(entries_so_far(path), args.adb_server)
    if found.new:
        append_phones(path, found.new)
    notes = [f"Added {phone.name} (adb {phone.address}) to {path}." for phone in found.new]
    notes += [f"Not added: {problem}" for problem in found.problems]
    for note in notes or ["No new phones are attached. One needs USB debugging to show up."]:
        print(one_line(note), file=sys.stderr)
    if found.problems:
        return RackError.exit_code
    return 0
