"""Programs and kernels, as far as they are alike on every API."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from harness.gpu.arrays import Extent, counts
from harness.gpu.buffer import Buffer
from harness.gpu.context import Context, Handle, Launch
from harness.gpu.errors import CaseError, Unsupported
from harness.gpu.pipeline import Pipeline
from harness.gpu.source import Source
from harness.gpu.timing import Timing, measure
from harness.gpu.trace import Code
from harness.results.cell import Stage
from harness.results.profile import Limits


@dataclass(frozen=True)
class Build:
    """What a case asked to have compiled."""

    source: Source
    options: str = ""
    macros: Mapping[str, str] = field(default_factory=dict)
    target: str | None = None
    cached: bool = False
    validate: bool = True
    own: bool = False
    binary: bool = False
    """Whether the source is what `Program.binary` gave."""
    entry: str | None = None
    """The kernel that is wanted, if that is known: it names a failure to build."""
    before_timing: Callable[[], None] | None = None


@dataclass(frozen=True)
class LocalMemory:
    """An argument for an OpenCL kernel's `local` pointer."""

    nbytes: int


@dataclass(frozen=True)
class Geometry:
    """Exactly one of `grid` and `groups` is set."""

    grid: tuple[int, ...] | None
    groups: tuple[int, ...] | None
    local: tuple[int, ...] | None
    offset: tuple[int, ...] | None


class Program(ABC):
    kernels: tuple[str, ...]
    log = ""
    compile_time = 0.0
    """Seconds in the driver."""
    handle: Handle
    code: Code

    def __init__(self, context: Context, build: Build) -> None:
        self.context, self.build = context, build

    @abstractmethod
    def kernel(
        self,
        name: str | None = None,
        *,
        constants: Mapping[Any, object] | None = None,
        subgroup_size: int | None = None,
        pipeline: Pipeline | None = None,
    ) -> "Kernel":
        """The name may be left out where there is one kernel."""

    @abstractmethod
    def binary(self) -> bytes:
        """The driver's binary on OpenCL, and the SPIR-V on Vulkan."""

    def create_kernels(self) -> None:
        """Creates them all, for a case that launches none."""
        kernels = [self.kernel(name) for name in self.kernels]
        # OpenCL builds a kernel that is too large for the device, and refuses only to launch it.
        for kernel in kernels:
            kernel.check_fits(kernel.local)

    def free(self) -> None:
        """Frees its kernels too."""
        self.context.free(self.handle)

    def choose(self, name: str | None) -> str:
        if name is None and len(self.kernels) == 1:
            return self.kernels[0]
        if name is not None and name in self.kernels:
            return name
        has = f"{self.build.source.name} has {', '.join(self.kernels) or 'no kernel'}"
        if name is not None:
            raise CaseError(f"there is no kernel {name!r}: {has}")
        if self.kernels:
            raise CaseError(f"{has}: choose one with entry=")
        raise CaseError(has)


