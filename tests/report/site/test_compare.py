import json
import random
import shlex
from collections import Counter

import pytest

from harness.cli import main
from harness.report.site import build_site
from harness.report.site.comparisons import run_pairs
from harness.report.summary import load_summary
from harness.results.deletions import Deletions, write_deletions
from harness.results.expectations import project_expectations
from harness.results.store import Store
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
KNOWN = "- {case: case1*, outcome: crash, reason: known}"
SHOWN = """() => [...document.querySelectorAll("tbody tr")].map((row) =>
    [row.querySelector(".change").dataset.change, row.querySelector(".name").textContent,
     row.querySelector("td a").textContent])"""


def shown(visitor, site, **state):
    page = visitor.open(site, view="compare", **state)
    while page.locator("button.more").count():
        page.locator("button.more").dispatch_event("click")
    return Counter(map(tuple, page.evaluate(SHOWN)))


def test_every_diff_is_that_of_the_command_under_it(tmp_path, visitor, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    chance, store, site = random.Random(5), Store(tmp_path / "results"), tmp_path / "site"
    for night, (devices, version) in enumerate(NIGHTS):
        with store.writer(run_id(night)) as writer:
            # The run looked at the project, so the cases that it lacks are lost.
            write_deletions(writer, Deletions())
            writer.add_cells([
                cell(
                    night, name, f"case{case}", *chance.choice(ATTEMPTS),
                    facts={"device_id": hardware, "android": str(14 + (night + len(name)) % 2)},
                    version=version if case % 2 else None,
                    case_hash=chance.choice([*"11111112", None]),
                )
                for name, hardware in devices.items()
                for case in range(night, 24 + night)
            ])  # fmt: skip
            writer.finish()
    # The second build must not keep what the first judged without expectations.
    assert main(["report", "--last", "3"]) == 0
    (tmp_path / "cases").mkdir()
    (tmp_path / "cases/expectations.yaml").write_text(KNOWN)
    assert main(["report", "--last", "3"]) == 0

    kinds = set()
    for state in [
        *({"before": run_id(old), "after": run_id(new)} for old, new in [(2, 3), (2, 4), (3, 4)]),
        {"axis": "android"},
        {"axis": "version:engine"},
        {"axis": "changes"},
    ]:
        on_page = shown(visitor, site, **state)
        capsys.readouterr()
        main([*shlex.split(visitor.texts(".copyable pre")[0])[1:], "--format", "json"])
        changes = json.loads(capsys.readouterr().out)
        assert on_page == Counter(
            (one["change"], one["case"], (one["after"] or one["before"])["device"])
            for one in changes
        ), state
        kinds |= {kind for kind, *_ in on_page}
    assert kinds >= {"regression", "lost", "fix", "changed", "flaky", "edited", "added"}

    for run in (run_id(2), run_id(3)):
        diff = load_summary(store, run, project_expectations()).diff
        expected = Counter((one.kind, one.case, one.cell.device) for one in diff.changes)
        assert shown(visitor, site, axis="changes", after=run) == expected
        assert visitor.texts(".copyable pre") == [f"harness matrix {run}"]
        visitor.open(site, run=run)
        assert visitor.texts("h1")[0].startswith(f"{diff.count('regression')} regressions")


@pytest.mark.parametrize(("runs", "cells", "count"), [(20, 900, 190), (90, 7000, 42), (30, 1e6, 1)])
def test_the_pairs_of_runs_are_bounded_and_begin_with_the_latest(runs, cells, count):
    pairs = run_pairs(runs, int(cells))
    assert (len(pairs), pairs[0]) == (count, (runs - 2, runs - 1))


def test_two_runs_without_a_diff_get_the_command_and_no_verdict(tmp_path, visitor, monkeypatch):
    monkeypatch.setattr("harness.report.site.comparisons.MOST_RUN_PAIRS", 1)
    cells = [cell(night, "a", "x") for night in range(3)]
    build_site(store_of(tmp_path / "results", cells), tmp_path / "site")
    visitor.open(tmp_path / "site", view="compare", before=run_id(0), after="previous")
    assert visitor.texts("p.empty")[0].startswith("This site holds no diff of these two runs")
    assert visitor.texts(".copyable pre") == [f"harness diff run={run_id(0)} run={run_id(1)}"]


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
