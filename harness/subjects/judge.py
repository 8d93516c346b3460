"""A workload's verdict, as one pure function of its evidence.

The checks run in order and the first with a verdict decides, so only the last can give a pass.
"""

import re
import signal
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

from harness.capture.calls import describe, with_details
from harness.capture.failures import causes, culprits, died_in, standing
from harness.capture.steps import Step
from harness.capture.usage import Processor
from harness.capture.watch import Unwatched
from harness.devices.identity import identify
from harness.devices.link import signal_name
from harness.results.cell import Observation, Outcome, Stage
from harness.subjects import logs
from harness.subjects.evidence import Ending, Evidence, Terms
from harness.subjects.transcript import MOST_READ
from harness.transport import Exit

STUCK = 2.0
"""Seconds in one call, under which a program that ran out of time was only passing through it."""

_CPU_DRIVER = re.compile(
    r"llvmpipe|lavapipe|softpipe|swiftshader|portable computing language|\bpocl\b"
    r"|\b(?:cpu|pthread)-[\w-]*(?:AMD|Intel|Apple|cortex|neoverse|generic|0x)",
    re.IGNORECASE,
)
_CANNOT_START = (Exit(code=126), Exit(code=127))
_FROM_OUTSIDE = ("SIGHUP", "SIGPIPE", "SIGINT", "SIGTERM")
_FATAL = ("SIGILL", "SIGTRAP", "SIGABRT", "SIGBUS", "SIGFPE", "SIGKILL", "SIGSEGV")
# What a shell script exits with when the program in it has died.
_PASSED_ON = {128 + signal.Signals[name]: name for name in (*_FATAL, *_FROM_OUTSIDE)}


@dataclass(frozen=True)
class _Verdict:
    outcome: Outcome
    message: str
    stage: Stage | None = None
    source: str = "log"
    blamed: Sequence[Step] = ()
    """The driver calls that explain it. The first gives the stage."""


def judge(evidence: Evidence, terms: Terms) -> Observation:
    verdict = (
        _rack_trouble(evidence, terms)
        or _wrong_device(evidence, terms)
        or _hang_or_crash(evidence, terms)
        or _failure(evidence, terms)
        or _no_work(evidence, terms)
        or _values(evidence, terms)
    )
    return _observation(verdict, evidence, terms)


def _rack_trouble(evidence: Evidence, terms: Terms) -> _Verdict | None:
    """Returns an `error` if the rack or the setup ended the run, which is not the GPU's fault."""
    ending, calls = evidence.ending, evidence.calls
    if ending.lost:
        return _Verdict(Outcome.ERROR, ending.lost)
    if _signal(ending) in _FROM_OUTSIDE and not ending.crashed:
        return _Verdict(Outcome.ERROR, f"the program was ended from outside ({_signal(ending)})")
    failed = ending.exit != Exit(code=0)
    # A script may go on to exit 0 after the program in it did not start.
    if not calls and (failed or not _proof(evidence, terms)):
        trouble = logs.setup_trouble(ending.output)
        if trouble:
            return _Verdict(Outcome.ERROR, trouble)
    if ending.exit in _CANNOT_START:
        return _Verdict(Outcome.ERROR, f"a program could not be started: {_how(ending, terms)}")
    if failed and calls and not calls.steps and not calls.usage.worked:
        return _Verdict(Outcome.ERROR, f"it never called a GPU API: {_how(ending, terms)}")
    return None


def _wrong_device(evidence: Evidence, terms: Terms) -> _Verdict | None:
    """Returns a verdict if the program ran on another driver than this device's."""
    named = [each for each in _workers(evidence) if each.name]
    for each in named:
        if identify(each.raw).software and not terms.software:
            return _on_cpu_driver(each.name, "capture")
        other = _mismatch(each, terms)
        if other:
            return _on_other_gpu(other)
    if named:
        return None
    # Capture could not ask the driver, so the program's own words have to do.
    gpu = evidence.reading.gpu
    proofs = logs.lines_matching(terms.proof, evidence.ending.output) if terms.proof else ()
    for line in chain([gpu or ""], proofs):
        driver = _CPU_DRIVER.search(line)
        if driver and not terms.software:
            return _on_cpu_driver(driver[0], "log")
    if gpu and terms.gpu and not _same_gpu(gpu, terms.gpu):
        return _on_other_gpu(f"{gpu}, but this device is {terms.gpu}")
    return None


