"""index.html in a real browser, over one merged run of real crashes."""

import json
import re
import shutil
from dataclasses import replace

import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.color import Color

from crash_harness.report.storage import load_results, save_results
from tests.report.browsers import DESKTOP, PHONE
from tests.support import PASSES, ROOT, Project, linux_only, need, python_scenario, wait_until

pytestmark = linux_only  # one of the columns is under `guard`

MARKUP = "</script></pre><img src=x onerror=document.title='run'> a|b *c* ]]> \x1b[31m"
COLUMNS = ["v1.0", "v1.1", "v1.2", "v2.0", "v2.1", "guard", "v3.0-rc1"]

INLINED = """
static inline __attribute__((always_inline)) int header_of(int *record) { return *(volatile int *)record; }
int parse(int *record) { return header_of(record) + 1; }
"""
SUITE = """
import ctypes, os, pytest

@pytest.mark.parametrize("size", range(6))
def test_size(size): ...

def test_record():
    if os.getenv("BROKEN"):
        ctypes.CDLL(os.environ["FAULTS"]).read_null_field()
"""
# It counts its runs in a file, so that its rates are always the same.
COUNT = """
import os
with open(here + '/{name}' + os.getenv('BROKEN', '') + '.count', 'a') as file:
    file.write('x')
    run = file.tell()
"""


def scenario(*steps, **keys):
    return json.dumps({**keys, "steps": steps})


def write_project(project, specimens):
    """Most of its trouble is in the last column, which has BROKEN set."""
    faults = specimens / "build/libfaults.so"
    project.compile("libheap.so", (specimens / "heap.c").read_text(), "-g", f"-I{specimens}")
    project.compile("libparse.so", INLINED, "-g", "-O1")
    shutil.copy(specimens / "build/addon.node", project.path)
    environments = {name: {"only": ["fine", "io/*", "shapes", "sizes"]} for name in COLUMNS}
    environments["v2.1"] = {"only": ["fine", "io/*", "shapes", "sizes", "flaky", "z*"]}
    environments["guard"] = {"checker": "guard", "only": ["fine", "heap/*"]}
    environments["v3.0-rc1"] = {"env": {"BROKEN": 1, "FAULTS": faults}}
    libraries = {
        "faults": {"path": faults, "header": specimens / "faults.h"},
        "heap": {"path": "./libheap.so", "header": specimens / "heap.h"},
        "parse": {"path": "./libparse.so", "declare": "int parse(int *);"},
    }
    project.config(libraries=libraries, environments=environments)
    project.write("tests/test_records.py", SUITE)

    load = f"import ctypes, os\nfaults = ctypes.CDLL({str(faults)!r})\n"
    crash = {"outcome": "crash"}
    chatter = "for line in range(200): print('line', line, flush=True)\nprint('the last words', flush=True)\n"
    output = MARKUP.encode() + b" \0 \xff\n"
    project.scenarios(
        fine=PASSES + "repeat: 3",
        shapes=scenario(
            {"python": load},
            {"python": "if os.getenv('BROKEN') and rank == 3: faults.read_null_field()"},
            params={"rank": [1, 2, 3]},
        ),
        sizes=scenario({"python": "assert size"}, params={"size": [1, 2]}),
        suite="pytest: [../tests]",
        mixed=python_scenario(
            load + COUNT.format(name="mixed") + "faults.plain_abort() if run <= 15 else faults.read_wild()",
            title="An expected abort, and a new crash beside it",
            repeat=20,
            expect={"signal": "SIGABRT"},
        ),
        flaky=python_scenario(
            load + COUNT.format(name="flaky") + "if run <= 6 or os.getenv('BROKEN'): faults.divide_by_zero()",
            repeat=20,
            expect=crash | {"flaky": True},
        ),
        deep=scenario({"load": "faults"}, {"call": "recurse", "args": [0]}, expect=crash),
        inlined=scenario({"load": "parse"}, {"call": "parse", "args": [None]}, expect=crash),
        addon=scenario({"node": 'function start() { require("../addon.node").decode() }\nstart()'}, expect=crash),
        mended=PASSES + "expect: {outcome: crash}",
        **{
            "io/c++ reader": python_scenario(load + chatter + "faults.fail_assertion()", expect=crash),
            "heap/stale": scenario({"load": "heap"}, {"call": "read_freed"}, title="A block that was freed"),
            "z|<b>": python_scenario(
                f"import os\nos.write(2, {output!r})\nos.getenv('BROKEN') and os.abort()",
                title=MARKUP,
                issue="javascript:alert(1)",
            ),
        },
    )


@pytest.fixture(scope="module")
def run(tmp_path_factory, specimens):
    need("node")
    project = Project(tmp_path_factory.mktemp("page"))
    write_project(project, specimens)
    for shard in (1, 2):
        project.harness("run", "--shard", f"{shard}/2", "--out", f"part{shard}", code=None)
    project.harness("report", "part1", "part2", "--out", "merged", code=1)
    return project


