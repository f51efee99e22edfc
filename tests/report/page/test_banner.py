"""The top of index.html, which says whether the run passed and why not."""

import re

import pytest

from tests.report.browsers import DESKTOP, PHONE


@pytest.mark.parametrize("size", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_the_banner_leads_to_each_bug_that_blocks(visit, size):
    page = visit(size=size)
    assert page.one("h1").text == "BLOCKED: 5 regressions"
    assert page.one("#bug-count").text == "10 distinct bugs: 4 blocking in 5 cells, 6 known in 12 cells"
    assert page.one("#coverage").text.startswith("Coverage: 61 cells ran in 7 columns")
    assert page.texts("#banner h2") == ["What blocks"]
    assert len(page.all("#troubles li")) == 4
    assert page.one("#banner").text.count("61 cells") == page.one("#banner").text.count("distinct") == 1
    (shared,) = [item for item in page.all("#troubles li") if "field_of" in item.text]
    links = shared.find_elements("css selector", "a")
    assert [link.text.split("[")[0].split("::")[0] for link in links] == ["shapes", "suite"]
    assert page.is_in_sight(links[0])
    assert not page.overflows("html")
    links[0].click()
    assert "shapes[rank=3] in v3.0-rc1" in page.opened()
    assert page.is_in_sight(page.one("dialog header button"))
    assert page.is_in_sight(page.one(".command code"))
    assert not page.overflows("dialog .body")


def test_an_incomplete_banner_says_what_has_vanished(visit):
    page = visit(report="vanished")
    lost = "it has vanished since the baseline; put that back, or accept the loss with --waive\ndeep in v3.0-rc1"
    assert lost in page.one("#banner").text


def test_the_view_by_bug_agrees_with_the_banner(visit):
    assert visit("#view=bugs").one("#count").text == "Showing 10 of 10 bugs."
    page = visit("#view=bugs&verdict=blocking")
    assert sorted(page.texts(".bug summary")) == ["1 cell", "1 cell", "1 cell", "2 cells"]
    page.link("shapes[rank=3] in").click()
    page.opened()
    page.link("2 cells have this bug").click()
    page.wait_until_closed()
    assert [name.split("::")[0] for name in page.names] == ["shapes[rank=3]", "suite"]


def test_results_of_the_first_release_open(visit):
    page = visit(report="first_release")
    # That release forked its runs from snapshots, which vouch for nothing.
    assert page.texts("#banner h2") == ["What blocks", "What is incomplete"]
    assert "1 blocking in 1 cell" in page.one("#bug-count").text
    assert re.search(r"; 29 of \d+ cells incomplete", page.one("#coverage").text)
    page.one("#troubles a").click()
    assert "unloaded-code" in page.opened()
