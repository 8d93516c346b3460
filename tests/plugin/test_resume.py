import os

from harness.results.store import Store
from tests.project import wait_for


def test_a_second_resume_waits_and_erases_no_attempt(project):
    project.cases(
        """
        def test_it(opencl):
            if first_time("error"):
                raise OSError
            if os.environ.get("BAD"):
                first_time("begun")
                while not os.path.exists("go"):
                    time.sleep(0.05)
            scale(opencl, factor=3 if os.environ.get("BAD") else 2)
        """
    )
    project.pytest("--retries=0", status=1)
    with project.start("pytest", "--resume", "--retries=0", env={"BAD": "1"}) as first:
        try:
            wait_for((project.root / "begun").exists)
            with project.start("pytest", "--resume") as second:
                waited = any("waiting for the pytest" in line for line in second.stdout)
                project.write("go", "")
                second.communicate()
        finally:
            project.write("go", "")
        first.communicate()
    assert (waited, first.returncode, second.returncode) == (True, 1, 1)
    assert [one["outcome"] for one in project.cells()[0]["attempts"]] == ["error", "wrong"]


def test_a_torn_run_is_planned_again_and_records_its_series_and_settings(project):
    project.write("devices.yaml", "devices:\n  cpu: {software: default, env: {MODE: fast}}\n")
    project.cases(
        """
        def test_good(opencl): scale(opencl)
        def test_bad(opencl): scale(opencl, factor=3)
        @pytest.mark.library
        def test_long(opencl): scale(opencl)
        """
    )
    project.pytest("./cases/", "--retries=0", status=1)
    store = Store(project.root / "results")
    [run] = store.runs()
    os.truncate(store.path(run) / "plan.jsonl", 0)
    cells = store.path(run) / "cells.jsonl"
    os.truncate(cells, cells.read_bytes().index(b"\n") + 20)
    assert "Use: harness run --resume cases" in project.pytest("--resume", status=4)
    project.pytest("--resume", "cases", "--retries=0", status=1)
    assert [cell.outcome for cell in store.cells(run)] == ["pass", "wrong"]
    assert (store.info(run).state, store.missing(run)) == ("finished", [])
    assert {len(cell.facts["settings"]) for cell in store.cells(run)} == {8}
