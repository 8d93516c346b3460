"""`harness explain` for each case that fails somewhere now."""

from functools import cache
from operator import attrgetter

from harness.report.site.kinds import Json, code
from harness.report.site.night import Night
from harness.report.site.stories import Stories, Story
from harness.results.explain import explain

_MOST_SUSPECTS = 5


def explanations(stories: Stories, standing: Night) -> list[tuple[str, Json]]:
    newest = {
        (device.name, setup.api): {**setup.facts, "api": setup.api}
        for night in stories.nights
        for device in night.devices
        for setup in device.setups
        if setup.facts
    }
    devices = [(name, facts) for (name, _), facts in newest.items()]

    @cache
    def explained(own: tuple[Story, ...]) -> Json:
        rows = [row for story in own for row in story.turning_points]
        # The least RAM depends on the version, so a cell's panel takes it from the allow list.
        told = explain(sorted(rows, key=attrgetter("offset")), devices, lists=())
        suspects = [suspect.text for suspect in told.suspects[:_MOST_SUSPECTS]]
        return {"suspects": suspects, "notes": told.notes}

    return [(case, explained(stories.of(case))) for case in _failing_cases(standing)]


def _failing_cases(night: Night) -> list[str]:
    failed = {code(at) for at, (look, _, _) in enumerate(night.palette) if look.tone == "failed"}
    return sorted({trace.line[0] for trace in night.traces if not failed.isdisjoint(trace.codes)})
