"""From a program's calls to the capture that replays them."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness.capture.failures import standing
from harness.capture.model import Allocation, Capture, Shader
from harness.capture.steps import Step
from harness.gpu.errors import CaseError
from harness.gpu.includes import INCLUDE
from harness.gpu.source import Language, Source, encode, flatten, include_folders
from harness.results.cell import Api, Stage

_INCLUDE_OPTION = re.compile(r"""(?:^|\s+)-I\s*("[^"]*"|'[^']*'|\S+)""")


def gather(steps: Sequence[Step], local: bool = False) -> Capture:
    """What the program tried, failed at and got over is left out: it does not need that.

    `local` says that it ran here, so that the files which its sources include can be read.
    """
    kept = set(standing(steps))
    needed = [step for step in steps if not step.failed or step in kept]
    built = (step for step in needed if step.stage is Stage.COMPILE and not step.unreplayable)
    found = dict.fromkeys(shader for step in built for shader in step.shaders)
    shaders: dict[str, Shader] = {}
    for shader in (portable(shader, local) for shader in found):
        shaders.setdefault(shader.digest, shader)
    peaks, largest = [], []
    for api in Api:
        own = [step for step in needed if step.api == api]
        if every := [step.allocation for step in own if step.allocation and step.allocation.size]:
            peaks.append((api, _peak(own)))
            largest.append((api, max(every, key=lambda each: each.size)))
    return Capture(tuple(shaders.values()), tuple(peaks), tuple(largest))


def portable(shader: Shader, local: bool) -> Shader:
    """With its includes written in, and so without the paths of the machine that it came from."""
    if shader.suffix == ".spv" or "-I" not in shader.options:
        return shader
    code = shader.code
    includes = INCLUDE.search(code.decode(errors="replace"))
    if local and includes:
        names = [name.strip("\"'") for name in _INCLUDE_OPTION.findall(shader.options)]
        folders = [*include_folders([f"-I{name}" for name in names]), Path()]
        try:
            code = encode(
                flatten(
                    Source(f"source{shader.suffix}", Language(shader.suffix), code), folders
                ).text
            )
        except CaseError:
            return shader
    elif includes:
        return shader
    return replace(shader, code=code, options=_INCLUDE_OPTION.sub("", shader.options).strip())


def held_before(steps: Sequence[Step], last: Step | None = None) -> list[Allocation]:
    """What was allocated and not freed, up to that call or to the end, in the same process."""
    held: dict[object, Allocation] = {}
    for step in steps:
        if step is last:
            break
        if step.key and (last is None or step.thread[0] == last.thread[0]):
            if step.allocation:
                held[step.key] = step.allocation
            else:
                held.pop(step.key, None)
    return list(held.values())


def _peak(steps: Sequence[Step]) -> tuple[Allocation, ...]:
    """Processes are counted apart, since one that ends frees its memory without a call."""
    totals: Counter[int] = Counter()
    sizes: dict[object, int] = {}
    most, top = 0, steps[0]
    for step in steps:
        process = step.thread[0]
        if step.allocation:
            if totals[process] + step.allocation.size > most:
                most, top = totals[process] + step.allocation.size, step
            if step.key:
                totals[process] += step.allocation.size - sizes.get(step.key, 0)
                sizes[step.key] = step.allocation.size
        elif step.key:
            totals[process] -= sizes.pop(step.key, 0)
    return tuple(each for each in (*held_before(steps, top), top.allocation) if each and each.size)


def left_out(steps: Sequence[Step]) -> Counter[str]:
    """How many programs cannot be replayed, by reason."""
    return Counter(step.unreplayable for step in steps if step.unreplayable)
