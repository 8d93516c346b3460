import hashlib
import json
import math
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.errors import InputError
from harness.results.cell import Api, Artifact, Measurement
from harness.results.lines import dump
from harness.results.profile import Facts, Limits, Profile
from harness.results.records import cell_from_json, cell_to_json, cell_to_stored
from harness.results.rows import read_rows, whole
from harness.results.store import Store, new_run_id
from tests.results.made import NIGHTS, cell

READERS = [Store.cells, read_rows]


def cells_file(rack):
    return rack.store.path(NIGHTS[0]) / "cells.jsonl"


def test_a_cell_is_readable_as_soon_as_it_is_added(rack):
    first = cell("error, crash in compile, pass", log="noise", facts={"gpu": "Mali-G78"})
    with rack.store.writer(NIGHTS[0]) as writer:
        writer.add_cell(first)
        assert rack.store.cells(NIGHTS[0]) == [first]


@pytest.mark.parametrize("read", READERS)
def test_the_last_record_of_a_cell_counts(rack, read):
    run = rack.night(cell("error"), cell(case="test_b"), cell("wrong in execution"))
    found = [(one.case, one.outcome) for one in read(rack.store, run)]
    assert found == [("test_a", "wrong"), ("test_b", "pass")]


def test_a_tear_at_any_byte_loses_that_line_alone_also_after_a_resume(rack):
    run = rack.night(cell(), cell(case="test_é"))
    data = cells_file(rack).read_bytes()
    for length in range(data.index(b"\n") + 1, len(data)):
        cells_file(rack).write_bytes(data[:length])
        kept = ["test_a", "test_é"] if length == len(data) - 1 else ["test_a"]
        assert [one.case for one in read_rows(rack.store, run)] == kept
        with rack.store.writer(run) as writer:
            writer.add_cell(cell(case="test_c"))
        assert [one.case for one in rack.store.cells(run)] == [*kept, "test_c"]


@pytest.mark.parametrize("tail", [b'{"run": "20\n', b"\0" * 200_000, b'{"run": "\xc3\n\n'], ids=len)
def test_what_a_power_cut_leaves_at_the_end_is_a_tear(rack, tail):
    run = rack.night(cell())
    for path in rack.store.path(run).iterdir():
        path.write_bytes(path.read_bytes() + tail)
    assert len(rack.json("matrix")) == 1
    with rack.store.writer(run) as writer:
        writer.add_cell(cell(case="test_b"))
    assert len(rack.json("matrix")) == 2


@pytest.mark.parametrize("read", READERS)
@pytest.mark.parametrize("damage", [b'{"run": "20', b"[1]", b'{"case": 1}'])
def test_damage_in_the_middle_is_reported_with_its_line(rack, read, damage):
    run = rack.night(cell(), cell(case="test_b"))
    first, second = cells_file(rack).read_bytes().splitlines(keepends=True)
    cells_file(rack).write_bytes(first + damage + b"\n" + second)
    with pytest.raises(InputError, match=r"cells\.jsonl:2: this record is damaged"):
        read(rack.store, run)


def test_files_that_went_through_a_windows_editor_are_read(rack):
    rack.night(cell(), cell(case="test_b"))
    before = rack.json("matrix")
    for path in rack.store.path(NIGHTS[0]).iterdir():
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert rack.json("matrix") == before


@pytest.mark.parametrize("command", [["matrix"], ["diff"], ["explain", "test_a"], ["accept"]])
def test_a_format_from_the_future_is_refused_by_name(rack, command):
    rack.night(cell())
    path = rack.store.path(rack.night(cell())) / "run.jsonl"
    path.write_text(path.read_text().replace('"format":1', '"format":7'))
    assert "results format 7" in rack.text(*command, status=2)
    with pytest.raises(InputError, match="format 7"):
        rack.store.writer(NIGHTS[1])


def test_what_this_release_does_not_know_is_kept(rack):
    record = cell_to_json(cell("error, pass")) | {"api": "gles", "outcome": "melted", "watts": 3}
    record["stages"] = record["stages"] | {"link": "pass"}
    record["facts"] = {"npu": "yes", "extensions": ["a", "b"]}
    record["attempts"][0]["fan"] = {"rpm": 1}
    rack.harness("import", rack.write("cells.json", [record]))
    assert rack.json("matrix", status=3) == [record]


