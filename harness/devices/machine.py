"""The computer that a GPU sits in: this one, a phone or a board."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from harness.results.cell import Api, Stage
from harness.results.profile import Facts, Named
from harness.transport import Exit, Transport


class ApiAbsent(Exception):
    """The device has no driver for this API. The message says what was looked for."""


@dataclass(frozen=True)
class PublicOpencl:
    """The OpenCL libraries that Android's two lists of public libraries let an app load."""

    system: tuple[str, ...] = ()
    vendor: tuple[str, ...] = ()
    """From Android 12 on, an app must name one of these in its manifest."""


@dataclass(frozen=True)
class System:
    """The machine as it is now."""

    facts: Facts
    """Those that need no GPU driver. On a phone, properties may give the vendor and family."""
    boot_id: str
    runner_abi: str
    """The build of the native runner that fits, by the name that `harness runner` takes."""
    raw: Mapping[str, str] = field(default_factory=dict)
    public_opencl: PublicOpencl | None = None
    """None where the lists cannot be read, and on anything but Android."""


@dataclass(frozen=True)
class DriverChoice:
    """How a program on the machine gets the entry's driver, and no other."""

    env: Mapping[str, str] = field(default_factory=dict)
    pinned: str | None = None
    """A regular expression that the driver's identity must match, since loaders list others too."""
    stages: frozenset[Stage] = frozenset(Stage)
    """Those that it can give a verdict on. With no hardware beneath it: load and compile."""


@dataclass(frozen=True)
class Death:
    """What the system's logs say of a process that died."""

    cause: str = ""
    """The abort message, or words that name a low-memory kill."""
    backtrace: str = ""


@dataclass(frozen=True)
class Health(Named):
    """A machine's heat, battery and free space. A field is None where it does not say."""

    thermal_status: int | None = None
    """Android's scale: 0 is cool, 1 and up is throttled, 4 and up is critical."""
    temperature: float | None = None
    battery: int | None = None
    battery_health: str | None = None
    free_storage: int | None = None
    free_ram: int | None = None
    screen_on: bool | None = None
    usb: str | None = None


class Machine(Protocol):
    """A computer with a GPU. Creating one does not contact it.

    Every method ends in bounded time or raises RackError.
    """

    @property
    def transport(self) -> Transport: ...

    def system(self) -> System:
        """Probed once, and again after `reconnect` or `reboot`."""

    def driver(self, api: Api) -> DriverChoice:
        """Installs a software driver if need be. Raises ApiAbsent where the entry has none."""

    def runner(self) -> list[str]:
        """The command that starts the runner, which is built and pushed if need be."""

    def boot_id(self) -> str:
        """Asked over a new connection, so it also shows that the machine still answers."""

    def examine(self, pid: int, status: Exit) -> Death:
        """Why that process ended so, as far as the system tells. Never raises."""

    def system_log(self, pid: int, seconds: float) -> str:
        """What that process and its children wrote to logcat in the last seconds. Never raises."""

    def kill(self, pid: int) -> bool:
        """End that process over a new connection. False if it will not die."""

    def health(self) -> Health: ...

    def wake(self) -> None:
        """Turn the screen on, where there is one."""

    def reconnect(self, timeout: float) -> None:
        """Wait for a machine that was lost to answer again, fully booted."""

    def reboot(self, timeout: float) -> None:
        """Restart it, and wait until it has booted."""
