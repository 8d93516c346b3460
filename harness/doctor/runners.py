"""The two runners held against each other, on a device of this machine."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace

from harness.devices.device import Device
from harness.devices.driver import LoadFailed
from harness.devices.entry import Entry
from harness.devices.link import Refused, RunnerLost
from harness.devices.machine import ApiAbsent
from harness.doctor.finding import Finding, Status
from harness.errors import HarnessError
from harness.gpu.conformance import Result, run_conformance
from harness.results.cell import Outcome
from harness.results.profile import Profile
from harness.runner.protocol import NEEDS_NATIVE


def compare_runners(entry: Entry, profile: Profile, results: Sequence[Result]) -> Finding:
    """`profile` and `results` are what the entry's own runner gave."""
    other = "Python" if entry.native else "native"

    def finding(status: Status, message: str) -> Finding:
        return Finding(entry.name, f"{profile.api} runners", status, message)

    try:
        with closing(Device(replace(entry, native=not entry.native))) as device:
            their_profile = device.connect(profile.api).driver.profile
            # Only the native runner opens a vendor's library directly, without the loader.
            if _driver(their_profile) != _driver(profile):
                found = _driver(their_profile)
                return finding(Status.NOTICE, f"not compared: the {other} runner finds {found}")
            their_results = run_conformance(device, profile.api)
    except (ApiAbsent, HarnessError, LoadFailed, Refused, RunnerLost) as error:
        if NEEDS_NATIVE in str(error):
            return finding(Status.NOTICE, "not compared: only the native runner serves it")
        return finding(Status.NOTICE, f"not compared: with the {other} runner, {error}")
    pairs = [
        (ours, theirs)
        for ours, theirs in zip(results, their_results, strict=True)
        if NEEDS_NATIVE not in ours.message + theirs.message
        if not ours.outcome == theirs.outcome == Outcome.UNSUPPORTED
    ]
    differences = list(_differences(profile, their_profile, pairs))
    if differences:
        listed = "; ".join(differences)
        fix = "Report it, with `harness doctor --bundle`."
        return finding(Status.FAILED, f"the {other} runner disagrees: {listed}. {fix}")
    agreed = f"features, properties and {len(pairs)} conformance checks"
    return finding(Status.OK, f"the {other} runner agrees on {agreed}")


def _driver(profile: Profile) -> str:
    return f"{profile.facts.gpu} {profile.facts.driver}"


def _differences(
    ours: Profile, theirs: Profile, pairs: Sequence[tuple[Result, Result]]
) -> Iterator[str]:
    for feature in sorted(ours.features ^ theirs.features):
        if feature in theirs.features:
            yield f"{feature} is present"
        else:
            yield f"{feature} is missing"
    # pyopencl cannot ask for every vendor's parameters.
    for name in sorted(ours.raw.keys() & theirs.raw.keys()):
        if theirs.raw[name] != ours.raw[name]:
            yield f"{name} is {theirs.raw[name]}, not {ours.raw[name]}"
    for our_result, their_result in pairs:
        if their_result.outcome != our_result.outcome:
            yield f'"{our_result.name}" gives {their_result.outcome}, not {our_result.outcome}'
