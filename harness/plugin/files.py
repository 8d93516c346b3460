"""Cases that are files: a subject's kernels and workloads, piglit tests, AmberScript."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pytest

from harness.devices.entry import Entry
from harness.errors import InputError
from harness.gpu.filecase import FileCase
from harness.plugin.attempt import ATTEMPT
from harness.plugin.targets import PLANNED, Planned, Target
from harness.subjects.subject import (
    Subject,
    Version,
    Workload,
    kernel_cases,
    run_workload,
    workload_cases,
)


class CaseItem(pytest.Item):
    def __init__(self, *, plan: Planned, case: FileCase | Workload, **more: Any) -> None:
        super().__init__(**more)
        self.stash[PLANNED] = plan
        self._case = case

    def runtest(self) -> None:
        attempt, case = self.stash[ATTEMPT], self._case
        if isinstance(case, FileCase):
            case.run(attempt.gpu())
        else:
            version = attempt.plan.target.version
            assert version
            attempt.workload = True
            run = partial(run_workload, case, version)
            attempt.seen = attempt.device_session.workload(case.api, run)

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> str:
        # A traceback would show only our code.
        return str(excinfo.value) or excinfo.typename

    def reportinfo(self) -> tuple[Any, int, str]:
        # pytest heads a failure with this, and a model's own name is only that of its runtime.
        if isinstance(self._case, Workload) and self._case.model == self.path:
            return self.path, 0, f"{self.path.name}::{self.name}"
        return self.path, 0, self.name


class _LabelledFile(pytest.File):
    def __init__(self, *, label: str, entries: Sequence[Entry], **more: Any) -> None:
        # pytest leaves the path out of the node id of a file that lies outside its root.
        if Path(label).is_absolute():
            more["nodeid"] = label
        super().__init__(**more)
        self._label, self._entries = label, entries


class CaseFile(_LabelledFile):
    """A file that is one case, a capture, or a subject.yaml with the cases of all its versions."""

    def __init__(self, *, content: FileCase | Subject | list[FileCase], **more: Any) -> None:
        super().__init__(**more)
        self._content = content

    def collect(self) -> Iterator[pytest.Item]:
        if isinstance(self._content, FileCase):
            yield from self._items(self.path.name, self._label, self._content, None)
            return
        if isinstance(self._content, list):
            for each in self._content:
                yield from self._items(each.name, f"{self._label}::{each.name}", each, None)
            return
        try:
            workloads = workload_cases(self._content)
            for version in self._content.versions:
                cases: list[FileCase | Workload] = [*kernel_cases(version), *workloads]
                for case in cases:
                    yield from self._items(case.name, f"{self._label}::{case.name}", case, version)
        except InputError as error:
            raise self.CollectError(str(error)) from None

    def _items(
        self, name: str, label: str, case: FileCase | Workload, version: Version | None
    ) -> Iterator[pytest.Item]:
        # The target's id joins the parameters that the name has already, as in `add[4-s23-opencl]`.
        opened = f"{name[:-1]}-" if name.endswith("]") else f"{name}["
        for entry in self._entries:
            plan = Planned(Target(entry, case.api, version), label, partial(str, case.digest))
            yield CaseItem.from_parent(
                self, name=f"{opened}{plan.target.id}]", plan=plan, case=case
            )


class ModelFile(_LabelledFile):
    """A model is one case, with a cell for each device and each version of its runtime."""

    def __init__(self, *, subjects: Sequence[Subject], **more: Any) -> None:
        super().__init__(**more)
        self._subjects = subjects

    def collect(self) -> Iterator[pytest.Item]:
        for subject in self._subjects:
            [version], [case] = subject.versions, subject.workloads
            for entry in self._entries:
                target = Target(entry, case.api, version)
                plan = Planned(target, self._label, partial(str, case.digest))
                name = f"{subject.name}[{target.id}]"
                yield CaseItem.from_parent(self, name=name, plan=plan, case=case)
