"""The bindings and uniforms of a recorded launch of OpenGL ES, and the types that they hold."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import msgspec
import numpy as np

from harness.apis.gles.declarations import Kind, declarations
from harness.apis.gles.memory import FILTERS, TEXELS
from harness.apis.gles.source import preprocessed
from harness.capture.launches.model import Declared, Launch, View
from harness.capture.model import Shader
from harness.runner.protocol import Record

# The first of a run of the API's numbers for types, and their names.
_RUNS = {
    0x1404: "int uint float",
    0x8B50: "vec2 vec3 vec4 ivec2 ivec3 ivec4 bool bvec2 bvec3 bvec4 mat2 mat3 mat4",
    0x8B65: "mat2x3 mat2x4 mat3x2 mat3x4 mat4x2 mat4x3",
    0x8DC6: "uvec2 uvec3 uvec4",
}
_TYPE_NAMES = {
    first + place: name
    for first, names in _RUNS.items()
    for place, name in enumerate(names.split())
}
_FLOATS = re.compile(r"\b(?:float|vec\d|mat\d\w*|sampler\dD\w*|image\dD\w*)\b|\d\.|\.\d")
_COARSE = re.compile(r"\b(?:mediump|lowp|packHalf2x16|f16vec\d|float16_t)\b")
_PACKS = re.compile(r"\b(?:(?:un)?pack\w+|floatBitsTo\w+|u?intBitsToFloat)\s*\(")
_BLOCK_OF_ONE = re.compile(r"\bbuffer\s+(\w+)\s*\{[^;}]*?(\w+)\s*\[[^;}]*;\s*\}\s*(\w*)")
_ATOMICS = re.compile(r"\b(?:atomic|imageAtomic)[A-Z]")
_SAMPLER = re.compile(r"(\bhighp\s+)?\bsampler2D\b")


class Binding(msgspec.Struct, frozen=True, omit_defaults=True):
    """A buffer, or with `extent` a texture: a sampled one if it has a `filter`."""

    target: int
    binding: int
    memory: int
    size: int
    name: str = ""
    offset: int = 0
    read_only: bool = False
    members: tuple[tuple[str, int], ...] = ()
    """Of a storage block: the type and offset of each. The type "" is for a mixed structure."""
    element: int = 0
    extent: tuple[int, int, int] | None = None
    format: int = 0
    address: int = 0
    filter: int = 0


class Uniform(msgspec.Struct, frozen=True):
    name: str
    type: str
    data: str
    """In hexadecimal."""


class Arguments(msgspec.Struct, frozen=True, omit_defaults=True):
    bindings: tuple[Binding, ...] = ()
    uniforms: tuple[Uniform, ...] = ()
    vendor: str = ""
    """Of the driver that laid out its blocks, unless the shader fixes their layout."""


def arguments_of(launch: Launch) -> Arguments:
    return msgspec.convert(launch.arguments, Arguments)


def vendor_of(name: str) -> str:
    """Without what changes between versions, as in "Mesa/X.org"."""
    return re.split(r"\W", name)[0] or "unknown"


@dataclass(frozen=True)
class _Code:
    float_bits: int
    atomics: bool
    packs: bool
    """Whether its integers may hold floats."""
    halves: frozenset[str]
    """The blocks whose integers are all pairs of halves."""
    read_only: frozenset[str]
    has_fixed_layout: bool
    subgroups: bool


@lru_cache(maxsize=512)
def _code_of(shader: Shader) -> _Code:
    text = shader.code.decode(errors="replace")
    code = preprocessed(text, frozenset()) or text
    resources = declarations(code).resources
    float_bits = 32 if _FLOATS.search(code) else 0
    # Unless it says otherwise, a sampler gives low precision.
    precisions = _SAMPLER.findall(code)
    if _COARSE.search(code) or (precisions and not any(precisions)):
        float_bits = 16
    fixed = True
    for kind, word in ((Kind.STORAGE_BLOCK, "buffer"), (Kind.UNIFORM_BLOCK, "uniform")):
        if not re.search(rf"\bstd(?:140|430)\b[^;{{]*\b{word}\s*;", code):
            fixed &= all(
                each.layout & {"std140", "std430"} for each in resources if each.kind == kind
            )
    return _Code(
        float_bits,
        atomics=bool(_ATOMICS.search(code)),
        packs=bool(_PACKS.search(code)),
        halves=frozenset(_blocks_of_halves(code)),
        read_only=frozenset(each.name for each in resources if each.readonly),
        has_fixed_layout=fixed,
        subgroups="ubgroup" in code,
    )


def _blocks_of_halves(code: str) -> Iterator[str]:
    """GLSL ES has no 16-bit type, so TensorFlow Lite packs each store and unpacks each load."""
    for block, member, instance in _BLOCK_OF_ONE.findall(code):
        name = rf"\b{instance or member}\b"
        load = rf"unpackHalf2x16\s*\(\s*{name}"
        store = rf"(?<=[;{{}}])\s*{name}[^;=]*=\s*(?:uvec\d\s*\(\s*)?packHalf2x16"
        uses = len(re.findall(name, code)) - 1
        if uses == len(re.findall(f"{load}|{store}", code)):
            yield block


def completed(launch: Launch, fields: Record) -> Launch:
    """With the arguments from the journal's remark, or with the reason that they will not do."""
    assert launch.shader
    code = _code_of(launch.shader)
    if code.subgroups:
        return replace(launch, unrecorded="it uses subgroups, whose size is not recorded")
    try:
        bindings = tuple(map(_binding, fields["arguments"]))
        uniforms = tuple(
            Uniform(_name(each), _TYPE_NAMES[each["type"]], each["data"].hex())
            for each in fields["uniforms"]
        )
        vendor = "" if code.has_fixed_layout else vendor_of(fields["vendor"].decode())
    except (LookupError, TypeError, ValueError, AttributeError):
        return replace(launch, unrecorded="its record is damaged")
    if any(each.extent and not each.format for each in bindings):
        return replace(launch, unrecorded="one of its textures has a format that is not replayed")
    return replace(launch, arguments=msgspec.to_builtins(Arguments(bindings, uniforms, vendor)))


