"""The programs that run on a device. A wheel holds each of them, built for every ABI."""

from dataclasses import dataclass
from pathlib import Path

_PACKAGE = Path(__file__).parent.parent


@dataclass(frozen=True)
class Product:
    """A program or a shared library, made of every `.c` file directly in a folder.

    A library exports only what it marks EXPORT. On Android a product may call what `libc.h`
    declares, and nothing else. The macro HARNESS_ABI is the ABI's name.
    """

    name: str
    folder: Path
    shared: bool = False
    flags: tuple[str, ...] = ()


RUNNER = Product("harness-runner", _PACKAGE / "runner/native")
CAPTURE_LIBRARY = Product(
    "libharness-capture.so",
    _PACKAGE / "capture/native",
    shared=True,
    flags=("-fno-builtin", "-fno-strict-aliasing"),
)
MODEL_RUNNER = Product("harness-model", _PACKAGE / "subjects/runtimes/native")
SUM_TOOL = Product("harness-sum", _PACKAGE / "transport/native")

PRODUCTS = (RUNNER, CAPTURE_LIBRARY, MODEL_RUNNER, SUM_TOOL)
