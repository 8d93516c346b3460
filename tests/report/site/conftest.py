from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

from harness.report.site import Options, build_site
from harness.results.private import Private
from tests.parts import program
from tests.report.site.rack import write_rack
from tests.report.site.troubled import write_troubled

PATIENCE = 60_000
expect.set_options(timeout=PATIENCE / 4)


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HARNESS_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"))
        yield browser
        browser.close()


@pytest.fixture(scope="package")
def tab(browser):
    """Shared, since a new one costs more than most tests do. The site stores nothing in it."""
    return Visitor(browser.new_page())


def _built(folder, write):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HARNESS_CACHE", str(folder / "cache"))
        options = Options(source=True, private=Private())
        build_site(write(folder / "results"), folder / "site", options)
    return folder / "site"


@pytest.fixture(scope="package")
def site(tmp_path_factory):
    """The made-up rack: three devices over four nights."""
    return _built(tmp_path_factory.mktemp("rack"), write_rack)


@pytest.fixture(scope="package")
def troubled(tmp_path_factory):
    return _built(tmp_path_factory.mktemp("troubled"), write_troubled)


class Visitor:
    """A tab that keeps every console message, uncaught error and request."""

    def __init__(self, page):
        self.page, self.complaints, self.requests, self.base = page, [], [], ""
        self.sites = set()
        page.set_default_timeout(PATIENCE)
        page.on("console", lambda message: self.complaints.append(message.text))
        page.on("pageerror", lambda error: self.complaints.append(str(error)))
        page.on("request", lambda request: self.requests.append(request.url))

    def start_afresh(self):
        self.page.goto("about:blank")
        self.page.set_viewport_size({"width": 1280, "height": 1000})
        self.page.emulate_media(color_scheme="light")
        for kept in (self.complaints, self.requests, self.sites):
            kept.clear()

    def open(self, site, **state):
        self.base = site if isinstance(site, str) else f"{site.as_uri()}/"
        self.sites.add(self.base)
        if "case" in state and "api" in state:
            state["with"] = state.pop("api")
        self.page.goto(f"{self.base}index.html#{urlencode(state)}")
        # A change of the hash alone is heard of only after goto returns.
        self.page.evaluate("dispatchEvent(new Event('route'))")
        return self.settled()

    def settled(self):
        self.page.wait_for_function("() => document.querySelector('main').ariaBusy === 'false'")
        return self.page

    def texts(self, selector):
        return self.settled().locator(selector).all_text_contents()


@pytest.fixture
def visitor(tab):
    """Every test that uses it also shows: no console error, and no request outside the site."""
    tab.start_afresh()
    yield tab
    assert tab.complaints == []
    assert [url for url in tab.requests if not url.startswith(tuple(tab.sites))] == []
