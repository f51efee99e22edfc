"""The manual's examples, run as they are written.

A fenced block after a line that ends in "`NAME`:" is a file. In a `console` block each command must succeed and
print exactly the lines under it on its standard output. Only `...` leaves anything out, as `shows` describes.
"""

import json
import re
from itertools import chain, count

import pytest

from tests.support import ROOT, TF_OLD, shows, x86_linux_only

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"(?:`([\w./-]+)`:\n\n)?^(`{3,})(\w+)\n(.*?)^\2$", re.MULTILINE | re.DOTALL)


def name_of(page):
    return str(page.relative_to(ROOT))


@x86_linux_only
@pytest.mark.parametrize("page", [page for page in PAGES if "```console" in page.read_text()], ids=name_of)
def test_the_examples_print_what_the_page_says(project, page):
    for name, _, language, body in BLOCK.findall(page.read_text()):
        if name:
            project.write(name, body)
        for session in re.split(r"^\$ ", body, flags=re.MULTILINE)[1:] if language == "console" else ():
            command, _, expected = session.partition("\n")
            output = project.shell("bash", "-c", command, code=0).out
            assert shows(expected, output), f"$ {command}\n{output}"


@pytest.mark.parametrize(
    ("expected", "matches"),
    [
        ("one  1\n\ntwo  2\n", True),
        ("...\ntwo  ...\n", True),
        ("one  1\ntwo  2\n", False),
        ("one 1\n\ntwo 2\n", False),
        ("one\n...\n", False),
        ("one...2\n", False),
        ("two  2\n", False),
        ("one  1\n", False),
        ("", False),
    ],
)
def test_an_example_leaves_out_only_what_it_marks(expected, matches):
    assert shows(expected, "one  1\n\ntwo  2\n") is matches


def test_the_readme_shows_a_shipped_scenario():
    assert (ROOT / "scenarios/tensorflow/unload-then-exit.yaml").read_text() in PAGES[0].read_text()


def without_fenced_blocks(text):
    return re.sub(r"^ *(`{3,}).*?^ *\1$", "", text, flags=re.MULTILINE | re.DOTALL)


def anchors_in(text):
    """GitHub keeps a heading's letters, digits, `_` and `-`, makes each space a `-`, and numbers the repeats from 1."""
    anchors = []
    for heading in re.findall(r"^#{1,6} +(.*?) *$", without_fenced_blocks(text), re.MULTILINE):
        words = re.sub(r"\[([^]]*)\]\([^)]*\)", r"\1", heading)
        plain = re.sub(r"[^\w -]", "", words.lower()).replace(" ", "-")
        numbered = (f"{plain}-{number}" for number in count(1))
        anchors.append(next(anchor for anchor in chain([plain], numbered) if anchor not in anchors))
    return anchors


def test_anchors_are_those_that_github_makes():
    text = """\
# 1. Read the user's report
## `node:test`, and [the rest](other.md)
```sh
# a comment
```
## triage --json
### `crashed_with`
## Limits
## Limits
"""
    expected = "1-read-the-users-report nodetest-and-the-rest triage---json crashed_with limits limits-1"
    assert anchors_in(text) == expected.split()


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CONTRIBUTING.md"], ids=name_of)
def test_links_lead_somewhere(page):
    broken = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", without_fenced_blocks(page.read_text())):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_in(target.read_text())):
            broken.append(f"{path}#{anchor}".rstrip("#"))
    assert broken == []


def test_the_sample_results_still_open(project):
    assert "116 cells: 2 new" in project.harness("gate", ROOT / "reports/sample", code=1).out
    assert "1 new" in project.harness("gate", ROOT / "tests/stored/0.1.0-sample.json", code=1).out


def test_the_shipped_baseline_holds_the_evidence_for_a_release(project):
    gate = ["gate", ROOT / "reports/baseline", "--baseline", ROOT / "tests/stored/0.1.0-baseline.json"]
    printed = project.harness(*gate, "-e", "candidate/*.whl", code=0).text
    assert "24 cells: 4 known, 20 ok Coverage: 24 cells ran in 1 column, 480 runs in all" in printed


@x86_linux_only
def test_the_stored_baseline_excuses_its_own_bugs_and_no_other(tensorflow):
    baseline = ROOT / "tests/stored/0.1.0-baseline.json"
    stored = json.loads(baseline.read_text())
    cells = {cell["scenario"]: cell for cell in stored["cells"]}
    # Without their `expect`, only the baseline can excuse these. Heap damage keeps its own, since it varies.
    bugs = ["tensorflow/buffer-too-short", "tensorflow/load-no-framework", "tensorflow/load-second-copy"]
    for name in bugs:
        tensorflow.scenarios(**{name: tensorflow.read(f"scenarios/{name}.yaml").partition("expect:")[0]})
    column = {"packages": [TF_OLD]}
    tensorflow.config(libraries={"tensorflow": {"binding": "tensorflow"}}, environments={"candidate/*.whl": column})
    for file in (tensorflow.path / "scenarios").rglob("*.yaml"):
        if f"{file.parent.name}/{file.stem}" not in cells:
            file.unlink()
    assert "17 cells: 3 new, 1 known, 13 ok" in tensorflow.harness("run", "-n", 2, code=1).out
    gate = ["gate", "reports/latest", "--waive", "tensorflow/*"]  # the baseline had 20 runs of each cell
    assert "17 cells: 4 known, 13 ok" in tensorflow.harness(*gate, "--baseline", baseline).out

    cells["tensorflow/buffer-too-short"]["failures"][0]["frames"][0]["symbol"] = "TF_TensorType"
    doctored = tensorflow.write("doctored.json", json.dumps(stored))
    printed = tensorflow.harness(*gate, "--baseline", doctored, code=1).text
    assert "it is another bug than the baseline's: frames TF_TensorData, not TF_TensorType" in printed
    assert "17 cells: 1 new, 3 known, 13 ok" in printed
