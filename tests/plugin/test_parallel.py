import os

import pytest

from tests.project import Project, software, wait_for

WHO = """
def note(what):
    with open("who", "a") as file:
        print(what, os.getpid(), os.environ.get("PYTEST_XDIST_WORKER", "main"), file=file)
"""


@pytest.fixture
def rack(tmp_path):
    return Project(tmp_path, software("one", "two", "three"))


def who(project):
    return [line.split() for line in (project.root / "who").read_text().splitlines()]


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="software devices take a core each")
def test_devices_run_side_by_side_each_collecting_only_its_own(project):
    project.write("devices.yaml", software("one", "two"))
    project.cases(
        WHO
        + """
def test_meet(opencl, request):
    note(len(request.session.items))
    while len(open("who").readlines()) < 2:
        time.sleep(0.05)
"""
    )
    output = project.pytest()
    assert [count for count, *_ in who(project)] == ["1", "1"]
    assert "[one 1/1]" in output
    assert len(project.cells()) == 2


@pytest.mark.parametrize(("workers", "processes"), [("0", 1), ("1", 4)])
def test_any_n_runs_every_cell_and_ordinary_test_once(rack, workers, processes):
    rack.cases(WHO + "def test_gpu(opencl): note('gpu')\ndef test_plain(): note('plain')")
    assert "4 passed" in rack.pytest("-n", workers)
    assert sorted(what for what, *_ in who(rack)) == ["gpu", "gpu", "gpu", "plain"]
    assert len({pid for _, pid, _ in who(rack)}) == processes


def test_n_without_cells_is_plain_xdist(rack):
    rack.cases(WHO + "def test_a(): note('a')\ndef test_b(): note('b')")
    assert "2 passed" in rack.pytest("-n2")
    assert {worker for *_, worker in who(rack)} == {"gw0", "gw1"}


def test_last_failed_reruns_only_those_cells(rack):
    rack.cases(
        """
        def test_fine(opencl): pass
        def test_some(opencl, request): assert opencl.facts and "three" in request.node.name
        """
    )
    rack.pytest("--retries=0", "-n0", status=1)
    assert "2 failed" in rack.pytest("--retries=0", "--lf", status=1)
    assert sorted(cell["device"] for cell in rack.cells()) == ["one", "two"]


def test_x_stops_every_device(rack):
    rack.cases(
        """
        def test_first(opencl, request): assert "one" not in request.node.name
        @pytest.mark.parametrize("n", range(300))
        def test_more(opencl, n): time.sleep(0.2)
        """
    )
    assert "stopping after 1 failures" in rack.pytest("-x", "--retries=0", status=1)
    assert len(rack.cells()) < 300


def test_pdb_stays_in_this_process(rack):
    rack.cases(WHO + "def test_gpu(opencl): note('gpu')")
    rack.pytest("--pdb")
    assert [worker for *_, worker in who(rack)] == ["main"] * 3


def test_a_dead_worker_costs_at_most_the_case_that_kills_it(project):
    project.cases(
        """
        def test_once(opencl):
            if first_time("once"):
                os._exit(1)
        def test_always(opencl): os._exit(1)
        def test_wrong_first(opencl):
            assert opencl.facts and not first_time("wrong")
            if first_time("died"):
                os._exit(1)
        def test_after(opencl): pass
        """
    )
    project.pytest("-n1", status=1)
    assert {name: cell["outcome"] for name, cell in project.by_name().items()} == {
        "test_once": "pass",
        "test_always": "error",
        "test_wrong_first": "wrong",
        "test_after": "pass",
    }


def test_a_host_that_gives_no_worker_costs_its_own_devices_only(project):
    project.write("devices.yaml", software("near") + "  far: {software: default, host: gone}\n")
    project.cases("def test_it(opencl): pass")
    assert "--tx id=gone" in project.pytest(status=4)
    project.pytest("--tx=popen", "--tx=id=gone//popen//python=/bin/false", status=1)
    assert {c["device"]: c["outcome"] for c in project.cells()} == {"near": "pass", "far": "error"}


def test_two_runs_never_share_a_device(project):
    project.write("devices.yaml", "devices:\n  desk: {local: true, allow_software: true}\n")
    project.cases(
        """
        def test_hold(opencl):
            assert first_time("inside")
            while not os.path.exists("go"):
                time.sleep(0.05)
            os.unlink("inside")
        """
    )
    with project.start("pytest", "--retries=0") as first:
        try:
            wait_for((project.root / "inside").exists)
            output = project.pytest("--lock-timeout=0.2", status=1)
            assert f"(pid {first.pid}, run " in output
            assert [cell["outcome"] for cell in project.cells()] == ["error"]
            second = project.start("pytest", "--retries=0")
            next(line for line in second.stdout if "waiting up to" in line)
        finally:
            (project.root / "go").touch()
        for run in (first, second):
            output, _ = run.communicate(timeout=120)
            assert run.returncode == 0, output


def test_junit_gets_a_numpy_property_from_a_worker(project):
    project.cases('def test_it(opencl, record_property): record_property("ms", np.float32(1.5))')
    assert "died" not in project.pytest("-n1", "--junitxml=out.xml", "-ojunit_family=legacy")
    assert (project.root / "out.xml").read_text().count('name="ms" value="1.5"') == 1


def test_an_ordinary_test_with_an_xdist_group_is_found_by_its_worker(project):
    project.cases(
        """
        def test_cell(opencl): pass
        @pytest.mark.xdist_group("ours")
        def test_ordinary(): pass
        """
    )
    assert "2 passed" in project.pytest("-n2", "--dist=loadgroup")


def test_a_results_folder_that_the_run_creates_holds_that_run_alone(project, tmp_path_factory):
    project.cases("def test_cell(opencl): pass")
    results = tmp_path_factory.mktemp("elsewhere") / "new"
    project.pytest("-n1", "--results", results)
    assert len(list(results.glob("*/run.jsonl"))) == 1
