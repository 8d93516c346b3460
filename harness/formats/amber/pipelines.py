"""SHADER, VIRTUAL_FILE, PIPELINE and DERIVE_PIPELINE."""

import re
from dataclasses import replace

from harness.errors import InputError
from harness.formats.amber.layout import layout_of
from harness.formats.amber.model import IMAGES, Bind, Compute, Item, Script, Shader
from harness.formats.amber.words import Reader, Statement
from harness.formats.files import Place, read_bytes, read_text
from harness.gpu.pipeline import Descriptor
from harness.gpu.source import Language, Source, encode
from harness.gpu.spirv.tools import TARGETS
from harness.yamlfile import quoted

_OTHER_STAGES = (
    "vertex fragment geometry tessellation_evaluation tessellation_control task mesh"
    " ray_generation any_hit closest_hit miss intersection callable"
)
_LANGUAGES = {
    "GLSL": Language.GLSL,
    "SPIRV-ASM": Language.ASSEMBLY,
    "SPIRV-HEX": Language.SPIRV,
    "SPIRV-BIN": Language.SPIRV,
}
_NOT_COMPUTE = (
    "VIEWPORT VERTEX_DATA INDEX_DATA POLYGON_MODE DEPTH STENCIL BLEND PATCH_CONTROL_POINTS FLAGS"
    " SHADER_GROUP SHADER_BINDING_TABLE USE_LIBRARY MAX_RAY_PAYLOAD_SIZE MAX_RAY_RECURSION_DEPTH"
    " MAX_RAY_HIT_ATTRIBUTE_SIZE SET COMPILE_OPTIONS"
)
_DESCRIPTORS = {
    "storage": Descriptor.STORAGE_BUFFER,
    "uniform": Descriptor.UNIFORM_BUFFER,
    "storage_dynamic": Descriptor.STORAGE_BUFFER_DYNAMIC,
    "uniform_dynamic": Descriptor.UNIFORM_BUFFER_DYNAMIC,
    "storage_texel_buffer": Descriptor.STORAGE_TEXEL_BUFFER,
    "uniform_texel_buffer": Descriptor.UNIFORM_TEXEL_BUFFER,
    "storage_image": Descriptor.STORAGE_IMAGE,
    "sampled_image": Descriptor.SAMPLED_IMAGE,
    "combined_image_sampler": Descriptor.COMBINED_IMAGE_SAMPLER,
}
_WHOLE_SIZE = (-1, 2**64 - 1)
# Not spirv-opt's options that name a file.
_PASS = re.compile(r"-Os?|--[a-z][a-z0-9-]*(=[\w:.-]+)?")


def parse_virtual_file(line: Statement, reader: Reader, script: Script) -> None:
    name = line.new_name("VIRTUAL_FILE", script.files)
    script.files[name] = reader.text(line)


def parse_shader(line: Statement, reader: Reader, script: Script) -> None:
    kind = line.one_of("compute", "multi", *_OTHER_STAGES.split())
    if kind not in ("compute", "multi"):
        raise line.place.skip(f"SHADER {kind}")
    name = line.new_name("shader", script.shaders)
    written = line.one_of(*_LANGUAGES, skipping=["HLSL", "OPENCL-C"])
    target = None
    if line.accept("TARGET_ENV"):
        spirv = (f"spv1.{minor}" for minor in range(7))
        target = line.one_of(*TARGETS, *spirv, skipping=["vulkan1.4"])
    if line.accept("FILE"):
        start = Place(line.place.path.parent / line.word("a file's name"), 1)
        try:
            if written == "SPIRV-BIN":
                data = read_bytes(start.path)
            else:
                data = encode(read_text(start.path))
        except InputError as error:
            raise line.place.error(str(error)) from None
    elif written == "SPIRV-BIN":
        raise line.place.error("SPIRV-BIN comes only from a FILE.")
    else:
        if line.accept("VIRTUAL_FILE"):
            start, text = line.declared("VIRTUAL_FILE", script.files)
        else:
            start, text = reader.text(line)
        data = encode(text)
    if written == "SPIRV-HEX":
        data = from_hex(data, start)
    script.reserve(len(data), line.place)
    source = Source(re.sub(r"[^\w-]", "_", name), _LANGUAGES[written], data)
    script.shaders[name] = Shader(line.place, kind, source, start, target)


def from_hex(text: bytes, place: Place) -> bytes:
    try:
        return bytes(int(word[0], 16) for word in re.finditer(rb"\S+", text))
    except ValueError:
        raise place.error("SPIR-V in hex is a list of bytes, as in 0x03 0x02 0x23 0x07.") from None


def parse_pipeline(line: Statement, reader: Reader, script: Script) -> None:
    kind = line.one_of("compute", "graphics", "raytracing", "ray_tracing")
    if kind != "compute":
        raise line.place.skip(f"PIPELINE {kind}")
    _body(line, reader, script, Compute(line.new_name("pipeline", script.pipelines), line.place))


def parse_derived(line: Statement, reader: Reader, script: Script) -> None:
    name = line.new_name("pipeline", script.pipelines)
    line.one_of("FROM")
    parent = line.declared("pipeline", script.pipelines)
    own = replace(parent, constants=dict(parent.constants), binds=dict(parent.binds))
    own.name, own.place = name, line.place
    _body(line, reader, script, own)


