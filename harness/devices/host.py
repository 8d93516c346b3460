"""This machine, with its own GPU or with a software driver."""

import sys
from dataclasses import replace
from pathlib import Path

from harness.devices import linux, software
from harness.devices.entry import Entry, Kind
from harness.devices.linux_machine import LinuxMachine
from harness.devices.machine import DriverChoice, System
from harness.errors import RackError
from harness.results.cell import Api
from harness.runner.build import build_runner, host_abi
from harness.runner.build_targets import on_linux
from harness.transport.local import LocalTransport


class HostMachine(LinuxMachine[LocalTransport]):
    def __init__(self, entry: Entry) -> None:
        super().__init__(entry, LocalTransport())
        self._scratch: str | None = None

    def driver(self, api: Api) -> DriverChoice:
        self._require_linux()
        choice = DriverChoice()
        if self._entry.kind is Kind.SOFTWARE:
            choice = software.choose(self._entry.address, api)
        env = api.backend.host_env(self._scratch_folder) | linux.CACHES_OFF | dict(choice.env)
        return replace(choice, env=env | dict(self._entry.env))

    def _scratch_folder(self) -> str:
        if not (self._scratch and Path(self._scratch).is_dir()):
            self._scratch = self._transport.scratch()
        return self._scratch

    def runner(self) -> list[str]:
        if not self._entry.native:
            # -P, or a project's own vulkan.py would be imported in place of the binding.
            return [sys.executable, "-P", "-m", "harness.runner.python"]
        return [str(build_runner(host_abi()))]

    def boot_id(self) -> str:
        return self.system().boot_id

    def reconnect(self, timeout: float) -> None:
        self._system = None

    def reboot(self, timeout: float) -> None:
        raise RackError("the machine that runs the cases is never rebooted; restart it by hand")

    def _require_linux(self) -> None:
        if not on_linux():
            raise RackError(
                "local, software and compile-only devices need Linux. From this machine, use a "
                "phone over adb or a Linux computer over ssh"
            )

    def _probe(self) -> System:
        self._require_linux()
        system = super()._probe()
        if self._entry.kind is not Kind.SOFTWARE:
            return system
        own = linux.device_id(system.facts.device_id or "", self._entry.address)
        return replace(system, facts=replace(system.facts, device_id=own, software=True))
