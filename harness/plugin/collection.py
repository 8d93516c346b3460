"""Turns tests and files into cells: one item for each case, device, API and version.

A project's ordinary tests load this too, so each kind of case is imported when one is met.
"""

import os
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from harness.devices.entry import Entry
from harness.errors import InputError
from harness.internals import fixture_functions, parameter_ids
from harness.plugin.arguments import Arguments, root_of
from harness.plugin.fixture_names import TARGET, VERSION
from harness.plugin.options import option
from harness.plugin.run import Run
from harness.plugin.targets import PLANNED, Planned, Target, planned, plans_of
from harness.plugin.worker import Worker
from harness.project import (
    CAPTURE,
    MODEL_SUFFIXES,
    SUBJECT,
    is_case_file,
    is_model,
    name_of,
    subject_file_over,
)
from harness.results.cell import Api, Key

if TYPE_CHECKING:
    from harness.gpu.filecase import FileCase
    from harness.gpu.reach import Reach
    from harness.plugin.selection import Selection
    from harness.subjects.subject import Subject, Version

_APIS = {api.value: [api] for api in Api} | {"gpu": [Api.OPENCL, Api.VULKAN]}
"""By the name of the fixture."""
_DOCTESTS = (".txt", ".rst", ".md")
"""Files that pytest may collect itself."""