def _body(opening: Statement, reader: Reader, script: Script, pipeline: Compute) -> None:
    known = "ATTACH", "BIND", "SUBGROUP", "SHADER_OPTIMIZATION", "FRAMEBUFFER_SIZE"
    for line in reader.block(opening):
        match line.one_of(*known, skipping=_NOT_COMPUTE.split()):
            case "ATTACH":
                _attach(line, script, pipeline)
            case "BIND":
                _bind(line, script, pipeline)
            case "SUBGROUP":
                _check_attached(line, script, pipeline)
                _subgroup(line, reader, pipeline)
            case "SHADER_OPTIMIZATION":
                _check_attached(line, script, pipeline)
                pipeline.passes = tuple(map(_pass, reader.words(line)))
            case _:
                # It sizes only attachments, which a compute pipeline has none of.
                line.integer("a width")
                line.integer("a height")
    if pipeline.shader is None:
        raise opening.place.error("this pipeline has no shader. ATTACH one.")
    script.pipelines[pipeline.name] = pipeline


def _check_attached(line: Statement, script: Script, pipeline: Compute) -> None:
    if line.declared("shader", script.shaders) is not pipeline.shader:
        raise line.place.error("that shader is not attached to this pipeline.")


def _pass(line: Statement) -> str:
    word = line.word("a pass")
    if not _PASS.fullmatch(word):
        raise line.place.error(f"{quoted(word)} is not a pass of spirv-opt.")
    return word


def _attach(line: Statement, script: Script, pipeline: Compute) -> None:
    shader = line.declared("shader", script.shaders)
    if shader is not pipeline.shader:
        pipeline.shader, pipeline.entry = shader, "main"
        pipeline.constants, pipeline.passes, pipeline.subgroup_size = {}, (), None
        pipeline.full_subgroups = pipeline.varying_subgroups = False
    if shader.kind == "multi" or line.peek() == "TYPE":
        line.one_of("TYPE")
        line.one_of("compute")
    if line.accept("ENTRY_POINT"):
        pipeline.entry = line.word("an entry point's name")
    while line.peek():
        number = line.after("SPECIALIZE")
        line.one_of("AS")
        layout = layout_of(line.one_of("uint32", "int32", "float"), line.place)
        pipeline.constants[number] = layout.pack([line.number("a value")], line.place).tobytes()


def _subgroup(opening: Statement, reader: Reader, pipeline: Compute) -> None:
    for line in reader.words(opening):
        match line.one_of("FULLY_POPULATED", "VARYING_SIZE", "REQUIRED_SIZE"):
            case "FULLY_POPULATED":
                pipeline.full_subgroups = line.one_of("on", "off") == "on"
            case "VARYING_SIZE":
                pipeline.varying_subgroups = line.one_of("on", "off") == "on"
            case _ if line.has_number():
                pipeline.subgroup_size = line.integer("a subgroup size", 1)
            case _:
                pipeline.subgroup_size = line.one_of("MIN", "MAX")
    if pipeline.varying_subgroups and pipeline.subgroup_size:
        raise opening.place.error("a subgroup cannot have both VARYING_SIZE and REQUIRED_SIZE.")


def _bind(line: Statement, script: Script, pipeline: Compute) -> None:
    kinds = "BUFFER", "BUFFER_ARRAY", "SAMPLER", "SAMPLER_ARRAY"
    kind = line.one_of(*kinds, skipping=["ACCELERATION_STRUCTURE"])
    items: list[Item] = []
    while not items or (kind.endswith("ARRAY") and line.peek() not in ("AS", "DESCRIPTOR_SET")):
        if kind.startswith("SAMPLER"):
            items.append(Item(sampler=line.declared("sampler", script.samplers)))
        else:
            items.append(Item(line.declared("buffer", script.buffers)))
    use = ""
    if kind.startswith("BUFFER"):
        line.one_of("AS", skipping=["KERNEL"])
        pushed = ["push_constant"] if kind == "BUFFER" else []
        use = line.one_of(*_DESCRIPTORS, *pushed, skipping=["color", "depth_stencil", "resolve"])
    if use == "push_constant":
        pipeline.push = items[0].data
        return
    if use == "combined_image_sampler":
        line.one_of("SAMPLER")
        sampler = line.declared("sampler", script.samplers)
        items = [replace(item, sampler=sampler) for item in items]
    place = line.after("DESCRIPTOR_SET"), line.after("BINDING")
    descriptor = _DESCRIPTORS.get(use, Descriptor.SAMPLER)
    if descriptor in IMAGES and line.accept("BASE_MIP_LEVEL"):
        line.integer("BASE_MIP_LEVEL", most=0)
    if descriptor >= Descriptor.UNIFORM_BUFFER:
        items = _ranges(line, items, dynamic=use.endswith("dynamic"))
    pipeline.binds[place] = Bind(line.place, descriptor, tuple(items))


def _ranges(line: Statement, items: list[Item], dynamic: bool) -> list[Item]:
    if dynamic:
        line.one_of("OFFSET")
        items = [replace(item, dynamic_offset=line.integer("an OFFSET")) for item in items]
    if line.accept("DESCRIPTOR_OFFSET"):
        items = [replace(item, offset=line.integer("a DESCRIPTOR_OFFSET")) for item in items]
    if line.accept("DESCRIPTOR_RANGE"):
        sizes = [line.integer("a DESCRIPTOR_RANGE", *_WHOLE_SIZE) for _ in items]
        pairs = zip(items, sizes, strict=True)
        items = [item if size in _WHOLE_SIZE else replace(item, size=size) for item, size in pairs]
    return items
