"""The series of the run that pytest was asked for."""

import os
from pathlib import Path

import pytest

from harness.plugin.options import option
from harness.project import INVENTORY, name_of
from harness.results.series import NARROWING, Series


def selected_series(config: pytest.Config, root: Path) -> Series:
    here = config.invocation_params.dir

    def from_root(argument: str) -> str:
        file, colons, test = argument.partition("::")
        path = Path(os.path.normpath(here / file))
        # What is no path is the name of a case, which starts at the root already.
        if not path.exists():
            return argument
        if path == root:
            return "."
        return name_of(path, root).removesuffix("/.") + colons + test

    paths = config.getoption("file_or_dir") or []
    if config.args_source == config.ArgsSource.INVOCATION_DIR and not option(config, "harness-run"):
        paths = ["."]
    narrowed = [
        f"{name}={from_root(value)}" for name in NARROWING for value in config.getoption(name) or ()
    ]
    # Another runtime gives other cells, and --resume must repeat the inputs.
    for name in ("runtime", "input"):
        narrowed += (f"--{name}={from_root(str(value))}" for value in option(config, name, ()))
    if config.getoption("lf", False):
        narrowed.append("--lf")
    inventory = from_root(option(config, "inventory", str(root / INVENTORY)))
    if inventory not in (INVENTORY, str(root / INVENTORY)):
        narrowed.append(f"--inventory={inventory}")
    return Series(
        paths=tuple(map(from_root, paths)),
        keyword=config.option.keyword,
        markers=config.option.markexpr,
        where=tuple(option(config, "where", ())),
        devices=tuple(option(config, "device", ())),
        full=option(config, "full", False),
        narrowed=tuple(narrowed),
    )
