"""Facts and health, read from the text of getprop and dumpsys. Pure."""

import re
from collections.abc import Mapping

from harness.devices.identity import identify
from harness.devices.machine import Health, PublicOpencl
from harness.results.profile import Facts

UNREADABLE = "?unreadable"
"""Stands for the text of a file that the shell may not read."""

# The names under which runtimes look for it.
OPENCL_LIBRARIES = ("libOpenCL.so", "libOpenCL-pixel.so", "libOpenCL-car.so")
_KEPT = re.compile(
    r"ro\.(product\.(manufacturer|brand|model|marketname|device|cpu\.abilist)|soc\.\w+"
    r"|board\.platform|hardware(\.(egl|vulkan|chipname))?|gfx\.driver\.\d|opengles\.version"
    r"|(vendor\.)?build\.fingerprint|build\.version\.(release|sdk|security_patch))"
)
_MARKET_NAMES = (
    "ro.product.marketname",
    "ro.product.vendor.marketname",
    "ro.vendor.oplus.market.name",
    "ro.vivo.market.name",
    "ro.config.marketing_name",
)
_LINKERS = {"arm64-v8a": "linker64", "x86_64": "linker64", "armeabi-v7a": "linker"}
_NO_SERIAL = re.compile(r"|unknown|0123456789ABCDEF|0+|\?+|EMULATOR.*|\(no serial number\)", re.I)
_BATTERY_HEALTH = {2: "good", 3: "overheat", 4: "dead", 5: "over voltage", 6: "failure", 7: "cold"}
# CPU, GPU, battery and skin. Other types are volts and percentages.
_SENSOR = re.compile(r"Temperature\{mValue=(\d+(?:\.\d+)?), mType=[0-3],")


def parse_props(text: str) -> dict[str, str]:
    """Returns the properties that are set. A value may run over several lines."""
    found = re.findall(r"^\[([^\]\n]+)\]: \[((?:.|\n(?!\[))*?)\]\r?$", text, re.M)
    return {name: value.strip() for name, value in found if value.strip()}


def raw_strings(props: Mapping[str, str]) -> dict[str, str]:
    """The properties worth keeping with a result. None of them identifies one phone."""
    raw = {name: value for name, value in props.items() if _KEPT.fullmatch(name)}
    reason = props.get("sys.boot.reason") or props.get("ro.boot.bootreason")
    if reason:
        raw["boot_reason"] = reason
    return raw


def is_placeholder(serial: str) -> bool:
    """Whether many devices have this serial."""
    return bool(_NO_SERIAL.fullmatch(serial.strip()))


def abis(props: Mapping[str, str]) -> list[str]:
    listed = props.get("ro.product.cpu.abilist") or props.get("ro.product.cpu.abi", "")
    return [abi for abi in listed.split(",") if abi]


def bionic_abi(props: Mapping[str, str], programs: list[str]) -> str | None:
    """The runner that the userland can start, whatever its kernel and processor could."""
    return next((a for a in abis(props) if f"/system/bin/{_LINKERS.get(a)}" in programs), None)


def read_facts(props: Mapping[str, str], meminfo: str, device_id: str) -> Facts:
    gpu = identify(raw_strings(props))
    release = props.get("ro.build.version.release")
    socs = ("ro.soc.model", "ro.hardware.chipname", "ro.board.platform")
    return Facts(
        model=props.get("ro.product.model"),
        device_id=device_id,
        context="shell",
        soc=next((props[name] for name in socs if props.get(name, "unknown") != "unknown"), None),
        android=release,
        os=f"Android {release}" if release else "Android",
        build=props.get("ro.build.fingerprint"),
        abi=next(iter(abis(props)), None),
        ram_bytes=_number(r"^MemTotal:\s*(\d+)", meminfo, 1024),
        driver_package=props.get("ro.gfx.driver.0"),
        vendor=gpu.vendor,
        family=gpu.family,
        gpu=gpu.gpu,
        manufacturer=props.get("ro.product.manufacturer"),
        codename=props.get("ro.product.device"),
        market_name=next((props[name] for name in _MARKET_NAMES if name in props), None),
        sdk=_number(r"^(\d+)$", props.get("ro.build.version.sdk", "")),
    )


