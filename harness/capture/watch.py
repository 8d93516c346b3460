"""Capture around one run of a workload."""

from collections.abc import Mapping
from dataclasses import dataclass

from harness.capture.calls import Calls
from harness.capture.launches.gather import launches_of
from harness.capture.library import NAME, Keeping, Recording
from harness.capture.steps import steps_of
from harness.capture.usage import usage_of
from harness.errors import HarnessError
from harness.transport import Transport
from harness.transport.local import LocalTransport

# A program built with AddressSanitizer stops before `main` if anything else is preloaded.
_SANITIZER = "ASan runtime does not come first"
_LINKER_REFUSALS = ("CANNOT LINK", "cannot be preloaded", "Error ")


@dataclass(frozen=True)
class Unwatched:
    """Why capture has no calls to show."""

    reason: str
    interfered: bool = False
    """Whether the library may have spoilt the run, which must then be made again without it."""
    gap: bool = False
    """Whether the program was watched and its journal was lost, failed calls and all."""


class Watch:
    def __init__(
        self, transport: Transport, folder: str, abi: str, keeping: Keeping | None = None
    ) -> None:
        self._local = isinstance(transport, LocalTransport)
        self._recording = Recording(transport, folder, keeping)
        self._keeping = keeping
        self._trouble: str | None = None
        self.environment: Mapping[str, str] = {}
        """The variables for the run on the GPU."""
        try:
            self.environment = self._recording.prepare(abi)
        except (HarnessError, OSError) as error:
            self._trouble = str(error)

    def collect(self, log: str, segfaulted: bool) -> Calls | Unwatched:
        """Call it once the program has ended, while its folder is still there."""
        if self._trouble:
            return Unwatched(self._trouble)
        try:
            journal = self._recording.collect()
        except (HarnessError, OSError) as error:
            return Unwatched(f"its journal could not be read: {error}", gap=True)
        if not journal.whole:
            return Unwatched("its journal is incomplete", gap=True)
        if all(entry.name == "lookup" for entry in journal.entries):
            # Android's linker gives up on a 32-bit program that is to preload a 64-bit library.
            if any(map(_refuses, log.splitlines())):
                return Unwatched("the library does not load into this program", interfered=True)
            # A library with a variable called vkCreateInstance gets our function, and writes to it.
            if segfaulted and journal.entries:
                reason = "with it, the program crashed while looking up the driver's functions"
                return Unwatched(reason, interfered=True)
            if not journal.started:
                return Unwatched("the program is static, or did not start")
        launches = None
        if self._keeping:
            launches = launches_of(journal, self._keeping.file, self._local)
        return Calls(steps_of(journal), usage_of(journal), journal.end, self._local, launches)


def _refuses(line: str) -> bool:
    return _SANITIZER in line or (NAME in line and any(each in line for each in _LINKER_REFUSALS))
