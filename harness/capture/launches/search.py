"""Finds the first launch on which a suspect device differs from a reference."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from harness.capture.launches.bench import Bench, CannotRun, declared_by
from harness.capture.launches.compare import Grade, Outputs, compare
from harness.capture.launches.data import inputs_of, outputs_of
from harness.capture.launches.folder import write_alone
from harness.capture.launches.model import Declared, Launch, Launches
from harness.capture.launches.verdict import RERUNS, Kind, Verdict, weigh
from harness.gpu.arrays import Array
from harness.gpu.errors import CaseError, Skipped, Unsupported

SAME_DRIVER = "The reference is the same driver, so it shares its faults: name another --reference."


@dataclass(frozen=True)
class Guilty:
    launch: Launch
    verdict: Verdict
    inputs: Sequence[Array]
    wanted: Outputs
    reference: str
    """The GPU that gave `wanted`."""

    def write(self, folder: Path) -> None:
        """As a case of its own, which holds the reference's outputs."""
        launch = replace(self.launch, confirmed=True, source="", unchecked=False)
        write_alone(launch, self.inputs, self.wanted, self.reference, folder)


@dataclass(frozen=True)
class Unchecked:
    """A launch that is not known to agree, or with no launch, a gap in the whole run."""

    launch: Launch | None
    reason: str


@dataclass
class Located:
    guilty: Guilty | None = None
    agreed: int = 0
    unchecked: list[Unchecked] = field(default_factory=list)
    same_driver: bool = False
    """Whether the reference has the suspect's driver, and so its faults."""

    def add(self, later: "Located") -> None:
        self.guilty = later.guilty
        self.agreed += later.agreed
        self.same_driver |= later.same_driver
        self.unchecked += later.unchecked

    @property
    def tally(self) -> str:
        agreed = "1 launch agrees" if self.agreed == 1 else f"{self.agreed:,} launches agree"
        said = f"{agreed} with the reference"
        said += ", and others are not known to." if self.unchecked else "."
        return f"{said} {SAME_DRIVER}" if self.same_driver else said


class Undecided(Exception):
    """Says why a launch can be neither blamed nor cleared."""


def search(launches: Launches, suspect: Bench, reference: Bench, own: bool) -> Located:
    """With `own`, the recorded outputs are the suspect's. Raises RackError."""
    located = Located()
    for launch in launches.kept:
        try:
            declared = declared_by(launch)
            inputs = inputs_of(launch, launches.data)
            recorded = outputs_of(launch, launches.data) if own else None
            located.guilty = examine(launch, declared, inputs, suspect, reference, recorded)
        except (Undecided, Skipped, Unsupported, CaseError) as reason:
            located.unchecked.append(Unchecked(launch, str(reason)))
            continue
        if located.guilty:
            break
        located.agreed += 1
    # A launch's number counts the repeats that were not kept.
    made = located.guilty.launch.number - 1 if located.guilty else launches.total
    if (left := made - located.agreed - len(located.unchecked)) > 0:
        gap = f"repeated launches were not kept, and so not compared: {left:,}"
        located.unchecked.append(Unchecked(None, gap))
    if located.agreed and not located.guilty:
        api = launches.kept[0].api
        located.same_driver = suspect.driver(api) == reference.driver(api)
    return located


def examine(
    launch: Launch,
    declared: Declared,
    inputs: Sequence[Array],
    suspect: Bench,
    reference: Bench,
    recorded: Outputs | None = None,
) -> Guilty | None:
    """None if they agree. `recorded` is what the suspect gave in the program. Raises Undecided."""
    on_reference, on_suspect = partial(_run, reference, launch), partial(_run, suspect, launch)
    wanted = on_reference(inputs)
    got = on_suspect(inputs) if recorded is None else recorded
    found = compare(declared, inputs, got, wanted)
    if not found.differences:
        return None
    verdict = weigh(declared, inputs, found, on_reference, wanted)
    if verdict.kind is Kind.AGREES:
        return None
    if verdict.kind is Kind.UNSTABLE:
        raise Undecided(f"on {reference.name} {verdict.message}")
    if verdict.kind is not Kind.DIFFERS:
        raise Undecided(verdict.message)

    # Only what shows again, with nothing around it, is the kernel's own.
    reruns = [on_suspect(inputs) for _ in range(RERUNS)]
    if all(compare(declared, inputs, each, wanted).grade is Grade.ROUNDING for each in reruns):
        raise Undecided(f"{verdict.message}. But run again, alone, it is right")
    if any(compare(declared, inputs, each, got).grade is not Grade.ROUNDING for each in reruns):
        if declared.atomics:
            raise Undecided("it differs from itself between runs, as the order of its atomics may")
        message = f"it differs from itself between runs, and on {reference.name} does not"
        verdict = Verdict(Kind.UNSTABLE, verdict.error, f"{message}: {verdict.message}")
    return Guilty(launch, verdict, inputs, wanted, reference.gpu_name)


def _run(bench: Bench, launch: Launch, inputs: Sequence[Array]) -> Outputs:
    try:
        return bench.run(launch, inputs)
    except CannotRun as reason:
        raise Undecided(f"{bench.name} cannot run it: {reason}") from None
