import pytest

from harness.report.site import Options, build_site
from harness.report.site.source_lines import failing_lines
from harness.results.cell import Api, Outcome
from harness.results.private import Private
from tests.gpu.running import observe
from tests.report.site.rack import cell, store_of

TEXT = "\n".join(f"line {number}" for number in range(1, 13))
WRITTEN_IN = """\
#define A 1
#line 1
main 1
#ifndef HARNESS_ONCE_0
#define HARNESS_ONCE_0
#line 1 "lib/common.h"
header 1
header 2
#endif
#line 3 "k.cl"
main 3
main 4"""


@pytest.fixture(autouse=True)
def _own_cache():
    """The usual one, which has the drivers and the runner."""


def marked(log, sources):
    found = failing_lines(log, sources)
    return [(name, sources[name].split("\n")[mark.at]) for name in sources for mark in found[name]]


@pytest.mark.parametrize(
    ("log", "lines"),
    [
        ("error: /tmp/pocl/tempfile_x.cl:7:2: use of undeclared identifier 'y'", {"b.cl": 7}),
        ("<kernel>:3:5: warning: error-prone\n<kernel>:4:1: error: expected ';'", {"b.cl": 4}),
        ("error: /tmp/t.cl:3:12 <Spelling=/usr/_builtin_renames.h:1074:21>: use", {"b.cl": 3}),
        ("ERROR: 0:12: 'x' : undeclared identifier", {"b.cl": 12}),
        ("0:5(3): error: `x' undeclared", {"b.cl": 5}),
        ("0(9) : error C1008: undefined variable", {"b.cl": 9}),
        ('"/tmp/OCL1.cl", line 6: error: identifier "x" is undefined', {"b.cl": 6}),
        ("a.cl:2:1: error: one\nb.cl:8:1: fatal error: two", {"a.cl": 2, "b.cl": 8}),
        ("/usr/include/opencl-c.h:9:1: error: in a header", {}),
        ("Error: Compiler frontend failed (error code 63)\nPass", {}),
        pytest.param(f"error: {'a' * 1_000_000} a.cl:7: x", {"a.cl": 7}, id="a very long word"),
    ],
)
def test_each_compilers_way_of_naming_a_line_is_read(log, lines):
    sources = dict.fromkeys(["a.cl", "b.cl", "options.txt"], TEXT)
    assert marked(log, sources) == [(name, f"line {number}") for name, number in lines.items()]


@pytest.mark.parametrize(
    ("place", "lines"),
    [
        ("<source>:1", ["main 1"]),
        ("k.cl:1", ["main 1"]),
        ("k.cl:3", ["main 3"]),
        ("lib/common.h:2", ["header 2"]),
        ("./lib/common.h:1", ["header 1"]),
        # A driver that ignores the directives: no mark is better than one on the wrong line.
        ("<source>:11", []),
    ],
)
def test_lines_are_counted_as_the_directives_say(place, lines):
    found = marked(f"{place}:1: error: no", {"k.cl": WRITTEN_IN})
    assert found == [("k.cl", line) for line in lines]


HEADER = "#pragma once\n// Shared.\nfloat twice(float x) { return IN_HEADER * x; }\n"
KERNELS = {
    Api.OPENCL: """\
// Doubles.
#include "common.h"

kernel void k(global float *x) {
    x[0] = twice(IN_KERNEL);
}
""",
    Api.GLES: """\
#version 310 es
#include "common.h"
layout(local_size_x = 1) in;
layout(std430, binding = 0) buffer X { float x[]; };
void main() { x[0] = twice(IN_KERNEL); }
""",
}


def test_a_real_compile_failure_is_marked_on_its_line_in_a_kernel_and_in_a_header(
    cpu, tmp_path, visitor, monkeypatch
):
    (tmp_path / "common.h").write_text(HEADER)
    cells = []
    for api, text in KERNELS.items():
        path = tmp_path / f"k{api.backend.languages[0].value}"
        path.write_text(text)
        # Each case leaves one of the two macros undefined.
        for case, given in (("IN_KERNEL", "IN_HEADER"), ("IN_HEADER", "IN_KERNEL")):
            defines = {given: "2.0f", "SPARE": 1}
            seen = observe(cpu, api, lambda gpu: gpu.compile(path, defines=defines))  # noqa: B023
            assert seen.outcome == Outcome.FAIL, seen.message
            cells.append(cell(0, "cpu", case, seen, api=api))
    monkeypatch.setenv("HARNESS_CACHE", str(tmp_path / "cache"))
    options = Options(source=True, private=Private())
    build_site(store_of(tmp_path / "results", cells), tmp_path / "site", options)
    headings = []
    for one in cells:
        page = visitor.open(tmp_path / "site", case=one.case, on="cpu", api=one.api)
        [line] = visitor.texts(".source mark")
        assert one.case in line
        number = page.locator(".source mark").get_attribute("data-line")
        assert number == {"IN_KERNEL": "5", "IN_HEADER": "3"}[one.case]
        headings += visitor.texts("section:has(> .source) small")
    assert headings == [
        "k.cl, error at line 5",
        "k.cl, error at common.h:3",
        "k.essl, error at line 5",
        "k.essl, error at line 3 of include 1",
    ]
