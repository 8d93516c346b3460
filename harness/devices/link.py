"""The host's end of one runner: requests with deadlines, and a verdict when it stops answering."""

import signal
import time
from collections.abc import Mapping
from typing import Any, NoReturn

from harness.devices.machine import Machine
from harness.errors import HarnessError, RackError
from harness.results.cell import Api, Outcome
from harness.runner import protocol
from harness.runner.protocol import ProtocolError, Record
from harness.transport import Exit

START_TIMEOUT = 60.0
EXIT_TIMEOUT = 10.0
_MAX_GREETING = 1 << 20
_PROMPT = 2.0
_GRACE = 0.25
_STALLS = 3


class DriverFailed(Exception):
    """A driver call returned an error. The runner goes on."""

    def __init__(self, call: str, code: int, log: str = "") -> None:
        super().__init__(f"{call} returned {code}")
        self.call, self.code, self.log = call, code, log


class Refused(HarnessError):
    """The runner would not serve a request. That is the harness's fault or the case's."""


class RunnerLost(Exception):
    """The runner crashed or hung inside a driver. The text reads "SIGABRT in clBuildProgram"."""

    def __init__(
        self,
        message: str,
        outcome: Outcome,
        call: str | None,
        signal: str | None = None,
        backtrace: str = "",
    ) -> None:
        super().__init__(message)
        self.outcome, self.call, self.signal, self.backtrace = outcome, call, signal, backtrace


class ConnectionLost(RackError):
    """The device went away during a request. Only a new boot id can make that a `crash`."""

    def __init__(self, message: str, call: str | None) -> None:
        super().__init__(message)
        self.call = call


