"""Hides secrets in exports. A run that was imported, or stored by release 0.1.0, may hold some."""

from collections.abc import Iterable
from dataclasses import replace

from harness.devices.inventory import load_inventory
from harness.errors import InputError
from harness.project import inventory_in, project_root
from harness.report.markdown import escape
from harness.results.deletions import read_deletions
from harness.results.private import Mask, Private
from harness.results.store import Store


def mask_for(store: Store, runs: Iterable[str]) -> Mask:
    """A broken inventory stops the export only if one of these runs was stored unmasked."""
    inventory = inventory_in(project_root())
    try:
        private = Private.of(load_inventory(inventory) if inventory else ())
    except InputError:
        if any(store.info(run).imported or not read_deletions(store, run) for run in runs):
            raise
        private = Private.of(())
    return Mask(private)


def masked_markdown(text: str, mask: Mask) -> str:
    secrets = mask.private.secrets
    return Mask(replace(mask.private, secrets=(*secrets, *map(escape, secrets)))).data(text)
