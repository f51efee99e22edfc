"""Which function a call reaches, with which type, and how its result is compared. The libraries are specimens."""

import json

import pytest

from tests.support import linux_only

OLD = "typedef int count; count size(void); int name(void);"
NEW = "typedef long long count; count size(void); const char *name(void);"
VALUES = """
    char letter(void) { return 'A'; }
    char high(void) { return (char)200; }
    int seven(void) { return 7; }
    void *nothing(void) { return 0; }
    long double real(void) { return 2.5L; }
    long double *reals(void) { static long double both[] = {1.5L, 2.5L}; return both; }
    """


def outcomes(project, *options, **scenarios):
    project.scenarios(**scenarios)
    project.harness("run", *options, code=None)
    return {cell["scenario"]: cell["outcome"] for cell in project.results()["cells"]}


@pytest.fixture(params=[("old", "new"), ("new", "old")])
def two_versions(request, project):
    project.compile("old.so", OLD + "count size(void) { return 7; } int name(void) { return 1; }")
    project.compile("new.so", NEW + 'count size(void) { return 0x100000005; } const char *name(void) { return "new"; }')
    texts = {"old": OLD, "new": NEW}
    project.config(libraries={name: {"path": f"{name}.so", "declare": texts[name]} for name in request.param})
    return project


def test_a_function_has_the_type_that_its_own_library_declares(two_versions):
    seen = outcomes(
        two_versions,
        whole="steps: [{load: old}, {load: new}, {call: size, returns: 0x100000005}, {call: name, returns: new}]",
        cut="steps: [{load: old}, {unload: old}, {load: new}, {call: size, returns: 5}]",
        number="steps: [{load: old}, {call: name, returns: 1}, {load: new}]",
        python="""
            steps:
              - {load: old, as: old}
              - {load: new, as: new}
              - python: assert (old.name(), ffi.string(new.name()), new.size()) == (1, b"new", 0x100000005)
            """,
        own="declare: short size(void);\nsteps: [{load: old}, {load: new}, {call: size, returns: 5}]",
    )
    assert seen == {"whole": "pass", "cut": "fail", "number": "pass", "python": "pass", "own": "pass"}


@pytest.mark.parametrize("language", ["c", "python"])
def test_an_export_calls_it_with_that_type_too(two_versions, language):
    two_versions.scenarios(one="steps: [{load: old}, {load: new}, {call: size, returns: 5}]")
    assert "in the same way" in two_versions.harness("export", "one", "--lang", language, "--out", "exported").out


@linux_only
def test_a_library_that_exports_a_function_wins_over_a_later_ones_dependency(project):
    project.compile("scenarios/libfirst.so", "int who(void) { return 1; }")
    project.compile("scenarios/libbelow.so", "int who(void) { return 2; }")
    below = project.path / "scenarios/libbelow.so"
    project.compile("scenarios/liblater.so", "int who(void); int other(void) { return who(); }", below)
    project.compile("scenarios/libplain.so", "int plain;")

    def scenario(answer, *names):
        loads = [{"load": f"./lib{name}.so"} for name in names]
        return json.dumps({"declare": "int who(void);", "steps": [*loads, {"call": "who", "returns": answer}]})

    cases = {
        "own": scenario(1, "first", "later"),
        "last": scenario(2, "first", "below"),
        "linked": scenario(2, "later", "plain"),
    }
    assert outcomes(project, **cases) == dict.fromkeys(cases, "pass")


def test_a_result_is_compared_with_a_name_as_with_a_literal(project):
    project.compile("values.so", VALUES)
    declare = "char letter(); char high(); int seven(); void *nothing(); long double real(); long double *reals();"
    project.config(libraries={"values": {"path": "values.so", "declare": declare}})
    equal = [("letter", "65"), ("high", "200"), ("high", "-56"), ("nothing", "0"), ("nothing", "ffi.NULL")]
    equal += [("real", "2.5"), ("real", "ffi.cast('long double', 2.5)"), ("reals", "[1.5, 2.5]")]
    unequal = [("letter", "66"), ("letter", "321"), ("nothing", "8"), ("real", "2.6"), ("reals", "[1.5, 3]")]
    cases = [(*case, "pass", "fail") for case in equal] + [(*case, "fail", "pass") for case in unequal]
    cases.append(("seven", "'7'", "error", "error"))
    scenarios, expected = {}, {}
    for number, (function, value, *answers) in enumerate(cases):
        for name, returns, answer in zip(("is", "not"), ("$x", {"not": "$x"}), answers, strict=True):
            steps = [{"load": "values"}, {"python": f"x = {value}"}, {"call": function, "returns": returns}]
            scenarios[f"{number}-{function}-{name}"] = json.dumps({"steps": steps})
            expected[f"{number}-{function}-{name}"] = answer
    assert outcomes(project, **scenarios) == expected


def test_a_bindings_result_is_compared_with_a_declared_constant(project):
    project.compile("values.so", VALUES)
    project.write("binding.py", "def zero():\n    return 0\ndef word():\n    return 'OK'")
    project.config(libraries={"it": {"path": "values.so", "declare": "#define OK 0", "binding": "binding.py"}})
    steps = "steps:\n  - load: it\n  - {it.%s: {}, returns: %s}"
    seen = outcomes(
        project, same=steps % ("zero", "OK"), other=steps % ("zero", "{not: OK}"), text=steps % ("word", "OK")
    )
    assert seen == {"same": "pass", "other": "fail", "text": "pass"}


def test_a_comparison_that_raises_is_an_error_and_no_finding(project):
    project.compile("values.so", VALUES)
    project.write(
        "binding.py", "class Odd:\n    def __eq__(self, other): raise ValueError('no')\ndef odd(): return Odd()"
    )
    project.config(libraries={"it": {"path": "values.so", "binding": "binding.py"}})
    cell = project.run_one("steps: [{load: it}, {it.odd: {}, returns: 1}]", code=3)
    assert (cell["outcome"], cell["explanation"]) == ("error", "cannot compare the result with 'returns': no")
