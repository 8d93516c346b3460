"""An inventory entry in use: its machine, and a live runner for each API."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import assert_never

from harness.devices.driver import Driver, LoadFailed
from harness.devices.entry import Entry, Kind
from harness.devices.facts_cache import remember
from harness.devices.link import Link, RunnerLost
from harness.devices.machine import Machine
from harness.devices.probe import load_driver
from harness.results.cell import Api, Fact

LOAD_TIMEOUT = 60.0
# Rusticl compiles its built-in functions as it loads. Emulated, on a busy host, that takes minutes.
_COMPILE_ONLY_LOAD_TIMEOUT = 300.0

Timing = Callable[[], AbstractContextManager[None]]
"""Goes around a timed run. It waits until the device is cool, and has the cores to itself."""


@dataclass(frozen=True)
class Connection:
    link: Link
    driver: Driver


class Device:
    """A device in use. Creating one does not contact it."""

    def __init__(self, entry: Entry) -> None:
        self.entry = entry
        self.machine = machine_for(entry)
        self.load_log = ""
        """What the driver printed while it last failed to load."""
        self.app_facts: dict[str, Fact] = {}
        """Where the latest workload was an app: the facts that differ from the shell's."""
        self._connections: dict[Api, Connection] = {}

    def connect(self, api: Api, timeout: float = LOAD_TIMEOUT) -> Connection:
        """The runner that served the last case if it is alive, else a new one.

        Raises ApiAbsent, LoadFailed, RunnerLost or RackError.
        """
        kept = self._connections.get(api)
        if kept and kept.link.alive:
            return kept
        self.discard(api)
        self.load_log = ""
        if self.entry.kind is Kind.COMPILE_ONLY:
            timeout = max(timeout, _COMPILE_ONLY_LOAD_TIMEOUT)
        started = time.monotonic()
        link = Link(self.machine, api, self.entry.env)
        try:
            choice, system = self.machine.driver(api), self.machine.system()
            driver = load_driver(
                link, self.entry, choice, system, timeout, api=api, transport=self.machine.transport
            )
            if not self.entry.kind.remote:
                api.backend.check_host(driver.profile.facts, self.entry.env)
        except BaseException as error:
            link.close()
            self.load_log = link.take_log()
            if isinstance(error, LoadFailed | RunnerLost):
                self.load_log += link.system_log(time.monotonic() - started)
            raise
        self._connections[api] = Connection(link, replace(driver, stages=choice.stages))
        remember(self.entry, driver.profile)
        return self._connections[api]

    def live(self, api: Api) -> Connection | None:
        """The runner that was last started for this API and not discarded."""
        return self._connections.get(api)

    def discard(self, *apis: Api) -> None:
        """End the runners of these APIs, or all of them."""
        for api in apis or list(self._connections):
            if api in self._connections:
                self._connections.pop(api).link.close()

    def close(self) -> None:
        self.discard()
        self.machine.transport.close()


def machine_for(entry: Entry) -> Machine:
    """The machine that an inventory entry names. Only its own kind is imported."""
    if entry.kind is Kind.ADB:
        from harness.devices.android import AndroidMachine

        return AndroidMachine(entry)
    if entry.kind is Kind.SSH:
        from harness.devices.board import BoardMachine

        return BoardMachine(entry)
    if entry.kind is Kind.COMPILE_ONLY:
        from harness.devices.compile_only import CompileOnlyMachine

        return CompileOnlyMachine(entry)
    if entry.kind is Kind.LOCAL or entry.kind is Kind.SOFTWARE:
        from harness.devices.host import HostMachine

        return HostMachine(entry)
    # Falling back on this machine would pass its results off as the device's.
    assert_never(entry.kind)
