import csv
import io
import json
import re
import shutil
from collections import Counter
from xml.etree import ElementTree

import jsonschema
import pytest

from harness.cli import main
from harness.errors import InputError
from harness.report.badge import badge
from harness.report.exports import write_csv, write_json
from harness.report.redact import Redactor
from harness.report.site import Options, build_site
from harness.report.site.details import LOG_LIMIT, shortened
from harness.report.site.public import Public
from harness.results.cell import Api, Measurement, Stage
from harness.results.diff import Diff
from harness.results.expectations import Verdict
from harness.results.private import Private
from harness.results.profile import Facts, Profile
from tests.report.site.rack import artifact, cell, run_id, seen, store_of, write_rack

WITH_SOURCE = Options(source=True)


def contents(site):
    files = (path for path in site.rglob("*") if path.is_file())
    return {str(path.relative_to(site)): path.read_text() for path in files}


def test_exports_hold_the_latest_run_and_match_their_schema(site):
    cells = json.loads((site / "cells.json").read_text())
    jsonschema.validate(cells, json.loads((site / "cell.schema.json").read_text()))
    assert {one["run"] for one in cells} == {run_id(3)}
    with (site / "cells.csv").open() as file:
        assert [row["outcome"] for row in csv.DictReader(file)] == [c["outcome"] for c in cells]
    assert "### Regressions: 2" in (site / "summary.md").read_text()
    label = ElementTree.parse(site / "badge.svg").getroot().get("aria-label")
    assert label == "GPU matrix: 21 pass, 3 fail, 2 regressions, 1 lost, 1 flaky"


@pytest.mark.parametrize("source", [False, True])
def test_like_cells_keep_their_own_fields(tmp_path, source):
    def timed(number, *failure):
        started = f"2026-12-01T02:00:0{number}Z"
        times = {Stage.COMPILE: number / 8}
        own = {"served": number, "duration": number / 4, "health": {"ram": number, "a": "skunk"}}
        return seen(*failure, started=started, times=times, **own)

    cells = [cell(0, "a", f"=skunk[{n}]", timed(n), case_hash=f"skunk {n}") for n in (2, 0, 1)]
    cells += [cell(0, "a", f"f{n}", timed(n, "fail", "compile", "skunk")) for n in (4, 5)]
    cells += [cell(0, "a", f"g{n}", timed(n, "hang", "load"), timed(3)) for n in (1, 2)]
    for at, name in enumerate(["ram", "serial", "skunk"]):
        cells.append(cell(0, "a", f"plain{at}", seen(health={name: 5}), case_hash=None))
    cells.append(cell(0, "a", "imported", seen(started="at /home/carol")))
    private = Private(words=("skunk",))
    options = Options(source=source, private=private)
    build_site(store_of(tmp_path / "results", cells), tmp_path / "site", options)
    shown = list(map(Public(Redactor(private), source=source).cell, cells))
    for name, write in (("cells.json", write_json), ("cells.csv", write_csv)):
        write(shown, expected := io.StringIO())
        assert (tmp_path / "site" / name).read_text() == expected.getvalue()
        assert "skunk" not in expected.getvalue()
    shards = "".join(text for name, text in contents(tmp_path / "site").items() if "data/" in name)
    for number in (4, 5):
        assert f'"times":{{"compile":{number / 8}}},"health":{{"ram":{number},' in shards


def colours(svg):
    names = {"#1a7f45": "green", "#c9282d": "red", "#946800": "amber", "#566070": "grey"}
    return " ".join(names[fill] for fill in re.findall(r"#\w{6}", svg) if fill in names)


@pytest.mark.parametrize(
    ("counts", "diff", "expected"),
    [
        ({"pass": 9, "skipped": 1}, Diff(), "green"),
        ({"pass": 9, "failed": 1}, Diff(), "red"),
        ({"pass": 9, "unverified": 1}, Diff(), "green grey"),
        ({"pass": 9, "known failure": 1}, Diff(), "green grey"),
        ({"pass": 9, "flaky": 1}, Diff(), "green grey"),
        ({"unverified": 1, "known failure": 1}, Diff(), "grey"),
        ({"pass": 9, "error": 1, "known failure": 1}, Diff(unanswered=1), "amber grey"),
        ({"pass": 9}, Diff(doubts=["cut off"]), "amber"),
        ({"skipped": 1, "unsupported": 1}, Diff(), "grey"),
    ],
)
def test_the_badge_has_the_jobs_colour_and_only_passes_are_green(counts, diff, expected):
    drawn = badge(Counter({Verdict(name): count for name, count in counts.items()}), diff)
    assert colours(drawn) == expected


