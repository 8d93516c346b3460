"""CPU drivers by name. Run as a module, it installs those named, or the default ones."""

import os
import re
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from harness.cache import CacheUnusable, cache_folder
from harness.devices import conda
from harness.devices.conda import available_versions as available_versions
from harness.devices.machine import ApiAbsent, DriverChoice
from harness.errors import HarnessError, InputError, RackError
from harness.results.cell import Api
from harness.waits import file_lock
from harness.yamlfile import quoted, suggestion

NAMES = ("default", "system", "rusticl", *conda.PACKAGES)
RETRY_AFTER = 600.0
"""Seconds for which a failed download of a default driver is not tried again."""


def parse(spec: str) -> tuple[str, str | None]:
    """The name and version in text such as "pocl=7.1". Raises InputError."""
    name, equals, version = (part.strip() for part in spec.replace("==", "=").partition("="))
    if name not in NAMES:
        if "lavapipe" in name or "llvmpipe" in name or name.startswith("pocl"):
            fix = "Write pocl=VERSION or mesa-lavapipe=VERSION."
        else:
            fix = suggestion(name, ["default", "system", "rusticl", "pocl=V", "mesa-lavapipe=V"])
        raise InputError(f"there is no software driver {quoted(spec)}. {fix}")
    if name not in conda.PACKAGES:
        if equals:
            raise InputError(f'the software driver "{name}" takes no version. Remove it.')
        return name, None
    if not re.fullmatch(r"[0-9][0-9A-Za-z._]{0,31}", version):
        example = "pocl=7.1" if name == "pocl" else "mesa-lavapipe=26.2.3"
        raise InputError(f"the software driver {quoted(spec)} needs a version, as in {example}.")
    return name, version


def choose(spec: str, api: Api) -> DriverChoice:
    """Installs the driver if need be. Raises ApiAbsent where it does not serve the API."""
    name, version = parse(spec)
    choice = api.backend.software_driver(name, version)
    if choice is None:
        raise ApiAbsent(f"the software driver {spec} has no {api}")
    return choice


class NotInstalled(RackError):
    def __init__(self, message: str, first: bool) -> None:
        super().__init__(message)
        self.first = first
        """Whether this is the process that tried the download."""


def default_driver(
    package: str,
    version: str | None,
    from_conda: Callable[[conda.Installed], DriverChoice],
    from_system: Callable[[], DriverChoice],
) -> DriverChoice:
    """conda-forge's, else the system's. One process tries and gives notice; the rest follow it."""
    found = conda.installed(package, version)
    if found:
        return from_conda(found)
    failure = _failure_note(package)
    try:
        lock = file_lock(f"{failure}.lock", f"install {package}")
    except OSError as error:
        raise CacheUnusable(failure.parent, error) from None
    with lock:
        tried = failure.exists() and 0 <= time.time() - failure.stat().st_mtime < RETRY_AFTER
        if not tried:
            try:
                return from_conda(conda.install(package, version))
            except RackError as error:
                failure.write_text(str(error), encoding="utf-8")
        reason = failure.read_text(encoding="utf-8")
    try:
        choice = from_system()
    except RackError as error:
        message = f"{package} is not installed: {reason} Also, {error}"
        raise NotInstalled(message, first=not tried) from None
    if not tried:
        notice(f"using the system's {package}: {reason}")
    return choice


def _failure_note(package: str) -> Path:
    return cache_folder("drivers") / f"{package}-default.failed"


def prepended(variable: str, folder: Path) -> str:
    """The value of a search path, with the folder first."""
    return os.pathsep.join(filter(None, [str(folder), os.environ.get(variable)]))


def apt_advice(package: str) -> str:
    return f"Install it: sudo apt-get install {package}"


def notice(text: str) -> None:
    print(f"harness: {text}", file=sys.stderr, flush=True)


def main(specs: list[str]) -> int:
    for package in conda.PACKAGES:
        with suppress(OSError):  # An installation says what is wrong with the cache.
            _failure_note(package).unlink()
    code = 0
    for spec in specs or ["default"]:
        for api in Api:
            try:
                choose(spec, api)
            except ApiAbsent:
                continue
            except HarnessError as error:
                notice(str(error))
                code = error.exit_code
                break
    return code


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
