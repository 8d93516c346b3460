"""Lets the page compare any two runs without holding a rule of its own.

A diff for every two runs would cost runs squared times cells. A diff is two things, though:
which cells are paired, and the verdict on each pair. Both are small, and both are tabulated here
by asking the code behind `harness diff`.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from harness.report.site.folder import Folder
from harness.report.site.kinds import Json, Look, Palette
from harness.report.site.night import Night
from harness.results.diff import compare
from harness.results.pairing import Column, Paired, Pairer, common_versions

_Roster = Mapping[tuple[object, ...], Column]


def verdict_table(looks: Sequence[Look]) -> Json:
    """`changes[other device][edited][before][after]`, by the `classes` of the two looks.

    It is empty for no change. Two cells that cannot be paired give `removed` among two.
    """
    classes: Palette[Look] = Palette()
    numbers = [classes[look._replace(stages=(), missing=False)] for look in looks]

    def table(device: str, case_hash: str) -> list[list[list[str]]]:
        earlier = [look.example("one", "1") for look in classes]
        later = [look.example(device, case_hash) for look in classes]
        return [
            [[change.kind for change in compare([old], [new]).changes] for new in later]
            for old in earlier
        ]

    return {
        "classes": numbers,
        "added": [compare([], [look.example()]).changes[0].kind for look in classes],
        "changes": [[table(device, edit) for edit in ("1", "2")] for device in ("one", "other")],
    }


def write_links(nights: Sequence[Night], folder: Folder) -> list[str]:
    """For each run and each earlier one, the pairs whose device names or versions differ."""
    rosters = [_rosters(night) for night in nights]
    return [
        folder.shard([_links(earlier, later) for earlier in rosters[:at]])
        for at, later in enumerate(rosters)
    ]


def _rosters(night: Night) -> dict[tuple[str | None, str | None], _Roster]:
    """By API and subject, which a diff of runs never pairs across."""
    columns: dict[tuple[object, ...], Column] = {}
    for one in sorted(night.columns, key=lambda column: column.answered):
        device = night.devices[one.device]
        setup = device.setups[one.setup]
        name = (device.name, setup.api, one.subject, one.version)
        columns[name] = Column(*name, setup.facts, one.answered)
    rosters: dict[tuple[str | None, str | None], dict[tuple[object, ...], Column]]
    rosters = defaultdict(dict)
    for column in columns.values():
        identity = (column.device, column.version, column.facts.get("device_id"))
        rosters[column.api, column.subject][identity] = column
    return dict(rosters)


def _links(
    earlier: Mapping[tuple[str | None, str | None], _Roster],
    later: Mapping[tuple[str | None, str | None], _Roster],
) -> list[object]:
    links: list[object] = []
    for group, old in earlier.items():
        new = later.get(group, {})
        before = [column for name, column in old.items() if name not in new]
        after = [column for name, column in new.items() if name not in old]
        stayed = common_versions(old.values(), new.values())
        for pair in Pairer(nearest=False).pair(before, after, stayed).pairs:
            ends = [(one.device, one.version) for one in (before[pair.before], after[pair.after])]
            if ends[0] != ends[1] or pair.paired != Paired.DEVICE:
                apart = ends[0][0] != ends[1][0] and pair.paired != Paired.DEVICE
                links.append((group, ends, pair.paired, apart))
    return links
