"""A wait that someone would notice says what it is for."""

import logging
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from filelock import FileLock

UNNOTICED = 1.0
"""Seconds."""

LOG = logging.getLogger(__name__)
"""With no handler its warnings go to standard error. The plugin adds one for pytest's terminal."""
LOG.propagate = False


class AsNotices(logging.Handler):
    """Shows log records as notices, since pytest captures them."""

    def __init__(self, notice: Callable[[str], None]) -> None:
        super().__init__()
        self._notice = notice

    def emit(self, record: logging.LogRecord) -> None:
        self._notice(record.getMessage())


def waiting_for(what: str) -> AbstractContextManager[None]:
    """Says "waiting for" that, unless the block ends at once."""
    return _said_if_slow(f"waiting for {what}")


def progress(doing: str) -> AbstractContextManager[None]:
    """The same for a command's own work, on a terminal only: cron mails whatever is printed."""
    if sys.stderr and sys.stderr.isatty():
        return _said_if_slow(f"{doing} ...")
    return nullcontext()


@contextmanager
def _said_if_slow(line: str) -> Iterator[None]:
    timer = threading.Timer(UNNOTICED, LOG.warning, ["%s", line])
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()


def file_lock(path: Path | str, work: str, timeout: float = -1) -> AbstractContextManager[object]:
    """Takes the lock, for a `with` to release. `work` is what its holder does: "build X"."""
    with waiting_for(f"another process to {work}"):
        return FileLock(path, timeout=timeout).acquire()
