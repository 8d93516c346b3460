"""A diff, for a terminal and as JSON."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass

from harness.report.text import (
    BOLD,
    COMPILE_ONLY,
    GREEN,
    MAGENTA,
    RED,
    YELLOW,
    cases_title,
    counted,
    differing,
    paint,
    places,
    wrap,
)
from harness.results.cell import Outcome
from harness.results.diff import Change, Diff, Kind, Update, state
from harness.results.pairing import Paired
from harness.results.private import Mask
from harness.results.records import Record, cell_to_json
from harness.results.regression import Cause, fails
from harness.results.rows import Seen, whole
from harness.results.selector import listing
from harness.results.shaders import new_shaders
from harness.results.store import Store

HEADINGS = {
    Kind.REGRESSION: "Regressions",
    Kind.LOST: "Lost",
    Kind.FIX: "Fixes",
    Kind.CHANGED: "Changed",
    Kind.FLAKY: "Flaky",
    Kind.SLOWER: "Slower",
    Kind.FASTER: "Faster",
    Kind.GREW: "Shaders that grew, worst first",
    Kind.SHRANK: "Shaders that shrank",
    Kind.EDITED: "Edited (the case itself changed)",
    Kind.ADDED: "Added",
    Kind.REMOVED: "Removed",
}
_NOUNS = {Kind.REGRESSION: ("regression", "regressions"), Kind.FIX: ("fix", "fixes")}
_COLOURS = {
    Kind.REGRESSION: RED,
    Kind.LOST: MAGENTA,
    Kind.FIX: GREEN,
    Kind.FLAKY: YELLOW,
    Kind.GREW: YELLOW,
}
PRESSING = {kind: (HEADINGS[kind], _COLOURS[kind]) for kind in (Kind.REGRESSION, Kind.LOST)}
"""The changes that the summary of a run lists too, with their heading and colour."""
STILL_FAILING = "Still failing"
_ALWAYS_WHOLE = (Kind.REGRESSION, Kind.FIX, Kind.FLAKY, Kind.SLOWER, Kind.FASTER)
_MOST_QUIET, _MOST_LOST_APART = 10, 5
_PAIRED = {
    Paired.DEVICE: "paired with the same device under another name",
    Paired.GPU: "paired with another device that has the same GPU",
    Paired.ANY: "paired with the nearest device, as none is known to have the same GPU",
}


@dataclass(frozen=True)
class Entry:
    """Changes that read alike: one case on many devices, or many cases lost to one error."""

    changes: Sequence[Change]
    movement: str
    message: str
    context: str
    """How the cells were paired, and what else differs."""
    cause: Cause | None

    @property
    def change_text(self) -> str:
        return f"{self.movement} ({self.cause})" if self.cause else self.movement

    @property
    def case(self) -> str:
        return cases_title([change.cell for change in self.changes])

    def where(self, most: int | None = None) -> str:
        return places([change.cell for change in self.changes], most)


def entries(changes: Sequence[Change]) -> list[Entry]:
    """Those that fail now come first."""
    alike: dict[tuple[str, str, str, str, Cause | None], list[Change]] = {}
    errors = Counter(change.cell.message for change in changes if change.kind == Kind.LOST)
    for change in sorted(changes, key=lambda one: not (one.after and fails(one.after))):
        message = ""
        if change.after and change.after.outcome != Outcome.PASS and not change.growth:
            message = change.after.message
        name = (change.case, change.movement, message, _context(change), change.cause)
        if change.kind == Kind.LOST and errors[message] > _MOST_LOST_APART:
            name = ("", f"now {change.movement.rpartition(' -> ')[2]}", message, "", None)
        alike.setdefault(name, []).append(change)
    return [Entry(group, *name[1:]) for name, group in alike.items()]


def _context(change: Change) -> str:
    """How the two cells were paired, unless they are of one device, and what differs."""
    parts = []
    if change.paired and (change.paired != Paired.DEVICE or "device" in change.differs):
        parts.append(_PAIRED[change.paired])
    # A hash of a serial tells the reader nothing that "another device" does not.
    differs = {name: pair for name, pair in change.differs.items() if name != "device_id"}
    if differs:
        parts.append("differs in " + ", ".join(differing(differs)))
    return "; ".join(parts)


def worth_showing(kind: Kind, found: Sequence[Entry]) -> int:
    """How many entries of a kind to print. A failure is never left out."""
    if kind in _ALWAYS_WHOLE:
        return len(found)
    cells = (entry.changes[0].after for entry in found)
    failing = sum(1 for cell in cells if cell and fails(cell))
    return max(failing, _MOST_QUIET)


def change_lines(
    changes: Sequence[Change], width: int, most: int | None = None, *, messages: bool = True
) -> list[str]:
    found, last = entries(changes), None
    lines: list[str] = []
    for entry in found[:most]:
        if entry.case != last:
            lines += wrap(entry.case, width, 2, 2)
        last = entry.case
        where = entry.where(None if messages else 4)
        lines += wrap(f"{where}: {entry.change_text}", width, 4, 2)
        if messages:
            lines += wrap(entry.message, width, 6, most=3)
        lines += wrap(entry.context, width, 6, 2)
    if most is not None and found[most:]:
        hidden = sum(len(entry.changes) for entry in found[most:])
        lines.append(f"  and {counted(hidden, 'more cell')}")
    return lines


def still_failing(diff: Diff) -> list[tuple[str, str, str]]:
    """Each case, where it fails and how."""
    alike: dict[tuple[str, str], list[Seen]] = {}
    for cell in diff.still_failing:
        alike.setdefault((cell.case, state(cell)), []).append(cell)
    return [(case, places(alike[case, how], 8), how) for case, how in sorted(alike)]


def update_texts(updates: Sequence[Update], most_names: int | None = None) -> list[str]:
    devices: dict[str, dict[str, None]] = {}
    for update in updates:
        name = update.device
        if update.api:
            name += f" ({update.api})"
        devices.setdefault(", ".join(differing(update.differs)), {})[name] = None
    return [
        f"{listing(names, most_names or len(names))}: {what}" for what, names in devices.items()
    ]


def update_lines(updates: Sequence[Update], width: int, most: int | None = None) -> list[str]:
    texts = update_texts(updates, most)
    lines = [line for text in texts[:most] for line in wrap(text, width, 2, 2)]
    if most is not None and texts[most:]:
        lines.append(f"  and {len(texts) - most:,} more")
    if not lines:
        return []
    return ["Devices whose system or driver changed", *lines]


def conclusion(diff: Diff) -> list[str]:
    """How the cells were paired, and the count of each kind of change."""
    ways = ", ".join(f"{count:,} ({way})" for way, count in diff.pairings.items())
    counts = [
        counted(diff.count(kind), *_NOUNS.get(kind, (kind, kind)))
        for kind in Kind
        if diff.count(kind)
    ]
    sentences = [f"Cells paired: {ways or 'none'}."]
    if diff.unanswered:
        sentences.append(f"The rack gave no answer for {counted(diff.unanswered, 'cell')}.")
    sentences += diff.doubts
    if any(change.cell.facts.get("compile_only") for change in diff.changes):
        sentences.append(f"^ is {COMPILE_ONLY}.")
    if diff.unjudged:
        cases = listing(sorted({cell.case for cell in diff.unjudged}), 3)
        sentences.append(
            f"Timings of {counted(len(diff.unjudged), 'cell')} cannot be judged, for lack of "
            f"samples or of earlier runs: {cases}."
        )
    regressions = diff.of_kind(Kind.REGRESSION)
    if diff.still_failing:
        counts.insert(bool(regressions), f"{len(diff.still_failing):,} still failing")
    if not regressions and not diff.judged:
        sentences.append("No cell has a verdict on both sides, so this shows nothing.")
    elif not regressions:
        counts.insert(0, "No regressions" if counts else "No changes")
    if counts:
        sentences.append(", ".join(counts) + ".")
    return sentences


def draw_diff(diff: Diff, title: str, width: int, colour: bool, *, every: bool = False) -> str:
    blocks = [wrap(title, width, hang=2), update_lines(diff.updates, width)]
    for kind, heading in HEADINGS.items():
        changes = diff.of_kind(kind)
        if changes:
            most = None if every else worth_showing(kind, entries(changes))
            head = paint(f"{heading}: {len(changes):,}", _COLOURS.get(kind, BOLD), colour)
            blocks.append([head, *change_lines(changes, width, most)])
    if diff.still_failing:
        lines = [paint(f"{STILL_FAILING}: {len(diff.still_failing):,}", RED, colour)]
        for case, where, how in still_failing(diff):
            lines += wrap(case, width, 2, 2) + wrap(f"{where}: {how}", width, 4, 2)
        blocks.append(lines)
    blocks.append([line for text in conclusion(diff) for line in wrap(text, width, hang=2)])
    return "\n\n".join("\n".join(block) for block in blocks if block)


def shader_lines(store: Store, diff: Diff, width: int, most: int | None = None) -> list[str]:
    """For each workload that now fails, the shaders that it did not build before."""
    found: dict[tuple[str, tuple[str, ...]], list[Change]] = {}
    for change in diff.changes:
        names = new_shaders(store, change)
        if names:
            found.setdefault((change.case, tuple(names)), []).append(change)
    lines = []
    for (case, shaders), changes in found.items():
        where = places([change.cell for change in changes], 6)
        lines += wrap(case, width, 2, 2)
        lines += wrap(f"{where}: {listing(shaders, most or len(shaders))}", width, 4, 2)
    if not lines:
        return []
    return ["", "Shaders that only the failing side built", *lines]


def changes_to_json(store: Store, diff: Diff, mask: Mask) -> Iterator[Record]:
    for change in diff.changes:
        yield {
            "case": change.case,
            "api": change.api,
            "change": change.kind,
            "kind": change.cause,
            "before": change.before and cell_to_json(mask.cell(whole(store, change.before))),
            "after": change.after and cell_to_json(mask.cell(whole(store, change.after))),
            "movement": change.movement,
            "paired": change.paired,
            "differs": {name: list(values) for name, values in change.differs.items()},
            "new_shaders": new_shaders(store, change),
            "timings": [asdict(shift) for shift in change.timings],
            "statistics": [asdict(growth) for growth in change.growth],
        }
