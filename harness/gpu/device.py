"""The object that a case is given: one device, through one API, for the length of one case."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from harness.devices.device import Connection
from harness.devices.features import UnknownFeature, resolve
from harness.devices.link import DriverFailed, RunnerLost
from harness.errors import HarnessError
from harness.gpu.arrays import Array, Extent, count, counts, device_array, device_dtype
from harness.gpu.backing import HUGE, Backing
from harness.gpu.buffer import Buffer, new_buffer
from harness.gpu.context import Context, Launch, Memory
from harness.gpu.errors import CaseError, DriverError, Unsupported
from harness.gpu.image import Format, Image, form_of, image_over, new_image
from harness.gpu.judge import judge, within_reach
from harness.gpu.kernel import Build, Kernel, LocalMemory, Program
from harness.gpu.matrices import MatrixShape
from harness.gpu.pipeline import Pipeline
from harness.gpu.sampler import Sampler
from harness.gpu.source import Language, Source, load, macros
from harness.gpu.timeouts import Timeouts
from harness.gpu.trace import Fault, Trace
from harness.results.cell import Measurement, Observation, Outcome, Stage
from harness.results.profile import Facts, Limits, Profile

SAFE_SHARE = 0.25
"""How much of the device's free RAM a case may take without endangering anything else on it."""

Text = Path | str | bytes


