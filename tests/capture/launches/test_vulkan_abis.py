"""Recording on the test driver, whose mapped memory is not coherent, also on real bionic."""

import numpy as np
import pytest

from harness.capture.journal import read_journal
from harness.capture.launches.data import inputs_of, outputs_of
from harness.capture.launches.gather import launches_of
from harness.gpu.canary import canary
from harness.runner.build import build_runner, host_abi
from tests.capture.clients import preloaded
from tests.gpu.running import VK, passes
from tests.parts import program
from tests.runner.native import test_abis as runner
from tests.runner.native.cases import device_running
from tests.runner.native.products import driver_env, driver_for


def check_canary(abi, folder, qemu=()):
    data = folder / "data"
    data.touch()
    env = preloaded(folder, abi) | driver_env(driver_for(abi)) | {"HARNESS_DATA": str(data)}
    start = [*qemu, "-E"] if qemu else ["env"]
    argv = [*start, f"LD_PRELOAD={env.pop('LD_PRELOAD')}", build_runner(abi)]
    with device_running(argv, env) as device:
        passes(device, VK, canary)
    (launch,) = launches_of(read_journal((folder / "journal").read_bytes()), data, True).kept
    np.testing.assert_array_equal(inputs_of(launch, data)[0].view(np.uint32), range(16))
    np.testing.assert_array_equal(outputs_of(launch, data)[0].view(np.uint32), range(1, 17))


def test_it_reads_device_local_memory_through_memory_that_is_not_coherent(tmp_path):
    check_canary(host_abi(), tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize(("system", "abi"), list(runner.android_systems()))
def test_it_records_on_real_bionic(system, abi, tmp_path):
    (tmp_path / "system").symlink_to(system)
    qemu = [program(f"qemu-{runner.processor(abi)}"), "-L", tmp_path]
    if abi == "armeabi-v7a":
        # 32-bit bionic aborts under a process id above 65535.
        qemu = [program("unshare"), "--user", "--map-root-user", "--pid", "--kill-child", *qemu]
    check_canary(abi, tmp_path, qemu)
