import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.results.bisect import Finding, finding_of, search
from tests.results.made import cell

MEANING = {"g": Finding.GOOD, "b": Finding.BAD, "s": Finding.SKIP}


def bisect(letters):
    tried = []

    def probe(version):
        tried.append(version)
        return MEANING[letters[int(version)]]

    return search([str(n) for n in range(len(letters))], probe), tried


@pytest.mark.parametrize(
    ("letters", "said"),
    [
        ("gggb", "The first bad version is 3. The last good is 2."),
        ("sgsgbss", "The first bad version is 4."),
        ("gssbb", "one of 1, 2, 3: 0 passes and 3 fails"),
        ("ggs", "No bad version: the newest with a verdict, 1, passed 5 times."),
        ("sbb", "one of 0, 1: 1 fails, and the older ones could not run or are unverified"),
        ("b", "No good version"),
        ("ss", "No version passed or failed"),
        ("", "No version passed or failed"),
    ],
)
def test_what_a_search_says(letters, said):
    assert said in bisect(letters)[0].describe()


@given(st.integers(1, 20), st.integers(1, 20), st.sets(st.integers(0, 39)))
def test_the_culprit_is_always_among_the_candidates_and_only_the_boundary_is_tried_again(
    good, bad, skips
):
    letters = ["s" if n in skips else x for n, x in enumerate("g" * good + "b" * bad)]
    found, tried = bisect(letters)
    repeated = {version for version in tried if tried.count(version) > 1}
    assert repeated <= {found.last_good, found.first_bad}
    assert found.certain == skips.isdisjoint({good - 1, good})
    assert (str(good) in found.candidates) == ("b" in letters)


def intermittent(rate, seed):
    """Versions 3 to 7 have the fault. A failed attempt is retried once."""
    chance = random.Random(seed).random

    def probe(version):
        if int(version) < 3 or chance() > rate:
            return Finding.GOOD
        return Finding.BAD if chance() < rate else Finding.FLAKY

    return search([str(n) for n in range(8)], probe)


@pytest.mark.parametrize(("rate", "least_right"), [(0.9, 198), (0.5, 185), (0.2, 40), (0.05, 0)])
def test_an_intermittent_failure_is_seldom_laid_to_the_wrong_version(rate, least_right):
    named = [found.first_bad for seed in range(200) if (found := intermittent(rate, seed)).certain]
    assert named.count("3") >= least_right
    assert len(named) - named.count("3") <= 6


def test_a_thousand_versions_take_a_dozen_tries():
    found, tried = bisect("g" * 700 + "b" * 300)
    assert found.first_bad == "700"
    assert len(set(tried)) <= 12


@pytest.mark.parametrize(
    ("attempts", "finding"),
    [
        (["pass", "unsupported"], "good"),
        (["pass", "fail in compile"], "bad"),
        (["wrong in execution, pass"], "flaky"),
        (["hang in compile, pass"], "flaky"),
        (["unverified"], "skip"),
        (["pass", "unverified"], "skip"),
        (["unverified", "crash in compile"], "bad"),
        (["pass", "error"], "skip"),
        (["unsupported"], "skip"),
        ([], "skip"),
    ],
)
def test_what_cells_say_of_a_version(attempts, finding):
    assert finding_of(map(cell, attempts)) == finding
