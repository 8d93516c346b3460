"""A workload on a compile-only device: its shaders are captured, and then compiled one by one."""

import contextlib
import platform
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from harness.cache import cache_folder
from harness.capture.calls import kept, listing_of
from harness.capture.gather import gather, left_out
from harness.capture.model import Capture, Shader
from harness.capture.replay import compile_shader
from harness.devices.compile_only import CompileOnlyMachine
from harness.devices.device import Device
from harness.devices.entry import Entry, Kind
from harness.devices.machine import ApiAbsent
from harness.gpu.device import Gpu
from harness.gpu.timeouts import Timeouts
from harness.results.cell import Api, Observation, Outcome, Stage
from harness.subjects.evidence import Evidence, Terms
from harness.subjects.job import Job
from harness.subjects.judge import judge
from harness.subjects.single_run import precisions_of, watch_once
from harness.transport import Exit

_MOST_NAMED = 8

Prepare = Callable[[Device], tuple[Job, Terms]]


def compile_program(job: Job, terms: Terms, prepare: Prepare) -> Observation:
    """`prepare` makes the same job for another device."""
    if not job.case.capture:
        message = 'a compile-only device needs its shaders, and it says "capture: false"'
        return Observation(outcome=Outcome.SKIPPED, message=message)
    notes: list[str] = []
    with contextlib.closing(_cpu_driver()) as cpu:
        for way, way_terms, where in _ways(job, terms, cpu, prepare):
            evidence = watch_once(way, precisions_of(way)[0])
            ran = judge(evidence, way_terms)
            broke_here = bool(way.launcher) and _broke_in_compile(ran)
            if _shaders(evidence) and (broke_here or _ran_through(evidence, ran)):
                return _compiled(job, evidence, ran, [f"The program ran {where}", *notes])
            why = ran.message if evidence.calls else "capture cannot see into it"
            notes.append(f"It gave no shaders {where}: {why}"[:1000])
    return Observation(
        outcome=Outcome.ERROR, message=notes[-1], log=ran.log, notes=tuple(notes[:-1])
    )


def _ways(
    job: Job, terms: Terms, cpu: Device, prepare: Prepare
) -> Iterator[tuple[Job, Terms, str]]:
    """Yields ways to run the program, the one that is most like the real GPU first.

    The later ones are surer to run, but the program may choose other shaders there.
    """
    machine = job.device.machine
    assert isinstance(machine, CompileOnlyMachine)
    # Rusticl works only from a folder of its own, so the first two are for Vulkan alone.
    vulkan = job.case.api == Api.VULKAN
    if vulkan and machine.root().machine == platform.machine():
        direct = replace(job, device=cpu, launcher=machine.program_launcher())
        yield direct, terms, "against this driver"
    on_cpu, cpu_terms = prepare(cpu)
    if vulkan:
        gpu, stand_in = (each.connect(Api.VULKAN).driver.profile for each in (job.device, cpu))
        lacking = {name for name in stand_in.features - gpu.features if name.startswith("VK_")}
        if stand_in.limits.subgroup_size not in gpu.limits.subgroup_sizes:
            lacking.add("VK_EXT_subgroup_size_control")
        masked = replace(on_cpu, env={**on_cpu.env, "HARNESS_HIDE": f" {' '.join(lacking)} "})
        yield masked, cpu_terms, "on the CPU driver, without the extensions that this GPU lacks"
    yield on_cpu, cpu_terms, "on the CPU driver"


def _cpu_driver() -> Device:
    """A CPU device with its shader cache on, since its compiler is not under test here."""
    folder = str(cache_folder("lavapipe"))
    env = {"MESA_SHADER_CACHE_DISABLE": "false", "MESA_SHADER_CACHE_DIR": folder}
    return Device(Entry("the CPU driver", Kind.SOFTWARE, "default", env=env))


def _shaders(evidence: Evidence) -> tuple[Shader, ...]:
    if not evidence.calls:
        return ()
    return gather(evidence.calls.steps, local=True).shaders


