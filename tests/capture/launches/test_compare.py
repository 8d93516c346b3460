"""What counts as the same values, and what a second look makes of a difference."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.capture.launches.compare import Grade, compare
from harness.capture.launches.elements import nudged
from harness.capture.launches.expected import expected_values
from harness.capture.launches.model import Declared, View
from harness.capture.launches.verdict import Kind, weigh

ROUNDING, DOUBTFUL, WRONG = Grade
N = 4096
X = np.random.default_rng(1).normal(size=N).astype(np.float32)
H = X.astype(np.float16)
INTS = np.arange(1, N + 1, dtype=np.int32) * 1000
BYTES = np.clip(X * 40, -127, 127).astype(np.int8)
BLOCK = np.dtype({"names": ["d", "q"], "formats": ["f2", ("i1", 32)], "offsets": [0, 4]})


def raw(array):
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def changed(array, where, value):
    copy = array.copy()
    copy[where] = value
    return copy


def blocks(scales, quants):
    array = np.zeros(N // 32, BLOCK)
    array["d"], array["q"] = scales, quants.reshape(-1, 32)
    return array


def output(array, dtype="own", normalized=False, **declared):
    dtype = array.dtype if isinstance(dtype, str) else dtype and np.dtype(dtype)
    return Declared((View(0, 0, array.nbytes, dtype, True, "out", normalized),), **declared)


def compared(got, wanted, before=None, **how):
    before = np.zeros(wanted.nbytes, np.uint8) if before is None else raw(before)
    return compare(output(wanted, **how), [before], {0: raw(got)}, {0: raw(wanted)})


PIXELS = np.clip(X * 3 + 60, 0, 255).astype(np.uint8)
PACKED = {"dtype": np.uint32, "float_bits": 16}
MASKED = changed(X, slice(0, None, 2), -3e38)
INDICES = np.arange(1, N + 1, dtype=np.int32)
FLAGS = (X > 0).astype(np.uint8)
LIKE_FLOATS = X.view(np.uint32)
TINY = X * np.float32(1e-5)


def with_indices(indices):
    return changed(X, slice(3, None, 4), indices[::4].view(np.float32))


TABLE = {
    "the last bits": (X * np.float32(1 + 1e-6), X, {}, ROUNDING),
    "a sum that cancels": (changed(X, 7, 1e-6), changed(X, 7, -1e-6), {}, ROUNDING),
    "one element of thousands": (changed(X, 7, X[7] + 0.1), X, {}, WRONG),
    "one element beside masks": (changed(MASKED, 7, X[7] + 0.1), MASKED, {}, WRONG),
    "nothing written": (np.zeros_like(X), X, {}, WRONG),
    "NaN": (changed(X, 7, np.nan), X, {}, WRONG),
    "infinity": (changed(X, 7, np.inf), X, {}, WRONG),
    "a number for NaN": (X, changed(X, 7, np.nan), {}, DOUBTFUL),
    "another NaN": (changed(X, 7, -np.nan), changed(X, 7, np.nan), {}, ROUNDING),
    "a denormal flushed": (np.float32([0, 1e-40, 1]), np.float32([1e-39, 0, 1]), {}, ROUNDING),
    "a denormal rounded": (with_indices(INDICES + 1), with_indices(INDICES), {}, ROUNDING),
    "zeros for nothing but denormals": (TINY * 0, TINY, {"float_bits": 16}, DOUBTFUL),
    "integers as floats": (INDICES + 50, INDICES, {"dtype": np.float32}, DOUBTFUL),
    "integers among floats": (with_indices(INDICES + 50), with_indices(INDICES), {}, DOUBTFUL),
    "fp16 arithmetic, declared": (H.astype(np.float32), X, {"float_bits": 16}, ROUNDING),
    "fp16 arithmetic, not declared": (H.astype(np.float32), X, {}, DOUBTFUL),
    "halves": (np.nextafter(H, np.float16(9)), H, {}, ROUNDING),
    "halves that are off by half": (H * np.float16(1.5), H, {}, WRONG),
    "overflow to the largest": (changed(H, 7, 65504), changed(H, 7, np.inf), {}, ROUNDING),
    "halves in integers": (np.nextafter(H, np.float16(9)), H, {"dtype": np.uint32}, ROUNDING),
    "wrong halves in integers": (changed(H, 6, 9), H, {"dtype": np.uint32}, WRONG),
    "a few halves in integers": (np.nextafter(H[:6], np.float16(9)), H[:6], PACKED, ROUNDING),
    "a few wrong halves": (changed(H[:6], 3, 9), H[:6], PACKED, WRONG),
    "a few indices beside halves": (INTS[:6] + 2, INTS[:6], PACKED, WRONG),
    "a pixel of no type rounded up": (
        changed(PIXELS, 7, PIXELS[7] + 1),
        PIXELS,
        {"dtype": None},
        ROUNDING,
    ),
    "a wrong pixel of no type": (changed(PIXELS, 8, PIXELS[8] + 9), PIXELS, {"dtype": None}, WRONG),
    "floats of no declared type": (X * np.float32(1 + 1e-6), X, {"dtype": None}, ROUNDING),
    "wrong floats of no type": (X * np.float32(1.01), X, {"dtype": None}, WRONG),
    "integers of no type": (INTS + 2, INTS, {"dtype": None}, WRONG),
    "a large integer off by one": (changed(INTS, 7, 8001), INTS, {"float_bits": 0}, WRONG),
    "one flag of thousands": (changed(FLAGS, 7, 1 - FLAGS[7]), FLAGS, {}, DOUBTFUL),
    "integers that look like floats": (LIKE_FLOATS + 77, LIKE_FLOATS, {"packs": False}, WRONG),
    "floats put into integers": (LIKE_FLOATS + 77, LIKE_FLOATS, {}, ROUNDING),
    "every index off by one": (INTS + 1, INTS, {}, WRONG),
    "one value quantised up": (changed(BYTES, 7, BYTES[7] + 1), BYTES, {}, ROUNDING),
    "one value quantised far off": (changed(BYTES, 7, BYTES[7] + 9), BYTES, {}, WRONG),
    "8-bit texels one step off": (BYTES | 1, BYTES, {"normalized": True}, ROUNDING),
    "a structure": (blocks(H[:128] * 1.001, BYTES), blocks(H[:128], BYTES), {}, ROUNDING),
    "a member of one": (blocks(H[:128] * 2, BYTES), blocks(H[:128], BYTES), {}, WRONG),
    "another order": (INTS[::-1], INTS, {}, WRONG),
    "another order, with atomics": (INTS[::-1], INTS, {"atomics": True}, DOUBTFUL),
    "other values, with atomics": (INTS[::-1] + 5, INTS, {"atomics": True}, WRONG),
}


@pytest.mark.parametrize("name", TABLE)
def test_a_difference_is_graded_by_its_type(name):
    got, wanted, how, grade = TABLE[name]
    assert compared(got, wanted, **how).grade is grade


def test_the_worst_element_is_named():
    found = compared(changed(X, 7, 5), changed(X, 7, 1))
    assert str(found.worst).startswith("1 of the 4,096 values written to out differ")
    assert str(found.worst).endswith("element 7 is 5, not 1")


def test_large_integers_are_named_exactly():
    found = compared(np.int64([2**62 + 1]), np.int64([2**62]), float_bits=0)
    assert str(found.worst).endswith(f"is {2**62 + 1}, not {2**62}")


def test_runs_that_differ_only_in_padding_agree():
    wanted = blocks(H[:128], BYTES)
    found = compared(changed(raw(wanted), 2, 99), wanted)
    assert found.wrote
    assert not found.differences


def test_large_values_that_the_launch_did_not_write_hide_nothing():
    before = np.full(N, 8000, np.float32)
    got, wanted = changed(before, slice(8), X[:8] * 1.1), changed(before, slice(8), X[:8])
    assert compared(got, wanted, before).grade is WRONG


def test_appending_in_another_order_agrees_where_the_counter_does():
    views = View(0, 0, INTS.nbytes, INTS.dtype, True), View(1, 0, 4, INTS.dtype, True)
    inputs = [raw(INTS * 0), raw(np.int32([0]))]
    wanted = {0: raw(INTS), 1: raw(np.int32([N]))}
    for count, grade in ((N, ROUNDING), (N - 1, WRONG)):
        got = {0: raw(INTS[::-1]), 1: raw(np.int32([count]))}
        assert compare(Declared(views, 0, atomics=True), inputs, got, wanted).grade is grade


def test_a_write_to_an_input_is_wrong_however_small():
    views = View(0, 0, 64, X.dtype, True), View(0, 64, 64, X.dtype, False)
    got = changed(X[:32], 20, np.nextafter(X[20], 9))
    assert compare(Declared(views), [raw(X[:32])], {0: raw(got)}, {}).grade is WRONG


@given(st.binary(min_size=1, max_size=40), st.data())
def test_any_bytes_under_any_view_agree_with_themselves_and_can_be_compared(data, more):
    before = np.frombuffer(data, np.uint8)
    after = np.frombuffer(more.draw(st.binary(min_size=len(data), max_size=len(data))), np.uint8)
    types = st.sampled_from([None, BLOCK, *map(np.dtype, ("f2", "f4", "f8", "u1", "i4", "u8"))])
    sizes = st.integers(0, 48)
    view = st.builds(
        View, st.just(0), sizes, sizes, types, st.booleans(), st.just("v"), st.booleans()
    )
    declared = Declared(tuple(more.draw(st.lists(view, max_size=3))), atomics=len(data) % 2 == 0)
    assert not compare(declared, [before], {0: after}, {0: after}).differences
    assert 0 <= compare(declared, [before], {0: after}, {}).error <= 2
    assert nudged(declared, [before])[0].size == before.size
    assert all(run.values.size for run in expected_values(declared, [before], {0: after}))


def test_a_nudge_moves_fractions_and_leaves_counts_and_integers():
    values = changed(X, slice(100), 3.0)
    views = View(0, 0, X.nbytes, X.dtype, False), View(1, 0, INTS.nbytes, INTS.dtype, False)
    floats, integers = nudged(Declared(views), [raw(values), raw(INTS)])
    assert (integers == raw(INTS)).all()
    assert (floats.view(np.float32)[:100] == 3).all()
    assert 0 < np.abs(floats.view(np.float32) / values - 1).max() < 3e-7


def verdict_on(kernel, other):
    """`kernel` is what the device at hand computes from X, and `other` what the other one gave."""
    views = View(0, 0, X.nbytes, X.dtype, False), View(1, 0, X.nbytes, X.dtype, True)
    declared, inputs = Declared(views), [raw(X), raw(np.zeros_like(X))]

    def run(given):
        return {1: raw(kernel(given[0].view(np.float32)).astype(np.float32))}

    own = run(inputs)
    found = compare(declared, inputs, own, {1: raw(other.astype(np.float32))})
    return weigh(declared, inputs, found, run, own).kind


def wave(factor, shift=0.0):
    return lambda x: np.sin(x.astype(float) * factor * (1 + shift))


def touchy(x):
    """Only a few of its values are sensitive."""
    return np.concatenate([wave(1e6)(x[:16]), x[16:]])


def racing(x, random=np.random.default_rng(2)):  # noqa: B008
    return random.permutation(x)


@pytest.mark.parametrize(
    ("kernel", "other", "kind"),
    [
        (np.exp, np.exp(X.astype(float)), Kind.AGREES),
        (np.exp, np.exp2(X), Kind.DIFFERS),
        (np.exp, np.exp(X) * 1.001, Kind.DOUBTFUL),
        (wave(3e3), wave(3e3, 6e-8)(X), Kind.AGREES),
        (wave(1e6), wave(1e6, 6e-8)(X), Kind.DOUBTFUL),
        (touchy, touchy(X) * 1.01, Kind.DIFFERS),
        (racing, X, Kind.UNSTABLE),
        (np.zeros_like, np.zeros(N), Kind.NO_EFFECT),
        (np.exp, np.full(N, np.nan), Kind.NO_EFFECT),
    ],
)
def test_a_kernels_own_rounding_and_unsteadiness_are_measured(kernel, other, kind):
    assert verdict_on(kernel, other) is kind
