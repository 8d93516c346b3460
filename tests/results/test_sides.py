import shutil

import pytest

from harness.results.history import History
from tests.results.made import NIGHTS, cell

CRASH = "crash in compile"
OLD = {"device_id": "1", "android": "15", "build": "AP4A", "driver": "47.0", "gpu": "Mali-G78"}
NEW = OLD | {"android": "16", "build": "BP2A", "driver": "51.0"}


def test_versions_name_the_case_the_device_and_the_stage(rack):
    rack.night(cell(version="0.10.11"), cell(CRASH, version="0.10.14", message="SIGABRT"))
    sides = ("version=0.10.11", "version=0.10.14")
    text = rack.text("diff", *sides, status=1)
    assert (
        "test_a s23 (opencl engine 0.10.14): pass -> crash in compile (after a pass) SIGABRT"
        in text
    )
    [change] = rack.json("diff", *sides, status=1)
    assert (change["api"], change["paired"]) == ("opencl", "same device")
    assert (change["before"]["version"], change["after"]["stage"]) == ("0.10.11", "compile")
    markdown = rack.text("diff", *sides, "--format", "markdown", status=1)
    assert (
        "| test_a | s23 (opencl engine 0.10.14) | pass -&gt; crash in compile (after a pass) |"
        in markdown
    )
    assert rack.changes(*reversed(sides)) == [("fix", "test_a", "s23")]


@pytest.mark.parametrize(
    ("before", "after", "status"),
    [
        ([cell(version="1")], [cell(version="1"), cell(CRASH, version="2")], 1),
        ([cell(f"{CRASH}, pass")], [cell(CRASH)], 1),
        ([cell("skipped"), cell(case="test_b")], [cell(CRASH), cell(case="test_b")], 1),
        ([cell(version="1")], [cell(version="1"), cell(version="2")], 0),
        ([cell("hang in compile")], [cell(CRASH)], 0),
    ],
)
def test_a_failure_without_a_pass_before_it_fails_the_diff_by_default(rack, before, after, status):
    sides = (rack.night(*before), rack.night(*after))
    rack.text("diff", *sides, status=status)
    rack.text("diff", *sides, "--no-fail-on-new-failure", status=0)
    rack.text("diff", *sides, "--fail-on-new-failure", status=status)


def test_the_default_looks_past_errors_skips_and_partial_runs(rack):
    rack.night(cell(CRASH))
    good = rack.night(cell())
    rack.night(cell("error"))
    rack.night(cell("skipped"))
    rack.night(cell(case="test_b"))
    rack.night(cell(CRASH), cell(case="test_b"))
    [change] = rack.json("diff", status=1)
    assert (change["change"], change["before"]["run"]) == ("regression", good)


def test_the_default_follows_a_phone_that_was_renamed_while_it_was_away(rack):
    rack.night(cell(device="old", facts=OLD), cell())
    rack.night(cell())
    rack.night(cell(CRASH, "new", facts=OLD), cell())
    assert rack.changes(status=1) == [("regression", "test_a", "new")]


def test_two_entries_for_one_gpu_each_have_their_own_past(rack):
    rack.night(cell(device="python", facts=OLD), cell(device="native", facts=OLD))
    rack.night(cell(device="python", facts=OLD), cell("error", "native"))
    rack.night(cell(device="python", facts=OLD), cell(CRASH, "native", facts=OLD))
    assert rack.changes(status=1) == [("regression", "test_a", "native")]


def test_a_dead_rack_is_not_a_clean_diff_however_long_it_stays_dead(rack):
    rack.night(cell())
    for _ in range(3):
        rack.night(cell("error"))
        assert rack.changes(status=3) == [("lost", "test_a", "s23")]


def test_a_cell_that_breaks_by_way_of_flakiness_is_a_regression(rack):
    for attempts in ("pass", f"{CRASH}, pass", f"{CRASH}, pass", CRASH):
        rack.night(cell(attempts))
    assert rack.changes(status=1) == [("regression", "test_a", "s23")]


