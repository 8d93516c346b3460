"""From what a case did and what it raised to the outcome and stage of its cell."""

import sysconfig
import traceback
import unittest
from collections.abc import Iterator, Set
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from harness.errors import HarnessError
from harness.gpu.errors import DriverError, MemoryWrong, Skipped, Unsupported, Unverified
from harness.gpu.trace import Code, Fault, Trace
from harness.internals import CASE_RUNNING_MODULES, OUTCOME_MODULE
from harness.results.cell import Observation, Outcome, Stage

MAX_MESSAGE = 2000

_PACKAGE = Path(__file__).parent.parent
_LIBRARIES = {Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")}
_NOT_CHECKS = (*CASE_RUNNING_MODULES, "pytest_timeout")


@dataclass(frozen=True)
class _Finding:
    outcome: Outcome
    message: str = ""
    stage: Stage | None = None
    fault: Fault | None = None
    codes: tuple[Code, ...] = ()
    backtrace: str = ""


def judge(trace: Trace, error: BaseException | None, freeing: Fault | None = None) -> Observation:
    """Returns the result of a case. `error` is what the case raised, if anything.

    `freeing` is what went wrong, if anything, when the case's objects were freed.
    """
    found = _finding(trace, error)
    notes = list(trace.notes)
    if freeing:
        late = _of_fault(freeing)
        late = replace(late, message=f"{late.message}, while freeing the case's objects")
        # The first failure is the cause. What goes wrong afterwards is only noted.
        if found.outcome.failed or (late.outcome == Outcome.ERROR and error is not None):
            notes.append(late.message)
        else:
            if found.message:
                notes.append(f"before that: {found.message}")
            found = late
    stages = _earned(trace)
    if found.stage:
        stages[found.stage] = found.outcome
    elif found.outcome == Outcome.ERROR and stages[Stage.EXECUTION]:
        # Kernels ran, but the case did not get as far as accepting their results.
        stages[Stage.EXECUTION] = Outcome.ERROR
    counted = [fault.error for fault in (found.fault, freeing) if fault]
    seen = Observation(
        outcome=found.outcome,
        stage=found.stage,
        message=found.message[:MAX_MESSAGE],
        stages=stages,
        read_back=trace.evidence.read_back,
        times=dict(trace.times),
        measurements=tuple(trace.measurements),
        caught=tuple(str(fault.error) for fault in trace.faults if fault.error not in counted),
        notes=tuple(notes),
        backtrace=found.backtrace,
        artifacts=tuple(dict.fromkeys(item for each in found.codes for item in each.artifacts())),
    )
    return _with_blame(seen, found)


def _with_blame(seen: Observation, found: _Finding) -> Observation:
    """Adds the kernel and the driver call that are to blame, where there are any."""
    fault = found.fault
    if found.stage:
        seen = replace(seen, stage_source="call" if fault else "check")
    if found.codes:
        last_kernel = found.codes[-1]
        seen = replace(seen, kernel=last_kernel.name, build_log=last_kernel.log)
    if fault:
        seen = replace(seen, call=fault.call, signal=fault.signal, backtrace=fault.backtrace)
        if isinstance(fault.error, DriverError) and fault.error.log:
            seen = replace(seen, build_log=fault.error.log)
    return seen


def within_reach(seen: Observation, reachable: Set[Stage]) -> Observation:
    """Removes the results of stages that the device cannot reach, as a compile-only one cannot."""
    beyond = [stage for stage in Stage if stage not in reachable and seen.stages.get(stage)]
    if not beyond:
        return seen
    stages = {**seen.stages, **dict.fromkeys(beyond)}
    times = {stage: time for stage, time in seen.times.items() if stage in reachable}
    seen = replace(seen, stages=stages, times=times, read_back=False)
    notes = seen.notes
    if seen.outcome.failed:
        if seen.stage not in beyond:
            return seen
        notes = (*notes, f"{seen.outcome}: {seen.message}")
    elif seen.outcome not in (Outcome.PASS, Outcome.UNVERIFIED):
        return seen
    return replace(
        seen,
        outcome=Outcome.UNVERIFIED,
        stage=None,
        stage_source=None,
        message="this device only compiles. Run the case on a GPU",
        notes=notes,
    )


def _earned(trace: Trace) -> dict[Stage, Outcome | None]:
    """Returns the stages that passed. Execution passes only if its output was read back."""
    stages: dict[Stage, Outcome | None] = dict.fromkeys(Stage)
    for stage in trace.passed:
        stages[stage] = Outcome.PASS
    if Stage.EXECUTION in trace.passed and not trace.evidence.read_back:
        stages[Stage.EXECUTION] = Outcome.UNVERIFIED
    return stages


def _finding(trace: Trace, error: BaseException | None) -> _Finding:
    # A crash or a hang counts even if the case caught its exception.
    if trace.fatal:
        return _of_fault(trace.fatal)
    if error is None:
        if _earned(trace)[Stage.EXECUTION] == Outcome.UNVERIFIED:
            return _Finding(Outcome.UNVERIFIED, trace.evidence.lack, Stage.EXECUTION)
        return _Finding(Outcome.PASS)
    found = _of_error(trace, error)
    if trace.failed_step:
        step_error, step_name = trace.failed_step
        if any(link is step_error for link in _chain(error)):
            return replace(found, message=f"{step_name}: {found.message}")
    return found


def _of_fault(fault: Fault) -> _Finding:
    message = f"{fault.step}: {fault.error}" if fault.step else str(fault.error)
    codes = (fault.code,) if fault.code else ()
    if fault.code and fault.code.own:
        message = f"in one of the harness's own kernels: {message}"
        return _Finding(Outcome.ERROR, message, fault.stage, fault, codes)
    return _Finding(fault.outcome, message, fault.stage, fault, codes)


def _of_error(trace: Trace, error: BaseException) -> _Finding:
    if isinstance(error, BaseExceptionGroup):
        # As from a TaskGroup. A failure in one task outweighs a skip in another.
        findings = [_of_error(trace, each) for each in error.exceptions]
        return max(findings, key=lambda each: (each.outcome.failed, each.outcome == Outcome.ERROR))
    if isinstance(error, Unsupported):
        return _Finding(Outcome.UNSUPPORTED, str(error))
    causes = (fault for link in _chain(error) for fault in trace.faults if fault.error is link)
    fault = next(causes, None)
    if isinstance(error, DriverError):
        fault = fault or Fault(error, Outcome.FAIL, error.stage, error.call)
        found = _of_fault(replace(fault, step=None, stage=error.stage))
        if fault.error is error:
            return found
        # The case raised an error of its own from the driver's, so its words are shown.
        return replace(found, message=str(error))
    if isinstance(error, Unverified):
        stage = Stage.EXECUTION if Stage.EXECUTION in trace.passed else None
        return _Finding(Outcome.UNVERIFIED, str(error), stage)
    if isinstance(
        error, Skipped | pytest.skip.Exception | pytest.xfail.Exception | unittest.SkipTest
    ):
        return _Finding(Outcome.SKIPPED, str(error))
    if isinstance(error, AssertionError | pytest.fail.Exception) and not _by_pytest(error):
        return _of_check(trace, error, fault)
    if isinstance(error, HarnessError):
        return _Finding(Outcome.ERROR, f"{_place(error)}{error}")
    message = f"{_place(error)}{_plain(traceback.format_exception_only(error)[0])}"
    frames = "".join(traceback.format_list(_own_frames(error)))
    return _Finding(Outcome.ERROR, message, backtrace=frames)


def _of_check(trace: Trace, error: BaseException, cause: Fault | None) -> _Finding:
    """A failed assert. `cause` is the driver error, if any, that the case was handling."""
    said = _plain(str(error))
    if not trace.asked:
        message = f"{_place(error)}a check failed before the device was asked anything"
        if said:
            message += f": {said}"
        return _Finding(Outcome.ERROR, message)
    message = said or f"{_place(error)}a check failed"
    if isinstance(error, MemoryWrong):
        return _Finding(Outcome.WRONG, message, error.stage)
    if cause:
        stage = cause.stage
    elif Stage.EXECUTION in trace.passed:
        stage = Stage.EXECUTION
    else:
        stage = trace.last_stage
    if stage != Stage.EXECUTION:
        return _Finding(Outcome.WRONG, message, stage)
    if trace.evidence.unwritten:
        message = trace.evidence.unwritten.explain(message)
    return _Finding(Outcome.WRONG, message, stage, codes=tuple(trace.launched))


def _by_pytest(error: BaseException) -> bool:
    """Whether pytest itself failed the case, as it does an async one or one that ran too long."""
    frames = traceback.walk_tb(error.__traceback__)
    modules = [frame.f_globals.get("__name__") for frame, _ in frames]
    callers = [name for name in modules if name != OUTCOME_MODULE]
    return bool(callers) and callers[-1] in _NOT_CHECKS


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _plain(text: str) -> str:
    """One line, since numpy's messages open with an empty one and a table shows only the first."""
    return " ".join(text[: 4 * MAX_MESSAGE].split())


def _own_frames(error: BaseException) -> list[traceback.FrameSummary]:
    """The frames in the case's files, wherever those are installed."""
    frames = traceback.extract_tb(error.__traceback__)

    def own(path: Path) -> bool:
        if path.is_relative_to(_PACKAGE / "cases"):
            return True
        known = any(path.is_relative_to(folder) for folder in (_PACKAGE, *_LIBRARIES))
        return path.is_absolute() and not known

    return [frame for frame in frames if own(Path(frame.filename))]


def _place(error: BaseException) -> str:
    """Returns "file.py:12: " for the case's line that raised, or "" if there is none."""
    frames = _own_frames(error)
    if not frames and not isinstance(error, HarnessError):
        frames = traceback.extract_tb(error.__traceback__)
    if not frames:
        return ""
    return f"{Path(frames[-1].filename).name}:{frames[-1].lineno}: "
