"""The open device of one case: its features, its objects and its submissions."""

import functools
import itertools
import tempfile
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Concatenate, ParamSpec, TypeVar

from harness.devices.driver import Driver
from harness.gpu.errors import CaseError, DriverError, Unsupported, Unverified
from harness.gpu.trace import Code, Trace
from harness.results.cell import Stage
from harness.runner.protocol import Record

_CARRIED_IN_MEMORY = 64 << 20
_P = ParamSpec("_P")
_R = TypeVar("_R")


@dataclass(eq=False)
class Handle:
    """An object in the runner, with what it takes to make it again."""

    op: str
    fields: Record
    stage: Stage = Stage.ALLOCATION
    code: Code | None = None
    parent: "Handle | None" = None
    pieces: Callable[[], Iterable[Record]] = tuple
    """The fields of the reads that cover its content."""
    id: int = 0
    launched: set[object] = field(default_factory=set)
    """The ways in which this kernel has run since it was made."""
    address: int = 0
    """Of a buffer on the device, once the case has asked for it."""

    @property
    def memory(self) -> "Handle":
        """The buffer or image that holds its content: itself, unless it is a view."""
        return self.parent.memory if self.parent else self


@dataclass(frozen=True)
class Launch:
    """A kernel with its arguments and geometry, checked and ready to be submitted."""

    kernel: Handle
    record: Record
    code: Code
    uses: tuple[Handle, ...]
    writes: tuple[Handle, ...]
    """Those of them that the kernel's declarations let it write."""
    variant: object = None
    """What the driver may compile the kernel anew for."""
    misfits: tuple[tuple[str, int], ...] = ()
    """The calls and codes that are the case's fault, since the source hides a parameter's type."""


@dataclass(frozen=True)
class Memory:
    """Bytes of host memory on the device: the runner's now and at its peak, and what is free."""

    resident: int
    peak: int
    available: int


class _PerThread(threading.local):
    batch: list[Launch] | None = None


def _locked(
    method: Callable[Concatenate["Context", _P], _R],
) -> Callable[Concatenate["Context", _P], _R]:
    """Reopening the device makes every object anew, and no other thread may see it half done."""

    @functools.wraps(method)
    def locked(context: "Context", /, *args: _P.args, **kwargs: _P.kwargs) -> _R:
        with context.trace.lock:
            return method(context, *args, **kwargs)

    return locked


