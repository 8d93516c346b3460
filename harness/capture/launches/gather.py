"""From a journal to the launches that it recorded."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

from harness.capture.gather import gather, portable
from harness.capture.journal import Journal
from harness.capture.launches.model import Launch, Launches
from harness.capture.steps import follow
from harness.capture.usage import usage_of

PREFIX = "launch-"
"""How the name of a launch's case begins."""


def launches_of(journal: Journal, data: Path, local: bool) -> Launches:
    """Their shaders are those of `gather`, and each has the name of its case."""
    steps, recorded = follow(journal)
    shaders = {shader.digest: shader for shader in gather(steps, local).shaders}
    used = {launch.shader for launch in recorded if launch.shader}
    final = {shader: shaders.get(portable(shader, local).digest) for shader in used}
    turns: Counter[str] = Counter()
    kept = []
    for launch in recorded:
        shader = final[launch.shader] if launch.shader else None
        if shader is None:
            why = launch.unrecorded or "its program cannot be built again"
            launch = replace(launch, unrecorded=why)
        launch = replace(launch, shader=shader)
        stem = _stem(launch)
        turns[stem] += 1
        kept.append(replace(launch, name=f"{stem}-{turns[stem]}"))
    source = ", ".join(each.name for each in usage_of(journal).worked if each.name)
    return Launches(tuple(kept), data, max(_total(journal), len(kept)), source)


def _stem(launch: Launch) -> str:
    if launch.shader is None:
        return f"{PREFIX}unknown"
    if not re.fullmatch(r"\w+", launch.kernel, re.ASCII):
        return f"{PREFIX}{launch.shader.name}"
    return f"{PREFIX}{launch.kernel[:64]}-{launch.shader.digest[:12]}"


def _total(journal: Journal) -> int:
    """A process that was killed gave no count, but made at least as many as its last number."""
    counts: Counter[int] = Counter()
    for entry in journal.entries:
        if entry.name in ("launch", "launches"):
            counts[entry.process] = max(counts[entry.process], entry.fields["number"])
    return counts.total()
