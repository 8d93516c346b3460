"""`harness doctor` holds the two runners against each other."""

from harness.devices.entry import Entry, Kind
from harness.doctor.checkup import check_device
from harness.doctor.finding import Status
from harness.runner.build import host_abi
from tests.runner.native.products import driver_env, driver_for

# Python imports this at its start, so the fault is in the Python runner alone.
NO_FILLS = """
from harness.runner.python.session import Session
serve = Session.serve
def skipping(self, op, request):
    if op != "fill" or type(self).__name__ == "Context":
        return serve(self, op, request)
Session.serve = skipping
"""


def opinions(entry):
    findings = check_device(entry).findings
    return {f.check.split()[0]: f for f in findings if f.check.endswith("runners")}


def test_sound_runners_agree_and_one_that_drops_vulkans_fills_is_found_out(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(NO_FILLS)
    env = {"PYTHONPATH": str(tmp_path), "POCL_KERNEL_CACHE": "1", "POCL_CACHE_DIR": str(tmp_path)}
    found = opinions(Entry("cpu", Kind.SOFTWARE, "default", env=env))
    assert found["opencl"].status == Status.OK, found["opencl"].message
    assert found["vulkan"].status == Status.FAILED
    assert '"fills touch their range alone" gives wrong, not pass' in found["vulkan"].message


def test_a_driver_that_only_the_native_runner_opens_gets_no_second_opinion():
    env = driver_env(driver_for(host_abi()))
    found = opinions(Entry("here", Kind.LOCAL, allow_software=True, env=env))
    assert [found[api].status for api in ("opencl", "vulkan")] == [Status.NOTICE] * 2
