"""`history`. The failures are real crashes; the nights are copies of one run, with other dates and counts."""

import copy
import json
import random
from datetime import UTC, datetime, timedelta
from html.parser import HTMLParser

import pytest

from crash_harness.judge.history.bugs import history_of
from crash_harness.judge.history.nights import Archive
from crash_harness.report.results_reader import results_adapter
from tests.support import CRASHES, PASSES, ROOT, Project, python_scenario, wheel


@pytest.fixture(scope="module")
def crashed(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("crashed"))
    project.scenarios(race=CRASHES)
    project.harness("run", code=1)
    return project.results()


def night(crashed, number, failed, runs=60, **changes):
    results = copy.deepcopy(crashed)
    started = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=number)
    results["plan"][0] |= {"started": started.isoformat(), "commit": f"{number:040x}", "run_id": f"run-{number}"}
    (cell,) = results["cells"]
    cell |= {"runs": runs, "failed": failed} | changes
    cell["failures"][0]["count"] = failed
    if not failed:
        cell |= {"failures": [], "outcome": "pass", "verdict": "ok"} | changes
    return results


def bugs_of(nights):
    archive = Archive()
    for number, results in enumerate(nights):
        archive.add(results_adapter().validate_python(results), str(number))
    return [cell_bug for bug in history_of(archive.nights()).bugs for cell_bug in bug.cell_bugs]


def trend_of(crashed, counts, runs=60):
    bugs = bugs_of([night(crashed, number, failed, runs) for number, failed in enumerate(counts)])
    return bugs[0].trend if bugs else None


@pytest.mark.parametrize(
    ("counts", "runs", "trend"),
    [
        ([0, 0, 0, 2, 3, 4, 8], 60, "rising"),
        ([8, 9, 6, 4, 2, 1, 1, 0], 60, "falling"),
        ([3, 5, 2, 4, 6, 3, 5], 60, "steady"),
        ([2, 1, 3, 0], 60, "steady"),
        ([2, 2, 2, 2, 2, 2, 20], 60, "rising"),
        ([2, 2, 2, 2, 30, 2, 3], 60, "steady"),
        ([0, 0, 0, 0, 1], 60, "new"),
        ([9, 8, 10, 0, 0], 60, "gone"),
        ([0, 0, 1, 1, 1], 1, "steady"),
        ([0, 1, 1, 0], 1, "steady"),
        ([0, 3, 3, 3, 0], 3, "gone"),
        ([1, 1, *[0] * 13, 1], 1, "new"),
        ([0, 0, 1, 0, 1], 1, "steady"),
        ([0, 0, 3, 0, 0, 0, 3], 3, "new"),
        ([0, 0, 1, 0, 1], 3, "steady"),
        ([0] * 20 + [20, 24, 18, 21, 19, 23, 20, 22, 21], 60, "steady"),
    ],
)
def test_trends(crashed, counts, runs, trend):
    assert trend_of(crashed, counts, runs) == trend


@pytest.mark.parametrize(("failed", "clean"), [(2, 13), (3, 7), (5, 4), (7, 3), (13, 2), (20, 2)])
def test_a_bug_that_failed_every_run_is_not_seen_until_enough_runs_make_it_gone(crashed, failed, clean):
    def status_after(clean_runs):
        (bug,) = bugs_of([night(crashed, 0, failed, failed), night(crashed, 1, 0, clean_runs)])
        return bug.status

    assert (status_after(clean - 1), status_after(clean)) == ("not-seen", "gone")


def test_one_failure_in_one_run_is_no_evidence_that_a_bug_always_fails(project, crashed):
    def printed_after(*counts):
        for number, failed in enumerate(counts):
            project.write(f"nights/{number}.json", json.dumps(night(crashed, number, failed, runs=1)))
        return project.harness("history", "nights").text

    printed = printed_after(1, 0)
    assert "1 distinct bug in 1 cell: 1 not seen" in printed
    assert "not seen on the latest night (1 clean run, too few to call it gone)" in printed
    assert "- not seen: race in host" in printed
    printed = printed_after(1, 0, 0)
    assert "not seen on the latest 2 nights" in printed
    assert "steady" not in printed
    assert "- seen again: race in host" in printed_after(1, 0, 0, 1)
    for clean, status in [(98, "not-seen"), (100, "gone")]:
        assert bugs_of([night(crashed, 0, 1, 1), night(crashed, 1, 0, clean)])[0].status == status


def test_a_slow_creep_is_caught_and_noise_is_not(crashed):
    chance = random.Random(1)

    def trends(rate_on):
        series = [[sum(chance.random() < rate_on(day) for _ in range(60)) for day in range(40)] for _ in range(20)]
        return [trend_of(crashed, counts) for counts in series]

    assert trends(lambda day: 0.02 + day * 0.0025).count("rising") >= 19
    assert set(trends(lambda day: 0.05)) == {"steady"}
    busy = [chance.choice([0.02, 0.2]) for _ in range(40)]
    assert set(trends(lambda day: busy[day])) == {"steady"}


