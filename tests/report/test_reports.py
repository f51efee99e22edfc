"""Text stays text in every report, and reports stay usable when runs are large. The page has its tests in page/."""

from dataclasses import replace
from xml.etree import ElementTree

import pytest

from crash_harness.report.storage import load_results, save_results
from tests.support import CRASHES, PASSES, Project, need, python_scenario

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
    project.printed_large = project.harness("report", "large", "--out", "large", code=1).text
    return project


def test_the_terminal_gets_no_control_codes_and_no_ci_commands(run):
    assert "\\x1b[31m \\x00 \\xff" in " ".join(run.printed.replace("|", "").split())
    assert not {"\x1b", "\0"} & set(run.printed)
    assert "| ::error::x" in run.printed
    assert not [line for line in run.printed.splitlines() if line.lstrip().startswith("::")]


def test_junit_has_the_evidence(run):
    root = ElementTree.parse(run.path / "reports/latest/junit.xml").getroot()
    assert (root.get("tests"), root.get("failures")) == ("8", "1")
    assert all(word in root.find(".//failure").text for word in ("SIGABRT", "<img src=x", "]]>", "crash-harness run"))


def test_a_junit_class_has_no_dot_for_jenkins_to_split_at(project):
    project.config(environments={"tf-2.21": {}})
    project.scenarios(passes=PASSES)
    project.harness("run")
    case = ElementTree.parse(project.path / "reports/latest/junit.xml").find(".//testcase")
    assert case.get("classname") == "tf-2_21"


def test_markdown_keeps_its_table(run):
    summary = run.read("reports/latest/summary.md")
    assert summary.startswith("## BLOCKED: 1 regression")
    assert "| z\\|&lt;b&gt; | ok | **NEW SIGABRT abort** |" in summary
    assert ("<img" in summary, summary.count("</pre>")) == (False, 1)


def test_the_summary_tells_a_bug_once_however_many_cells_have_it(run):
    summary = run.read("large/summary.md")
    assert summary.count("<pre>") == 1
    assert "in b, and 1,249 more cells\n" in summary


def test_the_summary_of_a_thousand_distinct_bugs_keeps_to_githubs_limit(run):
    results = load_results(run.path / "reports/latest")
    (cell,) = [cell for cell in results.cells if cell.verdict == "new"]
    (failure,) = cell.failures
    cells = []
    for number in range(1000):
        other = replace(failure, identity=replace(failure.identity, message=f"message {number}"))
        cells.append(replace(cell, scenario=f"bug-{number}", failures=(other,)))
    save_results(replace(results, plan=(), cells=tuple(cells)), run.path / "distinct")
    run.harness("report", "distinct", "--out", "distinct", code=1)
    assert 100_000 < (run.path / "distinct/summary.md").stat().st_size < 1 << 20
    assert "The rest is left out for size" in run.read("distinct/summary.md")


def test_the_summary_gives_one_reason_for_all_the_cells_that_it_kept_from_running(run):
    results = load_results(run.path / "reports/latest")
    save_results(
        replace(results, cells=tuple(each for each in results.cells if each.environment == "a")), run.path / "cut"
    )
    run.harness("report", "cut", "--out", "cut", code=3)
    assert run.read("cut/summary.md").endswith("\nMISSING 4 cells in b: planned, but it has no result\n\n")


def test_the_terminal_tells_a_bug_once_however_many_cells_have_it(run):
    assert run.printed_large.count("what SIGABRT") == 1
    assert "in b, and 1,249 more cells" in run.printed_large
    assert run.printed_large.count("crash-harness run") == 11
    assert "1,239 more cells; index.html has each, with its rerun command" in run.printed_large
    assert "2 distinct bugs: 1 blocking in 1,250 cells, 1 known in 5,000 cells" in run.printed_large


def test_bugs_are_told_apart_by_their_evidence_and_not_by_their_cells(project):
    source = """
        int load(int *record) { return *record; }
        int parse(void) { return load(0) + 1; }
        int render(void) { return load(0) + 2; }
    """
    project.compile("libtwo.so", source)
    library = f"import ctypes\nlibrary = ctypes.CDLL({str(project.path / 'libtwo.so')!r})\n"
    kill = python_scenario("import os; os.kill(os.getpid(), 9)")
    project.scenarios(
        parse=python_scenario(library + "library.parse()"),
        parse_again=python_scenario(library + "print(library.parse())"),
        render=python_scenario(library + "library.render()"),
        wrong=python_scenario("assert 1 == 2"),
        wrong_too=python_scenario("assert 'a' == 'b'"),
        killed=kill,
        killed_too=kill,  # which leaves too little to say that it is the same
    )
    printed = project.harness("run", code=1).text
    assert "6 distinct bugs in 7 cells" in printed
    assert "same NEW parse_again in host crash-harness run scenarios/parse_again.yaml" in printed


def test_a_symbol_is_never_broken_across_lines(project):
    need("c++")
    long_name = "a_very_long_name_" * 6
    source = f"""
        namespace {{ struct Shape {{ int rank; }}; }}
        template <class A, class B, class C> struct TableOfShapesByTheirNames {{
            static int look_up(Shape *shape) {{ return shape->rank; }}
        }};
        extern "C" int {long_name}() {{
            return TableOfShapesByTheirNames<unsigned long, unsigned char, Shape>::look_up(nullptr);
        }}
    """
    project.shell("c++", "-shared", "-fPIC", project.write("table.cpp", source), "-o", "libtable.so", code=0)
    code = f"import ctypes\nctypes.CDLL({str(project.path / 'libtable.so')!r}).{long_name}()"
    project.scenarios(table=python_scenario(code))
    printed = project.harness("run", code=1).out
    symbol = project.cells()["table"]["failures"][0]["symbol"]
    assert " " in symbol
    assert printed.count(symbol) == 2  # in `what`, and in the frames
    assert f"{long_name} (libtable.so" in " ".join(printed.split())
    assert long_name in project.harness("gate", "reports/latest", code=1).out
