"""A reproducer calls what its scenario calls, and `export` tries it often enough."""

import json

from tests.support import python_scenario


def test_a_python_reproducer_calls_a_function_by_its_asm_name(project):
    project.write("it.h", 'int get(int *) __asm__("get_v2");\nint plain(void);')
    source = "int get(int *p) { return 1; } int get_v2(int *p) { return p == (int *)0 ? *p : 2; } int plain(void) { return 3; }"  # noqa: E501
    project.compile("libit.so", source)
    project.compile("libother.so", "int other;")
    project.config(libraries={"it": {"path": "libit.so", "header": "it.h"}})
    steps = [
        {"load": "it", "as": "lib"},
        {"python": "assert (lib.get(ffi.new('int *')), lib.plain()) == (2, 3)"},
        {"load": "../libother.so"},
        {"call": "get", "args": [None]},
    ]
    project.scenarios(one=json.dumps({"steps": steps}))
    printed = project.harness("export", "one", "--lang", "python", "--out", "r.py").text
    assert "in the same way: null-dereference in get_v2" in printed


def test_a_reproducer_that_fails_less_often_than_its_scenario(project):
    code = """
        import ctypes, sys
        with open(here + "/../runs", "a") as runs:
            if "__file__" not in globals() or (runs.write("x") and runs.tell() == 8):
                ctypes.string_at(8)
        """
    project.scenarios(one=python_scenario(code))
    assert "in the same way" in project.harness("export", "one", "--lang", "python", "--out", "r.py").out
    assert len(project.read("runs")) >= 8


def test_a_bare_name_loads_the_file_that_an_earlier_step_built(project):
    project.write("scenarios/made.c", "int *volatile p; int work(void) { return *p; }")
    build = {"run": ["cc", "-shared", "-fPIC", "${here}/made.c", "-o", "${here}/libmade.so"]}
    steps = [build, {"load": "libmade.so"}, {"call": "work"}]
    cell = project.run_one(json.dumps({"declare": "int work(void);", "steps": steps}), code=1)
    assert cell["symbol"] == "work"
    for language, file in (("c", "r.c"), ("python", "r.py")):
        assert "in the same way" in project.harness("export", "one", "--lang", language, "--out", file).out


def test_an_empty_cc_variable_means_the_usual_compiler(project):
    project.compile("libit.so", "int *volatile p; int work(void) { return *p; }")
    project.scenarios(
        one=json.dumps({"declare": "int work(void);", "steps": [{"load": "../libit.so"}, {"call": "work"}]})
    )
    empty_cc = project.env | {"CC": ""}
    assert "in the same way" in project.harness("export", "one", "--lang", "c", "--out", "r.c", env=empty_cc).out


def test_a_bug_report_has_neither_the_scaffolds_title_nor_its_file(project):
    code = "import ctypes\ndef main():\n    ctypes.string_at(1)\nmain()"
    project.write("report.md", f"```python\n{code}\n```\n\nSegmentation fault (core dumped)\n")
    project.harness("triage", "report.md", "--scaffold", "scenarios/sort.yaml")
    project.harness("export", "sort", "--lang", "markdown", "--out", "issue.md")
    report = project.read("issue.md")
    assert 'File "repro.py" in main' in report
    assert "sort.yaml" not in report
    assert "From a report" not in report
