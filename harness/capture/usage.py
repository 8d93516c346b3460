"""Which devices did a program's work, by its driver calls and not by its words. Pure."""

from collections.abc import Mapping
from dataclasses import dataclass

from harness.capture.journal import Entry, Journal, text
from harness.capture.steps import api_of
from harness.results.cell import Api

KEYS = {api: api.backend.identity_keys for api in Api}
"""What each API calls a device's name, its type and its driver's version."""


@dataclass(frozen=True)
class Processor:
    """A device as its driver describes it. With no name, the driver could not be asked."""

    api: Api
    name: str = ""
    kind: int = 0
    version: str = ""

    @property
    def raw(self) -> Mapping[str, object]:
        """As `identify` takes it."""
        pairs = zip(KEYS[self.api], (self.name, self.kind, self.version), strict=True)
        return {key: value for key, value in pairs if key}


@dataclass(frozen=True)
class Usage:
    worked: tuple[Processor, ...] = ()
    """Those that were given a kernel."""


def usage_of(journal: Journal) -> Usage:
    owners: dict[tuple[int, str, int], Processor] = {}
    kernels: dict[tuple[int, str, int], Processor | None] = {}
    taken: dict[Processor, None] = {}
    worked: dict[Processor, None] = {}
    for entry in journal.entries:
        fields, process = entry.fields, entry.process
        api = Api(text(fields["api"]))
        caller = api_of(entry.name)
        if caller and entry.result:
            device = owners.get((process, caller, fields["device"]))
            kernels |= {(process, caller, each): device for each in entry.result["all"]}
        elif entry.name == "device" and api in KEYS:
            owners[process, api, fields["owner"]] = described = _described(api, entry)
            taken[described] = None
        elif entry.name == "work" and api in KEYS:
            # A device is known by its queue, or else by the kernel that was made for it.
            device = owners.get((process, api, fields["queue"]))
            device = device or kernels.get((process, api, fields["kernel"]))
            # As with a graphics pipeline, or a queue from before a fork.
            others = [each for each in taken if each.api == api]
            worked[device or (others[0] if len(others) == 1 else Processor(api))] = None
    return Usage(tuple(worked))


def _described(api: Api, entry: Entry) -> Processor:
    name, version = (text(entry.fields[key]).strip() for key in ("name", "version"))
    return Processor(api, name, entry.fields["type"], version)
