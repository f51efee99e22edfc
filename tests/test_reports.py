"""Text stays text in every report, and reports stay usable when runs are large."""

import os
import re
import shutil
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from selenium import webdriver
from selenium.webdriver import Keys
from selenium.webdriver.support.color import Color

from harness.report.storage import load_results, save_results
from tests.support import CRASHES, PASSES, Project, need, python_scenario, wait_until

MARKUP = "</script></pre><img src=x onerror=document.title='run'> a|b *c* ]]> \x1b[31m"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("reports"))
    project.config(environments={"a": {}, "b": {"env": {"BREAK": 1}}})
    output = MARKUP.encode() + b" \0 \xff\n::error::x\n"
    code = f"import os\nos.write(2, {output!r})\nos.getenv('BREAK') and os.abort()"
    project.scenarios(
        **{"z|<b>": python_scenario(code, title=MARKUP, issue="javascript:alert(1)")},
        fine=PASSES,
        known=CRASHES + "expect: {outcome: crash}",
        known_too=CRASHES + "expect: {outcome: crash}",
    )
    project.printed = project.harness("run", code=1).out
    results = load_results(project.path / "reports/latest")
    cells = [replace(cell, scenario=f"{cell.scenario}-{copy}") for copy in range(1250) for cell in results.cells]
    save_results(replace(results, plan=(), cells=tuple(cells)), project.path / "large")
    project.harness("report", "large", "--out", "large", code=1)
    return project


@pytest.fixture(scope="module")
def browser():
    need("chromium", "chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    for flag in [*flags.split(), "disable-sync", "disable-dev-shm-usage"]:
        options.add_argument(f"--{flag}")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


class Page:
    """A report, open in the browser."""

    def __init__(self, browser, url):
        self.browser = browser
        browser.get("about:blank")
        browser.get(url)

    def one(self, selector):
        return self.browser.find_element("css selector", selector)

    def texts(self, selector):
        return [element.text.split("\n")[0] for element in self.browser.find_elements("css selector", selector)]

    def press(self, *keys):
        for key in keys:
            self.browser.switch_to.active_element.send_keys(key)


@pytest.fixture
def page(run, browser):
    return Page(browser, (run.path / "reports/latest/index.html").as_uri())


def test_the_terminal_gets_no_control_codes_and_no_ci_commands(run):
    assert "\\x1b[31m \\x00 \\xff" in " ".join(run.printed.replace("|", "").split())
    assert not {"\x1b", "\0"} & set(run.printed)
    assert "| ::error::x" in run.printed
    assert not [line for line in run.printed.splitlines() if line.lstrip().startswith("::")]


def test_junit_has_the_evidence(run):
    root = ElementTree.parse(run.path / "reports/latest/junit.xml").getroot()
    assert (root.get("tests"), root.get("failures")) == ("8", "1")
    assert all(word in root.find(".//failure").text for word in ("SIGABRT", "<img src=x", "]]>", "crash-harness run"))


def test_markdown_keeps_its_table_and_its_size(run):
    summary = run.read("reports/latest/summary.md")
    assert summary.startswith("## BLOCKED: 1 regression")
    assert "| z\\|&lt;b&gt; | ok | **NEW SIGABRT abort** |" in summary
    assert ("<img" in summary, summary.count("</pre>")) == (False, 1)
    assert 100_000 < (run.path / "large/summary.md").stat().st_size < 1 << 20
    assert "The rest is left out for size" in run.read("large/summary.md")


def test_the_page_leads_with_the_verdict_and_the_regression(page):
    assert page.one("h1").text == "BLOCKED: 1 regression"
    assert page.texts("tbody th") == ["z|<b>", "fine", "known", "known_too"]
    assert page.one("td.new").text == "NEW SIGABRT\nabort"


def test_the_page_needs_no_other_file(page):
    # The browser's own list of resources is no evidence: it stays empty for what a file: page loads from disk.
    assert not page.texts("[src], [srcset], [data], link[href]")
    assert not re.search(r"url\(|@import", page.one("style").get_attribute("textContent"))
    assert (
        page.one("meta[http-equiv=Content-Security-Policy]").get_attribute("content").startswith("default-src 'none';")
    )


def test_a_cell_opens_by_keyboard_shows_markup_as_text_and_can_be_linked(page):
    page.one("[name=differ]").send_keys(Keys.TAB)
    page.press(Keys.ARROW_RIGHT, Keys.ENTER)
    text = wait_until(lambda: page.one("dialog").text)
    assert all(word in text for word in ("<img src=x", "\\x1b[31m", "BREAK=1", "crash-harness run", "Frames"))
    assert "\\x1b[31m \\x00 \\xff" in text  # the output itself: the title alone has the markup above
    assert "failed here" in page.one(".fatal").text
    assert not page.texts("img, a[href^=javascript]")
    link = page.browser.current_url
    page.press(Keys.ESCAPE)
    wait_until(lambda: not page.one("dialog").text)
    assert Page(page.browser, link).one("dialog").text == text


def test_filters_and_the_view_by_signature(page):
    page.one("[name=differ]").click()
    assert page.texts("tbody th") == ["z|<b>"]
    page.one("[name=differ]").click()
    page.one("[name=verdict]").send_keys("known")
    assert page.texts("tbody th") == ["known", "known_too"]
    page.one("[value=signatures]").click()
    assert page.texts(".bug summary") == ["4 cells"]
    page.one("[name=text]").send_keys("too")
    assert page.texts(".bug summary") == ["2 cells"]


def test_the_page_follows_light_and_dark(page):
    brightness = {}
    for scheme in ("dark", "light"):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        page.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        colour = Color.from_string(page.one("body").value_of_css_property("background-color"))
        brightness[scheme] = (colour.red + colour.green + colour.blue) / 3
    assert brightness["dark"] < 128 < brightness["light"]


def test_ten_thousand_cells_are_drawn_a_part_at_a_time_and_all_searched(run, browser):
    page = Page(browser, (run.path / "large/index.html").as_uri())
    assert page.one("#count").text == "Showing 200 of 5,000 scenarios."
    page.one("[name=text]").send_keys("fine-1249")
    assert page.texts("tbody th") == ["fine-1249"]