class Link:
    """Starts a runner. Once a request has lost it, every later one raises the same error."""

    def __init__(self, machine: Machine, api: Api, env: Mapping[str, str] | None = None) -> None:
        self.served = 0
        self.opened: Record | None = None
        self.lost: Exception | None = None
        self.broken = False
        """Whether it was lost to trouble in the rack, and not to a driver or by `close`."""
        self._machine = machine
        self._boot_id = machine.system().boot_id
        self._call: str | None = None
        self._log = ""
        self._environment = {**machine.driver(api).env, **(env or {})}
        self._start()

    def restart(self) -> None:
        """Puts a new process, with no driver loaded, in the place of this one."""
        self._log = self.take_log()
        self._process.close()
        self.opened = None
        self._start()

    def _start(self) -> None:
        self._buffer = bytearray()
        self._process = self._machine.transport.start(self._machine.runner(), self._environment)
        try:
            hello = self._greeting(time.monotonic() + START_TIMEOUT)
        except BaseException:
            self.close()
            raise
        self.pid: int = hello["pid"]
        self.pointer_size: int = hello["pointer_size"]
        self.runner: str = hello["runner"]

    @property
    def alive(self) -> bool:
        return self.lost is None

    def request(self, op: str, timeout: float, /, **fields: Any) -> Record:
        """Sends a request, and returns the fields of the runner's `ok`.

        Raises DriverFailed or Refused, after which the runner goes on, or RunnerLost or
        RackError, after which it is closed.
        """
        if self.lost:
            raise self.lost
        try:
            frame = protocol.encode({"op": op, **fields})
        except ProtocolError as error:
            raise Refused(f"cannot send {op}: {error}") from error
        if op == "open":
            self.opened = None
        try:
            reply = self._exchange(frame, timeout)
        except BaseException as error:
            # After an interrupt too: the reply would be taken for that of the next request.
            if isinstance(error, RunnerLost | RackError):
                self.lost = error
            self.broken = isinstance(error, RackError)
            self.close()
            raise
        if reply["op"] == "failed":
            raise DriverFailed(reply["call"], reply["code"], reply.get("log", ""))
        if reply["op"] == "refused":
            raise Refused(f"the runner refused {op}: {reply['message']}")
        if op == "open":
            self.opened = fields
        return reply

    def take_log(self) -> str:
        """What the drivers have printed since the last call."""
        log, self._log = self._log + self._process.take_log(), ""
        return log

    def system_log(self, seconds: float) -> str:
        """What the drivers wrote to logcat in the last seconds, where many explain a failure."""
        if self.broken:
            return ""
        lines = self._machine.system_log(self.pid, seconds)
        return f"\n{lines}" if lines else ""

    def close(self) -> None:
        self.lost = self.lost or RackError("the runner was closed")
        self._log = self.take_log()
        self._process.close()

    def _greeting(self, deadline: float) -> Record:
        try:
            # A driver or a login shell may print before the runner's first frame.
            while protocol.MAGIC not in self._buffer:
                if len(self._buffer) > _MAX_GREETING:
                    raise ProtocolError("it prints without end")
                self._fill(len(self._buffer) + 1, deadline)
            del self._buffer[: self._buffer.index(protocol.MAGIC)]
            hello = self._frame(deadline)
        except (TimeoutError, EOFError, ProtocolError) as error:
            reason = str(error) or "it ended"
            if isinstance(error, TimeoutError):
                reason = "no answer"
            said = (self._buffer[-500:].decode(errors="replace") + self.take_log()[-1500:]).strip()
            raise RackError(f"the runner did not start ({reason}): {said}") from error
        if hello.get("protocol") != protocol.VERSION or not _well_formed(hello, "hello"):
            raise RackError("the runner is from another release; delete the harness's cache")
        return hello

    def _exchange(self, frame: bytes, timeout: float) -> Record:
        deadline = time.monotonic() + timeout
        self._call = None
        try:
            try:
                self._process.send(frame, deadline)
                reply = self._reply(deadline, timeout) or self._late_reply(timeout)
            except TimeoutError:
                raise RackError(f"the runner took no request for {timeout:g} s") from None
            except EOFError:
                self._ended()
        except ProtocolError as error:
            raise RackError(f"the runner's reply{self._where} was garbled: {error}") from error
        except RackError as error:
            raise ConnectionLost(str(error), self._call) from error
        log = reply.get("log", "")
        if not _well_formed(reply, "ok", "failed", "refused") or not isinstance(log, str):
            raise RackError(f"the runner's reply{self._where} was garbled")
        return reply

    def _reply(self, deadline: float, timeout: float) -> Record | None:
        try:
            # The runner announces each driver call that it makes before it replies.
            while True:
                reply = self._frame(deadline)
                if not _well_formed(reply, "call"):
                    break
                if self._call is None:
                    # The time that the request took to arrive was not the driver's.
                    deadline = time.monotonic() + timeout
                self._call = reply["name"]
        except TimeoutError:
            return None
        return reply or {"op": None}

    def _frame(self, deadline: float) -> Record:
        self._fill(protocol.HEADER.size, deadline)
        end = protocol.HEADER.size + protocol.body_size(self._buffer)
        self._fill(end, deadline)
        frame, self._buffer = self._buffer, self._buffer[end:]
        return protocol.decode(memoryview(frame)[protocol.HEADER.size : end])

    def _fill(self, size: int, deadline: float) -> None:
        while len(self._buffer) < size:
            data = self._process.receive(deadline)
            if not data:
                raise EOFError
            self._buffer += data

    @property
    def _where(self) -> str:
        return f" in {self._call}" if self._call else ""

    def _check_boot(self) -> None:
        if self._machine.boot_id() != self._boot_id:
            raise RackError("the device restarted")

    def _late_reply(self, timeout: float) -> Record:
        """It is a hang only if a driver call is in flight and the device itself still answers.

        A device that was frozen and has just thawed answers too, but slowly, or with the reply
        that it held back. Then the time was not the driver's, and it gets its deadline again.
        One that is slow each time it is asked, as a small board is over ssh, is merely slow.
        """
        for _ in range(_STALLS):
            asked, call = time.monotonic(), self._call
            self._check_boot()
            stalled = time.monotonic() - asked > _PROMPT
            more = time.monotonic() + (timeout if stalled else _GRACE)
            reply = self._reply(more, timeout) or self._rest_of_reply(timeout)
            if reply:
                return reply
            if not stalled and self._call == call:
                break
        if self._call != call:
            raise RackError(f"the device keeps stalling{self._where}")
        if self._call is None:
            raise TimeoutError
        message = f"no answer from {self._call} within {timeout:g} s"
        raise RunnerLost(message, Outcome.HANG, self._call)

    def _rest_of_reply(self, timeout: float) -> Record | None:
        """Waits for a reply that has begun: the driver returned, and only the link is slow."""
        while self._buffer:
            arrived = len(self._buffer)
            reply = self._reply(time.monotonic() + timeout, timeout)
            if reply:
                return reply
            if len(self._buffer) == arrived:
                raise RackError(f"the runner's reply{self._where} stopped halfway")
        return None

    def _ended(self) -> NoReturn:
        try:
            status = self._process.wait(time.monotonic() + EXIT_TIMEOUT)
        except TimeoutError:
            raise RackError(f"the runner's output ended{self._where}, but it did not") from None
        name = signal_name(status)
        how = name or f"exit with status {status.code}"
        # adbd and sshd hang up on their children when the connection goes.
        if name in ("SIGHUP", "SIGPIPE"):
            raise RackError(f"the runner lost its connection ({name}){self._where}")
        self._check_boot()
        death = self._machine.examine(self.pid, status)
        cause = f": {death.cause}" if death.cause else ""
        if self._call is None:
            raise RackError(f"the runner ended outside any driver call ({how}){cause}")
        message = f"{how}{self._where}{cause}"
        raise RunnerLost(message, Outcome.CRASH, self._call, name, death.backtrace)


_REQUIRED: dict[str, dict[str, type]] = {
    "hello": {"pid": int, "pointer_size": int, "runner": str},
    "call": {"name": str},
    "ok": {},
    "failed": {"call": str, "code": int},
    "refused": {"message": str},
}


def _well_formed(frame: Record, *ops: str) -> bool:
    return frame.get("op") in ops and all(
        isinstance(frame.get(name), kind) for name, kind in _REQUIRED[frame["op"]].items()
    )


def signal_name(status: Exit) -> str | None:
    if status.signal is None:
        return None
    try:
        return signal.Signals(status.signal).name
    except ValueError:
        return f"signal {status.signal}"
