"""Failures beside a case's own thread, which Python prints or drops and pytest only warns of.

Threads and finalizers have a hook for them. Futures, pools and processes have none, so the methods
that start them and that ask for their results are wrapped while a case runs.
"""

import asyncio
import functools
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from multiprocessing.pool import AsyncResult
from multiprocessing.process import BaseProcess
from typing import Any

import pytest

from harness.gpu.errors import CaseError, DriverError, Unverified
from harness.internals import never_asked

_JOIN = 2.0


@contextmanager
def background_errors(errors: list[BaseException]) -> Iterator[None]:
    """Adds to `errors` what went wrong in work that the case started and never asked about."""
    futures: list[Future[Any]] = []
    results: list[AsyncResult[Any]] = []
    tasks: list[asyncio.Future[Any]] = []
    processes: list[BaseProcess] = []
    asked: set[object] = set()
    unraisable = sys.unraisablehook

    def thread_ended(ending: threading.ExceptHookArgs) -> None:
        if ending.exc_value and not isinstance(ending.exc_value, SystemExit):
            errors.append(ending.exc_value)

    def finalizer_failed(ending: "sys.UnraisableHookArgs") -> None:
        if isinstance(ending.exc_value, AssertionError | DriverError):
            errors.append(ending.exc_value)
        elif isinstance(ending.exc_value, RuntimeWarning):
            errors.append(CaseError(str(ending.exc_value)))
        else:
            unraisable(ending)

    def note_asking(waiter: Future[Any]) -> None:
        if waiter.done():
            asked.add(waiter)

    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings():
        patch.setattr(threading, "excepthook", thread_ended)
        patch.setattr(sys, "unraisablehook", finalizer_failed)
        warnings.filterwarnings("error", "coroutine .* was never awaited", RuntimeWarning)
        _after(patch, Future, "set_exception", futures.append)
        _after(patch, Future, "result", note_asking)
        _after(patch, Future, "exception", note_asking)
        _after(patch, AsyncResult, "__init__", results.append)
        _after(patch, AsyncResult, "get", asked.add)
        _after(patch, BaseProcess, "start", processes.append)
        _keep(patch, "create_task", tasks)
        _keep(patch, "create_future", tasks)
        yield
    errors += filter(None, (each.exception() for each in futures if each not in asked))
    errors += filter(None, (each.exception() for each in tasks if never_asked(each)))
    errors += _of_pools(each for each in results if each not in asked)
    errors += _of_processes(processes)


def _after(patch: pytest.MonkeyPatch, kind: type, name: str, note: Callable[[Any], None]) -> None:
    """Has `note` called with the object after each call of one of its methods."""
    method = getattr(kind, name)

    @functools.wraps(method)
    def noted(self: object, *args: Any, **kwargs: Any) -> Any:
        try:
            return method(self, *args, **kwargs)
        finally:
            note(self)

    patch.setattr(kind, name, noted)


def _keep(patch: pytest.MonkeyPatch, name: str, made: list[asyncio.Future[Any]]) -> None:
    """Keeps what one of an event loop's methods makes."""
    method = getattr(asyncio.BaseEventLoop, name)

    def keeping(*args: Any, **kwargs: Any) -> Any:
        future = method(*args, **kwargs)
        made.append(future)
        return future

    patch.setattr(asyncio.BaseEventLoop, name, keeping)


def _of_pools(results: Iterable[AsyncResult[Any]]) -> Iterator[BaseException]:
    for result in results:
        if not result.ready():
            yield Unverified("a task of its pool never ended. Call .get() on the task's result")
            continue
        try:
            result.get()
        except Exception as error:
            yield error


def _of_processes(processes: Iterable[BaseProcess]) -> Iterator[BaseException]:
    for process in processes:
        try:
            code = process.exitcode
        except ValueError:
            # The case closed it, and so has seen to it.
            continue
        # A pool ends its workers with a signal.
        if code and code > 0:
            yield CaseError(f"{process.name}, which the case started, exited with {code}")


def still_running(threads: Iterable[threading.Thread]) -> threading.Thread | None:
    """Returns a thread that does not end soon, and so may have a check still to make."""
    for thread in threads:
        # Daemons and a pool's idle workers are meant to stay.
        if thread.daemon or thread.name.startswith("ThreadPoolExecutor"):
            continue
        thread.join(_JOIN)
        if thread.is_alive():
            return thread
    return None
