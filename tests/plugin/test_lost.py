"""Real runs tell what was deleted from the project from what they failed to find."""

import json

KERNEL = "kernel void k(global int *o) { o[0] = 1; }"
DEVICES = "devices:\n  cpu: {software: system}\n"
TESTS = """
    import os, pytest
    def test_stays(opencl): pass
    @pytest.mark.parametrize("size", {sizes})
    def test_sizes(opencl, size): pass
    @pytest.mark.parametrize("model", {models})
    def test_models(opencl, model): pass
    if {flag}:
        def test_under_an_if(opencl): pass
"""


def changes(project, status):
    found = json.loads(
        project.harness("diff", "--format", "json", status=status).partition("\nharness")[0]
    )
    names = (
        (one["change"], one["case"].rpartition("::")[2], one["before"]["version"])
        for one in found
        if one["before"]
    )
    return sorted(names, key=str)


def test_deleted_cells_leave_and_vanished_ones_stay_red_until_accepted(project):
    project.write("devices.yaml", DEVICES)
    first = TESTS.format(sizes=[1, 2], models=["m"], flag=True)
    project.write("cases/test_a.py", first + "    def test_deleted(opencl): pass\n")
    project.write("cases/test_file.py", "def test_in_deleted_file(opencl): pass")
    skipping = "import pytest\npytest.importorskip({!r})\ndef test_needs_package(opencl): pass"
    project.write("cases/test_skips.py", skipping.format("json"))
    versions = "name: e\nversions:\n  1: {path: '1'}\n  2: {path: '2'}\n"
    project.write("cases/e/subject.yaml", versions + "  3: {path: '1'}\n")
    for version in "12":
        project.write(f"cases/e/{version}/conv.cl", KERNEL)
    project.pytest()

    project.write("cases/test_a.py", TESTS.format(sizes=[1], models=[], flag=False))
    project.write("cases/test_skips.py", skipping.format("no_such_package"))
    project.write("cases/e/subject.yaml", versions)
    (project.root / "cases/test_file.py").unlink()
    (project.root / "cases/e/2/conv.cl").unlink()
    assert "4 cells lost" in project.pytest(status=1)
    assert changes(project, status=3) == [
        ("lost", "conv.cl", "2"),
        ("lost", "test_models[m]", None),
        ("lost", "test_needs_package", None),
        ("lost", "test_under_an_if", None),
        ("removed", "conv.cl", "3"),
        ("removed", "test_deleted", None),
        ("removed", "test_in_deleted_file", None),
        ("removed", "test_sizes[2]", None),
    ]
    project.pytest("-k", "test_stays")
    project.pytest("--resume", status=1)
    project.harness("accept")
    project.pytest()


def test_a_night_that_finds_no_cell_or_breaks_at_import_is_not_last_night_again(project):
    project.write("devices.yaml", DEVICES)
    project.write("cases/test_ordinary.py", "def test_ordinary(): pass")
    cell = "def test_cell(opencl): pass"
    for start, status in (("", 0), ("pytest.importorskip('nothing')", 1), ("import nothing", 2)):
        project.write("cases/test_a.py", f"import pytest\n{start}\n{cell}")
        assert ("1 cell lost" in project.pytest(status=status)) == bool(status)
    project.harness("report")
    assert "1 lost" in (project.root / "site/badge.svg").read_text()


def test_an_optional_device_that_went_away_is_lost_but_does_not_fail_pytest(project):
    project.write("cases/test_a.py", "def test_cell(opencl): pass")
    project.write("devices.yaml", DEVICES + "  phone: {software: system, optional: true}")
    project.pytest("-n", "0")
    away = "  phone: {local: true, optional: true, gpu: no such GPU}"
    project.write("devices.yaml", DEVICES + away)
    assert "1 cell lost" in project.pytest()
    assert changes(project, status=3) == [("lost", "test_cell", None)]
    project.write("devices.yaml", DEVICES)
    assert "lost" not in project.pytest().rpartition("matrix")[2]
