"""Builds the specimen extension, and runs a hunt until it has got somewhere, however slow the machine is."""

import re
import signal
import subprocess
import sys
import sysconfig

from tests.support import ROOT, Outcome, wheel


def shelf_wheel(directory, version, is_sound):
    """The specimen extension, as a wheel that also has a pure-Python module."""
    files = {"shelf.so": specimen_extension(directory, "shelf", is_sound)}
    return wheel(directory, version, "def version():\n    return 1\n", "shelves", files=files)


def specimen_extension(directory, name, is_sound):
    library = directory / f"{name}.so"
    flags = ["-Wall", "-Wextra", "-Werror", "-O0", "-g", "-shared", "-fPIC", f"-DSOUND={int(is_sound)}"]
    flags += ["-Wl,-undefined,dynamic_lookup"] if sys.platform == "darwin" else []
    source = ROOT / f"native/specimens/{name}.c"
    subprocess.run(["cc", *flags, "-isystem", sysconfig.get_path("include"), source, "-o", library], check=True)
    return library.read_bytes()


def extension(project, **bodies):
    """A specimen wheel with an extension of functions that take no arguments, and one that does nothing."""
    functions = "".join(
        f"static PyObject *{name}(PyObject *m, PyObject *a) {{ {body} }}\n" for name, body in bodies.items()
    )
    table = "".join(f'{{"{name}", {name}, METH_NOARGS, "{name}()"}}, ' for name in bodies)
    source = f"""
#include <Python.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/wait.h>
{functions}
static PyMethodDef functions[] = {{{table} {{0}}}};
static PyModuleDef module = {{PyModuleDef_HEAD_INIT, "planted", 0, -1, functions}};
PyMODINIT_FUNC PyInit_planted(void) {{ return PyModule_Create(&module); }}
"""
    project.compile("planted.so", source, "-I", sysconfig.get_path("include"))
    files = {"planted.so": (project.path / "planted.so").read_bytes()}
    return wheel(project.path, "1.0", "def fine():\n    pass\n", files=files)


def hunt_until(project, is_enough, *arguments):
    """Interrupts the hunt once `is_enough` holds for what it has printed. It must do so within three minutes."""
    printed = ""
    with project.start("crash-harness", "hunt", "-n", 1, *arguments, "--for", "3m") as process:
        for line in process.stdout:
            printed += line
            if is_enough(printed):
                process.send_signal(signal.SIGINT)
                break
        printed += process.stdout.read()
    assert process.returncode == 130, printed
    return Outcome(process.returncode, printed, "")


def has_found(*names):
    return lambda printed: all(re.search(rf"^found \S*{re.escape(name)}\S*:", printed, re.MULTILINE) for name in names)


def has_planned(batches):
    """This needs --verbose."""
    return lambda printed: f"[hunt] batch {batches}:" in printed[-200:]


def hunt_briefly(project, package, *arguments, code):
    """For a package of a few functions, which the first batch calls. The hunt then settles all that it has met."""
    return project.harness("hunt", package, "-n", 1, "--for", "1s", *arguments, code=code).text


def evidence_of(project, directory="reports/latest"):
    return project.results(directory)["plan"][0]["evidence"]["hunt"]
