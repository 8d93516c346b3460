"""A case earns `execution` only by reading what its kernels wrote."""

import ast
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose as same

from harness.gpu.asserts import checks_nothing, why_always_true
from harness.gpu.evidence import unwritten_in
from harness.gpu.reach import Reach
from harness.results.cell import Api
from tests.gpu.running import CL, SCALE, VK, X, both, glsl, observe, observe_with, passes
from tests.layers import LAUNCH, Fault, fault_env

PAINT = glsl(
    "layout(binding = 0, rgba32f) writeonly uniform image2D picture;",
    "imageStore(picture, ivec2(gl_GlobalInvocationID.xy), vec4(1));",
)


def launch(gpu, y, grid=16):
    gpu.compile(SCALE[gpu.api]).run(gpu.buffer(X), y, np.float32(2), grid=grid)
    return y


def never_reads(gpu):
    launch(gpu, gpu.empty(16, np.float32))


def reads_too_early(gpu):
    y = gpu.buffer(X)
    y.read()
    launch(gpu, y)


def reads_other_memory(gpu):
    never_reads(gpu)
    gpu.buffer(X).read()
    gpu.allocate(4096)


def reads_its_own_write(gpu):
    y = launch(gpu, gpu.buffer(X))
    y.write(X)
    y.read()


def reads_the_fill(gpu):
    y = launch(gpu, gpu.empty(16, np.float32))
    y.poison()
    assert y.read().all()


@pytest.mark.parametrize(
    ("case", "said"),
    [
        (never_reads, ".read()"),
        (reads_too_early, ".read()"),
        (reads_other_memory, ".read()"),
        (reads_its_own_write, ".read()"),
        (reads_the_fill, "fill pattern"),
    ],
)
def test_a_launch_whose_result_was_not_seen_is_unverified(cpu, case, said):
    seen = observe(cpu, VK, case)
    assert (seen.outcome, seen.read_back) == ("unverified", False)
    assert list(seen.stages.values()) == ["pass", "pass", "pass", "unverified"]
    assert said in seen.message


def shader(api, first):
    """Copies from `a`, which `first` declares, to `b`."""
    if api == CL:
        return f"kernel void k({first}, global uint *b) {{ b[0] = a[0]; }}"
    version = "450" if api == VK else "310 es"
    return f"""#version {version}
    layout(local_size_x = 1) in;
    layout(binding = 0) {first};
    layout(binding = 1) buffer B {{ uint b[]; }};
    void main() {{ b[0] = a[0]; }}"""


@pytest.mark.parametrize(
    ("api", "first", "outcome"),
    [
        (CL, "global const uint *a", "unverified"),
        (CL, "constant uint *a", "unverified"),
        (CL, "global uint *const a", "pass"),
        *(
            (api, first, outcome)
            for api in (VK, Api.GLES)
            for first, outcome in [
                ("readonly buffer A { uint a[]; }", "unverified"),
                ("buffer A { readonly uint a[]; }", "unverified"),
                ("uniform A { uvec4 a; }", "unverified"),
                ("buffer A { readonly uint n; uint a[]; }", "pass"),
            ]
        ),
    ],
)
def test_reading_back_what_no_kernel_could_write_is_unverified(cpu, api, first, outcome):
    def case(gpu):
        a = gpu.buffer(np.ones(4, np.uint32))
        gpu.compile(shader(api, first)).run(a, gpu.empty(1, np.uint32), grid=1)
        np.testing.assert_array_equal(a.read(), 1)

    seen = observe(cpu, api, case)
    assert seen.outcome == outcome, seen.message


@both
def test_a_result_may_be_read_through_another_view_of_its_memory(cpu, api):
    def case(gpu):
        whole = gpu.empty(1024, np.float32)
        launch(gpu, whole.view(0, 16))
        np.testing.assert_array_equal(whole.read()[:16], 2 * X)

    assert passes(cpu, api, case).read_back


