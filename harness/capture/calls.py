"""The driver calls of a watched program, and the details that they give its cell. Pure."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from harness.capture.failures import standing
from harness.capture.folder import MANIFEST, files_of
from harness.capture.gather import gather, held_before, portable
from harness.capture.launches.model import Launches
from harness.capture.model import Allocation, Capture, Shader
from harness.capture.steps import Step
from harness.capture.usage import Usage
from harness.gpu.arrays import size_text
from harness.gpu.source import encode
from harness.results.cell import Artifact, Observation, Outcome, Stage
from harness.results.shaders import SHADERS

MAX_CAUGHT = 50
MAX_NAMED = 8
MAX_KEPT = 256


@dataclass(frozen=True)
class Calls:
    steps: Sequence[Step] = ()
    usage: Usage = field(default_factory=Usage)
    end: float = 0.0
    """When the journal was collected, on the clock of its steps."""
    local: bool = False
    """Whether it ran on this machine, where the files that its sources include can be read."""
    launches: Launches | None = None
    """Where they were asked for. They hold the user's data, and go into no cell."""

    def passed_stages(self) -> list[Stage]:
        """The stages before execution in which something succeeded, and nothing is left failed."""
        good = [step for step in self.steps if step.succeeded]
        reached = {
            Stage.LOAD: any(step.stage is not Stage.LOAD for step in good),
            Stage.COMPILE: any(step.stage is Stage.COMPILE and step.shaders for step in good),
            Stage.ALLOCATION: any(step.allocation for step in good),
        }
        spoilt = {step.stage for step in standing(self.steps)}
        return [stage for stage, earned in reached.items() if earned and stage not in spoilt]


def with_details(seen: Observation, calls: Calls, blamed: Sequence[Step]) -> Observation:
    """Adds the shaders, the memory and the other errors. The outcome stays as it is."""
    steps, local = calls.steps, calls.local
    artifacts, notes = [], []
    if shaders := gather(steps, local).shaders:
        artifacts.append(listing_of(shaders))
    errors = dict.fromkeys(describe(s, local) for s in steps if s.failed and s not in blamed)
    if blamed:
        step = blamed[0]
        suspects, held = _suspects(blamed, local), held_before(steps, step)
        artifacts += _suspected(step, suspects, held)
        notes = [_held(held), *(f"Also in flight: {describe(s, local)}" for s in blamed[1:9])]
        if step.stage is Stage.COMPILE and len(suspects) > 1:
            notes.append("To tell which, give this case to `harness reduce` or `harness repro`")
        named = len(suspects) == 1 and not any(other.unnamed for other in blamed)
        others = {other.stage: Outcome.FAIL for other in standing(steps)}
        seen = replace(
            seen,
            call=step.call,
            kernel=suspects[0].name if named else None,
            build_log=step.log,
            stages={**others, **seen.stages},
        )
    elif seen.outcome.failed:
        notes = ["Capture saw no driver call that explains it", _held(held_before(steps))]
    caught = tuple(errors)[:MAX_CAUGHT]
    return replace(seen, artifacts=tuple(artifacts), notes=(*seen.notes, *notes), caught=caught)


def describe(step: Step, local: bool, alongside: Sequence[Step] = ()) -> str:
    """The call, what it was about and how it failed. `alongside` were in flight with it."""
    suspects = _suspects([step, *alongside], local)
    names = ", ".join(shader.name for shader in suspects[:MAX_NAMED])
    if len(suspects) > MAX_NAMED:
        names += ", ..."
    text = step.call
    if suspects and step.unnamed:
        text += f" of one of several ({names}, and others)"
    elif suspects:
        text += f" of {names}" if len(suspects) == 1 else f" of one of {len(suspects)} ({names})"
    if step.allocation:
        text += f" of {size_text(step.allocation.size)}"
    if step.code:
        return f"{text} returned {step.api.backend.error_name(step.code)}"
    return f"{text} returned success and a null handle" if step.made_nothing else text


def _suspects(blamed: Sequence[Step], local: bool) -> list[Shader]:
    alike = [step for step in blamed if step.stage is blamed[0].stage]
    found = (portable(shader, local) for step in alike for shader in step.blamed)
    return list({shader.digest: shader for shader in found}.values())


def _held(held: Sequence[Allocation]) -> str:
    if not held:
        return "Allocations before: none"
    sizes = [each.size for each in held]
    latest = ", ".join(map(str, sizes[-10:]))
    return (
        f"Allocations before: {len(sizes)} alive, {size_text(sum(sizes))} in all, "
        f"the largest {size_text(max(sizes))}. The latest, in bytes: {latest}"
    )


def _suspected(
    step: Step, suspects: Sequence[Shader], held: Sequence[Allocation]
) -> list[Artifact]:
    asked = tuple(each for each in (*held, step.allocation) if each and each.size)
    if not suspects and not asked:
        return []
    return kept(Capture(tuple(suspects), ((step.api, asked),)))


def listing_of(shaders: Sequence[Shader]) -> Artifact:
    return _artifact(SHADERS, "".join(f"{shader.name}\n" for shader in shaders).encode())


def kept(capture: Capture) -> list[Artifact]:
    """Put in one folder, these replay it."""
    suspects = capture.shaders[:MAX_KEPT]
    files = files_of(replace(capture, shaders=suspects))
    if len(suspects) == 1 and suspects[0].options:
        files["options.txt"] = encode(suspects[0].options)
    return [_artifact(name, data) for name, data in files.items()]


def _artifact(name: str, data: bytes) -> Artifact:
    kind = "spirv" if name.endswith(".spv") else "source"
    kind = "journal" if name in (MANIFEST, SHADERS) else kind
    return Artifact.of(name, kind, data)
