import hashlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.devices.entry import Entry, Kind
from harness.results.cell import Api, Artifact, Cell, Observation, Outcome
from harness.results.private import Mask, Private, stored_message
from harness.results.profile import Facts, Limits, Profile
from harness.results.records import cell_from_json, cell_to_json
from harness.results.secrets import secrets_in

ENTRIES = [
    Entry("s23", Kind.ADB, "R5CT90ABCDE", adb_server="attic:5037", env={"HF_TOKEN": "hunter2"}),
    Entry("pi", Kind.SSH, "dave@10.0.0.1"),
    Entry("rock", Kind.SSH, "rk3588"),
]


@pytest.mark.parametrize(
    ("stored", "read"),
    [
        ("s23 (adb R5CT9): adb refused (R5CT9)", "s23 (adb [serial]): adb refused ([serial])"),
        ("a (adb adb-R5-x (2)._adb-tls-connect._tcp): lost", "a (adb [serial]): lost"),
        ("a (adb [fd00::7]:5555): lost", "a (adb [host]): lost"),
        ("a (adb usb:1-4.2): lost", "a (adb usb:1-4.2): lost"),
        (
            "not attached to the adb server at attic:5037. Check",
            "not attached to the adb server at [host]. Check",
        ),
        ("b (ssh pi): Run `ssh pi` once", "b (ssh [host]): Run `ssh [host]` once"),
        (
            "b (ssh x): (ssh: connect to host fd00::7 port 22)",
            "b (ssh [host]): (ssh: connect to host [host] port 22)",
        ),
        (
            "b (ssh x): (max@real.example: Permission denied)",
            "b (ssh [host]): ([user]@[host]: Permission denied)",
        ),
        (
            "b (ssh x): (Connection reset by 203.0.113.9 port 22)",
            "b (ssh [host]): (Connection reset by [host] port 22)",
        ),
        (
            "b (ssh x): (Timeout, server real.example not responding)",
            "b (ssh [host]): (Timeout, server [host] not responding)",
        ),
        (
            "no worker starts for a: HostNotFound: -o X=1 ci@rack2",
            "no worker starts for a: HostNotFound: [host]",
        ),
        ("device 'llvmpipe' has x@y at 10.0.0.1", "device 'llvmpipe' has x@y at 10.0.0.1"),
    ],
)
def test_an_address_is_hidden_without_an_inventory(stored, read):
    assert stored_message(stored) == read
    assert stored_message(read) == read


def test_a_stored_cell_loses_its_address_in_every_attempt():
    lost = Observation(outcome=Outcome.ERROR, message="s23 (adb R5CT90ABCDE): lost")
    names = {"run": "1", "device": "s23", "case": "x", "api": None}
    cell = Cell(**names, outcome=Outcome.PASS, log="on R5CT90ABCDE", attempts=(lost,))
    read = cell_from_json(json.loads(json.dumps(cell_to_json(cell))))
    assert (read.log, read.attempts[0].message) == ("on [serial]", "s23 (adb [serial]): lost")


@pytest.mark.parametrize(
    ("name", "value", "handed_over", "secrets"),
    [
        ("CI_TOKEN", "hunter2", False, ["hunter2"]),
        ("aws_secret_access_key", "/hunter2", False, ["/hunter2"]),
        ("DEPLOY_KEY", "first line\nsecond line\n", False, ["first line", "second line"]),
        ("https_proxy", "http://me:hunter2@proxy:80", False, ["hunter2"]),
        ("LICENSE", "9f8e7d6c5b4a3f2e", True, ["9f8e7d6c5b4a3f2e"]),
        ("GITHUB_SHA", "9f8e7d6c5b4a3f2e", False, []),
        ("SSH_AUTH_SOCK", "/tmp/agent.1", False, []),
        ("MAX_TOKENS", "1000000", True, []),
        ("TOKENIZERS_PARALLELISM", "disabled", True, []),
        ("USE_AUTH", "true", True, []),
        ("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_synchronization2", True, []),
    ],
)
def test_which_variables_hold_secrets(name, value, handed_over, secrets):
    assert secrets_in({name: value}, handed_over=handed_over) == secrets


def test_recording_hides_what_is_private_and_nothing_else():
    mask = Mask(Private.of(ENTRIES))
    kept = "10001 at /home/x/a.cl, 110.0.0.12 and attic_size"
    said = f"R5CT90ABCDE attic dave@10.0.0.1 hunter2 ghp_{'a' * 36} {kept}"
    files = tuple(Artifact("a", kind, "", b"hunter2") for kind in ("source", "log"))
    names = {"run": "1", "device": "attic", "case": "attic", "api": None}
    cell = Cell(**names, outcome=Outcome.FAIL, log=said, artifacts=files, facts={"soc": "rk3588"})
    hidden = mask.cell(cell)
    assert hidden.log == f"[serial] [host] [user]@[host] [secret] [secret] {kept}"
    assert (hidden.key, hidden.facts) == (cell.key, cell.facts)
    assert [file.data for file in hidden.artifacts] == [b"hunter2", b"[secret]"]
    assert hidden.artifacts[1].sha256 == hashlib.sha256(b"[secret]").hexdigest()


def test_a_profile_loses_only_its_serial():
    raw = {"ro.serialno": "ZY22", "driverUUID": [1, 2], "ro.board.platform": "rk3588"}
    facts, limits = Facts(driver="10.0.0.1"), Limits(max_local=(1, 2))
    profile = Profile(Api.VULKAN, facts, frozenset({"fp16"}), limits, raw)
    hidden = Mask(Private.of(ENTRIES)).profile(profile)
    assert vars(hidden) == vars(profile) | {"raw": raw | {"ro.serialno": "[serial]"}}


def test_a_command_loses_its_hosts_and_keeps_its_selection():
    tx = "id=r//ssh=-p 22 ci@rack2//env:A=b//chdir=/srv"
    mask = Mask(Private.of(ENTRIES, [tx]))
    assert mask.command(["--tx", tx, "--tx=socket=rack3:88", "-k", "attic", "-o", "t=hunter2"]) == [
        *("--tx", "id=r//ssh=[host]//env:A=[secret]//chdir=/srv", "--tx=socket=[host]"),
        *("-k", "attic", "-o", "t=[secret]"),
    ]
    assert mask.text("rack2 is down") == "[host] is down"


PIECES = st.sampled_from([*"\n :@()/", "(adb ", "(ssh ", "): ", "R5CT90ABCDE", "hunter2", "x"])


@given(st.lists(PIECES, max_size=12).map("".join))
def test_no_known_value_survives_and_lines_stay_put(text):
    hidden = Mask(Private.of(ENTRIES)).text(text)
    assert "R5CT90ABCDE" not in hidden
    assert "hunter2" not in hidden
    assert hidden.count("\n") == text.count("\n")
