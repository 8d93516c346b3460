"""The capture library, and its journal on a device."""

import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

from harness.capture.journal import Journal, read_journal
from harness.errors import RackError
from harness.runner.build import build
from harness.runner.products import CAPTURE_LIBRARY
from harness.transport import Transport
from harness.transport.log import CappedLog

NAME = CAPTURE_LIBRARY.name
SOURCES = CAPTURE_LIBRARY.folder
_TIMEOUT = 60.0
_STAMP = 'HARNESS_STAMP=1 HARNESS_JOURNAL="$1/journal" LD_PRELOAD="$1/$2" sh -c :'


def build_library(abi: str) -> Path:
    """Raises InputError for an unknown ABI, and RackError if it cannot be built."""
    return build(CAPTURE_LIBRARY, abi)


class Recording:
    """One journal, in a new folder under `parent` on the device. Trouble raises RackError."""

    def __init__(self, transport: Transport, parent: str) -> None:
        self._transport = transport
        self._folder = f"{parent}/.harness-capture"

    def prepare(self, abi: str, check: bool = True) -> Mapping[str, str]:
        """The variables that make a program record.

        `check` first tries the library on the device's shell, which must be of that ABI.
        """
        library = self._transport.push(build_library(abi))
        # LD_PRELOAD cannot hold a path with a space, as the cache's may be. Hence the link.
        script = 'mkdir "$1" && ln -s "$3" "$1/$2" && : >"$1/journal" && : >"$1/journal.whole"'
        script += f' && {_STAMP} && [ -s "$1/journal" ]' * check
        works, said = self._shell(script, library)
        if not works:
            raise RackError(f"the capture library does not load here: {said or 'no reason given'}")
        return {
            "LD_PRELOAD": f"{self._folder}/{NAME}",
            "HARNESS_JOURNAL": f"{self._folder}/journal",
        }

    def collect(self) -> Journal:
        """What the program did up to now."""
        whole, _ = self._shell(f'{_STAMP}; [ -e "$1/journal.whole" ]')
        with tempfile.TemporaryDirectory(prefix="harness-") as name:
            self._transport.pull(f"{self._folder}/journal", Path(name, "journal"))
            return read_journal(Path(name, "journal").read_bytes(), whole)

    def _shell(self, script: str, *more: str) -> tuple[bool, str]:
        argv = ["sh", "-c", f"exec 2>&1\n{script}", "sh", self._folder, NAME, *more]
        process, log = self._transport.start(argv), CappedLog()
        deadline = time.monotonic() + _TIMEOUT
        try:
            while data := process.receive(deadline):
                log.add(data)
            return process.wait(deadline).code == 0, log.take().strip()[-500:]
        except TimeoutError:
            raise RackError(f"the device's shell gave no answer within {_TIMEOUT:g} s") from None
        finally:
            process.close()
