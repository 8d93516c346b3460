"""Each case's cells over all runs, as the commands read them, but rebuilt from the runs' codes.

A large store has millions of cells, and only a few thousand different stories of what one device
did night after night. Each story becomes rows once, and is shared by the cases that have it.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter
from typing import NamedTuple

from harness.report.site.kinds import NO_CELL, Look, Palette, number
from harness.report.site.night import Night, Trace
from harness.results.allowlist import SILENT, Track, column_tracks
from harness.results.cell import Api, Outcome, Stage
from harness.results.deletions import Line
from harness.results.rows import Row

_UNREAD = {Stage.EXECUTION: Outcome.PASS}


@dataclass(frozen=True, eq=False)
class Story:
    """The cells of one device, API and version, oldest first.

    The rows name no case, and their `offset` is the number of their night.
    """

    rows: list[Row]
    looks: list[Look]
    tracks: list[Track]

    @cached_property
    def turning_points(self) -> list[Row]:
        """Without the rows that repeat both the one before and the one after."""
        states = [
            (look, row.case_hash, row.facts)
            for look, row in zip(self.looks, self.rows, strict=True)
        ]
        padded = [None, *states, None]
        return [
            row for at, row in enumerate(self.rows) if padded[at : at + 3].count(states[at]) < 3
        ]


class _Shape(NamedTuple):
    """All that the stories of a line depend on, apart from its codes."""

    variant: tuple[Api | None, str | None, str | None]
    nights: tuple[int, ...]
    hashes: tuple[tuple[str | None, ...], ...]
    hash_today: str | None


class Stories:
    def __init__(self, nights: Sequence[Night]):
        self.nights = nights
        self.traces: dict[str, dict[Line, dict[int, Trace]]] = defaultdict(dict)
        """By case, line and night."""
        for at, night in enumerate(nights):
            for trace in night.traces:
                self.traces[trace.line[0]].setdefault(trace.line, {})[at] = trace
        self.places = [{one.name: at for at, one in enumerate(night.devices)} for night in nights]
        self._devices = list(dict.fromkeys(name for places in self.places for name in places))
        self._aligners = [self._aligner(places) for places in self.places]
        self._known: dict[_Shape, dict[tuple[str, ...], Story | None]] = defaultdict(dict)
        self._of_case: dict[str, tuple[Story, ...]] = {}

    def of(self, case: str) -> tuple[Story, ...]:
        """Cases that fared alike get equal tuples."""
        if case not in self._of_case:
            self._of_case[case] = tuple(self._stories(self.traces[case]))
        return self._of_case[case]

    def _aligner(self, places: dict[str, int]) -> Callable[[str], Sequence[str]]:
        """Takes a night's codes with NO_CELL after them, and gives one for each of all devices."""
        if list(places) == self._devices:
            return str
        return itemgetter(*(places.get(name, -1) for name in self._devices), -1)

    def _stories(self, lines: dict[Line, dict[int, Trace]]) -> Iterator[Story]:
        # Hashes are only compared, so numbering them lets different cases share their stories.
        numbers: Palette[str] = Palette()
        renamed: dict[str | None, str | None] = {None: None}
        for traces in lines.values():
            for trace in traces.values():
                for one in trace.hashes:
                    if one and one not in renamed:
                        renamed[one] = f"{one.rpartition('-')[0]}-{numbers[one]}"
        today = self._hashes_today(lines)
        for line, traces in lines.items():
            hashes = tuple(tuple(map(renamed.get, trace.hashes)) for trace in traces.values())
            shape = _Shape(line[1:], tuple(traces), hashes, renamed[today.get(line[1])])
            known = self._known[shape]
            codes = [self._aligners[at](trace.codes + NO_CELL) for at, trace in traces.items()]
            for column in zip(self._devices, *codes, strict=False):
                if column not in known:
                    known[column] = self._story(shape, column[0], column[1:])
                story = known[column]
                if story:
                    yield story

    def _hashes_today(self, lines: dict[Line, dict[int, Trace]]) -> dict[Api | None, str | None]:
        """For each API, as `tracks_of` finds it."""
        found: dict[Api | None, tuple[int, str]] = {}
        for line, traces in lines.items():
            for at, trace in reversed(traces.items()):
                entries = (self.nights[at].palette[number(c)] for c in set(trace.codes) - {NO_CELL})
                hashes = {
                    trace.hashes[own] for look, _, own in entries if look.outcome not in SILENT
                }
                named = [one for one in trace.hashes if one and one in hashes]
                if named:
                    found[line[1]] = max(found.get(line[1], (-1, "")), (at, named[-1]))
                    break
        return {api: case_hash for api, (_, case_hash) in found.items()}

    def _story(self, shape: _Shape, device: str, codes: Sequence[str]) -> Story | None:
        rows, looks = [], []
        for at, hashes, letter in zip(shape.nights, shape.hashes, codes, strict=True):
            if letter == NO_CELL:
                continue
            night = self.nights[at]
            look, setup, case_hash = night.palette[number(letter)]
            # The commands read only the cells that were written.
            if look.missing:
                continue
            facts = night.devices[self.places[at][device]].setups[setup].facts
            stages = _UNREAD if look.unread else {}
            row = Row(
                night.run, device, "", *shape.variant, look.outcome, look.stage, "", stages, facts
            )
            row.case_hash, row.flaky, row.ever_wrong = (
                hashes[case_hash],
                look.flaky,
                look.ever_wrong,
            )
            row.offset = at
            rows.append(row)
            looks.append(look)
        return Story(rows, looks, column_tracks(rows, shape.hash_today)) if rows else None
