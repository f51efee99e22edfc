"""index.html for a run of 10,000 cells, of which 1,000 fail."""

from tests.support import wait_until


def test_ten_thousand_cells_are_drawn_a_part_at_a_time_and_all_searched(visit):
    page = visit(report="large")
    assert page.one("#bug-count").text.startswith("1 distinct bug in 1,000 cells")
    assert page.one("#count").text == "Showing 200 of 3,000 scenarios."
    page.one("#more").click()
    assert len(page.all("td.blocks")) == 1000
    page.search("999-suite")
    assert page.is_in_sight(page.one("td.blocks a"))


def test_past_300_failing_cells_the_evidence_is_cut_and_says_so(visit):
    test = "suite::tests/test_records.py::test_record"
    page = visit(f"#scenario=299-{test}", report="large")
    assert "Cut for size" not in page.opened()
    page.browser.execute_script("location.hash = arguments[0]", f"scenario=300-{test}")
    wait_until(lambda: "300-suite" in page.opened())
    assert "Cut for size: results.json has" in page.opened()
    assert page.texts(".blamed")[0].startswith("field_of")
    assert page.texts(".command code")[0].startswith("crash-harness run")
    page.link("1,000 cells have this bug").click()
    page.wait_until_closed()
    assert page.one("#count").text == "Showing 200 of 1,000 scenarios."
