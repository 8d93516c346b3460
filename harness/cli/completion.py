"""Print the script that lets Tab complete commands, options and the names of devices.

Put the example in ~/.bashrc, or with zsh in ~/.zshrc. For fish, pipe the script to `source`.

Example:
  eval "$(harness completion bash)"
"""

import argparse
import os
import re
from collections.abc import Callable, Mapping
from types import ModuleType

import argcomplete

from harness.errors import HarnessError
from harness.project import project_root

_DEVICE_OPTIONS = {"--device", "--reference"}
_OPTION_IN_HELP = re.compile(r"^  (--?[\w-]+)( [A-Z]+)? +(.*)", re.MULTILINE)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish"))


def run(args: argparse.Namespace) -> int:
    print(argcomplete.shellcode(["harness"], shell=args.shell))
    return 0


def complete(summaries: Mapping[str, str], module_of: Callable[[str], ModuleType]) -> None:
    """Answers the shell, which has put its line in COMP_LINE, and ends the process."""
    parser = argparse.ArgumentParser(prog="harness")
    commands = parser.add_subparsers()
    parsers = {name: commands.add_parser(name, help=text) for name, text in summaries.items()}
    # Only the command on the line is imported, since each Tab waits for this.
    for name in parsers.keys() & os.environ["COMP_LINE"].split()[1:2]:
        _describe(parsers[name], module_of(name))
    argcomplete.autocomplete(parser, always_complete_options=False)


def _describe(parser: argparse.ArgumentParser, command: ModuleType) -> None:
    command.configure(parser)
    if parser.get_default("passed_on") is not None:
        # These options are pytest's to parse, so only the command's help lists them.
        for flag, value, text in _OPTION_IN_HELP.findall(command.__doc__ or ""):
            parser.add_argument(flag, action="store" if value else "store_true", help=text)
        parser.add_argument("paths", nargs="*")
    # argparse has no public list of a parser's arguments.
    for action in parser._actions:
        if _DEVICE_OPTIONS.intersection(action.option_strings):
            action.completer = _device_names  # type: ignore[attr-defined]


def _device_names(parsed_args: argparse.Namespace, **_: object) -> list[str]:
    # Not at the top, so that the completion of anything else starts sooner.
    from harness.devices.inventory import find_inventory

    try:
        entries = find_inventory(getattr(parsed_args, "inventory", None), project_root())
    except HarnessError:
        return []
    return [entry.name for entry in entries]