def test_a_night_that_could_not_show_the_bug_is_not_clean(crashed):
    nights = [night(crashed, number, failed) for number, failed in enumerate([0, 60, 0, 60, 60, 0, 60])]
    for number in (2, 5):
        nights[number]["cells"][0] |= {"runs": 0, "outcome": "error", "verdict": "incomplete"}
    for number in (3, 4):  # another bug, in a later step, which the first one hides
        failure = nights[number]["cells"][0]["failures"][0]
        failure["step"] = failure["identity"]["step"] = 2
    later = next(bug for bug in bugs_of(nights) if bug.failure.step == 2)
    assert (later.last_clean, later.first_seen, later.trend) == (0, 3, "steady")


def test_another_failure_in_the_same_step_does_not_show_that_a_bug_has_gone(project):
    project.scenarios(work=python_scenario("import ctypes, helper; ctypes.string_at(8)"))
    project.write("scenarios/helper.py", "")
    project.harness("run", "--out", "nights/0", code=1)
    (project.path / "scenarios/helper.py").unlink()
    project.harness("run", "--out", "nights/1", code=1)
    trends = {
        bug["signature"].split()[0]: bug["trend"] for bug in project.harness("history", "nights", "--json").json["bugs"]
    }
    assert trends == {"null-dereference:": "steady", "fail:": "new"}

    project.scenarios(work=PASSES)
    project.harness("run", "--out", "nights/2")
    assert "not seen after an edit to the scenario" in project.harness("history", "nights").text


def test_a_bug_that_went_with_an_edit_says_so(project, crashed):
    nights = [night(crashed, 0, 60), night(crashed, 1, 0)]
    nights[1]["scenarios"][0]["digest"] = "edited"
    files = [project.write(f"{number}.json", json.dumps(results)) for number, results in enumerate(nights)]
    assert "- gone with an edit to the scenario: race in host" in project.harness("history", *files).text


def test_a_night_without_the_checker_is_not_clean(crashed):
    nights = [night(crashed, number, failed) for number, failed in enumerate([0, 60, 60, 0])]
    for number in (1, 2):
        nights[number]["environments"][0]["checker"] = "guard"
    (bug,) = bugs_of(nights)
    assert (bug.trend, bug.status, bug.last_clean, bug.latest.night) == ("steady", "not-tested", None, 2)


def test_a_night_without_tracing_is_not_clean_of_a_crash_in_a_subprocess(crashed):
    nights = [night(crashed, number, failed) for number, failed in enumerate([60, 0])]
    nights[0]["cells"][0]["failures"][0]["process"] = "helper"
    for results, watch in zip(nights, ("ptrace", "recorder"), strict=True):
        results["environments"][0]["watch"] = watch
    assert [bug.trend for bug in bugs_of(nights)] == ["steady"]


def test_an_inserted_step_costs_a_bug_none_of_its_nights(project):
    project.scenarios(race=CRASHES)
    project.harness("run", "--out", "nights/0", code=1)
    project.scenarios(race=CRASHES.replace("steps:\n", "steps:\n  - python: first = 1\n"))
    project.harness("run", "--out", "nights/1", code=1)
    (bug,) = bugs_of([project.results(f"nights/{number}") for number in range(2)])
    assert (bug.failure.step, bug.samples()) == (2, [(0, 1, 1), (1, 1, 1)])


def test_a_second_look_at_one_cell_is_part_of_its_night(project):
    project.config(environments={"lib": {"env": {"MODE": "sound"}}})
    project.scenarios(race=python_scenario("import os; os.environ['MODE'] == 'sound' or os.abort()"), quiet=PASSES)
    project.harness("run", "--out", "nights/0")
    project.config(environments={"lib": {"env": {"MODE": "broken"}}})
    project.harness("run", "--out", "nights/1", code=1)
    project.harness("run", "race", "--repeat", 3, "--out", "nights/again", code=1)
    printed = project.harness("history", "nights").text
    assert "new: race in lib (4 of 4 runs)" in printed
    assert "$MODE 'sound' -> 'broken'" in printed


def test_a_bug_that_is_back_names_its_previous_sighting(project, crashed):
    for number, failed in enumerate([0, 0, 3, 0, 0, 0, 3]):
        project.write(f"nights/{number}/results.json", json.dumps(night(crashed, number, failed, runs=3)))
    assert "back it had gone after its sighting on 2026-01-03" in project.harness("history", "nights").text