def _hang_or_crash(evidence: Evidence, terms: Terms) -> _Verdict | None:
    ending, calls = evidence.ending, evidence.calls
    if ending.exit and not _signal(ending) and not ending.crashed:
        return None
    outcome = Outcome.CRASH if ending.exit else Outcome.HANG
    blamed = culprits(calls.steps, outcome) if calls else []
    if calls and outcome is Outcome.HANG and blamed and blamed[0].code is None:
        # A blamed call with no code never returned. It is the cause only if it took long.
        stuck = [step for step in blamed if calls.end - step.time >= STUCK]
        blamed = stuck or causes(standing(calls.steps))
    return _Verdict(outcome, _how(ending, terms), evidence.reading.stage, blamed=blamed)


def _failure(evidence: Evidence, terms: Terms) -> _Verdict | None:
    """Judges a program that ended by itself, by its exit status, its failed calls and its log."""
    ending, reading, calls = evidence.ending, evidence.reading, evidence.calls
    exited_well = ending.exit == Exit(code=0)
    blamed = _failed_calls(evidence, terms)
    how = "yet it exited with 0" if exited_well else _how(ending, terms)
    logged = None
    if calls:
        lost = [step for step in calls.steps if step.lost_the_gpu]
        if lost:
            return _Verdict(Outcome.CRASH, how, blamed=lost[:1])
    else:
        # Without capture, only the log can show a failed call.
        logged = logs.logged_error(ending.output, terms.api)
    if logged and logged.code in logged.api.backend.device_lost:
        return _Verdict(Outcome.CRASH, logged.line, Stage.EXECUTION)
    if reading.wrong:
        return _Verdict(Outcome.WRONG, reading.wrong, Stage.EXECUTION, "check")
    if reading.fallback:
        return _Verdict(Outcome.FALLBACK, reading.fallback, reading.stage, blamed=blamed)
    if blamed:
        # With no driver, or with right answers from a kernel that never ran, it took the CPU.
        on_cpu = blamed[0].stage is Stage.LOAD or evidence.comparison.outcome is Outcome.PASS
        if exited_well and on_cpu:
            return _Verdict(Outcome.FALLBACK, how, blamed=blamed)
        return _Verdict(Outcome.FAIL, how, blamed=blamed)
    if logged:
        return _Verdict(Outcome.FAIL, logged.line, reading.stage)
    if evidence.fails_on_cpu:
        message = f"it fails on the CPU too, so check the model and the arguments: {how}"
        return _Verdict(Outcome.ERROR, message)
    if not exited_well:
        return _Verdict(Outcome.FAIL, how, reading.stage)
    return None


def _failed_calls(evidence: Evidence, terms: Terms) -> list[Step]:
    """Returns the failed driver calls that count against the program."""
    steps = evidence.calls.steps if evidence.calls else ()
    if evidence.ending.exit != Exit(code=0):
        return culprits(steps, Outcome.FAIL)
    # A program may try an API in vain, and then do its work through the cell's.
    used = {each.api for each in _workers(evidence)}
    failures = [
        step
        for step in standing(steps)
        if (terms.api in (None, step.api) or step.api in used)
        and not (used and step.stage is Stage.LOAD)
    ]
    return causes(failures) or died_in(steps)


