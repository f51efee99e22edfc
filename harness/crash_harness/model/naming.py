"""The names of combinations and of tests, such as conv[dtype=float32,size=0] and suite::TensorTest#empty.

A bare name stands for all of its combinations or tests.
"""

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

TEST_MARK = "::"
_SPELLINGS = {"darwin": "macos", "aarch64": "arm64", "amd64": "x86_64", "x86-64": "x86_64"}


class PytestPath(str):
    """A path that was given with --pytest, marked so that it can be told from a command's other paths."""


def variant_of(values: Mapping[str, str]) -> str:
    return "[" + ",".join(f"{key}={value}" for key, value in values.items()) + "]"


def is_named(name: str, wanted: str) -> bool:
    """Returns whether `wanted` is this name itself, or the bare name of which this name is a combination."""
    return name == wanted or (name.startswith(wanted + "[") and name.endswith("]"))


def is_test_named(test: str, wanted: str) -> bool:
    """Returns whether `wanted` is this test or a group that holds it. A pytest id may be given without its file."""
    starts = tuple(wanted + mark for mark in ("#", "$", "(", "[", "/", TEST_MARK))
    return any(name == wanted or name.startswith(starts) for name in (test, test.partition(TEST_MARK)[2]))


def family_of(name: str) -> str:
    """Returns the suite that a test is in, or a combination's scenario, or else the name itself."""
    return name.partition(TEST_MARK)[0].partition("[")[0]


def fits_any(name: str, patterns: Iterable[str]) -> bool:
    """Matches shell patterns. Brackets in a pattern may mean a set of characters, or a combination's own."""
    bare = family_of(name)
    for pattern in patterns:
        if fnmatchcase(name, pattern) or fnmatchcase(bare, pattern) or fnmatchcase(name, pattern.replace("[", "[[]")):
            return True
    return False


def names_column(name: str, column: tuple[str, str, str]) -> bool:
    """Returns whether `name`, which is an environment's name or NAME@PLATFORM, names this column."""
    environment, _, platform = name.rpartition("@")
    return is_named(column[0], name) or (is_named(column[0], environment) and names_platform(platform, column[1]))


def names_platform(name: str, platform: str) -> bool:
    """Returns whether `name` covers the platform: `macos` covers every Mac, and `macos-arm64` only that kind."""
    wanted = name.strip().lower()
    for other, ours in _SPELLINGS.items():
        wanted = wanted.replace(other, ours)
    return wanted in (platform, platform.partition("-")[0])


def file_of_row(name: str) -> str:
    """Returns the start of a test's row that names its suite and its file or class. Any other name stays whole."""
    suite, mark, test = name.partition(TEST_MARK)
    return suite + mark + test.partition(TEST_MARK)[0].partition("#")[0]


def short_test_name(test: str) -> str:
    """Returns a test's id without its file or its package."""
    if TEST_MARK in test:
        return test.partition(TEST_MARK)[2]
    holder, mark, method = test.partition("#")
    return holder.rpartition(".")[2] + mark + method if mark else test
