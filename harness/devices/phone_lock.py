"""A lock that lies on a phone, so that it holds among all the hosts that reach the phone.

A shell on the phone holds it, and ends with its connection.
"""

import contextlib
import secrets
import time
from collections.abc import Callable

from harness.errors import RackError
from harness.transport import Process, Transport
from harness.transport.patience import patience

_RELEASE_TIMEOUT = 2.0

# $1 is the holder's token and $2 its run. It answers `busy PID TOKEN RUN`, `held` or `unable`.
# toybox's flock takes only a descriptor, and mksh passes on none above 2.
_HOLD = """\
file=/data/local/tmp/gpu-harness.lock
[ -d /data/local/tmp ] || file=/tmp/gpu-harness.lock
umask 0
[ -e $file ] || touch $file
[ -r $file ] || { echo unable; exit; }
exec 4<&0
{
  if ! problem=$(flock -n 0 2>&1); then
    [ -z "$problem" ] || { echo unable; exit; }
    read -r pid token run <$file
    # Over Wi-Fi, adbd may never learn that our own last connection has gone.
    if [ "$token" = "$1" ]; then kill -9 "$pid"; else echo "busy $pid $token $run"; fi
    flock 0 || exit
  fi
  echo "$$ $1 $2" >$file
  echo held
  read -r release <&4
  echo >$file
} <$file
"""


class PhoneLock:
    def __init__(self, transport: Transport, run: str = "") -> None:
        self._transport, self._run = transport, run
        self._token = secrets.token_hex(8)
        self._shell: Process | None = None
        self._unread = b""
        self._unable = False
        """The device has no `flock`, or no room for the file."""

    @property
    def held(self) -> bool:
        """False again once the connection has broken. True where the device cannot lock at all."""
        if self._shell is None:
            return self._unable
        try:
            self._line(0)
        except TimeoutError:
            return True
        except RackError:
            self._close()
        return self._shell is not None

    def acquire(self, timeout: float, waiting: Callable[[str], None] | None = None) -> str | None:
        """Who has the lock still after the timeout, or None. `waiting` is told that at the start.

        A phone that does not answer gives None too, and leaves `held` false.
        """
        if self.held:
            return None
        try:
            self._unread = b""
            self._shell = self._transport.start(["sh", "-c", _HOLD, "sh", self._token, self._run])
            answer = self._line(patience())
            if answer.startswith("busy"):
                return self._wait_behind(answer, timeout, waiting)
            if answer != "held":
                self._unable = answer == "unable"
                self._close()
        except (RackError, TimeoutError):
            self._close()
        except BaseException:
            self._close()
            raise
        return None

    def release(self) -> None:
        """Waits for the shell to end, so that whoever asks next finds the lock free."""
        if self._shell:
            deadline = time.monotonic() + _RELEASE_TIMEOUT
            with contextlib.suppress(RackError, TimeoutError):
                self._shell.send(b"\n", deadline)
                self._shell.wait(deadline)
        self._close()

    def _wait_behind(
        self, answer: str, timeout: float, waiting: Callable[[str], None] | None
    ) -> str | None:
        # The holder may not have signed the file yet.
        _, pid, _, run, *_ = [*answer.split(), "", "", ""]
        # It names no host, since a cell keeps this text.
        holder = f"run {run[:64]} of another host" if run else "another host"
        if pid.isdecimal():
            holder += f" (pid {pid} on the device)"
        if waiting:
            waiting(holder)
        try:
            self._line(timeout)
        except TimeoutError:
            self._close()
            return holder
        return None

    def _line(self, timeout: float) -> str:
        assert self._shell
        deadline = time.monotonic() + timeout
        while b"\n" not in self._unread:
            data = self._shell.receive(deadline)
            if not data:
                raise RackError("the shell that holds the lock has ended")
            self._unread += data
        line, _, self._unread = self._unread.partition(b"\n")
        return line.decode(errors="replace")

    def _close(self) -> None:
        if self._shell:
            self._shell.close()
            self._shell = None
