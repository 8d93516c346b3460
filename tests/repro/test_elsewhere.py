"""A report's command shows its failure, with nothing but the folder and the installed package."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from harness.capture.folder import write_capture
from harness.capture.model import Capture, Shader
from harness.results.cell import Api
from tests.test_install import dist, run  # noqa: F401

ADD = '#include "step.h"\nkernel void add(global int *x) { x[0] += STEP; }\n'
TEST = """
from pathlib import Path
import numpy as np
import pytest
from sizes import ONE

@pytest.mark.parametrize("name", ["add", "it's $(odd)"])
def test_add(opencl, {fixture}name):
    x = opencl.buffer(np.zeros(1, np.int32))
    opencl.compile({folder} / "add").run(x, grid=1)
    assert x.read()[0] == ONE
"""
PIGLIT = """/*!
[config]
kernel_name: add
build_options: -DSTEP=2
[test]
arg_out: 0 buffer int[1] 1
!*/
kernel void add(global int *x) { x[0] = STEP; }
"""
AMBER = """#!amber
SHADER compute two GLSL FILE shaders/two.comp
BUFFER x DATA_TYPE int32 DATA 0 END
PIPELINE compute p
  ATTACH two
  BIND BUFFER x AS storage DESCRIPTOR_SET 0 BINDING 0
END
RUN p 1 1 1
EXPECT x IDX 0 EQ 1
"""
TWO = "#version 450\nlayout(binding = 0) buffer X { int x; };\nvoid main() { x = 2; }\n"
FATAL = (
    "kernel void k(global int *x) {\n#ifdef DIE\n#pragma clang __debug llvm_fatal_error\n#endif\n}"
)


@pytest.fixture(scope="module")
def installed(dist, tmp_path_factory):  # noqa: F811
    """An environment with the wheel in it, and links to this one's other packages."""
    home = tmp_path_factory.mktemp("installed")
    run(sys.executable, "-m", "venv", "--without-pip", home, cwd=home)
    wheel = ["install", "--no-deps", "--no-index", *dist.glob("*.whl")]
    run(sys.executable, "-m", "pip", "--python", home / "bin/python", *wheel, cwd=home)
    [site] = home.glob("lib/*/site-packages")
    for theirs in Path(sysconfig.get_path("purelib")).iterdir():
        if "harness" not in theirs.name and not (site / theirs.name).exists():
            (site / theirs.name).symlink_to(theirs)
    found = run(home / "bin/python", "-c", "import harness; print(harness.__file__)", cwd=home)
    assert found.startswith(str(site))
    return home


def python_case(project):
    project.write("cases/sizes.py", "ONE = 1")
    project.write("cases/test_a.py", TEST.format(fixture="", folder='Path(__file__).parent / "cl"'))
    project.write("cases/cl/add.cl", ADD)
    project.write("cases/cl/step.h", "#define STEP 2")
    return "cases", "odd", "wrong"


def subject_version(project):
    versions = {f"1.{n}": {"path": f"../../builds/{n}"} for n in (1, 2)}
    project.write("cases/subject.yaml", json.dumps({"name": "engine", "versions": versions}))
    project.write("cases/sizes.py", "ONE = 1")
    project.write("cases/test_a.py", TEST.format(fixture="subject, ", folder="subject.path"))
    for step in (1, 2):
        project.write(f"../builds/{step}/add.cl", ADD)
        project.write(f"../builds/{step}/step.h", f"#define STEP {step}")
    return "cases/test_a.py::test_add[add]", "test_add[add]", "wrong"


def bare_kernel(project):
    project.write("../step.h", "#define STEP missing")
    return project.write("../add.cl", ADD).resolve(), "add.cl", "fail"


def piglit_file(project):
    return project.write("../two.cl", PIGLIT).resolve(), "two.cl", "wrong"


def amber_file(project):
    project.write("cases/shaders/two.comp", TWO)
    return project.write("cases/two.amber", AMBER), "two.amber", "wrong"


def captured_shader(project):
    shaders = [
        Shader(api=Api.OPENCL, code=FATAL.encode(), options=f"-D{n}", called=n)
        for n in ("DIE", "LIVE")
    ]
    write_capture(Capture(tuple(shaders)), project.root / "shaders")
    return "shaders", "DIE", "crash"


def test_a_command_that_does_not_show_the_failure_is_said_not_to(project):
    project.write("cases/a.cl", "kernel void k() { missing; }")
    project.cases("def test_it(opencl):\n    opencl.compile(pathlib.Path('cases', chr(97)))\n")
    project.pytest("cases/test_it.py", "--retries=0", status=1)
    said = project.harness("repro", "test_it")
    assert "showed the same failure" in said
    assert "through both the native and the Python runner" in said
    project.write("cases/a.cl", "kernel void k() {}")
    assert "the command gave pass" in project.harness("repro", "test_it", status=1)
    assert "the command gave pass" in (project.root / "repro-2/README.md").read_text()


@pytest.mark.slow
def test_a_failure_that_only_one_runner_gives_is_said_to_be_in_doubt(project):
    project.cases(
        "def test_it(opencl):\n"
        "    import psutil\n"
        "    opencl.compile('kernel void k() {}')\n"
        "    runners = [' '.join(p.cmdline()) for p in psutil.Process().children()]\n"
        "    assert any('harness.runner.python' in each for each in runners)\n"
    )
    project.pytest("cases/test_it.py", "--retries=0", status=1)
    assert "Through the Python runner the case gave pass" in project.harness("repro", "test_it")


@pytest.mark.slow
@pytest.mark.parametrize(
    "make", [python_case, subject_version, bare_kernel, piglit_file, amber_file, captured_shader]
)
def test_the_command_shows_the_failure_from_a_wheel(project, installed, tmp_path_factory, make):
    home = project.root
    project = type(project)(home / "project")
    argument, case, outcome = make(project)
    project.harness("run", argument, "--retries=0", status=1)
    project.harness("repro", case, "--no-check")
    folder = shutil.move(project.root / "repro", tmp_path_factory.mktemp("elsewhere") / "report")
    shutil.rmtree(home)
    page = (folder / "README.md").read_text()
    assert str(home) not in page
    env = {k: v for k, v in os.environ.items() if k in ("HOME", "HARNESS_CACHE", "HARNESS_LOCKS")}
    env["PATH"] = f"{installed / 'bin'}:/usr/bin:/bin"
    command = re.search("```sh\n(.*)\n", page)[1]
    done = subprocess.run(["sh", "-c", command], cwd=folder, env=env, capture_output=True)
    assert done.returncode == 1, done.stdout
    cells = type(project)(folder, None).cells()
    assert [cell["outcome"] for cell in cells] == [outcome]
