from playwright.sync_api import expect

from harness.report.site import Options, build_site
from harness.results.cell import Api, Key, Outcome, Stage
from tests.report.site.rack import IMAGES, cell, run_id, seen, store_of, write_rack

ROWS = ".row .name"


def test_the_front_page_opens_on_what_regressed_and_what_was_fixed(site, visitor):
    page = visitor.open(site)
    assert visitor.texts("h1") == ["2 regressions, 1 other failing cell, 1 fix and 1 lost cell"]
    regressed, failing, lost, fixed = visitor.texts(".news")
    assert "wrong in execution" in failing
    assert "test_read[half4]" in regressed
    assert "s23 after a pass Driver 512.503.0 → 512.676.0" in regressed
    assert "later version Version 0.10.9 → 0.10.14" in regressed
    assert "test_long" in lost
    assert "test_steps" in fixed
    assert visitor.texts(".device:has(.software) a") == ["cpu"]
    page.locator(".news").locator("li", has_text="test_read").get_by_role(
        "link", name="s23"
    ).click()
    expect(page.get_by_role("dialog")).to_contain_text("CL_BUILD_PROGRAM_FAILURE")


def test_a_software_driver_that_broke_a_case_is_news_after_one_run(tmp_path, visitor):
    results = {"6.0": seen(), "7.1": seen("fail", "compile"), "10.0": seen("fail", "compile")}
    facts = {"software": True, "gpu": "P"}
    cells = [
        cell(0, f"pocl-{driver}", "a", one, facts=facts | {"driver": driver, "device_id": driver})
        for driver, one in results.items()
    ]
    build_site(store_of(tmp_path / "results", cells), tmp_path / "site")
    visitor.open(tmp_path / "site")
    assert visitor.texts(".news .where") == [
        f"on pocl-{driver}software later version Driver 6.0 → {driver}"
        for driver in ("7.1", "10.0")
    ]


def test_a_run_by_hand_updates_its_own_cell_and_hides_no_other(tmp_path, visitor):
    store = store_of(tmp_path / "results", [])
    crash = seen("crash", "compile")
    runs = [
        ([], [cell(0, "s23", "a", seen()), cell(0, "s23", "b", seen())]),
        ([], [cell(1, "s23", "a", crash), cell(1, "s23", "b", crash)]),
        (["-k", "b"], [cell(2, "s23", "b", seen("unverified"))]),
    ]
    for argv, cells in runs:
        with store.writer(cells[0].run) as writer:
            writer.add_plan(one.key for one in cells)
            writer.add_command(argv)
            writer.add_cells(cells)
            writer.finish()
    # The site holds the run by hand alone, and still has the night's cell.
    build_site(store, tmp_path / "site", Options(last=1))
    page = visitor.open(tmp_path / "site")
    assert visitor.texts("h1") == ["1 regression, 1 fix and 1 unverified cell"]
    assert visitor.texts(ROWS) == ["a", "b"]
    assert page.locator(".row i.unverified").count() == 1
    page.locator(".news").first.get_by_role("link", name="s23").click()
    expect(page.get_by_role("dialog")).to_contain_text(run_id(1))
    visitor.open(tmp_path / "site", view="device", name="s23")
    assert visitor.texts("tbody .name") == ["a"]
    visitor.open(tmp_path / "site", run=run_id(2))
    assert visitor.texts(ROWS) == ["b"]


def test_filters_live_in_the_url(site, visitor):
    page = visitor.open(site)
    assert len(visitor.texts(ROWS)) == 10
    page.get_by_label("Only failures").check()
    failing = ["test_read[half4]", *["test_int4[subgroup=1]"] * 2, "test_prefill[int4]"]
    assert visitor.texts(ROWS) == [*failing, "test_long"]
    page.get_by_label("Your phone").fill("adreno 740")
    page.get_by_label("Case", exact=True).fill("PREFILL")
    assert (visitor.texts(ROWS), visitor.texts(".device a")) == (failing[-1:], ["s23"])
    page.reload()
    assert (visitor.texts(ROWS), visitor.texts(".device a")) == (failing[-1:], ["s23"])
    expect(page.get_by_label("Only failures")).to_be_checked()
    for _ in range(3):
        page.go_back()
    expect(page.locator(ROWS)).to_have_count(10)
    expect(page.get_by_label("Your phone")).to_have_value("")

    visitor.open(site, changed=1)
    assert visitor.texts(ROWS) == [
        "test_steps",
        "test_read[half4]",
        "test_prefill[int4]",
        "test_long",
    ]
    visitor.open(site, changed=1, run=run_id(2))
    assert visitor.texts(ROWS) == ["test_int4[subgroup=1]", "test_prefill[int4]"]
    visitor.open(site, differ=1, devices="s23, cpu")
    assert visitor.texts(ROWS) == ["test_read[half4]", "test_prefill[int4]"]
    visitor.open(site, q="no such case")
    expect(page.get_by_text("No cell matches")).to_be_visible()


