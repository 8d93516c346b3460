"""The outcomes of an attempt that the device ended: no driver, a failed load, a reboot."""

from dataclasses import replace

from harness.devices.entry import Entry
from harness.devices.link import RunnerLost
from harness.devices.machine import System
from harness.devices.probe import LoadFailed
from harness.results.cell import Observation, Outcome, Stage


def trouble(message: str) -> Observation:
    return Observation(outcome=Outcome.ERROR, message=message)


def at_load(outcome: Outcome, message: str) -> Observation:
    stages = {Stage.LOAD: outcome}
    return Observation(
        outcome=outcome, stage=Stage.LOAD, message=message, stages=stages, stage_source="call"
    )


def may_wedge(seen: Observation) -> bool:
    lost_work = seen.outcome == Outcome.FAIL and seen.stage == Stage.EXECUTION
    return lost_work or seen.outcome in (Outcome.CRASH, Outcome.HANG)


def after_reboot(seen: Observation, now: System, blamed: bool) -> Observation:
    reason = f" ({now.raw['boot_reason']})" if now.raw.get("boot_reason") else ""
    if not blamed:
        return replace(seen, message=f"the device was rebooted{reason}: {seen.message}")
    where = f" in {seen.call}" if seen.call else ""
    return replace(
        seen,
        outcome=Outcome.CRASH,
        message=f"the device rebooted{where}{reason}",
        stages={**seen.stages, seen.stage: Outcome.CRASH} if seen.stage else seen.stages,
    )


def failed_load(error: LoadFailed | RunnerLost, log: str) -> Observation:
    lost = error if isinstance(error, RunnerLost) else None
    return replace(
        at_load(lost.outcome if lost else Outcome.FAIL, str(error)),
        call=error.call,
        signal=lost.signal if lost else None,
        backtrace=lost.backtrace if lost else "",
        log=log,
    )


def api_absent(entry: Entry, reason: str, any_gpu: bool) -> Observation:
    """One API missing is `unsupported`. With none, a run would be green having run nothing."""
    if any_gpu:
        return at_load(Outcome.UNSUPPORTED, reason)
    outcome = Outcome.SKIPPED if entry.optional else Outcome.ERROR
    return Observation(outcome=outcome, message=f"no GPU on any API. {reason}")
