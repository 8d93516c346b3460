"""What a framework's preset supplies. The core owns files, deadlines and the verdict."""

import re
import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness.results.cell import Api, Measurement, Stage
from harness.subjects.version import Source

NUMBER = r"\d+(?:\.\d+)?(?:[eE][-+]?\d+)?"

SAMPLES = 10
"""Of a preset's main timing. With fewer, a slowdown cannot be told from noise."""

Layout = Sequence[tuple[str, int]]
"""The numpy type and the count of each tensor in a file of bare values."""


@dataclass(frozen=True)
class Request:
    """What is to be run, and on which of the machine's GPUs."""

    api: Api | None
    model: Path | None = None
    """On this machine. A command line says {model} instead."""
    args: tuple[str, ...] = ()
    gpu_index: int | None = None
    gpu_name: str | None = None
    ended_well: bool = False
    """Whether a command or app of the user's exited 0. It need not print a preset's last words."""


@dataclass(frozen=True)
class Launch:
    """Command lines, in which {model} and {output} stand for files on the device."""

    argv: tuple[str, ...]
    env: Mapping[str, str] = field(default_factory=dict)
    cpu_argv: tuple[str, ...] = ()
    """Writes to {output} what the CPU makes of the same inputs."""
    layout: Layout = ()
    """Of {output}, where that is a model's outputs as bare values."""
    tolerance: float = 0.001
    least_scale: float = 0.0
    """Values smaller than this may be off by as much as one of this size."""
    repeat: bool = False
    """Whether a run may give a single timing, so that samples take several runs."""
    unchecked: str | None = None
    """Where nothing is compared, what would verify the values, if a reference would not."""


@dataclass(frozen=True)
class Reading:
    """What a run's output shows. Nothing here is a verdict."""

    proof: str | None = None
    """The evidence that the whole model went to the GPU."""
    finished: bool = False
    """Whether work was seen to run to its end, on whatever processor."""
    gpu: str | None = None
    """The framework's name for the device that it took."""
    fallback: str | None = None
    """Why some or all of the work went to the CPU."""
    stage: Stage | None = None
    """Of the fallback, or else the one that the framework was in when its output ended."""
    wrong: str | None = None
    compared: str | None = None
    """What the framework itself compared with the CPU."""
    unsupported: str | None = None
    missing: str | None = None
    """A line that the preset needs to rule out a fallback, and did not find."""
    measurements: tuple[Measurement, ...] = ()

    def missing_line(self, own_run: bool) -> str | None:
        """A command of the user's need not print the preset's proof or its last words."""
        if self.missing or not own_run:
            return self.missing
        if not self.proof:
            return "the line that shows the whole model on the GPU"
        if not self.finished:
            return "the line that shows that the work finished"
        return None


@dataclass(frozen=True)
class Program:
    apis: tuple[Api, ...]
    """The first is the default."""
    launch: Callable[[Request], Launch]
    read: Callable[[str, Request], Reading]
    needs_model: bool = True


@dataclass(frozen=True)
class Preset:
    native: Program
    """For a folder of programs. It also reads the log of an app or a command of the user's."""
    wheel: Program | None = None

    def program(self, source: Source) -> Program:
        if source is Source.PIP and self.wheel:
            return self.wheel
        return self.native


def find(pattern: str, text: str) -> str | None:
    """The first match: its first group that took part, or all of it."""
    match = re.search(pattern, text, re.MULTILINE)
    if not match:
        return None
    return next(filter(None, match.groups()), match[0]).strip()


def defaults(args: Sequence[str], options: Mapping[str, Sequence[str]]) -> list[str]:
    """The words of each option that the user did not give. A key lists spellings, with spaces."""
    given = {word.partition("=")[0] for word in args}
    return [
        word
        for names, words in options.items()
        if given.isdisjoint(names.split())
        for word in words
    ]


def timing(
    name: str, samples: Iterable[str | float | None], unit: str = "ms", scale: float = 1.0
) -> tuple[Measurement, ...]:
    """One measurement, or none where there are no samples."""
    values = tuple(float(sample) * scale for sample in samples if sample is not None)
    if not values:
        return ()
    better = "higher" if unit.endswith("/s") else "lower"
    return (Measurement(name, statistics.median(values), unit, values, better),)


def pooled(taken: Sequence[Measurement], more: Sequence[Measurement]) -> tuple[Measurement, ...]:
    """The measurements of `taken`, with the samples of their namesakes in `more` added."""
    added = {each.name: each.samples for each in more}
    return tuple(
        timing(each.name, (*each.samples, *added.get(each.name, ())), each.unit)[0]
        for each in taken
    )
