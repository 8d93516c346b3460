import os

import pytest

from harness.errors import InputError
from harness.results.expectations import Expectations
from harness.results.resume import run_to_resume
from harness.results.series import series_of
from harness.results.settings_hash import settings_hash
from tests.results.made import NIGHTS, cell

RED, GREEN, MENDABLE = "crash in load; pass", "pass; pass", "error; pass"


def resumed(rack, typed, runs):
    """The number of the run that is resumed, and those of the red ones that are passed over."""
    for run, (argv, outcomes) in zip(NIGHTS, runs, strict=False):
        cells = [cell(one, case=f"test_{n}") for n, one in enumerate(outcomes.split("; "))]
        with rack.store.writer(run) as writer:
            writer.add_plan(one.key for one in cells)
            writer.add_command(argv.split())
            writer.add_cells(cells)
            writer.finish()
        # As if each had ended before the next began.
        for path in rack.store.path(run).iterdir():
            os.utime(path, (0, 0))
    choice = run_to_resume(rack.store, series_of(typed.split()), Expectations())
    return [NIGHTS.index(info.run) for info in (choice.run, *choice.passed_over)]


@pytest.mark.parametrize(
    ("typed", "runs", "expected"),
    [
        ("", [("", MENDABLE), ("-k a", "pass")], [0]),
        ("--full", [("--full", MENDABLE), ("-k a", "crash in load")], [0]),
        ("-k a", [("-k a", "error"), ("--full", RED)], [0]),
        ("", [("--full", RED), ("-k a", "pass")], [0]),
        ("", [("", GREEN), ("--full", RED), ("-k a", "error")], [1, 2]),
        ("", [("--full", RED), ("", GREEN)], [1]),
        ("", [("-k a", "crash in load"), ("--full", MENDABLE)], [1]),
        ("", [("", MENDABLE), ("-k a", "crash in load")], [0, 1]),
        ("", [("--full", RED), ("--full", GREEN)], [1]),
    ],
)
def test_which_run_is_resumed(rack, typed, runs, expected):
    assert resumed(rack, typed, runs) == expected


def test_a_selection_that_never_ran_has_nothing_to_resume(rack):
    with pytest.raises(InputError, match="no run to resume that was selected with: -k b"):
        resumed(rack, "-k b", [("-k a", RED)])


def test_the_hash_of_settings_cannot_be_worked_out_without_the_store(tmp_path):
    secret = {"env TOKEN": "1234"}
    found = settings_hash(tmp_path / "a", secret)
    assert found == settings_hash(tmp_path / "a", secret)
    assert found != settings_hash(tmp_path / "a", {"env TOKEN": "1235"})
    assert found != settings_hash(tmp_path / "b", secret)
