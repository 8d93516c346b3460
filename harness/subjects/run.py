"""One attempt at a workload on a device."""

import os
import time
from contextlib import nullcontext
from dataclasses import replace
from datetime import UTC, datetime

from harness.capture.usage import KEYS
from harness.devices.device import Device, Timing
from harness.devices.driver import Driver, LoadFailed
from harness.devices.entry import Kind
from harness.devices.link import RunnerLost
from harness.devices.machine import ApiAbsent
from harness.errors import HarnessError, InputError, RackError
from harness.gpu.device_outcomes import api_absent, failed_load
from harness.results.cell import Api, Observation, Outcome
from harness.results.private import Mask, Private
from harness.results.secrets import secrets_in
from harness.subjects import outputs
from harness.subjects.app import run_app
from harness.subjects.app_opencl import as_in_an_app
from harness.subjects.compile_only import compile_program
from harness.subjects.evidence import Terms
from harness.subjects.frameworks.preset import Request
from harness.subjects.job import Job
from harness.subjects.model_check import check_model
from harness.subjects.program import run_program
from harness.subjects.runtimes import runtime_for
from harness.subjects.variables import variables_named
from harness.subjects.version import Source, Version, is_there
from harness.subjects.workload import Workload
from harness.subjects.wrong_kernel import with_next_step

DEFAULT_TIMEOUT = 600.0

_NOT_ASKED = 'A CPU driver counts only with "software" or "allow_software".'


def observe(
    case: Workload,
    version: Version,
    device: Device,
    timeout: float | None,
    timing: Timing,
) -> Observation:
    started, clock = datetime.now(UTC), time.monotonic()
    try:
        seen = _attempt(case, version, device, case.timeout or timeout or DEFAULT_TIMEOUT, timing)
    except (LoadFailed, RunnerLost) as error:
        seen = failed_load(error, device.load_log)
    except (HarnessError, OSError) as error:
        seen = Observation(outcome=Outcome.ERROR, message=str(error)[:2000])
    secrets = secrets_in({**variables_named(case.pass_env), **case.env}, handed_over=True)
    seen = Mask(Private(secrets=tuple(secrets))).value(seen)
    stamp = started.isoformat(timespec="seconds").replace("+00:00", "Z")
    return replace(seen, started=stamp, duration=time.monotonic() - clock)


def _attempt(
    case: Workload, version: Version, device: Device, timeout: float, timing: Timing
) -> Observation:
    reason = _left_out(case, version, device)
    if reason:
        return Observation(outcome=Outcome.SKIPPED, message=reason)
    _check_files(case, version)
    try:
        job, terms = _prepare(case, version, device, timeout)
    except ApiAbsent as error:
        return api_absent(device.entry, str(error), _has_any_gpu(device))
    if device.entry.kind is Kind.COMPILE_ONLY:
        return compile_program(job, terms, lambda cpu: _prepare(case, version, cpu, timeout))
    runtime = runtime_for(case, version)
    if runtime:
        seen = with_next_step(check_model(replace(job, timing=timing), terms, runtime), job)
        system = device.machine.system()
        if system.facts.android:
            return as_in_an_app(seen, version, system, case.api)
        return seen
    # Only a preset reads timings from a program's output.
    with timing() if case.framework else nullcontext():
        if case.component:
            return run_app(job, terms)
        seen = run_program(job, terms)
    return with_next_step(seen, job)


def job_for(case: Workload, version: Version, device: Device, timeout: float | None) -> Job | str:
    """Returns the job, or why it does not run on that device. Raises InputError or RackError."""
    reason = _left_out(case, version, device)
    if reason:
        return reason
    _check_files(case, version)
    try:
        return _prepare(case, version, device, timeout or case.timeout or DEFAULT_TIMEOUT)[0]
    except ApiAbsent as error:
        return str(error)
    except (LoadFailed, RunnerLost) as error:
        raise RackError(f"{device.entry.name}: {error}") from None


