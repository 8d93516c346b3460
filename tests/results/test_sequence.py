"""The order of runs, their series and their state."""

import json
import shutil
from datetime import UTC, datetime

import pytest

from harness.results.dates import AmbiguousDate, date_in
from harness.results.prune import old_runs
from harness.results.series import Series, series_of
from harness.results.store import State, Store
from tests.results.made import NIGHTS, cell

FUTURE = "2999-01-01T020000Z-0000"


def make(store, run, *cells, argv=()):
    cells = cells or (cell(),)
    with store.writer(run) as writer:
        writer.add_plan(one.key for one in cells)
        writer.add_command(argv)
        writer.checkpoint()
        writer.add_cells(cells)
        writer.finish()
    return store.path(run)


def as_first_released(folder):
    """Without the fields and records that the first release did not write."""
    path = folder / "run.jsonl"
    records = [json.loads(line) for line in path.read_text().splitlines()]
    later = ("entered", "date", "series")
    kept = [{k: v for k, v in r.items() if k not in later} for r in records]
    path.write_text("".join(json.dumps(r) + "\n" for r in kept if r["record"] != "synced"))
    return folder


def bring(rack, *runs, status=0):
    least = {"case": "t", "device": "d", "api": "vulkan", "outcome": "pass"}
    file = rack.write("cells.json", [least | {"run": run} for run in runs])
    return rack.text("import", file, status=status)


def test_runs_keep_the_order_in_which_they_entered_whatever_the_clock_said(rack, monkeypatch):
    runs = [NIGHTS[3], FUTURE, NIGHTS[4], "1970-01-01T000009Z-0000"]
    for run in runs:
        monkeypatch.setattr("harness.results.store.new_run_id", lambda run=run: run)
        make(rack.store, run)
    assert rack.store.runs() == runs
    rack.harness("import", "results", "--results", "other")
    assert Store(rack.folder / "other").runs() == runs
    rack.harness("prune", "--keep", "1")
    assert rack.store.runs()[-1] == runs[-1]


def test_runs_of_the_first_release_keep_their_order_and_come_first(rack):
    for run in (FUTURE, "night-10", NIGHTS[1], "night-9"):
        as_first_released(make(rack.store, run, argv=["--harness-run", "--full", "-k", "mali"]))
    make(rack.store, NIGHTS[0])
    assert rack.store.runs() == ["night-9", "night-10", NIGHTS[1], FUTURE, NIGHTS[0]]
    info = rack.store.info(FUTURE)
    assert (str(info.series), info.state, info.imported) == ("-k mali --full", "finished", False)


def test_imported_runs_take_their_place_by_date_and_never_hide_a_later_run(rack):
    make(rack.store, NIGHTS[2])
    for run in ("5 Mar 2026", "night-10", "20260302", "night-9", "2999-01-01"):
        bring(rack, run)
    make(rack.store, NIGHTS[8])
    dated = ["20260302", NIGHTS[2], "5 Mar 2026", "2999-01-01", NIGHTS[8]]
    assert rack.store.runs() == ["night-9", "night-10", *dated]


@pytest.mark.parametrize(
    ("run", "date"),
    [
        ("2026-1-31", "2026-01-31T000000Z"),
        ("nightly-20260131", "2026-01-31T000000Z"),
        ("202601310215", "2026-01-31T021500Z"),
        ("31.01.2026 9:05", "2026-01-31T090500Z"),
        ("01-31-2026", "2026-01-31T000000Z"),
        ("02.02.2026", "2026-02-02T000000Z"),
        ("1st February 2026", "2026-02-01T000000Z"),
        ("Feb 1, 2026 1:30 PM", "2026-02-01T133000Z"),
        ("2026-02-01T01:00:00+09:00", "2026-01-31T160000Z"),
        (NIGHTS[0], NIGHTS[0]),
        ("build-20269999", ""),
        ("0.10.14", ""),
    ],
)
def test_dates_that_read_one_way(run, date):
    assert date_in(run) == date


@pytest.mark.parametrize(
    "runs", [["01.02.2026"], ["01.02.2026", "13.1.2026", "1.13.2026"], ["31-01-26"]]
)
def test_a_date_that_reads_two_ways_is_not_guessed(runs):
    with pytest.raises(AmbiguousDate):
        date_in(runs[0], runs)


def test_other_runs_may_show_which_number_is_the_day(rack):
    assert "could be 2026-02-01 or 2026-01-02" in bring(rack, "01.02.2026", status=2)
    assert not rack.store.runs()
    bring(rack, "31.01.2026")
    bring(rack, "01.02.2026")
    assert rack.store.runs() == ["31.01.2026", "01.02.2026"]


@pytest.mark.parametrize(
    ("typed", "series"),
    [
        ("--harness-run --rootdir=. -q --tb no -p no:benchmark -n 4 --results r .", Series()),
        ("-xk mali ./cases/ --full", Series(("cases",), "mali", full=True)),
        ("-kmali -m slow", Series(keyword="mali", markers="slow")),
        ("--device b --device=a --where api=gles", Series(devices=("a", "b"), where=("api=gles",))),
        ("--lf --ignore x", Series(narrowed=("--ignore=x", "--lf"))),
    ],
)
def test_the_series_of_a_command_line(typed, series):
    assert series_of(typed.split()) == series == series_of(str(series).split())


@pytest.mark.parametrize("file", ["run.jsonl", "plan.jsonl", "cells.jsonl"])
def test_a_run_cut_off_at_any_point_never_reads_as_complete_with_fewer_cells(rack, file):
    path = make(rack.store, NIGHTS[0], cell(), cell("crash in load", "pi")) / file
    whole = path.read_bytes()
    assert rack.store.info(NIGHTS[0]).state == State.FINISHED
    for length in range(len(whole) - 1):
        path.write_bytes(whole[:length])
        info = rack.store.info(NIGHTS[0])
        if file == "run.jsonl":
            assert not info.finished
            assert len(rack.store.cells(NIGHTS[0])) == 2
        else:
            assert info.state == State.TORN


@pytest.mark.parametrize("age", [as_first_released, lambda folder: folder], ids=["old", "new"])
def test_a_torn_run_is_never_green_here_or_where_it_is_imported(rack, age):
    folder = age(make(rack.store, NIGHTS[0], cell(), cell("crash in load", "pi")))
    for file, lines in (("cells", slice(1)), ("plan", slice(0)), ("run", slice(-1))):
        path = folder / f"{file}.jsonl"
        path.write_text("".join(path.read_text().splitlines(keepends=True)[lines]))
    rack.harness("matrix", status=3)
    shutil.move(rack.store.folder, rack.folder / "rack2")
    rack.harness("import", "rack2")
    rack.harness("matrix", status=3)


def test_prune_takes_no_run_for_old_because_its_clock_was_behind(rack):
    runs = [NIGHTS[0], NIGHTS[4], "1970-01-01T000009Z-0000", NIGHTS[5]]
    for run in runs:
        make(rack.store, run)
    assert old_runs(rack.store, None, 3, datetime(2026, 3, 7, tzinfo=UTC)) == runs[:1]