def test_cells_that_never_ran_are_in_the_exports_and_a_fix_does_not_drown_them(tmp_path):
    cells = [cell(0, "a", "x", seen("crash", "compile")), cell(1, "a", "x")]
    store = store_of(tmp_path / "results", [*cells, cell(1, "a", "y", seen("hang", "load"))])
    with store.writer(run_id(1)) as writer:
        writer.add_plan([cell(1, "dead", "x").key])
    build_site(store, tmp_path / "site")
    files = contents(tmp_path / "site")
    assert [one["outcome"] for one in json.loads(files["cells.json"])] == ["pass", "hang", "error"]
    assert '"dead","opencl","","","error"' in files["cells.csv"]
    assert "1 regression, 1 fix and 1 cell without an answer." in files["index.html"]


def test_a_feature_that_went_away_turns_the_badge_red(tmp_path):
    cells = [cell(0, "a", "x"), cell(1, "a", "x", seen("unsupported")), cell(1, "a", "y")]
    build_site(store_of(tmp_path / "results", cells), tmp_path / "site")
    drawn = ElementTree.parse(tmp_path / "site/badge.svg").getroot()
    assert drawn.get("aria-label") == "GPU matrix: 1 pass, 1 regression"
    assert colours((tmp_path / "site/badge.svg").read_text()) == "red"


