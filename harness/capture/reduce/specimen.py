"""The kernel to be shrunk, with all that goes into building it, wherever it comes from."""

import json
import re
import shlex
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import formats
from harness.apis.vulkan.program import PIPELINE
from harness.capture.folder import MANIFEST, read_capture
from harness.capture.model import ROBUSTNESS, Shader
from harness.errors import InputError
from harness.formats.files import read_bytes
from harness.gpu.errors import CaseError
from harness.gpu.source import Flattened, Language, Source, encode, flatten, include_folders, load
from harness.gpu.spirv import tools
from harness.gpu.spirv.constants import pack_constants
from harness.gpu.spirv.module import Module, version_of
from harness.results.cell import Api, Cell, Stage
from harness.results.lookup import find_case
from harness.results.selector import listing
from harness.results.store import Store

SUFFIXES = (".cl", ".comp", ".spv")
_KERNEL_CAPABILITY = 6
_LINE = re.compile(r"^#line .*\n", re.MULTILINE)


@dataclass(frozen=True)
class Specimen:
    shader: Shader
    glsl: str | None = None
    """What the shader's SPIR-V is made from, where that is known. It is then what shrinks."""
    glsl_options: tuple[str, ...] = ()

    @property
    def suffix(self) -> str:
        return self.shader.suffix if self.glsl is None else ".comp"

    @property
    def code(self) -> bytes:
        return self.shader.code if self.glsl is None else encode(self.glsl)

    @property
    def stands_alone(self) -> bool:
        """Whether `harness run` builds the same from the kernel's file alone."""
        shader = self.shader
        bare = Shader(api=shader.api, code=shader.code, entry=shader.entry, called=shader.called)
        opencl_spirv = (shader.api, shader.suffix) == (Api.OPENCL, ".spv")
        # GLSL alone gets the oldest SPIR-V that holds it, which a cut may lower.
        targeted = self.glsl is not None and version_of(shader.code) > (1, 0)
        return shader == bare and not (self.glsl_options or opencl_spirv or targeted)

    def with_code(self, code: bytes) -> "Specimen":
        """Raises CaseError for GLSL that the host's compiler rejects."""
        if self.glsl is None:
            return replace(self, shader=replace(self.shader, code=code))
        text = code.decode(errors="surrogateescape")
        target = "spv{}.{}".format(*version_of(self.shader.code))
        chosen = None if "--target-env" in self.glsl_options else target
        spirv = _compiled(self.shader.name, text, self.glsl_options, chosen)
        return replace(self, shader=replace(self.shader, code=spirv), glsl=text)


def _compiled(name: str, text: str, options: Sequence[str], target: str | None) -> bytes:
    source = Source(f"{name}.comp", Language.GLSL, encode(text))
    return tools.compile_glsl(source, Flattened(text), {}, options, target)


def _label(name: str) -> str:
    stem = re.sub(r"(\.(cl|comp|glsl|spv|spvasm))+$", "", name, flags=re.IGNORECASE)
    return re.sub(r"[^\w-]+", "_", stem, flags=re.ASCII).strip("_-")[:100] or "kernel"


def on_disk(
    typed: str, options: str, entry: str | None, constants: Sequence[str]
) -> Specimen | None:
    """A kernel's file or a captured shader. None for anything else, which may name a case."""
    file, _, name = (typed, "", "") if Path(typed).exists() else typed.partition("::")
    path = Path(file)
    folder = path if path.is_dir() else path.parent
    if (folder / MANIFEST).is_file() and (found := _captured(folder, path, name)):
        if options or entry or constants:
            raise InputError("a captured shader has its own options, entry and constants.", typed)
        return Specimen(found)
    if name or path.suffix.lower() not in SUFFIXES or not path.exists() or formats.collect(path):
        return None
    try:
        return _of_file(path, options, entry, constants)
    except (CaseError, ValueError) as error:
        raise InputError(f"{error}", None if path.name in str(error) else path) from None


def _captured(folder: Path, path: Path, name: str) -> Shader | None:
    shaders = {shader.name: shader for shader in read_capture(folder).shaders}
    if name:
        return shaders[find_case(name, shaders)]
    if path not in (folder, folder / MANIFEST):
        code = read_bytes(path)
        shaders = {name: shader for name, shader in shaders.items() if shader.code == code}
    if len(shaders) > 1:
        fix = f"Name one, as in {folder}::{min(shaders)}. There are: {listing(sorted(shaders))}"
        raise InputError(f"stands for {len(shaders)} shaders. {fix}", path)
    return next(iter(shaders.values()), None)