def test_a_nightly_build_is_held_against_the_last_one_that_ran(rack):
    rack.night(cell(CRASH, version="n9"), cell(version="n10"))
    rack.night(cell("error", version="n11"))
    rack.night(cell(CRASH, version="n12"))
    [change] = rack.json("diff", status=1)
    assert change["differs"] == {"version": ["n10", "n12"]}


@pytest.mark.parametrize("killed", [False, True])
def test_selecting_by_a_fact_does_not_drop_a_phone_too_dead_to_state_it(rack, killed):
    live = [cell(device="a15", facts=OLD), cell(device="a16", facts=NEW | {"device_id": "2"})]
    rack.night(*live, cell(facts=NEW | {"device_id": "3"}))
    rack.night(*live, *[cell("error")] * (not killed), planned=[cell()])
    for run in ("", ",run=latest"):
        sides = (f"android=15{run}", f"android=16{run}")
        assert rack.changes(*sides, status=3) == [("lost", "test_a", "s23")]
    assert "1 error, 1 passed" in rack.text("matrix", "--where", "android=16", status=3)
    rack.harness("matrix", "--where", "android=15")


def test_a_mistyped_key_does_not_select_everything(rack):
    rack.night(cell(CRASH, facts=OLD))
    assert 'Did you mean "android"?' in rack.text("accept", "--where", "andriod!=15", status=2)


def test_cells_that_a_killed_run_still_owes_are_lost(rack):
    runs = [rack.night(cell(), cell(case="test_b"))]
    runs.append(rack.night(cell(), planned=[cell(case="test_b")]))
    assert rack.changes(status=3) == rack.changes(*runs, status=3) == [("lost", "test_b", "s23")]


def test_an_update_is_shown_with_its_old_and_new_build_and_driver(rack):
    rack.night(cell(facts=OLD))
    rack.night(cell(facts=NEW))
    update = "s23 (opencl): android 15 -> 16, build AP4A -> BP2A, driver 47.0 -> 51.0"
    assert update in rack.text("diff")
    assert rack.changes() == []


def test_a_side_that_spans_runs_takes_each_cells_latest_verdict(rack):
    rack.night(cell(CRASH, facts=OLD), cell(case="test_b", facts=OLD))
    rack.night(cell(facts=OLD))
    rack.night(cell(CRASH, facts=NEW), cell(CRASH, case="test_b", facts=NEW))
    rack.night(cell(case="test_b", facts=NEW))
    assert rack.changes("android=15", "android=16", status=1) == [("regression", "test_a", "s23")]
    assert rack.changes("android=15,case=*_b", "android=16,case=*_b") == []
    rack.night(cell("error", case="test_b", facts=NEW))
    assert ("lost", "test_b", "s23") in rack.changes("android<16", "android>=16", status=1)


def test_an_old_verdict_does_not_cover_for_a_version_that_tonights_run_never_reached(rack):
    rack.night(cell(version="1"), cell(version="2"))
    rack.night(cell(version="1"), planned=[cell(version="2")])
    assert rack.changes("version=1", "version=2", status=3) == [("lost", "test_a", "s23")]


def test_a_renamed_phone_counts_once_in_a_side(rack):
    rack.night(cell(CRASH, "old", facts=OLD, version="2"))
    rack.night(*(cell(device="new", facts=OLD, version=version) for version in "12"))
    assert rack.changes("version=1", "version=2") == []


def test_runs_can_be_named_in_every_way(rack):
    first, second = rack.night(cell()), rack.night(cell(CRASH))
    for sides in ([f"run={first}", second], ["previous", "run=latest"], ["2026-03-01"]):
        assert rack.changes(*sides, status=1) == [("regression", "test_a", "s23")]


def test_an_edited_case_that_fails_is_printed_however_many_were_edited(rack):
    names = [f"test_{number:02}" for number in range(40)]
    rack.night(*(cell(case=name) for name in names))
    rack.night(*(cell(CRASH if n > "test_19" else "pass", case=n, case_hash="h2") for n in names))
    text = rack.text("diff", status=1)
    assert text.count("pass -> crash in compile") == 20
    assert "20 regressions, 20 edited." in text


