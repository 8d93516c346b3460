"""What a program's captured calls of OpenGL ES and EGL mean, and how its textures are replayed."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from harness.apis.gles.memory import RGBA8, TARGETS, TEXELS
from harness.apis.gles.recorded import completed
from harness.apis.gles.source import is_essl
from harness.capture.journal import Entry, text
from harness.capture.launches.model import Launch
from harness.capture.model import Allocation, Shader
from harness.capture.steps import Decoder, Step
from harness.gpu.device import Gpu
from harness.results.cell import Api, Stage
from harness.runner.protocol import Record

_COMPUTE_SHADER = 0x91B9
_INVALID_VALUE, _INVALID_OPERATION = 0x0501, 0x0502


@dataclass(frozen=True)
class _Compiled:
    digest: str
    shader: Shader | None
    """None for one that no case could replay: of graphics, or of desktop OpenGL."""
    step: Step


class GlesDecoder(Decoder):
    prefixes = ("gl", "egl")
    stages: ClassVar[Mapping[Stage, tuple[str, ...]]] = {
        Stage.LOAD: ("egl",),
        Stage.COMPILE: ("Shader", "Program"),
        Stage.ALLOCATION: ("BufferData", "TexStorage", "Delete"),
        Stage.EXECUTION: ("DispatchCompute",),
    }
    # Drawing is no launch: a framework that infers on the CPU still draws, to scale its pictures.
    launches = ("DispatchCompute",)
    waits = ("Finish", "WaitSync", "MapBuffer", "ReadPixels")
    frees = ("glDeleteBuffers", "glDeleteTextures")
    error_sign = 1
    following_codes = (_INVALID_OPERATION,)
    idle_codes = (_INVALID_VALUE,)

    def remark(self, entry: Entry) -> None:
        build = self.objects.get(("build", entry.fields["program"]))
        if entry.name == "log" and build:
            build.log = text(entry.fields["text"])

    def allocation(self, fields: Record) -> Allocation | None:
        if len(fields["image"]) != 5:
            return super().allocation(fields)
        target, sized, width, height, depth = (number % (1 << 32) for number in fields["image"])
        size = width * height * depth * TEXELS.get(sized, TEXELS[RGBA8]).nbytes
        # The capture format has seven numbers for an image.
        image = target, sized, 0, width, height, depth, 0
        return Allocation(min(size, (1 << 64) - 1), image=image)

    def decode(self, step: Step, entry: Entry, made: list[int]) -> None:
        if step.stage is not Stage.COMPILE:
            return
        handle = entry.fields["program"]
        self.objects["build", handle] = step
        if step.call == "glCompileShader":
            self.objects["shader", handle] = self._compile(step, entry.fields)
        elif step.call == "glLinkProgram":
            self.objects["kernel", handle] = self._link(step, entry.fields)
        else:
            self.objects["kernel", handle] = None
            step.unreplayable = "loaded as a driver's binary, as from a cache"

    def launch(self, entry: Entry, launch: Launch) -> Launch:
        if launch.unrecorded:
            return launch
        return completed(launch, entry.fields)

    def _compile(self, step: Step, fields: Record) -> _Compiled:
        code = fields["source"].partition(b"\0")[0]
        digest = hashlib.sha256(code).hexdigest()
        if fields["type"] != _COMPUTE_SHADER or not is_essl(text(code)):
            step.kernels = frozenset([digest])
            return _Compiled(digest, None, step)
        shader = Shader(api=Api.GLES, code=code)
        step.blamed = (shader,)
        # One that compiles is built only once it links.
        if step.code != 0:
            step.shaders = (shader,)
        return _Compiled(digest, shader, step)

    def _link(self, step: Step, fields: Record) -> Shader | None:
        known = (self.objects.get(("shader", each)) for each in fields["parts"])
        parts: list[_Compiled] = list(filter(None, known))
        step.null = any(part.step.failed for part in parts)
        if len(parts) == 1 and parts[0].shader:
            step.shaders = (parts[0].shader,)
            return parts[0].shader
        step.kernels = frozenset(["+".join(sorted(part.digest for part in parts))])
        step.unreplayable = "not a compute shader of OpenGL ES"
        return None


def replay_allocation(allocation: Allocation, gpu: Gpu) -> None:
    """A texture has only its largest level, and is RGBA8 if cases lack its format."""
    if not allocation.image:
        gpu.allocate(allocation.size)
        return
    target, sized, _, width, height, depth, _ = allocation.image
    texel = TEXELS.get(sized, TEXELS[RGBA8])
    layered = target == TARGETS[2, True]
    shape: tuple[int, ...] = (height, width)
    if layered or target == TARGETS[3, False]:
        shape = (depth, height, width)
    how = {"normalized": texel.normalized, "layered": layered}
    gpu.empty_image((*shape, texel.channels), texel.dtype, **how)
