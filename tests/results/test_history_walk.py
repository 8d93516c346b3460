"""Seeded walks through nights, runs by hand, resumes, imports, clock jumps, torn files and prunes.

After each step, every view must agree with a plain model on what fails and what is lost.
Most walks store their runs through the Writer. One runs pytest on a real driver.
"""

import json
import random
import re
from datetime import UTC, datetime, timedelta

import pytest

from harness.cli import main
from harness.results import writer as writer_module
from harness.results.deletions import Deletions, write_deletions
from tests.results.made import cell

CASES = ["a", "b", "c"]
FATES = ["pass"] * 6 + ["fail", "error", "absent"]
STEPS = ["night", "night", "by_hand", "by_hand", "resume", "import_", "jump", "tear", "prune"]
MODULE = """
import json, pathlib, pytest
fate, mark = json.loads(pathlib.Path("fates.json").read_text())["{case}"]
if fate == "absent":
    pytest.skip("a package is missing", allow_module_level=True)
def test_{case}(opencl):
    opencl.record(mark, 1, "")
    if fate == "fail":
        opencl.compile("kernel void broken(")
    if fate == "error":
        raise OSError("the rack")
"""


class Written:
    """Stores runs as pytest would. Its status is that of the summary that pytest prints."""

    def __init__(self, walk):
        self.walk, self.store = walk, walk.rack.store

    def run(self, fates, argv, resumed=None):
        run = resumed or f"{self.walk.clock:%Y-%m-%dT%H%M%SZ}-{self.walk.marks:06x}"
        earlier = {one.case: one for one in self.store.cells(run)} if resumed else {}
        with self.store.writer(run) as writer:
            writer.add_command(argv)
            write_deletions(writer, Deletions())
            if not fates:
                writer.add_records("plan.jsonl", [{"device": "", "cells": []}])
            for case, (fate, mark) in fates.items():
                made = cell(
                    "fail in compile" if fate == "fail" else fate,
                    "cpu",
                    f"test_{case}",
                    notes=(
                        mark,
                        *(earlier[f"test_{case}"].notes if f"test_{case}" in earlier else ()),
                    ),
                    started=f"{self.walk.tick():%Y-%m-%dT%H:%M:%S}.000Z",
                )
                writer.add_plan([made.key])
                writer.add_cell(made)
            writer.finish()
        return run, self.walk.command("matrix", run, "--brief")[0]


class Real:
    def __init__(self, walk, project):
        self.walk, self.project = walk, project
        project.write("devices.yaml", "devices:\n  cpu: {software: system}\n")
        for case in CASES:
            project.write(f"cases/test_{case}.py", MODULE.format(case=case))

    def run(self, fates, argv, resumed=None):
        rest = ("pass", "unused") if argv or resumed else ("absent", "")
        self.project.write("fates.json", json.dumps(dict.fromkeys(CASES, rest) | fates))
        resume = ["--resume"] if resumed else []
        process = self.project.start("pytest", "-p", "no:hypothesispytest", *argv, *resume)
        output, _ = process.communicate(timeout=300)
        [run] = re.findall(r"^Run (\S+): ", output, re.MULTILINE)
        assert run == (resumed or run), output
        return run, process.returncode