def test_an_empty_list_of_changes_does_not_pass_over_a_phone_that_stayed_dead(rack):
    runs = [rack.night(cell(), cell("error", "pi")) for _ in range(2)]
    printed = rack.harness("diff", *runs, "--format", "json")
    assert printed == ("[]\n", "harness: no answer for 1 cell.\n")


@pytest.mark.parametrize("nights", [1, 2])
@pytest.mark.parametrize(
    ("sides", "complaint"),
    [
        (["version=1", "version=9"], "The values of version are: 1, 2."),
        (["verison=1", "version=2"], 'Did you mean "version"?'),
        (["case=nope", "version=2"], "The values of case are: test_a, test_b."),
        (["run=1999", "latest"], f"{NIGHTS[0]}."),
        (["7", "2x"], "give a key: version=7"),
        (["1", "2"], "Did you mean version=1?"),
        (["pi", "s23"], "Did you mean device=pi?"),
        (["version=1"], "two sides or none"),
        (["version=1", "version=2"], "no case in common. In version=1: test_a"),
        (["device=pi", "device=s23"], "same API"),
    ],
)
def test_what_cannot_be_compared_is_an_error(rack, nights, sides, complaint):
    for _ in range(nights):
        pi = cell(device="pi", version="1", api="vulkan")
        rack.night(cell(version="1"), cell(case="test_b", version="2"), pi)
    assert complaint in rack.text("diff", *sides, status=2)


def test_the_default_needs_an_earlier_run(rack):
    assert "no runs" in rack.text("diff", status=2)
    rack.night(cell())
    assert "no run comes before" in rack.text("diff", status=2)


def test_the_first_night_of_a_rack_that_came_back_shows_its_failures(rack):
    rack.night(cell("error"))
    rack.night(cell(CRASH))
    assert rack.changes(status=1) == [("regression", "test_a", "s23")]


def outcomes(rack, case="test_a"):
    with History(rack.store) as history:
        return [row.outcome for row in history.of_case(case)]


def test_a_diff_of_two_nights_reads_no_other(rack):
    for attempts in ("pass", "pass", CRASH):
        rack.night(cell(attempts))
    (rack.store.path(NIGHTS[0]) / "cells.jsonl").write_text("unreadable\n" * 2)
    assert rack.changes(*NIGHTS[1:3], status=1) == [("regression", "test_a", "s23")]


def test_history_reads_only_the_cases_own_lines_once_indexed(rack):
    path = rack.store.path(rack.night(cell(case="test_b"), cell())) / "cells.jsonl"
    assert outcomes(rack) == ["pass"]
    copy = shutil.copy2(path, rack.folder / "copy")
    path.write_bytes(b"#" + path.read_bytes()[1:])
    shutil.copystat(copy, path)
    assert outcomes(rack) == ["pass"]


def test_the_index_follows_runs_that_grow_or_go(rack):
    first, second = rack.night(cell()), rack.night(cell("error"))
    assert outcomes(rack) == ["pass", "error"]
    with rack.store.writer(second) as writer:
        writer.add_cell(cell(CRASH))
    shutil.rmtree(rack.store.path(first))
    assert outcomes(rack) == ["crash"]


def test_a_damaged_index_is_rebuilt(rack):
    rack.night(cell())
    outcomes(rack)
    [index] = rack.store.folder.glob(".index/*.sqlite")
    for damaged in (b"not a database" * 999, index.read_bytes()[:4096] + b"\xff" * 40_000):
        index.write_bytes(damaged)
        assert outcomes(rack) == ["pass"]


def test_history_works_where_no_index_can_be_written(rack):
    rack.night(cell())
    # A file in the way stops root too, as permissions would not.
    rack.write("results/.index", "")
    assert outcomes(rack) == ["pass"]
