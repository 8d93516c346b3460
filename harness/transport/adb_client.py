"""adbutils' client, on sockets of our own and under one deadline.

adbutils speaks to the server: it connects and disconnects phones, asks for their features and
switches a connection to one. These parts of it are not used:

- Its sockets. Whenever a server on any host is unreachable it starts a local one. It knows
  neither Unix sockets nor IPv6, and its timeouts start again with each read.
- `list`, which splits rows at spaces. Serials and the state "no permissions" hold some.
- `shell` and `shell2`, which take no input, and so cannot carry the runner's protocol. `shell`
  also returns cut output as if it were whole.
- `sync`, which does not check a copy, and says only FAIL when storage is full.
"""

import os
import socket
import time
from collections.abc import Callable

from adbutils import AdbClient, AdbConnection, AdbError

from harness.errors import InputError

MAX_REQUEST = 0xFFFF


class Client(AdbClient):  # type: ignore[misc]
    """A refusal by the server raises AdbError, and a broken or silent server OSError."""

    def __init__(self, dial: Callable[[float], socket.socket], timeout: float) -> None:
        super().__init__("unused", 1)
        self._dial, self._timeout = dial, timeout
        self._deadline: float | None = None
        self._sockets: list[socket.socket] = []

    def make_connection(self, timeout: float | None = None) -> "Connection":
        self._sockets.append(self._dial(self._timeout))
        # Counted from here, since the first call may have had to start the server.
        self._deadline = self._deadline or time.monotonic() + self._timeout
        return Connection(self._sockets[-1], self._deadline)

    def close(self) -> None:
        """adbutils leaves a connection open when a request is refused."""
        for opened in self._sockets:
            opened.close()


class Connection(AdbConnection):  # type: ignore[misc]
    def __init__(self, opened: socket.socket, deadline: float) -> None:
        self._socket, self._deadline = opened, deadline

    @property
    def conn(self) -> socket.socket:
        """The socket. adbutils fetches it before each read, so the time left is set here."""
        left = self._deadline - time.monotonic()
        if left <= 0:
            raise TimeoutError
        self._socket.settimeout(left)
        return self._socket

    def send_command(self, cmd: str) -> None:
        """adbutils would send only what fits the socket's buffer, and only UTF-8."""
        payload = os.fsencode(cmd)
        if len(payload) > MAX_REQUEST:
            raise InputError(
                f"a command of {len(payload)} bytes is over adb's limit of {MAX_REQUEST}"
            )
        self.conn.sendall(b"%04x%s" % (len(payload), payload))

    def read(self, n: int) -> bytes:
        """adbutils would take a list of devices that was cut off for a whole one."""
        try:
            return bytes(self.read_exact(n))
        except EOFError:
            raise ConnectionError("it closed the connection") from None
        except AdbError:
            raise TimeoutError from None

    def check_okay(self) -> None:
        try:
            super().check_okay()
        except AdbError as error:
            if str(error).startswith("Unknown data"):
                raise ConnectionError("what listens there does not speak adb") from None
            raise

    def close(self) -> None:
        self._socket.close()
