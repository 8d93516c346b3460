"""One workload on one version and device."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace

from harness.capture.library import Keeping
from harness.devices.device import Device, Timing
from harness.errors import RackError
from harness.subjects.evidence import Ending
from harness.subjects.frameworks import PRESETS
from harness.subjects.frameworks.preset import Program, Reading, Request
from harness.subjects.version import Version
from harness.subjects.workload import Workload
from harness.transport import Exit, Transport

_MOST_PARTS = 64


@dataclass(frozen=True)
class Job:
    case: Workload
    version: Version
    device: Device
    timeout: float
    request: Request
    env: Mapping[str, str]
    """Selects the device's driver."""
    launcher: tuple[str, ...] = ()
    """Goes before the program's command line."""
    timing: Timing = nullcontext
    keeping: Keeping | None = None
    """Asks a run under capture for its launches and their data."""

    @property
    def transport(self) -> Transport:
        return self.device.machine.transport

    @property
    def preset(self) -> Program | None:
        """Reads the output, and gives the command line unless the workload has its own."""
        preset = PRESETS.get(self.case.framework or "")
        if preset is None:
            return None
        if self.case.own_start:
            return preset.native
        return preset.program(self.version.source)

    def read(self, ending: Ending) -> Reading:
        """What the preset, if there is one, makes of the output.

        A preset reads one text. From the middle of a long output that text takes in each part
        which changes the reading, until none does. Timings alone change nothing.
        """
        preset = self.preset
        if preset is None:
            return Reading()
        well = self.case.own_start and ending.exit == Exit(code=0)
        request, parts = replace(self.request, ended_well=well), ending.output

        def of(places: set[int]) -> Reading:
            return preset.read("".join(parts[at] for at in sorted(places)), request)

        kept = {0, len(parts) - 1}
        reading, size = of(kept), 0
        while len(kept) > size:
            size = len(kept)
            for at in (at for at in range(len(parts)) if at not in kept):
                fuller = of(kept | {at})
                if replace(fuller, measurements=reading.measurements) != reading:
                    reading = fuller
                    kept.add(at)
                if len(kept) > _MOST_PARTS:
                    raise RackError(f"{self.case.framework} printed more than can be judged")
        return reading

    @property
    def values(self) -> dict[str, str]:
        """The placeholders that need no device."""
        return {"version": self.version.version, "api": self.case.api or "", "stem": self.case.stem}
