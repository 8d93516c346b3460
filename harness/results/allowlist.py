"""Whether a case works on a phone. The allow list, the site and `explain` all ask `allow_lists`.

docs/how-to/allowlist.md has the rules. Pure.
"""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property, lru_cache

from harness.results import models
from harness.results.cell import Api, Fact, Outcome, was_edited
from harness.results.diff import state
from harness.results.order import natural, natural_parts, version_order
from harness.results.rows import Seen, proven_outcome
from harness.results.selector import text_of
from harness.results.suspects import size_text

Match = tuple[tuple[str, Fact], ...]
"""What an app can read of a phone, as pairs of a key and a value. It lacks what is not known."""

# The key in a rule, and the fact behind it. In a cell, "device" is the name in the inventory.
_READABLE = {
    "manufacturer": "manufacturer",
    "model": "model",
    "device": "codename",
    "soc": "soc",
    "android": "android",
    "sdk": "sdk",
    "gpu": "gpu",
    "driver": "driver",
    "gpu_string": "gpu_string",
    "driver_string": "driver_string",
}
MATCH_KEYS = (*_READABLE, "api")
SILENT = (Outcome.ERROR, Outcome.SKIPPED)
"""These say nothing of the GPU. Every other outcome is an answer, an unknown one too."""


class Access(StrEnum):
    """What an allow list says of a device. The most cautious comes first."""

    DENY = "deny"
    UNKNOWN = "unknown"
    ALLOW = "allow"


@dataclass(frozen=True, eq=False)
class Track:
    """What one device showed of one version, through one API, while its `match` stayed the same."""

    match: Match
    last: Seen
    passes: tuple[Seen, ...] = ()
    failures: tuple[Seen, ...] = ()
    others: tuple[Seen, ...] = ()
    """Answers that are neither, such as `unverified`."""
    silence: str = ""
    """Why it has none of the three."""

    @cached_property
    def on_hardware(self) -> bool:
        return not (self.last.facts.get("software") or self.last.facts.get("compile_only"))

    @property
    def runs(self) -> int:
        return len(self.passes) + len(self.failures) + len(self.others)


@dataclass(frozen=True, eq=False)
class Rule:
    match: Match
    verdict: Access
    reason: str
    tracks: tuple[Track, ...]
    """The evidence: those of every device that `match` may describe."""

    @property
    def devices(self) -> list[str]:
        return sorted({track.last.device for track in self.tracks}, key=natural)

    @cached_property
    def passing(self) -> list[Track]:
        """The tracks of devices that always passed, even if an identical device failed."""
        spoilt = {track.last.device for track in self.tracks if track.failures or track.others}
        return [track for track in self.tracks if track.passes and track.last.device not in spoilt]

    @property
    def deciding(self) -> list[Seen]:
        """Each track's newest cell of the kind that gave the verdict."""
        for kind in ("failures", "others", "passes"):
            cells = [getattr(track, kind)[-1] for track in self.tracks if getattr(track, kind)]
            if cells:
                return cells
        return [track.last for track in self.tracks]


@dataclass(frozen=True)
class AllowList:
    subject: str | None
    version: str | None
    rules: Sequence[Rule]
    tracks: Sequence[Track]
    """With those of software and compile-only devices, which give no rule."""

    @property
    def passing(self) -> list[Track]:
        return [track for rule in self.rules for track in rule.passing]


def allow_lists(
    tracks: Iterable[Track],
    declared: Mapping[str, Sequence[str]] | None = None,
    min_speedup: float | None = None,
) -> list[AllowList]:
    """For the tracks of one case: a list for each version of each subject, oldest first."""
    groups: dict[str | None, dict[str | None, list[Track]]] = defaultdict(lambda: defaultdict(list))
    for track in tracks:
        groups[track.last.subject][track.last.version].append(track)
    lists = []
    for subject in sorted(groups, key=natural):
        by_version = groups[subject]
        named = version_order(filter(None, by_version), (declared or {}).get(subject or "", ()))
        for version in (None, *named):
            if version in by_version:
                own = by_version[version] + _failures_as_respelt(version, by_version)
                lists.append(_allow_list(subject, version, own, min_speedup))
    return lists


def _failures_as_respelt(
    version: str | None, by_version: Mapping[str | None, Sequence[Track]]
) -> list[Track]:
    """A failure that another rack recorded for "v2.0" counts against "2.0" too."""
    parts = natural_parts(version or "")
    others = [one for one in by_version if one != version and natural_parts(one or "") == parts]
    return [track for other in others for track in by_version[other] if track.failures]


