"""Starts the run once its cells are known: in this process, or on a worker per device.

A project's ordinary tests load this too, so what only cells need is imported where it is used.
"""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from harness.devices.entry import Entry
from harness.errors import InputError
from harness.plugin.contents import Contents
from harness.plugin.options import AUTO, option, project_of
from harness.plugin.targets import planned

if TYPE_CHECKING:
    from harness.plugin.recorder import Recorder
    from harness.plugin.settings import Settings
    from harness.plugin.worker import Worker
    from harness.subjects.subject import Subject

_XDIST = ("dsession", "terminaldistreporter")
_DRY = ("collectonly", "setuponly", "setupplan")
_INTERACTIVE = ("usepdb", "trace")


class Run:
    def __init__(self, config: pytest.Config, root: Path, worker: "Worker | None") -> None:
        self._config, self._root, self._worker = config, root, worker
        self._recorder: Recorder | None = None
        self._versions: dict[str, Sequence[str]] = {}
        self._xdist: dict[str, Any] = {}
        self._contents = Contents(config, root)
        if not worker:
            config.pluginmanager.register(self._contents)

    def pytest_plugin_registered(
        self, plugin_name: str, manager: pytest.PytestPluginManager
    ) -> None:
        # xdist's session would stop us from collecting. It is put back if we find no cell.
        if plugin_name in _XDIST and plugin_name not in self._xdist:
            self._xdist[plugin_name] = manager.unregister(name=plugin_name)

    @property
    def _results(self) -> Path:
        # Where the other commands look for it.
        usual = (project_of(self._config) or Path()) / "results"
        return self._config.invocation_params.dir / Path(option(self._config, "results", usual))

    def arrange(
        self,
        items: list[pytest.Item],
        entries: Sequence[Entry],
        subjects: Sequence["Subject"],
        present: set[str],
    ) -> list[pytest.Item]:
        """The items that are to run, device by device."""
        from harness.plugin.recorder import Recorder
        from harness.plugin.series import selected_series
        from harness.plugin.settings import read_settings
        from harness.results.store import new_run_id

        config = self._config
        if hasattr(config, "workerinput") and any(map(planned, items)):
            raise InputError("GPU cases with -n need a devices.yaml: run `harness init`.")
        resume = option(config, "resume")
        settings = read_settings(config, self._root, new_run_id())
        series = selected_series(config, self._root)
        self._recorder = Recorder(config, self._results, settings, present, series)
        for subject in subjects:
            numbers = [
                *self._versions.get(subject.name, ()),
                *(v.version for v in subject.versions),
            ]
            self._versions[subject.name] = list(dict.fromkeys(numbers))
        if resume:
            items = self._recorder.resume(items)
        order = {entry.name: place for place, entry in enumerate(entries)}

        def place(item: pytest.Item) -> int:
            plan = planned(item)
            # Ordinary tests run first.
            return order[plan.target.entry.name] if plan else -1

        return sorted(items, key=place)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        config = self._config
        if self._worker:
            self._execute(self._worker.assignment.settings, self._worker)
            return None
        broken = session.testsfailed and not config.option.continue_on_collection_errors
        if any(config.getoption(name, False) for name in _DRY):
            return None
        has_cells = any(map(planned, session.items)) or option(config, "resume")
        if broken or not (has_cells and self._recorder):
            if not option(config, "resume") and self._series_had_cells():
                # A run that gets to none of them is stored too, so that they show as lost.
                self._open([])
            if broken:
                return None
            return self._back_to_xdist(session)
        from harness.plugin.lanes import HERE, make_lanes

        specs = [spec.rpartition("*")[2] for spec in config.getoption("tx", None) or ()]
        hosts = list(dict.fromkeys(specs)) if set(specs) - {HERE} else []
        lanes = make_lanes(session.items, self._root, hosts)
        self._open(session.items)
        most = self._workers(sum(lane.entry is not None for lane in lanes), bool(hosts))
        if most:
            from harness.plugin.parallel import Parallel

            Parallel(session, self._root, self._recorder).run(lanes, most)
            return True
        self._execute(self._recorder.settings, self._recorder)
        return None

    def _series_had_cells(self) -> bool:
        from harness.plugin.series import selected_series
        from harness.results.store import Store

        if hasattr(self._config, "workerinput") or not self._results.is_dir():
            return False
        store, series = Store(self._results), selected_series(self._config, self._root)
        with suppress(InputError):
            infos = map(store.info, store.runs_with_cells())
            return any(info.series == series and not info.imported for info in infos)
        return False

    def _open(self, items: Sequence[pytest.Item]) -> None:
        from harness.devices.inventory import find_inventory

        try:
            if not self._recorder:
                self.arrange([], (), self._contents.subjects, set())
            assert self._recorder
            named = option(self._config, "inventory")
            inventory = find_inventory(named and Path(named), self._root)
            self._recorder.open(items, self._versions)
            self._recorder.note_project(self._contents, inventory, self._versions)
        except InputError as error:
            raise pytest.UsageError(str(error)) from None
        self._config.pluginmanager.register(self._recorder)

    def _workers(self, devices: int, other_hosts: bool) -> int:
        """How many workers may run at once. 0 keeps the run in this process."""
        config = self._config
        if not hasattr(config.option, "numprocesses"):
            return 0
        # One for each device, and one for the ordinary tests.
        every_lane = devices + 1
        if other_hosts:
            return every_lane
        asked = config.option.numprocesses
        if asked and config.stash.get(AUTO, False):
            return every_lane
        if asked is not None:
            return int(asked)
        debugged = any(config.getoption(name, False) for name in _INTERACTIVE)
        watched = debugged or config.getoption("capture", None) == "no"
        if watched or devices < 2:
            return 0
        return every_lane

    def _execute(self, settings: "Settings", sink: Any) -> None:
        from harness.plugin.execution import Execution

        self._config.pluginmanager.register(Execution(settings, sink))

    def _back_to_xdist(self, session: pytest.Session) -> bool | None:
        if not self._xdist or not session.items:
            return None
        for name, plugin in self._xdist.items():
            self._config.pluginmanager.register(plugin, name)
        self._xdist["dsession"].pytest_sessionstart(session)
        return bool(self._xdist["dsession"].pytest_runtestloop())

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, str] | None:
        if not hasattr(report, "harness_word"):
            return None
        from harness.plugin.reports import status

        return status(report)
