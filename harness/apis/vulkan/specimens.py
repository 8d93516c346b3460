"""A Vulkan kernel for `harness reduce`: its GLSL where that is known, else its SPIR-V."""

import json
import re
import shlex
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.apis.vulkan.decoder import ROBUSTNESS
from harness.apis.vulkan.program import PIPELINE
from harness.capture.model import Shader
from harness.capture.reduce.specimen import Specimen
from harness.gpu.errors import CaseError
from harness.gpu.source import (
    SPIRV_MAGIC,
    Flattened,
    Language,
    Source,
    encode,
    flatten,
    include_folders,
    load,
)
from harness.gpu.spirv import tools
from harness.gpu.spirv.constants import pack_constants
from harness.gpu.spirv.module import Module, version_of
from harness.results.selector import listing

_LINE = re.compile(r"^#line .*\n", re.MULTILINE)


@dataclass(frozen=True)
class GlslSpecimen(Specimen):
    glsl: str
    options: tuple[str, ...] = ()

    @property
    def suffix(self) -> str:
        return ".comp"

    @property
    def code(self) -> bytes:
        return encode(self.glsl)

    @property
    def stands_alone(self) -> bool:
        # GLSL alone gets the oldest SPIR-V that holds it, which a cut may lower.
        targeted = version_of(self.shader.code) > (1, 0)
        return super().stands_alone and not self.options and not targeted

    def with_code(self, code: bytes) -> Specimen:
        text = code.decode(errors="surrogateescape")
        target = None
        if "--target-env" not in self.options:
            target = "spv{}.{}".format(*version_of(self.shader.code))
        source = Source(f"{self.shader.name}.comp", Language.GLSL, code)
        spirv = tools.compile_glsl(source, Flattened(text), {}, self.options, target)
        return replace(self, shader=replace(self.shader, code=spirv), glsl=text)


def specimen_of_file(
    shader: Shader, path: Path, entry: str | None, constants: Sequence[str]
) -> Specimen:
    if path.suffix.lower() == ".spv":
        if shader.options:
            raise CaseError("SPIR-V for Vulkan takes no --options")
        return Specimen(_specialized(shader, entry, constants))
    source, options = load(path, shader.api), shlex.split(shader.options)
    flat = flatten(source, include_folders(options))
    shader = replace(shader, code=tools.compile_glsl(source, flat, {}, options, None), options="")
    glsl = _LINE.sub("", flat.text)
    return GlslSpecimen(_specialized(shader, entry, constants), glsl, tuple(options))


def _specialized(shader: Shader, entry: str | None, constants: Sequence[str]) -> Shader:
    module = Module(shader.code)
    if not entry and len(module.entries) == 1:
        entry = min(module.entries)
    if not entry or entry not in module.entries:
        raise CaseError(f"choose an entry point with --entry. It has: {listing(module.entries)}")
    packed = pack_constants(module, dict(map(_constant, constants)))
    return replace(shader, entry=entry, constants=tuple(packed.items()))


def _constant(text: str) -> tuple[int | str, object]:
    key, _, value = text.partition("=")
    try:
        if key.isdecimal():
            return int(key), json.loads(value)
        return key, json.loads(value)
    except ValueError:
        raise CaseError(f"--constant takes ID=VALUE, as in 0=64 or fast=true, not {text}") from None


def specimens_of_cell(shader: Shader, others: Mapping[str, bytes]) -> list[Specimen]:
    if not shader.code.startswith(SPIRV_MAGIC):
        return []
    said = json.loads(others.get(PIPELINE, b"{}"))
    chain = {stype: bytes.fromhex(body) for stype, body in said.get("chain", ())}
    robustness = chain.pop(ROBUSTNESS, b"")
    shader = replace(
        shader,
        entry=said.get("entry") or min(Module(shader.code).entries),
        bindings=tuple(map(tuple, said.get("bindings", ()))) if "sets" in said else None,
        push_ranges=tuple(map(tuple, said.get("push_ranges", ()))),
        constants=tuple((key, bytes.fromhex(data)) for key, data in said.get("constants", ())),
        features=tuple(said.get("features", ())),
        robustness=struct.unpack("<4I", robustness) if robustness else (),
        omitted=tuple(f"the structure of type {stype}" for stype in chain),
        **{key: said.get(key, 0) for key in ("sets", "flags", "stage_flags", "subgroup_size")},
    )
    for source in (data for name, data in others.items() if name != PIPELINE):
        text = _with_macros(source.decode(errors="surrogateescape"), said.get("defines", {}))
        try:
            specimen = GlslSpecimen(shader, text).with_code(encode(text))
        except CaseError:
            continue
        if Module(specimen.shader.code).code == Module(shader.code).code:
            return [specimen]
    return [Specimen(shader)]


def _with_macros(glsl: str, macros: Mapping[str, str]) -> str:
    text = _LINE.sub("", glsl)
    version = re.search(r"^[ \t]*#[ \t]*version.*\n", text, re.MULTILINE)
    at = version.end() if version else 0
    return "".join([text[:at], *(f"#define {k} {v}\n" for k, v in macros.items()), text[at:]])
