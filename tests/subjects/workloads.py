"""Writing a subject.yaml, and running its workloads without pytest's plugin."""

import contextlib
import json

from harness.devices.device import Device
from harness.devices.entry import Entry, Kind
from harness.subjects.subject import load_subject, run_workload
from tests.parts import ROOT

EXAMPLES = ROOT / "examples/frameworks"
SMALL_MUL = EXAMPLES / "litert/models/bad_1x2x2x3_3.tflite"
TINY_GGUF = EXAMPLES / "llamacpp/models/tiny.gguf"


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def script(path, body):
    write(path, f"#!/bin/sh\n{body}\n").chmod(0o755)
    return path


def subject(folder, version=None, **workload):
    """One version, by default the folder v1, and one workload."""
    if version is None:
        (folder / "v1").mkdir(exist_ok=True)
    content = {
        "name": "engine",
        "versions": {"1.0": version or {"path": "v1"}},
        "workloads": [{"name": "job", **workload}],
    }
    text = json.dumps(content, default=str, ensure_ascii=False)
    return load_subject(write(folder / "subject.yaml", text))


def run(folder, device, version=None, **workload):
    if "command" in workload:
        workload.setdefault("proof", "ran on GPU")
    loaded = subject(folder, version, **workload)
    return run_workload(loaded.workloads[0], loaded.versions[0], device)


def run_script(folder, device, version=None, **workload):
    """For a script that calls no driver. Its proof is taken at its word, and for its values too."""
    if "reference" not in workload:
        workload.setdefault("self_check", "ran on GPU")
    return run(folder, device, version, capture="false", **workload)


def example(name):
    return load_subject(EXAMPLES / name / "subject.yaml")


def opened(entry):
    return contextlib.closing(Device(entry))


def software(driver="default", env=None):
    return opened(Entry("cpu", Kind.SOFTWARE, driver, env=env or {}))


def verdict(seen):
    return seen.outcome, seen.stage
