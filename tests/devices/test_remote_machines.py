"""Phones and boards in the virtual rack, with the native runner and the test driver."""

import copy
import threading
import time

import pytest

from harness.cache import cache_folder
from harness.devices.device import Device
from harness.devices.facts_cache import recall, remember
from harness.devices.link import RunnerLost
from harness.devices.phone_lock import PhoneLock
from harness.errors import RackError
from harness.gpu.device import Gpu
from harness.gpu.timeouts import Timeouts
from harness.results.cell import Api, Outcome
from harness.runner.build import host_abi
from harness.transport.patience import VARIABLE
from tests.devices.test_logcat import FRAMES, tombstone
from tests.rack import Rack
from tests.runner.native.products import CANARY, driver_env, driver_for

LONG = 120


@pytest.fixture(scope="module")
def rack(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rack")
    with Rack(folder, phones=2, boards=1, adb_boards=1, drivers=False) as rack:
        yield rack


@pytest.fixture
def use(rack, monkeypatch):
    monkeypatch.setenv("PATH", rack.path)
    used = []

    def use(name, **changes):
        member = next(member for member in rack.members if member.name == name)
        device = Device(member.entry(env=driver_env(driver_for(host_abi())), **changes))
        used.append((member, device))
        return member, device

    yield use
    monkeypatch.delenv(VARIABLE, raising=False)
    for member, device in used:
        member.thaw()
        member.plug()
        device.close()
        assert member.leftovers() == []
        device.machine.reconnect(LONG)


def opened(device):
    connection = device.connect(Api.OPENCL)
    connection.link.request("open", LONG, **connection.driver.open_fields(()))
    return connection.link


def build(link, word, timeout=LONG):
    return link.request("program", timeout, id=1, source=f"// {word}\n{CANARY}".encode())


@pytest.mark.parametrize(
    ("name", "system"),
    [("phone0", "Android 14"), ("adbboard0", "Virtual Linux"), ("board0", "Virtual Linux")],
)
def test_the_runner_that_fits_the_libc_serves_and_the_facts_are_remembered(use, name, system):
    member, device = use(name)
    connection = device.connect(Api.OPENCL)
    assert connection.link.request("echo", LONG, data=b"\0\r\n")["data"] == b"\0\r\n"
    assert device.machine.system().runner_abi == host_abi()
    assert connection.driver.profile.facts.os == system
    member.unplug()
    kept = recall(device.entry)[Api.OPENCL]
    assert (kept.facts, kept.limits) == (
        connection.driver.profile.facts,
        connection.driver.profile.limits,
    )


def test_damaged_memory_is_the_same_as_none(use, monkeypatch, tmp_path):
    _, device = use("phone0")
    profile = device.connect(Api.OPENCL).driver.profile
    monkeypatch.setenv("HARNESS_CACHE", str(tmp_path))
    remember(device.entry, profile)
    (file,) = cache_folder("facts").iterdir()
    for text in (file.read_text()[:40], "[]", '{"facts": {"gpu": 3}}'):
        file.write_text(text)
        assert recall(device.entry) == {}


def test_a_compiler_abort_is_a_crash_with_the_tombstone_of_that_process(use):
    phone, device = use("phone0")
    link = opened(device)
    phone.log(tombstone(link.pid, message="LLVM ERROR") + tombstone(link.pid + 1, message="other"))
    with pytest.raises(RunnerLost, match=r"SIGABRT in clBuildProgram: LLVM ERROR$") as lost:
        build(link, "TEST_DRIVER_ABORT_IN_COMPILE")
    assert (lost.value.outcome, lost.value.backtrace) == (Outcome.CRASH, "\n".join(FRAMES))


def test_a_sigkill_is_put_down_to_memory_only_if_the_kernel_counted_one(use):
    phone, device = use("phone0")
    for count, words in ((1, "out of memory: killed by the kernel"), (1, "did not act")):
        link = opened(device)
        (phone.root / "virtual/vmstat").write_text(f"pgfault 7\noom_kill {count}\n")
        strike = threading.Timer(0.5, device.machine.kill, [link.pid])
        strike.start()
        with pytest.raises(RunnerLost, match=f"SIGKILL in clBuildProgram: .*{words}"):
            build(link, "TEST_DRIVER_HANG_IN_COMPILE")
        strike.join()


def test_a_failed_case_has_the_runners_lines_from_logcat_and_no_others(use):
    phone, device = use("phone0")
    connection = device.connect(Api.OPENCL)
    pid = connection.link.pid
    phone.log(
        f"12-25 02:00:00.000  2000 {pid:5} {pid:5} I AdrenoVK-0: Failed to link shaders\n"
        f"12-25 02:00:00.000 10123 {pid + 1:5} {pid + 1:5} I AdrenoVK-0: an app's\n"
        f"12-25 02:00:00.000  2000 {pid - 1:5} {pid - 1:5} I AdrenoVK-0: an older program's\n"
    )
    seen = Gpu(connection, Timeouts.of(LONG)).attempt(lambda gpu: gpu.compile(CANARY))
    assert (seen.outcome, "AdrenoVK-0" in seen.log) == ("pass", False)
    seen = Gpu(connection, Timeouts.of(LONG)).attempt(
        lambda gpu: gpu.compile("kernel void unknown(global int *x) { x[0] = 1; }")
    )
    assert seen.outcome == "fail"
    assert seen.log.count("AdrenoVK-0") == 1
    assert "I AdrenoVK-0: Failed to link shaders" in seen.log


@pytest.mark.parametrize("name", ["phone0", "adbboard0"])
def test_a_phones_lock_holds_against_another_host_while_its_connection_lives(use, name):
    member, device = use(name)
    ours, theirs = (PhoneLock(device.machine.transport, run) for run in ("ours", "theirs"))
    assert (ours.acquire(0), ours.held) == (None, True)
    assert theirs.acquire(0).startswith("run ours of another host")
    assert not theirs.held

    assert theirs.acquire(LONG, waiting=lambda holder: ours.release()) is None
    assert (ours.held, theirs.held) == (False, True)

    member.unplug()
    member.plug()
    device.machine.reconnect(LONG)
    assert not theirs.held
    assert (ours.acquire(LONG), ours.held) == (None, True)
    ours.release()
    assert theirs.acquire(0) is None
    theirs.release()


def test_a_holder_that_the_phone_still_believes_in_does_not_lock_out_its_own_run(use):
    _, device = use("phone0")
    stale = PhoneLock(device.machine.transport)
    again = copy.copy(stale)
    stale.acquire(0)
    assert (again.acquire(0), again.held) == (None, True)
    for lock in (stale, again):
        lock.release()


def test_whether_an_app_may_load_opencl_is_a_fact(use):
    phone, device = use("phone1")
    assert device.machine.system().facts.app_opencl is True
    listing = phone.root / "vendor/etc/public.libraries.txt"
    listing.chmod(0)
    assert use("phone1")[1].machine.system().facts.app_opencl is None
    listing.unlink()
    assert use("phone1")[1].machine.system().facts.app_opencl is False


@pytest.mark.parametrize("name", ["phone0", "board0"])
def test_a_hang_is_a_hang_and_leaves_nothing_running(use, name):
    member, device = use(name)
    with pytest.raises(RunnerLost) as lost:
        build(opened(device), "TEST_DRIVER_HANG_IN_COMPILE TEST_DRIVER_DAEMON", 2)
    assert lost.value.outcome == Outcome.HANG
    assert member.leftovers() == []


@pytest.mark.parametrize("name", ["phone0", "board0"])
@pytest.mark.parametrize("fault", ["freeze", "unplug"])
def test_a_daemon_that_freezes_or_dies_in_a_call_is_rack_trouble(use, monkeypatch, name, fault):
    member, device = use(name)
    link = opened(device)
    monkeypatch.setenv(VARIABLE, "1")
    strike = threading.Timer(0.2, getattr(member, fault))
    strike.start()
    with pytest.raises(RackError, match=name):
        build(link, "TEST_DRIVER_HANG_IN_COMPILE", 2 if fault == "freeze" else LONG)
    strike.join()
    member.thaw()
    assert member.leftovers() == []


@pytest.mark.parametrize("name", ["phone0", "adbboard0", "board0"])
def test_a_reboot_waits_for_a_new_boot_to_complete(use, name):
    member, device = use(name)
    before = device.machine.system()
    device.machine.reboot(LONG)
    after = device.machine.system()
    assert after.boot_id != before.boot_id and after.facts == before.facts
    if name == "phone0":
        assert (member.root / "virtual/booted").read_text() == "1"
        assert after.raw["boot_reason"] == "reboot,shell"


def test_a_reboot_that_does_not_happen_is_reported(use):
    phone, device = use("phone1")
    phone.install("reboot", "true")
    with pytest.raises(RackError, match="has not restarted"):
        device.machine.reboot(1)
    phone.install("reboot", "echo not permitted >&2; false")
    phone.install("sudo", "false")
    with pytest.raises(RackError, match=r"refused to reboot \(not permitted"):
        device.machine.reboot(LONG)


def test_reconnect_gives_up_in_time_and_later_finds_the_same_boot(use):
    phone, device = use("phone0")
    before = device.machine.boot_id()
    phone.unplug()
    with pytest.raises(RackError, match=r"phone0.*Waited for 1 s"):
        device.machine.reconnect(1)
    phone.plug()
    device.machine.reconnect(LONG)
    assert device.machine.boot_id() == before


def test_health_is_read_and_the_screen_is_woken(use):
    phone, device = use("phone1")
    phone.set_heat(3, 47.5)
    phone.set_battery(12)
    phone.dumpsys("power", "  mWakefulness=Asleep\n")
    health = device.machine.health()
    assert (health.thermal_status, health.temperature, health.battery) == (3, 47.5, 12)
    assert health.free_storage > 0 and health.screen_on is False
    device.machine.wake()
    assert device.machine.health().screen_on is True


def test_a_service_that_hangs_is_named_with_its_phone_and_is_ended(use, monkeypatch):
    phone, device = use("phone0")
    device.machine.system()
    phone.install("df", "sleep 900")
    monkeypatch.setenv(VARIABLE, "1")
    try:
        with pytest.raises(RackError, match=r"^phone0 .*no answer"):
            device.machine.health()
    finally:
        (phone.root / "system/bin/df").unlink()
    assert phone.leftovers() == []


def test_a_process_is_killed_over_a_new_connection(use):
    _, device = use("phone0")
    process = device.machine.transport.start(["sh", "-c", "echo $$; exec sleep 900"])
    assert device.machine.kill(int(process.receive(time.monotonic() + LONG)))
    assert process.wait(time.monotonic() + LONG).signal == 9
    process.close()


def test_a_phone_is_known_by_its_serial_unless_that_is_a_placeholder(use, rack):
    def ids():
        return {use(phone.name)[1].machine.system().facts.device_id for phone in rack.phones}

    for serial, count in (("R5CT0000000", 1), ("0123456789ABCDEF", 2)):
        for phone in rack.phones:
            phone.set_props({"ro.serialno": serial})
        assert len(ids()) == count


def test_a_system_that_no_runner_fits_is_refused_before_a_push(use):
    board, device = use("adbboard0")
    board.install("uname", "echo armv7l")
    try:
        with pytest.raises(RackError, match=r"no runner for its system \(linux-armv7l\)"):
            device.machine.runner()
    finally:
        (board.root / "bin/uname").unlink()
