from dataclasses import replace

import numpy as np
import pytest

from harness.gpu import AllocationError, CaseError, Gpu, Unsupported
from harness.gpu.arrays import CHUNK
from tests.gpu.running import CL, SCALE, VK, X, both, glsl, observe, observe_with, passes
from tests.layers import LAUNCH, Fault, fault_env

equal = np.testing.assert_array_equal


@both
def test_poison_is_large_and_finite_in_every_type(checked, api):
    def case(gpu):
        for dtype in (np.float16, np.float32, np.float64, np.int8, np.uint32):
            values = gpu.empty((3, 1), dtype).read()
            assert (values.shape, values.dtype) == ((3, 1), dtype)
            assert np.all(np.isfinite(values) & (values > 100))

    passes(checked, api, case)


@both
def test_buffers_keep_any_array_whole(strict, api):
    def case(gpu):
        large = np.random.default_rng(0).integers(0, 256, CHUNK + 3, np.uint8)
        records = np.array([(1, 2.5)], [("a", "u1"), ("b", "f2")])
        for array in (large, X.reshape(4, 4).T, records, np.float32(3)):
            equal(gpu.buffer(array).read(), array, strict=True)
        mapped = gpu.buffer(X, mapped=True)
        mapped.write(X[:2], offset=20, mapped=True)
        equal(mapped.read(mapped=True)[4:8], [4, 0, 1, 7])
        assert mapped.transfer_time > 0

    passes(strict, api, case)


