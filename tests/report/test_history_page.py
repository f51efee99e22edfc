"""The history's page in real browsers. The failures are real crashes, and the nights are copies of one run."""

import copy
import json

import pytest
from selenium.webdriver import ActionChains, Keys

from tests.report.browsers import PHONE
from tests.support import CRASHES, Project, python_scenario, wait_until

AWKWARD = "a+b & <i>c</i> #1 50%"
PLATFORMS = ("linux-x86_64", "macos-arm64")
RUNS = 60
# Each row fails this often on each night. Only `twice` fails on the second platform too.
FAILED = {
    "fresh": [0, 0, 0, 0, 0, 0, 0, 60],
    "twice": [60] * 8,
    "easing": [40, 36, 30, 22, 15, 9, 5, 2],
    "tolerated": [60] * 8,
    "quiet": [3, 2, 4, 3, 2, 3, 3, 0],
    AWKWARD: [60, 60, 60, 0, 0, 0, 0, 0],
}


def part_of_a_night(results, day, platform):
    part = copy.deepcopy(results)
    part["plan"][0] |= {"started": f"2026-01-0{day + 1}T02:00:00+00:00", "run_id": f"{platform}-{day}"}
    for each in (*part["plan"], *part["environments"], *part["cells"]):
        each["platform"] = platform
    for cell in part["cells"]:
        failed = FAILED[cell["scenario"]][day] if platform == PLATFORMS[0] or cell["scenario"] == "twice" else 0
        cell |= {"runs": RUNS, "failed": failed}
        cell["failures"][0]["count"] = failed
        if not failed:
            cell |= {"failures": [], "outcome": "pass", "verdict": "ok"}
    return part


@pytest.fixture(scope="module")
def histories(tmp_path_factory):
    """Returns a directory with the same history made from files and from a branch, each moved away from its inputs."""
    project = Project(tmp_path_factory.mktemp("history"))
    project.scenarios(
        fresh=python_scenario("import ctypes; ctypes.c_int.from_address(8).value"),
        twice=CRASHES,
        easing=python_scenario("import ctypes; ctypes.CFUNCTYPE(None)(8)()"),
        tolerated=python_scenario("import os; os.abort()", expect=[{"outcome": "crash", "reason": "<b>on purpose"}]),
        quiet=python_scenario("raise ValueError('rare')"),
        awkward=python_scenario("import ctypes; ctypes.memset(8, 0, 1)"),
    )
    project.harness("run", code=1)
    results = json.loads(project.read("reports/latest/results.json").replace('"awkward"', json.dumps(AWKWARD)))
    for day in range(8):
        for platform in PLATFORMS:
            project.write(f"nights/{day}-{platform}.json", json.dumps(part_of_a_night(results, day, platform)))
    project.shell("sh", "-c", "git init --bare ../origin && git init && git remote add origin ../origin", code=0)
    project.harness("history", "nights", "--branch", "nights", "--push")
    project.harness("history", "nights", "--out", "made/files")
    project.harness("history", "--branch", "nights", "--out", "made/branch")
    project.shell("rm", "-r", "nights", "reports", code=0)
    return (project.path / "made").rename(project.path.parent / "moved")


@pytest.fixture
def page(browser, histories):
    browser.visit((histories / "files/index.html").as_uri())
    return browser


def find(parent, selector):
    return parent.find_element("css selector", selector)


def texts(parent, selector):
    return [element.text for element in parent.find_elements("css selector", selector)]


def bug_in(page, row):
    articles = page.find_elements("css selector", "article")
    (article,) = (each for each in articles if find(each, ".cell").text.startswith(row))
    return article


def test_what_blocks_comes_first_and_each_bug_has_its_status_and_trend(page):
    assert find(page, "h1").text == "6 distinct bugs in 7 cells: 3 blocking, 1 accepted, 1 not seen, 1 gone"
    assert find(page, "#period").text == "8 nights of 12 cells, 2026-01-01 to 2026-01-08"
    articles = page.find_elements("css selector", "article")
    assert [(find(each, ".cell").text.split(" in ")[0], *texts(each, ".status, .trend")) for each in articles] == [
        ("fresh", "blocks", "new"),
        ("twice", "blocks", "steady"),
        ("easing", "blocks", "falling"),
        ("tolerated", "accepted", "steady"),
        ("quiet", "not seen"),
        (AWKWARD, "gone"),
    ]
    assert "<b>on purpose" in bug_in(page, "tolerated").text
    assert find(bug_in(page, "quiet"), ".state").text.startswith("not seen on the latest night")
    assert find(page, "h2").text == "Changes between the last two nights, 2026-01-07 and 2026-01-08"
    assert [line.split(" in ")[0] for line in texts(page, "#news li")] == ["new: fresh", "not seen: quiet"]


def test_a_bug_in_two_cells_is_shown_once_with_its_stack_and_rerun_command(page):
    bug = bug_in(page, "twice")
    assert texts(bug, ".cell") == [f"twice in host {platform}" for platform in PLATFORMS]
    assert bug.text.count("#0 ") == 1
    assert find(bug, ".rerun").text == "crash-harness run scenarios/twice.yaml"


@pytest.mark.parametrize("origin", ["files", "branch"])
def test_each_link_opens_its_cell_in_the_report_of_its_night(browser, histories, origin):
    for row, selector, date, platform in [
        (AWKWARD, ".report", "2026-01-03", PLATFORMS[0]),
        ("easing", ".first-report", "2026-01-01", PLATFORMS[0]),
        ("twice", "li:nth-child(2) .cell", "2026-01-08", PLATFORMS[1]),
    ]:
        browser.visit((histories / origin / "index.html").as_uri())
        find(bug_in(browser, row), selector).click()
        (dialog,) = wait_until(lambda: browser.find_elements("css selector", "dialog[open]"))
        assert browser.title.startswith(f"Night of {date}: BLOCKED")
        assert find(dialog, "h2").text.endswith(f"{row} in host {platform}")
        assert "crash-harness run scenarios/" in dialog.text
        assert find(dialog, ".stack li").text


def test_the_page_fits_a_phone_and_shows_the_focus(browser, histories):
    browser.visit((histories / "files/index.html").as_uri(), PHONE)
    browser.execute_script("for (const fold of document.querySelectorAll('details')) fold.open = true")
    assert browser.execute_script("return document.documentElement.scrollWidth") <= PHONE[0]
    ActionChains(browser).send_keys(Keys.TAB).perform()
    focused = browser.switch_to.active_element
    assert [focused.value_of_css_property(f"outline-{name}") for name in ("style", "width")] == ["solid", "3px"]
