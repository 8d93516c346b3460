"""Made-up cells, and a store that is driven through the real commands."""

import json
from collections import namedtuple

from harness.cli import main
from harness.results.cell import Api, Key, Observation, Outcome, Stage, cell_of
from harness.results.store import Store

NIGHTS = [f"2026-03-{day:02}T020000Z-0000" for day in range(1, 10)]
Printed = namedtuple("Printed", "out err")


def attempt(text, **fields):
    """From "pass", "error" or "crash in compile"."""
    outcome, _, stage = text.partition(" in ")
    stages = dict.fromkeys(Stage, Outcome.PASS) if outcome == "pass" else {}
    if stage:
        stages = dict.fromkeys(list(Stage)[: list(Stage).index(stage)], Outcome.PASS)
        stages[Stage(stage)] = Outcome(outcome)
    stage = Stage(stage) if stage else None
    fields.setdefault("read_back", outcome == "pass")
    return Observation(outcome=Outcome(outcome), stage=stage, stages=stages, **fields)


def cell(attempts="pass", device="s23", case="test_a", *, facts=None, **more):
    """`attempts` is such as "crash in compile, pass"."""
    version = more.pop("version", None)
    key = Key(device, case, Api(more.pop("api", "opencl")), version and "engine", version)
    run, case_hash = more.pop("run", NIGHTS[0]), more.pop("case_hash", "h1")
    seen = [attempt(text, **more) for text in attempts.split(", ")]
    return cell_of(run, key, seen, facts or {}, case_hash)


class Rack:
    def __init__(self, folder, capsys):
        self.folder, self._capsys = folder, capsys
        self.store = Store(folder / "results")

    def night(self, *cells, planned=(), versions=None):
        run = NIGHTS[len(self.store.runs())]
        with self.store.writer(run) as writer:
            writer.add_plan(one.key for one in (*cells, *planned))
            if versions:
                writer.add_versions("engine", versions)
            writer.add_cells(cells)
            writer.finish()
        return run

    def harness(self, *arguments, status=0):
        code = main([*map(str, arguments)])
        printed = Printed(*self._capsys.readouterr())
        assert code == status, printed
        return printed

    def text(self, *arguments, status=0):
        """What it prints, or its complaint, as one line."""
        printed = self.harness(*arguments, status=status)
        return " ".join((printed.err if status == 2 else printed.out).split())

    def json(self, *arguments, status=0):
        return json.loads(self.harness(*arguments, "--format", "json", status=status).out)

    def changes(self, *sides, status=0):
        found = self.json("diff", *sides, status=status)
        return [(c["change"], c["case"], (c["after"] or c["before"])["device"]) for c in found]

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str | bytes) else json.dumps(content, indent=1)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path
