"""What an entry point takes: its bindings, push constants, local size and shared memory."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import islice
from typing import Any

import numpy as np

from harness.gpu.errors import CaseError
from harness.gpu.spirv.constants import dtype_of, evaluate, specialization_ids
from harness.gpu.spirv.module import Decoration, Module, Op, if_malformed

READ_WITHOUT_FORMAT, WRITE_WITHOUT_FORMAT = 1 << 31, 1 << 32
"""The bits of VkFormatFeatureFlags2 for a storage image whose shader names no format."""

_UNIFORM_CONSTANT, _UNIFORM, WORKGROUP, _PUSH_CONSTANT, _STORAGE_BUFFER = 0, 2, 4, 9, 12
_LOCAL_SIZE, LOCAL_SIZE_ID = 17, 38
_WORKGROUP_SIZE = 25
_BUFFER_DIMENSION = 5
_MAX_PUSHED = 4096
# The capability for each access, and the decoration that rules it out.
_WITHOUT_FORMAT = {
    READ_WITHOUT_FORMAT: (55, Decoration.NON_READABLE),
    WRITE_WITHOUT_FORMAT: (56, Decoration.NON_WRITABLE),
}


class Descriptor(IntEnum):
    """VkDescriptorType."""

    SAMPLER = 0
    COMBINED_IMAGE_SAMPLER = 1
    SAMPLED_IMAGE = 2
    STORAGE_IMAGE = 3
    UNIFORM_TEXEL_BUFFER = 4
    STORAGE_TEXEL_BUFFER = 5
    UNIFORM_BUFFER = 6
    STORAGE_BUFFER = 7
    UNIFORM_BUFFER_DYNAMIC = 8
    STORAGE_BUFFER_DYNAMIC = 9


_STORAGE = (Descriptor.STORAGE_BUFFER, Descriptor.STORAGE_IMAGE, Descriptor.STORAGE_TEXEL_BUFFER)


@dataclass(frozen=True)
class ImageType:
    dimensions: int
    layered: bool
    kind: str
    """What a texel reads as: numpy's "f", "i" or "u"."""
    format: int
    """SPIR-V's image format, or 0 where the shader names none."""
    without_format: int = 0
    """The format features that its accesses need because the shader names none."""


@dataclass(frozen=True)
class Binding:
    set: int
    binding: int
    type: int
    """A Descriptor."""
    count: int = 1
    """0 for an array whose length the shader leaves open."""
    stages: int | None = None
    """VkShaderStageFlags, where they are not compute alone."""
    name: str = ""
    size: int = 0
    """The bytes that a buffer must have at least."""
    element: str = ""
    """numpy's name for the numbers in a buffer's last member, where they are of one type."""
    image: ImageType | None = None
    used: bool = True
    writable: bool = True
    """Whether the entry point uses it under a declaration that allows writing."""


@dataclass(frozen=True)
class Pushed:
    """One number among the push constants."""

    name: str
    offset: int
    dtype: np.dtype[Any]


@dataclass(frozen=True)
class Interface:
    bindings: tuple[Binding, ...]
    """By set, then binding."""
    pushed: tuple[Pushed, ...]
    push_size: int
    local: tuple[int, ...]
    local_ids: tuple[int | None, ...]
    """For each axis, the specialization constant that sets it."""
    shared: int
    """Bytes of shared memory, with the padding that Vulkan counts against its limit."""


@if_malformed()
def reflect(module: Module, entry: str, constants: Mapping[int, bytes]) -> Interface:
    return Reflection(module, entry, constants).interface()


