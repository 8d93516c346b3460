"""The shards that span runs: each row's history, each device's, and the list of benchmarks."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import msgspec

from harness.report.site.earlier import Earlier
from harness.report.site.folder import Folder
from harness.report.site.kinds import Json, Look, Palette, exact
from harness.report.site.night import BUCKETS, Device, Measured, Night, bucket
from harness.report.site.roster import Known, Roster
from harness.results.cell import Api
from harness.results.deletions import Line
from harness.results.diff import updated
from harness.results.order import natural, version_order
from harness.results.series import Series

_BUCKET_BYTES = 200_000


def write_history(
    nights: Sequence[Night], earlier: Earlier, roster: Roster, looks: Palette[Look], folder: Folder
) -> str:
    by_line: dict[Line, list[object]] = {line: [] for line in earlier}
    size = 0
    for at, night in enumerate(nights):
        for trace in night.traces:
            by_line.setdefault(trace.line, []).append((at, trace.codes, msgspec.Raw(trace.metrics)))
            size += len(trace.codes) + len(trace.metrics)
    buckets: list[list[object]] = [[] for _ in range(min(BUCKETS, 1 + size // _BUCKET_BYTES))]
    for line, traces in by_line.items():
        before = [
            (device, [(run, looks[look]) for run, look in told])
            for device, told in earlier.get(line, {}).items()
        ]
        buckets[bucket(line[0]) % len(buckets)].append((line, traces, before))
    rosters = [[roster.today(night.run, one.name) for one in night.devices] for night in nights]
    return folder.shard({"buckets": [folder.shard(one) for one in buckets], "rosters": rosters})


def device_histories(
    nights: Sequence[Night], standing: Night, roster: Roster, folder: Folder
) -> list[Json]:
    """Every device under its newest name, with its newest facts and its counts by run."""
    records: dict[str, list[tuple[int, Device]]] = defaultdict(list)
    # The standing comes first, as -1: it adds only what is older than the runs of the site.
    for at, night in enumerate([standing, *nights], -1):
        for device in night.devices:
            records[roster.today(night.run, device.name)].append((at, device))
    positions = {night.run: at for at, night in enumerate(nights)}
    series = [roster.series[night.run] for night in nights]
    return [
        _device(name, roster.known[name], records[name], positions, folder)
        | {"trend": _trend(records[name], series)}
        for name in sorted(records, key=natural)
    ]


def _trend(records: Sequence[tuple[int, Device]], series: Sequence[Series]) -> list[int]:
    """The runs of the device's main series. One case that passes by hand is no rate of 100%."""
    cells: Counter[Series] = Counter()
    for at, device in records:
        if at >= 0:
            cells[series[at]] += sum(device.counts.values())
    main = max(cells, key=cells.__getitem__, default=None)
    return [at for at, _ in records if at >= 0 and series[at] == main]


def _device(
    name: str,
    known: Known,
    records: Sequence[tuple[int, Device]],
    positions: Mapping[str, int],
    folder: Folder,
) -> Json:
    standing: Counter[str] = Counter()
    profiles: dict[Api, str] = {}
    measured: dict[tuple[object, ...], list[Measured]] = {}
    for at, device in records:
        if at < 0:
            standing.update(device.counts)
        # A run on one API, or of a few cases, replaces only what it has itself.
        profiles |= device.profiles
        newer: dict[tuple[object, ...], list[Measured]] = defaultdict(list)
        for one in device.measured:
            newer[*one.line[:3], one.name].append(one)
        measured |= newer
    limits = [_limit(one, known) for own in measured.values() for one in own]
    limits.sort(key=lambda one: one["limit"])
    updates: dict[tuple[int, tuple[object, ...]], list[Api | None]] = defaultdict(list)
    for run, api, moved in known.updates:
        if run in positions:
            updates[positions[run], tuple((fact, *pair) for fact, pair in moved.items())].append(
                api
            )
    return {
        "name": name,
        "formerly": sorted({device.name for _, device in records} - {name}, key=natural),
        "apis": list(known.facts),
        "facts": [exact(facts) for facts in known.facts.values()],
        "answered": known.answered,
        "runs": [(at, device.counts) for at, device in records if at >= 0],
        "standing": standing or None,
        "updates": [
            {"run": at, "apis": apis, "shifts": shifts} for (at, shifts), apis in updates.items()
        ],
        "profiles": list(profiles.values()),
        "measured": folder.shard(limits) if limits else None,
    }


def _limit(one: Measured, known: Known) -> Json:
    """`since` is the updates that the device has taken since, which may have moved the limit."""
    moved = updated(one.facts, known.facts.get(one.line[1], {}))
    told = {
        name: getattr(one, name) for name in ("run", "device", "name", "value", "unit", "limit")
    }
    return told | {
        "row": _row(one.line),
        "notes": one.notes,
        "since": [(fact, *pair) for fact, pair in moved.items()],
    }


def _row(line: Line) -> Json:
    return dict(zip(("case", "api", "subject", "version"), line, strict=True))


def list_metrics(nights: Sequence[Night], declared: Mapping[str, Sequence[str]]) -> list[Json]:
    """Rates first and then timings, since those are what people come for."""
    metrics = {metric[:3]: metric[3] for night in nights for metric in night.metrics}
    seen: dict[str | None, set[str]] = defaultdict(set)
    for (_, _, subject, version), _, _ in metrics:
        if version:
            seen[subject].add(version)
    ranks: dict[tuple[str | None, str | None], int] = {
        (subject, version): rank
        for subject, versions in seen.items()
        for rank, version in enumerate(version_order(versions, declared.get(subject or "", ())))
    }

    def order(metric: tuple[Line, str, str]) -> tuple[object, ...]:
        line, better = metric[0], metrics[metric]
        return not better, better != "higher", natural(line[0]), ranks.get(line[2:], -1)

    return [
        {
            "row": _row(line) | {"bucket": bucket(line[0])},
            "name": name,
            "unit": unit,
            "better": metrics[line, name, unit],
        }
        for line, name, unit in sorted(metrics, key=order)
    ]
