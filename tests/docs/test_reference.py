"""The reference pages say what the code has: no more, and no less."""

import re
from dataclasses import fields

import pytest

from harness.devices import inventory
from harness.results import diff, expectations
from harness.results.cell import Cell, Outcome
from harness.results.profile import Facts, Limits
from harness.subjects import subject, workload_file
from harness.subjects.runtimes import RUNTIMES
from harness.subjects.version import Source
from scripts import reference
from tests.parts import ROOT

CELL_FIELDS = {field.name for field in fields(Cell)} - {"extra"}
TABLES = [
    ("reference/devices.md", "devices.yaml", inventory._KEYS),
    ("reference/devices.md", "Facts", Facts()),
    ("reference/devices.md", "Limits", Limits()),
    ("reference/subject.md", "subject.yaml", subject._KEYS),
    ("reference/subject.md", "Versions", Source),
    ("reference/subject.md", "Workloads", workload_file._KEYS),
    ("reference/outcomes.md", "Outcomes", Outcome),
    ("reference/results.md", "Cells", CELL_FIELDS),
    ("reference/results.md", "Changes", diff.Kind),
    ("how-to/known-failures.md", "Accept a known failure", expectations._KEYS),
]


def section(page, title):
    text = (ROOT / "docs" / page).read_text()
    return text.partition(f"# {title}\n")[2].partition("\n#")[0]


@pytest.mark.parametrize("page", reference.PAGES, ids=lambda page: page.name)
def test_a_generated_page_is_current(page):
    expected = reference.PAGES[page]()
    assert page.read_text(encoding="utf-8") == expected, "run `python -m scripts.reference`"


@pytest.mark.parametrize(("page", "title", "names"), TABLES, ids=[row[1] for row in TABLES])
def test_a_table_has_the_names_that_the_code_has(page, title, names):
    body = section(page, title).partition("---|\n")[2]
    first_column = " ".join(re.findall(r"^\| (.*?) \|", body, re.MULTILINE))
    assert set(re.findall(r"`\{?(\w+)", first_column)) == set(names)


@pytest.mark.parametrize("name", RUNTIMES)
def test_a_runtime_is_listed_with_its_default(name):
    default = RUNTIMES[name].default or "None"
    rows = section("reference/runtimes.md", "Runtimes").splitlines()
    assert [row for row in rows if f"| `{name}`" in row and default in row]
