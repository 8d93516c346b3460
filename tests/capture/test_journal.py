"""What a program passes, or writes over, cannot make a capture unreadable."""

import pytest

from harness.apis.opencl.decoder import image_allocation
from tests.fuzz.targets.journal import check, framed

IMAGE_2D, RGBA, FLOAT = 0x10F1, 0x10B5, 0x10DE


def journal(*records):
    return b"".join(framed({"pid": 1, "thread": 1, "time": 0, **record}) for record in records)


@pytest.mark.parametrize(
    "part",
    [{"stage_flags": -1}, {"constants": [1 << 40, 0, 1, 7], "data": b"a"}, {"chain": b"\1"}],
)
def test_a_damaged_pipeline_is_still_written_and_read_back(part, tmp_path):
    part = {"op": "part", "spirv": b"code", **part}
    check(journal(part, {"op": "call", "call": b"vkCreateComputePipelines"}), tmp_path)
    assert len(list(tmp_path.glob("*.spv"))) == 1


def test_the_sizes_that_an_image_lacks_may_hold_anything():
    tidy = image_allocation((IMAGE_2D, RGBA, FLOAT, 8, 4, 0, 0))
    assert tidy.size == 8 * 4 * 16
    assert image_allocation((IMAGE_2D, RGBA, FLOAT, 8, 4, 0x7FFD12345678, -1)) == tidy
