"""Real pytest runs: a cell does not depend on the way to the driver, nor blame it for the way."""

import json
import sys
import time
from contextlib import suppress

import psutil
import pytest
import yaml

from harness.runner.build import host_abi
from harness.transport.patience import VARIABLE
from tests import parts
from tests.rack import Rack
from tests.runner.native.products import CANARY, driver_env, driver_for

SCALE_CASE = """\
import numpy as np
import pytest

SOURCE = "kernel void k(global int *x) { x[get_global_id(0)] *= 2; }"


@pytest.mark.parametrize("factor", [2, 3])
def test_scale(opencl, factor):
    x = opencl.buffer(np.arange(64, dtype=np.int32))
    opencl.compile(SOURCE).run(x, grid=64)
    np.testing.assert_array_equal(x.read(), factor * np.arange(64))


def test_refused(opencl):
    opencl.compile("kernel void k() { nonsense; }")
"""

FAULT_CASE = f"""\
import os
from pathlib import Path


def test_fault(opencl):
    opencl.compile({CANARY!r})
    Path("ready").touch()
    opencl.compile("// " + os.environ["WORD"] + "\\n" + {CANARY!r})
"""


def cells_of(rack, folder):
    matrix = [sys.executable, "-m", "harness", "matrix", "--format", "json"]
    return json.loads(rack.run(matrix, cwd=folder).stdout)


def terminate_runner_on_phone():
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if " ".join(process.cmdline()).startswith("/data/local/tmp/"):
                process.terminate()


def by_route(folder, *arguments):
    """Each route's cells, after one run through all four."""
    with Rack(folder / "rack", boards=1) as rack:
        devices = {
            "python": {"software": "default", "runner": "python"},
            "native": {"software": "default"},
            "adb": rack.phones[0].described(),
            "ssh": rack.boards[0].described(),
        }
        (folder / "devices.yaml").write_text(yaml.safe_dump({"devices": devices}))
        done = rack.run(
            [sys.executable, "-m", "harness", "run", *arguments], cwd=folder, timeout=3600
        )
        assert [member.leftovers() for member in rack.members] == [[], []]
        cells = cells_of(rack, folder)
    routes = {name: {} for name in devices}
    for cell in cells:
        seen = cell["outcome"], cell["stage"], cell["stages"], cell["facts"].get("driver")
        routes[cell["device"]][cell["case"], cell["api"]] = seen
    assert all(routes.values()), done.stdout
    return routes


def test_a_pass_a_wrong_value_and_a_failure_are_the_same_by_every_route(tmp_path):
    (tmp_path / "test_scale.py").write_text(SCALE_CASE)
    routes = by_route(tmp_path, "test_scale.py", "--retries", "0", "-n", "0")
    assert sorted(seen[0] for seen in routes["python"].values()) == ["fail", "pass", "wrong"]
    assert routes == dict.fromkeys(routes, routes["python"])


@pytest.mark.slow
def test_the_case_library_gives_the_same_cells_by_every_route(tmp_path):
    routes = by_route(tmp_path, str(parts.ROOT / "cases"), "--full", "--retries", "0")
    outcomes = {seen[0] for seen in routes["python"].values()}
    assert "pass" in outcomes and "error" not in outcomes
    # Only the native runner lists cooperative matrices.
    routes["python"] |= {key: seen for key, seen in routes["native"].items() if "coop" in key[0]}
    assert routes == dict.fromkeys(routes, routes["python"])


@pytest.mark.parametrize(
    ("word", "fault", "outcome"),
    [
        ("TEST_DRIVER_ABORT_IN_COMPILE", None, "crash"),
        ("TEST_DRIVER_HANG_IN_COMPILE", None, "hang"),
        pytest.param("TEST_DRIVER_HANG_IN_COMPILE", "freeze", "error", marks=pytest.mark.slow),
        ("TEST_DRIVER_HANG_IN_COMPILE", "unplug", "error"),
        ("TEST_DRIVER_HANG_IN_COMPILE", "terminate", "error"),
    ],
)
def test_a_fault_in_mid_case_gives_its_own_outcome(tmp_path, word, fault, outcome):
    (tmp_path / "test_fault.py").write_text(FAULT_CASE)
    with Rack(tmp_path / "rack", drivers=False) as rack:
        (phone,) = rack.phones
        rack.write_inventory(tmp_path / "devices.yaml", env=driver_env(driver_for(host_abi())))
        command = [
            sys.executable,
            "-m",
            "pytest",
            "--retries=0",
            "--case-timeout=4",
            "--reconnect-timeout=1",
        ]
        env = {"WORD": word, VARIABLE: "8" if fault == "freeze" else "60"}
        run = rack.popen(command, env, cwd=tmp_path)
        while fault and run.poll() is None and not (tmp_path / "ready").exists():
            time.sleep(0.02)
        if fault == "terminate":
            time.sleep(1)
            terminate_runner_on_phone()
        elif fault:
            getattr(phone, fault)()
        assert run.wait(300) != 0
        phone.thaw()
        assert phone.leftovers() == []
        (cell,) = cells_of(rack, tmp_path)
    assert cell["outcome"] == outcome
    assert fault != "terminate" or "SIGTERM" in cell["message"]
    assert fault or cell["stage"] == "compile"
