"""Cases that must not be green, and failures that must not be held against the GPU."""

import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from tests.parts import need, program
from tests.project import Project, wait_for

CASES = """
import threading
from concurrent.futures import ThreadPoolExecutor

def check(a, b):
    assert (a == b, "differs")

def test_always_true(vulkan):
    check(1, 2)

def fails(gpu):
    assert gpu.buffer(np.ones(1, np.int32)).read() == 2

def test_thread(vulkan):
    thread = threading.Thread(target=fails, args=[vulkan])
    thread.start()
    thread.join()

def test_task_nobody_asked_for(vulkan):
    with ThreadPoolExecutor() as pool:
        pool.submit(fails, vulkan)

def test_task_that_was_meant_to_fail(vulkan):
    with ThreadPoolExecutor() as pool, pytest.raises(AssertionError):
        pool.submit(fails, vulkan).result()

@pytest.mark.deadline(1)
def test_polls(vulkan):
    flag = vulkan.buffer(np.zeros(1, np.int32))
    while not flag.read()[0]:
        pass

@pytest.mark.deadline(1)
def test_swallows_its_deadline(vulkan):
    try:
        time.sleep(1000)
    except BaseException:
        pass

@pytest.fixture
def endless():
    while True:
        pass

@pytest.mark.deadline(1)
def test_fixture_loops(endless, vulkan):
    pass

def test_only_prints(opencl):
    buffer = opencl.buffer(np.ones(8, np.float32))
    opencl.compile(SCALE).run(buffer, grid=8)
    print(np.allclose(buffer.read(), 2))

def test_goes_on(vulkan):
    vulkan.allocate(4096)

def test_terminated(opencl):
    import psutil
    kernel = opencl.compile("kernel void spin(volatile global int *o) { while (o[0] == 0) {} }")
    flag = opencl.buffer(np.zeros(1, np.int32))
    runners = [p for p in psutil.Process().children() if "runner" in " ".join(p.cmdline())]
    threading.Timer(1, lambda: [runner.terminate() for runner in runners]).start()
    kernel.run(flag, grid=1)

def test_leaves_a_thread(opencl):
    threading.Timer(3, print).start()
"""
NO_CHECK = {
    "no_check.cl": """/*!
[config]
kernel_name: k
[test]
arg_in: 0 buffer int[1] 0
!*/
kernel void k(global int *o) { o[0] = 1; }
""",
    "no_check.amber": """#!amber
SHADER compute s GLSL
#version 450
layout(binding = 0) buffer B { int b[]; };
void main() { b[0] = 1; }
END
BUFFER a DATA_TYPE int32 DATA 0 END
BUFFER b DATA_TYPE int32 DATA 0 END
PIPELINE compute p
  ATTACH s
  BIND BUFFER a AS storage DESCRIPTOR_SET 0 BINDING 0
END
RUN p 1 1 1
COPY a TO b
""",
}


@pytest.fixture(scope="module")
def cells(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("unearned"))
    project.cases(CASES)
    for name, text in NO_CHECK.items():
        project.write(f"cases/{name}", text)
    project.pytest("--retries=0", "-n1", status=1)
    return project.by_name()


@pytest.mark.parametrize(
    ("name", "outcome", "said"),
    [
        ("test_always_true", "error", "this assert is always true"),
        ("test_thread", "wrong", "== 2"),
        ("test_task_nobody_asked_for", "wrong", "== 2"),
        ("test_task_that_was_meant_to_fail", "pass", ""),
        ("test_leaves_a_thread", "unverified", "Join that thread"),
        ("test_polls", "error", "did not end within 1 s"),
        ("test_swallows_its_deadline", "error", "did not end within 1 s"),
        ("test_fixture_loops", "error", "did not end within 1 s"),
        ("test_only_prints", "unverified", "checks nothing"),
        ("test_goes_on", "pass", ""),
        ("test_terminated", "error", "SIGTERM"),
        ("cases/no_check.cl", "unverified", "arg_out"),
        ("cases/no_check.amber", "unverified", "EXPECT"),
    ],
)
def test_outcome(cells, name, outcome, said):
    assert cells[name]["outcome"] == outcome, cells[name]["message"]
    assert said in (cells[name]["message"] or "")


def test_a_job_that_is_paused_in_a_kernel_has_not_hung(project):
    project.cases("""
        def test_it(opencl):
            kernel = opencl.compile("kernel void k(volatile global int *o) { while (!o[0]) {} }")
            flag = opencl.buffer(np.int32([not first_time("launching")]))
            kernel.run(flag, grid=1)
            assert flag.read() == 1
    """)
    job = project.start("pytest", "--case-timeout=8")
    wait_for((project.root / "launching").exists)
    processes = [psutil.Process(job.pid), *psutil.Process(job.pid).children(recursive=True)]
    for number in (signal.SIGSTOP, signal.SIGCONT):
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)
        time.sleep(2)
    output, _ = job.communicate(timeout=120)
    [cell] = project.cells()
    assert (job.returncode, cell["outcome"], cell["flaky"]) == (0, "pass", False), output
    assert "the host was paused" in cell["attempts"][0]["message"]


def test_a_disk_that_fills_during_a_case_is_not_the_gpus_fault(project):
    project.cases("""
        def test_it(opencl):
            opencl.empty(1, np.int32)
            os.system("cat /dev/zero >$TMPDIR/fill 2>/dev/null")
            scale(opencl)
    """)
    (project.root / "small").mkdir()
    confined = [program("unshare"), "--user", "--map-root-user", "--mount", "sh", "-c"]
    mount = "mount -t tmpfs -o size=80m small small"
    tried = subprocess.run([*confined, mount], cwd=project.root, capture_output=True)
    need(tried.returncode == 0, "a mount namespace")
    script = f'{mount} && TMPDIR=$PWD/small "$0" -m pytest -s'
    project.popen([*confined, script, sys.executable], {}, cwd=project.root).wait(300)
    [cell] = project.cells()
    assert (cell["outcome"], "disk is full" in cell["message"]) == ("error", True), cell["message"]


def test_a_kernel_file_with_no_kernel_left_fails_the_job(project):
    project.write("k.cl", "#ifdef USE_FP16\nkernel void k(global half *o) { not even C }\n#endif\n")
    project.harness("run", "k.cl", status=1)
    [cell] = project.cells()
    assert (cell["outcome"], "has no kernel" in cell["message"]) == ("error", True)
