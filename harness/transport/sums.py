"""The sums of a file on the host, and the program that checks large ones on a device."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import xxhash

from harness.runner.build import build
from harness.runner.products import SUM_TOOL

RECEIPT = 4 << 20
"""The bytes that each dot from the tool stands for."""
_BLOCK = 256 << 10


@dataclass(frozen=True)
class Sums:
    identity: str
    """128 bits, which name the content."""
    check: str
    """What the device must find when it reads its copy back."""


def build_tool(abi: str) -> Path:
    """native/sum.c. Raises RackError if it cannot be built."""
    return build(SUM_TOOL, abi)


def sums_of(path: Path, for_tool: bool) -> Sums:
    """Without the tool the check is SHA-1, the best sum that every Android's toybox has."""
    identity = xxhash.xxh3_128()
    check = xxhash.xxh64() if for_tool else hashlib.sha1(usedforsecurity=False)
    with path.open("rb", buffering=0) as file:
        while block := file.read(_BLOCK):
            identity.update(block)
            check.update(block)
    return Sums(identity.hexdigest(), check.hexdigest())
