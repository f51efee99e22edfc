"""Each kind of cell in index.html, and the evidence that opens under it."""

import re

import pytest
from selenium.webdriver import Keys


def test_a_regression_comes_before_what_was_expected_with_its_own_count(visit, run):
    page = visit()
    page.link("CHANGED SIGSEGV 5/20 +15 expected").click()
    page.opened()
    new, expected = page.texts(".failure > summary")
    assert re.fullmatch("SIGSEGV, bad-address in read_wild .* in 5 of 20 runs", new)
    assert re.fullmatch("SIGABRT, .* in 15 of 20 runs, as expected", expected)
    assert [each.get_property("open") for each in page.all(".failure")] == [True, False]
    assert "**CHANGED SIGSEGV 5/20 +15 expected**" in run.read("merged/summary.md")


def test_a_fixed_cell_is_green_and_does_not_block(visit):
    page = visit("#text=mended")
    cell = page.cell("mended", "v3.0-rc1")
    assert cell.text == "fixed"
    assert "mended" not in page.one("#banner").text
    colour = cell.value_of_css_property("color")
    cell.click()
    assert "fixed mended in v3.0-rc1" in page.opened()
    assert not page.all(".failure")
    assert colour == visit().link("ok (3 runs)").value_of_css_property("color")


def test_under_strict_a_fixed_cell_looks_like_any_that_blocks(visit, strict):
    page = visit(report="strict")
    colours = [page.link(text).value_of_css_property("color") for text in ("FIXED", "NEW", "ok (3 runs)")]
    assert colours[0] == colours[1] != colours[2]
    assert re.search(r"--strict blocks on that\s*mended in v3.0-rc1", page.one("#banner").text)
    assert "**FIXED**" in (strict / "summary.md").read_text()


def test_missing_and_error_cells_come_first_and_say_why(visit):
    page = visit(report="incomplete")
    assert page.one("h1").text.startswith("INCOMPLETE")
    assert page.one("#coverage").text.endswith("1 of 4 cells missing; 1 of 4 cells incomplete")
    assert page.texts("td a") == ["MISSING", "ERROR", "known SIGSEGV", "ok"]
    assert page.texts("td.incomplete") == ["MISSING", "ERROR"]
    page.link("lost in host").click()
    assert "planned, but it has no result" in page.opened()
    page.press(Keys.ESCAPE)
    page.wait_until_closed()
    page.link("ERROR").click()
    assert "test_nothing" in page.opened()
    assert page.texts(".command code") == ["crash-harness run scenarios/unrun.yaml"]


def test_an_error_is_no_bug(visit):
    page = visit("#view=bugs", report="incomplete")
    assert page.one("#bug-count").text.startswith("1 distinct bug in 1 cell")
    assert [heading.split(":")[0] for heading in page.texts(".bug h2")] == ["known"]


def test_long_output_opens_at_its_last_words(visit):
    page = visit("#scenario=io/c++ reader&column=v1.0")
    assert "the last words" in page.opened()
    box, text = page.one(".output").rect, page.one(".output pre").rect
    assert text["height"] > 2 * box["height"]
    assert text["y"] + text["height"] == pytest.approx(box["y"] + box["height"], abs=2)


def test_each_kind_of_stack_has_its_place(visit):
    assert "Cut: recording stops at about 256 frames" in visit("#scenario=deep").opened()
    page = visit("#scenario=inlined")
    assert page.texts(".blamed")[0].startswith("header_of at libparse.so.c:1 inlined")
    assert re.search(r"JavaScript stack\n(.*\n)?start ", visit("#scenario=addon").opened())
    page = visit("#scenario=heap/stale&column=guard")
    stacks = {stack.text.split("\n")[0]: stack.text for stack in page.all(".stack")}
    assert "make at libheap.so.c:" in stacks["Allocated at"]
    assert "drop at libheap.so.c:" in stacks["Freed at"]
