"""What the APIs' replayers share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from harness.gpu.errors import Skipped, Unsupported


class Freeable(Protocol):
    def free(self) -> None: ...


@contextmanager
def freeing() -> Iterator[list[Freeable]]:
    """Gives a list, whose objects are freed at the end.

    Not after the driver has failed: the runner may be gone, and is replaced in any case.
    """
    made: list[Freeable] = []
    try:
        yield made
    except (Unsupported, Skipped):
        _free(made)
        raise
    _free(made)


def _free(made: list[Freeable]) -> None:
    for each in reversed(made):
        each.free()
