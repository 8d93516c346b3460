"""Runs recorded launches: within a case, or one after another on a device."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from typing import Self

import numpy as np

from harness.capture.launches.compare import Outputs
from harness.capture.launches.model import Declared, Launch, Replayer, StandIn
from harness.devices.device import Device
from harness.devices.entry import Entry, Kind
from harness.devices.link import RunnerLost
from harness.devices.machine import ApiAbsent
from harness.devices.probe import LoadFailed
from harness.errors import HarnessError, RackError
from harness.gpu.arrays import Array
from harness.gpu.device import Gpu
from harness.gpu.errors import CaseError, Skipped, Unsupported
from harness.gpu.timeouts import Timeouts
from harness.results.cell import Api

_MOST_BUILT = 256


class CannotRun(HarnessError):
    """A device gave no outputs for a launch. Says why."""


@contextmanager
def _well_formed() -> Iterator[None]:
    """An API reads a launch's arguments as it finds them, and the file may have been edited."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        said = f"{type(error).__name__}: {error}"
        raise CaseError(f"the launch's arguments are damaged ({said}). Capture again") from error


def declared_by(launch: Launch) -> Declared:
    """Raises Skipped or CaseError."""
    if launch.unrecorded:
        raise Skipped(f"it was not recorded: {launch.unrecorded}")
    with _well_formed():
        declared = launch.api.backend.declared(launch)
        for view in declared.views:
            if not 0 <= view.memory < len(launch.memories) or min(view.offset, view.size) < 0:
                raise ValueError(f"{view.name or 'one'} lies in none of its memories")
    return declared


def build(launch: Launch, gpu: Gpu) -> Replayer:
    assert launch.shader
    return launch.api.backend.replayer(launch.shader, gpu)


def replay(replayer: Replayer, launch: Launch, inputs: Sequence[Array]) -> Outputs:
    with _well_formed():
        return replayer.run(launch, inputs)


def cpu_driver() -> Device:
    """This machine's. It is nobody's device, so it takes no lock."""
    return Device(Entry("the CPU driver", Kind.SOFTWARE, "default"))


class Bench:
    """Builds each shader once. A launch that kills the runner costs only that launch."""

    def __init__(self, device: Device, timeout: float | None = None) -> None:
        self.name = device.entry.name
        self.gpu_name = ""
        """As its driver gives it, once a launch has run."""
        self._device, self._timeouts = device, Timeouts.of(timeout)
        self._gpus: dict[Api, Gpu] = {}
        self._built: dict[str, Replayer | CannotRun] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.forget()

    def run(self, launch: Launch, inputs: Sequence[Array]) -> Outputs:
        """Raises CannotRun, or RackError if the device is out of reach."""
        assert launch.shader
        if len(self._built) > _MOST_BUILT:
            self.forget()
        digest = launch.shader.digest
        built = self._built.get(digest)
        if isinstance(built, CannotRun):
            raise built
        gpu = self._gpu(launch.api)
        try:
            if built is None:
                built = self._built[digest] = build(launch, gpu)
            return replay(built, launch, inputs)
        except RackError:
            raise
        except HarnessError as error:
            refusal = CannotRun(str(error))
            if not isinstance(error, Unsupported | Skipped):
                self.forget(error)
            if built is None:
                self._built[digest] = refusal
            raise refusal from None

    def driver(self, api: Api) -> tuple[str | None, ...]:
        """What tells its driver from another."""
        try:
            facts = self._device.connect(api).driver.profile.facts
        except HarnessError:
            return (self.name,)
        return facts.gpu, facts.driver

    def forget(self, error: HarnessError | None = None) -> None:
        """Frees what was built. After an error the runner is replaced."""
        for gpu in self._gpus.values():
            gpu.finish(error)
        self._gpus.clear()
        self._built = {
            key: each for key, each in self._built.items() if isinstance(each, CannotRun)
        }
        if len(self._built) > _MOST_BUILT:
            self._built.clear()

    def _gpu(self, api: Api) -> Gpu:
        if api not in self._gpus:
            try:
                connection = self._device.connect(api)
            except (ApiAbsent, LoadFailed, RunnerLost) as error:
                raise RackError(f"{self.name}: {error}") from None
            self.gpu_name = connection.driver.profile.facts.gpu or self.name
            self._gpus[api] = Gpu(connection, self._timeouts)
        return self._gpus[api]


class Reference(Bench):
    """A device to trust. Where a CPU driver cannot run a launch, it runs a stand-in."""

    def __init__(self, device: Device, timeout: float | None = None) -> None:
        super().__init__(device, timeout)
        self._timeout, self._stack = timeout, ExitStack()
        self._others: dict[frozenset[tuple[str, str]], Bench] = {}

    def __exit__(self, *_: object) -> None:
        with self._stack:
            self.forget()

    def run(self, launch: Launch, inputs: Sequence[Array]) -> Outputs:
        try:
            return super().run(launch, inputs)
        except CannotRun:
            other = self._stand_in(launch)
            if other is None:
                raise
        bench = self._bench_with(other.env)
        if not other.failure:
            return bench.run(other.launch, inputs)
        flag = np.zeros(other.launch.memories[-1].size, np.uint8)
        outputs = dict(bench.run(other.launch, [*inputs, flag]))
        if outputs.pop(len(inputs), flag).any():
            raise CannotRun(other.failure)
        return outputs

    def _stand_in(self, launch: Launch) -> StandIn | None:
        if self._device.entry.kind is not Kind.SOFTWARE:
            return None
        try:
            return launch.api.backend.stand_in(launch)
        except (Unsupported, CaseError) as reason:
            raise CannotRun(str(reason)) from None

    def _bench_with(self, env: Mapping[str, str]) -> Bench:
        key, entry = frozenset(env.items()), self._device.entry
        if key not in self._others:
            device = Device(replace(entry, env={**entry.env, **env}))
            self._stack.enter_context(closing(device))
            self._others[key] = self._stack.enter_context(Bench(device, self._timeout))
        return self._others[key]
