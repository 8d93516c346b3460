"""Logs as people save and paste them, the command, and the limits that every rule keeps."""

import gzip
import io
import itertools
import json
import re
import sys
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.cli import main
from harness.triage import (
    Finding,
    calls,
    clues,
    evidence,
    frames,
    processes,
    qualifiers,
    text,
    triage,
    triage_text,
    weigh,
)
from harness.triage.rules import HARMLESS, RULES, vocabulary
from harness.triage.table import Sieve, Table, fixed_parts

LOG = "démarrage\nvkCreateComputePipelines failed -3\nAborted\n"
CAUSE = "vkCreateComputePipelines failed -3 (-3 is VK_ERROR_INITIALIZATION_FAILED)"
PATTERNS = [pattern for row in (*RULES, *HARMLESS) for pattern in row.patterns]


@pytest.fixture
def command(tmp_path, capsys):
    def run(data, *options):
        path = tmp_path / "a log.txt"
        path.write_bytes(data)
        return main(["triage", str(path), *options]), *capsys.readouterr()

    return run


@pytest.mark.parametrize(
    "data",
    [
        *(LOG.encode(name) for name in ("utf-8", "utf-8-sig", "cp1252", "utf-32")),
        *(LOG.replace("\n", "\r\n").encode(f"utf-16{end}") for end in ("", "-le", "-be")),
        f"\ufeff{LOG}".encode("utf-16-be"),
        LOG.encode("utf-16") + b"x",
        b"begun in UTF-8\n" * 9000 + LOG.encode("utf-16-le"),
        LOG.replace("failed", "\x1b[1;31mfailed\x1b[0m").encode(),
        LOG.replace(" ", "\xa0").encode(),
        LOG.replace("\n", "\r\r\n").encode(),
        LOG.rstrip().encode(),
    ],
    ids=itertools.count(),
)
def test_a_log_reads_the_same_however_it_was_saved(command, data):
    status, out, _ = command(data, "--format", "json")
    found = json.loads(out)
    assert (status, list(found)) == (1, ["outcome", "stage", "cause", "advice"])
    assert (found["outcome"], found["stage"], found["cause"]) == ("crash", "compile", CAUSE)


@pytest.mark.parametrize("data", [b"", b"ERROR: no tuning file\n"])
def test_no_failure_is_all_null_and_claims_no_pass(command, data):
    status, out, _ = command(data, "--format", "json")
    assert (status, set(json.loads(out).values())) == (0, {None})
    assert "does not prove" in command(data)[1]


def test_the_command_guesses_and_says_so(command):
    status, out, _ = command(b"Error: inference failed with 3", "--format", "json")
    assert (status, json.loads(out)["stage"]) == (1, "execution")
    assert json.loads(out)["advice"].startswith("The stage is a guess.")


def test_the_table_keeps_a_logs_control_characters_from_the_terminal(command):
    out = command(b"clFinish failed \x1b]0;title\x07")[1]
    assert out.startswith("outcome  fail\nstage    execution\ncause    clFinish failed \\x1b]0;")
    assert not re.search("[\x1b\x07]", out)


def test_a_dash_reads_standard_input(monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(LOG.encode("utf-16"))))
    assert main(["triage", "-"]) == 1
    assert "stage    compile" in capsys.readouterr().out


def test_an_archive_is_refused_and_not_called_harmless(command):
    status, out, err = command(gzip.compress(LOG.encode()))
    assert (status, out) == (2, "")
    assert "a log.txt: this is not text (gzip)" in err


@pytest.mark.parametrize("name", ["absent.log", "."])
def test_what_cannot_be_read_is_bad_input(tmp_path, capsys, name):
    assert main(["triage", str(tmp_path / name)]) == 2
    assert str(tmp_path) in capsys.readouterr().err


@pytest.mark.parametrize("end", ["\n", " "])
def test_memory_stays_flat_for_many_lines_and_for_one(end):
    clues.is_ordinary(text.Piece("setting up", 0, 10))

    def peak(count):
        filler = (f"step {number} {'.' * 900}{end}" for number in range(count))
        clues.read.cache_clear()
        tracemalloc.start()
        try:
            assert triage_text(itertools.chain(filler, [LOG])).stage == "compile"
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(1200) - peak(600) < 200_000


