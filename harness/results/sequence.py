"""The order of a store's runs: as they entered it, with imported runs placed by their date."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from harness.results.order import natural

_DATED = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")

Entered = tuple[str, int]
"""A clock that never goes back: the latest time that the store had seen, and a count within it."""


@dataclass(frozen=True)
class Place:
    """What the first record of a run says of its position."""

    entered: Entered | None = None
    """None in a run of the first release, which is ordered by its id."""
    date: str | None = None
    """Only an imported run has one. It is empty where the run's id holds no date."""


def _id_date(run: str) -> str:
    return run if _DATED.match(run) else ""


def _entered(run: str, place: Place) -> Entered:
    return place.entered or (_id_date(run), 0)


def date_of(run: str, place: Place) -> str:
    """Text that sorts by time, such as 2026-12-25T020000Z-4f2a9c. Empty if there is none."""
    return _id_date(run) if place.date is None else place.date


def next_entered(places: Mapping[str, Place], now: str) -> Entered:
    """Returns a stamp that sorts after every run in `places`, even if the clock was put back."""
    time, count = max((_entered(run, place) for run, place in places.items()), default=("", 0))
    return max((now, 0), (time, count + 1))


def in_order(places: Mapping[str, Place]) -> list[str]:
    """Oldest first."""
    ordered: list[str] = []
    for run in sorted(places, key=lambda run: (_entered(run, places[run]), natural(run))):
        position = len(ordered)
        if places[run].date is not None:
            while position and _dated_after(ordered[position - 1], run, places):
                position -= 1
        ordered.insert(position, run)
    return ordered


def _dated_after(run: str, other: str, places: Mapping[str, Place]) -> bool:
    ours, theirs = date_of(run, places[run]), date_of(other, places[other])
    if ours or theirs:
        return ours > theirs
    return natural(run) > natural(other)


def rising(dates: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Each run's date, raised to that of the run before it where a clock was put back."""
    latest, raised = "", {}
    for run, date in dates:
        latest = raised[run] = max(latest, date)
    return raised
