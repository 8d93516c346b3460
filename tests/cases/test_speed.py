import os
import re
import shutil
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

from benchmarks import peak
from cases.speed import test_arithmetic as arithmetic
from cases.speed import test_bandwidth as bandwidth
from cases.speed import test_latency as latency
from cases.speed import test_matrices as matrices
from cases.speed.conftest import check, fit_and_measure
from harness.devices.device import Device
from harness.devices.entry import Entry, Kind
from harness.results.cell import Api
from tests.gpu.running import CL, VK, device_with, observe, passes
from tests.layers import LAUNCH, READBACK, WAIT, Fault, fault_env, strict_env, validation_env
from tests.parts import need

slow = partial(pytest.param, marks=pytest.mark.slow)


def sized(case, **parameters):
    return partial(case, measure=fit_and_measure, **parameters)


ANYWHERE = {
    "buffer": sized(bandwidth.test_buffer_bandwidth),
    "image": sized(bandwidth.test_image_bandwidth),
    "transfer": bandwidth.test_upload_and_download,
    "fp32": sized(arithmetic.test_float_throughput, precision="fp32"),
    "int8": sized(arithmetic.test_int8_throughput, form="unpacked"),
    "latency": latency.test_launch_latency,
    "compile": latency.test_compile_time,
    "matmul": sized(matrices.test_matmul_throughput),
    "int4": sized(matrices.test_int4_matvec_throughput),
}
OPTIONAL = {
    "fp16": sized(arithmetic.test_float_throughput, precision="fp16"),
    "dot_product": sized(arithmetic.test_int8_throughput, form="instruction"),
}
SLOW_DEVICE = Fault(WAIT, "delay", seconds=0.02)


def cases_for(device, api):
    features = device.connect(api).driver.profile.features
    return ANYWHERE | {name: case for name, case in OPTIONAL.items() if name in features}


@pytest.mark.parametrize(
    ("api", "layer"),
    [(VK, strict_env), slow(CL, strict_env), slow(VK, validation_env), slow(Api.GLES, strict_env)],
)
def test_each_is_valid_use_of_its_api_and_records_figures_to_compare(api, layer):
    with device_with(layer()) as device:
        for name, case in cases_for(device, api).items():
            figures = passes(device, api, case).measurements
            assert figures, name
            for figure in figures:
                assert figure.better == ("lower" if figure.unit == "s" else "higher")
                assert 0 < min(figure.samples) <= figure.value <= max(figure.samples)


@pytest.mark.parametrize("api", [VK, slow(CL), slow(Api.GLES)])
@pytest.mark.parametrize("fault", [Fault(READBACK, "corrupt"), slow(Fault(LAUNCH, "skip"))])
def test_each_notices_wrong_output_and_then_gives_no_figure(api, fault):
    with device_with(fault_env(fault)) as device:
        for name, case in cases_for(device, api).items():
            seen = observe(device, api, case)
            assert (seen.outcome, seen.measurements) == ("wrong", ()), name


def test_the_output_of_the_timed_launches_is_checked_too():
    timed = []
    with device_with(fault_env(Fault(READBACK, "corrupt", nth=2), SLOW_DEVICE)) as device:
        seen = observe(device, CL, ANYWHERE["fp32"], before_timing=lambda: timed.append(True))
    assert (timed, seen.outcome, seen.measurements) == ([True], "wrong", ())


def test_a_slow_device_gets_no_more_than_the_smallest_launch():
    with device_with(fault_env(SLOW_DEVICE)) as device:
        assert "measured on 1 MiB" in passes(device, VK, ANYWHERE["buffer"]).notes[-1]


def unhurried(*arguments, seconds, **limits):
    fit_and_measure(*arguments, seconds=60, **limits)


def test_a_fast_device_gets_as_much_as_its_limits_allow():
    case = partial(bandwidth.test_buffer_bandwidth, measure=unhurried)
    with device_with(fault_env(max_allocation=20 << 20)) as device:
        assert "measured on 16 MiB" in passes(device, VK, case).notes[-1]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "instruction", "work"),
    [
        ("buffer", "load global", 16),
        ("image", "call .*read_imagef", 8),
        ("fp32", "call llvm.fmuladd.v4f32", 8),
        ("matmul", "call llvm.fmuladd.v4f32", 8),
    ],
)
def test_the_work_that_is_claimed_is_what_a_simulator_counts(name, instruction, work):
    library = Path("/usr/lib/oclgrind/liboclgrind-rt-icd.so")
    need(library.exists(), "oclgrind")
    env = {"OCL_ICD_VENDORS": str(library), "OCLGRIND_DATA_RACES": "1", "OCLGRIND_INST_COUNTS": "1"}
    claims = []

    def once(gpu, kernel, prepare, rates, **limits):
        inputs, scalars, groups, expected = prepare(2)
        output = gpu.empty(expected.shape, expected.dtype)
        kernel.run(*inputs, output, *scalars, groups=groups)
        check(output, expected)
        claims.extend(2 * amount for amount, _ in rates.values())

    entry = Entry("simulator", Kind.LOCAL, gpu="oclgrind", allow_software=True, env=env)
    with closing(Device(entry)) as device:
        log = passes(device, CL, partial(ANYWHERE[name], measure=once)).log
    assert "\tKernel: " not in log, "oclgrind found a race or a stray access"
    counted = work * int(re.findall(rf"(\d+) - {instruction}", log)[-1])
    assert 0.99 * counted <= claims[0] <= counted


def test_the_best_width_of_each_of_clpeaks_tests_counts():
    output = (
        "    Global memory bandwidth (GBPS)\n      float   : 47.30\n      float16 : 9.51\n\n"
        "    Single-precision compute (GFLOPS)\n      float   : 10.82\n      float2  : 199.72\n"
    )
    assert list(peak.best_of_clpeak(output).values()) == [47.3, 199.72]
    with pytest.raises(SystemExit, match="no fp32"):
        peak.best_of_clpeak(output.partition("Single")[0] + "clCreateBuffer (-61)")


@pytest.mark.parametrize(
    ("opencl", "vulkan", "met"),
    [
        ((98.5, 99.5), (99, 99), True),
        ((97, 97), (99, 99), False),
        ((99, 99), (97, 97), False),
        ((99, 102), (99, 99), False),
    ],
)
def test_a_gpu_has_to_reach_its_share_of_clpeak_and_agree_with_itself(opencl, vulkan, met):
    rounds = [
        {
            (figure, who): value
            for figure in peak.FIGURES
            for who, value in ((peak.PEER, 100), (CL, ours), (VK, other))
        }
        for ours, other in zip(opencl, vulkan, strict=True)
    ]
    assert peak.report(rounds, judged=True) == met
    assert peak.report(rounds, judged=False)


@pytest.mark.slow
def test_clpeak_finds_the_device_that_the_cases_run_on(cpu):
    need(shutil.which("clpeak"), "clpeak")
    env = {**os.environ, **cpu.machine.driver(CL).env}
    assert peak.find_in_clpeak(cpu.connect(CL).driver.profile, env)[::2] == ["-p", "-d"]
