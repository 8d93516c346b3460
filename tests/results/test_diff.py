import random
from collections import Counter
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.results.cell import Measurement
from harness.results.diff import compare
from harness.results.timing import mann_whitney
from tests.results.made import cell

CRASH, WRONG = "crash in compile", "wrong in execution"
MALI, ADRENO = {"gpu": "Mali-G78"}, {"gpu": "Adreno 740"}


def kinds(before, after, *across):
    return [change.kind for change in compare(before, after, *across).changes]


@pytest.mark.parametrize(
    ("before", "after", "kind", "code"),
    [
        ("pass", "pass", None, 0),
        ("pass", CRASH, "regression", 1),
        ("pass", "fallback", "regression", 1),
        ("pass", "unsupported", "regression", 1),
        ("unsupported", "pass", "fix", 0),
        (CRASH, "pass", "fix", 0),
        (CRASH, CRASH, None, 0),
        (CRASH, "crash in execution", "changed", 0),
        (CRASH, "unsupported", "changed", 0),
        ("pass", "skipped", "lost", 3),
        ("skipped", CRASH, "regression", 1),
        ("error", CRASH, "regression", 1),
        ("unsupported", CRASH, "regression", 1),
        (f"{CRASH}, pass", CRASH, "regression", 1),
        ("unverified", CRASH, "regression", 1),
        ("unverified", "unsupported", "regression", 1),
        ("pass", "unverified", "lost", 3),
        ("unverified", "error", "lost", 3),
        ("unverified", "unverified", None, 0),
        ("unverified", "pass", "changed", 0),
        (CRASH, "unverified", "fix", 0),
        ("error", "pass", "changed", 0),
        ("pass", "error", "lost", 3),
        (CRASH, "error", "lost", 3),
        ("pass", "melted", "lost", 3),
        ("error", "error", None, 3),
        ("pass", f"{CRASH}, pass", "flaky", 0),
        (CRASH, f"{CRASH}, pass", "flaky", 0),
        (f"{CRASH}, pass", "pass", "flaky", 0),
        ("pass", f"{WRONG}, pass", "regression", 1),
        ("pass", f"{CRASH}, {WRONG}", "regression", 1),
        ("pass", f"pass, {WRONG}", "regression", 1),
    ],
)
def test_how_a_cell_can_change(before, after, kind, code):
    diff = compare([cell(before)], [cell(after)])
    assert [change.kind for change in diff.changes] == [kind] * bool(kind)
    assert diff.exit_code == code


@pytest.mark.parametrize(
    ("outcome", "expected"),
    [
        ("pass", [("edited", None), ("added", None), ("removed", None)]),
        (CRASH, [("regression", "edited"), ("regression", "added"), ("removed", None)]),
    ],
)
def test_an_edited_or_added_case_is_a_regression_if_it_fails(outcome, expected):
    before = [cell(), cell(case="test_gone")]
    after = [cell(outcome, case_hash="h2"), cell(outcome, case="test_new")]
    assert [(one.kind, one.cause) for one in compare(before, after).changes] == expected


def test_a_stored_pass_that_read_nothing_back_compares_as_unverified():
    unread = [cell(read_back=False)]
    assert kinds(unread, [cell("unverified")]) == kinds(unread, unread) == []
    [change] = compare([cell()], unread).changes
    assert (change.kind, change.movement) == ("lost", "pass -> pass (nothing read back)")


def test_a_missing_hash_excuses_nothing():
    assert kinds([cell(case_hash=None)], [cell(CRASH)]) == ["regression"]


def test_a_phone_is_followed_across_a_rename_and_a_swap_of_names():
    one, two = MALI | {"device_id": "1"}, MALI | {"device_id": "2"}
    before = [cell("pass", "a", facts=one), cell(CRASH, "b", facts=two)]
    assert kinds(before, [cell("pass", "b", facts=one), cell(CRASH, "a", facts=two)]) == []


def test_the_same_gpu_comes_before_any_other():
    before = [cell("pass", "a", facts=ADRENO), cell(CRASH, "b", facts=MALI)]
    after = [cell(CRASH, "c", facts=MALI), cell("pass", "d", facts=ADRENO)]
    diff = compare(before, after, {"android"})
    assert (diff.changes, diff.pairings) == ([], {"same GPU": 2})
    assert kinds(before, after[:1], {"android"}) == []


def test_a_failure_without_a_partner_is_held_against_the_nearest_verdict():
    before = [cell("pass", "a", facts=MALI | {"android": "15"}), cell("error", "z", facts=ADRENO)]
    after = [cell("pass", "b", facts=MALI), cell(CRASH, "c", facts=ADRENO | {"android": "16"})]
    [change] = compare(before, after, {"android"}).changes
    assert (change.kind, change.paired) == ("regression", "any device")
    assert change.differs == {
        "device": ("a", "c"),
        "gpu": ("Mali-G78", "Adreno 740"),
        "android": ("15", "16"),
    }


