"""Conformance and every kind of fault, on this machine and through a virtual phone."""

import re

import pytest
import yaml

from harness.gpu.conformance import check_names, run_conformance
from harness.results.cell import Api, Outcome
from tests.gpu.running import device_with
from tests.layers import COMPILE, LAUNCH, READBACK, WAIT, Fault, fault_env, strict_env
from tests.project import Project
from tests.rack import Rack

LINK_STATUS, OUT_OF_MEMORY = 0x8B82, 0x0505

# By the word in a kernel that sets it off: the fault, and the cell's outcome, stage and call.
FAULTS = {
    "refused": (COMPILE, LINK_STATUS, "fail", "compile", "glLinkProgram"),
    "aborting": (COMPILE, "abort", "crash", "compile", "glLinkProgram"),
    "endless": (COMPILE, "hang", "hang", "compile", "glLinkProgram"),
    "starved": (LAUNCH, OUT_OF_MEMORY, "fail", "execution", "glDispatchCompute"),
    "segfaulting": (LAUNCH, "segfault", "crash", "execution", "glDispatchCompute"),
    "losing": (WAIT, "lose", "crash", "execution", "glFinish"),
    "skipped": (LAUNCH, "skip", "wrong", "execution", None),
    "garbled": (READBACK, "corrupt", "wrong", "execution", None),
}
CASES = f'''
import numpy as np
import pytest

SOURCE = """#version 310 es
layout(local_size_x = 8) in;
layout(std430, binding = 0) buffer Y {{ float y[]; }};
uniform float value;
void main() {{ y[gl_GlobalInvocationID.x] = value; }}
"""

@pytest.mark.parametrize("word", {[*FAULTS, "healthy"]})
def test_it(gles, word):
    y = gles.empty(8, np.float32)
    gles.compile(SOURCE + "// " + word).run(y, np.float32(2), grid=8)
    np.testing.assert_array_equal(y.read(), 2)

def test_too_large(gles):
    gles.allocate(48 << 20)

def test_lacking(gles):
    gles.require("fp64")
'''


def faulty_env():
    faults = [Fault(call, action, match=word) for word, (call, action, *_) in FAULTS.items()]
    return fault_env(*faults, memory_cap=32 << 20)


class RackProject(Project):
    def __init__(self, root, rack, env):
        (phone,) = rack.phones
        super().__init__(root, yaml.safe_dump({"devices": {"p": phone.described() | {"env": env}}}))
        self.rack = rack

    def popen(self, command, env, **options):
        return self.rack.popen(command, env, **options)


@pytest.fixture(params=["this machine", pytest.param("a virtual phone", marks=pytest.mark.slow)])
def faulty(request, tmp_path):
    env = faulty_env()
    if request.param == "this machine":
        devices = {"devices": {"cpu": {"software": "default", "env": env}}}
        yield Project(tmp_path, yaml.safe_dump(devices))
    else:
        with Rack(tmp_path / "rack", drivers=False) as rack:
            yield RackProject(tmp_path / "project", rack, env)


def test_each_fault_has_its_outcome_stage_and_call(faulty):
    faulty.write("cases/test_it.py", CASES)
    faulty.write("cases/e/subject.yaml", "name: e\nversions:\n  one: {path: v}")
    faulty.write("cases/e/v/good.essl", "#version 310 es\nlayout(local_size_x=1) in;void main(){}")
    faulty.write("cases/e/v/bad.essl", "#version 310 es\nvoid main() { absent(); }")
    faulty.harness("run", "--case-timeout=6", "--retries=0", status=1)
    expected = {f"test_it[{word}]": row[2:] for word, row in FAULTS.items()} | {
        "test_it[healthy]": ("pass", None, None),
        "test_too_large": ("fail", "allocation", "glBufferData"),
        "test_lacking": ("unsupported", None, None),
        "good.essl": ("pass", None, None),
        "bad.essl": ("fail", "compile", "glCompileShader"),
    }
    cells = faulty.by_name()
    seen = {
        name.rpartition("/")[2]: (cell["outcome"], cell.get("stage"), cell.get("call"))
        for name, cell in cells.items()
    }
    assert seen == expected
    assert {cell["api"] for cell in cells.values()} == {"gles"}


@pytest.mark.parametrize("strict", [False, True], ids=["plain", "strict"])
def test_the_runner_conforms(strict):
    with device_with(strict_env() if strict else {}) as device:
        results = run_conformance(device, Api.GLES)
    assert [result.name for result in results] == check_names(Api.GLES)
    left = [(each.name, each.outcome) for each in results if each.outcome != Outcome.PASS]
    # Mesa 22.3 has a format for binaries only while its cache is on.
    assert left in ([], [("binaries come back", Outcome.UNSUPPORTED)])


def test_the_runner_conforms_through_a_virtual_phone(tmp_path):
    only_gles = {"HARNESS_OPENCL_LIBRARY": "absent", "HARNESS_VULKAN_LIBRARY": "absent"}
    with Rack(tmp_path / "rack", drivers=False) as rack:
        said = RackProject(tmp_path / "project", rack, only_gles).harness("doctor")
    assert re.search(r"ok +gles runner +(\d\d) of \1 conformance checks passed", said)
