"""Finding a phone through a real adb server, and saying why it cannot be reached."""

import contextlib
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.errors import InputError, RackError
from harness.transport import adb
from harness.transport.adb import AdbTransport
from harness.transport.adb_list import Attached, parse_list
from harness.transport.adb_server import Server, find_server
from harness.transport.ssh import SshTransport

DETAILS = "product:p model:Some_Phone device:d transport_id:7"
VARIABLES = ["ADB_SERVER_SOCKET", *(f"ANDROID_ADB_SERVER_{n}" for n in ("ADDRESS", "HOST", "PORT"))]


def reach(phone, address=None):
    return AdbTransport("s23", address or phone.address, phone.server.outside)


@pytest.mark.parametrize(
    ("line", "row"),
    [
        (f"AB12   device usb:1-4.2 {DETAILS}", Attached("AB12", "device", "1-4.2", "Some_Phone")),
        (f"AB12   device 3-1 {DETAILS}", Attached("AB12", "device", "3-1", "Some_Phone")),
        (
            "AB12   device usb:338886656X ... transport_id:4",
            Attached("AB12", "device", "338886656X"),
        ),
        ("AB12       unauthorized transport_id:2", Attached("AB12", "unauthorized")),
        ("10.0.0.2:7485\toffline", Attached("10.0.0.2:7485", "offline")),
        ("ABC 1D  device", Attached("ABC 1D", "device")),
        (" ABC\tdevice", Attached(" ABC", "device")),
        ("my device 2   offline usb:1-2", Attached("my device 2", "offline", "1-2")),
        (
            "adb-01 (2)._adb-tls-connect._tcp device transport_id:1",
            Attached("adb-01 (2)._adb-tls-connect._tcp", "device"),
        ),
        (
            "??????  no permissions (user in plugdev group); see [http://x/device.html] usb:2-1",
            Attached("??????", "no permissions", "2-1"),
        ),
    ],
)
def test_odd_rows_of_the_device_list_are_read(line, row):
    assert parse_list(f"{line}\n") == [row]


@given(st.from_regex(r"[A-Z0-9?][A-Za-z0-9 ?:._()-]{0,20}[A-Z0-9]", fullmatch=True))
def test_any_serial_is_read_back(serial):
    (row,) = parse_list(f"{serial:<22} device usb:1-1 {DETAILS}\n")
    assert (row.serial, row.state, row.usb) == (serial, "device", "1-1")


@pytest.mark.parametrize(
    ("named", "env", "server"),
    [
        (None, {}, Server("127.0.0.1", 5037, startable=True)),
        (None, {"ANDROID_ADB_SERVER_PORT": "6"}, Server("127.0.0.1", 6, startable=True)),
        (None, {"ANDROID_ADB_SERVER_ADDRESS": "rack2"}, Server("rack2", 5037)),
        (None, {"ADB_SERVER_SOCKET": "tcp:rack2:7"}, Server("rack2", 7)),
        (None, {"ADB_SERVER_SOCKET": "localfilesystem:/s"}, Server("/s", None)),
        ("localhost:8", {"ANDROID_ADB_SERVER_PORT": "6"}, Server("localhost", 8)),
        ("[::1]:9", {}, Server("::1", 9)),
        ("rack2", {}, Server("rack2", 5037)),
    ],
)
def test_the_server_is_the_one_that_adb_would_use(monkeypatch, named, env, server):
    for name in VARIABLES:
        monkeypatch.setenv(name, env.get(name, ""))
    assert find_server(named) == server


@pytest.mark.parametrize("spec", ["rack2:adb", "rack2:70000", "a b", "a:1:2"])
def test_a_bad_server_address_is_refused(spec):
    with pytest.raises(InputError, match="adb_server"):
        find_server(spec)


def test_only_this_machines_own_server_is_ever_started(rack):
    script = """\
import sys
from harness.errors import RackError
from harness.transport.adb_server import find_server
for named in ("127.0.0.1:6900", None, "127.0.0.1:6900"):
    try:
        print(find_server(named).devices())
    except RackError as error:
        print("cannot be reached" in str(error))"""
    done = rack.run([sys.executable, "-c", script], env={"ANDROID_ADB_SERVER_PORT": "6900"})
    assert done.stdout.split() == ["True", "[]", "[]"], done.stderr


