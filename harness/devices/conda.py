"""Software drivers and runtimes from conda-forge, installed once into the cache, without root."""

import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.cache import CacheUnusable, cache_folder
from harness.environments import environment
from harness.errors import RackError
from harness.waits import file_lock, waiting_for

RATTLER = "py-rattler>=0.27,<0.31"
"""What installs from conda-forge. It is 90 MB, so it is itself fetched on first need."""
INSTALL_TIMEOUT = 1800.0
PACKAGES = {"pocl": "ocl-icd", "mesa-lavapipe": "libvulkan-loader"}
"""Each driver, and the loader that is installed with it."""

_SPEC = re.compile(r"(\w[\w.-]*)(?:==?(\w[\w.]*))?", re.ASCII)
_SOLVER = Path(__file__).with_name("conda_solver.py")
_RECEIPT = "harness-receipt.json"
_EXPOSED = ("libvulkan.so*", "libOpenCL.so*", "libstdc++.so.6", "libgcc_s.so.1")


class NoBuild(RackError):
    """The channel has no such package or version for this machine."""


@dataclass(frozen=True)
class Installed:
    prefix: Path
    version: str

    @property
    def libraries(self) -> Path:
        """For LD_LIBRARY_PATH: the loader and the C++ runtime, without shadowing all the rest."""
        return self.prefix / "exposed"


def parse_spec(spec: str) -> tuple[str, str | None]:
    """The package and the version in NAME=VERSION or NAME. Raises ValueError for anything else."""
    match = _SPEC.fullmatch(spec)
    if match is None:
        raise ValueError("must name one conda-forge package and version, as in llama.cpp=9222")
    return match[1].lower(), match[2]


def installed(package: str, version: str | None) -> Installed | None:
    """The finished installation, if there is one. Needs no network."""
    prefix = _prefix(package, version)
    try:
        receipt = json.loads((prefix / _RECEIPT).read_text(encoding="utf-8"))
        # Packages hold their own path, so a cache that has moved must be installed anew.
        if receipt["prefix"] != str(prefix):
            return None
        return Installed(prefix, receipt["version"])
    except (OSError, ValueError, KeyError, TypeError):
        return None


def install(package: str, version: str | None) -> Installed:
    """Installs that version, or with None the newest at the time of the first call.

    The receipt is written last, so an installation that was cut short is never used.
    """
    found = installed(package, version)
    if found:
        return found
    prefix = _prefix(package, version)
    try:
        with file_lock(f"{prefix}.lock", f"install {package}", INSTALL_TIMEOUT):
            return installed(package, version) or _install(package, version, prefix)
    except OSError as error:
        raise CacheUnusable(prefix.parent, error) from None


def available_versions(package: str) -> list[str]:
    """Every version that the channel has for this machine, oldest first."""
    with waiting_for(f"conda-forge's list of {package}"):
        return list(_solve(f"list the versions of {package}", versions=package))


def _prefix(package: str, version: str | None) -> Path:
    kind = "drivers" if package in PACKAGES else "runtimes"
    return cache_folder(kind) / f"{package}-{version or 'default'}"


def _install(package: str, version: str | None, prefix: Path) -> Installed:
    versions = available_versions(package)
    fitting = [v for v in versions if version is None or f"{v}.".startswith(f"{version}.")]
    if not fitting:
        if versions:
            there = f"It has {', '.join(versions)}."
        elif package in PACKAGES:
            there = 'Use "software: system".'
        else:
            there = "Use a build of your own."
        wanted = f"{package}={version}" if version else package
        raise NoBuild(f"conda-forge has no {wanted} for {os.uname().machine}. {there}")
    result = Installed(prefix, version if version in fitting else fitting[-1])
    shutil.rmtree(prefix, ignore_errors=True)
    _download(package, result)
    result.libraries.mkdir()
    for pattern in _EXPOSED:
        for library in (prefix / "lib").glob(pattern):
            (result.libraries / library.name).symlink_to(library)
    receipt = {"version": result.version, "prefix": str(prefix)}
    (prefix / _RECEIPT).write_text(json.dumps(receipt), encoding="utf-8")
    print(f"harness: installed {package} {result.version}", file=sys.stderr, flush=True)
    return result


def _solver_python() -> str:
    """A Python that has rattler."""
    if importlib.util.find_spec("rattler"):
        return sys.executable
    try:
        return str(environment([RATTLER], cache_folder("conda")) / "bin/python")
    except RackError as error:
        raise RackError(f"{error}. Downloads from conda-forge need it. Go online once.") from None


def _solve(what: str, **request: object) -> Any:
    """The solver's result. Its progress goes to this process's standard error."""
    request["channel"] = os.environ.get("HARNESS_CONDA_CHANNEL")
    request["index"] = str(cache_folder("conda") / "index")
    command = [_solver_python(), "-P", str(_SOLVER), json.dumps(request)]
    # The solver ends when its standard input closes, so Ctrl-C need not reach it.
    lifeline, held = os.pipe()
    try:
        ended = subprocess.run(
            command,
            stdin=lifeline,
            stdout=subprocess.PIPE,
            timeout=INSTALL_TIMEOUT,
            check=False,
            start_new_session=True,
        )
        reply = json.loads(ended.stdout.rstrip().rpartition(b"\n")[2])
    except subprocess.TimeoutExpired:
        reply = {"error": f"not done within {INSTALL_TIMEOUT:.0f} s"}
    except ValueError:
        reply = {"error": f"rattler ended with status {ended.returncode}"}
    finally:
        os.close(lifeline)
        os.close(held)
    if "error" in reply:
        raise RackError(f"cannot {what} from conda-forge: {reply['error']}")
    return reply["result"]


def _download(package: str, target: Installed) -> None:
    specs = [f"{package}=={target.version}"]
    if package in PACKAGES:
        specs.append(PACKAGES[package])
    order = {
        "specs": specs,
        "prefix": str(target.prefix),
        "packages": str(cache_folder("conda") / "packages"),
    }
    _solve(f"install {package} {target.version}", install=order)