def test_nothing_private_is_in_any_file_and_devices_stay_apart(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOGNAME", "carol")
    inventory = "devices:\n  a: {adb: qwertyuiop}\n  b: {ssh: dave@cellar}\n"
    (tmp_path / "devices.yaml").write_text(inventory)
    secrets = ["qwertyuiop", "dave", "cellar", "carol", "R5CT11AAAA", "R5CT22BBBB", "Skunk"]
    text = " ".join([*secrets, f"{tmp_path}/a.cl", "/opt/hush/b.cl"])
    found = (Measurement(text, 1.0, text, limit=text), Measurement(text, 1.0, text))
    failure = seen(
        "fail", "compile", text, log=text, build_log=text, backtrace=text, notes=(text,),
        measurements=found, artifacts=(artifact(text, text.encode()),), extra={"later": [text]},
    )  # fmt: skip
    cells = [
        cell(
            night, device, "/opt/hush/a.py::b[carol]", *attempts, version=f"dave-{version}",
            facts={"os": f"{text} {night}", "android": str(night)},
        )
        for night, attempts in enumerate([[seen()], [failure, failure]])
        for device in ("s23-R5CT11AAAA", "s23-R5CT22BBBB", "cellar")
        for version in (1, 2)
    ]  # fmt: skip
    with store_of("results", cells).writer(run_id(1)) as writer:
        writer.add_profile("cellar", Profile(Api.OPENCL, Facts(os=text), raw={"x": text}))
        writer.add_command(["pytest", text])
    assert main(["report", "--source", "--hide", "skunk"]) == 0
    files = contents(tmp_path / "site")
    for secret in [*secrets, str(tmp_path), "hush"]:
        assert [name for name, held in files.items() if secret in held] == [], secret
    devices = {one["device"] for one in json.loads(files["cells.json"])}
    assert devices == {"s23-[serial]", "s23-[serial]-2", "[host]"}


def test_a_serial_learnt_later_leaves_the_logs_of_earlier_runs(tmp_path):
    store = store_of(tmp_path / "results", [cell(0, "a", "x", seen(log="on R5CT11AAAA"))])
    build_site(store, tmp_path / "site", WITH_SOURCE)
    assert "R5CT11AAAA" in str(contents(tmp_path / "site"))
    store_of(store.folder, [cell(1, "R5CT11AAAA", "x")])
    build_site(store, tmp_path / "site", WITH_SOURCE)
    assert "R5CT11AAAA" not in str(contents(tmp_path / "site"))


def test_a_kernel_saved_as_utf16_is_shown_as_text_and_redacted(tmp_path):
    kernel = artifact("k.cl", "// on R5CT11AAAA\r\nkernel void k() {}".encode("utf-16"))
    store = store_of(tmp_path / "results", [cell(0, "R5CT11AAAA", "x", seen(artifacts=(kernel,)))])
    build_site(store, tmp_path / "site", WITH_SOURCE)
    published = str(contents(tmp_path / "site"))
    assert "kernel void k() {}" in published
    assert "R5CT11AAAA" not in published


def test_the_default_has_no_source_and_removes_what_an_earlier_build_published(tmp_path):
    secret = "secret_sauce"
    texts = dict.fromkeys(["log", "build_log", "backtrace", "kernel"], secret)
    failure = seen(
        "crash", "compile", secret, **texts, caught=(secret,), notes=(secret,), signal="SIGABRT",
        artifacts=(artifact(secret, secret.encode()),), extra={"later": secret},
    )  # fmt: skip
    store = store_of(tmp_path / "results", [cell(0, "a", "x"), cell(1, "a", "x", failure, failure)])
    build_site(store, tmp_path / "site", WITH_SOURCE)
    assert secret in str(contents(tmp_path / "site"))
    build_site(store, tmp_path / "site")
    assert secret not in str(contents(tmp_path / "site"))
    assert json.loads(contents(tmp_path / "site")["cells.json"])[0]["message"] == "SIGABRT"


def test_a_benchmark_gives_away_its_kernel_only_with_source(tmp_path):
    def timed(seconds):
        samples = tuple(seconds * (1 + n / 1000) for n in range(20))
        names = ("secret_sauce time", "secret_spice time", "latency")
        return seen(
            measurements=tuple(Measurement(n, seconds, "s", samples, "lower") for n in names)
        )

    cells = [cell(night, "a", "x", timed(took)) for night, took in enumerate([1, 9])]
    cells += [cell(1, "a", "y", timed(took), version=str(took)) for took in (1, 9)]
    cells.append(cell(1, "s23-R5CT11AAAA", "/srv/secret_stash/z.cl", timed(1)))
    store = store_of(tmp_path / "results", cells)
    build_site(store, tmp_path / "site")
    files = contents(tmp_path / "site")
    assert [name for name, text in files.items() if "secret_s" in text] == []
    assert [name for name, text in files.items() if "R5CT11AAAA" in text] == []
    assert "kernel 1 time 1 s" in files["summary.md"]
    names = [one["name"] for one in json.loads(files["cells.json"])[0]["measurements"]]
    assert names == ["kernel 1 time", "kernel 2 time", "latency"]
    assert "--source" in files["summary.md"]
    build_site(store, tmp_path / "site", WITH_SOURCE)
    assert "secret_sauce time" in contents(tmp_path / "site")["cells.json"]


def test_no_source_hides_a_message_that_was_accepted_as_a_reason(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    store_of(tmp_path / "results", [cell(0, "a", "x", seen("fail", "compile", "secret_sauce"))])
    assert main(["accept"]) == main(["report", "--no-source"]) == 0
    assert "secret_sauce" in (tmp_path / "cases/expectations.yaml").read_text()
    assert "1 known failure" in (tmp_path / "site/summary.md").read_text()
    assert "sauce" not in str(contents(tmp_path / "site"))


def test_a_new_expectation_rebuilds_the_runs_that_it_covers(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    broken = seen("fail", "compile", "no")
    cells = [cell(0, "a", "x", seen()), cell(1, "a", "x", broken), cell(2, "a", "x", broken)]
    store_of(tmp_path / "results", cells)
    assert main(["report"]) == main(["accept"]) == main(["report"]) == 0
    assert "3 runs (2 new or changed)" in capsys.readouterr().out
    assert main(["report", "--out", "fresh"]) == 0
    assert contents(tmp_path / "site") == contents(tmp_path / "fresh")


def test_a_serial_is_hidden_also_where_it_is_a_number(tmp_path):
    numbered = seen(extra={"rack": {"serial": 55667788, "deviceUUID": [99887766]}})
    cells = [cell(0, "a", "x", numbered, facts={"serial": 55667788})]
    build_site(store_of(tmp_path / "results", cells), tmp_path / "site")
    text = str(contents(tmp_path / "site"))
    assert ("55667788" in text, "99887766" in text) == (False, False)


def test_adding_a_night_reads_only_that_night_and_equals_a_full_build(tmp_path):
    store, site = write_rack(tmp_path / "results"), tmp_path / "site"
    assert build_site(store, site).read == 4
    store_of(store.folder, [cell(4, "new", "a")])
    assert build_site(store, site).read == 1
    store_of(store.folder, [cell(1, "s23", "imported later")])
    assert build_site(store, site).read == 1
    build_site(store, tmp_path / "fresh")
    assert contents(site) == contents(tmp_path / "fresh")

    for shard in (site / "data").iterdir():
        shard.write_text("cut short")
    build_site(store, site)
    assert contents(site) == contents(tmp_path / "fresh")


def test_pruning_cannot_give_one_device_the_history_of_another(tmp_path):
    cells = [cell(0, "R5CT11AAAA", "a"), cell(1, "R5CT22BBBB", "a"), cell(2, "R5CT11AAAA", "a")]
    store = store_of(tmp_path / "results", cells)
    build_site(store, tmp_path / "site")
    shutil.rmtree(store.path(run_id(0)))
    build_site(store, tmp_path / "site")
    build_site(store, tmp_path / "fresh")
    assert contents(tmp_path / "site") == contents(tmp_path / "fresh")


def test_a_failed_build_leaves_the_old_site_whole(tmp_path):
    store = store_of(tmp_path / "results", [cell(0, "a", "x")])
    build_site(store, tmp_path / "site")
    before = contents(tmp_path / "site")
    store_of(store.folder, [cell(1, "a", "y"), cell(2, "a", "z")])
    damaged = store.path(run_id(2)) / "cells.jsonl"
    damaged.write_text("{]\n" + damaged.read_text())
    for out in ("site", "never"):
        with pytest.raises(InputError, match=r"cells\.jsonl:1"):
            build_site(store, tmp_path / out)
    assert contents(tmp_path / "site") == before
    assert not (tmp_path / "never").exists()


def test_other_files_are_neither_deleted_nor_overwritten(tmp_path):
    store, site = store_of(tmp_path / "results", [cell(0, "a", "x")]), tmp_path / "site"
    theirs = {"CNAME": "a", "data/mine.js": "b", ".git/HEAD": "c", "index.html": "d"}
    for name, text in theirs.items():
        (site / name).parent.mkdir(parents=True, exist_ok=True)
        (site / name).write_text(text)
    with pytest.raises(InputError, match=r"index\.html: is in the way"):
        build_site(store, site)
    assert contents(site) == theirs

    (site / "index.html").unlink()
    del theirs["index.html"]
    build_site(store, site)
    (tmp_path / "outside").touch()
    manifest = json.loads((site / "harness-site.json").read_text())
    manifest["files"] += ["../outside", str(tmp_path / "outside"), ".git/HEAD"]
    (site / "harness-site.json").write_text(json.dumps(manifest))
    build_site(store, site)
    assert contents(site).items() >= theirs.items()
    assert (tmp_path / "outside").exists()


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--results", "nowhere"], "there are no runs here"),
        (["--out", "file"], "file: is not a plain folder"),
        (["--last", "0"], "Give 1 or more"),
        (["--inventory", "gone.yaml"], "gone.yaml"),
    ],
)
def test_bad_arguments_are_refused(tmp_path, monkeypatch, capsys, arguments, complaint):
    monkeypatch.chdir(tmp_path)
    store_of("results", [cell(0, "a", "x")])
    (tmp_path / "file").touch()
    assert main(["report", *arguments]) == 2
    assert complaint in capsys.readouterr().err
    assert not (tmp_path / "site").exists()


def test_the_command_keeps_the_last_runs_and_ends_on_where_the_site_is(tmp_path, capsys):
    store = write_rack(tmp_path / "results")
    arguments = ["--results", str(store.folder), "--out", str(tmp_path / "site"), "--last", "2"]
    assert main(["report", *arguments]) == 0
    assert capsys.readouterr().out.splitlines()[-1] == str(tmp_path / "site/index.html")
    held = contents(tmp_path / "site")
    [index] = re.findall(r'data-index="(.*?)"', held["index.html"])
    assert re.findall(r'"id":"(.*?)"', held[index]) == [run_id(2), run_id(3)]


def test_a_long_log_keeps_its_start_and_end():
    log = shortened("first\n" + "middle\n" * LOG_LIMIT + "last")
    assert len(log) < LOG_LIMIT + 50
    assert {line for line in log.splitlines() if "left out" not in line} == {
        *("first", "middle", "last")
    }
