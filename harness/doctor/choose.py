"""The inventory entries that a command is asked about."""

from collections.abc import Sequence
from pathlib import Path

from harness.devices.entry import Entry
from harness.devices.inventory import default_inventory, load_inventory
from harness.errors import InputError
from harness.project import INVENTORY, inventory_in, project_root
from harness.yamlfile import quoted, suggestion


def inventory_path(named: Path | None) -> Path:
    return named or inventory_in(project_root()) or project_root() / INVENTORY


def chosen_entries(inventory: Path | None, names: Sequence[str] = ()) -> list[Entry]:
    path = inventory_path(inventory)
    if inventory or path.exists():
        entries = load_inventory(path)
    else:
        entries = default_inventory()
    known = [entry.name for entry in entries]
    # Tables mark software and compile-only devices with a last character of their own.
    names = [name if name in known else name.rstrip("*^") for name in names]
    for name in names:
        if name not in known:
            fix = suggestion(name, known) if known else "`harness devices --add` adds phones."
            raise InputError(f"there is no device {quoted(name)}. {fix}")
    return [entry for entry in entries if not names or entry.name in names]
