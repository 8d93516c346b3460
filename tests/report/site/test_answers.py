import contextlib
import io
import json
import random
from dataclasses import replace

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from harness.cli import main
from harness.report.phone_names import sold_as
from harness.report.site import Options, build_site
from harness.results.private import Private
from tests.report.site.phones import FACTS, GIB, KERNEL, MODEL, write_phones
from tests.report.site.rack import cell, seen, store_of

S23, PIXEL = "Samsung Galaxy S23", "Google Pixel 6"


@pytest.fixture(scope="module")
def phones(tmp_path_factory):
    folder = tmp_path_factory.mktemp("phones")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HARNESS_CACHE", str(folder / "cache"))
        build_site(write_phones(folder / "results"), folder / "site", Options(private=Private()))
    return folder / "site"


def answers(visitor):
    """The verdict and the title of each card, and for a similar phone what it shares."""
    return visitor.settled().eval_on_selector_all(
        ".answer",
        """cards => cards.map(card => [
            card.dataset.verdict,
            ...[...card.querySelectorAll(".title, .likeness")].map(part => part.textContent),
        ].join(": "))""",
    )


def test_a_visitor_types_a_phone_and_gets_its_own_verdict_or_none(phones, visitor):
    box = visitor.open(phones, view="phone").get_by_label("Your phone")
    for typed, expected in {
        "Galaxy S23": [f"deny: {S23}", f"allow: {S23}"],
        "galaxy s23 android 14": [f"allow: {S23}"],
        "sm-s911b": [f"allow: {S23}"],
        "SM-S911B/DS and Pixel 6": [f"allow: {S23}", f"allow: {PIXEL}"],
        "Pixel 6 5G": ["untested: Pixel 6 5G", f"allow: {PIXEL}: similar name"],
        "5G": ["untested: 5G"],
        "Galaxy S23,Pixel 6": [f"deny: {S23}", f"allow: {S23}", f"allow: {PIXEL}"],
        "redmi note 9": ["deny: Redmi Note 9"],
        "Rocket 2": ["unknown: Acme Rocket 2"],
        "Pixel 8": ["untested: Pixel 8"],
        "Pixel 6a": ["untested: Pixel 6a", f"allow: {PIXEL}: same SoC"],
        "Galaxy S21": ["untested: Galaxy S21", f"allow: {PIXEL}: same GPU"],
        "S23+": ["untested: S23+", f"deny: {S23}: same SoC", f"allow: {S23}: same SoC"],
        "Mali-G52": ["deny: Redmi Note 9: same GPU"],
        "Snapdragon 8 Gen 3": ["unknown: Acme Rocket 2: same SoC"],
        "Pixel 6 Android 16": ["untested: Pixel 6 Android 16", f"allow: {PIXEL}: same SoC"],
        "llvmpipe": ["untested: llvmpipe"],
    }.items():
        box.fill(typed)
        assert answers(visitor) == expected, typed


def test_an_answer_has_its_date_speed_and_last_good_version(phones, visitor):
    page = visitor.open(phones, view="phone", phone="Galaxy S23")
    failing, working = visitor.texts(".answer .pairs")
    assert "wrong in execution, in 2 of 2 runs" in failing and "Last workedwith 0.10.11" in failing
    assert "Dec 2, 2026" in working and "inference 4 ms" in working and "7.5\xd7 the CPU" in working
    assert visitor.texts(".least")[0] == "Least RAM seen to pass 0.10.14: 8.0 GiB."
    page.get_by_label("Your phone").fill("Pixel 9 Pro")
    assert "last worked with 0.10.11" in visitor.texts("[data-verdict=untested]")[0]
    page.get_by_label("Version").select_option("engine 0.10.11")
    assert answers(visitor) == ["allow: Google Pixel 9 Pro"]
    assert visitor.texts(".least")[0] == "Least RAM seen to pass 0.10.11: 3.0 GiB."
    page.get_by_role("link", name="Dec 2, 2026").click()
    expect(page.locator(".verdict b")).to_have_text("pass")
    visitor.open(phones, view="phone", phone="Pixel 9 Pro", v="v0.10.9")
    assert answers(visitor) == ["allow: Google Pixel 9 Pro"]


def test_a_failing_cell_takes_no_least_ram_from_another_version(phones, visitor):
    visitor.open(phones, case=MODEL, on="e", api="opencl", subject="engine", version="0.10.14")
    [panel] = visitor.texts("dialog")
    assert "Least RAM seen to pass 0.10.14: 8.0 GiB." in panel
    assert panel.count("Least RAM") == 1


