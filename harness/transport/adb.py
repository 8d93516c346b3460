"""A phone or a board, reached through an adb server."""

import contextlib
import hashlib
import time
from collections.abc import Iterator

import filelock
from adbutils import AdbError

from harness.cache import cache_folder
from harness.errors import RackError
from harness.transport.adb_client import Client
from harness.transport.adb_list import Attached, is_network
from harness.transport.adb_server import Server, find_server
from harness.transport.adb_stream import AdbStream
from harness.transport.patience import patience
from harness.transport.shell import ShellTransport
from harness.transport.supervisor import Stream, Watch
from harness.waits import waiting_for

PUSH_SLOTS = 4
"""Large pushes at once through one server. More than that makes hubs reset."""
_LARGE_PUSH = 16 << 20
_SLOT_WAIT = 600.0
_SETTLE = 3.0
"""How long a device may look offline or unauthorized at first contact."""
_RETRY = 0.25

_STATE_FIXES = {
    "unauthorized": 'Unlock the phone and accept "Allow USB debugging", with "Always allow".',
    "no permissions": "Install udev rules (Debian: android-sdk-platform-tools-common), join the "
    "plugdev group, and plug it in again.",
    "offline": "Plug it in again, or run `adb reconnect offline`.",
    "authorizing": "Wait for it, or plug it in again.",
    "connecting": "Wait for it, or plug it in again.",
}


def state_fix(state: str) -> str:
    """What to do about a device that adb lists in this state."""
    return _STATE_FIXES.get(state, "Boot it normally.")


class AdbTransport(ShellTransport):
    """The server is given the address at each call. It hands out its transport ids afresh when
    it restarts, so one that was kept could lead to another phone."""

    # adbd gives a shell a socket for standard error, and closes it with the connection.
    _watch = Watch(wait="read gone <&3", program_input="<&4")

    def __init__(self, name: str, address: str, server: str | None = None) -> None:
        super().__init__(f"{name} (adb {address})")
        self._address = self._target = address
        self._named_server = server
        self._contacted = False

    @property
    def server(self) -> Server:
        return find_server(self._named_server)

    def listing(self, timeout: float | None = None) -> list[Attached]:
        """The server's rows for this address: none, one, or several with the same serial."""
        return [row for row in self.server.devices(timeout) if row.answers_to(self._address)]

    def reattach(self, timeout: float) -> None:
        """Have the server drop its link to this device alone, and make a new one."""
        self._contacted = False
        with contextlib.suppress(RackError), self.server.client(timeout) as client:
            if is_network(self._address):
                client.disconnect(self._target)
            else:
                client.device(self._target).open_transport("reconnect")

    def _open(self, script: str, deadline: float) -> Stream:
        settled = time.monotonic()
        if not self._contacted:
            # A phone that has just been attached may need a moment, so first contact is retried.
            settled += _SETTLE
        settled = min(deadline, settled)
        self._contacted = True
        prepared = False
        try:
            while True:
                try:
                    return self._shell(script, deadline)
                except AdbError as refusal:
                    rows = self.listing(_remaining(deadline))
                    if not prepared:
                        prepared = True
                        if self._prepare(rows, deadline):
                            continue
                    if len(rows) != 1 or time.monotonic() + _RETRY >= settled:
                        raise RackError(self._diagnose(rows, str(refusal))) from None
                    time.sleep(_RETRY)
        except RackError as error:
            raise RackError(f"{self.label}: {error}") from error

    def _shell(self, script: str, deadline: float) -> Stream:
        server = self.server
        timeout = max(deadline - time.monotonic(), 0.001)
        try:
            with contextlib.closing(Client(server.connect, timeout)) as client:
                connection = client.device(self._target).open_transport()
                connection.send_command(f"shell,v2,raw:{script}")
                connection.check_okay()
                return AdbStream(connection.conn.dup(), self._lost)
        except TimeoutError:
            raise
        except (OSError, ValueError) as error:
            raise RackError(
                f"the connection through the adb server at {server} broke ({error}). "
                "Check the device's cable, and that the server runs."
            ) from error

    def _prepare(self, rows: list[Attached], deadline: float) -> bool:
        """Whether something was done that makes another try worth while."""
        if is_network(self._address) and all(row.state == "offline" for row in rows):
            # Failure comes back as text, and shows in the next try.
            timeout = _remaining(deadline) / 2
            with contextlib.suppress(RackError), self.server.client(timeout) as client:
                if rows:
                    client.disconnect(self._address)
                client.connect(self._address)
            return True
        if len(rows) == 1 and self._address == f"usb:{rows[0].usb}":
            # A server on libusb knows ports without their prefix.
            if self._target == self._address:
                self._target = self._address.removeprefix("usb:")
            else:
                self._target = self._address
            return True
        return False

    def _diagnose(self, rows: list[Attached], refusal: str) -> str:
        if not rows and is_network(self._address):
            return (
                "nothing answers at that address. Check that the device is on, with wireless "
                "debugging on that port; from Android 11 it needs `adb pair` first."
            )
        if not rows:
            return (
                f"it is not attached to the adb server at {self.server}. Check its cable and "
                "that USB debugging is on; `harness devices --add` finds what is attached."
            )
        if len(rows) > 1:
            ports = ", ".join(f"usb:{row.usb}" for row in rows if row.usb) or "usb:1-4.2"
            return f"{len(rows)} devices answer to that. Name one by a port of its own: {ports}."
        if rows[0].state != "device":
            return f'adb lists it as "{rows[0].state}". {state_fix(rows[0].state)}'
        with contextlib.suppress(RackError), self.server.client() as client:
            if "shell_v2" not in client.device(self._target).get_features():
                return "its adbd cannot report exit codes. Android 7 or newer is needed."
        return f"adb refused a shell ({refusal.strip()}). Plug it in again, or restart it."

    def _lost(self, log: str) -> RackError:
        return RackError(
            f"{self.label}: the connection was lost. Check its cable, hub and power, and that "
            "the adb server runs."
        )

    def _silent(self, seconds: float) -> RackError:
        return RackError(
            f"{self.label}: no answer within {seconds:.3g} s, though adb may still list it. "
            "Plug it in again, or restart it."
        )

    @contextlib.contextmanager
    def _turn(self, size: int) -> Iterator[None]:
        with contextlib.ExitStack() as held:
            if size >= _LARGE_PUSH:
                self._take_slot(held)
            yield

    def _take_slot(self, held: contextlib.ExitStack) -> None:
        """The limit is a courtesy to hubs, so after a long wait the push goes ahead."""
        key = hashlib.sha256(str(self.server).encode()).hexdigest()[:12]
        deadline = time.monotonic() + _SLOT_WAIT
        others = "other pushes through the same adb server"
        with contextlib.suppress(OSError), waiting_for(others):
            while time.monotonic() < deadline:
                for slot in range(PUSH_SLOTS):
                    lock = filelock.FileLock(cache_folder("pushes") / f"{key}-{slot}", timeout=0)
                    with contextlib.suppress(filelock.Timeout):
                        held.enter_context(lock)
                        return
                time.sleep(_RETRY)


def _remaining(deadline: float) -> float:
    return min(patience(), max(deadline - time.monotonic(), 1.0))
