"""The shell script around each program on a device, and the host's end of it.

adbd and sshd report a cut connection much as they report an exit (255, 128 + SIGHUP, output that
just stops), and neither ends a program's children. So the script marks where the program's output
starts, states its status itself, and kills all that it started once the connection goes.
"""

import re
import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from harness.errors import RackError
from harness.transport import Exit, Process
from harness.transport.log import CappedLog

_MARK = "\x1e"
_LAST_SIGNAL = 31
# With more than this unread, the news of a closed connection may be stuck behind it.
_BACKLOG = 16 << 10


class Stream(Process, Protocol):
    """A shell on the device, as adb or ssh reports it."""

    def close_input(self) -> None: ...


@dataclass(frozen=True)
class Watch:
    """How a script learns that its connection has gone."""

    wait: str
    """Returns then. Descriptor 3 is standard error, and its output is piped to the program."""
    program_input: str
    """A redirection for the program. Descriptor 4 is the connection's input."""


@dataclass(frozen=True)
class Script:
    body: str
    watch: Watch | None
    """None for a body that ends by itself when its input does."""
    tagged: bool = False
    """Whether to hunt down children that have left the process group too."""
    token: str = field(default_factory=lambda: secrets.token_hex(8))

    @property
    def sweep(self) -> str:
        """Kills every process that has inherited the tag."""
        if not self.tagged:
            return ":"
        # Before Android 9 grep reads no further than a NUL without -z, which BusyBox may lack.
        holders = f"grep -ls$z HARNESS_PROCESS={self.token} /proc/[0-9]*/environ"
        kill = f"for f in $({holders}); do f=${{f#/proc/}}; kill -9 ${{f%/*}}; done"
        return f"z=; echo . | grep -qz . 2>/dev/null && z=z; {kill}"

    @property
    def text(self) -> str:
        status = f'echo "{_MARK}{self.token}:$?;"'
        if self.watch is None:
            return f"echo {self.token}\n(\n{self.body}\n)\n{status} >&2"
        tag = f"export HARNESS_PROCESS={self.token}" if self.tagged else ""
        # The first line through the pipe says that the watcher is ready to be signalled.
        return f"""echo {self.token}
exec 3>&2 4<&0 2>/dev/null
trap : TERM
sweep() {{ {self.sweep}; }}
{{ trap '' HUP; echo; {self.watch.wait}; sweep; kill -9 -$$; }} | {{
read ready
(exec {self.watch.program_input} 2>&3 3>&- 4<&-
{tag}
{self.body}
)
{status} >&3
sweep; trap '' TERM; kill -TERM -$$
}}
exit 0"""


class SupervisedProcess:
    """A Process that counts as ended only once its script has reported the exit status."""

    def __init__(
        self,
        stream: Stream,
        script: Script,
        explain: Callable[[str], RackError],
        abandon: Callable[[str], None],
    ) -> None:
        """`explain` words a lost connection from its log. `abandon` runs a script on a new one."""
        self._stream, self._script = stream, script
        self._explain, self._abandon = explain, abandon
        self._start = f"{script.token}\n".encode()
        self._status_line = re.compile(rf"{_MARK}{script.token}:(\d+);\n")
        self._greeting: bytes | None = b""
        self._log = CappedLog()
        self._held = ""
        self._last_words = ""
        self._status: int | None = None
        self._unanswered = 0
        self._closed = False

    def send(self, data: bytes | memoryview, deadline: float) -> None:
        self._unanswered += memoryview(data).nbytes
        self._stream.send(data, deadline)

    def close_input(self) -> None:
        self._stream.close_input()

    def receive(self, deadline: float) -> bytes:
        while data := self._stream.receive(deadline):
            if self._greeting is None:
                self._unanswered = 0
                return data
            # What a login shell prints comes before the token.
            seen = self._greeting + data
            _, started, rest = seen.partition(self._start)
            self._greeting = None if started else seen[-len(self._start) :]
            if rest:
                return rest
        self.wait(deadline)
        return b""

    def take_log(self) -> str:
        self._sift()
        return self._log.take()

    def wait(self, deadline: float) -> Exit:
        script_end = self._stream.wait(deadline)
        self._sift()
        if self._status is None or script_end.code != 0:
            raise self._explain(self._last_words)
        # A shell gives 128 + n for signal n.
        if 0 < self._status - 128 <= _LAST_SIGNAL:
            return Exit(signal=self._status - 128)
        return Exit(code=self._status)

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        self._stream.close()
        self._sift()
        if self._script.tagged and self._status is None and self._unanswered > _BACKLOG:
            self._abandon(self._script.sweep)

    def _sift(self) -> None:
        """Take the status line out of standard error, however it was cut into pieces."""
        text, self._held = self._held + self._stream.take_log(), ""
        match = self._status_line.search(text)
        cut = text.rfind(_MARK)
        if match:
            self._status = int(match[1])
            text = text[: match.start()] + text[match.end() :]
        elif cut >= 0 and self._may_be_status(text[cut:]):
            text, self._held = text[:cut], text[cut:]
        self._log.add(text.encode())
        self._last_words = (self._last_words + text)[-2000:]

    def _may_be_status(self, tail: str) -> bool:
        opening = f"{_MARK}{self._script.token}:"
        return opening.startswith(tail[: len(opening)]) and "\n" not in tail
