"""One open `shell,v2,raw:` stream: input, both outputs and the exit, as packets on a socket."""

import contextlib
import select
import socket
import struct
import time
from collections import deque
from collections.abc import Callable

from harness.errors import RackError
from harness.transport import Exit
from harness.transport.log import CappedLog

_HEADER = struct.Struct("<BI")
_STDIN, _STDOUT, _STDERR, _EXIT, _CLOSE_STDIN = range(5)
# With its header a packet fills one of adb's own messages.
_PACKET = (1 << 20) - _HEADER.size
_READ = 256 << 10
_LONGEST_POLL = 3600.0


class AdbStream:
    def __init__(self, connection: socket.socket, lost: Callable[[str], RackError]) -> None:
        connection.setblocking(False)
        self._socket, self._lost = connection, lost
        self._poller = select.poll()
        self._poller.register(connection, select.POLLIN)
        self._open = True
        self._quick_ack = connection.family != socket.AF_UNIX and hasattr(socket, "TCP_QUICKACK")
        self._unsent: deque[memoryview] = deque()
        self._header = b""
        self._kind, self._remaining = _STDOUT, 0
        self._received: deque[bytes] = deque()
        self._log = CappedLog()
        self._exit: Exit | None = None

    def send(self, data: bytes | memoryview, deadline: float) -> None:
        whole = memoryview(data).cast("B")
        for start in range(0, len(whole), _PACKET):
            self._queue(_STDIN, whole[start : start + _PACKET])
            while self._unsent and self._live:
                self._pump(deadline)
            if not self._live:
                self._check()
                return

    def close_input(self) -> None:
        self._queue(_CLOSE_STDIN, memoryview(b""))

    def receive(self, deadline: float) -> bytes:
        while not self._received and self._live:
            self._pump(deadline)
        if self._received:
            return self._received.popleft()
        self._check()
        return b""

    def take_log(self) -> str:
        # Bounded, since a program may print faster than this reads.
        for _ in range(16):
            if not (self._live and self._read()):
                break
        return self._log.take()

    def wait(self, deadline: float) -> Exit:
        while self._live:
            self._pump(deadline)
        return self._check()

    def close(self) -> None:
        self._open = False
        with contextlib.suppress(OSError):
            # A reset, unlike an orderly close, does not queue behind input that nobody reads.
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self._socket.close()

    @property
    def _live(self) -> bool:
        return self._open and self._exit is None

    def _check(self) -> Exit:
        """Only an exit packet ends a stream. Without one, what has arrived may be cut short."""
        if self._exit is None:
            raise self._lost("")
        return self._exit

    def _queue(self, kind: int, data: memoryview) -> None:
        if self._live:
            self._unsent += (memoryview(_HEADER.pack(kind, len(data))), data)
            self._write()

    def _pump(self, deadline: float) -> None:
        """Read while writing, so that a program that answers as it reads never blocks."""
        left = deadline - time.monotonic()
        wanted = select.POLLIN
        if self._unsent:
            wanted |= select.POLLOUT
        self._poller.modify(self._socket, wanted)
        for _, events in self._poller.poll(max(0, min(left, _LONGEST_POLL)) * 1000):
            if events & ~select.POLLOUT:
                self._read()
            if events & select.POLLOUT:
                self._write()
        if left <= 0 and self._live:
            raise TimeoutError

    def _write(self) -> None:
        try:
            sent = self._socket.sendmsg(self._unsent)
            while self._unsent and sent >= len(self._unsent[0]):
                sent -= len(self._unsent.popleft())
            if sent:
                self._unsent[0] = self._unsent[0][sent:]
        except BlockingIOError:
            pass
        except OSError:
            # Whether the program ended or the link broke shows in what is left to read.
            self._unsent.clear()

    def _read(self) -> bool:
        try:
            data = self._socket.recv(_READ)
        except BlockingIOError:
            return False
        except OSError:
            data = b""
        self._open = bool(data)
        if data and self._quick_ack:
            # The server holds a small packet back until the one before is acknowledged, which
            # Linux puts off for 40 ms. The option lasts only until the next read.
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        self._unpack(data)
        return self._open

    def _unpack(self, data: bytes) -> None:
        at = 0
        while at < len(data):
            if not self._remaining:
                piece = data[at : at + _HEADER.size - len(self._header)]
                self._header += piece
                if len(self._header) == _HEADER.size:
                    self._kind, self._remaining = _HEADER.unpack(self._header)
                    self._header = b""
            else:
                piece = data[at : at + self._remaining]
                self._remaining -= len(piece)
                if self._kind == _STDOUT:
                    self._received.append(piece)
                elif self._kind == _STDERR:
                    self._log.add(piece)
                elif self._kind == _EXIT:
                    self._exit = Exit(code=piece[0])
            at += len(piece)
