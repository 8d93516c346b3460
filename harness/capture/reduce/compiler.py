"""A device that is asked to build one candidate after another."""

from collections.abc import Callable
from dataclasses import dataclass

from harness.capture.model import Shader
from harness.capture.replay import compile_shader
from harness.devices.device import Device
from harness.devices.entry import Entry, Kind
from harness.devices.link import RunnerLost
from harness.devices.machine import ApiAbsent
from harness.devices.probe import LoadFailed
from harness.errors import HarnessError, RackError
from harness.gpu.canary import canary
from harness.gpu.device import Gpu
from harness.gpu.device_session import DeviceSession, Patience
from harness.gpu.errors import CaseError
from harness.gpu.timeouts import Timeouts
from harness.results.cell import Api, Observation, Outcome, Stage
from harness.results.profile import Profile

ATTEMPTS = 3
"""At one candidate, while the rack is in trouble."""


@dataclass(frozen=True)
class _Notices:
    notice: Callable[[str], None]

    def profile(self, device: str, profile: Profile) -> None:
        pass


class Compiler:
    """An inventory's device: locked from its first use until `close`, and recovered if lost."""

    def __init__(self, entry: Entry, patience: Patience, say: Callable[[str], None]) -> None:
        self.name = entry.name
        self._session = DeviceSession(entry, patience, "harness reduce", _Notices(say))

    def build(self, shader: Shader) -> Observation:
        """An `error` is the candidate's own fault. Trouble in the rack raises RackError."""
        return self._attempt(shader.api, lambda gpu: compile_shader(shader, gpu, remarks=False))

    def trivial(self, api: Api) -> Observation:
        """Once this has passed, the session checks after each crash that the device still works."""
        begun = self._session.begin(api)
        seen = begun if isinstance(begun, Observation) else begun.attempt(canary)
        return self._session.end(api, seen)

    def _attempt(self, api: Api, case: Callable[[Gpu], None]) -> Observation:
        for _ in range(ATTEMPTS):
            begun, refused = self._session.begin(api), False
            try:
                if isinstance(begun, Gpu):
                    case(begun)
                seen = begun.finish() if isinstance(begun, Gpu) else begun
            except Exception as error:
                assert isinstance(begun, Gpu)
                seen, refused = begun.finish(error), isinstance(error, CaseError)
            seen = self._session.end(api, seen)
            if isinstance(begun, Gpu) and (refused or seen.outcome != Outcome.ERROR):
                return seen
            if seen.outcome == Outcome.UNSUPPORTED:
                return seen
            if not self._session.troubled:
                break
        raise RackError(f"{self.name}: {seen.message}")

    def close(self) -> None:
        self._session.close()


class OwnReference:
    """This machine's CPU drivers. They are nobody's device, so they take no lock."""

    name = "the reference driver"

    def __init__(self, patience: Patience) -> None:
        self._device = Device(Entry("reference", Kind.SOFTWARE, "default"))
        # A short deadline is meant for the device that hangs.
        self._timeouts = Timeouts.of(max(patience.case or 0, Timeouts().compile))

    def build(self, shader: Shader) -> Observation:
        try:
            gpu = Gpu(self._device.connect(shader.api), self._timeouts)
        except (ApiAbsent, LoadFailed, RunnerLost, HarnessError) as error:
            return Observation(outcome=Outcome.ERROR, stage=Stage.LOAD, message=str(error))
        return gpu.attempt(lambda gpu: compile_shader(shader, gpu, remarks=False))

    def close(self) -> None:
        self._device.close()


Reference = Compiler | OwnReference