def test_the_matrix_finds_phones_by_the_names_that_people_type(phones, visitor):
    box = visitor.open(phones).get_by_label("Your phone")
    for typed, devices in {
        "Galaxy S23": "a b",
        "samsung s23": "a b",
        "Gala": "a b",
        "SM-S911": "a b",
        "Galaxy S23, Pixel 6": "a b c",
        "pixel6": "c",
        "pixel": "c d",
        "Pixel 8": "",
        "Pixel 9": "",
        "Pixel 9 Pro": "d",
        "Galaxy S2": "",
        "Redmi 9": "",
        "Acme Rocket": "f",
        "adreno,mali": "a b c d e f",
        "Adreno (TM) 740": "a b",
        "snapdragon 8 gen 3": "f",
        "mali android 15": "c",
        "adreno 512.503": "b",
        "512.5": "",
        '"c"': "c",
    }.items():
        box.fill(typed)
        shown = visitor.settled().locator(".device a:visible").all_text_contents()
        assert shown == devices.split(), typed
    box.fill("Galaxy S23, Pixel 8")
    [notice] = visitor.texts(".absent-phones .notice")
    assert notice.startswith("No device here is “Pixel 8”")


def test_a_name_finds_no_other_phone_that_is_named_much_like_it(phones, visitor):
    page = visitor.open(phones, view="data")
    finds = "([typed, name]) => Phones.matcher(typed)(Phones.about('x', [{label: name}]))"
    for typed, name, found in [
        ("Galaxy Fold 6", "Samsung Galaxy Z Fold 6", True),
        ("one plus 12", "OnePlus 12", True),
        ("OnePlus 12", "OnePlus 12R", False),
        ("Galaxy S9", "Samsung Galaxy Tab S9", False),
        ("Pixel 1", "Pixel 10", False),
        ("Pixel Fold", "Pixel 9 Pro Fold", False),
        ("S23 plus", "Galaxy S23+", True),
        ("Pixel 9 Pro", "Pixel 9 Pro XL", False),
        ("Pixel 9 Pro X", "Pixel 9 Pro XL", True),
        ("Redmi Note 13 Pro", "Redmi Note 13 Pro+ 5G", False),
        ("S23 Ult", "Galaxy S23 Ultra", True),
        ("Xperia 5", "Xperia 5 III", False),
        ("Xperia 5 II", "Xperia 5 III", False),
        ("Galaxy A03", "Galaxy A03 Core", False),
    ]:
        assert page.evaluate(finds, [typed, name]) == found, typed


def test_a_phone_is_not_given_the_shop_name_of_a_plainer_one():
    names = sold_as(["Redmi 12 Turbo", "Redmi Note 13 Pro+", "Redmi 12", "SM-S911B"])
    assert names["Redmi 12"] == "Xiaomi Redmi 12"
    assert names["SM-S911B"] == "Samsung Galaxy S23"
    assert names.get("Redmi 12 Turbo", "Turbo").endswith("Turbo")
    assert "Pro" in names.get("Redmi Note 13 Pro+", "Pro")


def test_a_model_has_a_table_of_error_speed_and_memory(phones, visitor):
    page = visitor.open(phones, view="models", devices="SM-S911U1")
    assert visitor.texts("option") == [MODEL]
    rows = [
        row.locator(".figure").all_text_contents()
        for row in page.locator("tbody tr:not(.on)").all()
    ]
    good = ["2e-4", "7 ms", "4.3\xd7", "280 ms", "48 MiB", "164 of 164"]
    assert rows == [good, good, ["0.43", "\u2013", "\u2013", "\u2013", "48 MiB", "164 of 164"]]
    assert "wrong in execution" in visitor.texts("tbody tr")[-1]
    visitor.open(phones, view="data")
    assert "class AllowList" in visitor.texts(".example")[0]


def test_a_phones_own_text_stays_text_and_hidden_words_stay_hidden(tmp_path, visitor):
    evil = "</script><img id=evil src=x onerror=alert(1)>"
    facts = dict.fromkeys(["model", "label", "gpu", "driver", "soc"], evil)
    cells = [cell(0, evil, f"{evil}.tflite", facts=facts, version=evil)]
    cells.append(cell(0, "a", KERNEL, facts=FACTS["c"]))
    options = Options(private=Private(words=("Google",)))
    build_site(store_of(tmp_path / "results", cells), tmp_path / "site", options)
    for view in ("phone", "models"):
        visitor.open(tmp_path / "site", view=view, phone=f"{evil}, <b>")
        assert visitor.texts("[role=alert], #evil") == []
        assert "onerror=alert(1)" in visitor.texts(".results")[0]
    visitor.open(tmp_path / "site", view="phone", of=KERNEL)
    assert visitor.texts(".answer .title") == ["[hidden] Pixel 6"]


@pytest.mark.parametrize(
    ("scheme", "width"), [pytest.param("light", 1280, marks=pytest.mark.slow), ("dark", 360)]
)
def test_the_pages_pass_axe_and_fit_the_screen(phones, visitor, scheme, width):
    visitor.page.emulate_media(color_scheme=scheme)
    visitor.page.set_viewport_size({"width": width, "height": 900})
    for state in ({"view": "phone", "phone": "S23, Rocket 2, S23 Ultra"}, {"view": "models"}):
        page = visitor.open(phones, **state)
        assert page.evaluate("document.documentElement.scrollWidth") <= width, state
        result = Axe().run(page, options={"preload": False, "resultTypes": ["violations"]})
        assert result.violations_count == 0, result.generate_report()


