import os
import signal

import psutil
import pytest

from tests.project import all_gone, software, wait_for

BAD = "kernel void k(global int *o) { o[0] = ; }"


def outcomes(cell):
    return [attempt["outcome"] for attempt in cell["attempts"]]


def test_fail_then_pass_is_flaky_and_leaves_the_job_green(project):
    project.cases(f"def test_it(opencl): opencl.compile('{BAD}' if first_time('a') else SCALE)")
    assert "1 flaky" in project.pytest()
    [cell] = project.cells()
    assert (cell["outcome"], cell["flaky"], outcomes(cell)) == ("fail", True, ["fail", "pass"])
    assert cell["attempts"][1]["served"] == 0


def test_a_flaky_wrong_fails_the_job(project):
    project.cases("def test_it(opencl): scale(opencl, factor=3 if first_time('a') else 2)")
    project.pytest(status=1)
    [cell] = project.cells()
    assert (cell["outcome"], cell["flaky"]) == ("wrong", True)


def test_a_known_failure_is_shown_but_a_different_one_fails_the_job(project):
    project.write(
        "cases/expectations.yaml",
        "- {case: cases/test_it.py, outcome: fail, stage: compile, reason: reported}",
    )
    project.cases(f"def test_it(opencl): opencl.compile('{BAD}')")
    assert "1 xfailed" in project.pytest()
    assert [outcomes(cell) for cell in project.cells()] == [["fail"]]
    project.cases("def test_it(opencl): assert opencl.api == 'other'")
    project.pytest("--retries=0", status=1)


def test_resume_runs_exactly_the_missing_and_error_cells(project):
    project.cases(
        """
        @pytest.fixture(autouse=True)
        def count(request):
            with open("ran", "a") as file:
                print(request.node.originalname, file=file)

        def test_done(opencl): pass
        def test_error(opencl): 1 / (not first_time("error"))
        def test_wrong_then_killed(opencl):
            assert opencl.facts and not first_time("wrong")
            os.kill(os.getpid(), 9)
        def test_missing(opencl): pass
        def test_not_selected(opencl): pass
        """
    )
    project.pytest("-k", "not not_selected", status=-signal.SIGKILL)
    (project.root / "ran").unlink()
    # Red for the failure from before the kill, though all that runs now passes.
    project.pytest("--resume", status=1)
    assert (project.root / "ran").read_text().split() == ["test_error", "test_missing"]
    assert {name: outcomes(cell) for name, cell in project.by_name().items()} == {
        "test_done": ["pass"],
        "test_error": ["error", "pass"],
        "test_wrong_then_killed": ["wrong"],
        "test_missing": ["pass"],
    }
    assert len(list((project.root / "results").glob("*/run.jsonl"))) == 1


@pytest.mark.parametrize(
    ("devices", "how"),
    [
        pytest.param(["one"], signal.SIGINT, id="ctrl-c alone"),
        pytest.param(["one", "two"], signal.SIGKILL, id="kill -9 on workers"),
        pytest.param(["one"], signal.SIGKILL, id="kill -9 alone", marks=pytest.mark.slow),
        pytest.param(["one", "two"], signal.SIGINT, id="ctrl-c on workers", marks=pytest.mark.slow),
    ],
)
def test_no_process_outlives_pytest(project, devices, how):
    project.write("devices.yaml", software(*devices))
    project.cases(
        """
        def test_spin(opencl):
            kernel = opencl.compile("kernel void k(volatile global int *o) { while (!o[0]) {} }")
            kernel.run(opencl.buffer(np.ones(1, np.int32)), grid=1)
            flag = opencl.buffer(np.zeros(1, np.int32))
            first_time("spinning")
            kernel.run(flag, grid=1)
        """
    )
    with project.start("pytest") as run:
        wait_for((project.root / "spinning").exists)
        family = psutil.Process(run.pid).children(recursive=True)
        (os.killpg if how == signal.SIGINT else os.kill)(run.pid, how)
        try:
            run.communicate(timeout=60)
        finally:
            run.kill()
    wait_for(lambda: all_gone(family), 30)
    assert family
    assert project.cells() == []


def test_resume_neither_skips_a_risky_cell_nor_forgets_an_xfail(project):
    project.cases(
        """
        @pytest.mark.xfail(reason="known")
        def test_marked(opencl):
            assert not opencl.facts

        @pytest.mark.risky
        def test_dangerous(opencl):
            if first_time("dangerous"):
                raise OSError
        """
    )
    assert "1 known failure" in project.pytest("--risky", status=1)
    assert "It was run with" in project.pytest("--resume", status=1)
    project.pytest("--resume", "--risky")
    assert project.by_name()["test_dangerous"]["outcome"] == "pass"
    project.harness("matrix")


def test_a_resume_does_not_turn_a_strict_xfail_that_passed_green(project):
    project.cases(
        """
        @pytest.mark.xfail(strict=True, reason="known")
        def test_mended(opencl):
            assert opencl.facts
        """
    )
    project.pytest(status=1)
    assert "XPASS(strict)" in project.pytest("--resume", status=1)


def test_a_run_that_leaves_cells_unrun_is_not_green(project):
    project.cases('def test_leaves(opencl): pytest.exit("enough", returncode=0)')
    project.pytest(status=1)


def test_a_failed_subtest_counts_once_and_can_be_expected(project):
    pytest.importorskip("_pytest.subtests", reason="subtests came with pytest 9")
    project.cases(
        """
        def test_parts(opencl, subtests):
            opencl.empty(1, np.int32)
            for part in (1, 2):
                with subtests.test():
                    assert part * 11 == 0
        """
    )
    output = project.pytest(status=1)
    assert "= 1 failed in" in output
    assert "(2 * 11) == 0" in output
    project.write("cases/expectations.yaml", "- {case: '*', outcome: wrong, reason: known}")
    project.pytest()
