"""Every probe is valid use of its API, and every probe can fail."""

from contextlib import ExitStack, closing
from functools import cache, partial
from pathlib import Path

import pytest

from cases.probes import test_images as images
from cases.probes import test_intermittent as intermittent
from cases.probes import test_memory as memory
from cases.probes import test_precision as precision
from cases.probes import test_workgroups as workgroups
from harness.devices.device import Device
from harness.devices.entry import Entry, Kind
from harness.gpu.casehash import case_hash
from harness.gpu.reach import Reach
from harness.results.cell import Api
from tests.cases.probes import PROBES
from tests.gpu.running import CL, VK, device_with, observe, observe_with
from tests.layers import (
    COMPILE,
    LAUNCH,
    READBACK,
    Fault,
    extras_env,
    fault_env,
    older_vulkan_env,
    strict_env,
    validation_env,
    validation_errors,
)
from tests.parts import need, x86_only

QUICK = {
    ("test_block_dequantisation", VK),
    ("test_subgroup_size", VK),
    ("test_gelu", VK),
    ("test_image_array", VK),
    ("test_pipeline_cache", VK),
    ("test_one_allocation", VK),
    ("test_shared_counter", CL),
    ("test_buffer_count", Api.GLES),
    ("test_image_count", Api.GLES),
    ("test_plain_uniforms", Api.GLES),
}
SMALL = 8 << 20

ALLOCATING = {
    "test_one_allocation",
    "test_allocation_over_the_limit",
    "test_total_memory",
    "test_weights_and_then_cache",
}
# Debian 12's PoCL, the default where conda-forge has none, has no subgroups.
ON_NEWER_POCL = {
    "test_subgroup_size",
    "test_subgroup_operation",
    "test_vendor_shuffle",
    "test_matvec_at_each_subgroup_size",
}
# No software driver that takes layers has what these need, so a layer imitates it.
ON_EXTRAS = {"test_long_sum_of_halves", "test_2d_image_over_a_buffer"}
# No driver offers the switch, and Mesa has no binaries without its cache. Each has its own test.
OUT_OF_REACH = {("test_large_allocation_switch", CL), ("test_program_binary", Api.GLES)}
# As cases/expectations.yaml has them.
FAULTS_OF_POCL = {("test_texel_buffer", "part"), ("test_matmul_tiled_for_a_subgroup_size", 128)}
FAULTS_OF_OLD_MESA = {("test_long_loop", 100_000)}
# Debian 12's validation layer predates VK_KHR_cooperative_matrix.
COOPERATIVE = "test_each_matrix_shape"
NEWER_THAN_THE_LAYER = "unknown VkStructureType (1000506000)"
WITH_FEATURES = ("advertised", "block", "subgroup_", "half", "zeroed", "compute_features")
OCLGRIND_REPORT = "\tKernel: "
# For a simulator. They run millions of steps, or fill more than its largest buffer.
TOO_LONG = {
    "test_long_loop",
    "test_short_launches_in_one_submission",
    "test_allocation_over_the_limit",
}


def each(probes):
    return pytest.mark.parametrize(
        ("probe", "api"),
        [
            pytest.param(probe, api, id=f"{probe.name}-{api}", marks=slow)
            for probe in probes
            for api in probe.apis
            for slow in [() if (probe.name, api) in QUICK else pytest.mark.slow]
            if (probe.name, api) not in OUT_OF_REACH
        ],
    )


@pytest.fixture(scope="module")
def devices():
    with ExitStack() as stack:

        @cache
        def device(driver, *env):
            entry = Entry("cpu", Kind.SOFTWARE, driver, env=dict(env))
            return stack.enter_context(closing(Device(entry)))

        def for_probe(probe, api, env):
            newer = api == CL and probe.name in ON_NEWER_POCL
            if newer:
                x86_only("conda-forge's PoCL")
            return device("pocl=7.1" if newer else "default", *env.items())

        yield for_probe