def public_opencl(system_list: str, vendor_list: str, abi: str | None) -> PublicOpencl | None:
    """Reads the two public.libraries.txt files. Returns None if they cannot tell."""
    # A library may be public to 32-bit or to 64-bit apps alone.
    other_size = "32" if "64" in (abi or "") else "64"

    def listed(text: str) -> tuple[str, ...]:
        rows = [line.split() for line in text.splitlines()]
        names = {row[0] for row in rows if row and other_size not in row[1:]}
        return tuple(name for name in OPENCL_LIBRARIES if name in names)

    public = PublicOpencl(listed(system_list), listed(vendor_list))
    if public == PublicOpencl() and UNREADABLE in (system_list, vendor_list):
        return None
    return public


def cause_of_sigkill(before: str, after: str) -> str:
    """From the `oom_kill` line of /proc/vmstat, which kernels have from 4.13 on.

    lmkd kills only the apps that are registered with it, and the kernel's log is closed to the
    shell. So the count is all that there is to see.
    """
    if not before or not after:
        return "this kernel does not say why. Most often it has run out of memory"
    if before == after:
        return "the kernel's out-of-memory killer did not act, so something else sent it"
    # The harness makes its programs the first to go.
    return "out of memory: killed by the kernel, whose count of such kills has risen"


def read_health(answers: Mapping[str, str], usb: str | None) -> Health:
    """`answers` has `thermal`, `battery` and `power` from dumpsys, `storage` and `memory`."""
    battery = answers["battery"]
    if re.search(r"^[ \t]*present: false", battery, re.M):
        battery = ""
    level = _number(r"^[ \t]*level: (\d+)", battery)
    scale = _number(r"^[ \t]*scale: (\d+)", battery) or 100
    wakefulness = re.search(r"mWakefulness=(\w+)", answers["power"])
    status = _thermal_status(answers["thermal"])
    sensors = answers["thermal"]
    if status is None and level is not None:
        # With no status, heat is judged by a limit that suits a battery and no processor.
        sensors = ""
    return Health(
        thermal_status=status,
        temperature=_temperature(sensors, battery),
        battery=None if level is None else 100 * level // scale,
        battery_health=_BATTERY_HEALTH.get(_number(r"^[ \t]*health: (\d+)", battery) or 0),
        free_storage=_number(r"\s(\d+)\s+\d+%", answers["storage"], 1024),
        free_ram=_number(r"^MemAvailable:\s*(\d+)", answers["memory"], 1024),
        screen_on=wakefulness[1] == "Awake" if wakefulness else None,
        usb=usb,
    )


def _thermal_status(thermal: str) -> int | None:
    """Returns the thermal status, or None where Android's 0 means nothing.

    It prints 0 also with no HAL or no sensor, and with HAL 1.0, which has no status.
    """
    status = _number(r"^[ \t]*Thermal Status: (\d+)", thermal)
    no_hal = "HAL Ready: false" in thermal or "ThermalHAL 1.0 connected" in thermal
    if status == 0 and (no_hal or "Temperature{" not in thermal):
        return None
    return status


def _temperature(thermal: str, battery: str) -> float | None:
    """The hottest current reading. The cached ones may be hours old."""
    block = re.search(r"^Current temperatures.*\n((?:[ \t].*\n?)*)", thermal, re.M)
    readings = []
    if block:
        readings = [float(text) for text in _SENSOR.findall(block[1])]
    readings.append((_number(r"^[ \t]*temperature: (\d+)", battery) or 0) / 10)
    # A sensor that is not wired up reads zero, or far out of range.
    return max((round(value, 1) for value in readings if 0 < value < 150), default=None)


def _number(pattern: str, text: str, unit: int = 1) -> int | None:
    match = re.search(pattern, text, re.M)
    return int(match[1][:20]) * unit if match else None
