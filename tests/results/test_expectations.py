from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.errors import InputError
from harness.results.accept import entries_for
from harness.results.expectations import (
    Expectations,
    judge,
    load_expectations,
    parse_expectations,
)
from harness.yamlfile import parse_yaml
from tests.results.made import cell

CRASH, WRONG = "crash in compile", "wrong in execution"
PHONE = {"family": "Adreno", "gpu": "Adreno 740", "driver": "512.503.0", "android": "14"}
FILE = "cases/expectations.yaml"
KNOWN = """\
# Ours.
expectations:
  - case: "*::test_a"   # all its parameters
    where: {family: Adreno, driver: ">=512.500, <512.600", android: [13, 14]}
    outcome: crash
    stage: compile
    reason: the compiler aborts
"""


def parsed(text):
    return Expectations(parse_expectations(parse_yaml(text, Path("expectations.yaml"))))


@pytest.mark.parametrize(
    ("attempts", "facts", "verdict", "red"),
    [
        (CRASH, {}, "known failure", False),
        (CRASH, {"driver": "512.600.0"}, "failed", True),
        (CRASH, {"driver": None}, "failed", True),
        (CRASH, {"android": "15"}, "failed", True),
        ("crash in execution", {}, "failed", True),
        ("hang in compile", {}, "failed", True),
        ("fallback", {}, "failed", True),
        ("pass", {}, "unexpected pass", False),
        ("pass", {"family": "Mali"}, "pass", False),
        ("error, pass", {"family": "Mali"}, "pass", False),
        ("hang in compile, pass", {}, "flaky", False),
        ("crash in execution, hang in execution", {}, "failed", True),
        ("crash in execution, skipped", {}, "failed", True),
        (f"{WRONG}, pass", {}, "failed", True),
        (f"{CRASH}, {WRONG}", {}, "failed", True),
        (f"pass, {WRONG}", {}, "failed", True),
        ("error", {}, "error", True),
        ("melted", {}, "unknown outcome", True),
        ("melted, pass", {}, "unknown outcome", True),
        ("unsupported", {}, "unsupported", False),
        ("skipped", {}, "skipped", False),
    ],
)
def test_verdicts(attempts, facts, verdict, red):
    found = judge(cell(attempts, case="x.py::test_a[1]", facts=PHONE | facts), parsed(KNOWN))
    assert (found, found.fails_job) == (verdict, red)


def test_a_known_flake_may_pass_or_fail_but_not_give_wrong_values():
    known = parsed("- {case: test_a, where: 'device=s23', flaky: yes, reason: heat}")
    verdicts = [judge(cell(attempts), known) for attempts in ("pass", CRASH, WRONG)]
    assert verdicts == ["pass", "known failure", "failed"]


def test_a_message_narrows_an_entry():
    known = parsed("- {case: test_a, outcome: [fail, crash], message: '-3', reason: r}")
    assert judge(cell(CRASH, message="returned -3"), known) == "known failure"
    assert judge(cell(CRASH, message="returned -4"), known) == "failed"


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("    reason: the compiler aborts\n", "", ':3: this expectation lacks the key "reason"'),
        ("    outcome: crash\n", "", ':3: this expectation lacks the key "outcome"'),
        ("outcome: crash", "outcome: error", ':5: "error" cannot be expected'),
        ("outcome: crash", "outcome: crsh", 'Did you mean "crash"?'),
        ("outcome: crash", "outcome: []", ":5: "),
        ("stage: compile", "stage: compiel", ":6: "),
        ("stage: compile", "family: Mali", 'Put it under "where"'),
        ("{family", "{famly", ':4: "where" has an unknown key "famly"'),
        ("[13, 14]", "[13, '>14']", "not both"),
        ("[13, 14]", "[]", ":4: "),
        ("where: {", "where: famly=x #", ':4: "where" has an unknown key "famly"'),
        ("where: {", "where: Mali #", ':4: "Mali" is not a selector'),
        ("expectations:", "expectation:", ":2: "),
    ],
)
def test_mistakes_give_the_line_and_the_fix(old, new, complaint):
    with pytest.raises(InputError) as caught:
        parsed(KNOWN.replace(old, new))
    assert complaint in str(caught.value)


def test_no_file_and_an_empty_one_expect_nothing(rack):
    assert list(load_expectations(None, Path("absent"), rack.write("empty", "# none\n"))) == []
    rack.night(cell())
    assert "no such file" in rack.text("matrix", "--expectations", "typo.yaml", status=2)


