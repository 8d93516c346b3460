"""What each way of going wrong comes to, on a real driver."""

import pytest

from tests.project import Project

NINE = """
def test_pass(opencl):
    scale(opencl)

def test_wrong(opencl):
    scale(opencl, factor=3)

def test_rejected(opencl):
    opencl.compile("kernel void k(global int *o) { o[0] = missing; }")

def test_abort(opencl):
    opencl.compile("#pragma clang __debug llvm_fatal_error\\n" + SCALE)

def test_segfault(opencl):
    kernel = opencl.compile("kernel void wild(global int *o) { o[(size_t)1 << 44] = 1; }")
    kernel.run(opencl.empty(1, np.int32), grid=1)

def test_hang(opencl):
    kernel = opencl.compile("kernel void spin(volatile global int *o) { while (o[0] == 0) {} }")
    kernel.run(opencl.buffer(np.zeros(1, np.int32)), grid=1)

def test_over_allocate(opencl):
    opencl.allocate(opencl.limits.max_allocation + 4096)

def test_lacking(opencl):
    opencl.require("fp16")

def test_python_error(opencl):
    {}["key"]

def test_after_all_that(opencl):
    scale(opencl)

def test_swallowed_crash(opencl):
    try:
        opencl.compile("#pragma clang __debug llvm_fatal_error\\n" + SCALE)
    except BaseException:
        pytest.skip("hiding it")

def test_killed(opencl):
    import psutil, threading
    kernel = opencl.compile("kernel void spin(volatile global int *o) { while (o[0] == 0) {} }")
    flag = opencl.buffer(np.zeros(1, np.int32))
    [runner] = [p for p in psutil.Process().children() if "runner" in " ".join(p.cmdline())]
    threading.Timer(2, runner.kill).start()
    kernel.run(flag, grid=1)

@pytest.mark.skip(reason="not today")
def test_marked(opencl):
    pass

@pytest.mark.risky
def test_dangerous(opencl):
    pass

@pytest.fixture
def checked_afterwards():
    yield
    assert False

def test_teardown(opencl, checked_afterwards):
    opencl.empty(1, np.int32)

@pytest.fixture
def broken():
    raise OSError("no such model")

def test_fixture(broken, opencl):
    pass

@pytest.fixture
def model(opencl):
    assert os.path.exists("model.bin")

def test_fixture_asserts(model):
    pass

async def test_async(opencl):
    pass

def test_returns(opencl):
    return np.allclose(1, 2)

def test_nothing_raised(opencl):
    with pytest.raises(Exception):
        opencl.compile(SCALE)

def test_subtest(opencl, subtests):
    opencl.empty(1, np.int32)
    with subtests.test():
        assert 1 == 2
"""


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("nine"))
    project.cases(NINE)
    locks = {"HARNESS_LOCKS": str(project.root / "locks")}
    output = project.pytest("--case-timeout=8", "--retries=0", status=1, env=locks)
    return project.by_name(), output


@pytest.mark.parametrize(
    ("name", "outcome", "stage"),
    [
        ("test_pass", "pass", None),
        ("test_wrong", "wrong", "execution"),
        ("test_rejected", "fail", "compile"),
        ("test_abort", "crash", "compile"),
        ("test_segfault", "crash", "execution"),
        ("test_hang", "hang", "execution"),
        ("test_over_allocate", "fail", "allocation"),
        ("test_lacking", "unsupported", None),
        ("test_python_error", "error", None),
        ("test_after_all_that", "pass", None),
        ("test_swallowed_crash", "crash", "compile"),
        ("test_killed", "crash", "execution"),
        ("test_marked", "skipped", None),
        ("test_dangerous", "skipped", None),
        ("test_fixture", "error", None),
        ("test_fixture_asserts", "error", None),
        ("test_async", "error", None),
        ("test_returns", "error", None),
        ("test_nothing_raised", "wrong", "compile"),
    ],
)
def test_outcome_and_stage(ran, name, outcome, stage):
    cell = ran[0][name]
    assert (cell["outcome"], cell["stage"]) == (outcome, stage), cell["message"]


@pytest.mark.parametrize("name", ["test_teardown", "test_subtest"])
def test_a_check_that_fails_outside_the_case_body_is_not_green(ran, name):
    assert ran[0][name]["outcome"] == "wrong"


def test_a_crash_names_the_signal_the_call_and_the_kernel(ran):
    abort, segfault = ran[0]["test_abort"], ran[0]["test_segfault"]
    assert "SIGABRT in clBuildProgram" in abort["message"]
    assert abort["stages"] == {
        "load": "pass",
        "compile": "crash",
        "allocation": None,
        "execution": None,
    }
    assert (segfault["signal"], segfault["kernel"]) == ("SIGSEGV", "wild")
    assert ran[0]["test_killed"]["signal"] == "SIGKILL"


def test_a_runner_is_replaced_after_a_failure_and_kept_after_a_pass(ran):
    served = {name: cell["attempts"][0]["served"] for name, cell in ran[0].items()}
    assert (served["test_wrong"], served["test_rejected"]) == (1, 0)


def test_the_matrix_ends_the_output(ran):
    matrix = ran[1].partition("= matrix =")[2]
    assert "test_abort" in matrix
    assert "\x1b" not in matrix


def test_a_mistake_in_a_case_is_shown_at_its_own_line(project):
    project.cases("def test_it(opencl): opencl.compile(pathlib.Path('scael'))")
    output = project.pytest(status=1)
    assert "test_it[cpu-opencl] - error: " in output
    assert "opencl.compile(pathlib" in output
    assert "harness/gpu/" not in output
