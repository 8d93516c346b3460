"""lavapipe, the Vulkan driver for the CPU."""

import os
import re
from pathlib import Path

from harness.devices import conda
from harness.devices.machine import ApiAbsent, DriverChoice
from harness.devices.software import NotInstalled, apt_advice, default_driver, notice, prepended
from harness.errors import RackError

VULKAN_DRIVERS = Path("/usr/share/vulkan/icd.d")
_SUBGROUP_SIZES = (4, 8, 16)
"""lavapipe reports larger ones when asked to, but computes as with 16."""


def with_subgroups_of(size: int) -> dict[str, str]:
    """The variables for that. A subgroup is as many floats as one of LLVM's vectors holds."""
    if size not in _SUBGROUP_SIZES:
        return {}
    return {"LP_NATIVE_VECTOR_WIDTH": str(32 * size)}


def software_driver(name: str, version: str | None) -> DriverChoice | None:
    if name == "mesa-lavapipe":
        return _conda_lavapipe(conda.install(name, version))
    if name == "default":
        return _default_lavapipe()
    if name == "system":
        return _system_lavapipe()
    return None


def _conda_lavapipe(mesa: conda.Installed) -> DriverChoice:
    env = _vulkan_files(sorted((mesa.prefix / "share/vulkan/icd.d").glob("lvp_icd*.json")))
    if not env:
        raise RackError(f"lavapipe is gone from {mesa.prefix}. Delete that folder and run again.")
    env["HARNESS_VULKAN_LIBRARY"] = str(mesa.prefix / "lib/libvulkan.so.1")
    env["LD_LIBRARY_PATH"] = prepended("LD_LIBRARY_PATH", mesa.libraries)
    return DriverChoice(env, rf"^llvmpipe Mesa {re.escape(mesa.version)}(?![\d.])")


def _system_lavapipe() -> DriverChoice:
    env = _vulkan_files(sorted(VULKAN_DRIVERS.glob("lvp_icd*.json")))
    if env:
        return DriverChoice(env, "^llvmpipe ")
    raise RackError(f"this system has no lavapipe. {apt_advice('mesa-vulkan-drivers')}")


def _vulkan_files(manifests: list[Path]) -> dict[str, str]:
    if not manifests:
        return {}
    files = os.pathsep.join(map(str, manifests))
    # Loaders before 1.3.207 know only the second name.
    return {"VK_DRIVER_FILES": files, "VK_ICD_FILENAMES": files}


def _default_lavapipe() -> DriverChoice:
    try:
        return default_driver("mesa-lavapipe", None, _conda_lavapipe, _system_lavapipe)
    except NotInstalled as error:
        if error.first:
            notice(f"the default software device runs OpenCL alone, as {error}")
        raise ApiAbsent(str(error)) from None
