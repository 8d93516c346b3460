"""`harness run MODEL --runtime TEXT`: the runtimes and versions that a model is run on."""

import re
from collections.abc import Sequence
from pathlib import Path

from harness.devices.conda import parse_spec
from harness.errors import InputError, did_you_mean
from harness.subjects.runtimes import RUNTIMES
from harness.subjects.runtimes.interface import Runtime
from harness.subjects.version import Source, Version

_REQUIREMENT = re.compile(r"(?P<name>[A-Za-z][\w.-]*)(?:\[[\w,-]*\])?(?:==?(?P<number>[\w.+!-]+))?")


def versions_for(model: Path, asked: Sequence[str]) -> list[tuple[Runtime, Version]]:
    """Those of `asked` that can run the model, or else the default for its kind of file."""
    suffix = model.suffix.lower()
    chosen = [_version(text, model) for text in dict.fromkeys(asked)]
    fitting = [(runtime, version) for runtime, version in chosen if suffix in runtime.suffixes]
    if fitting:
        return list(dict.fromkeys(fitting))
    able = [runtime for runtime in RUNTIMES.values() if suffix in runtime.suffixes]
    if chosen:
        names = " or ".join(runtime.name for runtime in able)
        raise InputError(f"cannot be run by {asked[0]}. Add a --runtime of {names}.", model)
    return [_default(able[0], model)]


def _default(runtime: Runtime, model: Path) -> tuple[Runtime, Version]:
    if runtime.default is None:
        raise InputError(f"needs a --runtime. {runtime.how_to_get}", model)
    return _version(runtime.default, model)


def _version(text: str, model: Path) -> tuple[Runtime, Version]:
    if text.startswith("conda:"):
        return _from_conda(text.removeprefix("conda:"), model)
    return _from_pip(text, model)


def _from_conda(spec: str, model: Path) -> tuple[Runtime, Version]:
    """NAME=VERSION, or NAME for the tested release."""
    try:
        package, number = parse_spec(spec)
    except ValueError as error:
        raise InputError(f"--runtime conda:{spec} {error}.") from None
    known = {each.conda_package: each for each in RUNTIMES.values() if each.conda_package}
    runtime = known.get(package)
    if runtime is None:
        raise InputError(f"--runtime conda:{spec} is no runtime. There is: {', '.join(known)}.")
    if number is None:
        return _default(runtime, model)
    return runtime, Version(runtime.name, number, Source.CONDA, (f"{package}={number}",), model, 0)


def _from_pip(text: str, model: Path) -> tuple[Runtime, Version]:
    """NAME==VERSION, or the bare name of a runtime or its package for the tested release."""
    requirement = _REQUIREMENT.fullmatch(text.replace(" ", ""))
    if requirement is None:
        raise InputError(f"--runtime {text} is no file, and no NAME==VERSION of one release.")
    name, number = requirement["name"].lower().replace("_", "-"), requirement["number"]
    known = {each: runtime for runtime in RUNTIMES.values() for each in runtime.packages}
    runtime = known.get(name) or RUNTIMES.get(name)
    if runtime is None:
        hint = did_you_mean(name, [*known, *RUNTIMES])
        raise InputError(f'there is no runtime "{name}".{hint} There are: {", ".join(RUNTIMES)}.')
    if number is None:
        return _default(runtime, model)
    if runtime.conda_package:
        return _from_conda(f"{runtime.conda_package}={number}", model)
    if not runtime.packages:
        raise InputError(f"{runtime.name} {number} cannot be installed. {runtime.how_to_get}")
    package = name if name in known else runtime.packages[0]
    return runtime, Version(runtime.name, number, Source.PIP, (f"{package}=={number}",), model, 0)
