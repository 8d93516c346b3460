"""A model file as a case: short for a subject.yaml that the command line fills in."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pytest

from harness.errors import InputError
from harness.gpu.filecase import FileCase
from harness.models.tolerance import Tolerances, parse_tolerance
from harness.plugin.options import option
from harness.results.cell import Api
from harness.subjects.runtimes.choose import versions_for
from harness.subjects.subject import Subject
from harness.subjects.version import Version
from harness.subjects.workload import Workload


def model_subjects(config: pytest.Config, path: Path) -> list[Subject]:
    """One for each version, since versions of one runtime may use different APIs."""
    runtimes, inputs = option(config, "runtime", ()), option(config, "input", ())
    cpu_ops = tuple(_listed(option(config, "cpu-ops", ())))
    tolerances = _tolerances(_listed(option(config, "tolerance", ())))
    return [
        Subject(version.name, (version,), (replace(case, cpu_ops=cpu_ops, tolerances=tolerances),))
        for case, version in model_workloads(path, runtimes, inputs, config.invocation_params.dir)
    ]


def model_workloads(
    path: Path, runtimes: Sequence[str], inputs: Sequence[str], here: Path
) -> list[tuple[Workload, Version]]:
    """One for each version and API. The options are as typed, with paths that start from `here`."""
    given = tuple(_input(typed, here) for typed in inputs)
    case = Workload(name=path.name, file=path, line=0, model=path, inputs=given)
    workloads = []
    for runtime, version in versions_for(path, runtimes, here):
        apis = runtime.default_apis(version)
        if not apis:
            message = f"{runtime.name} cannot run from {version.locations[0]}. {runtime.how_to_get}"
            raise InputError(message.strip(), path)
        workloads += [(replace(case, framework=runtime.name, api=api), version) for api in apis]
    return workloads


def refused_model(path: Path, error: InputError) -> FileCase:
    """A case whose every cell is that error."""

    def run(gpu: object) -> None:
        raise error

    return FileCase(path.name, Api.VULKAN, "", run)


def _input(typed: str, here: Path) -> tuple[str | None, str]:
    """FILE or NAME=FILE."""
    name, _, file = typed.partition("=")
    if not file or (here / typed).exists():
        name, file = "", typed
    path = Path(os.path.normpath(here / Path(file).expanduser()))
    if not path.is_file() and "{stem}" not in file:
        raise InputError("there is no such file to give as --input.", file)
    return name or None, str(path)


def _listed(typed: list[str]) -> list[str]:
    return [word.strip() for text in typed for word in text.split(",") if word.strip()]


def _tolerances(typed: list[str]) -> Tolerances:
    tolerances = {}
    for text in typed:
        name, _, value = text.rpartition("=")
        try:
            tolerances[name or "*"] = parse_tolerance(value)
        except ValueError:
            message = f"--tolerance {text} must be from 0 to 1, or read like top-5 or NAME=0.01."
            raise InputError(message) from None
    return tolerances
