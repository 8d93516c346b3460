import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.apis.opencl.signature import Signatures, Takes
from harness.gpu import CaseError, Unsupported
from tests.gpu.running import CL, SCALE, X, observe, observe_with, passes
from tests.layers import fault_env

equal = np.testing.assert_array_equal


def test_arguments_that_cannot_fit_are_refused_with_the_reason(cpu):
    def case(gpu):
        kernel, x, by = gpu.compile(SCALE[CL]), gpu.buffer(X), np.float32(1)
        for reason, args in {
            "takes 3 arguments": (x, x),
            r"np.float32\(2.0\)": (x, x, 2.0),
            "not float64": (x, x, np.float64(2)),
            "not int32": (x, x, np.int32(2)),
            "4 bytes, not 8": (x, x, np.float32([1, 2])),
            "takes a numpy scalar": (x, x, x),
            "takes a buffer, not a scalar": (x, np.uint64(2), by),
            r"with buffer\(\)": (X, x, by),
            "the buffer float64": (gpu.buffer(np.zeros(16)), x, by),
        }.items():
            with pytest.raises(CaseError, match=reason):
                kernel.run(*args, grid=16)
        for reason, geometry in {
            "either grid": {},
            "does not divide": {"grid": 16, "local": 3},
            "needs local": {"groups": 2},
            "at least 1": {"grid": 0},
            "4 axes": {"grid": (1, 1, 1, 1)},
        }.items():
            with pytest.raises(CaseError, match=reason):
                kernel.run(x, x, by, **geometry)
        with pytest.raises(Unsupported):
            kernel.run(x, x, by, groups=1, local=gpu.limits.max_workgroup + 1)

    assert passes(cpu, CL, case).stages["execution"] is None


def test_programs_local_memory_vectors_offsets_null_and_binaries(cpu):
    source = """kernel void a(global int *o, global int *none, local int *shared, int3 v) {
        shared[0] = v.z; o[get_global_id(0)] = shared[0] + (none == 0); }
        kernel void b(global int *o) { o[0] = 7; }"""

    def case(gpu):
        program, out = gpu.program(source), gpu.buffer(np.zeros(3, np.int32))
        with pytest.raises(CaseError, match="entry="):
            program.kernel()
        args = out, None, gpu.local_memory(4), np.int32([1, 2, 3])
        program.kernel("a").run(*args, grid=1, offset=2)
        gpu.program_from_binary(program.binary()).kernel("b").run(out, grid=1)
        equal(out.read(), [7, 0, 4])
        assert program.compile_time > 0

    passes(cpu, CL, case)


def test_a_misfit_behind_a_macro_is_still_the_cases_error(cpu):
    def case(gpu):
        kernel = gpu.compile("kernel void k(global T *o, T x) { *o = x; }", options="-DT=float")
        kernel.run(gpu.buffer(X), np.float64(1), grid=1)

    seen = observe(cpu, CL, case)
    assert seen.outcome == "error"
    assert "does not fit" in seen.message


def test_includes_travel_with_the_source_and_keep_their_lines(cpu, tmp_path):
    (tmp_path / "a.h").write_text('#pragma once\n#include "a.h"\nint f(void) { return first; }\n')
    text = '#include "a.h"\n#if 0\n#include "a.h"\n#endif\n#include "a.h" // again\n'
    text += "kernel void k(global int *o) { *o = second; }\n"
    (tmp_path / "k.cl").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    log = observe(cpu, CL, lambda gpu: gpu.compile(tmp_path / "k")).build_log
    assert "a.h:3:" in log
    assert "k.cl:6:" in log
    assert "redefinition" not in log


def test_a_missing_include_is_the_cases_error(cpu):
    seen = observe(cpu, CL, lambda gpu: gpu.compile('\n#include "gone.h"\nkernel void k() {}'))
    assert seen.outcome == "error"
    assert 'source.cl:2: cannot find the include "gone.h"' in seen.message


def test_options_reach_the_driver_as_given_and_a_second_compile_misses_its_cache(tmp_path):
    cache, calls, entries = tmp_path / "cache", tmp_path / "calls", []

    def case(gpu):
        for cached in (False, False, True, True):
            gpu.compile(SCALE[CL], options="-cl-mad-enable  -w", defines={"A": 1}, cached=cached)
            entries.append(len(list(cache.rglob("program.bc"))))

    env = fault_env(log=calls) | {"POCL_KERNEL_CACHE": "1", "POCL_CACHE_DIR": str(cache)}
    assert observe_with(env, CL, case).outcome == "pass"
    assert entries == [1, 2, 3, 3]
    assert "clBuildProgram -cl-mad-enable  -w" in calls.read_text().splitlines()


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("kernel void k(global float *a, unsigned int n)", [Takes.BUFFER, "uint32"]),
        ("__kernel __attribute__((x(1, 2))) void k(const uchar4 /* a, b */ v)", ["uint8"]),
        ("kernel void k(__local int a[], sampler_t s)", [Takes.LOCAL, Takes.SAMPLER]),
        ("#define float double\nkernel void k(float a)", [None]),
        ("kernel void k(real a, IMAGE b)", [None, None]),
        ("kernel void k(ARGUMENTS)", [None, None]),
        ("kernel void k(\n#if A\nint a\n#else\nfloat a\n#endif\n)", [None]),
        ("#if A\nkernel void k(int a)\n#else\nkernel void k(float a)\n#endif", [None]),
        ("#define K(T) kernel void k(int T)\nK(a)", [None]),
    ],
)
def test_only_what_the_source_shows_is_known(source, expected):
    parameters = Signatures(source + " {}", ()).of("k", len(expected))
    assert [p.dtype if p.takes == Takes.VALUE else p.takes for p in parameters] == expected


WORDS = [
    "kernel void k(",
    ")",
    "(",
    ",",
    "int a",
    "*",
    "/*",
    "\n#",
    "__attribute__(",
    '"',
    "[",
    " ",
]


@given(st.lists(st.sampled_from(WORDS), max_size=20), st.integers(0, 3))
def test_any_text_gives_the_drivers_number_of_parameters(words, count):
    assert len(Signatures("".join(words), ()).of("k", count)) == count


def test_a_list_that_never_closes_ends_at_the_next_kernel():
    signatures = Signatures("kernel void a(int x\n" * 5000 + "kernel void b(global int *y) {}", ())
    assert [signatures.of(name, 1)[0].takes for name in "ab"] == [Takes.VALUE, Takes.BUFFER]
