"""A rack under a seeded storm of faults. Each case's true outcome is known from its name."""

import contextlib
import json
import random
import signal
import threading
import time
from collections import Counter

import psutil
import pytest

from harness.results.store import Store
from tests.plugin.phones import PhoneProject
from tests.rack import Rack

PHONES = 8
DEADLINE = 5
CASES = """
WORDS = {"crash": "TEST_DRIVER_ABORT_IN_LAUNCH", "hang": "TEST_DRIVER_HANG_IN_LAUNCH",
         "fail": "TEST_DRIVER_FAIL_IN_LAUNCH"}
KINDS = %r

@pytest.mark.parametrize(("truth", "n"), [(kind, n) for n, kind in enumerate(KINDS)])
def test_it(opencl, truth, n):
    words = "TEST_DRIVER_SLEEP_MS=200 " + WORDS.get(truth, "")
    scaled(opencl, words, factor=3 if truth == "wrong" else 2)
"""
KINDS = ["pass", "wrong", "pass", "crash", "pass", "fail", "pass", "pass"]
WEIGHTS = {"unplug": 6, "freeze": 5, "reboot": 5, "server": 1, "worker": 2, "pytest": 1}


class Storm:
    def __init__(self, project, seed, faults):
        self.project, self.rack, self.random = project, project.rack, random.Random(seed)
        drawn = self.random.choices(list(WEIGHTS), list(WEIGHTS.values()), k=faults - len(WEIGHTS))
        self.left = [*WEIGHTS, *drawn]
        self.random.shuffle(self.left)
        self.done, self.mending = Counter(), {}

    def night(self, results):
        """One run, resumed until the storm has let it finish. Yields after each pytest."""
        store, options = Store(results), [f"--results={results}", f"--case-timeout={DEADLINE}"]
        while True:
            resume = ["--resume"] * any(store.info(run).commands for run in store.runs())
            calm = not self.left
            with self.project.start("pytest", "-q", "--tb=no", *options, *resume) as run:
                reader = threading.Thread(target=run.stdout.read)
                reader.start()
                size = self.written(store)
                while run.poll() is None:
                    time.sleep(self.random.uniform(0.1, 0.5))
                    if self.left and self.written(store) > size:
                        self.strike(self.left.pop(), run)
                reader.join()
            assert run.returncode in (1, -signal.SIGKILL)
            for timer in self.mending.values():
                timer.join()
            [name] = store.runs()
            cells = store.cells(name)
            yield cells
            if not store.missing(name) and all(cell.outcome != "error" for cell in cells):
                return
            assert not calm, [cell.message for cell in cells if cell.outcome == "error"]

    @staticmethod
    def written(store):
        return sum(store.sizes(run)[0] for run in store.runs())

    def strike(self, fault, run):
        well = [p for p in self.rack.phones if not self.busy(p)]
        phone, server = self.random.choice(well or [None]), self.random.choice(self.rack.servers)
        pause = self.random.uniform(0.1, 1.5)
        if fault == "pytest":
            run.kill()
        elif fault == "worker" and (workers := self.workers(run)):
            with contextlib.suppress(psutil.NoSuchProcess):
                self.random.choice(workers).kill()
        elif fault == "server" and not self.busy(server):
            server.kill()
            self.later(server, pause, server.start)
        elif fault == "unplug" and phone:
            phone.unplug()
            self.later(phone, pause, phone.plug)
        elif fault == "freeze" and phone:
            phone.freeze()
            self.later(phone, self.random.choice([pause, DEADLINE + 3 * pause]), phone.thaw)
        elif fault == "reboot" and phone:
            phone.reboot("reboot,adb", pause)
            self.later(phone, pause + 1, lambda: None)
        else:
            self.left.insert(0, fault)
            return
        self.done[fault] += 1

    @staticmethod
    def workers(run):
        with contextlib.suppress(psutil.NoSuchProcess):
            children = psutil.Process(run.pid).children()
            return [one for one in children if one.status() != psutil.STATUS_ZOMBIE]

    def busy(self, part):
        return part in self.mending and self.mending[part].is_alive()

    def later(self, part, seconds, mend):
        self.mending[part] = threading.Timer(seconds, mend)
        self.mending[part].start()


def truth(cell):
    return cell.case.partition("[")[2].partition("-")[0]


@pytest.mark.parametrize(
    ("faults", "kinds"),
    [(14, KINDS * 2), pytest.param(500, [*KINDS * 6, "hang", *KINDS * 2], marks=pytest.mark.slow)],
    ids=["short", "500 faults"],
)
def test_no_cell_is_lost_doubled_or_misjudged(tmp_path, faults, kinds):
    with Rack(tmp_path / "rack", phones=PHONES, servers=2, drivers=False) as rack:
        project = PhoneProject(tmp_path / "project", rack)
        project.cases(CASES % kinds)
        storm, totals = Storm(project, seed=1, faults=faults), Counter()
        while storm.left:
            totals["runs"] += 1
            decided = {}
            for cells in storm.night(tmp_path / f"night{totals['runs']}"):
                for cell in cells:
                    seen = {attempt.outcome for attempt in cell.attempts}
                    assert seen <= {truth(cell), "error"}, cell
                    if cell.outcome != "error":
                        assert decided.setdefault(cell.key, cell.started) == cell.started
            assert len(cells) == len(decided) == PHONES * len(kinds)
            totals["cells"] += len(cells)
            totals["rack errors"] += sum(a.outcome == "error" for c in cells for a in c.attempts)
        assert [phone.leftovers() for phone in rack.phones] == [[]] * PHONES
    assert set(storm.done) == set(WEIGHTS)
    print(json.dumps({"faults": storm.done, **totals}))
