"""The addresses of index.html, and the browser's Back and Forward."""

from selenium.webdriver import Keys

from tests.support import wait_until


def test_a_link_opens_its_cell_or_says_that_there_is_none(visit):
    page = visit("#scenario=heap/stale&column=guard")
    assert "heap/stale in guard" in page.opened()
    page.press(Keys.ESCAPE)
    page.wait_until_closed()
    page = visit("#scenario=heap/stale&column=<b>gone")
    assert page.one("#notice").text == "This report has no cell for heap/stale in <b>gone."
    assert page.is_in_sight(page.one("#notice"))


def test_closed_cells_leave_no_back_steps(visit):
    page = visit()
    for text in ("mixed in", "heap/stale in", "mixed in"):
        page.link(text).click()
        page.opened()
        page.press(Keys.ESCAPE)
        page.wait_until_closed()
    page.browser.back()
    assert page.browser.current_url == "about:blank"


def test_after_back_the_controls_and_the_rows_agree(visit):
    page = visit()
    page.search("flaky")
    page.link("known SIGFPE 6/20").click()
    page.opened()
    page.browser.back()
    page.wait_until_closed()
    assert (page.one("[name=text]").get_property("value"), set(page.names)) == ("flaky", {"flaky"})
    page.browser.get("about:blank")
    page.browser.back()
    assert (page.one("[name=text]").get_property("value"), set(page.names)) == ("flaky", {"flaky"})


def test_back_from_the_filter_box_restores_the_address_of_the_cell(visit):
    page = visit("#scenario=shapes[rank=3]&column=v3.0-rc1")
    cell = page.address
    page.link("2 cells have this bug").click()
    page.wait_until_closed()
    page.search("suite")
    filtered = page.address
    page.browser.back()
    assert "shapes[rank=3] in v3.0-rc1" in page.opened()
    assert page.address == cell
    page.browser.forward()
    wait_until(lambda: not page.one("dialog").text)
    assert (page.address, page.one("[name=text]").get_property("value")) == (filtered, "suite")
