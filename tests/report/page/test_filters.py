"""The filters of index.html."""

import pytest

from crash_harness.report.storage import load_results
from tests.report.browsers import DESKTOP, PHONE
from tests.support import wait_until


def test_filters_find_frames_and_messages_and_can_be_cleared(visit):
    page = visit()
    everything = page.names
    for text, name in (("header_of", "inlined"), ("LAST words", "io/c++ reader"), ("drop", "heap/stale")):
        page.search(text)
        assert set(page.names) == {name}
        page.one("#clear").click()
        assert page.names == everything
    page.one("[name=differ]").click()
    assert "flaky" in page.names  # 6/20 beside 20/20
    assert not {"fine", "io/c++ reader"} & set(page.names)


def test_the_filter_searches_the_steps(visit):
    page = visit()
    page.search("recurse(0)")
    assert page.names == ["deep"]
    assert visit("#text=python+assert+size&verdict=ok").names[:3] == ["sizes 2 rows", "[size=1]", "[size=2]"]


def test_the_filter_searches_every_line_of_a_step_and_the_cell_shows_that_code(visit):
    page = visit("#text=for+line+in+range(200)")
    assert set(page.names) == {"io/c++ reader"}
    page.cell("io/c++ reader", "v1.0").click()
    assert "range(200)" not in page.opened()
    page.one(".fatal summary").click()
    assert "\nfor line in range(200): print('line', line, flush=True)\n" in page.one(".fatal .code").text


def test_the_rows_of_one_scenario_share_their_stored_code(visit, merged):
    assert "[rank=2]" in visit("#text=libfaults.so+shapes+v1.0").names
    results = load_results(merged)
    (digest,) = {row.digest for row in results.scenarios if row.name.startswith("shapes[")}
    (code,) = [code.steps for code in results.step_code if code.digest == digest]
    assert (code[0].splitlines()[0], code[1]) == ("import ctypes, os", "")


@pytest.mark.parametrize(
    ("link", "headings"),
    [
        ("text=mixed", ["changed: SIGSEGV", "known: SIGABRT"]),
        ("text=mixed&verdict=blocking", ["changed: SIGSEGV"]),
        ("text=mixed&verdict=known", ["known: SIGABRT"]),
        ("text=mixed+sigsegv", ["changed: SIGSEGV"]),
        ("text=mixed+sigabrt", ["known: SIGABRT"]),
    ],
)
def test_the_view_by_bug_filters_each_failure_of_a_cell_by_itself(visit, link, headings):
    page = visit(f"#view=bugs&{link}")
    assert [heading.split(",")[0] for heading in page.texts(".bug h2")] == headings


@pytest.mark.parametrize("size", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_a_filter_drops_empty_columns_and_blocks_and_shows_its_match(visit, size):
    page = visit(size=size)
    page.search("read_wild")
    assert page.blocks == [["Scenario", "v3.0-rc1"]]
    assert page.is_in_sight(page.cell("mixed", "v3.0-rc1"))
    page = visit(report="wide", size=size)
    page.search("fine-07 release-9")
    assert page.is_in_sight(page.cell("fine-07", "release-9"))
    assert page.blocks == [["Scenario", "release-9"]]


def test_a_link_to_a_filter_shows_its_match(visit):
    page = visit("#verdict=changed", size=PHONE)
    assert page.is_in_sight(page.cell("mixed", "v3.0-rc1"))


def test_the_list_of_verdicts_filters(visit):
    page = visit()
    page.one("[name=verdict]").send_keys("fixed")
    wait_until(lambda: page.address == "verdict=fixed")
    assert page.names == ["mended"]


def test_a_filter_that_matches_nothing_says_so(visit):
    page = visit("#text=nowhere")
    assert (page.blocks, page.one("#count").text) == ([], "No scenario matches these filters.")
