"""The same tests for other runners. Each test is a few lines of Python that call the library through ctypes."""

import textwrap

from benchmarks.bench import Bench, Command

_LIT = """\
import lit.formats, sys
config.name, config.suffixes, config.test_format = "peer", [".py"], lit.formats.ShTest()
config.substitutions.append(("%python", sys.executable))
"""
_LOOP = """\
import glob, subprocess, sys
files = sorted(glob.glob(sys.argv[1] + "/*.py"))
for file in files:
    subprocess.run([sys.executable, file], check=True)
print(len(files), "passed")
"""
_BARE_FORK = """\
import ctypes, os, sys
library, leave = ctypes.CDLL(sys.argv[1]), ctypes.CDLL(None).exit
for _ in range(int(sys.argv[2])):
    if not (pid := os.fork()):
        leave(0)
    assert os.waitpid(pid, 0)[1] == 0
print("passed")
"""


def _pytest(bench: Bench, name: str, tests: list[str], preamble: str, *options: str) -> Command:
    functions = (f"def test_{number}():\n{textwrap.indent(test, '    ')}" for number, test in enumerate(tests))
    file = bench.write(f"test_{name}.py", "\n".join([preamble, *functions]))
    return Command(["pytest", "-q", "-p", "no:cacheprovider", *options, file], f"{len(tests)} passed")


def forked(bench: Bench, name: str, tests: list[str], preamble: str = "") -> Command:
    return _pytest(bench, name, tests, preamble, "-p", "pytest_forked", "--forked")


def parametrised(bench: Bench, name: str, preamble: str, test: str, count: int) -> Command:
    """Under pytest-forked, as its users write repeats: one test of `number`, with its imports at the top."""
    decorator = f'@pytest.mark.parametrize("number", range({count}))'
    text = f"import pytest\n{preamble}\n{decorator}\ndef test_it(number):\n{textwrap.indent(test, '    ')}"
    file = bench.write(f"test_{name}.py", text)
    options = ["-q", "-p", "no:cacheprovider", "-p", "pytest_forked", "--forked"]
    return Command(["pytest", *options, file], f"{count} passed")


def isolate(bench: Bench, name: str, tests: list[str], preamble: str = "") -> Command:
    return _pytest(bench, name, tests, preamble, "-p", "pytest_isolate.plugin", "--isolate")


def _scripts(bench: Bench, name: str, tests: list[str]) -> str:
    for number, test in enumerate(tests):
        bench.write(f"{name}/t{number}.py", f"# RUN: %python %s\n{test}")
    return name


def lit(bench: Bench, name: str, tests: list[str]) -> Command:
    bench.write(f"{name}/lit.cfg", _LIT)
    return Command(["lit", "-j1", "-s", _scripts(bench, name, tests)], f"Passed: {len(tests)} ")


def loop(bench: Bench, name: str, tests: list[str]) -> Command:
    return Command(["python", bench.write("loop.py", _LOOP), _scripts(bench, name, tests)], f"{len(tests)} passed")


def bare_fork(bench: Bench, library: object, runs: int) -> Command:
    """Loads the library once, and each child leaves through its exit handlers."""
    return Command(["python", bench.write("bare.py", _BARE_FORK), str(library), str(runs)], "passed")
