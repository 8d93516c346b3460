"""The devices.yaml with which somebody else gets a device like the one that failed."""

import re
from dataclasses import dataclass

import yaml

from harness.devices.entry import Entry, Kind
from harness.report.redact import Redactor
from harness.results.cell import Cell
from harness.results.secrets import names_a_secret


@dataclass(frozen=True)
class Setup:
    inventory: bytes
    where: str
    """Where the command is to be run."""
    phone: bool
    """Whether the inventory is empty, for `harness devices --add` to fill."""
    env: dict[str, str]
    env_left_out: tuple[str, ...]


def setup_for(cell: Cell, entry: Entry | None, redactor: Redactor) -> Setup:
    """`entry` is None for a cell of another rack, or of a device that has been removed."""
    given = entry.env if entry else {}
    env = {
        name: value
        for name, value in given.items()
        if not value or _can_be_shared(name, value, redactor)
    }
    left_out = tuple(sorted(given.keys() - env.keys()))
    if cell.facts.get("android"):
        return Setup(b"devices:\n", "with such a phone attached", True, env, left_out)
    keys: dict[str, object]
    if entry and entry.kind == Kind.SOFTWARE:
        keys, where = {"software": entry.address}, "on Linux; it needs no GPU"
    elif entry and entry.kind == Kind.COMPILE_ONLY:
        keys, where = {"compile_only": entry.address}, "on Debian or Ubuntu; it needs no GPU"
        # The default moves on, so the version that failed is named.
        version = re.fullmatch(r"Mesa (\d+\.\d+).*", str(cell.facts.get("driver")))
        if version:
            keys["mesa"] = version[1]
    else:
        keys, where = {"local": True}, "on a machine with such a GPU and driver"
        if cell.facts.get("software"):
            keys["allow_software"] = True
        if entry and entry.gpu:
            keys["gpu"] = redactor.text(entry.gpu)
    if entry and not entry.native:
        keys["runner"] = "python"
    if env:
        keys["env"] = env
    text = yaml.safe_dump({"devices": {"failing": keys}}, sort_keys=False)
    return Setup(text.encode(), where, False, env, left_out)


def _can_be_shared(name: str, value: str, redactor: Redactor) -> bool:
    if names_a_secret(name) or "PROXY" in name.upper() or value.startswith(("/", "~")):
        return False
    return redactor.text(value) == value
