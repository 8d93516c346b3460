"""A number of seconds, as a user types it."""

import math
from argparse import ArgumentTypeError

FOR_EVER = 1e6
"""Any longer wait is this one, which no system call's timeout overflows."""


def seconds(text: str) -> float:
    """0 or more. An argparse `type`, as is `deadline`."""
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise ArgumentTypeError(f"{text!r} is not a number of seconds, such as 120")
    return min(value, FOR_EVER)


def deadline(text: str) -> float:
    value = seconds(text)
    if not value:
        raise ArgumentTypeError("a deadline must be more than 0 seconds")
    return value
