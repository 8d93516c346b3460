"""Which failed driver calls a program recovered from, and which call explains its end. Pure."""

from collections.abc import Sequence

from harness.capture.model import Shader
from harness.capture.steps import Step
from harness.results.cell import Outcome, Stage

# Code generators give these names to every kernel, so they identify none.
_GENERIC_NAMES = {"main", "main_function"}
_MAIN_THREAD = 1


def standing(steps: Sequence[Step]) -> list[Step]:
    """The failed calls that the program did not recover from, in order."""
    kept: list[Step] = []
    later = _Later()
    for step in reversed(steps):
        if step.failed and not later.makes_up_for(step):
            kept.append(step)
        elif step.succeeded:
            later.add(step)
    return kept[::-1]


class _Later:
    """What succeeded after some point."""

    def __init__(self) -> None:
        self._calls: set[str] = set()
        self._built: set[Shader] = set()
        self._created: set[str] = set()
        self._launched: set[object] = set()
        self._sizes: set[int] = set()
        self._ran = self._allocated_and_ran = False

    def add(self, step: Step) -> None:
        self._calls.add(step.call)
        self._ran |= step.stage is Stage.EXECUTION and step.waits
        if step.launches:
            self._launched |= _kernels_of(step)
        if step.stage is Stage.COMPILE:
            self._built.update(step.shaders)
            self._created |= step.kernels
        if step.allocation:
            self._sizes.add(step.allocation.size)
            self._allocated_and_ran |= self._ran

    def makes_up_for(self, step: Step) -> bool:
        if step.lost_the_gpu:
            return False
        if step.stage is Stage.LOAD:
            # Frameworks try one API, and one set of features, after another.
            return bool(self._sizes or self._built or self._ran)
        if step.allocation:
            return step.allocation.size in self._sizes or self._allocated_and_ran
        if step.stage is Stage.COMPILE:
            if step.kernels:
                return step.kernels <= self._created
            # With no shader it was a cached binary, which any later build replaces.
            return all(map(self._rebuilt, step.blamed)) and bool(self._built)
        if step.waits and step.code in step.api.backend.decoder.idle_codes:
            return True
        if step.kernels and (step.launches or step.waits):
            # As when a tuner tries a local size that the kernel cannot take.
            return _kernels_of(step) <= self._launched
        return step.call in self._calls

    def _rebuilt(self, shader: Shader) -> bool:
        if shader.entry:
            return any(other.digest == shader.digest for other in self._built)
        if any(other.code == shader.code for other in self._built):
            return True
        names = {name for other in self._built for name in other.kernels} - _GENERIC_NAMES
        return bool(shader.kernels) and names.issuperset(shader.kernels)


def _kernels_of(step: Step) -> set[object]:
    if step.kernels & _GENERIC_NAMES:
        return {shader.code for shader in step.shaders} or set(step.kernels)
    return set(step.kernels)


def died_in(steps: Sequence[Step]) -> list[Step]:
    """The calls inside which a process ended, though the workload as a whole may exit with 0."""
    threads = {step.thread for step in steps}
    found = []
    for step in steps:
        if step.code is not None or step.polling:
            continue
        process, thread = step.thread
        if step.exiting == thread:
            found.append(step)
        elif step.exiting != _MAIN_THREAD and step.stage is not Stage.LOAD:
            # It was killed, or left by _exit(). Threads that only wait are often left behind.
            alone = sum(other == process for other, _ in threads) == 1
            if alone or not step.waits:
                found.append(step)
    return found


def causes(failures: Sequence[Step]) -> list[Step]:
    """The last of these failures that does not merely follow from an earlier one."""
    own = [
        s for s in failures if not s.null and s.code not in s.api.backend.decoder.following_codes
    ]
    return [*(own or failures)][-1:]


def culprits(steps: Sequence[Step], outcome: Outcome) -> list[Step]:
    """The call to blame, or each of several that were in flight, longest first. May be none."""
    failed = causes(standing(steps))
    if outcome not in (Outcome.HANG, Outcome.CRASH):
        died = died_in(steps)
        return [step for step in died if step.exiting == step.thread[1]] or failed or died
    flying = [step for step in steps if step.code is None]
    if outcome is not Outcome.HANG:
        flying = [step for step in flying if not step.polling]
    # One thread may be waiting for what another is stuck in, or as part of its ordinary work.
    flying = [step for step in flying if not step.waits] or flying
    if not failed and flying and all(step.null for step in flying):
        # llama.cpp launches a pipeline that was refused, and only then creates it again.
        failed = [step for step in steps if step.failed and step.stage is Stage.COMPILE][-1:]
    if not failed:
        return flying
    if all(step.null for step in flying):
        return failed
    if failed[0].made_nothing and all(step.stage is Stage.EXECUTION for step in flying):
        return failed
    if outcome is Outcome.CRASH:
        # A thread that gets an error and throws takes the others down in mid-call.
        own = [step for step in steps if step.thread == failed[0].thread]
        went_on = any(step.shaders for step in own[own.index(failed[0]) + 1 :])
        if all(step.code is not None for step in own) and not went_on:
            return failed
    return flying
