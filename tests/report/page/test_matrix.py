"""The matrix of index.html: its blocks, its folds and its layout."""

import pytest
from selenium.webdriver import Keys

from tests.report.browsers import DESKTOP, PHONE


def test_blocks_have_only_their_own_columns_and_what_blocks_comes_first(visit):
    page = visit()
    assert [headings[1:] for headings in page.blocks] == [
        ["v3.0-rc1"],
        ["guard"],
        ["v2.1"],
        ["v1.0", "v1.1", "v1.2", "v2.0"],
    ]
    assert not page.all(".unplanned")
    states = [text.split()[0] for text in page.texts("td a") if not text.startswith("ok")]
    assert states == ["NEW", "NEW", "NEW", "CHANGED", "NEW", *["known"] * 6]


def test_a_block_folds_the_rows_that_would_push_a_later_regression_down(visit):
    page = visit()
    tally = page.fold("10 more rows").find_element("xpath", "ancestor::tr/td")
    assert tally.text == "1 fixed\n5 known, 4 ok"
    assert tally.value_of_css_property("color") == page.link("known").value_of_css_property("color")
    tally.click()
    assert page.place == ("mended", "v3.0-rc1")
    assert {"addon", "deep", "inlined"} <= set(page.names)


def test_a_suite_counts_its_passing_tests(visit):
    page = visit()
    test = "tests/test_records.py::test_record"
    assert page.texts(".member th") == ["[rank=3]", "[rank=1]", "[rank=2]", test, "6 more tests"]
    assert page.texts(".member.rest td") == ["6 ok"]
    page.fold("6 more tests").click()
    assert len([name for name in page.names if "test_size" in name]) == 6
    page.fold("suite").click()
    assert page.texts(".family .tally")[0] == "1 NEW"


def test_a_family_is_open_only_where_it_has_a_failure(visit):
    page = visit()
    assert page.texts("[aria-expanded=true]") == ["shapes 3 rows", "suite 7 tests"]
    page.fold("sizes").send_keys(Keys.ENTER)
    assert page.names[page.names.index("sizes 2 rows") + 1] == "[size=1]"
    page.press(Keys.ENTER)
    assert "[size=1]" not in page.names


def test_a_block_names_the_directory_of_its_rows_once(visit):
    page = visit(report="first_release")
    assert {headings[0] for headings in page.blocks} == {"tensorflow/"}
    assert not [name for name in page.names if name.startswith("tensorflow/")]


@pytest.mark.parametrize("size", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_a_link_fills_its_cell_and_holds_its_text(visit, size):
    script = """
        const links = [...document.querySelectorAll("td > a, td > button")];
        const fits = (link) => link.scrollHeight <= link.clientHeight + 1;
        const fills = (link) => link.offsetHeight >= link.parentElement.clientHeight - 1;
        return links.filter((link) => !fits(link) || !fills(link)).map((link) => link.textContent);
    """
    assert visit(size=size).browser.execute_script(script) == []


def test_on_a_phone_four_columns_of_crashes_fit_the_screen(visit):
    page = visit("#text=reader", size=PHONE)
    page.browser.execute_script("scrollTo(0, document.body.scrollHeight)")
    for column in ("v1.0", "v1.1", "v1.2", "v2.0"):
        assert page.is_in_sight(page.cell("io/c++ reader", column))
    assert not page.overflows("html")


def test_on_a_phone_a_long_name_is_whole_in_a_narrow_column(visit):
    page = visit(report="wide", size=PHONE)
    heading = page.all("thead th")[-1]
    assert heading.text.replace("\n", "") == "candidate[env=BROKEN=org.example:native-platform:2.0]"
    assert heading.rect["width"] < PHONE[0] / 4
    assert not page.overflows("html")


def test_a_wide_block_starts_at_the_cell_that_blocks_and_leads_to_it(visit):
    page = visit(report="wide", size=PHONE)
    assert page.is_in_sight(page.one("td.blocks a"))
    page.link("NEW in candidate").click()
    assert "late in candidate" in page.opened()


@pytest.mark.parametrize("size", [DESKTOP, PHONE], ids=["desktop", "phone"])
@pytest.mark.parametrize("link", ["", "#text=release-1"], ids=["wide", "narrow"])
def test_names_stay_in_sight_in_a_long_block(visit, link, size):
    page = visit(link, report="wide", size=size)
    assert bool(page.all(".too-wide")) == (link == "")
    page.focus(page.all("td a")[-1])
    page.press(Keys.ARROW_UP)
    assert not page.is_in_sight(page.one("tbody th"))
    assert page.is_in_sight(page.focused)
    assert page.is_in_sight(page.all("tbody th")[-2])
    assert page.is_in_sight(page.all("thead th")[-1])


def test_the_legend_explains_the_cells(visit):
    page = visit()
    assert page.link("ok (3 runs)")
    page.one("#legend summary").click()
    assert {"ok (3 runs)", "5/20", "+15 expected", "known", "CHANGED"} <= set(page.texts("#legend dt"))
