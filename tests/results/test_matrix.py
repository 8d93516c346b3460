import csv
import io
import re
from dataclasses import fields
from xml.etree import ElementTree

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.report.exports import schema
from harness.report.markdown import escape
from harness.report.summary import load_summary
from harness.report.terminal import draw_matrix
from harness.report.text import fit, width_of, wrap
from harness.results.cell import Artifact, Cell, Measurement
from harness.results.profile import Facts
from tests.results.made import cell

CRASH = "crash in compile"
FORMATS = ["table", "markdown", "csv", "json", "junit"]
HOSTILE = "=1+1\x1b]0;title\x07\x9b2J\r\0\u202e\uffff]]><img src=x>|`[a](b)\n@all"
KNOWN = "- {case: 'test_known*', outcome: crash, reason: driver bug 7}"


def run_summary(store, run, colour=False):
    return draw_matrix(load_summary(store, run), 80, colour, brief=True)


@pytest.fixture
def mixed(rack):
    rack.write("cases/expectations.yaml", KNOWN)
    rack.night(
        cell(case="test_pass"),
        cell(device="cpu", case="test_pass", facts={"software": True, "gpu": "PoCL"}),
        cell("fail in allocation", case="test_new", message="out of memory", log="driver says"),
        cell(CRASH, case="test_known"),
        cell(case="test_known_fixed"),
        cell(f"{CRASH}, pass", case="test_flaky"),
        cell("error", case="test_error", message="offline"),
        cell("unsupported", case="test_half", message="no fp16"),
        cell("skipped", case="test_risky"),
    )
    return rack


def test_the_table_tells_every_kind_of_cell_apart_failures_first(mixed):
    text = mixed.text("matrix", status=1)
    in_order = [
        "Failed: 1 compile allocation execution test_new s23 (opencl) pass FAIL -",
        "fail in allocation: out of memory",
        "not GPU verdicts): 1 test_error",
        "Flaky: 1",
        "Unexpected passes: 1",
        "Known failures: 1",
        "known: driver bug 7",
        "Unsupported: 1",
        "Skipped: 1",
        "test_pass cpu*, s23 (opencl) pass pass pass",
        "s23 opencl - 3/5 2/3 2/2 1 FAILED cpu* opencl PoCL 1/1 1/1 1/1 1 pass",
        "* is a software driver",
    ]
    assert re.search(".*".join(map(re.escape, in_order)), text), text


def test_colour_adds_nothing_but_colour(mixed):
    plain, painted = (run_summary(mixed.store, mixed.store.resolve(), colour=c) for c in (0, 1))
    assert plain != painted
    assert re.sub(r"\x1b\[\d+m", "", painted) == plain


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize(
    ("attempts", "status"),
    [
        (["pass", "unsupported", "skipped", f"{CRASH}, pass"], 0),
        (["error", CRASH], 1),
        (["wrong in execution, pass"], 1),
        (["pass", "error"], 3),
        (["pass", "melted"], 3),
        (["unsupported", "skipped"], 3),
        ([], 3),
    ],
)
def test_exit_codes_are_the_same_in_every_format(rack, form, attempts, status):
    rack.night(*(cell(text, text) for text in attempts))
    assert rack.harness("matrix", "--format", form, status=status).out


@pytest.mark.parametrize("form", FORMATS)
def test_a_planned_cell_that_was_never_written_shows_in_every_format(rack, form):
    rack.night(cell(), planned=[cell(case="test_b")])
    printed = "".join(rack.harness("matrix", "--format", form, status=3))
    assert re.search("never ran|ended before this cell", printed)


def test_an_unfinished_run_stays_unfinished_in_a_spreadsheet_and_on_another_rack(rack):
    rack.night(cell(), planned=[cell(case="test_b")])
    printed = rack.harness("matrix", "--format", "csv", status=3).out
    assert [row["outcome"] for row in csv.DictReader(io.StringIO(printed))] == ["pass", "error"]
    exported = rack.write("cells.json", rack.json("matrix", "--missing", status=3))
    rack.harness("import", exported, "--results", "other")
    assert "Incomplete: 1 cell" in rack.text("matrix", "--results", "other", status=3)