def test_order_copies_and_shards_change_nothing(project, crashed):
    for number, failed in enumerate([0, 0, 0, 2, 3, 4, 8]):
        project.write(f"nights/{number}/results.json", json.dumps(night(crashed, number, failed)))
    printed = project.harness("history", "nights")
    assert "race in host: blocks, rising, 8 of 60 runs" in printed.text
    assert "first 2026-01-04" in printed.text
    assert "last two nights, 2026-01-06 and 2026-01-07\n" in project.read("reports/history/summary.md")
    (bug,) = project.harness("history", "nights", "--json").json["bugs"]
    assert (bug["first_seen"]["commit"], bug["last_clean"]["commit"]) == (f"{3:040x}", f"{2:040x}")

    other_shard = night(crashed, 6, 0, scenario="other")
    other_shard["plan"][0]["run_id"] = "other"
    project.write("other.json", json.dumps(other_shard))
    shuffled = project.harness("history", "other.json", *(f"nights/{number}" for number in "61052433"), "--json").json
    assert len(shuffled["nights"]) == 7
    assert shuffled["bugs"] == [bug]
    pooled = project.harness("report", *(f"nights/{number}" for number in range(7)), code=1).text
    assert "pooled from up to 7 runs" in pooled


def test_real_nights_name_the_package_and_the_commit(project):
    project.scenarios(work=python_scenario("import specimen; specimen.work()"), quiet=PASSES)
    project.shell("git", "init", "-q", code=0)
    commits = []
    for number, (version, code) in enumerate([("1.0", "pass"), ("1.1", "import os; os.abort()")]):
        project.config(environments={"lib": {"packages": wheel(project.path / "dist", version, f"def work(): {code}")}})
        who = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
        project.shell("git", *who, "commit", "-q", "--allow-empty", "-m", version, code=0)
        commits.append(project.shell("git", "rev-parse", "HEAD").out.strip())
        project.harness("run", "--out", f"nights/{number}", code=number)
    (bug,) = project.harness("history", "nights/1", "nights/0", "--json").json["bugs"]
    assert (bug["scenario"], bug["environment"], bug["trend"]) == ("work", "lib", "new")
    assert [bug["last_clean"]["commit"], bug["first_seen"]["commit"]] == commits
    assert bug["changes"] == [{"name": "specimen", "before": "1.0", "after": "1.1"}]
    assert "new: work in lib (1 of 1 run)" in project.read("reports/history/summary.md")


def test_a_bug_of_the_first_release_is_followed_into_this_one(project, specimens):
    scenario = "faults/assertion"
    project.harness("run", scenario, "-e", "broken", "--out", project.path / "now", cwd=specimens, code=None)
    now = project.results("now")
    now["plan"][0]["started"] = "2027-01-01T00:00:00+00:00"
    for each in (*now["cells"], *now["environments"]):
        each["platform"] = "linux-x86_64"
    project.write("now/results.json", json.dumps(now))
    bugs = project.harness("history", "now", ROOT / "tests/stored/0.1.0.json", "--json").json["bugs"]
    (bug,) = (bug for bug in bugs if bug["scenario"] == scenario)
    assert (bug["trend"], bug["first_seen"]["started"][:4], bug["last_seen"]["started"][:4]) == (
        "steady",
        "2026",
        "2027",
    )
    assert "gone" not in {bug["trend"] for bug in bugs}, "a cell that was not run has not been fixed"


def test_names_stay_text_on_the_page(project, crashed):
    project.write("night.json", json.dumps(night(crashed, 0, 3, scenario="<script>x</script>|\x1b[2J")))
    assert "\x1b" not in project.harness("history", "night.json").out
    tags = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.append(tag)
    parser.feed(project.read("reports/history/index.html"))
    assert "svg" in tags
    assert "script" not in tags
    assert "<script>" not in project.read("reports/history/summary.md")


def test_what_cannot_be_read_is_named(project, crashed):
    project.write("nights/good.json", json.dumps(night(crashed, 0, 3)))
    project.write("nights/bad.json", "{")
    assert "incomplete: nights/bad.json:1" in project.harness("history", "nights", code=3).text
    assert "bad.json:1" in project.harness("history", "nights/good.json", "nights/bad.json", code=2).text
    project.write("run/results.json", json.dumps(crashed))
    assert "a directory of its own" in project.harness("history", "run", "--out", "run", code=2).text


def test_a_crash_comes_before_failed_assertions_and_shows_why_another_cell_accepts_it(project):
    project.compile("libbroken.so", "int broken(int *value) { return *value; }")
    crash = f"import ctypes; ctypes.CDLL({str(project.path / 'libbroken.so')!r}).broken(None)"
    accepted = python_scenario(crash, expect=[{"outcome": "crash", "reason": "upstream has a fix"}])
    project.scenarios(asserts=python_scenario("assert 0"), blocks=python_scenario(crash), tolerated=accepted)
    project.harness("run", code=1)
    printed = project.harness("history", "reports/latest").text
    assert printed.index("blocks in host") < printed.index("asserts in host")
    assert "reason upstream has a fix (tolerated in host)" in printed
