"""Cases through probe and the Gpu API, on a runner that a test starts its own way."""

from contextlib import contextmanager

import numpy as np

from harness.devices.device import Device
from harness.devices.entry import Entry, Kind
from harness.devices.host import HostMachine
from harness.gpu import Gpu, Timeouts
from harness.gpu.canary import canary
from harness.results.cell import Api, Outcome
from tests.runner.native.products import SCALE


class _Machine(HostMachine):
    def __init__(self, entry, argv):
        super().__init__(entry)
        self._argv = argv

    def runner(self):
        return [str(word) for word in self._argv]


@contextmanager
def device_running(argv, env, software=None):
    kind = Kind.SOFTWARE if software else Kind.LOCAL
    device = Device(Entry("test", kind, software or "", allow_software=True, native=True, env=env))
    device.machine = _Machine(device.entry, argv)
    try:
        yield device
    finally:
        device.close()


def complete_cases(argv, env, pointer_size):
    """Probes the test driver and runs cases on every API, as the plugin would."""
    with device_running(argv, env) as device:
        for api in Api:
            connection = device.connect(api)
            assert connection.link.pointer_size == pointer_size
            name_key = api.backend.identity_keys[0]
            assert "test driver" in connection.driver.profile.raw[name_key]
            assert connection.driver.profile.limits.buffer_alignment == 128
            gpu = Gpu(connection, Timeouts.of(None))
            canary(gpu)
            if api == Api.OPENCL:
                x = np.arange(100_000, dtype=np.float32)
                source, target = gpu.buffer(x), gpu.empty(x.size, np.float32)
                gpu.compile(SCALE).run(source, target, np.float32(2), grid=x.size)
                np.testing.assert_array_equal(target.read(), 2 * x)
            assert gpu.finish(None).outcome == Outcome.PASS
