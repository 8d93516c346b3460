"""One device of the inventory, as its owner described it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum


class Kind(StrEnum):
    LOCAL = "local"
    SOFTWARE = "software"
    COMPILE_ONLY = "compile_only"
    ADB = "adb"
    SSH = "ssh"

    @property
    def remote(self) -> bool:
        """Whether the device is another computer than the one that runs the cases."""
        return self in (Kind.ADB, Kind.SSH)

    @property
    def on_cpu(self) -> bool:
        """Whether it has no hardware of its own, and shares this machine's cores with its like."""
        return self in (Kind.SOFTWARE, Kind.COMPILE_ONLY)


@dataclass(frozen=True)
class Entry:
    name: str
    kind: Kind
    address: str = ""
    """The serial, the ssh destination, a software driver ("pocl=7.1") or a compile-only GPU."""
    adb_server: str | None = None
    gpu: str | None = None
    optional: bool = False
    allow_software: bool = False
    allow_reboot: bool = False
    native: bool = True
    """False for `runner: python`, which only this machine can use."""
    host: str | None = None
    """The id of the `--tx` host that reaches this device, where this one does not."""
    tags: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    mesa: str | None = None
    """The version for a compile-only GPU. None for the default."""
    label: str | None = None
    """What people call it, such as "Galaxy S23". The site shows it and finds it by it."""
