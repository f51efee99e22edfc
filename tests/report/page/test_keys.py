"""The keyboard in index.html."""

import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.color import Color

from tests.support import wait_until


def places_after(page, *keys):
    places = []
    for key in keys:
        page.press(key)
        places.append(page.place)
    return places


def test_arrows_move_along_a_folded_row_and_keep_their_column_across_it(visit):
    page = visit()
    page.focus(page.all("[aria-expanded=false]")[-1])
    assert places_after(page, Keys.ARROW_RIGHT, Keys.ARROW_RIGHT, Keys.ARROW_UP, Keys.ARROW_UP, Keys.ARROW_DOWN) == [
        ("sizes 2 rows", "v1.0"),
        ("sizes 2 rows", "v1.1"),
        ("shapes 3 rows", "v1.1"),
        ("fine", "v1.1"),
        ("shapes 3 rows", "v1.1"),
    ]
    page.press(Keys.ENTER, Keys.ARROW_DOWN, Keys.ENTER)
    assert "shapes[rank=1] in v1.1" in page.opened()


def test_arrows_reach_every_line_of_every_block_and_come_back_to_their_column(visit):
    page = visit()
    names = page.names
    page.focus(page.cell("fine", "v1.2"))
    start = len(names) - 3
    assert [name for name, _ in places_after(page, *[Keys.ARROW_UP] * start)] == names[:start][::-1]
    page.press(Keys.ARROW_UP, *[Keys.ARROW_DOWN] * start)
    assert page.place == ("fine", "v1.2")


@pytest.mark.parametrize("size", [(390, 420), (800, 420)], ids=["phone", "window"])
def test_the_focus_stays_in_sight_as_a_block_scrolls(visit, size):
    page = visit(report="wide", size=size)
    page.focus(page.all("td a")[-1])
    for key in (Keys.ARROW_UP, Keys.ARROW_LEFT, Keys.ARROW_DOWN, Keys.ARROW_RIGHT):
        page.press(*[key] * 11)
        assert page.is_in_sight(page.focused)
        assert page.is_in_sight(page.focused.find_element("xpath", "ancestor::tr/th"))


def brightness(css_colour):
    colour = Color.from_string(css_colour)
    return (colour.red + colour.green + colour.blue) / 3


@pytest.mark.parametrize("scheme", ["dark", "light"])
def test_the_focus_ring_is_thick_and_stands_out_from_a_cell_that_blocks(visit, scheme):
    page = visit()
    page.browser.prefer_colours(scheme)
    page.link("NEW SIGSEGV").send_keys(Keys.ARROW_LEFT)
    style = page.focused.value_of_css_property
    # The whole ring is inside the cell, where no neighbour can cover it.
    assert (style("outline-style"), style("outline-width"), style("outline-offset")) == ("solid", "4px", "-4px")
    fill = page.one("td.blocks").value_of_css_property("background-color")
    assert abs(brightness(style("outline-color")) - brightness(fill)) > 180
    assert (brightness(page.one("body").value_of_css_property("background-color")) < 128) == (scheme == "dark")


def test_the_rerun_command_is_copied_by_keyboard(visit, run):
    page = visit()
    page.link("mixed in").send_keys(Keys.ENTER)
    page.opened()
    page.press(Keys.ENTER)
    wait_until(lambda: page.focused.text == "Copied")
    cell = run.cells("merged")["mixed"]
    assert page.texts(".command code") == [cell["rerun"], cell["guard_rerun"]]
    page.press(Keys.ESCAPE)
    page.wait_until_closed()
    assert page.focused == page.link("mixed in")
    page.one("[name=text]").click()
    ActionChains(page.browser).key_down(Keys.CONTROL).send_keys("v").key_up(Keys.CONTROL).perform()
    assert page.one("[name=text]").get_property("value") == cell["rerun"]


def test_alt_left_is_left_to_the_browser(visit):
    page = visit()
    script = """
        const options = { key: "ArrowLeft", altKey: arguments[1], bubbles: true, cancelable: true };
        const press = new KeyboardEvent("keydown", options);
        arguments[0].dispatchEvent(press);
        return press.defaultPrevented;
    """
    taken = [page.browser.execute_script(script, page.one("td a"), with_alt) for with_alt in (False, True)]
    assert taken == [True, False]
