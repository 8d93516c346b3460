"""ExecuTorch's .pte programs. Export settles what runs where, so the file tells that too."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness.errors import InputError
from harness.models.formats.flatbuffer import Table, root_table
from harness.models.graph import Model, Port

VULKAN = "VulkanBackend"

# The places of fields in program.fbs, and in the Vulkan backend's schema.fbs.
_PLANS, _INLINE_DATA, _SEGMENTS = 1, 3, 4
_VALUES, _INPUTS, _OUTPUTS, _OPERATORS, _DELEGATES = 2, 3, 4, 6, 7
_SIZES, _DYNAMISM = 2, 8
_VK_CHAIN, _VK_VALUES = 1, 2

_TENSOR = 5
"""Its number in the union of values, in both schemas."""
_SCALARS = {2: "int64", 3: "bool", 4: "float64"}
_TYPES = {
    0: "uint8", 1: "int8", 2: "int16", 3: "int32", 4: "int64", 5: "float16", 6: "float32",
    7: "float64", 11: "bool", 27: "uint16", 28: "uint32", 29: "uint64",
}  # fmt: skip
_VK_COARSE = (1, 2, 4)
"""uint8, int8 and float16."""


@dataclass(frozen=True)
class Method:
    inputs: tuple[Port, ...]
    outputs: dict[int, Port]
    """The tensors among them, by their place."""
    uses_vulkan: bool
    on_gpu: int
    """Operators in the parts for Vulkan."""
    on_cpu: tuple[str, ...]
    """The kinds of the other operators, and other backends."""
    coarse: bool


def read(path: Path) -> Model:
    method = read_method(path)
    for port in (*method.inputs, *method.outputs.values()):
        if not port.dtype:
            message = f"its {port.name} has a type that numpy lacks. Cast it in the model."
            raise InputError(message, path)
    # A program for Vulkan cannot run on the CPU, so that takes a second export of the model.
    for_cpu = path.with_name(f"{path.name}.cpu")
    if not for_cpu.exists():
        return Model(path, method.inputs, coarse=method.coarse)
    if read_method(for_cpu).inputs != method.inputs:
        raise InputError(f"takes other inputs than {path.name}. Export both again.", for_cpu)
    if read_method(for_cpu).uses_vulkan:
        raise InputError("must be exported without the Vulkan partitioner.", for_cpu)
    return Model(path, method.inputs, coarse=method.coarse, companions=(for_cpu,))


def read_method(path: Path, name: str | None = None) -> Method:
    """That method, or else the first, as executor_runner chooses."""
    with root_table(path, b"ET", "an ExecuTorch .pte program") as program:
        plans = program.tables(_PLANS)
        plan = next((plan for plan in plans if plan.text(0) == name), plans[0])
        values = plan.tables(_VALUES)
        inputs = [values[index] for index in plan.integers(_INPUTS)]
        outputs = [values[index] for index in plan.integers(_OUTPUTS)]
        graphs = list(_vulkan_graphs(program, plan))
        others = {each.text(0) for each in plan.tables(_OPERATORS) + plan.tables(_DELEGATES)}
        # Primitives do sums on sizes and make views. They touch no tensor's values.
        on_cpu = [each for each in others - {VULKAN} if not each.startswith("executorch_prim::")]
        return Method(
            inputs=tuple(_port(f"input{at}", value) for at, value in enumerate(inputs)),
            outputs={
                at: _port(f"output{at}", value, is_output=True)
                for at, value in enumerate(outputs)
                if value.byte(0) == _TENSOR
            },
            uses_vulkan=VULKAN in others,
            on_gpu=sum(len(graph.tables(_VK_CHAIN)) for graph in graphs),
            on_cpu=tuple(sorted(on_cpu)),
            coarse=any(map(_is_coarse, graphs)),
        )


def _port(name: str, value: Table, is_output: bool = False) -> Port:
    tensor = value.table(1)
    if value.byte(0) != _TENSOR or tensor is None:
        # The runner ignores what it is given for None.
        return Port(name, _SCALARS.get(value.byte(0), "bool"), ())
    # The runner feeds an input at its largest, but an output may come back smaller than that.
    shape = [-1] if is_output and tensor.byte(_DYNAMISM) else tensor.integers(_SIZES)
    return Port(name, _TYPES.get(tensor.byte(0), ""), tuple(shape))


def _vulkan_graphs(program: Table, plan: Table) -> Iterator[Table]:
    data, segments = program.data, program.tables(_SEGMENTS)
    (base,) = struct.unpack_from("<Q", data, 24) if data[8:10] == b"eh" else (0,)
    starts = [base + each.number(0, "Q") for each in segments]
    for start, segment in zip(starts, segments, strict=True):
        if segment.number(1, "Q") and start + segment.number(1, "Q") > len(data):
            raise ValueError("cut short")
    for delegate in plan.tables(_DELEGATES):
        reference = delegate.table(1)
        if delegate.text(0) != VULKAN or reference is None:
            continue
        if reference.byte(0):
            start = starts[reference.number(1)]
        else:
            start = data.find(b"VH00", program.tables(_INLINE_DATA)[reference.number(1)].start) - 4
        start += struct.unpack_from("<I", data, start + 10)[0]
        yield Table(data, start + struct.unpack_from("<I", data, start)[0])


def _is_coarse(graph: Table) -> bool:
    tensors = (each.table(1) for each in graph.tables(_VK_VALUES) if each.byte(0) == _TENSOR)
    return any(tensor and tensor.byte(0) in _VK_COARSE for tensor in tensors)
