"""Checks of what only OpenCL has."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness.apis.opencl.memory import ALLOC_HOST_PTR, IMAGE_TYPES, READ_WRITE
from harness.gpu import source
from harness.gpu.conformance import shared
from harness.gpu.conformance.trial import Trial, after_affine, holds, noise, same, words
from harness.gpu.errors import Unsupported
from harness.gpu.spirv.tools import assemble
from harness.runner.protocol import Record

KERNELS = Path(__file__).with_name("kernels")

_RGBA, _UNSIGNED_INT8 = 0x10B5, 0x10DA
_IMAGE_2D, _IMAGE_1D_BUFFER = 0x10F1, 0x10F6
_CLAMP_TO_EDGE, _NEAREST = 0x1131, 0x1140


def _code(name: str) -> Record:
    return {"source": (KERNELS / f"{name}.cl").read_bytes()}


def errors_name_their_call(trial: Trial) -> None:
    trial.fails("clCreateBuffer", "buffer", id=500, size=0, flags=READ_WRITE)
    broken = b"kernel void broken(global int *out) { out[0] = undeclared_name; }"
    error = trial.fails("clBuildProgram", "program", id=500, source=broken)
    holds("the build log names the mistake", "undeclared_name" in error.log)
    trial.ask("program", id=500, **_code("affine"))
    trial.fails("clCreateKernel", "kernel", id=501, program=500, name="absent")
    trial.ask("kernel", id=501, program=500, name="affine")
    launch = trial.affine_launch(501, trial.buffer(bytes(16)), 1, [4])
    extra = [*launch["arguments"], {"value": bytes(4)}]
    trial.fails("clSetKernelArg", "dispatch", launches=[launch | {"arguments": extra}])
    huge = [2 * trial.driver.profile.limits.max_workgroup]
    too_wide = launch | {"global": huge, "local": huge}
    trial.fails("clEnqueueNDRangeKernel", "dispatch", launches=[too_wide])
    trial.refuses("four dimensions", "dispatch", launches=[launch | {"global": [1] * 4}])
    trial.refuses("sizes that disagree", "dispatch", launches=[launch | {"local": [1, 1]}])
    trial.refuses("a program of nothing", "program", id=502)


def every_kind_of_argument_arrives(trial: Trial) -> None:
    program, kernel = trial.fresh_id(), trial.fresh_id()
    built = trial.ask("program", id=program, **_code("arguments"), options="-D BIAS=1000 -w")
    same("the kernels", sorted(built["kernels"].split(";")), ["arguments", "other"])
    facts = trial.ask("kernel", id=kernel, program=program, name="arguments")
    same("the arguments", facts["arguments"], 5)
    same("the required workgroup", facts["required_local"], [4, 1, 1])
    holds("a workgroup can run", min(facts["max_workgroup"], facts["preferred_multiple"]) > 0)
    holds("memory is counted", min(facts["local_memory"], facts["private_memory"]) >= 0)
    trial.ask("free", id=program)
    out = trial.buffer(words([9] * 12))
    arguments = [
        {"object": out},
        {"object": 0},
        {"local": 16},
        {"value": b"\x07"},
        {"value": words([0, 0, 0, 100])},
    ]
    launch = {"kernel": kernel, "global": [8], "local": [4], "offset": [4], "arguments": arguments}
    trial.ask("dispatch", launches=[launch])
    trial.holds_bytes(out, words([9] * 4 + [1107 + index for index in (7, 6, 5, 4, 11, 10, 9, 8)]))


def views_and_binaries_work(trial: Trial) -> None:
    binary = trial.ask("binary", id=trial.make("program", **_code("affine")))["data"]
    kernel = trial.make("kernel", program=trial.make("program", binary=binary), name="affine")
    offset = trial.driver.profile.limits.buffer_alignment
    buffer = trial.buffer(noise(offset) + words([2] * 8))
    trial.refuses("a long view", "view", id=500, buffer=buffer, offset=offset, size=36)
    view = trial.make("view", buffer=buffer, offset=offset, size=16)
    trial.refuses("a read past a view", "read", id=view, size=20)
    trial.ask("dispatch", launches=[trial.affine_launch(kernel, view, 5, [4])])
    trial.holds_bytes(view, after_affine(2, 4, [5]))
    trial.holds_bytes(buffer, noise(offset) + after_affine(2, 4, [5]) + words([2] * 4))


def kernels_sample_and_write_images(trial: Trial) -> None:
    texels = noise(16)
    given = trial.image("2d", [4, 1, 1], texels)
    out = trial.image("2d", [4, 1, 1], bytes(16))
    formats = trial.ask("formats", flags=READ_WRITE, type=_IMAGE_2D)["formats"]
    pairs = zip(formats[::2], formats[1::2], strict=False)
    holds("a format that is required is listed", (_RGBA, _UNSIGNED_INT8) in pairs)
    sampler = trial.make("sampler", normalized=0, address=_CLAMP_TO_EDGE, filter=_NEAREST)
    arguments = [{"object": number} for number in (given, sampler, out)]
    launch = {"kernel": trial.kernel("shift"), "global": [4], "arguments": arguments}
    trial.ask("dispatch", launches=[launch])
    same("the image", trial.texels(out, [4, 1, 1]), texels[4:] + texels[12:])


def an_image_can_lie_in_a_buffer(trial: Trial) -> None:
    trial.require("images")
    image = trial.make(
        "image",
        type=_IMAGE_1D_BUFFER,
        extent=[64, 1, 1],
        order=_RGBA,
        data_type=_UNSIGNED_INT8,
        texel=4,
        flags=READ_WRITE,
        buffer=trial.buffer(noise(256)),
    )
    same("the image", trial.texels(image, [64, 1, 1]), noise(256))


def programs_come_as_spirv(trial: Trial) -> None:
    raw = trial.driver.profile.raw
    if "SPIR-V" not in raw.get("CL_DEVICE_IL_VERSION", ""):
        raise Unsupported("the device takes no SPIR-V")
    text = (KERNELS / "seven.spvasm").read_text()
    text = text.replace("Physical64", f"Physical{raw.get('CL_DEVICE_ADDRESS_BITS', 64)}")
    program = trial.make("program", il=assemble(source.load(text, trial.api), "spv1.0"))
    kernel, out = trial.make("kernel", program=program, name="seven"), trial.buffer(bytes(4))
    launch = {"kernel": kernel, "global": [1], "arguments": [{"object": out}]}
    trial.ask("dispatch", launches=[launch])
    trial.holds_bytes(out, words([7]))


class OpenclTrial(Trial):
    checks = (
        *shared.CHECKS,
        errors_name_their_call,
        every_kind_of_argument_arrives,
        views_and_binaries_work,
        kernels_sample_and_write_images,
        an_image_can_lie_in_a_buffer,
        programs_come_as_spirv,
    )

    def buffer_fields(self, size: int, mappable: bool = False) -> Record:
        return {"size": size, "flags": READ_WRITE | mappable * ALLOC_HOST_PTR}

    def image_fields(self, kind: str) -> Record:
        image_type = IMAGE_TYPES[3 if kind == "3d" else 2, kind == "array"]
        return {
            "type": image_type,
            "order": _RGBA,
            "data_type": _UNSIGNED_INT8,
            "flags": READ_WRITE,
        }

    def kernel(self, name: str, **fields: Any) -> int:
        program = self.make("program", **_code(name))
        return self.make("kernel", program=program, name=name, **fields)

    def affine_launch(self, kernel: int, buffer: int, factor: int, grid: Sequence[int]) -> Record:
        arguments = [{"object": buffer}, {"value": words([factor])}]
        return {"kernel": kernel, "global": grid, "arguments": arguments}
