"""What a driver's compiler says of its pipelines, through VK_KHR_pipeline_executable_properties."""

import math
import struct
from collections.abc import Iterator
from dataclasses import dataclass

from harness.apis.vulkan.driver import STATISTICS
from harness.gpu.context import Context, Handle
from harness.results.cell import Measurement
from harness.results.statistics import COMPILE_TIME, INSTRUCTIONS, OCCUPANCY, REGISTERS, SPILLS
from harness.runner.protocol import Record

CAPTURE_STATISTICS = 0x40
MAX_PIPELINES = 256

# By VkPipelineExecutableStatisticFormatKHR: a boolean, signed, unsigned, a double.
_LAYOUTS = {0: "<I", 1: "<q", 2: "<Q", 3: "<d"}
# Each driver has its own words. Turnip spills through private memory, so it has only the count of
# stores to that, which takes in arrays too.
_USUAL_NAMES = {
    INSTRUCTIONS: ("instruction count", "instructions", "inst group count"),
    REGISTERS: ("registers used", "registers", "register count", "temp count", "vgprs"),
    SPILLS: ("spills", "spill count", "stp count", "tmu spills", "spilled vgprs"),
    OCCUPANCY: ("max waves per core", "threads", "thread count", "subgroups per simd"),
}
_RENAMED = {theirs: ours for ours, names in _USUAL_NAMES.items() for theirs in names}


@dataclass(eq=False)
class PipelineHandle(Handle):
    cpu_time: float = 0.0
    """Seconds that its first compile took, on all threads."""


def statistics(context: Context) -> Iterator[Measurement]:
    """Of the pipelines that are alive as the case ends. Raises what `Link.request` does."""
    link, timeout = context.trace.link, context.trace.timeouts.compile
    if STATISTICS not in context.features or link.runner != "native":
        return
    pipelines = [
        (handle, handle.code.name)
        for handle in context.handles.values()
        if isinstance(handle, PipelineHandle) and handle.code and not handle.code.own
    ]
    if pipelines and context.driver.executes:
        link.request("open", timeout, **context.driver.open_fields([*context.required, STATISTICS]))
    names: list[str] = []
    for handle, name in pipelines[:MAX_PIPELINES]:
        names.append(name)
        kernel = name
        if names.count(name) > 1:
            kernel += f" #{names.count(name)}"
        if context.driver.executes:
            reply = _of_second_compile(context, handle)
        else:
            reply = link.request("statistics", timeout, id=handle.id)
        yield from measurements_of(reply["statistics"], kernel)
        yield Measurement(COMPILE_TIME, handle.cpu_time, "s", kernel=kernel)


def _of_second_compile(context: Context, pipeline: Handle) -> Record:
    """The flag takes a vendor's driver down another path, so the judged compile goes without it."""
    link, timeout = context.trace.link, context.trace.timeouts.compile
    assert pipeline.parent
    link.request("program", timeout, id=pipeline.parent.id, **pipeline.parent.fields)
    fields = {**pipeline.fields, "flags": pipeline.fields["flags"] | CAPTURE_STATISTICS}
    link.request("kernel", timeout, id=pipeline.id, **fields | {"cache": None})
    reply = link.request("statistics", timeout, id=pipeline.id)
    link.request("reset", timeout)
    return reply


def measurements_of(records: list[Record], kernel: str) -> list[Measurement]:
    """Where two of a driver's figures fit one of our names, the first gets it."""
    values: dict[str, float] = {}
    for record in records:
        if record["format"] in _LAYOUTS:
            own = str(record["name"])
            name = _RENAMED.get(own.lower(), own)
            (value,) = struct.unpack_from(_LAYOUTS[record["format"]], record["value"])
            if name in values:
                name = own
            values[name] = float(value)
    return [
        Measurement(name, value, "", kernel=kernel)
        for name, value in values.items()
        if math.isfinite(value)
    ]
