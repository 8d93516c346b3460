"""Every example in the manual and in `--help` runs, or is parsed where it needs what no test has.

An example that names a new file, device or case needs that in `scratch.py`.
"""

import doctest
import json
import re
import shlex
from contextlib import ExitStack

import pytest

import harness
from harness.cli import main, parse
from harness.devices.inventory import load_inventory
from harness.results.expectations import parse_expectations
from harness.results.store import Store
from harness.subjects.subject import load_subject
from harness.triage.rules import execution
from harness.yamlfile import read_yaml
from tests.docs.examples import BLOCKS, TUTORIALS, WHOLE, blocks, commands_in, kind_of
from tests.docs.scratch import Scratch
from tests.parts import ROOT, x86_only
from tests.project import Project
from tests.rack import Rack

PRELUDE = """from pathlib import Path
import numpy as np
KERNELS = Path(__file__).parent / "kernels"
"""
ONLY_PARSED = re.compile(r"ssh=|--adb-server|ANDROID_SYSTEM|--runtime \S+\.(aar|apk)")
NEEDS_A_PHONE = re.compile(r"\badb |--add\b")
STARTS_A_DRIVER = re.compile(
    r"pytest|harness (run|bisect|capture|locate|reduce|repro|doctor|devices)"
)
PLAIN = re.compile(r"""harness (?!.*(--help| -$))([\w ./=,-]|'[^']*'|"[\w ,]*")*""")
# Other tests run these, and take minutes over it.
ONLY_COLLECTED = re.compile(r"--full|piglit| tests[/ ]| examples/")


def each(kind):
    return pytest.mark.parametrize("block", blocks(kind), ids=lambda block: block.page)


@pytest.fixture(scope="module")
def furnished(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HARNESS_LOCKS", str(tmp_path_factory.mktemp("locks")))
        return Scratch(tmp_path_factory.mktemp("scratch")).furnish()


@pytest.fixture
def scratch(furnished, tmp_path):
    return furnished.copy(tmp_path / "project")


def test_every_block_is_of_a_kind_that_is_checked():
    assert [block for block in BLOCKS if not kind_of(block)] == []
    hidden = [b for b in blocks("output") if re.search(r"^(\$ )?(harness|pytest) ", b.text, re.M)]
    assert hidden == [], "mark it as sh or console"


def test_every_case_passes(scratch):
    suffixes = {"case": "py", "piglit": "cl", "amber": "amber"}
    for block in blocks("kernel"):
        scratch.write(f"cases/engine/{block.caption.strip('`:')}", block.text)
    wanted = set()
    for number, block in enumerate(BLOCKS):
        if suffix := suffixes.get(kind_of(block)):
            name = f"cases/engine/test_{number}.{suffix}"
            scratch.write(name, PRELUDE * (suffix == "py") + block.text)
            tests = re.findall(r"^def (test_\w+)", block.text, re.MULTILINE)
            wanted |= {f"{name}::{test}" for test in tests} or {name}
    scratch.pytest(*wanted, "--device=cpu", "--results=new")
    store = Store(scratch.root / "new")
    ran = {(cell.case.partition("[")[0], cell.outcome) for cell in store.cells(store.resolve())}
    assert ran == {(case, "pass") for case in wanted}


@each("session")
def test_a_python_session_prints_what_it_shows(block):
    test = doctest.DocTestParser().get_doctest(block.text, {"harness": harness}, block.page, "", 0)
    assert doctest.DocTestRunner().run(test).failed == 0


@each("python")
def test_other_python_runs_where_the_triage_rules_stand(block):
    exec(block.text, vars(execution) | {"harness": harness})


@each("devices")
def test_an_inventory_loads(block, tmp_path):
    assert load_inventory(Project(tmp_path, block.text).root / "devices.yaml")


@each("subject")
def test_a_subject_loads(block, project):
    rest = {"name": "engine", "versions": "{1: {path: .}}"}
    lines = [
        f"{key}: {value}\n" for key, value in rest.items() if f"\n{key}:" not in f"\n{block.text}"
    ]
    for folder in re.findall(r"path: ([^\s}]+)", block.text):
        project.write(f"{folder}/kernel.cl", "")
    assert load_subject(project.write("subject.yaml", "".join(lines) + block.text)).versions


@each("expectations")
def test_expectations_load(block, project):
    assert parse_expectations(read_yaml(project.write("expectations.yaml", block.text)))


@each("cells")
def test_a_cell_imports(block, project):
    file, store = project.write("cell.json", block.text), project.root / "results"
    assert main(["import", str(file), f"--results={store}"]) == 0
    [cell] = Store(store).cells(Store(store).resolve())
    assert cell.outcome == json.loads(block.text)["outcome"]


@each("console")
def test_a_console_shows_what_is_printed(block, scratch):
    for step in f"\n{block.text}".split("\n$ ")[1:]:
        line, _, shown = step.partition("\n")
        if line.startswith("cat "):
            scratch.write(line.removeprefix("cat "), f"{shown}\n")
        else:
            assert scratch.shell(line)[0].split() == shown.split()


def test_every_command_parses(pytester):
    workflows = "".join(path.read_text() for path in (ROOT / "examples").glob("*/*.yml"))
    steps = re.findall(r"^(?:\s+run:)?\s+(harness .*)", workflows, re.MULTILINE)
    passed_on = []
    for line in (*(example.text for example in WHOLE), *steps):
        for program, *words in commands_in(line):
            if "--help" not in words:
                passed_on.append(
                    vars(parse(words)[1]).get("passed_on") if program == "harness" else words
                )
    pytester.parseconfig(*(word for words in passed_on for word in words or ()))


def runnable():
    for example in WHOLE:
        line = example.text
        slow = NEEDS_A_PHONE.search(line) or STARTS_A_DRIVER.search(line)
        # A tutorial's commands build on each other, so test_tutorials.py runs them in order.
        if not ONLY_PARSED.search(line) and example.page not in TUTORIALS:
            marks = [pytest.mark.slow] if slow else []
            yield pytest.param(line, id=f"{example.page}: {line}", marks=marks)


@pytest.mark.parametrize("line", list(runnable()))
def test_a_command_runs(line, scratch, tmp_path, monkeypatch):
    """It may find a failure, as the project has some. It may not refuse, break or give an error."""
    if "--software" in line:
        x86_only("conda-forge's PoCL")
    line = re.sub(r"\bssh \S+ (?=harness)", "", line)
    if re.search(r" tests[/ ]", line):
        line = f"cd '{ROOT}' && {line}"
    if line.startswith("harness init"):
        line = f"mkdir ../new && cd ../new && {line}"
    scratch.provide(line)
    if PLAIN.fullmatch(line) and not STARTS_A_DRIVER.search(line):
        # In this process, which takes a tenth of the time.
        monkeypatch.chdir(scratch.root)
        assert main(shlex.split(line)[1:]) in (0, 1)
        return
    env = {"PYTEST_ADDOPTS": "--collect-only"} if ONLY_COLLECTED.search(line) else {}
    with ExitStack() as stack:
        rack = NEEDS_A_PHONE.search(line) and stack.enter_context(Rack(tmp_path / "rack"))
        output, status = scratch.shell(line, rack, **env)
    assert status in (0, 1), output
    assert not re.search(r"^(Traceback|ERROR|Errors)|nothing was captured", output, re.M), output
