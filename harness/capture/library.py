"""The capture library, and its journal on a device."""

import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from harness.capture.journal import Journal, read_journal
from harness.devices.fitness import MIN_STORAGE
from harness.errors import RackError
from harness.runner.build import build
from harness.runner.products import CAPTURE_LIBRARY
from harness.transport import Transport
from harness.transport.log import CappedLog

NAME = CAPTURE_LIBRARY.name
SOURCES = CAPTURE_LIBRARY.folder
BUDGET = 2 << 30
REPEATS = 2
"""Launches that are kept of each kernel and shape."""
_SPARE = 4 * MIN_STORAGE
"""What the data leaves free, for the journal and for the device's other work."""
_TIMEOUT = 60.0
_STAMP = 'HARNESS_STAMP=1 HARNESS_JOURNAL="$1/journal" LD_PRELOAD="$1/$2" sh -c :'


@dataclass(frozen=True)
class Keeping:
    """Asks for launches with their data."""

    file: Path
    """On this machine: where the data is brought."""
    budget: int | None = None
    """In bytes. With None it is BUDGET, or as much of that as the device has room for."""
    repeats: int = REPEATS


def build_library(abi: str) -> Path:
    """Raises InputError for an unknown ABI, and RackError if it cannot be built."""
    return build(CAPTURE_LIBRARY, abi)


class Recording:
    """One journal, in a new folder under `parent` on the device. Trouble raises RackError."""

    def __init__(self, transport: Transport, parent: str, keeping: Keeping | None = None) -> None:
        self._transport, self._keeping = transport, keeping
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
            **(self._prepare_data(self._keeping) if self._keeping else {}),
        }

    def _prepare_data(self, keeping: Keeping) -> dict[str, str]:
        _, said = self._shell(': >"$1/data" && set -- $(df -Pk "$1" | tail -n 1) && echo "$4"')
        if not said.isdecimal():
            raise RackError(f"the device does not say how much storage is free: {said}")
        free = int(said) << 10
        budget = keeping.budget or min(BUDGET, free - _SPARE)
        if not 0 < budget <= free - _SPARE:
            needed = max(budget, 0) + _SPARE
            raise RackError(
                f"the device has {free >> 20} MiB of free storage, and recording data needs "
                f"more than {needed >> 20}. Free some, or lower --data-budget."
            )
        return {
            "HARNESS_DATA": f"{self._folder}/data",
            "HARNESS_DATA_BUDGET": str(budget),
            "HARNESS_DATA_REPEATS": str(keeping.repeats),
        }

    def collect(self) -> Journal:
        """What the program did up to now."""
        whole, _ = self._shell(f'{_STAMP}; [ -e "$1/journal.whole" ]')
        if self._keeping:
            self._transport.pull(f"{self._folder}/data", self._keeping.file)
            self._shell('rm "$1/data"')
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
