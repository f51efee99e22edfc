"""`hunt` in jars, on the specimen binding whose bugs native/specimens/ledger_jni.c labels."""

import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path
from random import Random

import pytest

from crash_harness.execute.setup import Needs, set_up
from crash_harness.hunt.builder import SequenceBuilder, Unbuildable
from crash_harness.hunt.catalog import Catalog
from crash_harness.hunt.knowledge import Knowledge
from crash_harness.hunt.steering import Steering
from crash_harness.hunt.tactics import TACTICS
from crash_harness.model.plan import Project
from crash_harness.probe.columns import column_for
from crash_harness.runtimes.hunting.hunter import SurveyRequest
from crash_harness.runtimes.hunting.scope import HuntScope
from crash_harness.runtimes.java.hunting import JavaHunter
from crash_harness.runtimes.java.parts import Placement, parts_of
from tests.hunt.hunts import evidence_of, has_found, has_planned, hunt_until
from tests.support import ROOT, linux_only, need

pytestmark = linux_only

SPECIMENS = ROOT / "native/specimens"
PURE = {
    "pure/Memory.java": """
        package pure;
        public class Memory {
            public static int depth(int levels) { return depth(levels + 1) + 1; }
            public static void leave() { System.exit(3); }
            public static int read() throws Exception {
                java.lang.reflect.Field field = sun.misc.Unsafe.class.getDeclaredField("theUnsafe");
                field.setAccessible(true);
                return ((sun.misc.Unsafe) field.get(null)).getInt(8L);
            }
        }
        """,
    "pure/internal/Works.java": "package pure.internal; public class Works { public static void turn() {} }",
    "pure/Plugin.java": "package pure; public class Plugin extends Absent {} class Absent {}",
}


def jar_of(directory, sources, *flags):
    need("javac", "jar")
    classes = directory / "classes"
    classes.mkdir(exist_ok=True)
    subprocess.run(["javac", "-nowarn", *flags, "-d", classes, *sources], check=True)
    (classes / "pure/Absent.class").unlink(missing_ok=True)
    return shutil.move(shutil.make_archive(directory / "specimen", "zip", classes), directory / "specimen.jar")


def ledger_jar(directory, is_sound):
    need("javac")
    include = Path(os.path.realpath(shutil.which("javac"))).parents[1] / "include"
    (directory / "classes").mkdir()
    flags = ["-Wall", "-Wextra", "-Werror", "-g", "-shared", "-fPIC", f"-DSOUND={int(is_sound)}"]
    flags += [f"-I{include}", f"-I{include}/linux", "-o", directory / "classes/libledger.so"]
    subprocess.run(["cc", *flags, SPECIMENS / "ledger_jni.c"], check=True)
    return jar_of(directory, [SPECIMENS / "Ledger.java"], "-g")


@pytest.fixture(scope="module")
def ledger(tmp_path_factory):
    return ledger_jar(tmp_path_factory.mktemp("ledger"), is_sound=False)


@pytest.fixture(scope="module")
def sound_ledger(tmp_path_factory):
    return ledger_jar(tmp_path_factory.mktemp("sound"), is_sound=True)


def test_the_planted_bugs_become_scenarios_that_pass_once_they_are_fixed(project, ledger, sound_ledger):
    example = """
        import books.Ledger;
        class LedgerTest {
            Ledger ledger;
            @BeforeEach void open() { ledger = new Ledger(); }
            @Test void unlocks() {
                ledger.count(helper.text());
                assertEquals(1, ledger.unlock("open sesame"));
            }
        }
        """
    project.write("LedgerTest.java", example)
    jar = shutil.copy(ledger, project.path)
    is_done = has_found("Ledger.add", "Ledger.count", "Ledger.unlock")
    hunt_until(project, is_done, jar, "--examples", "LedgerTest.java", "--save", "bugs")
    assert evidence_of(project)["left_out"] == {"meant to be unsafe": ["books.Ledger", "books.Ledger.peek"]}
    null = project.read("bugs/scenarios/3-null/Ledger.count.yaml")
    calls = ["Ledger.loadLibrary();", "Ledger ledger = new Ledger();", "ledger.count((String) null);"]
    assert "import books.Ledger;\n\n" in null
    assert " ".join(calls) in " ".join(null.split())

    shutil.copy(sound_ledger, jar)
    project.harness("run", cwd=project.path / "bugs")
    assert {cell["outcome"] for cell in project.results("bugs/reports/latest")["cells"]} == {"pass"}
    project.assert_nothing_is_left()


