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
    """Whether the attempt may have left the GPU unusable for the next case."""
    lost_work = seen.outcome == Outcome.FAIL and seen.stage == Stage.EXECUTION
    return lost_work or seen.outcome in (Outcome.CRASH, Outcome.HANG)


def after_reboot(seen: Observation, now: System, blamed: bool) -> Observation:
    """A reboot is a crash if the case is `blamed` for it. Otherwise it is only mentioned."""
    reason = f" ({now.raw['boot_reason']})" if now.raw.get("boot_reason") else ""
    if not blamed:
        return replace(seen, message=f"the device was rebooted{reason}: {seen.message}")
    where = f" in {seen.call}" if seen.call else ""
    stages = dict(seen.stages)
    if seen.stage:
        stages[seen.stage] = Outcome.CRASH
    message = f"the device rebooted{where}{reason}"
    return replace(seen, outcome=Outcome.CRASH, message=message, stages=stages)


def failed_load(error: LoadFailed | RunnerLost, log: str) -> Observation:
    if isinstance(error, RunnerLost):
        seen = at_load(error.outcome, str(error))
        seen = replace(seen, signal=error.signal, backtrace=error.backtrace)
    else:
        seen = at_load(Outcome.FAIL, str(error))
    return replace(seen, call=error.call, log=log)


def api_absent(entry: Entry, reason: str, any_gpu: bool) -> Observation:
    """One API missing is `unsupported`. With none, a run would be green having run nothing."""
    if any_gpu:
        return at_load(Outcome.UNSUPPORTED, reason)
    outcome = Outcome.SKIPPED if entry.optional else Outcome.ERROR
    return Observation(outcome=outcome, message=f"no GPU on any API. {reason}")
