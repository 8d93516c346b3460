"""What pip fetches into the cache: a virtual environment, or the wheels for another device."""

import hashlib
import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from harness.cache import cache_folder
from harness.errors import RackError
from harness.waits import file_lock, waiting_for

INSTALL_TIMEOUT = 1800


def environment(requirements: Sequence[str], home: Path) -> Path:
    """Made once, by whichever process comes first. Files among the requirements lie in `home`."""
    folder = cache_folder("pip") / _key(requirements, home)
    complete = folder / "requirements"
    with file_lock(f"{folder}.lock", f"install {', '.join(requirements)}"):
        if not (complete.exists() and (folder / "bin/python").exists()):
            shutil.rmtree(folder, ignore_errors=True)
            try:
                with waiting_for(f"pip to install {' '.join(requirements)}, which is done once"):
                    _install(folder, requirements, home)
            except RackError:
                shutil.rmtree(folder, ignore_errors=True)
                raise
            complete.write_text("\n".join(requirements), encoding="utf-8")
    return folder


def wheels_for(abi: str, requirements: Sequence[str], home: Path) -> list[Path]:
    """The wheels of those very packages for a device with that runner ABI. Nothing is installed."""
    folder = cache_folder("wheels") / f"{abi}-{_key(requirements, home)}"
    with file_lock(f"{folder}.lock", f"download {', '.join(requirements)}"):
        if not folder.exists():
            python = sys.executable
            if not importlib.util.find_spec("pip"):
                python = str(environment(["pip"], home) / "bin/python")
            argv = [python, "-P", "-m", "pip", "download", "--no-input", "--quiet", "--no-deps"]
            argv += ["--only-binary=:all:", *(f"--platform={tag}" for tag in _platforms(abi))]
            with tempfile.TemporaryDirectory(dir=folder.parent) as work:
                what = f"cannot download {' '.join(requirements)} for {abi}"
                with waiting_for(f"pip to download {' '.join(requirements)} for {abi}"):
                    _run([*argv, f"--dest={work}/wheels", *requirements], home, what)
                Path(work, "wheels").rename(folder)
    return sorted(folder.glob("*.whl"))


def _platforms(abi: str) -> list[str]:
    """pip matches a tag exactly, so there is one for each Android API level or glibc release."""
    if abi.startswith("linux-"):
        return [f"manylinux_2_{minor}_{abi.removeprefix('linux-')}" for minor in range(17, 37)]
    return [f"android_{level}_{abi.replace('-', '_')}" for level in range(21, 37)]


def _key(requirements: Sequence[str], home: Path) -> str:
    key = hashlib.sha256(repr((sys.base_prefix, sys.version, tuple(requirements))).encode())
    for word in requirements:
        # A wheel that was rebuilt under the same name is another version.
        if os.path.isfile(home / word):  # noqa: PTH113  (Path's raises for too long a word)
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
    for argv in steps:
        _run(argv, home, f"cannot install {' '.join(requirements)}")


def _run(argv: Sequence[str], home: Path, what: str) -> None:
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
