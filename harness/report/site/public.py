"""The form in which stored results may be shown: redacted, and without source where asked."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import TypeVar

import msgspec

from harness.report.figures import figure_lines
from harness.report.redact import Redactor
from harness.report.summary import Group, Summary
from harness.results.cell import Cell, Fact, Measurement, Observation
from harness.results.diff import Change, Diff, Update
from harness.results.order import natural
from harness.results.pairing import Differences
from harness.results.rows import NEVER_RAN, NOT_FOUND, Row, Seen
from harness.results.statistics import Growth
from harness.results.timing import Shift

Attempt = TypeVar("Attempt", bound=Observation)

# What `kernel.benchmark` records: "NAME time" in seconds, and so on.
_BENCHMARK_FIGURES = {("time", "s"), ("bandwidth", "GB/s"), ("rate", "GFLOPS")}


class Names(msgspec.Struct):
    """A run's own, private names, in the order that they are given their public ones."""

    devices: dict[str, dict[str, Fact]]
    cases: list[str]
    labels: list[tuple[str, str]]

    @classmethod
    def of(cls, run: str, rows: Iterable[Row]) -> "Names":
        devices: dict[str, dict[str, Fact]] = {}
        cases, versions = set(), set()
        for row in rows:
            if not devices.get(row.device):
                devices[row.device] = dict(row.facts)
            cases.add(row.case)
            versions.add((row.subject, row.version))
        labels = {("subject", subject) for subject, _ in versions if subject}
        labels |= {("version", version) for _, version in versions if version}
        return cls(
            {name: devices[name] for name in sorted(devices, key=natural)},
            sorted(cases),
            [("run", run), *sorted(labels)],
        )


