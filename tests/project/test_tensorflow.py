"""The shipped scenarios and whole stories, on real TensorFlow."""

import json
import re
import shutil
from pathlib import Path

from tests.support import BIN, ROOT, TF_NEW, TF_OLD, need, need_python, shows, x86_linux_only

pytestmark = x86_linux_only

UNLOAD = "tensorflow/unload-then-exit"
SHORT = "tensorflow/buffer-too-short"
# That scenario copies 800 MB, and the first test covers it.
QUICK = ["tensorflow", "-k", "not second-copy", "-n", 2]


def expect_nothing(project, *names):
    for name in names:
        file = f"scenarios/{name}.yaml"
        project.write(file, project.read(file).partition("expect:")[0])


def sessions_in(page, first_words):
    blocks = [block.partition("```")[0] for block in (ROOT / page).read_text().split("```text\n")[1:]]
    return [block for block in blocks if block.startswith(f"$ {first_words}")]


def test_the_shipped_matrix_is_the_same_from_snapshots_and_cold(tensorflow):
    screened = tensorflow.harness("run", "tensorflow", "--strict", "-n", 2, "--out", "forked", "--snapshots").out
    printed = tensorflow.harness("run", "tensorflow", "--strict", "-n", 2, "--out", "cold").out
    forked, cold = tensorflow.cells("forked"), tensorflow.cells("cold")
    for key, cell in forked.items():
        assert cell["outcome"] == cold[key]["outcome"], key
        if cell["failures"] and "short-slots" not in cell["scenario"]:  # heap damage shows where it happens to
            assert cell["failures"][0]["signature"] == cold[key]["failures"][0]["signature"], key
    assert forked["tensorflow/string-first", "tf-2.22"]["snapshot_runs"] == 1
    assert not any(cell["snapshot_runs"] for cell in cold.values())
    assert [forked[UNLOAD, column]["verdict"] for column in ("tf-2.21", "tf-2.22")] == ["ok", "known"]
    assert "libtensorflow" in forked[UNLOAD, "tf-2.22"]["failures"][0]["explanation"]
    columns = tensorflow.results("forked")["environments"][:2]
    assert [column["libraries"]["tensorflow"]["version"] for column in columns] == ["2.21.0", "2.22.0"]
    if shutil.which("qemu-x86_64"):  # another test insists on it
        (session,) = sessions_in("README.md", "crash-harness run tensorflow")
        assert shows(session.removeprefix("$ crash-harness run tensorflow\n"), printed), printed
        assert "86 cells: 17 known, 69 ok" in screened


def test_a_python_that_has_no_wheel_still_gets_the_c_library(tensorflow):
    need_python("3.14")
    config = tensorflow.read("crash-harness.yaml").replace("  tf-2.21:\n", "  tf-2.21:\n    python: 3.14\n")
    tensorflow.write("crash-harness.yaml", config)
    tensorflow.harness("run", "tensorflow/string-first", SHORT, "-e", "tf-2.21", "--strict")
    (column,) = tensorflow.results()["environments"]
    assert (column["interpreter"][:4], column["libraries"]["tensorflow"]["version"]) == ("3.14", "2.21.0")
    tensorflow.harness("export", SHORT, "-e", "tf-2.21", "--lang", "c", "--out", "repro.c")
    for first in ("python: pass", "load: tensorflow"):
        tensorflow.scenarios(imports=f"steps: [{{{first}}}, {{python: import tensorflow.python}}]")
        assert "no wheel for Python 3.14" in tensorflow.harness("run", "imports", "-e", "tf-2.21", code=3).text


def test_the_shipped_jvm_scenarios_end_as_they_expect(tensorflow):
    need("javac", "mvn", "qemu-x86_64")
    printed = tensorflow.harness("run", "tensorflow-java", "tensorflow-scala", "--strict", "-n", 2).out
    assert "30 cells: 4 known, 26 ok" in printed
    assert "needs AVX," in tensorflow.cells()["tensorflow-java/load", "java-no-avx"]["failures"][0]["explanation"]


def test_the_manuals_story_of_the_string_tensor(project):
    need("javac", "mvn")
    page = (ROOT / "docs/five-reports.md").read_text()
    project.write("string-first.yaml", page.split("`string-first.yaml`:\n\n```yaml\n")[1].partition("```")[0])
    (variable,) = re.findall(r"^JAVA=\S+", page, re.MULTILINE)
    sessions = [each for each in sessions_in("docs/five-reports.md", "crash-harness") if "string-first.yaml" in each]
    assert len(sessions) == 2
    for session in sessions:
        command, _, expected = session.removeprefix("$ ").partition("\n")
        printed = project.shell("bash", "-c", f"{variable}; {command}").out
        assert shows(expected, printed), printed


def test_without_a_jdk_the_jvm_columns_are_skipped(tensorflow):
    tensorflow.env |= {"PATH": str(BIN), "JAVA_HOME": ""}
    assert "31 cells: 1 ok, 30 skipped" in tensorflow.harness("run", "-k", "java or scala or (exact and 2.22)").out


def test_a_candidate_wheel_is_not_given_the_jvm_scenarios(tensorflow):
    printed = tensorflow.harness("run", "--with", TF_NEW, "-k", "string-first").text
    assert "the scenarios for the kind of package in --with) 1 cell: 1 ok" in printed


def test_its_own_header_works_as_it_is(tensorflow):
    tensorflow.harness("run", "tensorflow/load-local", "-e", "tf-2.22")
    library = Path(tensorflow.results()["environments"][0]["libraries"]["tensorflow"]["path"])
    header = library.parent / "include/tensorflow/c/c_api.h"
    tensorflow.config(libraries={"tf": {"path": library, "header": header, "binding": "tensorflow"}})
    steps = [{"load": "tf"}, {"call": "TF_DataTypeSize", "args": ["TF_COMPLEX128"], "returns": 16}]
    steps += [{"tf.float_tensor": 1.5, "as": "t"}, {"call": "TF_TensorType", "args": ["$t"], "returns": "TF_FLOAT"}]
    tensorflow.run_one(json.dumps({"steps": steps}), code=0)


