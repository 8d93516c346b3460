"""Checks of what only OpenGL ES has."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness.apis.gles.arguments import SHADER_STORAGE_BUFFER, UNIFORM_BUFFER
from harness.apis.gles.memory import DYNAMIC_COPY, TARGETS, TEXELS
from harness.apis.gles.signature import REFLECT, STORAGE_BLOCK, UNIFORM_BLOCK
from harness.gpu.conformance import shared
from harness.gpu.conformance.trial import Trial, after_affine, holds, noise, same, words
from harness.gpu.errors import Unsupported
from harness.runner.protocol import Record

KERNELS = Path(__file__).with_name("kernels")

_RGBA8UI = 0x8D7C
_NEAREST, _REPEAT = 0x2600, 0x2901
# The specification allows no device to ask for more.
_ALIGNMENT = 256


def _source(name: str) -> bytes:
    return (KERNELS / f"{name}.essl").read_bytes()


def _uniform(call: str, location: int, numbers: Sequence[int]) -> Record:
    return {"call": call, "location": location, "data": words(numbers)}


def a_failed_build_has_its_log(trial: Trial) -> None:
    broken = _source("affine").replace(b"* factor", b"* undeclared")
    error = trial.fails("glCompileShader", "program", id=1, source=broken)
    holds("the log is not empty", error.log.strip())
    trial.ask("program", id=1, source=_source("affine"))


def programs_are_reflected(trial: Trial) -> None:
    reply = trial.ask("program", id=1, source=_source("arguments"), reflect=REFLECT)
    same("the local size", reply["local"], [2, 1, 1])
    found = {row["name"]: (row["interface"], row["values"][0]) for row in reply["resources"]}
    same("the storage block", found.get("Results"), (STORAGE_BLOCK, 3))
    same("the uniform block", found.get("Fixed"), (UNIFORM_BLOCK, 3))


def every_kind_of_argument_arrives(trial: Trial) -> None:
    given = trial.buffer(words([1] * 64 + [2] * 64))
    out = trial.buffer(words([9] * 72))
    part = {"binding": 3, "offset": _ALIGNMENT}
    launch = {
        "kernel": trial.kernel("arguments"),
        "groups": [1, 1, 1],
        "arguments": [
            {"object": out, "target": SHADER_STORAGE_BUFFER, "size": 28, **part},
            {"object": given, "target": UNIFORM_BUFFER, "size": 16, **part},
        ],
        "uniforms": [
            _uniform("glUniform2iv", 0, [-3, 4]),
            _uniform("glUniform1uiv", 1, [50, 60]),
            # The floats 0, 2, 0 and 0, by columns.
            _uniform("glUniformMatrix2fv", 3, [0, 0x40000000, 0, 0]),
        ],
    }
    trial.ask("dispatch", launches=[launch])
    trial.holds_bytes(out, words([9] * 64 + [2, 7, -3, 4, 50, 60, 2, 9]))


def launches_that_do_not_fit_are_refused(trial: Trial) -> None:
    buffer = trial.buffer(words([1] * 4))
    launch = trial.affine_launch(trial.affine(), buffer, 3, [4])
    (argument,) = launch["arguments"]
    changes: list[Record] = [
        {"groups": [1, 1]},
        {"arguments": [argument | {"size": 20}]},
        {"uniforms": [_uniform("glUniform2uiv", 0, [3])]},
        {"uniforms": [_uniform("glFinish", 0, [3])]},
    ]
    for change in changes:
        trial.refuses(f"a launch with {change}", "dispatch", launches=[launch | change])
    trial.holds_bytes(buffer, words([1] * 4))


def errors_name_their_call(trial: Trial) -> None:
    buffer = trial.buffer(words([1] * 4))
    launch = trial.affine_launch(trial.affine(), buffer, 3, [4])
    misfit = launch | {"uniforms": [_uniform("glUniform1fv", 0, [0])]}
    trial.fails("glUniform1fv", "dispatch", launches=[misfit])
    trial.ask("dispatch", launches=[launch])
    trial.holds_bytes(buffer, after_affine(1, 4, [3]))


def kernels_sample_and_write_images(trial: Trial) -> None:
    texels, volume = noise(16), noise(32)
    flat, deep = trial.image("2d", [4, 1, 1], texels), trial.image("3d", [4, 1, 2], volume)
    out = trial.image("array", [4, 1, 2], bytes(32))
    repeating = trial.make("sampler", address=_REPEAT, filter=_NEAREST)
    arguments = [
        {"object": flat, "binding": 0, "sampled": 1, "sampler": repeating},
        {"object": deep, "binding": 1, "sampled": 1},
        {"object": out, "binding": 0},
    ]
    launch = {"kernel": trial.kernel("shift"), "groups": [4, 1, 1], "arguments": arguments}
    trial.ask("dispatch", launches=[launch])
    same("the image", trial.texels(out, [4, 1, 2]), texels[4:] + texels[:4] + volume[16:])


def binaries_come_back(trial: Trial) -> None:
    if not trial.driver.profile.raw.get("GL_NUM_PROGRAM_BINARY_FORMATS"):
        raise Unsupported("the device has no format for program binaries")
    binary = trial.ask("binary", id=trial.affine())["data"]
    buffer = trial.buffer(words([2] * 4))
    launch = trial.affine_launch(trial.make("program", binary=binary), buffer, 5, [4])
    trial.ask("dispatch", launches=[launch])
    trial.holds_bytes(buffer, after_affine(2, 4, [5]))


class GlesTrial(Trial):
    checks = (
        *shared.CHECKS,
        a_failed_build_has_its_log,
        programs_are_reflected,
        every_kind_of_argument_arrives,
        launches_that_do_not_fit_are_refused,
        errors_name_their_call,
        kernels_sample_and_write_images,
        binaries_come_back,
    )

    def buffer_fields(self, size: int, mappable: bool = False) -> Record:
        return {"size": size, "usage": DYNAMIC_COPY}

    def image_fields(self, kind: str) -> Record:
        texel = TEXELS[_RGBA8UI]
        target = TARGETS[3 if kind == "3d" else 2, kind == "array"]
        return {"target": target, "format": _RGBA8UI, "layout": texel.layout, "type": texel.type}

    def kernel(self, name: str, **fields: Any) -> int:
        return self.make("program", source=_source(name), **fields)

    def affine_launch(self, kernel: int, buffer: int, factor: int, grid: Sequence[int]) -> Record:
        groups = [*grid, 1, 1][:3]
        size = 4 * groups[0] * groups[1] * groups[2]
        binding = {"object": buffer, "target": SHADER_STORAGE_BUFFER, "binding": 0, "size": size}
        uniforms = [_uniform("glUniform1uiv", 0, [factor])]
        return {"kernel": kernel, "groups": groups, "arguments": [binding], "uniforms": uniforms}