def _name(item: Record) -> str:
    return str(item["name"].decode(errors="replace").removesuffix("[0]"))


def _binding(item: Record) -> Binding:
    changed: Record = {"name": _name(item), "members": _members(item.get("members", []))}
    if "extent" in item:
        changed["format"] = _format(item)
    return msgspec.convert(item | changed, Binding, strict=False)


def _members(numbers: list[int]) -> list[tuple[str, int]]:
    """Where the type of the numbers changes. Arrays of structures repeat, so they need one type."""
    rows = sorted(zip(numbers[1::3], numbers[::3], numbers[2::3], strict=True))
    members: list[tuple[str, int]] = []
    for offset, number, _ in rows:
        scalar = _scalar(_TYPE_NAMES.get(number, ""))
        if not members or members[-1][0] != scalar:
            members.append((scalar, offset if members else 0))
    if len(members) > 1 and any(nested for _, _, nested in rows):
        return [("", 0)]
    return members


def _scalar(type_name: str) -> str:
    by_first_letter = {"f": "float32", "v": "float32", "m": "float32", "i": "int32", "u": "uint32"}
    return by_first_letter.get(type_name[:1], "")


def _format(item: Record) -> int:
    """The sized format to make it in, or 0. An image may read a texture as another of that size."""
    for sized, texel in TEXELS.items():
        described = texel.channels, texel.type, texel.kind != "f"
        if described != (item["channels"], item["type"], item["integer"]):
            continue
        if item["format"] in (0, sized):
            return sized
        other = TEXELS.get(item["format"])
        # Reading floats back may change their bits.
        if other and other.nbytes == texel.nbytes and not texel.dtype.startswith("float"):
            return int(item["format"])
    return 0


def declared(launch: Launch) -> Declared:
    assert launch.shader
    code, bindings = _code_of(launch.shader), arguments_of(launch).bindings
    views = tuple(view for binding in bindings for view in _views(binding, code))
    filters = any(binding.filter == FILTERS["linear"] for binding in bindings)
    return Declared(views, 16 if filters else code.float_bits, code.atomics, code.packs)


def _views(binding: Binding, code: _Code) -> Iterator[View]:
    writable = not binding.read_only and binding.name.partition("[")[0] not in code.read_only
    whole = View(binding.memory, binding.offset, binding.size, None, writable, binding.name)
    if binding.extent:
        texel = TEXELS[binding.format]
        yield replace(whole, dtype=np.dtype(texel.dtype), normalized=texel.normalized)
        return
    members = [each for each in binding.members if each[1] < binding.size] or [("", 0)]
    ends = [offset for _, offset in members[1:]] + [binding.size]
    for (scalar, start), end in zip(members, ends, strict=True):
        dtype: np.dtype[Any] | None = None
        if scalar == "float32" or (scalar and not code.packs):
            dtype = np.dtype(scalar)
        elif scalar == "uint32" and binding.name in code.halves:
            dtype = np.dtype(np.float16)
        yield replace(whole, offset=binding.offset + start, size=end - start, dtype=dtype)
