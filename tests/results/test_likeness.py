import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.results.likeness import is_like, trimmed
from tests.results.made import cell

RIGHT = np.arange(1, 4097, dtype=np.float32)
FIRST = "{} of 4096 values differ, first at index {}: {}, not {}"


def numpy_says(where, value):
    got = RIGHT.copy()
    got[where] = value(got[where])
    with pytest.raises(AssertionError) as failure:
        np.testing.assert_allclose(got, RIGHT, rtol=0)
    return str(failure.value)


def next_up(values):
    return np.nextafter(values, np.float32("inf"))


ONE_ULP = numpy_says([2000], next_up)


@pytest.mark.parametrize(
    ("accepted", "message", "covered"),
    [
        (ONE_ULP, numpy_says([7, 1500, 4000], next_up), True),
        (ONE_ULP, numpy_says(slice(None), next_up), False),
        (ONE_ULP, numpy_says([2000], lambda value: value + 1), False),
        (ONE_ULP, numpy_says(slice(None), lambda value: np.nan), False),
        (numpy_says([1], lambda _: 1e12), numpy_says([9, 10], lambda _: -1e30), True),
        ("1 of 4096 off by 1 ulp", "3 of 4096 off by 2 ulps", True),
        ("1 of 4096 off by 1 ulp", "4096 of 4096 are NaN", False),
        ("1 of 4096 off by 1 ulp", "1 of 4096 off by 90000 ulp", False),
        ("1 of 4096 off by 1 ulp", "", False),
        ("1 element was never written", "2 elements were never written", True),
        (FIRST.format(2, 0, 1.001, 1), FIRST.format(3, 4000, -250.2, -250), True),
        (FIRST.format(2, 0, 1.001, 1), FIRST.format(2, 0, 0, 1), False),
        (FIRST.format(2, 0, 1.001, 1), FIRST.format(2, 0, "nan", 1), False),
        ("assert np.float32(0.00101) < 0.001", "assert np.float32(0.002) < 0.001", True),
        ("assert 0.00101 < 0.001 + where 0.00101 = f(x)", "assert 5.3 < 0.001", False),
        ("assert 0.985 > 0.99", "assert 0.97 > 0.99", True),
        ("assert 0.985 > 0.99", "assert 0.1 > 0.99", False),
        ("assert 1023 == 1024", "assert 0 == 1024", False),
        ("assert [1.5, 2] == [1, 2]", "assert [nan, nan] == [1, 2]", False),
        ("test_a.py:9: a check failed", "test_a.py:120: a check failed", True),
    ],
    ids=lambda value: str(value).strip()[:24],
)
def test_what_an_accepted_miss_covers(accepted, message, covered):
    assert is_like(message, trimmed(accepted)) == covered


PIECES = ["1", "0", "9e999", ".", "-", " ", "nan", " == ", " > ", "[", "]", " ACTUAL:", " Max "]


@given(st.lists(st.sampled_from([*PIECES, " Mismatch at index"]) | st.text(max_size=3)))
def test_every_message_is_like_itself(pieces):
    assert is_like("".join(pieces), trimmed("".join(pieces)))


@pytest.mark.parametrize("attempts", ["wrong in execution", "crash in load, wrong in compile"])
def test_an_accepted_miss_stays_known_until_it_gets_much_worse(rack, attempts):
    rack.night(cell(attempts, message="1 of 4096 off by 1 ulp"))
    rack.harness("accept")
    rack.night(cell(attempts, message="2 of 4096 off by 3 ulp"))
    rack.harness("matrix")
    rack.harness("diff")
    rack.night(cell(attempts, message="4096 of 4096 are NaN"))
    assert "off by 1 ulp" in rack.text("matrix", status=1)
    rack.harness("diff", status=1)


def test_an_accepted_error_code_does_not_cover_another(rack):
    rack.night(cell("fail in execution", message="clFinish: CL_OUT_OF_RESOURCES (-5) after 3 s"))
    rack.harness("accept")
    rack.night(cell("fail in execution", message="clWaitForEvents: CL_OUT_OF_RESOURCES (-5)"))
    rack.harness("matrix")
    rack.night(cell("fail in execution", message="clFinish: CL_INVALID_COMMAND_QUEUE (-36)"))
    rack.harness("matrix", status=1)
