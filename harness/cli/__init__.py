"""The `harness` command.

It starts quickly because each command's module is imported only when it runs, and that module
imports what is slow to load inside `run`, where `--help` and Tab completion never get.
"""

import argparse
import importlib
import keyword
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import NoReturn

from harness.errors import HarnessError, InputError, did_you_mean

COMMANDS = {
    "run": "run cases on the devices and print the matrix",
    "init": "start a project in this folder",
    "devices": "list the devices, or add the attached phones",
    "doctor": "say what is missing, and the fix",
    "matrix": "print one run",
    "diff": "compare two runs, versions, Android releases or drivers",
    "explain": "find the facts that separate failing from passing cells",
    "allowlist": "list the phones on which an app may use the GPU",
    "bisect": "name the first bad version of a subject or a software driver",
    "accept": "record a run's failures as known",
    "import": "merge results from other racks",
    "prune": "delete old runs",
    "report": "build the static site",
    "triage": "read a log and say what failed",
    "capture": "turn a program's shaders into cases",
    "locate": "name the first kernel that gives wrong values",
    "reduce": "shrink a failing kernel",
    "repro": "write the bug report for a failing cell",
    "runner": "print the path of the native runner",
    "completion": "print the script for Tab completion",
}
_OVERVIEW = """Find out which GPU kernel broke, on which device and since which version.

commands:
{commands}

Example:
  harness run -k adreno
  harness diff --help
"""


def main(argv: Sequence[str] | None = None) -> int:
    if "_ARGCOMPLETE" in os.environ:
        _module_of("completion").complete(COMMANDS, _module_of)
    if sys.stdout is None:
        sys.stdout = Path(os.devnull).open("w")  # noqa: SIM115
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        _check_working_folder()
        command, args = parse(sys.argv[1:] if argv is None else argv)
        status = int(command.run(args))
        sys.stdout.flush()
    except HarnessError as error:
        return _refuse(error)
    except BrokenPipeError:
        # As after `| head`.
        _drop_output()
        return 141
    except OSError as error:
        try:
            sys.stdout.flush()
        except OSError:
            _drop_output()
            error.filename = "standard output"
        return _refuse(InputError(error.strerror or str(error), error.filename))
    except KeyboardInterrupt:
        return 130
    return status


def parse(arguments: Sequence[str]) -> tuple[ModuleType, argparse.Namespace]:
    """A command's module and its arguments. Exits as argparse does, on help or a mistake."""
    if list(arguments[:1]) == ["help"]:
        arguments = [*arguments[1:2], "--help"]
    name, *rest = arguments or ["--help"]
    if name not in COMMANDS:
        _overview(name)
    command = _module_of(name)
    parser = argparse.ArgumentParser(
        prog=f"harness {name}",
        description=command.__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    command.configure(parser)
    args, others = parser.parse_known_args(rest)
    if parser.get_default("passed_on") is not None:
        args.passed_on = others
    elif others:
        flags = re.findall(r"--[\w-]+", parser.format_usage())
        hint = did_you_mean(others[0].partition("=")[0], flags)
        parser.error(f"unrecognized arguments: {' '.join(others)}{hint and '.'}{hint}")
    return command, args


def _module_of(command: str) -> ModuleType:
    if keyword.iskeyword(command):
        command += "_"
    return importlib.import_module(f"{__name__}.{command}")


def _check_working_folder() -> None:
    try:
        Path.cwd()
    except FileNotFoundError:
        raise InputError("the working folder was deleted. Change to one that exists.") from None


def _drop_output() -> None:
    """Or else Python complains again, when it flushes at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _refuse(error: HarnessError) -> int:
    from harness.report.text import printable

    print(f"harness: {printable(str(error))}", file=sys.stderr)
    return error.exit_code


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object) -> None:
        from importlib.metadata import version

        print(f"harness {version('gpu-harness')}")
        parser.exit()


def _overview(word: str) -> NoReturn:
    """Answers a first word that is no command."""
    listing = "\n".join(f"  {name:<12}{summary}" for name, summary in COMMANDS.items())
    parser = argparse.ArgumentParser(
        prog="harness",
        usage="%(prog)s COMMAND [arguments]",
        description=_OVERVIEW.format(commands=listing),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="print the version")
    parser.parse_known_args([word])
    if word.startswith("-"):
        parser.error(f"the command comes first, as in: harness run {word} ...")
    hint = did_you_mean(word, COMMANDS) or f" There are: {', '.join(COMMANDS)}."
    parser.error(f'there is no command "{word}".{hint}')