class Context:
    def __init__(self, trace: Trace, driver: Driver) -> None:
        self.trace, self.driver = trace, driver
        self.backend = trace.api.backend
        self.limits = driver.profile.limits
        self.features = driver.profile.features
        self.required: set[str] = set()
        self._thread = _PerThread()
        self.handles: dict[int, Handle] = {}
        self._properties: list[int] = []
        self._ids = itertools.count(1)
        self._settled = False

    @property
    def batch(self) -> list[Launch] | None:
        """The launches that this thread has collected, or None outside a batch."""
        return self._thread.batch

    @batch.setter
    def batch(self, launches: list[Launch] | None) -> None:
        self._thread.batch = launches

    @_locked
    def require(self, features: Iterable[str], by: str = "the case") -> None:
        wanted = set(features)
        missing = sorted(wanted - self.features)
        if missing:
            raise Unsupported(f"the device lacks {', '.join(missing)}, which {by} needs")
        if not wanted <= self.required:
            self._settled = False
        self.required |= wanted

    @_locked
    def add_properties(self, pairs: Sequence[int]) -> None:
        self._properties += pairs
        self._settled = False

    @_locked
    def start_afresh(self) -> None:
        self.outside_batch("reopening")
        self._settle()
        self.handles = {}
        self.remake()

    @_locked
    def remake(self) -> None:
        """Makes every object anew from its fields, with its content."""
        self._reopen(self._open_fields())
        self._settled = True

    @_locked
    def request(
        self,
        stage: Stage,
        op: str,
        fields: Record,
        code: Code | None = None,
        timeout: float | None = None,
    ) -> Record:
        self._settle()
        if op in ("write", "fill") and not self.driver.executes:
            return {}
        if op == "read":
            self.need_execution()
        return self.trace.request(stage, op, fields, code, timeout)

    def need_execution(self) -> None:
        """Ends the case on a device that runs nothing, where any result would be made up."""
        if not self.driver.executes:
            raise Unverified("the case needs a device that runs kernels")

    def memory(self, restart: bool = False) -> Memory:
        reply = self.trace.request(Stage.ALLOCATION, "memory", {"restart": int(restart)})
        return Memory(reply["resident"], reply["peak"], reply["available"])

    @_locked
    def create(self, handle: Handle) -> Record:
        self._check_count(handle.op)
        handle.id = next(self._ids)
        self._settle()
        reply = self._make(handle)
        self.handles[handle.id] = handle
        return reply

    def _check_count(self, op: str) -> None:
        for limit, (ops, reserved) in self.backend.counted_objects.items():
            most = self.driver.profile.raw.get(limit, 0)
            if op in ops and 0 < most <= len(self.handles) + reserved:
                alive = sum(handle.op in ops for handle in self.handles.values())
                if alive + reserved >= most:
                    raise Unsupported(
                        f"with {alive} alive, another {op} would pass the device's {limit} of"
                        f" {most}. Free those that the case no longer needs"
                    )

    @_locked
    def alive(self, handle: Handle) -> int:
        """Returns the handle's id. Raises if it has been freed."""
        if self.handles.get(handle.id) is not handle:
            raise CaseError(f"this {handle.op} was freed, or belongs to another case or API")
        return handle.id

    @_locked
    def free(self, handle: Handle) -> None:
        if self.handles.get(handle.id) is not handle:
            return
        self.outside_batch("freeing")
        for child in [other for other in self.handles.values() if other.parent is handle]:
            self.free(child)
        del self.handles[handle.id]
        if self._in_runner(handle):
            self.trace.request(handle.stage, "free", {"id": handle.id}, handle.code)

    def _in_runner(self, handle: Handle) -> bool:
        """A device that only compiles is given no memory, which would be the host's."""
        return handle.stage in self.driver.stages

    def outside_batch(self, what: str) -> None:
        if self.batch:
            raise CaseError(
                f"{what} has to wait for the end of the batch: its kernels have not run"
            )

    def dispatch(
        self, launches: Sequence[Launch], repeat: int = 1, samples: int = 1, timed: bool = False
    ) -> Record:
        codes = list({id(launch.code): launch.code for launch in launches}.values())
        names = ", ".join(dict.fromkeys(code.name for code in codes[:8]))
        files = {name: data for code in codes[:8] for name, data in code.files.items()}
        code = codes[0] if len(codes) == 1 else Code(names, files)
        options = {"repeat": repeat, "samples": samples, "timed": int(timed)}
        try:
            reply = self.submit(launches, Stage.EXECUTION, code, options)
        except DriverError as error:
            if any((error.call, error.code) in launch.misfits for launch in launches):
                raise CaseError(f"an argument does not fit its parameter: {error}") from None
            raise
        self.trace.earn(Stage.EXECUTION, code)
        self.trace.evidence.launched(handle.memory for each in launches for handle in each.writes)
        return reply

    @_locked
    def submit(
        self, launches: Sequence[Launch], stage: Stage, code: Code | None, options: Record
    ) -> Record:
        self._settle()
        for launch in launches:
            for handle in (launch.kernel, *launch.uses):
                self.alive(handle)
        if not self.driver.executes:
            # The case goes on, so that its later kernels are compiled too.
            return {"walls": [0]}
        timeouts = self.trace.timeouts
        timeout = timeouts.at(stage)
        # Drivers put off compiling until a kernel's first launch.
        if any(launch.variant not in launch.kernel.launched for launch in launches):
            timeout = max(timeout, timeouts.compile)
        fields = {"launches": [launch.record for launch in launches], **options}
        reply = self.trace.request(stage, "dispatch", fields, code, timeout)
        for launch in launches:
            launch.kernel.launched.add(launch.variant)
        return reply

    def _make(self, handle: Handle) -> Record:
        handle.launched.clear()
        if not self._in_runner(handle):
            return {}
        fields = {"id": handle.id, **handle.fields}
        return self.trace.request(handle.stage, handle.op, fields, handle.code)

    def _settle(self) -> None:
        """Opens the device with what is required by now, and carries live objects over to it."""
        if self._settled:
            return
        fields = self._open_fields()
        if fields != self.trace.link.opened:
            self._reopen(fields)
        self._settled = True

    def _open_fields(self) -> Record:
        fields = self.driver.open_fields(self.required)
        if self._properties:
            return {**fields, "properties": list(self._properties)}
        return fields

    def _reopen_without_memory(self, fields: Record) -> None:
        trace = self.trace
        # Over its shim PanVK crashes in a process's second vkCreateDevice.
        opens_once = self.driver.profile.raw.get("driverName") == "panvk"
        if opens_once and trace.link.opened and trace.link.alive:
            trace.link.restart()
            trace.request(Stage.LOAD, "load", {"api": str(trace.api), **self.backend.load_fields})
        trace.request(Stage.LOAD, "open", fields)
        for handle in self.handles.values():
            self._make(handle)

    def _reopen(self, fields: Record) -> None:
        if not self.driver.executes:
            self._reopen_without_memory(fields)
            return
        if any(handle.address for handle in self.handles.values()):
            raise CaseError(
                "a new feature reopens the device, which would move the buffers whose address the"
                " case holds. Compile every kernel before taking an address"
            )
        request = self.trace.request
        handles, self.handles = self.handles, {}
        with tempfile.SpooledTemporaryFile(_CARRIED_IN_MEMORY) as kept:
            sizes = [
                kept.write(request(handle.stage, "read", {"id": handle.id, **piece})["data"])
                for handle in handles.values()
                for piece in handle.pieces()
            ]
            request(Stage.LOAD, "open", fields)
            kept.seek(0)
            contents = map(kept.read, sizes)
            for handle in handles.values():
                self._make(handle)
                self.handles[handle.id] = handle
                for piece in handle.pieces():
                    place = {**piece, "size": None, "id": handle.id}
                    request(handle.stage, "write", {**place, "data": next(contents)})
