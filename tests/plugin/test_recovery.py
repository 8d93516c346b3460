"""Health, recovery and quarantine, on virtual phones. A case causes each fault at its moment."""

import contextlib
import shutil
import time

import pytest

from harness.devices import linux
from harness.devices.device import Device
from harness.devices.lock import device_lock
from harness.devices.phone_lock import PhoneLock
from harness.results.profile import Facts
from harness.runner.build import host_abi
from tests.plugin.phones import PhoneProject
from tests.project import wait_for
from tests.rack import Rack
from tests.runner.native.products import driver_for

SOON = """
import threading

def soon(action):
    threading.Timer(1, action).start()

def reboot(reason):
    pathlib.Path(os.environ["PHONE"], "virtual/reboot").write_text(reason)
"""
SLEEP = "TEST_DRIVER_SLEEP_MS=60000"


@pytest.fixture
def rack(tmp_path, monkeypatch):
    with Rack(tmp_path / "rack", drivers=False) as rack:
        monkeypatch.setenv("PHONE", str(rack.phones[0].root))
        yield rack


@pytest.fixture
def project(rack, tmp_path):
    return PhoneProject(tmp_path / "project", rack)


def attempts(project):
    return {
        name: [attempt["outcome"] for attempt in cell["attempts"]]
        for name, cell in project.by_name().items()
    }


def test_a_case_is_blamed_for_a_panic_but_not_for_a_reboot_that_someone_asked_for(project):
    project.cases(
        SOON
        + f"""
def test_panics(opencl):
    soon(lambda: reboot("kernel_panic"))
    scaled(opencl, "{SLEEP}")

def test_bystander(opencl):
    if first_time("once"):
        soon(lambda: reboot("reboot,adb"))
        scaled(opencl, "{SLEEP}")

def test_after(opencl):
    scaled(opencl)
"""
    )
    project.pytest(status=1)
    assert attempts(project) == {
        "test_panics": ["crash", "crash"],
        "test_bystander": ["error", "pass"],
        "test_after": ["pass"],
    }
    cell = project.by_name()["test_panics"]
    assert (cell["stage"], cell["stages"]["execution"]) == ("execution", "crash")
    assert "rebooted" in cell["message"]


def test_a_reboot_under_the_last_holder_of_the_lock_is_not_blamed_on_a_case(project, rack):
    project.cases('def test_it(opencl): scaled(opencl, "TEST_DRIVER_ABORT_IN_LAUNCH")')
    phone = rack.phones[0]
    lock = device_lock(phone.entry(), Facts(device_id=linux.device_id(phone.props["ro.serialno"])))
    lock.acquire(0)
    with project.start("pytest", "--retries=0") as run:
        try:
            assert any("waiting up to" in line for line in run.stdout)
            phone.reboot()
            time.sleep(1)
        finally:
            lock.release()
        output, _ = run.communicate(timeout=300)
    assert [cell["signal"] for cell in project.cells()] == ["SIGABRT"], output


def test_a_phone_that_stays_away_is_quarantined_and_resumed_later(project, rack):
    project.cases(
        f"""
        def test_before(opencl): scaled(opencl)
        def test_during(opencl): scaled(opencl, "{SLEEP}" * first_time("now"))
        def test_after(opencl): scaled(opencl)
        """
    )
    with project.start("pytest", "--reconnect-timeout=1") as run:
        wait_for((project.root / "now").exists)
        rack.phones[0].unplug()
        output, _ = run.communicate(timeout=120)
    cells = project.by_name()
    assert [cell["outcome"] for cell in cells.values()] == ["pass", "error", "error"], output
    assert cells["test_after"]["message"].startswith("quarantined")
    assert cells["test_after"]["facts"]["model"] == "Virtual Phone 0"
    rack.phones[0].plug()
    project.pytest("--resume")
    assert [cell["outcome"] for cell in project.cells()] == ["pass"] * 3


@pytest.mark.parametrize("keys", [{"host": "here"}, pytest.param({}, marks=pytest.mark.slow)])
def test_an_optional_phone_that_the_run_has_met_is_lost_and_not_skipped(rack, tmp_path, keys):
    project = PhoneProject(tmp_path / "project", rack, optional=True, **keys)
    project.cases(
        """
        def test_before(opencl): scaled(opencl)
        def test_kills_its_worker(opencl):
            pathlib.Path("now").touch()
            while not os.path.exists("gone"):
                time.sleep(0.05)
            os._exit(1)
        """
    )
    options = ["--tx=id=here//popen" if keys else "-n1", "--reconnect-timeout=0"]
    with project.start("pytest", *options) as run:
        wait_for((project.root / "now").exists)
        rack.phones[0].unplug()
        project.write("gone", "")
        output, _ = run.communicate(timeout=120)
    assert list(attempts(project).values()) == [["pass"], ["error"]], output
    project.pytest("--resume", *options, status=1)
    assert list(attempts(project).values()) == [["pass"], ["error", "error"]]


