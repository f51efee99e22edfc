"""A native build that fails: the message has the compiler's error, whichever tool ran the compiler."""

import json
import shutil
from pathlib import Path

import pytest

from crash_harness.sources.build_output import why_it_failed
from tests.runtimes.java.test_projects import pom
from tests.sources.test_builds import BUILD_SYSTEM
from tests.support import PASSES, lacking, need

TOKEN = "tok-4f9a1c77e2b05d36"
PASSWORD = "pw-81d0c3aa"
# The warnings push the errors far from the end of the output.
BROKEN = (
    f'#error "cannot use {TOKEN} at https://me:{PASSWORD}@example.invalid/sdk"\n'
    "int one(void) { return undeclared_name; }\n"
    + "".join(f"#warning this is the harmless warning number {number}\n" for number in range(40))
)
ANT = """
    <build><plugins><plugin>
      <artifactId>maven-antrun-plugin</artifactId><version>3.1.0</version>
      <executions><execution><phase>compile</phase><goals><goal>run</goal></goals><configuration><target>
        <exec executable="cc" failonerror="true"><arg line="-c broken.c"/></exec>
      </target></configuration></execution></executions>
    </plugin></plugins></build>
    """
GRADLE_TASKS = {
    "exec": "tasks.register('compileC', Exec) { commandLine 'cc', '-c', 'broken.c' }",
    "plugin": """apply plugin: 'c'
        model { components { demo(NativeLibrarySpec) { sources.c.source { srcDir '.'; include 'broken.c' } } } }
        tasks.register('compileC') { dependsOn 'demoSharedLibrary' }""",
}


@pytest.fixture
def broken(project):
    project.env["SDK_TOKEN"] = TOKEN
    return project


def reason_in(project):
    (failure,) = project.cells()["one"]["failures"]
    return failure["explanation"]


def assert_the_compiler_is_quoted(project):
    said = project.harness("run", "--verbose", code=3).text
    note = reason_in(project)
    for text in (said, note):
        assert "broken.c:2:" in text
        assert "undeclared_name" in text
        assert "cannot use **** at https://****@example.invalid/sdk" in text
    written = [file.read_text() for file in (project.path / "reports").rglob("*") if file.is_file()]
    assert not [text for text in (said, *written) if TOKEN in text or PASSWORD in text]
    return note


def test_node_gyp(broken):
    need("node", "npm", "make")
    prefix = Path(shutil.which("node")).resolve().parents[1]
    if not (prefix / "include/node/common.gypi").is_file():
        lacking("Node's headers")
    broken.env |= {"npm_config_nodedir": str(prefix), "CRASH_HARNESS_CACHE": str(broken.path.parent / "cache")}
    broken.write("addon/package.json", json.dumps({"name": "demo", "version": "1.0.0"}))
    broken.write("addon/binding.gyp", json.dumps({"targets": [{"target_name": "demo", "sources": ["broken.c"]}]}))
    broken.write("addon/broken.c", BROKEN)
    broken.config(environments={"local": {"npm": "./addon"}})
    broken.scenarios(one="steps: [{node: '1'}]")
    assert "`make` failed with exit code" in assert_the_compiler_is_quoted(broken)


def test_uv(broken, index):
    backend = "import subprocess\ndef build_wheel(*_, **__): subprocess.run(['cc', '-c', 'broken.c'], check=True)"
    broken.write("package/pyproject.toml", BUILD_SYSTEM)
    broken.write("package/backend.py", backend)
    broken.write("package/broken.c", BROKEN)
    broken.env["COLUMNS"] = "60"  # uv wraps to this width unless it is told not to.
    broken.config(environments={"local": {"packages": "./package"}})
    broken.scenarios(one=PASSES)
    assert "returned non-zero exit status 1" in assert_the_compiler_is_quoted(broken)


def write_two_maven_modules(project, *build_of_b):
    modules = "<packaging>pom</packaging><modules><module>a</module><module>b</module></modules>"
    project.write("pom.xml", pom("top", modules))
    project.write("a/pom.xml", pom("a"))
    project.write("b/pom.xml", pom("b", *build_of_b))
    project.scenarios(one="junit: [../pom.xml]")


def test_maven(broken):
    need("mvn")
    write_two_maven_modules(broken, ANT)
    broken.write("b/broken.c", BROKEN)
    assert "exec returned: 1" in assert_the_compiler_is_quoted(broken)


def test_mavens_progress_is_no_part_of_the_reason(project):
    need("mvn")
    write_two_maven_modules(project)
    project.write("b/src/main/java/Lib.java", "class Lib { int one() { return two; } }")
    project.harness("run", code=3)
    note = reason_in(project)
    assert "cannot find symbol" in note
    assert not [word for word in ("INFO", "Scanning", "hamcrest", "Help") if word in note]


@pytest.mark.parametrize(("task", "ending"), [("exec", "non-zero exit value 1"), ("plugin", "C compiler failed")])
def test_gradle(broken, task, ending):
    need("gradle")
    broken.write("build.gradle", f"plugins {{ id 'java' }}\n{GRADLE_TASKS[task]}\nclasses.dependsOn 'compileC'")
    broken.write("broken.c", BROKEN)
    broken.scenarios(one="junit: [../build.gradle]")
    assert ending in assert_the_compiler_is_quoted(broken)


@pytest.mark.parametrize(
    ("printed", "error"),
    [
        ("npm error a.c:1:10: fatal error: z.h: No such file", "a.c:1:10: fatal error: z.h: No such file"),
        ("\x1b[01ma.c:3:1:\x1b[m\x1b[K \x1b[01;31merror: \x1b[mexpected ';'", "a.c:3:1: error: expected ';'"),
        ("error[E0425]: no value `x`\n --> src/lib.rs:2:5", "error[E0425]: no value `x` at src/lib.rs:2:5"),
        ("a.c:(.text+0x5): undefined reference to `f'\n" * 2, "undefined reference to `f'"),
        ("/usr/bin/ld: cannot find -lz", "/usr/bin/ld: cannot find -lz"),
    ],
)
def test_the_errors_of_compilers_and_linkers_are_known(printed, error):
    assert why_it_failed(printed, "make failed", 100) == f"{error}; the build ended with: make failed"


def test_a_password_is_hidden_wherever_the_text_is_cut():
    for length in range(200):
        padding = "x " * (length // 2) + "x" * (length % 2)
        printed = f"a.c:1:1: error: {padding} https://me:{PASSWORD}@example.invalid {padding}"
        reason = why_it_failed(printed, printed, 100)
        assert PASSWORD[:4] not in reason
        assert PASSWORD[-4:] not in reason