def _prepare(case: Workload, version: Version, device: Device, timeout: float) -> tuple[Job, Terms]:
    driver, env = _driver(device, case.api)
    name, driver_version = None, ""
    if driver:
        name_key, _, version_key = KEYS[driver.profile.api]
        name = str(driver.profile.raw[name_key])
        driver_version = str(driver.profile.raw.get(version_key, ""))
    request = Request(case.api, case.model, case.args, driver.index if driver else None, name)
    job = Job(case, version, device, timeout, request, variables_named(case.pass_env) | env)
    software_only = device.entry.kind is Kind.SOFTWARE
    software = software_only or device.entry.allow_software
    if driver:
        # A device that may take a CPU driver and has a GPU is shown as that GPU.
        software = bool(driver.profile.facts.software)
    terms = Terms(
        timeout,
        api=case.api,
        proof=case.proof,
        self_check=case.self_check,
        preset=not case.own_start,
        software=software,
        software_only=software_only,
        gpu=name,
        driver_version=driver_version,
    )
    return job, terms


def _left_out(case: Workload, version: Version, device: Device) -> str | None:
    source, runtime = version.source, runtime_for(case, version)
    has_wheels = source is Source.PIP and runtime is not None and runtime.android_wheels
    if source.installed and device.entry.kind.remote and not has_wheels:
        reason = f"a {source} version runs on this machine only"
        if runtime is None:
            return reason
        instead = runtime.how_to_get or "For a phone, give the runtime's AAR or the app's APK"
        return f"{reason}. {instead}"
    if case.component and source is not Source.APK:
        return f"version {version.version} is no APK"
    if source.archived:
        kind = source.upper()
        if not (case.component or runtime):
            return f"version {version.version} is an {kind}, and this workload starts no app"
        if device.entry.kind is not Kind.ADB or device.machine.system().facts.android is None:
            return f"an {kind} runs on Android only"
    if runtime:
        return runtime.left_out(version, case.api, device.machine.system().runner_abi)
    return None


def _check_files(case: Workload, version: Version) -> None:
    if not version.source.installed:
        version.files()
    reference = case.reference_file
    for kind, path in (("model", case.model), ("reference", reference)):
        if path and not is_there(path):
            message = f"the {kind} {path} is not there. Paths start from the folder of this file."
            raise InputError(message, case.file, case.line)
    if reference and reference.stat().st_size > outputs.MAX_BYTES:
        raise InputError(f"is over the limit of {outputs.MAX_BYTES >> 20} MiB.", reference)


def _driver(device: Device, api: Api | None) -> tuple[Driver | None, dict[str, str]]:
    """The probed driver of an API, and the variables that give a program that driver.

    Most frameworks do not say which driver they got, so the probe is what shows that the device
    has a GPU at all, and that a pinned software driver is the one in use.
    """
    machine, entry = device.machine, device.entry
    if api:
        driver = device.connect(api).driver
        return driver, {**machine.driver(api).env, **entry.env}
    _load_any(device)
    env: dict[str, str] = {}
    libraries: list[str] = []
    for each in Api:
        try:
            env |= machine.driver(each).env
        except ApiAbsent:
            continue
        libraries += filter(None, env.pop("LD_LIBRARY_PATH", "").split(os.pathsep))
    if libraries:
        env["LD_LIBRARY_PATH"] = os.pathsep.join(dict.fromkeys(libraries))
    return None, env | dict(entry.env)


def _load_any(device: Device) -> None:
    """Raises unless some driver loads, since a program would then take a CPU driver unseen."""
    if any(device.live(api) for api in Api):
        return
    failed: Exception = ApiAbsent(_NOT_ASKED)
    log = ""
    for api in Api:
        try:
            device.connect(api)
        except ApiAbsent:
            continue
        except (LoadFailed, RunnerLost) as error:
            failed, log = error, device.load_log
        else:
            return
    device.load_log = log
    raise failed


def _has_any_gpu(device: Device) -> bool:
    """Whether the device has a GPU on any API, counting one whose driver is broken."""
    try:
        _load_any(device)
    except ApiAbsent:
        return False
    except (LoadFailed, RunnerLost):
        pass
    return True
