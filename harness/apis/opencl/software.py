"""The OpenCL drivers of this machine: PoCL and Rusticl on the CPU, and a loader for any."""

import ctypes.util
import functools
import importlib.metadata
import os
import re
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path

from harness.devices import conda
from harness.devices.machine import DriverChoice
from harness.devices.software import apt_advice, default_driver, prepended
from harness.errors import RackError
from harness.results.profile import Facts

OPENCL_VENDORS = Path("/etc/OpenCL/vendors")
SYSTEM = Path("/usr")
_LINKED = {
    "libc.so": ("lib*/libc.so", "lib/*/libc.so"),
    "libgcc.a": ("lib*/gcc/*/*/libgcc.a",),
}

DEFAULT_POCL = "6.0"
"""7.1 cannot compile read_imagef, and before 5.0 there are no subgroups."""


def software_driver(name: str, version: str | None) -> DriverChoice | None:
    if name == "rusticl":
        env = _system_opencl("rusticl", "mesa-opencl-icd") | {"RUSTICL_ENABLE": "llvmpipe"}
        return DriverChoice(env, "^llvmpipe ")
    if name not in ("default", "system", "pocl"):
        return None
    _need_linker(os.environ)
    if name == "default":
        return default_driver("pocl", DEFAULT_POCL, _conda_pocl, _system_pocl)
    if name == "pocl":
        return _conda_pocl(conda.install(name, version))
    return _system_pocl()


def host_env(scratch: Callable[[], str]) -> dict[str, str]:
    # PoCL writes files even with its cache off, and leaves some of them behind.
    return {"POCL_CACHE_DIR": scratch(), **_missing_loader()}


@functools.cache
def _missing_loader() -> dict[str, str]:
    """Containers often have a vendor's OpenCL driver and no loader. pyopencl's then serves."""
    registered = "OCL_ICD_VENDORS" in os.environ or any(OPENCL_VENDORS.glob("*.icd"))
    chosen = "HARNESS_OPENCL_LIBRARY" in os.environ
    if not registered or chosen or ctypes.util.find_library("OpenCL"):
        return {}
    for file in importlib.metadata.files("pyopencl") or ():
        if file.name.startswith("libOpenCL"):
            return {"HARNESS_OPENCL_LIBRARY": str(file.locate())}
    return {}


def check_host(facts: Facts, env: Mapping[str, str]) -> None:
    if facts.family == "PoCL":
        _need_linker({**os.environ, **env})


def _need_linker(env: Mapping[str, str]) -> None:
    """Without these PoCL aborts at a kernel's first launch, which would read as a crash."""
    fix = apt_advice("gcc libc6-dev")
    if not shutil.which("ld", path=env.get("PATH")):
        raise RackError(f"PoCL links kernels with ld, which is not on PATH. {fix}")
    for name, patterns in _LINKED.items():
        if not any(any(SYSTEM.glob(pattern)) for pattern in patterns):
            raise RackError(f"PoCL links kernels with {name}, which is not installed. {fix}")


def _conda_pocl(pocl: conda.Installed) -> DriverChoice:
    env = {
        "OCL_ICD_VENDORS": str(pocl.prefix / "etc/OpenCL/vendors"),
        "HARNESS_OPENCL_LIBRARY": str(pocl.prefix / "lib/libOpenCL.so.1"),
        "LD_LIBRARY_PATH": prepended("LD_LIBRARY_PATH", pocl.libraries),
    }
    return DriverChoice(env, rf"^PoCL {re.escape(pocl.version)}(?![\d.])")


def _system_pocl() -> DriverChoice:
    env = _system_opencl("pocl", "pocl-opencl-icd")
    return DriverChoice(env, "^PoCL ")


def _system_opencl(driver: str, package: str) -> dict[str, str]:
    for icd in sorted(OPENCL_VENDORS.glob(f"*{driver}*.icd")):
        return {"OCL_ICD_VENDORS": str(icd)}
    raise RackError(f"this system has no {driver} in {OPENCL_VENDORS}. {apt_advice(package)}")
