"""Installation runs real rattler against a small channel in a folder."""

import io
import json
import socket
import subprocess
import sys
import tarfile

import pytest
from rattler import Subdir

from harness.devices import conda, software
from harness.devices.machine import ApiAbsent
from harness.errors import RackError
from harness.results.cell import Api

ICD = "share/vulkan/icd.d/lvp_icd.json"


def publish(folder, name, version, path):
    record = {"name": name, "version": version, "build": "0", "build_number": 0, "depends": []}
    record["subdir"] = folder.name
    files = {"info/index.json": json.dumps(record), "info/files": path, path: version}
    archive = f"{name}-{version}-0.tar.bz2"
    with tarfile.open(folder / archive, "w:bz2") as tar:
        for member, text in files.items():
            info = tarfile.TarInfo(member)
            info.size = len(text)
            tar.addfile(info, io.BytesIO(text.encode()))
    return archive, record


@pytest.fixture(autouse=True)
def channel(tmp_path, monkeypatch):
    packages = [("mesa-lavapipe", version, ICD) for version in ("9.1", "10.0", "10.2")]
    packages.append(("libvulkan-loader", "1", "lib/libvulkan.so.1"))
    for subdir, rows in ((str(Subdir.current()), packages), ("noarch", [])):
        folder = tmp_path / "channel" / subdir
        folder.mkdir(parents=True)
        index = {"info": {"subdir": subdir}, "packages": dict(publish(folder, *r) for r in rows)}
        (folder / "repodata.json").write_text(json.dumps(index))
    monkeypatch.setenv("HARNESS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("HARNESS_CONDA_CHANNEL", (tmp_path / "channel").as_uri())
    monkeypatch.setattr("harness.apis.vulkan.software.VULKAN_DRIVERS", tmp_path)
    monkeypatch.setattr("harness.apis.opencl.software.OPENCL_VENDORS", tmp_path)


@pytest.fixture
def go_offline(monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{closed.getsockname()[1]}"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield lambda: monkeypatch.setenv("HARNESS_CONDA_CHANNEL", address)


def test_versions_come_oldest_first():
    assert software.available_versions("mesa-lavapipe") == ["9.1", "10.0", "10.2"]


def test_parallel_users_install_once_and_then_need_no_network(go_offline):
    command = [sys.executable, "-m", "harness.devices.software", "mesa-lavapipe=10.0"]
    children = [subprocess.Popen(command, stderr=subprocess.PIPE, text=True) for _ in range(3)]
    said = "".join(child.communicate()[1] for child in children)
    assert [child.returncode for child in children] == [0, 0, 0], said
    assert said.count("installing mesa-lavapipe 10.0") == 1
    go_offline()
    assert (conda.install("mesa-lavapipe", "10.0").prefix / ICD).read_text() == "10.0"


LATE_THREADS = """
import time
from asyncio.selector_events import BaseSelectorEventLoop as Loop

def wake_and_linger(loop, wake=Loop._write_to_self):
    wake(loop)
    for _ in range(500):
        time.sleep(0.001)

Loop._write_to_self = wake_and_linger
"""


def test_a_thread_of_rattlers_that_lingers_cannot_crash_the_exit(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(LATE_THREADS)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    command = [sys.executable, "-m", "harness.devices.software", "mesa-lavapipe=10.0"]
    ended = subprocess.run(command, capture_output=True, text=True, check=False)
    assert ended.returncode == 0, ended.stderr
    assert conda.installed("mesa-lavapipe", "10.0")


def test_a_solver_that_dies_is_rack_trouble(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("import os; os.kill(os.getpid(), 9)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(RackError, match="rattler ended with status -9"):
        conda.install("mesa-lavapipe", "10.0")


def test_a_broken_package_is_rack_trouble_and_leaves_no_installation(tmp_path):
    for archive in tmp_path.glob("channel/*/mesa-lavapipe-10.0-0.tar.bz2"):
        archive.write_text("cut short")
    with pytest.raises(RackError, match=r"cannot install mesa-lavapipe 10\.0 from conda-forge: \S"):
        conda.install("mesa-lavapipe", "10.0")
    assert not conda.installed("mesa-lavapipe", "10.0")


def test_an_installation_that_was_cut_short_is_done_again():
    prefix = conda.install("mesa-lavapipe", None).prefix
    (prefix / ICD).unlink()
    (prefix / "harness-receipt.json").write_text('{"vers')
    assert (conda.install("mesa-lavapipe", None).prefix / ICD).read_text() == "10.2"


def test_an_unknown_version_lists_those_that_exist():
    with pytest.raises(RackError, match=r"no mesa-lavapipe=1 .* 9\.1, 10\.0, 10\.2"):
        software.choose("mesa-lavapipe=1", Api.VULKAN)


def test_offline_the_default_gives_one_notice_and_opencl_alone(go_offline, capsys, tmp_path):
    go_offline()
    (tmp_path / "pocl.icd").touch()
    assert software.main([]) == 0
    assert software.choose("default", Api.OPENCL).env["OCL_ICD_VENDORS"] == f"{tmp_path}/pocl.icd"
    with pytest.raises(ApiAbsent, match=r"cannot be reached.*apt-get install mesa-vulkan-drivers"):
        software.choose("default", Api.VULKAN)
    assert capsys.readouterr().err.count("OpenCL alone") == 1


def test_with_no_pocl_to_be_had_the_default_is_rack_trouble(go_offline):
    go_offline()
    with pytest.raises(RackError, match=r"cannot be reached.*apt-get install pocl-opencl-icd"):
        software.choose("default", Api.OPENCL)


def test_without_a_download_the_default_takes_the_systems_lavapipe(go_offline, tmp_path):
    go_offline()
    (tmp_path / "lvp_icd.json").touch()
    choice = software.choose("default", Api.VULKAN)
    assert choice.env["VK_DRIVER_FILES"] == str(tmp_path / "lvp_icd.json")


def test_offline_a_pinned_driver_is_rack_trouble(go_offline):
    go_offline()
    with pytest.raises(RackError, match="cannot be reached"):
        software.choose("pocl=7.1", Api.OPENCL)


def test_a_cache_that_cannot_be_made_names_its_variable(monkeypatch, capsys):
    monkeypatch.setenv("HARNESS_CACHE", "/dev/null/cache")
    assert software.main([]) == 3
    assert "/dev/null/cache/drivers: Not a directory. Set HARNESS_CACHE" in capsys.readouterr().err


@pytest.mark.parametrize("spec", ["default", "system", "pocl=7.1"])
def test_a_missing_linker_is_named_before_pocl_can_abort(monkeypatch, tmp_path, spec):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(RackError, match="apt-get install gcc libc6-dev"):
        software.choose(spec, Api.OPENCL)


def test_a_driver_serves_only_its_own_api():
    with pytest.raises(ApiAbsent):
        software.choose("pocl=7.1", Api.VULKAN)


def test_a_linker_without_the_c_library_is_an_error_and_not_a_crash(monkeypatch, tmp_path):
    monkeypatch.setattr("harness.apis.opencl.software.SYSTEM", tmp_path)
    with pytest.raises(RackError, match=r"libc\.so, which is not installed.*libc6-dev"):
        software.choose("default", Api.OPENCL)
