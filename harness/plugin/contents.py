"""Tells the cells that were deleted from the project from those that a run failed to find.

In doubt a cell is still in the project: it then shows as lost, and does not vanish.
"""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Collection, Generator, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

import pytest

from harness.plugin.targets import plans_of
from harness.project import SUBJECT, name_of, path_of
from harness.results.deletions import Deletions, Line, names_in
from harness.results.store import Store

if TYPE_CHECKING:
    from harness.subjects.subject import Subject


class Contents:
    """A pytest plugin that sees all that is collected, before anything is deselected."""

    def __init__(self, config: pytest.Config, root: Path) -> None:
        self._config, self._root = config, root
        self._items: list[pytest.Item] = []
        self._files: set[Path] = set()

    @property
    def subjects(self) -> list["Subject"]:
        from harness.subjects.subject import load_subject

        return [load_subject(path) for path in self._files if path.name == SUBJECT]

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if isinstance(collector, pytest.File) and report.passed:
            self._files.add(collector.path)
        return report

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._items.append(item)

    def deletions(
        self, store: Store, devices: Collection[str], versions: Mapping[str, Sequence[str]]
    ) -> Deletions:
        """`devices` is the whole inventory, and `versions` what each collected subject declares."""
        stored_devices, stored_lines = names_in(store)
        by_file: dict[str, list[Line]] = defaultdict(list)
        for line in stored_lines:
            by_file[line[0].partition("::")[0]].append(line)
        found: dict[str, list[pytest.Item]] = {name_of(p, self._root): [] for p in self._whole()}
        labels = {path: name_of(path, self._root) for path in {item.path for item in self._items}}
        for item in self._items:
            if labels[item.path] in found:
                found[labels[item.path]].append(item)

        deleted: list[Line] = []
        for file, lines in by_file.items():
            path = path_of(file, self._root)
            # A link that leads nowhere, as to a disk that is not mounted, was not deleted.
            if not path.exists() and not _under_a_broken_link(path):
                deleted += lines
            elif file in found:
                deleted += _deleted_from(path, lines, found[file], versions)
        checkout = hashlib.sha256(os.fsencode(self._root)).hexdigest()[:12]
        gone = frozenset(stored_devices.difference(devices))
        return Deletions(gone, frozenset(deleted), checkout)

    def _whole(self) -> set[Path]:
        """The files of which every case was collected."""
        named_tests = any("::" in argument for argument in self._config.args)
        if named_tests or self._config.getoption("lf", False):
            return set()
        return self._files


def _under_a_broken_link(path: Path) -> bool:
    return any(one.is_symlink() and not one.exists() for one in (path, *path.parents))


def _deleted_from(
    path: Path,
    stored: Sequence[Line],
    items: Sequence[pytest.Item],
    versions: Mapping[str, Sequence[str]],
) -> list[Line]:
    keys = (plan.key for plan in plans_of(items).values())
    collected = {(key.case, key.api, key.subject, key.version) for key in keys}
    # A file that is one case, such as a model, runs on whatever its command line names.
    absent = [line for line in stored if line not in collected and "::" in line[0]]
    if absent and path.suffix == ".py":
        return _deleted_tests(path, absent, items)
    if path.name == SUBJECT:
        return _deleted_from_subject(absent, collected, versions)
    return absent


def _deleted_tests(path: Path, absent: Sequence[Line], items: Sequence[pytest.Item]) -> list[Line]:
    defined = set(re.findall(r"\bdef (\w+)", path.read_text(errors="replace")))
    tests = {_test_of(item.nodeid) for item in items if not _has_no_parameters(item)}
    deleted = []
    for line in absent:
        test = _test_of(line[0])
        # A test that is in the file and was not collected stands under an `if`, or the like.
        if test in tests or test.rpartition("::")[2] not in defined:
            deleted.append(line)
    return deleted


def _test_of(name: str) -> str:
    return name.partition("::")[2].partition("[")[0]


def _has_no_parameters(item: pytest.Item) -> bool:
    """pytest makes one skipped item of a test whose list of parameters came out empty."""
    reasons = (str(mark.kwargs.get("reason")) for mark in item.iter_markers("skip"))
    return any(reason.startswith("got empty parameter set") for reason in reasons)


def _deleted_from_subject(
    absent: Sequence[Line], collected: set[Line], versions: Mapping[str, Sequence[str]]
) -> list[Line]:
    cases = {(case, api) for case, api, _, _ in collected}
    with_kernels = {version for case, _, _, version in collected if _is_kernel_file(case)}
    deleted = []
    for line in absent:
        case, api, subject, version = line
        emptied = _is_kernel_file(case) and version not in with_kernels
        declared = version in versions.get(subject or "", ())
        if not declared or not (emptied or (case, api) in cases):
            deleted.append(line)
    return deleted


def _is_kernel_file(case: str) -> bool:
    name = case.partition("::")[2]
    return bool(PurePosixPath(name).suffix) and not name.endswith("]")
