import io

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from harness.subjects.outputs import NotComparable, Rule, difference
from harness.subjects.transcript import Transcript

RULE = Rule(0.01)


def saved(*tensors, kind="f4"):
    file = io.BytesIO()
    np.savez(file, *(np.array(tensor, kind) for tensor in tensors))
    return file.getvalue()


@pytest.mark.parametrize(
    ("actual", "expected", "words"),
    [
        (saved([1.005, 0.001]), saved([1, 0]), None),
        (saved([1, np.nan, np.inf]), saved([1, np.nan, np.inf]), None),
        (np.float32([1, 2]).tobytes(), saved([1], [2]), None),
        (saved([1, 2]), np.float32([1, 2]).tobytes(), None),
        (saved([201], kind="u1"), saved([200], kind="u1"), None),
        (saved([201], kind="i4"), saved([200], kind="i4"), "201, not 200"),
        (saved([1, np.nan]), saved([1, 2]), "first at index 1: nan, not 2"),
        (saved([1, 2]), saved([1, np.inf]), "2, not inf"),
        (saved([0, 0]), saved([1e-9, 2e-9]), "2 of 2 values differ"),
        (saved([-1e9, 0, 0, 0]), saved([-1e9, 1, 2, 3]), "3 of 4 values differ"),
        (saved([1], [3]), saved([1], [2]), "output 1"),
        (saved([1]), saved([1], [2]), "1 outputs, not 2"),
        (saved([1]), saved([1, 1]), "1 values, not 2"),
        (b"", saved([1]), "0 bytes, not 4"),
        (saved([1])[:40], saved([1]), "damaged"),
        (b"\0\1\2", b"\0\1\3", "byte 2"),
        (b"x =  1.001\r\n\n", "x = 1.0".encode("utf-16"), None),
        (b"class 1001", b"class 1000", "lacks the line 'class 1000'"),
        (b"x nan", b"x 1.0", "in its place is 'x nan'"),
        (b"0.0 0.0", b"1e-8 2e-8", "lacks the line"),
        (b"sum c7d4e888f", b"sum c7d3e999f", "lacks the line"),
        (b"a\nb", b"a", "2 lines, not 1"),
    ],
)
def test_outputs_differ_beyond_the_tolerance_and_not_within(actual, expected, words):
    found = difference(actual, expected, RULE)
    assert found is None if words is None else words in found


@pytest.mark.parametrize("expected", [b"", b" \n", b"\xef\xbb\xbf", saved([np.nan]), saved()])
def test_a_reference_that_anything_would_match_is_refused(expected):
    with pytest.raises(NotComparable):
        difference(expected, expected, RULE)


@pytest.mark.parametrize("rule", [Rule(0.1, least_scale=1), Rule(1)])
def test_no_tolerance_excuses_an_output_of_nothing_but_zeros(rule):
    assert "all zeros" in difference(saved([0, 0], [0]), saved([0.08, 0.01], [0]), rule)
    assert difference(saved([0.07], [0]), saved([0.08], [0.01]), rule) is None
    assert difference(saved([0]), saved([1e-9]), rule) is None


def test_reference_lines_stand_together_among_the_printed_ones():
    rule = Rule(0.01, amid_other_lines=True)
    assert difference(b"banner\n1\n1\n2\nbye", b"1\n2", rule) is None
    assert difference(b"1\n7\n2", b"1\n2", rule)
    assert difference(b"", b"1", rule)


@given(st.binary(), st.binary(min_size=1), st.booleans())
@example(b"", b"\x93NUMPY", False)
def test_any_bytes_are_compared_or_refused(actual, expected, amid):
    try:
        difference(actual, expected, Rule(0.01, amid_other_lines=amid))
        assert difference(expected, expected, RULE) is None
    except NotComparable as refusal:
        packed = any(side.startswith((b"\x93NUMPY", b"PK")) for side in (actual, expected))
        assert str(refusal) in ("it is empty", "it holds no finite value") or packed


@given(st.lists(st.integers(1, 9), min_size=1))
def test_output_reads_the_same_however_it_is_cut(sizes):
    data, transcript = "é\x1b[1;32mOK\x1b[0m\r\nnext".encode(), Transcript()
    for size in [*sizes, len(data)]:
        transcript.add(data[:size])
        data = data[size:]
    assert list(transcript.parts()) == ["éOK\nnext"]
