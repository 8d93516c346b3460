"""A case's scalars as push constants."""

from collections.abc import Sequence

import numpy as np

from harness.gpu.errors import CaseError
from harness.gpu.kernel import untyped
from harness.gpu.pipeline import Push
from harness.gpu.spirv.reflect import Interface, Pushed


def pack_push(values: Sequence[object], interface: Interface, name: str) -> Push | None:
    """Numbers fill the block's members in order. Bytes, or one record, are the block itself."""
    slots = interface.pushed
    if len(values) == 1:
        (only,) = values
        if isinstance(only, Push):
            return only
        if isinstance(only, np.void | np.ndarray) and only.dtype.kind == "V":
            only = only.tobytes()
        if isinstance(only, bytes):
            if -(-len(only) // 4) * 4 < interface.push_size:
                size = interface.push_size
                raise CaseError(f"{name} has {size} bytes of push constants, not {len(only)}")
            return Push(only.ljust(interface.push_size, b"\0"))
    numbers: list[np.generic] = []
    for value in values:
        if not isinstance(value, np.generic | np.ndarray):
            if len(numbers) >= len(slots):
                raise untyped(value, name, None)
            slot = slots[len(numbers)]
            raise untyped(value, f"the push constant {slot.name} of {name}", slot.dtype.name)
        if value.size > max(len(slots), 1):
            raise CaseError(f"{name} got an array. Put it on the device with buffer()")
        numbers += list(np.asarray(value).flat)
    if len(numbers) != len(slots):
        listed = ", ".join(f"{slot.dtype} {slot.name}" for slot in slots[:32]) or "none"
        raise CaseError(
            f"{name} takes {len(slots)} push constants ({listed}), but got {len(numbers)}"
        )
    block = bytearray(interface.push_size)
    for slot, number in zip(slots, numbers, strict=True):
        block[slot.offset : slot.offset + slot.dtype.itemsize] = _bytes(number, slot, name)
    return Push(bytes(block)) if block else None


def _bytes(number: np.generic, slot: Pushed, name: str) -> bytes:
    # GLSL's bool is a uint in a block.
    if number.dtype.kind == "b" and slot.dtype == np.uint32:
        number = number.astype(np.uint32)
    alike = number.dtype.kind in "iu"
    if slot.dtype.kind == "f":
        alike = number.dtype.kind == "f"
    if not alike or number.dtype.itemsize != slot.dtype.itemsize:
        raise CaseError(
            f"the push constant {slot.name} of {name} is {slot.dtype}, not {number.dtype}."
            f" Pass np.{slot.dtype}(...)"
        )
    return number.tobytes()
