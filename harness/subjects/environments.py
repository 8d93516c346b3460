"""A cached virtual environment for each `pip` version."""

import hashlib
import importlib.util
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from harness.cache import cache_folder
from harness.errors import RackError
from harness.subjects.version import is_there
from harness.waits import file_lock

INSTALL_TIMEOUT = 1800


def environment(requirements: Sequence[str], home: Path) -> Path:
    """Made once, by whichever process comes first. Files among the requirements lie in `home`."""
    folder = cache_folder("pip") / _key(requirements, home)
    complete = folder / "requirements"
    with file_lock(f"{folder}.lock", f"install {', '.join(requirements)}"):
        if not (complete.exists() and (folder / "bin/python").exists()):
            shutil.rmtree(folder, ignore_errors=True)
            try:
                _install(folder, requirements, home)
            except RackError:
                shutil.rmtree(folder, ignore_errors=True)
                raise
            complete.write_text("\n".join(requirements), encoding="utf-8")
    return folder


def _key(requirements: Sequence[str], home: Path) -> str:
    key = hashlib.sha256(repr((sys.base_prefix, sys.version, tuple(requirements))).encode())
    for word in requirements:
        # A wheel that was rebuilt under the same name is another version.
        if is_there(home / word) and (home / word).is_file():
            with (home / word).open("rb") as file:
                key.update(hashlib.file_digest(file, "sha256").digest())
        elif word.startswith("."):
            key.update(bytes(home))
    return key.hexdigest()[:16]


def _install(folder: Path, requirements: Sequence[str], home: Path) -> None:
    python = str(folder / "bin/python")
    if importlib.util.find_spec("pip"):
        steps = [[sys.executable, "-m", "venv", "--without-pip", str(folder)]]
        pip = [sys.executable, "-P", "-m", "pip", "--python", python]
    else:
        steps = [[sys.executable, "-m", "venv", str(folder)]]
        pip = [python, "-P", "-m", "pip"]
    steps.append([*pip, "install", "--no-input", "--no-compile", "--quiet", *requirements])
    what = f"cannot install {' '.join(requirements)}"
    for argv in steps:
        try:
            done = subprocess.run(
                argv,
                cwd=home,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=INSTALL_TIMEOUT,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise RackError(f"{what}: pip took over {INSTALL_TIMEOUT} s") from None
        if done.returncode:
            said = (done.stdout + done.stderr).decode(errors="replace").strip().splitlines()
            raise RackError(f"{what}: {' '.join(said[-2:])[-600:]}")