class Collection:
    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.subjects: dict[Path, Subject] = {}
        self._models: dict[Path, list[Subject]] = {}
        self.worker: Worker | None = None
        self._arguments: Arguments | None = None
        self._selection: Selection | None = None
        self._bad_input: InputError | None = None
        self._hint: list[str] = []
        self.root = root_of(config)
        if "harness" in getattr(config, "workerinput", ()):
            self.worker = Worker(config)
            self.root = self.worker.root
            config.pluginmanager.register(self.worker)
        self._run = Run(config, self.root, self.worker)
        config.pluginmanager.register(self._run)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """A bad file stops the run with one message, not with a traceback for each test file."""
        try:
            yield
        except InputError as error:
            self._bad_input = self._bad_input or error

    @cached_property
    def entries(self) -> tuple[Entry, ...]:
        from harness.devices.inventory import chosen_entries

        if self.worker:
            return tuple(filter(None, [self.worker.assignment.entry]))
        with self._reading():
            named = option(self.config, "inventory")
            names = option(self.config, "device") or ()
            return chosen_entries(named and Path(named), names, self.root)
        return ()

    def _subject(self, file: Path) -> "Subject | None":
        from harness.subjects.subject import load_subject

        with self._reading():
            if file not in self.subjects:
                self.subjects[file] = load_subject(file)
        return self.subjects.get(file)

    def _subject_over(self, path: Path) -> "Subject | None":
        file = subject_file_over(path, self.root)
        return self._subject(file) if file else None

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self) -> Generator[None, object, object]:
        self._arguments = Arguments(self.config, self.root)
        try:
            return (yield)
        except pytest.UsageError:
            # Of a file that was named and refused, pytest says only that it found no tests.
            if self._bad_input:
                raise pytest.UsageError(str(self._bad_input)) from None
            raise

    @property
    def _gathered(self) -> dict[Path, set[Path]]:
        return self._arguments.gathered if self._arguments else {}

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        if collection_path.parent in self._gathered:
            return collection_path not in self._gathered[collection_path.parent]
        # pytest passes over folders named build, where piglit keeps its compile tests.
        if collection_path.name == "build" and any(collection_path.glob("*.cl")):
            return False
        return None

    def collector(self, path: Path, parent: pytest.Collector) -> pytest.Collector | None:
        named = parent.session.isinitpath(path) or path in self._gathered.get(path.parent, ())
        if path.suffix.lower() in MODEL_SUFFIXES and (named or self._is_model_case(path)):
            return self._model_file(path, parent, named)
        if not (named or is_case_file(path)):
            return None
        from harness.formats import collect
        from harness.plugin.files import CaseFile
        from harness.subjects.subject import kernel_case

        content: FileCase | Subject | list[FileCase] | None = None
        if path.name == SUBJECT:
            content = self._subject(path)
        elif not named and self._in_a_version(path):
            return None
        elif path.name == CAPTURE:
            from harness.capture.replay import cases_in

            with self._reading():
                content = cases_in(path.parent)
        elif named or not path.with_name(CAPTURE).exists():
            content = collect(path)
            if not content and named:
                content = kernel_case(path)
        if not content:
            if named and option(self.config, "harness-run") and path.suffix not in _DOCTESTS:
                message = f"is no kind of case or model that is known: {', '.join(MODEL_SUFFIXES)}."
                self._bad_input = self._bad_input or InputError(message, name_of(path, self.root))
            return None
        label = name_of(path, self.root)
        return CaseFile.from_parent(
            parent, path=path, label=label, entries=self.entries, content=content
        )

    def _is_model_case(self, path: Path) -> bool:
        """Whether a model is a case by itself. One beside a subject.yaml is run by that file."""
        if not is_model(path) or subject_file_over(path, self.root):
            return False
        here, config = self.config.invocation_params.dir, self.config
        folders = [self.root / "cases"]
        if option(config, "harness-run") and config.args_source == config.ArgsSource.ARGS:
            folders += (Path(os.path.normpath(here / word)) for word in config.args)
        return any(map(path.is_relative_to, folders))

    def _model_file(
        self, path: Path, parent: pytest.Collector, named: bool
    ) -> pytest.Collector | None:
        from harness.plugin.files import CaseFile, ModelFile
        from harness.plugin.models import model_subjects, refused_model

        where: dict[str, Any] = {
            "path": path,
            "label": name_of(path, self.root),
            "entries": self.entries,
        }
        try:
            self._models[path] = model_subjects(self.config, path)
        except InputError as error:
            if not named:
                # A model with no runtime must not keep the rest of a nightly from running.
                self._models[path] = []
                return CaseFile.from_parent(parent, content=refused_model(path, error), **where)
            self._bad_input = self._bad_input or error
            return None
        return ModelFile.from_parent(parent, subjects=self._models[path], **where)

    def _check_model_options(self) -> None:
        """Refuses model options in a run with no model, where they would seem to have been used."""
        for name in ("runtime", "input", "tolerance", "cpu-ops"):
            if option(self.config, name) and not self._models:
                raise InputError(
                    f"--{name} is for a model file, and none is selected. "
                    f"A model in a {SUBJECT} has its settings there."
                )
        runtimes = option(self.config, "runtime")
        if runtimes:
            from harness.subjects.runtimes.choose import refuse_unused_files

            refuse_unused_files(list(self._models), runtimes, self.config.invocation_params.dir)

    def _in_a_version(self, path: Path) -> bool:
        return any(map(path.resolve().is_relative_to, _folders(self._subject_over(path))))

    def parametrize(self, metafunc: pytest.Metafunc) -> None:
        names = metafunc.fixturenames
        subject = self._subject_over(metafunc.definition.path) if VERSION in names else None
        versions: list[Version | None] = list(subject.versions) if subject else [None]
        if TARGET not in names:
            if subject:
                ids = [version.version for version in subject.versions]
                metafunc.parametrize(VERSION, versions, indirect=True, ids=ids)
            return
        taken = [name for name in _APIS if name in names]
        if len(taken) != 1:
            pytest.fail(
                f"{metafunc.definition.nodeid} takes {' and '.join(taken)}. A cell has one API: "
                f"take one of {', '.join(Api)}, or gpu to run on OpenCL and on Vulkan.",
                pytrace=False,
            )
        apis = dict.fromkeys([*_APIS[taken[0]], *_further_apis(metafunc.definition)])
        targets = [
            Target(entry, api, version)
            for entry in self.entries
            for api in apis
            for version in versions
        ]
        ids = [target.id for target in targets]
        if subject:
            pairs = [(target, target.version) for target in targets]
            metafunc.parametrize((TARGET, VERSION), pairs, indirect=True, ids=ids)
        else:
            metafunc.parametrize(TARGET, targets, indirect=True, ids=ids)

    def _plan(self, items: list[pytest.Item]) -> None:
        labels = {path: name_of(path, self.root) for path in {item.path for item in items}}
        for item in items:
            spec: Any = getattr(item, "callspec", None)
            target = spec and spec.params.get(TARGET)
            if isinstance(target, Target) and isinstance(item, pytest.Function):
                test = item.nodeid.partition("::")[2].partition("[")[0]
                case = f"{labels[item.path]}::{test}"
                # The first id is the device's, which is no part of a case's name.
                own_ids = parameter_ids(item)[1:]
                if own_ids:
                    case += f"[{'-'.join(own_ids)}]"
                item.stash[PLANNED] = Planned(
                    target,
                    case,
                    partial(self._hash, item, target),
                    partial(self._mistake, item),
                    _deadline(item),
                    partial(self._checks_nothing, item),
                )
        _refuse_namesakes(items)

    def _reach(self, item: pytest.Function) -> "Reach":
        from harness.gpu.reach import Reach

        own = {k: v for k, v in item.callspec.params.items() if k not in (TARGET, VERSION)}
        return Reach(item.function, fixture_functions(item), own, self.root, item.cls)

    def _hash(self, item: pytest.Function, target: Target) -> str:
        from harness.gpu.casehash import case_hash

        assert target.api
        foreign = _folders(self._subject_over(item.path))
        return case_hash(self._reach(item), target.api, foreign)

    def _mistake(self, item: pytest.Function) -> str | None:
        from harness.gpu.asserts import always_true_assert

        return always_true_assert(self._reach(item))

    def _checks_nothing(self, item: pytest.Function) -> bool:
        from harness.gpu.asserts import checks_nothing

        return checks_nothing(self._reach(item))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None]:
        try:
            if self._bad_input:
                raise self._bad_input
            self._plan(items)
            if self.worker:
                yield
                items[:] = self.worker.take(items)
                return
            self._check_model_options()
            if self._arguments:
                items[:] = self._arguments.narrow(items)
            if not any(map(planned, items)):
                yield
                return
            from harness.plugin.selection import Selection

            selection = self._selection = Selection(self.config, self.entries)
            items[:] = selection.before_keywords(items)
            # pytest applies -k and -m here.
            yield
            if self.config.option.keyword and not items:
                self._hint = selection.why_nothing()
            items[:] = selection.without_library(items)
            subjects = [*self.subjects.values(), *chain.from_iterable(self._models.values())]
            items[:] = self._run.arrange(items, self.entries, subjects, selection.present)
        except InputError as error:
            items.clear()
            raise pytest.UsageError(str(error)) from None

    def pytest_report_collectionfinish(self) -> list[str]:
        from harness.report.text import printable

        notices = []
        if self._selection:
            notices = [f"harness: {text}" for text in self._selection.notices]
        return [printable(line) for line in (*notices, *self._hint)]


