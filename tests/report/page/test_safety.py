"""index.html runs nothing that a user or a dying process wrote, and loads nothing."""

import re

from tests.report.page.driver import Page


def test_markup_stays_text(visit):
    page = visit()
    page.link("z|<b> in v3.0-rc1").click()
    text = page.opened()
    assert all(word in text for word in ("<img src=x", "BROKEN=1", "\\x1b[31m \\x00 \\xff", "failed here"))
    assert not page.all("img, a[href^=javascript]")
    assert Page(page.browser, page.browser.current_url).opened() == text


def test_the_page_needs_no_other_file(visit):
    page = visit()
    # The browser's own list of resources is no evidence: it stays empty for what a file: page loads from disk.
    assert not page.all("[src], [srcset], [data], link[href]")
    assert not re.search(r"url\(|@import", page.one("style").get_attribute("textContent"))
    policy = page.one("meta[http-equiv=Content-Security-Policy]").get_attribute("content")
    assert policy.startswith("default-src 'none';")