def test_it_points_out_regressions_unasked(rack):
    rack.night(cell(case="test_b"))
    versions = [cell(version="zeta"), cell(CRASH, version="alpha")]
    run = rack.night(cell("hang in load", case="test_b"), *versions, versions=["zeta", "alpha"])
    text = " ".join(run_summary(rack.store, run).split())
    assert "Regressions: 2" in text
    assert re.search(r"test_a .* \(later version\) differs in version zeta -> alpha", text)
    assert "test_b s23 (opencl): pass -> hang in load (after a pass)" in text


def test_damage_to_an_older_run_does_not_hide_this_one(rack):
    (rack.store.path(rack.night(cell())) / "cells.jsonl").write_text("x\nx\n")
    rack.night(cell())
    assert "is damaged, and is left out" in rack.text("matrix", status=3)


@pytest.mark.parametrize("devices", [2, 100])
@pytest.mark.parametrize("name", ["phone-", "机架上的一部名字很长很长的手机-" * 3], ids=len)
def test_any_rack_fits_eighty_columns_a_short_summary_and_a_pull_request(rack, devices, name):
    def night(attempts):
        return rack.night(
            *(
                cell(
                    "unsupported" if d == 1 else attempts if c % 2 else "pass",
                    f"{name}{d}",
                    f"cases/{'deep/' * 15}test_{c}",
                    message=f"{d} " + "word " * 60,
                    facts={"gpu": "llvmpipe (LLVM 15.0.6, 256 bits)", "driver": attempts},
                )
                for d in range(devices)
                for c in range(12)
            )
        )

    night("pass")
    brief = run_summary(rack.store, night(CRASH))
    assert len(brief.splitlines()) < 350
    for text in (brief, rack.harness("matrix", status=1).out, rack.harness("diff", status=1).out):
        assert max(map(width_of, text.splitlines())) <= 80
    for command in ("matrix", "diff"):
        assert len(rack.harness(command, "--format", "markdown", status=1).out.encode()) < 65_536


@pytest.fixture
def hostile(rack):
    for attempts in ("pass", CRASH):
        texts = dict.fromkeys(["message", "log", "build_log", "version", "api"], HOSTILE)
        facts = {"gpu": HOSTILE, "driver": HOSTILE + attempts}
        rack.night(cell(attempts, HOSTILE, HOSTILE, facts=facts, **texts))
    return rack


def test_device_text_puts_no_control_character_into_any_output(hostile):
    outputs = [hostile.harness("matrix", "--format", form, status=1) for form in FORMATS]
    outputs += [hostile.harness("diff", "--format", f, status=1) for f in ("table", "markdown")]
    outputs += [hostile.harness("explain", "img"), hostile.harness("accept", "--dry-run")]
    outputs.append(hostile.harness("diff", "gpu=x", "gpu=y", status=2))
    for printed in outputs:
        assert "".join(printed).replace("\n", "").isprintable()
    assert hostile.json("matrix", status=1)[0]["log"] == HOSTILE


def test_csv_holds_no_formula(hostile):
    printed = hostile.harness("matrix", "--format", "csv", status=1).out
    [row] = csv.DictReader(io.StringIO(printed))
    assert {row[name][:5] for name in ("case", "device", "message", "gpu")} == {"'=1+1"}
    assert (row["outcome"], row["compile"], row["execution"]) == ("crash", "crash", "")


def test_junit_is_valid_whatever_the_logs_hold(hostile):
    root = ElementTree.fromstring(hostile.harness("matrix", "--format", "junit", status=1).out)
    assert "]]><img src=x>" in root.find("testsuite/testcase/system-out").text