def _no_work(evidence: Evidence, terms: Terms) -> _Verdict | None:
    """Returns a verdict unless the evidence shows that the GPU did the work."""
    reading, workers = evidence.reading, _workers(evidence)
    if not evidence.ending.whole:
        limit = f"at most {MOST_READ >> 20} MiB. Have it print less."
        return _Verdict(Outcome.ERROR, f"it printed more than can be judged, which is {limit}")
    if reading.unsupported:
        return _Verdict(Outcome.UNSUPPORTED, reading.unsupported)
    if evidence.calls and not workers:
        if terms.preset and not reading.finished:
            return _Verdict(Outcome.ERROR, "exit 0, but the output shows no work that finished")
        if evidence.calls.steps:
            return _Verdict(Outcome.FALLBACK, "exit 0, but it launched no kernel")
        return _Verdict(Outcome.FALLBACK, "exit 0, but it never called a GPU API")
    if terms.api and workers and all(each.api != terms.api for each in workers):
        other = workers[0].api
        message = f'it did its work through {other}, not {terms.api}. Set "api" to {other}.'
        return _Verdict(Outcome.ERROR, message)
    if terms.proof and not _proof(evidence, terms):
        message = f"exit 0, with no sign of the GPU: nothing matches {terms.proof.pattern!r}"
        return _Verdict(Outcome.FALLBACK, message)
    return None


def _values(evidence: Evidence, terms: Terms) -> _Verdict:
    """Judges the values that the GPU computed. Only this check can give a pass."""
    comparison, capture = evidence.comparison, evidence.capture
    outcome, message = comparison.outcome, comparison.message
    if outcome is Outcome.WRONG:
        return _Verdict(outcome, message, Stage.EXECUTION, "check")
    missing = evidence.reading.missing_line(terms.preset)
    if missing:
        outcome = Outcome.UNVERIFIED
        message = (
            f"the preset did not find {missing}. This release may word it differently: run it "
            'as a "command" with a "proof", and a "reference" or a "self_check"'
        )
    elif isinstance(capture, Unwatched) and capture.gap:
        outcome = Outcome.UNVERIFIED
        message = f"capture may have missed a failed call, since {capture.reason}. Run it again"
    elif terms.self_check:
        line = next(logs.lines_matching(terms.self_check, evidence.ending.output), None)
        if line is not None:
            return _Verdict(Outcome.PASS, f"Its own check passed: {line[:300]}")
        outcome = Outcome.UNVERIFIED
        message = f"nothing matches the self_check {terms.self_check.pattern!r}"
    if outcome is Outcome.PASS:
        return _Verdict(outcome, message)
    return _Verdict(outcome, message, Stage.EXECUTION, "check")


def _observation(verdict: _Verdict, evidence: Evidence, terms: Terms) -> Observation:
    ending, reading, calls = evidence.ending, evidence.reading, evidence.calls
    outcome, message = verdict.outcome, verdict.message
    stage, source = verdict.stage, verdict.source
    if calls and verdict.blamed:
        step, *others = verdict.blamed
        call = describe(step, calls.local, others)
        if step.code is None and outcome is Outcome.HANG:
            call = f"{calls.end - step.time:.0f} s in {call}"
        elif step.code is None:
            call = f"the program ended in {call}"
        message, stage, source = f"{call}; {message}", step.stage, "capture"
    stages = dict.fromkeys(_passed_stages(outcome, evidence, terms), Outcome.PASS)
    if stage:
        stages[stage] = outcome
    notes = _notes(evidence, terms)
    if outcome is Outcome.PASS:
        # A pass has no message. How it was checked goes among the notes.
        notes.append(message)
        message = ""
    seen = Observation(
        outcome=outcome,
        message=message[:2000],
        stage=stage,
        stage_source=source if stage else None,
        stages=stages,
        backtrace=ending.death.backtrace,
        read_back=outcome in (Outcome.PASS, Outcome.WRONG),
        notes=tuple(notes),
        log=ending.log,
    )
    if outcome is Outcome.CRASH:
        seen = replace(seen, signal=_signal(ending))
    # The timings of a run that failed would be of work that was not done.
    if outcome in (Outcome.PASS, Outcome.UNVERIFIED):
        seen = replace(seen, measurements=reading.measurements)
    if calls:
        seen = with_details(seen, calls, verdict.blamed)
    return seen


