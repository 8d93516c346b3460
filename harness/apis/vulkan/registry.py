"""Vulkan's feature and property structures and its extensions.

scripts/vulkan_tables.py writes the tables beside this file.
"""

import json
import math
import re
import struct
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

_FEATURES_2 = 1000059000


@dataclass(frozen=True)
class Structure:
    name: str
    """Without "VkPhysicalDevice"."""
    stype: int
    """0 for the structures of Vulkan 1.0, which have no header."""
    aliases: tuple[str, ...]
    providers: tuple[str, ...]
    """The core version ("VK_VERSION_1_2") and the extensions that have it."""
    members: tuple[tuple[str, str], ...]
    """Names and `struct` codes, where "?" is a VkBool32 and "N" a size_t."""

    @property
    def summary(self) -> bool:
        """Whether it gathers what a core version took over from extensions."""
        return self.name.startswith("Vulkan1")

    def layout(self, pointer_size: int = 8) -> list[tuple[str, str, int]]:
        """Name, code and offset from the end of pNext, with inner structures spelled out.

        A number is aligned to its own size on every ABI that the runner is built for. The last
        row, which has no name, marks the end.
        """
        rows, offset = [], 0
        for name, code in self._flat():
            code = code.replace("N", "Q" if pointer_size == 8 else "I")
            wide = code.replace("?", "I")
            offset += -offset % struct.calcsize(f"<{wide[-1]}")
            rows.append((name, code, offset))
            offset += struct.calcsize(f"<{wide}")
        return [*(row for row in rows if row[0]), ("", "", offset)]

    def _flat(self) -> Iterator[tuple[str, str]]:
        for name, code in self.members:
            if code == "Limits":
                yield "", "0Q"
            if code in ("Limits", "SparseProperties"):
                yield from structures("properties")[code].members
            else:
                yield name, code

    def size(self, pointer_size: int = 8) -> int:
        return self.layout(pointer_size)[-1][2]

    def unpack(self, body: bytes, pointer_size: int = 8) -> dict[str, Any]:
        """The members that the bytes reach, by name."""
        values: dict[str, Any] = {}
        for name, code, offset in self.layout(pointer_size)[:-1]:
            form = f"<{code.replace('?', 'I')}"
            if offset + struct.calcsize(form) > len(body):
                break
            items = [plain(item) for item in struct.unpack_from(form, body, offset)]
            if code == "?":
                values[name] = bool(items[0])
            elif len(items) == 1:
                values[name] = items[0]
            else:
                values[name] = items
        return values


def plain(value: bytes | int | float) -> str | int | float:
    """A value that JSON can hold."""
    if isinstance(value, bytes):
        return value.partition(b"\0")[0].decode(errors="replace").strip()
    return value if math.isfinite(value) else 0.0


@dataclass(frozen=True)
class Extension:
    instance: bool
    promoted: str | None
    needs: tuple[tuple[str, ...], ...]
    """Any one of these sets of versions and extensions."""


def _rows(table: str) -> list[dict[str, Any]]:
    lines = Path(__file__).with_name(f"{table}.jsonl").read_text(encoding="ascii").splitlines()
    return [json.loads(line) for line in lines]


def _standing(structure: Structure) -> int:
    """Where names collide, the core's meaning comes first, then Khronos's, then a vendor's."""
    first = structure.providers[0].split("_")[1]
    if structure.summary:
        return 0
    return {"VERSION": 1, "KHR": 2, "EXT": 3}.get(first, 4)


@cache
def structures(table: str) -> dict[str, Structure]:
    """The "features" or the "properties" structures, by name, in order of standing."""
    found = [
        Structure(
            row["name"],
            row.get("stype", 0),
            tuple(row.get("aliases", ())),
            tuple(row["providers"]),
            tuple(
                (name, code or "?")
                for name, _, code in (member.partition(":") for member in row["members"].split())
            ),
        )
        for row in _rows(table)
    ]
    return {structure.name: structure for structure in sorted(found, key=_standing)}


@cache
def extensions() -> dict[str, Extension]:
    return {
        row["name"]: Extension(
            row.get("instance", False), row.get("promoted"), tuple(map(tuple, row.get("needs", ())))
        )
        for row in _rows("extensions")
    }


@cache
def names(table: str) -> dict[str, dict[str, str]]:
    """By structure and member, the name that a profile uses.

    That is the member's own, with the vendor's suffix where a structure of higher standing has
    it too: "cooperativeMatrix" is Khronos's and "cooperativeMatrixNV" is NVIDIA's.
    """
    taken: set[str] = set()
    result: dict[str, dict[str, str]] = {}
    for structure in structures(table).values():
        suffix = re.sub(r".*(Features|Properties)", "", structure.name)
        own = [member for member, _ in structure.members]
        result[structure.name] = {m: m + suffix if m in taken else m for m in own}
        if not structure.summary:
            taken.update(own)
    return result


def member_name(spelling: str) -> str | None:
    """The feature's name for "Structure.member", under any name that the structure has had."""
    label, _, member = spelling.replace("::", ".").removeprefix("VkPhysicalDevice").partition(".")
    label = re.sub(r"^Storage(8|16)Bit", r"\1BitStorage", label)
    matches = [
        structure
        for structure in structures("features").values()
        if member in names("features")[structure.name]
    ]
    for structure in matches:
        if label in (structure.name, *structure.aliases):
            return names("features")[structure.name][member]
    # Amber shortens some: it leaves out the suffix, or a leading "Shader".
    for structure in matches:
        if label and any(label in name for name in (structure.name, *structure.aliases)):
            return names("features")[structure.name][member]
    return None


def features_in(stype: int, body: bytes) -> frozenset[str]:
    """The features that a captured structure turns on. `stype` 0 is VkPhysicalDeviceFeatures."""
    if stype == _FEATURES_2:
        stype = 0
    for structure in structures("features").values():
        if structure.stype == stype:
            spelled = names("features")[structure.name]
            return frozenset(spelled[name] for name, on in structure.unpack(body).items() if on)
    return frozenset()


def body_with(structure: Structure, features: Collection[str]) -> bytes:
    """A feature structure's bytes with these on and all others off."""
    spelled = names("features")[structure.name].values()
    return b"".join(struct.pack("<I", name in features) for name in spelled)
