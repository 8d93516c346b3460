import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from harness.report.site import Options, build_site
from harness.results.cell import Api, Measurement
from harness.results.private import Private
from harness.results.profile import Facts, Profile
from tests.report.site.rack import IMAGES, artifact, cell, run_id, seen, store_of

VIEWS = [
    {"by": "gpu"},
    {"case": IMAGES, "on": "s23", "api": "opencl"},
    {"view": "compare"},
    {"view": "devices"},
    {"view": "device", "name": "pixel6"},
    {"view": "benchmarks"},
    {"view": "data"},
]


def test_a_device_page_says_since_when_and_sets_measured_beside_advertised(site, visitor):
    page = visitor.open(site, view="devices", devices="mali")
    assert visitor.texts("tbody th a") == ["pixel6"]
    page.get_by_role("link", name="pixel6").click()
    expect(page.get_by_text("Since Dec 3, 2026; last passed Dec 2, 2026")).to_be_visible()
    limits = page.get_by_role("group", name="OpenCL limits")
    expect(limits.locator("tbody tr").first).to_have_text("Largest allocation1 GiB512 MiB 50%")
    expect(page.locator(".plot circle")).to_have_count(4)
    assert [row[-1] for row in visitor.texts(".chart td:nth-child(3)")] == ["%"] * 4
    assert visitor.texts(".updates li") == ["↑ Dec 3, 2026 Android 15 → 16"]
    page.get_by_role("link", name="Show in the matrix").click()
    assert visitor.texts(".device a") == ["pixel6"]


def test_benchmarks_have_units_and_spread_and_leave_out_wrong_results(tmp_path, visitor):
    def timed(night, device, middle, outcome="pass"):
        samples = tuple((middle + step) / 1000 for step in (-2, -1, 0, 1, 2))
        found = (Measurement("latency", middle / 1000, "s", samples, "lower"),)
        return cell(night, device, "a", seen(outcome, measurements=found))

    cells = [timed(0, "slow", 30), timed(1, "slow", 20), timed(1, "fast", 10)]
    store = store_of(tmp_path / "results", [*cells, timed(1, "cheat", 5, "wrong")])
    build_site(store, tmp_path / "site")
    page = visitor.open(tmp_path / "site", view="benchmarks")
    assert visitor.texts(".bars li") == ["fast10 ms9\u201311", "slow20 ms19\u201321"]
    expect(page.locator(".plot circle")).to_have_count(3)
    page.get_by_label("fast", exact=True).uncheck()
    expect(page.locator(".plot circle")).to_have_count(2)


def test_markup_in_every_field_stays_text(tmp_path, visitor):
    evil = """</script><img id=evil src=x onerror=alert(1)>"'&amp;${1}\u2028"""
    facts = dict.fromkeys(["model", "gpu", "driver", "family", "os", "__proto__", evil], evil)
    texts = dict.fromkeys(["log", "build_log", "backtrace", "call", "signal", "kernel"], evil)
    found = (Measurement(evil, 1.0, evil), Measurement(evil, 1.0, evil, limit=evil))
    failure = seen(
        "fail", "compile", evil, **texts, notes=(evil,), caught=(evil,), health={evil: evil},
        measurements=found, artifacts=(artifact(evil, evil.encode()),),
    )  # fmt: skip
    cells = [
        replace(
            cell(night, evil, f"{evil}::{evil}", *attempts, api=evil, version=evil + version),
            facts=facts | {"android": f"{evil}{night}"},
            subject=evil,
        )
        for night, version, attempts in [
            (0, "2", [seen()]),
            (1, "1", [seen()]),
            (1, "2", [failure, failure]),
            (1, "3", [seen(evil)]),
        ]
    ]
    store = store_of(tmp_path / "results", cells)
    with store.writer(run_id(1)) as writer:
        writer.add_profile(evil, Profile(Api(evil), Facts(), frozenset({evil}), raw={evil: evil}))
    build_site(store, tmp_path / "site", Options(title=evil, source=True, private=Private()))
    for state in [
        *({"by": by} for by in ("", "gpu", "version")),
        {
            "case": f"{evil}::{evil}",
            "on": evil,
            "api": evil,
            "subject": evil,
            "version": evil + "2",
        },
        *({"view": "compare", "axis": axis} for axis in ("run", "android", f"version:{evil}")),
        {"view": "devices"},
        {"view": "device", "name": evil},
        {"view": "benchmarks"},
    ]:
        page = visitor.open(tmp_path / "site", **state)
        assert visitor.texts("[role=alert], #evil") == [], state
        assert evil in visitor.texts("dialog" if "case" in state else "main")[0], state
    assert visitor.texts(".brand") == [evil]
    for name in ("summary.md", "badge.svg"):
        assert "<img" not in (tmp_path / "site" / name).read_text()
    assert page.locator("img").count() == 0


def test_a_link_to_something_that_is_gone_says_so(site, visitor):
    for state in [
        {"run": "gone"},
        {"view": "gone"},
        {"view": "device", "name": "gone"},
        {"view": "compare", "before": "gone"},
        {"view": "benchmarks", "metric": "gone"},
        {"case": "gone", "on": "s23"},
    ]:
        page = visitor.open(site, **state)
        assert "gone" in visitor.texts("[role=alert]")[0]
    page.get_by_role("link", name="Go to the matrix").click()
    expect(page.get_by_role("grid")).to_be_visible()


def test_it_works_from_a_subfolder_of_a_web_host(site, visitor):
    handler = partial(SimpleHTTPRequestHandler, directory=site.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            visitor.open(f"http://127.0.0.1:{server.server_port}/site/", **VIEWS[1])
            assert visitor.texts(".verdict b") == ["fail in compile"]
        finally:
            server.shutdown()


@pytest.mark.parametrize(
    ("scheme", "width"),
    [
        ("light", 1280),
        ("dark", 360),
        pytest.param("light", 360, marks=pytest.mark.slow),
        pytest.param("dark", 1280, marks=pytest.mark.slow),
    ],
)
def test_every_view_passes_axe_and_fits_the_screen(site, visitor, scheme, width):
    visitor.page.emulate_media(color_scheme=scheme)
    visitor.page.set_viewport_size({"width": width, "height": 900})
    axe, found = Axe(), []
    for state in VIEWS:
        page = visitor.open(site, **state)
        assert page.evaluate("document.documentElement.scrollWidth") <= width, state
        # Left to itself axe fetches the style sheets, which the page's policy forbids.
        result = axe.run(page, options={"preload": False, "resultTypes": ["violations"]})
        found += [
            (state, rule["id"], node["html"], node["failureSummary"])
            for rule in result.response["violations"]
            for node in rule["nodes"][:2]
        ]
    assert not found, "\n".join(map(str, found))
