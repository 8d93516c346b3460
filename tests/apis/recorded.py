"""Records a program's launches on the CPU drivers, and replays them."""

import sys
from functools import partial

from harness.capture.launches.cases import check
from harness.capture.launches.data import inputs_of, outputs_of
from harness.capture.launches.gather import launches_of
from harness.capture.library import Keeping
from harness.capture.program import Command, record_on
from harness.gpu import Gpu, Timeouts
from harness.transport import Exit
from tests.capture.clients import SOURCES


def recorded(device, folder, program, *scenes, **keeping):
    argv = [sys.executable, str(SOURCES / program), *scenes]
    command = Command(argv, 300, keeping=Keeping(folder / "data", **keeping))
    done = record_on(device, command, print)
    assert done.exit == Exit(code=0)
    assert done.journal.whole
    return launches_of(done.journal, folder / "data", True)


def before(launches, launch, memory, dtype):
    return inputs_of(launch, launches.data)[memory].view(dtype).tolist()


def after(launches, launch, memory, dtype):
    return outputs_of(launch, launches.data)[memory].view(dtype).tolist()


def replayed(launches, launch, device):
    gpu = Gpu(device.connect(launch.api), Timeouts.of(None))
    return gpu.attempt(partial(check, launch, launches))