class Public:
    def __init__(self, redactor: Redactor, *, source: bool):
        self.redactor, self.source = redactor, source

    def introduce(self, names: Names) -> list[str]:
        """Returns all that decides how the run with these names is redacted."""
        hide = self.redactor
        for device, facts in names.devices.items():
            hide.meet(device, facts)
        return [
            *map(hide.device, names.devices),
            *map(hide.case, names.cases),
            *(hide.label(kind, name) for kind, name in names.labels),
            repr((hide.private, hide.project)),
            f"source={self.source}",
        ]

    def rows(self, rows: Sequence[Row]) -> list[Row]:
        """Measurements stay as they were stored: take those from `cell`."""
        hide = self.redactor
        # Rows share their names and facts, so each is hidden once.
        runs = {run: hide.label("run", run) for run in _distinct(rows, "run")}
        devices = {device: hide.device(device) for device in _distinct(rows, "device")}
        cases = {case: hide.case(case) for case in _distinct(rows, "case")}
        stored_facts = {id(row.facts): row.facts for row in rows}
        facts = {number: hide.facts(stored) for number, stored in stored_facts.items()}
        shown = list(map(Row.__copy__, rows))  # type: ignore[attr-defined]
        for row in shown:
            row.run, row.device, row.case = runs[row.run], devices[row.device], cases[row.case]
            row.subject = row.subject and hide.label("subject", row.subject)
            row.version = row.version and hide.label("version", row.version)
            row.message = row.message and self._message(row.message)
            row.facts = facts[id(row.facts)]
        return shown

    def cell(self, cell: Cell) -> Cell:
        return self.redactor.cell(self.allowed(cell))

    def allowed(self, cell: Cell) -> Cell:
        """Not yet redacted."""
        if self.source:
            return cell
        attempts = tuple(_without_source(attempt, cell.case) for attempt in cell.attempts)
        return replace(_without_source(cell, cell.case), attempts=attempts)

    def measurements(self, seen: Seen) -> tuple[Measurement, ...]:
        """Not yet redacted."""
        return seen.measurements if self.source else _numbered(seen.measurements, seen.case)

    def changes(self, changes: Sequence[Change]) -> list[Change]:
        ends = iter(self._all([end for one in changes for end in (one.before, one.after) if end]))
        # The changes of one device share what differs.
        stored = {id(change.differs): change.differs for change in changes}
        differs = {number: self._differences(one) for number, one in stored.items()}
        return [
            replace(
                change,
                before=change.before and next(ends),
                after=change.after and next(ends),
                differs=differs[id(change.differs)],
                timings=self.redactor.value(self._timings(change)),
                growth=self.redactor.value(self._growth(change)),
            )
            for change in changes
        ]

    def diff(self, diff: Diff) -> Diff:
        updates = [
            Update(self.redactor.device(one.device), one.api, self._differences(one.differs))
            for one in diff.updates
        ]
        doubts = [self.redactor.text(doubt) for doubt in diff.doubts]
        return replace(
            diff,
            changes=self.changes(diff.changes),
            still_failing=self._all(diff.still_failing),
            unjudged=self._all(diff.unjudged),
            updates=updates,
            doubts=doubts,
        )

    def summary(self, run: Summary) -> Summary:
        """Expectations name devices and cases as they are stored, so the judging came first."""
        hide = self.redactor

        def group(one: Group) -> Group:
            # The reason that `harness accept` writes quotes the failure's message.
            message, note = self._message(one.message), self._message(one.note)
            return replace(one, cells=self._all(one.cells), message=message, note=note)

        models, speeds = figure_lines(
            self._all([line.cell for line in (*run.models, *run.speeds)]),
            lambda cell: hide.value(self.measurements(cell)),
        )
        # Not `replace`, which would publish a field that is added later as it was stored.
        return Summary(
            counts=run.counts,
            missing=run.missing,
            models=models,
            speeds=speeds,
            run=run.run and hide.label("run", run.run),
            groups={verdict: list(map(group, found)) for verdict, found in run.groups.items()},
            tallies=[
                replace(one, device=hide.device(one.device), facts=hide.facts(one.facts))
                for one in run.tallies
            ],
            diff=self.diff(run.diff),
        )

    def _timings(self, change: Change) -> tuple[Shift, ...]:
        if not change.timings or not change.after:
            return ()
        pairs = zip(change.after.measurements, self.measurements(change.after), strict=True)
        names = {stored.name: shown.name for stored, shown in pairs}
        return tuple(replace(shift, name=names[shift.name]) for shift in change.timings)

    def _growth(self, change: Change) -> tuple[Growth, ...]:
        if not change.growth or not change.after:
            return ()
        pairs = zip(change.after.measurements, self.measurements(change.after), strict=True)
        names = {stored.kernel: shown.kernel for stored, shown in pairs}
        return tuple(replace(one, kernel=names.get(one.kernel)) for one in change.growth)

    def _message(self, message: str) -> str:
        own_words = message in (NEVER_RAN, NOT_FOUND)
        return self.redactor.text(message) if self.source or own_words else ""

    def _all(self, cells: Sequence[Seen]) -> list[Seen]:
        rows = iter(self.rows([one for one in cells if isinstance(one, Row)]))
        return [next(rows) if isinstance(one, Row) else self.cell(one) for one in cells]

    def _differences(self, differs: Differences) -> Differences:
        hide = self.redactor

        def shown(name: str, value: Fact) -> Fact:
            if isinstance(value, str) and name in ("device", "subject", "version"):
                return hide.device(value) if name == "device" else hide.label(name, value)
            return next(iter(hide.facts({name: value}).values()))

        return {
            hide.text(name): (shown(name, old), shown(name, new))
            for name, (old, new) in differs.items()
        }


def _distinct(rows: Iterable[Row], field: str) -> Iterable[str]:
    return dict.fromkeys(map(attrgetter(field), rows))


def _without_source(attempt: Attempt, case: str) -> Attempt:
    """Compilers quote the kernel in their messages, so all free text goes with it."""
    return replace(
        attempt,
        message=" in ".join(filter(None, [attempt.signal, attempt.call])),
        kernel=None,
        op=None,
        measurements=_numbered(attempt.measurements, case),
        caught=(),
        notes=(),
        log="",
        build_log="",
        backtrace="",
        artifacts=(),
        extra={},
    )


def _numbered(measurements: tuple[Measurement, ...], case: str) -> tuple[Measurement, ...]:
    """A benchmark is named for its kernel, so "attention time" becomes "kernel 1 time"."""
    if case.startswith("builtin/"):
        return measurements
    numbers: dict[str, int] = {}
    shown = []
    for measurement in measurements:
        kernel, _, figure = measurement.name.rpartition(" ")
        if measurement.kernel:
            number = numbers.setdefault(measurement.kernel, len(numbers) + 1)
            measurement = replace(measurement, kernel=f"kernel {number}")
        elif kernel and measurement.samples and (figure, measurement.unit) in _BENCHMARK_FIGURES:
            number = numbers.setdefault(kernel, len(numbers) + 1)
            measurement = replace(measurement, name=f"kernel {number} {figure}")
        shown.append(measurement)
    return tuple(shown)
