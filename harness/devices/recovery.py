"""Getting a device back, in a bounded number of bounded steps."""

import re
from collections.abc import Callable

from harness.devices.device import Device
from harness.devices.machine import System
from harness.errors import RackError
from harness.waits import waiting_for

# A device that has not answered at all in this run is most likely unplugged. It gets only the
# moment that adb needs to settle a phone that shows as unauthorized on first contact.
FIRST_CONTACT = 3.0
REBOOT_TIMEOUT = 300.0
# Android's boot reasons for a restart that someone asked for, or that a flat battery caused.
_ORDERLY = re.compile(
    r"(reboot|shutdown),(adb|shell|userrequested|ota|by_key|powerkey|battery|recovery|bootloader)"
)


def crashed_since(before: System, now: System) -> bool:
    """Whether the device restarted in between, and not because someone asked it to."""
    return now.boot_id != before.boot_id and not _ORDERLY.match(now.raw.get("boot_reason", ""))


class Recovery:
    def __init__(self, device: Device, timeout: float, notice: Callable[[str], None]) -> None:
        self.quarantine: str | None = None
        """Why the device is out for the rest of the run."""
        self._device = device
        self._timeout = timeout
        self._notice = notice

    def first_contact(self) -> System | None:
        """Returns the device's system. If it does not answer, quarantines it and returns None."""
        machine = self._device.machine
        try:
            return machine.system()
        except RackError as error:
            try:
                machine.reconnect(min(FIRST_CONTACT, self._timeout))
                return machine.system()
            except RackError:
                self.quarantine = str(error)
                return None

    def reconnect(self) -> System | RackError:
        self._device.discard()
        try:
            with waiting_for(f"{self._device.entry.name} to answer, up to {self._timeout:g} s"):
                self._device.machine.reconnect(self._timeout)
            return self._device.machine.system()
        except RackError as error:
            return error

    def restore(self, problem: str, check: Callable[[], str | None], reconnected: bool) -> None:
        """Reconnect, then reboot where allowed, until `check` finds no problem; else quarantine."""
        steps = [] if reconnected else [("reconnecting", self.reconnect)]
        if self._device.entry.allow_reboot:
            steps.append(("rebooting", self._reboot))
        for doing, step in steps:
            self._notice(f"{doing}, since {problem}")
            result = step()
            if isinstance(result, RackError):
                remaining: str | None = str(result)
            else:
                remaining = check()
            if remaining is None:
                return
            problem = remaining
        self._device.discard()
        self.quarantine = f"quarantined: {problem}"
        self._notice(self.quarantine)

    def _reboot(self) -> System | RackError:
        self._device.discard()
        try:
            self._device.machine.reboot(REBOOT_TIMEOUT)
            return self._device.machine.system()
        except RackError as error:
            return error
