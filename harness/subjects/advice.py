"""What log triage adds to a workload that has already failed. It never changes the outcome."""

from collections.abc import Sequence
from dataclasses import replace

from harness.results.cell import Observation, Outcome


def with_advice(seen: Observation, output: Sequence[str]) -> Observation:
    if not seen.outcome.failed or seen.stage_source == "check":
        return seen
    # Its rules are slow to compile, and a run that passes never needs them.
    from harness.triage import triage_text

    # Where a line with an error code failed the cell, earlier complaints are beside the point.
    from_line = seen.outcome is not Outcome.FALLBACK and any(
        seen.message in part for part in output
    )
    found = triage_text([seen.message] if from_line else output)
    if seen.stage_source == "capture" and found.stage != seen.stage:
        # The log speaks of something else than the call that failed.
        return seen
    if found.advice:
        seen = replace(seen, notes=(*seen.notes, f"Try: {found.advice}"))
    if found.cause and not seen.call and found.cause not in seen.message:
        seen = replace(seen, message=f"{seen.message}; the log says: {found.cause}"[:2000])
    # A preset knows only how far the program got, which is the stage of a hang or a fallback.
    preset_knows = seen.stage and seen.outcome in (Outcome.HANG, Outcome.FALLBACK)
    if not found.stage or found.stage == seen.stage or preset_knows:
        return seen
    stages = {stage: outcome for stage, outcome in seen.stages.items() if stage != seen.stage}
    stages[found.stage] = seen.outcome
    return replace(seen, stage=found.stage, stage_source="log", stages=stages)
