from pathlib import Path

import pytest

from harness.formats import collect
from harness.formats.piglit.parse import parse
from harness.results.cell import Outcome, Stage
from tests.formats.running import ADD_TEST, assert_passes, piglit, run_file, write
from tests.gpu.running import device_with
from tests.layers import COMPILE, LAUNCH, Fault, fault_env
from tests.parts import need

WRONG = ADD_TEST.replace("adds", "off by one").replace("4 5", "4 6")


def test_a_failure_names_its_test_and_value(run_piglit):
    seen = run_piglit(piglit(ADD_TEST + WRONG))
    assert (seen.outcome, seen.stage) == (Outcome.WRONG, Stage.EXECUTION)
    assert seen.message.startswith(
        't.cl:11: "off by one": arg_out 0 (line 15): value 1 is 5, expected 6'
    )


def test_expect_test_fail_turns_the_check_round(run_piglit):
    seen = run_piglit(piglit(WRONG + ADD_TEST, "expect_test_fail: true"))
    assert seen.outcome == Outcome.WRONG
    assert '"adds": arg_out 0 (line 15) matches' in seen.message


def test_every_kind_of_argument_reaches_the_kernel(run_piglit):
    source = """#define SHARED local
    kernel void k(global float3 *io, float3 add, global int *none, SHARED int *one,
                  local int *many, read_only image2d_t image, sampler_t sampler) {
        *one = many[15] = get_global_id(0) + (none != 0);
        *io += add + read_imagef(image, sampler, (int2)(5, 0)).xyz + (float)(*one + many[15]);
    }"""
    tests = """[test]
    kernel_name: k
    global_offset: 50 0 0
    arg_in: 0 buffer float3[1] 1 2 3
    arg_out: 0 buffer float3[1] 1111 2122 3133
    arg_in: 1 float3 10 20 30
    arg_in: 2 buffer int[1] NULL
    arg_in: 3 buffer int[1] NULL
    arg_in: 4 int16 NULL
    arg_in: 5 image float4 0 0 0 0 1000 2000 3000 0 image_type 2d image_width 2 image_height 1 \\
        image_channel_order RGBA image_channel_data_type FLOAT
    arg_in: 6 sampler normalized_coords 0 addressing_mode clamp_to_edge filter_mode nearest
    """
    assert_passes(run_piglit(piglit(tests, "clc_version_max: 10", source)))


@pytest.mark.parametrize(
    "config, source, outcome",
    [
        ("build_options: -D N=1", "kernel void k(global int *x) { *x = N; }", Outcome.PASS),
        ("", "kernel void k(global int *x) { *x = N; }", Outcome.FAIL),
        ("expect_build_fail: true", "kernel void k(global int *x) { *x = N; }", Outcome.PASS),
        ("expect_build_fail: true", "kernel void k(global int *x) { *x = 1; }", Outcome.WRONG),
        ("clc_version_max: 11", "typedef int a[__OPENCL_C_VERSION__ == 110 ? 1 : -1];", "pass"),
    ],
)
def test_a_file_without_tests_is_a_build_test(run_piglit, config, source, outcome):
    seen = run_piglit(piglit("", config, source))
    assert seen.outcome == outcome, seen.message
    assert seen.stages[Stage.EXECUTION] is None


@pytest.mark.parametrize(
    "config",
    [
        "require_device_extensions: cl_qcom_large_buffer",
        "require_platform_extensions: cl_khr_egl_image",
        "clc_version_min: 90",
        "device_regex: gfx[[:digit:]]+",
        "platform_regex: ^Gallium",
    ],
)
def test_a_file_for_another_device_is_unsupported(run_piglit, config):
    assert run_piglit(piglit(config=config)).outcome == Outcome.UNSUPPORTED


def test_a_test_beyond_the_device_hides_no_failure_and_is_no_pass(run_piglit):
    huge = ADD_TEST.replace("2 0 0", "1048576 0 0\nlocal_size: 1048576 0 0")
    seen = run_piglit(piglit(huge + ADD_TEST))
    assert seen.outcome == Outcome.UNSUPPORTED
    assert "1 not run, 1 passed" in seen.message
    assert run_piglit(piglit(huge + WRONG)).outcome == Outcome.WRONG


@pytest.mark.parametrize(
    "old, new, reason",
    [
        ("arg_in: 2 int 3\n", "", "takes 3 arguments"),
        ("2 int 3", "2 long 3", "takes 4 bytes"),
        ("kernel_name: add", "kernel_name: sub", "no kernel 'sub'"),
    ],
)
def test_a_test_that_does_not_fit_its_kernel_is_an_error(run_piglit, old, new, reason):
    seen = run_piglit(piglit(ADD_TEST.replace(old, new)))
    assert seen.outcome == Outcome.ERROR
    assert seen.message.startswith("t.cl:4: ")
    assert reason in seen.message


@pytest.mark.parametrize(
    "fault, text, outcome",
    [
        (Fault(LAUNCH, "skip"), piglit(), Outcome.WRONG),
        (Fault(COMPILE, -6), piglit("", "expect_build_fail: true"), Outcome.FAIL),
        (Fault(COMPILE, "segfault"), piglit("", "expect_build_fail: true"), Outcome.CRASH),
    ],
    ids=["nothing runs", "out of memory", "crash"],
)
def test_a_faulty_driver_does_not_pass(tmp_path, fault, text, outcome):
    with device_with(fault_env(fault)) as device:
        assert run_file(device, write(tmp_path, "t.cl", text)).outcome == outcome


def test_every_installed_piglit_file_parses():
    root = need(next(Path("/usr/lib").glob("*/piglit"), None), "piglit")
    paths = [path for path in root.rglob("*.cl") if path.name != "template_program.cl"]
    assert all(map(collect, paths))
    assert sum(len(parse(path).tests) for path in paths) > 3000


@pytest.mark.parametrize(
    "text",
    [
        piglit(ADD_TEST.replace("4 5", "4 5 tolerance 4294967295")),
        piglit(f"{ADD_TEST}expect_test_fail: true\n"),
    ],
    ids=["any value will do", "any other value will do"],
)
def test_an_output_that_is_accepted_unwritten_verifies_nothing(tmp_path, text):
    with device_with(fault_env(Fault(LAUNCH, "skip"))) as device:
        assert run_file(device, write(tmp_path, "t.cl", text)).outcome == Outcome.UNVERIFIED
