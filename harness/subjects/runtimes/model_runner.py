"""Starting the model runner, native/, on a version's own libraries."""

import filecmp
from pathlib import Path
from typing import TYPE_CHECKING

from harness.devices.machine import System
from harness.environments import wheels_for
from harness.errors import InputError
from harness.results.cell import Api
from harness.runner.build import build
from harness.runner.products import MODEL_RUNNER
from harness.subjects.libraries import Library, best_abi, is_app, libraries_in, with_dependencies
from harness.subjects.runtimes.c_apis import C_APIS, c_api_in
from harness.subjects.runtimes.interface import Runtime, Start
from harness.subjects.version import Source, Version, is_there

if TYPE_CHECKING:
    from harness.subjects.job import Job

_BENCHMARKS = ("benchmark_model", "litert_lm_main")


class LibraryRuntime(Runtime):
    """A runtime whose C API the model runner calls."""

    wheel_apis: tuple[Api, ...] = (Api.VULKAN,)

    def apis(self, version: Version) -> tuple[Api, ...]:
        if version.source is Source.PIP:
            return self.wheel_apis
        return _apis_of(version, self.name)

    def start(self, job: "Job") -> Start:
        return start(job, self.name)


def _apis_of(version: Version, runtime: str) -> tuple[Api, ...]:
    """For a folder or a package: the APIs of the runtime's libraries in it, the default first.

    Empty for a folder that has none, which may serve a preset.
    """
    if version.source is Source.PATH and _has_benchmark(version):
        return ()
    usual = next(each.apis for each in C_APIS if each.runtime == runtime)
    libraries = libraries_of(version)
    c_api = c_api_in(libraries, runtime)
    if c_api is None:
        # Nothing else runs a model from an archive, so `start` will say what is wrong with it.
        return usual if version.source.archived else ()
    gpu_libraries = {each.name for each in c_api.gpu_builds_in(libraries)}
    if gpu_libraries == {"libLiteRtWebGpuAccelerator.so"}:
        return (Api.VULKAN,)
    return c_api.apis


def libraries_of(version: Version) -> list[Library]:
    """Empty where its files are missing or damaged. That is for each cell to report."""
    try:
        return libraries_in(version.files())
    except (InputError, OSError):
        return []


def _has_benchmark(version: Version) -> bool:
    """A build with a preset's program is run by that, whatever libraries lie beside it."""
    folder = version.declared[0]
    return is_there(folder) and any(any(folder.rglob(name)) for name in _BENCHMARKS)


def start(job: "Job", runtime: str) -> Start:
    """Raises InputError where the version has no library of the runtime for the job's device."""
    version, system = job.version, job.device.machine.system()
    places = _places(job, system)
    libraries = libraries_in(places)
    c_api = c_api_in(libraries, runtime)
    if c_api is None:
        names = sorted({each.name for each in libraries})
        holds = ", ".join(names[:8]) or "no shared library"
        raise _error(version, f"has no library with the C API of {runtime}. It holds {holds}.")
    builds = c_api.builds_in(libraries)
    main = best_abi(builds, system)
    if main is None:
        built = ", ".join(sorted({str(each.abi) for each in builds}))
        raise _error(version, f"is built for {built}, but this device's ABI is {system.facts.abi}.")
    # Android chooses one ABI for a whole app, from all of its libraries.
    of_app = best_abi(libraries_in([place for place in places if is_app(place)]), system)
    if of_app and of_app.abi not in {each.abi for each in builds}:
        problem = f"runs as {of_app.abi} on this device, since it has {of_app.name} for that ABI"
        raise _error(version, f"{problem}, but its {main.name} is for {main.abi}.")

    argv = ["./harness-model", "--runtime", c_api.name, "--library", f"lib/{main.name}"]
    on_gpu = [each for each in c_api.gpu_builds_in(libraries) if each.abi == main.abi]
    if on_gpu:
        argv += ["--gpu-library", f"lib/{on_gpu[0].name}"]
    if not version.source.installed:
        _refuse_two_builds(version, [main, *on_gpu], libraries)
    needed = with_dependencies([main, *on_gpu], libraries)
    files = {f"lib/{each.name}": each.on_disk() for each in needed}
    files["harness-model"] = build(MODEL_RUNNER, _runner_abi(main, system))
    return Start(tuple(argv), files=files)


def _places(job: "Job", system: System) -> list[Path]:
    version = job.version
    if version.source is not Source.PIP:
        return version.files()
    if job.device.entry.kind.remote:
        return wheels_for(system.runner_abi, version.locations, version.file.parent)
    return [version.path]


def _refuse_two_builds(version: Version, taken: list[Library], libraries: list[Library]) -> None:
    """Only one would run, and the cell would seem to speak for both."""
    for ours in taken:
        for other in libraries:
            alike = (other.name, other.abi) == (ours.name, ours.abi)
            if alike and other != ours and not filecmp.cmp(ours.on_disk(), other.on_disk(), False):
                where = f"in {ours.file} and in {other.file}"
                problem = f"has two builds of {ours.name}, {where}. Make each a version of its own."
                raise _error(version, problem)


def _runner_abi(library: Library, system: System) -> str:
    """An app with only 32-bit libraries runs as a 32-bit process, on a 64-bit phone too."""
    if library.abi == "armeabi-v7a" and system.runner_abi == "arm64-v8a":
        return library.abi
    return system.runner_abi


def _error(version: Version, problem: str) -> InputError:
    return InputError(f"version {version.version} ({' '.join(version.locations)}) {problem}")
