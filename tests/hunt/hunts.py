"""Builds the specimen extension, and runs a hunt until it has got somewhere, however slow the machine is."""

import re
import signal
import subprocess
import sys
import sysconfig

from tests.support import ROOT, Outcome, wheel


def shelf_wheel(directory, version, is_sound):
    """The specimen extension, as a wheel that also has a pure-Python module."""
    library = directory / "shelf.so"
    flags = ["-Wall", "-Wextra", "-Werror", "-O0", "-g", "-shared", "-fPIC", f"-DSOUND={int(is_sound)}"]
    flags += ["-Wl,-undefined,dynamic_lookup"] if sys.platform == "darwin" else []
    source = ROOT / "native/specimens/shelf.c"
    subprocess.run(["cc", *flags, "-isystem", sysconfig.get_path("include"), source, "-o", library], check=True)
    return wheel(
        directory, version, "def version():\n    return 1\n", "shelves", files={"shelf.so": library.read_bytes()}
    )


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


def evidence_of(project, directory="reports/latest"):
    return project.results(directory)["plan"][0]["evidence"]["hunt"]
