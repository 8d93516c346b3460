import getpass
import socket
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.devices.entry import Entry, Kind
from harness.report.redact import Redactor, private_here
from harness.results.cell import Api, Artifact, Cell, Measurement, Observation, Outcome, Stage
from harness.results.private import Private
from harness.results.profile import Facts, Profile

PRIVATE = Private(
    serials=("R5CT90ABCDE", "0123"),
    hosts=("rack2.example.org", "rack2"),
    users=("alice", "runner"),
)
PROJECT = Path("/srv/kernels")


@pytest.mark.parametrize(
    ("text", "hidden"),
    [
        ("lost r5ct90abcde_1 twice", "lost [serial]_1 twice"),
        ("phone 0123 gave 0x01234", "phone [serial] gave 0x01234"),
        ("alice on rack2.example.org, in malice", "[user] on [host], in malice"),
        ("/srv/kernels/cases/a.cl:3:1: error", "cases/a.cl:3:1: error"),
        ("cd /srv/kernels && ls /srv/kernels2/x", "cd . && ls [path]"),
        ("/home/bob/.cache/pocl/temp_x.cl:7:2: error", "[path]/temp_x.cl:7:2: error"),
        ("HOME=/home/bob.smith", "HOME=[path]"),
        ("-I/opt/secret/include -DX", "-I[path] -DX"),
        ("\x1b[1m/opt/secret/a.cl:1", "\x1b[1m[path]/a.cl:1"),
        ('File "/Users/bob/My Big Plan/a.py", line 3', 'File "[path]/a.py", line 3'),
        ("/mnt/Big Plan/a.cl failed", "[path]/a.cl failed"),
        ("at /mnt/Very Big Plan/k v2/a.cl:3: error", "at [path]/a.cl:3: error"),
        ("/Users/bob/Bob's R&D (old)/a.cl ran at 12 GB/s", "[path]/a.cl ran at 12 GB/s"),
        (r"/mnt/Big\ Plan/Client, Inc/a.cl", "[path]/a.cl"),
        ("/usr/bin/cc -I/opt/secret /opt/b c/d.c", "/usr/bin/cc -I[path] [path]/d.c"),
        (r"D:\Very Big Plan\a.cl(3)", "[path]/a.cl(3)"),
        (r"C:\Users\Bob Smith\k\a.cl(3)", "[path]/a.cl(3)"),
        ("file:///tmp/secret/a.html and ~/plan/b.cl", "file://[path]/a.html and [path]/b.cl"),
        ("../../../opt/secret/test_a.py::test_b", "[path]/test_a.py::test_b"),
        ("error: device 'ZY22ABCD' not found", "error: device '[serial]' not found"),
        ("adb -H rack9 -s ZY22ABCD shell", "adb -H [host] -s [serial] shell"),
        ("[ro.serialno]: [ZY22ABCD]", "[ro.serialno]: [[serial]]"),
        ("x\nZY22ABCD  unauthorized usb:1", "x\n[serial]  unauthorized usb:1"),
        ("adb-ZY22ABCD-x1 (2)._adb-tls-connect._tcp", "[serial]"),
        ("bob@board7: Permission denied", "[user]@[host]: Permission denied"),
        ("ssh: connect to host board7 port 22", "ssh: connect to host [host] port 22"),
        ("Linux board7 6.1.0-13-arm64 #1 SMP", "Linux [host] 6.1.0-13-arm64 #1 SMP"),
        ("no answer from rack9:5037 or lab.local", "no answer from [host]:5037 or [host]"),
        ("192.168.1.20, 203.0.113.9:40001, fd12:3:4::1", "[host], [host]:40001, [host]"),
    ],
)
def test_private_values_are_hidden(text, hidden):
    assert Redactor(PRIVATE, PROJECT).text(text) == hidden


@pytest.mark.parametrize(
    "text",
    [
        "#00 pc 0004 /vendor/lib64/libllvm-qcom.so (memcpy@GLIBC_2.14)",
        "/system/lib64/android.hardware.graphics@2.0.so /data/local/tmp/harness/runner",
        "/usr/lib/x86_64-linux-gnu/libvulkan_lvp.so",
        "OpenGL ES 3.2 V@0615.0 driver 31.0.101.45 compiler E031.41.03.36",
        "o[i] = (a + b)/c/d; // half/float\n/* x/y */ y = a / b / c;",
        "builtin/compile/test_images.py::test_read[2d/float]",
        "the runner died at 2026-12-25T02:00:00Z, see https://github.com/pocl/pocl/issues/1",
        "bandwidth 12 GB/s, serial loop",
    ],
)
def test_what_a_maintainer_needs_is_kept(text):
    assert Redactor(PRIVATE, PROJECT).text(text) == text