def test_an_image_that_no_launch_wrote_is_unverified(cpu):
    def case(gpu):
        picture = gpu.empty_image((2, 2, 4), np.float32)
        gpu.compile(PAINT).run(picture, grid=(2, 2))
        assert picture.read().all()

    passes(cpu, VK, case)
    assert observe_with(fault_env(Fault(LAUNCH, "skip")), VK, case).outcome == "unverified"


def test_a_mismatch_on_the_fill_pattern_says_how_much_was_never_written(cpu):
    def case(gpu):
        y = launch(gpu, gpu.empty(16, np.float32), grid=8)
        np.testing.assert_allclose(y.read(), 2 * X)

    seen = observe(cpu, VK, case)
    assert seen.outcome == "wrong"
    assert seen.message.startswith("8 elements were never written (of 16, the first at index 8)")
    assert "e+3" not in seen.message


def half_filled(dtype):
    array = np.ones(8, dtype)
    array[4:].view(np.uint8)[:] = 0x7B
    return array


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.int32, np.uint64])
def test_the_pattern_is_recognised_in_a_checks_own_words(dtype):
    array = half_filled(dtype)
    assert unwritten_in(array).explain(f"got {array[5]}").endswith("index 4): got unwritten")


def test_padding_and_chance_are_not_given_as_the_cause():
    assert unwritten_in(half_filled(np.float32)).explain("1 != 2").startswith("1 != 2; 4 elem")
    assert unwritten_in(np.arange(256, dtype=np.uint8)) is None


def test_a_check_is_against_the_device_only_once_it_was_asked_something(cpu):
    def of_a_file(gpu):
        gpu.require("images")
        pytest.fail("no model.bin")

    def of_a_limit(gpu):
        assert gpu.limits.max_workgroup < 0

    assert observe(cpu, VK, of_a_file).outcome == "error"
    assert observe(cpu, VK, of_a_limit).outcome == "wrong"


@both
def test_threads_that_share_a_gpu_get_their_own_values(cpu, api):
    def case(gpu):
        kernel, x = gpu.compile(SCALE[api]), gpu.buffer(X)

        def work(factor):
            for turn in range(15):
                y = gpu.empty(16, np.float32)
                with gpu.batch():
                    kernel.run(x, y, np.float32(factor), grid=16)
                if (factor, turn) == (0, 5):
                    gpu.require("int64")  # Reopens a Vulkan device under the other threads.
                np.testing.assert_array_equal(y.read(), factor * X)

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(work, range(4)))

    passes(cpu, api, case)


def test_a_copy_that_does_nothing_cannot_match_zeros_anywhere_in_a_large_read():
    def case(gpu):
        assert not gpu.buffer(np.zeros(1 << 18, np.uint8)).read()[-4096:].any()

    env = fault_env(Fault("clEnqueueReadBuffer", "skip"))
    assert observe_with(env, CL, case).outcome == "wrong"


@pytest.mark.parametrize(
    ("test", "always"),
    [
        ("(a == b, 'differs')", True),
        ("(a == b).all", True),
        ("(x > 0 for x in a)", True),
        ("[x > 0 for x in a]", True),
        ("a == b or 'differs'", True),
        ("f'{a} differs'", True),
        ("True", True),
        ("False", False),
        ("(a == b).all()", False),
        ("[x for x in a if x > 0]", False),
        ("(*a,)", False),
        ("a == (1, 2)", False),
        ("a or b", False),
    ],
)
def test_asserts_that_cannot_fail(test, always):
    assert bool(why_always_true(ast.parse(test, mode="eval").body)) == always


def compares(y):
    if y.any():
        raise ValueError(y)


@pytest.mark.parametrize(
    ("case", "nothing"),
    [
        (lambda y: print(y.read()), True),
        (lambda y: np.allclose(y.read(), X), True),
        (lambda y: np.testing.assert_allclose(y.read(), X), False),
        (lambda y: same(y.read(), X), False),
        (lambda y: compares(y.read()), False),
        (lambda y: y.read().any() and pytest.fail("not zero"), False),
        (lambda y: ThreadPoolExecutor(y.read()), False),
    ],
)
def test_a_case_checks_nothing_only_where_no_check_can_hide(case, nothing):
    assert checks_nothing(Reach(case)) == nothing