class Page:
    """A report, open in the browser."""

    def __init__(self, browser, url, size=DESKTOP):
        self.browser = browser
        browser.visit(url, size)

    def one(self, selector):
        return self.browser.find_element("css selector", selector)

    def all(self, selector):
        return self.browser.find_elements("css selector", selector)

    def texts(self, selector):
        """The first line of each."""
        script = "return [...document.querySelectorAll(arguments[0])].map((each) => each.innerText.split('\\n')[0])"
        return self.browser.execute_script(script, selector)

    def link(self, text):
        return self.browser.find_element("partial link text", text)

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()

    def search(self, text):
        self.one("[name=text]").send_keys(text)

    @property
    def names(self):
        return self.texts("tbody th")

    @property
    def focused(self):
        return self.browser.switch_to.active_element

    def opened(self):
        return wait_until(lambda: self.one("dialog").text)

    def wait_until_closed(self):
        wait_until(lambda: not self.one("dialog").text and "scenario=" not in self.browser.current_url)

    def is_in_sight(self, element):
        """Whether two opposite corners of it are on the screen, with nothing over them."""
        script = """
            const box = arguments[0].getBoundingClientRect();
            const corners = [[box.left + 3, box.top + 3], [box.right - 3, box.bottom - 3]];
            return corners.every(([x, y]) => arguments[0].contains(document.elementFromPoint(x, y)));
        """
        return self.browser.execute_script(script, element)

    def overflows(self, selector):
        element = self.one(selector)
        return element.get_property("scrollWidth") > element.get_property("clientWidth")


@pytest.fixture
def visit(run, browser):
    def visit(link="", report="merged", size=DESKTOP):
        return Page(browser, (run.path / report / "index.html").as_uri() + link, size)

    return visit


def save_part(run, name, wanted):
    """Some of the run's cells, as results of their own."""
    results = load_results(run.path / "merged")
    save_results(replace(results, plan=(), cells=tuple(filter(wanted, results.cells))), run.path / name)


