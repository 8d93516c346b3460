"""Runs one case at one version after another, each in a pytest of its own, for `harness bisect`."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness.devices import software
from harness.devices.conda import PACKAGES
from harness.devices.entry import Entry, Kind
from harness.errors import InputError
from harness.project import path_of, project_root, subject_file_over
from harness.results.cell import Cell
from harness.results.order import natural
from harness.results.store import Store
from harness.subjects.subject import load_subject


@dataclass(frozen=True)
class Axis:
    """What the versions are versions of."""

    name: str
    versions: tuple[str, ...]
    is_driver: bool

    def between(self, good: str | None, bad: str | None) -> tuple[str, ...]:
        for version in filter(None, (good, bad)):
            if version not in self.versions:
                known = ", ".join(self.versions)
                raise InputError(f"{self.name} has no version {version}. There are: {known}.")
        start = self.versions.index(good) if good else 0
        end = self.versions.index(bad) + 1 if bad else len(self.versions)
        if end - start < 2:
            raise InputError(f"bisect needs two versions of {self.name} or more, oldest first.")
        return self.versions[start:end]


def driver_axis(text: str) -> Axis:
    """From "pocl=3.1,5.0", or from "pocl" for every version that there is."""
    package, _, listed = text.partition("=")
    if package not in PACKAGES:
        raise InputError(f"--software takes {' or '.join(PACKAGES)}, as in pocl=5.0,6.0,7.1.")
    versions = [part.strip() for part in listed.split(",") if part.strip()]
    for version in versions:
        software.parse(f"{package}={version}")
    known = versions or software.available_versions(package)
    return Axis(package, tuple(sorted(set(known), key=natural)), is_driver=True)


class Trials:
    def __init__(self, case: str, arguments: Sequence[str]) -> None:
        """`case` is a name from the matrix, a node id or a path; anything else is given to -k."""
        self._case, self._arguments = case, list(arguments)
        file = case.partition("::")[0]
        paths = [Path(file).absolute(), path_of(file, project_root())]
        self._file = next((path for path in paths if path.exists()), None)
        self._selection = [case] if self._file else ["-k", case]

    def axis(self, entries: Sequence[Entry]) -> Axis:
        """The case's subject, or else the one software driver that the inventory pins twice."""
        file = self._file or self._find()
        found = subject_file_over(file / "_" if file.is_dir() else file, project_root())
        if found:
            subject = load_subject(found)
            return Axis(subject.name, tuple(v.version for v in subject.versions), is_driver=False)
        pins = {software.parse(e.address) for e in entries if e.kind == Kind.SOFTWARE}
        pinned = {name: [v for n, v in pins if n == name and v] for name in PACKAGES}
        several = [f"{name}={','.join(each)}" for name, each in pinned.items() if len(each) > 1]
        if len(several) != 1:
            raise InputError(
                f"{self._case} belongs to no subject, so it has no versions. "
                "To bisect a driver, add for example --software pocl=5.0,6.0,7.1."
            )
        return driver_axis(several[0])

    def run(self, axis: Axis, version: str) -> list[Cell]:
        """The results are not kept: a trial is no night of the rack's history."""
        with tempfile.TemporaryDirectory(prefix="harness-bisect-") as name:
            results, inventory = Path(name, "results"), Path(name, "devices.yaml")
            if axis.is_driver:
                entry = {f"{axis.name}-{version}": {"software": f"{axis.name}={version}"}}
                inventory.write_text(json.dumps({"devices": entry}))
                which = f"--inventory={inventory}"
            else:
                which = f"--where=version={version}"
            done = self._pytest(which, f"--results={results}")
            store = Store(results)
            runs = store.runs()
            if runs:
                return store.cells(runs[-1])
        # A kernel file may be missing from some versions of a subject.
        if f"--where version={version} matches no cell" in done.stdout:
            return []
        raise InputError(f"{self._case} did not run:\n{done.stdout.strip()}")

    def _find(self) -> Path:
        done = self._pytest("--collect-only")
        files = {line.partition("::")[0] for line in done.stdout.splitlines() if "::" in line}
        if done.returncode == pytest.ExitCode.NO_TESTS_COLLECTED:
            raise InputError(f"no case matches {self._case}. `harness run --co -q` lists them.")
        if done.returncode != pytest.ExitCode.OK:
            raise InputError(f"{self._case} cannot be collected:\n{done.stdout.strip()}")
        if len(files) != 1:
            some = ", ".join(sorted(files)[:3]) + ", ..." * (len(files) > 3)
            raise InputError(f"{self._case} matches cases in {len(files)} files. Name one: {some}")
        return project_root() / files.pop()

    def _pytest(self, *more: str) -> subprocess.CompletedProcess[str]:
        fixed = ["-P", "-m", "harness", "run", "-q", "--full", "-p", "no:cacheprovider"]
        command = [sys.executable, *fixed, *self._selection, *self._arguments, *more]
        return subprocess.run(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
        )
