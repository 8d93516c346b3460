"""The plugin's command-line options."""

import os
from argparse import ArgumentTypeError
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import pytest

from harness.duration import deadline, seconds
from harness.internals import option_names
from harness.project import INVENTORY, find_project

AS_HARNESS_RUN = "--harness-run"
AUTO = pytest.StashKey[bool]()
"""Whether `-n auto` was given, which for GPU cases means a worker per device."""


def _count(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"{text!r} is not a whole number, 0 or more")
    return int(text)


def _valued(metavar: str, text: str, **more: Any) -> dict[str, Any]:
    return {"metavar": metavar, "help": text, **more}


def _flag(text: str) -> dict[str, Any]:
    return {"action": "store_true", "help": text}


_OPTIONS = {
    "inventory": _valued("FILE", f"the devices (default: {INVENTORY})"),
    "results": _valued("DIR", f"where runs are stored (default: results, beside {INVENTORY})"),
    "device": _valued("NAME", "run on this device only; may be repeated", action="append"),
    "where": _valued("SELECTOR", "select exactly, as in family=Mali,api=vulkan", action="append"),
    "runtime": _valued("SPEC", "run models on this release, APK, AAR or folder", action="append"),
    "input": _valued("[NAME=]FILE", "give models this .npy, .npz or picture", action="append"),
    "tolerance": _valued(
        "[NAME=]LIMIT", "a model's allowed error: 0.01, or top-5", action="append"
    ),
    "cpu-ops": _valued("TYPES", "a model's operators that may run on the CPU", action="append"),
    "case-timeout": _valued("SECONDS", "the longest wait for one driver call", type=deadline),
    "retries": _valued("N", "attempts after an unexpected failure (default: 1)", type=_count),
    "resume": _flag("continue this selection's latest run with its missing and `error` cells"),
    "risky": _flag("also run cases that may reboot a phone"),
    "full": _flag("also run the cases marked `library`"),
    "lock-timeout": _valued("SECONDS", "the wait for a busy device (default: 600)", type=seconds),
    "reconnect-timeout": _valued(
        "SECONDS", "the wait for a lost device (default: 120)", type=seconds
    ),
    "cool-timeout": _valued("SECONDS", "the wait for a hot device (default: 300)", type=seconds),
    "harness-run": _flag("use the built-in cases and devices where the folder has none"),
}


def values_in(arguments: Sequence[str]) -> list[str]:
    """The words that follow those of our options that take a value."""
    valued = {f"--{name}" for name, details in _OPTIONS.items() if "metavar" in details}
    return [value for word, value in pairwise(arguments) if word in valued]


def add_options(parser: pytest.Parser, arguments: Sequence[str]) -> None:
    """Adds those that were typed, unless their names are taken.

    The others stay free for a conftest.py that is met during collection.
    """
    typed = {word.partition("=")[0] for word in arguments}
    every = any(word in ("-h", "--help") or word.startswith("@") for word in arguments)
    taken = option_names(parser)
    group = parser.getgroup("harness", "GPU cases")
    for name, details in _OPTIONS.items():
        if f"--{name}" not in taken and (every or f"--{name}" in typed):
            group.addoption(f"--{name}", dest=f"harness:{name}", **details)


def option(config: pytest.Config, name: str, default: Any = None) -> Any:
    value = getattr(config.option, f"harness:{name}", None)
    return default if value is None else value


def joined(config: pytest.Config, always: bool = False) -> list[str]:
    """The arguments with `=` between each option of ours and a path that exists, or any value."""
    may_be_paths = ("inventory", "results", "device", "runtime", "input")
    ours = {f"--{name}" for name in may_be_paths if option(config, name)}
    here = config.invocation_params.dir
    words: list[str] = []
    for word in map(str, config.invocation_params.args):
        if words and words[-1] in ours and (always or os.access(here / word, os.F_OK)):
            words[-1] += f"={word}"
        else:
            words.append(word)
    return words


def project_of(config: pytest.Config) -> Path | None:
    """The project around the working folder, or else around what pytest was asked to run."""
    here = config.invocation_params.dir
    # `harness run` takes files from anywhere, and runs them on the devices of where it stands.
    named = () if option(config, "harness-run") else config.args
    paths = (Path(os.path.normpath(here / word.partition("::")[0])) for word in named)
    starts = [here, config.rootpath, *filter(os.path.exists, paths)]
    return next(filter(None, map(find_project, starts)), None)
