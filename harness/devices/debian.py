"""Debian's packages, unpacked into a folder without root. apt finds them and checks signatures."""

import os
import re
import shutil
import subprocess
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from harness.errors import RackError

TIMEOUT = 1800.0
KEYRING = Path("usr/share/keyrings/debian-archive-keyring.gpg")
_TEMPLATE = Path("usr/share/python-apt/templates/Debian.info")

# The host's own settings still apply, for their proxy. Its hooks and pins are for its own packages.
_SETTINGS = """
#clear APT::Update;
#clear APT::Architectures;
#clear APT::Default-Release;
APT::Architecture "{architecture}";
APT::Architectures {{ "{architecture}"; }};
APT::Install-Recommends "false";
APT::Install-Suggests "false";
APT::Get::AllowUnauthenticated "false";
APT::Sandbox::User "root";
Acquire::AllowInsecureRepositories "false";
Acquire::Languages "none";
Acquire::Retries "1";
Acquire::http::Timeout "20";
Dir::Cache "{folder}";
Dir::Cache::pkgcache "pkgcache.bin";
Dir::State "{folder}";
Dir::State::status "/dev/null";
Dir::Etc::preferences "/dev/null";
Dir::Etc::preferencesparts "/dev/null";
Debug::NoLocking "true";
"""


@dataclass(frozen=True)
class Archive:
    mirror: str
    keyring: Path


class Apt:
    """apt with its state in a folder of its own. The caller holds a lock on that folder.

    Without `source`, a line of sources.list, it reads the host's sources.
    """

    def __init__(self, folder: Path, architecture: str, source: str | None = None) -> None:
        self._folder = folder
        for name in ("lists/partial", "archives/partial"):
            (folder / name).mkdir(parents=True, exist_ok=True)
        settings = _SETTINGS.format(folder=folder, architecture=architecture)
        if source:
            (folder / "sources.list").write_text(source + "\n")
            settings += f'Dir::Etc::sourcelist "{folder}/sources.list";\n'
            settings += 'Dir::Etc::sourceparts "/dev/null";\n'
        (folder / "apt.conf").write_text(settings)
        # Of the host's sources, one that is down need not be the one that matters.
        strictness = ["--error-on=any"] if source else []
        self.run("apt-get", "update", "-qq", *strictness)

    def run(self, program: str, *arguments: str) -> str:
        command = [program, "-c", str(self._folder / "apt.conf"), *arguments]
        return _run(command, self._folder / "archives")

    def version(self, package: str) -> str | None:
        """The upstream version, as in "25.0.7"."""
        match = re.search(r"\| *(?:\d+:)?([\d.]+)", self.run("apt-cache", "madison", package))
        return match[1] if match else None

    def download(self, packages: Sequence[str]) -> list[Path]:
        """With all that they depend on. A download that was cut short goes on where it stopped."""
        self.run("apt-get", "autoclean", "-qq")
        self.run("apt-get", "install", "-qq", "--download-only", *packages)
        return self.downloaded()

    def downloaded(self) -> list[Path]:
        return sorted(self._folder.glob("archives/*.deb"))


def suite(archive: Archive, name: str, architecture: str, state: Path) -> Apt:
    # In a sources.list a space in a path is written as in a URL.
    keyring = str(archive.keyring).replace(" ", "%20")
    source = f"deb [signed-by={keyring} target=Packages] {archive.mirror} {name} main"
    return Apt(state / f"{name}-{architecture}", architecture, source)


def unpack(
    packages: Sequence[Path], root: Path, adjust: Callable[[Path], None] | None = None
) -> None:
    """`root` appears whole and adjusted, or not at all. The packages are then deleted."""
    draft = root.with_name(f".{root.name}.partial")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    largest_first = sorted(packages, key=lambda package: -package.stat().st_size)
    commands = [["dpkg-deb", "--extract", str(package), str(draft)] for package in largest_first]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(_run, commands))
    if adjust:
        adjust(draft)
    shutil.rmtree(root, ignore_errors=True)
    draft.rename(root)
    for package in packages:
        package.unlink()


def find_archive(architecture: str, state: Path) -> Archive:
    """Debian's mirror and keys: from the settings, else the host's, else from the host's archive.

    Ubuntu has neither, but it packages both, and its own keys vouch for those packages.
    """
    if not (shutil.which("apt-get") and shutil.which("dpkg-deb")):
        raise RackError("apt-get and dpkg-deb are not on PATH. Use Debian or Ubuntu, or its image.")
    query = ["indextargets", "--format", "$(REPO_URI)", "Origin: Debian", "Label: Debian"]
    mirrors = os.environ.get("HARNESS_DEBIAN_MIRROR", "").split()
    mirrors = mirrors or _run(["apt-get", *query]).split()
    named = os.environ.get("HARNESS_DEBIAN_KEYRING")
    keyring = Path(named).absolute() if named else "/" / KEYRING
    if named and not keyring.is_file():
        raise RackError(f"HARNESS_DEBIAN_KEYRING names {keyring}, which is not a file.")
    if mirrors and keyring.exists():
        return Archive(mirrors[0], keyring)
    host, root = Apt(state / "host", architecture), state / "host-packages"
    host.run("apt-get", "download", "-qq", "debian-archive-keyring", "python-apt-common")
    unpack(host.downloaded(), root)
    mirrors += host.run("apt-get", *query).split()
    mirrors += re.findall(r"^BaseURI: (\S+)", (root / _TEMPLATE).read_text(), re.MULTILINE)
    if not keyring.exists():
        keyring = root / KEYRING
    return Archive(mirrors[0], keyring)


def _run(command: list[str], folder: Path | None = None) -> str:
    try:
        ended = subprocess.run(
            command,
            cwd=folder,
            env=os.environ | {"LC_ALL": "C"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=TIMEOUT,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise RackError(f"{command[0]} was not done within {TIMEOUT:.0f} s.") from None
    if ended.returncode:
        said = " ".join(ended.stderr.split())[:400]
        raise RackError(
            f"{command[0]} failed: {said} Go online once, or set HARNESS_DEBIAN_MIRROR and "
            "HARNESS_DEBIAN_KEYRING."
        )
    return ended.stdout
