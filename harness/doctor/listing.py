"""Devices as a table."""

from collections.abc import Iterator, Sequence

from tabulate import tabulate

from harness.devices.describe import Description, State
from harness.devices.features import SHORT
from harness.devices.machine import Health
from harness.devices.mobile_gpus import GPUS
from harness.report.text import COMPILE_ONLY, one_line, wrap
from harness.results.profile import Facts, Profile

_HEADERS = ("device", "state", "system", "api", "gpu", "driver")


def device_table(descriptions: Sequence[Description], width: int) -> str:
    if not descriptions:
        return "The inventory has no devices. `harness devices --add` adds attached phones."
    rows = [[one_line(cell) for cell in row] for one in descriptions for row in _rows(one)]
    lines = [tabulate(rows, _HEADERS, disable_numparse=True)]
    for description in descriptions:
        notes = list(_notes(description))
        if notes:
            lines += ["", one_line(description.entry.name)]
            lines += [line for note in notes for line in wrap(note, max(width, 40), 2, 2, most=12)]
    return "\n".join(lines)


def compile_only_table(versions: Sequence[str]) -> str:
    rows = [(name, gpu.title, gpu.driver.name, " ".join(gpu.apis)) for name, gpu in GPUS.items()]
    table = tabulate(rows, ("compile_only", "gpu", "driver", "apis"), disable_numparse=True)
    return f"{table}\n\nEach is {COMPILE_ONLY}.\nmesa: {', '.join(versions) or 'unknown'}"


def system_words(facts: Facts) -> str:
    if facts.compile_only:
        return "compile-only"
    return ", ".join(filter(None, (facts.model, facts.os, facts.abi)))


def gpu_words(facts: Facts) -> str:
    name = facts.gpu or "unknown"
    return f"{name} (CPU)" if facts.software else name


def health_words(health: Health) -> str:
    condition = f" ({health.battery_health})" if health.battery_health else ""
    words = {
        f"battery {health.battery}%{condition}": health.battery,
        f"{health.temperature} °C": health.temperature,
        f"thermal status {health.thermal_status}": health.thermal_status,
        f"{_size(health.free_storage or 0)} of free storage": health.free_storage,
        f"screen {'on' if health.screen_on else 'off'}": health.screen_on,
        f"usb:{health.usb}": health.usb,
    }
    return ", ".join(text for text, value in words.items() if value is not None)


def _rows(description: Description) -> Iterator[list[str]]:
    start = [description.entry.name, description.state, system_words(description.facts)]
    profiles = [api.profile for api in description.apis.values() if api.profile]
    for profile in profiles:
        yield [*start, profile.api, gpu_words(profile.facts), profile.facts.driver or ""]
        start = ["", "", ""]
    if not profiles:
        yield [*start, "", "", ""]


def _notes(description: Description) -> Iterator[str]:
    if description.message:
        yield description.message
    if description.facts.compile_only:
        yield f"It is {COMPILE_ONLY}."
    if description.health and description.facts.android:
        yield health_words(description.health)
    for api, described in description.apis.items():
        if described.message:
            yield f"{api}: {described.message}"
        elif described.profile and described.state is State.READY:
            yield f"{api}: {_abilities(described.profile)}"


def _abilities(profile: Profile) -> str:
    limits = profile.limits
    features = " ".join(name for name in SHORT if name in profile.features) or "none"
    return (
        f"buffers to {_size(limits.max_allocation)}, workgroups to {limits.max_workgroup}, "
        f"{_size(limits.local_memory)} of local memory. Features: {features}"
    )


def _size(count: int) -> str:
    if count >= 1 << 30:
        unit, shift = "GiB", 30
    elif count >= 1 << 20:
        unit, shift = "MiB", 20
    else:
        unit, shift = "KiB", 10
    return f"{round(count / (1 << shift), 1):g} {unit}"
