"""Driver and compiler versions, which every vendor writes and packs in a way of its own."""

import re
from collections.abc import Mapping

_VERSIONS = (
    "driverInfo",
    "CL_DRIVER_VERSION",
    "CL_DEVICE_VERSION",
    "GL_VERSION",
    "CL_PLATFORM_VERSION",
)
# The "r0p0" in a Mali's name is the revision of the chip, not of the driver.
_STRINGS = (*_VERSIONS, "GL_RENDERER", "deviceName", "CL_DEVICE_NAME")
_MESA_VERSION = r"\d+\.\d+\.\d+(?:-devel|-rc\d+)?"
_MESA_DRIVERS = r"(?i)(mesa|rusticl|clover|turnip|radv|panvk|v3d|\bnvk\b|llvmpipe|venus)"
# Their VkDriverId, which stays when a build of one is given another name.
_MESA_IDS = (3, 6, 13, 18, 19, 20, 22, 23, 24, 25, 26, 28)
_WRITTEN = {
    "Qualcomm": r"(?:V@|build: ?)0*(\d+(?:\.\d+)+)",
    "Arm": r"(?<![a-z])([rg]\d+p\d+)",
    "Imagination": r"(\d+\.\d+(?:\.\w+)?@\d+)",
    "NVIDIA": r"(?:^|NVIDIA )(\d{2,3}\.\d+(?:\.\d+)?)",
    "VeriSilicon": r"\bV(\d+(?:\.\w+)+)",
    "PoCL": r"(?i)\bpocl (\d+\.\d+[^\s,]*)",
}
_DOTTED = r"\d+(?:\.\d+)+"


def whole_number(text: str) -> int | None:
    """Decimal or hexadecimal, as tools print it."""
    match = re.fullmatch(r"(0[xX][0-9a-fA-F]{1,16})|-?[0-9]{1,20}", text)
    if not match:
        return None
    return int(text, 16 if match[1] else 10)


def _first(pattern: str, text: Mapping[str, str], keys: tuple[str, ...] = _STRINGS) -> str | None:
    matches = (re.search(pattern, text.get(key, "")) for key in keys)
    return next((match[1] for match in matches if match), None)


def driver_version(text: Mapping[str, str], vendor: str | None) -> str | None:
    version = _first(rf"Mesa ({_MESA_VERSION})", text)
    if version:
        return f"Mesa {version}"
    owners = ("driverName", "CL_PLATFORM_NAME", "deviceName", "driverID")
    by_id = whole_number(text.get("driverID", "")) in _MESA_IDS
    if vendor == "Mesa" or by_id or _first(_MESA_DRIVERS, text, owners):
        version = _first(f"^({_MESA_VERSION})", text, ("CL_DRIVER_VERSION",))
        version = version or _unpacked(text.get("driverVersion", ""), None)
        if not version or version == "0.0.1":
            return None
        return f"Mesa {version}"
    if vendor in _WRITTEN:
        version = _first(_WRITTEN[vendor], text, _VERSIONS)
    version = version or _unpacked(text.get("driverVersion", ""), vendor)
    if version:
        return version
    # These repeat the API's version, or hold no version at all.
    if vendor in ("Qualcomm", "Arm") or "CLVK" in text.get("CL_DRIVER_VERSION", ""):
        return None
    own = _first(f"^({_DOTTED}[^ ]*)", text, ("CL_DRIVER_VERSION", "driverInfo"))
    return own or _first(f"Build ({_DOTTED})", text, ("GL_VERSION",))


def _unpacked(written: str, vendor: str | None) -> str | None:
    """Decodes Vulkan's driverVersion, which each vendor packs in its own way."""
    number = whole_number(written)
    if number is None:
        match = re.match(_DOTTED, written)
        if not match:
            return None
        parts = [int(part) for part in match[0].split(".")]
        if len(parts) != 3 or vendor not in ("Arm", "Qualcomm", "Imagination"):
            return match[0]
        # A tool has split it as an API version, which drops the top bit that Qualcomm sets.
        number = parts[0] << 22 | parts[1] << 12 | parts[2]
        if vendor == "Qualcomm":
            number |= 1 << 31
    number &= 0xFFFFFFFF
    major, minor, patch = number >> 22, number >> 12 & 0x3FF, number & 0xFFF
    if not number or (vendor == "Qualcomm" and not number >> 31):
        return None
    if vendor == "Arm":
        if patch or major > 100:
            # Old drivers hold a hash here.
            return None
        return f"r{major}p{minor}"
    if vendor == "Imagination":
        return str(number)
    if vendor == "NVIDIA":
        minor, patch = number >> 14 & 0xFF, number >> 6 & 0xFF
        if patch:
            return f"{major}.{minor:02}.{patch:02}"
        return f"{major}.{minor:02}"
    # Intel's Windows driver packs 18 and 14 bits, and so never reaches the first field.
    if vendor == "Intel" and not major:
        return f"{number >> 14}.{number & 0x3FFF}"
    return f"{major}.{minor}.{patch}"


def compiler_version(text: Mapping[str, str]) -> str | None:
    adreno = _first(r"\b((?:E|EV|DX)\d{0,3}\.\d+\.\d+(?:\.\d+)?)", text)
    if adreno:
        return adreno
    llvm = _first(rf"LLVM ({_DOTTED})", text)
    return f"LLVM {llvm}" if llvm else None
