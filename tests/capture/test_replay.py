"""Captures as cases, on real drivers."""

from dataclasses import replace

import pytest

from harness.apis.opencl.decoder import image_allocation
from harness.capture.folder import read_capture, write_capture
from harness.capture.model import Allocation, Capture, Shader
from harness.results.cell import Api
from tests.capture.clients import not_passed, replayed, spirv
from tests.layers import fault_env, strict_env, validation_env, validation_errors
from tests.subjects.workloads import software, verdict

HALF = "kernel void k(global half *x) { half y = x[0]; x[1] = y * y; }"
WIDE = "kernel __attribute__((reqd_work_group_size(16384, 1, 1))) void k() {}"
PRAGMA = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n"


def program(source, options=""):
    return Shader(api=Api.OPENCL, code=source.encode(), options=options)


def pipeline(body="x[0] = N;", head="", **more):
    layout = {"entry": "main", "sets": 1, "bindings": ((0, 0, 7, 1, 32),)}
    return Shader(api=Api.VULKAN, code=spirv(body, head), **layout | more)


def outcome_of(shader, device):
    return verdict(replayed(Capture((shader,)), device)[shader.name])


@pytest.mark.parametrize(
    ("source", "options", "expected"),
    [
        (PRAGMA + HALF, "", ("unsupported", None)),
        (PRAGMA + "kernel void k() {}", "", ("pass", None)),
        (PRAGMA + "kernel void k() { oops; }", "", ("fail", "compile")),
        (
            f"#ifdef cl_khr_fp16\n{HALF}\n#endif\nkernel void j() {{ oops; }}",
            "",
            ("fail", "compile"),
        ),
        ("kernel void k() {}", "-qcom-accelerate-16-bit", ("unsupported", None)),
        ("kernel void k() {}", "-no-such-option", ("fail", "compile")),
        ('#include "elsewhere.h"\nkernel void k() {}', "", ("error", None)),
    ],
    ids=["half", "unused", "broken", "guarded", "vendor", "option", "include"],
)
def test_opencl_is_unsupported_only_for_what_the_device_lacks(source, options, expected, cpu):
    if "half" in source and "fp16" in cpu.connect(Api.OPENCL).driver.profile.features:
        pytest.skip("this PoCL has fp16")
    assert outcome_of(program(source, options), cpu) == expected


def test_a_kernel_that_the_device_could_never_launch_is_unsupported(cpu):
    assert outcome_of(program(WIDE), cpu) == ("unsupported", None)


def test_vulkan_needs_what_the_shader_declares_and_not_all_that_was_enabled():
    wide = pipeline("x[0] = uint(double(x[1]) * 0.1lf);")
    with software(env=strict_env()) as device:
        assert outcome_of(wide, device) == ("unsupported", None)
        eager = pipeline(features=("shaderFloat64", "VK_QCOM_render_pass_transform"))
        assert outcome_of(eager, device) == ("pass", None)
        assert outcome_of(pipeline(subgroup_size=256), device) == ("unsupported", None)


def test_the_features_that_were_enabled_are_enabled_again_and_validly():
    shader = pipeline(features=("robustBufferAccess",), constants=((0, bytes(4)), (9, b"\1")))
    held = (Allocation(1001), Allocation(4096, host=True))
    with software(env=validation_env()) as device:
        results = replayed(Capture((shader,)), device)
        assert device.connect(Api.VULKAN).link.opened["features"][:4] == b"\1\0\0\0"
        results |= replayed(Capture(allocations=((Api.VULKAN, held),)), device)
    assert not_passed(results) == {}
    assert [error for seen in results.values() for error in validation_errors(seen.log)] == []


@pytest.mark.parametrize("api", Api)
def test_the_peak_is_held_all_at_once(api):
    each = Allocation(3 << 20)
    with software(env=fault_env(memory_cap=8 << 20)) as device:
        results = replayed(Capture((), ((api, (each,) * 3),), ((api, each),)), device)
    assert verdict(results["largest-allocation"]) == ("pass", None)
    assert verdict(results["peak-allocations"]) == ("fail", "allocation")
    assert results["peak-allocations"].message.startswith("allocation 3 of 3")


def test_an_image_is_replayed_as_an_image(cpu):
    images = [image_allocation((0x10F1, 0x10B5, 0x10DE, width, 2, 0, 0)) for width in (8, 1 << 24)]
    assert images[0].size == 8 * 2 * 16
    capture = Capture((), ((Api.OPENCL, images[:1]),), ((Api.OPENCL, images[1]),))
    assert [seen.outcome for seen in replayed(capture, cpu).values()] == ["unsupported", "pass"]


def test_captures_serve_as_versions_and_are_compared_by_workload(project):
    kept, old = program("kernel void kept() {}"), program("kernel void conv() {}")
    new = program("kernel void conv() { oops; }")
    write_capture(Capture((kept, old)), project.root / "cases/1/decode")
    write_capture(
        Capture((kept, new, replace(kept, options="-w"))), project.root / "cases/2/decode"
    )
    project.write("cases/subject.yaml", 'name: e\nversions: {1: {path: "1"}, 2: {path: "2"}}')
    project.harness("run", "--retries=0", status=1)
    cells = {(c["version"], c["case"].partition("::")[2]): c for c in project.cells()}
    assert len(cells) == 7
    failed = {key for key, cell in cells.items() if cell["outcome"] != "pass"}
    assert failed == {("2", f"decode/{new.name}"), ("2", "decode/all-shaders")}
    said = project.harness("diff", "version=1", "version=2", status=1)
    assert "all-shaders" in said.partition("Regressions: 2")[2].partition("Added")[0]
    assert new.name in cells["2", "decode/all-shaders"]["message"]
    listed = project.harness("capture", "--compare", "cases/1", "cases/2").splitlines()
    assert listed[0] == f"decode/{new.name}  opencl  new code"
    assert "same code" in listed[1]
    assert listed[2] == "Only cases/2 has 2 of its 3 shaders."


@pytest.mark.slow
def test_a_damaged_capture_stops_the_run_with_one_message(project):
    project.write("cases/gpu-capture.json", '{"format": 7}')
    assert "has format 7" in project.harness("run", status=4)


@pytest.mark.parametrize("codec", ["utf-8-sig", "utf-16"])
def test_a_source_that_was_edited_on_windows_replays(codec, cpu, tmp_path):
    write_capture(Capture((Shader(api=Api.OPENCL, code=b"kernel void k() {"),)), tmp_path)
    next(tmp_path.glob("*.cl")).write_text("// é\nkernel void k() {\n}\n", codec, newline="\r\n")
    assert not_passed(replayed(read_capture(tmp_path), cpu)) == {}