def tracks_of(cells: Sequence[Seen], runs: int | None = None) -> list[Track]:
    """Groups one case's cells, given oldest first, into tracks.

    `runs` keeps only each device's last few answers.
    """
    hashes = {c.api: c.case_hash for c in cells if c.case_hash and c.outcome not in SILENT}
    columns: dict[tuple[object, ...], list[Seen]] = defaultdict(list)
    for cell in cells:
        columns[cell.device, cell.api, cell.subject, cell.version].append(cell)
    return [
        track
        for column in columns.values()
        for track in column_tracks(column, hashes.get(column[0].api), runs)
    ]


def column_tracks(
    cells: Sequence[Seen], case_hash: str | None, runs: int | None = None
) -> list[Track]:
    """For the cells of one device, API and version. `case_hash` is that of the case today."""
    answers = [cell for cell in cells if _answers(cell)]
    if not answers:
        described = [cell for cell in cells if cell.facts] or cells
        return [Track(_match(described[-1]), cells[-1], silence=f"no answer: {cells[-1].outcome}")]
    current = [cell for cell in answers if not was_edited(cell.case_hash, case_hash)]
    if was_edited(answers[-1].case_hash, case_hash):
        # An edit voids a pass at once, but a failure only when the device has run the case again.
        last = answers[-1]
        if _failed(last):
            current.append(last)
        elif not current:
            return [Track(_match(last), last, silence="ran only before the case was edited")]
    groups: dict[Match, list[Seen]] = defaultdict(list)
    facts: object = None
    match: Match = ()
    if runs:
        current = current[-runs:]
    for cell in current:
        if cell.facts is not facts and cell.facts != facts:
            facts, match = cell.facts, _match(cell)
        groups[match].append(cell)
    return [_track(match, group) for match, group in groups.items()]


def least_ram(tracks: Iterable[Track]) -> int | None:
    """Returns the least RAM among these tracks. Devices without a GPU do not count."""
    sizes = (track.last.facts.get("ram_bytes") for track in tracks if track.on_hardware)
    return min((size for size in sizes if isinstance(size, int)), default=None)


def oldest_drivers(tracks: Iterable[Track]) -> list[tuple[str, str]]:
    """Returns the oldest driver for each GPU family and API. Versions compare only within one."""
    drivers: dict[str, set[str]] = defaultdict(set)
    for track in tracks:
        facts, api = track.last.facts, track.last.api
        if facts.get("driver") not in (None, ""):
            family = str(facts.get("family") or facts.get("gpu") or "an unnamed GPU")
            if api:
                family += f" ({api})"
            drivers[family].add(text_of(facts["driver"]))
    return [(family, min(drivers[family], key=natural)) for family in sorted(drivers)]


def seen_to_pass(tracks: Sequence[Track], version: str | None = None) -> list[str]:
    """The least RAM and the oldest drivers among passing tracks, as sentences."""
    ram, drivers = least_ram(tracks), oldest_drivers(tracks)
    passing = f"seen to pass {version}" if version else "seen to pass"
    notes = []
    if ram is not None:
        notes.append(f"Least RAM {passing}: {size_text(ram)}.")
    if drivers:
        oldest = "; ".join(f"{driver} on {family}" for family, driver in drivers)
        notes.append(f"Oldest driver {passing}: {oldest}.")
    return notes


def speedup(tracks: Iterable[Track]) -> float | None:
    """How many times faster than its CPU the slowest device ran the model, by its median run."""
    medians = []
    for track in tracks:
        ratios = [ratio for ratio in map(_speedup, track.passes) if ratio is not None]
        if ratios:
            medians.append(statistics.median(ratios))
    return min(medians, default=None)


def _speedup(cell: Seen) -> float | None:
    values = {one.name: one.value for one in cell.measurements if 0 < one.value < math.inf}
    if models.INFERENCE in values and models.CPU_INFERENCE in values:
        return values[models.CPU_INFERENCE] / values[models.INFERENCE]
    return None


def _failed(cell: Seen) -> bool:
    """Counts a flaky failure too, since an app's user would meet it."""
    return cell.flaky or cell.ever_wrong or cell.outcome.failed


def _answers(cell: Seen) -> bool:
    return cell.outcome not in SILENT or _failed(cell)


def _match(cell: Seen) -> Match:
    pairs = [(key, cell.facts.get(fact)) for key, fact in _READABLE.items()]
    return tuple(pair for pair in (*pairs, ("api", cell.api)) if pair[1] not in (None, ""))


def _track(match: Match, cells: Sequence[Seen]) -> Track:
    passes, failures, others = [], [], []
    for cell in cells:
        if _failed(cell):
            failures.append(cell)
        elif proven_outcome(cell) == Outcome.PASS:
            passes.append(cell)
        else:
            others.append(cell)
    return Track(match, cells[-1], tuple(passes), tuple(failures), tuple(others))


