from contextlib import closing

import pytest

from harness.devices import software
from harness.devices.device import Device
from harness.devices.entry import Entry, Kind
from harness.errors import RackError
from harness.gpu.rack_faults import RackState, as_rack_error, rack_fault
from harness.results.cell import Api, Key, Observation, Outcome, Stage, cell_of

SOUND = RackState(free_storage=1 << 30)
FULL, PAUSED = RackState(free_storage=0), RackState(paused=65)


@pytest.mark.parametrize(
    ("outcome", "signal", "rack", "cause"),
    [
        ("crash", "SIGTERM", SOUND, "something outside sent SIGTERM"),
        ("crash", "SIGKILL", SOUND, None),
        ("crash", "SIGABRT", RackState(), None),
        ("crash", "SIGABRT", FULL, "the device's disk is full (0 MiB free)"),
        ("fail", None, FULL, "the device's disk is full (0 MiB free)"),
        ("hang", None, SOUND, None),
        ("hang", None, PAUSED, "the host was paused for 65 s"),
        ("crash", None, PAUSED, "the host was paused for 65 s"),
        ("crash", "SIGSEGV", PAUSED, None),
        ("wrong", None, PAUSED, None),
    ],
)
def test_what_the_rack_explains(outcome, signal, rack, cause):
    assert rack_fault(Observation(outcome=Outcome(outcome), signal=signal), rack) == cause


def test_no_stage_keeps_the_failure():
    stages = {Stage.LOAD: Outcome.PASS, Stage.COMPILE: Outcome.FAIL}
    seen = as_rack_error(Observation(outcome=Outcome.FAIL, stages=stages), "why")
    assert [seen.outcome, *seen.stages.values()] == ["error", "pass", "error"]


@pytest.mark.parametrize(
    ("attempts", "outcome", "flaky"),
    [
        ("crash pass", "crash", True),
        ("crash unverified", "crash", False),
        ("error unverified", "unverified", False),
        ("error pass", "pass", False),
        ("unverified pass", "unverified", False),
    ],
)
def test_only_a_pass_makes_a_failure_flaky(attempts, outcome, flaky):
    seen = [Observation(outcome=Outcome(word)) for word in attempts.split()]
    cell = cell_of("run", Key("device", "case", None), seen, {}, None)
    assert (cell.outcome, cell.flaky) == (outcome, flaky)


def test_a_local_pocl_without_its_linker_is_the_racks_fault(tmp_path):
    env = {**software.choose("default", Api.OPENCL).env, "PATH": str(tmp_path)}
    device = Device(Entry("here", Kind.LOCAL, allow_software=True, env=env))
    with closing(device), pytest.raises(RackError, match="ld, which is not on PATH"):
        device.connect(Api.OPENCL)
