"""What one check works with: requests, fresh ids, and the few objects that every API has."""

import itertools
import random
import struct
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from harness.devices.device import Connection
from harness.devices.link import DriverFailed, Refused
from harness.gpu.errors import Unsupported
from harness.results.cell import Api
from harness.runner.protocol import Record


class Mismatch(Exception):
    """The runner answered, but not as the protocol says."""


def same(what: str, found: object, wanted: object) -> None:
    if found == wanted:
        return
    if isinstance(found, bytes) and isinstance(wanted, bytes) and len(found) == len(wanted):
        at = next(at for at in range(len(found)) if found[at] != wanted[at])
        what = f"{what} from byte {at}"
        found, wanted = found[at : at + 8].hex(), wanted[at : at + 8].hex()
    raise Mismatch(f"{what}: got {found!r:.200}, expected {wanted!r:.200}")


def holds(claim: str, truth: object) -> None:
    if not truth:
        raise Mismatch(f"expected that {claim}")


def words(numbers: Iterable[int]) -> bytes:
    return b"".join(struct.pack("<I", number & 0xFFFFFFFF) for number in numbers)


def noise(size: int) -> bytes:
    return random.Random(size).randbytes(size)


class Trial(ABC):
    """Each API has a subclass, which knows the fields of its requests."""

    checks: Sequence["Check"]

    def __init__(self, connection: Connection, api: Api, timeout: float) -> None:
        self.link, self.driver, self.api = connection.link, connection.driver, api
        self._timeout = timeout
        self._ids = itertools.count(1)

    def ask(self, op: str, /, **fields: Any) -> Record:
        return self.link.request(op, self._timeout, **fields)

    def open(self) -> None:
        self.ask("open", **self.driver.open_fields())

    def fresh_id(self) -> int:
        return next(self._ids)

    def make(self, op: str, /, **fields: Any) -> int:
        number = self.fresh_id()
        self.ask(op, id=number, **fields)
        return number

    def refuses(self, what: str, op: str, /, **fields: Any) -> None:
        try:
            self.ask(op, **fields)
        except Refused:
            return
        except DriverFailed as error:
            raise Mismatch(f"{what} was not refused, and {error}") from error
        raise Mismatch(f"{what} was not refused")

    def fails(self, call: str, op: str, /, **fields: Any) -> DriverFailed:
        try:
            self.ask(op, **fields)
        except DriverFailed as error:
            same("the call that failed", error.call, call)
            holds("it has an error code", error.code != 0)
            return error
        raise Mismatch(f"{call} did not fail")

    def require(self, feature: str) -> None:
        if feature not in self.driver.profile.features:
            raise Unsupported(f"the device lacks {feature}")

    def buffer(self, data: bytes, mappable: bool = False) -> int:
        number = self.make("buffer", **self.buffer_fields(len(data), mappable))
        self.ask("write", id=number, data=data)
        return number

    def holds_bytes(self, buffer: int, wanted: bytes, **fields: Any) -> None:
        same("the buffer", self.ask("read", id=buffer, size=len(wanted), **fields)["data"], wanted)

    def image(self, kind: str, bounds: Sequence[int], data: bytes) -> int:
        """Four unsigned bytes a texel. `kind` is "2d", "3d" or "array"."""
        self.require("images")
        fields = {"extent": bounds, "texel": 4, **self.image_fields(kind)}
        if kind == "array":
            fields |= {"extent": [*bounds[:2], 1], "layers": bounds[2]}
        number = self.make("image", **fields)
        self.ask("write", id=number, origin=[0, 0, 0], region=bounds, data=data)
        return number

    def texels(self, image: int, region: Sequence[int], origin: Sequence[int] = (0, 0, 0)) -> bytes:
        return bytes(self.ask("read", id=image, origin=origin, region=region)["data"])

    @abstractmethod
    def buffer_fields(self, size: int, mappable: bool = False) -> Record: ...

    @abstractmethod
    def image_fields(self, kind: str) -> Record:
        """The API's own, for `image`."""

    @abstractmethod
    def kernel(self, name: str, **fields: Any) -> int:
        """That of a file in the API's folder of kernels."""

    def affine(self, **fields: Any) -> int:
        """A kernel that replaces each word w of a buffer with w * factor + its index."""
        return self.kernel("affine", **fields)

    @abstractmethod
    def affine_launch(
        self, kernel: int, buffer: int, factor: int, grid: Sequence[int]
    ) -> Record: ...


Check = Callable[[Trial], None]


def after_affine(start: int, count: int, factors: Iterable[int]) -> bytes:
    """What a buffer of `count` words, all `start`, holds after launches with these factors."""
    values = [start] * count
    for factor in factors:
        values = [(value * factor + index) & 0xFFFFFFFF for index, value in enumerate(values)]
    return words(values)