class Walk:
    def __init__(self, rack, capsys, seed):
        self.rack, self.capsys, self.chance = rack, capsys, random.Random(seed)
        self.runner = Written(self)
        self.clock, self.marks = datetime(2026, 3, 1, tzinfo=UTC), 0
        self.events = []
        """(run, device, case, fate, mark) for each attempt, as they happened."""
        self.last_night, self.planned, self.owed, self.torn = None, [], set(), False
        self.known, self.lost = set(), set()
        """The cases that a night has given a verdict, and those of them that have none since."""

    def tick(self):
        self.clock += timedelta(minutes=1)
        return self.clock

    def command(self, *arguments):
        status = main(list(map(str, arguments)))
        return status, self.capsys.readouterr().out

    def draw(self, cases, fates=FATES):
        drawn = {}
        for case in cases:
            self.marks += 1
            drawn[case] = (self.chance.choice(fates), f"mark{self.marks}x")
        return {case: pair for case, pair in drawn.items() if pair[0] != "absent"}

    def note(self, run, fates):
        self.events += [(run, "cpu", case, *pair) for case, pair in fates.items()]
        answered = {case for case, (fate, _) in fates.items() if fate != "error"}
        self.lost -= answered
        return answered

    def night(self, choices=FATES):
        fates = self.draw(CASES, choices)
        self.last_night, status = self.runner.run(fates, [])
        answered = self.note(self.last_night, fates)
        self.known |= answered
        self.lost |= self.known - answered
        self.planned, self.owed, self.torn = list(fates), set(fates) - answered, False
        clean = all(fate == "pass" for fate, _ in fates.values()) and len(fates) == len(CASES)
        assert (status == 0) == clean

    def by_hand(self):
        case = self.chance.choice(CASES)
        fates = self.draw([case], ["pass", "fail"])
        run, status = self.runner.run(fates, [f"cases/test_{case}.py"])
        self.note(run, fates)
        assert (status == 0) == (fates[case][0] == "pass")

    def resume(self):
        # A bare --resume may choose a red run by hand, so only a night with work left is resumed.
        if not self.owed or self.rack.store.runs()[-1] != self.last_night:
            self.night(["error", "pass"])
        if self.owed:
            fates = self.draw(sorted(self.owed), ["pass", "fail"])
            if self.torn:
                fates |= self.draw(sorted(set(CASES) - set(self.planned)), ["pass"])
            _, status = self.runner.run(fates, [], resumed=self.last_night)
            self.note(self.last_night, fates)
            self.owed, self.torn = set(), False
            own = [fate for run, _, _, fate, _ in self.events if run == self.last_night]
            assert status != 0 or "fail" not in own

    def import_(self):
        [(fate, mark)] = self.draw(["a"], ["pass", "fail"]).values()
        run = f"2026-02-01T{self.marks // 60:02}{self.marks % 60:02}00Z"
        record = {"run": run, "case": "test_a", "device": "far", "api": "opencl", "outcome": fate}
        self.rack.harness("import", self.rack.write("far.json", [record | {"notes": [mark]}]))
        self.events.append((run, "far", "a", fate, mark))

    def jump(self):
        self.clock += timedelta(days=self.chance.choice([-400, -2, 30]))

    def tear(self):
        self.night(["pass", "fail"])
        path = self.rack.store.path(self.last_night) / "cells.jsonl"
        data = path.read_bytes()
        path.write_bytes(data[: self.chance.randrange(len(data) - 2)])
        whole = path.read_text().rpartition("\n")[0]
        cut = [one for one in self.events if one[0] == self.last_night and one[4] not in whole]
        self.events = [one for one in self.events if one not in cut]
        self.owed, self.torn = {case for _, _, case, _, _ in cut}, True
        self.lost |= self.owed

    def prune(self):
        before = self.verdicts()
        self.rack.harness("prune", "--keep", self.chance.choice([1, 2]))
        self.events = [one for one in self.events if one[0] in self.rack.store.runs()]
        assert self.verdicts() == before

    def verdicts(self):
        return {(device, case): fate for _, device, case, fate, _ in self.events if fate != "error"}

    def check(self):
        store, site = self.rack.store, self.rack.folder / "site"
        stored = {run: repr(store.cells(run)) for run in store.runs()}
        assert [one for one in self.events if one[4] not in stored[one[0]]] == []

        failing = {name for name, fate in self.verdicts().items() if fate == "fail"}
        self.rack.harness("report")
        cells = json.loads((site / "cells.json").read_text())
        shown = {(one["device"], one["case"][-1]) for one in cells if one["outcome"] == "fail"}
        assert shown == failing
        badge, summary, page = (
            (site / name).read_text() for name in ("badge.svg", "summary.md", "index.html")
        )
        views = {
            "badge": ("#c9282d" in badge, "lost" in badge),
            "summary": ("### Failed" in summary, "### Lost" in summary),
            "page": (bool(re.search(r"\d (regression|failing cell)", page)), "lost cell" in page),
        }
        expected = (bool(failing), bool(self.lost))
        if len(store.runs()) > 1:
            status, text = self.command("diff")
            views["diff"] = (status == 1, "Lost: " in text)
            assert (status == 0) == (not failing and not self.lost and not self.torn)
        assert views == dict.fromkeys(views, expected)
        assert ("#1a7f45" in badge) == (not failing and not self.lost and not self.torn)

    def go(self, steps):
        self.night(["pass"])
        for step in self.chance.sample(steps, len(steps)):
            self.tick()
            getattr(self, step)()
            self.check()


@pytest.mark.parametrize(
    "seed", [0, 1, 2, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (3, 4, 5))]
)
def test_the_views_agree_and_no_attempt_is_lost(rack, capsys, monkeypatch, seed):
    walk = Walk(rack, capsys, seed)
    monkeypatch.setattr(writer_module, "_now", lambda: f"{walk.clock:%Y-%m-%dT%H:%M:%SZ}")
    walk.go(STEPS * 2)


@pytest.mark.slow
def test_the_same_holds_for_real_runs_of_pytest(rack, project, capsys):
    assert project.root == rack.folder
    walk = Walk(rack, capsys, 0)
    walk.runner = Real(walk, project)
    walk.go([step for step in STEPS if step != "jump"])
