"""Whether a device is fit to run a case, or cool enough to be timed."""

import time
from collections.abc import Callable

from harness.devices.machine import Health, Machine
from harness.errors import RackError

MIN_BATTERY = 15
MIN_STORAGE = 64 << 20
THROTTLED = 1
CRITICAL = 4
# For phones older than Android 10 and for boards, which give a temperature and no status.
WARM_WITH_BATTERY = 40.0
WARM = 80.0
_STALE = 10.0
_POLL = 2.0


def unfit(health: Health) -> str | None:
    """Returns why the device's results could not be trusted now, with the fix, or None."""
    if (health.thermal_status or 0) >= CRITICAL:
        return f"it is critically hot (thermal status {health.thermal_status}); let it cool"
    if health.battery is not None and health.battery < MIN_BATTERY:
        return f"its battery is at {health.battery}%; charge it to {MIN_BATTERY}% or more"
    if health.free_storage is not None and health.free_storage < MIN_STORAGE:
        return (
            f"it has {health.free_storage >> 20} MiB of free storage, and needs {MIN_STORAGE >> 20}"
        )
    return None


def warm(health: Health) -> bool:
    if health.thermal_status is not None:
        return health.thermal_status >= THROTTLED
    limit = WARM if health.battery is None else WARM_WITH_BATTERY
    return (health.temperature or 0) >= limit


class Fitness:
    """Watches one machine. Methods raise RackError where it does not answer."""

    def __init__(self, machine: Machine, cool_timeout: float, notice: Callable[[str], None]):
        self.health = Health()
        self._machine = machine
        self._cool_timeout = cool_timeout
        self._notice = notice
        self._checked: float | None = None
        self._never_cools = False

    def forget(self) -> None:
        self._checked = None

    def check(self) -> str | None:
        """Before a case: wakes the screen, waits out critical heat, and says what is amiss."""
        if self._checked is None or time.monotonic() - self._checked > _STALE:
            self._read()
            if self.health.screen_on is False:
                self._machine.wake()
                self._read()
            self._cool(lambda health: (health.thermal_status or 0) >= CRITICAL)
        return unfit(self.health)

    def free_storage(self) -> int | None:
        """Asks for the free bytes now. None if the machine does not say, or does not answer."""
        try:
            self._read()
        except RackError:
            return None
        # What else was read has not been acted on, so the next check starts afresh.
        self.forget()
        return self.health.free_storage

    def cool_for_timing(self) -> bool:
        """Waits for the device to cool, and returns whether it did."""
        self._read()
        return self._cool(warm)

    def _read(self) -> None:
        self.health = self._machine.health()
        self._checked = time.monotonic()

    def _cool(self, hot: Callable[[Health], bool]) -> bool:
        # Some phones never cool. One full wait shows that; a wait per case would take all night.
        if hot(self.health) and not self._never_cools:
            self._notice(f"waiting up to {self._cool_timeout:g} s for it to cool")
            deadline = time.monotonic() + self._cool_timeout
            while hot(self.health):
                left = deadline - time.monotonic()
                if left <= 0:
                    break
                time.sleep(min(left, _POLL))
                self._read()
            self._never_cools = hot(self.health)
        elif not warm(self.health):
            self._never_cools = False
        return not hot(self.health)
