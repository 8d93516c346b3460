"""The standing over nights, runs by hand, imports and prunes."""

import re

import pytest

from harness.results.deletions import Deletions, write_deletions
from harness.results.series import Series
from harness.results.standing import load_standing
from harness.results.store import new_run_id
from tests.results.made import cell

CRASH, BY_HAND = "crash in compile", ["-k", "test_a"]
OTHER = cell(case="test_other")


def store_run(rack, cells, argv=(), deleted=Deletions(), versions=None):  # noqa: B008
    """As pytest stores one."""
    run = new_run_id()
    with rack.store.writer(run) as writer:
        writer.add_plan(one.key for one in cells)
        writer.add_command(argv)
        write_deletions(writer, deleted)
        if versions:
            writer.add_versions("engine", versions)
        writer.add_cells(cells)
        writer.finish()
    return run


def play(rack, story):
    """`story` says what became of test_a in each run, as in "pass; hand error; absent"."""
    for step in story.split("; "):
        outcome = step.removeprefix("hand ")
        own = [] if outcome == "absent" else [cell(outcome)]
        if step.startswith("hand "):
            store_run(rack, own, BY_HAND)
        else:
            store_run(rack, [*own, OTHER])


def changes(rack):
    found = load_standing(rack.store).diff.changes
    return [f"{one.kind}: {one.cause}" if one.cause else str(one.kind) for one in found]


STORIES = [
    (f"pass; {CRASH}", ["regression: after a pass"]),
    (f"pass; {CRASH}; {CRASH}", []),
    (f"pass; hand {CRASH}; {CRASH}", ["regression: after a pass"]),
    (f"pass; hand {CRASH}; hand {CRASH}; hand {CRASH}; hang in load", ["regression: after a pass"]),
    (f"pass; {CRASH}; hand {CRASH}; hand {CRASH}; hand {CRASH}", ["regression: after a pass"]),
    (f"pass; hand pass; {CRASH}; {CRASH}", []),
    (f"{CRASH}; {CRASH}; hand pass; {CRASH}", ["regression: after a pass"]),
    (f"pass; {CRASH}; hand pass", ["fix"]),
    (f"pass; {CRASH}; hand error", ["regression: after a pass"]),
    ("pass; pass; hand error", []),
    (f"absent; hand {CRASH}; {CRASH}", ["regression: added"]),
    ("pass; absent; absent; absent", ["lost"]),
    ("pass; error; skipped; error", ["lost"]),
    (f"{CRASH}; absent; absent", ["lost"]),
    ("pass; absent; pass", []),
    ("pass; absent; hand pass", []),
    ("pass; absent; hand pass; absent", ["lost"]),
    (f"pass; absent; absent; absent; {CRASH}", ["regression: after a pass"]),
    ("pass" + "; unsupported" * 4, ["regression: turned unsupported"]),
    ("pass; unsupported; pass", ["fix"]),
    ("unsupported; unsupported", []),
    ("pass" + "; unverified" * 4, ["lost"]),
    (f"unverified; {CRASH}", ["regression: after a pass"]),
]


@pytest.mark.parametrize(("story", "expected"), STORIES)
def test_what_the_standing_shows_before_and_after_pruning(rack, story, expected):
    play(rack, story)
    assert changes(rack) == expected
    before = {row.key: row.outcome for row in load_standing(rack.store).cells}
    rack.harness("prune", "--keep", 1)
    assert {row.key: row.outcome for row in load_standing(rack.store).cells} == before
    pressing = [text for text in expected if text != "fix"]
    assert [text for text in changes(rack) if text.startswith(("regression", "lost"))] == pressing


def test_a_version_that_is_added_and_fails_is_a_regression_in_every_view(rack):
    store_run(rack, [cell(version="1.0")])
    for _ in range(2):
        store_run(rack, [cell(version="1.0"), cell(CRASH, version="1.1")])
        [change] = rack.json("diff", status=1)
        assert (change["change"], change["kind"]) == ("regression", "later version")
    rack.harness("report")
    views = [rack.text("matrix", "--format", form, status=1) for form in ("table", "markdown")]
    views += [(rack.folder / "site" / name).read_text() for name in ("summary.md", "badge.svg")]
    assert all(re.search(r"\b1 regression\b", view) for view in views)
    rack.harness("diff", "--no-fail-on-new-failure")
    rack.harness("accept")
    assert rack.changes() == []