def test_something_else_on_the_port_is_named():
    def answer():
        with listener.accept()[0] as connection:
            connection.recv(100)
            connection.sendall(b"HTTP/1.1 400 Bad Request\r\n")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=answer, daemon=True).start()
        with pytest.raises(RackError, match="does not speak adb"):
            find_server(f"127.0.0.1:{listener.getsockname()[1]}").devices()


@pytest.mark.parametrize(
    ("address", "advice"),
    [
        ("R5CT 0", "not attached.*cable"),
        ("usb:1-4", "not attached"),
        ("127.0.0.1:7999", "wireless"),
    ],
)
def test_a_phone_that_is_not_there_is_named_with_the_fix(rack, address, advice):
    with pytest.raises(RackError, match=rf"s23 \(adb {address}\): .*{advice}"):
        reach(rack.phones[0], address).run("true")


def test_an_unauthorized_phone_says_so_and_works_once_it_is_allowed(rack, monkeypatch):
    (phone,) = rack.phones
    monkeypatch.setattr(adb, "_SETTLE", 0)
    transport = reach(phone)
    phone.unauthorize()
    try:
        transport.reattach(60)
        with pytest.raises(RackError, match=r"unauthorized.*Allow USB debugging"):
            transport.run("true")
    finally:
        phone.plug()
    transport.reattach(60)
    assert transport.run("echo in").text == "in\n"


def test_a_phone_too_old_to_report_exit_codes_is_refused(rack, monkeypatch):
    (phone,) = rack.phones
    monkeypatch.setattr(adb, "_SETTLE", 0)
    transport = reach(phone)
    phone.pose_as_android_6()
    try:
        transport.reattach(60)
        with pytest.raises(RackError, match="Android 7 or newer"):
            transport.start(["true"])
    finally:
        phone.plug()
        transport.reattach(60)


def test_a_large_push_waits_while_its_server_has_enough_of_them(rack, tmp_path):
    (phone,) = rack.phones
    (tmp_path / "large").write_bytes(bytes(16 << 20))
    with ThreadPoolExecutor() as pool:
        with contextlib.ExitStack() as others:
            for _ in range(adb.PUSH_SLOTS):
                others.enter_context(reach(phone)._turn(1 << 30))
            push = pool.submit(reach(phone).push, tmp_path / "large")
            with pytest.raises(TimeoutError):
                push.result(1.5)
        assert push.result(120).endswith("/large")


def test_a_phone_is_found_again_after_its_server_was_killed(rack):
    (phone,) = rack.phones
    transport = reach(phone)
    process = transport.start(["sleep", "900"])
    phone.server.kill()
    with pytest.raises(RackError):
        process.wait(float("inf"))
    with pytest.raises(RackError, match="adb server"):
        transport.run("true")
    assert phone.leftovers() == []
    phone.server.start()
    assert transport.run("echo back").text == "back\n"


def test_a_command_over_adbs_limit_is_refused(rack):
    with pytest.raises(InputError, match="over adb's limit"):
        reach(rack.phones[0]).start(["echo", "x" * 70_000])


def test_a_virtual_phone_is_fenced_in(rack):
    fence = "grep ^Seccomp: /proc/self/status; tail -n +2 /proc/net/route; touch /usr/x || echo ro"
    assert reach(rack.phones[0]).run(fence).text == "Seccomp:\t2\nro\n"


def test_ssh_keeps_checking_host_keys(rack, monkeypatch):
    monkeypatch.setenv("PATH", rack.path)
    known = rack.folder / "known_hosts"
    keys = known.read_text()
    known.write_text("")
    try:
        with pytest.raises(RackError, match="Run `ssh board0` once, and accept its host key"):
            SshTransport("riscv", "board0").run("true")
    finally:
        known.write_text(keys)


def test_what_a_login_shell_prints_is_not_output(rack, monkeypatch):
    monkeypatch.setenv("PATH", rack.path)
    hook = rack.boards[0].root / "home/virtual/.ssh/rc"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text("printf 'Welcome'\n")
    try:
        assert SshTransport("riscv", "board0").run("echo out").text == "out\n"
    finally:
        hook.unlink()
