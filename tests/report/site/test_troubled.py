import pytest
from playwright.sync_api import expect

from harness.report.site import Options, build_site
from harness.report.site.roster import _renames
from harness.results.private import Private
from harness.results.store import Store
from tests.report.site.rack import run_id
from tests.report.site.troubled import COUNT, MORPH, SPEED, STEADY

ROWS = ".row .name"
MORPH_CELL = {"case": MORPH, "on": "phone", "api": "opencl"}


@pytest.fixture(scope="module")
def short(troubled):
    """The troubled rack with `--last 2`."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HARNESS_CACHE", str(troubled.parent / "cache"))
        options = Options(last=2, private=Private())
        build_site(Store(troubled.parent / "results"), troubled.parent / "short", options)
    return troubled.parent / "short"


def test_a_failure_is_dated_by_its_own_start_however_few_runs_the_site_holds(
    troubled, short, visitor
):
    since = "Since Dec 3, 2026; crash in compile until Dec 2, 2026; last passed Dec 1, 2026"
    for site in (troubled, short):
        visitor.open(site, **MORPH_CELL)
        assert visitor.texts(".verdict p > *") == ["fail in compile", since]
    visitor.open(short, case=STEADY, on="phone", api="vulkan")
    assert visitor.texts(".verdict span") == ["Since Dec 4, 2026 or earlier"]
    visitor.open(troubled, case=STEADY, on="unplugged", api="opencl")
    assert visitor.texts(".verdict span") == ["Last verdict: pass, Dec 3, 2026"]


def test_an_earlier_run_lists_what_regressed_after_a_night_of_errors(troubled, visitor):
    page = visitor.open(troubled, run=run_id(2), q="blip")
    assert visitor.texts("h1")[0].startswith("6 regressions")
    assert visitor.texts(".slot .delta") == ["▼"] * 6
    regressed = page.locator(".news[data-change=regression]")
    expect(regressed.locator(".tag.software")).to_have_count(4)
    regressed.get_by_role("button", name="and 2 more").click()
    regressed.get_by_role("link", name="cpu-5").click()
    assert visitor.texts(".verdict b") == ["crash in compile"]


def test_an_also_count_opens_its_cells(troubled, visitor):
    page = visitor.open(troubled)
    page.locator(".also").get_by_role("link", name="1 edited").click()
    assert visitor.texts("tbody .name") == ["test_edited"]
    assert visitor.texts(".copyable pre") == ["harness diff"]


def test_only_failures_keeps_lost_cells(troubled, visitor):
    visitor.open(troubled, failures=1, devices='"unplugged"')
    assert visitor.texts(ROWS) == ["test_speed", "test_steady"]


def test_a_folded_group_is_green_only_where_all_of_it_passed(troubled, visitor):
    visitor.open(troubled, fold="all", devices='"phone"', q="test_half,test_limits")
    assert visitor.texts(".sum") == ["1 of 30", "✓ 2"]
    assert visitor.texts(".sum[data-tone=pass]") == ["✓ 2"]


def test_the_page_the_badge_and_the_summary_count_alike(troubled, visitor):
    visitor.open(troubled)
    heading = visitor.texts(".heading .quiet")[0].replace("\u00a0", " ")
    assert "13 pass · 7 fail · 1 flaky · 2 errors · 29 unsupported" in heading
    assert "13 pass, 7 fail, 2 lost, 1 flaky" in (troubled / "badge.svg").read_text()
    totals = "7 failed, 2 errors, 1 flaky, 29 unsupported, 13 passed"
    assert totals in (troubled / "summary.md").read_text()


def test_a_figure_has_its_range_in_its_own_unit_and_its_date_under_any_filter(troubled, visitor):
    speed = {"view": "benchmarks", "metric": f"{SPEED} opencl engine 0.10.1 time s"}
    visitor.open(troubled, **speed)
    assert visitor.texts(".cards > .card .value") == ["100 ms90\u2013110", "2 s1.8\u20132.2"]
    visitor.open(troubled, **speed, devices='"unplugged"')
    assert visitor.texts(".cards > .card .old") == ["Dec 3, 2026", "now error"]


def test_versions_share_a_chart_and_namesakes_are_told_apart(troubled, visitor):
    page = visitor.open(troubled, view="benchmarks", plot="phone")
    chart = page.locator(".card", has_text="Across versions")
    expect(chart.locator(".value")).to_contain_text(["2 s", "3 s", "4 s", "5 s"])
    page.get_by_label("Benchmark").select_option(label=f"{COUNT} · tokens · OpenCL")
    assert visitor.texts(".value") == ["123,456,789 "]


def test_an_unplugged_phone_keeps_its_identity_and_is_not_called_sound(troubled, visitor):
    visitor.open(troubled, view="device", name="unplugged")
    failures, identity = visitor.texts(".card")[:2]
    assert failures == "What fails hereNo answer for 2 cells."
    assert identity.startswith("Identityas of Dec 3, 2026")
    assert "Phone Y" in identity
    visitor.open(troubled, devices="mali")
    assert visitor.texts(".device > *") == ["unplugged", "Mali-G78", "r38p1"]


def test_limits_outlive_a_run_on_another_api_and_say_what_they_were_measured_on(troubled, visitor):
    visitor.open(troubled, view="device", name="phone")
    assert visitor.texts("[aria-label='OpenCL limits'] tbody tr") == [
        "Largest allocation1 GiB512 MiBBefore an update, on Driver 1.0Dec 2, 2026",
        "Memory8 GiB512 MiB 6.2%Dec 4, 2026",
        "Largest buffer of a kernel4 GiB4,294,967,295 B",
        "Buffer alignment1 B",
        "Max buffers18,446,744,073,709,551,615",
    ]


def test_a_renamed_phone_is_one_device(troubled, visitor):
    visitor.open(troubled, view="devices", devices="adreno")
    assert visitor.texts("tbody th a") == ["phone"]
    visitor.open(troubled, view="device", name="bench-3")
    assert visitor.texts("h1") == ["phone"]
    # Neither the driver of an app nor the one case that ran by hand is part of its trend.
    expect(visitor.page.locator(".plot circle")).to_have_count(4)
    assert visitor.texts(".updates li") == ["↑ Dec 3, 2026 Driver 1.0 → 2.0"]
    page = visitor.open(troubled, **MORPH_CELL)
    assert visitor.texts(".strip a") == ["✓", "!", "✕", "✕"]
    page.locator(".strip a").first.click()
    assert visitor.texts("dialog header p")[0].startswith("on bench-3 (now phone)")


@pytest.mark.parametrize(
    ("runs", "first"),
    [
        (["a=1", "b=1"], {"a": "b"}),
        (["a=1 b=2", "a=2 b=1"], {"a": "b", "b": "a"}),
        (["a=1", "a=2"], {"a": "a"}),
        (["a=1 b=2", "b=1"], {"a": "b", "b": "b (earlier)"}),
        # Two entries for one phone, each once run alone.
        (["a=1", "a=1 b=1", "b=1"], {"a": "a"}),
        (["a=1 b=1", "a=1", "b=1"], {"a": "a", "b": "b"}),
    ],
)
def test_a_device_is_followed_by_its_hardware(runs, first):
    identities = {
        number: {word[0]: {word[2]} for word in run.split()} for number, run in enumerate(runs)
    }
    assert _renames(identities)[0] == first


def test_on_a_phone_a_link_opens_on_the_matrix_and_names_keep_their_ends(troubled, visitor):
    visitor.page.set_viewport_size({"width": 390, "height": 750})
    page = visitor.open(troubled, q="depthwise,speed", devices='"phone"')
    expect(page.locator(".row").first).to_be_in_viewport()
    assert "engine 0.10.14" in visitor.texts(".row .tag")
    cut = "end => end.scrollWidth > end.clientWidth"
    for name in page.locator(ROWS, has_text="depthwise").all():
        start, end = name.locator("> span").all()
        assert (start.evaluate(cut), end.evaluate(cut)) == (True, False)
        assert end.text_content().endswith(("-fp16]", "-fp32]"))

    visitor.open(troubled, view="device", name="phone")
    broken_words = """heads => heads.flatMap(({ firstChild: text }) =>
        [...text.data.matchAll(/\\S+/g)].filter((word) => {
            const range = new Range();
            range.setStart(text, word.index);
            range.setEnd(text, word.index + word[0].length);
            return range.getClientRects().length > 1;
        }).map(String))"""
    assert page.locator("[aria-label$=limits] tbody th").evaluate_all(broken_words) == []
    assert not page.get_by_role("group", name="OpenCL limits").evaluate(cut)


@pytest.mark.parametrize("view", ["matrix", "devices", "benchmarks", "compare"])
def test_back_undoes_typing_and_stays_on_the_site(troubled, visitor, view):
    page = visitor.open(troubled, view=view)
    before, box = page.url, page.get_by_role("searchbox").first
    box.press_sequentially("mali")
    page.go_back()
    assert page.url == before
    expect(box).to_have_value("")


def test_links_work_as_people_type_them(troubled, visitor):
    for state in ({"run": "latest"}, {"run": "2026-12-05"}, {"api": "Vulkan"}):
        visitor.open(troubled, **state)
        assert visitor.texts(ROWS) == ["test_steady"], state
    visitor.open(troubled, failures=0, q="test_total")
    assert visitor.texts(ROWS) == ["test_total"]
    for typed, versions in {
        "v0.10.14": ["0.10.14"],
        "0.10.1": ["0.10.1"],
        "0.10": ["0.10.1", "0.10.14"],
        "0.9,nightly": ["nightly", "0.9"],
    }.items():
        visitor.open(troubled, q=typed)
        assert visitor.texts(".row .version") == [f"engine {one}" for one in versions]
    visitor.open(
        troubled, view="compare", axis="version:engine", before="v0.10.1", after="v0.10.14"
    )
    assert visitor.texts("h1") == ["0.10.1 → 0.10.14"]