def test_a_sound_binding_has_no_find(project, sound_ledger):
    hunt_until(project, has_planned(40), sound_ledger, "--verbose")
    evidence = evidence_of(project)
    assert (project.results()["cells"], evidence["unreproduced"], evidence["unconfirmed"]) == ([], 0, 0)
    assert evidence["never_returned"] == evidence["never_reached"] == []
    assert evidence["guarded_calls"]


def test_a_pure_java_jar_has_no_find_even_if_it_ends_the_jvm(project):
    jar = jar_of(project.path, [project.write(name, text) for name, text in PURE.items()])
    hunt_until(project, has_planned(20), jar, "--verbose")
    evidence = evidence_of(project)
    assert project.results()["cells"] == []
    assert evidence["not_the_packages"]
    left_out = {"cannot be linked": ["pure.Plugin"], "in an internal package, or one of tests": ["pure.internal.Works"]}
    assert evidence["left_out"] == left_out


def test_a_module_or_an_example_that_is_wrong_is_refused(project, ledger):
    assert "has nothing public there" in project.harness("hunt", ledger, "--module", "books.Leger", code=2).text
    project.write("notes.java", "int one;\n\nthese ) are } notes")
    assert "notes.java:3: " in project.harness("hunt", ledger, "--examples", "notes.java", code=2).text


def test_whatever_the_tactics_build_compiles(ledger, tmp_path):
    compile_sequences(str(ledger), tmp_path, rounds=2)


def compile_sequences(requirement, directory, rounds, modules=(), most_operations=None):
    """Writes a scenario for each tactic and each operation, and has one javac compile them all."""
    needs = Needs(runtimes=frozenset(["java"]))
    setup = set_up(column_for("host", [requirement]), Project(directory), needs, "hunt", lambda event: None)

    def run(command):
        return subprocess.run(command, capture_output=True, text=True, cwd=directory)

    request = SurveyRequest(requirement, setup, HuntScope(modules, ()), (), directory, run, lambda event: None)
    package = JavaHunter().survey(request)
    knowledge = Knowledge(Catalog(package))
    random = Random(1)
    targets = knowledge.catalog.targets
    codes = set()
    for operation in random.sample(targets, most_operations or len(targets)) * rounds:
        for tactic in TACTICS:
            builder = SequenceBuilder(knowledge, Steering(knowledge.fits), random, is_guarded=False)
            with suppress(Unbuildable):
                tactic.build(builder, operation)
            codes.add(package.scenario_code(builder.calls))
            # The tactics for loops, races and children build only on calls that have returned.
            knowledge.learn(builder.calls, [(call.type or "null", "") for call in builder.calls])
    files = [directory / f"Case{number}.java" for number in range(len(codes))]
    for file, code in zip(files, sorted(codes), strict=True):
        texts = {kind: "\n".join(part.text for part in parts_of(code) if part.kind is kind) for kind in Placement}
        members = f"{texts[Placement.TYPE]}\n{texts[Placement.MEMBER]}"
        main = f"static void main() throws Throwable {{\n{texts[Placement.STATEMENT]}\n}}"
        file.write_text(f"{texts[Placement.IMPORT]}\nclass {file.stem} {{\n{members}\n{main}\n}}")
    javac = run(["javac", "-J-XX:TieredStopAtLevel=1", "-nowarn", "-cp", setup.variables["CLASSPATH"], *files])
    assert javac.returncode == 0, javac.stderr[:4000]
