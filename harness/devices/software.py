"""CPU drivers by name. Run as a module, it installs those named, or the default ones."""

import os
import re
import shutil
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import filelock

from harness.cache import CacheUnusable, cache_folder
from harness.devices import conda
from harness.devices.conda import available_versions
from harness.devices.machine import ApiAbsent, DriverChoice
from harness.errors import HarnessError, InputError, RackError
from harness.results.cell import Api
from harness.yamlfile import quoted, suggestion

__all__ = ["available_versions", "choose", "parse"]

NAMES = ("default", "system", "rusticl", *conda.PACKAGES)
RETRY_AFTER = 600.0
"""Seconds for which a failed download of a default driver is not tried again."""

OPENCL_VENDORS = Path("/etc/OpenCL/vendors")
VULKAN_DRIVERS = Path("/usr/share/vulkan/icd.d")

SYSTEM = Path("/usr")
_LINKED = {
    "libc.so": ("lib*/libc.so", "lib/*/libc.so"),
    "libgcc.a": ("lib*/gcc/*/*/libgcc.a",),
}

DEFAULT_POCL = "6.0"
"""7.1 cannot compile read_imagef, and before 5.0 there are no subgroups."""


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
    if api == Api.OPENCL and name != "mesa-lavapipe":
        if name == "rusticl":
            env = _system_opencl("rusticl", "mesa-opencl-icd") | {"RUSTICL_ENABLE": "llvmpipe"}
            return DriverChoice(env, "^llvmpipe ")
        _need_linker()
        if name == "pocl":
            return _conda_pocl(conda.install(name, version))
        return _default_pocl() if name == "default" else _system_pocl()
    if api == Api.VULKAN and name not in ("pocl", "rusticl"):
        if name == "mesa-lavapipe":
            return _conda_lavapipe(conda.install(name, version))
        return _default_lavapipe() if name == "default" else _system_lavapipe()
    raise ApiAbsent(f"the software driver {spec} has no {api}")


def _need_linker() -> None:
    """Without these PoCL aborts at a kernel's first launch, which would read as a crash."""
    fix = _apt("gcc libc6-dev")
    if not shutil.which("ld"):
        raise RackError(f"PoCL links kernels with ld, which is not on PATH. {fix}")
    for name, patterns in _LINKED.items():
        if not any(any(SYSTEM.glob(pattern)) for pattern in patterns):
            raise RackError(f"PoCL links kernels with {name}, which is not installed. {fix}")


def _conda_pocl(pocl: conda.Installed) -> DriverChoice:
    env = {
        "OCL_ICD_VENDORS": str(pocl.prefix / "etc/OpenCL/vendors"),
        "HARNESS_OPENCL_LIBRARY": str(pocl.prefix / "lib/libOpenCL.so.1"),
        "LD_LIBRARY_PATH": _before("LD_LIBRARY_PATH", pocl.libraries),
    }
    return DriverChoice(env, rf"^PoCL {re.escape(pocl.version)}(?![\d.])")


def _system_pocl() -> DriverChoice:
    env = _system_opencl("pocl", "pocl-opencl-icd")
    return DriverChoice(env, "^PoCL ")


def _system_opencl(driver: str, package: str) -> dict[str, str]:
    for icd in sorted(OPENCL_VENDORS.glob(f"*{driver}*.icd")):
        return {"OCL_ICD_VENDORS": str(icd)}
    raise RackError(f"this system has no {driver} in {OPENCL_VENDORS}. {_apt(package)}")


def _conda_lavapipe(mesa: conda.Installed) -> DriverChoice:
    env = _vulkan_files(sorted((mesa.prefix / "share/vulkan/icd.d").glob("lvp_icd*.json")))
    if not env:
        raise RackError(f"lavapipe is gone from {mesa.prefix}. Delete that folder and run again.")
    env["HARNESS_VULKAN_LIBRARY"] = str(mesa.prefix / "lib/libvulkan.so.1")
    env["LD_LIBRARY_PATH"] = _before("LD_LIBRARY_PATH", mesa.libraries)
    return DriverChoice(env, rf"^llvmpipe Mesa {re.escape(mesa.version)}(?![\d.])")


def _system_lavapipe() -> DriverChoice:
    if env := _vulkan_files(sorted(VULKAN_DRIVERS.glob("lvp_icd*.json"))):
        return DriverChoice(env, "^llvmpipe ")
    raise RackError(f"this system has no lavapipe. {_apt('mesa-vulkan-drivers')}")


def _vulkan_files(manifests: list[Path]) -> dict[str, str]:
    files = os.pathsep.join(map(str, manifests))
    # Loaders before 1.3.207 know only the second name.
    return {"VK_DRIVER_FILES": files, "VK_ICD_FILENAMES": files} if files else {}


def _default_pocl() -> DriverChoice:
    return _default("pocl", DEFAULT_POCL, _conda_pocl, _system_pocl)


def _default_lavapipe() -> DriverChoice:
    try:
        return _default("mesa-lavapipe", None, _conda_lavapipe, _system_lavapipe)
    except _NotInstalled as error:
        if error.first:
            _notice(f"the default software device runs OpenCL alone, as {error}")
        raise ApiAbsent(str(error)) from None


class _NotInstalled(RackError):
    def __init__(self, message: str, first: bool) -> None:
        super().__init__(message)
        self.first = first
        """Whether this is the process that tried the download."""


def _default(
    package: str,
    version: str | None,
    from_conda: Callable[[conda.Installed], DriverChoice],
    from_system: Callable[[], DriverChoice],
) -> DriverChoice:
    """conda-forge's, else the system's. One process tries and gives notice; the rest follow it."""
    if found := conda.installed(package, version):
        return from_conda(found)
    failure = _failure_note(package)
    try:
        lock = filelock.FileLock(f"{failure}.lock").acquire()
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
        raise _NotInstalled(message, first=not tried) from None
    if not tried:
        _notice(f"using the system's {package}: {reason}")
    return choice


def _failure_note(package: str) -> Path:
    return cache_folder("drivers") / f"{package}-default.failed"


def _before(variable: str, folder: Path) -> str:
    return os.pathsep.join(filter(None, [str(folder), os.environ.get(variable)]))


def _apt(package: str) -> str:
    return f"Install it: sudo apt-get install {package}"


def _notice(text: str) -> None:
    print(f"harness: {text}", file=sys.stderr, flush=True)


def main(specs: list[str]) -> int:
    for package in conda.PACKAGES:
        with suppress(OSError):  # An installation says what is wrong with the cache.
            _failure_note(package).unlink()
    code = 0
    for spec in specs or ["default"]:
        for api in (Api.OPENCL, Api.VULKAN):
            try:
                choose(spec, api)
            except ApiAbsent:
                continue
            except HarnessError as error:
                _notice(str(error))
                code = error.exit_code
                break
    return code


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
