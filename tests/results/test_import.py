import hashlib
import io
import json
import os
import tracemalloc
from datetime import UTC, datetime

import pytest

from harness.results.cell import Api, Artifact
from harness.results.cellfile import read_cells
from harness.results.profile import Facts, Profile
from harness.results.prune import old_runs
from harness.results.records import cell_to_json
from harness.results.store import Store
from tests.results.made import NIGHTS, cell

LEAST = {"run": NIGHTS[0], "case": "test_é", "device": "s23", "api": "opencl", "outcome": "pass"}
TWO = [LEAST, LEAST | {"device": "pi"}]
LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in TWO)


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "content",
    [
        TWO,
        LINES,
        LINES.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        LINES.encode("utf-16"),
        "".join(json.dumps(record, indent=2) for record in TWO),
        json.dumps(TWO[:1]) + "\n" + json.dumps(TWO[1:]),
    ],
    ids=["list", "lines", "windows", "powershell", "jq", "two lists"],
)
def test_files_as_people_make_them_import_once(rack, content):
    path = rack.write("cells.txt", content)
    assert rack.json("import", path)["added"] == 2
    before = snapshot(rack.store.folder)
    assert rack.json("import", path)["unchanged"] == 2
    assert snapshot(rack.store.folder) == before
    assert [(c["device"], c["case"]) for c in rack.json("matrix")] == [
        ("s23", "test_é"),
        ("pi", "test_é"),
    ]


def test_an_export_imports_unchanged_from_standard_input(rack, monkeypatch):
    rack.night(cell("error, crash in compile, pass", log="x", facts={"gpu": "V3D"}))
    exported = rack.harness("matrix", "--format", "json").out
    for folder, counted in (("other", "added"), ("results", "unchanged")):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(exported.encode())))
        assert rack.json("import", "-", "--results", folder)[counted] == 1
    assert rack.harness("matrix", "--format", "json", "--results", "other").out == exported


