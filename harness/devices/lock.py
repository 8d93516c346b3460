"""Locks that hold across the processes and users of one host, and die with their holder."""

import contextlib
import fcntl
import getpass
import hashlib
import json
import os
import time
from collections.abc import Callable
from pathlib import Path

from harness.devices.entry import Entry, Kind
from harness.devices.phone_lock import PhoneLock
from harness.errors import RackError
from harness.results.profile import Facts
from harness.transport import Transport
from harness.waits import UNNOTICED

_POLL = 0.05
# All other software devices queue behind one that waits to be alone, so it does not wait long.
_TO_BE_ALONE = 30.0


def _folder() -> Path:
    # Not TMPDIR, which differs between users and between CI jobs.
    folder = Path(os.environ.get("HARNESS_LOCKS") or "/tmp/gpu-harness-locks")
    with contextlib.suppress(FileExistsError):
        folder.mkdir(parents=True)
        folder.chmod(0o1777)
    return folder


def _open(path: Path) -> int:
    # In a shared folder Linux refuses O_CREAT on another user's file, so that comes second.
    flags = os.O_RDWR | os.O_NOFOLLOW | os.O_NONBLOCK
    while True:
        with contextlib.suppress(FileNotFoundError):
            return os.open(path, flags)
        with contextlib.suppress(FileExistsError):
            descriptor = os.open(path, flags | os.O_CREAT | os.O_EXCL)
            os.fchmod(descriptor, 0o666)
            return descriptor


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return f"user {os.getuid()}"


class Lock:
    def __init__(self, name: str, run: str = "", shared: bool = False) -> None:
        self._file = hashlib.sha256(name.encode()).hexdigest()[:24]
        self._run, self._shared = run, shared
        self._descriptor: int | None = None

    @property
    def held(self) -> bool:
        return self._descriptor is not None

    def acquire(self, timeout: float, waiting: Callable[[str], None] | None = None) -> str | None:
        """Takes the lock and returns None, or returns who still holds it after the timeout.

        `waiting` is told the holder once, when the wait starts.
        Time behind another worker of the same run is not counted: that one is sure to finish.
        """
        if self.held:
            return None
        try:
            descriptor = _open(_folder() / self._file)
        except OSError as error:
            fix = "set HARNESS_LOCKS to a folder that every user of the rack may write to"
            raise RackError(f"cannot lock {error.filename}: {error.strerror}; {fix}") from error
        deadline = time.monotonic() + timeout
        try:
            while not _try(descriptor, fcntl.LOCK_SH if self._shared else fcntl.LOCK_EX):
                run, holder = _holder(descriptor)
                if self._run and run == self._run:
                    deadline = time.monotonic() + max(timeout, 1)
                elif time.monotonic() >= deadline:
                    return holder
                if waiting:
                    waiting(holder)
                    waiting = None
                time.sleep(_POLL)
            if not self._shared:
                self._sign(descriptor)
            self._descriptor = descriptor
            return None
        finally:
            if not self.held:
                os.close(descriptor)

    def release(self) -> None:
        if self._descriptor is not None:
            with contextlib.suppress(OSError):
                os.ftruncate(self._descriptor, 0)
            os.close(self._descriptor)
            self._descriptor = None

    def _sign(self, descriptor: int) -> None:
        run = f", run {self._run}" if self._run else ""
        holder = f"{_user()} (pid {os.getpid()}{run}, since {time.strftime('%H:%M:%S')})"
        # The lock holds without the name, as on a full disk.
        with contextlib.suppress(OSError):
            os.ftruncate(descriptor, 0)
            os.pwrite(descriptor, json.dumps([self._run, holder]).encode(), 0)


def _try(descriptor: int, mode: int) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _holder(descriptor: int) -> tuple[str, str]:
    try:
        run, holder = json.loads(os.pread(descriptor, 1024, 0))
    except (OSError, ValueError, TypeError):
        return "", "another process"
    return str(run), str(holder)


class TwoLocks:
    """A phone's lock on this host, where its runs queue, and then the one on the phone."""

    def __init__(self, here: Lock, there: PhoneLock) -> None:
        self._here, self._there = here, there

    @property
    def held(self) -> bool:
        return self._here.held and self._there.held

    def acquire(self, timeout: float, waiting: Callable[[str], None] | None = None) -> str | None:
        holder = self._here.acquire(timeout, waiting) or self._there.acquire(timeout, waiting)
        if holder:
            self._here.release()
        return holder

    def release(self) -> None:
        self._there.release()
        self._here.release()


def device_lock(
    entry: Entry, facts: Facts, run: str = "", transport: Transport | None = None
) -> Lock | TwoLocks:
    """One lock per piece of hardware, by whatever name or route it is reached.

    Given its transport, a phone is locked against other hosts too.
    """
    if entry.kind == Kind.SOFTWARE:
        # Each process has a driver of its own. What they do share is guarded by Cores.
        return Lock("software devices", run, shared=True)
    name = f"device {facts.device_id or (entry.adb_server, entry.address)}"
    lock = Lock(name, run, shared=entry.kind.on_cpu)
    if transport and entry.kind is Kind.ADB:
        return TwoLocks(lock, PhoneLock(transport, run))
    return lock


class Cores:
    """This host's cores, which software devices share, except while one of them is timed."""

    def __init__(self, timeout: float, notice: Callable[[str], None]) -> None:
        self._timeout, self._notice = timeout, notice
        self._shared, self._alone = Lock("cores", shared=True), Lock("cores")
        # Whoever waits to be alone holds the door, so that a stream of others cannot starve it.
        self._door = Lock("door to the cores")
        self._gave_up = False

    def share(self) -> None:
        why = "while a software device is timed by {holder}"
        if self._wait(self._door, self._timeout, why):
            self._wait(self._shared, self._timeout, why)
        self._door.release()

    def take(self) -> bool:
        """Waits to have the cores alone, once in an attempt. Returns whether it got them."""
        if self._alone.held or self._gave_up:
            return self._alone.held
        self._shared.release()
        if self._wait(self._door, self._timeout, "while a software device is timed by {holder}"):
            why = "for other software devices to finish their cases, so as to be timed alone"
            self._wait(self._alone, min(self._timeout, _TO_BE_ALONE), why)
        if not self._alone.held:
            self._gave_up = True
            self._door.release()
            self._shared.acquire(0)
        return self._alone.held

    def share_again(self) -> None:
        """Lets the others go on once a timing is over."""
        if self._alone.held:
            self.release()
            self.share()

    def release(self) -> None:
        self._gave_up = False
        for lock in (self._alone, self._shared, self._door):
            lock.release()

    def _wait(self, lock: Lock, timeout: float, why: str) -> bool:
        """Waits for the lock, with a notice if that takes long. Returns whether it got it."""
        quietly = min(timeout, UNNOTICED)
        holder = lock.acquire(quietly)
        if holder:
            self._notice(f"waiting up to {timeout:g} s {why.format(holder=holder)}")
            lock.acquire(timeout - quietly)
        return lock.held
