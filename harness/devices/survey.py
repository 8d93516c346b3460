"""What each device is, asked before a run so that cases can be selected by facts."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from harness.devices.device import Device
from harness.devices.entry import Entry
from harness.devices.facts_cache import recall
from harness.devices.link import RunnerLost
from harness.devices.lock import device_lock
from harness.devices.machine import ApiAbsent
from harness.devices.probe import LoadFailed
from harness.errors import HarnessError
from harness.results.cell import Api
from harness.results.profile import Facts

_AT_ONCE = 16


@dataclass(frozen=True)
class Survey:
    facts: Mapping[Api, Facts] = field(default_factory=dict)
    """As they are now, or as remembered where the device could not be asked."""
    absent: str | None = None
    """Why it cannot be reached, or has no GPU on any API."""
    unreachable: bool = False
    found: bool = False
    """Whether it is known to be there. Of one on another host neither is known."""


def survey(entries: Sequence[Entry]) -> dict[str, Survey]:
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return dict(zip((entry.name for entry in entries), pool.map(_ask, entries), strict=True))


def _ask(entry: Entry) -> Survey:
    remembered = {api: profile.facts for api, profile in recall(entry).items()}
    if entry.host:
        return Survey(remembered)
    device = Device(entry)
    try:
        system = device.machine.system().facts
        lock = device_lock(entry, system, transport=device.machine.transport)
        # A device that another run holds is left alone: it may be in the middle of a timing.
        if lock.acquire(0):
            facts = {api: remembered.get(api, system) for api in Api}
            return Survey(facts, found=entry.kind.remote)
        try:
            return _probe(device, system, remembered)
        finally:
            device.discard()
            lock.release()
    except HarnessError as error:
        return Survey(remembered, str(error), unreachable=True)
    finally:
        device.close()


def _probe(device: Device, system: Facts, remembered: Mapping[Api, Facts]) -> Survey:
    facts, lacks, apis = {}, [], list(Api)
    if system.compile_only:
        # Each API names the same GPU and Mesa, and Rusticl takes seconds to start.
        facts, apis = dict(remembered), [Api.VULKAN]
    for api in apis:
        try:
            facts[api] = device.connect(api).driver.profile.facts
        except ApiAbsent as error:
            lacks.append(str(error))
        except (LoadFailed, RunnerLost, HarnessError):
            # It is there and in trouble, which its cells will show.
            facts[api] = remembered.get(api, system)
    if not facts:
        return Survey(dict.fromkeys(Api, system), " ".join(dict.fromkeys(lacks)))
    return Survey(facts, found=True)
