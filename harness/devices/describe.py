"""All that can be learnt of a device without running a case."""

import secrets
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

from harness.devices.device import Device
from harness.devices.driver import LoadFailed
from harness.devices.entry import Entry
from harness.devices.facts_cache import recall
from harness.devices.link import RunnerLost
from harness.devices.lock import device_lock
from harness.devices.machine import ApiAbsent, Health
from harness.errors import HarnessError, InputError
from harness.results.cell import Api
from harness.results.profile import Facts, Profile

AT_ONCE = 16
_LOCK_WAIT = 1.0
_RUN = f"check-{secrets.token_hex(4)}"
"""Entries for one piece of hardware share it, so they wait for each other and are not busy."""


class State(StrEnum):
    READY = "ready"
    ABSENT = "absent"
    """A device that cannot be reached or has no GPU; an API that has no driver."""
    BUSY = "busy"
    """Another run holds the device."""
    ELSEWHERE = "elsewhere"
    """Only another host reaches the device."""
    FAILED = "failed"
    """The driver is there, and will not load."""
    ERROR = "error"
    REMEMBERED = "remembered"
    """The API as it was when the device last answered."""


@dataclass(frozen=True)
class ApiDescription:
    state: State
    message: str = ""
    profile: Profile | None = None
    log: str = ""


@dataclass(frozen=True)
class Description:
    entry: Entry
    state: State
    message: str = ""
    facts: Facts = field(default_factory=Facts)
    health: Health | None = None
    apis: dict[Api, ApiDescription] = field(default_factory=dict)

    def as_json(self) -> dict[str, Any]:
        return {
            "name": self.entry.name,
            "kind": self.entry.kind,
            "address": self.entry.address or None,
            "tags": list(self.entry.tags),
            "optional": self.entry.optional,
            "state": self.state,
            "message": self.message or None,
            "facts": dict(self.facts),
            "health": dict(self.health) if self.health else None,
            "apis": {api: _api_json(described) for api, described in self.apis.items()},
        }


def _api_json(described: ApiDescription) -> dict[str, Any]:
    profile = described.profile
    record: dict[str, Any] = {"state": described.state, "message": described.message or None}
    if not profile:
        return record | dict.fromkeys(("facts", "features", "limits", "raw"))
    return record | {
        "facts": dict(profile.facts),
        "features": sorted(profile.features),
        "limits": dict(profile.limits),
        "raw": dict(profile.raw),
    }


Visit = Callable[[Device, Description], None]


def describe_all(entries: Sequence[Entry]) -> list[Description]:
    with ThreadPoolExecutor(AT_ONCE) as pool:
        return list(pool.map(describe, entries))


def describe(entry: Entry, visit: Visit | None = None) -> Description:
    """`visit` is called for a device that answers, while its lock is still held."""
    if entry.host:
        return _remembered(entry, State.ELSEWHERE, f"It is reached from {entry.host}.")
    device = Device(entry)
    try:
        facts = device.machine.system().facts
        lock = device_lock(entry, facts, _RUN, device.machine.transport)
        holder = lock.acquire(_LOCK_WAIT)
        if holder:
            return replace(_remembered(entry, State.BUSY, f"In use by {holder}."), facts=facts)
        try:
            description = _probe(device, facts)
            if visit:
                visit(device, description)
            return description
        finally:
            device.discard()
            lock.release()
    except InputError:
        raise
    except HarnessError as error:
        return _remembered(entry, State.ABSENT, str(error))
    finally:
        device.close()


def _remembered(entry: Entry, state: State, message: str) -> Description:
    profiles = recall(entry)
    facts = next((profile.facts for profile in profiles.values()), Facts())
    apis = {api: ApiDescription(State.REMEMBERED, "", kept) for api, kept in profiles.items()}
    return Description(entry, state, message, facts, apis=apis)


def _probe(device: Device, facts: Facts) -> Description:
    health = device.machine.health()
    apis = {api: _load(device, api) for api in Api}
    states = {described.state for described in apis.values()}
    state = next(s for s in (State.ERROR, State.FAILED, State.READY, State.ABSENT) if s in states)
    return Description(device.entry, state, "", facts, health, apis)


def _load(device: Device, api: Api) -> ApiDescription:
    try:
        connection = device.connect(api)
    except ApiAbsent as error:
        return ApiDescription(State.ABSENT, str(error))
    except LoadFailed as error:
        return ApiDescription(State.FAILED, str(error), log=device.load_log)
    except RunnerLost as error:
        return ApiDescription(State.FAILED, str(error), log=device.load_log + error.backtrace)
    except HarnessError as error:
        return ApiDescription(State.ERROR, str(error), log=device.load_log)
    return ApiDescription(State.READY, "", connection.driver.profile, connection.link.take_log())