@settings(max_examples=15)
@given(st.integers(text.WINDOW - 100, text.WINDOW + text.MARGIN), st.integers(1, 3000))
def test_a_message_counts_wherever_a_long_line_is_cut(offset, size):
    def found(message):
        line = f"{'.' * offset} {message} {'.' * 3000}"
        return triage_text(line[at : at + size] for at in range(0, len(line), size))

    assert "\x1b" not in found("\x1b[31mclBuildProgram\x1b[0m failed -11").cause
    assert "clBuildProgram failed -11" in found("clBuildProgram failed -11").cause
    assert found("Failed to allocate pinned memory (ErrorOutOfDeviceMemory)") == Finding()


WORDS = sorted(
    {part for pattern in PATTERNS for part in fixed_parts(pattern)}
    | {"\n", "clFinish", "-5", "İ", ":"}
)


@settings(max_examples=150)
@given(st.lists(st.sampled_from(WORDS) | st.text(max_size=4), max_size=12))
def test_any_text_gives_a_whole_finding_or_none(words):
    found = triage([" ".join(words)])
    assert found == Finding() or (found.outcome and found.cause and found.advice)


def test_no_pattern_repeats_without_bound():
    compiled = [
        value.pattern
        for module in (calls, clues, evidence, frames, processes, qualifiers, text, weigh)
        for value in vars(module).values()
        if isinstance(value, re.Pattern)
    ]
    cues = [words for rows in vocabulary.STAGES.values() for words in rows.values()]
    for pattern in (*PATTERNS, *compiled, *cues):
        re.compile(pattern)
        assert not re.search(r"[*+]|,\}", re.sub(r"\\.|\[(?:\\.|[^\]\\])+\]", "", pattern)), pattern


def test_every_rule_names_its_report_and_is_in_lower_case():
    for row in (*RULES, *HARMLESS):
        assert re.fullmatch(r"[\w.-]+/[\w.-]+#\d+", row.source)
        assert not re.search("[A-Z]", re.sub(r"\\.", "", "".join(row.patterns))), row


@pytest.mark.parametrize(
    ("pattern", "parts"),
    [
        (r"gpus? (?:was|(?:is)) reset", {" reset"}),
        (r"colou?r \d{1,3}", {"colo"}),
        (r"ab[(|]{1,2}cde{0,2}", {"ab"}),
        (r"(?!longest)(?:optional)?(?:one|other\.)", {"one", "other."}),
        (r"(?:one|\d)", {""}),
    ],
)
def test_a_patterns_fixed_parts_leave_out_what_is_optional(pattern, parts):
    assert fixed_parts(pattern) == parts


@settings(max_examples=200)
@given(st.data())
def test_the_table_finds_whatever_a_pattern_finds_by_itself(data):
    pattern = data.draw(
        st.sampled_from([each for each in PATTERNS if "(?" not in each.replace("(?:", "")])
    )
    line = data.draw(st.from_regex(pattern.replace(r"\b", ""), fullmatch=True))
    expected = [match[0] for match in re.finditer(pattern, line)]
    table = Table(enumerate([pattern, "fail", "failed to", "a"]))
    assert [match[0] for _, match in table.matches(line) if match.re.pattern == pattern] == expected


@settings(max_examples=100)
@given(st.data())
def test_the_sieve_passes_whatever_a_pattern_finds(data):
    pattern = data.draw(st.sampled_from([each for each in PATTERNS if re.search(r"\d", each)]))
    sample = re.sub(r"\\b|\(\?<?[=!](?:[^()\\]|\\.|\([^()]*\))*\)", "", pattern)
    line = data.draw(st.from_regex(sample, fullmatch=True))
    assert Sieve([pattern]).may_match(line) or not re.search(pattern, line)


@pytest.mark.parametrize(
    ("pattern", "line"),
    [(r"code -[1-9]", "code -5"), (r"errors: (?!0)\d", "errors: 3"), (r"(?<!0)7{2}", "177")],
)
def test_the_sieve_heeds_words_and_not_digits(pattern, line):
    assert Sieve([pattern]).may_match(line)
    assert not Sieve([pattern]).may_match("step 5")
