"""The `settings` fact, which changes when a device's entry in devices.yaml runs cases otherwise."""

import fcntl
import hashlib
import secrets
from collections.abc import Mapping
from pathlib import Path

from harness.results.lines import dump

DEFAULT = "default"


def settings_hash(results: Path, settings: Mapping[str, str]) -> str:
    """Hashes the settings with a private key, since cells are public and values are not."""
    if not settings:
        return DEFAULT
    text = dump(sorted(settings.items()))
    return hashlib.blake2s(text, key=_key(results / ".private"), digest_size=4).hexdigest()


def _key(folder: Path) -> bytes:
    """Returns the store's key. Hashes compare only under one key, so it is kept with the runs."""
    path = folder / "key"
    if not path.exists() or not path.stat().st_size:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / ".gitignore").write_text("*\n")
        with path.open("ab") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            if not path.stat().st_size:
                file.write(secrets.token_bytes(32))
    return path.read_bytes()[:32]