CASES = ("first", "second")
VERSIONS = ("1.9", "1.10")
ATTEMPTS = [
    *[[seen(read_back=True)]] * 24,
    [seen("crash", "compile")],
    [seen("fallback")],
    [seen("hang", "execution"), seen(read_back=True)],
    [seen("unverified")],
    [seen()],
    [seen("unsupported")],
    [seen("error")],
    [seen("skipped")],
]


def generated_rack(chance):
    """Twins, updates, edits, gaps in the facts, devices that sit out, and ones without a GPU."""
    devices = {}
    for number in range(chance.randint(1, 6)):
        model = chance.choice("ABC")
        devices[f"d{number}"] = {
            "model": f"Phone {model}", "gpu": f"GPU {model}", "family": "GPU", "driver": "1",
            "ram_bytes": chance.choice([3, 4, 8]) * GIB,
            **chance.choice([{}] * 8 + [{"software": True}, {"compile_only": True}]),
        }  # fmt: skip
    cells, hashes = [], dict.fromkeys(CASES, "2-0")
    for night in range(chance.randint(1, 4)):
        hashes |= {case: f"2-{night}" for case in CASES if chance.random() < 0.2}
        for device, facts in devices.items():
            if chance.random() < 0.15:
                facts["driver"] = str(int(facts["driver"]) + 1)
            if night and chance.random() < 0.2:
                continue
            for case in CASES:
                for version in VERSIONS:
                    for api in ("opencl", "vulkan"):
                        attempts = chance.choice(ATTEMPTS)
                        one = cell(night, device, case, *attempts, api=api, version=version)
                        told = dict(facts)
                        if one.outcome != "pass" and chance.random() < 0.3:
                            del told["driver"]
                        cells.append(replace(one, facts=told, case_hash=hashes[case]))
    return cells


def printed(*arguments):
    with contextlib.redirect_stdout(io.StringIO()) as out:
        assert main([*map(str, arguments), "--format", "json"]) == 0
    return json.loads(out.getvalue())


def as_drawn(rule):
    match = rule["match"]
    driver = f" · driver {match['driver']}" if "driver" in match else ""
    api = {"opencl": "OpenCL", "vulkan": "Vulkan"}[match["api"]]
    return [rule["verdict"], match["model"] + api, match["gpu"] + driver]


def failures_that_stand(cells):
    """Those on the case as it last ran, and those that are still their device's last word."""
    answered = [one for one in cells if one.outcome not in ("error", "skipped")]
    today = {one.api: one.case_hash for one in answered}
    last = {one.key: one for one in answered}
    return [
        one
        for one in answered
        if one.outcome.failed and not {"software", "compile_only"} & one.facts.keys()
        if one.case_hash == today[one.api] or one is last[one.key]
    ]


_CARDS = """cards => cards.map(card => [
    card.dataset.verdict, ...["h3", "p"].map(part => card.querySelector(part).textContent)
])"""


@pytest.mark.parametrize(
    "seeds", [range(4), pytest.param(range(4, 100), marks=pytest.mark.slow)], ids=["few", "many"]
)
def test_the_page_the_allow_list_and_explain_agree_and_allow_no_failure(seeds, tmp_path, visitor):
    given = set()
    for seed in seeds:
        chance = random.Random(seed)
        cells, folder = generated_rack(chance), tmp_path / str(seed)
        options = Options(private=Private(), last=chance.choice([1, 90]))
        build_site(store_of(folder / "results", cells), folder / "site", options)
        for case in CASES:
            where = (case, "--results", folder / "results")
            explained = printed("explain", *where)
            failures = failures_that_stand([one for one in cells if one.case == case])
            for version, told in zip(VERSIONS, explained["versions"], strict=True):
                listed = printed("allowlist", *where, "--version", version)
                rules = listed["rules"]
                assert list(map(as_drawn, told["rules"])) == list(map(as_drawn, rules)), seed
                assert told["least_ram_bytes"] == listed["least_ram_bytes"], seed

                page = visitor.open(folder / "site", view="phone", of=case, v=f"engine {version}")
                while page.locator("button.more").count():
                    page.locator("button.more").click()
                cards = page.eval_on_selector_all(".answer", _CARDS)
                assert sorted(cards) == sorted(map(as_drawn, rules)), seed
                assert set(visitor.texts(".least")) <= set(explained["notes"]), seed
                ram = [f"{listed['least_ram_bytes'] / GIB:.1f}"] if told["least_ram_bytes"] else []
                assert [t.split()[-2] for t in visitor.texts(".least") if "RAM" in t] == ram, seed

                for rule in rules:
                    given.add(rule["verdict"])
                    could_be_it = [
                        one
                        for one in failures
                        if (one.version, one.api) == (version, rule["match"]["api"])
                        if all(one.facts.get(k, v) == v for k, v in rule["match"].items())
                    ]
                    assert (rule["verdict"] == "deny") == bool(could_be_it), (seed, rule)
        visitor.requests.clear()
    assert given == {"allow", "deny", "unknown"}
