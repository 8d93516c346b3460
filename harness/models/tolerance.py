"""The limits that a user may set on a model's outputs."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class TopK:
    """The same k classes come first, in any order."""

    k: int


Tolerance = float | TopK
Tolerances = Mapping[str, Tolerance]
"""By an output's name or place. The key "*" is for all others."""


def parse_tolerance(text: str) -> Tolerance:
    """Raises ValueError."""
    top = re.fullmatch(r"top[- _]?([1-9]\d*)", text.strip().lower())
    if top:
        return TopK(int(top[1]))
    if not 0 <= float(text) <= 1:
        raise ValueError(text)
    return float(text)


def tolerance_for(tolerances: Tolerances, names: Sequence[str], place: int) -> Tolerance | None:
    for key in (names[place], str(place), "*"):
        if key in tolerances:
            return tolerances[key]
    return None
