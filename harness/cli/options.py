"""Options that several commands share."""

import argparse
import os
import re
from pathlib import Path

from harness.project import project_root


def add_inventory(parser: argparse.ArgumentParser) -> None:
    """`args.inventory` is a Path, or None where the user named none."""
    parser.add_argument(
        "--inventory", type=Path, metavar="FILE", help="the devices (default: devices.yaml)"
    )


def add_results(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--results",
        type=Path,
        default=Path(os.path.relpath(project_root() / "results")),
        metavar="DIR",
        help="where runs are stored (default: results, beside devices.yaml)",
    )


def positive(text: str) -> int:
    """An argparse `type`, as is `size`."""
    if not re.fullmatch(r"[0-9]{1,9}", text) or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def size(text: str) -> int:
    """In bytes. Units are powers of 1024, however they are spelt."""
    found = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]+)?) ?(?:([KMGT])I?)?B?", text.upper())
    nbytes = 0
    if found:
        nbytes = int(float(found[1]) * 1024 ** " KMGT".index(found[2] or " "))
    if not nbytes:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size, such as 500M or 8G")
    return nbytes


def add_data_budget(parser: argparse.ArgumentParser) -> None:
    """`args.data_budget` is None where the user gave none."""
    meaning = "the most data to record (default: 2G, or what the device has room for)"
    parser.add_argument("--data-budget", type=size, metavar="SIZE", help=meaning)


def add_format(parser: argparse.ArgumentParser, *formats: str) -> None:
    """The first format is the default. With none given, they are table and json."""
    choices = formats or ("table", "json")
    parser.add_argument(
        "--format", choices=choices, default=choices[0], help=f"default: {choices[0]}"
    )
