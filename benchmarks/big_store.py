"""Makes up a large store for the benchmarks of history and of the site. No device is real.

Records have the fields and size of real ones. Some cases fail by GPU family and some from a given
night on, devices take updates, one device is dead each night, and a case in 100 is timed.
"""

import hashlib
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

from harness.cache import cache_folder
from harness.results.cell import Api, Key, Measurement, Observation, Outcome, Stage, cell_of
from harness.results.lines import dump
from harness.results.profile import Facts, Limits, Profile
from harness.results.records import cell_to_stored
from harness.results.store import Store
from harness.results.writer import CELLS_FILE

_GPUS = (
    ("Qualcomm", "Adreno", ("Adreno 650", "Adreno 730", "Adreno 740", "Adreno 750", "Adreno 830")),
    ("Arm", "Mali", ("Mali-G78", "Mali-G710", "Mali-G715", "Mali-G720")),
    ("Imagination", "PowerVR", ("PowerVR DXT-48-1536", "PowerVR GE8320")),
    ("Samsung", "Xclipse", ("Xclipse 920", "Xclipse 940")),
)
_FAILURES = (
    (Outcome.CRASH, Stage.COMPILE, "SIGABRT in clBuildProgram"),
    (Outcome.FAIL, Stage.COMPILE, "vkCreateComputePipelines returned -3"),
    (Outcome.WRONG, Stage.EXECUTION, "12 of 1024 values differ"),
    (Outcome.FAIL, Stage.ALLOCATION, "out of device memory"),
    (Outcome.HANG, Stage.EXECUTION, "no answer in 60 s"),
)
_CASE, _HASH, _STARTED, _FREE = "@case@", "@hash@", "@started@", "@free@"
PARSE = """
import json, sys
for name in sys.argv[1:]:
    for line in open(name, encoding="utf-8"):
        json.loads(line)
"""
"""A program that is the yardstick for reading runs."""


def scratch_folder() -> "tempfile.TemporaryDirectory[str]":
    """On a disk. The store takes 6 GB, and Debian 13 keeps /tmp in memory."""
    return tempfile.TemporaryDirectory(dir=cache_folder("benchmarks"))


def run_id(night: int) -> str:
    return f"{date(2026, 1, 1) + timedelta(night)}T020000Z-{night % 4096:06x}"


def case_name(case: int) -> str:
    return f"cases/test_group{case // 50:02}.py::test_kernel{case // 5 % 10}[size{case % 5}]"


def _profile(device: int, night: int) -> Profile:
    vendor, family, gpus = _GPUS[device % len(_GPUS)]
    updates = (night + device * 7) // 90
    facts = Facts(
        model=f"Synthetic {device // 2}{'AB'[device % 2]}",
        device_id=hashlib.sha256(b"%d" % device).hexdigest()[:16],
        context="shell",
        soc=f"SOC{device % 20}",
        android=str(13 + device // 4 % 4),
        os=f"Android {13 + device // 4 % 4}",
        build=f"synthetic/device{device}/BUILD.{260100 + updates}:user/release-keys",
        abi="arm64-v8a",
        ram_bytes=(4 + device % 5 * 2) << 30,
        vendor=vendor,
        family=family,
        gpu=gpus[device // 4 % len(gpus)],
        driver=f"512.{500 + updates}.0",
        software=False,
        manufacturer="Synthetic",
        codename=f"device{device}",
        sdk=33 + device // 4 % 4,
        gpu_string=gpus[device // 4 % len(gpus)],
        driver_string=str(2149531648 + 4096 * updates),
    )
    api = Api.OPENCL if device % 3 else Api.VULKAN
    limits = Limits(max_allocation=1 << 30, memory=4 << 30, max_workgroup=1024)
    return Profile(api, facts, frozenset({"fp16", "images"}), limits)


def _observation(kind: int) -> Observation:
    """0 is a pass, then come the failures, an error, and timed passes of two speeds."""
    seen = Observation(
        outcome=Outcome.PASS,
        stages=dict.fromkeys(Stage, Outcome.PASS),
        read_back=True,
        served=17,
        started=_STARTED,
        duration=0.3121,
        health={"free_storage": 68531085312, "free_ram": _FREE},
        times={Stage.COMPILE: 0.2492, Stage.ALLOCATION: 0.0011, Stage.EXECUTION: 0.0412},
    )
    if kind == len(_FAILURES) + 1:
        return Observation(outcome=Outcome.ERROR, message="the device is offline")
    if kind > len(_FAILURES):
        samples = tuple(kind + step / 100 for step in range(21))
        return replace(
            seen, measurements=(Measurement("time", samples[10], "ms", samples, "lower"),)
        )
    if not kind:
        return seen
    outcome, stage, message = _FAILURES[kind - 1]
    stages = dict.fromkeys(list(Stage)[: list(Stage).index(stage)], Outcome.PASS) | {stage: outcome}
    return replace(seen, outcome=outcome, stage=stage, message=message, stages=stages, log=message)


def _kind(device: int, case: int, night: int, devices: int) -> int:
    if devices > 3 and device == night * 13 % devices:
        return len(_FAILURES) + 1
    broken = case % 23 == device % len(_GPUS) or (case + device * 31 + night // 3) % 997 == 0
    if broken or (case % 211 == 7 and device % 16 == 12 and night > case % 30):
        return 1 + case % len(_FAILURES)
    return len(_FAILURES) + 2 + ((night + device) % 40 == 0) if case % 100 == 99 else 0


def _lines(night: int, device: int, devices: int, cases: int) -> Iterator[bytes]:
    profile, templates = _profile(device, night), []
    key = Key(f"device-{device}", _CASE, profile.api)
    facts = {name: fact for name, fact in profile.facts.items() if fact is not None}
    for kind in range(len(_FAILURES) + 4):
        cell = cell_of(run_id(night), key, [_observation(kind)], facts, _HASH)
        templates.append(dump(cell_to_stored(cell)) + b"\n")
    for case in range(cases):
        line = templates[_kind(device, case, night, devices)]
        line = line.replace(_CASE.encode(), case_name(case).encode())
        started = b"2026-01-01T02:%02d:%02d.%03dZ" % (case // 60 % 60, case % 60, device)
        line = line.replace(_STARTED.encode(), started)
        line = line.replace(b'"%s"' % _FREE.encode(), b"%d" % (2**31 + device * cases + case))
        yield line.replace(_HASH.encode(), b"%016x" % (case * 0x9E3779B97F4A7C15 % 2**64))


def write_night(folder: Path, night: int, devices: int = 100, cases: int = 2000) -> str:
    """Nights count from 0. Returns the id of the run."""
    with Store(folder).writer(run_id(night)) as writer:
        writer.add_command(["pytest"])
        names = [case_name(case) for case in range(cases)]
        with (writer.folder / CELLS_FILE).open("wb") as file:
            for device in range(devices):
                profile = _profile(device, night)
                writer.add_profile(f"device-{device}", profile)
                writer.add_plan(Key(f"device-{device}", name, profile.api) for name in names)
                file.write(b"".join(_lines(night, device, devices, cases)))
        writer.finish()
    return run_id(night)


def generate(folder: Path, devices: int = 100, cases: int = 2000, nights: int = 30) -> Store:
    """Writes only the nights that are not there yet."""
    store = Store(folder)
    done = {run for run in store.runs() if store.info(run).finished}
    for night in range(nights):
        if run_id(night) not in done:
            write_night(folder, night, devices, cases)
    return store