@pytest.mark.parametrize(
    "before",
    [
        None,
        "",
        "# Mine.",
        "# Mine.\nexpectations: []  # yet\n",
        "[]\n",
        "---\nexpectations:\n",
        KNOWN,
        KNOWN.rstrip(),
        KNOWN.replace("\n", "\r\n"),
        KNOWN.replace("\n  ", "\n"),
        KNOWN.replace("expectations:\n", "").replace("\n  ", "\n") + "# The end.\n",
    ],
)
def test_accept_turns_the_job_green_keeps_comments_and_is_safe_to_repeat(rack, before):
    if before is not None:
        rack.write(FILE, before)
    rack.night(cell(CRASH, facts=PHONE), cell(f"{CRASH}, {WRONG}", "pi"), cell(case="test_b"))
    rack.harness("matrix", status=1)
    assert "Accepted 2 failures" in rack.text("accept")
    rack.harness("matrix")
    written = Path(FILE).read_bytes().decode()
    assert all(line.partition("#")[2] in written for line in (before or "").splitlines())
    assert written.count("\r\n") in (0, written.count("\n"))
    assert "no failure or lost cell" in rack.text("accept")
    assert Path(FILE).read_bytes().decode() == written


def test_accept_excuses_no_more_than_it_saw(rack):
    rack.night(cell(CRASH, facts=PHONE), cell(CRASH, "twin", facts=PHONE))
    assert "2 failures as 1 entry" in rack.text("accept", "--reason", "bug #7: see")
    [entry] = known = load_expectations(Path(FILE))
    assert entry.reason == "bug #7: see"
    others = [
        cell("hang in compile", facts=PHONE),
        cell(CRASH, facts=PHONE, api="vulkan"),
        cell(CRASH, facts=PHONE | {"gpu": "Adreno 750"}),
        cell(CRASH, facts=PHONE, case="test_ab"),
    ]
    assert {judge(one, known) for one in others} == {"failed"}


def test_accept_names_the_device_when_its_twin_passes(rack):
    rack.night(cell(CRASH, facts=PHONE), cell("pass", "twin", facts=PHONE))
    assert "device: s23" in rack.text("accept", "--dry-run")
    assert not Path(FILE).exists()


def test_accept_never_takes_an_error_and_points_out_stale_entries(rack):
    rack.write(FILE, KNOWN)
    rack.night(cell("error"), cell("melted", "pi"), cell(case="x.py::test_a", facts=PHONE))
    text = rack.text("accept")
    assert "Not accepted: 2 cells" in text
    assert "expectations.yaml:3: *::test_a passed" in text
    assert Path(FILE).read_text() == KNOWN


def test_accept_names_the_file_that_it_cannot_write(rack):
    rack.night(cell("crash in compile"))
    said = rack.text("accept", "--expectations", "/proc/known.yaml", status=2)
    assert "/proc/known.yaml: cannot be written" in said


def test_accept_leaves_a_file_alone_that_it_cannot_add_to(rack):
    text = "[{case: x, outcome: hang, reason: r}]\n"
    rack.write(FILE, text)
    rack.night(cell(CRASH))
    assert "--dry-run" in rack.text("accept", status=2)
    assert Path(FILE).read_text() == text


NAMES = st.text(min_size=1, max_size=12).filter(str.strip)


@given(
    NAMES, NAMES | st.sampled_from(["no", "~", "0.10", "<b>", ">= 1, <2", " <1", "a|b"]), st.text()
)
def test_any_names_survive_being_accepted(case, name, message):
    failure = cell(CRASH, name, case, version=name, message=message)
    assert judge(failure, parsed(entries_for([failure], [failure], None).text)) == "known failure"


def test_the_example_in_the_docs_is_valid():
    page = (Path(__file__).parents[2] / "docs/how-to/known-failures.md").read_text()
    known = parsed(page.partition("```yaml\n")[2].partition("```")[0])
    failure = cell(CRASH, case="cases/test_llm.py::test_prefill[int4]", facts=PHONE)
    assert judge(failure, known) == "known failure"


def test_a_long_run_of_spaces_is_read_or_refused_and_does_not_hang(rack):
    rack.night(cell("fail in compile", facts={"driver": "2"}))
    entry, gap = "- case: test_a\n  reason: r\n  outcome: fail\n  where: ", " " * 900_000
    rack.write("cases/expectations.yaml", f"{entry}{{driver: '>1{gap}1'}}")
    assert "1 known failure" in rack.text("matrix")
    rack.write("cases/expectations.yaml", f"{entry}driver=1{gap}1")
    assert "10,000 characters" in rack.text("matrix", status=2)
