"""The kernel to be shrunk, with all that goes into building it."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.capture.model import Shader
from harness.gpu.errors import CaseError
from harness.gpu.source import encode, flatten, include_folders, load


@dataclass(frozen=True)
class Specimen:
    shader: Shader

    @property
    def suffix(self) -> str:
        """That of what shrinks, which in a subclass may be the source of the shader's code."""
        return self.shader.suffix

    @property
    def code(self) -> bytes:
        return self.shader.code

    @property
    def stands_alone(self) -> bool:
        """Whether `harness run` builds the same from the kernel's file alone."""
        shader = self.shader
        bare = Shader(api=shader.api, code=shader.code, entry=shader.entry, called=shader.called)
        return shader == bare and self.suffix in shader.api.backend.case_suffixes

    def with_code(self, code: bytes) -> "Specimen":
        """Raises CaseError for code that the host's compiler rejects."""
        return replace(self, shader=replace(self.shader, code=code))


def as_written(shader: Shader, path: Path, entry: str | None, constants: Sequence[str]) -> Specimen:
    """For a file that the driver gets as it is, with its includes written in."""
    if entry or constants:
        raise CaseError("--entry and --constant are for Vulkan. Give macros with --options")
    if path.suffix.lower() == ".spv":
        return Specimen(shader)
    flat = flatten(load(path, shader.api), include_folders(shlex.split(shader.options)))
    return Specimen(replace(shader, code=encode(flat.text)))