def test_between_nights_a_new_phone_or_version_is_added():
    before = [cell(facts=MALI, version="1")]
    more = [cell(CRASH, "twin", facts=MALI, version="1"), cell(CRASH, facts=MALI, version="2")]
    assert kinds(before, before + more) == ["regression", "regression"]


def test_a_nightly_build_is_held_against_the_one_it_replaced():
    [change] = compare([cell(version="n1")], [cell(CRASH, version="n2")]).changes
    assert (change.kind, change.differs) == ("regression", {"version": ("n1", "n2")})


def test_a_new_version_is_not_held_against_an_old_one_that_was_dropped():
    before = [cell(CRASH, version="1"), cell(version="2")]
    assert kinds(before, [cell(version="2"), cell(CRASH, version="3")]) == ["regression", "removed"]
    before = [cell(version="2"), cell(version="3.dev1")]
    assert kinds(before, [cell(version="2"), cell(CRASH, version="3.dev2")]) == ["regression"]


def test_apis_are_compared_only_when_they_are_the_axis():
    before, after = [cell()], [cell(CRASH, api="vulkan", case_hash="h2")]
    assert kinds(before, after) == ["regression", "removed"]
    assert kinds(before, after, {"api"}) == ["regression"]


CELLS = st.builds(
    lambda attempts, device, case, version, gpu, unit, case_hash: cell(
        attempts,
        device,
        case,
        version=version,
        facts={"gpu": gpu, "device_id": unit},
        case_hash=case_hash,
    ),
    st.sampled_from(
        ["pass", "pass", CRASH, WRONG, "unsupported", "error", "skipped", f"{CRASH}, pass"]
    ),
    st.sampled_from("abcd"),
    st.sampled_from(["test_a", "test_b"]),
    st.sampled_from(["1", "2"]),
    st.sampled_from(["Mali", "Adreno", None]),
    st.sampled_from(["u1", "u2", None]),
    st.sampled_from(["h1", "h1", "h1", "h2", None]),
)
RUNS = st.lists(CELLS, max_size=10, unique_by=lambda one: one.key)
AXES = st.sampled_from([{"run"}, {"android"}, {"version"}])


@given(RUNS, AXES, st.randoms(use_true_random=False))
def test_a_run_against_itself_has_no_changes(cells, across, shuffler):
    assert kinds(cells, shuffler.sample(cells, len(cells)), across) == []


@given(RUNS, RUNS, AXES)
def test_swapping_the_sides_turns_each_fix_into_a_regression(one, other, across):
    def pairs(before, after, kind):
        changes = compare(before, after, across).changes
        return Counter(frozenset({id(c.before), id(c.after)}) for c in changes if c.kind == kind)

    assert pairs(one, other, "fix") <= pairs(other, one, "regression")


def timed(centre, device="s23", count=20, spread=0.02, better="lower"):
    noise = random.Random(centre)
    samples = tuple(centre * (1 + noise.uniform(-spread, spread)) for _ in range(count))
    return cell(device=device, measurements=(Measurement("time", centre, "ms", samples, better),))


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (timed(10), timed(12), ["slower"]),
        (timed(12), timed(10), ["faster"]),
        (timed(10, better="higher"), timed(12, better="higher"), ["faster"]),
        (timed(10), timed(10.7), []),
        (timed(10, count=3), timed(20, count=3), []),
        (timed(10, spread=0.9), timed(12, spread=0.9), []),
        (timed(10), timed(20, "another"), []),
        (timed(10, better=None), timed(20, better=None), []),
    ],
)
def test_timings_change_only_on_one_device_by_much_and_beyond_chance(before, after, expected):
    assert kinds([before], [after]) == expected


def test_slower_fails_only_when_asked(rack):
    rack.night(timed(10))
    rack.night(timed(13))
    assert "Slower: 1 test_a s23 (opencl): time 10" in rack.text("diff")
    rack.harness("diff", "--fail-on-slower", status=1)
    rack.harness("diff", "--fail-on-slower", "--threshold", "50%")


def test_exact_p_values_agree_with_counting_every_ordering():
    sums = [abs(sum(ranks) - 16) for ranks in combinations(range(9), 4)]
    for left in combinations(range(9), 4):
        extreme = sum(other >= abs(sum(left) - 16) for other in sums) / len(sums)
        assert mann_whitney(left, sorted(set(range(9)) - set(left))) == pytest.approx(extreme)


def test_tied_samples_use_the_normal_approximation():
    assert mann_whitney([1] * 10, [2] * 10) == pytest.approx(1.594e-5, rel=0.01)
    assert mann_whitney([1] * 10, [1] * 10) == 1