def site_file(rack, name):
    rack.harness("report")
    return (rack.folder / "site" / name).read_text()


def test_every_view_stays_red_until_a_failure_is_accepted(rack):
    play(rack, f"pass; {CRASH}; {CRASH}")
    assert "Still failing: 1 test_a s23 (opencl): crash in compile" in rack.text("diff", status=1)
    assert r"| test_a | s23 (opencl) | crash in compile |" in rack.text(
        "diff", "--format", "markdown", status=1
    )
    assert rack.changes(status=1) == []
    rack.harness("diff", "--no-fail-on-new-failure")
    rack.harness("diff", "previous", "latest")
    assert "1 failing cell." in site_file(rack, "index.html")
    assert "#c9282d" in site_file(rack, "badge.svg")
    rack.harness("accept")
    rack.harness("diff")
    assert "1 known failure." in site_file(rack, "index.html")
    assert "#c9282d" not in site_file(rack, "badge.svg")


def test_a_new_device_that_never_answers_is_an_open_question_in_diff_too(rack):
    play(rack, "pass")
    store_run(rack, [cell(), OTHER, cell("error", "new")])
    rack.harness("diff", status=3)


@pytest.mark.parametrize("name", ["cells.jsonl", "plan.jsonl", "run.jsonl"])
def test_a_damaged_old_run_hides_nothing_and_is_not_pruned(rack, name):
    play(rack, "pass; pass; pass; pass; absent")
    damaged = rack.store.runs()[1]
    path = rack.store.path(damaged) / name
    first, _, rest = path.read_text().partition("\n")
    path.write_text(f"{first}\nx\nx\n{rest}")
    for command in ("diff", "matrix"):
        text = rack.text(command, status=3)
        assert "Lost: 1" in text
        assert f"Run {damaged} is damaged" in text
    assert "1 lost, incomplete" in site_file(rack, "badge.svg")
    assert f"{name}:2: this record is damaged" in rack.text("matrix", damaged, status=2)
    assert "Deleted 1 run" in rack.text("prune", "--keep", 1)
    assert damaged in rack.store.runs()


@pytest.mark.parametrize(("checkout", "cases"), [("rack", 1), ("desk", 3)])
def test_a_run_by_hand_from_another_folder_deletes_nothing(rack, checkout, cases):
    night = [cell(CRASH), OTHER]
    store_run(rack, night, deleted=Deletions(checkout="rack"))
    lacks = Deletions(lines=frozenset(one.key[1:] for one in night), checkout=checkout)
    store_run(rack, [cell(case="mine.cl")], ["mine.cl"], lacks)
    assert len(load_standing(rack.store).cells) == cases


def test_a_broken_inventory_stops_only_the_export_of_a_run_that_was_stored_unmasked(rack):
    unmasked, masked = rack.night(cell()), store_run(rack, [cell()])
    rack.write("devices.yaml", "devices: [")
    assert len(rack.json("matrix", masked)) == 1
    assert "devices.yaml:1" in rack.text("matrix", unmasked, "--format", "json", status=2)


def test_versions_follow_the_declared_order(rack):
    cells = [cell(version="0.10.9"), cell(CRASH, version="0.10.11")]
    store_run(rack, cells, versions=["0.10.11", "0.10.9"])
    assert changes(rack) == []


def test_a_nightly_build_is_held_against_those_it_replaced(rack):
    for night, outcome in enumerate(["pass", "pass", "error", "error", "error", CRASH]):
        lines = frozenset(("test_a", "opencl", "engine", f"n{old}") for old in range(night))
        store_run(rack, [cell(outcome, version=f"n{night}")], deleted=Deletions(lines=lines))
        expected = {"pass": [], "error": ["lost"], CRASH: ["regression: after a pass"]}[outcome]
        assert changes(rack) == expected
    assert [row.version for row in load_standing(rack.store).cells] == ["n5"]


@pytest.mark.parametrize(
    "deleted",
    [
        Deletions(devices=frozenset({"pi"})),
        Deletions(lines=frozenset({("test_a", "opencl", None, None)})),
    ],
)
def test_what_is_deleted_from_the_project_leaves_the_standing(rack, deleted):
    store_run(rack, [cell(CRASH, "pi"), OTHER])
    store_run(rack, [OTHER], deleted=deleted)
    assert changes(rack) == ["removed"]
    store_run(rack, [OTHER], deleted=deleted)
    assert (changes(rack), len(load_standing(rack.store).cells)) == ([], 1)


