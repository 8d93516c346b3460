"""Which adb server to use, and the way to it."""

import contextlib
import os
import re
import socket
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from harness.errors import InputError, RackError
from harness.transport.adb_list import Attached, parse_list
from harness.transport.patience import patience

# adbutils is slow to import, so it is left until a server is used.
if TYPE_CHECKING:
    from harness.transport.adb_client import Client

DEFAULT_PORT = 5037
_UNIX = "localfilesystem:"
_START_TIMEOUT = 30.0


@dataclass(frozen=True)
class Server:
    host: str
    port: int | None
    """None where `host` is the path of a Unix socket."""
    startable: bool = False
    """Only this machine's own server is. A port that the user named may be a tunnel."""

    def __str__(self) -> str:
        if self.port is None:
            return f"{_UNIX}{self.host}"
        if ":" in self.host:
            return f"[{self.host}]:{self.port}"
        return f"{self.host}:{self.port}"

    def connect(self, timeout: float) -> socket.socket:
        try:
            try:
                return self._dial(timeout)
            except ConnectionRefusedError:
                if not self.startable:
                    raise
                self._start()
                return self._dial(patience())
        except (OSError, UnicodeError) as error:
            reason = getattr(error, "strerror", None) or str(error) or "timed out"
            raise RackError(
                f"the adb server at {self} cannot be reached ({reason}). "
                "Start it on its host, and check the way there."
            ) from error

    @contextlib.contextmanager
    def client(self, timeout: float | None = None) -> Iterator["Client"]:
        """Its calls end within the timeout, all together. Any failure raises RackError."""
        from adbutils import AdbError

        from harness.transport.adb_client import Client

        try:
            with contextlib.closing(Client(self.connect, timeout or patience())) as client:
                yield client
        except AdbError as error:
            raise RackError(f"the adb server at {self} refuses: {error}") from error
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", None) or str(error) or "timed out"
            message = f"the adb server at {self} does not answer ({reason}). Restart it."
            raise RackError(message) from error

    def devices(self, timeout: float | None = None) -> list[Attached]:
        """Lists the server's devices, including those that are offline or unauthorized."""
        with self.client(timeout) as client, client.make_connection() as connection:
            connection.send_command("host:devices-l")
            connection.check_okay()
            return parse_list(connection.read_string_block())

    def _dial(self, timeout: float) -> socket.socket:
        if self.port is not None:
            connection = socket.create_connection((self.host, self.port), timeout)
            # Without this each small message waits 40 ms.
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return connection
        with contextlib.ExitStack() as on_failure:
            connection = on_failure.enter_context(socket.socket(socket.AF_UNIX))
            connection.settimeout(timeout)
            connection.connect(self.host)
            on_failure.pop_all()
        return connection

    def _start(self) -> None:
        # The server outlives us, so it must hold none of our pipes, and Ctrl-C must not reach it.
        with contextlib.suppress(subprocess.TimeoutExpired):
            subprocess.run(
                [adb_program(), "-P", str(self.port), "start-server"],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                timeout=_START_TIMEOUT,
                start_new_session=True,
                check=False,
            )


def adb_program() -> str:
    """The user's adb if there is one, since servers of two versions kill each other."""
    try:
        import adbutils
    except ImportError as error:
        raise RackError(f"adbutils is missing ({error}). Run `pip install adbutils`.") from error
    try:
        return str(adbutils.adb_path())
    except adbutils.AdbError as error:
        raise RackError(
            "adb is missing. Put it on PATH, as with `apt install adb` or, on a Mac, "
            "`brew install android-platform-tools`."
        ) from error


def find_server(named: str | None = None) -> Server:
    """The one that an entry names, or else the one that adb itself would use."""
    if named:
        return _parse(named, "adb_server")
    spec = os.environ.get("ADB_SERVER_SOCKET")
    if spec:
        return _parse(spec, "ADB_SERVER_SOCKET")
    port = _port(os.environ.get("ANDROID_ADB_SERVER_PORT"), "ANDROID_ADB_SERVER_PORT")
    host = os.environ.get("ANDROID_ADB_SERVER_ADDRESS") or os.environ.get("ANDROID_ADB_SERVER_HOST")
    if host in (None, "", "localhost", "127.0.0.1"):
        return Server("127.0.0.1", port, startable=True)
    return Server(str(host), port)


def _parse(spec: str, origin: str) -> Server:
    if spec.startswith(_UNIX):
        return Server(spec.removeprefix(_UNIX), None)
    if re.fullmatch(r"tcp:\d+", spec):
        return Server("127.0.0.1", _port(spec[4:], origin), origin == "ADB_SERVER_SOCKET")
    match = re.fullmatch(r"(?:tcp:)?(?:\[([^\]]+)\]|([^\s:/]+))(?::([^:]+))?", spec)
    if not match:
        raise InputError(f"{origin} is {spec!r}. It takes host:port, such as rack2:5037.")
    return Server(match[1] or match[2], _port(match[3], origin))


def _port(text: str | None, origin: str) -> int:
    if not text:
        return DEFAULT_PORT
    if not re.fullmatch(r"[0-9]{1,5}", text) or not 0 < int(text) < 1 << 16:
        raise InputError(f"{origin} has the port {text!r}. A port is a number from 1 to 65535.")
    return int(text)
