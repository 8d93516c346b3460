import random

import pytest

from harness.results.cell import Measurement
from harness.results.timing import compare_timings
from tests.results.made import cell


def timed(centre, count=20):
    samples = tuple(centre * (1 + 0.001 * n) for n in range(count))
    return [Measurement("time", centre, "ms", samples, "lower")]


def said(centres, count=20, software=False):
    *runs, last = (timed(centre, count) for centre in centres)
    found = compare_timings(runs, last, software=software)
    words = ["slower" if shift.slower else "faster" for shift in found.shifts]
    return " ".join(words + ["unjudged"] * len(found.unjudged))


STEADY = [10, 10.1, 9.9, 10, 10.1]
NOISY = [10, 14, 9, 13, 8]


@pytest.mark.parametrize(
    ("centres", "count", "software", "expected"),
    [
        ([1, 10], 5, False, "slower"),
        ([1, 10], 5, True, "slower"),
        ([10, 1], 3, False, "faster"),
        ([10, 12], 5, False, "unjudged"),
        ([1, 10], 0, False, "unjudged"),
        ([10, 10.5], 0, False, ""),
        ([*STEADY, 12], 0, False, "slower"),
        ([*STEADY, 12], 20, False, "slower"),
        ([*STEADY, 100, 10], 20, False, "faster"),
        ([*STEADY, 20, 20.1, 25], 20, False, "slower"),
        ([*NOISY, 16], 20, False, ""),
        ([*NOISY, 35, 100], 5, True, "slower"),
        ([*NOISY, 80], 5, False, "slower"),
        ([*STEADY, 20, 10, 10, 20, *STEADY, 20], 20, False, ""),
        ([10, 3.2], 20, True, "unjudged"),
        ([*STEADY, 15], 20, True, ""),
        ([*STEADY, 25], 20, True, "slower"),
    ],
)
def test_a_shift_must_stand_out_from_the_samples_and_the_runs(centres, count, software, expected):
    assert said(centres, count, software) == expected


def test_load_that_slows_most_samples_of_a_software_driver_is_no_shift():
    loaded = [Measurement("time", 80, "ms", (10.5, *range(70, 89)), "lower")]
    assert not compare_timings([timed(10)], loaded, software=True).shifts
    assert compare_timings([timed(10)], loaded).shifts


@pytest.mark.parametrize("spread", [0.02, 0.1, 0.3])
def test_noise_between_runs_is_seldom_reported(spread):
    noise = random.Random(1)
    centres = [noise.lognormvariate(0, spread) for _ in range(220)]
    reported = [night for night in range(20, 220) if said(centres[night - 20 : night], count=8)]
    assert len(reported) <= 2


def test_diff_weighs_the_earlier_runs_and_names_what_it_cannot_judge(rack):
    def night(centre):
        return rack.night(cell(measurements=tuple(timed(centre, 5))))

    night(10)
    night(14)
    assert "Timings of 1 cell cannot be judged" in rack.text("diff")
    runs = [night(centre) for centre in (9, 13, 8, 16)]
    for sides in ([], runs[-2:]):
        assert "judged" not in rack.text("diff", *sides, "--fail-on-slower")
    night(160)
    assert rack.changes() == [("slower", "test_a", "s23")]
