"""Reads a column's `jvm` key, which lists options for the JVM, and chooses the option for assertions."""

from pathlib import Path

from crash_harness.documents.column_lists import ColumnList
from crash_harness.documents.document import Node
from crash_harness.model.plan import Scenario


def _option(node: Node, root: Path) -> str:
    option = str(node.value)
    if option.partition("=")[0] in ("-cp", "-classpath", "--class-path", "-jar"):
        raise node.error(f"'{option[:60]}' cannot be in 'jvm'; use the key 'classpath'")
    if option.startswith("-") and " -" in option:
        raise node.error("'jvm' takes a list with one option in each item, such as [-Xmx1g, -Xcheck:jni]")
    return option.replace("${here}", str(root))


JVM_OPTIONS = ColumnList(
    "jvm",
    _option,
    "The JVM gets these options, such as `-Xcheck:jni` or `-Djava.library.path=${here}/build`. Use `${here}` in a "
    "path, because a relative path would start from the run's working directory.",
)


def assertions_option(scenario: Scenario) -> str:
    """A library's `assert` would stop a scaffold short of the crash that a user got, since users run without them.

    A scaffold's own assertions stay on. Its steps are in the unnamed package, which `...` stands for.
    """
    return "-ea:..." if scenario.reported and not scenario.is_test else "-ea"
