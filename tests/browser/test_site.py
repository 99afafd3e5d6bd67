"""The site from a static host, under a path, as GitHub Pages serves it."""

import functools
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from selenium.webdriver.common.by import By

from pages import ROOT


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("host")
    (folder / "deepnet").symlink_to(ROOT / "build-site")
    with ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/deepnet/"
        server.shutdown()


def test_the_manual_has_maths_and_search_and_leads_to_the_lab(either, site):
    either.open(site + "gradient-flow.html")
    assert len(either.find_elements(By.CSS_SELECTOR, ".katex-display")) == 3
    assert "$" not in either.text("article") and "```" not in either.text("article")
    either.one("[name=query]").send_keys("checkpointing")
    either.wait_until(lambda: "matching documents" in either.text(".md-search-result__meta"))
    fetched = either.execute_script("return performance.getEntriesByType('resource').map(({ name }) => name)")
    assert fetched and all(name.startswith(site) for name in fetched)

    either.open(either.one("a[href*='screen=collapse']").get_attribute("href"))
    either.one(".choices button").click()
    either.wait_until(lambda: "similarity is 0.3859" in either.text("figure"))
    either.check("hosted")


def test_the_sample_report_draws(chromium, site):
    chromium.open(site + "report.html")
    assert "postnorm stalled" in chromium.text(".finding")
    chromium.check("sample")
