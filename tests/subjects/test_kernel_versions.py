import pytest

from harness.errors import InputError
from harness.subjects.subject import kernel_cases, load_subject
from tests.formats.running import ADD, DOUBLING, piglit
from tests.gpu.running import observe
from tests.project import SCALE, Project
from tests.subjects.workloads import write

SUBJECT = """
name: engine
versions:
  0.10.11: {path: builds/0.10.11}
  0.10.14: {path: builds/0.10.14}
"""
SHADER = "#version 450\nlayout(local_size_x = 1) in;\nvoid main() {}"


def test_a_later_kernel_that_aborts_the_compiler_is_a_regression(tmp_path):
    project = Project(tmp_path)
    project.write("cases/engine/subject.yaml", SUBJECT)
    two = f"{SCALE}\nkernel void other(global int *x) {{ x[0] = 1; }}"
    project.write("cases/engine/builds/0.10.11/llm/matmul.cl", two)
    project.write("cases/engine/builds/0.10.11/gone.comp", SHADER)
    project.write("cases/engine/builds/0.10.11/header.cl", "#define N 1")
    project.write(
        "cases/engine/builds/0.10.14/llm/matmul.cl",
        f"#pragma clang __debug llvm_fatal_error\n{SCALE}",
    )
    project.pytest("--retries=0", status=1)
    cells = {(c["case"].rpartition("::")[2], c["version"]): c for c in project.cells()}
    assert {key: (cell["outcome"], cell["stage"]) for key, cell in cells.items()} == {
        ("llm/matmul.cl", "0.10.11"): ("pass", None),
        ("gone.comp", "0.10.11"): ("pass", None),
        ("header.cl", "0.10.11"): ("error", None),
        ("llm/matmul.cl", "0.10.14"): ("crash", "compile"),
    }
    assert cells["llm/matmul.cl", "0.10.11"]["stages"]["execution"] is None
    said = project.harness("diff", "version=0.10.11", "version=0.10.14", status=1)
    assert all(word in said for word in ("llm/matmul.cl", "cpu", "compile"))


def test_a_versions_piglit_and_amber_files_run_their_tests(tmp_path, cpu):
    write(tmp_path / "builds/0.10.11/add.cl", piglit())
    write(tmp_path / "builds/0.10.14/add.cl", piglit(source=ADD.replace("+ by", "- by")))
    write(tmp_path / "builds/0.10.14/a/b.amber", f"{DOUBLING}RUN p 1 1 1\nEXPECT b IDX 0 EQ 3")
    versions = load_subject(write(tmp_path / "subject.yaml", SUBJECT)).versions
    cases = [case for version in versions for case in kernel_cases(version)]
    assert [(case.name, observe(cpu, case.api, case.run).outcome) for case in cases] == [
        ("add.cl", "pass"),
        ("a/b.amber", "wrong"),
        ("add.cl", "wrong"),
    ]
    assert cases[0].digest == cases[2].digest


def test_kernel_files_get_the_subjects_options_and_defines(tmp_path, cpu):
    checks = "#include <unit.h>\n#if TILE != 4 || !BARE || OFF || !FROM_OPTION\n#error\n#endif\n"
    write(tmp_path / "one/include/unit.h", "")
    write(tmp_path / "one/ops/a.cl", f"{checks}{SCALE}")
    write(tmp_path / "one/ops/b.comp", SHADER.replace("layout", f"{checks}layout"))
    head = "name: e\nversions: {1: {path: one}}\n"
    flags = """defines: {TILE: 4, BARE: , OFF: false}
options:
  opencl: -cl-mad-enable\xa0-I include -DFROM_OPTION
  vulkan: -Iinclude -DFROM_OPTION=1
"""

    def cases(text):
        return kernel_cases(load_subject(write(tmp_path / "subject.yaml", text)).versions[0])

    assert [observe(cpu, each.api, each.run).message for each in cases(head + flags)] == ["", ""]
    assert cases(head + flags)[0].digest != cases(head)[0].digest
    with pytest.raises(InputError, match=r"subject.yaml:3: 'TILE=4' cannot be the name"):
        cases(head + "defines: {TILE=4}")
    with pytest.raises(InputError, match='Did you mean "opencl"'):
        cases(head + "options: {opencll: -w}")