class Kernel(ABC):
    local: tuple[int, ...] | None = None
    """The local size that the source fixes."""
    max_workgroup: int
    local_memory: int
    """Bytes of local or shared memory that it declares."""

    def __init__(self, program: Program, name: str, handle: Handle, elapsed: int) -> None:
        self.program, self.name, self.handle = program, name, handle
        self.compile_time = program.compile_time + elapsed / 1e9
        """Seconds in the driver, for the program and the kernel."""
        self.run_time = 0.0
        """Seconds that the last `run` outside a batch took on the device, until it was done."""
        self.owns_program = False
        self._context = program.context
        self._context.trace.earn(Stage.COMPILE, handle.code)

    @property
    def log(self) -> str:
        return self.program.log

    def run(
        self,
        *args: object,
        grid: Extent | None = None,
        groups: Extent | None = None,
        local: Extent | None = None,
        offset: Extent | None = None,
        checked: bool = True,
    ) -> None:
        """Launches it and waits, or inside `batch()` adds it to the batch."""
        launch = self.launch(
            *args, grid=grid, groups=groups, local=local, offset=offset, checked=checked
        )
        if self._context.batch is None:
            self.run_time = max(self._context.dispatch([launch])["walls"][0], 1) / 1e9
        else:
            self._context.batch.append(launch)

    def launch(
        self,
        *args: object,
        grid: Extent | None = None,
        groups: Extent | None = None,
        local: Extent | None = None,
        offset: Extent | None = None,
        checked: bool = True,
    ) -> Launch:
        """What `run` would submit. Unchecked, types and limits are left to the driver."""
        if (grid is None) == (groups is None):
            raise CaseError("give either grid (invocations) or groups (workgroups)")
        axes = _axes(grid, "grid"), _axes(groups, "groups"), _axes(local, "local")
        self._context.alive(self.handle)
        return self._launch(args, Geometry(*axes, _axes(offset, "offset", 0)), checked)

    def benchmark(
        self,
        *args: object,
        grid: Extent | None = None,
        groups: Extent | None = None,
        local: Extent | None = None,
        bytes: float | None = None,
        flops: float | None = None,
        name: str | None = None,
        samples: int = 20,
        record: bool = True,
    ) -> Timing:
        """Times one launch, which moves `bytes` and does `flops`. It runs many times over."""
        launch = self.launch(*args, grid=grid, groups=groups, local=local)
        before = self.program.build.before_timing
        timing = measure(self._context, launch, samples, bytes, flops, before)
        if record:
            for measurement in timing.measurements(name or self.name):
                self._context.trace.record(measurement)
        return timing

    def check_fits(self, local: Sequence[int] | None, dynamic: int = 0) -> None:
        """Raises Unsupported unless the device has room for a workgroup and its local memory."""
        limits = self._context.limits
        if local:
            check_local(limits, local, self.max_workgroup, self.name)
        needed = self.local_memory + dynamic
        if needed > limits.local_memory:
            raise Unsupported(
                f"{self.name} needs {needed} bytes of local memory,"
                f" and the device has {limits.local_memory}"
            )

    @abstractmethod
    def binary(self) -> bytes:
        """The program's binary on OpenCL, and the pipeline cache's data on Vulkan."""

    def free(self) -> None:
        if self.owns_program:
            self._context.free(self.program.handle)
        else:
            self._context.free(self.handle)

    @abstractmethod
    def _launch(self, args: Sequence[object], geometry: Geometry, checked: bool) -> Launch: ...


def _axes(value: Extent | None, what: str, least: int = 1) -> tuple[int, ...] | None:
    if value is None:
        return None
    axes = counts(value, what, least)
    if not 1 <= len(axes) <= 3:
        raise CaseError(f"{what} has {len(axes)} axes, and can have 1 to 3")
    return axes


def padded(axes: Iterable[int], length: int = 3, fill: int = 1) -> tuple[int, ...]:
    return (*axes, fill, fill)[:length]


def check_local(limits: Limits, local: Sequence[int], most: int, name: str) -> None:
    axes = zip(local, limits.max_local, strict=False)
    if math.prod(local) > most or any(size > limit for size, limit in axes):
        raise Unsupported(
            f"{name} has workgroups of {tuple(local)}, and the device allows it {most}"
            f" invocations, at most {limits.max_local}"
        )


def check_divides(grid: Sequence[int], local: Sequence[int]) -> None:
    if any(size % part for size, part in zip(grid, local, strict=True)):
        raise CaseError(
            f"the local size {tuple(local)} does not divide the grid {tuple(grid)}."
            " Round the grid up, and have the kernel check its bounds"
        )


def check_elements(buffer: Buffer, wanted: str, parameter: str) -> None:
    """Refuses a buffer whose elements do not fit its parameter.

    numpy's default types are twice as wide as a kernel's, which would look like a wrong GPU.
    """
    narrow = {"float64": ("float32", "float16"), "int64": ("int32", "uint32")}
    if wanted in narrow.get(buffer.dtype.name, ()):
        raise CaseError(
            f"{parameter} holds {wanted}, but the buffer {buffer.dtype}. Convert the array"
            f" with .astype(np.{wanted}), or pass buffer.view(dtype=np.{wanted}) for its raw bytes"
        )


def untyped(value: object, parameter: str, wanted: str | None) -> CaseError:
    """The error for an argument that is nothing a kernel can take."""
    kind = type(value).__name__
    if isinstance(value, int | float):
        usual = "float32" if isinstance(value, float) else "int32"
        fitting = wanted or usual
        return CaseError(f"{parameter}: a Python {kind} has no size. Pass np.{fitting}({value!r})")
    return CaseError(f"{parameter} cannot take a {kind}")
