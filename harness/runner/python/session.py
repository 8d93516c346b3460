"""What an open device does alike on both APIs: numbering objects and checking ranges."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any, TypeVar

from harness.runner.protocol import MAX_FRAME, Record
from harness.runner.python.channel import channel
from harness.runner.python.request import Refused, Request

_MAKERS = ("buffer", "view", "image", "sampler", "program", "kernel")
OPS = (*_MAKERS, "fill", "write", "read", "dispatch", "binary", "formats", "free", "reset")
"""Each is a method of a session. A maker also takes an ExitStack, for how to undo its steps."""

# Each launch of a submission takes memory in the driver, and each sample room in the reply.
_MAX_LAUNCHES, _MAX_SAMPLES = 1 << 22, 1 << 20
# What a read holds before the driver copies to it. Many a case expects zeros.
_UNREAD = b"\x7d"

Data = bytes | bytearray
"""A copy writes `bytes` to the device, and reads into a `bytearray`."""


@dataclass
class Object:
    handle: Any
    results: Record = field(kw_only=True, default_factory=dict)
    """For the reply to the request that made it."""
    cleanup: ExitStack = field(init=False)


@dataclass
class Buffer(Object):
    size: int

    def check(self, offset: int, size: int) -> None:
        if offset + size > self.size:
            raise Refused(f"{size} bytes at {offset} lie outside a buffer of {self.size}")


@dataclass
class Image(Object):
    bounds: list[int]
    texel: int


class Sampler(Object):
    pass


class Program(Object):
    pass


T = TypeVar("T", bound=Object)


class Session(ABC):
    def __init__(self) -> None:
        self._objects: dict[int, Object] = {}
        self.cleanup = ExitStack()

    def serve(self, op: str, request: Request) -> Record | None:
        method: Callable[..., Any] | None = getattr(self, op, None)
        if method is None:
            raise Refused(f'this API has no request "{op}"')
        if op not in _MAKERS:
            results: Record | None = method(request)
            return results
        number = request.size("id")
        if not number or number in self._objects:
            raise Refused(f"the id {number} is not free")
        with ExitStack() as cleanup:
            made: Object = method(request, cleanup)
            made.cleanup = cleanup.pop_all()
        self._objects[number] = made
        return made.results

    def get(self, request: Request, name: str, kind: type[T]) -> T:
        number = request.size(name)
        found = self._objects.get(number)
        if not isinstance(found, kind):
            raise Refused(f"there is no {kind.__name__.lower()} {number}")
        return found

    def free(self, request: Request) -> None:
        found = self.get(request, "id", Object)
        del self._objects[request.size("id")]
        found.cleanup.close()
        found.handle = None

    def reset(self, request: Request | None = None) -> None:
        for number in reversed(list(self._objects)):
            self.free(Request({"id": number}))

    def close(self) -> None:
        self.reset()
        self.cleanup.close()

    def fill(self, request: Request) -> None:
        buffer, pattern = self.get(request, "id", Buffer), request.data("pattern")
        offset, size = request.size("offset"), request.size("size")
        if offset % 4 or size % 4 or len(pattern) != 4:
            raise Refused("a fill takes a pattern of 4 bytes, and multiples of 4")
        buffer.check(offset, size)
        if size:
            self.fill_buffer(buffer, offset, size, pattern)

    def write(self, request: Request) -> None:
        self._copy(request, request.data("data"))

    def read(self, request: Request) -> Record:
        target = self.get(request, "id", Object)
        if isinstance(target, Image):
            size = math.prod(request.triple("region")) * target.texel
        else:
            size = request.size("size")
        if size > MAX_FRAME:
            raise Refused(f"{size} bytes do not fit in a reply")
        data = bytearray(_UNREAD) * size
        self._copy(request, data)
        return {"data": data}

    def _copy(self, request: Request, data: Data) -> None:
        image = self.get(request, "id", Object)
        if isinstance(image, Image):
            origin, region = request.triple("origin"), request.triple("region")
            for start, length, bound in zip(origin, region, image.bounds, strict=True):
                if not length or start + length > bound:
                    raise Refused(f"{region} at {origin} lies outside an image of {image.bounds}")
            if len(data) != math.prod(region) * image.texel:
                raise Refused(f"{len(data)} bytes do not fill the region {region}")
            self.copy_image(image, origin, region, data)
            return
        buffer, offset = self.get(request, "id", Buffer), request.size("offset", 0)
        buffer.check(offset, len(data))
        copy = self.copy_mapped if request.number("mapped", 0) else self.copy_buffer
        if data:
            copy(buffer, offset, data)

    def dispatch(self, request: Request) -> Record:
        launches = request.records("launches")
        repeat, samples = request.number("repeat", 1), request.number("samples", 1)
        if not (0 < repeat * len(launches) <= _MAX_LAUNCHES and 0 < samples <= _MAX_SAMPLES):
            raise Refused(f"a dispatch has 1 to {_MAX_LAUNCHES} launches, {_MAX_SAMPLES} samples")
        results: Record = {}
        with ExitStack() as cleanup:
            submit = self.prepare(launches, repeat, bool(request.number("timed", 0)), cleanup)
            for sample in range(samples):
                with channel.quiet(sample > 0):
                    for name, time in submit().items():
                        results.setdefault(name, []).append(time)
        return results

    @abstractmethod
    def prepare(
        self, launches: list[Request], repeat: int, timed: bool, cleanup: ExitStack
    ) -> Callable[[], Record]:
        """Returns the function that runs one sample and gives its `walls`, `starts` and `ends`."""

    @abstractmethod
    def fill_buffer(self, buffer: Buffer, offset: int, size: int, pattern: bytes) -> None: ...

    @abstractmethod
    def copy_buffer(self, buffer: Buffer, offset: int, data: Data) -> None: ...

    @abstractmethod
    def copy_mapped(self, buffer: Any, offset: int, data: Data) -> None: ...

    @abstractmethod
    def copy_image(self, image: Any, origin: list[int], region: list[int], data: Data) -> None: ...
