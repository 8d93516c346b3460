import os
import subprocess
import sys
import threading
from pathlib import Path

from harness.devices.entry import Entry, Kind
from harness.devices.lock import Cores, Lock, device_lock
from harness.results.profile import Facts

HOLD = "from harness.devices.lock import Lock; l = Lock('x'); l.acquire(0); print(); input()"


def test_a_lock_names_its_holder_and_dies_with_it():
    command = [sys.executable, "-uc", HOLD]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        assert f"pid {holder.pid}" in Lock("x").acquire(0.1)
        holder.kill()
    lock = Lock("x")
    assert lock.acquire(0) is None
    lock.release()


def test_any_user_can_open_the_lock_whatever_the_umask(tmp_path, monkeypatch):
    monkeypatch.setenv("HARNESS_LOCKS", str(tmp_path / "locks"))
    before, lock = os.umask(0o077), Lock("x")
    try:
        lock.acquire(0)
    finally:
        os.umask(before)
    lock.release()
    folder = Path(tmp_path / "locks")
    assert [path.stat().st_mode & 0o7777 for path in (folder, *folder.iterdir())] == [0o1777, 0o666]


def test_one_phone_on_two_routes_has_one_lock():
    facts = Facts(device_id="abc")
    usb = device_lock(Entry("usb", Kind.ADB, "R5"), facts)
    wireless = device_lock(Entry("wifi", Kind.ADB, "phone:5555"), facts)
    assert usb.acquire(0) is None
    assert wireless.acquire(0)
    usb.release()


def test_waiting_behind_the_same_run_has_no_limit():
    first, second = Lock("x", "run"), Lock("x", "run")
    first.acquire(0)
    threading.Timer(0.3, first.release).start()
    assert second.acquire(0) is None
    second.release()


def test_a_software_device_is_timed_alone():
    said = []
    one, two = Cores(0.1, said.append), Cores(0.1, said.append)
    one.share()
    two.share()
    assert not said
    assert not one.take()
    assert "to be timed alone" in said.pop()
    one.release()
    assert two.take()
    one.share()
    assert "while a software device is timed by" in said.pop()
    assert not one.take()
    one.release()
    two.release()


def test_the_cores_are_shared_again_once_a_timing_is_over():
    said = []
    timed, other = Cores(0.1, said.append), Cores(0.1, said.append)
    assert timed.take()
    timed.share_again()
    other.share()
    assert not said
    assert not other.take()
    timed.release()
    other.release()


def test_a_software_device_that_gave_up_on_being_alone_holds_up_no_other():
    said = []
    busy, timed, third = (Cores(0.1, said.append) for _ in range(3))
    busy.share()
    assert not timed.take()
    assert not timed.take()
    third.share()
    assert len(said) == 1
    for cores in (busy, timed, third):
        cores.release()


def test_two_runs_use_one_software_device_at_once():
    entry = Entry("cpu", Kind.SOFTWARE, "default")
    locks = [device_lock(entry, Facts(), run) for run in ("one", "two")]
    assert [lock.acquire(0) for lock in locks] == [None, None]
    for lock in locks:
        lock.release()
