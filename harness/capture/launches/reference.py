"""Gives launches the outputs of a reference device, in place of those that were captured."""

from dataclasses import replace

from harness.capture.launches.bench import CannotRun, Reference
from harness.capture.launches.data import Writer, inputs_of
from harness.capture.launches.model import Launches
from harness.devices.device import Device


def with_outputs_of(device: Device, launches: Launches) -> Launches:
    """Appends them to the data file. A launch that the device cannot run is only listed."""
    writer, kept = Writer(launches.data), []
    with Reference(device) as bench:
        for launch in launches.kept:
            if launch.unrecorded:
                kept.append(launch)
                continue
            try:
                outputs = bench.run(launch, inputs_of(launch, launches.data))
            except CannotRun as reason:
                kept.append(replace(launch, unrecorded=f"{bench.name} cannot run it: {reason}"))
                continue
            memories = (
                replace(memory, after=writer.add(outputs[index]) if index in outputs else ())
                for index, memory in enumerate(launch.memories)
            )
            kept.append(replace(launch, memories=tuple(memories)))
    return replace(launches, kept=tuple(kept), source=bench.gpu_name)
