"""Failures in a case's threads, which Python prints or drops and pytest only warns of."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

import pytest

_JOIN = 2.0


@contextmanager
def thread_errors(errors: list[BaseException]) -> Iterator[None]:
    """Adds to `errors` what ends a thread, and what a pool's task raised that nobody asked for."""
    unasked: dict[Future[Any], BaseException] = {}
    set_exception = Future.set_exception

    def thread_ended(ending: threading.ExceptHookArgs) -> None:
        if ending.exc_value and not isinstance(ending.exc_value, SystemExit):
            errors.append(ending.exc_value)

    def task_failed(future: Future[Any], error: BaseException | None) -> None:
        if error:
            unasked[future] = error
        set_exception(future, error)

    def asking(method: Callable[..., Any]) -> Callable[..., Any]:
        def ask(future: Future[Any], timeout: float | None = None) -> Any:
            try:
                return method(future, timeout)
            finally:
                if future.done():
                    unasked.pop(future, None)

        return ask

    # concurrent.futures has no hook for an exception that is never retrieved.
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(threading, "excepthook", thread_ended)
        patch.setattr(Future, "set_exception", task_failed)
        patch.setattr(Future, "result", asking(Future.result))
        patch.setattr(Future, "exception", asking(Future.exception))
        yield
    errors.extend(unasked.values())


def still_running(threads: Iterable[threading.Thread]) -> threading.Thread | None:
    """One of these that does not end soon, and so may have a check still to make."""
    for thread in threads:
        # Daemons and a pool's idle workers are meant to stay.
        if thread.daemon or thread.name.startswith("ThreadPoolExecutor"):
            continue
        thread.join(_JOIN)
        if thread.is_alive():
            return thread
    return None
