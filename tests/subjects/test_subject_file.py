import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.errors import InputError
from harness.subjects.subject import kernel_case, kernel_cases, load_subject
from harness.subjects.workload import fill
from tests.subjects.workloads import EXAMPLES, example, subject, write

HEAD = "name: engine\nversions:\n  1.0: {path: .}\n"
JOB = f"{HEAD}workloads:\n  - name: job\n"
COMMAND = f"{JOB}    command: ./run\n    proof: GPU\n"
APP = "name: e\nversions:\n  1.0: {apk: a.apk}\nworkloads:\n  - name: job\n    proof: GPU\n"


def load(tmp_path, text):
    return load_subject(write(tmp_path / "subject.yaml", text))


def test_versions_are_text_and_keep_their_declared_order(tmp_path):
    loaded = load(tmp_path, f"{HEAD}  0.10: {{path: .}}\n  1e3: {{path: .}}\n  no: {{path: .}}")
    assert [version.version for version in loaded.versions] == ["1.0", "0.10", "1e3", "no"]
    assert (loaded.versions[0].name, loaded.versions[0].path) == ("engine", tmp_path)


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("", 1, 'lacks the key "name"'),
        ("name: a\nversions:\n", 2, '"versions" is empty'),
        ("name: a\nversion:\n  1: {path: .}", 2, 'Did you mean "versions"'),
        ("name: a,b\nversions: {1: {path: .}}", 1, "no comma"),
        (f"{HEAD}  1.0: {{path: .}}", 4, "duplicate"),
        (f"{HEAD}  2.0: builds/2", 4, "exactly one of"),
        (f"{HEAD}  2.0: {{path: ., pip: a}}", 4, "exactly one of"),
        (f"{HEAD}  2.0: {{path: typo}}", 4, "typo, which is not there"),
        (f"{HEAD}kernels: ../*.cl", 4, "no glob inside"),
        (JOB, 5, 'needs a "framework"'),
        (f"{JOB}    command: ./run", 5, 'needs a "proof"'),
        (f"{JOB}    command: ./run\n    proof: '('", 7, "not a regular expression"),
        pytest.param(
            f"{JOB}    command: a\n    proof: a{{{'9' * 5000}}}",
            7,
            "not a regular",
            id="a long count",
        ),
        (f"{JOB}    command: ./run\n    proof: 'GPU|'", 7, "proves nothing"),
        (f"{COMMAND}    self_check: '.*'", 8, '"self_check" matches empty output'),
        (f"{JOB}    command: ./run 'open\n    proof: GPU", 6, "no closing quotation"),
        (f"{JOB}    command: ./run {{modle}}\n    proof: GPU", 6, 'Did you mean "model"'),
        (f"{JOB}    command: ./run {{model}}\n    proof: GPU", 5, 'needs a "model"'),
        (f"{JOB}    framework: executorh", 6, 'Did you mean "executorch"'),
        (f"{JOB}    framework: executorch", 5, 'needs a "model"'),
        (f"{JOB}    framework: executorch\n    api: opencl", 7, "Use: vulkan"),
        (f"{JOB}    framework: litert\n    model: []", 7, "has no value"),
        (f"{COMMAND}    timeout: 0", 8, "must be from"),
        (f"{COMMAND}    timeout: 10s", 8, "must be a number"),
        (f"{COMMAND}    env: {{A B: 1}}", 8, "cannot name a variable"),
        (f"{COMMAND}    activity: a.b/.C", 5, "Keep one"),
        (f"{COMMAND}  - {{name: job, command: b, proof: c}}", 8, "on line 5"),
        (f"{JOB}    activity: a.b/.C\n    proof: GPU", 5, "no version is an {apk"),
        (f"{APP}    activity: .Main", 7, "com.example.app/.Main"),
        (f"{APP}    command: ./run", 5, "to start the APK"),
        (f"{APP}    activity: a.b/.C\n    env: {{A: b}}", 8, "not an app"),
        (JOB.replace("path: .", "pip: x") + "    framework: executorch", 5, "cannot use a GPU"),
    ],
)
def test_a_mistake_is_refused_with_its_line_and_its_fix(tmp_path, text, line, words):
    with pytest.raises(InputError) as refusal:
        load(tmp_path, text)
    assert f"subject.yaml:{line}: " in str(refusal.value)
    assert words in str(refusal.value)


def test_each_model_of_a_glob_or_a_list_is_a_case(tmp_path):
    for name in ("a/x.bin", "a/y.bin", "a/._y.bin", "b/x.bin", "c[1].bin"):
        write(tmp_path / name, "")

    def names(model):
        loaded = subject(tmp_path, command="./run {model}", proof="GPU", model=model)
        return [case.name for case in loaded.workloads]

    assert names("a/x.bin") == names("c[1].bin") == ["job"]
    assert names("a/*.bin") == ["job[x]", "job[y]"]
    assert names(["a/*.bin", "a/y.bin", "b/x.bin"]) == ["job[a/x.bin]", "job[y]", "job[b/x.bin]"]
    assert names("none/*.bin") == ["job[*]"]


def test_a_placeholder_needs_no_quotes_in_a_list(tmp_path):
    loaded = load(tmp_path, f"{COMMAND}    model: m\n    args: [-m, {{model}}, '', '{{print}}']")
    assert loaded.workloads[0].args == ("-m", "{model}", "", "{print}")


@given(st.text())
def test_a_value_is_put_in_as_it_is(value):
    assert fill("${model}:{model}", {"model": value, "api": "x"}) == f"${{model}}:{value}"


def test_a_workloads_digest_covers_its_command_and_not_the_subjects_files(tmp_path):
    def digest(command, model):
        write(tmp_path / "m.bin", model)
        return subject(tmp_path, command=command, proof="GPU", model="m.bin").workloads[0].digest

    assert digest("./a", "old") == digest("./a", "new") != digest("./b", "new")


def test_kernels_pair_across_versions_whatever_they_hold(tmp_path):
    for name in ("1/conv/a.cl", "1/b.comp", "1/._b.comp", "1/notes.txt", "2/conv/a.cl", "2/c.spv"):
        write(tmp_path / name, name)
    text = "name: e\nversions: {1: {path: '1'}, 2: {path: '2'}}\n"
    old, new = map(kernel_cases, load(tmp_path, text).versions)
    assert [(c.name, c.api) for c in old] == [("b.comp", "vulkan"), ("conv/a.cl", "opencl")]
    assert [(c.name, c.api) for c in new] == [("c.spv", "vulkan"), ("conv/a.cl", "opencl")]
    assert old[1].digest == new[1].digest
    assert (
        kernel_case(tmp_path / "1/conv/a.cl").digest != kernel_case(tmp_path / "2/conv/a.cl").digest
    )
    [only] = kernel_cases(load(tmp_path, f"{text}kernels: conv/**").versions[0])
    assert only.name == "conv/a.cl"
    assert kernel_cases(load(tmp_path, f"{text}kernels: []").versions[0]) == []


@pytest.mark.parametrize("name", sorted(p.parent.name for p in EXAMPLES.glob("*/subject.yaml")))
def test_every_example_loads_with_an_api(name):
    assert {case.api for case in example(name).workloads} < {"opencl", "vulkan", "gles"}
    assert example(name).workloads


def test_reading_a_subject_imports_nothing_heavy():
    code = "import sys, harness.subjects.subject; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