def _passed_stages(outcome: Outcome, evidence: Evidence, terms: Terms) -> list[Stage]:
    if outcome in (Outcome.ERROR, Outcome.UNSUPPORTED):
        return []
    stages = evidence.calls.passed_stages() if evidence.calls else []
    if evidence.reading.gpu:
        stages.append(Stage.LOAD)
    if outcome in (Outcome.PASS, Outcome.UNVERIFIED, Outcome.WRONG) and _proof(evidence, terms):
        if terms.preset:
            stages += list(Stage)
        else:
            # Unlike a framework, any other program need not have compiled or allocated.
            stages += [Stage.LOAD, Stage.EXECUTION]
    return stages


def _notes(evidence: Evidence, terms: Terms) -> list[str]:
    workers = _workers(evidence)
    notes = [f"Capture saw it use {each.name} through {each.api}" for each in workers if each.name]
    if isinstance(evidence.capture, Unwatched):
        notes.append(f"Capture was off: {evidence.capture.reason}"[:500])
    if evidence.reading.gpu:
        notes.append(f"The framework chose {evidence.reading.gpu}")
    proof = _proof(evidence, terms)
    if proof:
        notes.append(f"Proof of the GPU: {proof.splitlines()[0][:300]}")
        if not evidence.calls:
            notes.append("Only the program's own output shows that a GPU did the work")
    return notes


def _workers(evidence: Evidence) -> list[Processor]:
    """Returns the GPUs on which capture saw the program launch work."""
    return list(evidence.calls.usage.worked) if evidence.calls else []


def _proof(evidence: Evidence, terms: Terms) -> str | None:
    """Returns the line of output that shows the GPU in use, if there is one."""
    if terms.proof is None:
        return evidence.reading.proof
    return next(logs.lines_matching(terms.proof, evidence.ending.output), None)


def _signal(ending: Ending) -> str | None:
    if ending.exit is None:
        return None
    return signal_name(ending.exit) or _PASSED_ON.get(ending.exit.code or 0)


def _how(ending: Ending, terms: Terms) -> str:
    """How a program that did not end well ended, and why."""
    if ending.exit is None:
        return f"no end within {terms.timeout:g} s"
    status = _signal(ending) or f"exit {ending.exit.code}"
    if ending.crashed and not _signal(ending):
        status = "the app died"
    cause = ending.death.cause or logs.cause_of_ending(ending.output, bool(_signal(ending)))
    return f"{status}: {cause}" if cause else status


def _on_cpu_driver(name: str, source: str) -> _Verdict:
    message = f"it ran on the CPU driver {name}, which this device does not ask for"
    return _Verdict(Outcome.FALLBACK, message, Stage.LOAD, source)


def _on_other_gpu(what: str) -> _Verdict:
    message = f'it ran on {what}. Hide the other driver with the device\'s "env".'
    return _Verdict(Outcome.ERROR, message)


def _mismatch(used: Processor, terms: Terms) -> str | None:
    """Says how the GPU that was used differs from the device's own, or returns None."""
    software = identify(used.raw).software
    if terms.software_only and not software:
        return f"{used.name}, but this device is a CPU driver"
    if terms.gpu is None or used.api != terms.api:
        return None
    if not _same_gpu(used.name, terms.gpu) or software != terms.software:
        return f"{used.name}, but this device is {terms.gpu}"
    if used.version and terms.driver_version not in ("", used.version):
        return f"{used.name} with driver {used.version}, but this device has {terms.driver_version}"
    return None


def _same_gpu(named: str, probed: str) -> bool:
    if named in probed or probed in named:
        return True
    ours, theirs = (identify({"deviceName": name}) for name in (named, probed))
    pairs = ((ours.vendor, theirs.vendor), (ours.family, theirs.family), (ours.gpu, theirs.gpu))
    return all(one == other for one, other in pairs if one and other)
