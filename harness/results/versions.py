"""Cells that fail in a later version than one that passes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from harness.results.diff import Change, Kind
from harness.results.expectations import Expectations
from harness.results.order import natural, version_order
from harness.results.pairing import Paired
from harness.results.regression import Cause, fails, regression, works
from harness.results.rows import Seen

# Not `device_id`, which differs between the software drivers of one machine.
_SAME_DRIVER = ("model", "abi", "os", "gpu")


def with_later_versions(
    changes: Iterable[Change],
    cells: Sequence[Seen],
    declared: Mapping[str, Sequence[str]],
    expectations: Expectations,
) -> list[Change]:
    """Adds a regression for each cell that fails where an earlier version passes.

    A cell that regressed from a pass of its own keeps that regression.
    """
    failing = {cell.case for cell in cells if fails(cell)}
    cells = [cell for cell in cells if cell.case in failing]
    found = {}
    for good, bad, fact in (*_driver_steps(cells), *_subject_steps(cells, declared)):
        if fails(bad) and regression(good, bad, expectations):
            values = [one.facts.get(fact, one.version) for one in (good, bad)]
            paired = Paired.DEVICE if fact == "version" else Paired.GPU
            differs = {fact: (values[0], values[1])}
            change = Change(Kind.REGRESSION, good, bad, paired, differs, cause=Cause.LATER_VERSION)
            found[bad.key] = change
    kept = []
    for change in changes:
        if change.cause in (Cause.AFTER_PASS, Cause.EDITED):
            found.pop(change.cell.key, None)
        if change.kind == Kind.LOST or change.cell.key not in found:
            kept.append(change)
    return [*kept, *found.values()]


def _steps(line: Iterable[Seen], fact: str) -> Iterator[tuple[Seen, Seen, str]]:
    """Takes versions oldest first. Gives each cell with the last one before it that works."""
    good = None
    for cell in line:
        if works(cell):
            good = cell
        elif good:
            yield good, cell, fact


def _subject_steps(
    cells: Sequence[Seen], declared: Mapping[str, Sequence[str]]
) -> Iterator[tuple[Seen, Seen, str]]:
    lines: dict[tuple[str | None, ...], dict[str, Seen]] = defaultdict(dict)
    for cell in cells:
        if cell.version is not None:
            lines[cell.subject, cell.device, cell.case, cell.api][cell.version] = cell
    for (subject, *_), line in lines.items():
        order = version_order(line, declared.get(subject or "", ()))
        yield from _steps((line[version] for version in order), "version")


def _driver_steps(cells: Sequence[Seen]) -> Iterator[tuple[Seen, Seen, str]]:
    """Software drivers on one machine, or compile-only ones, differ only in their version."""
    lines: dict[tuple[object, ...], dict[str, Seen]] = defaultdict(dict)
    for cell in cells:
        facts = cell.facts
        no_hardware = True in (facts.get("software"), facts.get("compile_only"))
        if no_hardware and facts.get("gpu") and facts.get("driver"):
            name = (*map(facts.get, _SAME_DRIVER), cell.case, cell.api, cell.subject, cell.version)
            lines[name][str(facts["driver"])] = cell
    for line in lines.values():
        yield from _steps((line[driver] for driver in sorted(line, key=natural)), "driver")