def _deadline(item: pytest.Item) -> float | None:
    marker = item.get_closest_marker("deadline")
    if marker is None:
        return None
    match [*marker.args, *marker.kwargs.values()]:
        case [int() | float() as seconds] if seconds > 0:
            return seconds
    message = "a deadline is a number of seconds, as in @pytest.mark.deadline(3600)."
    raise InputError(message, item.path, (item.location[1] or 0) + 1)


def _refuse_namesakes(items: list[pytest.Item]) -> None:
    """Two cases of one name would share a cell, where a pass of one hides the other's failure."""
    first: dict[Key, pytest.Item] = {}
    for item, plan in plans_of(items).items():
        if first.setdefault(plan.key, item) is not item:
            raise InputError(
                f"two cases are named {plan.case}, and a cell holds one. "
                "Give each its own name, or its own `ids` in parametrize."
            )


def _folders(subject: "Subject | None") -> list[Path]:
    """The folders that a subject's versions name, whether they exist or not."""
    if not subject:
        return []
    return [one.declared[0].resolve() for one in subject.versions if one.source == "path"]


def _further_apis(function: pytest.Item) -> list[Api]:
    """Those that its `also` marks name."""
    names = [name for mark in function.iter_markers("also") for name in mark.args]
    for name in names:
        if name not in list(Api):
            message = f"{function.nodeid}: also() takes {', '.join(Api)}, not {name!r}."
            pytest.fail(message, pytrace=False)
    return [Api(name) for name in names]
