"""A captured folder's gpu-capture.json."""

from harness.apis.opencl.decoder import image_allocation
from harness.capture.folder import MANIFEST, files_of, read_capture, write_capture
from harness.capture.model import Allocation, Capture, Shader
from harness.capture.replay import cases_of
from harness.errors import InputError
from harness.results.cell import Api

REFUSALS = (InputError,)
QUICK = 60
SHADERS = (
    Shader(api=Api.OPENCL, code=b"kernel void k() {}", options="-DA=1"),
    Shader(
        api=Api.VULKAN,
        code=b"\x03\x02\x23\x07",
        entry="main",
        sets=1,
        bindings=((0, 0, 7, 1, 32),),
        push_ranges=((0, 16, 32),),
        constants=((0, b"\1\0\0\0"),),
        robustness=(1, 1, 1, 1),
        features=("shaderInt8",),
        omitted=("immutable samplers",),
    ),
)
IMAGE = image_allocation((0x10F1, 0x10B5, 0x10DE, 8, 8, 0, 0))
HELD = ((Api.OPENCL, (IMAGE,)), (Api.VULKAN, (Allocation(64, host=True),)))
FILES = files_of(Capture(SHADERS, HELD, ((Api.OPENCL, IMAGE),)))


def seeds():
    return [FILES[MANIFEST], FILES[MANIFEST].decode().encode("utf-16")]


def check(data, folder):
    for name, content in (FILES | {MANIFEST: data}).items():
        (folder / name).write_bytes(content)
    capture = read_capture(folder)
    cases = cases_of(capture)
    assert len({(case.name, case.api) for case in cases}) == len(cases)
    write_capture(capture, folder / "again")
    assert read_capture(folder / "again") == capture