def fault_for(probe):
    """A fault, and the outcome and stage that it must give."""
    if probe.name in ALLOCATING:
        # The first three launches prove the checking kernel. The fourth fills the memory.
        return Fault(LAUNCH, "skip", nth=4), ("wrong", "allocation")
    if probe.name == "test_binding_range":
        # Its own kernel follows those three, and the two that fill and check the memory.
        return Fault(LAUNCH, "skip", nth=6), ("wrong", "execution")
    if probe.name == "test_nonstandard_code_is_refused_or_right":
        return Fault(COMPILE, -11), ("fail", "compile")
    return Fault(READBACK, "corrupt"), ("wrong", "execution")


@each([probe for probe in PROBES if probe.name != COOPERATIVE])
def test_a_fault_turns_the_cell(devices, probe, api):
    fault, expected = fault_for(probe)
    extras = extras_env() if probe.name in ON_EXTRAS else {}
    device = devices(probe, api, fault_env(fault, max_allocation=SMALL) | extras)
    seen = (observe(device, api, form) for form in probe.forms)
    first = next(one for one in seen if one.outcome != "unsupported")
    assert (first.outcome, first.stage) == expected, first.message


@each([probe for probe in PROBES if not probe.risky])
def test_on_a_poor_phone_a_probe_passes_or_is_unsupported(devices, probe, api):
    device = devices(probe, api, strict_env() | fault_env(max_allocation=SMALL))
    for form in probe.forms:
        if api == CL and (probe.name, *form.keywords.values()) in FAULTS_OF_POCL:
            continue
        if api == Api.GLES and (probe.name, *form.keywords.values()) in FAULTS_OF_OLD_MESA:
            continue
        seen = observe(device, api, form)
        assert seen.outcome in ("pass", "unsupported"), (form.keywords, seen.message, seen.log)


@pytest.mark.parametrize(
    "probe",
    [
        pytest.param(
            probe, id=probe.name, marks=() if (probe.name, VK) in QUICK else pytest.mark.slow
        )
        for probe in PROBES
        if VK in probe.apis and probe.name != COOPERATIVE
    ],
)
def test_the_validation_layer_finds_nothing(devices, probe):
    device = devices(probe, VK, validation_env() | fault_env(max_allocation=SMALL))
    for form in probe.forms:
        seen = observe(device, VK, form)
        assert seen.outcome == "pass", (form.keywords, seen.message)
        assert [
            line for line in validation_errors(seen.log) if NEWER_THAN_THE_LAYER not in line
        ] == []


@pytest.mark.parametrize("minor", [1, *(pytest.param(n, marks=pytest.mark.slow) for n in (0, 2))])
@pytest.mark.parametrize(
    "probe",
    [
        pytest.param(probe, id=probe.name, marks=() if quick else pytest.mark.slow)
        for probe in PROBES
        for quick in [probe.name == "test_block_dequantisation"]
        if VK in probe.apis and any(word in probe.name for word in WITH_FEATURES)
    ],
)
def test_on_an_older_vulkan_features_are_validly_had_from_extensions(devices, probe, minor):
    env = validation_env() | older_vulkan_env(minor) | fault_env(max_allocation=SMALL)
    device = devices(probe, VK, env)
    assert device.connect(VK).driver.vulkan.api_version == (1, minor)
    for form in probe.forms:
        seen = observe(device, VK, form)
        # Subgroups came with 1.1, and later extensions may depend on it.
        assert seen.outcome in ("pass", "unsupported" * (minor == 0)), (form.keywords, seen.message)
        assert [e for e in validation_errors(seen.log) if NEWER_THAN_THE_LAYER not in e] == []


@pytest.fixture(scope="module")
def oclgrind():
    library = Path("/usr/lib/oclgrind/liboclgrind-rt-icd.so")
    need(library.exists(), "oclgrind")
    env = {"OCL_ICD_VENDORS": str(library), "OCLGRIND_DATA_RACES": "1"}
    entry = Entry("oclgrind", Kind.LOCAL, "", gpu="oclgrind", allow_software=True, env=env)
    with closing(Device(entry)) as device:
        yield device


@pytest.mark.slow
def test_oclgrind_reports_races_and_stray_writes(oclgrind):
    def case(gpu):
        source = "kernel void bad(global uint *x) { x[0] = get_global_id(0); x[4] = 0; }"
        gpu.compile(source).run(gpu.empty(4, "uint32"), grid=2)

    log = observe(oclgrind, CL, case).log
    assert "data race" in log
    assert "Invalid write" in log
    assert OCLGRIND_REPORT in log


