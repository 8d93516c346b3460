"""The shards that span runs: each row's history, each device's, and the list of benchmarks."""

from collections import defaultdict
from collections.abc import Sequence

import msgspec

from harness.report.site.folder import Folder
from harness.report.site.kinds import Json
from harness.report.site.night import BUCKETS, Night, Setup, bucket
from harness.results.cell import Api
from harness.results.deletions import Line
from harness.results.diff import updated
from harness.results.order import natural

_BUCKET_BYTES = 200_000


def write_history(nights: Sequence[Night], folder: Folder) -> str:
    by_line: dict[Line, list[object]] = defaultdict(list)
    size = 0
    for at, night in enumerate(nights):
        for trace in night.traces:
            by_line[trace.line].append((at, trace.codes, msgspec.Raw(trace.metrics)))
            size += len(trace.codes) + len(trace.metrics)
    buckets: list[list[object]] = [[] for _ in range(min(BUCKETS, 1 + size // _BUCKET_BYTES))]
    for line, traces in by_line.items():
        buckets[bucket(line[0]) % len(buckets)].append((line, traces))
    return folder.shard(
        {
            "buckets": [folder.shard(one) for one in buckets],
            "rosters": [[device.name for device in night.devices] for night in nights],
        }
    )


def device_histories(nights: Sequence[Night], standing: Night) -> list[Json]:
    """Every device with its newest facts and profiles, its counts by run and its updates."""
    found: dict[str, Json] = {}
    newest: dict[str, dict[Api | None, Setup]] = defaultdict(dict)
    for at, night in enumerate(nights):
        for device in night.devices:
            known = found.setdefault(device.name, {"name": device.name, "runs": [], "updates": []})
            known["runs"].append((at, device.counts))
            if device.profiles:
                known["profiles"] = device.profiles
            if device.measured:
                known["measured"] = (at, device.measured)
            now = {setup.api: setup for setup in device.setups if setup.facts}
            updates: dict[tuple[object, ...], list[Api | None]] = defaultdict(list)
            for api, setup in now.items():
                before = newest[device.name].get(api)
                if before and (moved := updated(before.facts, setup.facts)):
                    updates[tuple((name, *pair) for name, pair in moved.items())].append(api)
            known["updates"] += [
                {"run": at, "apis": apis, "shifts": shifts} for shifts, apis in updates.items()
            ]
            newest[device.name] |= now
    for device in standing.devices:
        if device.name in found:
            found[device.name]["standing"] = device.counts
    return [
        found[name]
        | {"apis": list(newest[name]), "facts": [one.facts for one in newest[name].values()]}
        for name in sorted(found, key=natural)
    ]


def list_metrics(nights: Sequence[Night]) -> list[Json]:
    """Rates first and then timings, since those are what people come for."""
    metrics = {metric[:3]: metric[3] for night in nights for metric in night.metrics}
    return [
        {
            "row": dict(zip(("case", "api", "subject", "version"), line, strict=True))
            | {"bucket": bucket(line[0])},
            "name": name,
            "unit": unit,
            "better": better,
        }
        for (line, name, unit), better in sorted(
            metrics.items(),
            key=lambda item: (not item[1], item[1] != "higher", natural(item[0][0][0])),
        )
    ]