@pytest.mark.parametrize("size", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_the_banner_leads_to_each_bug_that_blocks(visit, size):
    page = visit(size=size)
    assert page.one("h1").text == "BLOCKED: 5 regressions"
    assert page.texts("#banner h2") == ["4 distinct bugs in 5 cells"]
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


def test_on_a_phone_the_matrix_leads_to_cells_that_are_off_the_screen(visit):
    page = visit("#verdict=changed", size=PHONE)
    assert page.is_in_sight(page.all("thead th")[-1])  # the column of the cell that blocks
    page = visit(size=PHONE)
    page.link("CHANGED in v3.0-rc1").click()
    assert "mixed in v3.0-rc1" in page.opened()


def test_arrows_keep_their_column_across_a_fold(visit):
    page = visit()
    page.one("td a").send_keys(Keys.ARROW_RIGHT, Keys.ARROW_DOWN)
    assert page.focused.text.startswith("shapes")
    page.press(Keys.ARROW_DOWN, Keys.ENTER)
    assert "shapes[rank=3] in v3.0-rc1" in page.opened()


def test_names_and_the_focus_stay_in_sight_as_the_matrix_scrolls(visit):
    page = visit(size=(390, 420))
    page.browser.execute_script("arguments[0].focus()", page.all("td a")[-1])
    for key in [Keys.ARROW_DOWN, *[Keys.ARROW_UP] * 17, *[Keys.ARROW_DOWN] * 17, *[Keys.ARROW_LEFT] * 3]:
        page.press(key)
        assert page.is_in_sight(page.focused)
    page.browser.execute_script("arguments[0].focus()", page.all("td a")[-1])
    assert page.one("#matrix").get_property("scrollTop") > 0
    assert page.is_in_sight(page.all("tbody th")[-1])
    assert page.is_in_sight(page.all("thead th")[-1])


def test_a_regression_comes_before_what_was_expected_with_its_own_count(visit, run):
    page = visit()
    page.link("CHANGED SIGSEGV 5/20 +15 expected").click()
    page.opened()
    new, expected = page.texts(".failure > summary")
    assert re.fullmatch("SIGSEGV, bad-address in read_wild .* in 5 of 20 runs", new)
    assert re.fullmatch("SIGABRT, .* in 15 of 20 runs, as expected", expected)
    assert [each.get_property("open") for each in page.all(".failure")] == [True, False]
    assert "**CHANGED SIGSEGV 5/20 +15 expected**" in run.read("merged/summary.md")


def test_the_legend_explains_the_cells(visit):
    page = visit()
    assert page.link("ok (3 runs)")
    page.one("#legend summary").click()
    assert {"ok (3 runs)", "5/20", "+15 expected", "known", "CHANGED"} <= set(page.texts("#legend dt"))


def test_under_strict_a_fixed_cell_looks_like_any_that_blocks(visit, run):
    run.harness("report", "merged", "--strict", "--out", "strict", code=1)
    page = visit(report="strict")
    colours = [page.link(text).value_of_css_property("color") for text in ("FIXED", "NEW", "ok (3 runs)")]
    assert colours[0] == colours[1] != colours[2]
    assert "--strict blocks on that\nmended in v3.0-rc1" in page.one("#banner").text
    assert "**FIXED**" in run.read("strict/summary.md")


def test_an_incomplete_banner_says_what_has_vanished(visit, run):
    save_part(run, "before", lambda cell: cell.scenario in ("fine", "deep"))
    save_part(run, "after", lambda cell: cell.scenario == "fine")
    run.harness("report", "after", "--baseline", "before", "--out", "vanished", code=3)
    page = visit(report="vanished")
    lost = "it has vanished since the baseline; put that back, or accept the loss with --waive\ndeep in v3.0-rc1"
    assert lost in page.one("#banner").text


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
    assert (page.one("[name=text]").get_property("value"), page.names) == ("flaky", ["flaky"])
    page.browser.get("about:blank")
    page.browser.back()
    assert (page.one("[name=text]").get_property("value"), page.names) == ("flaky", ["flaky"])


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


def test_a_link_opens_its_cell_or_says_that_there_is_none(visit):
    page = visit("#scenario=heap/stale&column=guard")
    assert "heap/stale in guard" in page.opened()
    page.press(Keys.ESCAPE)
    page.wait_until_closed()
    page = visit("#scenario=heap/stale&column=<b>gone")
    assert page.one("#notice").text == "This report has no cell for heap/stale in <b>gone."
    assert page.is_in_sight(page.one("#notice"))


def test_filters_find_frames_and_messages_and_can_be_cleared(visit):
    page = visit()
    everything = page.names
    for text, name in (("header_of", "inlined"), ("LAST words", "io/c++ reader"), ("drop", "heap/stale")):
        page.search(text)
        assert page.names == [name]
        page.one("#clear").click()
        assert page.names == everything
    page.one("[name=differ]").click()
    assert "flaky" in page.names  # 6/20 beside 20/20
    assert not {"fine", "io/c++ reader"} & set(page.names)


def test_the_view_by_bug_agrees_with_the_banner(visit):
    page = visit("#view=bugs&verdict=blocking")
    assert sorted(page.texts(".bug summary")) == ["1 cell", "1 cell", "1 cell", "2 cells"]
    page.link("shapes[rank=3] in").click()
    page.opened()
    page.link("2 cells have this bug").click()
    page.wait_until_closed()
    assert [name.split("::")[0] for name in page.names] == ["shapes[rank=3]", "suite"]


def test_families_fold_and_are_open_where_something_needs_attention(visit):
    page = visit()
    assert page.texts("[aria-expanded=true]") == ["shapes3 rows", "suite7 rows"]
    test = "tests/test_records.py::test_record"
    assert page.texts(".member th") == ["[rank=3]", "[rank=1]", "[rank=2]", test, "6 more rows…"]
    page.one("[aria-expanded=false]").send_keys(Keys.ENTER)
    assert page.names[page.names.index("sizes2 rows") + 1] == "[size=1]"
    page.press(Keys.ENTER)
    assert "[size=1]" not in page.names
    page.one(".rest button").click()
    assert len([name for name in page.names if "test_size" in name]) == 6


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


def test_the_page_follows_light_and_dark(visit):
    page = visit()
    brightness = {}
    for scheme in ("dark", "light"):
        page.browser.prefer_colours(scheme)
        colour = Color.from_string(page.one("body").value_of_css_property("background-color"))
        brightness[scheme] = (colour.red + colour.green + colour.blue) / 3
    assert brightness["dark"] < 128 < brightness["light"]


def test_results_of_the_first_release_open(visit, run):
    run.harness("report", ROOT / "reports/sample", "--out", "old", code=1)
    page = visit(report="old")
    # That release forked its runs from snapshots, which vouch for nothing.
    assert page.texts("#banner h2") == ["1 distinct bug in 1 cell", "29 cells incomplete"]
    page.one("#troubles a").click()
    assert "unloaded-code" in page.opened()


def test_ten_thousand_cells_are_drawn_a_part_at_a_time_and_all_searched(visit, run):
    results = load_results(run.path / "merged")
    originals = [cell for cell in results.cells if cell.scenario in ("fine", "shapes[rank=3]")][:10]
    originals[-1] = next(cell for cell in results.cells if cell.scenario.endswith("test_record"))
    cells = [replace(cell, scenario=f"{copy}-{cell.scenario}") for copy in range(1000) for cell in originals]
    save_results(replace(results, plan=(), cells=tuple(cells)), run.path / "large")
    run.harness("report", "large", "--out", "large", code=1)
    page = visit(report="large")
    assert page.texts("#banner h2") == ["1 distinct bug in 1,000 cells"]
    assert page.one("#count").text == "Showing 200 of 3,000 scenarios."
    page.search("999-suite")
    page.one("td a").click()
    assert "Cut for size: results.json has" in page.opened()