def test_another_inventory_deletes_none_of_this_ones_devices(rack):
    store_run(rack, [cell(CRASH)])
    argv, deleted = ["--inventory", "desk.yaml"], Deletions(devices=frozenset({"s23"}))
    with rack.store.writer("desk") as writer:
        writer.add_command(argv, Series(narrowed=("--inventory=desk.yaml",)))
        write_deletions(writer, deleted)
        writer.add_cell(cell(device="desk"))
    assert {row.device for row in load_standing(rack.store).cells} == {"s23", "desk"}


@pytest.mark.parametrize("silence", ["absent", "skipped", "unsupported", "unverified"])
def test_a_cell_that_is_accepted_as_gone_can_be_lost_again(rack, silence):
    status = 1 if silence == "unsupported" else 3
    play(rack, f"pass; {silence}; {silence}")
    rack.harness("matrix", status=status)
    assert "Accepted 1 cell as gone" in rack.text("accept")
    play(rack, silence)
    assert rack.changes() == []
    rack.harness("matrix")
    play(rack, f"pass; {silence}")
    rack.harness("diff", status=status)


def test_an_error_is_not_accepted_as_gone(rack):
    play(rack, "pass; error")
    assert "Not accepted: 1 cell" in rack.text("accept")
    rack.harness("diff", status=3)


def test_what_a_torn_run_lacks_is_not_accepted_as_gone(rack):
    play(rack, "pass; pass")
    for name in ("cells.jsonl", "plan.jsonl"):
        path = rack.store.path(rack.store.resolve()) / name
        path.write_text('{"device": "s23", "cells": []}\n' if name == "plan.jsonl" else "")
    assert "Not accepted: 2 cells" in rack.text("accept")
    assert "cut off on disk" in rack.text("diff", status=3)


def test_two_named_runs_tell_a_lost_cell_from_a_removed_one(rack):
    play(rack, "pass; absent")
    assert rack.changes("previous", "latest", status=3) == [("lost", "test_a", "s23")]


def test_what_last_failed_selects_is_never_lost(rack):
    play(rack, "pass")
    store_run(rack, [cell(), OTHER], ["--lf"])
    store_run(rack, [cell()], ["--lf"])
    assert changes(rack) == []


def test_a_long_night_has_the_last_word_over_a_run_by_hand_that_it_outlasts(rack):
    store_run(rack, [cell(CRASH, started="2999-01-01T03:00:00.000Z"), OTHER])
    store_run(rack, [cell(started="2999-01-01T01:00:00.000Z")], BY_HAND)
    assert [row.outcome for row in load_standing(rack.store).cells if row.case == "test_a"] == [
        "crash"
    ]


def test_another_racks_phone_of_the_same_name_does_not_stand_in_for_ours(rack):
    store_run(rack, [cell(CRASH, facts={"device_id": "ours"})])
    theirs = {"run": "2999-01-01", "case": "test_a", "device": "s23", "api": "opencl"}
    path = rack.write("far.json", [theirs | {"outcome": "pass", "facts": {"device_id": "theirs"}}])
    assert "--prefix" in rack.text("import", path, status=2)
    rack.harness("import", path, "--prefix", "far-")
    # Before this rack's first run, the name may well have been another phone's.
    rack.harness("import", path, "--run", "2001-01-01")
    rack.harness("diff", status=1)


@pytest.mark.parametrize("form", ["json", "markdown"])
def test_a_diff_hides_the_secrets_of_a_run_that_was_stored_with_them(rack, monkeypatch, form):
    monkeypatch.setenv("DEPLOY_TOKEN", "open*sesame")
    rack.night(cell())
    rack.night(cell(CRASH, message="denied for open*sesame"))
    text = rack.text("diff", "--format", form, status=1)
    assert "denied for [secret]" in text
    assert "sesame" not in text


def test_one_racks_import_hides_nothing_of_anothers(rack):
    rack.night(cell(CRASH, "far"))
    for _ in range(3):
        rack.night(cell())
    assert {row.outcome for row in load_standing(rack.store).cells} == {"crash", "pass"}