@both
def test_a_view_shares_its_buffer(checked, api):
    def case(gpu):
        step = max(gpu.limits.buffer_alignment, 64)
        whole = gpu.buffer(np.zeros(step, np.float32))
        view = whole.view(step).view(step, 16)
        gpu.compile(SCALE[api]).run(gpu.buffer(X), view, np.float32(3), grid=16)
        equal(whole.read()[step // 2 :][:16], 3 * X)
        equal(view.read(), 3 * X)
        whole.free()
        with pytest.raises(CaseError, match="freed"):
            view.read()

    passes(checked, api, case)


@both
def test_impossible_memory_is_refused_with_the_reason(cpu, api):
    def case(gpu):
        buffer = gpu.buffer(X)
        for reason, call in {
            "no element type": lambda: gpu.buffer([1.0]),
            "0 bytes": lambda: gpu.buffer(X[:0]),
            "at least 1": lambda: gpu.empty(-1, np.int8),
            "whole number": lambda: gpu.allocate(1e6),
            "cannot hold": lambda: gpu.buffer(X.astype(">f4")),
            "run past": lambda: buffer.write(X, offset=4),
            "holds float32": lambda: buffer.write(np.zeros(2)),
            "mapped=True": lambda: buffer.read(mapped=True),
            "For one channel": lambda: gpu.image(X.reshape(2, 8)),
            "its channels": lambda: gpu.image(np.zeros((2, 2, 3), np.float32)),
        }.items():
            with pytest.raises(CaseError, match=reason):
                call()
        with pytest.raises(Unsupported, match="limit"):
            gpu.empty_image((1, gpu.limits.max_image_2d[0] + 1, 4), np.float32)

    passes(cpu, api, case)


@both
def test_images_keep_their_arrays(checked, api):
    def case(gpu):
        for shape, dtype, how in [
            ((3, 5, 4), np.float32, {}),
            ((2, 3, 5, 4), np.uint8, {"normalized": True}),
            ((2, 3, 5, 4), np.int32, {"layered": True}),
            ((3, 5, 4), np.float32, {"layered": True, "dimensions": 1}),
            ((5, 4), np.float32, {"dimensions": 1}),
            ((1030, 1024, 4), np.float32, {}),
        ]:
            array = np.arange(np.prod(shape)).astype(dtype).reshape(shape)
            equal(gpu.image(array, **how).read(), array, strict=True)

    passes(checked, api, case)


@both
def test_a_sampler_follows_its_image_on_both_apis(checked, api):
    source = {
        CL: """kernel void k(read_only image2d_t a, sampler_t s, write_only image2d_t b) {
            write_imagef(b, (int2)(0), read_imagef(a, s, (float2)(0.5f))); }""",
        VK: glsl(
            "layout(binding = 0) uniform sampler2D a;"
            "layout(binding = 1, rgba32f) writeonly uniform image2D b;",
            "imageStore(b, ivec2(0), textureLod(a, vec2(0.5), 0));",
        ),
    }[api]

    def case(gpu):
        out = gpu.empty_image((1, 1, 4), np.float32)
        sampler = gpu.sampler(normalized=True, filter="linear")
        gpu.compile(source).run(gpu.image(X.reshape(2, 2, 4)), sampler, out, grid=1)
        np.testing.assert_allclose(out.read().ravel(), [6, 7, 8, 9], atol=0.1)

    passes(checked, api, case)


def test_a_row_pitch_that_the_device_rules_out_is_not_held_against_it(cpu):
    connection = cpu.connect(CL)
    profile = connection.driver.profile
    profile = replace(
        profile,
        features=profile.features | {"cl_khr_image2d_from_buffer"},
        raw={**profile.raw, "CL_DEVICE_IMAGE_PITCH_ALIGNMENT": 64},
    )
    gpu = Gpu(replace(connection, driver=replace(connection.driver, profile=profile)))
    seen = gpu.attempt(lambda gpu: gpu.image_over(gpu.buffer(X), (2, 2, 4)))
    assert (seen.outcome, "width that 64 divides" in seen.message) == ("unsupported", True)


def test_a_size_that_a_32_bit_runner_cannot_name_is_unsupported(cpu, monkeypatch):
    monkeypatch.setattr(cpu.connect(CL).link, "pointer_size", 4)
    seen = observe(cpu, CL, lambda gpu: gpu.allocate(1 << 32))
    assert (seen.outcome, "32-bit" in seen.message) == ("unsupported", True)


def test_a_texel_buffer_reads_its_buffer(checked):
    def case(gpu):
        declared = "layout(binding = 0) uniform samplerBuffer t;"
        declared += "layout(binding = 1) buffer O { vec4 o; };"
        out = gpu.empty(4, np.float32)
        texels = gpu.image_over(gpu.buffer(X), (4, 4))
        gpu.compile(glsl(declared, "o = texelFetch(t, 2);")).run(texels, out, grid=1)
        equal(out.read(), X[8:12])

    passes(checked, VK, case)


@both
def test_an_allocation_is_filled_across_windows_and_earns_only_its_stage(checked, api):
    def case(gpu):
        data = gpu.allocate((64 << 20) + 20003).read()
        pages = data[: data.size // 4096 * 4096].reshape(-1, 4096)[:, -8:].copy().view(np.uint64)
        assert np.unique(pages).size == pages.size

    seen = passes(checked, api, case)
    assert list(seen.stages.values()) == ["pass", None, "pass", None]


@both
def test_an_allocation_past_the_limit_fails_with_advice(cpu, api):
    seen = observe(cpu, api, lambda gpu: gpu.allocate(1 << 44))
    assert (seen.outcome, seen.stage) == ("fail", "allocation")
    limit = cpu.connect(api).driver.profile.limits.max_allocation
    assert all(text in seen.message for text in ("16 TiB", str(limit), "Split it"))


@pytest.mark.parametrize(
    ("fault", "outcome"),
    [
        (Fault("vkCreateComputePipelines", -3), "error"),
        (Fault(LAUNCH, "segfault"), "error"),
        (Fault(LAUNCH, "skip"), "error"),
        # The first three launches are the kernel's trial on a small buffer.
        (Fault(LAUNCH, "skip", nth=4), "wrong"),
        (Fault(LAUNCH, "skip", nth=5), "wrong"),
        (Fault(LAUNCH, "kill", nth=4), "crash"),
    ],
)
def test_a_fault_in_our_own_kernel_is_told_from_one_in_the_memory(fault, outcome):
    seen = observe_with(fault_env(fault), VK, lambda gpu: gpu.allocate(1 << 20))
    assert seen.outcome == outcome, seen.message
    assert outcome == "error" or seen.stage == "allocation"


def test_memory_that_the_driver_cannot_back_is_an_allocation_failure():
    def case(gpu):
        with pytest.raises(AllocationError):
            gpu.allocate(1 << 20)
        gpu.allocate(1 << 20)

    seen = observe_with(fault_env(Fault(LAUNCH, -4)), CL, case)
    assert (seen.outcome, seen.stage) == ("fail", "allocation")
    assert "CL_MEM_OBJECT_ALLOCATION_FAILURE" in seen.message
    assert "1 MiB" in seen.message


@both
def test_far_into_a_buffer_poison_is_filled_from_offset_0(checked, api, monkeypatch):
    monkeypatch.setattr("harness.gpu.buffer._FILL", 4096)
    monkeypatch.setattr("harness.gpu.buffer._FILL_REACH", 8192)
    link, offsets = checked.connect(api).link, []
    request = link.request

    def watched(op, timeout, **fields):
        if op == "fill":
            offsets.append(fields["offset"])
        return request(op, timeout, **fields)

    monkeypatch.setattr(link, "request", watched)
    passes(checked, api, lambda gpu: np.testing.assert_equal(gpu.empty(16391, "u1").read(), 0x7B))
    assert offsets == ([0, 4096, 0, 0, 0] if api == CL else [0, 4096, 8192, 12288, 16384])