class Gpu:
    """Making one touches nothing. See docs/reference/case-api.md."""

    def __init__(
        self,
        connection: Connection,
        timeouts: Timeouts | None = None,
        before_timing: Callable[[], None] | None = None,
    ) -> None:
        self.api = connection.driver.profile.api
        self.driver, self.pointer_size = connection.driver, connection.link.pointer_size
        self._trace = Trace(connection.link, self.api, timeouts or Timeouts())
        self._context = Context(self._trace, connection.driver)
        self._backend = self.api.backend
        self._before_timing = before_timing
        self._backing: dict[bool, Backing] = {}
        self._served = connection.link.served
        self._started, self._start = datetime.now(UTC), time.monotonic()
        self._observation: Observation | None = None

    def __repr__(self) -> str:
        return f"Gpu({self.driver.profile.facts.gpu}, {self.api})"

    @cached_property
    def facts(self) -> Facts:
        return self._reported().facts

    @cached_property
    def limits(self) -> Limits:
        return self._reported().limits

    @cached_property
    def features(self) -> frozenset[str]:
        return self._reported().features

    @cached_property
    def raw(self) -> Mapping[str, Any]:
        return self._reported().raw

    def _reported(self) -> Profile:
        """A check on what the device reports is a check on the device."""
        self._trace.asked = True
        return self.driver.profile

    @property
    def in_driver(self) -> bool:
        """Whether a request is in flight."""
        return self._trace.in_flight

    def stop(self, reason: HarnessError) -> None:
        """Every later request raises this. Any thread may call it, and it does not wait."""
        self._trace.stopped = reason

    def require(self, *features: str) -> None:
        """Enables them, or ends the case as `unsupported`."""
        if not all(isinstance(name, str) for name in features):
            raise CaseError('require takes names, as in require("fp16", "images")')
        try:
            self._context.require([resolve(name, self._context.features) for name in features])
        except UnknownFeature as error:
            raise CaseError(str(error)) from None

    def compile(
        self,
        source: Text,
        *,
        entry: str | None = None,
        options: str = "",
        defines: Mapping[str, object] | None = None,
        constants: Mapping[Any, object] | None = None,
        subgroup_size: int | None = None,
        pipeline: Pipeline | None = None,
        **rest: Any,
    ) -> Kernel:
        """One kernel, with its pipeline. Takes the other arguments of `program` too."""
        if constants and self._backend.constants_are_macros:
            if not all(isinstance(key, str) for key in constants):
                raise CaseError(
                    f"{self._backend.title} takes constants as macros, so they need names, not ids"
                )
            defines, constants = {**(defines or {}), **constants}, None
        program = self.program(source, options=options, defines=defines, entry=entry, **rest)
        kernel = program.kernel(
            entry, constants=constants, subgroup_size=subgroup_size, pipeline=pipeline
        )
        kernel.owns_program = True
        return kernel

    def program(
        self,
        source: Text,
        *,
        options: str = "",
        defines: Mapping[str, object] | None = None,
        name: str | None = None,
        target: str | None = None,
        cached: bool = False,
        validate: bool = True,
        entry: str | None = None,
    ) -> Program:
        """An OpenCL program or a Vulkan shader module, to take several kernels from."""
        if not isinstance(options, str) or "\0" in options:
            raise CaseError(f"options are one string, as the compiler takes them, not {options!r}")
        build = Build(
            load(source, self.api, name),
            options,
            macros(defines),
            target=target,
            cached=cached,
            validate=validate,
            entry=entry,
            before_timing=self._before_timing,
        )
        return self._backend.program(self._context, build)

    def program_from_binary(self, binary: bytes, *, options: str = "") -> Program:
        """The program whose `binary()` this is."""
        source = Source("binary", Language.SPIRV, binary)
        build = Build(source, options, binary=True, before_timing=self._before_timing)
        return self._backend.program(self._context, build)

    def buffer(
        self, array: Array, *, mapped: bool = False, flags: int = 0, memory_type: int | None = None
    ) -> Buffer:
        """A copy of the array."""
        array = device_array(array)
        buffer = new_buffer(self._context, array.shape, array.dtype, mapped, flags, memory_type)
        buffer.write(array)
        return buffer

    def empty(
        self,
        shape: Extent,
        dtype: npt.DTypeLike,
        *,
        mapped: bool = False,
        flags: int = 0,
        memory_type: int | None = None,
    ) -> Buffer:
        """Full of poison, so that a kernel that writes nothing cannot pass."""
        form = counts(shape, "a buffer's shape"), device_dtype(dtype)
        buffer = new_buffer(self._context, *form, mapped, flags, memory_type)
        with self._freed_on_failure(buffer):
            buffer.poison()
        return buffer

    def allocate(
        self,
        nbytes: int,
        *,
        flags: int = 0,
        memory_type: int | None = None,
        properties: Mapping[int, int] | None = None,
    ) -> Buffer:
        """Bytes that the device has been seen to hold, every one of them."""
        self._context.outside_batch("an allocation")
        form = (count(nbytes, "nbytes"),), np.dtype(np.uint8)
        buffer = new_buffer(self._context, *form, False, flags, memory_type, properties)
        if not self.driver.executes:
            return buffer
        huge = buffer.nbytes > HUGE
        # Threads share the kernel that checks, and its status buffer.
        with self._trace.lock, self._freed_on_failure(buffer):
            if huge not in self._backing:
                self._backing[huge] = Backing(self._context, buffer.nbytes)
            self._backing[huge].prove(buffer)
        return buffer

    def memory_types(self) -> dict[int, int]:
        """The VkMemoryPropertyFlags of each ordinary memory type that a buffer can have."""
        return self._backend.memory_types(self._context)

    def matrix_shapes(self) -> list[MatrixShape]:
        """The products that the device's subgroups can make of cooperative matrices."""
        self.require("cooperative_matrix")
        return self._backend.matrix_shapes(self._context)

    @contextmanager
    def _freed_on_failure(self, buffer: Buffer) -> Iterator[None]:
        """The case may catch the error and try again, and has no buffer to free."""
        try:
            yield
        except DriverError:
            with suppress(DriverError):
                buffer.free()
            raise

    def image(
        self,
        array: Array,
        *,
        normalized: bool = False,
        layered: bool = False,
        dimensions: int | None = None,
        format: Format | None = None,
    ) -> Image:
        """A copy of an array of (height, width, channels), or with depth or layers in front."""
        array = device_array(array)
        how = normalized, layered, dimensions, format
        image = new_image(self._context, form_of(self._context, array.shape, array.dtype, *how))
        image.write(array)
        return image

    def empty_image(self, shape: Sequence[int], dtype: npt.DTypeLike, **how: Any) -> Image:
        """Full of poison. Takes the options of `image`."""
        extent = counts(shape, "an image's shape")
        image = new_image(self._context, form_of(self._context, extent, device_dtype(dtype), **how))
        image.poison()
        return image

    def image_over(self, buffer: Buffer, shape: Sequence[int], **how: Any) -> Image:
        """The buffer's memory as (width, channels), or on OpenCL also (height, width, channels)."""
        extent = counts(shape, "an image's shape")
        form = form_of(self._context, extent, buffer.dtype, dimensions=len(extent) - 1, **how)
        return image_over(self._context, buffer, form)

    def sampler(
        self, *, normalized: bool = False, address: str = "edge", filter: str = "nearest"
    ) -> Sampler:
        return Sampler(self._context, normalized, address, filter)

    def local_memory(self, nbytes: int) -> LocalMemory:
        if not self._backend.has_local_arguments:
            raise CaseError(f"on {self._backend.title}, size a shared array with a constant")
        return LocalMemory(count(nbytes, "nbytes"))

    def context_properties(self, properties: Mapping[int, int]) -> None:
        """Adds a vendor's properties to the OpenCL context."""
        if not self._backend.has_properties:
            raise Unsupported(f"on {self._backend.title}, a context has no properties")
        self._context.add_properties([number for pair in properties.items() for number in pair])

    def reopen(self) -> None:
        """Frees every object, and goes on in a new context or logical device."""
        self._backing.clear()
        self._context.start_afresh()

    @contextmanager
    def batch(self) -> Iterator[None]:
        """Kernels that are run inside it go to the device at its end, as one submission."""
        if self._context.batch is not None:
            raise CaseError("a batch cannot be inside another")
        launches: list[Launch] = []
        self._context.batch = launches
        try:
            yield
        finally:
            self._context.batch = None
        self.submit(launches)

    def submit(self, launches: Sequence[Launch], *, repeat: int = 1) -> None:
        """Runs what `kernel.launch` prepared, `repeat` times over, as one submission."""
        self._context.outside_batch("a submission")
        if launches:
            self._context.dispatch(launches, count(repeat, "repeat"))

    def memory(self, *, restart: bool = False) -> Memory:
        """With `restart`, the peak is measured from now on."""
        return self._context.memory(restart)

    def safe_bytes(self) -> int:
        """What a case may allocate without endangering other programs, or its address space."""
        free = min(self.memory().available or self.limits.memory, 1 << 8 * self.pointer_size)
        return int(free * SAFE_SHARE) >> 20 << 20

    def record(
        self,
        name: str,
        value: float,
        unit: str = "",
        *,
        samples: Iterable[float] = (),
        better: str | None = None,
        limit: str | None = None,
    ) -> None:
        """Keeps a measurement with the cell."""
        numbers = [value, *samples]
        if not all(isinstance(n, int | float | np.number) and math.isfinite(n) for n in numbers):
            raise CaseError(f"the measurement {name!r} must be a finite number, not {value!r}")
        if better not in (None, "higher", "lower"):
            raise CaseError(f'better is "higher" or "lower", not {better!r}')
        if not self.driver.stages >= self._trace.passed:
            # A figure from a device that did no work would pass for the GPU's.
            return
        first, *others = map(float, numbers)
        self._trace.record(Measurement(str(name), first, str(unit), tuple(others), better, limit))

    def note(self, text: str) -> None:
        """Keeps a remark with the cell."""
        self._trace.note(str(text))

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        """Puts this name before the message of whatever ends the case inside it."""
        trace, outer = self._trace, self._trace.step
        trace.step = f"{outer}: {name}" if outer else name
        try:
            yield
        except BaseException as error:
            if not trace.failed_step or trace.failed_step[0] is not error:
                trace.failed_step = error, trace.step
            raise
        finally:
            trace.step = outer

    def attempt(self, case: Callable[["Gpu"], None]) -> Observation:
        """Runs a case and judges it. Only an interrupt passes through."""
        try:
            case(self)
        except KeyboardInterrupt:
            self._trace.link.close()
            raise
        except BaseException as error:
            return self.finish(error)
        return self.finish(None)

    def finish(self, error: BaseException | None = None) -> Observation:
        """Judges the case by what it raised, and leaves the runner empty or closed."""
        if self._observation is None:
            trace = self._trace
            with trace.lock:
                if not self.driver.executes:
                    self._add_statistics()
                seen = within_reach(judge(trace, error, self._free_all()), self.driver.stages)
                if self.driver.executes and seen.outcome in (Outcome.PASS, Outcome.UNVERIFIED):
                    # A GPU compiles again for them, so its verdict comes first.
                    self._add_statistics()
                    measurements, notes = tuple(trace.measurements), tuple(trace.notes)
                    seen = replace(seen, measurements=measurements, notes=notes)
                trace.finished = True
            if trace.fatal or trace.faults or seen.outcome.failed or seen.outcome == Outcome.ERROR:
                with suppress(HarnessError, OSError):
                    trace.link.close()
            duration, log = time.monotonic() - self._start, trace.link.take_log()
            if seen.outcome.failed:
                log += trace.link.system_log(duration)
            self._observation = replace(
                seen,
                served=self._served,
                started=self._started.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
                duration=duration,
                log=log,
            )
        return self._observation

    def _add_statistics(self) -> None:
        trace = self._trace
        if trace.fatal or trace.stopped:
            return
        try:
            trace.measurements += list(self._backend.statistics(self._context))
        except (DriverFailed, RunnerLost, HarnessError) as error:
            trace.note(f"Shader statistics are missing: {error}")
            trace.link.close()
            self._context.handles.clear()

    def _free_all(self) -> Fault | None:
        trace, stages = self._trace, {handle.stage for handle in self._context.handles.values()}
        if trace.fatal or trace.stopped or not stages:
            return None
        try:
            trace.request(
                Stage.COMPILE if stages == {Stage.COMPILE} else Stage.ALLOCATION, "reset", {}
            )
        except HarnessError as error:
            fault, trace.fatal = trace.fatal, None
            failed = (each for each in trace.faults if each.error is error)
            return fault or next(failed, Fault(error, Outcome.ERROR, Stage.ALLOCATION))
        return None
