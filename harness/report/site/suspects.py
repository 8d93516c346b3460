"""`harness explain` for each case that fails somewhere now, over all the runs of the site."""

from collections import defaultdict
from collections.abc import Sequence

from harness.report.site.kinds import Json, Palette, code, number
from harness.report.site.night import Night, Trace
from harness.results.cell import VERDICTS
from harness.results.explain import explain
from harness.results.rows import Row

_MOST_SUSPECTS = 5


def explanations(nights: Sequence[Night], standing: Night) -> list[tuple[str, Json]]:
    cases = _failing_cases(standing)
    traces: dict[str, list[tuple[int, Trace]]] = defaultdict(list)
    for at, night in enumerate(nights):
        for trace in night.traces:
            if trace.line[0] in cases:
                traces[trace.line[0]].append((at, trace))
    states: Palette[object] = Palette()
    numbered = [
        [
            [states[device.name, frozenset(setup.facts.items())] for setup in device.setups]
            for device in night.devices
        ]
        for night in nights
    ]
    newest = {
        (device.name, setup.api): setup.facts
        for night in nights
        for device in night.devices
        for setup in device.setups
        if setup.facts
    }
    devices = [(name, facts) for (name, _), facts in newest.items()]
    found = []
    for case, own in traces.items():
        told = explain(_verdicts(own, nights, numbered), devices)
        suspects = [suspect.text for suspect in told.suspects[:_MOST_SUSPECTS]]
        found.append((case, {"suspects": suspects, "notes": told.notes}))
    return found


def _failing_cases(night: Night) -> set[str]:
    failed = {code(at) for at, (look, _, _) in enumerate(night.palette) if look.tone == "failed"}
    return {trace.line[0] for trace in night.traces if not failed.isdisjoint(trace.codes)}


def _verdicts(
    traces: Sequence[tuple[int, Trace]], nights: Sequence[Night], states: list[list[list[int]]]
) -> list[Row]:
    """Oldest first. One that a later run repeats under the same facts adds no evidence."""
    rows = []
    seen: dict[object, set[int]] = defaultdict(set)
    for at, trace in reversed(traces):
        night, had = nights[at], seen[trace.line]
        for place, entry in enumerate(map(number, trace.codes)):
            if entry < 0:
                continue
            look, setup, case_hash = night.palette[entry]
            if states[at][place][setup] not in had and look.outcome in VERDICTS:
                had.add(states[at][place][setup])
                device = night.devices[place]
                rows.append(
                    Row(
                        night.run,
                        device.name,
                        *trace.line,
                        outcome=look.outcome,
                        stage=look.stage,
                        message="",
                        stages={},
                        facts=device.setups[setup].facts,
                        case_hash=trace.hashes[case_hash],
                        flaky=look.flaky,
                        ever_wrong=look.ever_wrong,
                    )
                )
    return rows[::-1]
