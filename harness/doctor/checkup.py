"""One device, end to end: the connection, its health, files, each driver, and the runner."""

import os
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from harness.devices import linux
from harness.devices.describe import ApiDescription, Description, State, describe
from harness.devices.device import Device
from harness.devices.driver import LoadFailed
from harness.devices.entry import Entry
from harness.devices.fitness import unfit
from harness.devices.link import RunnerLost
from harness.devices.machine import ApiAbsent
from harness.doctor.finding import Finding, Status
from harness.doctor.listing import gpu_words, health_words, system_words
from harness.doctor.runners import compare_runners
from harness.errors import HarnessError, RackError
from harness.gpu.conformance import run_conformance
from harness.gpu.device import Gpu
from harness.gpu.timeouts import Timeouts
from harness.results.cell import Api, Outcome
from harness.results.profile import Profile

_EVIDENCE = {
    "kernel": "uname -srm; getconf PAGESIZE; getenforce",
    "tools": "toybox --version; ls -l /bin/sh /system/bin/sh /system/bin/linker*",
    "libraries": "ls -l /vendor/lib*/libOpenCL* /vendor/lib*/egl /vendor/lib*/hw/vulkan.* "
    "/vendor/lib*/libPVROCL* /system/lib*/libvulkan.so /etc/OpenCL/vendors "
    "/usr/share/vulkan/icd.d; cat /vendor/etc/public.libraries.txt",
    "storage": "df -Pk /data/local/tmp /tmp",
    "thermal": "dumpsys thermalservice",
    "battery": "dumpsys battery | head -n 20",
}
_LOAD_FIX = "`harness doctor --bundle` packs what a bug report needs."


@dataclass
class Checkup:
    findings: list[Finding] = field(default_factory=list)
    description: Description | None = None
    evidence: dict[str, str] = field(default_factory=dict)
    """What the device's shell says of its system, where that was asked for."""


def check_device(entry: Entry, with_evidence: bool = False) -> Checkup:
    checkup = Checkup()

    def visit(device: Device, description: Description) -> None:
        checkup.findings += _examine(device, description)
        if with_evidence:
            answers = linux.ask(device.machine.transport, _EVIDENCE)
            checkup.evidence = {name: answers[name] for name in _EVIDENCE}

    checkup.description = described = describe(entry, visit)
    if described.message:
        excused = described.state is State.ELSEWHERE or (entry.optional and not checkup.findings)
        status = Status.NOTICE if excused else Status.TROUBLE
        checkup.findings.append(Finding(entry.name, "connection", status, described.message))
    return checkup


def _examine(device: Device, description: Description) -> Iterator[Finding]:
    entry = device.entry
    yield Finding(entry.name, "connection", Status.OK, system_words(description.facts))
    if entry.kind.remote:
        health = description.health
        if health:
            problem = unfit(health)
            status = Status.TROUBLE if problem else Status.OK
            yield Finding(entry.name, "health", status, problem or health_words(health))
        yield _files(device)
    for api, described in description.apis.items():
        yield _driver(description, api, described)
        if described.state is not State.READY or not described.profile:
            continue
        if described.profile.facts.compile_only:
            yield _compiler(device, api)
        else:
            yield from _conformance(device, api, described.profile)


def _compiler(device: Device, api: Api) -> Finding:
    """The conformance checks need a GPU that runs kernels."""
    name, check = device.entry.name, f"{api} compile"
    gpu = Gpu(device.connect(api), Timeouts.of(None))
    seen = gpu.attempt(lambda gpu: gpu.compile(api.backend.kernels / "canary").free())
    if seen.outcome == Outcome.PASS:
        return Finding(name, check, Status.OK, "a trivial kernel compiled")
    return Finding(name, check, Status.FAILED, f"{seen.outcome}: {seen.message}", seen.build_log)


def _files(device: Device) -> Finding:
    name, transport = device.entry.name, device.machine.transport
    with tempfile.TemporaryDirectory() as folder:
        sent, back = Path(folder, "sent"), Path(folder, "back")
        (sent / "folder").mkdir(parents=True)
        data = os.urandom(64 << 10)
        (sent / "folder/sample").write_bytes(data)
        try:
            there = transport.push(sent)
            transport.pull(f"{there}/folder/sample", back)
            if back.read_bytes() != data:
                raise RackError("a file came back changed. Try another cable or port.")
        except RackError as error:
            return Finding(name, "files", Status.TROUBLE, str(error))
    return Finding(name, "files", Status.OK, "a folder was pushed, and read back")


def _driver(description: Description, api: Api, described: ApiDescription) -> Finding:
    entry, message = description.entry, described.message
    if described.profile:
        facts = described.profile.facts
        status, message = Status.OK, f"{gpu_words(facts)}, {facts.driver or 'version unknown'}"
    elif described.state is State.FAILED:
        status, message = Status.FAILED, f"{message.rstrip('.')}. {_LOAD_FIX}"
    elif described.state is State.ABSENT:
        # One API is enough: many phones have no OpenCL.
        excused = entry.optional or description.state is not State.ABSENT
        status = Status.NOTICE if excused else Status.TROUBLE
    else:
        status = Status.TROUBLE
    return Finding(entry.name, api, status, message, described.log)


def _conformance(device: Device, api: Api, profile: Profile) -> Iterator[Finding]:
    name, check = device.entry.name, f"{api} runner"
    try:
        results = run_conformance(device, api)
    except (LoadFailed, RunnerLost) as error:
        yield Finding(name, check, Status.FAILED, str(error), device.load_log)
        return
    except (ApiAbsent, HarnessError) as error:
        yield Finding(name, check, Status.TROUBLE, str(error), device.load_log)
        return
    tried = [result for result in results if result.outcome != Outcome.UNSUPPORTED]
    bad = [result for result in tried if result.outcome != Outcome.PASS]
    for result in bad:
        status = Status.TROUBLE if result.outcome == Outcome.ERROR else Status.FAILED
        message = f"{result.name}: {result.outcome}: {result.message}"
        yield Finding(name, check, status, message, result.log)
    summary = f"{len(tried) - len(bad)} of {len(tried)} conformance checks passed"
    left_out = len(results) - len(tried)
    if left_out:
        summary += f"; {left_out} more need features that it lacks"
    yield Finding(name, check, Status.NOTICE if bad else Status.OK, summary)
    if not device.entry.kind.remote:
        yield compare_runners(device.entry, profile, results)
