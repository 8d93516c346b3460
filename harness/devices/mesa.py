"""Debian's builds of Mesa, each installed once into the cache with its own C library."""

import platform
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness.cache import CacheUnusable, cache_folder
from harness.devices import debian
from harness.errors import RackError
from harness.waits import LOG, file_lock

SUITES = ("sid", "trixie", "forky")
"""Searched in this order. The first has the newest Mesa, which is the default."""
PACKAGES = ("mesa-drm-shim", "mesa-vulkan-drivers", "mesa-opencl-icd", "libegl1", "libgles2")
ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
_QEMU_SUITE = "trixie"
"""Its qemu-user is linked statically."""


@dataclass(frozen=True)
class Root:
    """A folder named as in "25.0.7-aarch64"."""

    folder: Path

    @property
    def version(self) -> str:
        return self.folder.name.partition("-")[0]

    @property
    def machine(self) -> str:
        return self.folder.name.partition("-")[2]

    @property
    def libraries(self) -> Path:
        return self.folder / f"usr/lib/{self.machine}-linux-gnu"


def installed(version: str | None, machine: str) -> Root | None:
    """Returns that version if it is installed. Needs no network."""
    cache = cache_folder("mesa")
    if version is None:
        link = cache / f"default-{machine}"
        return Root(link.resolve()) if link.exists() else None
    roots = [Root(folder) for folder in sorted(cache.glob(f"[0-9]*-{machine}"))]
    return next((root for root in roots if _fits(root.version, version)), None)


def install(version: str | None, machine: str) -> Root:
    """Installs that version, or with None the newest at the first call. Raises RackError."""
    root = installed(version, machine)
    if root:
        return root
    with _apt_state(f"install Mesa {version or ''}".strip()) as state:
        return installed(version, machine) or _install(version, machine, state)


def available_versions() -> list[str]:
    """What Debian's archive has today. Raises RackError."""
    with _apt_state("list the versions of Mesa") as state:
        return list(dict.fromkeys(version for version, _ in _offers(platform.machine(), state)))


def cached_versions() -> list[str]:
    return sorted({Root(folder).version for folder in cache_folder("mesa").glob("[0-9]*")})


def qemu(machine: str) -> Path:
    """The host's emulator for that processor, else Debian's."""
    own = shutil.which(f"qemu-{machine}") or shutil.which(f"qemu-{machine}-static")
    if own:
        return Path(own)
    root = cache_folder("mesa") / "qemu"
    if not root.exists():
        with _apt_state("install qemu-user") as state:
            if not root.exists():
                LOG.warning("downloading qemu-user from Debian")
                host = ARCHITECTURES[platform.machine()]
                apt = debian.suite(debian.find_archive(host, state), _QEMU_SUITE, host, state)
                debian.unpack(apt.download(["qemu-user"]), root)
    return root / f"usr/bin/qemu-{machine}"


def _fits(version: str, wanted: str) -> bool:
    return f"{version}.".startswith(f"{wanted}.")


@contextmanager
def _apt_state(work: str) -> Iterator[Path]:
    state = cache_folder("apt")
    try:
        with file_lock(state / "lock", work):
            yield state
    except OSError as error:
        raise CacheUnusable(state, error) from None
    except RackError as error:
        raise RackError(f"cannot {work}: {error}") from None


def _offers(machine: str, state: Path) -> Iterator[tuple[str, debian.Apt]]:
    if platform.machine() not in ARCHITECTURES:
        raise RackError(f"compile-only devices need one of {', '.join(ARCHITECTURES)}.")
    archive = debian.find_archive(ARCHITECTURES[platform.machine()], state)
    for name in SUITES:
        apt = debian.suite(archive, name, ARCHITECTURES[machine], state)
        version = apt.version(PACKAGES[0])
        if version:
            yield version, apt


def _relocate(root: Path) -> None:
    """Rusticl has the places of libclc and clang's headers compiled in. Makes them relative."""
    for library in {path.resolve() for path in root.glob("usr/lib/*/libRusticlOpenCL.so*")}:
        code = library.read_bytes()
        for place in (b"clc/", b"llvm-"):
            code = code.replace(b"/usr/lib/" + place, b"usr/lib//" + place)
        library.write_bytes(code)


def _install(wanted: str | None, machine: str, state: Path) -> Root:
    LOG.warning("looking for Mesa %s in Debian's archive", wanted or "(the newest)")
    others = []
    for version, apt in _offers(machine, state):
        if wanted and not _fits(version, wanted):
            others.append(version)
            continue
        root = Root(cache_folder("mesa") / f"{version}-{machine}")
        if not root.folder.exists():
            LOG.warning("downloading Mesa %s for %s, about 120 MB", version, machine)
            packages = apt.download(PACKAGES)
            LOG.warning("unpacking %d packages", len(packages))
            debian.unpack(packages, root.folder, _relocate)
            LOG.warning("installed Mesa %s", version)
        if wanted is None:
            link = root.folder.with_name(f"default-{machine}")
            link.unlink(missing_ok=True)
            link.symlink_to(root.folder.name)
        return root
    raise RackError(f'Debian\'s archive has only {", ".join(others)}. Give "mesa" one of those.')
