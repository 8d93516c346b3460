"""Which facts separate the cells where a case fails from those where it passes."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from harness.results.allowlist import (
    AllowList,
    Track,
    allow_lists,
    least_ram,
    oldest_drivers,
    seen_to_pass,
    tracks_of,
)
from harness.results.cell import VERDICTS, Fact, Outcome, Stage
from harness.results.evidence import Evidence, gibibytes, passes
from harness.results.order import natural
from harness.results.profile import without_aliases
from harness.results.regression import fails, unanswered
from harness.results.rows import Seen
from harness.results.selector import listing
from harness.results.suspects import Sample, Suspect, find_suspects

_TWINS = ("model", "gpu", "driver", "build", "android", "context", "api", "subject", "version")
_MOST_VERSIONS = 3
_ANSWERS = VERDICTS - {Outcome.UNSUPPORTED, Outcome.UNVERIFIED}
_COMPILER_STAGES = (Stage.LOAD, Stage.COMPILE)
_NO_ANSWER = {
    Outcome.UNVERIFIED: "their results are unverified",
    Outcome.PASS: "they only compile, and the failure comes later",
}


@dataclass(frozen=True)
class Explanation:
    failing: int
    passing: int
    suspects: Sequence[Suspect] = ()
    """Best first."""
    indistinguishable: Sequence[Suspect] = ()
    """Those that fit the data exactly as well as the best one, which is the first of them."""
    bad_units: Sequence[str] = ()
    software_fails: Sequence[str] = ()
    least_ram_bytes: int | None = None
    """This and the drivers are of the newest version."""
    oldest_drivers: Sequence[tuple[str, str]] = ()
    """The oldest driver seen to pass, for each GPU family and API."""
    notes: Sequence[str] = ()
    """All of the above but the suspects, as sentences."""
    lists: Sequence[AllowList] = ()


def _names(cells: Iterable[Seen]) -> str:
    return listing(sorted({cell.device for cell in cells}, key=natural), 8)


def _about_time(evidence: Evidence, dropped: Sequence[Seen]) -> Iterator[str]:
    turns = evidence.turns
    if turns:
        passed, failed = turns[0]
        yield (
            f"{_names(failure for _, failure in turns)} passed before with the same facts "
            f"({passed.device} in {passed.run}, then failed in {failed.run}). So what changed is "
            "not among the facts: look at the model, the engine and their files."
        )
    if dropped:
        yield f"Left out, as their passes are older than that first failure: {_names(dropped)}."
    left_out = set(map(id, dropped))
    old = [cell for cell in evidence.unconfirmed() if id(cell) not in left_out]
    if old:
        yield f"The passes of {_names(old)} are older than the first failure. Run it there again."


def _changed_settings(cells: Sequence[Seen]) -> Iterator[str]:
    """Devices that passed, and fail with nothing changed but their entry."""

    def but_settings(cell: Seen) -> tuple[object, ...]:
        facts = without_aliases(cell.facts) | {"settings": None, "ram_bytes": gibibytes(cell.facts)}
        return cell.key, frozenset(facts.items())

    passed = {but_settings(cell) for cell in cells if passes(cell)}
    changed = [cell for cell in cells if fails(cell) and but_settings(cell) in passed]
    if changed:
        yield (
            f"{_names(changed)} passed with other settings in devices.yaml (`env`, `gpu` or "
            "`runner`) and the same facts otherwise."
        )


def _left_out(cells: Sequence[Seen], used: Sequence[Seen]) -> Iterator[str]:
    """Names the devices that gave no evidence, so that no reader takes them to be covered."""
    heard = {cell.device for cell in used} | {cell.facts.get("device_id") for cell in used} - {None}
    others = [c for c in cells if c.device not in heard and c.facts.get("device_id") not in heard]
    stale = {cell.device for cell in others if cell.outcome in VERDICTS}
    dead = {cell.device for cell in others if unanswered(cell)} - stale
    for why, devices in (("ran only before the case was edited", stale), ("gave no answer", dead)):
        if devices:
            yield f"Left out, as they {why}: {listing(sorted(devices, key=natural), 8)}."


def _answers(used: Sequence[Seen]) -> list[Seen]:
    """The cells that failed, or got past the place where others did."""
    failures = [cell for cell in used if fails(cell)]
    in_reach = not failures or any(cell.stage in _COMPILER_STAGES for cell in failures)
    # A case ends at the same read on every compile-only device, so among them a compile is enough.
    only_compilers = bool(failures) and all(cell.facts.get("compile_only") for cell in failures)

    def answers(cell: Seen) -> bool:
        if not cell.facts.get("compile_only"):
            return cell.outcome in _ANSWERS
        if cell.outcome == Outcome.UNVERIFIED:
            return only_compilers and cell.stages.get(Stage.COMPILE) == Outcome.PASS
        return in_reach and cell.outcome in _ANSWERS

    return [cell for cell in used if fails(cell) or answers(cell)]


def _sample(cell: Seen) -> Sample:
    line = {"api": cell.api, "subject": cell.subject, "version": cell.version}
    named = without_aliases(cell.facts) | line
    facts = {name: value for name, value in named.items() if value not in (None, "")}
    facts.pop("device_id", None)
    return Sample(cell.device, facts, fails(cell))


def explain(
    cells: Iterable[Seen],
    others: Iterable[tuple[str, Mapping[str, Fact]]] = (),
    lists: Sequence[AllowList] | None = None,
) -> Explanation:
    """For the cells of one case, oldest first. `others` are devices that could still run it.

    The least RAM and the oldest drivers come from `lists`, by default those of these cells.
    """
    every = list(cells)
    if lists is None:
        lists = allow_lists(tracks_of(every))
    evidence = Evidence(every)
    used = evidence.latest
    dropped = evidence.outdated()
    if len(dropped) < sum(map(passes, used)):
        # Some device still passes, so the change does not break them all.
        dropped = []
    left_out = set(map(id, dropped))
    answers = _answers(used)
    counted = [cell for cell in answers if id(cell) not in left_out]
    samples = [_sample(cell) for cell in counted if fails(cell) or not cell.flaky]
    failing = [sample for sample in samples if sample.failed]
    passing = [sample for sample in samples if not sample.failed]
    lone = _failing_alone(samples)
    suspects = find_suspects([sample for sample in samples if sample not in lone])
    earlier = [_sample(passed).facts for passed, _ in evidence.turns]
    suspects = [
        replace(one, passed_before=sum(bool(one.covers(facts)) for facts in earlier))
        for one in suspects
    ]
    units = sorted({sample.device for sample in lone}, key=natural)
    if units:
        suspects.append(
            Suspect(("device",), tuple((u,) for u in units), len(lone), len(failing), 0)
        )
    tied = [one for one in suspects if one.fits_like(suspects[0])]
    if len(tied) == 1:
        tied = []
    software = sorted({one.device for one in failing if one.facts.get("software") is True})

    notes = list(_overall(len(failing), len(passing), len(counted) - len(samples), bool(suspects)))
    notes += _about_time(evidence, dropped)
    notes += _changed_settings(used)
    notes += _left_out(every, used)
    answered = set(map(id, answers))
    for outcome, why in _NO_ANSWER.items():
        silent = [cell for cell in used if cell.outcome == outcome and id(cell) not in answered]
        if silent:
            notes.append(f"Left out, as {why}: {_names(silent)}.")
    if tied:
        tried = {sample.device for sample in samples}
        untried = [(name, facts) for name, facts in others if name not in tried]
        if not any(sample.facts.get("compile_only") for sample in failing):
            # Mesa's compiler runs nothing, and does not have the faults of a vendor's.
            untried = [(name, facts) for name, facts in untried if not facts.get("compile_only")]
        notes += _settle(tied, untried)
    notes += [
        f"{unit} fails alone while identical devices pass: likely a bad unit." for unit in units
    ]
    if software:
        notes.append(_software_note(software, samples))
    compilers = sorted({one.device for one in samples if one.facts.get("compile_only")})
    if compilers:
        notes.append(f"Only Mesa's compiler, and no phone: {listing(compilers, 8)}.")
    for one in lists[-_MOST_VERSIONS:]:
        notes += seen_to_pass(_passing(one), _title(one, lists))
    newest = _passing(lists[-1]) if lists else []
    ram, drivers = least_ram(newest), oldest_drivers(newest)
    return Explanation(
        len(failing), len(passing), suspects, tied, units, software, ram, drivers, notes, lists
    )


def _passing(found: AllowList) -> list[Track]:
    """Returns the passing tracks. Software drivers count only where no GPU ran the case."""
    if found.rules:
        return found.passing
    clean = [one for one in found.tracks if one.passes and not one.failures and not one.others]
    return [one for one in clean if not one.last.facts.get("compile_only")]


def _title(found: AllowList, lists: Sequence[AllowList]) -> str | None:
    if len({one.subject for one in lists}) > 1:
        return " ".join(filter(None, (found.subject, found.version)))
    return found.version


def _overall(failing: int, passing: int, flaky: int, explained: bool) -> Iterator[str]:
    if not failing and not passing:
        yield "No cell has passed or failed, so there is nothing to go on."
    elif not failing:
        yield "It fails nowhere, so there is nothing to explain."
    elif not passing:
        yield "It fails everywhere that it ran, so no fact stands out."
    elif not explained:
        yield "No fact, alone or in a pair, separates the failing cells from the passing ones."
    if flaky:
        yield f"Flaky cells left out: {flaky}."


def _failing_alone(samples: Sequence[Sample]) -> set[Sample]:
    twins: dict[tuple[Fact, ...], list[Sample]] = defaultdict(list)
    for sample in samples:
        if "model" in sample.facts and sample.facts.get("software") is not True:
            size = gibibytes(sample.facts)
            twins[*(sample.facts.get(name) for name in _TWINS), size].append(sample)
    lone = set()
    for group in twins.values():
        failed = {sample.device for sample in group if sample.failed}
        passed = {sample.device for sample in group if not sample.failed}
        same = all(_alike(sample, group[0]) for sample in group)
        if len(failed) == 1 and passed - failed and same:
            lone |= {sample for sample in group if sample.failed}
    return lone


def _alike(one: Sample, other: Sample) -> bool:
    shared = (one.facts.keys() & other.facts.keys()) - {"ram_bytes"}
    return all(one.facts[name] == other.facts[name] for name in shared)


def _software_note(devices: Sequence[str], samples: Sequence[Sample]) -> str:
    software = [sample for sample in samples if sample.facts.get("software") is True]
    results: dict[tuple[Fact, ...], set[bool]] = defaultdict(set)
    for sample in software:
        results[sample.facts.get("api"), sample.facts.get("version")].add(sample.failed)
    if {True} not in results.values():
        return f"It fails on a software driver ({listing(devices)}), but passes on another."
    gpus = [sample.failed for sample in samples if sample.facts.get("software") is not True]
    if gpus and not any(gpus):
        return (
            f"It fails only on the reference software driver ({listing(devices)}): that driver's "
            "fault, or one in the kernel that the GPUs forgive."
        )
    return (
        f"It fails on the reference software driver too ({listing(devices)}): "
        "likely the kernel's fault, not a GPU driver's."
    )


def _settle(tied: Sequence[Suspect], others: Sequence[tuple[str, Mapping[str, Fact]]]) -> list[str]:
    best, rivals = tied[0], tied[1:]
    telling = Counter(
        device
        for device, facts in others
        for one, other in combinations(tied, 2)
        if {one.covers(facts), other.covers(facts)} == {True, False}
    )
    if telling:
        advice = f"Running it on {telling.most_common(1)[0][0]} would help to settle it."
    else:
        advice = (
            f"A device with {best.condition} but not {rivals[0].condition}, or the other way "
            "round, would settle it."
        )
    names = listing([rival.condition for rival in rivals], 6)
    return [f"The data cannot tell {best.condition} apart from {names}. {advice}"]
