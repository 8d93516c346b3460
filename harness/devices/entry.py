"""One device of the inventory, as its owner described it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum


class Kind(StrEnum):
    LOCAL = "local"
    SOFTWARE = "software"
    ADB = "adb"
    SSH = "ssh"

    @property
    def remote(self) -> bool:
        """Whether the device is another computer than the one that runs the cases."""
        return self not in (Kind.LOCAL, Kind.SOFTWARE)


@dataclass(frozen=True)
class Entry:
    name: str
    kind: Kind
    address: str = ""
    """The serial, the ssh destination, or the software driver such as "pocl=7.1"."""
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
