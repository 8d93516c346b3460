import pytest

from harness.devices.entry import Entry, Kind
from harness.devices.inventory import default_inventory, find_inventory, load_inventory
from harness.devices.inventory_edit import append_phones
from harness.errors import InputError
from harness.yamlfile import MAX_BYTES
from tests.parts import ROOT


def load(folder, text):
    (folder / "devices.yaml").write_text(text, encoding="utf-8")
    return load_inventory(folder / "devices.yaml")


def test_every_key(tmp_path):
    text = """
x-rack: &rack {adb_server: "rack2:5037", tags: nightly, allow_reboot: yes}
devices:
  0123: {<<: *rack, adb: 1e10, allow_software: true}
  板: {ssh: ci@board, host: lab, tags: [no, 0.10]}
  here: {local: true, gpu: NVIDIA, optional: true}
  pocl-7.1: {software: pocl == 7.10, runner: python, env: {A: 02, B: }}
"""
    phone = {"tags": ("nightly",), "allow_software": True, "allow_reboot": True, "native": True}
    assert load(tmp_path, text) == (
        Entry("0123", Kind.ADB, "1e10", "rack2:5037", **phone),
        Entry("板", Kind.SSH, "ci@board", native=True, host="lab", tags=("no", "0.10")),
        Entry("here", Kind.LOCAL, gpu="NVIDIA", optional=True),
        Entry("pocl-7.1", Kind.SOFTWARE, "pocl=7.10", native=False, env={"A": "02", "B": ""}),
    )


def test_the_shipped_inventory_is_the_default_one_and_an_adreno():
    adreno = Entry("adreno750", Kind.COMPILE_ONLY, "adreno750", optional=True)
    for folder in (ROOT, ROOT / "harness/starter"):
        assert load_inventory(folder / "devices.yaml") == (*default_inventory(), adreno)


def test_a_named_inventory_must_exist_but_a_folder_need_not_have_one(tmp_path):
    assert find_inventory(None, tmp_path) == default_inventory()
    entries = load(tmp_path, "devices: {a: {adb: x}}")
    assert find_inventory(None, tmp_path / "none", tmp_path) == entries
    with pytest.raises(InputError, match="cannot be read"):
        find_inventory(tmp_path / "other.yaml", tmp_path)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("s23: {serail: x}", 'device "s23" has an unknown key "serail". A serial goes under "adb"'),
        ("s23: {adb: x, tag: a}", 'Did you mean "tags"'),
        ("s23: {adb: x, model: S23}", "probed, never typed"),
        ("first: {adb: y}", 'duplicate "first": it is on line 2'),
        ("FIRST: {adb: y}", "duplicate device"),
        ("s23: R5CT", "must be keys with values"),
        ("s23:", "does not say where it is"),
        ("s23: {local: false}", "does not say where it is"),
        ("s23: {adb: x, ssh: y}", 'both "adb" and "ssh"'),
        ("s23: {adb: [x]}", "must be text, not a list"),
        ("s23: {adb: }", "has no value"),
        ("s23: {adb: x, optional: maybe}", 'must be true or false, not "maybe"'),
        ("s23: {adb: x, runner: python}", "only use the native runner"),
        ("s23: {adb: x, adb_server: 'rack:99999'}", "HOST:PORT"),
        ("s23: {adb: x, tags: 'a, b'}", "holds a comma"),
        ("s23: {adb: x, env: {A=1: }}", "name of a variable"),
        ("b: {ssh: -oBatchMode=no}", "options go in that config"),
        ("b: {ssh: ci@board -p 22}", "options go in that config"),
        ("b: {ssh: x, adb_server: 'r:1'}", 'Remove "adb_server"'),
        ("c: {software: defualt}", 'Did you mean "default"'),
        ("c: {software: pocl}", "needs a version"),
        ("c: {software: pocl=../x}", "needs a version"),
        ("c: {software: lavapipe=26}", "mesa-lavapipe=VERSION"),
        ("c: {local: true, allow_reboot: true}", 'Remove "allow_reboot"'),
        ("a=b: {adb: x}", "meaning in selectors"),
        ("vulkan: {adb: x}", "name of an API"),
        ('"a\\e[2J": {adb: x}', r'"a\\x1b\[2J". Remove the characters'),
    ],
)
def test_mistakes_give_the_file_the_line_and_the_fix(tmp_path, line, message):
    with pytest.raises(InputError, match=rf"devices\.yaml:3: .*{message}"):
        load(tmp_path, f"devices:\n  first: {{local: true}}\n  {line}\n")


@pytest.mark.parametrize(
    ("text", "message"), [("", 'lacks the key "devices"'), ("s23: {adb: x}", "Indent it under")]
)
def test_devices_stand_under_their_key(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, text)


def test_adding_a_phone_never_takes_the_file_past_its_limit(tmp_path):
    path = tmp_path / "devices.yaml"
    path.write_text("devices:\n".ljust(MAX_BYTES, "#"))
    with pytest.raises(InputError, match="would grow past its limit of 1 MiB"):
        append_phones(path, [Entry("s23", Kind.ADB, "R5", native=True)])
    assert load_inventory(path) == ()
