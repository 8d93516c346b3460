"""References that an output could match without being right."""

import io

import numpy as np
import pytest

from harness.subjects.outputs import NotComparable, Rule, difference


def archive(**arrays):
    file = io.BytesIO()
    np.savez(file, **arrays)
    return file.getvalue()


def test_arrays_with_the_same_names_are_paired_by_name():
    expected = archive(a=[1.0], b=[2.0])
    assert difference(archive(b=[2.0], a=[1.0]), expected, Rule(0.001)) is None
    assert "2, not 1" in difference(archive(b=[1.0], a=[2.0]), expected, Rule(0.001))


def test_text_with_no_finite_value_is_no_reference():
    with pytest.raises(NotComparable, match="no finite value"):
        difference(b"nan -inf\n", b"nan -inf\n", Rule(0.001))
