"""A recorded launch as an AmberScript, which needs none of our code to run."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from harness.apis.vulkan.images import VIEW_TYPES
from harness.apis.vulkan.launches.arguments import Arguments, Range, Sampling, Texels, arguments_of
from harness.apis.vulkan.launches.declared import contents_in, texel_of
from harness.apis.vulkan.launches.script_features import requirements
from harness.capture.launches.model import Expected, Launch
from harness.capture.model import Shader
from harness.gpu.arrays import Array
from harness.gpu.errors import Skipped
from harness.gpu.pipeline import Descriptor
from harness.gpu.spirv import tools
from harness.gpu.spirv.module import Module
from harness.gpu.spirv.subgroups import without_reconvergence

_MOST_VALUES = 1 << 20
_LEAST_HALF = 2.0**-14
"""Amber takes a smaller half for zero when it reads one back, and aborts when it writes one."""
_VARYING_SUBGROUPS, _FULL_SUBGROUPS = 1, 2
_DIMENSIONS = {view: axes for (axes, layered), view in VIEW_TYPES.items() if not layered}
_FLOAT_TYPES = {"float32": "float", "float64": "double"}
_USES = {
    Descriptor.STORAGE_BUFFER: "storage",
    Descriptor.UNIFORM_BUFFER: "uniform",
    Descriptor.STORAGE_IMAGE: "storage_image",
    Descriptor.SAMPLED_IMAGE: "sampled_image",
    Descriptor.COMBINED_IMAGE_SAMPLER: "combined_image_sampler",
}
# In the order of Vulkan's numbers.
_FILTERS = ("nearest", "linear")
_ADDRESSES = ("repeat", "mirrored_repeat", "clamp_to_edge", "clamp_to_border")
_BORDERS = [
    f"{kind}_{colour}"
    for colour in ("transparent_black", "opaque_black", "opaque_white")
    for kind in ("float", "int")
]


def script(
    launch: Launch, contents: Sequence[Array], expected: Iterable[Expected]
) -> dict[str, bytes]:
    """The script, and then the files that it reads. Raises Skipped."""
    shader, arguments = launch.shader, arguments_of(launch)
    assert shader
    _check_expressible(shader, arguments)
    runs = _by_memory(expected)
    code = shader.code
    if not contents_in(shader).subgroups:
        code = without_reconvergence(code)
    files = {"launch.spvasm": tools.run_tool("spirv-dis", ["-"], code).stdout}
    minor = code[5]
    lines = [
        "#!amber",
        *requirements(Module(code), _pipeline_features(shader)),
        f"SHADER compute kernel SPIRV-ASM TARGET_ENV spv1.{minor} FILE launch.spvasm",
    ]
    checks: list[str] = []
    for index in sorted({each.memory for each in arguments.buffers}):
        dtype = _type_of(runs[index])
        values = np.pad(contents[index], (0, -contents[index].size % dtype.itemsize)).view(dtype)
        files[f"memory{index}.bin"] = values.tobytes()
        lines.append(
            f"BUFFER memory{index} DATA_TYPE {_FLOAT_TYPES.get(dtype.name, dtype.name)} "
            f"SIZE {values.size} FILE BINARY memory{index}.bin"
        )
        checks += [_expect(index, run.offset, run.values, run.tolerance) for run in runs[index]]
    for index, image in {each.memory: each for each in arguments.images}.items():
        lines += _image(image, contents[index])
        checks += _texel_checks(image, contents[index], runs[index])
    lines += map(_sampler, arguments.samplers)
    if arguments.push:
        push = bytes(arguments.push_offset) + bytes.fromhex(arguments.push)
        lines.append(f"BUFFER push DATA_TYPE uint32 DATA {_text(np.frombuffer(push, '<u4'))} END")
    lines += ["", "PIPELINE compute launch", *_pipeline(shader, arguments), "END", ""]
    lines += [f"RUN launch {' '.join(map(str, launch.grid))}", *checks, ""]
    return {"launch.amber": "\n".join(lines).encode(), **files}


def _check_expressible(shader: Shader, arguments: Arguments) -> None:
    places = (*arguments.buffers, *arguments.images, *arguments.samplers)
    lacks = {
        "device addresses": contents_in(shader).addresses,
        "constants that are not 32 bits wide": any(len(data) != 4 for _, data in shader.constants),
        "array or cube images": any(each.view_type not in _DIMENSIONS for each in arguments.images),
    }
    for what, used in lacks.items():
        if used:
            raise Skipped(f"Amber cannot express {what}")
    if any(each.element for each in places) or any(each.format for each in arguments.buffers):
        raise Skipped("descriptor arrays and texel buffers are not written for Amber")
    for each in arguments.samplers:
        modes = each.address_u, each.address_v, each.address_w
        if max(each.mag_filter, each.min_filter) >= len(_FILTERS) or max(modes) >= len(_ADDRESSES):
            raise Skipped("a sampler has a mode of an extension")
        if each.border >= len(_BORDERS):
            raise Skipped("a sampler has a border colour of its own")


def _by_memory(expected: Iterable[Expected]) -> defaultdict[int, list[Expected]]:
    runs, count = defaultdict(list), 0
    for run in expected:
        runs[run.memory].append(run)
        count += run.values.size
        if count > _MOST_VALUES:
            raise Skipped(f"it writes over {_MOST_VALUES:,} values. `harness reduce` shrinks it")
    if not count:
        raise Skipped("it writes nothing that a script could expect")
    return runs


def _type_of(runs: Sequence[Expected]) -> np.dtype[Any]:
    types = {run.values.dtype for run in runs} or {np.dtype(np.uint32)}
    if len(types) > 1:
        raise Skipped("it writes numbers of several types to one buffer, and Amber expects one")
    return types.pop()


def _pipeline_features(shader: Shader) -> list[str]:
    features = []
    if shader.subgroup_size or shader.stage_flags & _VARYING_SUBGROUPS:
        features.append("subgroupSizeControl")
    if shader.stage_flags & _FULL_SUBGROUPS:
        features.append("computeFullSubgroups")
    return features


def _image(image: Texels, content: Array) -> Iterator[str]:
    dtype, channels, normalized = texel_of(image.format)
    mode = {"f": "SFLOAT", "i": "SINT", "u": "UINT"}[dtype.kind]
    if normalized:
        mode = mode.replace("INT", "NORM")
    bits = "".join(f"{channel}{8 * dtype.itemsize}" for channel in "RGBA"[:channels])
    axes = _DIMENSIONS[image.view_type]
    extent = [f"WIDTH {image.width}", f"HEIGHT {image.height}", f"DEPTH {image.depth}"][:axes]
    yield f"IMAGE memory{image.memory} FORMAT {bits}_{mode} DIM_{axes}D {' '.join(extent)} DATA"
    # Amber reads an image from no binary file, and has no words for NaN and infinity.
    values = np.nan_to_num(content.view(dtype))
    if dtype == np.float16:
        values[np.abs(values) < _LEAST_HALF] = 0
    yield from map(_text, values.reshape(-1, image.width * channels))
    yield "END"


def _texel_checks(image: Texels, content: Array, runs: Sequence[Expected]) -> Iterator[str]:
    """Amber expects whole texels, so a channel that the launch leaves as it was is among them."""
    dtype, channels, normalized = texel_of(image.format)
    values = np.nan_to_num(content.view(dtype))
    tolerances = np.full(values.size, float(normalized))
    texels = set()
    for run in runs:
        start = run.offset // dtype.itemsize
        written = run.values.view(dtype)
        values[start : start + written.size] = written
        tolerances[start : start + written.size] += run.tolerance
        texels |= set(range(start // channels, (start + written.size - 1) // channels + 1))
    for texel in sorted(texels):
        part = slice(texel * channels, (texel + 1) * channels)
        offset = part.start * dtype.itemsize
        yield _expect(image.memory, offset, values[part], tolerances[part].max())


def _sampler(sampler: Sampling) -> str:
    return (
        f"SAMPLER sampler{sampler.set}_{sampler.binding}"
        f" MAG_FILTER {_FILTERS[sampler.mag_filter]} MIN_FILTER {_FILTERS[sampler.min_filter]}"
        f" ADDRESS_MODE_U {_ADDRESSES[sampler.address_u]}"
        f" ADDRESS_MODE_V {_ADDRESSES[sampler.address_v]}"
        f" ADDRESS_MODE_W {_ADDRESSES[sampler.address_w]}"
        f" BORDER_COLOR {_BORDERS[sampler.border]}"
        f" {'NORMALIZED' if sampler.normalized else 'UNNORMALIZED'}_COORDS"
    )


def _pipeline(shader: Shader, arguments: Arguments) -> Iterator[str]:
    constants = "".join(
        f" SPECIALIZE {number} AS uint32 {int.from_bytes(data, 'little')}"
        for number, data in shader.constants
    )
    yield f"  ATTACH kernel ENTRY_POINT {shader.entry or 'main'}{constants}"
    subgroup = {
        f"REQUIRED_SIZE {shader.subgroup_size}": shader.subgroup_size,
        "VARYING_SIZE on": shader.stage_flags & _VARYING_SUBGROUPS and not shader.subgroup_size,
        "FULLY_POPULATED on": shader.stage_flags & _FULL_SUBGROUPS,
    }
    if any(subgroup.values()):
        yield "  SUBGROUP kernel"
        yield from (f"    {words}" for words, asked in subgroup.items() if asked)
        yield "  END"
    if arguments.push:
        yield "  BIND BUFFER push AS push_constant"
    yield from _bindings(shader, arguments)


def _bindings(shader: Shader, arguments: Arguments) -> Iterator[str]:
    declared = contents_in(shader).bindings
    samplers = {(each.set, each.binding) for each in arguments.samplers}
    resources: list[Range | Texels] = [*arguments.buffers, *arguments.images]
    for each in resources:
        place = each.set, each.binding
        use = _USES[Descriptor(declared[place].type)]
        if place in samplers:
            samplers.remove(place)
            use = f"combined_image_sampler SAMPLER sampler{each.set}_{each.binding}"
        line = f"  BIND BUFFER memory{each.memory} AS {use}"
        line += f" DESCRIPTOR_SET {each.set} BINDING {each.binding}"
        if not isinstance(each, Texels):
            line += f" DESCRIPTOR_OFFSET {each.offset} DESCRIPTOR_RANGE {each.size}"
        yield line
    for group, binding in sorted(samplers):
        yield f"  BIND SAMPLER sampler{group}_{binding} DESCRIPTOR_SET {group} BINDING {binding}"


def _expect(memory: int, offset: int, values: Array, tolerance: float) -> str:
    if values.dtype == np.float16:
        tolerance += _LEAST_HALF
    within = f" TOLERANCE {tolerance:.3e}" if tolerance else ""
    return f"EXPECT memory{memory} IDX {offset}{within} EQ {_text(values)}"


def _text(values: Array) -> str:
    # Amber takes a number without a point for an integer. A double holds any float exactly.
    form = ".16e" if values.dtype.kind == "f" else "d"
    return " ".join(format(value, form) for value in values.tolist())
