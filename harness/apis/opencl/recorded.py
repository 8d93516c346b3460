"""The arguments of a recorded OpenCL launch, and what its kernel's source says of them."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
import numpy as np

from harness.apis.opencl.layouts import Layouts
from harness.apis.opencl.macros import resolved
from harness.apis.opencl.memory import CHANNEL_TYPES, FILTERS
from harness.apis.opencl.signature import Parameter, Signatures, Takes
from harness.capture.launches.model import Declared, Launch, View
from harness.capture.model import Shader
from harness.runner.protocol import Record

_FLOATS = re.compile(r"\b(?:float|double|half)\d*\b|_(?:float|half)\d*|_image[fh]\b|\d\.|\.\d")
# Their precision is that of a half, or is left to the driver.
_COARSE = re.compile(
    r"\bhalf\d*\b|\b(?:half|native)_\w+\s*\(|\b(?:vloada?|vstorea?|convert|as)_half"
    r"|_imageh\b|FILTER_LINEAR"
)
_TRANSCENDENTAL = re.compile(r"\b(?:a?(?:sin|cos|tan)h?|(?:exp|log)(?:2|10)?|powr?)\s*\(")
_RELAXED = re.compile(r"-cl-(?:fast-relaxed-math|unsafe-math-optimizations)")
# A cast to a pointer, a pointer that is a variable or a type, or another way to a float's bits.
_REINTERPRETS = re.compile(
    r"\*\s*(?:\w+\s*)?\)\s*[\w(&]|\*\s*\w+\s*=|\btypedef\b[^;{]*\*"
    r"|\b(?:as_\w+|vstorea?_half\w*|union)\b"
)
_PACKED = re.compile(rb"pragma\s+pack\b")
_ATOMICS = re.compile(r"\batom(?:ic)?_\w+\s*\(")
_SUBGROUPS = re.compile(r"\b(?:(?:get|intel|qcom|arm)_\w*)?sub_group")
_PROGRAM_VARIABLE = re.compile(r"^\s*(?:\w+\s+)*?(?:__)?global\s[^;(),*]*[;=]", re.MULTILINE)
_UNRECORDED_TYPE = re.compile(r"\b(?:queue_t|pipe)\b")


class Texels(NamedTuple):
    """An image. A side that its type lacks is 1, and its layers are then 0."""

    type: int
    order: int
    data_type: int
    width: int
    height: int
    depth: int
    layers: int
    texel: int
    row_pitch: int
    """0 unless it lies over a buffer."""


class Argument(msgspec.Struct, frozen=True, omit_defaults=True):
    """Has one of `value`, `local`, `sampler` and `memory`, or none for a null buffer."""

    value: str | None = None
    """In hexadecimal."""
    local: int | None = None
    sampler: tuple[int, int, int] | None = None
    """Whether coordinates are normalized, and the modes of addressing and filtering."""
    memory: int | None = None
    offset: int = 0
    size: int = 0
    read_only: bool = False
    image: Texels | None = None


class Arguments(msgspec.Struct, frozen=True, omit_defaults=True):
    arguments: tuple[Argument, ...] = ()
    offset: tuple[int, ...] = ()
    subgroup: int = 0
    """The size of the subgroups that it ran in, where the kernel uses them. -1 if not known."""


def arguments_of(launch: Launch) -> Arguments:
    return msgspec.convert(launch.arguments, Arguments)


@dataclass(frozen=True)
class _Code:
    signatures: Signatures
    layouts: Layouts
    float_bits: int = 32
    atomics: bool = False
    subgroups: bool = False
    has_variables: bool = False
    packs: bool = True


@lru_cache(maxsize=512)
def _code_of(shader: Shader) -> _Code:
    if shader.suffix == ".spv":
        # Nothing is read from SPIR-V, so it is given every benefit of the doubt.
        return _Code(Signatures("", ()), Layouts(""), float_bits=16, atomics=True)
    code = resolved(shader.code.decode(errors="replace"), shader.options)
    float_bits = 32 if _FLOATS.search(code) else 0
    relaxed = _RELAXED.search(shader.options) and _TRANSCENDENTAL.search(code)
    if relaxed or _COARSE.search(code):
        float_bits = 16
    may_have_variables = re.search("-cl-std=CL[23]", shader.options)
    return _Code(
        Signatures(code, ()),
        Layouts("" if _PACKED.search(shader.code) else code),
        float_bits,
        atomics=bool(_ATOMICS.search(code)),
        subgroups=bool(_SUBGROUPS.search(code)),
        has_variables=bool(may_have_variables and _PROGRAM_VARIABLE.search(code)),
        packs=bool(_REINTERPRETS.search(code)),
    )


def completed(launch: Launch, fields: Record) -> Launch:
    """With the arguments from the journal's remark, or with the reason that they will not do."""
    assert launch.shader
    code = _code_of(launch.shader)
    if code.has_variables:
        return replace(launch, unrecorded="its program keeps variables between launches")
    try:
        given = msgspec.convert(_as_text(fields), Arguments, strict=False)
    except msgspec.ValidationError:
        return replace(launch, unrecorded="its record is damaged")
    parameters = code.signatures.of(launch.kernel, len(given.arguments))
    arguments = tuple(map(_without_null, given.arguments, parameters))
    if not all(map(_fits, arguments, parameters)):
        return replace(launch, unrecorded="one of its arguments is an object of an unknown kind")
    subgroup = (given.subgroup or -1) if code.subgroups else 0
    kept = Arguments(arguments, given.offset if any(given.offset) else (), subgroup)
    return replace(launch, arguments=msgspec.to_builtins(kept))