@pytest.mark.parametrize(
    ("second", "complaint"),
    [
        ({"run": "../../out"}, "cannot be a run id"),
        ({"run": "/tmp/out"}, "cannot be a run id"),
        ({"run": ".."}, "cannot be a run id"),
        ({"run": "samples"}, "reserved"),
        ({"run": "a\0b"}, "cannot be a run id"),
        ({"run": "r" * 300}, "cannot be a run id"),
        ({"version": 0.10}, '"version" must be text'),
        ({"outcome": None}, '"outcome" must be text'),
        ({"device": " "}, '"device" must be text'),
        ({"facts": ["Mali"]}, "$.facts"),
        ({"flaky": "no"}, "$.flaky"),
        ({"attempts": [{"log": ""}]}, "$.attempts[0]"),
        ({"format": 2}, "results format 2"),
        ({"stages": {"compile": "crash"}}, 'its stage "compile" failed'),
        ({"artifacts": [{"name": "k", "kind": "log", "sha256": "../x"}]}, "64 hex digits"),
        ('{"run": "r"}', 'lacks "case"'),
        ('{"run": "r", "ca', "not valid JSON"),
        ("7", "not a JSON object"),
        ('{"a":' * 100_000, "too deep"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_one_bad_cell_is_named_and_nothing_is_imported(rack, second, complaint):
    line = second if isinstance(second, str) else json.dumps(LEAST | second)
    bad = rack.write("bad.jsonl", f"{json.dumps(LEAST)}\n{line}")
    said = rack.text("import", rack.write("good.json", TWO), bad, status=2)
    assert "bad.jsonl:2: " in said
    assert complaint in said
    assert sorted(path.name for path in rack.folder.iterdir()) == ["bad.jsonl", "good.json"]


@pytest.mark.parametrize(
    "content", ["", "[]", json.dumps(TWO)[:-1], b"\x89PNG\xff\xfe", "a,b\n1,2"]
)
def test_a_file_that_is_not_cells_is_refused(rack, content):
    assert "list of cells" in rack.text("import", rack.write("x.json", content), status=2)


def test_a_file_past_the_limit_is_refused_unread(rack):
    os.truncate(rack.write("huge.json", ""), 2 << 30)
    assert "limit of 512 MiB" in rack.text("import", "huge.json", status=2)
    many = rack.write("many.json", '{"case": "a", "device": "b"}\n' * 500_001)
    assert "500,000 cells" in rack.text("import", many, status=2)


def test_a_small_file_takes_little_memory():
    file = io.BufferedReader(io.BytesIO(LINES.encode()))
    tracemalloc.start()
    try:
        assert len(read_cells(file, "cells.json")) == 2
        assert tracemalloc.get_traced_memory()[1] < 16 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("value", [None, [1], 3])
def test_an_unknown_field_may_have_a_name_that_is_known_elsewhere(rack, value):
    record = LEAST | {"attempts": [{"outcome": "pass", "facts": value}], "health": None}
    rack.harness("import", rack.write("cells.json", [record]))
    assert rack.json("matrix")[0]["attempts"][0]["facts"] == value


def test_an_old_export_never_undoes_a_newer_record(rack):
    files = {
        o: rack.write(f"{o}.json", [LEAST | {"outcome": o}]) for o in ("pass", "hang", "error")
    }
    for outcome in ("pass", "hang", "pass", "error"):
        rack.harness("import", files[outcome])
    assert [one["outcome"] for one in rack.json("matrix", status=1)] == ["hang"]


def test_two_racks_phones_of_one_name_are_not_mixed_up(rack):
    rack.night(cell("hang in compile", case="test_é", facts={"device_id": "1"}))
    path = rack.write("b.json", [LEAST | {"run": "b", "facts": {"device_id": "2"}}])
    assert "--prefix" in rack.text("import", path, "--run", "latest", status=2)
    rack.harness("import", path, "--run", "latest", "--prefix", "b-")
    assert [one["device"] for one in rack.json("matrix", status=1)] == ["s23", "b-s23"]


@pytest.mark.parametrize("given", ["", "/results", f"/results/{NIGHTS[0]}"])
def test_a_folder_brings_its_plan_profiles_versions_and_artifacts(rack, given):
    source = Artifact("k.cl", "source", hashlib.sha256(b"kernel").hexdigest(), b"kernel")
    with Store(rack.folder / "rack2/results").writer(NIGHTS[0]) as writer:
        writer.add_plan([cell().key, cell(case="test_b").key])
        writer.add_profile("s23", Profile(Api.OPENCL, Facts(gpu="V3D")))
        writer.add_versions("engine", ["b", "a"])
        writer.add_cell(cell(artifacts=(source,)))
    rack.harness("import", f"rack2{given}")
    before = snapshot(rack.store.folder)
    rack.harness("import", f"rack2{given}", "results")
    assert snapshot(rack.store.folder) == before
    assert rack.store.artifact(NIGHTS[0], source) == b"kernel"
    assert rack.store.profiles(NIGHTS[0])["s23", "opencl"].facts.gpu == "V3D"
    assert rack.store.info(NIGHTS[0]).versions == {"engine": ("b", "a")}
    assert "1 cell never ran" in rack.text("matrix", status=3)


def test_an_api_that_may_be_a_typing_error_is_pointed_out(rack):
    path = rack.write("cells.json", [LEAST | {"api": "open cl"}, LEAST | {"api": "gles"}])
    said = rack.text("import", path)
    assert 'The API "open cl" of 1 cell is not one' in said
    assert "gles" not in said


def test_prune_deletes_old_runs_and_nothing_else(rack):
    runs = [rack.night(cell()) for _ in range(4)]
    kept = [rack.write(f"results/{n}", "") for n in ("notes/a", "samples/2020-01-01/run.jsonl")]
    assert "--keep" in rack.text("prune", status=2)
    assert "Would delete 2 runs" in rack.text("prune", "--keep", "2", "--dry-run")
    assert rack.store.runs() == runs
    rack.harness("prune", "--keep", "2")
    assert rack.store.runs() == runs[2:]
    assert all(path.exists() for path in kept)


def test_prune_keeps_what_either_limit_keeps_and_a_run_being_written(rack):
    runs = [rack.night(cell()) for _ in range(5)]
    now = datetime(2026, 3, 6, tzinfo=UTC)
    assert old_runs(rack.store, None, 3, now) == runs[:2]
    assert old_runs(rack.store, 4, 3, now) == runs[:1]
    with rack.store.writer(runs[0]) as writer:
        writer.add_command(["--resume"])
    assert old_runs(rack.store, None, 0.5, now) == runs[1:4]


def test_keywords_are_read_in_any_case(rack):
    typed = {"api": " OpenCL ", "outcome": "FAIL", "stage": "Compile", "stages": {"Load": "Pass"}}
    rack.harness("import", rack.write("typed.json", [LEAST | typed]))
    [found] = rack.json("matrix", status=1)
    assert (found["api"], found["outcome"], found["stage"]) == ("opencl", "fail", "compile")
    assert found["stages"]["load"] == "pass"


@pytest.mark.parametrize("order", [("crash", "pass"), ("pass", "crash")])
def test_a_failure_is_never_replaced_and_both_attempts_are_kept(rack, order):
    path = rack.write("c.json", [LEAST | {"run": one, "outcome": one} for one in order])
    rack.harness("import", path, "--run", "all")
    [found] = rack.json("matrix", status=1)
    assert [one["outcome"] for one in found["attempts"]] == ["crash", "pass"]
    assert rack.json("import", path, "--run", "all")["unchanged"] == 2


@pytest.mark.parametrize("order", [1, -1])
def test_a_cell_exported_again_after_its_retry_is_the_same_cell(rack, order):
    for attempts in ("error", "error, hang in load", "error, hang in load, pass")[::order]:
        rack.harness("import", rack.write("c.json", [cell_to_json(cell(attempts))]))
    [found] = rack.json("matrix")
    assert (found["flaky"], len(found["attempts"])) == (True, 3)


def test_two_gpus_under_one_name_are_refused_without_a_device_id(rack):
    files = [rack.write(f"{gpu}.json", [LEAST | {"facts": {"gpu": gpu}}]) for gpu in ("a", "b")]
    assert "--prefix" in rack.text("import", *files, status=2)


@pytest.mark.parametrize(
    ("last", "outcome", "flaky"),
    [("pass", "pass", True), ("error", "crash", False), ("unverified", "crash", False)],
)
def test_a_last_try_does_not_hide_a_failed_one(rack, last, outcome, flaky):
    tries = [{"outcome": "crash", "stage": "compile"}, {"outcome": last}]
    record = LEAST | {"outcome": last, "attempts": tries, "facts": {"model": "SM-S911B"}}
    path = rack.write("cells.json", [record])
    rack.harness("import", path)
    assert [(c.outcome, c.flaky) for c in rack.store.cells(NIGHTS[0])] == [(outcome, flaky)]
    assert [rule["verdict"] for rule in rack.json("allowlist", "test_é")["rules"]] == ["deny"]
    assert rack.json("import", path)["unchanged"] == 1
