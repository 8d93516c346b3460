"""A capture as cases: one for each shader and recorded launch, and two for each API's memory."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from harness.capture.folder import digest_of, read_capture
from harness.capture.launches.cases import launch_cases
from harness.capture.model import Allocation, Capture, Shader
from harness.gpu.device import Gpu
from harness.gpu.errors import Skipped, Unsupported
from harness.gpu.filecase import FileCase
from harness.results.cell import Api

ALL_SHADERS = "all-shaders"


def cases_of(capture: Capture) -> list[FileCase]:
    cases = [
        FileCase(shader.name, shader.api, shader.digest[:16], partial(compile_shader, shader))
        for shader in capture.shaders
    ]
    groups: list[tuple[str, Api, tuple[Allocation, ...]]] = [
        ("largest-allocation", api, (one,)) for api, one in capture.largest
    ]
    groups += [("peak-allocations", api, held) for api, held in capture.allocations]
    return cases + [
        FileCase(name, api, digest_of(held), partial(allocate, held)) for name, api, held in groups
    ]


def cases_in(folder: Path) -> list[FileCase]:
    """Raises InputError."""
    capture = read_capture(folder)
    return cases_of(capture) + launch_cases(folder, capture)


def version_cases(folder: Path, captured: Sequence[Path]) -> list[FileCase]:
    """The cases of a subject's version, named from its folder. Raises InputError.

    Shaders change their names from one version to the next, so each capture also has a case for
    all of its shaders together. That one pairs across versions.
    """
    return [
        # What was captured is the subject's, so a change in it never makes a case an edited one.
        replace(case, name=(path.relative_to(folder) / case.name).as_posix(), digest="captured")
        for path in captured
        for capture in [read_capture(path)]
        for case in (*cases_of(capture), *launch_cases(path, capture), *_wholes(capture))
    ]


def _wholes(capture: Capture) -> Iterator[FileCase]:
    for api in Api:
        if own := [shader for shader in capture.shaders if shader.api == api]:
            yield FileCase(ALL_SHADERS, api, "", partial(_compile_all, own))


def _compile_all(shaders: Sequence[Shader], gpu: Gpu) -> None:
    """A failure comes first. Short of one, a shader that was not built keeps it from a pass."""
    unbuilt: list[Exception] = []
    for shader in shaders:
        try:
            with gpu.step(shader.title):
                compile_shader(shader, gpu, remarks=False)
        except (Unsupported, Skipped) as reason:
            unbuilt.append(reason)
    if unbuilt:
        raise type(unbuilt[0])(f"{len(unbuilt)} of {len(shaders)} were not built: {unbuilt[0]}")


def compile_shader(shader: Shader, gpu: Gpu, remarks: bool = True) -> None:
    """Builds it as the program did, and leaves it alive as the program did."""
    if shader.omitted and remarks:
        gpu.note(f"Replayed without {', '.join(shader.omitted)}")
    shader.api.backend.replay(shader, gpu, remarks)


def allocate(allocations: Sequence[Allocation], gpu: Gpu) -> None:
    """Holds them all at once. Buffers are written and checked, images written."""
    for number, each in enumerate(allocations, 1):
        with gpu.step(f"allocation {number} of {len(allocations)}"):
            gpu.api.backend.replay_allocation(each, gpu)
