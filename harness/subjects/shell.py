"""Shell scripts on a device, through any transport."""

import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from harness.errors import RackError
from harness.subjects.variables import needed_variables
from harness.transport import Exit, Process, Transport
from harness.transport.local import LocalTransport, PipedProcess
from harness.transport.log import CappedLog

TIMEOUT = 60.0


def start(
    transport: Transport, script: str, *args: str, env: Mapping[str, str] | None = None
) -> Process:
    """The arguments are $1 and on. Both outputs come as one, in the order they were written."""
    argv = ["sh", "-c", f"exec 2>&1 </dev/null\n{script}", "sh", *args]
    if isinstance(transport, LocalTransport):
        return PipedProcess(argv, env, inherited=needed_variables())
    return transport.start(argv, env)


def follow(process: Process, deadline: float, take: Callable[[bytes], None]) -> Exit | None:
    """Passes on its output until it ends. None if the deadline comes first."""
    try:
        while data := process.receive(deadline):
            take(data)
            # A program that never stops printing never makes `receive` wait.
            if time.monotonic() > deadline:
                return None
        return process.wait(deadline)
    except TimeoutError:
        return None


def attempt(
    transport: Transport, script: str, *args: str, timeout: float = TIMEOUT
) -> tuple[bool, str]:
    """Whether a script succeeded, and what it printed."""
    log = CappedLog(1 << 20)
    process = start(transport, script, *args)
    try:
        status = follow(process, time.monotonic() + timeout, log.add)
    finally:
        process.close()
    if status is None:
        raise RackError(f"the device's shell gave no answer within {timeout:g} s")
    return status.code == 0, log.take().strip()


def run(transport: Transport, what: str, script: str, *args: str, timeout: float = TIMEOUT) -> str:
    """What a script printed. If it fails, RackError says that the device cannot do `what`."""
    succeeded, text = attempt(transport, script, *args, timeout=timeout)
    if not succeeded:
        raise RackError(f"cannot {what}: {text[-500:]}")
    return text


def read_output(transport: Transport, path: str, most: int) -> bytes | None:
    """The file that a program wrote, or None if it wrote none. `most` is in bytes."""
    written, size = attempt(transport, 'wc -c <"$1"', path)
    if not written:
        return None
    if int(size.split()[-1]) > most:
        raise RackError(f"the output is over the {most >> 20} MiB that is compared")
    with tempfile.TemporaryDirectory(prefix="harness-") as folder:
        transport.pull(path, Path(folder, "output"))
        return Path(folder, "output").read_bytes()
