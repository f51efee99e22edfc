"""Java, Node, Maven and npm are named only in their own folders, so that another runtime needs no edit elsewhere.

Identifiers and string literals count. Comments and docstrings may give them as examples.
"""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

import crash_harness

PACKAGE = Path(crash_harness.__file__).parent
NAMES = {"java", "javac", "javascript", "jvm", "libjvm", "jdk", "jar", "jars", "maven", "mvn", "npm", "nodejs"}
NAMES_IN_TEXT = NAMES | {"node"}  # as an identifier, `node` is a node of a YAML or syntax tree

OWN_PLACES = (
    *("runtimes/java/", "runtimes/node/", "runtimes/driven/", "runtimes/__init__.py"),
    *("sources/maven/", "sources/npm/", "sources/__init__.py"),
)
EXCEPTIONS = (
    # These read what other programs have printed, whether or not the harness can run steps in their languages.
    *("diagnose/logs/", "diagnose/messages/", "investigate/questions.py", "model/evidence.py"),
    # These decide a bug's identity, which stored results hold, so a runtime must not change it by being added.
    *("diagnose/identity/", "diagnose/ignored_frames.py", "diagnose/names.py"),
    # This knows how extension modules are named, in a pasted log as in any program that a run starts.
    "diagnose/copies.py",
    # These find and read the crash log of a JVM, which any program may start.
    *("diagnose/live/jvm.py", "diagnose/live/crashes.py", "diagnose/live/stuck.py", "diagnose/witnesses/record"),
    # The worker runs in the column's interpreter, and cannot import the runtimes.
    "worker/",
    # These know files and variables that a user's machine has, whichever runtimes the harness has.
    *("model/text.py", "report/local_paths.py", "runtimes/python/file_roles.py", "sources/pypi/build_variables.py"),
    "investigate/scaffold/variables.py",
    # This knows how every kind of package lays out its binaries, and what each runtime's loader provides.
    *("diagnose/binaries/", "diagnose/objects/linkage/records.py"),
    # These decide which arguments `probe` and `hunt` take.
    *("cli/artifacts.py", "cli/hunt.py", "cli/probe.py", "cli/run.py"),
)
# results.json has a field `jars`. These files fill it in, compare it or show it.
USERS_OF_THE_FIELD_JARS = ("model/results.py", "execute/setup.py", "judge/", "report/page/")
# Help and messages give examples. In these files a phrase may have a name in it, but no identifier or single word.
USERS_OF_EXAMPLES = (
    *("cli/", "investigate/bisect/series.py", "judge/evidence/runs.py"),
    *("report/page/evidence.py", "runtimes/program/run_step.py", "spec/requirements.py"),
    *("spec/columns.py", "spec/expectations.py", "runtimes/python/step_values.py"),
)


def words_of(text: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", text)}


def namings_in(file: Path) -> Iterator[tuple[int, str]]:
    tree = ast.parse(file.read_text("utf-8"))
    skipped = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}  # docstrings
    skipped |= {node.annotation for node in ast.walk(tree) if isinstance(node, ast.AnnAssign)}  # "list[Node]"
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant):
            if isinstance(node.value, str) and node not in skipped and words_of(node.value) & NAMES_IN_TEXT:
                yield node.lineno, node.value
            continue
        for _, identifier in ast.iter_fields(node):
            if isinstance(identifier, str) and words_of(identifier) & NAMES:
                yield node.lineno, identifier


def is_allowed(file: str, text: str) -> bool:
    if file.startswith(USERS_OF_THE_FIELD_JARS) and words_of(text) & NAMES_IN_TEXT == {"jars"}:
        return True
    return file.startswith(USERS_OF_EXAMPLES) and " " in text


def test_runtimes_and_sources_are_named_only_in_their_own_folders():
    strays = []
    for path in sorted(PACKAGE.rglob("*.py")):
        file = path.relative_to(PACKAGE).as_posix()
        if not file.startswith((*OWN_PLACES, *EXCEPTIONS)):
            strays += [f"{file}:{line}: {text!r}" for line, text in namings_in(path) if not is_allowed(file, text)]
    assert strays == [], "put this knowledge behind runtimes/runtime.py or sources/source.py"


def test_names_are_found_in_code_and_not_in_comments(tmp_path):
    file = tmp_path / "module.py"
    file.write_text('"""For Java."""\nnode = RUNTIMES["node"]  # not npm\ndef f(is_jvm): return MavenFailed\n')
    assert sorted(namings_in(file)) == [(2, "node"), (3, "MavenFailed"), (3, "is_jvm")]