def test_the_deciding_attempt_is_stored_once_and_shown_whole(rack):
    rack.night(cell("fail in compile", build_log="a long build log"))
    assert cells_file(rack).read_text().count("a long build log") == 1
    [shown] = rack.json("matrix", status=1)
    assert [one["build_log"] for one in shown["attempts"]] == ["a long build log"]
    stages = {"load": "pass", "compile": "fail", "allocation": None, "execution": None}
    assert shown["stages"] == shown["attempts"][0]["stages"] == stages


@given(
    st.lists(st.sampled_from(["pass", "error", "hang in load", "new"]), min_size=1, max_size=3),
    st.text(),
    st.dictionaries(st.text(), st.none() | st.booleans() | st.integers(0, 2**62) | st.text()),
)
def test_both_forms_of_a_cell_read_back_the_same(attempts, text, facts):
    made = cell(", ".join(attempts), case=text, facts=facts, log=text, notes=(text,))
    for form in (cell_to_json, cell_to_stored):
        assert cell_from_json(json.loads(dump(form(made)))) == made


def test_odd_values_do_not_cost_the_cell(rack):
    odd = Measurement("rate", np.float32(2), "x", (np.float64(1), math.inf))
    run = rack.night(cell(log="caf\udce9", measurements=(odd, Measurement("gap", math.nan, ""))))
    [found] = rack.store.cells(run)
    assert (found.log, found.measurements[0].value) == ("caf?", 2)
    assert math.isnan(found.measurements[1].value)
    assert whole(rack.store, read_rows(rack.store, run)[0]).log == "caf?"


def test_run_ids_sort_by_time_within_one_second():
    ids = [new_run_id() for _ in range(2000)]
    assert ids == sorted(set(ids))


def test_samples_are_apart_from_the_history_but_can_be_opened(rack):
    with Store(rack.store.folder / "samples").writer(NIGHTS[5]) as writer:
        writer.add_cell(cell())
    assert "--results results/samples" in rack.text("matrix", "--results", "results", status=2)
    assert rack.json("matrix", "--results", "results/samples")[0]["run"] == NIGHTS[5]


def test_runs_are_found_by_the_start_or_the_end_of_their_id(rack):
    first, second = rack.night(cell()), rack.night(cell())
    rack.store.writer(NIGHTS[2]).close()
    names = [None, "previous", "2026-03-01", f"results/{first}/", "02T020000Z-0000"]
    assert [rack.store.resolve(name) for name in names] == [second, first, first, first, second]
    assert f"there are: {second}, {first}" in rack.text("matrix", "2026", status=2)


def test_profiles_versions_commands_and_artifacts_are_kept(rack):
    profile = Profile(Api.VULKAN, Facts(gpu="V3D"), frozenset({"fp16"}), Limits(max_local=(8, 8)))
    source = Artifact("k.cl", "source", hashlib.sha256(b"kernel").hexdigest(), b"kernel")
    with rack.store.writer(NIGHTS[0]) as writer:
        writer.add_command(["-k", "mali"])
        writer.add_profile("pi", profile)
        writer.add_versions("engine", ["b", "a"])
        writer.add_cell(cell(artifacts=(source,)))
        writer.finish()
        assert rack.store.info(NIGHTS[0]).finished
        writer.add_command(["--resume"])
    info = rack.store.info(NIGHTS[0])
    assert (info.commands, info.finished) == ((("-k", "mali"), ("--resume",)), None)
    assert info.versions == {"engine": ("b", "a")}
    assert rack.store.profiles(NIGHTS[0]) == {("pi", "vulkan"): profile}
    assert rack.store.artifact(NIGHTS[0], rack.store.cells(NIGHTS[0])[0].artifacts[0]) == b"kernel"
    assert rack.store.artifact(NIGHTS[0], Artifact("x", "log", "../run.jsonl")) is None


def test_writers_side_by_side_lose_nothing(rack):
    def write(device):
        with rack.store.writer(NIGHTS[0]) as writer:
            for number in range(30):
                writer.add_cell(cell(device=device, case=f"test_{number}", log="x" * 20_000))

    threads = [threading.Thread(target=write, args=(name,)) for name in "abcd"]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(rack.store.cells(NIGHTS[0])) == 120


def test_a_folder_that_cannot_be_written_names_the_fix(rack):
    with pytest.raises(InputError, match="--results"):
        Store(rack.write("file", "") / "results").writer(NIGHTS[0])
