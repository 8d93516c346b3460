import pytest

from harness.devices.entry import Entry, Kind
from tests.layers import fault_env
from tests.rack import Rack
from tests.subjects.workloads import opened


@pytest.fixture(scope="module")
def rack(tmp_path_factory):
    with Rack(tmp_path_factory.mktemp("rack"), boards=1) as rack:
        yield rack


@pytest.fixture
def local(cpu):
    return cpu


@pytest.fixture
def strict():
    """This machine, as a device that accepts no CPU driver. On `gles`, one poses as a GPU."""
    with opened(Entry("local", Kind.LOCAL, env=fault_env(as_gpu=True))) as device:
        yield device


@pytest.fixture(scope="module")
def phone(rack):
    with opened(rack.phones[0].entry()) as device:
        yield device


@pytest.fixture
def board(rack, monkeypatch):
    monkeypatch.setenv("PATH", rack.path)
    with opened(rack.boards[0].entry()) as device:
        yield device


@pytest.fixture(params=["local", "phone", "board"])
def anywhere(request):
    return request.getfixturevalue(request.param)