@pytest.mark.parametrize(("allow_reboot", "then"), [(False, "error"), (True, "pass")])
def test_a_wedged_gpu_is_not_held_against_later_cases(rack, tmp_path, allow_reboot, then):
    # The phone's log, which a reboot empties, says whether every launch of its driver hangs.
    env = {"TEST_DRIVER_WEDGED_BY": "/virtual/logcat"}
    project = PhoneProject(tmp_path / "project", rack, env, allow_reboot=allow_reboot)
    project.cases(
        """
        def test_before(opencl): scaled(opencl)
        def test_wedges(opencl):
            pathlib.Path(os.environ["PHONE"], "virtual/logcat").write_text("GPU fault")
            scaled(opencl)
        def test_after(opencl): scaled(opencl)
        """
    )
    project.pytest("--case-timeout=2", "--retries=0", status=1)
    assert attempts(project) == {
        "test_before": ["pass"],
        "test_wedges": ["hang"],
        "test_after": [then],
    }


def test_health_is_recorded_and_a_flat_battery_stops_the_phone(project, rack):
    project.cases("def test_it(opencl): scaled(opencl)")
    rack.phones[0].set_battery(64)
    project.pytest()
    health = project.cells()[0]["health"]
    assert (health["battery"], health["thermal_status"], health["screen_on"]) == (64, 0, True)
    rack.phones[0].set_battery(4)
    project.pytest(status=1)
    [cell] = project.cells()
    assert cell["outcome"] == "error"
    assert "battery is at 4%" in cell["message"]


def test_timing_waits_for_the_phone_to_cool_but_not_for_ever(project, rack):
    project.cases(
        """
        def test_timed(opencl):
            kernel, src, dst = scaled(opencl)
            kernel.benchmark(src, dst, np.float32(2), grid=8)
        """
    )
    rack.phones[0].set_heat(2, 48.0)
    project.pytest("--cool-timeout=0.1")
    assert "timed while warm" in " ".join(project.cells()[0]["notes"])
    with project.start("pytest") as run:
        next(line for line in run.stdout if "for it to cool" in line)
        rack.phones[0].set_heat(0, 31.0)
        run.communicate(timeout=120)
    [cell] = project.cells()
    assert cell["health"]["temperature"] == 31.0
    assert "timed while warm" not in " ".join(cell["notes"])


def test_a_driver_that_vanishes_is_an_error_for_a_workload_too(rack, tmp_path):
    driver = shutil.copy(driver_for(host_abi()), rack.phones[0].root / "virtual/driver.so")
    env = {"HARNESS_OPENCL_LIBRARY": "/virtual/driver.so"}
    project = PhoneProject(tmp_path / "project", rack, env)
    project.cases(
        f"""
        def test_removes(opencl):
            os.unlink({str(driver)!r})
            assert False
        """,
        "cases/a/test_it.py",
    )
    project.write("cases/b/1/run", "#!/bin/sh\necho GPU").chmod(0o755)
    project.write(
        "cases/b/subject.yaml",
        """
        name: engine
        versions: {1: {path: "1"}}
        workloads: [{name: work, api: opencl, command: ./run, proof: GPU}]
        """,
    )
    project.pytest("--retries=0", status=1)
    cell = project.by_name()["work"]
    assert cell["outcome"] == "error"
    assert "went away" in cell["message"]


def test_a_run_takes_the_phones_lock_again_after_it_has_lost_the_connection(project, rack):
    """The lock that this test takes lies on the phone alone, as another host's would."""
    project.cases(
        """
        def test_before(opencl):
            scaled(opencl)
            pathlib.Path("waiting").touch()
            while not pathlib.Path("taken").exists():
                __import__("time").sleep(0.05)

        def test_after(opencl): scaled(opencl)
        """
    )
    phone = rack.phones[0]
    device = Device(phone.entry())
    theirs = PhoneLock(device.machine.transport, "nightly")
    with contextlib.closing(device), project.start("pytest", "--lock-timeout=1") as run:
        try:
            wait_for((project.root / "waiting").exists)
            assert "of another host" in theirs.acquire(0)
            phone.unplug()
            phone.plug()
            device.machine.reconnect(60)
            assert (theirs.acquire(60), theirs.held) == (None, True)
        finally:
            (project.root / "taken").touch()
        output, _ = run.communicate(timeout=300)
    after = project.by_name()["test_after"]
    assert after["outcome"] == "error", output
    assert "in use by run nightly of another host" in after["message"]