def test_without_avx_it_dies_while_loading(tensorflow):
    need("qemu-x86_64")
    tensorflow.harness("run", "tensorflow/load-local", "-e", "no-avx")
    (failure,) = tensorflow.cells()["tensorflow/load-local"]["failures"]
    assert (failure["signal"], failure["phase"]) == ("SIGILL", "load")
    assert "needs AVX," in failure["explanation"]


def test_a_release_is_blocked_by_the_unload_crash_and_by_nothing_already_known(tensorflow):
    expect_nothing(tensorflow, UNLOAD, SHORT, "tensorflow/load-no-framework")
    libraries = {"tensorflow": {"binding": "tensorflow"}}
    tensorflow.config(libraries=libraries, environments={"release": {"packages": [TF_OLD]}})
    assert "2 new" in tensorflow.harness("run", *QUICK, "--out", "baseline", code=1).out
    tensorflow.config(libraries=libraries, environments={"release": {"packages": [TF_NEW]}})
    for shard in (1, 2):
        tensorflow.harness("run", *QUICK, "--shard", f"{shard}/2", "--out", f"shard{shard}", code=None)
    assert "3 new" in tensorflow.harness("report", "shard1", "shard2", "--out", "merged", code=1).out
    verdict = tensorflow.harness("gate", "merged", "--baseline", "baseline", code=1).text
    headline = "BLOCKED: 1 regression (partial run, only -k 'not second-copy', tensorflow)"
    assert verdict.startswith(f"{headline} 4 distinct bugs: 1 blocking in 1 cell, 3 known in 3 cells")
    assert f"3 cells - new: {UNLOAD} in release: SIGSEGV unloaded-code" in verdict
    assert verdict.endswith("23 cells: 1 new, 3 known, 19 ok Coverage: 23 cells ran in 1 column")


def test_prove_and_bisect_find_the_unload_crash(tensorflow):
    assert "1 cell: 1 known" in tensorflow.harness("run", "--prove").out
    options = ["--package", "tensorflow-cpu", "--versions", "2.21.0,2.22.0", "--repeat", 3, "--json"]
    answer = tensorflow.harness("bisect", UNLOAD, *options).json
    assert (answer["before"], answer["after"], answer["change"]) == ("2.21.0", "2.22.0", "broke")


def test_thirty_steps_are_cut_to_the_short_buffer_whose_export_crashes_too(tensorflow):
    def filler(number):
        return [
            {"tensorflow.string_tensor": {"value": f"text {number}"}, "as": f"t{number}"},
            {"tensorflow.read": f"$t{number}", "returns": f"text {number}"},
            {"tensorflow.delete": f"$t{number}"},
        ]

    steps = [{"load": "tensorflow"}, *(step for number in range(4) for step in filler(number))]
    steps.append({"tensorflow.buffer_tensor": {"value": [1, 2], "shape": [2, 3]}, "as": "short"})
    steps += [step for number in range(4, 8) for step in filler(number)]
    steps += [{"call": "TF_TensorData", "args": ["$short"]}, *filler(8)]
    assert len(steps) == 30
    tensorflow.write("long.yaml", json.dumps({"steps": steps}))
    assert "3 of 30 steps" in tensorflow.harness("minimize", "long.yaml", "-e", "tf-2.22", "--out", "small.yaml").out
    assert json.loads(tensorflow.read("long.yaml")) == {"steps": steps}
    for language, file in (("c", "repro.c"), ("python", "repro.py")):
        outcome = tensorflow.harness("export", "small.yaml", "-e", "tf-2.22", "--lang", language, "--out", file)
        assert "It fails in the same way: null-dereference in TF_TensorData" in outcome.out
    tensorflow.shell("cc", "-Wall", "-Wextra", "-Werror", "repro.c", "-o", "repro", "-ldl", code=0)
    tensorflow.shell("./repro", code=-11)


def test_a_real_jvm_log_is_matched_to_the_direct_buffer_scenario(tensorflow, java):
    tensorflow.harness("run", "-e", "tf-2.22", *QUICK)
    library = tensorflow.results()["environments"][0]["libraries"]["tensorflow"]["path"]
    console = tensorflow.shell(java[0], "-XX:ErrorFile=jvm.log", *java[1:], library, "TF_TensorData", code=-6).out
    for log in (tensorflow.read("jvm.log"), console):
        (crash,) = tensorflow.harness("triage", "-", "--json", "--against", "reports/latest", stdin=log).json["crashes"]
        assert (crash["signal"], crash["symbol"], crash["matches"]) == ("SIGSEGV", "TF_TensorData", [SHORT])


def test_the_example_project_and_what_investigations_make_of_it(project):
    need_python("3.11")
    shutil.copytree(ROOT / "examples/python-packages", project.path, dirs_exist_ok=True)
    assert "8 cells: 4 known, 4 ok" in project.harness("run", "--strict", "-n", 2).out
    options = ["--package", "numpy", "--from", "2.2.0", "--to", "2.2.3", "--repeat", 3, "--json"]
    answer = project.harness("bisect", "numpy-lexsort", *options).json
    assert (answer["before"], answer["after"], answer["change"]) == ("2.2.0", "2.2.1", "fixed")
    answer = project.harness("explore", "shapely-before-duckdb", "--json").json
    assert answer["order_dependent"]
    assert answer["finding"] == "crashes unless `import duckdb` runs before `import shapely.geometry`"