def test_junit_is_red_where_the_job_is_and_green_only_for_a_pass(mixed):
    root = ElementTree.fromstring(mixed.harness("matrix", "--format", "junit", status=1).out)
    totals = [root.get(name) for name in ("tests", "failures", "errors", "skipped")]
    assert totals == ["9", "1", "1", "4"]
    [failed] = root.findall(".//failure/..")
    assert (failed.get("classname"), failed.get("name")) == ("s23", "test_new [opencl]")


def test_markdown_shows_text_as_text():
    assert escape("a|b <i> [x](y) *z* _u_ test_a\n`c`") == (
        r"a\|b &lt;i&gt; \[x\](y) \*z\* \_u\_ test_a \`c\`"
    )
    assert not re.search(r"@a|#1|://|www\.", escape("@all #1 http://x www.x.org"))


def test_json_fits_the_schema_which_knows_every_field(mixed):
    extras = {
        "measurements": (Measurement("time", 1.5, "ms", (1.0, 2.0), "lower"),),
        "artifacts": (Artifact("k.cl", "source", "0" * 64),),
    }
    mixed.night(cell("error, hang in load", facts=Facts(gpu="V3D", ram_bytes=1), **extras))
    published = mixed.json("matrix", "--schema")
    jsonschema.Draft202012Validator.check_schema(published)
    for run in mixed.store.runs():
        jsonschema.validate(cells := mixed.json("matrix", run, status=1), published)
    for spoilt in ({"outcome": None}, {"stages": {"load": 1}}, {"attempts": [{}]}, {"run": ""}):
        assert not jsonschema.Draft202012Validator(published).is_valid([cells[0] | spoilt])
    known = {name for part in ("cell", "attempt") for name in schema()["$defs"][part]["properties"]}
    assert known == set(cells[0]) == {part.name for part in fields(Cell)} - {"extra"}
    assert set(schema()["$defs"]["cell"]["properties"]["facts"]["properties"]) == set(Facts())


def test_where_narrows_the_run_or_says_what_there_is(mixed):
    assert [one["device"] for one in mixed.json("matrix", "--where", "software=true")] == ["cpu"]
    assert "device are: cpu, s23" in mixed.text("matrix", "--where", "device=x", status=2)


@given(st.text(), st.integers(12, 40))
def test_any_text_fits_its_width(text, width):
    assert width_of(fit(text, width)) == width
    assert all(width_of(line) <= width for line in wrap(text, width, 2, 2, most=3))


def test_cells_from_a_real_driver_fit_the_schema(project, rack):
    project.cases(
        """
        def test_good(opencl):
            scale(opencl)
            opencl.record("size", np.int64(8), "floats")

        def test_bad(opencl):
            opencl.compile("kernel void broken(")
        """
    )
    project.pytest(status=1)
    cells = rack.json("matrix", status=1)
    assert [(one["outcome"], len(one["attempts"])) for one in cells] == [("pass", 1), ("fail", 2)]
    jsonschema.validate(cells, schema())


def test_an_unverified_cell_is_no_pass_in_any_format_and_fails_no_job(rack):
    rack.write("cases/expectations.yaml", KNOWN)
    why = "read an output and check it"
    rack.night(cell("unverified in execution", case="test_known", message=why))
    text = rack.text("matrix")
    assert f"pass pass unverified unverified in execution: {why}" in text
    assert "s23 opencl - 1/1 1/1 0/1 1 unverified" in text
    assert text.endswith(": 1 unverified.")
    assert "### Unverified" in rack.text("matrix", "--format", "markdown")
    (row,) = csv.DictReader(io.StringIO(rack.harness("matrix", "--format", "csv").out))
    assert row["outcome"] == "unverified"
    junit = ElementTree.fromstring(rack.harness("matrix", "--format", "junit").out)
    assert junit.find(".//skipped").get("type") == "unverified"
    jsonschema.validate(rack.json("matrix"), schema())