def test_columns_regroup(site, visitor):
    page = visitor.open(site)
    for grouping, bands in {
        "GPU": ["Adreno 740", "Mali-G78", "PoCL"],
        "Android version": ["Android 14", "Android 16", "Not Android"],
        "Driver": ["Adreno 512.676.0", "Mali r47p0", "PoCL 6.0"],
        "Subject version": ["engine 0.10.9", "engine 0.10.14"],
    }.items():
        page.get_by_label("Group by").select_option(label=grouping)
        assert visitor.texts(".band") == bands
    assert visitor.texts(".row .mark") == ["✓✓✓"] * 4 + ["!", "✓✓✓"]


def test_a_device_with_two_drivers_shows_each_cell_under_its_own(tmp_path, visitor):
    cells = [
        cell(0, "cpu", "a", facts={"gpu": "PoCL"}),
        cell(0, "cpu", "a", seen("crash", "compile"), api="vulkan", facts={"gpu": "lavapipe"}),
    ]
    build_site(store_of(tmp_path / "results", cells), tmp_path / "site")
    visitor.open(tmp_path / "site", by="gpu")
    assert visitor.texts(".band") == ["lavapipe", "PoCL"]
    assert visitor.texts(".row .slot") == ["", "✓✓✓", "!", ""]


def test_a_cell_opens_to_its_evidence(site, visitor):
    page = visitor.open(site)
    page.get_by_role("gridcell", name="s23: fail in compile").click()
    page.reload()
    panel = page.get_by_role("dialog")
    expect(panel).to_contain_text("Since Dec 4, 2026; last passed Dec 3, 2026")
    assert "implicit declaration" in visitor.texts("[aria-label='Build log']")[0]
    assert ["read_imageh" in line for line in visitor.texts(".source mark")] == [True]
    assert visitor.texts(".suspects li")[0].startswith("driver=512.676.0")
    assert visitor.texts(".strip li") == ["✓", "✓", "✓", "✕"]
    assert visitor.texts(".strip .updated") == ["✕"]
    command = f"harness run '{IMAGES}' --where api=opencl --device s23"
    assert visitor.texts("[aria-label=Command]") == [command]
    panel.locator(".strip a").first.click()
    assert visitor.texts(".verdict b") == ["pass"]
    panel.get_by_role("button", name="Close").click()
    page.get_by_role("gridcell", name="s23: crash in compile").click()
    assert "libllvm-qcom.so" in visitor.texts("[aria-label=Backtrace]")[0]


def test_the_keyboard_folds_moves_opens_and_closes(site, visitor):
    page = visitor.open(site, failures=1)
    page.get_by_role("grid").focus()
    page.keyboard.press("Enter")
    assert "test_read[half4]" not in visitor.texts(ROWS)
    for key in ("Enter", "ArrowDown", "End", "ArrowLeft", "Enter"):
        page.keyboard.press(key)
        visitor.settled()
    assert visitor.texts(".verdict b") == ["fail in compile"]
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_be_hidden()
    expect(page.get_by_role("grid")).to_be_focused()
    assert "case=" not in page.url


def test_only_a_clean_pass_looks_like_one_and_no_state_needs_colour(tmp_path, visitor):
    green = dict.fromkeys(Stage, Outcome.PASS)
    attempts = {
        "✓✓✓": [seen()],
        "✓ pass": [seen(stages={})],
        "✓✓≠": [seen(), seen("wrong", "execution")],
        "↓ CPU": [seen("fallback", stages=green)],
        "✓!✓": [seen("crash", "allocation", stages=green)],
        "✕ load": [seen("fail", "load")],
        "error": [seen("error", stages=green)],
        "n/a": [seen("unsupported", stages=green)],
        "skip": [seen("skipped")],
        "? melted": [seen("melted", stages=green)],
    }
    cells = [cell(0, "a", f"c{n}", *own) for n, own in enumerate(attempts.values())]
    store = store_of(tmp_path / "results", cells)
    with store.writer(run_id(0)) as writer:
        writer.add_plan([Key("a", "c99", Api.OPENCL)])
    build_site(store, tmp_path / "site")
    visitor.open(tmp_path / "site")
    assert visitor.texts(".row .mark") == [*attempts, "not run"]
    assert visitor.texts(".row .mark:not(:has(i:not(.pass)))") == ["✓✓✓", "✓ pass"]


def test_only_visible_cells_are_in_the_page_under_headers_that_stay(tmp_path, visitor):
    store = write_rack(tmp_path / "results", devices=30, nights=1, filler=100)
    build_site(store, tmp_path / "site")
    page = visitor.open(tmp_path / "site", fold="none")
    assert len(visitor.texts(ROWS)) < 45
    assert page.locator(".row").first.locator(".slot").count() < 25
    grid = page.get_by_role("grid")
    grid.focus()
    page.keyboard.press("Control+End")
    page.keyboard.press("End")
    expect(page.locator(".active")).to_have_attribute("aria-label", "cpu-4: skipped")
    expect(page.locator(".active")).to_be_in_viewport()
    expect(page.locator(".device").last).to_be_in_viewport()
    expect(page.locator(ROWS).last).to_be_in_viewport()
    assert len(visitor.texts(ROWS)) < 45