def _of_file(path: Path, options: str, entry: str | None, constants: Sequence[str]) -> Specimen:
    name, code, glsl, words = _label(path.name), read_bytes(path), None, shlex.split(options)
    if path.suffix.lower() != ".spv":
        api = Api.OPENCL if path.suffix.lower() == ".cl" else Api.VULKAN
        source = load(path, api)
        flat = flatten(source, include_folders(words))
        if api == Api.OPENCL:
            code = encode(flat.text)
        else:
            code, glsl = tools.compile_glsl(source, flat, {}, words, None), _LINE.sub("", flat.text)
    if path.suffix.lower() == ".cl" or _KERNEL_CAPABILITY in Module(code).capabilities:
        if entry or constants:
            raise CaseError("--entry and --constant are for Vulkan. Give macros with --options")
        return Specimen(Shader(api=Api.OPENCL, code=code, options=options, called=name))
    if options and glsl is None:
        raise CaseError("SPIR-V for Vulkan takes no --options")
    module = Module(code)
    if (entry not in module.entries) if entry else len(module.entries) != 1:
        raise CaseError(f"choose an entry point with --entry. It has: {listing(module.entries)}")
    packed = pack_constants(module, dict(map(_constant, constants)))
    entry = entry or min(module.entries)
    shader = Shader(
        api=Api.VULKAN, code=code, entry=entry, constants=tuple(packed.items()), called=name
    )
    return Specimen(shader, glsl, tuple(words))


def _constant(text: str) -> tuple[int | str, object]:
    key, _, value = text.partition("=")
    try:
        return int(key) if key.isdecimal() else key, json.loads(value)
    except ValueError:
        raise CaseError(f"--constant takes ID=VALUE, as in 0=64 or fast=true, not {text}") from None


def of_cell(store: Store, cell: Cell) -> list[Specimen]:
    """What the driver failed to compile, as the cell kept it: one kernel, none, or a batch."""
    kept = {each.name: store.artifact(cell.run, each) for each in cell.artifacts}
    files = {name: data for name, data in kept.items() if data is not None}
    if cell.stage != Stage.COMPILE or cell.api not in tuple(Api) or len(files) < len(kept):
        return []
    if MANIFEST in files:
        with TemporaryDirectory(prefix="harness-reduce-") as folder:
            for name, data in files.items():
                if name == Path(name).name and name.strip("."):
                    Path(folder, name).write_bytes(data)
            return list(map(Specimen, read_capture(Path(folder)).shaders))
    options, pipeline = files.pop("options.txt", b""), files.pop(PIPELINE, b"{}")
    kinds = {each.name: each.kind for each in cell.artifacts}
    sources = [name for name in files if kinds[name] == "source"]
    binaries = [name for name in files if kinds[name] == "spirv"]
    if not (names := binaries or (sources if cell.api == Api.OPENCL else [])):
        return []
    shader = Shader(
        api=Api(cell.api),
        code=files[names[-1]],
        options=options.decode(errors="surrogateescape"),
        called=_label(names[-1]),
    )
    if cell.api == Api.OPENCL:
        return [Specimen(shader)]
    try:
        return [_of_pipeline(shader, pipeline, [files[name] for name in sources])]
    except (CaseError, ValueError, TypeError, AttributeError, struct.error) as error:
        raise InputError(f"the kernel kept with {cell.case} is damaged: {error}") from None


def _of_pipeline(shader: Shader, pipeline: bytes, sources: Sequence[bytes]) -> Specimen:
    said = json.loads(pipeline)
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
    for source in sources:
        text = _with_macros(source.decode(errors="surrogateescape"), said.get("defines", {}))
        try:
            specimen = Specimen(shader, text).with_code(encode(text))
        except CaseError:
            continue
        if Module(specimen.shader.code).code == Module(shader.code).code:
            return specimen
    return Specimen(shader)


def _with_macros(glsl: str, macros: Mapping[str, str]) -> str:
    text = _LINE.sub("", glsl)
    version = re.search(r"^[ \t]*#[ \t]*version.*\n", text, re.MULTILINE)
    at = version.end() if version else 0
    return "".join([text[:at], *(f"#define {k} {v}\n" for k, v in macros.items()), text[at:]])