def _as_text(value: Any) -> Any:
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, list):
        return [_as_text(each) for each in value]
    if isinstance(value, dict):
        return {name: _as_text(each) for name, each in value.items()}
    return value


def _without_null(argument: Argument, parameter: Parameter) -> Argument:
    """A null buffer is given like local memory, or as zeros the size of the program's pointers."""
    is_zero = argument.value is not None and not argument.value.strip("0")
    if parameter.takes is Takes.BUFFER and (is_zero or argument.local):
        return Argument()
    return argument


def _fits(argument: Argument, parameter: Parameter) -> bool:
    """A handle that capture did not see being made would pass for a number, and crash a replay."""
    if _UNRECORDED_TYPE.search(parameter.text):
        return False
    if argument.value is not None:
        return parameter.takes in (None, Takes.VALUE) and "*" not in parameter.text
    return parameter.takes is not Takes.VALUE


def declared(launch: Launch) -> Declared:
    assert launch.shader
    code, arguments = _code_of(launch.shader), arguments_of(launch).arguments
    parameters = code.signatures.of(launch.kernel, len(arguments))
    views = [
        _view(argument, parameter, index, code)
        for index, (argument, parameter) in enumerate(zip(arguments, parameters, strict=True))
        if argument.memory is not None
    ]
    # A kernel can cast `const` away.
    changed = {i for i, each in enumerate(launch.memories) if each.after not in ((), each.before)}
    unexplained = changed - {view.memory for view in views if view.writable}
    views = [replace(view, writable=True) if view.memory in unexplained else view for view in views]
    filters = {argument.sampler[2] for argument in arguments if argument.sampler}
    float_bits = 16 if FILTERS["linear"] in filters else code.float_bits
    return Declared(tuple(views), float_bits, code.atomics, code.packs)


def _view(argument: Argument, parameter: Parameter, index: int, code: _Code) -> View:
    assert argument.memory is not None
    dtype: str | np.dtype[Any] | None = parameter.dtype
    normalized = False
    if argument.image:
        by_number = {number: kind for kind, number in CHANNEL_TYPES.items()}
        dtype, normalized = by_number.get(argument.image.data_type, (None, False))
    elif layout := code.layouts.pointed_to(parameter.text):
        dtype = layout
    elif code.packs and dtype in ("int8", "uint8") and not re.search(r"char\d", parameter.text):
        # Frameworks pass bytes, and cast them to what they are.
        dtype = None
    words = re.findall(r"\w+", parameter.text.partition("[")[0])
    return View(
        argument.memory,
        argument.offset,
        argument.size,
        np.dtype(dtype) if dtype else None,
        writable=parameter.writable and not argument.read_only,
        name=words[-1] if words else f"argument {index}",
        normalized=normalized,
    )
