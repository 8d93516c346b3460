"""The package as others get it: built, and installed outside the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import warnings
import zipfile
from pathlib import Path

import pytest

from harness.cache import cache_folder
from harness.runner.build import ABIS
from harness.runner.products import PRODUCTS
from tests.parts import ROOT, program

LIST_VERSIONS = "from harness.devices import software; assert software.available_versions('pocl')"


def run(*command, cwd, **variables):
    clean = {k: v for k, v in os.environ.items() if not k.startswith(("PYTEST_", "PYTHONPATH"))}
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=clean | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    """The source package, and the wheel built from it."""
    folder = tmp_path_factory.mktemp("dist")
    command = [sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT]
    # With the usual cache, the device programs are those that other tests build anyway.
    run(*command, cwd=folder, HARNESS_CACHE=str(cache_folder("")))
    return folder


def works(environment, folder):
    folder.mkdir()
    harness = environment / "bin/harness"
    assert "= matrix =" in run(harness, "run", "-k", "test_int4_matvec", cwd=folder)
    cells = json.loads(run(harness, "matrix", "--format=json", cwd=folder))
    passed = {c["api"] for c in cells if c["outcome"] == "pass" and c["device"] == "cpu"}
    assert passed == {"opencl", "vulkan", "gles"}
    assert all(cell["case"].startswith("builtin/") for cell in cells)
    runner = Path(run(harness, "runner", "arm64-v8a", cwd=folder).strip())
    assert runner.is_relative_to(environment)
    assert runner.read_bytes()[1:4] == b"ELF"
    assert not list(environment.glob("lib/*/site-packages/ziglang"))
    run(harness, "report", "--out", "site", cwd=folder)
    return harness


def test_the_wheel_holds_every_file_of_the_package_and_the_cases(dist):
    tracked = run(program("git"), "ls-files", "harness", "cases", cwd=ROOT).splitlines()
    wanted = {name if name.startswith("harness/") else f"harness/{name}" for name in tracked}
    with zipfile.ZipFile(next(dist.glob("*.whl"))) as wheel:
        assert wanted - set(wheel.namelist()) == set()
        prebuilt = [name for name in wheel.namelist() if "/prebuilt/" in name]
    assert len(prebuilt) == len(PRODUCTS) * len(ABIS)


def test_the_wheel_gives_a_matrix_in_an_empty_folder(dist, tmp_path):
    # The dependencies are borrowed from this environment; the slow test below downloads its own.
    environment, ours = tmp_path / "env", Path(sysconfig.get_path("purelib"))
    run(sys.executable, "-m", "venv", "--without-pip", environment, cwd=tmp_path)
    pip = [sys.executable, "-m", "pip", "--python", environment / "bin/python", "install"]
    run(*pip, "--no-deps", "--no-index", "--no-compile", *dist.glob("*.whl"), cwd=tmp_path)
    site = next(environment.glob("lib/*/site-packages"))
    for package in ours.iterdir():
        left_out = re.search("harness|ziglang", package.name)
        if not left_out and not (site / package.name).exists():
            (site / package.name).symlink_to(package)
    works(environment, tmp_path / "empty")


def python_of(version):
    """From PATH or pyenv. Where this machine has neither, the way to install is still tried."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    for found in (
        shutil.which(f"python{version}"),
        *pyenv.glob(f"versions/{version}.*/bin/python"),
    ):
        if found and subprocess.run([found, "-V"], capture_output=True).returncode == 0:
            return found
    warnings.warn(f"there is no Python {version}, so this ran on {sys.version}", stacklevel=1)
    return sys.executable


def a_new_project_works(environment, folder):
    run(works(environment, folder / "empty"), "init", "project", cwd=folder)
    assert "2 passed" in run(environment / "bin/pytest", "--device=cpu", cwd=folder / "project")


@pytest.fixture
def environment(tmp_path):
    """Each holds hundreds of megabytes, and pytest keeps its last folders."""
    yield tmp_path / "env"
    shutil.rmtree(tmp_path / "env", ignore_errors=True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "python"), [("*.whl", "3.13"), ("*.tar.gz", "3.12"), ("git", "3.11")]
)
def test_each_way_to_install_works(dist, environment, tmp_path, monkeypatch, source, python):
    if source == "git":
        # One build from nothing is enough: it takes minutes.
        monkeypatch.setenv("HARNESS_CACHE", str(cache_folder("")))
    run(python_of(python), "-m", "venv", environment, cwd=tmp_path)
    package = f"git+{ROOT.resolve().as_uri()}" if source == "git" else next(dist.glob(source))
    run(environment / "bin/pip", "install", "--no-compile", package, cwd=tmp_path)
    a_new_project_works(environment, tmp_path)


@pytest.mark.slow
def test_the_oldest_dependencies_that_are_allowed_work(dist, environment, tmp_path, monkeypatch):
    wanted = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    oldest = [re.sub(r">=([\d.]+)(,<[\d.]+)?", r"==\1", line) for line in wanted]
    assert [line for line in oldest if "==" not in line.partition(";")[0]] == []
    run(python_of("3.11"), "-m", "venv", environment, cwd=tmp_path)
    pip = [environment / "bin/pip", "install", "--no-compile"]
    run(*pip, *oldest, *dist.glob("*.whl"), cwd=tmp_path)
    # With a cache of its own it must download and build, and by version it has no fallback.
    monkeypatch.setenv("HARNESS_CACHE", str(environment / "cache"))
    python = environment / "bin/python"
    run(python, "-m", "harness.devices.software", "mesa-lavapipe=26.2.3", cwd=tmp_path)
    run(python, "-c", LIST_VERSIONS, cwd=tmp_path)
    a_new_project_works(environment, tmp_path)
