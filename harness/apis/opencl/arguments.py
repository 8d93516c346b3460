"""A case's arguments as `clSetKernelArg` takes them."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from harness.apis.opencl.memory import in_place, kind_of
from harness.apis.opencl.signature import Parameter, Takes
from harness.gpu.buffer import Buffer
from harness.gpu.context import Handle
from harness.gpu.errors import CaseError, Unsupported
from harness.gpu.image import KINDS, SAMPLED, STORAGE, Image
from harness.gpu.kernel import LocalMemory, check_elements, untyped
from harness.gpu.sampler import Sampler
from harness.results.profile import Profile
from harness.runner.protocol import Record


def pack(value: object, parameter: Parameter, place: str) -> tuple[Record, Handle | None]:
    """The argument's record and the object that it uses. Raises CaseError if it cannot fit."""
    if parameter.text:
        place += f" ({parameter.text})"
    if value is None:
        _expect(Takes.BUFFER, parameter, place, "None")
        return {"object": 0}, None
    if isinstance(value, LocalMemory):
        _expect(Takes.LOCAL, parameter, place, "local memory")
        return {"local": value.nbytes}, None
    if isinstance(value, bytes | np.generic | np.ndarray):
        hint = "an array. Put it on the device with buffer()" if np.ndim(value) else "a scalar"
        _expect(Takes.VALUE, parameter, place, hint)
        return {"value": _value(value, parameter, place)}, None
    if isinstance(value, Buffer):
        _expect(Takes.BUFFER, parameter, place, "a buffer")
        check_elements(value, parameter.dtype or "", place)
    elif isinstance(value, Image):
        _expect(Takes.IMAGE, parameter, place, "an image")
        _check_image(value, parameter, place)
    elif isinstance(value, Sampler):
        _expect(Takes.SAMPLER, parameter, place, "a sampler")
    else:
        _expect(Takes.VALUE, parameter, place, f"a Python {type(value).__name__}")
        raise untyped(value, place, parameter.dtype)
    return {"object": value.handle.id}, value.handle


def _expect(given: Takes, parameter: Parameter, place: str, what: str) -> None:
    if parameter.takes and parameter.takes != given:
        raise CaseError(f"{place} takes {parameter.takes.value}, not {what}")


def _value(value: bytes | np.generic | np.ndarray, parameter: Parameter, place: str) -> bytes:
    data = value if isinstance(value, bytes) else value.tobytes()
    if not data or (isinstance(value, np.ndarray) and value.dtype.hasobject):
        raise CaseError(f"{place} was given no numbers")
    if parameter.dtype is None or parameter.takes != Takes.VALUE:
        return data
    dtype = np.dtype(parameter.dtype)
    wanted = parameter.dtype if parameter.lanes == 1 else f"{parameter.lanes} x {parameter.dtype}"
    if not isinstance(value, bytes) and value.dtype.kind != "V":
        alike = (value.dtype.kind == "f") == (dtype.kind == "f")
        if not alike or value.dtype.itemsize != dtype.itemsize:
            raise CaseError(f"{place} is {wanted}, not {value.dtype}. Pass np.{dtype}(...)")
    # A vector of three takes the room of four.
    size = dtype.itemsize * (4 if parameter.lanes == 3 else parameter.lanes)
    if len(data) not in (size, dtype.itemsize * parameter.lanes):
        raise CaseError(f"{place} is {wanted}, which takes {size} bytes, not {len(data)}")
    return data.ljust(size, b"\0")


def _check_image(image: Image, parameter: Parameter, place: str) -> None:
    form = image.form
    if form.layered:
        variety = "_array"
    elif image.handle.parent is not None and form.dimensions == 1:
        variety = "_buffer"
    else:
        variety = ""
    if parameter.image not in (None, (form.dimensions, variety)):
        raise CaseError(f"{place} cannot take a {form}")
    if parameter.kinds and kind_of(form) not in parameter.kinds:
        raise CaseError(
            f"{place} is used for {KINDS[parameter.kinds[0]]}, but got a {form}."
            " With normalized=True, 8- and 16-bit integers are floats to a kernel"
        )
    if parameter.qualifier == "read_only" and not image.uses & SAMPLED:
        raise Unsupported(f"{place}: the device cannot read a {form}")
    if parameter.qualifier in ("write_only", "read_write") and not image.uses & STORAGE:
        raise Unsupported(f"{place}: the device cannot write a {form}")
    if parameter.qualifier == "read_write" and not in_place(image):
        raise Unsupported(f"{place}: the device cannot read and write a {form} in one kernel")


def check_limits(
    profile: Profile, args: Sequence[object], parameters: Sequence[Parameter], name: str
) -> None:
    """Past these a driver returns CL_OUT_OF_RESOURCES, as it does when it is at fault."""
    counts = Counter(parameter.qualifier for parameter in parameters)
    constants = (
        arg for arg, one in zip(args, parameters, strict=True) if one.qualifier == "constant"
    )
    wanted = {
        "CONSTANT_ARGS": counts["constant"],
        "CONSTANT_BUFFER_SIZE": max(
            (c.nbytes for c in constants if isinstance(c, Buffer)), default=0
        ),
        "READ_IMAGE_ARGS": counts["read_only"],
        "WRITE_IMAGE_ARGS": counts["write_only"],
        "READ_WRITE_IMAGE_ARGS": counts["read_write"]
        and counts["read_write"] + counts["write_only"],
        "SAMPLERS": sum(isinstance(arg, Sampler) for arg in args),
    }
    for what, number in wanted.items():
        limit = f"CL_DEVICE_MAX_{what}"
        most = profile.raw.get(limit, 0)
        if 0 < most < number:
            raise Unsupported(f"{name} needs {number} where the device's {limit} is {most}")
