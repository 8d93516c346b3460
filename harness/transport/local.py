"""Programs and files on this machine."""

import contextlib
import fcntl
import os
import select
import shutil
import signal
import subprocess
import tempfile
import time
from collections import deque
from collections.abc import Mapping, Sequence
from pathlib import Path

from harness.errors import RackError
from harness.transport import Exit
from harness.transport.log import CappedLog

_CHUNK = 1 << 20
_GLANCE = 0.1
_KILL_WAIT = 5.0
# Its input is a pipe that only we hold, so it fires however we die, by kill -9 too.
_GUARD = ["/bin/sh", "-c", "trap '' HUP INT TERM; read line; kill -9 0"]


class PipedProcess:
    """A program in a process group of its own, which ends when this process does.

    Ctrl-C at the terminal does not reach that group, so it is never taken for a crash.
    """

    def __init__(
        self,
        argv: Sequence[str],
        env: Mapping[str, str] | None = None,
        cwd: str | None = None,
        inherited: Mapping[str, str] = os.environ,
    ) -> None:
        self._guard = subprocess.Popen(
            _GUARD,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        try:
            self._child = subprocess.Popen(
                argv,
                env={**inherited, **(env or {})},
                cwd=cwd,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                bufsize=0,
                process_group=self._guard.pid,
            )
        except (OSError, ValueError) as error:
            self._guard.communicate()
            raise RackError(f"cannot start {argv[0]}: {error}") from error
        self._pipes = [p for p in (self._child.stdin, self._child.stdout, self._child.stderr) if p]
        self._input, self._output, self._errors = (pipe.fileno() for pipe in self._pipes)
        for pipe in self._pipes:
            os.set_blocking(pipe.fileno(), False)
            with contextlib.suppress(AttributeError, OSError):
                fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _CHUNK)
        self._reading = {self._output, self._errors}
        self._received: deque[bytes] = deque()
        self._log = CappedLog()

    def send(self, data: bytes | memoryview, deadline: float) -> None:
        rest = memoryview(data).cast("B")
        while rest and not self._pipes[0].closed:
            try:
                rest = rest[os.write(self._input, rest) :]
            except BlockingIOError:
                if self._child.poll() is not None:
                    return
                self._pump(_glance(deadline), writing=True)
            except BrokenPipeError:
                return

    def close_input(self) -> None:
        """The program reads the end of its standard input."""
        self._pipes[0].close()

    def receive(self, deadline: float) -> bytes:
        while not self._received and self._output in self._reading:
            # A child of the program may hold the pipe open after the program has ended.
            ended = self._child.poll() is not None
            wait = 0 if ended else _glance(deadline)
            if not self._pump(wait) and ended:
                break
            if ended and time.monotonic() > deadline:
                break
        return self._received.popleft() if self._received else b""

    def take_log(self) -> str:
        self._pump(0)
        return self._log.take()

    def wait(self, deadline: float) -> Exit:
        while self._child.poll() is None:
            self._pump(min(_glance(deadline), 0.005))
        status = self._child.returncode
        if status < 0:
            return Exit(signal=-status)
        return Exit(code=status)

    def close(self) -> None:
        if self._guard.returncode is not None:
            return
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._guard.pid, signal.SIGKILL)
        self._child.kill()
        self._guard.communicate()
        # A process that is stuck inside a GPU's kernel driver cannot be reaped.
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._child.wait(_KILL_WAIT)
        self._pump(0)
        self._reading.clear()
        for pipe in self._pipes:
            pipe.close()

    def _pump(self, timeout: float, writing: bool = False) -> bool:
        """Read both outputs, so that the program never blocks on one. Whether anything moved."""
        poller = select.poll()
        for descriptor in self._reading:
            poller.register(descriptor, select.POLLIN)
        if writing:
            poller.register(self._input, select.POLLOUT)
        ready = [descriptor for descriptor, _ in poller.poll(timeout * 1000)]
        for descriptor in self._reading.intersection(ready):
            data = os.read(descriptor, _CHUNK)
            if not data:
                self._reading.remove(descriptor)
            elif descriptor == self._output:
                self._received.append(data)
            else:
                self._log.add(data)
        return bool(ready)


def _glance(deadline: float) -> float:
    left = deadline - time.monotonic()
    if left <= 0:
        raise TimeoutError
    return min(left, _GLANCE)


class LocalTransport:
    """Files are used where they lie."""

    def __init__(self) -> None:
        self._scratch: list[str] = []

    def start(
        self, argv: Sequence[str], env: Mapping[str, str] | None = None, cwd: str | None = None
    ) -> PipedProcess:
        return PipedProcess(argv, env, cwd)

    def push(self, source: Path) -> str:
        if not source.exists():
            raise RackError(f"{source} does not exist")
        return str(source.absolute())

    def pull(self, path: str, target: Path) -> None:
        try:
            shutil.copyfile(path, target)
        except OSError as error:
            raise RackError(f"cannot copy {path}: {error.strerror}") from error

    def scratch(self) -> str:
        try:
            self._scratch.append(tempfile.mkdtemp(prefix="harness-"))
        except OSError as error:
            raise RackError(f"cannot make a temporary folder: {error.strerror}") from error
        return self._scratch[-1]

    def close(self) -> None:
        while self._scratch:
            shutil.rmtree(self._scratch.pop(), ignore_errors=True)
