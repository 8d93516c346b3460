"""Checks a capture's outputs on a reference, since the device that gave them may be wrong."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from harness.capture.launches.bench import Bench, CannotRun, declared_by
from harness.capture.launches.compare import compare
from harness.capture.launches.data import Writer, inputs_of, outputs_of
from harness.capture.launches.model import Launch, Launches
from harness.capture.launches.verdict import Kind, weigh
from harness.gpu.errors import CaseError, Skipped, Unsupported


def checked_on(reference: Bench, launches: Launches) -> Iterator[Launch]:
    """A launch that plainly differs takes the reference's outputs. Raises RackError."""
    writer = Writer(launches.data)
    for launch in launches.kept:
        try:
            yield _checked(launch, launches.data, reference, writer)
        except (CannotRun, Skipped, Unsupported, CaseError):
            yield replace(launch, unchecked=True)


def _checked(launch: Launch, data: Path, reference: Bench, writer: Writer) -> Launch:
    declared, run = declared_by(launch), partial(reference.run, launch)
    inputs = inputs_of(launch, data)
    wanted = run(inputs)
    found = compare(declared, inputs, outputs_of(launch, data), wanted)
    kind = weigh(declared, inputs, found, run, wanted).kind
    if kind is Kind.AGREES or not found.differences:
        return launch
    if kind is not Kind.DIFFERS:
        return replace(launch, unchecked=True)
    memories = (
        replace(memory, after=writer.add(wanted[index]) if index in wanted else ())
        for index, memory in enumerate(launch.memories)
    )
    return replace(launch, memories=tuple(memories), source=reference.gpu_name, confirmed=True)
