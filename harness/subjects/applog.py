"""The lines of logcat that are one app's, and what they say of its life. Pure."""

import re
import signal

from harness.devices.logcat import split_line

_SYSTEM_TAGS = ("ActivityManager", "lowmemorykiller", "lmkd")
# Under its own tags an app may log anything, such as what a language model wrote.
_CRASH_TAGS = ("libc", "DEBUG", "AndroidRuntime")
_LONGEST_LINE = 1 << 16


class AppLog:
    """Follows one app in logcat. Lines before the marker, and other apps' lines, are ignored."""

    def __init__(self, packages: list[str], marker: str) -> None:
        self.begun = False
        """Whether the marker has come."""
        self.pid: int | None = None
        self.crashed = False
        self.gone = False
        """Whether the system says that the app's main process has ended, for whatever reason."""
        self.signal: int | None = None
        self._marker = marker
        self._rest = b""
        self._writers: set[int] = set()
        name = rf"(?:{'|'.join(map(re.escape, packages))})"
        self._started = re.compile(rf"Start proc (\d+):({name})(:[\w.]+)?/")
        self._tombstone = re.compile(rf">>> {name}(?::[\w.]+)? <<<")
        self._ended = re.compile(rf"Process {name} \(pid (\d+)\) has died")
        self._killed = re.compile(rf"(?:Kill|Killing|Reclaim) '{name}' \((\d+)\)")

    def take(self, data: bytes) -> tuple[bytes, bytes]:
        """The new whole lines that concern the app, and of those the ones that it wrote."""
        *lines, rest = (self._rest + data).split(b"\n")
        self._rest = rest[:_LONGEST_LINE]
        about, own = [], []
        for raw in lines:
            text = raw.decode(errors="replace").rstrip("\r")
            line = split_line(text)
            if not self.begun:
                self.begun = self._marker in text
            elif line.writer in self._writers:
                if line.tag in _CRASH_TAGS:
                    self._note_crash(line.text)
                about.append(f"{text}\n")
                if line.tag != "DEBUG":
                    own.append(f"{line.text}\n")
            elif line.tag == "DEBUG" and line.writer and self._tombstone.search(line.text):
                # A tombstone is written by a process of its own.
                self._writers.add(line.writer)
                self.crashed = True
                about.append(f"{text}\n")
            elif line.tag in _SYSTEM_TAGS and self._concerns(line.text):
                about.append(f"{text}\n")
        return "".join(about).encode(), "".join(own).encode()

    def _concerns(self, text: str) -> bool:
        started = self._started.search(text)
        if started:
            self._writers.add(int(started[1]))
            # A process with a suffix, such as a service's, is not the app's main one.
            if not self.pid and not started[3]:
                self.pid = int(started[1])
            return True
        killed = self._killed.search(text)
        if killed and int(killed[1]) == self.pid:
            self.crashed, self.signal = True, signal.SIGKILL
            return True
        ended = self._ended.search(text)
        if ended and int(ended[1]) == self.pid:
            self.gone = True
            return True
        return False

    def _note_crash(self, text: str) -> None:
        fatal = re.match(r"(?:Fatal )?signal (\d+) \(SIG", text)
        if fatal:
            self.crashed, self.signal = True, int(fatal[1])
        elif text.startswith("FATAL EXCEPTION"):
            self.crashed = True
