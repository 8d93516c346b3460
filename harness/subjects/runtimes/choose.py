"""`harness run MODEL --runtime TEXT`: the runtimes and versions that a model is run on."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness.devices.conda import parse_spec
from harness.errors import InputError, did_you_mean
from harness.subjects.libraries import is_app
from harness.subjects.runtimes import RUNTIMES
from harness.subjects.runtimes.c_apis import name_by_content, release_of, runtimes_in
from harness.subjects.runtimes.executorch import ExecuTorch, runners_in
from harness.subjects.runtimes.interface import Runtime
from harness.subjects.version import Source, Version, is_there

_REQUIREMENT = re.compile(r"(?P<name>[A-Za-z][\w.-]*)(?:\[[\w,-]*\])?(?:==?(?P<number>[\w.+!-]+))?")
_ARCHIVES = (".aar", ".apk", ".aab")


def versions_for(
    model: Path, asked: Sequence[str], here: Path = Path()
) -> list[tuple[Runtime, Version]]:
    """Those of `asked` that can run the model, or else the default for its kind of file.

    Paths start from `here`.
    """
    suffix = model.suffix.lower()
    chosen = []
    for text in dict.fromkeys(asked):
        places = _places(text, here)
        chosen += _from_files(places, model) if places else [_version(text, model)]
    fitting = [(runtime, version) for runtime, version in chosen if suffix in runtime.suffixes]
    if fitting:
        return _told_apart(list(dict.fromkeys(fitting)))
    able = [runtime for runtime in RUNTIMES.values() if suffix in runtime.suffixes]
    if chosen:
        names = " or ".join(runtime.name for runtime in able)
        raise InputError(f"cannot be run by {asked[0]}. Add a --runtime of {names}.", model)
    return [_default(able[0], model)]


def refuse_unused_files(models: Sequence[Path], asked: Sequence[str], here: Path) -> None:
    """Beside a --runtime that runs the models, an APK that runs none would seem to have passed."""
    suffixes = {model.suffix.lower() for model in models}
    for places in filter(None, (_places(text, here) for text in asked)):
        held = [RUNTIMES[name] for name in runtimes_in(places)]
        if held and not any(suffixes.intersection(runtime.suffixes) for runtime in held):
            names = " and ".join(runtime.name for runtime in held)
            raise InputError(f"holds {names}, which runs none of the selected models.", places[0])


def _told_apart(chosen: list[tuple[Runtime, Version]]) -> list[tuple[Runtime, Version]]:
    """Two builds of one release would share their cells, so the later gets its file's name too."""
    named: dict[tuple[str, str], tuple[Runtime, Version]] = {}
    for runtime, version in chosen:
        number = version.version
        while (runtime.name, number) in named:
            number += "+" + re.sub(r"[^\w.-]", "_", Path(version.locations[0]).stem)
        named[runtime.name, number] = runtime, replace(version, version=number)
    return list(named.values())


def _places(text: str, here: Path) -> list[Path]:
    """The files or the folder that the text names. Commas join the AARs of one version."""
    # A folder that happens to lie here must not change what a runtime's name means.
    if text in RUNTIMES or text.startswith("conda:"):
        return []
    words = [text] if is_there(here / text) else text.split(",")
    places = [(here / Path(word).expanduser()).absolute() for word in words]
    if not any(map(is_there, places)) and "/" not in text and not text.endswith(_ARCHIVES):
        return []
    for place in places:
        if not is_there(place):
            raise InputError("there is no such file or folder to give as --runtime.", place)
    return places


def _from_files(places: list[Path], model: Path) -> list[tuple[Runtime, Version]]:
    """One for each runtime in them: an app may ship several."""
    releases = {name: release_of(places, name) for name in runtimes_in(places)}
    if runners := runners_in(places[0]):
        releases[ExecuTorch.name] = name_by_content(places[0], runners)
    if not releases:
        able = [each for each in RUNTIMES.values() if model.suffix.lower() in each.suffixes]
        steps = able[0].how_to_get or (
            "For an app that was split by ABI, give its APKs, as in base.apk,split.arm64_v8a.apk."
        )
        raise InputError(
            "holds no library of a runtime that is known, such as libLiteRt.so, "
            f"libtensorflowlite_jni.so, libonnxruntime.so or libllama.so. {steps}",
            places[0],
        )
    source = Source.AAR
    if places[0].is_dir():
        source = Source.PATH
    elif any(map(is_app, places)):
        source = Source.APK
    locations = tuple(map(str, places))
    return [
        (RUNTIMES[name], Version(name, release, source, locations, model, 0))
        for name, release in releases.items()
    ]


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
