"""Loads an API in a runner, chooses the entry's device and says what it is."""

import re
import struct
from dataclasses import dataclass, replace
from typing import Any, NoReturn

from harness.devices import absence
from harness.devices.driver import Driver, LoadFailed
from harness.devices.entry import Entry, Kind
from harness.devices.identity import Identity, identify, own_strings
from harness.devices.link import DriverFailed, Link, Refused
from harness.devices.machine import ApiAbsent, DriverChoice, System
from harness.errors import RackError
from harness.results.cell import Api
from harness.runner.protocol import Record
from harness.transport import Transport
from harness.yamlfile import quoted

__all__ = ["LoadFailed", "load_driver"]


@dataclass(frozen=True)
class Candidate:
    index: int
    raw: dict[str, Any]
    identity: Identity
    name: str = ""
    accelerator: bool = False

    @classmethod
    def of(cls, api: Api, index: int, raw: dict[str, Any]) -> "Candidate":
        name = str(raw.get(api.backend.identity_keys[0]) or "")
        return cls(index, raw, identify(raw), name, api.backend.is_accelerator(raw))

    @property
    def is_gpu(self) -> bool:
        return not self.identity.software and not self.accelerator

    def is_called(self, wanted: str) -> bool:
        names = (self.name, self.identity.gpu, self.identity.vendor, self.identity.family)
        return any(_letters(wanted) in _letters(name) for name in names if name)

    def __str__(self) -> str:
        text = quoted(self.name or "unnamed")
        said = " ".join(filter(None, [self.identity.family, self.identity.driver]))
        if said:
            text += f" ({said})"
        return text


def _letters(name: str) -> str:
    return re.sub(r"\((tm|r)\)|[\s_-]", "", name.casefold())


def load_driver(
    link: Link,
    entry: Entry,
    choice: DriverChoice,
    system: System,
    timeout: float,
    *,
    api: Api,
    transport: Transport | None = None,
) -> Driver:
    """Raises ApiAbsent, LoadFailed or RackError, besides what the link raises.

    The transport lets it find installed drivers that the loader passes over in silence.
    """
    backend = api.backend
    try:
        loaded = link.request("load", timeout, api=str(api), **backend.load_fields)
        raws = [backend.strings(device, link.pointer_size) for device in loaded.get("devices", ())]
        found = [Candidate.of(api, index, raw) for index, raw in enumerate(raws)]
        chosen = choose(found, entry, choice.pinned if backend.lists_driver_version else None)
        if chosen is None:
            failure = _failure(link, transport, entry, choice, system, api, loaded, found, timeout)
            _refuse(entry, api, loaded, found, failure)
        reason = backend.unusable(chosen.raw)
        if reason:
            raise ApiAbsent(f"{chosen} {reason}.")
        driver = backend.describe(link, loaded, chosen.index, timeout)
    except DriverFailed as error:
        message = f"{error.call} returned {backend.error_name(error.code)}"
        raise LoadFailed(message, error.call) from None
    except Refused as refusal:
        if entry.native:
            raise
        # The Python runner lacks this API, and names the runner that has it.
        raise ApiAbsent(str(refusal)) from None
    except (KeyError, struct.error) as error:
        raise RackError(f"the runner's description of the device is incomplete: {error}") from None
    # The driver's version may be known only by now.
    final = Candidate.of(api, chosen.index, dict(driver.profile.raw))
    if choose([final], entry, choice.pinned, by_name=False) is None:
        _refuse(entry, api, loaded, [final], None)
    return _with_facts(driver, final.name, system)


def choose(
    found: list[Candidate], entry: Entry, pinned: str | None, *, by_name: bool = True
) -> Candidate | None:
    """The first real GPU that fits, else a CPU driver if the entry asks for one."""
    fitting = [
        candidate
        for candidate in found
        if not (by_name and entry.gpu) or candidate.is_called(entry.gpu or "")
        if not pinned or re.search(pinned, f"{candidate.identity.gpu} {candidate.identity.driver}")
    ]
    gpus = [candidate for candidate in fitting if candidate.is_gpu]
    software = [candidate for candidate in fitting if candidate.identity.software]
    if entry.kind is Kind.SOFTWARE:
        return next(iter(software), None)
    choices = gpus
    if entry.gpu:
        # An accelerator that is neither a GPU nor a CPU driver is taken only by name.
        choices += [candidate for candidate in fitting if not candidate.identity.software]
    if entry.allow_software:
        choices += software
    return next(iter(choices), None)


def _with_facts(driver: Driver, name: str, system: System) -> Driver:
    raw = {**system.raw, **driver.profile.raw}
    own = identify(driver.profile.raw)
    identity = own
    if not own.vendor and not own.software:
        # The driver's strings say too little, so the system's are read too.
        identity = identify(raw)
    facts = replace(system.facts, api_version=driver.profile.facts.api_version, **identity)
    facts = replace(facts, gpu=facts.gpu or name or None, software=own.software)
    gpu_string, driver_string = own_strings(driver.profile.raw)
    facts = replace(facts, gpu_string=gpu_string, driver_string=driver_string)
    return replace(driver, profile=replace(driver.profile, facts=facts, raw=raw))


def _failure(
    link: Link,
    transport: Transport | None,
    entry: Entry,
    choice: DriverChoice,
    system: System,
    api: Api,
    loaded: Record,
    found: list[Candidate],
    timeout: float,
) -> LoadFailed | None:
    on_phone = system.facts.android is not None
    failure = None
    if transport and not on_phone:
        failure = absence.in_manifests(
            link,
            transport,
            api,
            {**choice.env, **entry.env},
            software=entry.allow_software or entry.kind is Kind.SOFTWARE,
            listed=" ".join(map(str, found)),
            timeout=timeout,
        )
    return failure or absence.in_libraries(loaded, api, vendors_own=on_phone)


def _refuse(
    entry: Entry, api: Api, loaded: Record, found: list[Candidate], failure: LoadFailed | None
) -> NoReturn:
    title = api.backend.title
    there = f"{title} lists {', '.join(map(str, found)) or 'no device'}"
    unnamed = choose(found, entry, None, by_name=False)
    if entry.gpu and unnamed and not any(c.is_called(entry.gpu) for c in found):
        if entry.optional and not failure:
            raise ApiAbsent(f"no GPU is called {quoted(entry.gpu)}: {there}.")
        broken = f" Also, {failure}." if failure else ""
        raise RackError(f'no GPU is called {quoted(entry.gpu)}: {there}. Correct "gpu".{broken}')
    if failure:
        raise failure
    if entry.kind is Kind.SOFTWARE:
        raise RackError(
            f"the software driver {entry.address} did not answer: {there}. Check that the "
            "API's loader is installed, and that no variable in the environment redirects it."
        )
    if found:
        wanted = f"GPU called {quoted(entry.gpu)}" if entry.gpu else "GPU"
        raise ApiAbsent(
            f'no {wanted}: {there}. A CPU driver is used only with "allow_software: true".'
        )
    tried = ", ".join(dict.fromkeys(row["library"] for row in loaded.get("tried", ())))
    message = f"no {title} driver with a device"
    if tried:
        message += f" (tried {tried})"
    raise ApiAbsent(message)
