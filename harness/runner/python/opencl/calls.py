"""Keeps pyopencl's conveniences from hiding what a driver did."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

import pyopencl as cl

from harness.runner.python.channel import channel
from harness.runner.python.request import Failed

# Two things have no public switch. pyopencl adds its own headers to every build's include path,
# and its enqueue_copy does not know 1D images.
_TYPES = cl.mem_object_type
cl._DEFAULT_INCLUDE_OPTIONS.clear()
cl._IMAGE_MEM_OBJ_TYPES += [_TYPES.IMAGE1D, _TYPES.IMAGE1D_ARRAY, _TYPES.IMAGE1D_BUFFER]

# When a call runs out of memory, pyopencl collects garbage and makes the call again. With no
# other collections, their count shows that it did.
gc.disable()
gc.freeze()
_RETRIED = "The driver ran out of memory or resources. pyopencl does not say which."


@contextmanager
def calling(name: str) -> Iterator[None]:
    """Announces the driver call that the block makes, and raises Failed if it ever failed."""
    channel.announce(name)
    collections = gc.get_stats()
    try:
        yield
    except cl.Error as error:
        call = error.routine if error.routine.startswith("cl") else name
        raise Failed(call, error.code) from None
    if gc.get_stats() != collections:
        raise Failed(name, cl.status_code.MEM_OBJECT_ALLOCATION_FAILURE, _RETRIED)
