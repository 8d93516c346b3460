import logging
import sys
import threading

import pytest
from filelock import FileLock

from harness import waits


def test_only_a_wait_that_lasts_says_what_it_is_for(tmp_path, monkeypatch):
    holder, said = FileLock(tmp_path / "lock", thread_local=False), []

    class Releasing(logging.Handler):
        def emit(self, record):
            said.append(record.getMessage())
            holder.release()

    monkeypatch.setattr(waits.LOG, "handlers", [Releasing()])
    threads = threading.active_count()
    with waits.file_lock(tmp_path / "lock", "build it"):
        assert (said, threading.active_count()) == ([], threads)
    holder.acquire()
    with waits.file_lock(tmp_path / "lock", "build it", timeout=60):
        assert said == ["waiting for another process to build it"]


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_is_for_a_terminal(terminal, monkeypatch):
    said = threading.Event()

    class Noting(logging.Handler):
        def emit(self, record):
            said.set()

    monkeypatch.setattr(waits.LOG, "handlers", [Noting()])
    monkeypatch.setattr(waits, "UNNOTICED", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    with waits.progress("building"):
        assert said.wait(60 if terminal else 0.1) == terminal