@pytest.mark.slow
@pytest.mark.parametrize(
    "probe",
    [one for one in PROBES if CL in one.apis and not one.risky and one.name not in TOO_LONG],
    ids=lambda probe: probe.name,
)
def test_oclgrind_finds_nothing(oclgrind, probe, monkeypatch):
    monkeypatch.setattr(intermittent, "RUNS", 1)
    monkeypatch.setattr(memory, "room", lambda gpu, share: 1 << 20)
    for form in probe.forms:
        seen = observe(oclgrind, CL, form)
        assert seen.outcome in ("pass", "unsupported"), (form.keywords, seen.message)
        assert OCLGRIND_REPORT not in seen.log


def test_the_lists_above_name_probes():
    names = [probe.name for probe in PROBES]
    assert len(set(names)) == len(names)
    assert {name for name, _ in QUICK | OUT_OF_REACH} | ALLOCATING | ON_NEWER_POCL <= set(names)
    assert set(names) >= ON_EXTRAS


def test_an_edit_to_any_kernel_changes_the_hash_of_some_probe(monkeypatch):
    read, open_path = set(), Path.open
    monkeypatch.setattr(Path, "open", lambda path, *a: read.add(path.name) or open_path(path, *a))
    for probe in PROBES:
        for api in probe.apis:
            case_hash(Reach(probe.forms[0].func, [], probe.forms[0].keywords), api)
    assert {path.name for path in memory.KERNELS.iterdir()} - read == set()


def test_one_dropped_launch_among_sixty_is_counted():
    case = partial(intermittent.test_repeated_gemm, local=(8, 8))
    seen = observe_with(fault_env(Fault(LAUNCH, "skip", nth=37)), VK, case)
    assert (seen.outcome, seen.measurements[0].value) == ("wrong", 1)
    assert "1 of 60 runs gave wrong values, first run 37" in seen.message


def test_a_device_that_runs_out_says_how_much_it_held():
    case = partial(memory.test_total_memory, share="safe")
    seen = observe_with(fault_env(max_allocation=SMALL, memory_cap=20 << 20), VK, case)
    assert (seen.outcome, seen.stage) == ("fail", "allocation")
    assert "with 16 MiB held" in seen.message
    assert [(each.value, each.limit) for each in seen.measurements] == [(16 << 20, "memory")]
    assert any("capped" in note for note in seen.notes)


def test_a_large_allocation_switch_that_is_offered_and_refused_fails():
    def case(gpu):
        gpu.features |= {"cl_qcom_large_buffer"}
        memory.test_large_allocation_switch(gpu, "safe")

    seen = observe_with(fault_env(max_allocation=SMALL), CL, case)
    assert (seen.outcome, seen.call) == ("fail", "clCreateBufferWithProperties")


def test_an_image_that_ignores_its_sub_buffers_offset_is_wrong_and_its_control_is_not():
    with device_with(extras_env(ignoring_offsets=True)) as device:
        forms = (partial(images.test_2d_image_over_a_buffer, start=s) for s in ("whole", "part"))
        assert [observe(device, CL, form).outcome for form in forms] == ["pass", "wrong"]


@pytest.mark.slow
def test_without_a_fault_the_probes_pass_on_imitated_extensions():
    forms = [partial(precision.test_long_sum_of_halves, total=total) for total in ("fp16", "fp32")]
    forms.append(partial(images.test_2d_image_over_a_buffer, start="part"))
    with device_with(extras_env()) as device:
        assert [observe(device, CL, form).outcome for form in forms] == ["pass"] * 3


@pytest.mark.slow
def test_a_device_without_3d_images_is_not_blamed_for_them():
    case = partial(images.test_reading_the_longest_images, kind="3d")
    assert observe_with(strict_env("no-3d"), CL, case).outcome == "unsupported"


def test_a_launch_over_the_limit_that_is_not_refused_is_wrong():
    case = workgroups.test_workgroup_over_the_limit_is_refused
    seen = observe_with(fault_env(Fault(LAUNCH, "skip", nth=1)), CL, case)
    assert seen.outcome == "wrong"
    assert "DID NOT RAISE" in seen.message
