"""What this machine and a board answer alike."""

import contextlib
from typing import Generic, TypeVar

from harness.devices import linux
from harness.devices.entry import Entry
from harness.devices.machine import Death, Health, System
from harness.transport import Exit, Transport

T = TypeVar("T", bound=Transport)


class LinuxMachine(Generic[T]):
    def __init__(self, entry: Entry, transport: T) -> None:
        self._entry = entry
        self._transport = transport
        self._system: System | None = None

    @property
    def transport(self) -> T:
        return self._transport

    def system(self) -> System:
        if self._system is None:
            with self._named():
                self._system = self._probe()
        return self._system

    def examine(self, pid: int, status: Exit) -> Death:
        return linux.examine(self._transport, pid)

    def system_log(self, pid: int, seconds: float) -> str:
        """Only on Android do drivers explain themselves elsewhere than on standard error."""
        return ""

    def kill(self, pid: int) -> bool:
        with self._named():
            return linux.kill(self._transport, pid)

    def health(self) -> Health:
        with self._named():
            return self._health()

    def wake(self) -> None:
        """Only on Android does a dark screen hold the GPU back."""

    def _named(self) -> contextlib.AbstractContextManager[None]:
        """Makes a RackError say which device it is about."""
        return contextlib.nullcontext()

    def _probe(self) -> System:
        return linux.system(self._transport)

    def _health(self) -> Health:
        return linux.health(self._transport)
