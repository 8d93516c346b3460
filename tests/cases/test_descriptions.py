"""The built-in cases are named and described so that users can find them."""

import ast
import re

import pytest

from harness.results.expectations import load_expectations
from scripts.reference import functions_in
from tests.parts import ROOT
from tests.project import Project

FAMILIES = """adreno mali immortalis powervr xclipse videocore v3d vivante maleoon tegra geforce
    nvidia radeon amd intel apple qualcomm turnip llvmpipe lavapipe swiftshader pocl oclgrind"""


@pytest.fixture(scope="module")
def names(tmp_path_factory):
    """Each case's name as the matrix has it, without the device and the API."""
    project = Project(tmp_path_factory.mktemp("library"))
    listing = project.harness("run", "builtin", "--full", "--collect-only", "-q")
    found = re.findall(r"((?:probes/|speed/)?test_\w+\.py::\w+)\[cpu-[a-z]+-?(.*)\]", listing)
    assert len(found) > 200
    return {f"builtin/{test}{form and f'[{form}]'}" for test, form in found}


def test_every_case_is_described_and_every_probe_names_a_report():
    for path in (ROOT / "cases").rglob("test_*.py"):
        for test in functions_in(path):
            about = ast.get_docstring(test)
            assert about, test.name
            if path.parent.name == "probes":
                assert "Exposes" in about, test.name
                assert "https://github.com/" in about, test.name


def test_no_name_answers_to_a_gpu_family(names):
    assert [name for name in names if any(word in name.lower() for word in FAMILIES.split())] == []


def test_every_expectation_names_a_case(names):
    entries = load_expectations(ROOT / "cases" / "expectations.yaml")
    assert [entry.place for entry in entries if not any(map(entry.names, names))] == []
