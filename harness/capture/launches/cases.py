"""A recorded launch as an execution case."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

from harness.capture.folder import digest_of
from harness.capture.launches.bench import build, declared_by, replay
from harness.capture.launches.compare import Grade, compare
from harness.capture.launches.data import inputs_of, outputs_of
from harness.capture.launches.folder import read_launches
from harness.capture.launches.model import Launch, Launches
from harness.capture.launches.verdict import Kind, weigh
from harness.capture.model import Capture
from harness.gpu.device import Gpu
from harness.gpu.errors import CaseError, Unverified
from harness.gpu.filecase import FileCase


def launch_cases(folder: Path, capture: Capture) -> list[FileCase]:
    """Raises InputError."""
    launches = read_launches(folder, capture)
    if launches is None:
        return []
    return [
        FileCase(launch.name, launch.api, _digest(launch), partial(check, launch, launches))
        for launch in _listed(launches.kept)
    ]


def _listed(launches: Iterable[Launch]) -> list[Launch]:
    """Of a kernel's launches that went unrecorded for one reason, the first stands for all."""
    listed: dict[object, Launch] = {}
    for launch in launches:
        key = (launch.title, launch.unrecorded) if launch.unrecorded else launch.name
        listed.setdefault(key, launch)
    return list(listed.values())


def _digest(launch: Launch) -> str:
    code = launch.shader.digest if launch.shader else ""
    return digest_of(code, launch.kernel, launch.grid, launch.arguments, launch.memories)


def check(launch: Launch, launches: Launches, gpu: Gpu) -> None:
    declared = declared_by(launch)
    writes = any(view.writable for view in declared.views)
    if writes and not any(memory.after for memory in launch.memories):
        raise CaseError("the launch has no outputs to be compared with. Capture again")
    run = partial(replay, build(launch, gpu), launch)
    inputs = inputs_of(launch, launches.data)
    got = run(inputs)
    found = compare(declared, inputs, got, outputs_of(launch, launches.data))
    verdict = weigh(declared, inputs, found, run, got)
    if found.wrote:
        gpu.record("error", verdict.error)
    against = launch.source or launches.source or "the captured outputs"
    caveat = ", whose outputs no reference checked" if launch.unchecked else ""
    message = f"{launch.title}, launch {launch.number}, against {against}{caveat}: "
    if verdict.kind is Kind.AGREES:
        name = str(gpu.raw[launch.api.backend.identity_keys[0]])
        # A capture that does not name its GPU may come from this one.
        if launch.unchecked and (name in launches.source or not launches.source):
            raise Unverified(f"{message}it agrees only with its own GPU")
        return
    # A kernel that is steady on the reference has neither a race nor its rounding to blame.
    if launch.confirmed and found.grade is Grade.WRONG:
        said = verdict.message if verdict.kind is Kind.UNSTABLE else found.worst
        raise AssertionError(f"{message}{said}")
    if verdict.kind is Kind.DIFFERS:
        raise AssertionError(message + verdict.message)
    raise Unverified(message + verdict.message)
