"""`harness devices` and `harness doctor`, run in the virtual rack."""

import json
import subprocess
import sys
import zipfile

import pytest
import yaml

from harness.cli import main
from harness.doctor.finding import Finding, Status, exit_code
from harness.runner.build import host_abi
from tests.rack import Rack
from tests.runner.native.products import driver_env, driver_for


@pytest.fixture
def rack(tmp_path):
    with Rack(tmp_path / "rack", phones=3, drivers=False) as rack:
        yield rack


def harness(rack, *arguments):
    done = rack.run([sys.executable, "-m", "harness", *arguments], cwd=rack.folder.parent)
    assert "Traceback" not in done.stderr
    return done


def with_test_driver():
    return {"env": driver_env(driver_for(host_abi()))}


def test_add_creates_the_file_names_each_phone_once_and_can_be_repeated(rack, tmp_path):
    first, twin, second = rack.phones
    twin.set_props({"ro.serialno": first.props["ro.serialno"]})
    for phone in rack.phones:
        phone.set_props({"ro.product.model": "Virtual \x1b[2JPhone"})
    done = harness(rack, "devices", "--add")
    assert done.returncode == 0 and "\x1b" not in done.stdout + done.stderr
    text = (tmp_path / "devices.yaml").read_text()
    devices = yaml.safe_load(text)["devices"]
    assert list(devices) == ["virtual-2jphone", "virtual-2jphone-2"]
    assert second.address in text and (first.address in text) != (twin.address in text)

    again = harness(rack, "devices", "--add", "--format", "json")
    assert (tmp_path / "devices.yaml").read_text() == text
    assert "No new phones" in again.stderr
    assert [device["name"] for device in json.loads(again.stdout)] == list(devices)


def test_add_lists_the_phones_and_asks_no_other_device(rack, tmp_path):
    (tmp_path / "devices.yaml").write_text("devices:\n  desktop: {local: true}\n")
    done = harness(rack, "devices", "--add")
    assert done.returncode == 0
    assert "virtual-phone-2" in done.stdout and "desktop" not in done.stdout


def test_add_takes_the_other_phones_when_one_is_unauthorized(rack, tmp_path):
    locked = rack.phones[1]
    locked.unauthorize()
    locked.server.ask(f"host:disconnect:{locked.address}")
    locked.server.ask(f"host:connect:{locked.address}")
    done = harness(rack, "devices", "--add")
    assert done.returncode == 3 and "Allow USB debugging" in done.stderr
    devices = yaml.safe_load((tmp_path / "devices.yaml").read_text())["devices"]
    assert sorted(devices) == ["virtual-phone-0", "virtual-phone-2"]


def test_a_phone_is_listed_per_api_and_from_memory_once_it_is_gone(rack, tmp_path):
    rack.write_inventory(tmp_path / "devices.yaml", rack.phones[:1], **with_test_driver())
    (live,) = json.loads(harness(rack, "devices", "--format", "json").stdout)
    assert (live["state"], live["facts"]["android"]) == ("ready", "14")
    assert all(api["limits"]["max_allocation"] for api in live["apis"].values())

    rack.phones[0].unplug()
    (gone,) = json.loads(harness(rack, "devices", "--format", "json").stdout)
    assert gone["state"] == "absent" and "phone0" in gone["message"]
    assert gone["apis"]["vulkan"] == live["apis"]["vulkan"] | {"state": "remembered"}


@pytest.mark.parametrize(("optional", "code", "word"), [(True, 0, "notice"), (False, 3, "trouble")])
def test_an_absent_device_is_trouble_unless_it_is_optional(rack, tmp_path, optional, code, word):
    devices = {"s23": {"adb": "R5CT0000000", "optional": optional}}
    (tmp_path / "devices.yaml").write_text(yaml.safe_dump({"devices": devices}))
    done = harness(rack, "doctor")
    assert done.returncode == code
    assert f"{word} connection s23 (adb R5CT0000000): it is not" in " ".join(done.stdout.split())


def test_a_driver_that_will_not_load_fails_and_the_bundle_says_why(rack, tmp_path):
    phone = rack.phones[0]
    (phone.root / "data/libOpenCL.so").write_text("not a library")
    env = driver_env("/data/libOpenCL.so") | {"TOKEN": "hunter2"}
    rack.write_inventory(tmp_path / "devices.yaml", env=env)
    done = harness(rack, "doctor", "--device", "phone0", "--bundle")
    assert done.returncode == 1 and "phone1" not in done.stdout
    with zipfile.ZipFile(tmp_path / "harness-doctor.zip") as bundle:
        assert bundle.namelist() == ["host.json", "device-1.json"]
        text = "".join(bundle.read(name).decode() for name in bundle.namelist())
    assert "will not load" in text and "Thermal Status" in text
    for private in (phone.address, phone.props["ro.serialno"], "hunter2", str(tmp_path)):
        assert private not in text


def test_two_entries_for_one_phone_wait_for_each_other(rack, tmp_path):
    phone = rack.phones[0].described() | with_test_driver()
    (tmp_path / "devices.yaml").write_text(json.dumps({"devices": dict.fromkeys("abc", phone)}))
    listed = json.loads(harness(rack, "devices", "--format", "json").stdout)
    assert [device["state"] for device in listed] == ["ready"] * 3


@pytest.mark.parametrize("module", ["adbutils", "numpy"])
def test_a_missing_package_is_named(tmp_path, module):
    (tmp_path / "devices.yaml").write_text("devices:\n")
    script = f"import sys; sys.modules[{module!r}] = None; from harness.cli import main"
    command = [sys.executable, "-c", f"{script}; sys.exit(main(['doctor']))"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert done.returncode == 3
    assert module in done.stdout + done.stderr and "Traceback" not in done.stderr


@pytest.mark.slow
def test_a_sound_phone_and_board_pass_the_conformance_suite(tmp_path):
    with Rack(tmp_path / "rack", boards=1) as rack:
        rack.write_inventory(tmp_path / "devices.yaml")
        done = harness(rack, "doctor", "--format", "json")
        assert [member.leftovers() for member in rack.members] == [[], []]
    assert done.returncode == 0, done.stdout
    runners = [f for f in json.loads(done.stdout) if f["check"].endswith("runner")]
    assert [finding["status"] for finding in runners] == ["ok"] * 4


def test_a_failed_check_outranks_trouble():
    findings = [Finding("a", "check", status, "") for status in Status]
    assert [exit_code(findings[:2]), exit_code(findings), exit_code(findings[3:])] == [0, 1, 3]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["doctor", "--device", "cpus"], 'Did you mean "cpu"?'),
        (["doctor", "--bundle", "no/such/file.zip"], "a folder that exists"),
        (["devices", "--inventory", "none.yaml"], "none.yaml: cannot be read"),
        (["devices", "--adb-server", "a:b"], "A port is a number"),
    ],
)
def test_bad_input_is_refused(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ADB_SERVER_SOCKET", f"localfilesystem:{tmp_path}/none")
    assert main(arguments) == 2
    assert message in capsys.readouterr().err
