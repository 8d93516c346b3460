"""A deadline for a case's own Python, which the deadlines of driver calls do not bound."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol

# Not SIGALRM, which pytest-timeout and cases themselves use.
_SIGNAL = signal.SIGVTALRM
_TICK = 0.25
# The time that an interrupted case gets for its `finally` blocks, before it is interrupted again.
_GRACE = 5.0


class OutOfTime(BaseException):
    """A BaseException, so that a loop with `except Exception` does not swallow it."""


class Watched(Protocol):
    @property
    def waiting(self) -> bool:
        """Whether the harness is waiting for the device, which is not the case's time."""

    @property
    def in_driver(self) -> bool:
        """Whether a driver call is in flight. It may yet be a `hang`, so it is left to end."""


@contextmanager
def deadline(seconds: float, case: Watched, expire: Callable[[], None]) -> Iterator[None]:
    """Once `seconds` are spent, calls `expire` from another thread and raises OutOfTime here."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    ended = threading.Event()
    main = threading.get_ident()

    def interrupt(*_: object) -> None:
        __tracebackhide__ = True
        if not ended.is_set() and not case.in_driver:
            raise OutOfTime(f"the case ran for more than {seconds:g} s")

    def watch() -> None:
        left, last = seconds, time.monotonic()
        while left > 0:
            if ended.wait(_TICK):
                return
            now = time.monotonic()
            if not case.waiting:
                # A longer gap is a host that was paused.
                left -= min(now - last, 4 * _TICK)
            last = now
        expire()
        while not ended.is_set():
            signal.pthread_kill(main, _SIGNAL)
            ended.wait(_GRACE)

    watcher = threading.Thread(target=watch, daemon=True)
    previous = signal.signal(_SIGNAL, interrupt)
    watcher.start()
    try:
        yield
    finally:
        ended.set()
        watcher.join()
        signal.signal(_SIGNAL, previous)
