"""The processors and C libraries that native code is built for."""

import platform
from dataclasses import dataclass

from harness.errors import InputError


@dataclass(frozen=True)
class Target:
    """An ABI in the compiler's words. Only Android's have a `linker`."""

    triple: str
    flags: tuple[str, ...] = ()
    linker: str | None = None


TARGETS = {
    "arm64-v8a": Target("aarch64-linux-android", linker="/system/bin/linker64"),
    "armeabi-v7a": Target(
        "arm-linux-androideabi",
        ("-mcpu=generic+v7a+vfp3d16", "-rtlib=compiler-rt"),
        "/system/bin/linker",
    ),
    "x86_64": Target("x86_64-linux-android", linker="/system/bin/linker64"),
    # The oldest glibc of each port that boards still run.
    "linux-x86_64": Target("x86_64-linux-gnu.2.17"),
    "linux-aarch64": Target("aarch64-linux-gnu.2.17"),
    "linux-riscv64": Target("riscv64-linux-gnu.2.27"),
}
ABIS = tuple(TARGETS)


def target_of(abi: str) -> Target:
    if abi not in TARGETS:
        raise InputError(f"There is no native runner for {abi!r}. The ABIs are {', '.join(ABIS)}.")
    return TARGETS[abi]


def on_linux() -> bool:
    """Elsewhere, as on a Mac, this machine reaches phones and boards and is no device itself."""
    return platform.system() == "Linux"


def host_abi() -> str:
    """The ABI of this machine. Raises InputError if the native runner has no build for it."""
    if not on_linux():
        raise InputError("That needs Linux on this machine. From here, name a phone or a board.")
    abi = f"linux-{platform.machine()}"
    target_of(abi)
    return abi
