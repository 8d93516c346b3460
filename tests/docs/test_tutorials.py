"""Follows each tutorial to the letter, in an empty folder, and compares what it shows."""

import os
import re
import sys
from pathlib import Path

import pytest
import yaml

from tests.docs.examples import BLOCKS, file_named_by
from tests.models.made import tflite_network
from tests.parts import x86_only
from tests.project import Project
from tests.rack import Rack
from tests.subjects import packages

pytestmark = pytest.mark.slow


def steady(text):
    """Without what differs from run to run: spacing, timings, hashes and drivers' versions."""
    text = re.sub(r"[\d.]+ [mu]?s\b|[\d.]+x\b|\+[0-9a-f]{8}|Mesa [\d.]+", "", text)
    return " ".join(text.split())


def allow_software(inventory):
    """The one step that a reader does not take: a virtual phone has no GPU."""
    content = yaml.safe_load(inventory.read_text())
    for device in content["devices"].values():
        if "adb" in device:
            device["allow_software"] = True
    inventory.write_text(yaml.safe_dump(content, sort_keys=False))


def run(command, folder, host):
    env = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "COLUMNS": "100"}
    output = folder.parent / "output"
    with output.open("w") as file:
        process = host.popen(["bash", "-c", command], env, cwd=folder, stdout=file, stderr=file)
    assert process.wait() == int(command.endswith("# exits 1")), output.read_text()
    if "--add" in command:
        allow_software(folder / "devices.yaml")
    return output.read_text()


def follow(name, folder, host):
    printed = ""
    shown = 0
    for block in BLOCKS:
        if block.page != f"docs/tutorials/{name}.md":
            continue
        if block.language == "sh":
            # A command goes on after a backslash, and a loop on its line with `do`.
            commands = re.split(r"(?<!\\)\n(?!do )", block.text.strip())
            printed = "".join(run(command, folder, host) for command in commands)
        elif file_named_by(block):
            (folder / file_named_by(block)).write_text(block.text)
        else:
            for part in block.text.split("\n...\n"):
                assert steady(part) in steady(printed), printed
            shown += 1
    assert shown


@pytest.fixture
def folder(tmp_path):
    x86_only("the output that the tutorials show")
    (tmp_path / "empty").mkdir()
    return tmp_path / "empty"


def test_my_model_on_my_phone(folder, tmp_path):
    tflite_network(folder / "model.tflite", channels=4)
    packages.pack(folder / "app-release.apk", packages.litert("2.4.1"))
    with Rack(tmp_path / "rack") as rack:
        follow("model", folder, rack)


def test_my_kernel_on_twenty_mobile_gpus(folder):
    follow("kernel", folder, Project(folder, None))
    assert (folder / "site/index.html").exists()


def test_a_nightly_rack_and_its_site(folder, tmp_path):
    # The rack has no network, so the Adreno's compiler is downloaded first.
    other = Project(tmp_path / "other", "devices: {a: {compile_only: adreno750}}")
    other.harness("devices")
    with Rack(tmp_path / "rack", phones=2) as rack:
        follow("rack", folder, rack)
    assert (folder / "site/index.html").exists()
