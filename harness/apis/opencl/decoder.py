"""What a program's captured OpenCL calls mean."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar

from harness.apis.opencl.recorded import completed
from harness.capture.journal import Entry, text
from harness.capture.launches.model import Launch
from harness.capture.model import Allocation, Numbers, Shader
from harness.capture.steps import Decoder, Step
from harness.results.cell import Api, Stage
from harness.runner.protocol import Record

# By cl_channel_order and by cl_channel_type. Any other is taken for four channels of one byte.
_CHANNELS = {0x10B0: 1, 0x10B1: 1, 0x10B2: 2, 0x10B3: 2, 0x10B8: 1, 0x10B9: 1, 0x10BD: 1}
_WIDTHS = dict.fromkeys((0x10D1, 0x10D3, 0x10D8, 0x10DB, 0x10DD), 2)
_WIDTHS |= dict.fromkeys((0x10D9, 0x10DC, 0x10DE), 4)


class OpenclDecoder(Decoder):
    prefixes = ("cl",)
    stages: ClassVar[Mapping[Stage, tuple[str, ...]]] = {
        Stage.LOAD: ("PlatformIDs", "CreateContext", "CommandQueue"),
        Stage.COMPILE: ("Program", "CreateKernel", "CloneKernel"),
        Stage.ALLOCATION: ("CreateBuffer", "CreateImage", "SVM", "MemObject"),
        Stage.EXECUTION: ("EnqueueNDRangeKernel", "EnqueueTask"),
    }
    launches = ("NDRangeKernel", "EnqueueTask", "EnqueueCommandBuffer")
    waits = ("Wait", "Finish", "EnqueueRead", "EnqueueMap", "EventInfo")
    frees = ("clReleaseMemObject", "clSVMFree")
    # An invalid memory object, program, executable, kernel or argument.
    following_codes = (-38, -44, -45, -48, -52)
    # An invalid value, wait list or event.
    idle_codes = (-30, -57, -58)

    def remark(self, entry: Entry) -> None:
        build = self.objects.get(("build", entry.fields["program"]))
        if entry.name == "log" and build:
            build.log = text(entry.fields["text"])

    def allocation(self, fields: Record) -> Allocation | None:
        if len(fields["image"]) == 7:
            return image_allocation(tuple(fields["image"]))
        return super().allocation(fields)

    def kernel_name(self, kernel: int) -> str:
        return self.objects.get(("name", kernel)) or f"{super().kernel_name(kernel)}:{kernel}"

    def launch(self, entry: Entry, launch: Launch) -> Launch:
        name = text(entry.fields["name"]) or self.objects.get(("name", entry.fields["kernel"]), "")
        launch = replace(launch, kernel=name)
        if launch.unrecorded:
            return launch
        return completed(launch, entry.fields)

    def decode(self, step: Step, entry: Entry, made: list[int]) -> None:
        fields = entry.fields
        programs = fields.get("parts") or [fields.get("program", 0)]
        known = [self.objects.get(("program", each)) for each in programs]
        step.shaders = tuple(filter(None, known))
        if step.call.startswith("clCreateProgram"):
            source = fields.get("source")
            shader = Shader(api=Api.OPENCL, code=source) if source else None
            self.objects |= {("program", each): shader for each in made if each}
            step.blamed = (shader,) if shader else ()
        elif step.call.startswith("clCreateKernel"):
            self.objects |= {("kernel", each): known[0] for each in made if each}
            name = text(fields["name"])
            self.objects |= {("name", each): name for each in made if each}
            step.kernels = frozenset(filter(None, [name]))
            step.blamed, step.shaders = step.shaders, ()
        elif step.call == "clCloneKernel":
            for kind in ("kernel", "name"):
                original = self.objects.get((kind, fields["kernel"]))
                self.objects |= {(kind, each): original for each in made if each}
        elif step.call == "clLinkProgram":
            alone = known[0] if len(known) == 1 else None
            self.objects |= {("program", each): alone for each in made if each}
            step.blamed, step.shaders = step.shaders, ()
        elif "options" in fields and known[0]:
            omitted = ("the headers of clCompileProgram",) if fields.get("headers") else ()
            options = fields["options"].partition(b"\0")[0].decode(errors="surrogateescape")
            step.shaders = (replace(known[0], options=options, omitted=omitted),)
            self.objects["program", programs[0]] = step.shaders[0]
            self.objects["build", programs[0]] = step
            if step.call == "clCompileProgram":
                step.unreplayable = "compiled in parts, to be linked"
        elif "options" in fields:
            step.unreplayable = "loaded as a driver's binary, as from a cache"


def texel_of(image: Numbers) -> tuple[int, int]:
    """Its channels, and the bytes of each."""
    return _CHANNELS.get(image[1], 4), _WIDTHS.get(image[2], 1)


def shape_of(image: Numbers) -> tuple[Numbers, bool]:
    """Its array's shape without the channels, and whether the first axis is layers."""
    kind, _, _, width, height, depth, layers = image
    shapes = {
        0x10F1: (height, width),
        0x10F2: (depth, height, width),
        0x10F3: (layers, height, width),
        0x10F5: (layers, width),
    }
    return shapes.get(kind, (width,)), kind in (0x10F3, 0x10F5)


def image_allocation(image: Numbers) -> Allocation:
    """A driver ignores the sizes that a type of image lacks, so programs leave anything there."""
    kind, order, channel, width, height, depth, layers = (n % (1 << 32) for n in image)
    height *= kind in (0x10F1, 0x10F2, 0x10F3)
    depth *= kind == 0x10F2
    layers *= kind in (0x10F3, 0x10F5)
    image = kind, order, channel, width, height, depth, layers
    size = math.prod(shape_of(image)[0]) * math.prod(texel_of(image))
    return Allocation(min(size, (1 << 64) - 1), image=image)
