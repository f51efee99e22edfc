"""`hunt` under `refs` and the stresses, on the specimen whose bugs native/specimens/pantry.c labels."""

import re

import pytest

from tests.hunt.hunts import evidence_of, extension, has_found, hunt_until, specimen_extension
from tests.support import Project, linux_only, wheel

pytestmark = linux_only

ROWS = {
    "1-ordinary/pantry.borrow-refs": "refs",
    "1-ordinary/pantry.fill-gc": "gc",
    "6-threads/pantry.stir-threads": "threads",
    "8-no-memory/pantry.weigh-no-memory": "no-memory",
}


def pantry_wheel(directory, version, is_sound):
    return wheel(
        directory, version, "", "pantries", files={"pantry.so": specimen_extension(directory, "pantry", is_sound)}
    )


@pytest.fixture(scope="module")
def hunted(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("hunted"))
    package = pantry_wheel(project.path, "1.0", is_sound=False)
    project.printed = hunt_until(project, has_found(*ROWS), package, "-n", 2, "--save", "found")
    return project


def test_each_bug_is_saved_in_the_column_of_its_condition(hunted):
    assert {cell["scenario"]: cell["environment"] for cell in hunted.results()["cells"]} == ROWS
    assert hunted.diagnoses()["1-ordinary/pantry.borrow-refs"][0][:2] == (None, "reference-count")
    assert re.findall(r"^NEW (\d\S+)", hunted.printed.out, re.MULTILINE) == list(ROWS)
    assert all(evidence_of(hunted)["tried_under"][column] for column in ROWS.values())
    hunted.assert_nothing_is_left()


def test_the_saved_project_shows_the_same_bugs_which_the_hunt_excuses_as_a_baseline(hunted):
    words = ["run", "--baseline", hunted.path / "reports/latest", "--out", hunted.path / "again"]
    assert "4 cells: 4 known" in hunted.harness(*words, cwd=hunted.path / "found").out
    assert hunted.diagnoses("again") == hunted.diagnoses()


def test_the_sound_build_is_tried_under_each_condition_and_gives_no_find(project):
    package = pantry_wheel(project.path, "1.1", is_sound=True)
    printed = project.harness("hunt", package, "-n", 2, "--for", "6s").text
    assert "of the 5 callables that returned, it tried 5 under refs" in printed
    assert evidence_of(project)["errors_under"] == {}


def test_a_sweep_with_several_bugs_announces_shows_and_counts_each_once(project):
    unchecked = "{ int *volatile p = malloc(4); *p = 1; free(p); }"
    package = extension(project, twice=f"{unchecked}\n{unchecked}\nPy_RETURN_NONE;")
    hunted = hunt_until(project, lambda printed: re.search(r"calls, [1-9]\d* bug", printed), package, "-n", 2)
    announced = "found 8-no-memory/planted.twice-no-memory: null-dereference in twice, after allocation {} failed"
    assert re.findall(r"^found .*", hunted.out, re.MULTILINE) == [announced.format(1), announced.format(2)]
    assert "calls, 2 bugs" in hunted.out
    assert "2 distinct bugs in 1 cell, all blocking" in hunted.out
    assert len(re.findall(r"^NEW 8-no-memory", hunted.out, re.MULTILINE)) == 2
    assert len(re.findall(r"^  bug ", hunted.out, re.MULTILINE)) == 2
