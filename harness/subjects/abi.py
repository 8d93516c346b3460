"""Which of a version's builds fits a device, and whether a program can start there."""

import os
import re
import struct
from dataclasses import dataclass
from pathlib import Path

from harness.devices.machine import System
from harness.errors import InputError
from harness.subjects.version import Version


@dataclass(frozen=True)
class Processor:
    elf_machine: int
    android: str
    names: tuple[str, ...]
    """What Linux and its distributions call it, `uname -m` first."""


_PROCESSORS = (
    Processor(183, "arm64-v8a", ("aarch64", "arm64")),
    Processor(40, "armeabi-v7a", ("armv7l", "armv8l", "armv7", "armhf", "arm")),
    Processor(62, "x86_64", ("x86_64", "amd64")),
    Processor(3, "x86", ("i686", "i386", "x86")),
    Processor(243, "riscv64", ("riscv64",)),
)
_BY_NAME = {name: kind for kind in _PROCESSORS for name in (kind.android, *kind.names)}
_NARROWER = {183: 40, 62: 3}
_PT_INTERP = 3


def build_folder(version: Version, system: System) -> Path | None:
    """The subfolder for this device. None where the version has no subfolders per ABI."""
    builds = {path.name: path for path in version.path.iterdir() if is_build(path)}
    if not builds:
        return None
    wanted = folder_names(system)
    for name in wanted:
        if name in builds:
            return builds[name]
    raise InputError(
        f"version {version.version} has builds for {', '.join(sorted(builds))}, but this "
        f"device's ABI is {system.facts.abi}. Put a build for it in {version.path / wanted[0]}.",
        version.file,
        version.line,
    )


def is_build(path: Path) -> bool:
    return names_an_abi(path.name) and path.is_dir()


def names_an_abi(name: str) -> bool:
    return re.sub("^(linux|android)-", "", name) in _BY_NAME


def folder_names(system: System) -> list[str]:
    """Returns the names that this device's build folder may have, best first.

    x86_64 names an Android ABI and a Linux one, so a prefix may tell them apart.
    """
    abi = system.facts.abi or ""
    if system.facts.android is None:
        names = _BY_NAME[abi].names if abi in _BY_NAME else (abi,)
        return [prefix + name for name in names for prefix in ("linux-", "")]
    abis = system.raw.get("ro.product.cpu.abilist", abi).split(",")
    found = [prefix + name for name in abis for prefix in ("android-", "")]
    found.append(system.runner_abi)
    if abi in _BY_NAME:
        found += _BY_NAME[abi].names
    return found


def loader_of(program: Path, system: System) -> str | None:
    """The dynamic linker or the interpreter that the device must have to start a program.

    Raises InputError for a program that cannot start there whatever the device has.
    """
    if not os.access(program, os.X_OK) or program.is_dir():
        raise InputError("is not executable. Run chmod +x on it.", program)
    with program.open("rb") as file:
        head = file.read(1 << 16)
    if head.startswith(b"#!"):
        line = head[2:].partition(b"\n")[0]
        if line.endswith(b"\r"):
            raise InputError("has Windows line ends, so it cannot start. Save it with LF.", program)
        return next(iter(os.fsdecode(line).split()), None)
    if not head.startswith(b"\x7fELF"):
        if b"\0" in head[:256]:
            raise InputError("is not a program for Linux or Android. Build it for one.", program)
        return None
    try:
        machine, loader = _read_elf(head)
    except struct.error:
        raise InputError("is cut short. Copy it again.", program) from None
    own = _BY_NAME.get(system.facts.abi or "")
    if own and machine != own.elf_machine and machine != _NARROWER.get(own.elf_machine):
        built = next((p.names[0] for p in _PROCESSORS if p.elf_machine == machine), "another ABI")
        raise InputError(
            f"is built for {built}, but this device's ABI is {system.facts.abi}. "
            f"Put a build for it in a subfolder {system.facts.abi} of the version's folder.",
            program,
        )
    return loader


def _read_elf(head: bytes) -> tuple[int, str | None]:
    """Returns the file's processor, and the path of its dynamic loader if it names one."""
    is_64_bit = head[4:5] == b"\2"
    if is_64_bit:
        file_header, program_header = "<18xH12xQ14xHH", "<I4xQ"
    else:
        file_header, program_header = "<18xH8xI10xHH", "<II"
    machine, table, size, count = struct.unpack_from(file_header, head)
    for index in range(count):
        kind, place = struct.unpack_from(program_header, head, table + size * index)
        if kind == _PT_INTERP:
            return machine, os.fsdecode(head[place:].partition(b"\0")[0]) or None
    return machine, None