class Reflection:
    def __init__(self, module: Module, entry: str, constants: Mapping[int, bytes]) -> None:
        self.module = module
        self.function = module.entries[entry]
        self.values = evaluate(module, constants)
        self.sizes: dict[tuple[int, int, bool], int] = {}
        self.paddings: dict[int, tuple[int, int]] = {}

    def interface(self) -> Interface:
        module = self.module
        used = module.used_by(self.function)
        bindings: dict[tuple[int, int], Binding] = {}
        pushed: tuple[Pushed, ...] = ()
        push_size = shared = aliased = 0
        for result, variable in module.variables.items():
            if len(module.entries) > 1 and result not in used:
                continue
            storage, pointee = variable.operands[0], module.types[variable.type].operands[1]
            if storage == _PUSH_CONSTANT and (result in used or not pushed):
                pushed = tuple(islice(self.leaves(pointee, 0, "", {}), _MAX_PUSHED))
                push_size = -(-self.size(pointee, {}) // 4) * 4
            elif storage == WORKGROUP and result in used:
                if Decoration.BLOCK in module.decorations[pointee]:
                    aliased = max(aliased, self.size(pointee, {}))
                else:
                    size, alignment = self.padded(pointee)
                    shared += -shared % alignment + size
            elif storage in (_UNIFORM_CONSTANT, _UNIFORM, _STORAGE_BUFFER):
                found = replace(self.binding(result, pointee, storage), used=result in used)
                # Several declarations may be views of one binding.
                first = bindings.get((found.set, found.binding))
                writable = found.used and found.type in _STORAGE and self.writable(result, pointee)
                writable |= bool(first and first.writable)
                if first and (first.used or not found.used):
                    found = first
                bindings[found.set, found.binding] = replace(found, writable=writable)
        ordered = tuple(bindings[place] for place in sorted(bindings))
        return Interface(ordered, pushed, push_size, *self.local_size(), shared + aliased)

    def local_size(self) -> tuple[tuple[int, ...], tuple[int | None, ...]]:
        module = self.module
        modes = {mode[1]: mode[2:] for mode in module.modes if mode[0] == self.function}
        parts = modes.get(LOCAL_SIZE_ID)
        for result, constant in module.constants.items():
            if module.decorations[result].get(Decoration.BUILT_IN) == _WORKGROUP_SIZE:
                parts = constant.operands
        if parts is None:
            x, y, z = modes[_LOCAL_SIZE]
            return (x, y, z), (None, None, None)
        x, y, z = (self.number(part, "the local size") for part in parts)
        return (x, y, z), tuple(map(specialization_ids(module).get, parts))

    def number(self, constant: int, what: str) -> int:
        value = self.values[constant]
        if not isinstance(value, int) or value < 1:
            raise CaseError(f"{what} comes to {value} with these constants, and must be positive")
        return value

    def length(self, constant: int) -> int:
        if self.values.get(constant) is None:
            # A length that cannot be worked out counts as 1, so that sizes stay lower bounds.
            return 1
        return self.number(constant, "an array's length")

    def binding(self, variable: int, pointee: int, storage: int) -> Binding:
        module = self.module
        count = 1
        kind = module.types[pointee]
        if kind.op in (Op.ARRAY, Op.RUNTIME_ARRAY):
            count = self.length(kind.operands[1]) if kind.op == Op.ARRAY else 0
            pointee = kind.operands[0]
            kind = module.types[pointee]
        marks = module.decorations[variable]
        name = module.names.get(variable) or module.names.get(pointee, "")
        place = marks.get(Decoration.SET, 0), marks[Decoration.BINDING]
        if kind.op == Op.SAMPLER:
            return Binding(*place, Descriptor.SAMPLER, count, name=name)
        if kind.op == Op.STRUCT:
            legacy = Decoration.BUFFER_BLOCK in module.decorations[pointee]
            stored = legacy or storage == _STORAGE_BUFFER
            descriptor = Descriptor.STORAGE_BUFFER if stored else Descriptor.UNIFORM_BUFFER
            size, element = self.size(pointee, {}), self.element(kind.operands[-1:])
            return Binding(*place, descriptor, count, name=name, size=size, element=element)
        combined = kind.op == Op.SAMPLED_IMAGE
        image = module.types[kind.operands[0]] if combined else kind
        texel, dimension, _, layered, _, sampled, layout = image.operands[:7]
        if dimension == _BUFFER_DIMENSION:
            descriptor = Descriptor(Descriptor.UNIFORM_TEXEL_BUFFER + (sampled == 2))
        elif combined:
            descriptor = Descriptor.COMBINED_IMAGE_SAMPLER
        else:
            descriptor = Descriptor.STORAGE_IMAGE if sampled == 2 else Descriptor.SAMPLED_IMAGE
        dimensions = 1 if dimension == _BUFFER_DIMENSION else dimension + 1
        unnamed = sum(
            bit
            for bit, (capability, never) in _WITHOUT_FORMAT.items()
            if sampled == 2
            and not layout
            and capability in module.capabilities
            and never not in marks
        )
        reads_as = dtype_of(module.types[texel]).kind
        shape = ImageType(dimensions, bool(layered), reads_as, layout, unnamed)
        return Binding(*place, descriptor, count, name=name, image=shape)

    def writable(self, variable: int, pointee: int) -> bool:
        """`readonly` marks either the variable or each member of its block."""
        module = self.module
        if module.types[pointee].op in (Op.ARRAY, Op.RUNTIME_ARRAY):
            pointee = module.types[pointee].operands[0]
        if Decoration.NON_WRITABLE in module.decorations[variable]:
            return False
        kind = module.types[pointee]
        members = (module.decorations[pointee, at] for at in range(len(kind.operands)))
        return any(Decoration.NON_WRITABLE not in marks for marks in members)

    def element(self, type_ids: tuple[int, ...]) -> str:
        kind = self.module.types.get(type_ids[0]) if type_ids else None
        if kind and kind.op in (Op.ARRAY, Op.RUNTIME_ARRAY, Op.VECTOR, Op.MATRIX):
            return self.element(kind.operands)
        if kind and kind.op in (Op.INT, Op.FLOAT):
            return dtype_of(kind).name
        return ""

    def padded(self, type_id: int) -> tuple[int, int]:
        """Size and alignment in the std430 layout."""
        if type_id not in self.paddings:
            self.paddings[type_id] = self._padded(type_id)
        return self.paddings[type_id]

    def _padded(self, type_id: int) -> tuple[int, int]:
        kind = self.module.types.get(type_id)
        if kind is None or kind.op == Op.RUNTIME_ARRAY:
            return 0, 1
        if kind.op == Op.STRUCT:
            end, widest = 0, 1
            for size, alignment in map(self.padded, kind.operands):
                end, widest = end + -end % alignment + size, max(widest, alignment)
            return end + -end % widest, widest
        if kind.op not in (Op.VECTOR, Op.MATRIX, Op.ARRAY):
            return dtype_of(kind).itemsize, dtype_of(kind).itemsize
        (size, alignment), count = self.padded(kind.operands[0]), kind.operands[1]
        if kind.op == Op.VECTOR:
            return size * count, size * min(4, count + count % 2) or 1
        if kind.op == Op.ARRAY:
            count = self.length(count)
        return (size + -size % alignment) * count, alignment

    def size(self, type_id: int, member: Mapping[int, int]) -> int:
        """Up to the end of the last number. Without offsets and strides, as if tightly packed."""
        key = type_id, member.get(Decoration.MATRIX_STRIDE, 0), Decoration.ROW_MAJOR in member
        if key not in self.sizes:
            self.sizes[key] = self._size(type_id, member)
        return self.sizes[key]

    def _size(self, type_id: int, member: Mapping[int, int]) -> int:
        kind = self.module.types.get(type_id)
        if kind is None or kind.op == Op.RUNTIME_ARRAY:
            return 0
        if kind.op == Op.STRUCT:
            end = 0
            for index, part in enumerate(kind.operands):
                marks = self.module.decorations[type_id, index]
                end = max(end, marks.get(Decoration.OFFSET, end) + self.size(part, marks))
            return end
        if kind.op == Op.ARRAY:
            each = self.size(kind.operands[0], member)
            stride = self.module.decorations[type_id].get(Decoration.ARRAY_STRIDE, each)
            return stride * (self.length(kind.operands[1]) - 1) + each
        leaves = islice(self.leaves(type_id, 0, "", member), _MAX_PUSHED)
        return max(leaf.offset + leaf.dtype.itemsize for leaf in leaves)

    def leaves(
        self, type_id: int, at: int, name: str, marks: Mapping[int, int]
    ) -> Iterator[Pushed]:
        module = self.module
        kind = module.types[type_id]
        if kind.op == Op.STRUCT:
            for index, part in enumerate(kind.operands):
                own = module.decorations[type_id, index]
                label = f"{name}.{module.names.get((type_id, index), index)}".lstrip(".")
                yield from self.leaves(part, at + own[Decoration.OFFSET], label, own)
        elif kind.op == Op.ARRAY:
            stride = module.decorations[type_id][Decoration.ARRAY_STRIDE]
            for index in range(min(self.length(kind.operands[1]), _MAX_PUSHED)):
                label = f"{name}[{index}]"
                yield from self.leaves(kind.operands[0], at + index * stride, label, marks)
        elif kind.op == Op.MATRIX:
            scalar, rows = module.types[kind.operands[0]].operands
            dtype = dtype_of(module.types[scalar])
            across, down = (
                marks.get(Decoration.MATRIX_STRIDE, rows * dtype.itemsize),
                dtype.itemsize,
            )
            if Decoration.ROW_MAJOR in marks:
                across, down = down, across
            for column in range(kind.operands[1]):
                for row in range(rows):
                    yield Pushed(
                        f"{name}[{column}][{row}]", at + column * across + row * down, dtype
                    )
        elif kind.op == Op.VECTOR:
            dtype = dtype_of(module.types[kind.operands[0]])
            for index in range(kind.operands[1]):
                yield Pushed(f"{name}[{index}]", at + index * dtype.itemsize, dtype)
        else:
            yield Pushed(name, at, dtype_of(kind))
