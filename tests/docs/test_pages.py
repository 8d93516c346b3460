"""The docs name only pages, tests, commands and options that exist."""

import re
from importlib.util import find_spec
from pathlib import Path

import pytest

from harness.cli import COMMANDS
from tests.docs.examples import NAMED, PAGES, SPANS, commands_in, help_of, shell_lines
from tests.parts import ROOT


def anchors(page):
    titles = re.findall(r"^#+ (.+)$", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), anchor


def test_the_index_lists_every_page():
    index = (ROOT / "docs/README.md").read_text()
    pages = [page.relative_to(ROOT / "docs") for page in (ROOT / "docs").glob("*/*.md")]
    assert [page for page in pages if f"({page})" not in index] == []


def test_the_pages_that_the_code_names_exist():
    files = [ROOT / "devices.yaml", *(ROOT / "harness").rglob("*.py")]
    named = {name for file in files for name in re.findall(r"docs/[\w/-]+\.md", file.read_text())}
    assert [name for name in named if not (ROOT / name).exists()] == []


def test_each_rack_fault_names_a_real_test():
    page = (ROOT / "docs/contributing/rack-faults.md").read_text()
    sources = "".join(path.read_text() for path in (ROOT / "tests").rglob("test_*.py"))
    assert len(re.findall(r"^\| \d+ \|", page, re.MULTILINE)) == 33
    assert [
        name for name in re.findall(r"`(test_\w+)`", page) if f"def {name}(" not in sources
    ] == []


def flags(text):
    return set(re.findall(r"(?<![\w-])--[a-z][\w-]*", text))


def test_commands_and_options_that_prose_names_exist(pytester):
    pytests = flags(pytester.parseconfig("--help")._parser.optparser.format_help())
    known = {name: flags(help_of(name).rpartition("\noptions:")[2]) for name in COMMANDS}
    for name in ("run", "bisect"):
        known[name] |= pytests
    for span in NAMED:
        for program, *words in commands_in(span.text.partition(" -- ")[0]):
            name = "run" if program == "pytest" or not words else words[0]
            assert name in known, span
            assert flags(" ".join(words)) <= known[name], span
    rows = "".join(re.findall(r"^\| `-[^|]*", "".join(map(Path.read_text, PAGES)), re.MULTILINE))
    assert flags(rows + help_of("run")) - set().union(*known.values()) == set()


def test_make_targets_and_python_modules_exist():
    text = "\n".join(example.text for example in (*SPANS, *shell_lines()))
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    assert set(re.findall(r"^make ([\w-]+)", text, re.MULTILINE)) - set(targets) == set()
    modules = re.findall(r"python -m ((?:harness|benchmarks|scripts|tests)[a-z_.]*)(?![\w.])", text)
    assert [name for name in modules if not find_spec(name)] == []
