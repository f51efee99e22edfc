"""Reads `java` and `junit` steps, and Java files."""

from collections.abc import Sequence
from dataclasses import replace

from crash_harness.documents.document import shown
from crash_harness.documents.shapes import TEXT, WORD, later, many, record, scalar
from crash_harness.model.plan import Step
from crash_harness.runtimes.driven.code_steps import RAISES, StepMaker, dotted_name
from crash_harness.runtimes.java import Java, junit
from crash_harness.runtimes.java.parts import Placement, java_file, names_set_by, parts_of, with_neighbours
from crash_harness.runtimes.java.suite_entries import read_entries
from crash_harness.runtimes.java.unrun import why_tests_are_not_run
from crash_harness.runtimes.scope import Scope, WrittenStep

_CLASS = scalar("a class's name such as com.example.Codec", {"type": "string"}, dotted_name).described(
    "This names the class that holds the steps' statements and members, such as `com.example.Main`."
)
_TEST_CLASSES = many(later(WORD), at_least_one=True)
_CODE = later(TEXT).described(
    "This step runs Java statements. All of a scenario's `java` steps run in one new JVM, and share their variables "
    "and imports."
)
SHAPES = {"java": record({"java": _CODE, "raises": RAISES, "class": _CLASS}, required=("java",))}


class JavaReader:
    """Reads one scenario's Java steps. It compiles nothing, since compiling takes a column's JDK and jars."""

    def __init__(self, scope: Scope, own_steps: Sequence[WrittenStep]) -> None:
        self._steps = StepMaker(Java.name, scope)
        self._unread = len(own_steps)
        self._runs_something = False
        self._class_name: str | None = None

    def read(self, written: WrittenStep) -> Step:
        self._unread -= 1
        if written.key.lower() == "java":
            return self._code(written)
        self._runs_something = True
        return self._suite(written) if written.key.lower() == "junit" else self._script(written)

    def _code(self, written: WrittenStep) -> Step:
        values = SHAPES["java"].read(written.node, "a java step")
        name = values.get("class", self._class_name)
        if self._class_name not in (None, name):
            raise written.node.error(f"the java steps share one class, and an earlier one named it {self._class_name}")
        self._class_name = name
        parts = parts_of(str(values["java"].value))
        acting = [part.statement for part in parts if part.kind is Placement.STATEMENT]
        # A bracket that is never closed swallows the statements after it, and javac is the one to report that.
        self._runs_something |= bool(acting) or not all(part.statement.is_balanced for part in parts)
        if not self._unread and not self._runs_something:
            advice = "add a statement, or put a whole program in a file and use `script: Main.java`"
            raise written.node.error(f"the java steps only declare things, so nothing would run; {advice}")
        return self._steps.code(values, written, acting, set[str]().union(*map(names_set_by, acting)))

    def _script(self, written: WrittenStep) -> Step:
        step, path = self._steps.script(written)
        if java_file(path).main_class is None:
            raise written.node.error(f"{shown(path)} has no `main` method; for a test class, use `junit: {path.name}`")
        return replace(step, sources=tuple(with_neighbours(path)), unrun_code=why_tests_are_not_run(path))

    def _suite(self, written: WrittenStep) -> Step:
        assert isinstance(written.node.value, dict)
        entries = read_entries(_TEST_CLASSES.read(written.node.value[written.key], "junit"), written.here)
        groups, files = list(dict.fromkeys(entries.groups)), list(dict.fromkeys(entries.files))
        return junit.suite_step(groups, files, written.here, entries.searched)
