"""The one writer of a run: its plan, its cells, and the matrix at the end."""

import contextlib
import os
import shlex
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import pytest

from harness.devices.entry import Entry
from harness.devices.facts_cache import remember
from harness.errors import InputError
from harness.plugin.contents import Contents
from harness.plugin.reports import has_long_log, log_name
from harness.plugin.settings import Settings
from harness.plugin.targets import plans_of
from harness.report.summary import Summary, load_summary
from harness.report.terminal import draw_matrix
from harness.report.text import printable
from harness.results.cell import VERDICTS, Cell, Key, Observation, Outcome
from harness.results.deletions import write_deletions
from harness.results.diff import Kind
from harness.results.expectations import judge
from harness.results.private import Mask, Private
from harness.results.profile import Profile
from harness.results.regression import Cause
from harness.results.resume import run_to_resume
from harness.results.series import Series
from harness.results.settings_hash import settings_hash
from harness.results.standing import NOTHING_TESTED
from harness.results.store import State, Store
from harness.results.writer import PLAN_FILE, Turn, Writer, unwritable


class Recorder:
    def __init__(
        self,
        config: pytest.Config,
        results: Path,
        settings: Settings,
        present: set[str],
        series: Series,
    ) -> None:
        self._config = config
        self._store = Store(results)
        self._settings = settings
        self._present = set(present)
        self._series = series
        self._hashes: dict[str, str] = {}
        self._planned: set[Key] = set()
        self._writer: Writer | None = None
        self._entries: dict[str, Entry] = {}
        self._mask = Mask(Private())
        self._earlier: dict[Key, tuple[Observation, ...]] = {}
        self._owed: set[Key] = set()
        self._red_before = 0
        self._optional: set[str] = set()
        self._summary: Summary | None = None

    @property
    def settings(self) -> Settings:
        """With the devices that the run has met so far."""
        return replace(self._settings, present=frozenset(self._present))

    def resume(self, items: Sequence[pytest.Item]) -> list[pytest.Item]:
        """For --resume: the items whose cells the run planned, and lacks or has as `error`.

        Ordinary tests run again, since their results are not stored and one may have failed.
        """
        run = self._choose_run()
        info = self._store.info(run)
        self._planned = set(self._store.plan(run))
        self._owed = set(self._planned)
        torn = info.state == State.TORN
        if torn and info.commands and info.series != self._series:
            raise InputError(
                f"run {run} was cut off on disk, so its cells must be selected again. "
                f"Use: harness run --resume {info.series}"
            )
        if torn:
            self.notice(f"{run} was cut off on disk. The cells that it lacks are run again.")
            self._owed.update(plan.key for plan in plans_of(self._as_first(items)).values())
        self._present.update(device for device, _ in self._store.profiles(run))
        for cell in self._store.cells(run):
            self._meet(cell)
            if cell.outcome == Outcome.ERROR:
                self._earlier[cell.key] = cell.attempts
            else:
                self._owed.discard(cell.key)
                self._red_before += judge(cell, self._settings.expectations).fails_job
        plans = plans_of(items)
        kept = [item for item, plan in plans.items() if plan.key in self._owed]
        command = info.commands[0] if info.commands else ()
        if "--risky" in command and not self._settings.risky:
            # They would be `skipped`, and the run green without them.
            kept = [item for item in kept if not item.get_closest_marker("risky")]
        # Had it been absent from this host, it would not have been planned.
        entries = (plans[item].target.entry for item in kept)
        self._present.update(entry.name for entry in entries if not entry.host)
        if len(kept) < len(self._owed):
            first = shlex.join(command)
            lacking = len(self._owed) - len(kept)
            self.notice(f"{lacking} cells of {run} are not selected now. It was run with: {first}")
        return [*(item for item in items if item not in plans), *kept]

    def _as_first(self, items: Sequence[pytest.Item]) -> list[pytest.Item]:
        """The items that the run's first command selected. A resume also collects the library."""
        series = self._series
        if series.full or series.markers:
            return list(items)
        named = tuple(path.partition("::")[0] + "::" for path in series.paths)
        return [
            item
            for item, plan in plans_of(items).items()
            if not item.get_closest_marker("library") or f"{plan.case}::".startswith(named)
        ]

    def _choose_run(self) -> str:
        choice = run_to_resume(self._store, self._series, self._settings.expectations)
        run = choice.run.run
        self._settings = replace(self._settings, run=run)
        for other in choice.passed_over:
            self._red_before += 1
            self.notice(
                f"{other.run} is red too, and is not resumed with {run}. "
                f"For that one, use: harness run --resume {other.series}"
            )
        self._wait_for_turn(run)
        return run

    def _wait_for_turn(self, run: str) -> None:
        """Waits for any other process on this run. Two would overwrite each other's attempts."""
        turn = Turn(self._store.path(run))
        self._config.add_cleanup(turn.close)
        if turn.take():
            return
        self.notice(f"waiting for the pytest that is still adding to {run}")
        deadline = time.monotonic() + self._settings.patience.lock
        while not turn.take():
            if time.monotonic() > deadline:
                raise InputError(f"run {run} is still going on. Resume it when it has ended.")
            time.sleep(0.2)

    def open(self, items: Sequence[pytest.Item], versions: dict[str, Sequence[str]]) -> None:
        plans = plans_of(items).values()
        self._entries = {plan.target.entry.name: plan.target.entry for plan in plans}
        self._mask = Mask(
            Private.of(self._entries.values(), self._config.getoption("tx", None) or ())
        )
        self._hashes = {name: self._hash(entry) for name, entry in self._entries.items()}
        run = self._settings.run
        is_new = not self._store.path(run).exists()
        self._writer = self._store.writer(run)
        if is_new:
            self._wait_for_turn(run)
        wanted = [*(plan.key for plan in plans), *self._owed]
        self._writer.add_plan(key for key in dict.fromkeys(wanted) if key not in self._planned)
        if not wanted and is_new:
            # Readers pass over a run without a plan, as one that died before it began.
            self._writer.add_records(PLAN_FILE, [{"device": "", "cells": []}])
        self._owed.update(wanted)
        argv = list(map(str, self._config.invocation_params.args))
        self._writer.add_command(self._mask.command(argv), self._series)
        # From here on a power cut can lose cells, but not the knowledge that they are owed.
        self._writer.checkpoint()
        for subject, ordered in versions.items():
            self._writer.add_versions(subject, ordered)

    def note_project(
        self, contents: Contents, inventory: Sequence[Entry], versions: dict[str, Sequence[str]]
    ) -> None:
        """Records what was deleted from the project, since a reader may not have the project."""
        assert self._writer
        self._optional = {entry.name for entry in inventory if entry.optional}
        if len(self._store.info(self._settings.run).commands) > 1:
            return
        deletions = contents.deletions(self._store, [e.name for e in inventory], versions)
        write_deletions(self._writer, deletions)

    def _hash(self, entry: Entry) -> str:
        settings = {f"env {name}": value for name, value in entry.env.items()}
        if entry.gpu:
            settings["gpu"] = entry.gpu
        if not entry.native:
            settings["runner"] = "python"
        try:
            return settings_hash(self._store.folder, settings)
        except OSError as error:
            raise unwritable(self._store.folder, error) from None

    def cell(self, cell: Cell) -> None:
        assert self._writer
        earlier = self._earlier.get(cell.key)
        if earlier:
            cell = replace(cell, attempts=(*earlier, *cell.attempts))
        if cell.facts:
            facts = {**cell.facts, "settings": self._hashes[cell.device]}
            label = self._entries[cell.device].label
            if label:
                facts["label"] = self._mask.data(label)
            cell = replace(cell, facts=facts)
        with _stopping_the_run():
            cell = self._mask.cell(cell)
            self._writer.add_cell(cell)
        if (cell.outcome.failed or cell.outcome == Outcome.ERROR) and has_long_log(cell):
            self._write_log(cell)
        self._owed.discard(cell.key)
        self._meet(cell)

    def _write_log(self, cell: Cell) -> None:
        """Writes the log to a file for people to open. The cell has the same text if this fails."""
        path = self._store.path(self._settings.run) / log_name(cell)
        with contextlib.suppress(OSError):
            path.parent.mkdir(exist_ok=True)
            path.write_text(printable(cell.log), encoding="utf-8")

    def _meet(self, cell: Cell) -> None:
        if cell.outcome != Outcome.SKIPPED:
            self._present.add(cell.device)

    def profile(self, device: str, profile: Profile) -> None:
        assert self._writer
        with _stopping_the_run():
            self._writer.add_profile(device, self._mask.profile(profile))
        self._present.add(device)
        if self._entries[device].host:
            remember(self._entries[device], profile)

    def notice(self, text: str) -> None:
        say(self._config, f"harness: {text}")

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        name = getattr(report, "harness_log", None)
        if name:
            path = self._store.path(self._settings.run) / name
            line = f"log: {os.path.relpath(path, self._config.invocation_params.dir)}"
            if isinstance(report.longrepr, str):
                report.longrepr += f"\n{line}"
            else:
                report.sections.append(("driver's log", line))

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if not self._writer:
            return
        with self._writer as writer:
            if session.exitstatus not in (pytest.ExitCode.INTERRUPTED, pytest.ExitCode.USAGE_ERROR):
                try:
                    writer.finish()
                except InputError as error:
                    self.notice(str(error))
                    session.exitstatus = pytest.ExitCode.USAGE_ERROR
        try:
            self._summary = load_summary(
                self._store, self._settings.run, self._settings.expectations
            )
        except InputError as error:
            self.notice(str(error))
            session.exitstatus = pytest.ExitCode.USAGE_ERROR
            return
        # A run answers for all the cells that it planned, not only for those that ran now.
        if session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
            if self._red_before or self._owed or self._went_silent(self._summary):
                session.exitstatus = pytest.ExitCode.TESTS_FAILED
            elif self._summary.counts:
                session.exitstatus = pytest.ExitCode.OK

    def _went_silent(self, summary: Summary) -> bool:
        """Whether the run tested nothing or less than before, which no item's report can show."""
        if summary.counts and NOTHING_TESTED in summary.diff.doubts:
            return True
        for change in summary.diff.changes:
            silent = change.kind == Kind.LOST and change.cell.outcome not in VERDICTS
            away = change.cell.device in self._optional - self._present
            if change.cause == Cause.UNSUPPORTED or (silent and not away):
                return True
        return False

    @pytest.hookimpl(trylast=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._summary:
            writer = self._config.get_terminal_writer()
            summary = draw_matrix(self._summary, writer.fullwidth, writer.hasmarkup, brief=True)
            terminalreporter.write_sep("=", "matrix")
            terminalreporter.write_line(summary.rstrip("\n"))


@contextlib.contextmanager
def _stopping_the_run() -> Iterator[None]:
    """Stops the run if results cannot be written, as on a full disk."""
    try:
        yield
    except InputError as error:
        raise pytest.UsageError(str(error)) from None


def say(config: pytest.Config, text: str) -> None:
    """Prints a line at once, also from inside a case whose output is being captured."""
    terminal = config.pluginmanager.get_plugin("terminalreporter")
    capture = config.pluginmanager.get_plugin("capturemanager")
    if terminal is None:
        return
    with capture.global_and_fixture_disabled() if capture else contextlib.nullcontext():
        if config.get_terminal_writer().width_of_current_line:
            terminal.write("\n")
        terminal.currentfspath = None
        terminal.write_line(printable(text))
        terminal.flush()
