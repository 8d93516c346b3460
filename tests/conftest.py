import os
import signal
import sys

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("tests.project")

from tests.project import Project  # noqa: E402

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.register_profile(
    "random", settings.get_profile("seeded"), derandomize=False, max_examples=2000
)
settings.load_profile("seeded")


def pytest_configure(config):
    # Tests read a command's output and errors as one stream, in the order that they were written.
    os.environ["PYTHONUNBUFFERED"] = "1"
    # Hypothesis also draws on the constants of whichever modules have been imported. That depends
    # on the tests that a worker ran before, so a seeded test would not see the same examples twice.
    # No setting turns that off. In a release that is laid out otherwise this does nothing.
    providers = sys.modules.get("hypothesis.internal.conjecture.providers")
    if providers and not config.getoption("hypothesis_profile"):
        providers.is_local_module_file = lambda path: False


# A background job ignores these, and so would every program that a test starts and then signals.
for number in (signal.SIGINT, signal.SIGHUP, signal.SIGQUIT):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)


@pytest.fixture(scope="session")
def cpu():
    """The software drivers, as `software: default` gives them."""
    from harness.devices.device import Device
    from harness.devices.entry import Entry, Kind

    device = Device(Entry("cpu", Kind.SOFTWARE, "default"))
    yield device
    device.close()


@pytest.fixture(autouse=True)
def _own_locks(tmp_path_factory, monkeypatch):
    """Tests run side by side on devices of the same name, and must not wait for each other."""
    monkeypatch.setenv("HARNESS_LOCKS", str(tmp_path_factory.mktemp("locks")))


@pytest.fixture
def project(tmp_path):
    """A project whose inventory has one software device, `cpu`."""
    return Project(tmp_path)