def _allow_list(
    subject: str | None, version: str | None, tracks: Sequence[Track], min_speedup: float | None
) -> AllowList:
    real = [track for track in tracks if track.on_hardware]
    rules = [
        _rule(match, tuple(real[at] for at in evidence), min_speedup)
        for match, evidence in _combinations(tuple((t.last.device, t.match) for t in real))
    ]
    return AllowList(subject, version, rules, tracks)


@lru_cache(maxsize=256)
def _combinations(seen: tuple[tuple[str, Match], ...]) -> list[tuple[Match, list[int]]]:
    """Each combination that gets a rule, and which of the `seen` are evidence for it.

    A cell may lack facts: it crashed before the driver named itself, or an older release recorded
    it. It counts wherever the facts that it has agree, so a gap can never hide a failure.
    """
    texts = [{key: text_of(value) for key, value in match} for _, match in seen]
    of_device: dict[str, list[int]] = defaultdict(list)
    for at, (device, _) in enumerate(seen):
        of_device[device].append(at)
    found: dict[frozenset[tuple[str, str]], tuple[Match, list[int]]] = {}
    for at, (device, match) in enumerate(seen):
        own, name = texts[at], frozenset(texts[at].items())
        has_fuller = any(own.items() < texts[other].items() for other in of_device[device])
        if name in found or has_fuller or not _names_hardware(own):
            continue
        agreeing = [other for other, text in enumerate(texts) if _agree(own, text)]
        # A cell that does not say what it ran on speaks only for its own device.
        devices = {seen[other][0] for other in agreeing if _names_hardware(texts[other])}
        found[name] = match, [other for other in agreeing if seen[other][0] in devices]
    return sorted(found.values(), key=lambda one: [natural(text_of(value)) for _, value in one[0]])


def _names_hardware(match: Mapping[str, str]) -> bool:
    return "model" in match or "gpu" in match


def _agree(one: Mapping[str, str], other: Mapping[str, str]) -> bool:
    return all(other.get(key, value) == value for key, value in one.items())


@lru_cache(maxsize=16384)
def _rule(match: Match, tracks: tuple[Track, ...], min_speedup: float | None) -> Rule:
    """Returns the rule for these tracks. Cached, since most cases on the site share them."""
    return Rule(match, *_judge(match, tracks, min_speedup), tracks)


def _judge(match: Match, tracks: Sequence[Track], min_speedup: float | None) -> tuple[Access, str]:
    runs = sum(track.runs for track in tracks)
    failures = [cell for track in tracks for cell in track.failures]
    if failures:
        return Access.DENY, _reason(map(state, failures), runs)
    others = [cell for track in tracks for cell in track.others]
    if others:
        return Access.UNKNOWN, _reason((str(proven_outcome(cell)) for cell in others), runs)

    # A pass with fewer facts may have been on another driver, so it allows nothing by itself.
    own = [track for track in tracks if _covers(track.match, match)]
    passed = [track for track in own if track.passes]
    if not passed:
        return Access.UNKNOWN, own[0].silence
    doubts = [_doubt(track.last) for track in passed]
    if all(doubts):
        return Access.UNKNOWN, doubts[0]
    if min_speedup is not None:
        measured = speedup(passed)
        if measured is None:
            return Access.UNKNOWN, "passes, but was not timed against the CPU"
        if measured < min_speedup:
            return Access.DENY, f"passes, but at {measured:.3g}x the CPU's speed"
    return Access.ALLOW, _reason(["pass"] * runs, runs)


@lru_cache(maxsize=4096)
def _covers(fuller: Match, match: Match) -> bool:
    texts = {key: text_of(value) for key, value in fuller}
    return all(texts.get(key) == text_of(value) for key, value in match)


def _doubt(cell: Seen) -> str:
    """Why this pass does not show what an app would get, or "" where it does."""
    in_app = cell.facts.get("context") == "app"
    if in_app and not cell.facts.get("driver"):
        return "passes, but on a driver that is not known"
    if not in_app and cell.api == Api.OPENCL and cell.facts.get("app_opencl") is False:
        return "passes from the shell, but this phone hides OpenCL from apps"
    return ""


def _reason(states: Iterable[str], runs: int) -> str:
    """Such as "crash in compile, in 7 of 7 runs"."""
    counts = Counter(states)
    ranked = sorted(counts, key=lambda text: (-counts[text], text))
    return f"{' or '.join(ranked)}, in {counts.total():,} of {runs:,} run{'s' * (runs != 1)}"
