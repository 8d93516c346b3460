"""Shader statistics between two cells, in `diff` and on the site."""

import pytest

from harness.results.cell import Measurement
from harness.results.statistics import compare_statistics
from tests.results.made import cell

A, B = "-" + "a" * 12, "-" + "b" * 12


def figures(kernel, **values):
    return tuple(
        Measurement(name.replace("_", " "), value, "", kernel=kernel)
        for name, value in values.items()
    )


@pytest.mark.parametrize(
    ("before", "after", "said"),
    [
        (figures("k", instructions=1000), figures("k", instructions=1005), []),
        (
            figures("k", instructions=100, registers=10, spills=0, occupancy=4, NOPs=1),
            figures("k", instructions=103, registers=8, spills=6, occupancy=2, NOPs=9),
            [
                "k spills 0 -> 6 (NEW SPILLS)",
                "k occupancy 4 -> 2 (-50%)",
                "k instructions 100 -> 103 (+3%)",
                "k registers 10 -> 8 (-20%)",
            ],
        ),
        (figures("k", spills=4), figures("k", spills=0), ["k spills 4 -> 0 (-100%)"]),
        (figures("k", compile_time=0.01), figures("k", compile_time=0.2), []),
        (figures("k", compile_time=1), figures("k", compile_time=4), []),
        (
            figures("k", compile_time=0.5),
            figures("k", compile_time=40),
            ["k compile time 0.50 -> 40.00 s (80 TIMES LONGER)"],
        ),
        # A driver that gave no count of spills did not say that there were none.
        (figures("k", compile_time=1), figures("k", compile_time=1, spills=3), []),
        (
            figures(f"mul{A}", instructions=10) + figures(f"add{A}", instructions=50),
            figures(f"add{B}", instructions=50) + figures(f"mul{B}", instructions=20),
            [f"mul{B} instructions 10 -> 20 (+100%)"],
        ),
        (
            figures(f"shader{A}", instructions=10) + figures("old", instructions=30),
            figures("new", instructions=30) + figures("newer", instructions=30),
            ["other shaders instructions 40 -> 60 (+50%)"],
        ),
        (
            figures("k", spills=0),
            figures("k", spills=0) + figures("added", instructions=9, spills=2),
            ["added spills 0 -> 2 (NEW SPILLS)"],
        ),
    ],
)
def test_what_moved_is_told_worst_first(before, after, said):
    assert list(map(str, compare_statistics(before, after))) == said


def compiled(case, version, device="adreno", gpu="Adreno 750", **values):
    measurements = figures("secret_kernel", **values)
    facts = {"gpu": gpu, "device_id": device}
    return cell("unverified", device, case, version=version, facts=facts, measurements=measurements)


def test_diff_lists_growth_between_versions_and_does_not_fail(rack):
    rack.night(
        *(compiled(case, "1", instructions=100, spills=0) for case in "abcd"),
        compiled("a", "2", instructions=110, spills=0),
        compiled("b", "2", instructions=90, spills=3),
        compiled("c", "2", instructions=200, spills=0),
        compiled("d", "2", instructions=50, spills=0),
    )
    found = [change[:2] for change in rack.changes("version=1", "version=2")]
    assert found == [("grew", "b"), ("grew", "c"), ("grew", "a"), ("shrank", "d")]
    assert "secret_kernel spills 0 -> 3 (NEW SPILLS)" in rack.text("diff", "version=1", "version=2")


def test_only_the_same_gpu_is_compared(rack):
    rack.night(
        compiled("a", None, "old", instructions=100),
        compiled("a", None, "new", instructions=200),
        compiled("a", None, "mali", "Mali G610", instructions=300),
    )
    assert rack.changes("device=old", "device=new") == [("grew", "a", "new")]
    assert rack.changes("device=old", "device=mali") == []


@pytest.mark.parametrize("source", [False, True])
def test_a_site_names_kernels_only_with_source(rack, source):
    rack.night(compiled("a", "1", instructions=100))
    rack.night(compiled("a", "1", instructions=7654321))
    rack.harness("report", "--out", rack.folder / "site", *["--source"] * source)
    files = [path for path in (rack.folder / "site").rglob("*") if path.is_file()]
    published = b"".join(path.read_bytes() for path in files)
    assert b"7654321" in published
    assert (b"secret_kernel" in published) == source