def test_the_inventory_and_this_machine_say_what_is_private(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOGNAME", "carol")
    entries = [
        Entry("a", Kind.ADB, "XYZZY", adb_server="attic:5038"),
        Entry("b", Kind.ADB, "phone.example.org:4000"),
        Entry("c", Kind.SSH, "dave@cellar"),
        Entry("d", Kind.SOFTWARE, "pocl=7.1"),
    ]
    private = private_here(entries, words=["Project X"])
    assert socket.gethostname() in private.hosts
    assert getpass.getuser() in private.users
    text = f"XYZZY attic phone.example.org dave cellar carol pocl=7.1 project-x {tmp_path}/a.cl"
    assert Redactor(private, tmp_path).text(text) == (
        "[serial] [host] [host] [user] [host] [user] pocl=7.1 [hidden] a.cl"
    )


def test_a_serial_in_a_device_name_is_learnt_and_a_model_is_not():
    redactor = Redactor(Private())
    names = ["pixel-1A2B3C4D", "pixel-9Z8Y7X6W", "23117RK66C", "adreno740", "192-168-1-7-5555"]
    for name in [*names, "pocl-7.1"]:
        redactor.meet(name, {"model": "23117RK66C"})
    assert [redactor.device(name) for name in [*names, "pocl-7.1"]] == [
        *("pixel-[serial]", "pixel-[serial]-2", "23117RK66C", "adreno740", "[host]", "pocl-7.1")
    ]
    assert redactor.text("lost 9Z8Y7X6W") == "lost [serial]"


@pytest.mark.parametrize("name", ["max", "allocation", "rk3588"])
def test_a_name_that_is_also_a_word_damages_no_data(name):
    redactor = Redactor(Private(users=(name,), hosts=(name,)))
    cell = Cell(
        run="1",
        device="a",
        case="test_max_allocation",
        api=Api.OPENCL,
        outcome=Outcome.WRONG,
        message="max error 0.5 in max(a, b), over max_allocation",
        facts={"soc": "rk3588"},
        health={"max": 1, "allocation": 2},
        measurements=(Measurement("max size", 1.0, "B", limit="max_allocation"),),
    )
    assert redactor.cell(cell) == cell
    assert redactor.text(f"{name}@lab7: /home/{name}/a.cl") == "[user]@[host]: [path]/a.cl"


def test_a_folder_above_the_project_is_hidden_with_its_spaces():
    redactor = Redactor(Private(), Path("/mnt/Big Plan/kernels"))
    assert redactor.text("no room in /mnt/Big Plan today") == "no room in [path] today"


def test_a_device_named_after_its_owner_loses_the_name():
    assert Redactor(PRIVATE, PROJECT).device("alicespixel") == "[user]spixel"


def test_every_field_of_a_cell_and_its_attempts_is_covered():
    secret = "R5CT90ABCDE"
    seen = {
        **dict.fromkeys(["message", "log", "build_log", "backtrace", "kernel", "call"], secret),
        "outcome": Outcome.FAIL,
        "stages": {Stage.COMPILE: Outcome.FAIL},
        "notes": (secret,),
        "caught": (secret,),
        "health": {secret: secret},
        "measurements": (Measurement(secret, 1.0, secret),),
        "artifacts": (Artifact(secret, "log", "00", secret.encode()),),
    }
    cell = Cell(
        **seen,
        **dict.fromkeys(["run", "device", "case", "subject", "version"], secret),
        api=Api.OPENCL,
        facts={"model": secret, "driver": "10.1.2.3"},
        attempts=(Observation(**seen),),
    )
    hidden = Redactor(PRIVATE, PROJECT).cell(cell)
    assert secret not in repr(hidden)
    assert hidden.artifacts[0].data is None
    assert hidden.stages == {Stage.COMPILE: Outcome.FAIL}
    assert hidden.facts["driver"] == "10.1.2.3"


def test_raw_strings_are_hidden_by_their_name_too():
    raw = {"ro.serialno": "ZY22", "ro.build.host": "farm3", "deviceName": "Adreno (TM) 740"}
    hidden = Redactor(PRIVATE, PROJECT).value(Profile(Api.VULKAN, Facts(os="on rack2"), raw=raw))
    assert hidden.facts.os == "on [host]"
    assert list(hidden.raw.values()) == ["[serial]", "[hidden]", "Adreno (TM) 740"]


PIECES = st.sampled_from([*"/\\ \n'\"@:.-2", "alice", "R5CT90ABCDE", "rack2", "home", "[serial]"])
TEXTS = st.lists(PIECES, max_size=12).map("".join)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(TEXTS, unique=True, max_size=8))
def test_names_stay_apart_and_lines_stay_put(names):
    redactor = Redactor(PRIVATE, PROJECT)
    assert len({redactor.device(name) for name in names}) == len(names)
    assert len({redactor.case(name) for name in names}) == len(names)
    for name in names:
        assert "R5CT90ABCDE" not in redactor.text(name)
        assert redactor.text(name).count("\n") == name.count("\n")
