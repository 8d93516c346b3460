import random
from collections import Counter

from harness.report.site import Options, build_site
from harness.results.cell import Outcome
from harness.results.expectations import Expectation, Expectations
from harness.results.sides import diff_selected, parse_side
from tests.report.site.rack import cell, run_id, seen, store_of

ATTEMPTS = [
    *[[seen()]] * 4,
    *([seen(outcome)] for outcome in ("unsupported", "skipped", "error", "melted")),
    [seen("fail", "compile")],
    [seen("crash", "compile")],
    [seen("crash", "execution")],
    [seen("hang", "execution"), seen()],
    [seen(), seen("wrong", "execution")],
]
# Each night's devices by name and hardware, and its version: a rename, a swap of names, a new
# version, and a phone replaced by another.
NIGHTS = [
    ({"a": "1", "b": "2"}, "1.0"),
    ({"a": "1", "renamed": "2"}, "1.0"),
    ({"a": "2", "b": "1"}, "1.1"),
    ({"a": "1", "other": "3"}, "1.1"),
    ({"a": "1"}, "1.0"),
]
LOOK_UP = """async ([before, after]) => {
    const { changes } = await Pairs.ofRuns(Data.run(before), Data.run(after));
    return changes.map(({ change, before: old, after: now }) =>
        [change, (now ?? old).row.case, old?.device.name ?? null, now?.device.name ?? null]);
}"""


def test_any_two_runs_are_judged_as_harness_diff_judges_them(tmp_path, visitor):
    chance = random.Random(5)
    cells = [
        cell(
            night, name, f"case{case}", *chance.choice(ATTEMPTS), facts={"device_id": hardware},
            version=version if case % 2 else None, case_hash=chance.choice([*"11111112", None]),
        )
        for night, (devices, version) in enumerate(NIGHTS)
        for name, hardware in devices.items()
        for case in range(night, 40 + night)
    ]  # fmt: skip
    store = store_of(tmp_path / "results", cells)
    known = Expectations([Expectation("case1*", "known", frozenset({Outcome.CRASH}))])
    # The second build must not keep the runs as they were judged without expectations.
    build_site(store, tmp_path / "site")
    build_site(store, tmp_path / "site", Options(expectations=known))
    page = visitor.open(tmp_path / "site", view="compare")
    kinds = set()
    for pair in ([old, new] for old in store.runs() for new in store.runs() if old != new):
        expected = Counter(
            (one.kind, one.case, one.before and one.before.device, one.after and one.after.device)
            for one in diff_selected(
                store, *(parse_side(store, run) for run in pair), known
            ).changes
        )
        assert Counter(map(tuple, page.evaluate(LOOK_UP, pair))) == expected, pair
        kinds |= {kind for kind, *_ in expected}
    assert len(kinds) == 8


def test_runs_versions_and_android_releases_stand_side_by_side(site, visitor):
    page = visitor.open(site, view="compare")
    assert visitor.texts("td .change") == ["▼ regression", "? lost", "▲ fixed"]
    page.get_by_label("Before").select_option(run_id(0))
    page.get_by_label("2 regressions").check()
    page.reload()
    assert visitor.texts("tbody .name") == ["test_read[half4]", "test_int4[subgroup=1]"]

    page.get_by_label("Compare").select_option(label="Versions of engine")
    assert visitor.texts("h1") == ["0.10.9 → 0.10.14"]
    assert visitor.texts("td.before, td.after") == ["✓✓✓pass", "!crash in compile"]
    assert visitor.texts(".copyable pre") == [
        "harness diff subject=engine,version=0.10.9 subject=engine,version=0.10.14"
    ]

    # Android 15 is only in the first nights: pixel6 has been updated since.
    visitor.open(site, view="compare", axis="android", before=15, after=16, only="regression")
    assert visitor.texts("tbody .name") == ["test_int4[subgroup=1]"]
    page.locator("td.before a").click()
    assert "Android 15" in visitor.texts("dialog header")[0]


def test_a_rack_that_is_dead_on_both_sides_does_not_compare_as_clean(tmp_path, visitor):
    cells = [cell(night, "a", "x", seen("error"), version=v) for night in (0, 1) for v in "12"]
    build_site(store_of(tmp_path / "results", cells), tmp_path / "site")
    for axis, count in (("run", "2 cells"), ("version:engine", "1 cell")):
        visitor.open(tmp_path / "site", view="compare", axis=axis)
        assert visitor.texts(".unanswered") == [f"? No answer for {count}."]
        assert visitor.texts("p.empty") == ["No cell that has an answer changed."]