def _ran_through(evidence: Evidence, ran: Observation) -> bool:
    """Whether the program reached its end. It may fail its own check, since nothing ran."""
    ended_well = evidence.ending.exit == Exit(code=0) and not ran.call
    return ran.outcome is Outcome.WRONG or (ended_well and ran.outcome is not Outcome.ERROR)


def _broke_in_compile(ran: Observation) -> bool:
    return ran.outcome.failed and (ran.stage, ran.stage_source) == (Stage.COMPILE, "capture")


def _compiled(job: Job, evidence: Evidence, ran: Observation, notes: list[str]) -> Observation:
    assert evidence.calls
    builds = [(shader, _build(job, shader)) for shader in _shaders(evidence)]
    missed = left_out(evidence.calls.steps)
    seen = verdict(
        builds, [f"{count} could not be captured: {why}" for why, count in missed.items()]
    )
    if _broke_in_compile(ran):
        notes.append("The program got no further, so it may have more shaders")
        if not seen.outcome.failed:
            # It takes the program's own process to fail, or its batch.
            stages = {Stage.LOAD: Outcome.PASS, Stage.COMPILE: ran.outcome}
            return replace(ran, stages=stages, notes=(*notes, "Alone, no shader fails"))
    elif ran.outcome is Outcome.FALLBACK:
        notes.append(f"Not all of it went to the GPU: {ran.message}")
    return replace(seen, notes=(*notes, *seen.notes))


def _build(job: Job, shader: Shader) -> Observation:
    """A runner that a shader kills is replaced, so one failure hides no other."""
    try:
        gpu = Gpu(job.device.connect(shader.api), Timeouts.of(job.timeout))
    except ApiAbsent as error:
        return Observation(outcome=Outcome.UNSUPPORTED, message=str(error))
    return gpu.attempt(partial(compile_shader, shader))


def verdict(builds: Sequence[tuple[Shader, Observation]], gaps: Sequence[str]) -> Observation:
    """One cell for all the shaders. Only if every one compiled does the stage pass."""
    count = len(builds)
    failed = [(shader, seen) for shader, seen in builds if seen.outcome.failed]
    unbuilt = [seen for _, seen in builds if seen.outcome is not Outcome.PASS]
    artifacts = [listing_of([shader for shader, _ in builds])]
    stages = {Stage.LOAD: Outcome.PASS}
    if failed:
        names = ", ".join(shader.name for shader, _ in failed[:_MOST_NAMED])
        shader, cell = failed[0]
        message = f"{cell.message}; {len(failed)} of {count} shaders failed"
        if failed[1:]:
            message += f": {names}" + ", ..." * (len(failed) > _MOST_NAMED)
        cell = replace(cell, message=message, kernel=shader.name)
        artifacts += kept(Capture(tuple(shader for shader, _ in failed)))
    elif unbuilt:
        # An error must not hide behind a shader that the GPU cannot take.
        cell = min(unbuilt, key=lambda seen: seen.outcome is Outcome.UNSUPPORTED)
        message = f"{len(unbuilt)} of {count} shaders were not built: {cell.message}"
        cell = Observation(outcome=cell.outcome, message=message, stages=stages, log=cell.log)
    else:
        if not gaps:
            stages[Stage.COMPILE] = Outcome.PASS
        compiled = "; ".join([f"{count} of its shaders compiled", *gaps])
        message = f"{compiled}. To verify its results, run it on a GPU"
        cell = Observation(outcome=Outcome.UNVERIFIED, message=message, stages=stages)
    return replace(
        cell,
        measurements=tuple(each for _, seen in builds for each in seen.measurements),
        times={Stage.COMPILE: sum(seen.times.get(Stage.COMPILE, 0.0) for _, seen in builds)},
        notes=(*cell.notes, *(f"{seen.outcome}: {seen.message}"[:500] for seen in unbuilt[:50])),
        artifacts=tuple(artifacts),
    )
