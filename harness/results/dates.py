"""Reads the date in the id of an imported run. A date that reads two ways is never guessed."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, date, datetime

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_NAME = (
    r"(?<![a-z])(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?"
    r"|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_GAP = r"[-._, ]*"
_ONE_WAY = [
    re.compile(rf"(?<!\d){layout}", re.IGNORECASE | re.ASCII)
    for layout in (
        r"(?P<year>[12]\d{3})(?P<gap>[-._ ])(?P<month>\d\d?)(?P=gap)(?P<day>\d\d?)(?!\d)",
        rf"{_YEAR}(?P<month>\d\d)(?P<day>\d\d)(?=(?:\d{{4}}|\d{{6}})?(?!\d))",
        rf"{_DAY}{_GAP}{_NAME}{_GAP}{_YEAR}(?!\d)",
        rf"{_NAME}{_GAP}{_DAY}[-._, ]+{_YEAR}(?!\d)",
        rf"{_YEAR}{_GAP}{_NAME}{_GAP}{_DAY}(?!\d)",
    )
]
_YEAR_LAST = re.compile(rf"(?<!\d)(\d\d?)([-._ ])(\d\d?)\2{_YEAR}(?!\d)", re.ASCII)
_SHORT_YEAR = re.compile(r"\d\d([-._])(0[1-9]|[12]\d|3[01])\1\d\d", re.ASCII)
_TIME = re.compile(
    r"[-T_, ]*(?P<hour>\d\d|\d(?=:))[-:.h]?(?P<minute>\d\d)(?:[-:.]?(?P<second>\d\d))?(?!\d)"
    r"(?: ?(?P<half>[ap])m)?(?P<zone>Z| ?\+\d\d:?\d\d|-\d\d:\d\d)?",
    re.IGNORECASE | re.ASCII,
)


class AmbiguousDate(ValueError):
    pass


def date_in(run: str, others: Iterable[str] = ()) -> str:
    """Text that sorts by time and starts like 2026-01-31T020000, or "" if `run` holds no date.

    01.02.2026 is read only where `others`, such as 31.01.2026, show which number is the day.
    """
    for layout in _ONE_WAY:
        found = layout.search(run)
        if found:
            month = found["month"]
            number = int(month) if month.isdigit() else _MONTHS.index(month[:3].lower()) + 1
            with suppress(ValueError):
                day = date(int(found["year"]), number, int(found["day"]))
                return _with_time(day, run[found.end() :])
    found = _YEAR_LAST.search(run)
    if found:
        readings = _readings(found)
        if len(set(readings.values())) > 1:
            shown = set(_orders_shown(others, found[2]))
            if len(shown) != 1:
                raise AmbiguousDate(" or ".join(f"{day:%Y-%m-%d}" for day in readings.values()))
            return _with_time(readings[shown.pop()], run[found.end() :])
        for day in readings.values():
            return _with_time(day, run[found.end() :])
    if _SHORT_YEAR.fullmatch(run):
        raise AmbiguousDate("a date with its year first or last")
    return ""


def _readings(found: re.Match[str]) -> dict[str, date]:
    first, second, year = int(found[1]), int(found[3]), int(found["year"])
    readings = {}
    for order, month, day in (("day first", second, first), ("month first", first, second)):
        with suppress(ValueError):
            readings[order] = date(year, month, day)
    return readings


def _orders_shown(runs: Iterable[str], separator: str) -> Iterator[str]:
    for run in runs:
        found = _YEAR_LAST.search(run)
        if found and found[2] == separator and len(_readings(found)) == 1:
            yield from _readings(found)


def _with_time(day: date, rest: str) -> str:
    """What follows the time stays, so that two runs of one day keep the order of their names."""
    found = _TIME.match(rest)
    if found:
        hour = int(found["hour"])
        if found["half"]:
            hour %= 12
            if found["half"].lower() == "p":
                hour += 12
        zone = (found["zone"] or "Z").strip().upper()
        with suppress(ValueError):
            text = f"{day}T{hour:02}:{found['minute']}:{found['second'] or '00'}{zone}"
            moment = datetime.fromisoformat(text).astimezone(UTC)
            return f"{moment:%Y-%m-%dT%H%M%S}Z{rest[found.end() :]}"
    return f"{day}T000000Z{rest}"


def moment_of(text: str) -> datetime | None:
    """The time that a run's id, or the result of `date_in`, starts with."""
    for length, layout in ((17, "%Y-%m-%dT%H%M%S"), (10, "%Y-%m-%d")):
        with suppress(ValueError):
            return datetime.strptime(text[:length], layout).replace(tzinfo=UTC)
    return None
