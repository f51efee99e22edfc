"""A cell whose runs crash in chosen functions of a specimen library, one after the other."""

import re

from tests.support import python_scenario

LIBRARY = """
int old_bug(int *p) { return *p; }
int new_bug(int *p) { return p[1]; }
int third_bug(int *p) { return p[2]; }
"""
GATE = ("gate", "now", "--baseline", "before")


def in_turn(*functions, **keys):
    """A scenario whose runs call one function after the other with NULL. None stands for a run that passes."""
    code = f"""
        import ctypes
        with open(here + "/count", "a") as file: file.write("x"); run = file.tell()
        if name := {functions}[(run - 1) % {len(functions)}]: ctypes.CDLL(here + "/../libbugs.so")[name](None)
        """
    return python_scenario(code, repeat=len(functions), **keys)


def run_in_turn(project, out, *functions, **keys):
    if not (project.path / "libbugs.so").exists():
        project.compile("libbugs.so", LIBRARY, "-g")
    project.write("scenarios/count", "")
    project.scenarios(one=in_turn(*functions, **keys))
    project.harness("run", "--out", out, "-n", 1, code=None)


def gate_lines(project, *arguments):
    text = project.harness(*arguments, code=1).out
    return [" ".join(line.split()) for line in re.findall(r"^- (.*(?:\n  .*)*)", text, re.MULTILINE)]
