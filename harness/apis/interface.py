"""What the rest of the harness asks of an API.

Each package has a `backend.py`, whose `BACKEND` is an instance of a subclass of `Backend`. A member
with a value or a body here is optional, and mypy names any other that a subclass leaves out.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from harness.capture.launches import model as recorded
from harness.capture.model import Allocation, Shader
from harness.capture.reduce.specimen import Specimen, as_written
from harness.capture.steps import Decoder
from harness.devices.absence import Loader
from harness.devices.driver import Driver
from harness.devices.link import Link
from harness.devices.machine import DriverChoice
from harness.gpu.arrays import Array
from harness.gpu.backing import Window
from harness.gpu.buffer import Buffer, BufferForm
from harness.gpu.conformance.trial import Trial
from harness.gpu.context import Context, Handle, Launch
from harness.gpu.device import Gpu
from harness.gpu.errors import Skipped, Unsupported
from harness.gpu.image import Form, Format
from harness.gpu.kernel import Build, Kernel, Program
from harness.gpu.matrices import MatrixShape
from harness.gpu.source import Language
from harness.results.cell import Measurement
from harness.results.profile import Facts
from harness.runner.protocol import Record


class Backend(Protocol):
    title: str
    """The API's name in a sentence."""

    # Error codes

    error_names: Mapping[int, str]
    device_lost: frozenset[int]
    """The codes that mean that the GPU is gone, which is a `crash`."""
    out_of_memory: frozenset[int]

    def error_name(self, code: int) -> str:
        """The API's own name for a code, or "error N" for one that only its vendor knows."""
        return self.error_names.get(code, f"error {code}")

    # Probing

    loader: Loader
    load_fields: Mapping[str, Any] = {}
    """Those of the `load` request, besides `api`."""
    identity_keys: tuple[str, str, str]
    """What `raw` calls a device's name, its type and its driver's version. "" for none."""
    lists_driver_version: bool = True
    """Whether `strings` is enough to tell a pinned software driver from another."""

    def strings(self, device: Record, pointer_size: int) -> dict[str, Any]:
        """One of the devices that `load` listed, under the API's own names."""

    def is_accelerator(self, raw: Mapping[str, Any]) -> bool:
        """Whether the device says that it is no GPU, so that it is chosen only by name."""
        return False

    def unusable(self, raw: dict[str, Any]) -> str | None:
        """Why, by the device's own word, no case can run on it. It follows the device's name."""
        return None

    def describe(self, link: Link, loaded: Record, index: int, timeout: float) -> Driver:
        """The chosen device's features and limits. Its facts hold the API version alone."""

    # Drivers on this machine

    def software_driver(self, name: str, version: str | None) -> DriverChoice | None:
        """For a device's `software`, installed if need be. None if that does not serve this API."""

    def host_env(self, scratch: Callable[[], str]) -> dict[str, str]:
        """Variables for whichever driver it is. `scratch` gives a folder that is removed later."""
        return {}

    def check_host(self, facts: Facts, env: Mapping[str, str]) -> None:
        """Raises RackError if the driver that answered needs something that this machine lacks."""
        return

    # Features

    extension_pattern: str
    """Matches the name of any extension, also one that is newer than our tables."""

    def feature_names(self) -> frozenset[str]:
        """The API's own names that a case may require."""

    def feature_alias(self, spelling: str) -> str | None:
        """The name that `Profile.features` has for another spelling of a feature."""
        return None

    # Programs

    languages: tuple[Language, ...]
    """What it compiles. The first is that of plain text, and of a path without a suffix."""
    case_suffixes: tuple[str, ...]
    """A file with one of these is a compile case on this API."""
    kernel_suffixes: tuple[str, ...]
    """The files that count toward a case's hash, and that `repro` copies."""
    constants_are_macros: bool = False
    has_local_arguments: bool = False
    """Whether a launch can size a kernel's local memory."""

    def program(self, context: Context, build: Build) -> Program: ...

    def statistics(self, context: Context) -> Iterable[Measurement]:
        """What the compiler says of a case's kernels. Asked past the trace, as the case ends."""
        return ()

    # Buffers

    has_properties: bool = False
    """Whether a context and a buffer take a vendor's properties."""
    has_sub_buffers: bool = False
    """Whether a view is an object of its own. If not, an argument has an offset and a size."""
    counted_objects: Mapping[str, tuple[tuple[str, ...], int]] = {}
    """By the name of a limit in `raw`: the objects that it counts, and how many the runner uses."""

    def buffer_fields(self, context: Context, form: BufferForm) -> tuple[Record, bool]:
        """The fields of the `buffer` request, and whether that buffer can be mapped."""

    def buffer_address(self, context: Context, handle: Handle) -> int:
        raise Unsupported(f"on {self.title}, a buffer has no address")

    def memory_types(self, context: Context) -> dict[int, int]:
        raise Unsupported(f"{self.title} has no memory types")

    def matrix_shapes(self, context: Context) -> list[MatrixShape]:
        raise Unsupported(f"{self.title} has no cooperative matrices")

    def large_buffer_switch(self, context: Context) -> str | None:
        """Advice on how to get past this device's limit for one allocation."""
        return None

    # Images. `uses` are the bits SAMPLED, STORAGE and LINEAR: 0 if the device has no such image.

    rows_are_layers: bool = False
    """Whether a transfer addresses the layers of a 1D image by y, and not by z."""

    def image_format(
        self,
        context: Context,
        dtype: np.dtype[Any],
        channels: int,
        normalized: bool,
        given: Format | None,
    ) -> Format:
        """The format that the case gave, checked, or else the one for these texels."""

    def image_fields(self, context: Context, form: Form) -> tuple[int, Record]:
        """Its uses, and the fields of the `image` request beyond `extent`, `layers` and `texel`."""

    def image_over(self, context: Context, buffer: Buffer, form: Form) -> tuple[int, Handle]:
        """The uses of an image that shares the buffer's memory, and its object, not yet made."""
        raise Unsupported(f"{self.title} has no images over a buffer")

    def sampler_fields(self, context: Context, address: str, filter: str) -> Record:
        """`address` and `filter` of the `sampler` request."""

    # The harness's own kernels

    kernels: Path
    """A folder with `canary`, `pattern` and the kernels of the conformance checks."""
    trial: type[Trial]

    def pattern_options(self, context: Context, huge: bool) -> str:
        """For compiling `pattern`. `huge` says that the buffer is beyond 32-bit offsets."""
        return ""

    def pattern_launch(self, kernel: Kernel, window: Window, rest: Sequence[object]) -> Launch:
        """`pattern` on one window of a buffer. `rest` are its other arguments."""
        view = window.buffer.view(window.start, window.words, np.uint32)
        return kernel.launch(view, *rest, grid=window.grid)

    # Capture, replay and reduce. The defaults suit an API whose driver compiles source text.

    decoder: type[Decoder] = Decoder

    def shader_suffix(self, code: bytes) -> str:
        return self.languages[0].value

    def kernels_in(self, code: bytes) -> tuple[str, ...]:
        """The kernels that source text defines, where the language names them."""
        return ()

    def spirv_complaint(self, spirv: bytes) -> str:
        """Why it is not valid for this API, or nothing."""
        return f"{self.title} takes no SPIR-V"

    def replay(self, shader: Shader, gpu: Gpu, remarks: bool) -> None:
        """Builds it as the program did. With `remarks`, the cell notes what is odd about it."""
        source = shader.code.decode(errors="surrogateescape")
        gpu.compile(source, options=shader.options, name=shader.name + shader.suffix)

    def replay_allocation(self, allocation: Allocation, gpu: Gpu) -> None:
        gpu.allocate(allocation.size)

    def declared(self, launch: recorded.Launch) -> recorded.Declared:
        """The types of a recorded launch's memory, by its kernel's code. Touches no device."""
        raise Skipped(f"launches are not replayed on {self.title}")

    def replayer(self, shader: Shader, gpu: Gpu) -> recorded.Replayer:
        """Builds it as the program did, to run its recorded launches."""
        raise Skipped(f"launches are not replayed on {self.title}")

    def stand_in(self, launch: recorded.Launch) -> recorded.StandIn | None:
        """Another way for the CPU driver to run a launch that it cannot. Raises Unsupported."""
        return None

    def script(
        self,
        launch: recorded.Launch,
        contents: Sequence[Array],
        expected: Iterable[recorded.Expected],
    ) -> dict[str, bytes]:
        """The launch as a script that vendors take, followed by its files. Raises Skipped."""
        return {}

    def claims_file(self, path: Path, code: bytes) -> bool:
        """Whether `harness reduce` takes this file for one of the API's."""
        return path.suffix.lower() in self.case_suffixes

    def specimen_of_file(
        self, shader: Shader, path: Path, entry: str | None, constants: Sequence[str]
    ) -> Specimen:
        """`shader` holds the file's bytes and `--options`. Raises CaseError."""
        return as_written(shader, path, entry, constants)

    def specimens_of_cell(self, shader: Shader, others: Mapping[str, bytes]) -> list[Specimen]:
        """`shader` is what the driver was given, and `others` the rest of the cell's files."""
        return [Specimen(shader)]
