"""The top of a matrix: what regressed, what is lost and what was fixed."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from harness.report.site.comparisons import diff_to_json
from harness.report.site.folder import Folder
from harness.report.site.kinds import NO_CELL, NOT_RUN, Json, Look, Palette, code, row_name
from harness.report.site.night import Night, line_of
from harness.report.text import counted
from harness.results.diff import Change, Diff, Kind, updated
from harness.results.expectations import Verdict
from harness.results.regression import Cause
from harness.results.rows import Seen
from harness.results.standing import NOTHING_TESTED, exit_code

# These keep the first view small on the night that everything breaks.
_MOST_ITEMS = 100
_MOST_CHARACTERS = 240

_Devices = Palette[tuple[str, bool, bool]]
"""A name, and whether that is a software driver or compiles only."""


def headline(verdicts: Counter[Verdict], diff: Diff) -> str:
    """Never calls the rack clean while it has failures or open questions."""
    other = "other " if diff.count(Kind.REGRESSION) else ""
    counts = [
        (diff.count(Kind.REGRESSION), "regression", "regressions"),
        (len(diff.still_failing), f"{other}failing cell", f"{other}failing cells"),
        (diff.count(Kind.FIX), "fix", "fixes"),
        (diff.count(Kind.LOST), "lost cell", "lost cells"),
        (diff.unanswered_apart_from_lost, "cell without an answer", "cells without an answer"),
    ]
    if exit_code(verdicts, diff) == 0:
        counts.append((verdicts[Verdict.KNOWN], "known failure", "known failures"))
        counts.append((verdicts[Verdict.FLAKY], "flaky cell", "flaky cells"))
    counts.append((verdicts[Verdict.UNVERIFIED], "unverified cell", "unverified cells"))
    parts = [counted(*count) for count in counts if count[0]]
    if len(parts) > 1:
        return f"{', '.join(parts[:-1])} and {parts[-1]}"
    if parts:
        return parts[0]
    if NOTHING_TESTED in diff.doubts:
        return "Nothing was tested"
    return "The results are incomplete" if diff.doubts else "Nothing fails"


def verdicts_of(night: Night) -> Counter[Verdict]:
    """Of a run, in which a cell that never ran is an error."""
    verdicts: Counter[Verdict] = Counter()
    for name, count in night.counts.items():
        verdicts[Verdict.ERROR if name == NOT_RUN else Verdict(name)] += count
    return verdicts


def write_news(verdicts: Counter[Verdict], diff: Diff, night: Night, folder: Folder) -> list[str]:
    """Takes changes and their matrix, both redacted. Returns the news' shard, then the diff's."""
    every = folder.shard(diff_to_json(diff))
    devices: _Devices = Palette()
    updates: dict[str, dict[tuple[object, ...], None]] = defaultdict(dict)
    for update in diff.updates:
        updates[update.device] |= {(name, *pair): None for name, pair in update.differs.items()}
    failing = (Change(Kind.CHANGED, None, cell) for cell in diff.still_failing)
    found = {
        "headline": headline(verdicts, diff),
        "doubts": diff.doubts,
        "regressions": _listed(diff.of_kind(Kind.REGRESSION), devices),
        "failing": _listed(failing, devices),
        "lost": _listed(diff.of_kind(Kind.LOST), devices),
        "fixes": _listed(diff.of_kind(Kind.FIX), devices),
        "counts": Counter(str(change.kind) for change in diff.changes),
        "updates": [(device, list(shifts)) for device, shifts in updates.items()],
        **_marks(diff.changes, night),
        "devices": list(devices),
        "diff": every,
    }
    return [folder.shard(found), every]


def _marks(changes: Sequence[Change], night: Night) -> Json:
    """Each changed cell's kind of change, as codes laid out like those of the matrix."""
    rows = {trace.line: at for at, trace in enumerate(night.traces)}
    places = {device.name: at for at, device in enumerate(night.devices)}
    kinds: Palette[Kind] = Palette()
    marks: dict[int, list[str]] = defaultdict(lambda: [NO_CELL] * len(places))
    # The most pressing change of a cell comes first, and is the one that is marked.
    for change in reversed(changes):
        cell = change.after
        # A run has no place for a cell that it lost by not finding it.
        if cell and line_of(cell) in rows and cell.device in places:
            marks[rows[line_of(cell)]][places[cell.device]] = code(kinds[change.kind])
    return {"kinds": list(kinds), "marks": {at: "".join(row) for at, row in marks.items()}}


def _listed(changes: Iterable[Change], devices: _Devices) -> Json:
    """One item for each way in which a row moved, the one with the most devices first."""
    groups: dict[tuple[object, ...], list[Change]] = defaultdict(list)
    for change in changes:
        way = (change.movement, change.cause, *map(change.differs.get, _steps(change)))
        groups[line_of(change.cell), way].append(change)
    ranked = sorted(groups.values(), key=len, reverse=True)
    return {
        "cells": sum(map(len, ranked)),
        "items": [_item(group, devices) for group in ranked[:_MOST_ITEMS]],
        "left_out": sum(map(len, ranked[_MOST_ITEMS:])),
    }


def _steps(change: Change) -> tuple[str, ...]:
    """The facts by which changes of one row are told apart."""
    return ("version", "driver") if change.cause == Cause.LATER_VERSION else ("version",)


def _device(cell: Seen) -> tuple[str, bool, bool]:
    return cell.device, cell.facts.get("software") is True, cell.facts.get("compile_only") is True


def _item(group: Sequence[Change], devices: _Devices) -> Json:
    first = group[0]
    assert first.after
    shifts = {
        name: pair
        for name, pair in {
            **updated(first.before.facts if first.before else {}, first.after.facts),
            "version": first.differs.get("version"),
        }.items()
        if pair and all(change.differs.get(name) == pair for change in group)
    }
    if len(shifts) > 1:
        shifts.pop("build", None)
    return {
        "row": row_name(first.after),
        "cause": first.cause,
        "before": first.before and Look.of(first.before).drawn(),
        "after": Look.of(first.after).drawn(),
        "devices": [devices[_device(change.cell)] for change in group],
        "message": first.after.message[:_MOST_CHARACTERS],
        "shifts": [(name, *pair) for name, pair in shifts.items()],
    }
