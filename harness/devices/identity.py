"""Which GPU and driver a set of raw strings describes."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from harness.devices.versions import compiler_version, driver_version, whole_number
from harness.results.profile import Named


@dataclass(frozen=True)
class Identity(Named):
    """A GPU and its driver. A field is None where the strings do not say."""

    vendor: str | None = None
    family: str | None = None
    gpu: str | None = None
    driver: str | None = None
    compiler: str | None = None
    software: bool = False


# Most telling first. A wrapper (ANGLE, zink, clvk, an emulator) quotes what lies beneath it.
_NAMES = ("CL_DEVICE_BOARD_NAME_AMD", "deviceName", "CL_DEVICE_NAME", "GL_RENDERER")
_DETAILS = ("CL_DEVICE_VERSION", "driverName", "CL_DRIVER_VERSION", "driverInfo", "GL_VERSION")
_MAKERS = ("CL_DEVICE_VENDOR", "CL_PLATFORM_NAME", "CL_PLATFORM_VENDOR", "GL_VENDOR")
_PROPERTIES = ("ro.hardware.egl", "ro.hardware.vulkan", "ro.gfx.driver.0", "ro.gfx.driver.1")
_OWN_NAMES = ("deviceName", "CL_DEVICE_NAME", "GL_RENDERER")
_OWN_VERSIONS = ("driverVersion", "CL_DRIVER_VERSION", "GL_VERSION")
_CHIPS = ("ro.soc.manufacturer", "ro.soc.model", "ro.hardware", "ro.board.platform")

# Pattern, vendor, family.
_SOFTWARE = (
    (r"llvmpipe|lavapipe", "Mesa", "llvmpipe"),
    (r"softpipe", "Mesa", "softpipe"),
    (r"swiftshader|^pastel$", "Google", "SwiftShader"),
    (r"oclgrind", "Oclgrind", "Oclgrind"),
    (r"Microsoft Basic Render", "Microsoft", "WARP"),
    (r"^(pthread|cpu|basic)(-|$)", "PoCL", "PoCL"),
)
_POCL = r"\bpocl\b|Portable Computing Language"

# Pattern, vendor, family, and the pattern whose groups spell the model.
_GPUS = (
    (r"Adreno|\bFD\d{3}\b|\bturnip\b", "Qualcomm", "Adreno",
     r"(?:Adreno ?|\bFD)(X\d-\d+|A?\d{2,4}[A-Z]?(?:c Gen \d|cx Gen \d|v\d)?)\b"),
    (r"\bMali(?![a-z])|Immortalis|panfrost|\bpanvk", "Arm", "Mali",
     r"(?:Mali|Immortalis)[- ]?(G\d-(?:Ultra|Premium|Pro)|[GT]?\d{2,4}(?:AE)?)"),
    (r"PowerVR|\bIMG [A-E]X", "Imagination", "PowerVR",
     r"\b([A-E]X[A-Z]{1,2}-\d+-\d+|G[A-Z]?\d{4}[A-Z]*|SGX ?\d{3})"),
    (r"Xclipse", "Samsung", "Xclipse", r"Xclipse ?(\d+[A-Z]?)"),
    (r"\bV3DV?\b", "Broadcom", "V3D", r"V3D (\d+\.\d+)"),
    (r"VideoCore|\bVC4\b", "Broadcom", "VideoCore", r"VideoCore ([IV]+)\b"),
    (r"Maleoon", "Huawei", "Maleoon", r"Maleoon (\d+\w*)"),
    (r"Vivante", "VeriSilicon", "Vivante", r"\b(GC\d+\w*)"),
    (r"\bApple [AM]\d", "Apple", "Apple", r"Apple ([AM]\d+\w*(?: Pro| Max| Ultra)?)"),
    (r"GeForce", "NVIDIA", "GeForce", r"GeForce ([\w -]+)"),
    (r"Quadro", "NVIDIA", "Quadro", r"Quadro ([\w -]+)"),
    (r"\bTesla\b", "NVIDIA", "Tesla", r"Tesla ([\w -]+)"),
    (r"Tegra|^(Orin|Xavier)\b", "NVIDIA", "Tegra", r"\b(Orin|Xavier|Thor|[KX]\d)\b"),
    (r"NVIDIA", "NVIDIA", "NVIDIA", r"NVIDIA ((?:RTX |TITAN |[A-Z]{1,2}\d)[\w -]*)"),
    (r"Instinct", "AMD", "Instinct", r"Instinct (MI\w+)"),
    (r"Radeon|\bradv\b|^gfx[0-9a-f]{3,4}\b", "AMD", "Radeon",
     r"Radeon (?!Graphics)([\w -]+?)(?: Graphics| Series|(?![\w -]))|^(gfx\w+)"),
    (r"Intel.*\bArc\b", "Intel", "Arc", r"Arc (?:Graphics )?((?:Pro )?[A-Z]?\d{2,3}[A-Z]?)\b"),
    (r"Intel.*\bIris\b", "Intel", "Iris", r"Iris (Xe MAX|Xe|Plus|Pro)? ?(?:Graphics)? ?(P?\d+)?"),
    (r"Intel.*\bUHD\b", "Intel", "UHD", r"UHD Graphics (P?\d+)"),
    (r"Intel.*\bHD Graphics", "Intel", "HD", r"HD Graphics (P?\d+)"),
    (r"Intel.*\bXe\b", "Intel", "Xe", r"Xe Graphics (\d+)"),
)  # fmt: skip

# Pattern, Vulkan vendor id, vendor, and the family where the vendor has only one.
_VENDORS = (
    (r"Qualcomm|freedreno", 0x5143, "Qualcomm", "Adreno"),
    (r"^ARM\b|\bv1\.[rg]\d+p\d", 0x13B5, "Arm", "Mali"),
    (r"Imagination|^\d+\.\d+@\d{6,}", 0x1010, "Imagination", "PowerVR"),
    (r"Samsung", 0x144D, "Samsung", "Xclipse"),
    (r"Broadcom", 0x14E4, "Broadcom", "V3D"),
    (r"NVIDIA|nouveau|\bNVK\b", 0x10DE, "NVIDIA", None),
    (r"\bAMD\b|Advanced Micro|\bATI\b", 0x1002, "AMD", None),
    (r"\bIntel\b", 0x8086, "Intel", None),
    (r"^Apple\b", 0x106B, "Apple", None),
)
_SNAPDRAGON = r"^(QTI|Qualcomm|qcom|(SM|SDM|MSM|APQ|QCS|QCM)\d{3,4}\b.*)$"
_CL_CPU, _CL_GPU, _VK_CPU = 2, 4, 4


def identify(raw: Mapping[str, object]) -> Identity:
    """Takes strings and numbers under their API's own names, and ignores those it does not know.

    Android's properties count only where the API's strings name no vendor: they say which driver
    is installed, not which one answered.
    """
    text = {
        key: re.sub(r"\s+", " ", re.sub(r"(?i)\((TM|R)\)|[™®]", " ", _text(value))).strip()
        for key, value in raw.items()
        if value is not None
    }
    found = _software(text) or _gpu(text, _NAMES) or _gpu(text, _DETAILS) or _vendor(text)
    if _says_cpu(text) and not (found and found.software):
        # A processor's name may hold that of its graphics.
        name = next(iter(_values(text, _NAMES)), None)
        vendor = found.vendor if found else None
        found = Identity(vendor, gpu=name, software=True)
    found = found or _installed(text)
    if found.gpu is None and found.family is None:
        found = replace(found, gpu=next(iter(_values(text, _NAMES)), None))
    return replace(
        found, driver=driver_version(text, found.vendor), compiler=compiler_version(text)
    )


def own_strings(raw: Mapping[str, object]) -> tuple[str | None, str | None]:
    """The GPU's name and the driver's version as the API gives them, which an app can compare."""
    text = {key: _text(value).strip() for key, value in raw.items() if value is not None}
    names, versions = _values(text, _OWN_NAMES), _values(text, _OWN_VERSIONS)
    return next(iter(names), None), next(iter(versions), None)


def _text(value: object) -> str:
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    return str(value)[:1000]


def _values(text: Mapping[str, str], keys: tuple[str, ...]) -> list[str]:
    return [text[key] for key in keys if text.get(key)]


def _any(pattern: str, values: list[str]) -> bool:
    return any(re.search(pattern, value, re.IGNORECASE) for value in values)


def _says_cpu(text: Mapping[str, str]) -> bool:
    opencl, vulkan = text.get("CL_DEVICE_TYPE", ""), text.get("deviceType", "")
    return (
        (whole_number(opencl) or 0) & (_CL_CPU | _CL_GPU) == _CL_CPU
        or whole_number(vulkan) == _VK_CPU
        or _any("CPU$", [opencl, vulkan])
    )


def _software(text: Mapping[str, str]) -> Identity | None:
    for pattern, vendor, family in _SOFTWARE:
        if _any(pattern, _values(text, (*_NAMES, "driverName"))):
            return Identity(vendor, family, family, software=True)
    # PoCL also drives real GPUs, which keep their own names.
    pocl = _any(_POCL, _values(text, (*_DETAILS, *_MAKERS, "CL_PLATFORM_VERSION")))
    if pocl and (_says_cpu(text) or not _gpu(text, _NAMES)):
        return Identity("PoCL", "PoCL", "PoCL", software=True)
    return None


def _gpu(text: Mapping[str, str], keys: tuple[str, ...]) -> Identity | None:
    for pattern, vendor, family, model_pattern in _GPUS:
        if not _any(pattern, _values(text, keys)):
            continue
        for value in _values(text, (*_NAMES, "CL_DEVICE_VERSION")):
            match = re.search(model_pattern, value, re.IGNORECASE)
            if not match:
                continue
            model = " ".join(filter(None, match.groups()))
            model = re.split(r" (?:Direct3D|OpenGL|with|MIG)\b", model)[0].strip()
            if model:
                return Identity(vendor, family, f"{family} {model}")
        return Identity(vendor, family)
    return None


def _vendor(text: Mapping[str, str]) -> Identity | None:
    ids = [whole_number(value) for value in _values(text, ("vendorID", "CL_DEVICE_VENDOR_ID"))]
    for keys in (_NAMES, _DETAILS, _MAKERS):
        for pattern, number, vendor, family in _VENDORS:
            if number in ids or _any(pattern, _values(text, keys)):
                return Identity(vendor, family)
    return _gpu(text, _MAKERS)


def _installed(text: Mapping[str, str]) -> Identity:
    drivers = [re.sub(r"[_.]", " ", value) for value in _values(text, _PROPERTIES)]
    for pattern, _, vendor, family in _VENDORS:
        if family and _any(f"{pattern}|{family}", drivers):
            return Identity(vendor, family)
    if _any(_SNAPDRAGON, _values(text, _CHIPS)):
        return Identity("Qualcomm", "Adreno")
    for pattern, vendor, family in _SOFTWARE:
        if _any(pattern, drivers) and not _values(text, _NAMES):
            return Identity(vendor, family, family, software=True)
    return Identity()
